"""Nova's extra specs that choose the host: resources, traits, aggregates, capabilities and devices."""

from flavorctl.nova.keys.records import COUNT, EXPRESSION, TEXT, Key, Value, choice
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX

_REQUESTS = (
    Key(
        "resources{group}:{class}",
        COUNT,
        "Asks Placement for this much of a resource class, in place of the flavor's own amount; 0 asks for none. "
        "All the keys with one group suffix are served by one provider.",
    ),
    Key(
        "trait{group}:{trait}",
        choice("required", "forbidden"),
        "A trait that the providers of the group must have, or must lack.",
    ),
    Key(
        "group_policy",
        choice("none", "isolate"),
        "Whether suffixed groups may share a provider. Two or more groups need it. With no namespace, it is also "
        "matched against aggregate metadata.",
    ),
    Key(
        AGGREGATE_SPEC_PREFIX + "{key}",
        EXPRESSION,
        "Keeps the server on hosts whose aggregates have matching metadata under that key. Needs "
        "AggregateInstanceExtraSpecsFilter.",
    ),
    Key(
        "pci_passthrough:alias",
        Value("aliases", pattern=r"[^:]+:\d+(\s*,[^:]+:\d+)*", form="ALIAS:COUNT pairs, such as a100:2,nic:1"),
        "PCI devices to pass through, by their [pci] alias in nova.conf.",
    ),
    Key("accel:device_profile", TEXT, "The Cyborg device profile that lists the server's accelerators."),
)

_HOST_STATE = {
    "host": "the compute service's host name",
    "nodename{path}": "the compute node's name",
    "uuid": "the compute node's id",
    "cell_uuid": "the id of the host's cell",
    "host_ip": "the host's IP address",
    "hypervisor_type": "the kind of hypervisor, such as QEMU or ironic",
    "hypervisor_version": "the hypervisor's version as one number: 8002000 is 8.2.0",
    "hypervisor_hostname": "the hypervisor's own name",
    "cpu_info{path}": "a part of the CPU's description: arch, vendor, model, features, topology or maxphysaddr",
    "vcpus_total": "the host's number of CPUs",
    "vcpus_used": "the vCPUs in use",
    "total_usable_ram_mb": "the host's MiB of memory",
    "free_ram_mb": "the MiB of memory not in use",
    "total_usable_disk_gb": "the host's GiB of disk",
    "disk_mb_used": "the MiB of disk in use",
    "free_disk_mb": "the MiB of disk not in use",
    "cpu_allocation_ratio": "the host's CPU overcommit",
    "ram_allocation_ratio": "the host's memory overcommit",
    "disk_allocation_ratio": "the host's disk overcommit",
    "num_instances": "the number of servers on the host",
    "num_io_ops": "the builds, moves and snapshots under way",
    "failed_builds": "the host's recent failed builds",
    "updated": "the time of the host's last report",
    "aggregates": "the host's aggregates, as one text",
    "instances{path}": "the host's servers",
    "limits{path}": "the limits that other filters have set",
    "metrics{path}": "the host's metrics",
    "numa_topology{path}": "the host's NUMA layout",
    "pci_stats{path}": "the host's PCI pools",
    "stats{path}": "the figures that the driver reports",
    "supported_instances{path}": "the architectures, hypervisors and modes on offer",
}

# Columns of the compute node's record that the validator lists and the scheduler's HostState does not have.
_NOT_IN_HOST_STATE = {
    "id": "uuid",
    "service_id": "host",
    "vcpus": "vcpus_total",
    "memory_mb": "total_usable_ram_mb",
    "local_gb": "total_usable_disk_gb",
    "memory_mb_used": "free_ram_mb",
    "local_gb_used": "disk_mb_used",
    "free_disk_gb": "free_disk_mb",
    "current_workload": "num_io_ops",
    "running_vms": "num_instances",
    "disk_available_least": "free_disk_mb",
    "mapped": None,
    "supported_hv_specs{path}": "supported_instances",
    "pci_device_pools{path}": "pci_stats",
}

KEYS = (
    *_REQUESTS,
    *(Key(f"capabilities:{name}", EXPRESSION, f"Matches {what}.") for name, what in _HOST_STATE.items()),
    *(
        Key(
            f"capabilities:{name}",
            EXPRESSION,
            "The validator accepts it, but the scheduler has no such fact about a host, so none matches.",
            replacement=instead and f"capabilities:{instead}",
            dead=True,
        )
        for name, instead in _NOT_IN_HOST_STATE.items()
    ),
)
