import pytest

from flavorctl.model import Flavor
from flavorctl.nova.guest import RefusalCode, start_failures
from flavorctl.nova.releases import DEFAULT_RELEASE

PC, Q35, UEFI = {"hw_machine_type": "pc"}, {"hw_machine_type": "pc-q35-8.2"}, {"hw_firmware_type": "uefi"}
INTEL = {"hw:viommu_model": "intel"}


@pytest.mark.parametrize(
    ("vcpus", "specs", "image", "codes"),
    [
        (255, {}, PC, ""),
        (256, {}, PC, "WRONG_MACHINE_TYPE NEEDS_INTEL_IOMMU"),
        (256, {}, Q35, "NEEDS_INTEL_IOMMU"),
        (256, {}, Q35 | {"hw_viommu_model": "intel"}, ""),
        (256, INTEL, {}, "NEEDS_MACHINE_TYPE"),
        (256, {}, {"hw_architecture": "aarch64"}, ""),
        (4, INTEL, PC, "WRONG_MACHINE_TYPE"),
        (4, INTEL, {"hw_architecture": "aarch64"}, "IOMMU_OF_OTHER_ARCHITECTURE"),
        (4, {"hw:viommu_model": "auto"}, PC | {"hw_architecture": "aarch64"}, "WRONG_MACHINE_TYPE"),
        (4, {"hw:mem_encryption": "true"}, UEFI, "NEEDS_MACHINE_TYPE"),
        (4, {"os:secure_boot": "required"}, UEFI | PC, "WRONG_MACHINE_TYPE"),
        (4, {"os:secure_boot": "optional"}, UEFI | PC, ""),
        (4, {"hw:cpu_max_cores": "1", "hw:cpu_max_threads": "1"}, {"hw_cpu_max_sockets": "2"}, "IMPOSSIBLE_TOPOLOGY"),
        (4, {}, {"hw_video_ram": "64"}, "VIDEO_RAM_ABOVE_LIMIT"),
        (4, {"hw_video:ram_max_mb": "64"}, {"hw_video_ram": "64"}, ""),
    ],
)
def test_what_libvirt_refuses_after_scheduling(vcpus, specs, image, codes):
    failures = start_failures(Flavor("f", vcpus, 1024, 10, extra_specs=specs), image, DEFAULT_RELEASE.nova)
    assert [failure.code for failure in failures] == [RefusalCode[name] for name in codes.split()]
    assert all("{" not in failure.message for failure in failures)
