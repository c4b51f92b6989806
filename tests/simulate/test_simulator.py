"""What the simulator does beyond the differential test: its changes, and what the lab cannot show."""

import random
from dataclasses import replace

import pytest

from flavorctl.model import Inventory, MoveUnderWay, NumaCell, PciPool, Quotas, Server, ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import as_cloud, busy_cloud, random_busy_boot
from tests.builders.nodes import aggregate, cloud, flavor, machine, node

PINNED = {"hw:cpu_policy": "dedicated"}


def simulator(nodes, *filters, driver="nova", fields=None, **options):
    built = nodes if hasattr(nodes, "nodes") else cloud(nodes, **fields or {})
    return Simulator(built, SchedulerConfig(True, enabled_filters=(*DEFAULT_FILTERS, *filters), **options), driver)


def boot(sim, host, a_flavor=None, **fields):
    return sim.claim(Request(BootRequest(a_flavor or flavor(), **fields)), f"{host}.node")


def hosts(sim, request):
    return " ".join(sorted(sim.place(request).hosts))


def everything(sim):
    """All that an answer can depend on, and the answers for the cloud's flavors."""
    states = {name: (state.free, state.usage, state.hardware, set(state.servers)) for name, state in sim.hosts.items()}
    return states, [sim.place(Request(BootRequest(one))).ranking() for one in sim.cloud.flavors.values()]


def change_at_random(rng, sim):
    flavors, placed = list(sim.cloud.flavors.values()), [server for server in sim.servers.values() if server.host]
    how = rng.choice(["boot", "boot", "live", "cold", "resize", "evacuate", "release"])
    if how == "release":
        return sim.release(rng.choice(placed).id)
    if how == "boot":
        request = Request(random_busy_boot(rng, flavors, list(sim.groups), list(sim.servers)))
    else:
        request = sim.request_to_move(rng.choice(placed), how, rng.choice(flavors) if how == "resize" else None)
    accepting = sorted(sim.place(request).nodes)
    return sim.claim(request, rng.choice(accepting)) if accepting else None


@pytest.mark.parametrize("seed", range(5))
def test_releasing_new_servers_in_any_order_restores_every_host(seed):
    rng, sim = random.Random(seed), Simulator(*busy_cloud(seed, servers=10))
    before, new = everything(sim), []
    for one in rng.choices(list(sim.cloud.flavors.values()), k=25):
        request = Request(BootRequest(one))
        if best := sim.place(request).best:
            new.append(sim.claim(request, best).id)
    assert everything(sim) != before
    for server_id in rng.sample(new, len(new)):
        sim.release(server_id)
    assert everything(sim) == before


@pytest.mark.parametrize("seed", range(5))
def test_a_trial_undoes_every_change(seed):
    rng, (busy, config) = random.Random(seed), busy_cloud(seed)
    sim = Simulator(busy, replace(config, allow_resize_to_same_host=True))
    before = everything(sim), dict(sim.servers), dict(sim.groups)
    with sim.trial():
        for _ in range(15):
            change_at_random(rng, sim)
        halfway = everything(sim)
        with sim.trial():
            sim.lose(["h0"])
            sim.add_group(ServerGroup("new", "new", "affinity"))
            for _ in range(15):
                change_at_random(rng, sim)
        assert everything(sim) == halfway != before[0]
    assert (everything(sim), sim.servers, sim.groups) == before


@pytest.mark.parametrize("seed", range(5))
def test_a_host_that_all_servers_have_left_is_empty_whatever_happened_before(seed):
    rng, (busy, config) = random.Random(seed), busy_cloud(seed)
    sim = Simulator(busy, replace(config, allow_resize_to_same_host=True))
    for _ in range(60):
        change_at_random(rng, sim)
    assert all(min(state.free.values()) >= 0 for state in sim.hosts.values())
    for server_id in list(sim.servers):
        sim.release(server_id)
    assert everything(sim) == everything(Simulator(*busy_cloud(seed, servers=0)))


def test_a_server_whose_allocations_were_not_read_gives_back_what_its_flavor_asks_for():
    busy, config = busy_cloud(3)
    sim = Simulator(replace(busy, servers=tuple(replace(one, allocations=None) for one in busy.servers)), config)
    for server in busy.servers:
        sim.release(server.id)
    assert everything(sim) == everything(Simulator(*busy_cloud(3, servers=0)))


