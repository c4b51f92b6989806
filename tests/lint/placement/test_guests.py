import pytest

from tests.builders.lint_cases import found, specs

WINDOWS = "metadata: {os_type: windows}"


def findings_of(folder, name="f", vcpus=80, pairs=None, node_class="", capabilities="", release="2026.2"):
    hardware = f"hardware: {{vcpus: 512, ram: 1TiB, disk: 500, numa_cells: 4, capabilities: {{{capabilities}}}}}"
    findings = found(
        folder,
        f"cloud: {{release: '{release}', scheduler: {{}}}}",
        f"node_classes: {{c: {{hosts: [h], {hardware}, {node_class}}}}}",
        f"flavors: {{{name}: {{node_class: c, vcpus: {vcpus}, ram: 8GiB, disk: 10, {specs(**pairs or {})}}}}}",
    )
    assert [one for one in findings if one.severity == "error"] == []
    return [one for one in findings if one.rule in ("windows-sockets", "needs-machine-type")]


@pytest.mark.parametrize(
    ("case", "fix"),
    [
        ({"node_class": WINDOWS}, "set hw:cpu_max_sockets: 2, which gives 2 sockets x 40 cores x 1 thread"),
        ({"name": "win.large", "pairs": {"hw:mem_page_size": "small"}}, "set hw:cpu_max_sockets: 2, which gives"),
        ({"pairs": {"site:os": "windows", "hw:cpu_sockets": 80}}, "set hw:cpu_sockets: 2, which gives 2 sockets"),
        ({"name": "windows-10.large", "vcpus": 8}, "set hw:cpu_max_sockets: 2, which gives 2 sockets x 4 cores"),
        ({"name": "windows11", "vcpus": 8}, "set hw:cpu_max_sockets: 2, which gives 2 sockets x 4 cores"),
        ({"name": "windows", "pairs": {"hw:cpu_max_cores": 1, "hw:cpu_max_threads": 1}}, "let the other limits"),
    ],
)
def test_more_sockets_than_windows_uses(tmp_path, case, fix):
    (one,) = findings_of(tmp_path, **case)
    assert (one.severity, one.rule) == ("warning", "windows-sockets")
    assert fix in one.suggestion


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"name": "win.10c", "vcpus": 10},
        {"name": "windows-10-8", "vcpus": 10},
        {"name": "twin.non-windows.darwin"},
        {"pairs": {"site:windows": "false"}},
        {"node_class": "metadata: {os_type: 'linux,windows'}"},
        {"node_class": WINDOWS, "vcpus": 64},
        {"node_class": WINDOWS, "pairs": {"hw:cpu_max_sockets": 2}},
        {"node_class": WINDOWS, "vcpus": 384, "capabilities": "hypervisor_type: VMware vCenter Server"},
        {"vcpus": 255},
        {"vcpus": 384, "pairs": {"vmware:hw_version": "vmx-18"}},
        {"vcpus": 384, "capabilities": "cpu_info: {arch: aarch64}"},
        {"pairs": {"hw:viommu_model": "smmuv3"}, "capabilities": "cpu_info: {arch: aarch64}"},
    ],
)
def test_a_guest_that_can_start_and_use_its_cpus_has_no_finding(tmp_path, case):
    assert findings_of(tmp_path, **case) == []


@pytest.mark.parametrize(
    ("case", "severity", "fix"),
    [
        ({"vcpus": 256}, "warning", "set hw:viommu_model: intel, and set hw_machine_type=q35"),
        ({"vcpus": 384, "pairs": {"hw:viommu_model": "virtio"}}, "warning", "set hw:viommu_model: intel"),
        ({"vcpus": 384, "release": "yoga"}, "warning", "hw:viommu_model is new in Zed"),
        ({"vcpus": 384, "pairs": {"hw:viommu_model": "intel"}}, "note", "hw_machine_type=q35"),
        ({"pairs": {"hw:viommu_model": "auto"}}, "note", "hw_machine_type=q35"),
        ({"pairs": {"hw:viommu_model": "intel"}, "capabilities": "cpu_info: {arch: aarch64}"}, "warning", "smmuv3"),
    ],
)
def test_a_guest_that_needs_a_machine_type(tmp_path, case, severity, fix):
    (one,) = findings_of(tmp_path, **case)
    assert (one.severity, one.rule) == (severity, "needs-machine-type")
    assert fix in one.suggestion
