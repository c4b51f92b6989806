"""A guard's flag waives lint's error only for the flavors that the guard names."""

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from tests.builders.plans import cloud_of
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

NOWHERE = "extra_specs: {'trait:HW_CPU_X86_AVX2': required}"
LET_IN = "extra_specs: {'trait:CUSTOM_NODE_CLASS_GPU': required}"
CLASSES = "node_classes: {gpu: {hosts: [h1], exclusive: true}, a: {hosts: [%s]}, b: {hosts: [%s]}}"


def flavors(**fields):
    return "flavors:\n" + "".join(
        f"  {name}: {{vcpus: 1, ram: 512, disk: 1, {more}}}\n" for name, more in fields.items()
    )


def plan_errors(tmp_path, before, after, flag):
    """The messages of the errors that remain with the flag, which a guard must have asked for."""
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud_of(tmp_path, LAB_CLOUD, *before)))
    path = write_catalog(tmp_path, LAB_CLOUD, *after)
    arguments = ("plan", path, "--snapshot", tmp_path / "cloud.json", "--format", "json")
    assert flag in {guard["flag"] for guard in flavorctl(*arguments, status=1).json["guards"]}
    run = flavorctl(*arguments, flag, status=None)
    errors = [found["message"] for found in run.json["findings"] if found["severity"] == "error"]
    assert run.status == bool(errors)
    return errors


@pytest.mark.parametrize(("flag", "spec"), [("--allow-no-host", NOWHERE), ("--allow-exclusive", LET_IN)])
def test_a_flavor_that_had_the_fault_before_is_not_waived(tmp_path, flag, spec):
    classes = CLASSES % ("h2", "h3")
    assert not plan_errors(tmp_path, (classes, flavors(changed="")), (classes, flavors(changed=spec)), flag)
    before, after = flavors(changed="", faulty=spec), flavors(changed=spec, faulty=spec)
    errors = plan_errors(tmp_path, (classes, before), (classes, after), flag)
    assert errors and all("faulty" in message for message in errors)


def test_a_new_flavor_with_no_host_is_not_waived(tmp_path):
    [error] = plan_errors(tmp_path, [flavors(changed="")], [flavors(changed=NOWHERE, new=NOWHERE)], "--allow-no-host")
    assert error.startswith("flavor new:")


def test_an_emptied_class_is_waived_for_the_flavors_that_lose_their_last_host(tmp_path):
    kept = {"own": "node_class: a", "shared": "node_class: [a, b]", "old": "node_class: a, retired: true"}
    before, emptied = (CLASSES % ("h2", "h3"), flavors(**kept)), CLASSES % ("", "h3")
    assert not plan_errors(tmp_path, before, (emptied, flavors(**kept)), "--allow-no-host")
    [error] = plan_errors(tmp_path, before, (emptied, flavors(**kept, new="node_class: a")), "--allow-no-host")
    assert "it has no host for new" in error
