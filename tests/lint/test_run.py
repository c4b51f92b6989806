"""Run lint as a user does, on the policy, on ignore lists and on common faults that need no hosts."""

import pytest

from tests.driver import errors, flavorctl, lint, write_catalog


def rules(findings):
    return [found["rule"] for found in findings if found["rule"] != "not-checked"]


def test_policy(tmp_path):
    policy = r"policy: {require_node_class: true, required_specs: ['hw_rng:allowed'], name_pattern: '[a-z]\d'}"
    path = write_catalog(tmp_path, policy, "flavors: {m1x: {vcpus: 1, ram: 1, disk: 1}}")
    assert rules(errors(lint(path))) == ["name-pattern", "node-class-required", "spec-required"]


def test_ignore_holds_for_its_owner_alone_or_for_all(tmp_path):
    flavors = "flavors: {a: {vcpus: 1, ram: 1, ignore: [zero-disk]}, b: {vcpus: 1, ram: 1}}"
    [note] = [found for found in lint(write_catalog(tmp_path, flavors)) if found["rule"] == "zero-disk"]
    assert (note["severity"], note["message"][:9]) == ("note", "flavor b:") and "volume" in note["message"]
    assert "zero-disk" not in rules(lint(write_catalog(tmp_path, flavors, "policy: {ignore: [zero-disk]}")))


def test_a_file_that_cannot_be_read_cannot_be_ignored(tmp_path):
    assert rules(lint(write_catalog(tmp_path, "policy: {ignore: [unknown-field]}\nflavours: {}"))) == ["unknown-field"]


def test_warnings_fail_only_strict(tmp_path):
    path = write_catalog(tmp_path, "profiles: {spare: {}}\npolicy: {ignore: [zero-dsik]}")
    assert rules(lint(path)) == ["unused-definition", "unknown-rule"]
    assert "did you mean zero-disk?" in flavorctl("lint", path).out
    flavorctl("lint", path, "--strict", status=1)


def test_a_foreign_namespace_warns_until_it_is_declared(tmp_path):
    flavors = "flavors: {a: {vcpus: 1, ram: 1, disk: 1, extra_specs: {'billing:tier': gold}}}"
    assert "warning" in [found["severity"] for found in lint(write_catalog(tmp_path, flavors))]
    declared = "custom_keys: {'billing:tier': {values: [gold]}}"
    flavorctl("lint", write_catalog(tmp_path, flavors, declared), "--strict")
    assert "gold" in errors(lint(write_catalog(tmp_path, flavors.replace("gold", "glod"), declared)))[0]["suggestion"]


@pytest.mark.parametrize(
    ("sizes", "specs", "severity", "words"),
    [
        ("vcpus: 1, ram: 1", "'resources:VCPUS': 0", "error", "resources:VCPU"),
        ("vcpus: 1, ram: 1", "'x:pool': a, 'x:Pool': b", "error", "MySQL"),
        ("vcpus: 1, ram: 188415", "'hw:mem_page_size': 2048", "error", "188416"),
        ("vcpus: 1, ram: 1024", "'hw:mem_page_size': 1G", "error", "1GB"),
        ("vcpus: 2, ram: 1", "'hw:cpu_thread_policy': require", "error", "dedicated"),
        ("vcpus: 24, ram: 1", "'hw:cpu_cores': 48", "warning", "topology"),
    ],
)
def test_faults_in_specs_reach_the_user(tmp_path, sizes, specs, severity, words):
    findings = lint(write_catalog(tmp_path, f"flavors: {{a: {{{sizes}, disk: 1, extra_specs: {{{specs}}}}}}}"))
    assert any(f["severity"] == severity and words in f["message"] + f["suggestion"] for f in findings), findings


def test_a_dead_key_warns_and_a_removed_filter_is_an_error(tmp_path):
    filters = "ComputeFilter, ServerGroupAntiAffinityFilter, ServerGroupAffinityFilter, AggregateCoreFilter"
    cloud = f"cloud: {{scheduler: {{enabled_filters: [{filters}]}}}}"
    findings = lint(write_catalog(tmp_path, cloud, "aggregates: {a: {metadata: {cpu_allocation_ratio: 4}}}"))
    assert [(found["severity"], found["line"]) for found in findings] == [("error", 2), ("warning", 3)]


def test_control_characters_in_names_do_not_reach_the_terminal(tmp_path):
    out = flavorctl("lint", write_catalog(tmp_path, r'flavors: {"a\e[2J\nb": {vcpus: 1, ram: 1}}'), status=1).out
    assert "\x1b" not in out and r"flavor a\x1b[2J\nb:" in out
