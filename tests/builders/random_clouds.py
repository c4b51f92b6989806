"""Random hardware, aggregates and scheduler settings for the differential test, as plain data for the lab."""

import itertools
from dataclasses import dataclass, field, replace

from flavorctl.model import NumaCell, PciPool
from flavorctl.nova.releases import DEFAULT_RELEASE, LIVE_MIGRATABLE_ALIASES, ZONE_PREFILTER_ALWAYS_ON, default_ratios
from flavorctl.nova.scheduler.filters.known import FILTERS_BY_NAME
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, NO_DEVICE_TYPE, SchedulerConfig

PROJECTS = ["p1", "p2", "p3"]
CUSTOM_TRAITS = ["CUSTOM_A", "CUSTOM_B", "CUSTOM_C"]
FEATURE_TRAITS = [
    ["HW_CPU_X86_AVX512F"],
    ["STORAGE_DISK_SSD"],
    ["COMPUTE_SECURITY_TPM_2_0", "COMPUTE_SECURITY_TPM_TIS", "COMPUTE_SECURITY_TPM_SECRET_SECURITY_USER"],
    ["COMPUTE_SECURITY_TPM_CRB", "COMPUTE_SECURITY_TPM_SECRET_SECURITY_HOST"],
    ["COMPUTE_SECURITY_UEFI_SECURE_BOOT", "COMPUTE_NET_VIRTIO_PACKED"],
    ["COMPUTE_EPHEMERAL_ENCRYPTION", "COMPUTE_EPHEMERAL_ENCRYPTION_LUKS"],
    ["COMPUTE_SOUND_MODEL_VIRTIO", "COMPUTE_ADDRESS_SPACE_EMULATED"],
    ["COMPUTE_SOCKET_PCI_NUMA_AFFINITY"],
    ["COMPUTE_STORAGE_BUS_SCSI", "HW_ARCH_X86_64", "HW_CPU_X86_AMD_SEV"],
]
DEVICE_CLASSES = ["VGPU", "CUSTOM_MIG", "CUSTOM_NIC"]
ALIASES = {"gpu": "20b0", "nic": "1017"}
DEVICE_TYPES = ["type-PCI"] * 6 + ["type-PF", "type-VF"]
POLICIES = ["required", "preferred", "legacy", "socket"]
METADATA = {
    "pool": ["a", "b", "a,b", "a, c", "A"],
    "gen": ["3", "4", "5.0", "3,5"],
    "hw:tier": ["gold", "gold plus", "silver"],
    "group_policy": ["none,isolate", "none"],
    "label": ["old"],
    "os_distro": ["ubuntu", "windows,rhel"],
    "hw_qemu_guest_agent": ["True", "true"],
    "hw_viommu_model": ["intel", "virtio"],
    "hw_sound_model": ["virtio", "ich9"],
}
OPTIONAL_FILTERS = {
    "AggregateInstanceExtraSpecsFilter": 0.7,
    "AggregateMultiTenancyIsolation": 0.6,
    "AggregateTypeAffinityFilter": 0.5,
    "AggregateImagePropertiesIsolation": 0.6,
    "NUMATopologyFilter": 0.85,
    "PciPassthroughFilter": 0.75,
    "SameHostFilter": 0.7,
    "DifferentHostFilter": 0.7,
    **dict.fromkeys(["AggregateNumInstancesFilter", "AggregateIoOpsFilter", "IsolatedHostsFilter"], 0.3),
    **dict.fromkeys(["NumInstancesFilter", "IoOpsFilter", "AllHostsFilter", "JsonFilter"], 0.2),
    "SimpleCIDRAffinityFilter": 0.2,
}
PREFILTERS = {
    "enable_isolated_aggregate_filtering": 0.6,
    "limit_tenants_to_placement_aggregate": 0.3,
    "placement_aggregate_required_for_tenants": 0.06,
    "query_placement_for_image_type_support": 0.2,
    "image_metadata_prefilter": 0.25,
}


@dataclass
class LabSetup:
    shapes: list
    aggregates: list
    """Each entry has the keyword arguments for Lab.create_aggregate."""
    disabled: list
    down: list
    servers: list = field(default_factory=list)
    groups: list = field(default_factory=list)

    def metadata(self, host):
        return [item for one in self.aggregates if host in one["hosts"] for item in one["metadata"].items()]


