"""`check` beside grants that end, hosts out for repair, renamed flavors and approvals."""

from dataclasses import replace
from datetime import timedelta

import pytest
import yaml

from flavorctl.catalog import dates
from tests.builders.checked_clouds import SIZES, CheckedCloud, sections
from tests.builders.clouds_to_adopt import flavor, node

ONLY = "assertions: [{node_class: gpu, only: [ml]}]"


def ending(days):
    entry = f"{{name: ml, until: {dates.today() + timedelta(days)}}}"
    return sections(gpu="projects: [ml]").replace("[ml]", f"[{entry}]"), ONLY.replace("[ml]", f"[{entry}]")


def test_a_grant_gets_a_warning_before_it_ends_and_is_an_error_until_apply_takes_it_away(tmp_path):
    cloud = CheckedCloud(tmp_path, *ending(30))
    cloud.assert_quiet()
    cloud.write(*ending(5))
    assert {found["rule"] for found in cloud.findings()} == {"grant-ending"}
    cloud.write(*ending(-2))
    assert "apply the catalog" in cloud.only("error", "assertion-broken", 1)["suggestion"]
    cloud.apply(*ending(-2))
    cloud.assert_quiet()


def test_a_host_that_is_back_from_repair_breaks_only_unless_it_is_kept_disabled(tmp_path):
    parts = sections(gpu="absent: [gpu-02], projects: [ml]"), ONLY, "unmanaged: {flavors: [any]}"
    cloud = CheckedCloud(tmp_path, *parts)
    cloud.put(flavor("any"))
    cloud.edit_aggregate("gpu", hosts=frozenset({"gpu-01"}))
    cloud.cloud = replace(cloud.cloud, nodes=cloud.cloud.nodes[:-1])
    assert "absent-host" in {found["rule"] for found in cloud.findings()}

    cloud.cloud = replace(cloud.cloud, nodes=(*cloud.cloud.nodes, node("gpu-02")))
    (found,) = (found for found in cloud.findings(1) if found["severity"] == "error")
    assert "any on gpu-02" in found["message"] and "apply the catalog" in found["suggestion"]
    cloud.edit_hosts("gpu-02", enabled=False)
    cloud.run(status=3)


def test_an_old_name_is_not_foreign_and_makes_no_host_reachable(tmp_path):
    small = node("gpu-02", ram=2048)
    cloud = CheckedCloud(tmp_path, nodes=[small])
    renamed = sections().replace(f"g1: {{{SIZES}", "g2: {vcpus: 1, ram: 8192, disk: 10, renamed_from: g1")
    cloud.write(renamed)
    assert "foreign-flavor" not in {found["rule"] for found in cloud.findings(3)}
    cloud.apply(renamed)
    assert "gpu-02" in cloud.only("error", "unreachable-member", 1)["message"]


@pytest.mark.parametrize(
    ("specs", "rule"),
    [("'trait:CUSTOM_NODE_CLASS_GPU': required", "exclusive-reached"), ("'resources:VGPU': '1'", "no-host")],
)
def test_an_approved_fault_is_a_warning(tmp_path, specs, rule):
    cloud = CheckedCloud(tmp_path, sections(flavors=f"x: {{{SIZES}, node_class: [], projects: [ml]}}"))
    changed = sections(flavors=f"x: {{{SIZES}, node_class: [], projects: [ml], extra_specs: {{{specs}}}}}")
    cloud.write(changed)
    guards = cloud.run("--format", "json", command="plan", status=1).json["guards"]
    approvals = [approval for guard in guards for approval in guard["approvals"]]
    cloud.apply(changed, yaml.safe_dump({"approvals": approvals}))
    assert ("warning", rule) in {(found["severity"], found["rule"]) for found in cloud.findings()}
