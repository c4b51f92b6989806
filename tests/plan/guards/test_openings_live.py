"""Real boots and the real scheduler show who gets onto reserved hosts."""

import json
import stat

import pytest

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog
from tests.lab.client import LabError

CATALOG = """
node_classes:
  general:
    hosts: ["gen-[01-03]"]
  gpu:
    hosts: ["gpu-[01-02]"]
    exclusive: true
  payroll:
    hosts: [nvme-01]
    projects: [finance]
flavors:
  plain: {vcpus: 1, ram: 512, disk: 1}
  card: {vcpus: 1, ram: 512, disk: 1, node_class: gpu, projects: [ml-research, analytics]}
"""
GPU_TRAIT = "trait:CUSTOM_NODE_CLASS_GPU"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def refusal(lab, *arguments):
    lab.forget_requests()
    run = flavorctl("apply", *arguments, status=1)
    assert not lab.writes()
    return " ".join((run.out + run.err).split())


@pytest.fixture
def path(lab, tmp_path):
    converge(path := write_catalog(tmp_path, LAB_CLOUD, CATALOG))
    return path


def test_a_lost_line_is_refused_before_the_first_write(lab, path):
    whole = path.read_text()
    for text in (
        whole.replace("    exclusive: true\n", ""),
        whole.replace("    projects: [finance]\n", ""),
        whole.replace("    enable_isolated_aggregate_filtering: true\n", ""),
        whole.replace("gpu-[01-02]", "gpu-[01-01]"),
        whole[: whole.index("    exclusive")],
        whole + "  forgotten: {vcpus: 1, ram: 512, disk: 1, node_class: gpu}\n",
    ):
        path.write_text(text)
        assert "is meant, add --allow-exclusive" in refusal(lab, path, "--yes")
    assert "disk, public" in flavorctl("plan", path).out


def test_an_explicit_line_opens_hosts_with_no_flag_and_the_plan_says_who_gets_in(lab, path):
    assert "nvme-01" not in lab.accepted_hosts("plain", project="web")
    edit(path, "projects: [finance]", "projects: []")
    edit(path, "exclusive: true", "exclusive: false")
    plan = flavorctl("plan", path, "--format", "json").json
    [effect] = plan["placement"]
    assert (effect["gained"], effect["opened"], plan["guards"]) == (["gpu-01", "gpu-02"], ["nvme-01"], [])
    assert "opens nvme-01 to every project" in flavorctl("plan", path).out
    converge(path)
    assert {"gpu-01", "nvme-01"} <= set(lab.accepted_hosts("plain", project="web"))


def test_a_tenants_image_gets_past_isolation_only_under_forbid_false(lab, path):
    lab.create_image("sly", **{GPU_TRAIT: "required"})
    assert lab.boot("plain", project="web", image="sly")["status"] == "ERROR"
    edit(path, "exclusive: true", "exclusive: true\n    forbid: false")
    assert "takes plain onto its hosts" in converge(path).out
    assert lab.boot("plain", project="web", image="sly")["host"].startswith("gpu-")


def test_check_fails_while_a_renamed_flavor_keeps_its_grants(lab, path):
    edit(path, "card: {", "card2: {")
    edit(path, ", analytics]", "]")
    flavorctl("apply", path, "--yes")
    assert "card (granted to analytics, ml-research)" in flavorctl("plan", path, "--check", status=3).out
    assert lab.boot("card", project="analytics")["host"].startswith("gpu-")
    path.write_text(path.read_text() + "unmanaged: {flavors: [card]}\n")
    flavorctl("plan", path, "--check")


@pytest.mark.parametrize("microversion", ["2.90", "2.96"])
def test_projects_are_written_as_the_clouds_own_release_reads_them(lab, tmp_path, microversion):
    lab.cap_microversion(microversion)
    converge(path := write_catalog(tmp_path, LAB_CLOUD, CATALOG))
    assert lab.aggregates()["payroll"]["metadata"]["filter_tenant_id"] == lab.project_id("finance")
    assert "nvme-01" not in lab.accepted_hosts("plain", project="web")
    edit(path, "cloud:\n", 'cloud:\n  release: "2026.2"\n')
    assert "error [release-mismatch]" in flavorctl("apply", path, "--yes", status=1).out


