"""The parts that run against the lab. Each prints its table and returns its targets.

Each figure is one run with all of flavorctl's checks on. The lab shares the machine's cores with the tool, and its Nova
is one process, so ratios and request counts carry over to a real cloud and seconds do not.

`peers` and `ansible` give every tool the flavors of workload.py, with Keystone's token cache off. flavorctl and Ansible
also manage five aggregates, which OpenTofu's provider 1.31 cannot. Bare HTTP is eight threads with no start-up and no
checks, which shows how fast the lab itself is.

`hosts` and `scale` leave the token cache on. `hosts` has two node classes and ten flavors, and a quarter of its hosts
have two GPU providers. Its first apply is slow because hosts join an aggregate one at a time, as parallel adds would
corrupt the scheduler's cache. `scale` has five times as many flavors as Nova lists on one page.
"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.measure import BenchmarkError, Run, Target
from benchmarks.peers import PEERS, Ansible, BareHttp, Flavorctl, Peer
from tests.lab.client import Lab
from tests.lab.configs import PROJECTS

FIRST, PLAN, CHANGE = "first apply", "plan, no change", "apply, one key changed"
TIMES_OPENTOFU = {FIRST: 1.8, PLAN: 5, CHANGE: 4}


@dataclass(frozen=True)
class Cost:
    seconds: float
    writes: int
    """Without those for flavorctl's lock, marker and recovery records."""


def heading(title: str) -> None:
    print(f"\n{title}\n{'':42}{'seconds':>9}{'requests':>10}{'Placement':>11}{'writes':>8}{'own':>6}", flush=True)


def measure(lab: Lab, latency: int, label: str, action: Callable[[], Run]) -> Cost:
    lab.forget_requests()
    lab.latency(latency)
    try:
        seconds = action().seconds
    finally:
        lab.latency(0)
    requests = lab.requests()
    placement, writes = sum(r.service == "placement" for r in requests), len(lab.catalog_writes())
    own = len(lab.writes()) - writes
    print(f"{label:42}{seconds:9.2f}{len(requests):10}{placement:11}{writes:8}{own:6}", flush=True)
    return Cost(seconds, writes)


def check_cloud(lab: Lab, peer: Peer, flavors: list[workload.Flavor]) -> None:
    """A time counts only if the tool did the work."""
    existing = lab.flavors()
    ids = {name: lab.project_id(name) for name in PROJECTS}
    for flavor in flavors:
        found = existing.get(flavor.name, {})
        same = flavor.size.items() <= found.items() and flavor.specs.items() <= found["extra_specs"].items()
        if same and flavor.projects and peer.grants:
            grants = lab.nova("GET", f"/flavors/{found['id']}/os-flavor-access")["flavor_access"]
            same = {grant["tenant_id"] for grant in grants} == {ids[name] for name in flavor.projects}
        if not same:
            raise BenchmarkError(f"after {peer.title}, flavor {flavor.name} differs from the catalog: {found}")


def reset_for_comparison(lab: Lab) -> None:
    lab.reset()
    lab.stop_keystone_cache()  # the targets against the peers were set on a lab without it


def peers(lab: Lab, work: Path, options: Namespace) -> list[Target]:
    tools = {name: PEERS[name](lab, work / name) for name in options.peers}
    flavors = workload.flavors(options.flavors)
    changed = workload.with_shares(flavors, 1, 2048)
    heading(f"{options.flavors} flavors, a quarter private, {options.latency} ms latency")
    costs = {}
    for name, peer in tools.items():
        reset_for_comparison(lab)
        steps = ((FIRST, flavors, peer.apply), (PLAN, flavors, peer.plan), (CHANGE, changed, peer.apply))
        for step, catalog, action in steps:
            peer.write(catalog)
            costs[name, step] = measure(lab, options.latency, f"{peer.title}: {step}", action)
            if step != PLAN:
                check_cloud(lab, peer, catalog)
    if "flavorctl" not in tools:
        return []
    for step in (FIRST, PLAN, CHANGE) if "http" in tools else ():
        ratio = costs["flavorctl", step].seconds / costs["http", step].seconds
        print(f"{step + ': times bare HTTP':42}{ratio:9.2f}", flush=True)
    targets = [
        Target(f"{step}: times OpenTofu's speed", costs["opentofu", step].seconds / costs["flavorctl", step].seconds, n)
        for step, n in TIMES_OPENTOFU.items()
        if "opentofu" in tools
    ]
    return [*targets, Target(f"{CHANGE}: writes", costs["flavorctl", CHANGE].writes, 1, at_most=True)]


def ansible(lab: Lab, work: Path, options: Namespace) -> list[Target]:
    """Only the check is timed. Ansible's own first apply would take longer still."""
    loader, theirs, ours = (peer(lab, work / peer.__name__) for peer in (BareHttp, Ansible, Flavorctl))
    for peer in (loader, theirs, ours):
        peer.write(workload.flavors(options.ansible_flavors))
    reset_for_comparison(lab)
    loader.apply()
    for name, members in workload.AGGREGATES.items():
        lab.create_aggregate(name, members, {"class": name})
    heading(f"{options.ansible_flavors} flavors, a quarter private, {options.latency} ms latency")
    slow, fast = (measure(lab, options.latency, f"{peer.title}: {PLAN}", peer.plan) for peer in (theirs, ours))
    return [Target(f"{PLAN}: times Ansible's speed", slow.seconds / fast.seconds, 50)]


def hosts(lab: Lab, work: Path, options: Namespace) -> list[Target]:
    tool = Flavorctl(lab, work)
    heading(f"Two node classes, a quarter of the hosts with two GPUs, {options.latency} ms latency")
    for count in options.hosts:
        gpus = max(1, count // 4)
        shapes = [{"name": "gen", "count": count - gpus}, {"name": "gpu", "count": gpus, "children": [{"VGPU": 4}] * 2}]
        names = list(lab.reset(hosts=shapes))
        classes = {name: {"hosts": [host for host in names if host.startswith(name)]} for name in ("gen", "gpu")}
        flavors = {
            f"{name}.{size}": {"node_class": name, "vcpus": size, "ram": 2048 * size, "disk": 20, "extra_specs": specs}
            for name, specs in (("gen", {}), ("gpu", {"resources:VGPU": 1}))
            for size in (1, 2, 4, 8, 16)
        }
        tool.save("catalog.yaml", {"version": 1, "node_classes": classes, "flavors": flavors})
        for step, action in ((FIRST, tool.apply), (PLAN, tool.plan), ("snapshot", tool.snapshot)):
            measure(lab, options.latency, f"{count} hosts: {step}", action)
    return []


def scale(lab: Lab, work: Path, options: Namespace) -> list[Target]:
    tool, flavors = Flavorctl(lab, work), workload.flavors(options.scale_flavors)
    some = max(1, len(flavors) // 20)
    lab.reset()
    heading(f"{len(flavors)} flavors, a quarter private, {options.scale_latency} ms latency")
    tool.write(flavors)
    measure(lab, options.scale_latency, FIRST, tool.apply)
    for shares, flags in ((2048, ()), (4096, ("--concurrency", str(options.concurrency)))):
        note = f", concurrency {options.concurrency}" if flags else ""
        measure(lab, options.scale_latency, PLAN + note, partial(tool.plan, *flags))
        measure(lab, options.scale_latency, "snapshot" + note, partial(tool.snapshot, *flags))
        flavors = workload.with_shares(flavors, some, shares)
        tool.write(flavors)
        measure(lab, options.scale_latency, f"apply, {some} keys changed{note}", partial(tool.apply, *flags))
    check_cloud(lab, tool, flavors)
    return []
