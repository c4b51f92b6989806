"""One mistake is one finding, however many flavors it reaches, and no other mistake is hidden behind it.

FLAVORCTL_CAUSES=FIRST:LAST tries other seeds.
"""

import os
import random
from pathlib import Path
from typing import NamedTuple

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.causes import merged, with_consequences
from flavorctl.lint import run
from tests.driver import LAB_CLOUD, REFERENCE, REPOSITORY, errors, flavorctl, lint, write_catalog

SEEDS = range(*map(int, os.environ.get("FLAVORCTL_CAUSES", "0:16").split(":")))
SNAPSHOT = ("--snapshot", REPOSITORY / "examples/snapshot.json")
CATALOG = (Path(__file__).parent / "many_flavors.yaml").read_text()
TRAIT_TYPO = ("trait:CUSTOM_FAST_NETWORK", "trait:CUSTOM_FAST_NETWOK")


class Typo(NamedTuple):
    before: str
    word: str
    """It follows `before`, and gets the typo."""
    rule: str
    part: str
    """Two typos in one part may concern the same flavors, and lint names one reason why a flavor has no host."""
    needs_cloud: bool = False
    keeps_hosts_unchecked: bool = False


TYPOS = [
    Typo("      hw_rng:", "allowed", "misspelt-key", "base"),
    Typo("hw:cpu_policy: ", "shared", "invalid-value", "m1"),
    Typo("trait:CUSTOM_FAST_", "NETWORK", "no-host", "m1"),
    Typo("specs:storage: ", "replicated", "no-host", "m1"),
    Typo("extra_specs:", "storage", "no-host", "m1"),
    Typo("    node_class: ", "general", "undefined-name", "m1"),
    Typo("profiles: [base, ", "shared", "undefined-name", "m1"),
    Typo("  shared:\n    ", "node_class", "unknown-field", "m1"),
    Typo('hosts: ["gen-[01-03]", ', "himem", "unknown-host", "hosts", needs_cloud=True),
    Typo("trait:STORAGE_", "DISK_SSD", "unknown-trait", "i1"),
    Typo("  hw:watchdog_action: ", "reset", "invalid-value", "i1"),
    Typo("resources:CUSTOM_", "MIG_1G", "no-host", "g1"),
    Typo("    access_lists: [", "researchers", "undefined-name", "g1"),
    Typo("access_lists: [databases]\n    disk: 40\n    ", "sizes", "unknown-field", "r1"),
    Typo("{node_class: himem, extra_specs: {hw:", "cpu_sockets", "misspelt-key", "r1"),
    Typo("      - NUMA", "Topology", "unknown-filter", "scheduler"),
    Typo("databases: [", "finance", "unknown-project", "r1", needs_cloud=True),
    Typo("only: [", "researchers", "assertion-matches-nothing", "g1"),
    Typo('"m1.*", zone: ', "zone-east", "assertion-matches-nothing", "zones"),
    Typo('required_specs: ["hw_rng:', "allowed", "spec-required", "base"),
    Typo("{project: finance, ", "can_boot", "unknown-field", "assertions", keeps_hosts_unchecked=True),
]
# Lint judges no assertion while a flavor cannot be read.
CAN_KEEP_FROM_BEING_CHECKED = {
    "undefined-name": {"assertion-matches-nothing"},
    "unknown-field": {"assertion-matches-nothing"},
}


def with_typo(text, typo, rng):
    """Return the text with a letter dropped or doubled, and the number of that line."""
    start = text.index(typo.before + typo.word) + len(typo.before)
    at = start + rng.choice([index for index, letter in enumerate(typo.word) if index and letter.isalpha()])
    return text[:at] + text[at] * rng.choice([0, 2]) + text[at + 1 :], text.count("\n", 0, at) + 1


def saved(folder, text):
    (folder / "catalog.yaml").write_text(text)
    return folder / "catalog.yaml"


