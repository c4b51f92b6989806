"""What init makes of the hosts that production clouds have."""

import json
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from tests.builders.clouds_to_adopt import aggregate, cloud_of, node, save, with_inventory
from tests.driver import flavorctl

FILTERS = "ComputeFilter,ServerGroupAffinityFilter,ServerGroupAntiAffinityFilter,PciPassthroughFilter"
IDS = {"vendor_id": "10de", "product_id": "20b0"}


def started(folder, cloud, *flags):
    """Return the catalog and init's notes, once lint has found nothing with the cloud or without it."""
    snapshot = save(folder, cloud)
    notes = flavorctl("init", folder / "new", "--snapshot", snapshot, "--format", "json", *flags).json["notes"]
    flavorctl("lint", "--strict", folder / "new")
    assert "unused-ignore" not in flavorctl("lint", "--strict", "--all", folder / "new", "--snapshot", snapshot).out
    return load_catalog(folder / "new"), notes


def with_pci(resource_class, number=2, units=1):
    host = node("gpu-01", children=[{resource_class: units}] * number)
    traits = frozenset({"COMPUTE_MANAGED_PCI_DEVICE", "CUSTOM_FAST"})
    return cloud_of(nodes=[replace(host, children=tuple(replace(each, traits=traits) for each in host.children))])


def nova_conf(folder, alias, in_placement=True):
    lines = ["[filter_scheduler]", f"enabled_filters = {FILTERS}", f"pci_in_placement = {in_placement}", "[pci]"]
    (folder / "nova.conf").write_text("\n".join([*lines, f"alias = {json.dumps({'name': 'a100'} | alias)}"]))
    return "--nova-conf", folder / "nova.conf"


def specs(catalog):
    return [
        {key: value for key, value in declared.flavor.extra_specs.items() if not key.startswith("trait:")}
        for declared in catalog.flavors.values()
    ]


@pytest.mark.parametrize(
    ("resource_class", "alias", "in_placement"),
    [
        ("CUSTOM_A100", {"resource_class": "a100", "traits": "fast"}, True),
        ("CUSTOM_A100", {"resource_class": "CUSTOM_A100"} | IDS, False),
        ("PGPU", {"resource_class": "pgpu"}, True),
        ("CUSTOM_PCI_10DE_20B0", IDS, False),
    ],
)
def test_a_pci_device_is_asked_for_by_its_alias(tmp_path, resource_class, alias, in_placement):
    catalog, notes = started(tmp_path, with_pci(resource_class), *nova_conf(tmp_path, alias, in_placement))
    assert specs(catalog) == [{"pci_passthrough:alias": "a100:1"}, {"pci_passthrough:alias": "a100:2"}]
    assert notes == []


@pytest.mark.parametrize(
    ("resource_class", "alias"),
    [
        ("CUSTOM_A100", None),
        ("VGPU", None),
        ("CUSTOM_PCI_10DE_20B0", None),
        ("CUSTOM_A100", IDS),
        ("CUSTOM_A100", {"resource_class": "a100", "traits": "slow"}),
    ],
)
def test_with_no_alias_no_flavor_asks_for_a_pci_device_and_a_note_says_why(tmp_path, resource_class, alias):
    catalog, [note] = started(tmp_path, with_pci(resource_class), *(nova_conf(tmp_path, alias) if alias else ()))
    assert not any(specs(catalog)) and resource_class in note and "Only a PCI alias attaches one" in note


def test_a_host_is_not_cut_into_shares_for_the_many_functions_of_a_card(tmp_path):
    catalog, _ = started(tmp_path, with_pci("CUSTOM_VF", units=256), *nova_conf(tmp_path, {"resource_class": "vf"}))
    assert list(catalog.node_classes) == ["general"] and not any(specs(catalog))


def test_a_device_that_is_not_on_pci_is_asked_for_by_its_resource_class(tmp_path):
    catalog, notes = started(tmp_path, cloud_of(nodes=[node("gpu-01", children=[{"CUSTOM_MDEV": 1}])]))
    assert (specs(catalog), notes) == ([{"resources:CUSTOM_MDEV": "1"}], [])


