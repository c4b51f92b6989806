"""`renamed_from`, as far as it can be judged without a lab."""

from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.plan.build import build_plan
from flavorctl.plan.removals import EarlierCatalog, removed_since
from flavorctl.plan.unfinished import Replacement, Unfinished
from tests.builders.clouds_to_adopt import save
from tests.builders.plans import after_apply, bare_cloud, classes, cloud_of, guards, plan_of
from tests.driver import catalog_of, flavorctl, write_catalog

CLASSES = classes(more="exclusive: true")
BEFORE = """
    flavors:
      g1: {node_class: gpu, id: "7", vcpus: 2, ram: 512, description: Old, projects: [web, ml]}
      m1: {node_class: general, vcpus: 1, ram: 512}
"""
AFTER = """
    flavors:
      g2: {node_class: gpu, vcpus: 4, ram: 1024, projects: [web, ml], renamed_from: g1}
      m2: {node_class: general, vcpus: 1, ram: 512, renamed_from: [m1, m0]}
"""


@pytest.fixture
def cloud(tmp_path):
    return cloud_of(tmp_path, CLASSES, BEFORE)


def actions(plan):
    return {change.name: change.action for change in plan.changes}


def test_the_old_flavor_loses_only_its_access_and_the_second_plan_is_empty(tmp_path, cloud):
    plan = plan_of(tmp_path, cloud, CLASSES, AFTER, prune=True)
    assert actions(plan) == {"g1": "update", "g2": "create", "m1": "replace", "m2": "create"}
    assert guards(plan) == [("--allow-replace", "1 flavor must be replaced: m1")]
    assert "renamed from m0, which is not there to retire" in plan.changes[-1].notes

    applied = after_apply(catalog_of(tmp_path, CLASSES, AFTER), cloud, prune=True)
    for name in ("g1", "m1"):
        assert applied.flavors[name] == replace(cloud.flavors[name], public=False, projects=frozenset())
    again = plan_of(tmp_path, applied, CLASSES, AFTER, prune=True)
    assert not (again.changes or again.unmanaged["flavors"] or again.outside_flavors or again.notes)


def test_the_new_flavors_are_complete_in_a_stage_before_the_old_ones_are_touched(tmp_path, cloud):
    stages = plan_of(tmp_path, cloud, CLASSES, AFTER).stages
    assert [{step.name for step in stage} for stage in stages] == [{"g2", "m2"}, {"g1", "m1"}]


def test_a_cloud_without_the_old_names_does_not_get_them(tmp_path):
    assert after_apply(catalog_of(tmp_path, CLASSES, AFTER), bare_cloud()).flavors.keys() == {"g2", "m2"}


def test_a_retirement_that_was_cut_short_after_its_delete_is_finished(tmp_path, cloud):
    catalog = catalog_of(tmp_path, CLASSES, AFTER)
    applied = after_apply(catalog, cloud)
    cut_short = replace(applied, flavors={name: each for name, each in applied.flavors.items() if name != "m1"})
    entries = [Replacement(cloud.flavors["m1"], applied.flavors["m1"])]
    for unfinished in (Unfinished(entries), Unfinished(flavors_in_file=entries)):
        plan, _ = build_plan(catalog, cut_short, prune=True, unfinished=unfinished)
        assert [(each.name, each.after.id, each.after.public) for each in plan.changes] == [("m1", "id-m1", False)]


def test_prune_removed_takes_an_old_name_only_once_renamed_from_is_gone_and_it_is_retired(tmp_path, cloud):
    before, after = catalog_of(tmp_path, CLASSES, BEFORE), catalog_of(tmp_path, CLASSES, AFTER)
    later = catalog_of(tmp_path, CLASSES, AFTER.replace(", renamed_from: g1", ""))
    assert removed_since(EarlierCatalog("v1", before), after, cloud)[0].flavors == set()
    assert removed_since(EarlierCatalog("v2", after), later, after_apply(after, cloud))[0].flavors == {"g1"}
    assert removed_since(EarlierCatalog("v2", after), later, cloud)[0].flavors == set()


