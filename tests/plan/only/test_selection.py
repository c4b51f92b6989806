"""What `--only` takes, what it leaves out, and which errors stop it."""

import pytest

from tests.builders.pipeline_runs import plan_on
from tests.builders.plans import classes, cloud_of
from tests.driver import LAB_CLOUD, flavorctl

SIZES = "vcpus: 1, ram: 512, disk: 1"


def flavors(**fields):
    entries = {"small": "node_class: general", "big": "node_class: gpu", "plain": "", **fields}
    return "flavors:\n" + "".join(
        f"  {name}: {{{SIZES}, {more}}}\n" for name, more in entries.items() if more is not None
    )


@pytest.fixture
def cloud(tmp_path):
    return cloud_of(tmp_path, LAB_CLOUD, classes(), flavors(), hosts=("h1", "h2", "h3", "h4", "h5"))


def changed(folder, cloud, parts, *arguments):
    plan = plan_on(folder, cloud, parts, "--format=json", *arguments).json
    return {change["name"]: change for change in plan["changes"]}


@pytest.mark.parametrize("words", ["--only a1 --only a2", "--only a1 a2", "--only=a1 a2 --strict", "--only a*"])
def test_names_are_given_in_any_form(tmp_path, cloud, words):
    after = [classes(), flavors(a1="", a2="", b=""), "quotas: [{project: web, cores: 7}]"]
    assert changed(tmp_path, cloud, after, *words.split()).keys() == {"a1", "a2"}
    assert "--only leaves out 2 changes" in plan_on(tmp_path, cloud, after, *words.split()).out


@pytest.mark.parametrize(
    ("name", "fix"),
    [("smal", "did you mean small?"), ("plain", "add --prune"), ("m1", "'m1.*'"), ("z*", "name one of")],
)
def test_a_name_that_matches_nothing_is_an_error(tmp_path, cloud, name, fix):
    after = [classes(), flavors(plain=None, **{"m1.a": ""})]
    assert fix in plan_on(tmp_path, cloud, after, "--only", "big", name, status=1).err


@pytest.mark.parametrize(
    "words", ["plan . a", "plan --undo r --only a", "apply --plan p --only a", "plan --only a b ."]
)
def test_wrong_usage(words):
    assert "Usage:" in flavorctl(*words.split(), status=2).err


def test_a_flavor_takes_its_class_and_a_host_leaves_its_old_class_and_zone(tmp_path):
    zones = "aggregates: {r1: {availability_zone: az1, hosts: [%s]}, other: {hosts: [%s]}}"
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), zones % ("h1, h2", "h1"), flavors())
    more = "node_classes: {general: {hosts: [h1]}, gpu: {hosts: [h3]}, new: {hosts: [h2], availability_zone: az2}}"
    after = [more, zones % ("h1", "h1, h2"), flavors(n1="node_class: new", n2="node_class: new")]
    assert changed(tmp_path, cloud, after, "--only", "n1").keys() == {
        *("n1", "new", "general", "r1", "CUSTOM_NODE_CLASS_NEW", "h2.test")
    }


def test_an_exclusive_class_changes_just_the_specs_that_keep_other_flavors_off(tmp_path, cloud):
    after = [classes(more="exclusive: true"), flavors(plain="description: later", small="node_class: gpu")]
    changes = changed(tmp_path, cloud, after, "--only", "gpu", "--strict")
    assert changes.keys() == {"gpu", "plain"}
    assert [each["key"] for each in changes["plain"]["differences"]] == ["trait:CUSTOM_NODE_CLASS_GPU"]


def test_a_host_does_not_join_a_reserved_class_ahead_of_a_revoked_grant(tmp_path):
    before = [classes(gpu="h3", more="exclusive: true"), flavors(big="node_class: gpu, projects: [web, hr]")]
    after = [classes(more="exclusive: true"), flavors(big="node_class: gpu, projects: [web]")]
    changes = changed(tmp_path, cloud_of(tmp_path, LAB_CLOUD, *before), after, "--only", "gpu")
    assert changes["big"]["after"]["projects"] == ["web"]


def test_a_rename_is_taken_or_left_out_with_both_of_its_names(tmp_path, cloud):
    after = [classes(), flavors(small=None, little="node_class: general, renamed_from: small", new="")]
    assert changed(tmp_path, cloud, after, "--only", "new").keys() == {"new"}
    for name in ("small", "little"):
        assert changed(tmp_path, cloud, after, "--only", name).keys() == {"small", "little"}


def test_only_matching_names_are_pruned(tmp_path, cloud):
    after = [classes(), flavors(plain=None, small=None)]
    assert changed(tmp_path, cloud, after, "--prune", "--only", "p*").keys() == {"plain"}


def test_a_flavor_that_is_yet_to_be_retired_still_has_its_guard(tmp_path, cloud):
    after = [classes(gpu=""), flavors(big="node_class: gpu, retired: true")]
    assert "flavor big would be left with no host" in plan_on(tmp_path, cloud, after, "--only", "gpu", status=1).out


@pytest.mark.parametrize(
    ("parts", "at_fault"),
    [
        ([classes(gpu="h3, h4, gone"), flavors(new="node_class: general")], "gpu"),
        ([classes(), flavors(new="", big="node_class: gpu, projects: [nobody]")], "big"),
        ([classes(), flavors(new="", big="node_class: gpu, extra_specs: {'hw:cpu_policy': wrong}")], "big"),
        ([classes(), flavors(new="", other="extra_specs: {'trait:HW_CPU_X86_AVX2': required}")], "other"),
    ],
)
def test_an_error_stops_only_a_selection_that_has_its_object(tmp_path, cloud, parts, at_fault):
    plan_on(tmp_path, cloud, parts, status=1)
    assert changed(tmp_path, cloud, parts, "--strict", "--only", "new").keys() == {"new"}
    assert "Nothing can be applied" in plan_on(tmp_path, cloud, parts, "--only", "new", at_fault, status=1).out
