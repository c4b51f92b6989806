from dataclasses import replace

import pytest

from tests.builders.lint_cases import cloud_of, flavors, found, kinds, only, scheduler, spec

SCHEDULER = scheduler("NUMATopologyFilter", "PciPassthroughFilter", pci_aliases="[a100]")
HUGE = "numa_cells: 2, huge_pages: {1GiB: 232}"
GPUS = "devices: [{resources: {VGPU: 4}}]"
MANAGED_PCI = "devices: [{resources: {CUSTOM_A100: 1}, traits: [COMPUTE_MANAGED_PCI_DEVICE]}]"


def hosts(hardware, fields=""):
    sizes = "vcpus: 64, ram: 256GiB, disk: 500"
    return f"node_classes: {{c: {{hosts: [h1, h2], hardware: {{{sizes}, {hardware}}}, {fields}}}}}"


def rules(folder, hardware, flavor):
    return [one.rule for one in found(folder, SCHEDULER, hosts(hardware), flavors(f=f"node_class: c, {flavor}"))]


@pytest.mark.parametrize(
    ("hardware", "flavor", "is_reported"),
    [
        (HUGE, "", True),
        (HUGE, spec("hw:numa_nodes", "1"), True),
        (HUGE, spec("hw:mem_page_size", "1GB"), False),
        (HUGE, spec("hw:mem_page_size", "small"), False),
        (HUGE + ", reserved: {ram: 236GiB}, ratios: {ram: 1.5}", "", False),
        ("numa_cells: 2, ratios: {ram: 1.5}", "", False),
    ],
)
def test_a_flavor_with_no_page_size_on_huge_pages(tmp_path, hardware, flavor, is_reported):
    assert rules(tmp_path, hardware, flavor) == ["no-page-size"] * is_reported


def test_a_flavor_of_no_class_is_reported_with_the_ram_that_it_can_use(tmp_path):
    warning = only(found(tmp_path, SCHEDULER, hosts(HUGE), flavors(f="")), "warning", "no-page-size")
    assert "only the 24GiB outside" in warning.message


@pytest.mark.parametrize(
    ("hardware", "flavor", "is_reported"),
    [
        (GPUS, "", True),
        ("resources: {PGPU: 1}", "", True),
        ("devices: [{resources: {CUSTOM_MIG: 7}}]", "", True),
        ("pci: [{alias: a100}]", "", True),
        (GPUS, spec("resources:VGPU", "1"), False),
        (GPUS, spec("resources1:VGPU", "1"), False),
        ("pci: [{alias: a100}]", spec("pci_passthrough:alias", "a100:1"), False),
        ("devices: [{resources: {NET_BW_EGR_KILOBIT_PER_SEC: 1000}}]", "", False),
        ("devices: [{resources: {CUSTOM_RESERVATION_1: 4}}]", "", False),
        (MANAGED_PCI, spec("resources:CUSTOM_A100", "1"), True),
        ("resources: {CUSTOM_LICENCE: 4}", "", False),
    ],
)
def test_a_flavor_that_asks_for_none_of_its_class_devices(tmp_path, hardware, flavor, is_reported):
    assert rules(tmp_path, hardware, flavor) == ["no-device-requested"] * is_reported


def test_the_devices_of_a_cloud_count_only_if_every_host_of_the_class_has_some(tmp_path):
    parts = (SCHEDULER, "node_classes: {c: {hosts: [h1, h2]}}", flavors(f="node_class: c"))
    cloud = cloud_of(tmp_path, hosts(GPUS))
    assert kinds(found(tmp_path, *parts, cloud=cloud)) == [("warning", "no-device-requested")]
    mixed = replace(cloud, nodes=(cloud.nodes[0], replace(cloud.nodes[1], children=())))
    assert found(tmp_path, *parts, cloud=mixed) == []


def test_several_flavors_share_a_finding_that_each_of_them_or_the_class_can_ignore(tmp_path):
    ignore = "ignore: [no-device-requested]"
    three = flavors(a=f"node_class: c, {ignore}", b="node_class: c", c="node_class: c")
    (warning,) = found(tmp_path, SCHEDULER, hosts(GPUS), three)
    assert warning.message.startswith("flavors b, c: ")
    assert found(tmp_path, SCHEDULER, hosts(GPUS, ignore), three) == []


def test_pinning_without_dedicated_cpus_says_what_it_assumes(tmp_path):
    pinned = spec("hw:cpu_policy", "dedicated")
    assert rules(tmp_path, "numa_cells: 2", pinned) == ["no-dedicated-cpus"]
    assert rules(tmp_path, "numa_cells: 2, dedicated_cpus: 8", pinned) == []
    assert rules(tmp_path, "numa_cells: 2, dedicated_cpus: 0", pinned) == ["no-host"]