def changed(folder, *replacements):
    text = CATALOG
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    return saved(folder, text)


def reference_with(folder, old, new):
    for name in ("catalog.yaml", "flavors.yaml"):
        (folder / name).write_text((REFERENCE / name).read_text().replace(old, new))
    return folder


def rules(findings):
    return [found["rule"] for found in findings if found["severity"] != "note"]


def pasted(folder, specs):
    """27 flavors that each have the specs on their own line, as after an import."""
    flavors = (f"  f{n:02}: {{vcpus: {n + 1}, ram: 1GiB, disk: 10, {specs}}}" for n in range(27))
    classes = "node_classes: {general: {hosts: [gen-01], hardware: {vcpus: 64, ram: 256GiB, disk: 2000}}}"
    return write_catalog(folder, LAB_CLOUD, classes, "flavors:\n" + "\n".join(flavors))


def test_the_catalog_itself_has_no_fault(tmp_path):
    assert rules(lint(changed(tmp_path))) == rules(lint(changed(tmp_path), *SNAPSHOT)) == []


@pytest.mark.parametrize("typo", TYPOS, ids=lambda typo: f"{typo.rule}-{typo.word}")
def test_one_typo_is_one_finding_on_its_line(tmp_path, typo):
    for seed in SEEDS[::16]:
        rng = random.Random(f"{seed}{typo.word}")
        text, line = with_typo(CATALOG, typo, rng)
        findings = lint(saved(tmp_path, text), *SNAPSHOT * (typo.needs_cloud or rng.random() < 0.5))
        assert [(each["rule"], each["line"]) for each in findings if each["severity"] != "note"] == [(typo.rule, line)]


@pytest.mark.parametrize("seed", SEEDS)
def test_two_independent_typos_are_both_found_and_nothing_else(tmp_path, seed):
    rng = random.Random(seed)
    first, second = rng.choice(
        [
            (one, other)
            for one in TYPOS
            for other in TYPOS
            if one.part < other.part
            and not (one.keeps_hosts_unchecked or other.keeps_hosts_unchecked)
            and other.rule not in CAN_KEEP_FROM_BEING_CHECKED.get(one.rule, ())
            and one.rule not in CAN_KEEP_FROM_BEING_CHECKED.get(other.rule, ())
        ]
    )
    text, first_line = with_typo(CATALOG, first, rng)
    text, second_line = with_typo(text, second, rng)
    findings = lint(saved(tmp_path, text), *SNAPSHOT * (first.needs_cloud or second.needs_cloud or seed % 2))
    found = sorted((each["rule"], each["line"]) for each in errors(findings))
    assert found == sorted([(first.rule, first_line), (second.rule, second_line)])


def test_a_typo_in_a_profile_names_the_count_and_locates_every_flavor(tmp_path):
    path = changed(tmp_path, TRAIT_TYPO)
    [found] = errors(lint(path))
    assert found["message"].startswith("27 flavors (m1.2xlarge, m1.2xlarge.disk, m1.2xlarge.swap and 24 more): ")
    assert found["suggestion"] == "did you mean trait:CUSTOM_FAST_NETWORK?"
    assert len({each["name"] for each in found["affected"]}) == 27
    assert all(each["source"].lstrip().startswith(each["name"].split(".")[1]) for each in found["affected"])
    [consequence] = found["consequences"]
    assert (consequence["rule"], len(consequence["affected"])) == ("assertion-broken", 27)
    assert "assertion-broken" not in flavorctl("lint", path, status=1).out
    assert "this follows from no-host" in flavorctl("lint", path, "--all", status=1).out


