"""Which servers a change leaves with no host to move to."""

from dataclasses import replace

import pytest

from flavorctl.model import ServerGroup
from tests.builders.plans import FLAVORS, classes, cloud_of, guards, plan_of, with_server
from tests.driver import LAB_CLOUD


def with_full_hosts(cloud, *hosts):
    def full(node):
        ram = node.root.inventories["MEMORY_MB"]
        inventories = {**node.root.inventories, "MEMORY_MB": replace(ram, used=ram.total)}
        return replace(node, root=replace(node.root, inventories=inventories))

    return replace(cloud, nodes=tuple(full(node) if node.host in hosts else node for node in cloud.nodes))


def test_isolating_a_class_strands_the_servers_that_booted_without_its_trait(tmp_path):
    before = classes(more="pinning: aggregate")
    cloud = with_server(with_server(cloud_of(tmp_path, LAB_CLOUD, before, FLAVORS), "big", "h3"), "small", "h1")
    [(flag, message)] = guards(plan_of(tmp_path, cloud, LAB_CLOUD, classes(more="exclusive: true"), FLAVORS))
    assert flag == "--allow-stranding"
    assert message.startswith("1 server of big would have no host to migrate or evacuate to: h3, h4: isolated by gpu")


def test_a_server_is_stranded_only_if_it_had_somewhere_to_go(tmp_path):
    alone, shrunk = classes(gpu="h3"), classes(gpu="h3")
    cloud = with_server(cloud_of(tmp_path, LAB_CLOUD, alone, FLAVORS), "big", "h3")
    assert not plan_of(tmp_path, cloud, LAB_CLOUD, classes(gpu="h3", more="projects: [ml]"), FLAVORS).guards
    cloud = with_server(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS), "big", "h3")
    assert [guard.flag for guard in plan_of(tmp_path, cloud, LAB_CLOUD, shrunk, FLAVORS).guards] == [
        "--allow-stranding"
    ]


@pytest.mark.parametrize(("project", "zone", "stranded"), [("ml", None, 0), ("web", None, 0), ("web", "az1", 1)])
def test_a_server_keeps_its_project_and_its_zone(tmp_path, project, zone, stranded):
    rest = "aggregates: {rack: {availability_zone: az1, hosts: [h3, h4]}}\nflavors: {any: {vcpus: 1, ram: 512}}"
    cloud = with_server(cloud_of(tmp_path, LAB_CLOUD, classes(), rest), "any", "h3", project, zone)
    assert len(plan_of(tmp_path, cloud, LAB_CLOUD, classes(more="projects: [ml]"), rest).guards) == stranded


def test_a_snapshot_without_servers_says_what_was_not_checked(tmp_path):
    cloud = replace(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS), servers=None)
    [note] = plan_of(tmp_path, cloud, LAB_CLOUD, classes(gpu="h3"), FLAVORS).notes
    assert "no servers" in note


@pytest.mark.parametrize(("most", "stranded"), [(1, True), (2, False)])
def test_an_anti_affinity_group_needs_a_spare_host(tmp_path, most, stranded):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes("h1, h2, h3", "h4"), FLAVORS)
    cloud = with_server(with_server(cloud, "small", "h1"), "small", "h2")
    group = ServerGroup("g", "g", "anti-affinity", tuple(server.id for server in cloud.servers), most)
    plan = plan_of(tmp_path, replace(cloud, server_groups=(group,)), LAB_CLOUD, classes("h1, h2", "h4"), FLAVORS)
    assert [flag for flag, _ in guards(plan)] == ["--allow-stranding"] * stranded


@pytest.mark.parametrize(("full", "stranded"), [((), False), (("h2",), True), (("h3",), False), (("h2", "h3"), False)])
def test_the_only_host_with_room_is_not_taken_away(tmp_path, full, stranded):
    cloud = with_server(cloud_of(tmp_path, LAB_CLOUD, classes("h1, h2, h3", "h4"), FLAVORS), "small", "h1")
    plan = plan_of(tmp_path, with_full_hosts(cloud, *full), LAB_CLOUD, classes("h1, h2", "h4"), FLAVORS)
    assert [message.endswith("the other hosts have no room") for _, message in guards(plan)] == [True] * stranded


def test_a_full_cloud_does_not_excuse_taking_the_last_host_away(tmp_path):
    cloud = with_full_hosts(with_server(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS), "small", "h1"), "h2")
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes("h1"), FLAVORS)
    assert [flag for flag, _ in guards(plan)] == ["--allow-stranding"]


def test_servers_that_their_affinity_group_holds_in_place_lose_nothing(tmp_path):
    cloud = with_server(with_server(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS), "small", "h1"), "small", "h1")
    group = ServerGroup("g", "g", "affinity", tuple(server.id for server in cloud.servers))
    assert not plan_of(tmp_path, replace(cloud, server_groups=(group,)), LAB_CLOUD, classes("h1"), FLAVORS).guards
