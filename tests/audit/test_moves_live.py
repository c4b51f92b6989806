"""Real Nova carries out every step of random plans on busy, unlike hosts, and the goal is then reached.

FLAVORCTL_PLANS is the number of plans that have moves, and FLAVORCTL_SEED the seed of the first cloud.
"""

import itertools
import json
import os
import random
from dataclasses import replace

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_everything
from flavorctl.cloud.snapshot import dump_snapshot
from tests.builders.busy_clouds import FILTERS, busy_lab
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

PLANS, FIRST_SEED = int(os.environ.get("FLAVORCTL_PLANS", "3")), int(os.environ.get("FLAVORCTL_SEED", "0"))
PLANS_PER_CLOUD = min(PLANS, 5)
HOSTS, SERVERS = (4, 8) if PLANS < 5 else (5, 22)
SETTINGS = {"enabled_filters": FILTERS, "pci_aliases": {"gpu": "legacy"}}


def carry_out(lab, moves):
    for move in moves:
        assert lab.nova("GET", f"/servers/{move['server']}")["server"]["OS-EXT-SRV-ATTR:host"] == move["from"], move
        if move["must_wait"]:
            lab.sync_instances()
        how = "migrate" if move["how"] == "cold" else move["how"]
        host = None if how == "resize" else move["to"]
        server = lab.move(move["server"], how, host=host, flavor=move["flavor"])
        has_arrived = server["host"] == move["to"] or (how == "resize" and server["host"] != move["from"])
        assert has_arrived, f"{move} of {moves}: {lab.sql('nova_cell1', 'SELECT message FROM instance_faults')}"
        assert server["status"] in ("ACTIVE", "SHUTOFF"), move


def read_again(first):
    """Read the lab, and add what its API hides from the cloud that `busy_lab` gave."""
    cloud, nodes, servers = (
        read_everything(connect()),
        {n.host: n for n in first.nodes},
        {s.id: s for s in first.servers},
    )
    return replace(
        cloud,
        nodes=tuple(replace(n, numa_cells=nodes[n.host].numa_cells, pci=nodes[n.host].pci) for n in cloud.nodes),
        servers=tuple(replace(s, zone=servers[s.id].zone, hints=servers[s.id].hints) for s in cloud.servers),
    )


