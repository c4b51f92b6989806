"""Drift is accepted for the chosen objects and no others. FLAVORCTL_CASES sets the number of clouds."""

import os
import random
import re
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.importers.adopt import adopt
from flavorctl.importers.source import ImportSource
from flavorctl.plan.diff import diff
from tests.builders.clouds_to_adopt import AWKWARD, ML, NODES, OPS, WEB, aggregate, cloud_of, random_families, save
from tests.driver import errors, flavorctl, lint

CASES = int(os.environ.get("FLAVORCTL_CASES", "5"))
BY_HAND = """
x-shared: &specs {"hw_rng:allowed": "true"}  # used twice
flavors:
  anchored: &anchored {vcpus: 1, ram: 512, extra_specs: *specs, projects: [web]}
  merged:
    <<: *anchored  # all but the disk
    disk: 5
  aliased: {vcpus: 1, ram: 512, extra_specs: *specs, description: Old, retired: true}
"""


def drifted(rng, one):
    def keys(old):
        kept = {key: value for key, value in old.items() if rng.random() < 0.7}
        return kept | {rng.choice([*old, "site:a", "site:b"]): rng.choice([*AWKWARD[:30], ""])}

    if hasattr(one, "hosts"):
        hosts = frozenset(each.host for each in rng.sample(NODES, rng.randint(0, 3)))
        edits = [{"hosts": hosts}, {"metadata": keys(one.metadata)}, {"availability_zone": None}]
    else:
        edits = [
            {"vcpus": rng.randint(1, 4), "disk": rng.choice([0, 7])},
            {"extra_specs": keys(one.extra_specs)},
            {"description": rng.choice([None, "null", "a: b"])},
            {"id": f"new-{rng.getrandbits(32)}"},
            {"public": True, "projects": frozenset()},
            {"public": False, "projects": frozenset(rng.sample([WEB, ML, OPS], rng.randint(0, 2)))},
        ]
    return replace(one, **rng.choice(edits) | rng.choice(edits))


@pytest.mark.parametrize("seed", range(CASES))
def test_the_plan_is_empty_for_what_was_chosen_and_as_it_was_for_the_rest(tmp_path, seed):
    rng = random.Random(seed)
    racks = aggregate("a", ["gen-01", "gen-02"], {"rack": "a"}, "az1"), aggregate("b", ["gen-03"], {"x": "1", "y": "2"})
    files = dict(adopt(ImportSource(cloud_of(*random_families(rng).values(), *racks))).files)
    files["catalog.yaml"] = re.sub(r"include:.*?\n\n", "", files["catalog.yaml"], flags=re.DOTALL)
    files["catalog.yaml"] += f"include: {['by-hand.yaml', *(name for name in files if name != 'catalog.yaml')]}\n"
    files["catalog.yaml"] += rng.choice(["", "overrides: {flavors: {'*e*': {swap: 64}, merged: {disk: 6}}}\n"])
    for name, text in (files | {"by-hand.yaml": BY_HAND}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    before = load_catalog(tmp_path)
    applied = desired_cloud(before, cloud_of())
    objects = [*applied.flavors.values(), *applied.aggregates.values()]
    copies = [replace(each, name=f"{each.name}{n}", id=None) for n, each in enumerate(rng.sample(objects, 4))]
    cloud = cloud_of(*(drifted(rng, each) if rng.random() < 0.4 else each for each in (*objects, *copies)))
    chosen = rng.sample(sorted(cloud.flavors), len(cloud.flavors) * 2 // 3)

    def comments():
        return [re.findall("# .*", path.read_text()) for path in before.files]

    def plan(catalog):
        return {change.name: change for change in diff(cloud, desired_cloud(catalog, cloud, prune=True))}

    comments_before, snapshot = comments(), save(tmp_path, cloud)
    failing = {found["rule"] for found in errors(lint(tmp_path, "--snapshot", snapshot))}
    flavorctl("import", "--into", tmp_path, "--snapshot", snapshot, "--aggregate=*", *(f"--flavor={n}" for n in chosen))
    after = load_catalog(tmp_path)
    assert not after.findings and comments() == comments_before
    assert plan(after) == {n: change for n, change in plan(before).items() if n not in (*chosen, *cloud.aggregates)}
    assert {found["rule"] for found in errors(lint(tmp_path, "--snapshot", snapshot))} <= failing
