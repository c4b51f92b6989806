"""Seeded catalogs of many classes on varied hardware, and the large changes that operators make to them."""

import copy
import json
import random
from dataclasses import replace

from flavorctl.catalog.load import load_catalog
from flavorctl.model import Project
from tests.builders.plans import after_apply, bare_cloud, node
from tests.builders.random_catalogs import FILTERS

HARDWARE = ("HW_CPU_X86_AVX2", "HW_CPU_X86_SGX", "HW_NIC_SRIOV", "STORAGE_DISK_SSD")
TIERS = ("gold", "silver")


class LargeCloud:
    """Of every four classes, one is exclusive and one is reserved for a project. Some flavors fit only a few hosts."""

    def __init__(self, classes, hosts_in_each, flavors_in_each, pinning, seed=0):
        rng = random.Random(seed)
        hosts = [f"h{number:04}" for number in range(classes * hosts_in_each)]
        traits = {host: frozenset(trait for trait in HARDWARE if rng.random() < 0.6) for host in hosts}
        tiers = {host: rng.choice(TIERS) for host in hosts}
        scheduler = {"enabled_filters": FILTERS, "enable_isolated_aggregate_filtering": True}
        self.tree = {"version": 1, "cloud": {"pinning": pinning, "scheduler": scheduler}, "node_classes": {}}
        self.tree["aggregates"] = {
            tier: {"hosts": [host for host in hosts if tiers[host] == tier], "metadata": {"tier": tier}}
            for tier in TIERS
        }
        self.tree["flavors"] = {"any": {"vcpus": 1, "ram": 512}}
        self.projects = [f"p{number}" for number in range(0, classes, 4)]
        for number in range(classes):
            name, members = f"c{number:03}", hosts[number * hosts_in_each : (number + 1) * hosts_in_each]
            owners = [f"p{number - 1}"] if number % 4 == 1 else []
            self.tree["node_classes"][name] = {"hosts": members, "exclusive": number % 4 == 3, "projects": owners}
            for size in range(flavors_in_each):
                sample_host = rng.choice(members)
                specs = {f"trait:{trait}": "required" for trait in sorted(traits[sample_host]) if rng.random() < 0.2}
                if rng.random() < 0.2:
                    specs["aggregate_instance_extra_specs:tier"] = tiers[sample_host]
                flavor = {"node_class": name, "vcpus": 1, "ram": 512 * (size + 1), "extra_specs": specs}
                self.tree["flavors"][f"{name}.f{size}"] = flavor | ({"projects": owners} if owners and size else {})
        nodes = tuple(replace(node(host), root=replace(node(host).root, traits=traits[host])) for host in hosts)
        projects = {name: Project(name, name) for name in self.projects}
        self.bare = replace(bare_cloud(), nodes=nodes, projects=projects, traits=frozenset(HARDWARE))

    def changed_by(self, folder, *edits):
        """Return the cloud that the catalog leads to, and the catalog after the edits."""
        tree = copy.deepcopy(self.tree)
        for edit in edits:
            edit(tree)
        return after_apply(_loaded(self.tree, folder), self.bare), _loaded(tree, folder)


def _loaded(tree, folder):
    (folder / "catalog.yaml").write_text(json.dumps(tree))
    catalog = load_catalog(folder / "catalog.yaml")
    assert not catalog.findings, catalog.findings
    return catalog


def switch_pinning(tree):
    tree["cloud"]["pinning"] = "aggregate" if tree["cloud"]["pinning"] == "traits" else "traits"


def move_every_host(tree):
    classes = list(tree["node_classes"].values())
    hosts = [node_class["hosts"] for node_class in classes]
    for node_class, others in zip(classes, hosts[1:] + hosts[:1], strict=True):
        node_class["hosts"] = others


def swap_hosts_in_pairs(tree):
    classes = list(tree["node_classes"].values())
    for one, other in zip(classes[::2], classes[1::2], strict=True):
        one["hosts"], other["hosts"] = other["hosts"], one["hosts"]


def move_every_flavor(tree):
    names = list(tree["node_classes"])
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    for flavor in tree["flavors"].values():
        if "node_class" in flavor:
            flavor["node_class"] = following[flavor["node_class"]]


def rename_every_class(tree):
    tree["node_classes"] = {f"{name}x": node_class for name, node_class in tree["node_classes"].items()}
    for flavor in tree["flavors"].values():
        if "node_class" in flavor:
            flavor["node_class"] += "x"


def make_more_classes_exclusive(tree):
    for node_class in list(tree["node_classes"].values())[2::4]:
        node_class["exclusive"] = True


LARGE_CHANGES = (
    switch_pinning,
    move_every_host,
    swap_hosts_in_pairs,
    move_every_flavor,
    rename_every_class,
    make_more_classes_exclusive,
)
