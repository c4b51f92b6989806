from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.findings import Rule
from flavorctl.lint import quotas
from flavorctl.lint.context import Context
from flavorctl.model import Cloud, Project, Quotas
from tests.driver import catalog_of, lint, write_catalog

GPU = """
    node_classes:
      gpu:
        hosts: [a, b]
        headroom: 25%
        hardware: {vcpus: 10, ram: 64GiB, devices: [{resources: {VGPU: 4}}]}
      general: {hosts: [c], hardware: {vcpus: 2, ram: 4GiB}}
    flavors:
      g1: {node_class: gpu, vcpus: 2, ram: 1GiB, projects: [ml, web], extra_specs: {"resources:VGPU": 1}}
      m1: {node_class: general, vcpus: 1, ram: 1GiB}
"""
UNIFIED = "quota_driver: unified_limits"
WEB = {"w": Project("w", "web")}


def parts(cloud, given, body=GPU):
    return (
        f"cloud: {{scheduler: {{enabled_filters: [AggregateMultiTenancyIsolation]}}, {cloud}}}",
        body,
        f"quotas: [{given}]",
    )


def found(folder, cloud, given, body=GPU):
    rules = {value.id for value in vars(quotas).values() if isinstance(value, Rule)}
    findings = lint(write_catalog(folder, *parts(cloud, given, body)))
    assert not [f for f in findings if f["rule"] not in rules and f["severity"] == "error"]
    return [(f["rule"], f["severity"], f["message"]) for f in findings if f["rule"] in rules]


@pytest.mark.parametrize("cloud", ["quota_driver: nova", ""])
def test_novas_own_driver_cannot_limit_a_class(tmp_path, cloud):
    (finding,) = found(tmp_path, cloud, "{project: ml, resources: {VGPU: 99}}")
    assert finding[:2] == ("quota-not-enforced", "error")


def test_quotas_may_add_up_to_the_capacity_less_headroom(tmp_path):
    given = "{project: ml, cores: 40}, {project: other, cores: 500}, {project: web, cores: %d}"
    assert found(tmp_path, "", given % 20) == []
    message = "node class gpu: the quotas of 2 projects (ml, web) allow 61 of cores, and it has 60 after 25% headroom"
    assert found(tmp_path, "", given % 21) == [("quotas-exceed-capacity", "warning", message)]
    assert "web may take any amount of cores" in found(tmp_path, "", given % -1)[0][2]


@pytest.mark.parametrize(("headroom", "left"), [("1 host", 120), ("2 hosts", 80), ("1 zone", 40)])
def test_quotas_must_fit_on_the_hosts_that_outlast_a_loss(tmp_path, headroom, left):
    body = GPU.replace("25%", headroom).replace("[a, b]", "[a, b, d, e]")
    body += "    aggregates: {east: {hosts: [a, b, d], availability_zone: east}}\n"
    assert found(tmp_path, "", f"{{project: ml, cores: {left}}}", body) == []
    (finding,) = found(tmp_path, "", f"{{project: ml, cores: {left + 1}}}", body)
    assert finding[2].endswith(f"it has {left} after the loss of {headroom}")


def test_a_limit_on_a_device_also_limits_cores(tmp_path):
    assert found(tmp_path, UNIFIED, "{project: ml, cores: -1, resources: {VGPU: 6}}") == []
    (finding,) = found(tmp_path, UNIFIED, "{project: ml, cores: -1, resources: {VGPU: 7}}")
    assert "allow 7 of VGPU, and it has 6" in finding[2]


def test_the_projects_of_a_reserved_class_are_the_only_users(tmp_path):
    body = GPU.replace("general: {hosts: [c],", "general: {hosts: [c], projects: [fin],")
    given = "{project: fin, ram: 4GiB}, {project: other, ram: 1TiB}"
    (finding,) = found(tmp_path, "", given, body)
    assert "1 project (fin) allow 4GiB of ram, and it has 3.5GiB" in finding[2]


@pytest.mark.parametrize("node_class", ["hosts: [a]", "hardware: {vcpus: 1, ram: 4GiB}"])
def test_unknown_capacity_is_not_exceeded(tmp_path, node_class):
    body = f"node_classes: {{c: {{headroom: 10%, {node_class}}}}}\nflavors: {{f: {{node_class: c, vcpus: 1, ram: 9}}}}"
    assert found(tmp_path, "", "{project: ml, cores: 1000}", body) == []


