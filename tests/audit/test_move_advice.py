"""Audit's advice on misplaced servers comes from a plan of moves."""

import re
from dataclasses import replace

import pytest

from flavorctl.audit import audit, goal_within_promises, misplaced_goal
from flavorctl.catalog.desired import desired_cloud
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import as_cloud
from tests.driver import LAB_CLOUD, catalog_of

GPU = "{vcpus: 32, ram: 64GiB, disk: 900, devices: [{resources: {VGPU: 4}}]}"
CATALOG = f"""
    node_classes:
      tight: {{hosts: [tight-1], hardware: {{vcpus: 8, ram: 8GiB, disk: 100}}}}
      roomy: {{hosts: [roomy-1], hardware: {{vcpus: 8, ram: 14GiB, disk: 100}}}}
      a100: {{hosts: [a100-1, a100-2], exclusive: true, hardware: {GPU}}}
      t4: {{hosts: [t4-1], hardware: {GPU}}}
    flavors:
      on-tight: {{node_class: tight, vcpus: 1, ram: 6GiB, disk: 1}}
      on-roomy: {{node_class: roomy, vcpus: 1, ram: 6GiB, disk: 1}}
      a100.cpu: {{node_class: a100, vcpus: 8, ram: 32GiB, disk: 10}}
      t4.cpu: {{node_class: t4, vcpus: 8, ram: 32GiB, disk: 10}}
      t4.gpu: {{node_class: t4, vcpus: 8, ram: 32GiB, disk: 10, extra_specs: {{"resources:VGPU": "1"}}}}
"""
SIX = Flavor("six", 1, 6144, 1)
TINY = Flavor("tiny", 1, 256, 1)
HUGE = Flavor("huge", 1, 20480, 1)
VGPU = Flavor("vgpu", 1, 1024, 1, extra_specs={"resources:VGPU": "1"})


@pytest.fixture
def promises_with(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG)
    applied = desired_cloud(catalog)
    flavors = {**applied.flavors, **{flavor.name: flavor for flavor in (SIX, TINY, HUGE, VGPU)}}

    def promises_with(*servers, down=(), **fields):
        """Each server is a flavor's name, a host and perhaps a group. They get the ids server-1 and up."""
        simulator = Simulator(replace(applied, flavors=flavors, servers=(), server_groups=()), catalog.scheduler)
        simulator.add_group(ServerGroup("apart", "apart", "anti-affinity"))
        for flavor, host, *group in servers:
            specs = {key: value for key, value in flavors[flavor].extra_specs.items() if key.startswith("resources:")}
            boot = BootRequest(
                replace(flavors[flavor], extra_specs=specs), "web", hints={"group": group} if group else {}
            )
            simulator.claim(Request(boot), host)
        simulator.lose(down)
        cloud = as_cloud(simulator)
        pinned = tuple(replace(one, flavor=flavors[one.flavor.name], **fields) for one in cloud.servers)
        return Promises(catalog, replace(cloud, servers=pinned))

    return promises_with


def advice(promises):
    return {problem.server.id: problem.remediation for problem in audit(promises, ()).problems}


def named_hosts(remediations):
    return sorted(host for each in remediations for host in re.findall(r"--host=(\S+)", " ".join(each.lines)))


def test_each_move_takes_room_and_a_server_for_which_none_is_left_gets_no_command(promises_with):
    found = advice(promises_with(*[("six", "a100-1")] * 4)).values()
    assert named_hosts(found) == ["roomy-1", "roomy-1", "tight-1"]
    [left] = [each for each in found if not each.commands]
    assert left.advice.startswith("it cannot be moved now")


def test_no_server_is_sent_to_its_anti_affinity_peer(promises_with):
    found = advice(promises_with(("tiny", "roomy-1", "apart"), ("six", "a100-1", "apart"), ("six", "a100-2", "apart")))
    assert named_hosts(found.values()) == ["tight-1"]


def test_a_move_that_needs_another_first_is_left_to_the_moves_command(promises_with):
    found = advice(promises_with(("on-roomy", "tight-1"), ("on-tight", "a100-1")))
    assert named_hosts([found["server-1"]]) == ["roomy-1"]
    [(program, command, _, option)] = found["server-2"].commands
    assert (program, command, option) == ("flavorctl", "moves", "--misplaced")


def test_a_misplaced_server_gets_to_no_other_gpu_host_by_a_migration_or_a_resize(promises_with):
    promises = promises_with(("huge", "a100-1"))
    goal, [server] = misplaced_goal(promises), promises.cloud.servers
    assert goal.allowed_nodes(server) == {"tight-1", "roomy-1"} and not list(goal.resize_flavors(server))
    assert advice(promises)["server-1"].lines == ["openstack server shelve server-1"]


@pytest.mark.parametrize("flavor", ["vgpu", "t4.cpu"])
def test_a_server_that_uses_a_gpu_or_is_of_a_gpu_class_may_go_to_such_a_host(promises_with, flavor):
    assert named_hosts(advice(promises_with((flavor, "a100-1"))).values()) == ["t4-1"]


def test_a_server_in_its_place_is_bound_only_by_the_catalog(promises_with):
    promises = promises_with(("six", "tight-1"))
    goal = goal_within_promises(promises)
    assert not goal.leaving and goal.allowed_nodes(promises.cloud.servers[0]) == {"tight-1", "roomy-1", "t4-1"}


def test_a_stopped_server_is_cold_migrated_and_confirmed(promises_with):
    migrate, confirm = advice(promises_with(("six", "a100-1"), status="SHUTOFF"))["server-1"].lines
    assert "--live-migration" not in migrate and confirm == "openstack server resize confirm server-1"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"down": ["a100-1"]}, "an evacuation could lose the data"),
        ({"down": ["a100-1"], "volume_backed": True}, "Make sure that its old host is powered off"),
        ({"status": "VERIFY_RESIZE"}, "in the middle of a move"),
        ({"down": ["tight-1", "roomy-1"]}, "cannot be moved now"),
    ],
)
def test_no_command_evacuates_interrupts_a_move_or_shelves_for_an_outage(promises_with, changes, words):
    found = advice(promises_with(("six", "a100-1"), **changes))["server-1"]
    assert not found.commands and words in found.advice
