"""Entries of `ignore` lists: what each hides, and which are reported for hiding nothing."""

import pytest

from tests.builders.clouds_to_adopt import cloud_of, flavor, save
from tests.driver import flavorctl, lint, write_catalog

SIZE = "vcpus: 1, ram: 512, disk: 1"
TYPO = "{rule: misspelt-key, key: 'hw:cpu_polcy'}"
TWO_TYPOS = "extra_specs: {'hw:cpu_polcy': shared, 'hw:cpu_sockts': 1}"
RELEASE = "cloud: {release: '2026.2', scheduler: {}}"


def messages(path, rule, *arguments):
    return [found["message"] for found in lint(path, *arguments) if found["rule"] == rule]


def unused(path, *arguments):
    return messages(path, "unused-ignore", *arguments)


@pytest.mark.parametrize(
    "text",
    [
        f"flavors: {{a: {{{SIZE}, {TWO_TYPOS}, ignore: [{TYPO}]}}}}",
        f"flavors: {{a: {{{SIZE}, {TWO_TYPOS}}}}}\npolicy: {{ignore: [{TYPO}]}}",
        f"flavors: {{a: {{{SIZE}, {TWO_TYPOS}, profiles: [p]}}}}\nprofiles: {{p: {{ignore: [{TYPO}]}}}}",
        f"profiles: {{p: {{{TWO_TYPOS}, ignore: [{TYPO}]}}}}",
    ],
    ids=["flavor", "policy", "profile", "unused profile"],
)
def test_an_entry_with_a_key_hides_the_finding_about_that_key_alone(tmp_path, text):
    path = write_catalog(tmp_path, text)
    [message] = messages(path, "misspelt-key")
    assert "hw:cpu_sockts" in message and not unused(path)


@pytest.mark.parametrize(
    "entry",
    ["{rule: misspelt-key}", "{key: a}", "{}", "[a]", "{rule: [a], key: {b: c}}", "{rule: misspelt-key, key: }"],
)
def test_a_malformed_entry_is_an_error_and_hides_nothing(tmp_path, entry):
    path = write_catalog(tmp_path, f"flavors: {{a: {{{SIZE}, {TWO_TYPOS}, ignore: [{entry}]}}}}")
    assert {found["rule"] for found in lint(path)} & {"missing-field", "invalid-field"}
    assert len(messages(path, "misspelt-key")) == 2


def test_a_misspelt_rule_is_reported_once(tmp_path):
    path = write_catalog(tmp_path, "policy: {ignore: [{rule: mispelt-key, key: a}]}")
    assert [found["rule"] for found in lint(path)] == ["unknown-rule"]


@pytest.mark.parametrize("entry", [TYPO, "misspelt-key", "unknown-field"])
@pytest.mark.parametrize(
    "owner", ["flavors: {{a: {{vcpus: 1, ram: 1, {}}}}}", "aggregates: {{a: {{{}}}}}", "policy: {{{}}}"]
)
def test_an_entry_that_hides_nothing_is_reported(tmp_path, owner, entry):
    assert len(unused(write_catalog(tmp_path, owner.format(f"ignore: [{entry}]")))) == 1


def test_the_report_can_itself_be_ignored(tmp_path):
    assert lint(write_catalog(tmp_path, "policy: {ignore: [zero-disk, unused-ignore]}")) == []


def test_a_profiles_entry_is_used_if_one_of_its_flavors_needs_it(tmp_path):
    profile = "profiles: {p: {vcpus: 1, ram: 512, ignore: [zero-disk]}}"
    flavors = "flavors: {{a: {{profiles: [p], disk: {}}}, b: {{profiles: [p], disk: 1}}}}"
    assert not unused(write_catalog(tmp_path, profile, flavors.format(0)))
    assert len(unused(write_catalog(tmp_path, profile, flavors.format(1)))) == 1


def test_an_entry_about_hosts_is_judged_only_with_a_cloud(tmp_path):
    snapshot = save(tmp_path, cloud_of())
    flavors = "flavors: {{a: {{vcpus: 1, ram: {}, disk: 1, ignore: [no-host]}}}}"
    for ram, reported in (("9TiB", 0), ("1GiB", 1)):
        path = write_catalog(tmp_path, RELEASE, flavors.format(ram))
        assert (unused(path), len(unused(path, "--snapshot", snapshot))) == ([], reported)
    plan = flavorctl("plan", path, "--snapshot", snapshot, "--format", "json").json
    assert [found["rule"] for found in plan["findings"]] == ["unused-ignore"]


