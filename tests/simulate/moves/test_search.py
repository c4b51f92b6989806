import sys
from dataclasses import replace

import pytest

from flavorctl.model import NumaCell, PciPool, ServerGroup
from flavorctl.simulate.moves import Goal, plan_moves
from flavorctl.simulate.moves.solver import search as solver_search
from tests.builders.busy_clouds import busy_config
from tests.builders.move_goals import checked_score, drain, host, only, room_for, running, simulator_of, sized
from tests.builders.nodes import aggregate

OLD, NEW = ({"capabilities": {"hypervisor_version": version}} for version in (8000000, 9000000))


def steps(plan):
    return [f"{move.server.id} {move.how} {move.to_host}" for move in plan.moves]


def reasons(plan):
    return {server.id: reason for server, reason in plan.stuck}


def test_a_drain_with_room_needs_no_solver_and_changes_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)  # Importing it now fails.
    simulator = simulator_of(host("a", 8, running("x", 4), running("y", 4)), host("b", 4), host("c", 4))
    before = dict(simulator.hosts), dict(simulator.servers)
    plan = plan_moves(simulator, drain(simulator, "a"))
    assert (len(plan.moves), plan.method, plan.is_fewest) == (2, "heuristic", True)
    assert (simulator.hosts, simulator.servers) == before


def test_room_is_made_first():
    simulator = simulator_of(host("a", 4, running("x", 4)), host("b", 4, running("y", 2)), host("c", 2))
    plan = plan_moves(simulator, drain(simulator, "a"))
    assert steps(plan) == ["y live c", "x live b"]
    assert [move.makes_room for move in plan.moves] == [True, False]
    assert (plan.method, plan.is_fewest, plan.notes) == ("heuristic", True, ())


def test_two_full_hosts_cannot_swap_their_servers():
    simulator = simulator_of(host("a", 4, running("x", 4)), host("b", 4, running("y", 4)))
    plan = plan_moves(simulator, Goal(["x", "y"]))
    assert (plan.moves, set(reasons(plan))) == ((), {"x", "y"})


def test_a_server_moves_twice_to_make_way():
    simulator = simulator_of(
        host("a", 4, running("x", 4)), host("b", 4, running("y", 4)), host("c", 4), host("d", 4, running("z", 4))
    )
    goal = Goal(["x", "z"], frozenset("d"), allowed_nodes=only(x="b", z="c"))
    plan = plan_moves(simulator, goal)
    assert steps(plan) == ["y live c", "x live b", "y live a", "z live c"]
    assert (plan.method, plan.is_fewest) == ("solver", True)


def test_a_bystander_steps_aside_for_a_swap_and_comes_back():
    simulator = simulator_of(
        host("a", 4, running("x", 4)),
        host("b", 4, running("y", 4)),
        host("c", 4, running("guest", 2)),
        host("d", 2),
        host("e", 2, running("z", 2)),
    )
    goal = Goal(["x", "y", "z"], frozenset("e"), allowed_nodes=only(x="b", y="a c", z="d", guest="c d"))
    plan = plan_moves(simulator, goal)
    assert checked_score(simulator, goal, plan) == (0, 6)
    assert [move.to_host for move in plan.moves if move.server.id == "guest"] == ["d", "c"]


def test_a_bystander_goes_only_where_the_goal_allows():
    simulator = simulator_of(host("a", 4, running("x", 4)), host("b", 4, running("y", 2)), host("c", 2))
    plan = plan_moves(simulator, drain(simulator, "a", allowed_nodes=only(y="a b")))
    assert (plan.moves, plan.is_fewest) == ((), True)
    assert "b: less than 4096 of MEMORY_MB is free" in reasons(plan)["x"]


def test_a_server_that_fits_nowhere_does_not_hold_back_the_others():
    simulator = simulator_of(host("a", 16, running("huge", 12), running("x", 2)), host("b", 4))
    plan = plan_moves(simulator, drain(simulator, "a"))
    assert (steps(plan), list(reasons(plan))) == (["x live b"], ["huge"])
    assert (plan.method, plan.is_fewest) == ("heuristic", True)


