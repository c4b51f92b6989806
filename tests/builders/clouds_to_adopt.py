"""Clouds for import's tests: made from a catalog, by hand, or at random."""

import itertools
import random
from dataclasses import replace

from flavorctl.catalog.desired import desired_cloud, shown_under_unified_limits
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Aggregate, Cloud, Flavor, Inventory, Node, Project, Provider, Quotas
from tests.driver import flavorctl, write_catalog

PROJECTS = [Project(f"{n:032x}", name) for n, name in enumerate(["web", "ml", "finance", "ops"], 1)]
WEB, ML, FINANCE, OPS = (project.id for project in PROJECTS)
DEFAULT_QUOTAS = {"cores": 20, "instances": 10, "ram": 51200}

AWKWARD = [
    *("true", "010", "null", "~", "<<", "a: b", "#", "x #y", "1.10", "1e3", "no", "0o7", "12:30", "2026-01-01", "="),
    *("*", "&a", "!x", "%", "@", "`", "- a", "? a", "{a}", "a, b", "it's", '"', "\\", "|", ">", "a:", ":a", "---"),
    *(" lead", "trail ", "a  b", "é", "日本", "\U0001f600", "a\nb", "a\n", "\t", "\x85", "\u2028", "\ufeff", "\x1b[2J"),
    *("gen-[01-03]", "[", "a*", "x-y", "2GiB", "\U0001f600" * 255),
]


def node(host, vcpus=64, ram=262144, disk=2000, traits=(), children=(), resources=None):
    amounts = {"VCPU": (vcpus, 0, 4.0), "MEMORY_MB": (ram, 512, 1.0), "DISK_GB": (disk, 0, 1.0)}
    amounts |= {name: (total, 0, 1.0) for name, total in (resources or {}).items()}
    inventories = {name: Inventory(total, total, *rest) for name, (total, *rest) in amounts.items() if total}
    devices = tuple(
        Provider(f"{host}_{n}", {name: Inventory(total, total) for name, total in child.items()})
        for n, child in enumerate(children)
    )
    return Node(host, Provider(host, inventories, frozenset(traits), uuid=host), devices)


def with_inventory(host, resource_class, **fields):
    changed = {resource_class: replace(host.root.inventories[resource_class], **fields)}
    return replace(host, root=replace(host.root, inventories=host.root.inventories | changed))


def machine(host, name, resource_class):
    root = Provider(name, {resource_class: Inventory(1, 1)}, uuid=name)
    return Node(host, root, capabilities={"hypervisor_type": "ironic"}, numa_cells=(), pci=())


NODES = (*(node(f"gen-0{n}") for n in (1, 2, 3)), node("big-01", ram=1048576), node("gpu-01", children=[{"VGPU": 4}]))


def flavor(name, specs=None, **fields):
    return Flavor(name, **{"vcpus": 1, "ram": 1024, "disk": 10, "extra_specs": specs or {}} | fields)


def aggregate(name, hosts=(), metadata=None, zone=None):
    return Aggregate(name, frozenset(hosts), metadata or {}, zone)


def cloud_of(*objects, nodes=NODES, projects=PROJECTS, **fields):
    """A cloud whose Placement agrees with Nova."""
    aggregates = {each.name: each for each in objects if isinstance(each, Aggregate)}

    def copied(one):
        names = frozenset(name for name, each in aggregates.items() if one.host in each.hosts)
        return replace(one, root=replace(one.root, aggregates=names))

    given = {"auth_url": "https://keystone.example.org/v3", "region": "one", "microversion": "2.104"}
    given["quotas"] = Quotas(nova={project.id: DEFAULT_QUOTAS for project in projects}, defaults=DEFAULT_QUOTAS)
    return Cloud(
        flavors={each.name: each for each in objects if isinstance(each, Flavor)},
        aggregates=aggregates,
        nodes=tuple(map(copied, nodes)),
        projects={project.id: project for project in projects},
        traits=frozenset(trait for one in nodes for trait in one.root.traits),
        **given | fields,
    )


