"""Pairs of small catalogs: a random one, and the same after a few of the edits that operators make."""

import copy
import json
from dataclasses import replace

from flavorctl.catalog.load import load_catalog
from tests.builders.plans import PROJECTS, after_apply, bare_cloud, node, with_server

PINNINGS = ("traits", "aggregate", "both")
FILTERS = ["ComputeFilter", "AggregateInstanceExtraSpecsFilter", "AggregateMultiTenancyIsolation"]
ZONES = ("az1", "az2", "az3")


def random_pair(rng, folder):
    """A cloud as the first catalog left it, and the second catalog."""
    return random_history(rng, folder)[1:]


def random_trees(rng):
    """The hosts, and the two catalogs as data."""
    hosts = [f"h{number}" for number in range(rng.randint(2, 6))]
    first = _catalog(rng, hosts)
    second = copy.deepcopy(first)
    for _ in range(rng.choice((1, 1, 2, 2, 3, 5))):
        rng.choice(EDITS)(rng, second)
    return hosts, first, second


def random_history(rng, folder):
    """The first catalog, a cloud as it left it, and the second catalog."""
    hosts, first, second = random_trees(rng)
    nodes = tuple(node(host, rng.choice((65536, 65536, 4096))) for host in hosts)
    cloud = after_apply(applied := loaded(first, folder), replace(bare_cloud(), nodes=nodes))
    if rng.random() < 0.3:
        cloud = with_server(cloud, rng.choice(sorted(cloud.flavors)), rng.choice(hosts))
    if rng.random() < 0.1:  # Placement's copy has lost a host
        lost = replace(cloud.nodes[0], root=replace(cloud.nodes[0].root, aggregates=frozenset()))
        cloud = replace(cloud, nodes=(lost, *cloud.nodes[1:]))
    return applied, cloud, loaded(second, folder)


def loaded(tree, folder):
    tree = copy.deepcopy(tree)
    for flavor in tree["flavors"].values():
        names = flavor.get("node_class", [])
        if any(tree["node_classes"][name].get("exclusive") for name in names):
            del names[1:]
    (folder / "catalog.yaml").write_text(json.dumps(tree))
    catalog = load_catalog(folder / "catalog.yaml")
    assert not catalog.findings, catalog.findings
    return catalog


def _catalog(rng, hosts):
    scheduler = {
        "enabled_filters": FILTERS,
        "enable_isolated_aggregate_filtering": rng.random() < 0.6,
        "limit_tenants_to_placement_aggregate": rng.random() < 0.15,
    }
    names = ["a", "b", "c"][: rng.randint(2, min(3, len(hosts)))]
    classes = {name: {"hosts": [host]} for name, host in zip(names, hosts, strict=False)}
    for host in hosts[len(names) :]:
        classes[rng.choice(names)]["hosts"].append(host)
    tree = {"version": 1, "cloud": {"pinning": rng.choice(PINNINGS), "scheduler": scheduler}, "node_classes": classes}
    tree |= {"aggregates": {}, "flavors": {}}
    for _ in range(rng.randint(2, 5)):
        add_flavor(rng, tree)
    for name in names[1:]:
        classes[name]["exclusive"] = rng.random() < 0.5
    for edit in (change_tenants, change_grants, change_specs, add_rack, add_rack, zone_a_class):
        if rng.random() < 0.4:
            edit(rng, tree)
    return tree


def _any(rng, tree, section):
    return rng.choice(list(tree[section].values()))


def _two(rng, tree, section):
    return rng.sample(list(tree[section].values()), 2)


def _toggle(mapping, key, value):
    if mapping.pop(key, None) != value and value:
        mapping[key] = value


def _zoned(tree):
    return [one for one in (*tree["aggregates"].values(), *tree["node_classes"].values()) if "availability_zone" in one]


def _fix_zones(tree, changed):
    """Other aggregates follow, or give up the hosts, so that no host ends in two zones."""
    for other in _zoned(tree) if "availability_zone" in changed else ():
        if other["availability_zone"] != changed["availability_zone"] and {*other["hosts"]} & {*changed["hosts"]}:
            other["availability_zone"] = changed["availability_zone"]
            _fix_zones(tree, other)


def move_host(rng, tree, section="node_classes"):
    if len(tree[section]) > 1:
        source, target = _two(rng, tree, section)
        if source["hosts"] and (host := source["hosts"].pop()) not in target["hosts"]:
            target["hosts"].append(host)
            _fix_zones(tree, target)


