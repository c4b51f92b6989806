"""The `lab` command."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab import programs, supervise
from tests.lab.choice import RELEASE
from tests.lab.client import LabError
from tests.lab.sharing import borrowed, locked


def run(root, command):
    with borrowed(root) as lab, tempfile.TemporaryDirectory() as state:
        env = lab.environ() | {"XDG_STATE_HOME": state, "FLAVORCTL_LAB": str(root), "FLAVORCTL_LAB_HELD": str(root)}
        return subprocess.run(command[0] if len(command) == 1 else command, shell=len(command) == 1, env=env).returncode


def main():
    parser = argparse.ArgumentParser(prog="lab")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("install", help="install the services, as the first start does")
    for name, text in (
        ("up", "start a lab that stays running"),
        ("down", "stop it"),
        ("restart", "wait for its lock, then replace it with a new one"),
        ("run", "run a command on it, reset and under its lock"),
    ):
        action = actions.add_parser(name, help=text)
        action.add_argument("dir", type=lambda text: Path(text).resolve(), help="holds databases, logs, clouds.yaml")
    action.add_argument("command", nargs="+", help="after --: a program and its arguments, or one shell line")
    args = parser.parse_args()
    try:
        if args.action == "install":
            programs.services(RELEASE)
        elif args.action == "run":
            sys.exit(run(args.dir, args.command))
        else:
            with locked(args.dir):
                if args.action != "up":
                    supervise.down(args.dir)
                if args.action != "down":
                    supervise.up(args.dir, detach=True)
                    print(f"export OS_CLIENT_CONFIG_FILE={args.dir / 'clouds.yaml'} OS_CLOUD=lab")
    except LabError as error:
        sys.exit(f"lab: {error}")
