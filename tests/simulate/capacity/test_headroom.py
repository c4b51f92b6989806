"""Headroom in hosts or a zone, against the evacuation of every host, pair and zone."""

import os
import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from flavorctl.model import Flavor, Server
from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.capacity.losses import WorkLimits, check_host_losses, check_zone_losses
from flavorctl.simulate.capacity.spare_room import SpareRoom, servers_on
from flavorctl.simulate.evacuation import NotEvacuated, evacuate
from flavorctl.simulate.lookup import hosts_by_zone
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders import nodes
from tests.builders.busy_clouds import PLAIN_FLAVORS, busy_cloud

NO_LIMITS = WorkLimits(float("inf"), float("inf"))
SEEDS = range(int(os.environ.get("FLAVORCTL_CASES", "10")))


def stuck_servers(sim, hosts):
    with sim.trial():
        return {result.server.id for result in evacuate(sim, hosts) if isinstance(result, NotEvacuated)}


def plain_cloud(seed):
    """Servers with no groups, hints or zones, so that room alone decides."""
    rng = random.Random(seed)
    empty, config = busy_cloud(seed, hosts=5, servers=0, devices=False)
    sim = Simulator(empty, config)
    flavors = rng.sample(PLAIN_FLAVORS[:6], rng.randint(1, 3))
    for _ in range(rng.randint(4, 18)):
        request = Request(BootRequest(rng.choice(flavors), "p1"))
        if accepting := sorted(sim.place(request).nodes):
            sim.claim(request, rng.choice(accepting))
    return sim


def simulators(seed):
    return [plain_cloud(seed), Simulator(*busy_cloud(seed, hosts=6, servers=4 + seed % 9, devices=seed % 3 == 0))]


def test_the_hosts_and_pairs_that_break_it_are_those_whose_evacuation_fails():
    seen = Counter()
    for seed in SEEDS:
        for sim in simulators(seed):
            hosts = sorted(sim.table.positions_of_host)[seed % 2 :]
            check = check_host_losses(sim, hosts, 2, NO_LIMITS)
            named, open_questions = ({loss.lost for loss in each} for each in (check.breaking, check.undecided))
            failing = {(host,) for host in hosts if stuck_servers(sim, [host])}
            if failing - open_questions:
                assert named == failing - open_questions, seed
            else:
                failing = {pair for pair in combinations(hosts, 2) if stuck_servers(sim, pair)}
                assert named <= failing, seed
                assert named or failing <= open_questions, seed
            seen[max(map(len, named), default=0)] += 1
    assert min(seen[0], seen[1], seen[2]) > 0


def test_a_server_that_is_proved_safe_finds_a_place_in_any_order_and_on_any_choice_of_hosts():
    proved = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        for sim in simulators(seed):
            hosts = sorted(sim.table.positions_of_host)
            spare = SpareRoom(sim, hosts, with_pairs=True)
            for first, second in [*((n, n) for n in range(len(hosts))), *combinations(range(len(hosts)), 2)]:
                if first == second:
                    safe = [server for server in servers_on(sim, [hosts[first]]) if server not in spare.at_risk[first]]
                else:
                    rows = [row for row, other in ((first, second), (second, first)) if spare.is_safe_with[row, other]]
                    safe = servers_on(sim, [hosts[row] for row in rows])
                if safe:
                    proved += 1
                    assert finds_a_place_last(sim, {hosts[first], hosts[second]}, rng.choice(safe), rng), seed
    assert proved > 5 * len(SEEDS)


def finds_a_place_last(sim, hosts, server, rng):
    """Move the other servers first, and where they can be, onto the nodes that this one needs."""
    with sim.trial():
        sim.lose(hosts)
        others = [other for other in servers_on(sim, sorted(hosts)) if other.id != server.id]
        for other in rng.sample(others, len(others)):
            request = sim.request_to_move(other, "evacuate")
            accepting = sim.place(request).nodes
            if choices := accepting & sim.place(sim.request_to_move(server, "evacuate")).nodes or accepting:
                sim.claim(request, min(choices))
        return bool(sim.place(sim.request_to_move(server, "evacuate")).nodes)


def test_a_zone_breaks_the_classes_whose_servers_are_stuck_when_all_of_it_is_lost():
    seen = set()
    for seed in SEEDS:
        sim = Simulator(*busy_cloud(seed, hosts=6, servers=4 + seed % 9, devices=False))
        hosts = sorted(sim.table.positions_of_host)
        classes = {"low": hosts[:3], "high": hosts[3:]}
        checks = check_zone_losses(sim, classes)
        for zone, members in hosts_by_zone(sim.cloud, sim.config).items():
            stuck = stuck_servers(sim, members)
            for name, own in classes.items():
                fails = any(server.id in stuck for server in servers_on(sim, own))
                assert fails == ((zone,) in {loss.lost for loss in checks[name].breaking}), seed
                seen.add(fails)
    assert seen == {True, False}


def equal_hosts(running, room):
    """Each host has room for `room` equal servers, and runs as many as `running` says."""
    flavor, hosts, servers = Flavor("f", 1, 1024), [], []
    for number, count in enumerate(running):
        name = f"h{number:04}"
        root = nodes.provider(name, VCPU=room * 4, MEMORY_MB=room * 1024)
        used = {"VCPU": count, "MEMORY_MB": count * 1024}
        inventories = {key: replace(each, used=used[key]) for key, each in root.inventories.items()}
        hosts.append(nodes.Node(name, replace(root, inventories=inventories)))
        servers += [Server(f"{name}-{n}", "s", "p", flavor, name, name) for n in range(count)]
    sim = Simulator(nodes.cloud(hosts, servers=tuple(servers)), SchedulerConfig(declared=True))
    return sim, [node.host for node in hosts]


@pytest.mark.parametrize("running", [[3] * 298 + [0, 0], [3] * 294 + [2] * 6])
def test_a_large_class_with_just_enough_room_for_two_hosts_is_proved_without_any_evacuation(running):
    spare = SpareRoom(*equal_hosts(running, room=3), with_pairs=True)
    assert not any(spare.at_risk)
    assert np.all(spare.is_safe_with | np.eye(len(running), dtype=bool))


def test_one_server_too_many_breaks_a_pair():
    check = check_host_losses(*equal_hosts([3] * 298 + [1, 0], room=3), 2, WorkLimits(0, 1))
    assert [loss.lost for loss in check.breaking] == [("h0000", "h0001")]


def test_pairs_and_hosts_beyond_the_limit_on_work_are_counted_as_untried():
    sim, hosts = equal_hosts([3] * 8 + [1, 0], room=3)
    check = check_host_losses(sim, hosts, 2, WorkLimits(0, 0))
    assert (check.breaking, check.untried) == ([], 45)
    sim, hosts = equal_hosts([3] * 8 + [1], room=3)
    check = check_host_losses(sim, hosts, 1, WorkLimits(0, 0))
    assert ([loss.lost for loss in check.breaking], check.untried) == ([("h0008",)], 8)
