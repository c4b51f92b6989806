"""Damaged catalogs, snapshots and plans end in a message and an exit status, never in a traceback.

FLAVORCTL_MUTATIONS=FIRST:LAST tries other seeds.
"""

import copy
import json
import os
import random
from contextlib import suppress

import pytest
import yaml

from flavorctl.apply.recheck import refuse_unless_allowed
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.errors import FlavorctlError
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import changed_since, load_plan, still_differing
from flavorctl.report.page import Page
from flavorctl.report.plan import plan_json, write_plan
from tests.driver import REPOSITORY, flavorctl

SEEDS = range(*map(int, os.environ.get("FLAVORCTL_MUTATIONS", "0:40").split(":")))
STORED = REPOSITORY / "tests/stored"
CATALOG, SNAPSHOT = STORED / "catalog-1.yaml", STORED / "snapshot-1.json"
CATALOGS = [CATALOG, *sorted(REPOSITORY.glob("catalogs/*/catalog.yaml"))]

TEXTS = ["", " ", "x", "0", "-1", "é", "a\nb", "a\n", "\x1b[2J", "\u202e", "..", "*", "[", "a[1-", "`|<b>", "$(x)", "²"]
TEXTS += ["a" * 300, "<or>", "trait:", "resources:", "hw:numa_nodes", "availability_zone", "1.5GiB", "100%"]
NUMBERS = [0, -1, 1, 3, 0.5, 2**31, 10**17, 10**400, float("inf"), float("nan")]
ODD = [*TEXTS, *NUMBERS, None, None, True, False, [], {}, [None], [[]], [{}], {"": None}, {"x": {}}]
INCLUDES = ["", ".", "catalog.yaml", "missing", "a\0b", "x" * 300, "loop.yaml", "folder", "part.yaml"]


def places(value):
    """Each (container, key) in the data."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def mutated(data, rng, texts=TEXTS):
    for _ in range(rng.choice([1, 1, 2, 3])):
        found = places(data)
        (owner, key), (other, other_key) = rng.choice(found), rng.choice(found)
        match rng.choice(["drop", "empty", "retype", "alike", "alike", "swap", "rename"]):
            case "drop":
                del owner[key]
            case "empty":
                owner[key] = rng.choice([None, type(owner[key])()])
            case "retype":
                owner[key] = copy.deepcopy(rng.choice(ODD))
            case "alike":
                owner[key] = rng.choice(texts if isinstance(owner[key], str) else NUMBERS)
            case "rename" if isinstance(owner, dict):
                owner[rng.choice([*texts, str(other_key)])] = owner.pop(key)
            case _:
                owner[key], other[other_key] = copy.deepcopy(other[other_key]), copy.deepcopy(owner[key])
    return data


def survives(*arguments):
    run = flavorctl(*arguments, status=None)
    assert run.status in (0, 1), run.text
    assert run.text, "it ended without a word"
    assert all(line.isprintable() for line in run.text.split("\n"))


@pytest.fixture(autouse=True)
def _terminal(monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("FLAVORCTL_STATE_DIR", str(tmp_path / "state"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_catalog(tmp_path, seed):
    rng = random.Random(seed)
    source = rng.choice([CATALOG, rng.choice(CATALOGS)])
    data = yaml.load(source.read_text(), yaml.CSafeLoader)
    for part in data.pop("include", ()):
        data |= yaml.load((source.parent / part).read_text(), yaml.CSafeLoader)
    data["flavors"] = dict(rng.sample(sorted(data["flavors"].items()), min(4, len(data["flavors"]))))
    flavor = next(iter(data["flavors"]))
    if rng.random() < 0.15:
        (tmp_path / "folder").mkdir()
        for loop in ("loop.yaml", "folder/loop.yaml"):
            (tmp_path / loop).symlink_to("loop.yaml")
        part = {section: copy.deepcopy(value) for section, value in data.items() if section != "version"}
        (tmp_path / "part.yaml").write_text(yaml.safe_dump(mutated(part, rng)))
        data["include"] = [rng.choice(INCLUDES)]
    (tmp_path / "catalog.yaml").write_text(yaml.safe_dump(mutated(data, rng)))
    snapshot = ("--snapshot", SNAPSHOT if source == CATALOG else REPOSITORY / "examples/snapshot.json")
    survives("lint", tmp_path, "--format", rng.choice(["text", "json", "sarif", "github"]))
    survives("plan", tmp_path, *snapshot, "--prune", "--format", rng.choice(["text", "json", "markdown"]))
    others = [
        ("render", tmp_path),
        ("render", tmp_path, "--format", "shell"),
        ("matrix", tmp_path),
        ("capacity", tmp_path),
        ("explain", tmp_path, flavor),
        ("lint", tmp_path, "--diff", "--format", "json"),
        ("migrate", tmp_path, "--to", "traits", "--stage", "expand", "--diff", "--format", "json"),
    ]
    for arguments in rng.sample(others, 2):
        survives(*arguments)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_snapshot(tmp_path, seed):
    rng = random.Random(seed)
    path = tmp_path / "snapshot.json"
    path.write_text(json.dumps(mutated(json.loads(SNAPSHOT.read_text()), rng, [*TEXTS, "\ud800"])))
    survives("plan", CATALOG, "--snapshot", path, "--prune", "--format", rng.choice(["text", "json", "markdown"]))
    command = rng.choice([("matrix", CATALOG), ("capacity", CATALOG), ("explain", CATALOG, "card")])
    survives(*command, "--snapshot", path)


@pytest.fixture(scope="module")
def saved_plans(tmp_path_factory):
    """The texts of one plan in both versions."""
    path = tmp_path_factory.mktemp("saved") / "plan.json"
    flavorctl("plan", CATALOG, "--snapshot", SNAPSHOT, "--prune", "--out", path)
    return [(STORED / "plan-1.json").read_text(), path.read_text()]


def test_a_damaged_plan_is_refused_or_can_be_judged_and_shown(tmp_path, saved_plans):
    cloud, path, shown = load_snapshot(SNAPSHOT), tmp_path / "plan.json", 0
    for seed in SEEDS:
        rng = random.Random(seed)
        for text in saved_plans * 2:
            path.write_text(json.dumps(mutated(json.loads(text), rng)))
            with suppress(FlavorctlError):
                plan, page = load_plan(path), Page(80)
                still_differing(plan, cloud)
                plan = plan if changed_since(plan, cloud) else judged_again(plan, cloud)
                plan_json(plan, [])
                write_plan(page, plan)
                assert all(line.isprintable() for line in page.text().split("\n")), f"seed {seed}"
                shown += 1
                refuse_unless_allowed(plan)
    assert 0 < shown < 4 * len(SEEDS), "some damage is harmless, and some must be refused"
