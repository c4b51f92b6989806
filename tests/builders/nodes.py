"""Small clouds for the scheduler's tests, and a way to ask Nova's own functions."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

from flavorctl.model import Aggregate, Cloud, Flavor, Inventory, Node, Provider
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from tests.lab import programs
from tests.lab.choice import RELEASE

AGG = "aggregate_instance_extra_specs:"
SPECS_FILTER = "AggregateInstanceExtraSpecsFilter"


def provider(name, traits=(), **totals):
    held = {kind: one if isinstance(one, Inventory) else Inventory(one, one) for kind, one in totals.items() if one}
    return Provider(name, held, frozenset(traits))


def node(host, traits=(), resources=None, **fields):
    totals = {"VCPU": Inventory(16, 16, ratio=4.0), "MEMORY_MB": Inventory(65536, 65536, 512), "DISK_GB": 100} | (
        resources or {}
    )
    return Node(host, provider(f"{host}.node", traits, **totals), **fields)


def machine(host, name, resource_class, **fields):
    return Node(host, provider(name, **{resource_class: 1}), **fields)


def aggregate(name, hosts, metadata=None, zone=None):
    return Aggregate(name, frozenset(hosts.split()), metadata or {}, zone)


def cloud(nodes, *aggregates, missing_from_placement="", **fields):
    """The Placement aggregates have the same hosts as Nova's, apart from those named in `missing_from_placement`."""

    def copied(one):
        names = {each.name for each in aggregates if one.host in each.hosts - set(missing_from_placement.split())}
        return replace(one, root=replace(one.root, aggregates=frozenset(names)))

    nodes = [node(host) for host in nodes.split()] if isinstance(nodes, str) else nodes
    return Cloud(nodes=tuple(map(copied, nodes)), aggregates={one.name: one for one in aggregates}, **fields)


def scheduler(a_cloud, *filters, **options):
    return Scheduler(a_cloud, SchedulerConfig(True, enabled_filters=(*DEFAULT_FILTERS, *filters), **options))


def flavor(specs=None, vcpus=2, ram=2048, disk=10, name="f", **fields):
    return Flavor(name, vcpus, ram, disk, extra_specs=specs or {}, **fields)


def verdict(outcome):
    """Accepted hosts, and undecided ones with a question mark: "a b?"."""
    return " ".join(sorted([*outcome.hosts, *(f"{host}?" for host in outcome.undecided)]))


def first_empty_stage(trace):
    """Return the stage that removed the last host."""
    return next(stage for stage in trace.stages if not stage.hosts and stage.rejections)


def ask_nova(function, cases):
    python = programs.services(RELEASE) / "bin/python"
    command = [python, "-W", "ignore", Path(__file__).with_name("nova_functions.py"), function]
    done = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)
