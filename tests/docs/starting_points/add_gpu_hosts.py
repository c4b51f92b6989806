"""Two GPU hosts have just registered, with their compute services disabled."""

import json

from tests.driver import REPOSITORY


def prepare(lab, folder, run):
    shapes = json.loads((REPOSITORY / "tests/lab/hosts.json").read_text())
    lab.configure(DEFAULT={"enable_new_services": False})
    lab.add_hosts([shape for shape in shapes if shape["name"] == "gpu"])
    assert [lab.hosts()[host]["status"] for host in ("gpu-01", "gpu-02")] == ["disabled", "disabled"]