@pytest.mark.parametrize(
    "nodes",
    [
        [node("a", disk=419187), node("b", vcpus=32, disk=419190), node("c", ram=1048576, disk=419187)],
        [node("a", disk=30000), node("b", disk=30000)],
        [node("a", disk=30000), node("b", vcpus=32, disk=30000), node("c", disk=20)],
        [node("a", disk=419187)],
        [node("a", disk=6000), node("b", vcpus=32, disk=6000)],
        [node("a", disk=50000), node("b", vcpus=32, disk=53000)],
        [node("a", disk=10230), node("b", disk=10250)],
    ],
)
def test_hosts_on_one_pool_get_ordinary_disks(tmp_path, nodes):
    catalog, [note] = started(tmp_path, cloud_of(nodes=nodes))
    disks = {(declared.flavor.disk, declared.flavor.ephemeral) for declared in catalog.flavors.values()}
    assert {(20, 0), (40, 0), (80, 0), (160, 0)} <= disks and max(disks) == (160, 0)
    assert "shared pool" in note and "storage" not in catalog.node_classes


def test_a_small_pool_is_not_too_small_for_the_flavors_of_a_large_host(tmp_path):
    nodes = [node("a", vcpus=256, ram=2**20, disk=3000), node("b", disk=3000)]
    catalog, [note] = started(tmp_path, cloud_of(nodes=nodes))
    assert "shared pool" in note and max(each.flavor.disk for each in catalog.flavors.values()) == 160


def test_a_note_says_when_like_hosts_may_share_a_small_pool(tmp_path):
    catalog, [note] = started(tmp_path, cloud_of(nodes=[node("a", disk=8000), node("b", disk=8000)]))
    assert "is taken for its own" in note and max(each.flavor.disk for each in catalog.flavors.values()) > 160


def test_large_disks_of_one_kind_of_host_are_its_own(tmp_path):
    catalog, notes = started(tmp_path, cloud_of(nodes=[node("a", disk=30000), node("b", disk=30000), node("c")]))
    assert notes == [] and catalog.flavors["storage.small"].flavor.ephemeral > 0


def test_an_image_cache_of_any_size_leaves_hosts_alike(tmp_path):
    def cloud(*reserved):
        return cloud_of(
            nodes=[with_inventory(node(f"h{n}"), "DISK_GB", reserved=gib) for n, gib in enumerate(reserved)]
        )

    catalog, _ = started(tmp_path, cloud(3, 5, 12))
    assert [each.hardware.root.inventories["DISK_GB"].reserved for each in catalog.node_classes.values()] == [12]
    flavorctl("lint", "--strict", catalog.root, "--snapshot", save(tmp_path, cloud(4, 0, 13)))


def test_what_neutron_and_blazar_keep_does_not_tell_hosts_apart(tmp_path):
    nodes = [node("a"), node("b", children=[{"CUSTOM_RESERVATION_1": 4}])]
    catalog, notes = started(tmp_path, cloud_of(aggregate("Neutron segment id 1", "a"), nodes=nodes))
    assert (list(catalog.node_classes), notes) == (["general"], [])


def with_vgpus(*cards, root_traits=()):
    """Each card is its number of vGPUs, followed by its traits."""
    host = node("gpu-01", children=[{"VGPU": units} for units, *_ in cards])
    children = (replace(child, traits=frozenset(card[1:])) for child, card in zip(host.children, cards, strict=True))
    root = replace(host.root, traits=host.root.traits.union(root_traits))
    return cloud_of(nodes=[replace(host, root=root, children=tuple(children))])


@pytest.mark.parametrize("root_traits", [(), ("CUSTOM_Q4", "CUSTOM_Q8")])
@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ([(4, "CUSTOM_Q4"), (4, "CUSTOM_Q4"), (2, "CUSTOM_Q8")], {"gpu.vgpu-q4-x1": 8, "gpu.vgpu-q8-x1": 2}),
        ([(4, "CUSTOM_T4"), (2, "CUSTOM_T4", "CUSTOM_Q8")], {"gpu.vgpu-x1": 4, "gpu.vgpu-q8-x1": 2}),
        ([(4, "CUSTOM_Q4"), (4, "CUSTOM_Q4")], {"gpu.vgpu-x1": 8}),
    ],
)
def test_each_kind_of_vgpu_gets_a_flavor_that_takes_no_other_kind(tmp_path, cards, expected, root_traits):
    _, notes = started(tmp_path, with_vgpus(*cards, root_traits=root_traits))
    flavors = flavorctl("capacity", tmp_path / "new", "--format", "json").json["classes"]["gpu"]["flavors"]
    assert {name: flavor["fit"] for name, flavor in flavors.items()} == expected
    assert notes == []


def test_kinds_of_vgpu_that_no_trait_tells_apart_get_a_note(tmp_path):
    catalog, [note] = started(tmp_path, with_vgpus((4,), (2,)))
    assert list(catalog.flavors) == ["gpu.vgpu-x1"]
    assert "no trait tells them apart" in note