def test_alike_servers_that_are_stuck_share_their_answers(monkeypatch):
    simulator = simulator_of(host("a", 999, *(running(f"x{n}", 4) for n in range(200))), host("b", 4, running("y", 1)))
    asked, place = [], simulator.place
    monkeypatch.setattr(simulator, "place", lambda request: asked.append(request) or place(request))
    plan = plan_moves(simulator, drain(simulator, "a", resize_flavors=lambda server: [sized(8)]))
    assert len(plan.stuck) == 200
    assert len(asked) < 50


def test_live_is_preferred_to_a_roomier_host_that_only_a_cold_move_reaches():
    simulator = simulator_of(
        host("a", 8, running("x", 4), running("y", 2), **NEW), host("b", 64, **OLD), host("c", 4, **NEW)
    )
    assert steps(plan_moves(simulator, drain(simulator, "a"))) == ["x live c", "y cold b"]


@pytest.mark.parametrize("goal", [Goal(["x"], frozenset("a")), room_for(sized(4), closed_hosts=frozenset("a"))])
def test_a_bystander_is_restarted_only_if_no_other_would_do(goal):
    hosts = [host("a", 4, running("x", 4), **OLD), host("b", 4, running("y", 2), **NEW), host("d", 2, **OLD)]
    plan = plan_moves(simulator_of(*hosts, host("c", 4, running("z", 3), **OLD), host("e", 3, **OLD)), goal)
    assert (steps(plan)[0], plan.notes) == ("z live e", ())
    plan = plan_moves(simulator_of(*hosts), goal)
    assert (steps(plan)[0], plan.notes) == ("y cold d", ("only to make room, the plan restarts 1 server: y",))


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (running("x", 2, status="SHUTOFF"), "cold"),
        (running("x", 2, status="PAUSED"), "live"),
        (running("x", 2, status="ERROR"), "it is ERROR"),
        (running("x", 2, status="VERIFY_RESIZE"), "in the middle of a move"),
        (running("x", 2, status="SHELVED"), "shelved"),
        (running("x", 2, task_state="image_snapshot"), "busy"),
        (running("x", sized(2, specs={"hw:pmem": "4GB"}), status="SHUTOFF"), "erase its persistent memory"),
        (running("x", sized(2, specs={"hw:tpm_version": "2.0"})), "only the user who booted it"),
        (running("x", 2, image_properties={"hw_tpm_version": "2.0"}), "only the user who booted it"),
    ],
)
def test_how_a_server_moves_or_why_it_does_not(server, expected):
    simulator = simulator_of(host("a", 4, server), host("b", 4))
    plan = plan_moves(simulator, drain(simulator, "a"))
    (answer,) = [move.how for move in plan.moves] + list(reasons(plan).values())
    assert expected in answer


@pytest.mark.parametrize(("nova", "source", "how"), [(29, NEW, "live"), (28, NEW, "cold"), (29, OLD, "cold")])
def test_a_vgpu_moves_live_only_where_it_would_come_along(nova, source, how):
    server = running("x", sized(2, specs={"resources:VGPU": "1"}))
    hosts = host("a", 4, server, resources={"VGPU": 1}, **source), host("b", 4, resources={"VGPU": 1}, **NEW)
    assert steps(plan_moves(simulator_of(*hosts, config=busy_config(nova)), Goal(["x"]))) == [f"x {how} b"]


def test_only_a_drain_evacuates_a_server_with_local_disks():
    down = host("a", 8, running("local", 2), running("volume", 1, volume_backed=True), up=False)
    simulator = simulator_of(down, host("b", 8))
    assert steps(plan_moves(simulator, drain(simulator, "a"))) == ["local evacuate b", "volume evacuate b"]
    plan = plan_moves(simulator, Goal(["local", "volume"]))
    assert steps(plan) == ["volume evacuate b"]
    assert "could lose the data" in reasons(plan)["local"]


@pytest.mark.parametrize(("microversion", "expected"), [("2.95", []), ("2.96", ["x live b"])])
def test_a_server_stays_in_its_zone_where_the_api_hides_its_pin(microversion, expected):
    zones = [aggregate("one", "a", zone="az1")]
    simulator = simulator_of(host("a", 4, running("x", 2)), host("b", 4), aggregates=zones, microversion=microversion)
    plan = plan_moves(simulator, drain(simulator, "a"))
    assert steps(plan) == expected
    assert all("only hosts in other zones" in reason for reason in reasons(plan).values())


