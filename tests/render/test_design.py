import re

import pytest

from flavorctl.render import design
from tests.builders.lint_cases import TENANTS, classes, flavors, found, scheduler
from tests.builders.shell import run_with_client
from tests.driver import catalog_of, flavorctl, write_catalog

FLAVORS = """
aggregates:
  fast: {hosts: [h1], metadata: {tier: fast}}
  slow: {hosts: [h2], metadata: {tier: slow}}
flavors:
  quick: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"aggregate_instance_extra_specs:tier": fast}}
"""


@pytest.mark.parametrize(
    "cloud", ["", "cloud: {scheduler: {enabled_filters: [ComputeFilter]}}"], ids=["unknown", "off"]
)
def test_a_test_boot_expects_the_hosts_under_the_advised_filters(tmp_path, cloud):
    catalog = catalog_of(tmp_path, cloud, FLAVORS)
    [test] = design.placement_tests(catalog, design.settings_advice(catalog))
    assert test.hosts == {"h1"}


def boots(folder, *parts):
    catalog = catalog_of(folder, *parts)
    return {test.flavor: test for test in design.placement_tests(catalog, design.settings_advice(catalog))}


def rendered(folder, *parts):
    return flavorctl("render", write_catalog(folder, *parts)).out


@pytest.mark.parametrize(
    "access", ["projects: [ml]", "public: false", "public: false, manage_projects: false", "public: true"]
)
def test_a_flavor_of_a_reserved_class_is_booted_as_its_project(tmp_path, access):
    parts = scheduler(TENANTS), classes(gpu="projects: [ml]"), flavors(g=f"node_class: gpu, {access}")
    test = boots(tmp_path, *parts)["g"]
    assert (test.hosts, test.project.name) == ({"gpu-01"}, "ml")


def test_a_flavor_of_no_class_is_booted_as_a_project_only_where_an_admin_would_land_elsewhere(tmp_path):
    cloud = scheduler(TENANTS, limit_tenants_to_placement_aggregate=True)
    tests = boots(tmp_path, cloud, classes(gpu="projects: [ml]"), flavors(ml="projects: [ml]", web="projects: [web]"))
    assert (tests["ml"].hosts, tests["ml"].project.name) == ({"gpu-01"}, "ml")
    assert (tests["web"].hosts, tests["web"].project) == ({"gen-01", "gen-02"}, None)


def test_a_test_boot_names_a_zone_where_the_default_one_has_none_of_the_hosts(tmp_path):
    parts = (
        scheduler(default_schedule_zone="town"),
        classes(general="availability_zone: town", gpu="availability_zone: annex 1"),
        flavors(near="node_class: general", far="node_class: gpu"),
    )
    tests = boots(tmp_path, *parts)
    assert (tests["near"].zone, tests["far"].zone, tests["far"].hosts) == (None, "annex 1", {"gpu-01"})
    assert rendered(tmp_path, *parts).count("--availability-zone='annex 1'") == 1


def test_a_flavor_that_its_class_refuses_is_not_expected_on_an_unlisted_host(tmp_path):
    config = scheduler("IsolatedHostsFilter", isolated_hosts="[gpu-01]")
    text = rendered(tmp_path, config, classes(), flavors(kept="node_class: gpu", huge="ram: 4TiB"))
    assert "`kept` has no test" in text and "placement-test-kept" not in text
    assert "`huge` must land on a host that the catalog does not list" in text


def sized_classes(ram):
    return f"""
    node_classes:
      older: {{hosts: ["ash-[01-04]"], hardware: {{vcpus: 32, ram: 192GiB, disk: 1000}}}}
      newer: {{hardware: {{vcpus: 32, ram: {ram}, disk: 1000}}}}
    """


@pytest.mark.parametrize(("release", "can_count_servers"), [("2023.1", False), ("2023.2", True)])
@pytest.mark.parametrize("reach", ["node_class: [older, newer]", "node_class: []"])
def test_the_largest_hosts_of_a_flavor_are_said_to_fill_first(tmp_path, release, can_count_servers, reach):
    both = flavors(wide=reach, narrow="node_class: older")
    text = rendered(tmp_path, f"cloud: {{release: '{release}'}}", sized_classes("768GiB"), both)
    assert "| `wide` | `older`, `newer` | `newer`: memory |" in text
    assert "host_subset_size" in text
    assert ("num_instances_weight_multiplier" in text) == can_count_servers


@pytest.mark.parametrize(("ram", "reach"), [("768GiB", "older"), ("196GiB", "[older, newer]")])
def test_hosts_of_nearly_one_size_need_no_such_advice(tmp_path, ram, reach):
    assert "different sizes" not in rendered(tmp_path, sized_classes(ram), flavors(f=f"node_class: {reach}"))


def test_the_advised_lists_have_all_that_lint_misses(tmp_path):
    parts = classes(general="metadata: {io_ops_weight_multiplier: -2}"), flavors(f="node_class: [general, gpu]")
    lists = "enabled_filters: [IoOpsFilter], available_filters: [a.B], weight_classes: [site.PowerWeigher]"
    before = f"cloud: {{scheduler: {{{lists}}}}}"
    assert {one.rule for one in found(tmp_path, before, *parts)} == {"lost-default", "unloaded-filter", "weigher-off"}
    assert "adds `RAMWeigher`, `CPUWeigher`, `DiskWeigher`, `IoOpsWeigher`" in rendered(tmp_path, before, *parts)
    conf = design.settings_advice(catalog_of(tmp_path, before, *parts)).nova_conf
    after = scheduler(*conf.filters, available_filters=conf.available_filters, weight_classes=conf.weight_classes)
    assert found(tmp_path, after, *parts) == []


def test_a_test_boot_that_names_its_zone_lands_on_the_real_host(lab, tmp_path):
    lab.configure(DEFAULT={"default_schedule_zone": "town"})
    catalog = """
    cloud: {scheduler: {default_schedule_zone: town}}
    node_classes:
      near: {hosts: [gen-01], availability_zone: town}
      far: {hosts: [himem-01], availability_zone: annex}
    flavors: {f: {node_class: far, vcpus: 1, ram: 512, disk: 1}}
    """
    flavorctl("apply", write_catalog(tmp_path, catalog), "--yes")
    [commands] = re.findall(r"```bash\n(.*?)```", rendered(tmp_path, catalog).partition("## Placement")[2], re.DOTALL)
    assert "himem-01" in run_with_client(commands, tmp_path, IMAGE="tiny", OS_COMPUTE_API_VERSION="2.86")
