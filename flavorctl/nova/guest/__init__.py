"""Model the guest that Nova builds from a flavor and an image: its CPUs, NUMA cells and devices, or the refusal."""

from flavorctl.nova.guest.cells import CPUS_PREFIX, MEMORY_PREFIX, NODES, PAGE_SIZE, GuestCell, per_node_values
from flavorctl.nova.guest.constraints import ALIAS, READ_AT_BOOT, DeviceRequest, Guest, build_guest, read_guest
from flavorctl.nova.guest.cpus import POLICY, THREAD_POLICY, Pinning
from flavorctl.nova.guest.refusals import RefusalCode
from flavorctl.nova.guest.specs import (
    MAX_VCPUS,
    PAGE_WORDS,
    SpecReader,
    image_properties,
    is_true,
    parse_boolean,
    whole_number,
)
from flavorctl.nova.guest.topology import LIMIT_KEYS, PREFERRED_KEYS, best_topology, possible_topologies, read_topology

__all__ = [
    "ALIAS",
    "CPUS_PREFIX",
    "LIMIT_KEYS",
    "MAX_VCPUS",
    "MEMORY_PREFIX",
    "NODES",
    "PAGE_SIZE",
    "PAGE_WORDS",
    "POLICY",
    "PREFERRED_KEYS",
    "READ_AT_BOOT",
    "THREAD_POLICY",
    "DeviceRequest",
    "Guest",
    "GuestCell",
    "Pinning",
    "RefusalCode",
    "SpecReader",
    "best_topology",
    "build_guest",
    "image_properties",
    "is_true",
    "parse_boolean",
    "per_node_values",
    "possible_topologies",
    "read_guest",
    "read_topology",
    "whole_number",
]
