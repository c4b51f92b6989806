import pytest

from flavorctl.model import Inventory, Node
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.placement.candidates import candidates, largest_amount
from tests.builders.nodes import cloud, first_empty_stage, flavor, machine, node, provider, scheduler, verdict

CARDS = (provider("card0", ["CUSTOM_A100"], VGPU=7), provider("card1", VGPU=7))
GPU = node("gpu", ["CUSTOM_GPU"], children=CARDS)
ZEROS = {"resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}


def vgpus(*amounts, policy="none"):
    return {f"resources{index}:VGPU": str(n) for index, n in enumerate(amounts, 1)} | {"group_policy": policy}


def last_reason(specs, a_cloud=None, **sizes):
    explanation = scheduler(a_cloud or cloud([GPU])).explain(BootRequest(flavor(specs, **sizes)))
    assert not explanation.outcome.hosts
    assert first_empty_stage(explanation).name == "Placement"
    return first_empty_stage(explanation).rejections[-1]


@pytest.mark.parametrize(
    "specs",
    [
        {"resources:VGPU": "7", "trait:CUSTOM_GPU": "required", "trait:CUSTOM_A100": "required"},
        {"resources:VGPU": "1", "trait:CUSTOM_A100": "forbidden"},
        {"trait:CUSTOM_A100": "forbidden"},
        vgpus(4, 4, 3, 3),
        vgpus(7, 7, policy="isolate"),
    ],
)
def test_what_nested_providers_can_serve(specs):
    assert verdict(scheduler(cloud([GPU])).reach(flavor(specs))) == "gpu"


@pytest.mark.parametrize(
    ("specs", "kind", "key"),
    [
        ({"resources:VGPU": "8"}, "amount", "resources:VGPU"),
        ({"trait:CUSTOM_A100": "required"}, "trait-elsewhere", "trait:CUSTOM_A100"),
        ({"resources1:VGPU": "1", "trait1:CUSTOM_GPU": "required"}, "trait-elsewhere", "trait1:CUSTOM_GPU"),
        ({"trait:CUSTOM_GPU": "forbidden"}, "forbidden-trait", "trait:CUSTOM_GPU"),
        ({"os:secure_boot": "required"}, "missing-trait", "os:secure_boot"),
        ({"hw:virtio_packed_ring": "true"}, "missing-trait", "hw:virtio_packed_ring"),
        (vgpus(4, 4, 4), "groups", "resources3:VGPU"),
        (vgpus(1, 1, 1, policy="isolate"), "groups", "group_policy"),
        (vgpus(1, 1, policy="None"), "no-group-policy", "resources2:VGPU"),
        ({"traits:CUSTOM_GPU": "required"}, "empty-group", "traits:CUSTOM_GPU"),
        (
            {"os:secure_boot": "required", "trait:COMPUTE_SECURITY_UEFI_SECURE_BOOT": "forbidden"},
            "trait-conflict",
            None,
        ),
        (ZEROS, "empty-group", None),
    ],
)
def test_what_nested_providers_cannot_serve(specs, kind, key):
    why = last_reason(specs)
    assert why.kind == kind
    assert key in (None, why.key)


def test_too_much_ram_names_the_most_that_the_flavors_own_hosts_take():
    hosts = cloud([GPU, node("big", resources={"MEMORY_MB": 999999})])
    why = last_reason({"trait:CUSTOM_GPU": "required"}, hosts, ram=65536)
    assert (why.field, why.key, why.largest, why.hosts) == ("ram", None, 65024, {"gpu"})


def test_overcommit_stops_at_the_physical_size():
    assert last_reason({}, vcpus=17).largest == 16


def test_a_trait_that_placement_lacks_fails_even_where_it_is_forbidden():
    specs = {"trait:CUSTOM_BIG": "forbidden"}
    assert last_reason(specs, cloud("a", traits=frozenset())).kind == "unknown-trait"
    assert verdict(scheduler(cloud("a")).reach(flavor(specs))) == "a"


@pytest.mark.parametrize("known", [None, frozenset({"CUSTOM_HV_M1024"})])
def test_a_mistyped_class_comes_with_those_on_offer(known):
    metal = cloud([machine("ironic", "n1", "CUSTOM_HV_M1024")], resource_classes=known)
    why = last_reason(ZEROS | {"resources:CUSTOM_HV_M1048": "1"}, metal)
    assert (why.key, why.found) == ("resources:CUSTOM_HV_M1048", ("CUSTOM_HV_M1024",))


def test_an_ironic_host_is_accepted_if_any_node_is_even_one_in_use():
    in_use, cleaning = Inventory(1, 1, reserved=1, used=1), Inventory(1, 1, reserved=1)
    nodes = [machine("ironic", "iron", "CUSTOM_IRON")]
    for name, unit in (("free", 1), ("in-use", in_use), ("cleaning", cleaning)):
        nodes.append(Node("ironic", provider(name, CUSTOM_GOLD=unit)))
    outcome = scheduler(cloud(nodes)).reach(flavor(ZEROS | {"resources:CUSTOM_GOLD": "1"}))
    assert (outcome.hosts, outcome.nodes) == ({"ironic"}, {"free", "in-use"})


def test_usage_counts_only_where_it_is_asked_for():
    full = node("a", resources={"DISK_GB": Inventory(100, 100, used=95)})
    request = resource_request(BootRequest(flavor()))
    assert verdict(scheduler(cloud([full])).reach(flavor())) == "a"
    assert list(candidates(full, request)) == [{"a.node": {"VCPU": 2, "MEMORY_MB": 2048, "DISK_GB": 10}}]
    assert list(candidates(full, request, empty=False)) == []
    assert largest_amount(full, "DISK_GB", empty=False) == 5


def test_candidates_on_equal_providers_come_once_so_that_wide_trees_stay_small():
    wide = node("a", children=tuple(provider(f"card{index}", VGPU=7) for index in range(8)))
    found = candidates(wide, resource_request(BootRequest(flavor(ZEROS | vgpus(3, 3)))))
    assert sorted(found, key=len) == [{"card0": {"VGPU": 6}}, {"card0": {"VGPU": 3}, "card1": {"VGPU": 3}}]
    assert not any(candidates(wide, resource_request(BootRequest(flavor(vgpus(*[2] * 25))))))


def test_the_fallback_takes_hosts_without_pcpu():
    hosts = cloud([node("shared"), node("pinned", resources={"VCPU": 0, "PCPU": 8})])
    dedicated = flavor({"hw:cpu_policy": "dedicated"})
    assert verdict(scheduler(hosts).reach(dedicated)) == "pinned shared"
    assert verdict(scheduler(hosts, disable_fallback_pcpu_query=True).reach(dedicated)) == "pinned"


def test_a_host_on_which_placement_may_miscount_is_undecided():
    model = scheduler(cloud([GPU]))
    specs = {"resources:VGPU": "1", "resources1:VGPU": "7", "trait1:CUSTOM_A100": "required"}
    assert "group_policy: none" in model.reach(flavor(specs)).undecided["gpu"]
    for sound in ({"group_policy": "none"}, {"resources1:VGPU": "6"}):
        assert model.reach(flavor(specs | sound)).hosts == {"gpu"}
