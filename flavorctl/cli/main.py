"""The entry point, and the one place where errors and interrupts become exit statuses."""

import atexit
import gc
import importlib
import sys
from typing import Any

import click

from flavorctl import __version__
from flavorctl.cli import output, streams
from flavorctl.errors import FlavorctlError

# Each command is the `command` of the module of its name, imported only when it is needed.
SECTIONS = {
    "Start a catalog": ("init", "import"),
    "Check and apply it": ("lint", "diff", "plan", "apply", "check", "snapshot"),
    "See where flavors land": ("list", "matrix", "explain", "verify"),
    "Answer questions about a running cloud": ("access", "capacity", "simulate", "moves", "audit"),
    "Document or convert a catalog": ("render", "migrate"),
    "Look things up": ("keys", "rules", "completion"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        suffix = "_" if cmd_name in ("import", "list") else ""  # Python has its own use for these two names.
        module = importlib.import_module(f"flavorctl.cli.{cmd_name}{suffix}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, command) for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), command.get_short_help_str(66)) for name, command in commands])

    def main(self, *args: Any, **kwargs: Any) -> Any:
        streams.protect()
        try:
            return super().main(*args, **kwargs)
        except SystemExit:
            if reason := streams.why_output_is_lost():
                output.error(FlavorctlError(f"the command ran to its end, but its output is incomplete: {reason}"))
                sys.exit(1)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        # A run builds many small values and frees few, so the collector's passes over them would be wasted.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except FlavorctlError as error:
            output.error(error)
        except KeyboardInterrupt:
            output.say("interrupted")
        raise click.exceptions.Exit(1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="flavorctl")
@click.option("--os-cloud", metavar="NAME", help="The cloud of clouds.yaml. It may also follow the command.")
@click.option("--debug", is_flag=True, help="Log each request's method, path and status to stderr.")
def main(os_cloud: str | None, debug: bool) -> None:
    """OpenStack flavors and host aggregates as code, checked against what Nova's scheduler will do.

    You declare them in YAML files, called a catalog. A command's PATH is the catalog's root file, or the folder that
    has its catalog.yaml. Only `apply` and `verify` write to the cloud. Each command's --help has examples.

    \b
    Exit status:
      0  success
      1  an error was found, a check or a call failed, or a change was refused
      2  the command line is wrong
      3  check, plan --check or diff --check found differences

    Results go to stdout, and progress and errors to stderr. Output is wrapped on a terminal or with COLUMNS set, and
    NO_COLOR turns colour off. A command runs to its end even if its output is closed, as by `| head`.
    """
    if debug:
        output.log_requests()
