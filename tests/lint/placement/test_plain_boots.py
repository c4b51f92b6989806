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
