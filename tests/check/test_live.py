"""`check` on the lab."""

import re
import shlex

import pytest

from flavorctl.cloud.bookkeeping import LOCK_NAME
from tests.builders.shipped_catalogs import copy_for_lab
from tests.cloud.test_down_cells import failing
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

SIZES = "vcpus: 1, ram: 512, disk: 1"
GENERAL = f"""
node_classes:
  general: {{select: {{name: "*"}}}}
flavors:
  m1: {{{SIZES}, node_class: general}}
"""


def check(path, status=0):
    return flavorctl("check", path, "--format", "json", status=status).json


def test_the_reference_catalog_is_quiet_after_apply_and_check_writes_nothing(lab, tmp_path):
    path = copy_for_lab(lab, "catalogs/reference", tmp_path)
    flavorctl("apply", path, "--yes")
    lab.forget_requests()
    assert check(path) == {"findings": [], "changes": []}
    assert lab.writes() == []

    lab.nova("POST", f"/flavors/{lab.flavors()['m1.small']['id']}/os-extra_specs", {"extra_specs": {"a:b": "c"}})
    (change,) = check(path, 3)["changes"]
    assert change["drift"] and [change] == flavorctl("plan", path, "--format", "json").json["changes"]
    lab.create_flavor("rogue", extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "required"})
    lab.update_service("gen-01", status="disabled")
    rules = sorted(found["rule"] for found in check(path, 1)["findings"])
    assert rules == ["assertion-broken", "foreign-flavor", "member-out-of-service"]
    assert lab.accepted_hosts("rogue") == ["gpu-01", "gpu-02"]


@pytest.mark.parametrize("promise", ["exclusive: true", "projects: [finance]"])
def test_a_reverted_class_keeps_its_host_unusable_until_it_is_pruned(lab, tmp_path, promise):
    added = f"""
    node_classes:
      general: {{select: {{name: ["*", "!gen-03"]}}}}
      big: {{hosts: [gen-03], {promise}}}
    flavors:
      m1: {{{SIZES}, node_class: general}}
      b1: {{{SIZES}, node_class: big, projects: [finance]}}
    """
    for version in (added, GENERAL):
        flavorctl("apply", path := write_catalog(tmp_path, LAB_CLOUD, version), "--yes")
    assert "gen-03" not in lab.accepted_hosts("m1", project="web")
    result = check(path, 1)
    (found,) = result["findings"]
    assert (found["rule"], result["changes"]) == ("leftover-aggregate", []) and "closes gen-03" in found["message"]

    _, command, *arguments = shlex.split(re.search("`(.*?)`", found["suggestion"])[1])
    assert command == "plan"
    flavorctl("apply", *arguments, "--yes", "--allow-exclusive")
    assert "gen-03" in lab.accepted_hosts("m1", project="web")
    assert check(path) == {"findings": [], "changes": []}


def test_an_apply_that_was_cut_short_is_an_error_until_it_is_finished(lab, proxy, tmp_path):
    flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, GENERAL), "--yes")
    path = write_catalog(tmp_path, LAB_CLOUD, GENERAL.replace("vcpus: 1", "vcpus: 2"))
    proxy.inject(400, "POST", "/flavors$", times=None)
    flavorctl("apply", path, "--yes", "--allow-replace", status=1)
    proxy.clear()
    (found,) = check(path, 1)["findings"]
    assert (found["rule"], found["severity"]) == ("unfinished-apply", "error") and "flavor m1" in found["message"]
    flavorctl("apply", path, "--yes")
    assert check(path) == {"findings": [], "changes": []}

    lab.create_flavor(LOCK_NAME, ram=2**31 - 1, public=False)
    (found,) = check(path)["findings"]
    assert found["severity"] == "warning" and "holds its lock" in found["message"]


def test_a_down_cell_is_one_error_and_no_pass(lab, tmp_path):
    flavorctl("apply", path := write_catalog(tmp_path, LAB_CLOUD, GENERAL), "--yes")
    with failing(lab, "nova_cell1"):
        result, metrics = check(path, 1), flavorctl("check", path, "--format", "prometheus", status=1).out
    assert ([found["rule"] for found in result["findings"]], result["changes"]) == (["cell-down"], [])
    assert re.search(r"^flavorctl_check_complete\{.*\} 0$", metrics, re.MULTILINE)
