"""Give a reader of the manual a cloud and a folder to work in.

`python -m tests.docs.practice` opens a shell where the tutorial starts, and with a how-to page's name where that page
starts. With `--print` it follows the page instead, and prints what each command really says.
"""

import argparse
import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path

from tests.docs import practice_cloud, transcripts
from tests.driver import REPOSITORY
from tests.lab.programs import openstack_client
from tests.lab.sharing import open_lab

PAGES = {path.stem: path for path in [REPOSITORY / "docs/tutorial.md", *sorted(REPOSITORY.glob("docs/how-to/*.md"))]}
TUTORIAL_RESULT = Path(__file__).with_name("tutorial_result.yaml")
# The address and the release in that file, which stand for the lab's.
SHOWN_ADDRESS = "http://127.0.0.1:5000"
SHOWN_RELEASE = "2026.2"


def prepare(page_name, lab, home):
    """Set up the cloud and a folder as the page expects them, and return the folder and the environment to work in.

    A how-to page starts where the tutorial ends. A lab that has flavors is taken to be there already. Whatever else the
    page needs is done by `prepare(lab, folder, run)` in the file of its name in starting_points/, where `run` runs a
    line of shell in the folder.
    """
    folder, environ = home / page_name, _environment(lab, home)
    folder.mkdir()

    def run(line):
        done = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=environ | transcripts.TERMINAL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    shutil.copy(REPOSITORY / "tests/lab/scheduler.conf", folder / "nova.conf")
    if is_empty := not lab.flavors():
        practice_cloud.build(lab)
    if page_name != "tutorial":
        (folder / "catalog").mkdir()
        (folder / "catalog/catalog.yaml").write_text(catalog_after_tutorial(lab))
        if is_empty:
            run("flavorctl apply catalog --yes")
    if starting_point := _starting_point(page_name):
        starting_point.prepare(lab, folder, run)
    return folder, environ


def catalog_after_tutorial(lab):
    text = TUTORIAL_RESULT.read_text()
    return text.replace(SHOWN_ADDRESS, lab.urls["keystone"]).replace(SHOWN_RELEASE, lab.release.number)


def _environment(lab, home):
    """The reader's own settings of git and flavorctl, state folder and shell history are left alone."""
    programs = [Path(sys.executable).parent, openstack_client(), os.environ["PATH"]]
    kept = {name: value for name, value in lab.environ().items() if not name.startswith(("GIT_", "FLAVORCTL_"))}
    return kept | {
        "PATH": os.pathsep.join(map(str, programs)),
        "XDG_STATE_HOME": str(home / "state"),
        "HISTFILE": str(home / "history"),
        "GIT_CONFIG_GLOBAL": str(Path(__file__).with_name("gitconfig")),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _starting_point(page_name):
    name = f"tests.docs.starting_points.{page_name.replace('-', '_')}"
    return importlib.util.find_spec(name) and importlib.import_module(name)


def _introduction(page_name, folder):
    """A starting point's docstring tells the reader what has happened so far."""
    paragraphs = [] if page_name == "tutorial" else ["The cloud and the catalog are as the tutorial leaves them."]
    if starting_point := _starting_point(page_name):
        paragraphs += starting_point.__doc__.strip().split("\n\n")
    lines = [
        *(textwrap.fill(paragraph, transcripts.COLUMNS) for paragraph in paragraphs),
        f"Follow {PAGES[page_name].relative_to(REPOSITORY)} in this shell.",
        f"Its files are in {folder}, for any editor.",
        "`exit` deletes the cloud and that folder.",
    ]
    return "\n" + "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", choices=PAGES, default="tutorial")
    parser.add_argument("--print", action="store_true")
    arguments = parser.parse_args()
    print("Starting a practice cloud. That takes a minute, and a few more the first time.", flush=True)
    with open_lab() as lab, tempfile.TemporaryDirectory(prefix="practice-") as home:
        folder, environ = prepare(arguments.page, lab, Path(home))
        if arguments.print:
            for command, status, output in transcripts.follow(PAGES[arguments.page], folder, environ):
                verdict = "as shown" if transcripts.is_shown(output, command.shown) else "NOT AS SHOWN"
                print(f"$ {command.line}\n{output}[exit status {status}, {verdict}]\n", flush=True)
            return
        print(_introduction(arguments.page, folder), flush=True)
        # The reader's start-up files are not read, since they could point the shell at a real cloud.
        subprocess.run(["bash", "--norc", "-i"], cwd=folder, env=environ | {"PS1": "(practice) $ "})


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
