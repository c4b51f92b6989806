"""Seeded clouds of small, unlike, well filled hosts, with zones, server groups, vGPUs, NUMA cells and PCI devices.

`busy_cloud` gives one as a plain value, and `busy_lab` sets one up in the lab and reads it back. Both return the cloud,
with the hardware that no API shows, and the scheduler's settings.
"""

import random
from dataclasses import replace

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_everything
from flavorctl.model import Cloud, Flavor, Inventory, Node, PciPool, ServerGroup
from flavorctl.nova.releases import DEFAULT_RELEASE, default_ratios
from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders import nodes
from tests.builders.comparing import create_hosts
from tests.builders.random_clouds import ALIASES, LabSetup, nova_conf, numa_cells, some, with_hidden_hardware

LAB_MOVES = {"live": "live", "cold": "migrate", "resize": "resize", "evacuate": "evacuate"}
"""The word that Lab.move has for each kind of move."""
ZONES = ["az1", "az2"]
GROUPS = [
    ServerGroup("together", "together", "affinity"),
    ServerGroup("apart", "apart", "anti-affinity"),
    ServerGroup("pairs", "pairs", "anti-affinity", max_server_per_host=2),
    ServerGroup("near", "near", "soft-affinity"),
    ServerGroup("far", "far", "soft-anti-affinity"),
]
PLAIN_FLAVORS = [
    Flavor("small", 1, 1024, 5),
    Flavor("medium", 2, 2048, 10),
    Flavor("large", 4, 4096, 20),
    Flavor("cpu", 4, 1024, 5),
    Flavor("ram", 1, 6144, 5),
    Flavor("disk", 1, 1024, 20, ephemeral=15, swap=512),
    Flavor("fast", 2, 2048, 10, extra_specs={"trait:CUSTOM_A": "required"}),
    Flavor("pooled", 2, 3072, 10, extra_specs={"aggregate_instance_extra_specs:pool": "a"}),
]
DEVICE_FLAVORS = [
    Flavor("vgpu", 1, 2048, 5, extra_specs={"resources:VGPU": "1"}),
    Flavor("pci", 1, 1024, 5, extra_specs={"pci_passthrough:alias": "gpu:1"}),
    Flavor("pinned", 2, 2048, 5, extra_specs={"hw:cpu_policy": "dedicated"}),
    Flavor("pinned-pci", 1, 1024, 5, extra_specs={"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "gpu:1"}),
    Flavor("huge", 2, 1024, 5, extra_specs={"hw:mem_page_size": "2MB"}),
    Flavor("two-cells", 2, 4096, 5, extra_specs={"hw:numa_nodes": "2"}),
]
FILTERS = (
    *DEFAULT_FILTERS,
    *("AggregateInstanceExtraSpecsFilter", "NUMATopologyFilter", "PciPassthroughFilter"),
    *("SameHostFilter", "DifferentHostFilter", "AggregateNumInstancesFilter"),
)


def busy_cloud(seed, hosts=6, servers=24, *, devices=True):
    """Try to boot `servers` servers, each on any host that takes it. `devices=False` leaves out vGPUs, NUMA and PCI."""
    rng = random.Random(seed)
    setup, config, flavors = random_setup(rng, hosts, devices), busy_config(), flavors_of(devices)
    aggregates = [nodes.aggregate(**one | {"hosts": " ".join(one["hosts"])}) for one in setup.aggregates]
    empty = nodes.cloud(
        list(map(_node_of, setup.shapes)),
        *aggregates,
        flavors={flavor.name: flavor for flavor in flavors},
        microversion=DEFAULT_RELEASE.microversion,
        servers=(),
        server_groups=tuple(GROUPS),
    )
    simulator = Simulator(empty, config)
    for _ in range(servers):
        boot = random_busy_boot(rng, flavors, list(simulator.groups), list(simulator.servers))
        request = Request(replace(boot, project="p1"))
        if accepting := sorted(simulator.place(request).nodes):
            simulator.claim(request, rng.choice(accepting))
    return as_cloud(simulator), config


def as_cloud(simulator) -> Cloud:
    """Return what flavorctl would read of a cloud in the simulator's present state."""
    servers = [
        replace(server, id=server.id.replace("new", "server"), name=server.name.replace("new", "server"))
        for server in simulator.servers.values()
    ]

    def renamed(ids):
        return tuple(one.replace("new", "server") for one in ids)

    return replace(
        simulator.cloud,
        nodes=tuple(replace(state.current_node, usage=state.usage) for state in simulator.hosts.values()),
        servers=tuple(
            replace(
                server,
                created=f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z",
                hints={name: renamed(ids) for name, ids in (server.hints or {}).items()},
            )
            for number, server in enumerate(servers)
        ),
        server_groups=tuple(replace(group, members=renamed(group.members)) for group in simulator.groups.values()),
    )


def busy_lab(lab, seed, hosts=5, servers=14, *, devices=True, hints=True):
    """Do as `busy_cloud` does, in the lab, as the admin and with no quotas. Each boot takes about half a second.

    An older API hides a server's zone and hints. They are filled in here, and `hints=False` boots with neither, for
    a test that lets a command read the lab.
    """
    rng = random.Random(seed)
    setup, config, flavors = random_setup(rng, hosts, devices), busy_config(lab.release.nova), flavors_of(devices)
    node_names = create_hosts(lab, setup)
    lab.configure(**nova_conf(config), quota={"instances": -1, "cores": -1, "ram": -1, "server_group_members": -1})
    for flavor in flavors:
        sizes = (flavor.vcpus, flavor.ram, flavor.disk)
        lab.create_flavor(
            flavor.name, *sizes, ephemeral=flavor.ephemeral, swap=flavor.swap, extra_specs=flavor.extra_specs
        )
    groups = [lab.create_server_group(one.policy, name=one.name, most=one.max_server_per_host) for one in GROUPS]
    booted = {}
    for number in range(servers):
        boot = random_busy_boot(rng, flavors, groups, list(booted) if hints else [], ZONES if hints else [])
        asked = {"zone": boot.zone, "hints": {name: ids[0] for name, ids in boot.hints.items()}}
        if accepting := lab.accepted_hosts(boot.flavor.name, **asked):
            server = lab.boot(boot.flavor.name, host=rng.choice(accepting), name=f"server-{number:02}", **asked)
            assert server["status"] == "ACTIVE", server.get("fault")
            booted[server["id"]] = boot
    lab.refresh_hosts()
    cloud = with_hidden_hardware(read_everything(connect()), setup, node_names, lab.release.nova)
    by_id = {server.id: server for server in cloud.servers}
    in_order = (replace(by_id[one], zone=boot.zone, hints=dict(boot.hints)) for one, boot in booted.items())
    return replace(cloud, servers=tuple(in_order)), config


def flavors_of(devices):
    return PLAIN_FLAVORS + DEVICE_FLAVORS if devices else PLAIN_FLAVORS


def busy_config(nova=DEFAULT_RELEASE.nova):
    return SchedulerConfig(
        declared=True,
        nova=nova,
        enabled_filters=FILTERS,
        pci_aliases={"gpu": "legacy"},
        pci_alias_device_types={"gpu": "type-PCI"},
    )


def random_busy_boot(rng, flavors, groups, servers, zones=ZONES):
    """`groups` and `servers` are the ids that its hints may name."""
    hints = {"group": (rng.choice(groups),)} if rng.random() < 0.45 else {}
    if servers and rng.random() < 0.15:
        hints[rng.choice(["same_host", "different_host", "different_host"])] = (rng.choice(servers),)
    zone = rng.choice(zones) if zones and rng.random() < 0.25 else None
    return BootRequest(rng.choice(flavors), zone=zone, hints=hints)


def random_setup(rng, hosts, devices):
    shapes = [_random_shape(rng, f"h{number}", devices) for number in range(hosts)]
    names = [shape["name"] for shape in shapes]
    limit = {"max_instances_per_host": str(rng.randint(2, 4))}
    aggregates = [
        *({"name": zone, "hosts": names[start::2], "metadata": {}, "zone": zone} for start, zone in enumerate(ZONES)),
        {"name": "pool-a", "hosts": some(rng, names, 0.6), "metadata": {"pool": "a"}},
        {"name": "limited", "hosts": rng.sample(names, 1), "metadata": limit},
    ]
    return LabSetup(shapes, aggregates, [], [])


def _random_shape(rng, name, devices):
    shape = {
        "name": name,
        "domain": ".lab.test",
        "vcpus": rng.choice([4, 6, 8]),
        "memory_mb": rng.choice([8192, 12288, 16384]),
        "disk_gb": rng.choice([60, 100, 200]),
        "ratios": {"VCPU": rng.choice([1.0, 2.0, 4.0]), "MEMORY_MB": rng.choice([1.0, 1.0, 1.5])},
        "traits": some(rng, ["CUSTOM_A"], 0.6),
        "hypervisor_type": "QEMU",
        "hypervisor_version": rng.choice([8002000, 8002000, 8002000, 9000000, 6002000]),
    }
    if devices and rng.random() < 0.5:
        shape["children"] = [{"VGPU": rng.randint(1, 2)} for _ in range(rng.randint(1, 2))]
    if devices and rng.random() < 0.65:
        cell = {"vcpus": shape["vcpus"] // 2, "pcpus": rng.choice([2, 4]), "memory_mb": shape["memory_mb"] // 2}
        pages = [{"2M": rng.choice([512, 1024])} if rng.random() < 0.7 else {} for _ in range(2)]
        shape["numa_cells"] = [cell | {"huge_pages": each, "socket": socket} for socket, each in enumerate(pages)]
        shape["threads"] = rng.choice([1, 2])
    if devices and rng.random() < 0.6:
        device = {"vendor_id": "10de", "product_id": ALIASES["gpu"], "device_type": "type-PCI"}
        places = rng.sample([0, 1], rng.randint(1, 2)) if "numa_cells" in shape else [None]
        shape["pci"] = [device | {"numa_node": place, "count": rng.randint(1, 2)} for place in sorted(places)]
    return shape


def _node_of(shape):
    name, ratios = shape["name"] + shape["domain"], default_ratios(DEFAULT_RELEASE.nova) | shape["ratios"]
    root = nodes.provider(
        name,
        shape["traits"],
        VCPU=Inventory(shape["vcpus"], shape["vcpus"], ratio=ratios["VCPU"]),
        PCPU=sum(cell["pcpus"] for cell in shape.get("numa_cells", ())),
        MEMORY_MB=Inventory(shape["memory_mb"], shape["memory_mb"], 512, ratios["MEMORY_MB"]),
        DISK_GB=shape["disk_gb"],
    )
    return Node(
        shape["name"],
        root,
        tuple(nodes.provider(f"{name}_dev{index}", **child) for index, child in enumerate(shape.get("children", ()))),
        capabilities={field: shape[field] for field in ("hypervisor_type", "hypervisor_version")},
        numa_cells=numa_cells(shape),
        pci=tuple(PciPool("gpu", one["count"], one["numa_node"], one["device_type"]) for one in shape.get("pci", ())),
    )
