from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Cloud, Flavor, Inventory, Node, Provider, Server
from tests.driver import flavorctl, write_catalog

GENERAL = """
    cloud: {scheduler: {enabled_filters: [ComputeFilter]}}
    node_classes:
      general: {hosts: [a, b], headroom: 10%}
    flavors:
      small: {node_class: general, vcpus: 1, ram: 1000}
      large: {node_class: general, vcpus: 2, ram: 4000}
"""


def node(name, ram_used=0, cpus_used=0, **fields):
    inventories = {
        "VCPU": Inventory(15, 15, used=cpus_used),
        "MEMORY_MB": Inventory(10_500, 10_500, reserved=500, used=ram_used),
    }
    return Node(name, Provider(name, inventories), **fields)


def snapshot(folder, *nodes, **fields):
    (folder / "cloud.json").write_text(dump_snapshot(Cloud(nodes=nodes, **fields)))
    return "--snapshot", folder / "cloud.json"


def capacity(path, *arguments, status=0):
    return flavorctl("capacity", path, "--format", "json", *arguments, status=status).json


def fits(folder, hardware, flavor, *arguments, filters="NUMATopologyFilter, PciPassthroughFilter"):
    path = write_catalog(
        folder,
        f"cloud: {{scheduler: {{enabled_filters: [{filters}]}}}}",
        f"node_classes: {{c: {{hosts: [a], hardware: {{{hardware}}}}}}}",
        f"flavors: {{f: {{node_class: c, {flavor}}}}}",
    )
    fit = capacity(path, *arguments)["classes"]["c"]["flavors"]["f"]
    return fit["fit"], fit["exact"], *fit["limited_by"]


def test_fragmentation_and_what_is_stranded(tmp_path):
    source = snapshot(tmp_path, node("a", ram_used=7000), node("b", ram_used=7500, cpus_used=15))
    general = capacity(write_catalog(tmp_path, GENERAL), *source)["classes"]["general"]
    assert (general["flavors"]["large"]["fit"], general["flavors"]["large"]["lost_to_fragmentation"]) == (0, 1)
    assert general["flavors"]["small"]["fit"] == 3
    assert sorted(general["flavors"]["small"]["limited_by"]) == ["MEMORY_MB", "VCPU"]
    assert general["resources"]["MEMORY_MB"] == {"capacity": 20_000, "free": 5500, "stranded": 2500, "known": True}


@pytest.mark.parametrize(("used", "status"), [(12, 0), (13, 1)])
def test_headroom_holds_at_exactly_its_share(tmp_path, used, status):
    source = snapshot(tmp_path, node("a", cpus_used=15), node("b", cpus_used=used))
    run = flavorctl("capacity", write_catalog(tmp_path, GENERAL), *source, status=status)
    assert ("only 6.6% of VCPU is free" if status else "Headroom holds in general.") in run.out


def test_an_overfull_host_takes_nothing_from_the_others(tmp_path):
    source = snapshot(tmp_path, node("a", cpus_used=40), node("b"))
    general = capacity(write_catalog(tmp_path, GENERAL), *source)["classes"]["general"]
    assert (general["resources"]["VCPU"]["free"], general["flavors"]["small"]["fit"]) == (15, 10)


def test_hosts_out_of_service_count_for_nothing(tmp_path):
    source = snapshot(tmp_path, node("a", enabled=False), node("b", up=False), node("spare"))
    result = capacity(write_catalog(tmp_path, GENERAL), *source, status=1)
    general = result["classes"]["general"]
    assert (general["nodes"], general["out_of_service"], general["flavors"]["small"]["fit"]) == (0, ["a", "b"], 0)
    assert result["no_class"]["nodes"] == 1


def test_unknown_hardware_is_neither_zero_nor_room(tmp_path):
    path = write_catalog(tmp_path, GENERAL)
    general = capacity(path)["classes"]["general"]
    assert (general["flavors"]["small"]["fit"], general["flavors"]["small"]["undecided"]) == (None, ["a", "b"])
    assert general["headroom"]["status"] == "undecided"
    text = flavorctl("capacity", path).out
    assert "counts as empty" in text
    assert "2 hosts undecided" in text


def test_unknown_cells_leave_a_host_undecided_with_a_bound(tmp_path):
    flavor = "vcpus: 1, ram: 1000, extra_specs: {'hw:numa_nodes': 1}"
    assert fits(tmp_path, "vcpus: 8, ram: 8GiB", flavor) == (None, True)
    assert "1 host undecided, with room for at most 7" in flavorctl("capacity", tmp_path).out
    assert fits(tmp_path, "vcpus: 8, ram: 8GiB", flavor, filters="ComputeFilter") == (7, False, "MEMORY_MB")


def test_ratios_and_reserved_amounts(tmp_path):
    hardware = "vcpus: 10, ram: 64GiB, reserved: {cpus: 2}, ratios: {cpu: 1.5}"
    assert fits(tmp_path, hardware, "vcpus: 4, ram: 1GiB") == (3, True, "VCPU")
    assert fits(tmp_path, hardware, "vcpus: 11, ram: 1GiB") == (0, True)  # more than max_unit


