"""Plans of 600 flavors, at 80 columns. With FLAVORCTL_CASES=36, every large edit meets every dangerous one."""

import os
import re

import pytest

from flavorctl.report.comment import MAX_BYTES
from tests.builders import large_plans as edits
from tests.builders.pipeline_runs import approval_lines
from tests.docs.pages import blocks
from tests.driver import REPOSITORY, flavorctl

SCREEN = 24
ON_AN_APPLIED_CLOUD = [edit for edit in edits.LARGE_EDITS if edit is not edits.start_with_an_empty_cloud]
MIXES = [
    (large, edits.DANGEROUS_EDITS[(number + turn) % len(edits.DANGEROUS_EDITS)])
    for turn in range(len(edits.DANGEROUS_EDITS))
    for number, large in enumerate(ON_AN_APPLIED_CLOUD)
][: int(os.environ.get("FLAVORCTL_CASES", "2"))]


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    return edits.CloudOf600Flavors(tmp_path_factory.mktemp("large"))


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize(("large", "dangerous"), MIXES, ids=lambda edit: edit.__name__)
def test_a_buried_danger_is_on_the_first_screen_and_the_last_lines_say_so(cloud, large, dangerous):
    arguments, (_, name) = cloud.changed_by(large, dangerous)
    lines = flavorctl("plan", *arguments, status=None).out.splitlines()
    assert lines[0] == "Dangerous" and lines.index("") < SCREEN / 2 and name in " ".join(lines[: lines.index("")])
    last_screen = " ".join(lines[2 - SCREEN :])
    assert "Dangerous (see the top): " in last_screen and name in last_screen
    assert len(lines) <= (6 if large is edits.replace_all_unused else 4) * SCREEN


def test_the_sample_in_the_manual_is_real(cloud):
    arguments, _ = cloud.changed_by(edits.edit_a_profile, edits.revoke_a_grant)
    [sample] = blocks(REPOSITORY / "docs/plans.md", "text")
    assert flavorctl("plan", *arguments).out.startswith(f"{sample}\nPlan for RegionOne")


def test_a_first_apply_fits_a_few_screens_and_is_not_dangerous(cloud):
    text = flavorctl("plan", *cloud.changed_by(edits.start_with_an_empty_cloud)[0]).out
    assert len(text.splitlines()) <= 4 * SCREEN and "Dangerous" not in text and "\n+ 600 flavors: " in text


def test_a_comment_names_every_flavor_of_a_mass_replace_and_has_its_approvals(cloud):
    arguments, (_, in_use) = cloud.changed_by(edits.replace_all_unused, edits.replace_one_in_use)
    comment = flavorctl("plan", *arguments, "--format", "markdown").out
    assert re.match(rf"## .*\n\n### Dangerous\n\n- \*\*in use:\*\* `flavor {in_use} would be replaced", comment)
    assert len(comment.encode()) <= MAX_BYTES and approval_lines(comment.partition("<details>")[2])
    named = set(re.findall(r"\w+\.f\d+", comment.partition("```diff")[2]))
    assert named == {in_use, *cloud.flavors(in_use=False)}
