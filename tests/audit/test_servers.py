import shlex
from dataclasses import replace

import pytest

from flavorctl.audit.servers import audit
from flavorctl.catalog.desired import desired_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.explain.promises import Promises
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.report.audit import write_audit
from flavorctl.report.page import Page
from tests.driver import LAB_CLOUD, catalog_of, flavorctl, lint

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
KNOWN = {"hints": {}, "image_properties": {}}


@pytest.fixture
def audited(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG)
    cloud = desired_cloud(catalog)

    def audited(flavor, host, project="web", number=1, **changes):
        """Servers that booted with a flavor of the catalog, as it was before `changes` were undone."""
        embedded = replace(cloud.flavors.get(flavor, Flavor(flavor, 1, 512, 1)), **changes)
        servers = tuple(Server(f"id-{n}", "name", project, embedded, host, host, **KNOWN) for n in range(number))
        return audit(Promises(catalog, replace(cloud, servers=servers, server_groups=())), {"admin"})

    return audited


def commands_by_problem(found):
    return {problem.kind: problem.remediation.lines for problem in found.problems}


def test_servers_in_their_place_are_not_reported(audited):
    assert not audited("small", "gen-1").problems and not audited("g1", "gpu-1", "ml").problems


def test_a_server_whose_old_specs_reach_its_class_only_needs_migrating(audited):
    command = "openstack --os-compute-api-version=2.68 server migrate --live-migration --host=gen-1 --wait id-0"
    assert commands_by_problem(audited("small", "himem-1")) == {"wrong-class": [command]}
    assert commands_by_problem(audited("small", "himem-1", extra_specs={}))["wrong-class"] == [command]


def test_old_specs_that_hold_it_in_the_wrong_class_take_a_resize_through_a_copy(audited):
    found = commands_by_problem(audited("small", "himem-1", extra_specs={"trait:CUSTOM_NODE_CLASS_HIMEM": "required"}))
    assert found["wrong-class"] == found["stale-flavor"]
    create, set_specs, there, _, back, _, delete = found["wrong-class"]
    # `flavor create` would succeed even if Nova refused the specs.
    assert "--property" not in create and "--id=resize-id-0" in create.split()
    assert "flavor set --property=trait:CUSTOM_NODE_CLASS_GENERAL=required" in set_specs
    assert "--flavor=resize-id-0" in there and "--flavor=small" in back and delete.endswith("delete resize-id-0")


def test_a_replaced_flavor_takes_one_resize_and_its_name_is_quoted(audited):
    resize, _ = commands_by_problem(audited("-it's $big", "gen-1", ram=2048))["stale-flavor"]
    assert shlex.split(resize) == ["openstack", "server", "resize", "--flavor=-it's $big", "--wait", "id-0"]


def test_a_project_that_lost_access_is_moved_to_a_flavor_that_is_no_smaller(audited):
    found = commands_by_problem(audited("g1", "gpu-1"))
    assert list(found) == ["pinned-host", "no-access"]
    assert all("--flavor=-it's $big" in shlex.split(commands[0]) for commands in found.values())


def test_an_admins_server_bypasses_access_lists_but_not_a_reserved_class(audited):
    found = audited("g1", "gpu-1", "admin")
    assert list(commands_by_problem(found)) == ["pinned-host"] and "1 server in admin" in found.notes[-1]


def test_a_flavor_that_is_gone_is_judged_by_the_specs_that_the_server_kept(audited):
    assert list(commands_by_problem(audited("g0", "gpu-1", "ml"))) == ["exclusive-host", "flavor-gone"]
    of_the_class = audited("g0", "gpu-1", "ml", extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "required"})
    assert list(commands_by_problem(of_the_class)) == ["flavor-gone"]
    assert commands_by_problem(audited("g0", "gen-1", disk=99))["flavor-gone"] == []
    assert "--flavor=small" in commands_by_problem(audited("old", "gen-1"))["retired-flavor"][0]


