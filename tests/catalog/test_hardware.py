"""What follows from declared hardware, as `matrix` and `capacity` show it."""

import pytest

from tests.builders.lint_cases import flavors, found, only, scheduler, spec, specs
from tests.driver import flavorctl, write_catalog

ARM = "capabilities: {hypervisor_type: QEMU, cpu_info: {arch: aarch64}}"
FEATURES = "capabilities: {cpu_info: {arch: x86_64, features: [avx2]}}"
ARCH, AVX2 = "trait:HW_ARCH_AARCH64", "trait:HW_CPU_X86_AVX2"


def parts(hardware, flavor="", release="2026.2", options=""):
    return (
        f"cloud: {{release: '{release}', scheduler: {{enabled_filters: [NUMATopologyFilter, PciPassthroughFilter], "
        f"{options}}}}}",
        f"node_classes: {{c: {{hosts: [h], hardware: {{vcpus: 16, ram: 64GiB, disk: 500, {hardware}}}}}}}",
        flavors(f=f"node_class: c, {flavor}"),
    )


def verdict(folder, *catalog):
    result = flavorctl("matrix", write_catalog(folder, *catalog), "--format", "json").json["flavors"]["f"]
    return "yes" if result["hosts"] else "undecided" if result["undecided"] else "no"


@pytest.mark.parametrize(
    ("release", "ratios", "vcpus", "ram_ratio"),
    [("yoga", "", 256, 1.5), ("zed", "", 256, 1.5), ("2023.1", "", 64, 1), ("yoga", "ratios: {cpu: 2}", 32, 1.5)],
)
def test_omitted_ratios_are_those_of_the_release(tmp_path, release, ratios, vcpus, ram_ratio):
    path = write_catalog(tmp_path, *parts(ratios, release=release))
    resources = flavorctl("capacity", path, "--format", "json").json["classes"]["c"]["resources"]
    assert resources["VCPU"]["capacity"] == vcpus
    assert resources["MEMORY_MB"]["capacity"] == (65536 - 512) * ram_ratio


@pytest.mark.parametrize(
    ("hardware", "vcpus", "options", "expected"),
    [
        ("numa_cells: 2", 8, "", "yes"),
        ("numa_cells: [{vcpus: 16, ram: 64GiB}]", 8, "", "yes"),
        ("numa_cells: 2", 10, "", "no"),
        ("numa_cells: 2", 8, "disable_fallback_pcpu_query: true", "no"),
        ("numa_cells: 2, dedicated_cpus: 0", 8, "", "no"),
        ("numa_cells: [{vcpus: 16, dedicated_cpus: 0, ram: 64GiB}]", 8, "", "no"),
        ("numa_cells: 2, dedicated_cpus: 4", 8, "", "no"),
    ],
)
def test_without_dedicated_cpus_every_cpu_can_be_pinned(tmp_path, hardware, vcpus, options, expected):
    flavor = f"vcpus: {vcpus}, " + spec("hw:cpu_policy", "dedicated")
    assert verdict(tmp_path, *parts(hardware, flavor, options=options)) == expected


@pytest.mark.parametrize(
    ("hardware", "key", "release", "expected"),
    [
        (ARM, ARCH, "2025.1", "yes"),
        (ARM, ARCH, "2024.2", "undecided"),
        (ARM, ARCH, "2023.2", "undecided"),
        (ARM, ARCH, "2023.1", "no"),
        ("traits: [HW_ARCH_AARCH64]", ARCH, "yoga", "yes"),
        ("traits: [HW_ARCH_X86_64]", ARCH, "2025.1", "no"),
        (FEATURES, ARCH, "2025.1", "no"),
        ("", ARCH, "2025.1", "undecided"),
        (ARM.replace("QEMU", "VMware vCenter Server"), ARCH, "2025.1", "no"),
        (FEATURES, AVX2, "yoga", "undecided"),
        ("", AVX2, "yoga", "undecided"),
        (ARM, AVX2, "yoga", "no"),
        ("traits: [HW_CPU_X86_SSE42]", AVX2, "yoga", "no"),
        ("traits: [HW_CPU_X86_SSE42], " + FEATURES, AVX2, "yoga", "undecided"),
        ("resources: {MEM_ENCRYPTION_CONTEXT: 15}", "trait:HW_CPU_X86_AMD_SEV", "yoga", "undecided"),
        ("", "trait:HW_CPU_X86_AMD_SEV", "yoga", "no"),
        ("", "trait:STORAGE_DISK_SSD", "2025.1", "no"),
    ],
)
def test_the_driver_derives_traits_from_the_cpu(tmp_path, hardware, key, release, expected):
    assert verdict(tmp_path, *parts(hardware, spec(key, "required"), release)) == expected


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [("numa_cells: 2, threads_per_core: 2", "yes"), ("numa_cells: 2", "no"), ("", "undecided")],
)
def test_threads_give_the_trait_that_the_require_policy_asks_for(tmp_path, hardware, expected):
    flavor = specs(**{"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "require"})
    assert verdict(tmp_path, *parts(f"dedicated_cpus: 8, {hardware}", flavor)) == expected


def test_an_architecture_trait_that_the_release_lacks_names_the_release(tmp_path):
    error = only(found(tmp_path, *parts(ARM, spec(ARCH, "required"), "zed")), "error", "no-host")
    assert "from 2025.1, not in Zed" in error.message
    assert found(tmp_path, scheduler(), *parts(ARM, spec(ARCH, "required"))[1:]) == []


@pytest.mark.parametrize(("second_pool", "fit"), [("device_type: type-PF", 2), ("device_type: type-VF", 5), ("", 5)])
def test_only_the_devices_of_an_alias_type_count(tmp_path, second_pool, fit):
    hardware = f"pci: [{{alias: nic, count: 2, device_type: type-VF}}, {{alias: nic, count: 3, {second_pool}}}]"
    options = "pci_aliases: {nic: {device_type: type-VF}}"
    path = write_catalog(tmp_path, *parts(hardware, spec("pci_passthrough:alias", "nic:1"), options=options))
    assert flavorctl("capacity", path, "--format", "json").json["classes"]["c"]["flavors"]["f"]["fit"] == fit


def test_the_fix_does_not_give_hosts_the_trait_of_another_architecture(tmp_path):
    error = only(found(tmp_path, *parts(FEATURES, spec(ARCH, "required"))), "error", "no-host")
    assert "add hosts of that architecture" in error.suggestion