def some(rng, items, chance):
    return [item for item in items if rng.random() < chance]


def random_lab_setup(rng):
    shapes = [random_hypervisor(rng, f"h{index}") for index in range(rng.randint(7, 9))]
    # The servers that hints refer to go on these hosts, so that every other host stays empty. No request is
    # sized to the last MiB of their RAM, of which those servers take one.
    shapes += [{"name": name, "vcpus": 64, "memory_mb": 65600, "disk_gb": 4000} for name in ("big0", "big1")]
    if rng.random() < 0.7:
        shapes.append({"name": "metal", "ironic": [random_machine(rng) for _ in range(3)]})
    hosts = [shape["name"] for shape in shapes]
    spare = rng.sample([host for host in hosts if host.startswith("h")], 2)
    return LabSetup(shapes, random_aggregates(rng, shapes), some(rng, spare[:1], 0.6), some(rng, spare[1:], 0.5))


def random_machine(rng):
    return {
        "resource_class": rng.choice(["CUSTOM_GOLD", "CUSTOM_GOLD", "CUSTOM_IRON"]),
        "traits": some(rng, CUSTOM_TRAITS, 0.4),
        "capabilities": dict(some(rng, [("boot_mode", rng.choice(["uefi", "bios"]))], 0.7)),
        "cpu_arch": rng.choice(["x86_64", "aarch64"]),
    }


def random_hypervisor(rng, name):
    arch, (kind, runs) = rng.choice(["x86_64"] * 3 + ["aarch64"]), rng.choice([("QEMU", "kvm")] * 3 + [("CH", "qemu")])
    shape = {
        "name": name,
        "domain": rng.choice(["", ".lab.test"]),
        "disk_gb": rng.choice([40, 100, 500]),
        "traits": some(rng, CUSTOM_TRAITS, 0.4) + list(itertools.chain(*some(rng, FEATURE_TRAITS, 0.65))),
        "hypervisor_type": kind,
        "hypervisor_version": rng.choice([6002000, 8002002, 10000000]),
        "supported_instances": [[arch, runs, "hvm"], *some(rng, [["i686", "qemu", "hvm"]], 0.4)],
        "cpu_info": {"arch": arch, "features": some(rng, ["aes", "avx2", "sse4.2"], 0.6)},
        "ratios": dict(some(rng, [("VCPU", rng.choice([0.5, 1.0, 16.0])), ("MEMORY_MB", rng.choice([0.8, 1.5]))], 0.3)),
        "reserved": dict(some(rng, [("VCPU", 1), ("MEMORY_MB", rng.choice([0, 2048])), ("DISK_GB", 15)], 0.3)),
        "resources": dict(some(rng, [("MEM_ENCRYPTION_CONTEXT", 4), ("CUSTOM_PMEM_NAMESPACE_4GB", 2)], 0.5)),
    }
    if rng.random() < 0.5:
        shape["cpu_info"]["maxphysaddr"] = {"bits": rng.choice([39, 46, 52])}
    if rng.random() < 0.3:
        shape["resources"]["CUSTOM_NIC"] = {"total": 8, "min_unit": 2, "max_unit": 6, "step_size": rng.choice([1, 2])}
    if rng.random() < 0.45:
        shape["children"] = [random_child(rng) for _ in range(rng.randint(1, 2))] * rng.randint(1, 2)
    if rng.random() < 0.75:
        add_cells(rng, shape)
    else:
        shape |= {"vcpus": rng.choice([4, 8, 32]), "memory_mb": rng.choice([4096, 8192, 32768])}
    if rng.random() < 0.6:
        places = [None, *range(len(shape.get("numa_cells", ())))]
        pools = {(rng.choice(list(ALIASES.values())), rng.choice(places)): rng.randint(1, 3) for _ in range(3)}
        shape["pci"] = [
            {"vendor_id": "10de", "product_id": product, "numa_node": cell, "count": number}
            | {"device_type": rng.choice(DEVICE_TYPES)}
            for (product, cell), number in pools.items()
        ]
    return shape


def random_child(rng):
    classes = rng.sample(DEVICE_CLASSES, rng.choice([1, 1, 2]))
    return {"resources": {name: rng.choice([2, 2, 4]) for name in classes}, "traits": some(rng, CUSTOM_TRAITS, 0.35)}