@pytest.mark.parametrize("command", [("lint",), ("lint", *SNAPSHOT), ("plan", *SNAPSHOT), ("check", *SNAPSHOT)])
def test_a_misspelt_key_in_a_profile_takes_one_screen_and_ends_with_the_error(tmp_path, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(changed(tmp_path, ("hw_rng:allowed: true", "hw_rng:alowed: true")).parent)
    lines = flavorctl(*command, ".", status=1).out.splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 80
    headings = [line.partition(": ")[2] for line in lines if line.startswith("catalog.yaml:") and line.endswith("]")]
    assert headings[-1] == "error [misspelt-key]" and all(each.startswith("note") for each in headings[:-1])
    assert any(line.endswith("flavorctl rules misspelt-key") for line in lines[-4:])


@pytest.mark.parametrize(
    "specs",
    [
        "node_class: general, extra_specs: {hw:cpu_polcy: shared}",
        "node_class: general, extra_specs: {trait:CUSTOM_NOWHERE: required}",
        "node_class: generl",
        "node_clas: general",
    ],
)
def test_a_pasted_typo_is_one_finding_that_locates_every_line(tmp_path, specs):
    path = pasted(tmp_path, specs)
    [found] = lint(path)
    lines = [number + 1 for number, line in enumerate(path.read_text().splitlines()) if specs in line]
    assert [each["line"] for each in found["occurrences"]] == [each["line"] for each in found["affected"]] == lines
    assert found["message"].startswith("27 flavors (f00, f01, f02 and 24 more): ")
    [result] = flavorctl("lint", path, "--format", "sarif", status=1).json["runs"][0]["results"]
    places = (*result["locations"], *result["relatedLocations"])
    assert {each["physicalLocation"]["region"]["startLine"] for each in places} >= set(lines)
    for output_format in ("text", "github"):
        text = flavorctl("lint", path, "--format", output_format, status=1).out
        assert f"also on lines {', '.join(map(str, lines[1:]))}" in text


def test_fix_corrects_every_line_of_a_pasted_typo(tmp_path):
    path = pasted(tmp_path, "node_class: general, extra_specs: {hw:cpu_polcy: shared}")
    flavorctl("lint", path, "--fix")
    assert path.read_text().count("hw:cpu_policy") == 27


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ('hosts: ["gen-[01-03]"]', "hosts: []", "empty-class"),
        ('hosts: ["gpu-[01-02]"]', "hosts: [elsewhere]", "unknown-host"),
        ('hosts: ["gpu-[01-02]"]', 'select: {name: "gpx-*", count: 2}', "selector-count"),
        ("      - AggregateInstanceExtraSpecsFilter\n", "", "filter-off"),
        ("      - AggregateMultiTenancyIsolation\n", "", "filter-off"),
        ("disk: 20\n", "disk: 20000\n", "no-host"),
        ("node_class: general", "node_class: zzz", "undefined-name"),
        ("hw:cpu_policy: shared", "hw:numa_nodes: 64", "numa-layout"),
        ("researchers: [ml-research, analytics]", "researchers: ml-research", "invalid-field"),
        ("pinning: traits", "pinning: [traits]", "invalid-field"),
        ("version: 1", "versin: 1", "unknown-field"),
        ("policy:\n", "policy:\n  name_pattern: x\n", "name-pattern"),
    ],
)
def test_a_mistake_that_is_no_typo_is_one_finding_too(tmp_path, old, new, rule):
    assert [found["rule"] for found in lint(changed(tmp_path, (old, new)), *SNAPSHOT)] == [rule]


def test_a_misspelt_range_is_corrected_as_a_whole(tmp_path):
    [found] = lint(changed(tmp_path, ('["gen-[01-03]"]', '["ge-[01-03]"]')), *SNAPSHOT)
    assert found["suggestion"].startswith("did you mean gen-[01-03]?")


def test_a_typo_in_a_definition_is_pointed_at(tmp_path):
    [found] = lint(changed(tmp_path, ("  base:", "  basse:")), *SNAPSHOT)
    assert len(found["occurrences"]) == 6 and [each["source"] for each in found["related"]] == ["  basse:"]