def test_a_simulator_on_other_nodes_keeps_the_states_and_leaves_the_first_alone():
    sim = simulator("a b")
    server = boot(sim, "a")
    other = sim.on_cloud(cloud("a c"))
    other.claim(other.request_to_move(server, "cold"), "c.node")
    assert [len(state.servers) for state in (*sim.hosts.values(), *other.hosts.values())] == [1, 0, 0, 1]
    assert sim.servers[server.id].host == "a"


def test_a_full_host_is_told_from_one_that_is_not_allowed():
    sim = simulator("a b c", fields={"server_groups": (ServerGroup("g", "g", "anti-affinity"),)})
    boot(sim, "a", flavor(disk=100), hints={"group": ("g",)})
    boot(sim, "b", flavor(disk=100))
    placement = sim.place(Request(BootRequest(flavor(), hints={"group": ("g",)})))
    reasons = [(stage.name, why.kind, *why.hosts) for stage in placement.stages() for why in stage.rejections]
    assert reasons == [("ServerGroupAntiAffinityFilter", "hint", "a"), ("Placement", "full", "b")]
    assert (placement.positions.tolist(), placement.positions_if_emptied.tolist()) == ([2], [1, 2])


def test_a_host_of_unknown_cells_is_undecided_until_placement_has_no_room():
    sim = simulator([node("a")], "NUMATopologyFilter")
    request = Request(BootRequest(flavor({"hw:numa_nodes": "1"}, disk=60)))
    assert (sim.place(request).nodes, sim.place(request).undecided_nodes) == (set(), {"a.node"})
    sim.claim(request, "a.node")
    assert not sim.place(request).may_find_a_host


def test_a_resize_in_place_needs_room_for_both_sizes():
    sim = simulator("a", allow_resize_to_same_host=True)
    server = boot(sim, "a", flavor(disk=40))
    assert [hosts(sim, sim.request_to_move(server, "resize", flavor(disk=disk))) for disk in (60, 61)] == ["a", ""]
    sim.claim(sim.request_to_move(server, "resize", flavor(disk=60)), "a.node")
    assert sim.hosts["a.node"].free["a.node", "DISK_GB"] == 40


def test_only_a_host_with_the_trait_takes_its_own_cold_migration():
    sim = simulator([node("a", ["COMPUTE_SAME_HOST_COLD_MIGRATE"]), node("b")])
    assert [hosts(sim, sim.request_to_move(boot(sim, host), "cold")) for host in "ab"] == ["a b", "a"]


def test_a_move_stays_in_a_zone_only_if_the_server_is_bound_to_it():
    zones = aggregate("one", "a b", zone="az1"), aggregate("two", "c", zone="az2")
    sim = simulator(cloud("a b c", *zones), default_schedule_zone="az1")
    bound = boot(sim, "a")
    assert hosts(sim, sim.request_to_move(bound, "cold")) == "b"
    assert hosts(sim, sim.request_to_move(replace(bound, zone=None), "cold")) == "b c"


def test_a_server_in_the_middle_of_a_move_holds_its_devices_and_its_groups_place_on_both_hosts():
    with_gpu = flavor({"pci_passthrough:alias": "gpu:1"})
    moving = Server("s", "s", "p", with_gpu, "b", "b.node", "VERIFY_RESIZE", migration=MoveUnderWay("a", "b"))
    fields = {"servers": (moving,), "server_groups": (ServerGroup("g", "g", "anti-affinity", ("s",)),)}
    sim = simulator([node(name, pci=(PciPool("gpu", 1),)) for name in "abc"], "PciPassthroughFilter", fields=fields)
    assert hosts(sim, Request(BootRequest(with_gpu))) == "c"
    assert hosts(sim, Request(BootRequest(flavor(), hints={"group": ("g",)}))) == "c"


