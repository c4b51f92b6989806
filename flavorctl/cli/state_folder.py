"""The option that names the state folder of plan and apply."""

import click

from flavorctl.cli import options

option = click.option(
    "--state-dir",
    type=options.FOLDER,
    envvar="FLAVORCTL_STATE_DIR",
    help="Where apply keeps its records. "
    "Default: FLAVORCTL_STATE_DIR, or else $XDG_STATE_HOME/flavorctl, or else ~/.local/state/flavorctl.",
)
