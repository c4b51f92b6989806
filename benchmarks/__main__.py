"""Time flavorctl, and print the figures and their ratios against the targets. Exits 1 if one is missed.

The parts that need a cloud share one lab: the one in FLAVORCTL_LAB, or else a new one. OpenTofu, Ansible and OSISM's
flavor manager are installed on first use, with micromamba. hspace is in Debian's package ganeti-htools.
"""

import argparse
import contextlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import access, live, offline, running_cloud
from benchmarks.measure import LABEL_WIDTH, BenchmarkError
from benchmarks.peers import PEERS
from tests.lab.client import LabError
from tests.lab.sharing import open_lab

LIVE = {"peers": live.peers, "ansible": live.ansible, "hosts": live.hosts, "scale": live.scale}
OFFLINE = {
    "offline": offline.run,
    "running": running_cloud.questions,
    "access": access.run,
    "hspace": running_cloud.against_hspace,
}
PARTS = (*OFFLINE, *LIVE)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    for flag, default, text in (
        ("--flavors", 500, "flavors in `peers`"),
        ("--ansible-flavors", 60, "flavors in `ansible`"),
        ("--scale-flavors", 5000, "flavors in `scale`"),
        ("--offline-flavors", 5000, "flavors and projects in `offline`, with two hosts to five flavors"),
        ("--running-scale", 10, "the scale of the large cloud in `running`, with 200 hosts to each"),
        ("--access-projects", 5000, "projects in `access`, with a flavor and two hosts to every five"),
        ("--hspace-hosts", 200, "hosts in `hspace`"),
        ("--latency", 20, "milliseconds added to each request"),
        ("--scale-latency", 50, "the same in `scale`"),
        ("--concurrency", 2, "the lowered concurrency in `scale`"),
        ("--repeat", 3, "runs of each command in `offline`, `running` and `access`, of which the median counts"),
    ):
        parser.add_argument(flag, type=int, default=default, metavar="N", help=f"{text} (default: {default})")
    parser.add_argument("--hosts", type=int, nargs="+", default=[20, 200], metavar="N", help="(default: 20 200)")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["flavorctl", "http", "opentofu"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the generated files in this new folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    return options


def main() -> int:
    options = parse_arguments()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    targets, lab = [], None
    with contextlib.ExitStack() as stack:
        folder = options.keep.resolve() if options.keep else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for part in (part for part in PARTS if part in (options.parts or PARTS)):
            (work := folder / part).mkdir(parents=True)
            if part in LIVE:
                lab = lab or stack.enter_context(open_lab())
                targets += LIVE[part](lab, work, options)
            else:
                targets += OFFLINE[part](work, options)
    if targets:
        print(f"\n{'Targets':{LABEL_WIDTH}}{'measured':>10}{'target':>12}", *targets, sep="\n")
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, LabError, FileExistsError) as error:
        sys.exit(f"benchmarks: {error}")
