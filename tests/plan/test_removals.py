"""`--prune-removed`, on snapshots of clouds in memory."""

from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Aggregate, Flavor
from tests.builders.plans import cloud_of, with_server
from tests.builders.repositories import commit
from tests.driver import flavorctl

KEPT = "version: 1\nflavors:\n  small: {vcpus: 1, ram: 512, disk: 1}\n"
ADDED = """\
  big: {vcpus: 2, ram: 512, disk: 1, node_class: fast}
node_classes: {fast: {hosts: [h1], trait: CUSTOM_FAST}}
quotas: [{project: web, cores: 8}]
"""
EVERYTHING = [("delete", "aggregate", "fast"), ("update", "provider", "h1.test"), ("delete", "flavor", "big")]


@pytest.fixture
def cloud(tmp_path):
    """The cloud with both parts applied, and with a flavor, an aggregate and a trait that were made by hand."""
    cloud = cloud_of(tmp_path, (KEPT + ADDED).removeprefix("version: 1\n"))
    last = cloud.nodes[-1]
    return replace(
        cloud,
        flavors={**cloud.flavors, "by-hand": Flavor("by-hand", 1, 512, id="h")},
        aggregates={**cloud.aggregates, "by-hand": Aggregate("by-hand")},
        nodes=(*cloud.nodes[:-1], replace(last, root=replace(last.root, traits=frozenset({"CUSTOM_NODE_CLASS_X"})))),
    )


def planned(folder, cloud, old, new=KEPT, revision="HEAD", status=0):
    commit(folder / "repo", {"catalog.yaml": old} if old else {})
    (folder / "repo/catalog.yaml").write_text(new)
    (folder / "cloud.json").write_text(dump_snapshot(cloud))
    source = ("--snapshot", folder / "cloud.json", "--format", "json")
    return flavorctl("plan", folder / "repo", "--prune-removed", revision, *source, status=status)


def changes(run):
    return [(change["action"], change["kind"], change["name"]) for change in run.json["changes"]]


def test_only_what_the_revision_named_goes_and_the_guards_apply(tmp_path, cloud):
    run = planned(tmp_path, with_server(cloud, "big", "h2"), KEPT + ADDED)
    assert changes(run) == EVERYTHING and "(cores of web) stay as they are" in run.out
    assert [guard["flag"] for guard in run.json["guards"]] == ["--allow-in-use", "--allow-stranding"]


@pytest.mark.parametrize("in_old", [True, False])
def test_what_either_catalog_leaves_to_others_stays(tmp_path, cloud, in_old):
    unmanaged = "unmanaged: {flavors: ['b*'], aggregates: [fast], traits: [CUSTOM_FAST]}\n"
    assert changes(planned(tmp_path, cloud, KEPT + ADDED + unmanaged * in_old, KEPT + unmanaged * (not in_old))) == []


@pytest.mark.parametrize(
    ("old", "expected", "words"),
    [
        (KEPT + ADDED + "nonsense: 1\n", EVERYTHING, "has errors"),
        (KEPT + ADDED + "  : [\n", [], "has errors"),
        (KEPT + "  by-hand: {vcpus: 4, ram: 512}\n", [], "are not those of HEAD: by-hand"),
        (KEPT + ADDED + "cloud: {expect: {region: Other}}\n", [], "was for another cloud"),
        (None, [], "HEAD has no catalog"),
    ],
)
def test_a_revision_that_was_not_applied_here_stops_nothing(tmp_path, cloud, old, expected, words):
    run = planned(tmp_path, cloud, old)
    assert changes(run) == expected and words in " ".join(run.json["notes"])


def test_lint_sees_the_cloud_without_what_is_pruned(tmp_path):
    """The pruned aggregate would leave h1 in two zones."""
    old = KEPT + "aggregates: {a: {hosts: [h1], availability_zone: az1}}\n"
    cloud = cloud_of(tmp_path, old.removeprefix("version: 1\n"))
    run = planned(tmp_path, cloud, old, old.replace("{a:", "{b:").replace("az1", "az2"))
    assert changes(run) == [("delete", "aggregate", "a"), ("create", "aggregate", "b")]
    flavorctl("plan", tmp_path / "repo", "--snapshot", tmp_path / "cloud.json", status=1)


def test_a_wrong_revision_or_option_is_refused(tmp_path, cloud):
    assert "has no commit nope" in planned(tmp_path, cloud, KEPT, revision="nope", status=1).err
    for arguments in ((tmp_path, "--prune"), ("--plan", "plan.json"), ("--undo", "record.json")):
        flavorctl("apply", *arguments, "--prune-removed", "HEAD", status=2)
    flavorctl("plan", tmp_path, "--prune-removed", "", status=2)