def test_a_bare_metal_machine_takes_one_server_and_gives_it_to_no_other():
    ironic = {"capabilities": {"hypervisor_type": "ironic"}}
    sim = simulator([machine("metal", name, "CUSTOM_GOLD", **ironic) for name in ("m1", "m2")])
    specs = {f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")} | {"resources:CUSTOM_GOLD": "1"}
    request = Request(BootRequest(flavor(specs)))
    server = sim.claim(request, "m1")
    assert sim.place(request).nodes == {"m2"}
    assert all("bare-metal" in sim.place(sim.request_to_move(server, how)).refused for how in ("live", "evacuate"))


def test_a_host_whose_hypervisor_is_not_known_may_take_a_live_migration():
    known = {"hypervisor_type": "QEMU", "hypervisor_version": 9}
    others = [node("old", capabilities=known | {"hypervisor_version": 8}), node("unknown")]
    sim = simulator([node("a", capabilities=known), node("other", capabilities={"hypervisor_type": "CH"}), *others])
    assert hosts(sim, sim.request_to_move(boot(sim, "a"), "live")) == "unknown"


def test_the_cells_of_running_servers_are_said_to_be_guessed():
    two_cells = node("a", resources={"PCPU": 8}, numa_cells=(NumaCell(8, 32768, 4),) * 2)
    sim = simulator([two_cells], "NUMATopologyFilter")
    boot(sim, "a", flavor(PINNED))
    read_again = Simulator(as_cloud(sim), sim.config)
    notes = [
        each.place(Request(BootRequest(flavor(specs)))).notes() for each, specs in [(sim, PINNED), (read_again, {})]
    ]
    assert notes == [[], []]
    assert (
        "which NUMA cells the servers of a are in" in read_again.place(Request(BootRequest(flavor(PINNED)))).notes()[0]
    )


def test_running_servers_that_do_not_fit_in_the_order_of_their_creation_still_hold_their_pages():
    def huge(ram):
        return flavor({"hw:mem_page_size": "1GB"}, ram=ram)

    sizes = enumerate([2048, 2048, 4096])
    servers = tuple(Server(str(n), "s", "p", huge(ram), "a", "a.node", created=str(n)) for n, ram in sizes)
    two_cells = node("a", numa_cells=(NumaCell(8, 32768, huge_pages={1048576: 4}),) * 2)
    sim = simulator([two_cells], "NUMATopologyFilter", fields={"servers": servers})
    assert hosts(sim, Request(BootRequest(huge(1024)))) == ""


def test_a_running_server_whose_cells_are_not_found_still_holds_its_devices():
    with_gpu = {"pci_passthrough:alias": "gpu:1"}
    running = Server("s", "s", "p", flavor(with_gpu | {"hw:numa_nodes": "2"}), "a", "a.node")
    one_cell = node("a", numa_cells=(NumaCell(8, 32768),), pci=(PciPool("gpu", 1),))
    sim = simulator([one_cell], "PciPassthroughFilter", fields={"servers": (running,)})
    assert hosts(sim, Request(BootRequest(flavor(with_gpu)))) == ""


def test_a_hint_leaves_hosts_undecided_while_its_filter_may_be_on():
    running = Server("s", "s", "p", flavor(), "a", "a.node")
    sim = Simulator(cloud("a b", servers=(running,)), SchedulerConfig())
    placement = sim.place(Request(BootRequest(flavor(), hints={"different_host": ("s",)})))
    assert (placement.nodes, placement.undecided_nodes) == ({"b.node"}, {"a.node"})


def test_a_quota_counts_the_servers_of_the_simulation():
    quotas = Quotas(nova={"p": {"cores": 5, "ram": -1}}, used={"p": {"cores": 1}})
    sim, request = simulator("a", fields={"quotas": quotas}), Request(BootRequest(flavor(), "p"))
    boot(sim, "a", project="p")
    assert sim.quota_shortage(request) is None
    server = boot(sim, "a", project="p")
    assert sim.quota_shortage(request) == "the project uses 5 of its quota of 5 for cores, and the server needs 2 more"
    assert sim.quota_shortage(sim.request_to_move(server, "resize", flavor(ram=4096))) is None
    assert "needs 1 more" in sim.quota_shortage(sim.request_to_move(server, "resize", flavor(vcpus=3)))


def test_limits_that_keystone_hides_are_not_judged_by_the_registered_ones():
    quotas = Quotas(registered={"servers": 0}, hidden=frozenset({"p"}), service_id="nova")
    sim = simulator("a", driver="unified_limits", fields={"quotas": quotas})
    assert [bool(sim.quota_shortage(Request(BootRequest(flavor(), project)))) for project in "pq"] == [False, True]


@pytest.mark.parametrize(("nova", "destinations"), [(31, ""), (32, "b")])
def test_older_releases_move_no_server_off_a_host_that_is_over_capacity(nova, destinations):
    overfull = node("a", resources={"VCPU": Inventory(1, 2, used=2)})
    server = Server("s", "s", "p", flavor(), "a", "a.node")
    sim = simulator([overfull, node("b")], fields={"servers": (server,)}, nova=nova)
    assert hosts(sim, sim.request_to_move(server, "live")) == destinations