def applied(folder, *parts, nodes=NODES, **fields):
    """A catalog, and the cloud that it makes."""
    catalog = load_catalog(write_catalog(folder, *parts))
    assert not catalog.findings, catalog.findings
    return catalog, replace(desired_cloud(catalog, cloud_of(nodes=nodes, **fields)), owned_traits=frozenset())


def save(folder, cloud):
    (folder / "cloud.json").write_text(dump_snapshot(cloud))
    return folder / "cloud.json"


def imported(folder, cloud, conf=None, plan_status=0):
    """Import the cloud, check that a plan changes nothing, and return the catalog and import's report."""
    snapshot, out, flags = save(folder, cloud), folder / "out", []
    if conf is not None:
        (folder / "nova.conf").write_text(conf)
        flags = ["--nova-conf", folder / "nova.conf"]
    report = flavorctl("import", "--snapshot", snapshot, "--out", out, "--format", "json", *flags).json
    state = ("--state-dir", folder / "state")
    flavorctl("plan", out, "--snapshot", snapshot, "--check", "--prune", *state, status=plan_status)
    flavorctl("lint", out)
    assert "unused-ignore" not in flavorctl("lint", out, "--snapshot", snapshot, "--all").out
    return load_catalog(out), report


def random_classes(rng: random.Random):
    """The sections of a catalog with every kind of node class."""
    hosts = {"general": ["gen-01", "gen-02"], "old-gen": ["gen-03"], "big": ["big-01"], "gpu": ["gpu-01"]}
    classes = {}
    for name in rng.sample(sorted(hosts), rng.randint(1, 4)):
        options = {
            "pinning": rng.choice(["traits", "aggregate", "both"]),
            "exclusive": True,
            "isolate": False,
            "aggregate": f"{name} hosts",
            "key": "pool",
            "value": f"{name}_pool",
            "trait": f"CUSTOM_{name.upper().replace('-', '_')}",
            "projects": rng.sample(["web", "ml", "ops"], 2),
        }
        classes[name] = {"hosts": hosts[name]} | {key: value for key, value in options.items() if rng.random() < 0.3}
    shared = [name for name, fields in classes.items() if "exclusive" not in fields]
    choices = [*([name] for name in classes), *([rng.sample(shared, 2)] if shared[1:] else []), []]
    flavors = {
        f"f{n}": {"vcpus": 1, "ram": 1024, "disk": 1}
        | ({"node_class": own} if own else {})
        | ({"extra_specs": {"group_policy": "none"}} if rng.random() < 0.15 else {})
        for n, own in enumerate([*choices[: len(classes)], *rng.choices(choices, k=4)])
    }
    return {"node_classes": classes, "flavors": flavors}


def disturbed(rng: random.Random, cloud):
    """The cloud after some edits by hand."""
    texts = [*AWKWARD, ""]

    def edited(pairs, usual):
        kept = {key: value for key, value in pairs.items() if rng.random() > 0.1}
        added = {rng.choice([*AWKWARD, *usual]): rng.choice(texts) for _ in range(rng.choice([0, 0, 2]))}
        return kept | added | dict(rng.sample(sorted(usual.items()), rng.randint(0, 2)))

    def with_changed_traits(one):
        traits = {trait for trait in sorted(one.root.traits) if rng.random() > 0.1}
        traits |= {trait for trait in ("CUSTOM_NODE_CLASS_GPU", "CUSTOM_NODE_CLASS_OLD") if rng.random() < 0.1}
        return replace(one, root=replace(one.root, traits=frozenset(traits)))

    specs = {"hw_rng:allowed": "true", "trait:CUSTOM_NONE": "forbidden", "site:tier": "gold", "hw:cpu_polcy": "x"}
    metadata = {"pool": "general", "node_class": "gpu", "filter_tenant_id": f"{WEB},{ML}", "rack": "a"}
    projects = [
        *PROJECTS,
        *(Project(f"p{n}", name, rng.choice(AWKWARD), f"d{n}") for n, name in enumerate(_names(rng))),
    ]
    flavors = [*cloud.flavors.values(), *(flavor(name, id=name, description=name.rstrip("\n")) for name in _names(rng))]
    for n, each in enumerate(flavors):
        grants = frozenset(project.id for project in rng.sample(projects, rng.randint(0, 3)))
        access = {"public": False, "projects": grants} if rng.random() < 0.4 else {}
        flavors[n] = replace(each, extra_specs=edited(each.extra_specs, specs), ram=rng.randint(1, 5000), **access)
    hosts = [one.host for one in cloud.nodes]
    more = [
        aggregate(name, rng.sample(hosts, rng.randint(0, 3)), zone=rng.choice([None, name])) for name in _names(rng)
    ]
    aggregates = [replace(a, metadata=edited(a.metadata, metadata)) for a in (*cloud.aggregates.values(), *more)]
    return cloud_of(*flavors, *aggregates, nodes=[with_changed_traits(one) for one in cloud.nodes], projects=projects)


