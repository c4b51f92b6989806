import pytest

from tests.driver import lint, write_catalog

QEMU = "'capabilities:hypervisor_type': QEMU"


@pytest.mark.parametrize(
    ("specs", "rule"),
    [
        (f"{QEMU}, 'capabilities:cpu_arch': x86_64, 'trait:CUSTOM_A': required", None),
        ("", "cortex-hypervisor-type"),
        ("'capabilities:hypervisor_type': qemu", "cortex-hypervisor-type"),
        ("'capabilities:hypervisor_type': <or> QEMU <or> CH", "cortex-capability"),
        (f"{QEMU}, 'capabilities:cpu_info:arch': x86_64", "cortex-capability"),
        (f"{QEMU}, 'aggregate_instance_extra_specs:a': b", "cortex-pin"),
        (f"{QEMU}, 'trait1:CUSTOM_A': required, 'resources1:VGPU': 1", "cortex-ignored"),
    ],
)
def test_the_rule_that_a_spec_breaks_under_cortex(tmp_path, specs, rule):
    def cortex_rules(*parts):
        return [found["rule"] for found in lint(write_catalog(tmp_path, *parts)) if found["rule"].startswith("cortex")]

    flavors = f"flavors: {{a: {{vcpus: 1, ram: 1, extra_specs: {{{specs}}}}}}}"
    assert cortex_rules(flavors) == []
    assert cortex_rules(flavors, "policy: {cortex: true}") == [rule] * bool(rule)