def test_pinned_guests_fill_cells_and_do_not_spill_onto_shared_cpus(tmp_path):
    hardware = "vcpus: 16, dedicated_cpus: 12, ram: 64GiB, numa_cells: 2"
    flavor = "ram: 1GiB, extra_specs: {'hw:cpu_policy': dedicated}"
    assert fits(tmp_path, hardware, f"vcpus: 4, {flavor}") == (2, True, "NUMA cells")
    assert fits(tmp_path, hardware, f"vcpus: 2, {flavor}") == (6, True, "PCPU")


def test_running_servers_hold_pci_devices(tmp_path):
    hardware = "vcpus: 15, ram: 10500, pci: [{alias: a100, count: 4}]"
    flavor = "vcpus: 1, ram: 1000, extra_specs: {'pci_passthrough:alias': 'a100:1'}"
    assert fits(tmp_path, hardware, flavor) == (4, True, "PCI a100")
    held = Flavor("old", 1, 1000, extra_specs={"pci_passthrough:alias": "a100:3"})
    source = snapshot(tmp_path, node("a", ram_used=1000), servers=(Server("1", "s", "p", held, "a", "a"),))
    assert fits(tmp_path, hardware, flavor, *source) == (1, True, "PCI a100")
    assert fits(tmp_path, hardware, flavor, *snapshot(tmp_path, node("a", ram_used=1000))) == (4, False, "PCI a100")


def test_novas_default_limit_on_servers(tmp_path):
    found = fits(tmp_path, "vcpus: 64, ram: 1TiB", "vcpus: 1, ram: 1GiB", filters="NumInstancesFilter")
    assert found == (50, True, "max_instances_per_host")


def test_a_machine_in_maintenance_is_no_capacity(tmp_path):
    gold = Inventory(1, 1)
    states = [gold, replace(gold, reserved=1), replace(gold, reserved=1, used=1)]
    machines = [Node("ironic", Provider(f"m{n}", {"CUSTOM_GOLD": state})) for n, state in enumerate(states)]
    path = write_catalog(
        tmp_path,
        "node_classes: {gold: {hosts: [ironic], resource_class: gold}}",
        "flavors: {metal: {node_class: gold, vcpus: 8, ram: 64GiB}}",
    )
    found = capacity(path, *snapshot(tmp_path, *machines))["classes"]["gold"]
    assert (found["resources"]["CUSTOM_GOLD"]["capacity"], found["flavors"]["metal"]["fit"]) == (2, 1)


def test_a_class_that_lists_no_hosts_is_counted_on_one_placeholder(tmp_path):
    path = write_catalog(tmp_path, "node_classes: {c: {hardware: {vcpus: 8, ram: 8GiB}}}")
    assert "c: lists no hosts, so the figures are for one" in flavorctl("capacity", path).out
    assert "c: 0 hosts" in flavorctl("capacity", path, *snapshot(tmp_path, node("a"))).out


def test_hosts_without_a_node_or_a_provider_are_named_and_not_counted(tmp_path):
    path = write_catalog(tmp_path, GENERAL.replace("[a, b]", "[a, b, retired-77], hardware: {vcpus: 15, ram: 10500}"))
    source = snapshot(tmp_path, node("a"), Node("b", Provider("b"), has_provider=False))
    general = capacity(path, *source)["classes"]["general"]
    assert (general["missing"], general["no_provider"], general["out_of_service"]) == (["retired-77"], ["b"], [])
    assert (general["nodes"], general["resources"]["VCPU"]["capacity"]) == (1, 15)
    text = flavorctl("capacity", path, *source).text
    assert "without a compute node in the cloud, and not counted: retired-77" in text
    assert "without a resource provider in Placement, and not counted: b" in text


def test_a_flavor_with_no_page_size_is_counted_in_the_ram_outside_huge_pages(tmp_path):
    hardware = "vcpus: 64, ram: 256GiB, numa_cells: 2, huge_pages: {1GiB: 232}"
    assert fits(tmp_path, hardware, "vcpus: 1, ram: 64GiB") == (0, True, "RAM outside huge pages")
    assert fits(tmp_path, hardware, "vcpus: 1, ram: 8GiB") == (3, False, "RAM outside huge pages")
    paged = Flavor("paged", 1, 32768, extra_specs={"hw:mem_page_size": "1GB"})
    servers = tuple(Server(one.name, one.name, "p", one, "a", "a") for one in (paged, Flavor("plain", 1, 8192)))
    inventories = {"VCPU": Inventory(64, 64), "MEMORY_MB": Inventory(262144, 262144, used=32768 + 8192)}
    source = snapshot(tmp_path, Node("a", Provider("a", inventories)), servers=servers)
    assert fits(tmp_path, hardware, "vcpus: 1, ram: 8GiB", *source) == (2, False, "RAM outside huge pages")