def test_a_misspelt_list_in_only_is_one_finding_of_check_too(tmp_path):
    path = reference_with(tmp_path, "only: [ml]", "only: [mll]")
    result = flavorctl("check", path, *SNAPSHOT, "--format", "json", status=1).json
    assert result["changes"] and rules(errors(result["findings"])) == ["assertion-matches-nothing"]


@pytest.mark.parametrize("cause", [TRAIT_TYPO, ("disk: 20\n", "disk: 20000\n")])
def test_an_assertion_that_is_broken_for_a_second_reason_is_shown(tmp_path, cause):
    reserved = ('hosts: ["gen-[01-03]"]\n', 'hosts: ["gen-[01-03]"]\n    projects: [web]\n')
    assert rules(errors(lint(changed(tmp_path, cause, reserved), *SNAPSHOT))) == ["no-host", "assertion-broken"]


def test_a_harmless_typo_does_not_hide_that_a_flavor_is_too_large(tmp_path):
    path = changed(tmp_path, ("hw_rng:allowed: true", "hw_rng:alowed: true"), ("ram: 64GiB", "ram: 640GiB"))
    assert rules(lint(path)) == ["misspelt-key", "no-host"]


def test_ignoring_the_cause_shows_its_consequence(tmp_path):
    path = changed(tmp_path, TRAIT_TYPO, ("policy:\n", "policy:\n  ignore: [no-host]\n"))
    assert rules(errors(lint(path, *SNAPSHOT))) == ["assertion-broken"]


def test_waiving_the_cause_shows_its_consequence(tmp_path):
    path = reference_with(tmp_path, "  m1:\n", "  m1:\n    extra_specs: {trait:CUSTOM_NOWHERE: required}\n")
    assert rules(errors(flavorctl("plan", path, *SNAPSHOT, "--format", "json", status=1).json["findings"])) == [
        "no-host"
    ]
    plan = flavorctl("plan", path, *SNAPSHOT, "--allow-no-host", "--format", "json", status=1).json
    assert ("no-host", "warning") in {(found["rule"], found["severity"]) for found in plan["findings"]}
    assert "assertion-broken" in rules(errors(plan["findings"]))


def test_what_decides_still_gets_a_finding_for_each_flavor(tmp_path):
    catalog = load_catalog(changed(tmp_path, TRAIT_TYPO))
    findings = run.lint(catalog)
    assert [found.rule for found in findings].count("assertion-broken") == 27
    assert {found.rule for found in with_consequences(merged(findings))} == {found.rule for found in findings}


def test_a_cause_in_one_catalog_hides_nothing_in_another(tmp_path):
    (tmp_path / "part.yaml").write_text(
        CATALOG.replace("version: 1\n", "").replace(*TRAIT_TYPO).partition("overrides:")[0]
    )
    assertion = 'assertions: [{project: web, can_boot: "m1.*"}]'
    (tmp_path / "one.yaml").write_text("version: 1\ninclude: [part.yaml]\n")
    (tmp_path / "two.yaml").write_text(f"version: 1\ninclude: [part.yaml]\npolicy: {{ignore: [no-host]}}\n{assertion}")
    assert sorted(rules(lint(tmp_path / "one.yaml", tmp_path / "two.yaml"))) == ["assertion-broken", "no-host"]


def test_classes_without_hardware_are_one_finding(tmp_path):
    classes = "node_classes: {a: {hosts: [h1], aggregate: first}, b: {hosts: [h2]}}"
    flavors = (
        "flavors: {x: {vcpus: 1, ram: 1GiB, disk: 1, node_class: a}, y: {vcpus: 1, ram: 1GiB, disk: 1, node_class: b}}"
    )
    [found] = lint(write_catalog(tmp_path, classes, flavors))
    assert found["rule"] == "placement-unknown" and found["message"].startswith("node classes a, b: ")
    assert sorted(each["name"] for each in found["affected"]) == ["a", "b", "x", "y"]


