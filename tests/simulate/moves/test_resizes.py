import random
from dataclasses import replace

import pytest

from flavorctl.model import Quotas
from flavorctl.simulate.moves import Goal, carry_out, plan_moves
from tests.builders.busy_clouds import busy_config
from tests.builders.move_goals import host, only, running, simulator_of, sized

ON_GPU_HOSTS = {"trait:CUSTOM_GPU": "required"}
ELSEWHERE = {"trait:CUSTOM_GPU": "forbidden"}


def gpu_host(*rams):
    strays = (running(f"x{number}", sized(ram, specs=ON_GPU_HOSTS)) for number, ram in enumerate(rams))
    return host("gpu", 64, *strays, traits=["CUSTOM_GPU"])


def resizing(simulator, flavor=None, **fields):
    """The strays leave, and may take `flavor`, or else one of their own size that other hosts accept."""
    leaving = [server.id for server in simulator.servers.values() if server.host == "gpu"]

    def flavors(server):
        return [flavor or sized(server.flavor.ram // 1024, specs=ELSEWHERE)]

    return Goal(leaving, resize_flavors=flavors, **fields)


def steps(plan):
    return [f"{move.server.id} {move.how} {move.to_host}" for move in plan.moves]


def test_only_a_server_that_no_migration_helps_is_resized_and_that_comes_last():
    node, servers = gpu_host(4, 2)
    simulator = simulator_of((node, [servers[0], replace(servers[1], flavor=sized(2))]), host("a", 8))
    plan = plan_moves(simulator, resizing(simulator))
    assert (steps(plan), plan.is_fewest) == (["x1 live a", "x0 resize a"], True)
    assert plan.moves[1].flavor.extra_specs == ELSEWHERE


@pytest.mark.parametrize(
    ("flavor", "goal", "cloud", "reason"),
    [
        (sized(2, specs=ELSEWHERE), {}, {}, "it would shrink"),
        (sized(4, specs=ELSEWHERE | {"hw:tpm_version": "2.0"}), {}, {}, "would give it a TPM"),
        (sized(32, specs=ELSEWHERE), {}, {}, "no host would take it"),
        (None, {"allowed_nodes": only(x0="a")}, {}, "a host that it must not use"),
        (None, {"closed_hosts": frozenset("b")}, {}, "a host that it must not use"),
        (sized(4), {}, {"config": replace(busy_config(), allow_resize_to_same_host=True)}, "leave it on its host"),
        (sized(8, specs=ELSEWHERE), {}, {"quotas": Quotas({"p1": {"ram": 4096}}, used={"p1": {"ram": 4096}})}, "quota"),
    ],
)
def test_a_resize_that_is_not_suggested(flavor, goal, cloud, reason):
    simulator = simulator_of(gpu_host(4), host("a", 16), host("b", 4), **cloud)
    plan = plan_moves(simulator, resizing(simulator, flavor, **goal))
    assert plan.moves == ()
    assert reason in plan.stuck[0].reason


def test_the_largest_resize_goes_first_and_one_that_could_find_its_hosts_taken_is_left_out():
    simulator = simulator_of(gpu_host(2, 4), host("a", 4), host("b", 2))
    plan = plan_moves(simulator, resizing(simulator))
    assert [move.server.id for move in plan.moves] == ["x1", "x0"]
    simulator = simulator_of(gpu_host(3, 3, 2, 2), host("a", 6), host("b", 4))
    plan = plan_moves(simulator, resizing(simulator))
    assert not plan.is_fewest
    assert "no host is certain to have room" in plan.stuck[0].reason


def test_room_is_made_for_a_resize():
    simulator = simulator_of(gpu_host(4), host("a", 4, running("y", 2)), host("b", 2))
    plan = plan_moves(simulator, resizing(simulator, allowed_nodes=only(y="a b")))
    assert steps(plan) == ["y live b", "x0 resize a"]


def assert_each_finds_a_host(simulator, resizes):
    if not resizes:
        return
    request = simulator.request_to_move(resizes[0].server, "resize", resizes[0].flavor)
    landings = simulator.place(request).nodes
    assert landings
    for node in landings:
        with simulator.trial():
            simulator.claim(request, node)
            assert_each_finds_a_host(simulator, resizes[1:])


@pytest.mark.parametrize("seed", range(12))
def test_later_resizes_hold_wherever_earlier_ones_land(seed):
    rng = random.Random(seed)
    others = [host(name, rng.randint(5, 8), running(f"on-{name}", rng.randint(1, 3))) for name in "abc"]
    simulator = simulator_of(gpu_host(*(rng.randint(1, 4) for _ in range(4))), *others)
    plan = plan_moves(simulator, resizing(simulator))
    resizes = [move for move in plan.moves if move.how == "resize"]
    assert resizes
    carry_out(simulator, plan.moves[: -len(resizes)])
    assert_each_finds_a_host(simulator, resizes)
