"""Generate a large catalog, and a snapshot of its cloud from before the latest edits.

At every size there are 20 node classes of five kinds and three zones, so a class has more hosts and more flavors as the
cloud grows. Racks of 20 hosts are aggregates, a quarter of the flavors are private, and hosts run different servers.
"""

import json
import random
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import os_resource_classes
import os_traits
import yaml

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Cloud, Inventory, Node, Project, Provider, Server
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS

Section = dict[str, Any]

KINDS: dict[str, Section] = {
    "gen": {"vcpus": 64, "ram": 524288, "disk": 2000},
    "cpu": {"vcpus": 128, "ram": 524288, "disk": 2000, "traits": ["HW_CPU_X86_AVX512F"]},
    "mem": {"vcpus": 96, "ram": 1572864, "disk": 2000},
    "ssd": {"vcpus": 48, "ram": 393216, "disk": 15000, "traits": ["STORAGE_DISK_SSD"]},
    "gpu": {"vcpus": 64, "ram": 524288, "disk": 4000, "devices": [{"resources": {"VGPU": 4}} for _ in range(2)]},
}
CLASSES = {
    f"{kind}{generation}": hardware | {"vcpus": hardware["vcpus"] + 16 * generation}
    for generation in range(1, 5)
    for kind, hardware in KINDS.items()
}
FILTERS = [*DEFAULT_FILTERS, "AggregateMultiTenancyIsolation"]


def identifier(name: str) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_DNS, name)


def flavor_entry(node_class: str, private: bool, projects: list[str], dice: random.Random) -> Section:
    vcpus = dice.choice((1, 2, 4, 6, 8, 12, 16, 24, 32))
    specs = {"hw:cpu_policy": "shared", "quota:cpu_shares": 1024 * vcpus}
    specs |= {"resources:VGPU": dice.choice((1, 2, 4))} if node_class.startswith("gpu") else {}
    specs |= {"trait:STORAGE_DISK_SSD": "required"} if node_class.startswith("ssd") else {}
    specs |= {"quota:disk_total_iops_sec": dice.randrange(1000, 50000, 500)} if dice.random() < 0.3 else {}
    entry = {
        "node_class": ["gen1", "gen2"] if node_class == "gen1" and dice.random() < 0.3 else node_class,
        "vcpus": vcpus,
        "ram": f"{vcpus * dice.choice((1, 2, 4, 8))}GiB",
        "disk": dice.choice((10, 20, 40, 80, 160, 320)),
        "profiles": ["base"],
        "extra_specs": specs,
    }
    if private and (node_class == "gpu4" or dice.random() < 0.1):
        return entry | {"access_lists": ["research"]}
    return entry | ({"projects": dice.sample(projects, dice.randint(1, 4))} if private else {})


def root_section(hosts: dict[str, str], projects: list[str]) -> Section:
    names = list(hosts)
    classes: Section = {
        name: {"hosts": [host for host in names if hosts[host] == name], "hardware": hardware}
        | ({"exclusive": True} if name.startswith("gpu") else {})
        for name, hardware in CLASSES.items()
    }
    classes["gpu4"]["access_lists"] = ["research"]
    racks = {
        f"rack-{i // 20:03}": {"hosts": names[i : i + 20], "metadata": {"rack": i}} for i in range(0, len(names), 20)
    }
    zones = {f"az{i + 1}": {"availability_zone": f"az{i + 1}", "hosts": names[i::3]} for i in range(3)}
    return {
        "version": 1,
        "include": ["flavors/"],
        "cloud": {"scheduler": {"enabled_filters": FILTERS, "enable_isolated_aggregate_filtering": True}},
        "node_classes": classes,
        "aggregates": zones | racks,
        "access_lists": {"research": projects[::100]},
        "profiles": {"base": {"extra_specs": {"hw_rng:allowed": True, "hw:watchdog_action": "reset"}}},
    }


def save_catalog(folder: Path, root: Section, flavors: Section) -> None:
    (folder / "flavors").mkdir(parents=True, exist_ok=True)
    files = {"catalog.yaml": root}
    for name, entry in flavors.items():
        files.setdefault(f"flavors/{name.partition('.')[0]}.yaml", {"flavors": {}})["flavors"][name] = entry
    for name, content in files.items():
        unshared = json.loads(json.dumps(content))  # or the YAML would have anchors
        (folder / name).write_text(yaml.dump(unshared, Dumper=yaml.CSafeDumper, sort_keys=False))


