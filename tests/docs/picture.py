"""Print the README's picture: a real plan, in a real terminal's colours, as SVG."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot, load_snapshot
from tests.driver import REFERENCE, REPOSITORY

EDIT = """\
      xlarge:
        <<: {vcpus: 4, ram: 48GiB, disk: 60}
        extra_specs:
          trait:HW_CPU_X86_AVX512F: required
"""
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" width="760" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre}}
.{unique_id}-title {{font: 18px sans-serif}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix" xml:space="preserve">{matrix}</g>
</svg>
"""


def plan_output():
    """Plan one harmless-looking edit to the reference catalog, on a cloud that matched the catalog before."""
    with tempfile.TemporaryDirectory() as work:
        flavors = shutil.copytree(REFERENCE, Path(work, "mycloud")) / "flavors.yaml"
        lines = flavors.read_text().splitlines(keepends=True)
        flavors.write_text("".join(EDIT if "xlarge: {vcpus: 4, ram: 48GiB" in line else line for line in lines))
        cloud = desired_cloud(load_catalog(REFERENCE), load_snapshot(REPOSITORY / "examples/snapshot.json"), prune=True)
        Path(work, "cloud.json").write_text(dump_snapshot(cloud))
        command = [sys.executable, "-m", "flavorctl", "plan", "mycloud", "--snapshot", "cloud.json"]
        environ = os.environ | {"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm"}
        return subprocess.run(command, cwd=work, env=environ, capture_output=True, text=True).stdout


if __name__ == "__main__":
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(plan_output().rstrip("\n")))
    title = "flavorctl plan mycloud --snapshot cloud.json"
    print(console.export_svg(title=title, code_format=TEMPLATE, unique_id="plan"), end="")
