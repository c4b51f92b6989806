"""The command's formats and exit statuses."""

import json
import os
import random
import re
import time
from dataclasses import replace

import pytest

from tests.builders.checked_clouds import CheckedCloud, sections
from tests.builders.clouds_to_adopt import applied, disturbed, node, random_classes
from tests.driver import LAB_CLOUD, REFERENCE, REPOSITORY, flavorctl


@pytest.fixture
def drifted(tmp_path):
    site = CheckedCloud(tmp_path)
    site.edit_flavor("m1", extra_specs=site.cloud.flavors["m1"].extra_specs | {"hw_rng:allowed": "no\n::error::"})
    return site


def metrics(text):
    """The value of each sample, by its name and its last label's value."""
    samples = re.findall(
        r'^flavorctl_check_(\w+)\{catalog="(?:[^"\\]|\\.)*"(?:,region="\w+")?(?:,\w+="(.*)")?\} (\d+)$', text, re.M
    )
    assert len(samples) == sum(not line.startswith("#") for line in text.splitlines())
    return {f"{name} {label}".strip(): int(value) for name, label, value in samples}


def test_the_changes_are_those_of_plan(tmp_path):
    given = (
        REFERENCE,
        "--snapshot",
        REPOSITORY / "examples/snapshot.json",
        "--state-dir",
        tmp_path,
        "--format",
        "json",
    )
    changes = flavorctl("plan", *given).json["changes"]
    assert changes and flavorctl("check", *given, status=3).json == {"findings": [], "changes": changes}


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLAVORCTL_CASES", 5))))
def test_the_changes_are_those_of_plan_on_random_clouds(tmp_path, seed):
    rng = random.Random(seed)
    parts = {name: part for name, part in random_classes(rng).items() if name != "cloud"}
    site = CheckedCloud(tmp_path, "")
    _, cloud = applied(tmp_path, LAB_CLOUD, *(f"{name}: {json.dumps(part)}" for name, part in parts.items()))
    site.cloud = disturbed(rng, cloud)
    planned, checked = (site.run("--format", "json", command=name, status=None).json for name in ("plan", "check"))
    assert checked["changes"] == planned["changes"]
    results = site.run("--format", "sarif", status=None).json["runs"][0]["results"]
    assert sum(result["ruleId"] == "drift" for result in results) == len(planned["changes"])


def test_a_down_cell_that_is_ignored_is_still_no_pass(drifted):
    drifted.cloud = replace(drifted.cloud, down_cell_hosts=frozenset({"far-01"}))
    drifted.only("error", "cell-down", 1)
    drifted.write(sections(), "policy: {ignore: [cell-down]}")
    drifted.only("note", "not-checked", 3)


def test_drift_is_located_in_the_catalog(drifted):
    line, column = next(
        (number, text.index('"hw_rng') + 1)
        for number, text in enumerate(drifted.path.read_text().splitlines(), 1)
        if "hw_rng" in text
    )
    text = drifted.run(status=3).out
    assert f"~ flavor m1 ({drifted.path}:{line}:{column})" in text and text.endswith("no findings; drift in 1 object\n")
    (result,) = drifted.run("--format", "sarif", status=3).json["runs"][0]["results"]
    assert (result["ruleId"], result["locations"][0]["physicalLocation"]["region"]["startLine"]) == ("drift", line)
    (annotation,) = drifted.run("--format", "github", status=3).out.splitlines()
    assert annotation.startswith("::warning ") and f"line={line}," in annotation and "update flavor m1" in annotation


def test_long_drift_is_cut_short_unless_all_is_asked_for(tmp_path):
    site = CheckedCloud(tmp_path, "")
    site.write("flavors:\n" + "".join(f"  f{number}: {{vcpus: 1, ram: 512, disk: 1}}\n" for number in range(60)))
    assert "+ 60 flavors: f0, f1, f10 and 57 more" in site.run(status=3).out
    assert site.run("--all", status=3).out.count("+ flavor f") == 60


def test_a_healthy_cloud_has_every_series_at_zero(tmp_path):
    (folder := tmp_path / 'a "b" \\c').mkdir()
    before = int(time.time())
    run = CheckedCloud(folder).run("--format", "prometheus")
    values = metrics(run.out)
    assert values.pop("timestamp_seconds") >= before and values.pop("complete") == 1 and run.err == ""
    assert set(values.values()) == {0}
    assert {"catalog_broken", "findings error", "changes flavor", "rule_findings assertion-broken"} <= values.keys()


def test_faults_change_values_and_add_no_series(tmp_path, drifted):
    drifted.cloud = replace(drifted.cloud, nodes=(*drifted.cloud.nodes, node("spare")))
    run = drifted.run("--format", "prometheus", status=3)
    values = metrics(run.out)
    assert values["changes flavor"] == values["findings warning"] == values["rule_findings host-in-no-class"] == 1
    assert values.keys() == metrics(CheckedCloud(tmp_path).run("--format", "prometheus").out).keys()
    assert "no node class has spare" in run.err


@pytest.mark.parametrize("text", ["version: 1\nflavors: {m1: {vcpus: many}}\n", "version: [\n", None])
def test_a_broken_catalog_gives_metrics_that_claim_no_health(drifted, text):
    drifted.path.write_text(text) if text else drifted.path.unlink()
    values = metrics(drifted.run("--format", "prometheus", status=1).out)
    assert (values.pop("complete"), values["catalog_broken"]) == (0, 1) and 0 not in values.values()


def test_a_cloud_that_cannot_be_read_gives_metrics_that_claim_no_health(drifted):
    run = flavorctl("check", drifted.path, "--snapshot", drifted.folder / "gone", "--format", "prometheus", status=1)
    assert metrics(run.out) | {"timestamp_seconds": 0} == {"timestamp_seconds": 0, "complete": 0, "catalog_broken": 0}
    assert run.err.startswith("error: ")


def test_a_broken_catalog_says_that_the_cloud_was_not_checked(drifted):
    drifted.write(sections().replace("vcpus: 1", "vcpus: many"))
    assert "not-checked" in [found["rule"] for found in drifted.findings(1)]
    assert drifted.run(status=1).out.endswith("the cloud was not checked\n")


@pytest.mark.parametrize("option", ["--live", "--os-cloud=lab"])
def test_one_cloud_is_checked(drifted, option):
    assert "give either" in drifted.run(option, status=2).err
