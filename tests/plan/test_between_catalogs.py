"""Properties of comparing two catalogs. FLAVORCTL_CASES sets the number of random pairs."""

import copy
import json
import os
import random
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.plan.between_catalogs.build import diff_catalogs
from flavorctl.plan.build import build_plan
from tests.builders.plans import after_apply, bare_cloud, node
from tests.builders.random_catalogs import loaded, random_trees

CASES = int(os.environ.get("FLAVORCTL_CASES", "8"))
SELECTORS = ({"name": "h*"}, {"name": ["*", "!h1"]}, {"traits": ["CUSTOM_FAST"]}, {"name": "h0", "resources": ["VGPU"]})
HARDWARE = (
    {"vcpus": 8},
    {"vcpus": 8, "ram": 4096, "disk": 10, "numa_cells": 2},
    {"vcpus": 32, "ram": 65536, "traits": ["CUSTOM_FAST"], "devices": [{"resources": {"VGPU": 2}}]},
)


def without_notes(changes):
    return [(change.action, change.kind, change.name, change.before, change.after) for change in changes]


@pytest.mark.parametrize("seed", range(CASES))
def test_diff_agrees_with_a_plan_on_the_cloud_that_the_old_catalog_leaves(seed, tmp_path):
    rng = random.Random(seed)
    hosts, first, second = random_trees(rng)
    ram = rng.choice((4096, 65536))
    for node_class in (*first["node_classes"].values(), *second["node_classes"].values()):
        node_class["hardware"] = {"vcpus": 32, "ram": ram, "disk": 1000}
    for name, flavor in first["flavors"].items():
        flavor["id"] = f"id-{name}"
    old, new = loaded(first, tmp_path), loaded(second, tmp_path)
    nodes = tuple(replace(each, root=replace(each.root, name=each.host)) for each in (node(h, ram) for h in hosts))
    plan, findings = build_plan(new, after_apply(old, replace(bare_cloud(), nodes=nodes, servers=None)), prune=True)
    diff, diff_findings = diff_catalogs(old, new)
    assert without_notes(diff.changes) == without_notes(plan.changes)
    assert (diff.placement, diff.guards, diff_findings) == (plan.placement, plan.guards, findings)


def with_unknowns(rng, tree):
    """The same catalog, with some of its hosts, hardware, grants and settings left to the cloud."""
    tree = copy.deepcopy(tree)
    for owner in (*tree["node_classes"].values(), *tree["aggregates"].values()):
        form = rng.choice(("listed", "listed", "selected", "unlisted", "not managed"))
        if form in ("selected", "unlisted"):
            del owner["hosts"]
        if form != "listed":
            owner |= {"select": copy.deepcopy(rng.choice(SELECTORS))} if form == "selected" else {"manage_hosts": False}
    for node_class in tree["node_classes"].values():
        if rng.random() < 0.7:
            by_host = [{"hosts": node_class.get("hosts", ["h0"])[:1], "ram": 4096}, {"ram": 65536}]
            node_class["hardware"] = copy.deepcopy(rng.choice((*HARDWARE, *[by_host] * bool(by_host[0]["hosts"]))))
    for flavor in tree["flavors"].values():
        if "projects" in flavor and rng.random() < 0.5:
            flavor["manage_projects"] = False
    if rng.random() < 0.3:
        tree["node_classes"]["metal"] = {"resource_class": "CUSTOM_METAL", "hosts": ["ironic"]}
        tree["flavors"]["metal"] = {"vcpus": 1, "ram": 512, "node_class": ["metal"]}
    if rng.random() < 0.3:
        del tree["cloud"]["scheduler"]
    if rng.random() < 0.3:
        tree["unmanaged"] = {"extra_specs": ["site:*"], "metadata": ["availability_zone"], "flavors": ["f0"]}
    if rng.random() < 0.3:
        tree["quotas"] = [{"project": "web", "cores": 10}]
    return tree


@pytest.mark.parametrize("seed", range(CASES))
def test_nothing_unknown_shows_as_a_change(seed, tmp_path):
    rng = random.Random(seed)
    tree = with_unknowns(rng, random_trees(rng)[2])
    catalog = loaded(tree, tmp_path)
    diff, findings = diff_catalogs(catalog, loaded(tree, tmp_path))
    assert not (diff.differs or diff.guards or findings)
    # What a catalog leaves out is not known to differ from what the other one says.
    for node_class in tree["node_classes"].values():
        if not isinstance(node_class.get("hardware"), list):
            node_class.pop("hardware", None)
    if not any("select" in owner for owner in (*tree["node_classes"].values(), *tree["aggregates"].values())):
        assert not diff_catalogs(catalog, loaded(tree, tmp_path))[0].differs
    assert not diff_catalogs(loaded(tree, tmp_path), catalog)[0].differs


@pytest.mark.parametrize("seed", range(CASES))
def test_a_damaged_old_catalog_still_shows_each_flavor_that_it_lacks(seed, tmp_path):
    rng = random.Random(seed)
    first, second = (with_unknowns(rng, tree) for tree in random_trees(rng)[1:])
    new = loaded(second, tmp_path)
    parent = first
    while isinstance(parent[key := rng.choice(list(parent))], dict) and parent[key] and rng.random() < 0.8:
        parent = parent[key]
    parent[rng.choice((key, key, f"{key}x"))] = rng.choice(("x", -1, [], {"x": 1}, ["h[3-1]"], None))
    (tmp_path / "catalog.yaml").write_text(json.dumps(first))
    old = load_catalog(tmp_path)
    diff, _ = diff_catalogs(old, new, old.findings)
    created = {change.name for change in diff.changes if (change.action, change.kind) == ("create", "flavor")}
    assert created >= new.flavors.keys() - old.flavors.keys() - set(new.unmanaged.flavors)
    assert bool(old.findings) == ("could not be read" in diff.notes[0])
