"""What audit and moves tell the servers of a retired or renamed flavor."""

from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.model import Flavor, Server
from tests.builders.clouds_to_adopt import save
from tests.driver import LAB_CLOUD, catalog_of, flavorctl

HARDWARE = "hardware: {vcpus: 8, ram: 16GiB, disk: 900}"
CATALOG = f"""
node_classes:
  general: {{hosts: [gen-1, gen-2], {HARDWARE}}}
  lone: {{hosts: [lone-1], {HARDWARE}}}
flavors:
  closest: {{node_class: general, vcpus: 2, ram: 2048, disk: 20}}
"""
OLD = Flavor("old", 2, 2048, 20)
LARGER = "node_class: general, vcpus: 4, ram: 4096, disk: 20"


@pytest.fixture
def run(tmp_path):
    def run(new, *command, applied=True, host="gen-1", flavor=OLD, **server):
        catalog = catalog_of(tmp_path, LAB_CLOUD, CATALOG + f"  new: {{renamed_from: old, {new}}}")
        cloud = desired_cloud(catalog)
        flavors = {name: replace(each, id=name) for name, each in cloud.flavors.items() if applied or name != "new"}
        servers = (Server("0001", "ledger", "web", flavor, host, host, **server),)
        snapshot = save(tmp_path, replace(cloud, flavors=flavors, servers=servers))
        return flavorctl(*command, catalog.root, "--snapshot", snapshot, "--format", "json", status=None).json

    return run


@pytest.mark.parametrize(
    ("new", "server", "words", "target"),
    [
        (LARGER, {}, "resize it to its successor new", "new"),
        ("vcpus: 1, ram: 2048, disk: 20", {}, "Ask its owner first, as a resize would leave it fewer vCPUs", "new"),
        ("vcpus: 2, ram: 2048, disk: 10", {}, "cannot shrink its root disk of 20GiB. Instead", "closest"),
        ("vcpus: 2, ram: 2048, disk: 0", {"volume_backed": True}, "resize it to its successor new", "new"),
        (f"{LARGER}, projects: [ml]", {}, "its project has no access", "closest"),
        ("vcpus: 99, ram: 2048, disk: 20", {}, "no host would take it", "closest"),
        ("vcpus: 2, ram: 512, disk: 20", {"image_properties": {"min_ram": "1024"}}, "min_ram is 1024", "closest"),
        (LARGER.replace("general", "lone"), {"host": "lone-1"}, "allow_resize_to_same_host is off", "closest"),
        (LARGER, {"flavor": replace(OLD, ephemeral=5)}, "ephemeral disk of 5GiB. Leave it running", None),
        (LARGER, {"status": "PAUSED"}, "audit again, and resize it to its successor", None),
        (LARGER, {"applied": False}, "apply the catalog", None),
    ],
)
def test_audit_advises_the_successor_or_says_why_not(run, new, server, words, target):
    [problem] = run(new, "audit", **server)["servers"]
    assert (problem["problem"], problem["message"]) == ("retired-flavor", "the flavor is renamed to new, and retired")
    assert words in problem["cure"]
    assert f"--flavor={target} " in problem["command"] if target else "resize" not in problem["command"]


def test_a_drain_resizes_to_the_successor_only_where_no_migration_helps(run):
    drain = ("moves", "--drain", "gen-1")
    migrated = run(LARGER, *drain)
    assert [move["how"] for move in migrated["moves"]] == ["live"]
    assert any("a resize to its successor new" in note for note in migrated["notes"])

    unplaceable = replace(OLD, extra_specs={"resources:CUSTOM_RESERVATION_X": "1"})
    resized = run(LARGER.replace("general", "lone"), *drain, flavor=unplaceable)
    assert [(move["how"], move["to"]) for move in resized["moves"]] == [("resize", "lone-1")]

    stuck = run("node_class: lone, vcpus: 1, ram: 2048, disk: 20", *drain, flavor=unplaceable)
    assert stuck["moves"] == [] and any("is planned: a resize would leave it fewer" in n for n in stuck["notes"])


def test_a_misplaced_server_gets_the_successor_before_the_closest_flavor(run):
    specs = {"resources:CUSTOM_RESERVATION_X": "1", "trait:CUSTOM_NODE_CLASS_GENERAL": "required"}
    server = {"host": "lone-1", "flavor": replace(OLD, extra_specs=specs)}
    assert [move["flavor"] for move in run(LARGER, "moves", "--misplaced", **server)["moves"]] == ["new"]
    assert all("its successor new" in problem["cure"] for problem in run(LARGER, "audit", **server)["servers"])


@pytest.mark.parametrize(
    ("others", "same_host", "words"),
    [
        ("", "true", "resize it to near,"),
        ("", "false", "with near, only its own host would take it"),
        (f"far: {{{LARGER}}}", "false", "resize it to far,"),
    ],
)
def test_the_closest_flavor_needs_another_host_unless_nova_resizes_in_place(tmp_path, others, same_host, words):
    near = CATALOG.replace("closest: {node_class: general", "near: {node_class: lone")
    settings = f"cloud: {{scheduler: {{allow_resize_to_same_host: {same_host}}}}}"
    catalog = catalog_of(tmp_path, settings, f"{near}  {others}")
    cloud = replace(desired_cloud(catalog), servers=(Server("0001", "ledger", "web", OLD, "lone-1", "lone-1"),))
    run = flavorctl("audit", catalog.root, "--snapshot", save(tmp_path, cloud), "--format", "json", status=None)
    [problem] = run.json["servers"]
    assert words in problem["cure"]
