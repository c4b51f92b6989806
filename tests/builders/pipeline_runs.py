"""Plan a catalog on a snapshot through the command line, and paste the approvals that the plan prints."""

import re

from flavorctl.cloud.snapshot import dump_snapshot
from tests.driver import LAB_CLOUD, flavorctl, write_catalog


def plan_on(folder, cloud, parts, *arguments, status=0):
    (folder / "cloud.json").write_text(dump_snapshot(cloud))
    path = write_catalog(folder, LAB_CLOUD, *parts)
    options = ("--snapshot", folder / "cloud.json", "--state-dir", folder / "state")
    return flavorctl("plan", path, *options, *arguments, status=status)


def approval_lines(text):
    return re.findall(r"^  - \{allow: .*", text, re.MULTILINE)


def pasted(text):
    """The section `approvals`, with every line that the output offers."""
    assert approval_lines(text), text
    return "\n".join(["approvals:", *approval_lines(text)])