def test_a_trait_that_is_deleted_from_the_list_leaves_the_hosts_that_got_it(lab, tmp_path):
    path = write_catalog(tmp_path, "aggregates: {fast: {hosts: [gen-01], traits: [CUSTOM_FAST, CUSTOM_NEW]}}")
    converge(path)
    lab.add_traits("gen-01", "CUSTOM_THEIRS")
    edit(path, "CUSTOM_FAST, ", "")
    lab.add_traits("gen-02", "CUSTOM_FAST")
    flavorctl("plan", path, "--check", status=3)
    steps = flavorctl("apply", path, "--yes", "--format", "json").json["steps"]
    assert [step["op"] for step in steps] == ["set_traits", "set_metadata"]  # A rerun needs the key until then.
    flavorctl("plan", path, "--check")
    assert {trait for trait in lab.traits("gen-01") if trait.startswith("CUSTOM_")} == {"CUSTOM_NEW", "CUSTOM_THEIRS"}
    assert "CUSTOM_FAST" in lab.traits("gen-02")


@pytest.mark.parametrize("driver", ["nova", "unified_limits"])
def test_a_quota_below_what_is_in_use_needs_its_flag(lab, tmp_path, driver):
    if driver == "unified_limits":
        lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
        for resource in ("servers", "class:VCPU", "class:MEMORY_MB", "class:DISK_GB"):
            lab.set_limit(resource, 10_000)
    lab.create_flavor("eight", vcpus=8)
    assert lab.boot("eight", project="web")["status"] == "ACTIVE"
    converge(
        path := write_catalog(tmp_path, f"cloud: {{quota_driver: {driver}}}", "quotas: [{project: web, cores: 8}]")
    )
    edit(path, "cores: 8", "cores: 2")
    name = "cores" if driver == "nova" else "class:VCPU"
    assert f"needs --allow-in-use: web has 8 of {name} in use, and its limit would be 2" in refusal(lab, path, "--yes")
    converge(path, "--allow-in-use")
    with pytest.raises(LabError):
        lab.boot("eight", project="web")


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_plan_meets_the_guards_of_the_cloud_as_it_is(lab, tmp_path, version):
    classes = "node_classes: {a: {hosts: [gen-01, gen-02]}}\nflavors: {f: {vcpus: 1, ram: 512, disk: 1, node_class: a}}"
    converge(path := write_catalog(tmp_path, LAB_CLOUD, classes))
    edit(path, ", gen-02", "")
    saved = tmp_path / "plan.json"
    shown = flavorctl("plan", path, "--out", saved, "--format", "json").json
    assert not shown["guards"] and stat.S_IMODE(saved.stat().st_mode) == 0o600
    if version == 1:
        kept = {key: value for key, value in json.loads(saved.read_text()).items() if key != "declarations"}
        saved.write_text(json.dumps(kept | {"version": 1, "placement": shown["placement"]}))
    server = lab.boot("f", host="gen-01")
    assert "is meant, add --allow-stranding" in refusal(lab, "--plan", saved)
    lab.delete_server(server["id"])
    assert flavorctl("apply", "--plan", saved, "--format", "json").json["placement"] == shown["placement"]
    flavorctl("plan", path, "--check")


def test_a_saved_plan_lets_in_no_flavor_that_was_made_since(lab, path, tmp_path):
    edit(path, "exclusive: true", "exclusive: true\n    isolate: false")
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    lab.create_flavor("later")
    assert "flavor later would newly reach the exclusive class gpu" in refusal(lab, "--plan", tmp_path / "plan.json")


def test_a_saved_plan_changes_the_zone_of_no_host_that_has_got_a_server(lab, tmp_path):
    lab.create_flavor("f")
    path = write_catalog(tmp_path, "aggregates: {rack: {hosts: [gen-01], availability_zone: az1}}")
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    lab.boot("f", host="gen-01")
    assert "the zone would change for gen-01, with 1 server" in refusal(lab, "--plan", tmp_path / "plan.json")
