"""The questions about a running cloud: their CPU time beside lint's, their growth, and filling hosts beside hspace.

Each question is asked of a snapshot from big_cloud.py, once with flavors that are pinned to node classes and once with
unpinned ones, and again at a tenth of the size. Times are medians of CPU seconds. hspace takes minutes, so it runs only
once, and without the work that flavorctl is not asked for.
"""

import json
import os
import re
import shutil
import statistics
from argparse import Namespace
from pathlib import Path

from benchmarks.big_cloud import BigCloud
from benchmarks.measure import FLAVORCTL, LABEL_WIDTH, BenchmarkError, Run, Target, timed

LINT = "lint"
# A host takes 15 of these servers, and RAM runs out first. hspace keeps 1 GiB of a host's RAM for the host.
HOST = {"vcpus": 64, "ram": 256, "disk": 2000}
SERVER = {"vcpus": 4, "ram": 16, "disk": 40}


def commands_for(cloud: BigCloud) -> dict[str, list[str]]:
    hosts = list(cloud.hosts)
    return {
        LINT: ["lint", "catalog.yaml"],
        "capacity": ["capacity", "catalog.yaml"],
        "capacity with spare hosts": ["capacity", "spare.yaml"],
        "explain --move": ["explain", "catalog.yaml", "--server", cloud.servers[0]["id"], "--move", "live"],
        "moves --drain": ["moves", "catalog.yaml", "--drain", hosts[0]],
        "simulate --lose zone": ["simulate", "catalog.yaml", "--lose", "zone=az1"],
    }


def measure(folder: Path, scales: tuple[float, float], pinned: bool, repeat: int) -> dict[str, list[Run]]:
    """Return each command's median run at each scale. They take turns, so that a busy spell slows all alike."""
    commands = {}
    for scale in scales:
        cloud = BigCloud(scale, pinned)
        cloud.write(folder / str(scale))
        commands |= {(name, scale): arguments for name, arguments in commands_for(cloud).items()}
    runs: dict[tuple[str, float], list[Run]] = {key: [] for key in commands}
    for _ in range(repeat):
        for (name, scale), arguments in commands.items():
            command = [FLAVORCTL, *arguments, "--snapshot", "snapshot.json"]
            runs[name, scale].append(timed(command, folder / str(scale), os.environ, may_find_faults=True))
    medians: dict[str, list[Run]] = {}
    for (name, scale), each in runs.items():
        seconds, megabytes = statistics.median(run.cpu_seconds for run in each), max(run.megabytes for run in each)
        medians.setdefault(name, []).append(Run(0, megabytes, cpu_seconds=seconds))
        print(f"{f'{name}, scale {scale:g}':{LABEL_WIDTH}}{seconds:10.2f}{megabytes:10.0f}", flush=True)
    return medians


def questions(work: Path, options: Namespace) -> list[Target]:
    targets = []
    for kind in ("pinned", "unpinned"):
        print(f"\n{f'A running cloud, with {kind} flavors':{LABEL_WIDTH}}{'CPU s':>10}{'peak MB':>10}")
        scales = (options.running_scale / 10, options.running_scale)
        medians = measure(work / kind, scales, kind == "pinned", options.repeat)
        _, lint = medians.pop(LINT)
        for name, (small, large) in medians.items():
            targets += [
                Target(f"{name}, {kind}: times lint", large.cpu_seconds / lint.cpu_seconds, 5, at_most=True),
                Target(f"{name}, {kind}: times a tenth", large.cpu_seconds / small.cpu_seconds, 12, at_most=True),
                Target(f"{name}, {kind}: peak MB", round(large.megabytes), 600, at_most=True),
            ]
    return targets


def against_hspace(work: Path, options: Namespace) -> list[Target]:
    """Both place one server after another on the best of the empty hosts, until none fits."""
    if not shutil.which("hspace"):
        raise BenchmarkError("hspace is missing: install Debian's package ganeti-htools")
    hosts = options.hspace_hosts
    hardware = HOST | {"ram": f"{HOST['ram'] - 1}GiB"}
    catalog = {
        "version": 1,
        "cloud": {"scheduler": {}},
        "node_classes": {"general": {"hosts": [f"host-{n}" for n in range(hosts)], "hardware": hardware}},
        "flavors": {"server": SERVER | {"ram": f"{SERVER['ram']}GiB"}},
    }
    (work / "catalog.yaml").write_text(json.dumps(catalog))
    more_than_fit = hosts * HOST["ram"] // SERVER["ram"]
    command = [FLAVORCTL, "simulate", "catalog.yaml", "--boot", f"server={more_than_fit}", "--format", "json"]
    ours = [timed(command, work, os.environ, may_find_faults=True) for _ in range(options.repeat)]
    theirs = timed(
        [
            "hspace",
            f"--simulate=preferred,{hosts},{HOST['disk']}g,{HOST['ram']}g,{HOST['vcpus']}",
            f"--standard-alloc={SERVER['disk']}g,{SERVER['ram']}g,{SERVER['vcpus']}",
            # These spare hspace what flavorctl is not asked for: mirrored disks, N+1 checks and a second filling.
            *("--disk-template=plain", "--no-capacity-checks", "--tiered-alloc=1,1,1"),
            "--machine-readable",
        ],
        work,
        os.environ,
    )
    answer, _ = json.JSONDecoder().raw_decode(ours[0].output, ours[0].output.index("{"))
    placed = (len(answer["placed"]), *map(int, re.findall(r"HTS_ALLOC_INSTANCES=(\d+)", theirs.output)))
    if len(placed) != 2 or placed[0] != placed[1]:
        raise BenchmarkError(f"flavorctl and hspace placed different numbers of servers: {placed}")
    seconds = statistics.median(run.cpu_seconds for run in ours)
    print(f"\n{f'Filling {hosts} hosts with {placed[0]} servers':{LABEL_WIDTH}}{'CPU s':>10}")
    print(f"{'flavorctl':{LABEL_WIDTH}}{seconds:10.2f}\n{'hspace':{LABEL_WIDTH}}{theirs.cpu_seconds:10.2f}")
    return [Target(f"filling {hosts} hosts: times hspace's speed", theirs.cpu_seconds / seconds, 50)]
