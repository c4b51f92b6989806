import random

import pytest

from flavorctl.model import NumaCell, PciPool
from flavorctl.nova.guest.constraints import read_guest
from flavorctl.nova.releases import find_release
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.numa_fitting import empty_state, fit_guest
from flavorctl.nova.settings.scheduler import NO_DEVICE_TYPE, SchedulerConfig
from tests.builders import random_boots, random_clouds
from tests.builders.nodes import ask_nova, cloud, flavor, node, scheduler, verdict
from tests.lab.choice import RELEASE

NUMA, PCI = "NUMATopologyFilter", "PciPassthroughFilter"
CELL = NumaCell(shared_cpus=4, ram=8192, dedicated_cpus=4, huge_pages={2048: 1024})


def how_many(host, a_flavor, most=100, **options):
    state, guest, config = empty_state(host), read_guest(a_flavor), SchedulerConfig(**options)
    for taken in range(most):
        if not (state := fit_guest(state, guest, config)):
            return taken
    return most


def test_guests_use_up_cpus_pages_and_devices():
    host = node("a", numa_cells=(CELL, CELL), pci=(PciPool("gpu", 3, 1),))
    assert how_many(host, flavor({"hw:cpu_policy": "dedicated"}, vcpus=3)) == 2
    assert how_many(host, flavor({"hw:mem_page_size": "large"}, ram=1024)) == 4
    assert how_many(host, flavor({"pci_passthrough:alias": "gpu:1"})) == 3
    assert how_many(host, flavor({"pci_passthrough:alias": "gpu:1", "hw:cpu_policy": "dedicated"})) == 2


def test_many_cells_that_cannot_fit_are_refused_without_trying_every_order():
    cells = (*(NumaCell(4, 8192 + index) for index in range(11)), NumaCell(0, 8192))
    assert how_many(node("a", numa_cells=cells), flavor({"hw:numa_nodes": "12"}, vcpus=12, ram=12288)) == 0


