"""Model the guest that Nova builds from a flavor and an image: its CPUs, NUMA cells and devices, or the refusal."""

from flavorctl.nova.guest.cells import CPUS_PREFIX, MEMORY_PREFIX, NODES, PAGE_SIZE, GuestCell, per_node_values
from flavorctl.nova.guest.constraints import ALIAS, READ_AT_BOOT, DeviceRequest, Guest, build_guest, read_guest
from flavorctl.nova.guest.cpus import POLICY, THREAD_POLICY, Pinning
from flavorctl.nova.guest.image import (
    BOOLEAN_IMAGE_PROPERTIES,
    NUMERIC_IMAGE_PROPERTIES,
    image_properties,
    image_property_names,
    nova_reads_image_property,
)
from flavorctl.nova.guest.refusals import Refusal, RefusalCode
from flavorctl.nova.guest.specs import SpecReader
from flavorctl.nova.guest.starting import DEPENDS_ON_THE_HOST, IOMMU, MOST_VCPUS_WITHOUT_IOMMU, start_failures
from flavorctl.nova.guest.topology import (
    LIMIT_KEYS,
    PREFERRED_KEYS,
    WINDOWS_DESKTOP_SOCKETS,
    WINDOWS_SERVER_SOCKETS,
    Topology,
    best_topology,
    guest_topology,
    is_windows,
    possible_topologies,
    read_topology,
)
from flavorctl.nova.guest.values import MAX_VCPUS, PAGE_WORDS, is_true, parse_boolean, whole_number

__all__ = [
    "ALIAS",
    "BOOLEAN_IMAGE_PROPERTIES",
    "CPUS_PREFIX",
    "DEPENDS_ON_THE_HOST",
    "IOMMU",
    "LIMIT_KEYS",
    "MAX_VCPUS",
    "MEMORY_PREFIX",
    "MOST_VCPUS_WITHOUT_IOMMU",
    "NODES",
    "NUMERIC_IMAGE_PROPERTIES",
    "PAGE_SIZE",
    "PAGE_WORDS",
    "POLICY",
    "PREFERRED_KEYS",
    "READ_AT_BOOT",
    "THREAD_POLICY",
    "WINDOWS_DESKTOP_SOCKETS",
    "WINDOWS_SERVER_SOCKETS",
    "DeviceRequest",
    "Guest",
    "GuestCell",
    "Pinning",
    "Refusal",
    "RefusalCode",
    "SpecReader",
    "Topology",
    "best_topology",
    "build_guest",
    "guest_topology",
    "image_properties",
    "image_property_names",
    "is_true",
    "is_windows",
    "nova_reads_image_property",
    "parse_boolean",
    "per_node_values",
    "possible_topologies",
    "read_guest",
    "read_topology",
    "start_failures",
    "whole_number",
]
