"""What explain says about an image: each conflict's own fix, dropped properties, and a guest that will not work."""

import pytest

from tests.driver import flavorctl, write_catalog

CATALOG = """
cloud:
  release: "2025.1"
  scheduler: {enabled_filters: [AggregateImagePropertiesIsolation, ImagePropertiesFilter]}
node_classes:
  plain:
    hosts: [ash-01, ash-02]
    hardware: {vcpus: 512, ram: 1TiB, disk: 500, resources: {MEM_ENCRYPTION_CONTEXT: 15}}
  iron: {hosts: [ironic], resource_class: iron}
aggregates:
  paid-db: {hosts: [ash-02], metadata: {db_licence: paid, os_distro: rhel}}
flavors:
  tiny: {node_class: plain, vcpus: 2, ram: 1GiB, disk: 10}
  wide: {node_class: plain, vcpus: 80, ram: 1GiB, disk: 10}
  vast: {node_class: plain, vcpus: 384, ram: 1GiB, disk: 10}
  metal: {node_class: iron, vcpus: 384, ram: 1GiB, disk: 10}
  secret: {node_class: plain, vcpus: 2, ram: 1GiB, disk: 10, extra_specs: {"hw:mem_encryption": true}}
  queues: {node_class: plain, vcpus: 2, ram: 1GiB, disk: 10, extra_specs: {"hw:vif_multiqueue_enabled": true}}
"""


@pytest.fixture
def explain(tmp_path):
    catalog = write_catalog(tmp_path, CATALOG)

    def run(flavor, properties="", *options):
        image = [f"--image-property={pair}" for pair in properties.split()]
        return flavorctl("explain", catalog, flavor, *image, *options, "--format", "json").json

    return run


@pytest.mark.parametrize(
    ("flavor", "image", "fix"),
    [
        ("tiny", "min_ram=4096", "use a flavor whose ram is 4096 MiB or more, or use a smaller image"),
        ("tiny", "min_disk=11", "use a flavor whose disk is 11 GiB or more, or boot from a volume"),
        ("secret", "os_type=linux", "set hw_firmware_type=uefi and hw_machine_type=q35 on the image"),
        (
            "tiny",
            "hw_mem_page_size=1GB",
            "remove hw_mem_page_size from the image, or set hw:mem_page_size: any on the flavor",
        ),
        ("queues", "hw_vif_multiqueue_enabled=false", "remove hw_vif_multiqueue_enabled from the image"),
    ],
)
def test_each_conflict_has_its_own_fix_which_works(explain, flavor, image, fix):
    cause = explain(flavor, image)["cause"]
    assert cause["stage"] == "API" and cause["cure"].startswith(fix)
    assert cause["hosts_if_cured"] == ["ash-01", "ash-02"]


def test_a_value_that_nova_cannot_read_is_the_images_fault(explain):
    assert explain("tiny", "min_ram=4G")["cause"]["cure"] == "correct the image's min_ram"


def test_metadata_that_keeps_an_image_out_is_named(explain):
    fix = explain("tiny", "os_distro=debian", "--host", "ash-02")["cause"]["cure"]
    assert fix == "use an image whose os_distro is rhel, or add debian to the metadata os_distro of paid-db"


@pytest.mark.parametrize(
    ("flavor", "image", "rule", "text"),
    [
        ("tiny", "db_licence=free", "unread-image-property", "the metadata db_licence of paid-db keeps no image out"),
        ("tiny", "hw_cpu_polcy=shared", "unread-image-property", "did you mean hw_cpu_policy?"),
        ("tiny", "hw_sound_model=virtio", "unread-image-property", "only from 2025.2"),
        ("tiny", "trait:CUSTOM_A=forbidden", "unread-image-property", "can only require a trait"),
        ("wide", "os_type=windows", "windows-sockets", "which gives 2 sockets x 40 cores"),
        (
            "wide",
            "os_type=windows hw_cpu_sockets=80",
            "windows-sockets",
            "set hw_cpu_sockets=2 and hw_cpu_max_sockets=2",
        ),
        ("vast", "hw_machine_type=pc hw_viommu_model=intel", "fails-to-start", "set hw_machine_type=q35 on the image"),
        ("vast", "hw_machine_type=q35", "fails-to-start", "set hw:viommu_model: intel on the flavor"),
    ],
)
def test_what_the_hosts_do_not_show_gets_a_warning(explain, flavor, image, rule, text):
    result = explain(flavor, image)
    [warning] = result["warnings"]
    assert result["hosts"] == ["ash-01", "ash-02"]
    assert warning["rule"] == rule and text in f"{warning['message']} {warning['suggestion']}"


@pytest.mark.parametrize(
    ("flavor", "image"),
    [
        ("tiny", "min_ram=1024 min_disk=10 os_type=windows os_distro=debian"),
        ("wide", ""),
        ("wide", "os_type=windows hw_cpu_max_sockets=2"),
        ("vast", "hw_machine_type=q35 hw_viommu_model=intel"),
        ("metal", ""),
    ],
)
def test_an_image_that_suits_gets_no_warning_or_note(explain, flavor, image):
    result = explain(flavor, image)
    assert (result["cause"], result["warnings"], result["notes"]) == (None, [], [])


def test_the_topology_is_shown_for_a_virtual_machine(explain):
    assert explain("wide", "hw_cpu_max_sockets=2")["topology"] == {"sockets": 2, "cores": 40, "threads": 1}
    assert explain("metal")["topology"] is None


def test_an_input_that_has_no_part_in_the_answer_is_named(explain):
    assert explain("tiny", "disk_format=raw min_disk=99 os_distro=debian", "--boot-from-volume")["notes"] == [
        "the model gives the same hosts without the image's disk_format",
        "nothing was compared with the image's min_disk, as the volume's size is not known",
    ]


@pytest.mark.parametrize(
    ("flavor", "image", "fix"),
    [
        ("kept", "b2", "use one of isolated_images (a1), or take a suitable host out of isolated_hosts"),
        ("open", "a1", "use an image that is not among isolated_images, or add a suitable host to isolated_hosts"),
    ],
)
def test_the_fix_for_isolated_hosts_names_the_options(tmp_path, flavor, image, fix):
    catalog = """
    cloud: {scheduler: {enabled_filters: [IsolatedHostsFilter], isolated_hosts: [h1], isolated_images: [a1]}}
    node_classes: {kept: {hosts: [h1]}, open: {hosts: [h2]}}
    flavors:
      kept: {node_class: kept, vcpus: 1, ram: 512, disk: 1}
      open: {node_class: open, vcpus: 1, ram: 512, disk: 1}
    """
    options = (f"--image-property=id={image}", "--format", "json")
    assert flavorctl("explain", write_catalog(tmp_path, catalog), flavor, *options).json["cause"]["cure"] == fix