def test_nova_may_turn_away_unequal_guest_cells_that_would_fit():
    cells = tuple(NumaCell(4, ram, dedicated) for ram, dedicated in ((7168, 4), (16384, 8), (7168, 4), (16384, 2)))
    layout = {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": "1-5", "hw:numa_mem.0": "128", "hw:numa_mem.1": "384"}
    uneven = flavor({"hw:numa_nodes": "2", "resources:PCPU": "6"} | layout, vcpus=6, ram=512)
    (why,) = (
        scheduler(cloud([node("a", resources={"PCPU": 18}, numa_cells=cells)]), NUMA)
        .explain(BootRequest(uneven))
        .rejections
    )
    assert why.message == "Nova finds no way to lay the guest's unequal cells on its NUMA cells"


@pytest.mark.parametrize(
    ("specs", "sizes", "key", "message"),
    [
        ({"hw:numa_nodes": "4"}, {"vcpus": 4}, "hw:numa_nodes", "2 NUMA cells, and the guest needs 4"),
        ({"hw:numa_nodes": "1"}, {"vcpus": 6}, "hw:numa_nodes", "no NUMA cell can take 6 shared vCPUs"),
        ({"hw:mem_page_size": "1GB"}, {}, "hw:mem_page_size", "no NUMA cell can back 2048 MiB with 1048576 KiB pages"),
        ({"hw:cpu_policy": "dedicated"}, {"vcpus": 6}, "hw:cpu_policy", "no NUMA cell can pin 6 CPUs"),
        ({"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "require"}, {}, "hw:cpu_thread_policy", "its cores"),
    ],
)
def test_a_rejection_names_the_key(specs, sizes, key, message):
    model = scheduler(cloud([node("a", numa_cells=(CELL, CELL))]), NUMA)
    (why,) = model.explain(BootRequest(flavor(specs, **sizes))).rejections
    assert (why.kind, why.key) == ("numa", key)
    assert why.message.startswith(message)


def test_hosts_that_differ_by_a_little_ram_are_told_apart():
    hosts = [node(f"h{index:02}", numa_cells=(NumaCell(4, 4090 + index),)) for index in range(20)]
    outcome = scheduler(cloud(hosts), NUMA).reach(flavor({"hw:numa_nodes": "1"}, ram=4096))
    assert outcome.hosts == {f"h{index:02}" for index in range(6, 20)}


def test_an_unknown_pci_policy_or_socket_matters_only_where_it_would_change_the_answer():
    cells = (NumaCell(4, 8192), NumaCell(0, 8192))
    hosts = [node(name, numa_cells=cells, pci=(PciPool("gpu", 1, at),)) for name, at in (("near", 0), ("far", 1))]
    hosts += [node("none", numa_cells=cells, pci=()), node("unknown", numa_cells=cells)]
    wanted = flavor({"hw:numa_nodes": "1", "pci_passthrough:alias": "gpu:1"})
    for aliases, expected in [
        (None, "far? near unknown?"),
        ({"gpu": "socket"}, "far? near unknown?"),
        ({"gpu": "legacy"}, "near unknown?"),
        ({"gpu": "preferred"}, "far near unknown?"),
    ]:
        assert verdict(scheduler(cloud(hosts), NUMA, PCI, pci_aliases=aliases).reach(wanted)) == expected


@pytest.mark.parametrize(
    ("alias_type", "expected"),
    [
        (None, "pci pf unknown vf"),
        ("type-PCI", "pci unknown"),
        ("type-PF", "pf unknown"),
        (NO_DEVICE_TYPE, "pci unknown vf"),
    ],
)
def test_an_alias_matches_only_devices_of_its_type(alias_type, expected):
    types = {"pci": "type-PCI", "pf": "type-PF", "vf": "type-VF", "unknown": None}
    hosts = cloud([node(name, pci=(PciPool("gpu", 1, None, kind),)) for name, kind in types.items()])
    model = scheduler(hosts, PCI, pci_alias_device_types={"gpu": alias_type} if alias_type else {})
    assert verdict(model.reach(flavor({"pci_passthrough:alias": "gpu:1"}))) == expected


@pytest.mark.parametrize("rejecting_filter", [NUMA, PCI])
@pytest.mark.parametrize(("wanted", "kind"), [(2, "pci-type"), (3, "pci")])
def test_the_type_is_blamed_only_where_there_are_enough_devices(rejecting_filter, wanted, kind):
    hosts = cloud([node("a", numa_cells=(CELL,), pci=(PciPool("gpu", 2, 0, "type-PF"),))])
    model = scheduler(hosts, rejecting_filter, pci_alias_device_types={"gpu": "type-PCI"})
    boot = BootRequest(flavor({"pci_passthrough:alias": f"gpu:{wanted}", "hw:numa_nodes": "1"}))
    assert [(why.kind, why.subject) for why in model.explain(boot).rejections] == [(kind, "gpu")]


def test_only_a_host_with_neither_cpu_set_isolates_a_guest_on_cores_with_threads():
    cells = (NumaCell(shared_cpus=8, ram=65536, dedicated_cpus=8, threads_per_core=2),)
    isolated = flavor({"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "isolate"})
    assert how_many(node("a", numa_cells=cells), isolated) == 2
    assert how_many(node("a", resources={"PCPU": 8}, numa_cells=cells), isolated) == 0


def test_pinned_guests_could_overcommit_small_pages_before_2024_2():
    host = node("a", resources={"PCPU": 16}, numa_cells=(NumaCell(0, 8192, 16, huge_pages={2048: 2048}),))
    pinned = flavor({"hw:cpu_policy": "dedicated"})
    assert [how_many(host, pinned, nova=find_release(name).nova) for name in ("2024.1", "2024.2")] == [4, 2]


def test_devices_tracked_in_placement_count_without_the_filter():
    hosts = cloud([node("a", pci=(PciPool("gpu", 1),)), node("b", pci=())])
    wanted = flavor({"pci_passthrough:alias": "gpu:1"})
    assert verdict(scheduler(hosts).reach(wanted)) == "a b"
    assert verdict(scheduler(hosts, pci_in_placement=True).reach(wanted)) == "a"
    assert verdict(scheduler(hosts, pci_in_placement=True, nova=find_release("zed").nova).reach(wanted)) == "a b"
    apart = flavor({"pci_passthrough:alias": "gpu:2", "group_policy": "isolate"})
    assert verdict(scheduler(cloud([node("a", pci=(PciPool("gpu", 2),))]), pci_in_placement=True).reach(apart)) == "a?"
    assert scheduler(hosts, pci_aliases={}).reach(wanted).refused == "nova.conf defines no PCI alias gpu"


@pytest.mark.lab
def test_nova_fits_as_many_guests_one_after_another():
    rng, cases, ours = random.Random(3), [], []
    nova = find_release(RELEASE).nova
    while len(cases) < 700:
        shape, sizes = {"traits": []}, {"vcpus": rng.choice([1, 2, 3, 4]), "ram": rng.choice([512, 1024, 2048])}
        random_clouds.add_cells(rng, shape)
        one = flavor(random_boots.numa(rng, shape, sizes, []), **sizes)
        if read_guest(one).cells and not read_guest(one).refusals:
            cases.append({"host": shape, "specs": one.extra_specs, "image": {}, "most": 8, **sizes})
            dedicated = {"PCPU": sum(cell["pcpus"] for cell in shape["numa_cells"])}
            host = node("a", resources=dedicated, numa_cells=random_clouds.numa_cells(shape))
            ours.append(how_many(host, one, most=8, nova=nova))
    theirs = ask_nova("fill", cases)
    assert [(case, a, b) for case, a, b in zip(cases, ours, theirs, strict=True) if a != b] == []
    assert sum(0 < number < 8 for number in theirs) > 200
