"""Which projects gain or lose something, and whose servers a plan concerns. FLAVORCTL_CASES scales the random test."""

import os
import random
from dataclasses import replace

import pytest

from flavorctl.access import CloudAccess
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import class_hosts
from flavorctl.model import Flavor, Project
from flavorctl.plan.between_catalogs.build import diff_catalogs
from flavorctl.plan.build import build_plan
from flavorctl.plan.people.values import People, ProjectGroup, ServersOnFlavor, ServersOnHosts
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import dump_plan, load_plan
from flavorctl.report.comment import plan_comment
from flavorctl.report.page import Page
from flavorctl.report.people import people_json, write_people
from tests.builders.clouds_to_adopt import machine
from tests.builders.plans import FLAVORS, after_apply, bare_cloud, classes, cloud_of, plan_of, with_server
from tests.builders.random_catalogs import loaded, random_trees
from tests.driver import LAB_CLOUD, catalog_of

CASES = int(os.environ.get("FLAVORCTL_CASES", "15"))
EXCLUSIVE = classes(more="exclusive: true")


def flavors(**fields):
    """`small` is public on the general class. The others are on the gpu class, unless they name one."""
    entries = [
        f"{name}: {{vcpus: 8, ram: 512, {'node_class: gpu, ' * ('node_class' not in more)}{more}}}"
        for name, more in fields.items()
    ]
    return f"flavors: {{small: {{node_class: general, vcpus: 1, ram: 512}}, {', '.join(entries)}}}"


def access(plan):
    return [tuple(entry.values()) for entry in people_json(plan.people)["access"]]


def lines(plan, show_all=False):
    page = Page()
    write_people(page, plan.people, show_all)
    return [line.strip() for line in page.text().splitlines() if line]


def planned(folder, before, after, settings=LAB_CLOUD, prune=False):
    return plan_of(folder, cloud_of(folder, settings, *before), settings, *after, prune=prune)


def test_a_moved_grant_takes_the_class_along(tmp_path):
    plan = planned(tmp_path, (EXCLUSIVE, flavors(big="projects: [ml]")), (EXCLUSIVE, flavors(big="projects: [hr]")))
    assert access(plan) == [("hr", "gpu", "gains"), ("ml", "gpu", "loses")]
    assert people_json(plan.people)["flavor_access"] == [
        {"projects": ["ml"], "except": [], "change": "loses", "flavors": ["big"]},
        {"projects": ["hr"], "except": [], "change": "gains", "flavors": ["big"]},
    ]
    assert lines(plan)[:4] == ["Access", "ml", "loses the class gpu", "loses the flavor big"]
    assert "- **lost access:** `ml loses the class gpu and the flavor big`" in plan_comment(plan, [])


@pytest.mark.parametrize(
    ("outsider", "loses_class"),
    [
        (Flavor("x", 1, 512, public=False, projects=frozenset({"ml"})), False),  # with an image that asks for the trait
        (Flavor("x", 1, 512), False),
        (Flavor("x", 1, 512, public=False, projects=frozenset({"web"})), True),
        (Flavor("x", 1, 10**7), True),
    ],
)
def test_another_way_in_keeps_the_class(tmp_path, outsider, loses_class):
    cloud = cloud_of(tmp_path, LAB_CLOUD, EXCLUSIVE, flavors(big="projects: [ml, hr]"))
    cloud = replace(cloud, flavors={**cloud.flavors, "x": outsider})
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, EXCLUSIVE, flavors(big="projects: [hr]"))
    assert access(plan) == [("ml", "gpu", "loses")] * loses_class
    assert "loses the flavor big" in lines(plan)


def test_a_star_never_covers_a_project_that_is_spared(tmp_path):
    plan = planned(tmp_path, (classes(), FLAVORS), (classes(more="projects: [ml]"), FLAVORS))
    assert access(plan) == [("hr", "gpu", "loses"), ("web", "gpu", "loses")]
    assert lines(plan) == ["Access", "every project but ml", "loses the class gpu", "loses the flavor big"]
    retired = planned(tmp_path, (classes(), FLAVORS), (classes(), flavors(big="retired: true")))
    assert access(retired) == [("*", "gpu", "loses")]