@pytest.mark.parametrize(
    ("fields", "rule", "words"),
    [
        ('id: "7", projects: [web]', "invalid-rename", "the id 7 stays with its old name g1"),
        ("description: New", "turns-public", "it is private in the cloud as g1"),
    ],
)
def test_what_only_the_cloud_shows_stops_the_plan(tmp_path, cloud, fields, rule, words):
    path = write_catalog(tmp_path, CLASSES, f"flavors: {{g2: {{vcpus: 2, ram: 512, renamed_from: g1, {fields}}}}}")
    findings = flavorctl("plan", path, "--snapshot", save(tmp_path, cloud), "--format", "json", status=1).json
    [error] = [found for found in findings["findings"] if found["severity"] == "error"]
    assert error["rule"] == rule and words in error["message"]


def test_placeholders_are_filled_in_and_a_later_layer_wins(tmp_path):
    catalog = catalog_of(
        tmp_path,
        """
        families:
          m2:
            vcpus: 1
            ram: 512
            renamed_from: "m1.{size}{variant}"
            successor: "{family}.l{variant}"
            sizes: {s: {}, l: {successor: null, renamed_from: [7, 7, "old-{size}{variant}"]}}
            variants: {"": {}, d: {sizes: [s]}}
        overrides: {flavors: {m2.s: {renamed_from: []}}}
        """,
    )
    assert catalog.new_names == {"m1.sd": "m2.sd", "7": "m2.l", "old-l": "m2.l"}
    assert {name: each.successor for name, each in catalog.flavors.items()} == {
        "m2.s": "m2.l",
        "m2.l": None,
        "m2.sd": "m2.ld",
    }


def flavor(name, old):
    return f"{name}: {{vcpus: 1, ram: 512, renamed_from: {old}}}"


def family(old):
    return f"families: {{m2: {{vcpus: 1, ram: 512, renamed_from: {old}, sizes: {{s: {{}}, l: {{}}}}}}}}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"flavors: {{{flavor('a', 'a')}}}", "gives its own name"),
        (f"flavors: {{{flavor('a', 'A')}}}", "Nova cannot hold both"),
        (f"flavors: {{{flavor('a', 'b')}, {flavor('b', '[]')}}}", "b is still declared"),
        (f"flavors: {{{flavor('a', 'c')}, {flavor('b', 'c')}}}", "c is already the old name of a"),
        (f"flavors: {{{flavor('a', 'reservation:1')}}}", "belongs to Blazar"),
        (f"flavors: {{{flavor('a', 'amphora')}}}\nunmanaged: {{flavors: [amph*]}}", "an unmanaged pattern"),
        (f"flavors: {{{flavor('a', repr('m1.{size}'))}}}", "only for the flavors of a family"),
        (family("m1"), "several flavors get the old name m1"),
        (family(repr("m1.{sizes}")), "cannot hold {sizes}"),
        (family("{size}"), "renamed_from"),
        (family("[[a]]"), "renamed_from"),
        (family("''"), "renamed_from"),
    ],
)
def test_an_old_name_that_cannot_be_retired_is_an_error(tmp_path, text, words):
    [found] = load_catalog(write_catalog(tmp_path, text)).findings
    assert found.severity == "error" and words in found.message


def test_the_other_commands_treat_an_old_name_as_retired(tmp_path, cloud):
    path = write_catalog(tmp_path, CLASSES, AFTER)
    snapshot, text = save(tmp_path, cloud), path.read_text()
    matrix = flavorctl("matrix", path, "--snapshot", snapshot).out
    assert "retired:" in matrix and "not in the catalog" not in matrix and "all!" not in matrix
    flavorctl("import", "--into", path, "--snapshot", snapshot)
    assert (
        "old name of g2" in flavorctl("import", "--into", path, "--snapshot", snapshot, "--flavor", "g1", status=1).err
    )
    assert path.read_text() == text
    script = flavorctl("render", path, "--format", "shell").out
    assert "g2" in script and "g1" not in script


def test_diff_retires_a_declared_old_name_and_says_that_it_cannot_see_another(tmp_path):
    old = write_catalog(tmp_path, CLASSES, BEFORE).rename(tmp_path / "old.yaml")
    found = flavorctl("diff", old, write_catalog(tmp_path, CLASSES, AFTER), "--format", "json").json
    assert [change["action"] for change in found["changes"]] == ["update", "create", "replace", "create"]
    assert any("NEW has m0 in renamed_from" in note for note in found["notes"])