def test_a_plan_keeps_a_lasting_note_short(tmp_path):
    path = changed(
        tmp_path, ("hosts: [himem-01, himem-02]", "hosts: [himem-01, himem-02, himem-09]\n    absent: [himem-09]")
    )
    assert "absent: [himem-09]" in flavorctl("lint", path, *SNAPSHOT).out
    text = flavorctl("plan", path, *SNAPSHOT).out
    assert "node class himem: the cloud lacks himem-09" in text and "absent: [himem-09]" not in text


def test_the_metric_of_a_rule_counts_its_findings_that_are_consequences(tmp_path):
    path = reference_with(tmp_path, "only: [ml]", "only: [mll]")
    lines = flavorctl("check", path, *SNAPSHOT, "--format", "prometheus", status=1).out.splitlines()
    assert [line.split()[-1] for line in lines if 'rule="assertion-broken"' in line] == ["1"]


def test_a_filter_that_two_catalogs_lack_is_located_in_each(tmp_path):
    cloud, _, rest = CATALOG.replace("      - AggregateMultiTenancyIsolation\n", "").partition("x-watchdog:")
    (tmp_path / "part.yaml").write_text("x-watchdog:" + rest.partition("overrides:")[0])
    roots = [tmp_path / "one.yaml", tmp_path / "two.yaml"]
    for root in roots:
        root.write_text(f"{cloud}include: [part.yaml]\n")
    [found] = errors(lint(*roots))
    assert {Path(each["file"]).name for each in found["occurrences"]} == {"part.yaml", "one.yaml", "two.yaml"}
    for root in roots:  # With no line in common, they are two causes.
        root.write_text(CATALOG.replace("      - AggregateMultiTenancyIsolation\n", ""))
    assert [Path(each["file"]).name for each in errors(lint(*roots))] == ["one.yaml", "two.yaml"]


def test_what_a_finding_gives_an_example_of_is_there_in_full(tmp_path):
    path = changed(tmp_path, ("hw:cpu_policy: shared", "hw:numa_nodes: 64"))
    [found] = errors(lint(path))
    assert "as an example" in found["message"]
    assert all(each["message"].startswith(f"flavor {each['name']}: ") for each in found["affected"])
    assert "flavor m1.tiny.swap: " in flavorctl("lint", path, "--all", status=1).out


def test_a_misspelt_ignore_entry_does_not_hide_the_fault(tmp_path):
    path = changed(tmp_path, ("ram: 64GiB", "ram: 640GiB"), ("policy:\n", "policy:\n  ignore: [no-hots]\n"))
    assert sorted(rules(lint(path))) == ["no-host", "unknown-rule"]


def test_a_misspelt_class_in_the_hardware_is_one_finding(tmp_path):
    [found] = lint(changed(tmp_path, ("{CUSTOM_MIG_1G_5GB: 7", "{CUSTOM_MIG_1G_5G: 7")), *SNAPSHOT)
    assert "of CUSTOM_MIG_1G_5G, but the cloud reports 2 x 7 of CUSTOM_MIG_1G_5GB" in found["message"]


@pytest.mark.parametrize(
    ("old", "new", "fix"),
    [
        ("count: 2", "count: 0", "write a whole number that is at least 1 and at most 256"),
        ("ram: 64GiB", "ram: lots", "write a size such as 2GiB, or a whole number"),
        ("pinning: traits", "pinning: trait", "did you mean traits?"),
    ],
)
def test_the_fix_for_a_wrong_value_says_what_to_write(tmp_path, old, new, fix):
    assert [found["suggestion"] for found in errors(lint(changed(tmp_path, (old, new))))] == [fix]


def test_only_reports_a_typo_in_the_selection_and_blames_no_hardware(tmp_path):
    path = changed(tmp_path, TRAIT_TYPO)
    findings = flavorctl("plan", path, *SNAPSHOT, "--only", "m1.small", "--format", "json", status=1).json["findings"]
    assert "no-host" in rules(errors(findings)) and "hardware-differs" not in rules(findings)