class RandomQuestions:
    """Each method asks for a plan, has Nova carry it out, checks the result and returns the plan's moves."""

    def __init__(self, lab, folder, seed):
        self.lab, self.folder, self.rng = lab, folder, random.Random(seed)
        self.cloud, _ = busy_lab(lab, seed, HOSTS, SERVERS, devices=seed % 2 == 1)
        self.hosts = sorted(node.host for node in self.cloud.nodes)
        for server in self.rng.sample(self.cloud.servers, len(self.cloud.servers) // 4):
            lab.nova("POST", f"/servers/{server.id}/action", {"os-stop": None})
        lab.settle()

    def ask(self, command, *arguments, classes=None):
        self.lab.sync_instances()  # Minutes pass between two plans.
        catalog = {"version": 1, "cloud": {"scheduler": SETTINGS}, "node_classes": classes or {}}
        (path := self.folder / "catalog.yaml").write_text(json.dumps(catalog))
        (snapshot := self.folder / "cloud.json").write_text(dump_snapshot(read_again(self.cloud)))
        return flavorctl(command, path, "--snapshot", snapshot, "--format", "json", *arguments, status=None).json

    def empty(self, hosts, *arguments, classes=None):
        plan = self.ask("moves", *arguments, classes=classes)
        carry_out(self.lab, plan["moves"])
        left = {server["id"] for server in self.lab.servers() if server["OS-EXT-SRV-ATTR:host"] in hosts}
        assert left == {stuck["server"] for stuck in plan["stuck"]}
        if left and not plan["moves"]:  # The cloud may be too full for any move.
            self.lab.delete_server(self.rng.choice(plan["stuck"])["server"])
        return plan["moves"]

    def drain(self):
        hosts = self.rng.sample(self.hosts, self.rng.randint(1, 2))
        return self.empty(hosts, "--drain", *hosts)

    def misplaced(self):
        hosts = self.rng.sample(self.hosts, 1)
        return self.empty(hosts, "--misplaced", classes={"special": {"hosts": hosts, "exclusive": True}})

    def evacuate(self):
        host = self.rng.choice([server["OS-EXT-SRV-ATTR:host"] for server in self.lab.servers()])
        self.lab.update_service(host, forced_down=True)
        moves = self.empty([host], "--drain", host)
        if not moves:  # The next try needs this host's room.
            self.lab.update_service(host, forced_down=False)
        return moves

    def room_for(self):
        """Ask for the smallest number that does not fit as the cloud is."""
        flavor = self.rng.choice(["large", "ram", "disk", "pooled"])
        for number in itertools.count(1):
            plan = self.ask("moves", "--room-for", f"{flavor}={number}")
            if plan["moves"] or plan["missing_room"]:
                break
        carry_out(self.lab, plan["moves"])
        booted = [self.lab.boot(flavor) for _ in range(number - plan["missing_room"] if plan["moves"] else 0)]
        assert {server["status"] for server in booted} <= {"ACTIVE"}
        for server in booted:
            self.lab.delete_server(server["id"])
        return plan["moves"]


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED - (-PLANS // PLANS_PER_CLOUD)))
def test_nova_carries_out_every_step_of_random_plans(lab, tmp_path, seed):
    questions, plans = RandomQuestions(lab, tmp_path, seed), []
    for ask in [questions.room_for, questions.drain, questions.misplaced] * 10:
        if len(plans) < PLANS_PER_CLOUD - 1 and (moves := ask()):
            plans.append(moves)
    # Nova does not take a host back until its service has restarted after an evacuation, so this comes last.
    for _ in questions.hosts:
        if len(plans) < PLANS_PER_CLOUD and (moves := questions.evacuate()):
            plans.append(moves)
    print([[f"{move['how']}{' for room' * move['makes_room']}" for move in moves] for moves in plans])
    assert len(plans) == PLANS_PER_CLOUD


def test_the_moves_before_an_apply_let_it_in_and_the_others_follow_it(lab, tmp_path):
    """The catalog puts gen-02 in a zone, and gives the trait that gen-01 alone has to gen-03 in its place."""
    lab.reset(hosts=[{"name": "gen", "count": 3}])
    lab.add_traits("gen-01", "CUSTOM_FAST")
    lab.create_flavor("small"), lab.create_flavor("fast", extra_specs={"trait:CUSTOM_FAST": "required"})
    in_the_way, fast = lab.boot("small", host="gen-02")["id"], lab.boot("fast")["id"]
    catalog = """
        node_classes: {special: {hosts: [gen-01], exclusive: true}}
        aggregates:
          east: {hosts: [gen-02], availability_zone: east}
          fast: {hosts: [gen-03], traits: [CUSTOM_FAST]}
    """
    path = write_catalog(tmp_path, LAB_CLOUD, catalog)
    assert "zone-in-use" in flavorctl("plan", path, status=1).text
    before, after = flavorctl("moves", path, "--as-planned", "--format", "json").json["moves"]
    assert [(move["server"], move["to"], move["after_apply"]) for move in (before, after)] == [
        (in_the_way, "gen-03", False),
        (fast, "gen-03", True),
    ]
    carry_out(lab, [before])
    converge(path)
    carry_out(lab, [after])
    assert not flavorctl("moves", path, "--misplaced", "--format", "json").json["moves"]


def test_a_move_must_wait_until_the_scheduler_knows_that_its_peer_has_left(lab, tmp_path):
    lab.reset(hosts=[{"name": "fast", "count": 2, "traits": ["CUSTOM_FAST"]}, {"name": "slow"}])
    lab.create_flavor("small"), lab.create_flavor("fast", extra_specs={"trait:CUSTOM_FAST": "required"})
    hints = {"group": lab.create_server_group("anti-affinity")}
    lab.boot("fast", host="fast-01", hints=hints), lab.boot("small", host="fast-02", hints=hints)
    path = write_catalog(tmp_path, LAB_CLOUD)
    making_room, leaving = flavorctl("moves", path, "--drain", "fast-01", "--format", "json").json["moves"]
    assert (making_room["must_wait"], leaving["must_wait"]) == (False, True)
    carry_out(lab, [making_room])
    assert lab.move(leaving["server"], "live", host="fast-02")["host"] == "fast-01"
    carry_out(lab, [leaving])
