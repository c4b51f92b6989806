"""Each difference between releases, and each key and image property alone, beside the lab's real scheduler.

Random requests seldom reach these, so the hosts here are made to tell them apart.
"""

import itertools
from collections import defaultdict
from dataclasses import replace

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_cloud
from flavorctl.nova import releases
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from tests.builders import random_boots
from tests.builders.comparing import answers, create_hosts, disagreement
from tests.builders.nodes import aggregate, cloud, flavor, node, provider
from tests.builders.random_clouds import FEATURE_TRAITS, LabSetup, nova_conf, with_hidden_hardware

CONFIG = SchedulerConfig(
    declared=True,
    enabled_filters=(
        *DEFAULT_FILTERS,
        *("NUMATopologyFilter", "PciPassthroughFilter"),
        *("AggregateMultiTenancyIsolation", "AggregateImagePropertiesIsolation"),
    ),
    query_placement_for_availability_zone=False,
    pci_aliases={"gpu": "legacy", "nic": "legacy"},
)


def boot(specs=None, image=None, vcpus=2, project="p1", zone=None):
    return BootRequest(flavor(specs, vcpus), project, zone, image_properties={"disk_format": "raw", **(image or {})})


UEFI = {"hw_firmware_type": "uefi"}
TWO_CELLS = {"hw:numa_nodes": "2"}
UNEQUAL_CELLS = TWO_CELLS | {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": "1-5"}
UNEQUAL_CELLS |= {"hw:numa_mem.0": "512", "hw:numa_mem.1": "1536"}

# Each of these requests fares differently in the release that brought the feature and in the one before it.
DIFFERENCES = {
    "CACHED_CELL_VERDICTS": boot(UNEQUAL_CELLS | {"resources:PCPU": "6"}, vcpus=6),
    "SPREAD_OVER_CELLS": boot({"hw:mem_page_size": "large"}, vcpus=4),
    "PCI_REQUESTS_ADD_UP": boot({"pci_passthrough:alias": "gpu:1, gpu:1"}),
    "LOCKED_MEMORY": boot({"hw:locked_memory": "true"}),
    "EPHEMERAL_ENCRYPTION": boot({"hw:ephemeral_encryption": "true"}),
    "VIOMMU_MODEL": boot(image={"hw_viommu_model": "intel"}),
    "NUMA_SEARCH_PER_CANDIDATE": boot(UNEQUAL_CELLS | {"resources:VGPU": "1"}, vcpus=6),
    "MIXED_CELLS_WITHOUT_PINNED_CPUS": boot(TWO_CELLS | {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}),
    "ZONE_PREFILTER_ALWAYS_ON": boot(zone="az1"),
    "MAXPHYSADDR": boot({"hw:maxphysaddr_bits": "46"}),
    "VIRTIO_PACKED_RING": boot({"hw:virtio_packed_ring": "true"}),
    "SUFFIXED_TENANT_KEYS": boot(project="p2"),
    "TPM_MODEL_TRAITS": boot({"hw:tpm_version": "2.0"}),
    "STATELESS_FIRMWARE": boot(image=UEFI | {"hw_firmware_stateless": "true"}),
    "HYPERVISOR_VERSIONS_OF_ANY_LENGTH": boot(image={"hw_vm_mode": "hvm", "img_hv_requested_version": "<10"}),
    "MEMORY_ENCRYPTION_MODELS": boot({"hw:mem_encryption": "true", "hw:mem_encryption_model": "amd-sev-es"}, UEFI),
    "SOUND_MODEL": boot({"hw:sound_model": "virtio"}),
    "USB_MODEL": boot(image={"hw_usb_model": "qemu-xhci"}),
    "TPM_SECRET_SECURITY": boot({"hw:tpm_version": "2.0", "hw:tpm_secret_security": "deployment"}),
    "SEV_SNP_AND_TDX": boot(
        {"hw:mem_encryption": "true", "hw:mem_encryption_model": "amd-sev-snp"},
        UEFI | {"hw_firmware_stateless": "true"},
    ),
}
SPECS = [
    *random_boots.FEATURES,
    *random_boots.ODDITIES,
    {"hw:viommu_model": "virtio"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "isolate"},
    {"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "isolate", "hw:emulator_threads_policy": "isolate"},
    TWO_CELLS | {"hw:mem_page_size": "any"},
    {"pci_passthrough:alias": "gpu:0"},
    {"pci_passthrough:alias": "gpu:1", "hw:numa_nodes": "1", "hw:pci_numa_affinity_policy": "socket"},
]
IMAGES = [
    *random_boots.IMAGES,
    {"hw_emulation_architecture": "aarch64"},
    {"hw_ephemeral_encryption": "true"},
    {"hw_firmware_stateless": "true"},
    {"hw_maxphysaddr_bits": "40"},
    {"hw_maxphysaddr_mode": "emulate"},
    {"hw_virtio_packed_ring": "true"},
    *({"hw_vm_mode": "hvm", "img_hv_requested_version": wanted} for wanted in ("<10.0", "8.2.2", ">=8.2.2.0", ">6.0,")),
]


def cells(*sizes):
    """Each size is a cell's shared CPUs, dedicated CPUs, RAM and huge pages."""
    names = ("vcpus", "pcpus", "memory_mb", "huge_pages")
    return [dict(zip(names, size, strict=True)) | {"socket": 0} for size in sizes]


def lab_setup():
    gpu = {"vendor_id": "10de", "product_id": "20b0", "numa_node": 1, "count": 1, "device_type": "type-PCI"}
    unequal = cells((4, 4, 7168, {}), (4, 8, 16384, {}), (4, 4, 7168, {}), (4, 2, 16384, {}))
    shapes = [
        {"name": "plain", "hypervisor_version": 10000000},
        {"name": "old-tpm", "traits": ["COMPUTE_SECURITY_TPM_2_0"]},
        {
            "name": "capable",
            "traits": [
                *itertools.chain(*FEATURE_TRAITS),
                "COMPUTE_SECURITY_STATELESS_FIRMWARE",
                "HW_CPU_X86_AMD_SEV_SNP",
            ],
            "resources": {"MEM_ENCRYPTION_CONTEXT": 4, "CUSTOM_PMEM_NAMESPACE_4GB": 2},
            "cpu_info": {"maxphysaddr": {"bits": 52}},
            "hypervisor_version": 8002002,
            "supported_instances": [["x86_64", "kvm", "hvm"]],
        },
        {"name": "unequal", "numa_cells": unequal, "threads": 1},
        {
            "name": "no-cpu-sets",
            "numa_cells": cells((2, 0, 7168, {"1G": 2}), (4, 0, 16384, {"2M": 1024})),
            "threads": 2,
            "children": [{"VGPU": 1}] * 3,
        },
        {
            "name": "gpu",
            "numa_cells": cells((4, 0, 7168, {}), (1, 0, 7168, {})),
            "threads": 1,
            "cpu_shared_set": True,
            "traits": ["COMPUTE_SOCKET_PCI_NUMA_AFFINITY"],
            "pci": [gpu],
        },
    ]
    metadata = {"filter_tenant_id1": "p1", "hw_viommu_model": "virtio", "hw_usb_model": "none"}
    aggregates = [
        {"name": "kept", "hosts": ["plain"], "metadata": metadata},
        {"name": "zone", "hosts": ["capable"], "metadata": {}, "zone": "az1"},
    ]
    return LabSetup(shapes, aggregates, [], [])


def test_the_model_agrees_with_this_release(lab):
    world, nova = lab_setup(), lab.release.nova
    node_names = create_hosts(lab, world)
    hosts = with_hidden_hardware(read_cloud(connect()), world, node_names, nova)
    with_images = [boot(image=image) for image in IMAGES]
    everything = [*DIFFERENCES.values(), *map(boot, SPECS), *with_images]
    disagreements = []
    for prefilter, boots in ((False, everything), (True, with_images)):
        config = replace(CONFIG, nova=nova, image_metadata_prefilter=prefilter)
        lab.configure(**nova_conf(config))
        model = Scheduler(hosts, config)
        for one, answer in zip(boots, answers(lab, boots), strict=True):
            disagreements.append(disagreement(config, one, model.explain(one), answer))
    assert not any(disagreements), "\n\n".join(filter(None, disagreements))


def modelled_node(shape):
    resources = {"PCPU": sum(cell["pcpus"] for cell in shape.get("numa_cells", ())), **shape.get("resources", {})}
    children = tuple(provider(f"child{index}", **child) for index, child in enumerate(shape.get("children", ())))
    capabilities = {"cpu_info": shape.get("cpu_info", {}), "hypervisor_version": shape.get("hypervisor_version", 1000)}
    return node(shape["name"], shape.get("traits", ()), resources, children=children, capabilities=capabilities)


@pytest.mark.parametrize("name", DIFFERENCES)
def test_the_sweep_reaches_each_difference(name):
    world, first = lab_setup(), getattr(releases, name).first
    aggregates = [
        aggregate(one["name"], " ".join(one["hosts"]), one["metadata"], one.get("zone")) for one in world.aggregates
    ]
    hosts = cloud([modelled_node(shape) for shape in world.shapes], *aggregates)
    hosts = with_hidden_hardware(hosts, world, defaultdict(list), first)
    before, after = (
        Scheduler(hosts, replace(CONFIG, nova=nova)).place(DIFFERENCES[name]) for nova in (first - 1, first)
    )
    assert before.hosts != after.hosts