def test_an_entry_that_only_a_lint_without_a_cloud_needs_is_kept(tmp_path):
    path = write_catalog(
        tmp_path,
        RELEASE,
        "node_classes: {general: {hosts: [gen-01], ignore: [placement-unknown]}}",
        f"flavors: {{a: {{{SIZE}, node_class: general}}}}",
    )
    assert not unused(path, "--snapshot", save(tmp_path, cloud_of()))


def test_an_entry_that_only_a_plan_without_prune_needs_is_kept(tmp_path):
    path = write_catalog(
        tmp_path,
        RELEASE,
        "node_classes: {gpu: {hosts: [gpu-01], exclusive: true, ignore: [exclusive-reached-by-unmanaged]}}",
    )
    snapshot = save(tmp_path, cloud_of(flavor("foreign")))
    plan = flavorctl("plan", path, "--snapshot", snapshot, "--prune", "--format", "json").json
    assert "unused-ignore" not in [found["rule"] for found in plan["findings"]]
    assert unused(path, "--snapshot", save(tmp_path, cloud_of()))


def test_an_entry_that_another_release_of_the_cloud_may_need_is_kept(tmp_path):
    flavors = f"flavors: {{a: {{{SIZE}, extra_specs: {{'hw:sound_model': ac97}}, ignore: [unavailable-key]}}}}"
    assert not unused(write_catalog(tmp_path, flavors))
    assert not unused(write_catalog(tmp_path, "cloud: {release: yoga}", flavors), "--release", "2026.2")
    assert unused(write_catalog(tmp_path, RELEASE, flavors))


def test_an_entry_in_a_file_that_another_catalog_includes_is_kept(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "region").mkdir()
    (tmp_path / "flavors.yaml").write_text(f"flavors: {{a: {{{SIZE}, ignore: [name-pattern]}}}}")
    path = write_catalog(tmp_path, "include: [flavors.yaml]")
    assert unused(path)
    strict = write_catalog(tmp_path / "region", "include: [../flavors.yaml]", "policy: {name_pattern: 'm.*'}")
    assert not unused(path) and not unused(strict)


OTHER_CLASS = "other: {hosts: [gen-01, gen-02], pinning: aggregate, key: pool}"
# For each rule: the fields of the class x, any further class, and the fields of a flavor that has the fault.
GROUPED = {
    "exclusive-reached": ("exclusive: true, pinning: aggregate", OTHER_CLASS, "node_class: other"),
    "outside-class": ("pinning: aggregate", "", "node_class: x"),
    "unpinned-flavor": ("pinning: traits", "", "swap: 0"),
    "placement-unknown": ("pinning: traits", "", "node_class: x"),
}


@pytest.mark.parametrize("owner", ["class", "flavor"])
@pytest.mark.parametrize("rule", GROUPED)
def test_an_entry_is_used_where_a_check_reports_flavors_together(tmp_path, rule, owner):
    class_fields, other_class, fields = GROUPED[rule]
    targeting = f"own: {{{SIZE}, node_class: x}}" if rule == "unpinned-flavor" else ""
    snapshot = save(tmp_path, cloud_of())

    def rules(on_class="", on_flavor=""):
        path = write_catalog(
            tmp_path,
            "cloud: {scheduler: {enabled_filters: [AggregateInstanceExtraSpecsFilter]}}",
            f"node_classes: {{x: {{hosts: [gen-01], {class_fields}, ignore: [{on_class}]}}, {other_class}}}",
            "aggregates: {twin: {hosts: [gen-03], metadata: {node_class: x}}}",
            f"flavors: {{a: {{{SIZE}, {fields}, ignore: [{on_flavor}]}}, {targeting}}}",
        )
        return {found["rule"] for found in (*lint(path), *lint(path, "--snapshot", snapshot))}

    assert rule in rules()
    assert rules(**{f"on_{owner}": rule}).isdisjoint({rule, "unused-ignore"})


def test_a_flavor_that_ignores_no_host_in_an_empty_class_uses_its_entry(tmp_path):
    flavors = f"flavors: {{a: {{{SIZE}, node_class: x, ignore: [no-host]}}}}"
    path = write_catalog(tmp_path, RELEASE, "node_classes: {x: {hosts: []}}", flavors)
    assert lint(path, "--snapshot", save(tmp_path, cloud_of())) == []
