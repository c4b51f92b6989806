import pytest

from tests.builders.lint_cases import flavors, found, specs

TWO_GROUPS = {"resources1:VGPU": 1, "resources2:VGPU": 1}


def findings_of(folder, pairs, release="2026.2"):
    findings = found(folder, f"cloud: {{release: '{release}'}}", flavors(f=specs(**pairs)))
    return [one for one in findings if one.rule in ("libvirt-limit", "several-vgpus", "needs-other-key")]


@pytest.mark.parametrize(
    ("limits", "severity"),
    [
        ({"cpu_shares": 16384}, "warning"),
        ({"cpu_shares": 1}, "warning"),
        ({"cpu_shares": 262145}, "error"),
        ({"cpu_shares": 2, "cpu_period": 1000, "cpu_quota": 1000}, None),
        ({"cpu_shares": 10000, "cpu_period": 1000000, "cpu_quota": -1}, None),
        ({"cpu_period": 0, "cpu_quota": 0}, None),
        ({"cpu_period": 999}, "error"),
        ({"cpu_period": 1000001}, "error"),
        ({"cpu_quota": 50}, "error"),
        ({"cpu_quota": 2**44}, "error"),
        ({"disk_read_iops_sec": 10**15 + 1}, "error"),
        ({"disk_total_bytes_sec": 9, "disk_write_bytes_sec": 5}, "error"),
        ({"disk_total_iops_sec": 9, "disk_read_iops_sec": 5, "disk_write_iops_sec": 5}, "error"),
        ({"disk_total_iops_sec": 9, "disk_read_bytes_sec": 5, "disk_write_iops_sec": 0}, None),
        ({"vif_inbound_peak": 9, "vif_outbound_average": 5}, "warning"),
        ({"vif_inbound_peak": 9, "vif_inbound_burst": 9, "vif_inbound_average": 5}, None),
        ({"cpu_shares": "many"}, None),
    ],
)
def test_limits_that_libvirt_refuses_or_never_gets(tmp_path, limits, severity):
    findings = findings_of(tmp_path, {f"quota:{name}": value for name, value in limits.items()})
    assert [one.severity for one in findings] == ([severity] if severity else [])


@pytest.mark.parametrize(
    ("pairs", "release", "fix"),
    [
        ({"resources:VGPU": 1}, "yoga", None),
        ({"resources:VGPU": 2}, "2026.1", "ask for 1 in each numbered group"),
        ({"resources_a:VGPU": 2}, "2025.2", "ask for one vGPU; from 2026.1"),
        (TWO_GROUPS | {"group_policy": "isolate"}, "2025.2", "ask for one vGPU until the cloud runs 2026.1"),
        (TWO_GROUPS | {"group_policy": "isolate"}, "2026.1", None),
        (TWO_GROUPS | {"group_policy": "none"}, "2026.1", "ask for 1 in each numbered group"),
        (TWO_GROUPS | {"group_policy": "none", "trait1:CUSTOM_A": "required"}, "2026.1", None),
        ({"resources:VGPU": 1, "resources1:VGPU": 1}, "2026.1", "ask for 1 in each numbered group"),
        ({"resources:VGPU": 0, "resources1:VGPU": 1}, "yoga", None),
    ],
)
def test_more_vgpus_than_the_guest_may_get(tmp_path, pairs, release, fix):
    findings = findings_of(tmp_path, pairs, release)
    assert [(one.severity, one.suggestion[: len(fix)]) for one in findings] == ([("warning", fix)] if fix else [])
