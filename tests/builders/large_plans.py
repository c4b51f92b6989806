"""A cloud of 600 flavors with servers, the large edits that operators make to it, and small edits that are dangerous.

The cloud is the benchmarks': 20 node classes on 100 hosts, of which the GPU classes are exclusive. Each dangerous edit
is to something whose name sorts into the middle of the plan.
"""

import copy
import json
import random
from dataclasses import replace

from benchmarks import large_cloud
from flavorctl.cloud.snapshot import dump_snapshot

FLAVORS, HOSTS, PROJECTS = 600, 100, 300


class CloudOf600Flavors:
    def __init__(self, folder):
        dice, classes = random.Random(0), list(large_cloud.CLASSES)
        projects = [f"project-{number:04}" for number in range(PROJECTS)]
        class_of = {f"node-{number:04}": classes[number * len(classes) // HOSTS] for number in range(HOSTS)}
        self.tree = large_cloud.root_section(class_of, projects) | {"include": [], "flavors": {}}
        for number in range(FLAVORS):
            node_class = classes[number % len(classes)]
            is_private = node_class == "gpu4" or dice.random() < 0.21
            entry = large_cloud.flavor_entry(node_class, is_private, projects, dice)
            specs = entry["extra_specs"]  # These are brought within the limits that lint warns of.
            specs |= {"quota:cpu_shares": 100 * entry["vcpus"]} | ({"resources:VGPU": 1} if "gpu" in node_class else {})
            self.tree["flavors"][f"{node_class}.f{number:04}"] = entry
        self.folder = folder
        self.applied = self._write("applied.yaml", self.tree)
        self.cloud = large_cloud.with_servers(
            large_cloud.applied_cloud(self.applied, class_of, projects), class_of, dice
        )
        self.in_use = {server.flavor.name for server in self.cloud.servers}

    def _write(self, name, tree):
        (self.folder / name).write_text(json.dumps(tree, indent=1))
        return self.folder / name

    def changed_by(self, *edits):
        """Write the edited catalog and a snapshot. Return the arguments of `plan`, and what the edits returned."""
        site = copy.copy(self)
        site.tree = copy.deepcopy(self.tree)
        results = [edit(site) for edit in edits]
        (self.folder / "cloud.json").write_text(dump_snapshot(site.cloud))
        return [self._write("catalog.yaml", site.tree), "--snapshot", self.folder / "cloud.json", "--prune"], results

    def flavors(self, prefix="", **having):
        """The names of the catalog's flavors that start with the prefix, and are in use or public as asked."""
        found = {
            name: {"in_use": name in self.in_use, "public": not {"projects", "access_lists"} & entry.keys()}
            for name, entry in self.tree["flavors"].items()
            if name.startswith(prefix)
        }
        return sorted(name for name, facts in found.items() if having.items() <= facts.items())


def edit_a_profile(site):
    site.tree["profiles"]["base"]["extra_specs"]["hw:vif_multiqueue_enabled"] = True


def give_all_one_value(site):
    """The flavors have nine different values before."""
    site.tree["profiles"]["base"]["extra_specs"]["quota:cpu_shares"] = 1000
    for entry in site.tree["flavors"].values():
        del entry["extra_specs"]["quota:cpu_shares"]


def double_each_value(site):
    for entry in site.tree["flavors"].values():
        entry["extra_specs"]["quota:cpu_shares"] *= 2


def start_with_an_empty_cloud(site):
    nodes = tuple(large_cloud.empty_node(node.host, _hardware(site, node.host)) for node in site.cloud.nodes)
    site.cloud = replace(site.cloud, nodes=nodes, flavors={}, aggregates={}, servers=())


def _hardware(site, host):
    return next(each["hardware"] for each in site.tree["node_classes"].values() if host in each["hosts"])


def replace_all_unused(site):
    for name in site.flavors(in_use=False):
        site.tree["flavors"][name]["disk"] += 5


def prune_many_unused(site):
    for name in site.flavors(in_use=False, public=True)[::2]:
        del site.tree["flavors"][name]


def take_hosts_from_a_class(site):
    classes = site.tree["node_classes"]
    classes["cpu3"]["hosts"] += [classes["cpu2"]["hosts"].pop(), classes["cpu2"]["hosts"].pop()]


LARGE_EDITS = (
    edit_a_profile,
    give_all_one_value,
    double_each_value,
    start_with_an_empty_cloud,
    replace_all_unused,
    prune_many_unused,
    take_hosts_from_a_class,
)

# Each of these returns the name that a reviewer must see.


def replace_one_in_use(site):
    name = site.flavors("mem2", in_use=True)[1]
    site.tree["flavors"][name]["vcpus"] += 1
    return name


def delete_one_in_use(site):
    name = site.flavors("mem2", in_use=True)[1]
    del site.tree["flavors"][name]
    return name


def leave_one_without_a_host(site):
    name = site.flavors("mem2", public=True)[5]
    site.tree["flavors"][name]["extra_specs"]["trait:HW_CPU_X86_SGX"] = "required"
    return name


def open_reserved_hosts(site):
    """The catalog says so in as many words, so no guard stops this."""
    site.tree["node_classes"]["gpu4"]["access_lists"] = []
    site.tree["flavors"][site.flavors("gpu4")[9]] |= {"access_lists": [], "projects": ["project-0150"]}
    return "gpu4"


def lose_an_exclusive_line(site):
    del site.tree["node_classes"]["gpu2"]["exclusive"]
    return "gpu2"


def revoke_a_grant(site):
    flavors = site.tree["flavors"]
    name = next(name for name in site.flavors("mem") if len(flavors[name].get("projects", ())) > 1)
    flavors[name]["projects"].pop()
    return name


DANGEROUS_EDITS = (
    replace_one_in_use,
    delete_one_in_use,
    leave_one_without_a_host,
    open_reserved_hosts,
    lose_an_exclusive_line,
    revoke_a_grant,
)
