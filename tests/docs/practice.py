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
from pathlib import Path

from tests.docs import practice_cloud, transcripts
from tests.driver import REPOSITORY
from tests.lab.programs import openstack_client
from tests.lab.sharing import open_lab

PAGES = {path.stem: path for path in [REPOSITORY / "docs/tutorial.md", *sorted(REPOSITORY.glob("docs/how-to/*.md"))]}
TUTORIAL_RESULT = Path(__file__).with_name("tutorial_result.yaml")
# The address in that file, which stands for the lab's.
SHOWN_ADDRESS = "http://127.0.0.1:5000"


def prepare(page_name, lab, home):
    """Set up the cloud and a folder as the page expects them, and return the folder and the environment to work in.

    A how-to page starts where the tutorial ends. Whatever else it needs is done by `prepare(lab, folder, run)` in the
    file of its name in starting_points/, where `run` runs a line of shell in the folder.
    """
    folder = home / "work"
    folder.mkdir()
    programs = [Path(sys.executable).parent, openstack_client(), os.environ["PATH"]]
    environ = lab.environ() | {"PATH": os.pathsep.join(map(str, programs)), "XDG_STATE_HOME": str(home / "state")}
    shutil.copy(REPOSITORY / "tests/lab/scheduler.conf", folder / "nova.conf")
    practice_cloud.build(lab)
    if page_name == "tutorial":
        return folder, environ

    def run(line):
        done = subprocess.run(["bash", "-c", line], cwd=folder, env=environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    (folder / "catalog").mkdir()
    (folder / "catalog/catalog.yaml").write_text(catalog_after_tutorial(lab))
    run("flavorctl apply catalog --yes")
    module = f"tests.docs.starting_points.{page_name.replace('-', '_')}"
    if importlib.util.find_spec(module):
        importlib.import_module(module).prepare(lab, folder, run)
    return folder, environ


def catalog_after_tutorial(lab):
    return TUTORIAL_RESULT.read_text().replace(SHOWN_ADDRESS, lab.urls["keystone"])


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
        print(f"Follow {PAGES[arguments.page]}\nin this shell. Its files are in {folder}.")
        print("`exit` deletes the cloud and that folder.", flush=True)
        # The reader's start-up files are not read, since they could point the shell at a real cloud.
        subprocess.run(["bash", "--norc", "-i"], cwd=folder, env=environ | {"PS1": "(practice) $ "})


if __name__ == "__main__":
    main()
