"""The option that names the state folder of plan and apply."""

import click

from flavorctl.cli import options

option = click.option(
    "--state-dir",
    type=options.FOLDER,
    envvar="FLAVORCTL_STATE_DIR",
    help="Where to look for the recovery file of an earlier release. Default: ~/.local/state/flavorctl.",
)