def test_undeclared_settings_and_undecided_hosts_are_not_certain(tmp_path):
    plan = planned(tmp_path, (classes(), FLAVORS), (classes(more="projects: [ml]"), FLAVORS), settings="")
    assert access(plan) == [] and "may lose the class gpu (cloud.scheduler is not declared)" in lines(plan)

    settings = LAB_CLOUD.replace("[ComputeFilter,", "[ComputeFilter, NUMATopologyFilter,")
    numa = "extra_specs: {'hw:numa_nodes': 2}, projects: [%s]"
    plan = planned(tmp_path, (classes(), flavors(big=numa % "ml")), (classes(), flavors(big=numa % "hr")), settings)
    found = people_json(plan.people)
    assert found["access"] == []
    assert [(each["projects"], each["change"]) for each in found["flavor_access"]] == [(["ml"], "loses")]
    assert [(each["projects"], each["node_classes"], each["flavors"]) for each in found["undecided_access"]] == [
        (["ml"], ["gpu"], []),
        (["hr"], ["gpu"], ["big"]),
    ]


@pytest.mark.parametrize("prune", [True, False])
def test_a_renamed_class_is_the_same_class(tmp_path, prune):
    before = (classes(), flavors(big="projects: [ml, hr]"))
    after = [part.replace("gpu", "accel") for part in (classes(), flavors(big="projects: [ml]"))]
    plan = planned(tmp_path, before, after, prune=prune)
    assert access(plan) == [("hr", "accel", "loses")]
    assert "loses the class accel (was gpu)" in lines(plan)
    assert plan.people.servers_on_hosts == ()


def test_a_new_class_shows_who_is_shut_out_of_its_hosts_and_a_removed_one_who_is_let_in(tmp_path):
    without = ("node_classes: {general: {hosts: [h1, h2, h3, h4]}}", flavors())
    with_gpu = (EXCLUSIVE, flavors(big="projects: [ml]"))
    plan = planned(tmp_path, without, with_gpu)
    assert access(plan) == [("ml", "gpu", "gains"), ("*", "gpu", "loses")]
    assert plan.people.servers_on_hosts == (ServersOnHosts(("h3", "h4"), ("general",), ("gpu",), {}),)
    assert "gains the class gpu (removed)" in lines(planned(tmp_path, with_gpu, without, prune=True))


def test_a_first_apply_gives_only_the_classes_and_an_empty_plan_nothing(tmp_path):
    parts = (LAB_CLOUD, EXCLUSIVE, flavors(big="projects: [ml]"))
    plan = plan_of(tmp_path, bare_cloud(), *parts)
    assert lines(plan) == ["Access", "every project", "gains the class general", "ml", "gains the class gpu"]
    assert "gains the flavor big" in lines(plan, show_all=True)
    assert plan_of(tmp_path, cloud_of(tmp_path, *parts), *parts).people == People()


def test_the_machines_of_one_ironic_service_are_told_apart(tmp_path):
    nodes = (machine("ironic", "m1", "CUSTOM_GOLD"), machine("ironic", "m2", "CUSTOM_TIN"))
    metal = """
        node_classes:
          gold: {hosts: [ironic], resource_class: gold}
          tin: {hosts: [ironic], resource_class: tin}
    """
    before = """
        flavors:
          g: {vcpus: 1, ram: 512, node_class: gold, projects: [ml, hr]}
          t: {vcpus: 1, ram: 512, node_class: tin}
    """
    cloud = after_apply(catalog_of(tmp_path, LAB_CLOUD, metal, before), replace(bare_cloud(), nodes=nodes))
    assert access(plan_of(tmp_path, cloud, LAB_CLOUD, metal, before.replace(", hr", ""))) == [("hr", "gold", "loses")]


def test_servers_are_counted_by_project_and_unknown_is_not_zero(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), flavors(big="projects: [ml]"))
    for server in (("small", "h1", "web"), ("small", "h2", "hr"), ("small", "h2", "web"), ("big", "h3", "ml")):
        cloud = with_server(cloud, *server)
    after = (LAB_CLOUD, classes("h1", "h2, h3, h4"), flavors(big="retired: true").replace("vcpus: 1", "vcpus: 2"))
    plan = plan_of(tmp_path, cloud, *after)
    assert lines(plan)[-7:] == [
        "Running servers",
        "flavor small is replaced",
        "3 servers: 2 of web, 1 of hr",
        "host h2 goes from general to gpu",
        "2 servers: 1 of hr, 1 of web",
        "flavor big is retired",
        "1 server of ml",
    ]
    unknown = plan_of(tmp_path, replace(cloud, servers=None), *after)
    assert unknown.people.servers_on_flavors[0] == ServersOnFlavor("big", "retired", None)
    assert lines(unknown)[-2:] == ["on h2, and on flavors big, small", "unknown, as the snapshot lacks servers"]

    (tmp_path / "plan.json").write_text(dump_plan(unknown))
    assert judged_again(load_plan(tmp_path / "plan.json"), cloud).people == plan.people


