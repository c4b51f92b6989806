from flavorctl.model import Server, ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from flavorctl.simulate.evacuation import Evacuated, evacuate
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.nodes import aggregate, cloud, flavor, machine, node

CONFIG = SchedulerConfig(True, enabled_filters=(*DEFAULT_FILTERS, "SameHostFilter", "NUMATopologyFilter"))


def boot(sim, host, ram, specs=None, **request):
    return sim.claim(Request(BootRequest(flavor(specs, ram=ram * 1024), "p", **request)), f"{host}.node").id


def outcomes(sim, *hosts):
    """The new host of each evacuated server, and the cause for each of the others."""
    return {each.server.id: each.host if isinstance(each, Evacuated) else each.cause for each in evacuate(sim, hosts)}


def test_the_largest_server_goes_first_to_the_emptiest_host():
    sim = Simulator(cloud("a b c"), CONFIG)
    small, large = boot(sim, "a", 20), boot(sim, "a", 40)
    boot(sim, "b", 30)
    assert list(outcomes(sim, "a").items()) == [(large, "c"), (small, "b")]
    assert not sim.hosts["a.node"].servers


def test_each_stuck_server_has_its_cause_and_stays_where_it_is():
    nodes = [node("a", ["CUSTOM_X"]), node("b")]
    sim = Simulator(cloud(nodes, aggregate("one", "a", zone="az1"), aggregate("two", "b", zone="az2")), CONFIG)
    bound, large = boot(sim, "a", 1, zone="az1"), boot(sim, "a", 40)
    misplaced = boot(sim, "a", 1, {"trait:CUSTOM_Y": "required"})
    boot(sim, "b", 40)
    stuck = {each.server.id: each for each in evacuate(sim, ["a"])}
    assert {name: each.cause for name, each in stuck.items()} == {bound: "zone", large: "full", misplaced: "never"}
    assert "az1" in stuck[bound].reason and "MEMORY_MB" in stuck[large].reason and "CUSTOM_Y" in stuck[misplaced].reason
    assert sim.hosts["a.node"].servers.keys() == stuck.keys()


def test_an_anti_affinity_group_keeps_its_members_apart():
    sim = Simulator(cloud("a b c"), CONFIG)
    sim.add_group(ServerGroup("g", "g", "anti-affinity"))
    first, second = (boot(sim, host, 1, hints={"group": ("g",)}) for host in "ab")
    assert outcomes(sim, "a", "b") == {first: "c", second: "full"}


def test_a_server_follows_the_one_that_its_hint_names():
    sim = Simulator(cloud("a b c"), CONFIG)
    leader = boot(sim, "a", 1)
    follower = boot(sim, "a", 8, hints={"same_host": (leader,)})
    assert outcomes(sim, "a") == {leader: "b", follower: "b"}


def test_a_host_with_unknown_cells_takes_a_server_as_undecided():
    sim = Simulator(cloud("a b"), CONFIG)
    boot(sim, "a", 2, {"hw:numa_nodes": "2"})
    (result,) = evacuate(sim, ["a"])
    assert result.host == "b" and "NUMA" in result.undecided


def test_bare_metal_is_not_evacuated():
    machines = [machine(host, host, "CUSTOM_GOLD", capabilities={"hypervisor_type": "ironic"}) for host in "ab"]
    specs = {f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")} | {"resources:CUSTOM_GOLD": "1"}
    sim = Simulator(cloud(machines, servers=(Server("s", "s", "p", flavor(specs), "a", "a"),)), CONFIG)
    assert outcomes(sim, "a") == {"s": "refused"}
