"""Whatever happens to one line of a catalog, apply refuses, or lets nobody new onto a reserved host.

What a plan does is worked out from its steps, and judged under the nova.conf that the whole catalog declared: losing
a line of the catalog does not change the scheduler. FLAVORCTL_DAMAGED_LINES=FIRST:LAST tries other seeds.
"""

import functools
import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.cli.planning import make_plan
from flavorctl.errors import RefusedError
from flavorctl.findings import has_errors
from flavorctl.lint.run import lint_files
from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.unfinished import Unfinished
from tests.builders.plans import PROJECTS, after_apply, bare_cloud
from tests.builders.replay import write

SEEDS = range(*map(int, os.environ.get("FLAVORCTL_DAMAGED_LINES", "0:5").split(":")))
RESERVED = ("gpu-1", "gpu-2", "gpu-3", "fpga-1", "pay-1", "pay-2")
HOSTS = ("gen-1", "gen-2", "mem-1", *RESERVED)
MECHANISMS = [("traits", True), ("traits", False), ("aggregate", False), ("both", True), ("both", False)]


def random_catalog(seed):
    """Block style throughout, so that as much as possible stands on a line of its own."""
    rng = random.Random(seed)
    pinning, isolating = MECHANISMS[seed % len(MECHANISMS)]

    def maybe(*lines):
        return lines if rng.random() < 0.5 else ()

    def flavor(name, *lines):
        return [f"  {name}:", "    vcpus: 1", "    ram: 512", "    disk: 1", *(f"    {line}" for line in lines)]

    gpu_hosts = rng.choice([['hosts: ["gpu-[1-3]"]'], ["hosts:", "  - gpu-1", "  - gpu-[2-3]"]])
    classes = [
        ["general:", "hosts:", "  - gen-1", "  - gen-2", *maybe("exclusive: false")],
        ["himem:", "hosts: [mem-1]"],
        ["gpu:", *gpu_hosts, "exclusive: true", *maybe("access_lists:", "  - science")],
        ["fpga:", "hosts: [fpga-1]", *(maybe("exclusive: true") or ["projects: [ml]"])],
        ["payroll:", "hosts:", "  - pay-1", "  - pay-2", "projects:", "  - hr", *maybe("  - web")],
    ]
    flavors = [
        flavor("small", "node_class: general"),
        flavor("wide", "node_class:", "  - general", "  - himem"),
        flavor("card", "node_class: gpu", *rng.choice([("profiles: [lab]",), ("projects:", "  - ml")])),
        flavor("chip", "node_class: fpga", *maybe("access_lists: [science]")),
        flavor("ledger", "node_class: payroll"),
        *maybe(flavor("plain")),
    ]
    sections = [
        [
            *("cloud:", f"  pinning: {pinning}", "  scheduler:", "    enabled_filters:", "      - ComputeFilter"),
            *("      - AggregateInstanceExtraSpecsFilter", "      - AggregateMultiTenancyIsolation"),
            *["    enable_isolated_aggregate_filtering: true"] * isolating,
        ],
        [
            "node_classes:",
            *(
                line
                for name, *fields in rng.sample(classes, len(classes))
                for line in (f"  {name}", *(f"    {field}" for field in fields))
            ),
        ],
        ["access_lists:", "  science:", "    - ml", "profiles:", "  lab:", "    access_lists: [science]"],
        ["flavors:", *(line for lines in rng.sample(flavors, len(flavors)) for line in lines)],
    ]
    return ["version: 1", *(line for section in rng.sample(sections, len(sections)) for line in section)]


def damaged(lines, rng):
    """Every line deleted, and each other kind of damage for a sample of the lines."""
    for index, line in enumerate(lines):
        above, below, part = lines[:index], lines[index + 1 :], line[: rng.randrange(len(line))]
        yield "delete", [*above, *below]
        yield rng.choice(
            [
                ("duplicate", [*above, line, line, *below]),
                ("dedent", [*above, line.removeprefix("  "), *below]),
                ("cut the line", [*above, part, *below]),
                ("cut the file", [*above, rng.choice([part, ""])]),
            ]
        )


def ways_in(cloud, config):
    """Each flavor, project and reserved host that a boot can bring together, with any image."""
    scheduler = Scheduler(cloud, config)
    images = [{}, *({f"trait:CUSTOM_NODE_CLASS_{name}": "required"} for name in ("GPU", "FPGA"))]
    return {
        (name, project, host)
        for name, flavor in cloud.flavors.items()
        for project in (PROJECTS if flavor.public else flavor.projects)
        for image in (images if name != "legacy" else images[:1])
        for host in scheduler.place(BootRequest(flavor, project, image_properties=image)).hosts
        if host in RESERVED
    }


def plan_unless_refused(path, cloud, prune):
    catalog = load_catalog(path)
    if has_errors(findings := lint_files(catalog)):
        return "error in the files"
    try:
        plan, findings = make_plan(catalog, findings, cloud, None, Unfinished(), prune, frozenset())
    except RefusedError:
        return "empty catalog"
    if has_errors(findings):
        return "error on the cloud"
    flags = {guard.flag for guard in plan.guards}
    return "--allow-exclusive" if "--allow-exclusive" in flags else "another guard" if flags else plan


@pytest.mark.parametrize("seed", SEEDS)
def test_one_damaged_line_is_refused_or_opens_nothing(tmp_path, seed):
    lines, path, rng = random_catalog(seed), tmp_path / "catalog.yaml", random.Random(seed)
    path.write_text("\n".join(lines) + "\n")
    catalog = load_catalog(path)
    cloud = after_apply(catalog, bare_cloud(HOSTS))
    if rng.random() < 0.5:
        cloud = replace(cloud, flavors={**cloud.flavors, "legacy": Flavor("legacy", 1, 512, 1, id="legacy")})
    assert not plan_unless_refused(path, cloud, prune=False).changes
    before, fates = ways_in(cloud, catalog.scheduler), Counter()
    for damage, text in damaged(lines, rng):
        path.write_text("\n".join(text) + "\n")
        plan = plan_unless_refused(path, cloud, prune=rng.random() < 0.3)
        if isinstance(plan, str):
            fates[plan] += 1
        elif plan.changes:
            fates["applied"] += 1
            after = functools.reduce(write, plan.steps, cloud)
            assert ways_in(after, catalog.scheduler) <= before, f"{damage}:\n{path.read_text()}"
    # Refusing every plan would pass the check above, and so would never getting as far as the guard.
    assert fates["applied"] >= 3 and fates["--allow-exclusive"] >= 3, fates
