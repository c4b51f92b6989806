import shlex
from dataclasses import replace

import pytest

from flavorctl.audit.servers import audit
from flavorctl.catalog.desired import desired_cloud
from flavorctl.explain.promises import Promises
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.report.audit import write_audit
from flavorctl.report.page import Page
from tests.driver import LAB_CLOUD, catalog_of

CATALOG = """
    node_classes:
      general: {hosts: [gen-1, gen-2], hardware: {vcpus: 8, ram: 16GiB, disk: 100}}
      himem: {hosts: [himem-1], hardware: {vcpus: 8, ram: 64GiB, disk: 100}}
      gpu: {hosts: [gpu-1], exclusive: true, projects: [ml], hardware: {vcpus: 8, ram: 16GiB, disk: 100}}
    flavors:
      small: {node_class: general, vcpus: 1, ram: 1GiB, disk: 10}
      "-it's $big": {node_class: general, vcpus: 4, ram: 4GiB, disk: 40}
      g1: {node_class: gpu, vcpus: 2, ram: 2GiB, disk: 10, projects: [ml]}
      old: {node_class: general, vcpus: 1, ram: 1GiB, disk: 10, retired: true}
"""


@pytest.fixture
def audited(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG)
    cloud = desired_cloud(catalog)

    def audited(flavor, host, project="web", number=1, **changes):
        """Servers that booted with a flavor of the catalog, as it was before `changes` were undone."""
        embedded = replace(cloud.flavors.get(flavor, Flavor(flavor, 1, 512, 1)), **changes)
        servers = tuple(Server(f"id-{n}", "name", project, embedded, host, host) for n in range(number))
        return audit(Promises(catalog, replace(cloud, servers=servers)), {"admin"})

    return audited


def commands_by_problem(found):
    return {problem.kind: problem.remediation.lines for problem in found.problems}


def test_servers_in_their_place_are_not_reported(audited):
    assert not audited("small", "gen-1").problems and not audited("g1", "gpu-1", "ml").problems


def test_a_server_whose_own_specs_target_its_class_only_needs_migrating(audited):
    commands = ["openstack server migrate --wait id-0", "openstack server resize confirm id-0"]
    assert commands_by_problem(audited("small", "himem-1")) == {"wrong-class": commands}


def test_old_specs_that_would_misplace_it_again_take_a_resize_through_a_copy(audited):
    found = commands_by_problem(audited("small", "himem-1", extra_specs={}))
    assert found["wrong-class"] == found["stale-flavor"]
    create, set_specs, there, _, back, _, delete = found["wrong-class"]
    # `flavor create` would succeed even if Nova refused the specs.
    assert "--property" not in create and "--id=resize-id-0" in create.split()
    assert "flavor set --property=trait:CUSTOM_NODE_CLASS_GENERAL=required" in set_specs
    assert "--flavor=resize-id-0" in there and "--flavor=small" in back and delete.endswith("delete resize-id-0")


def test_where_no_resize_is_possible_servers_are_sent_to_the_allowed_hosts_in_turn(audited):
    found = audited("small", "himem-1", number=2, extra_specs={}, disk=50)
    hosts = [
        shlex.split(problem.remediation.lines[0])[-2] for problem in found.problems if problem.kind == "wrong-class"
    ]
    assert hosts == ["--host=gen-1", "--host=gen-2"]


def test_a_replaced_flavor_takes_one_resize_and_its_name_is_quoted(audited):
    resize, _ = commands_by_problem(audited("-it's $big", "gen-1", ram=2048))["stale-flavor"]
    assert shlex.split(resize) == ["openstack", "server", "resize", "--flavor=-it's $big", "--wait", "id-0"]


def test_a_project_that_lost_access_is_moved_to_a_flavor_that_is_no_smaller(audited):
    found = commands_by_problem(audited("g1", "gpu-1"))
    assert list(found) == ["pinned-host", "no-access"]
    assert all("--flavor=-it's $big" in shlex.split(commands[0]) for commands in found.values())


def test_an_admins_server_bypasses_access_lists_but_not_a_reserved_class(audited):
    found = audited("g1", "gpu-1", "admin")
    assert list(commands_by_problem(found)) == ["pinned-host"] and "1 server in admin" in found.notes[0]


def test_a_flavor_that_is_gone_is_judged_by_the_specs_that_the_server_kept(audited):
    assert list(commands_by_problem(audited("g0", "gpu-1", "ml"))) == ["exclusive-host", "flavor-gone"]
    of_the_class = audited("g0", "gpu-1", "ml", extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "required"})
    assert list(commands_by_problem(of_the_class)) == ["flavor-gone"]
    assert commands_by_problem(audited("g0", "gen-1", disk=99))["flavor-gone"] == []
    assert "--flavor=small" in commands_by_problem(audited("old", "gen-1"))["retired-flavor"][0]


def test_thousands_of_servers_fit_on_a_screen(audited):
    page = Page(80)
    write_audit(page, audited("small", "himem-1", number=3000), show_all=False)
    assert len(page.lines) < 20 and "2,997 more" in page.text() and "3,000 wrong-class" in page.text()


def test_grants_that_are_managed_elsewhere_are_judged_as_the_cloud_has_them(tmp_path):
    flavors = "flavors: {g1: {vcpus: 1, ram: 512, disk: 1, public: false, manage_projects: false}}"
    catalog = catalog_of(tmp_path, LAB_CLOUD, flavors)
    granted = replace(catalog.flavors["g1"].flavor, projects=frozenset({"ml"}))
    servers = tuple(Server(project, project, project, granted) for project in ("ml", "web"))
    [problem] = audit(Promises(catalog, Cloud(flavors={"g1": granted}, servers=servers)), ()).problems
    assert (problem.project, problem.message) == ("web", "Nova gives the project no access to the flavor")