def test_the_closest_flavor_is_one_of_the_same_class_if_there_is_one(tmp_path):
    other = "      a-himem: {node_class: himem, vcpus: 1, ram: 1GiB, disk: 10}\n"
    catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG + other)
    cloud = desired_cloud(catalog)
    server = Server("id", "name", "web", replace(cloud.flavors["small"], name="gone"), "gen-1", "gen-1")
    [problem] = audit(Promises(catalog, replace(cloud, servers=(server,))), ()).problems
    assert "--flavor=small" in problem.remediation.lines[0]


def test_thousands_of_servers_fit_on_a_screen(audited):
    page, found = Page(80), audited("small", "himem-1", number=3)
    write_audit(page, replace(found, problems=found.problems * 1000), show_all=False)
    assert len(page.lines) < 20 and "2,997 more" in page.text() and "3,000 wrong-class" in page.text()


def test_the_reader_is_told_how_to_get_the_commands_that_are_left_out(audited):
    page = Page()
    write_audit(page, audited("small", "himem-1", number=2), show_all=False)
    assert "--all shows the commands for each server" in page.text()


def test_grants_that_are_managed_elsewhere_are_judged_as_the_cloud_has_them(tmp_path):
    flavors = "flavors: {g1: {vcpus: 1, ram: 512, disk: 1, public: false, manage_projects: false}}"
    catalog = catalog_of(tmp_path, LAB_CLOUD, flavors)
    granted = replace(catalog.flavors["g1"].flavor, projects=frozenset({"ml"}))
    servers = tuple(Server(project, project, project, granted) for project in ("ml", "web"))
    [problem] = audit(Promises(catalog, Cloud(flavors={"g1": granted}, servers=servers)), ()).problems
    assert (problem.project, problem.message) == ("web", "Nova gives the project no access to the flavor")


def audit_of_stale_servers(folder, flavor_ignores="[]", policy=""):
    """Each of 30 flavors has two servers from before hw:cpu_cores was set. The second of f0 is smaller too."""
    rest = f"disk: 1, extra_specs: {{'hw:cpu_cores': '1'}}, ignore: {flavor_ignores}"
    flavors = "flavors:\n" + "".join(f"  f{n}: {{vcpus: 2, ram: 512, {rest}}}\n" for n in range(30))
    catalog = catalog_of(folder, LAB_CLOUD, flavors, policy)
    cloud = desired_cloud(catalog)
    old = [replace(flavor, extra_specs={}) for flavor in cloud.flavors.values()] * 2
    old[30] = replace(old[30], vcpus=1)
    servers = tuple(Server(f"id-{n}", "name", "web", flavor) for n, flavor in enumerate(old))
    return audit(Promises(catalog, replace(cloud, servers=servers)), ())


def test_stale_servers_share_one_entry_unless_all_is_asked_for(tmp_path):
    found, short, long = audit_of_stale_servers(tmp_path), Page(), Page()
    write_audit(short, found, show_all=False)
    write_audit(long, found, show_all=True)
    assert short.text().startswith("60 servers of 30 flavors: warning [stale-flavor]") and len(short.lines) == 5
    assert long.text().count("[stale-flavor]") == 31


@pytest.mark.parametrize(
    ("where", "left"),
    [
        ({"flavor_ignores": "[stale-flavor]"}, []),
        ({"policy": "policy: {ignore: [stale-flavor]}"}, []),
        ({"policy": "policy: {ignore: [{rule: stale-flavor, key: 'hw:cpu_cores'}]}"}, ["vcpus from 1 to 2"]),
    ],
)
def test_a_catalog_can_ignore_stale_servers_or_one_difference(tmp_path, where, left):
    found = audit_of_stale_servers(tmp_path, **where)
    assert [problem.message.partition(": ")[2] for problem in found.problems] == left
    assert found.notes == (f"not counted: {60 - len(left)} servers with stale-flavor, which the catalog ignores",)
    assert not {"unknown-rule", "unused-ignore"} & {each["rule"] for each in lint(tmp_path / "catalog.yaml")}


def test_an_audit_fails_while_a_cell_hides_its_servers(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG)
    cloud = replace(desired_cloud(catalog), servers=(), down_cell_hosts=frozenset({"gen-2"}))
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
    run = flavorctl("audit", catalog.root, "--snapshot", tmp_path / "cloud.json", "--format", "json", status=1)
    assert not run.json["servers"] and any("gen-2" in note for note in run.json["notes"])
