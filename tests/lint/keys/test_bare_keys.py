import pytest

from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.nova.releases import DEFAULT_RELEASE
from tests.builders.lint_cases import FILTER, classes, flavors, found, scheduler, specs


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [
        ("resources", "CUSTOM_BIG=2", "resources:CUSTOM_BIG: 2"),
        ("resources", "CUSTOM_BIG:2", "resources:CUSTOM_BIG: 2"),
        ("resources:", "vgpu = 1", "resources:VGPU: 1"),
        ("resource", "CUSTOM_BIG", "resources:CUSTOM_BIG: 1"),
        ("resources_a", "VCPU=0,DISK_GB=0", "resources_a:VCPU: 0 and resources_a:DISK_GB: 0"),
        ("trait1", "CUSTOM_X=forbidden", "trait1:CUSTOM_X: forbidden"),
        ("traits", "CUSTOM_X, HW_CPU_X86_AVX2", "trait:CUSTOM_X: required and trait:HW_CPU_X86_AVX2: required"),
        ("hw", "cpu_policy=dedicated", "hw:cpu_policy: dedicated"),
        ("hw", "cpu_realtime_mask:0,1", "hw:cpu_realtime_mask: 0,1"),
        ("quota", "cpu_shares: 20", "quota:cpu_shares: 20"),
        ("capabilities", "cpu_info:arch:x86_64", "capabilities:cpu_info:arch: x86_64"),
        ("capabilities", "boot_mode:uefi", "capabilities:boot_mode: uefi"),
        ("pci_passthrough", "alias=a100:1,nic:2", "pci_passthrough:alias: a100:1,nic:2"),
        ("aggregate_instance_extra_specs", "ssd=true", "aggregate_instance_extra_specs:ssd: true"),
    ],
)
def test_a_name_in_the_value_is_an_error(key, value, meant):
    (problem,) = check_specs({key: value}, DEFAULT_RELEASE)
    assert (problem.rule.id, problem.suggestion, problem.replacement) == ("misspelt-key", f"write {meant}", None)


@pytest.mark.parametrize(
    ("key", "value"),
    [("os", "linux"), ("hw", "gen:9"), ("resource", "vgpu"), ("resource_class", "CUSTOM_X"), ("CUSTOM_X", "true")],
)
def test_a_label_stays_a_label(key, value):
    assert [problem.rule.id for problem in check_specs({key: value}, DEFAULT_RELEASE)] == ["bare-key"]


@pytest.mark.parametrize(
    ("key", "value", "severity", "meant"),
    [
        ("resources", "CUSTOM_BIG=2", "error", "resources:CUSTOM_BIG: 2"),
        ("CUSTOM_IRON_SMALL", "1", "error", "resources:CUSTOM_IRON_SMALL"),
        ("cpu_arch", "x86_64", "warning", "capabilities:cpu_arch"),
        ("boot_mode", "uefi", "warning", "capabilities:boot_mode"),
        ("hypervisor_type", "QEMU", "warning", "capabilities:hypervisor_type"),
        ("rack", "r1", "warning", "capabilities:rack"),
    ],
)
def test_no_finding_offers_to_make_a_label_of_a_request(tmp_path, key, value, severity, meant):
    metal = "  metal: {hosts: [iron], resource_class: iron.small, hardware: {capabilities: {rack: r1}}}"
    parts = scheduler(FILTER, "ComputeCapabilitiesFilter"), classes() + metal, flavors(f=specs(**{key: value}))
    findings = found(tmp_path, *parts)
    about_the_key = [one for one in findings if one.rule in ("bare-key", "misspelt-key")]
    assert [(one.severity, meant in one.suggestion) for one in about_the_key] == [(severity, True)]
    assert [one.suggestion for one in findings if "site:" in one.suggestion] == []
