import csv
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


def test_each_kind_of_vgpu_has_its_own_loss_and_is_stranded_by_itself(tmp_path):
    path = write_catalog(
        tmp_path,
        """
        cloud: {scheduler: {}}
        node_classes:
          gpu:
            hosts: [a, b]
            hardware:
              vcpus: 64
              ram: 1TiB
              devices:
                - {resources: {VGPU: 3}, traits: [CUSTOM_SMALL]}
                - {resources: {VGPU: 8}, traits: [CUSTOM_LARGE]}
        flavors:
          small:
            {node_class: gpu, vcpus: 1, ram: 1GiB, extra_specs: {"resources:VGPU": 2, "trait:CUSTOM_SMALL": required}}
          large:
            {node_class: gpu, vcpus: 1, ram: 1GiB, extra_specs: {"resources1:VGPU": 1, "trait1:CUSTOM_LARGE": required}}
          both:
            node_class: gpu
            vcpus: 1
            ram: 1GiB
            extra_specs:
              group_policy: none
              resources1:VGPU: 2
              trait1:CUSTOM_SMALL: required
              resources2:VGPU: 1
              trait2:CUSTOM_LARGE: required
        """,
    )
    found = {
        name: (flavor["fit"], flavor["lost_to_fragmentation"], flavor["left_over"]["VGPU"])
        for name, flavor in capacity(path)["classes"]["gpu"]["flavors"].items()
    }
    assert found == {"small": (2, 1, 2), "large": (16, 0, 0), "both": (2, 1, 16)}
    cards = (
        Provider("a_0", {"VGPU": Inventory(3, 3, used=2)}, frozenset({"CUSTOM_SMALL"})),
        Provider("a_1", {"VGPU": Inventory(8, 8)}, frozenset({"CUSTOM_LARGE"})),
    )
    gpu = capacity(path, *snapshot(tmp_path, node("a", children=cards)))["classes"]["gpu"]
    assert gpu["resources"]["VGPU"] == {"capacity": 11, "free": 9, "stranded": 1, "known": True}


