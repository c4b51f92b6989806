import pytest

from tests.builders.lint_cases import HARDWARE, classes, flavors, found, only, scheduler, spec

IMAGES = "ImagePropertiesFilter"
ZONES = classes("availability_zone: town", "availability_zone: annex")
BY_CAPABILITY = ("capabilities: {cpu_info: {arch: x86_64}}", "capabilities: {cpu_info: {arch: aarch64}}")
BY_TRAIT = ("traits: [HW_ARCH_X86_64]", "traits: [HW_ARCH_AARCH64]")


@pytest.mark.parametrize("pin", ["node_class: gpu", spec("trait:CUSTOM_NODE_CLASS_GPU", "required")])
def test_a_default_zone_that_leaves_no_host_is_named_with_the_zones_that_work(tmp_path, pin):
    both = flavors(m="node_class: general", g=pin, anywhere="node_class: [general, gpu]")
    (warning,) = found(tmp_path, scheduler(default_schedule_zone="town"), ZONES, both)
    assert (warning.rule, warning.severity, warning.subject) == ("no-host-by-default", "warning", ("flavor", "g"))
    assert "default_schedule_zone sends it to town" in warning.message
    assert "(annex)" in warning.suggestion
    assert found(tmp_path, scheduler(), ZONES, both) == []


def test_a_default_zone_whose_hosts_are_not_listed_may_have_the_flavors_hosts(tmp_path):
    parts = (scheduler(default_schedule_zone="town"), classes(gpu="availability_zone: annex"))
    zone = "aggregates: {town: {availability_zone: town}}"
    assert found(tmp_path, *parts, zone, flavors(m="node_class: [general, gpu]")) == []


def two_classes(intel, arm):
    hardware = HARDWARE.removesuffix("}")
    return f"node_classes: {{intel: {{hosts: [h1], {hardware}, {intel}}}}}, arm: {{hosts: [h2], {hardware}, {arm}}}}}}}"


@pytest.mark.parametrize("hardware", [BY_CAPABILITY, BY_TRAIT])
def test_a_flavor_on_two_architectures_needs_something_to_choose(tmp_path, hardware):
    hosts, both = two_classes(*hardware), flavors(f="node_class: [intel, arm]")
    warning = only(found(tmp_path, scheduler(IMAGES), hosts, both), "warning", "several-architectures")
    assert "aarch64, x86_64" in warning.message
    assert found(tmp_path, scheduler(IMAGES), hosts, flavors(i="node_class: intel", a="node_class: arm")) == []
    assert found(tmp_path, scheduler(IMAGES, image_properties_default_architecture="x86_64"), hosts, both) == []
    findings = found(tmp_path, scheduler(image_properties_default_architecture="x86_64"), hosts, both)
    assert any(one.rule == "several-architectures" and IMAGES in one.suggestion for one in findings)


def test_a_default_architecture_that_the_flavors_hosts_lack(tmp_path):
    config = scheduler(IMAGES, image_properties_default_architecture="x86_64")
    findings = found(tmp_path, config, two_classes(*BY_CAPABILITY), flavors(i="node_class: intel", a="node_class: arm"))
    assert only(findings, "warning", "no-host-by-default").subject == ("flavor", "a")


def test_a_misspelt_default_zone_leaves_the_classes_of_other_zones_no_host(tmp_path):
    findings = found(tmp_path, scheduler(default_schedule_zone="twon"), ZONES, flavors(m="node_class: general", a=""))
    (warning,) = [one for one in findings if one.rule == "no-host-by-default"]
    assert warning.message.startswith("flavor m: ")
    assert warning.suggestion.startswith("did you mean default_schedule_zone: town?")


ISOLATION = "IsolatedHostsFilter"
ONE_FOR_EACH = flavors(m="node_class: general", g="node_class: gpu", anywhere="node_class: [general, gpu]")


@pytest.mark.parametrize(("images", "text"), [("[]", "isolated_images is empty"), ("[a1]", "one of isolated_images")])
def test_a_flavor_whose_hosts_are_all_isolated(tmp_path, images, text):
    config = scheduler(ISOLATION, isolated_hosts="[gpu-01, gen-01]", isolated_images=images)
    warning = only(found(tmp_path, config, classes(), ONE_FOR_EACH), "warning", "no-host-by-default")
    assert warning.subject == ("flavor", "g") and text in warning.message


@pytest.mark.parametrize(
    "config",
    [
        scheduler(isolated_hosts="[gpu-01]"),
        scheduler(ISOLATION, isolated_hosts="[gpu-01]", restrict_isolated_hosts_to_isolated_images="false"),
        scheduler(ISOLATION, isolated_hosts="[gen-01]"),
    ],
)
def test_isolated_hosts_that_leave_each_flavor_a_host(tmp_path, config):
    assert "no-host-by-default" not in [one.rule for one in found(tmp_path, config, classes(), ONE_FOR_EACH)]