def random_families(rng: random.Random):
    """Flavors with the names and values of families, some of which were then edited or deleted by hand."""
    forms = ["{f}.{s}{v}", "{f}_{s}{v}", "{f}{v}.{s}", "{f}{v} {s}", "x{v}-{f}-{s}", "{s}{v}", "{f}.v2.{s}{v}"]
    options = {
        "disk": [0, 20, 40],
        "swap": [0, 512],
        "id": [None, "{name}", "id-{name}"],
        "description": [None, "Plain", "The {size} one", "{name}!", "a {{size}}"],
        "access": [None, (), (WEB,), (WEB, ML)],
        "hw_rng:allowed": [None, "true", "false"],
        "quota:disk_read_iops_sec": [None, "500", "1000"],
        "hw:cpu_polcy": [None, None, None, "shared"],
    }

    def some(share):
        return {key: rng.choice(values) for key, values in options.items() if rng.random() < share}

    flavors = {}
    for family in rng.sample(["m1", "c2", "gp", "1.10", "no", "{family}", "<<"], rng.randint(1, 3)):
        form, common = rng.choice(forms), some(0.4)
        names = rng.sample(["tiny", "large", "2xl", "c4.r8", "010", "null", "{size}", "a: b", "é"], rng.randint(2, 6))
        sizes = {name: some(0.1) | {"vcpus": n, "ram": 1024 * n} for n, name in enumerate(names, 1)}
        variants = {name: some(0.2) for name in rng.sample(["", ".win", ".gold", "-hi-io", "d"], rng.randint(1, 4))}
        for size, variant in itertools.product(sizes, variants):
            name, values = form.format(f=family, s=size, v=variant), common | sizes[size] | variants[variant]
            values = {key: value for key, value in (values | some(0.01)).items() if value is not None}
            specs = {key: values.pop(key) for key in list(values) if ":" in key}
            values |= {key: values[key].format(name=name, size=size) for key in ("id", "description") if key in values}
            if (grants := values.pop("access", None)) is not None:
                values |= {"public": False, "projects": frozenset(grants)}
            if rng.random() < 0.95:
                flavors[name] = flavor(name, specs, **values)
    return flavors


def random_quotas(rng: random.Random, projects):
    """The quotas of a cloud with either driver."""

    def some(names):
        return {name: rng.choice([-1, 0, 10, 20, 4096, 2**31 - 1]) for name in names if rng.random() < 0.4}

    if rng.random() < 0.5:
        nova = {project: DEFAULT_QUOTAS | some(DEFAULT_QUOTAS) for project in projects}
        return Quotas(nova, defaults=rng.choice([DEFAULT_QUOTAS, {}]))
    registered = {"servers": 10, "class:VCPU": 20, "class:MEMORY_MB": 4096, "class:VGPU": 0, "server_groups": 10}
    quotas = Quotas(limits={project: some(registered) for project in projects}, registered=registered)
    return replace(quotas, nova={project: shown_under_unified_limits(quotas, project) for project in projects})


def _names(rng):
    return rng.sample([*AWKWARD, "web"], 3)