def add_cells(rng, shape):
    def cell():
        pages = dict(some(rng, [("2M", rng.choice([256, 1024])), ("1G", rng.choice([1, 2, 4]))], 0.55))
        sizes = {
            "vcpus": rng.choice([2, 4, 8]),
            "pcpus": rng.choice([0, 2, 3, 4, 8]),
            "memory_mb": rng.choice([7168, 16384]),
        }
        return sizes | {"huge_pages": pages}

    number, alike, per_socket = rng.choice([1, 2, 2, 4]), rng.random() < 0.5, rng.choice([1, 2])
    cells = [cell()] * number if alike else [cell() for _ in range(number)]
    if rng.random() < 0.2:
        cells = [one | {"pcpus": 0} for one in cells]
    # Without dedicated CPUs, a host has either cpu_shared_set alone or neither set. The latter can pin any CPU.
    shape["cpu_shared_set"] = rng.random() < 0.3
    shape["numa_cells"] = [one | {"socket": index // per_socket} for index, one in enumerate(cells)]
    shape["threads"] = rng.choice([1, 1, 2, 2, 4])
    # Now and then the trait and the cells disagree, so that the filter's own rules on threads decide.
    if (shape["threads"] > 1) != (rng.random() < 0.15):
        shape["traits"].append("HW_CPU_HYPERTHREADING")


def random_aggregates(rng, shapes):
    hosts = [shape["name"] for shape in shapes]
    found = [
        (some(rng, hosts, 0.45), {key: rng.choice(values) for key, values in some(rng, METADATA.items(), 0.5)})
        for _ in range(4)
    ]
    for trait in rng.sample(CUSTOM_TRAITS, rng.randint(1, 2)):
        holders = [shape["name"] for shape in shapes if trait in shape.get("traits", ()) or "ironic" in shape]
        also = dict(some(rng, [("trait:STORAGE_DISK_SSD", rng.choice(["required", "forbidden"]))], 0.2))
        found.append((some(rng, holders, 0.4), {f"trait:{trait}": "required"} | also))
    tenants = [
        {"filter_tenant_id": "p1"},
        {"filter_tenant_id": "p1, p2"},
        {"filter_tenant_id1": "p2", "filter_tenant_id_x": "p3"},
        {"filter_tenant_id": "p3", "owner": "p1"},
        {"filter_tenant_id": ""},
    ]
    found += [(rng.sample(hosts, 1 if "" in metadata.values() else 3), metadata) for metadata in rng.sample(tenants, 2)]
    limit = {rng.choice(["max_instances_per_host", "max_io_ops_per_host"]): rng.choice(["0", "0", "20", "many"])}
    found += [(rng.sample(hosts, 2), {"instance_type": "f0, f1"}), (rng.sample(hosts, 1), limit)]
    aggregates = [
        {"name": f"agg{index}", "hosts": members, "metadata": metadata}
        for index, (members, metadata) in enumerate(found)
    ]
    shuffled = rng.sample(hosts, len(hosts))
    for index, (zone, members) in enumerate([("az1", shuffled[:3]), ("az1", shuffled[2:5]), ("az2", shuffled[5:-1])]):
        aggregates.append({"name": f"zone{index}", "hosts": members, "metadata": {}, "zone": zone})
    return aggregates


def random_config(rng, world, nova=DEFAULT_RELEASE.nova):
    filters = some(rng, DEFAULT_FILTERS, 0.9) + [
        name
        for name, chance in OPTIONAL_FILTERS.items()
        if rng.random() < chance and FILTERS_BY_NAME[name].first <= nova
    ]
    zone_filter, zone_prefilter = rng.random() < 0.4, rng.random() < 0.6
    if zone_filter and not ZONE_PREFILTER_ALWAYS_ON.is_in(nova):
        filters.append("AvailabilityZoneFilter")
    return SchedulerConfig(
        declared=True,
        nova=nova,
        query_placement_for_availability_zone=zone_prefilter or ZONE_PREFILTER_ALWAYS_ON.is_in(nova),
        enabled_filters=tuple(rng.sample(filters, len(filters))),
        **{name: rng.random() < chance for name, chance in PREFILTERS.items()},
        disable_fallback_pcpu_query=rng.random() < 0.3,
        image_properties_default_architecture=rng.choice([None] * 11 + ["x86_64"]),
        aggregate_image_properties_isolation_namespace=rng.choice([None] * 3 + ["os"]),
        aggregate_image_properties_isolation_separator=rng.choice([".", "_"]),
        isolated_hosts=(rng.choice(world.shapes)["name"],),
        restrict_isolated_hosts_to_isolated_images=rng.random() < 0.7,
        pci_aliases={name: rng.choice(POLICIES) for name in ALIASES},
        pci_alias_device_types={name: rng.choice([*DEVICE_TYPES, *[NO_DEVICE_TYPE] * 3]) for name in ALIASES},
    )


def nova_conf(config):
    """Return the settings in the form that Lab.configure takes."""
    filter_options = (
        "enabled_filters",
        "image_properties_default_architecture",
        "aggregate_image_properties_isolation_namespace",
        "aggregate_image_properties_isolation_separator",
        "isolated_hosts",
        "restrict_isolated_hosts_to_isolated_images",
    )
    types = {name: kind for name, kind in config.pci_alias_device_types.items() if kind != NO_DEVICE_TYPE}
    may_move_live = config.live_migratable_aliases if LIVE_MIGRATABLE_ALIASES.is_in(config.nova) else ()
    aliases = [
        {"name": name, "vendor_id": "10de", "product_id": ALIASES[name], "numa_policy": policy}
        | ({"device_type": types[name]} if name in types else {})
        | ({"live_migratable": "yes"} if name in may_move_live else {})
        for name, policy in config.pci_aliases.items()
    ]
    zone_option = [] if ZONE_PREFILTER_ALWAYS_ON.is_in(config.nova) else ["query_placement_for_availability_zone"]
    return {
        "scheduler": {name: getattr(config, name) for name in (*PREFILTERS, *zone_option)},
        "filter_scheduler": {name: getattr(config, name) for name in filter_options},
        "workarounds": {"disable_fallback_pcpu_query": config.disable_fallback_pcpu_query},
        "pci": {"alias": aliases},
    }


def with_hidden_hardware(cloud, world, node_names, nova):
    """Add to the cloud what no API shows. A capability that is None is one that the host is known to lack."""
    shapes = {shape["name"]: shape for shape in world.shapes}
    nodes = (_with_hidden_fields(node, shapes[node.host], node_names[node.host], nova) for node in cloud.nodes)
    return replace(cloud, nodes=tuple(nodes))


def _with_hidden_fields(node, shape, names, nova):
    if "ironic" in shape:
        machine = shape["ironic"][names.index(node.root.name)]
        stats = {"boot_mode": None, "cpu_arch": machine["cpu_arch"], **machine["capabilities"]}
        runs = {"supported_instances": [[machine["cpu_arch"], "baremetal", "hvm"]]}
        return replace(node, capabilities={**node.capabilities, **stats, **runs})
    aliases = {product: name for name, product in ALIASES.items()}
    pools = tuple(
        PciPool(aliases[pool["product_id"]], pool["count"], pool["numa_node"], pool["device_type"])
        for pool in shape.get("pci", ())
    )
    hidden = {
        "cpu_info": {"maxphysaddr": None, **node.capabilities["cpu_info"]},
        "supported_instances": shape.get("supported_instances", [["x86_64", "fake", "hvm"]]),
        # The lab's driver writes a shape's ratios to Placement only. The NUMA filter reads nova.conf's.
        "cpu_allocation_ratio": default_ratios(nova)["VCPU"],
        "ram_allocation_ratio": default_ratios(nova)["MEMORY_MB"],
    }
    return replace(node, capabilities={**node.capabilities, **hidden}, numa_cells=numa_cells(shape), pci=pools)


def has_cpu_sets(shape):
    return shape.get("cpu_shared_set") or any(cell["pcpus"] for cell in shape.get("numa_cells", ()))


def numa_cells(shape):
    page_kib = {"2M": 2048, "1G": 1024 * 1024}
    pinnable = "pcpus" if has_cpu_sets(shape) else "vcpus"
    return tuple(
        NumaCell(
            *(cell["vcpus"], cell["memory_mb"], cell[pinnable], shape["threads"]),
            {page_kib[size]: number for size, number in cell["huge_pages"].items()},
            cell["socket"],
        )
        for cell in shape.get("numa_cells", ())
    )
