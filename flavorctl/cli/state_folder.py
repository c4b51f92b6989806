"""The option that names the state folder of plan and apply."""

import click

from flavorctl.cli import options

option = click.option(
    "--state-dir",
    type=options.FOLDER,
    envvar="FLAVORCTL_STATE_DIR",
    help="Where apply keeps its records, and where an earlier release kept its recovery file. "
    "Default: ~/.local/state/flavorctl.",
)