def swap_hosts(rng, tree):
    one, other = _two(rng, tree, "node_classes")
    one["hosts"], other["hosts"] = other["hosts"], one["hosts"]
    _fix_zones(tree, one)
    _fix_zones(tree, other)


def rename_class(rng, tree):
    old = rng.choice(list(tree["node_classes"]))
    renamed = tree["node_classes"][f"{old}x"] = tree["node_classes"].pop(old)
    if rng.random() < 0.3:
        renamed.setdefault("aggregate", old)
    for flavor in tree["flavors"].values():
        if "node_class" in flavor:
            flavor["node_class"] = [f"{old}x" if name == old else name for name in flavor["node_class"]]


def change_pinning(rng, tree):
    rng.choice((tree["cloud"], _any(rng, tree, "node_classes")))["pinning"] = rng.choice(PINNINGS)


def change_exclusive(rng, tree):
    node_class = _any(rng, tree, "node_classes")
    node_class["exclusive"] = not node_class.get("exclusive")


def change_isolation(rng, tree):
    _any(rng, tree, "node_classes").update(exclusive=True, isolate=rng.random() < 0.5)


def change_tenants(rng, tree):
    _toggle(_any(rng, tree, "node_classes"), "projects", sorted(rng.sample(PROJECTS, rng.randint(0, 2))))


def _classes(rng, tree):
    return rng.sample(list(tree["node_classes"]), rng.choice((0, 1, 1, 1, 2)))


def add_flavor(rng, tree):
    flavor = {"vcpus": 1, "ram": rng.choice((512, 512, 8192))}
    _toggle(flavor, "node_class", _classes(rng, tree))
    tree["flavors"].setdefault(f"f{len(tree['flavors'])}", flavor)


def change_class(rng, tree):
    _toggle(_any(rng, tree, "flavors"), "node_class", _classes(rng, tree))


def change_grants(rng, tree):
    _any(rng, tree, "flavors").update(public=False, projects=rng.sample(PROJECTS, rng.randint(1, 2)))


def change_specs(rng, tree):
    choices = ({"group_policy": "none"}, {"resources:MEMORY_MB": "8000"}, {"site:tier": "a"}, {"site:Tier": "a"})
    _toggle(_any(rng, tree, "flavors"), "extra_specs", rng.choice(choices))


def resize(rng, tree):
    _any(rng, tree, "flavors")["vcpus"] += 1


def swap_ids(rng, tree):
    names = rng.sample(list(tree["flavors"]), min(len(tree["flavors"]), rng.randint(2, 3)))
    ids = [tree["flavors"][name].get("id", f"id-{name}") for name in names]
    for name, taken in zip(names, ids[1:] + ids[:1], strict=True):
        tree["flavors"][name]["id"] = taken


def rename_flavor(rng, tree):
    old = rng.choice(list(tree["flavors"]))
    flavor = tree["flavors"][rng.choice((old.upper(), f"{old}x"))] = tree["flavors"].pop(old)
    if rng.random() < 0.5:
        flavor.setdefault("id", f"id-{old}")


def add_rack(rng, tree):
    hosts = [host for node_class in tree["node_classes"].values() for host in node_class["hosts"]]
    rack = {"hosts": rng.sample(hosts, rng.randint(1, 2)), "availability_zone": rng.choice(ZONES)}
    tree["aggregates"][f"rack{len(tree['aggregates'])}"] = rack
    _fix_zones(tree, rack)


def change_rack(rng, tree):
    if tree["aggregates"]:
        name = rng.choice(list(tree["aggregates"]))
        rack = tree["aggregates"].pop(name)
        if rng.random() < 0.5:
            _toggle(rack, "availability_zone", rng.choice(ZONES))
        tree["aggregates"][rng.choice((name, name, name.upper(), f"{name}x"))] = rack
        _fix_zones(tree, rack)


def move_between_racks(rng, tree):
    move_host(rng, tree, "aggregates")


def zone_a_class(rng, tree):
    _toggle(node_class := _any(rng, tree, "node_classes"), "availability_zone", rng.choice(ZONES))
    _fix_zones(tree, node_class)


EDITS = (
    *(move_host, move_host, move_host, swap_hosts, rename_class, change_pinning, change_pinning, change_exclusive),
    *(change_isolation, change_tenants, add_flavor, change_class, change_class, change_grants, change_specs, resize),
    *(swap_ids, rename_flavor, add_rack, change_rack, change_rack, move_between_racks, zone_a_class),
)
