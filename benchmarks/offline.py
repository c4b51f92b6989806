"""The commands that need no cloud: how fast lint starts, and how all three grow with the catalog.

The catalog and the snapshot come from large_cloud.py. Times are medians, with the bytecode compiled, and five times as
many runs for the reference catalog. They are for text output: JSON names every host of every flavor, so it grows with
their product.
"""

import json
import os
import re
import statistics
import sys
from argparse import Namespace
from pathlib import Path

import yaml

from benchmarks import large_cloud
from benchmarks.measure import FLAVORCTL, Run, Target, timed

REFERENCE = Path(__file__).resolve().parent.parent / "catalogs/reference"
COMMANDS = {
    "lint": ["lint", "catalog"],
    "matrix": ["matrix", "catalog"],
    "plan --snapshot": ["plan", "catalog", "--snapshot", "snapshot.json"],
}


def compare(commands: dict[str, tuple[list[str], Path]], repeat: int) -> list[Run]:
    """Each command's median time and highest memory. They take turns, so that a busy spell slows all alike."""
    rounds = [[timed(command, folder, os.environ) for command, folder in commands.values()] for _ in range(repeat)]
    results = []
    for label, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        results.append(Run(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs)))
        print(f"{label:50}{results[-1].seconds:10.3f}{results[-1].megabytes:10.0f}", flush=True)
    return results


def start_up(work: Path, repeat: int) -> list[Target]:
    lint, imports = [FLAVORCTL, "lint", str(REFERENCE)], "import click, yaml, jsonschema"
    log = timed(lint, work, os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).output  # also writes the bytecode
    commands = {f'python -c "{imports}"': ([sys.executable, "-c", imports], work)}
    floor, ours = compare(commands | {"lint catalogs/reference": (lint, work)}, repeat * 5)
    sdk_modules = len(re.findall(r"\| +openstack\b", log))
    return [
        Target("lint of the reference: times the bare imports", ours.seconds / floor.seconds, 3, at_most=True),
        Target("lint of the reference: openstacksdk modules", sdk_modules, 0, at_most=True),
    ]


def families(work: Path, flavors: int, repeat: int) -> Target:
    """Lint the same flavors, written as families of 25 sizes and 4 variants and written out one by one."""
    classes = list(large_cloud.CLASSES)
    hosts = {f"host-{n:04}": classes[n % len(classes)] for n in range(flavors * 2 // 5)}
    root = large_cloud.root_section(hosts, ["research"]) | {"include": []}
    sizes = {f"s{n}": {"vcpus": n, "ram": f"{2 * n}GiB", "disk": 10 * n} for n in range(1, 26)}
    variants = {f".t{n}": {"extra_specs": {"quota:disk_total_iops_sec": 1000 * n}} for n in range(1, 5)}
    defaults = {f"f{n}": {"node_class": "gen1", "profiles": ["base"]} for n in range(flavors // 100)}
    sections = {
        "families": {name: each | {"sizes": sizes, "variants": variants} for name, each in defaults.items()},
        "flavors": {
            f"{name}.{size}{variant}": each | sizes[size] | variants[variant]
            for name, each in defaults.items()
            for variant in variants
            for size in sizes
        },
    }
    commands = {}
    for section, entries in sections.items():
        unshared = json.loads(json.dumps(root | {section: entries}))  # or the YAML would have anchors
        (work / f"{section}.yaml").write_text(yaml.dump(unshared, Dumper=yaml.CSafeDumper, sort_keys=False))
        commands[f"lint, {flavors} flavors under {section}"] = ([FLAVORCTL, "lint", f"{section}.yaml"], work)
    short, long = compare(commands, repeat)
    return Target("lint of families: times as long as written out", short.seconds / long.seconds, 1, at_most=True)


def run(work: Path, options: Namespace) -> list[Target]:
    sizes = (options.offline_flavors // 10, options.offline_flavors)
    for size in sizes:
        large_cloud.write(work / str(size), flavors=size, hosts=size * 2 // 5, projects=size)
    print(f"\nOffline; as many projects as flavors, two hosts to five\n{'':50}{'seconds':>10}{'peak MB':>10}")
    targets = [*start_up(work, options.repeat), families(work, options.offline_flavors, options.repeat)]
    for name, arguments in COMMANDS.items():
        commands = {f"{name}, {size} flavors": ([FLAVORCTL, *arguments], work / str(size)) for size in sizes}
        small, large = compare(commands, options.repeat)
        targets.append(Target(f"{name}: times as long as at a tenth", large.seconds / small.seconds, 12, at_most=True))
        targets.append(Target(f"{name}: peak MB", round(large.megabytes), 500, at_most=True))
    return targets