def test_a_peer_in_an_anti_affinity_group_makes_way():
    group = ServerGroup("apart", "apart", "anti-affinity", ("x", "y"))
    simulator = simulator_of(host("a", 4, running("x", 4)), host("b", 8, running("y", 1)), host("c", 1), groups=[group])
    assert steps(plan_moves(simulator, drain(simulator, "a"))) == ["y live c", "x live b"]


def test_a_server_follows_the_one_that_its_hint_names():
    follower = running("x", 2, hints={"same_host": ("y",)})
    simulator = simulator_of(host("a", 4, follower, running("y", 1)), host("b", 1), host("c", 3))
    plan = plan_moves(simulator, Goal(["x"]))
    assert (steps(plan), plan.is_fewest) == (["y live c", "x live c"], True)


def test_an_undecided_host_is_the_last_resort_and_is_marked():
    server = running("x", sized(4, specs={"pci_passthrough:alias": "gpu:1"}))
    gpu = {"pci": (PciPool("gpu", 1, device_type="type-PCI"),)}
    hosts = [host("a", 4, server, **gpu), host("unknown", 8)]
    (move,) = plan_moves(simulator_of(*hosts), Goal(["x"])).moves
    assert (move.to_host, bool(move.undecided)) == ("unknown", True)
    plan = plan_moves(simulator_of(*hosts, host("b", 4, running("y", 2), **gpu)), Goal(["x"]))
    assert steps(plan) == ["y live unknown", "x cold b"]
    assert not plan.is_fewest
    assert not any(move.undecided for move in plan.moves)


def test_room_that_the_sums_show_but_the_cells_lack_is_made():
    one_cell = {"hw:numa_nodes": "1", "hw:mem_page_size": "small"}
    cells = {"numa_cells": (NumaCell(32, 4096), NumaCell(32, 4096))}
    residents = (running(name, sized(2, specs=one_cell)) for name in "yz")
    simulator = simulator_of(host("b", 8, *residents, **cells), host("c", 2, numa_cells=(NumaCell(64, 2048),)))
    goal = room_for(sized(4, specs=one_cell))
    assert checked_score(simulator, goal, plan_moves(simulator, goal)) == (0, 1)


def test_room_for_more_than_can_fit_gives_what_can():
    simulator = simulator_of(host("a", 4, running("x", 2)), host("b", 4, running("y", 2)), host("c", 4))
    assert plan_moves(simulator, room_for(sized(4), 1)).moves == ()
    plan = plan_moves(simulator, room_for(sized(4), 5))
    assert (len(plan.moves), plan.missing_room, plan.is_fewest) == (1, 3, True)


def test_a_cloud_too_large_for_the_solver_gets_no_claim_of_fewest(monkeypatch):
    simulator = simulator_of(host("a", 4, running("x", 4)), host("b", 4, running("y", 4)), host("c", 4))
    goal = replace(room_for(sized(4), 2), allowed_nodes=only(x="b", y="c"))
    assert plan_moves(simulator, goal).is_fewest
    monkeypatch.setattr(solver_search, "_MOST_SIZE", 1)
    plan = plan_moves(simulator, goal)
    assert (plan.missing_room, plan.is_fewest) == (1, False)
    assert plan.notes == ("the search is bounded, and has not shown that no other plan achieves more",)


def test_a_cloud_without_hosts_has_no_room_and_no_way_for_a_server():
    lost = running("lost", 1, host="gone", node="gone")
    shelved = running("shelved", 1, status="SHELVED_OFFLOADED")
    goal = replace(room_for(sized(1), 2), leaving=["lost", "shelved"], resize_flavors=lambda server: [sized(2)])
    plan = plan_moves(simulator_of(servers=(lost, shelved), microversion=""), goal)
    assert (plan.moves, plan.missing_room) == ((), 2)
    assert reasons(plan) == {"lost": "Nova does not list its node gone", "shelved": "it is shelved, on no host"}


def test_a_server_with_persistent_memory_is_not_evacuated():
    simulator = simulator_of(host("a", 4, running("x", sized(2, specs={"hw:pmem": "4GB"})), up=False), host("b", 4))
    assert "would erase its persistent memory" in reasons(plan_moves(simulator, drain(simulator, "a")))["x"]