ZONED = """
    cloud: {scheduler: {enabled_filters: [ComputeFilter, AggregateMultiTenancyIsolation]}}
    node_classes:
      general: {hosts: [a, b, c], headroom: 10%, hardware: {vcpus: 8, ram: 10512, disk: 100}}
      theirs: {hosts: [c], projects: [ml]}
    aggregates:
      east: {hosts: [a], availability_zone: east}
    flavors:
      plain: {node_class: general, vcpus: 1, ram: 1000, disk: 40, ephemeral: 10}
      private: {node_class: general, vcpus: 1, ram: 5000, projects: [ml]}
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {"plain": 6, "private": 6}),
        (["--project", "ml"], {"plain": 6, "private": 6}),
        (["--project", "web"], {"plain": 4}),
        (["--zone", "east"], {"plain": 2, "private": 2}),
        (["--zone", "nova", "--project", "web", "--boot-from-volume"], {"plain": 10}),
    ],
)
def test_a_project_a_zone_and_a_boot_from_a_volume(tmp_path, arguments, expected):
    general = capacity(write_catalog(tmp_path, ZONED), *arguments)["classes"]["general"]
    assert {name: flavor["fit"] for name, flavor in general["flavors"].items()} == expected


def test_a_zone_narrows_the_resources_but_not_the_headroom(tmp_path):
    source = snapshot(tmp_path, node("a"), node("b", cpus_used=15), node("c", cpus_used=15))
    path = write_catalog(tmp_path, ZONED.replace("10%", "50%"))
    general = capacity(path, "--zone", "east", *source, status=1)["classes"]["general"]
    assert (general["nodes"], general["resources"]["VCPU"]["free"], general["headroom"]["short"]) == (1, 15, ["VCPU"])
    assert "did you mean east?" in flavorctl("capacity", path, "--zone", "est", status=1).err


def test_without_a_catalog_the_cloud_is_counted_as_it_is(tmp_path):
    source = snapshot(tmp_path, node("a", ram_used=2000), flavors={"f": Flavor("f", 1, 1000)}, servers=())
    result = flavorctl("capacity", *source, "--format", "json").json
    assert (result["classes"], result["no_class"]["flavors"]["f"]["fit"]) == ({}, 8)
    assert "--nova-conf" in result["notes"][0]


def running(tmp_path, headroom, zone=None, **sizes):
    """Each host runs one server of the given MiB. Return the catalog and the snapshot."""
    servers = tuple(
        Server(f"on-{host}", host, "p", Flavor("f", 1, ram), host, host, zone=zone, image_properties={})
        for host, ram in sizes.items()
    )
    hosts = [node(host, ram_used=ram, cpus_used=1) for host, ram in sizes.items()]
    zones = "    aggregates: {east: {hosts: [a, b], availability_zone: east}}\n"
    path = write_catalog(tmp_path, GENERAL.replace("10%", headroom).replace("[a, b]", "[a, b, c]") + zones)
    return path, *snapshot(tmp_path, *hosts, servers=servers, server_groups=())


@pytest.mark.parametrize(
    ("headroom", "sizes", "lost"),
    [
        ("1 host", (5000, 5000, 5000), []),
        ("1 host", (6000, 6000, 4001), [["a"], ["b"], ["c"]]),
        ("1 host", (7000, 4000, 4000), [["a"]]),
        ("2 hosts", (4000, 3000, 3000), []),
        ("2 hosts", (4000, 3001, 3000), [["a", "b"]]),
        ("2 hosts", (7000, 4000, 4000), [["a"]]),
        ("1 zone", (4000, 3000, 3000), []),
        ("1 zone", (4000, 3001, 3000), [["east"]]),
    ],
)
def test_headroom_names_the_losses_that_break_it(tmp_path, headroom, sizes, lost):
    arguments = running(tmp_path, headroom, **dict(zip("abc", sizes, strict=True)))
    found = capacity(*arguments, status=int(bool(lost)))["classes"]["general"]["headroom"]
    assert (found["loss"], found["status"]) == (headroom, "broken" if lost else "holds")
    assert [loss["lost"] for loss in found["broken_by"]] == lost


def test_a_server_that_is_bound_to_its_zone_breaks_the_headroom_of_a_zone(tmp_path):
    text = flavorctl("capacity", *running(tmp_path, "1 zone", zone="east", a=1000, b=1000, c=1000), status=1).text
    assert "Headroom of 1 zone is broken in general: it cannot lose east." in text
    assert "without east, on-a (f) is stuck: it is bound to the zone east" in text


def test_a_loss_is_undecided_without_the_servers_and_holds_on_empty_hosts(tmp_path):
    path = write_catalog(tmp_path, GENERAL.replace("10%", "1 host"))
    unread = snapshot(tmp_path, node("a", ram_used=1000), node("b"))
    assert capacity(path, *unread)["classes"]["general"]["headroom"]["status"] == "undecided"
    hidden = snapshot(tmp_path, node("a"), servers=(), down_cell_hosts=frozenset({"b"}))
    assert "undecided in general: a cell is down" in flavorctl("capacity", path, *hidden).text
    assert "flavorctl_cell_down{} 1\n" in flavorctl("capacity", path, *hidden, "--format", "prometheus").out
    assert "Headroom holds in general, but only because" in flavorctl("capacity", path).text


@pytest.mark.parametrize("hardware", ["", ", hardware: {vcpus: 15, ram: 10500, numa_cells: 2}"])
def test_a_loss_is_undecided_where_it_hangs_on_numa_cells_that_no_api_shows(tmp_path, hardware):
    flavor = Flavor("numa", 1, 1000, extra_specs={"hw:numa_nodes": "1"})
    servers = tuple(Server(host, host, "p", flavor, host, host) for host in "ab")
    source = snapshot(tmp_path, *(node(host, 1000, 1) for host in "ab"), servers=servers)
    text = GENERAL.replace("10%", f"1 host{hardware}").replace("ComputeFilter", "NUMATopologyFilter")
    found = capacity(write_catalog(tmp_path, text), *source)["classes"]["general"]["headroom"]
    assert (found["status"], "NUMA" in found["reason"]) == ("undecided", True)


@pytest.mark.parametrize(
    ("fields", "fix"),
    [("headroom: 3 hosts", "1 host, 2 hosts or 1 zone"), ("headroom: 1 host, resource_class: gold", "such as 10%")],
)
def test_a_headroom_that_cannot_be_checked_is_refused(tmp_path, fields, fix):
    assert fix in flavorctl("lint", write_catalog(tmp_path, f"node_classes: {{c: {{{fields}}}}}"), status=1).text


ODD_NAME = '=a"b\\c,\n'


def with_an_odd_flavor(tmp_path):
    flavors = {ODD_NAME: Flavor(ODD_NAME, 1, 5000)}
    return write_catalog(tmp_path, GENERAL), *snapshot(tmp_path, node("a"), node("z"), flavors=flavors, region="One")


def test_csv_has_a_row_for_each_flavor_of_a_class_and_no_formula(tmp_path):
    header, *rows = csv.reader(flavorctl("capacity", *with_an_odd_flavor(tmp_path), "--format", "csv").out.splitlines())
    assert header[:4] == ["node_class", "flavor", "fit", "exact"]
    assert rows[0] == ["general", "small", "10", "true", "MEMORY_MB", "0", "0", "0", "10%", "holds"]
    assert rows[-1] == ["", "'=a\"b\\c,\\n", "2", "true", "MEMORY_MB", "0", "0", "0", "", ""]


def test_metrics_stand_together_under_their_type_and_labels_are_escaped(tmp_path):
    lines = flavorctl("capacity", *with_an_odd_flavor(tmp_path), "--format", "prometheus").out.splitlines()
    assert lines[1:6] == [
        "# TYPE flavorctl_flavor_fit gauge",
        'flavorctl_flavor_fit{region="One",node_class="general",flavor="small"} 10',
        'flavorctl_flavor_fit{region="One",node_class="general",flavor="large"} 2',
        r'flavorctl_flavor_fit{region="One",node_class="general",flavor="=a\"b\\c,\\n"} 2',
        r'flavorctl_flavor_fit{region="One",node_class="",flavor="=a\"b\\c,\\n"} 2',
    ]
    assert 'flavorctl_headroom_status{region="One",node_class="general",headroom="10%",status="holds"} 1' in lines


def test_an_unknown_count_is_no_sample(tmp_path):
    text = flavorctl("capacity", write_catalog(tmp_path, GENERAL), "--format", "prometheus").out
    assert "flavorctl_flavor_fit{" not in text
    assert 'flavorctl_flavor_undecided_hosts{node_class="general",flavor="small"} 2' in text
