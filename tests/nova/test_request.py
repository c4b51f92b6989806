from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.nodes import flavor


def test_disks_add_up_with_swap_rounded_up_and_no_root_on_a_volume():
    sized = flavor(disk=10, ephemeral=5, swap=1025)
    assert resource_request(BootRequest(sized)).resources == {"VCPU": 2, "MEMORY_MB": 2048, "DISK_GB": 17}
    assert resource_request(BootRequest(sized, volume_backed=True)).resources["DISK_GB"] == 7


def test_a_class_in_any_group_replaces_the_size_and_zero_removes_it():
    request = resource_request(
        BootRequest(flavor({"resources1:VCPU": "1", "resources2:VCPU": "3", "resources:DISK_GB": "0"}))
    )
    assert request.resources == {"MEMORY_MB": 2048, "VCPU": 4}
    assert [group.suffix for group in request.groups] == ["", "1", "2"]


def test_what_nova_cannot_read_is_dropped():
    odd = {"resources:VGPU": "-1", "resources:GPUS": "1", "trait:CUSTOM_X": "preferred", "group_policy": "Isolate"}
    assert resource_request(BootRequest(flavor(odd))) == resource_request(BootRequest(flavor()))


def test_a_dedicated_guest_falls_back_to_vcpus_unless_that_is_switched_off():
    specs = {"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate", "hw:cpu_thread_policy": "require"}
    request = resource_request(BootRequest(flavor(specs)))
    assert (request.resources["PCPU"], request.required_traits) == (3, {"HW_CPU_HYPERTHREADING"})
    assert (request.fallback.resources["VCPU"], request.fallback.required_traits) == (2, set())
    assert (
        resource_request(BootRequest(flavor(specs)), SchedulerConfig(disable_fallback_pcpu_query=True)).fallback is None
    )
    assert resource_request(BootRequest(flavor({"resources:PCPU": "2"}))).fallback is None