def test_pinned_cpus(tmp_path):
    body = """
        node_classes: {nfv: {hosts: [a], hardware: {dedicated_cpus: 8, ram: 16GiB, numa_cells: 1}}}
        flavors: {p: {node_class: nfv, vcpus: 2, ram: 1GiB, projects: [ml], extra_specs: {"hw:cpu_policy": dedicated}}}
    """
    assert "does not count the pinned CPUs" in found(tmp_path, UNIFIED, "{project: ml, cores: 9}", body)[0][2]
    assert found(tmp_path, UNIFIED, "{project: ml, cores: 9, resources: {PCPU: 8}}", body) == []
    assert found(tmp_path, UNIFIED, "{project: web, cores: 9}", body) == []
    assert "allow 9 of cores, and it has 8" in found(tmp_path, "", "{project: ml, cores: 9}", body)[0][2]


def test_bare_metal_is_counted_in_servers(tmp_path):
    body = """
        node_classes: {gold: {hosts: [ironic], resource_class: gold, hardware: {nodes: 3}}}
        flavors: {metal: {node_class: gold, vcpus: 8, ram: 64GiB, disk: 100, projects: [ml]}}
    """
    (finding,) = found(tmp_path, "", "{project: ml, cores: 999, instances: 4}", body)
    assert "allow 4 of CUSTOM_GOLD, and it has 3" in finding[2]


def test_a_misspelt_class_limits_nothing(tmp_path):
    (finding,) = found(
        tmp_path, UNIFIED, "{project: ml, resources: {CUSTOM_SLYCE: 1}}", GPU.replace("VGPU", "CUSTOM_SLICE")
    )
    assert "no flavor takes CUSTOM_SLYCE" in finding[2]


def test_one_limit_with_two_values(tmp_path):
    assert found(tmp_path, UNIFIED, "{project: ml, cores: 4, resources: {VCPU: 5}}")[0][0] == "quota-conflict"
    catalog = catalog_of(tmp_path, *parts("", "{project: web, cores: 1}, {project: {id: w}, cores: 2}", ""))
    assert [f.rule for f in quotas.check(Context(catalog, Cloud(projects=WEB)))] == ["quota-conflict"]


@pytest.mark.parametrize(("release", "limit", "default"), [("2024.2", 2**31 - 1, 0), ("2025.1", -1, -1)])
def test_unlimited_and_unregistered_follow_the_release(tmp_path, release, limit, default):
    catalog = catalog_of(tmp_path, *parts(f"{UNIFIED}, release: {release}", "{project: web, cores: -1}", ""))
    wanted = desired_cloud(catalog, Cloud(projects=WEB, quotas=Quotas(registered={"servers": 10}))).quotas
    assert wanted.limits == {"w": {"class:VCPU": limit}}
    assert wanted.registered == {"servers": 10, "class:VCPU": default}


def test_older_releases_need_every_class_registered(tmp_path):
    body = "flavors: {f: {vcpus: 1, ram: 512, disk: 1}}"
    catalog = catalog_of(tmp_path, *parts(f"{UNIFIED}, release: 2024.2", "{project: web, instances: 1}", body))
    cloud = Cloud(projects=WEB, quotas=Quotas(registered={"servers": 10, "class:VCPU": 20, "class:MEMORY_MB": 512}))
    (finding,) = quotas.check(Context(catalog, cloud))
    assert finding.message.startswith("class:DISK_GB has no registered limit")


def test_hidden_limits_are_an_error_and_no_sign_of_another_driver(tmp_path):
    catalog = catalog_of(tmp_path, *parts(UNIFIED, "{project: web, instances: 5}", ""))
    read = Quotas({"w": {"cores": 0, "ram": 0, "instances": 5}}, registered={"servers": 10})
    for hidden, rule in (({"w"}, "limits-hidden"), ({"another"}, "quota-driver-mismatch")):
        cloud = Cloud(projects=WEB, quotas=replace(read, hidden=frozenset(hidden)))
        assert [finding.rule for finding in quotas.check(Context(catalog, cloud))] == [rule]
