"""The CPU time of `access` and `check` beside lint's, on a cloud with many projects, grants and reserved classes.

The cloud has the classes, racks and zones of large_cloud.py. Four classes are exclusive, and five are reserved for
projects. Two flavors in five are private, and many of those are granted to access lists of 50 to 500 projects.

Each command runs on a snapshot that matches the catalog, and on one with drift. Times are medians of CPU seconds.
`check` neither orders the changes nor judges the guards.
"""

import os
import random
import statistics
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from benchmarks.large_cloud import (
    CLASSES,
    Section,
    applied_cloud,
    flavor_entry,
    identifier,
    root_section,
    save_catalog,
    with_servers,
)
from benchmarks.measure import FLAVORCTL, LABEL_WIDTH, Target, timed
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Aggregate, Cloud, Flavor

LINT = "lint"
COMMANDS = {
    LINT: ["lint", "catalog"],
    "access for an exclusive class": ["access", "catalog", "--node-class", "gpu3"],
    "access for an open class": ["access", "catalog", "--node-class", "gen1"],
    "check": ["check", "catalog"],
}
# The access list that each class is reserved for. `root_section` reserves gpu4 for the list `research`.
RESERVED = {"mem4": "team0", "ssd4": "team1", "cpu4": "team2", "gen4": "team3"}
TEAM_SHARES = (0.01, 0.01, 0.02, 0.02, 0.04, 0.04, 0.1, 0.1)


def catalog_sections(projects: list[str], class_of: dict[str, str], dice: random.Random) -> tuple[Section, Section]:
    """Return the root file and the flavors."""
    root, classes = root_section(class_of, projects), list(CLASSES)
    teams = {
        f"team{n}": dice.sample(projects, max(1, int(share * len(projects)))) for n, share in enumerate(TEAM_SHARES)
    }
    root["access_lists"] |= teams
    for name, team in RESERVED.items():
        root["node_classes"][name]["access_lists"] = [team]
    lists_by_class = RESERVED | {"gpu4": "research", "gpu3": "team4", "gpu2": "team6"}
    flavors = {}
    for number in range(max(len(projects) // 5, 2 * len(classes))):
        node_class = classes[number % len(classes)]
        entry = flavor_entry(node_class, dice.random() < 0.05 and node_class not in lists_by_class, projects, dice)
        if node_class in lists_by_class:
            entry["access_lists"] = [lists_by_class[node_class]]
        elif number >= len(classes) and dice.random() < 0.05:
            entry["access_lists"] = dice.sample(list(teams), 2)
        flavors[f"{node_class}.f{number:04}"] = entry
    outsiders = sorted(set(projects).difference(teams["team4"]))
    root["assertions"] = [
        *({"node_class": name, "only": [team]} for name, team in lists_by_class.items()),
        *({"project": name, "can_boot": "gpu3.*", "zone": "az1"} for name in teams["team4"][:10]),
        *({"project": name, "cannot_boot": "gpu3.*"} for name in outsiders[:10]),
    ]
    return root, flavors


def with_foreign_flavors(cloud: Cloud, dice: random.Random) -> Cloud:
    """Add flavors that target no hosts and are not in the catalog, as other teams and services make them."""
    flavors = dict(cloud.flavors)
    for number in range(max(2, len(flavors) // 50)):
        name, granted = f"legacy.{number}", frozenset(dice.sample(sorted(cloud.projects), 3 * (number % 2)))
        flavors[name] = Flavor(name, 2, 4096, 20, id=str(identifier(name)), public=not granted, projects=granted)
    return replace(cloud, flavors=flavors)


def drifted(cloud: Cloud, dice: random.Random) -> Cloud:
    """Change a spec of one flavor in 20 and the grants of one in 50, and delete one in 100.

    One host in 100 of each class leaves its aggregate and loses its class's trait, and an isolated aggregate that is
    not in the catalog closes three more.
    """
    flavors, own = dict(cloud.flavors), [name for name in cloud.flavors if not name.startswith("legacy")]
    for name in dice.sample(own, len(own) // 20):
        flavors[name] = replace(flavors[name], extra_specs={**flavors[name].extra_specs, "quota:cpu_shares": "1"})
    for name in dice.sample([name for name in own if flavors[name].projects], len(own) // 50):
        flavors[name] = replace(flavors[name], projects=flavors[name].projects ^ {dice.choice(sorted(cloud.projects))})
    for name in dice.sample(own, len(own) // 100):
        del flavors[name]
    aggregates, leaving = dict(cloud.aggregates), set[str]()
    for name in CLASSES:
        hosts = aggregates[name].hosts
        leaving.update(sorted(hosts)[: len(hosts) // 100])
        aggregates[name] = replace(aggregates[name], hosts=hosts - leaving)
    closed = frozenset(sorted(aggregates["gen3"].hosts)[1:][-3:])
    aggregates["old"] = Aggregate("old", closed, {"node_class": "old", "trait:CUSTOM_NODE_CLASS_OLD": "required"})
    nodes = []
    for node in cloud.nodes:
        root = node.root
        if node.host in leaving:
            traits = frozenset(trait for trait in root.traits if not trait.startswith("CUSTOM_NODE_CLASS_"))
            root = replace(root, traits=traits, aggregates=root.aggregates - CLASSES.keys())
        elif node.host in closed:
            root = replace(root, aggregates=root.aggregates | {"old"})
        nodes.append(replace(node, root=root))
    return replace(cloud, flavors=flavors, aggregates=aggregates, nodes=tuple(nodes))


def write(folder: Path, projects: int) -> None:
    """Write `catalog/`, and the snapshots `applied.json` and `drifted.json`."""
    dice, classes = random.Random(0), list(CLASSES)
    names = [f"project-{number:04}" for number in range(projects)]
    class_of = {f"node-{n:04}": classes[n % len(classes)] for n in range(max(projects * 2 // 5, 3 * len(classes)))}
    save_catalog(folder / "catalog", *catalog_sections(names, class_of, dice))
    cloud = with_foreign_flavors(with_servers(applied_cloud(folder / "catalog", class_of, names), class_of, dice), dice)
    (folder / "applied.json").write_text(dump_snapshot(cloud))
    (folder / "drifted.json").write_text(dump_snapshot(drifted(cloud, dice)))


def run(work: Path, options: Namespace) -> list[Target]:
    """The commands take turns, so that a busy spell slows all alike."""
    write(work, options.access_projects)
    print(
        f"\n{f'Access and health, with {options.access_projects:,} projects':{LABEL_WIDTH}}{'CPU s':>10}{'peak MB':>10}"
    )
    environ, targets = os.environ | {"FLAVORCTL_STATE_DIR": str(work / "state")}, []
    for state in ("applied", "drifted"):
        commands = {name: [FLAVORCTL, *words, "--snapshot", f"{state}.json"] for name, words in COMMANDS.items()}
        rounds = [
            {name: timed(command, work, environ, may_find_faults=True) for name, command in commands.items()}
            for _ in range(options.repeat)
        ]
        seconds = {name: statistics.median(runs[name].cpu_seconds for runs in rounds) for name in commands}
        for name in commands:
            megabytes = max(runs[name].megabytes for runs in rounds)
            print(f"{f'{name}, {state}':{LABEL_WIDTH}}{seconds[name]:10.2f}{megabytes:10.0f}", flush=True)
            if name != LINT:
                targets.append(Target(f"{name}, {state}: times lint", seconds[name] / seconds[LINT], 3, at_most=True))
    return targets