def empty_node(host: str, hardware: Section) -> Node:
    inventories = {
        "VCPU": Inventory(hardware["vcpus"], hardware["vcpus"], ratio=4.0),
        "MEMORY_MB": Inventory(hardware["ram"], hardware["ram"], reserved=512),
        "DISK_GB": Inventory(hardware["disk"], hardware["disk"]),
    }
    traits = frozenset({"COMPUTE_NODE", "COMPUTE_IMAGE_TYPE_RAW", "OWNER_NOVA", *hardware.get("traits", ())})
    children = tuple(
        Provider(f"{host}_gpu{i}", {"VGPU": Inventory(4, 4)}, uuid=str(identifier(f"{host}_gpu{i}")))
        for i in range(len(hardware.get("devices", ())))
    )
    root = Provider(f"{host}.example", inventories, traits, uuid=str(identifier(host)))
    return Node(host, root, children, capabilities={"hypervisor_type": "QEMU", "hypervisor_version": 8002000})


def with_servers(cloud: Cloud, hosts: dict[str, str], dice: random.Random) -> Cloud:
    """Up to four servers on each host that has no GPU, with their usage."""
    public = [flavor for flavor in cloud.flavors.values() if flavor.public and flavor.vcpus <= 8]
    usable = {name: [f for f in public if f.name.startswith(name) and "gpu" not in name] for name in CLASSES}
    projects, nodes, servers = list(cloud.projects), [], []
    for node in cloud.nodes:
        choice = usable[hosts[node.host]]
        running = dice.choices(choice, k=dice.randint(0, 4)) if choice else []
        for index, flavor in enumerate(running):
            name = f"{node.host}-server{index}"
            booted = replace(flavor, id=None)
            servers.append(
                Server(str(identifier(name)), name, dice.choice(projects), booted, node.host, node.root.name)
            )
        inventories = {
            name: replace(node.root.inventories[name], used=sum(getattr(flavor, size) for flavor in running))
            for name, size in (("VCPU", "vcpus"), ("MEMORY_MB", "ram"), ("DISK_GB", "disk"))
        }
        nodes.append(replace(node, root=replace(node.root, inventories=inventories)))
    return replace(cloud, nodes=tuple(nodes), servers=tuple(servers), server_groups=())


def applied_cloud(catalog: Path, hosts: dict[str, str], projects: list[str]) -> Cloud:
    empty = Cloud(
        auth_url="https://keystone.example/v3",
        region="RegionOne",
        microversion="2.104",
        nodes=tuple(empty_node(host, CLASSES[name]) for host, name in sorted(hosts.items())),
        projects={identifier(name).hex: Project(identifier(name).hex, name) for name in projects},
        traits=frozenset(os_traits.get_traits()),
        resource_classes=frozenset(os_resource_classes.STANDARDS),
    )
    cloud = desired_cloud(load_catalog(catalog), empty)
    return replace(
        empty,
        nodes=cloud.nodes,
        traits=cloud.traits,
        flavors={name: replace(flavor, id=str(identifier(name))) for name, flavor in cloud.flavors.items()},
        aggregates={
            name: replace(aggregate, id=number, uuid=str(identifier(name)))
            for number, (name, aggregate) in enumerate(cloud.aggregates.items(), 1)
        },
    )


def write(folder: Path, *, flavors: int, hosts: int, projects: int) -> None:
    """Write `catalog/` and `snapshot.json`.

    Since the snapshot, one flavor in 100 is new, one in 50 has a changed spec, one in 100 has one more grant, and one
    host in 200 has moved to a class of its kind.
    """
    dice, classes = random.Random(0), list(CLASSES)
    project_names = [f"project-{i:04}" for i in range(projects)]
    class_of = {f"node-{i:04}": classes[i % len(classes)] for i in range(max(hosts, 2 * len(classes)))}
    entries = {}
    for i in range(flavors):
        node_class = classes[i % len(classes)]
        private = node_class == "gpu4" or dice.random() < 0.21
        entries[f"{node_class}.f{i:04}"] = flavor_entry(node_class, private, project_names, dice)
    new = set(dice.sample(list(entries), flavors // 100))
    save_catalog(
        folder / "catalog", root_section(class_of, project_names), {n: e for n, e in entries.items() if n not in new}
    )
    cloud = with_servers(applied_cloud(folder / "catalog", class_of, project_names), class_of, dice)
    (folder / "snapshot.json").write_text(dump_snapshot(cloud))

    for entry in dice.sample(list(entries.values()), flavors // 50):
        entry["extra_specs"]["quota:cpu_shares"] += 1
    for entry in dice.sample([entry for entry in entries.values() if "projects" in entry], flavors // 100):
        entry["projects"] = sorted({*entry["projects"], dice.choice(project_names)})
    class_of |= dict.fromkeys([host for host, name in class_of.items() if name == "gen1"][: hosts // 200], "gen2")
    save_catalog(folder / "catalog", root_section(class_of, project_names), entries)
