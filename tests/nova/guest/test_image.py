import pytest

from flavorctl.model import Flavor
from flavorctl.nova.guest import (
    BOOLEAN_IMAGE_PROPERTIES,
    NUMERIC_IMAGE_PROPERTIES,
    RefusalCode,
    SpecReader,
    image_properties,
    image_property_names,
    nova_reads_image_property,
    read_guest,
)
from flavorctl.nova.guest.image import image_choices
from flavorctl.nova.releases import find_release
from tests.builders.nodes import ask_nova
from tests.lab.choice import RELEASE

TINY = Flavor("tiny", 2, 1024, 10)


def codes(image, release="2026.2", flavor=TINY, **options):
    return [refusal.code for refusal in read_guest(flavor, image, find_release(release).nova, **options).refusals]


def test_the_flavor_must_have_the_ram_and_the_disk_that_the_image_needs():
    (refusal,) = read_guest(TINY, {"min_ram": "4096"}).refusals
    assert refusal.message == "the flavor has 1024 MiB of RAM, and the image's min_ram is 4096"
    assert refusal.flavor_changes == {"ram": "4096"}
    assert codes({"min_ram": "1024", "min_disk": "10", "size": str(10 * 2**30)}) == []
    assert codes({"min_disk": "11"}) == codes({"size": str(10 * 2**30 + 1)}) == [RefusalCode.DISK_BELOW_IMAGE_MINIMUM]
    assert codes({"min_ram": "4GiB"}) == [RefusalCode.MALFORMED_IMAGE_PROPERTY]


def test_a_volume_or_a_root_disk_of_zero_holds_any_image():
    image = {"min_disk": "11", "min_ram": "2048"}
    assert codes(image, volume_backed=True) == [RefusalCode.RAM_BELOW_IMAGE_MINIMUM]
    assert codes(image, flavor=Flavor("diskless", 2, 2048, 0)) == []


@pytest.mark.parametrize(
    ("specs", "image", "image_changes", "flavor_changes"),
    [
        (
            {"hw:mem_encryption": "true"},
            {"os_type": "linux"},
            {"hw_firmware_type": "uefi", "hw_machine_type": "q35"},
            {},
        ),
        ({}, {"hw_mem_page_size": "2MB"}, {"hw_mem_page_size": None}, {"hw:mem_page_size": "any"}),
        ({"hw:pmu": "false"}, {"hw_pmu": "true"}, {"hw_pmu": None}, {"hw:pmu": "true"}),
        ({"hw:numa_nodes": "2"}, {"hw_numa_nodes": "2"}, {"hw_numa_nodes": None}, {}),
        ({"hw:cpu_max_cores": "1"}, {"hw_cpu_cores": "2"}, {"hw_cpu_cores": "1"}, {"hw:cpu_max_cores": "2"}),
        ({}, {"hw_cpu_thread_policy": "require"}, {"hw_cpu_thread_policy": None}, {"hw:cpu_policy": "dedicated"}),
    ],
)
def test_each_conflict_says_what_ends_it(specs, image, image_changes, flavor_changes):
    (refusal,) = read_guest(Flavor("f", 2, 1024, 10, extra_specs=specs), image).refusals
    assert (refusal.image_changes, refusal.flavor_changes) == (image_changes, flavor_changes)


@pytest.mark.parametrize(
    ("specs", "image", "refusing", "accepting"),
    [
        ({}, {"hw_vif_model": "igb"}, ["yoga", "2024.2"], ["2025.1"]),
        ({}, {"hw_sound_model": "loud"}, ["2025.2"], ["2025.1"]),
        ({}, {"hw_mem_encryption_model": "intel-tdx"}, ["2025.2", "2026.1"], ["2025.1", "2026.2"]),
        ({}, {"hw_firmware_stateless": "true"}, ["2024.2", "2026.1"], ["2024.1", "2026.2"]),
        ({"hw:virtio_packed_ring": "true"}, {"hw_virtio_packed_ring": "true"}, ["2024.1"], ["2023.2", "2024.2"]),
    ],
)
def test_the_release_decides_whether_an_image_boots(specs, image, refusing, accepting):
    flavor = Flavor("f", 2, 1024, 10, extra_specs=specs)
    assert [release for release in refusing + accepting if codes(image, release, flavor)] == refusing


def test_nova_reads_only_its_own_properties():
    names = ["db_licence", "architecture", "hw_numa_mem.0", "trait:CUSTOM_X", "min_ram", "hw_sound_model"]
    assert [name for name in names if not nova_reads_image_property(name, 31)] == ["db_licence", "hw_sound_model"]


@pytest.mark.lab
def test_the_properties_are_those_of_image_meta_props():
    nova, (answer,) = find_release(RELEASE).nova, ask_nova("image_fields", [None])
    fields, names = answer["fields"], image_property_names(nova)
    assert fields.keys() - {"hw_numa_cpus", "hw_numa_mem", "traits_required"} == names
    for kind, ours in (("FlexibleBooleanField", BOOLEAN_IMAGE_PROPERTIES), ("IntegerField", NUMERIC_IMAGE_PROPERTIES)):
        assert {name for name in names if fields[name][0] == kind} == ours & names
    assert {name: sorted(image_choices(name, nova)) for name in names} == {name: fields[name][1] for name in names}
    assert {old: next(iter(image_properties({old: "1"}))) for old in answer["old_names"]} == answer["old_names"]

    chosen = [(name, value) for name in sorted(names) for value in image_choices(name, nova)[:2]]
    spellings = [(name, spelt) for name, value in chosen for spelt in (value, value.swapcase(), "")]
    spellings += [("architecture", "AMD64"), ("hw_emulation_architecture", "i386"), ("vm_mode", "baremetal")]
    spellings += [("vmware_adaptertype", adapter) for adapter in ("ide", "lsiLogicsas", "paraVirtual", "other")]
    spellings += [("hw_vif_model", "VirtualPCNet32"), ("hw_cpu_cores", " 02"), ("hw_cpu_cores", "2.0")]
    spellings += [("img_hv_requested_version", condition) for condition in ("<10", "8.2", ">=8.0, <10.0")]
    images = [dict([pair]) for pair in spellings]
    for image, read in zip(images, ask_nova("read_image", images), strict=True):
        specs = SpecReader(TINY, image, nova)
        assert (None if specs.refusals else specs.image) == read, image
