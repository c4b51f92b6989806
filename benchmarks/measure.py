"""Run a command for its wall time, CPU time and peak memory, and hold a figure against its target."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FLAVORCTL = str(Path(sys.executable).parent / "flavorctl")
LABEL_WIDTH = 64

# A child's peak memory starts at its parent's, so the parent has to be a small process and not this one.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float = 0
    output: str = ""
    cpu_seconds: float = 0


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    bound: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.measured <= self.bound if self.at_most else self.measured >= self.bound

    def __str__(self) -> str:
        measured = f"{self.measured:.2f}" if isinstance(self.measured, float) else self.measured
        bound = f"{'<=' if self.at_most else '>='} {self.bound:g}"
        return f"{self.name:{LABEL_WIDTH}}{measured:>10}{bound:>12}  {'met' if self.met else 'MISSED'}"


def timed(command: Sequence[str], folder: Path, environ: Mapping[str, str], may_find_faults: bool = False) -> Run:
    """A command that fails has no time worth reporting, so that ends the benchmark.

    With `may_find_faults`, it may exit with 1 or 3 for an answer such as a broken headroom, but not for an error.
    """
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile("w+") as output:
        status = subprocess.call(
            [sys.executable, "-S", "-c", LAUNCHER, report.name, *command],
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        output.seek(0)
        text = output.read()
        is_an_answer = (
            may_find_faults and status in (1, 3) and not re.search("^(error: |Traceback)", text, re.MULTILINE)
        )
        if status and not is_an_answer:
            raise BenchmarkError(f"`{shlex.join(command)}` exited with {status}:\n{text[-3000:]}")
        seconds, kibibytes, cpu_seconds = report.read().split()
        return Run(float(seconds), int(kibibytes) * 1024 / 1e6, text, float(cpu_seconds))