def test_the_text_stays_short_for_many_projects(tmp_path):
    names = [f"p{number:02}" for number in range(40)]
    cloud = replace(bare_cloud(), projects={name: Project(name, name) for name in names})
    shared = f"projects: [{', '.join(names)}]"
    granted = flavors(big=shared, **{f"own-{name}": f"projects: [{name}]" for name in names})
    cloud = after_apply(catalog_of(tmp_path, LAB_CLOUD, classes(), granted), cloud)
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes(), flavors(), prune=True)
    assert lines(plan)[1].endswith("p02 and 37 more") and lines(plan)[-1] == "31 more not shown: --all shows them"
    assert "loses the flavor own-p39" in lines(plan, show_all=True) and len(access(plan)) == 40


def test_a_comparison_of_catalogs_tells_access_but_cannot_list_all_projects(tmp_path):
    hardware = "hardware: {vcpus: 32, ram: 65536, disk: 100}"
    old = catalog_of(tmp_path, LAB_CLOUD, classes(more=hardware), FLAVORS)
    new = catalog_of(tmp_path, LAB_CLOUD, classes(more=f"{hardware}, projects: [ml]"), FLAVORS)
    assert access(diff_catalogs(old, new)[0]) == [("*", "gpu", "loses", ["ml"])]

    # The same records under other settings: the filter that reads the tenant key is turned off.
    settings = LAB_CLOUD.replace("AggregateMultiTenancyIsolation, ", "")
    unfiltered = catalog_of(tmp_path, settings, classes(more=f"{hardware}, projects: [ml]"), FLAVORS)
    assert access(diff_catalogs(new, unfiltered)[0]) == [("*", "gpu", "gains", ["ml"])]


def test_a_comparison_of_catalogs_does_not_presume_the_members_of_an_aggregate(tmp_path):
    hosts = classes(more="hardware: {vcpus: 32, ram: 65536, disk: 100}")
    reserved = "aggregates: {own: {select: {traits: [CUSTOM_FAST]}, metadata: {filter_tenant_id: ml}}}"
    old, new = (catalog_of(tmp_path, LAB_CLOUD, hosts, FLAVORS, more) for more in ("", reserved))
    plan = diff_catalogs(old, new)[0]
    assert access(plan) == []
    assert "may lose the classes general, gpu (only the cloud knows some aggregates' members)" in lines(plan)


def test_groups_of_projects_combine_as_sets_do():
    groups = [ProjectGroup(frozenset(names), all_but) for names in ("", "a", "ab", "bc") for all_but in (False, True)]

    def members(group):
        return {name for name in "abcd" if (name in group.names) != group.all_but}

    for one in groups:
        for other in groups:
            assert members(one & other) == members(one) & members(other)
            assert members(one | other) == members(one) | members(other)


@pytest.mark.parametrize("seed", range(CASES))
def test_judging_by_kinds_agrees_with_asking_for_each_project(seed, tmp_path):
    hosts, first, second = random_trees(random.Random(seed))
    old, new = loaded(first, tmp_path), loaded(second, tmp_path)
    cloud = bare_cloud(hosts)
    before = after_apply(old, replace(cloud, projects={**cloud.projects, "other": Project("other", "other")}))
    people = build_plan(new, before, prune=True)[0].people
    after = desired_cloud(new, before, prune=True)

    def held(cloud):
        ways, members = CloudAccess(cloud, new.scheduler), class_hosts(new.node_classes, cloud)
        found = set()
        for project, flavor in ((project, flavor) for project in cloud.projects for flavor in cloud.flavors):
            for way in ways.of_project(project, flavor):
                found |= {(project, flavor), *((project, name) for name in members if members[name] & way.hosts)}
        return {(project, name) for project, name in found if name not in people.class_remarks}

    had, has = held(replace(before, owned_traits=after.owned_traits)), held(after)
    for direction, expected in (("gains", has - had), ("loses", had - has)):
        assert expected == {
            (project, each.name)
            for each in people.access
            for project in before.projects
            if each.change == direction and each.name not in people.class_remarks
            if (project in each.projects.names) != each.projects.all_but
        }
