"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flavorctl.cli.help_text import OptionUnderHeading
from flavorctl.nova.releases import RELEASES, Release, find_release

if TYPE_CHECKING:
    from flavorctl.cloud.session import Session

Command = Callable[..., Any]

FILE = click.Path(dir_okay=False, path_type=Path)
FILE_OR_STDIN = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

snapshot = click.option("--snapshot", type=FILE, help="Read the cloud from a file that `flavorctl snapshot` wrote.")
hypervisors = click.option(
    "--hypervisors", type=FILE_OR_STDIN, help="Take the hosts from `kubectl get hypervisors -o yaml`. FILE may be -."
)
show_all = click.option("--all", "show_all", is_flag=True, help="Show everything, where long output is cut short.")
force = click.option("--force", is_flag=True, help="Overwrite files that exist.")
nova_conf = click.option(
    "--nova-conf",
    type=click.Path(path_type=Path),
    multiple=True,
    help="The scheduler's nova.conf, or a folder of *.conf files, to copy the scheduling options and nothing else. "
    "Repeatable: later files win.",
)
nova_conf_without_catalog = click.option(
    "--nova-conf",
    type=click.Path(path_type=Path),
    multiple=True,
    help="With no catalog: the scheduler's nova.conf, or a folder of *.conf files. Repeatable: later files win.",
)
hint = click.option("--hint", multiple=True, metavar="KEY=VALUE", help="A scheduler hint. Repeatable.")
hints = click.option("--hints", metavar="JSON", help="Scheduler hints as a JSON object.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


def _remember_include_roots(context: click.Context, _parameter: click.Parameter, folders: tuple[Path, ...]) -> None:
    context.meta["flavorctl.include_roots"] = folders


include_root = click.option(
    "--include-root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    multiple=True,
    expose_value=False,
    callback=_remember_include_roots,
    help="Let the catalog include files from this folder outside its git work tree. Repeatable.",
)


def given_include_roots() -> tuple[Path, ...]:
    """The --include-root folders of the running command."""
    return tuple(click.get_current_context().meta["flavorctl.include_roots"])


def catalog_path(command: Command) -> Command:
    return click.argument("path", type=click.Path(path_type=Path))(include_root(command))


def optional_catalog_path(command: Command) -> Command:
    return click.argument("path", required=False, type=click.Path(path_type=Path))(include_root(command))


def output_format(*others: str) -> Callable[[Command], Command]:
    choices = click.Choice(("text", "json", *others))
    description = "How to print the result. Default: text."
    return click.option("--format", "output_format", type=choices, default="text", help=description)


def not_empty(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    """An unset shell variable gives an empty name, which must not pass for leaving the option out."""
    if name is not None and not name.strip():
        raise click.BadParameter("the name is empty")
    return name


def _parse_release(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Release | None:
    if text is not None and not find_release(text):
        raise click.BadParameter(f"use one of {', '.join(release.number for release in RELEASES)}, or its name")
    return find_release(text) if text else None


def release(help_text: str) -> Callable[[Command], Command]:
    return click.option("--release", metavar="RELEASE", callback=_parse_release, help=help_text)


@dataclass(frozen=True)
class CloudOptions:
    name: str | None
    region: str | None
    concurrency: int
    timeout: float | None

    def connect(self) -> "Session":
        from flavorctl.cloud.connect import connect

        return connect(self.name, self.region, concurrency=self.concurrency, timeout=self.timeout)


_connection_option = functools.partial(click.option, cls=OptionUnderHeading, heading="Options for connecting")


def cloud(command: Command) -> Command:
    """Add the options that choose a cloud, and pass them on as `cloud_options`."""

    @_connection_option(
        "--os-cloud", metavar="NAME", help="The cloud of clouds.yaml. Default: OS_CLOUD, or the OS_* variables."
    )
    @_connection_option(
        "--os-region-name", metavar="NAME", envvar="OS_REGION_NAME", help="Its region. Default: OS_REGION_NAME."
    )
    @_connection_option(
        "--concurrency",
        type=click.IntRange(1, 64),
        default=8,
        metavar="N",
        envvar="FLAVORCTL_CONCURRENCY",
        help="The most requests under way at once. Default: FLAVORCTL_CONCURRENCY, or 8.",
    )
    @_connection_option(
        "--request-timeout",
        type=click.FloatRange(0, 86400, min_open=True),
        metavar="SECONDS",
        help="How long to wait for each reply. Default: api_timeout of clouds.yaml, or 60.",
    )
    @functools.wraps(command)
    def wrapper(
        os_cloud: str | None, os_region_name: str | None, concurrency: int, request_timeout: float | None, **rest: Any
    ) -> Any:
        name = os_cloud or click.get_current_context().find_root().params.get("os_cloud")
        return command(cloud_options=CloudOptions(name, os_region_name, concurrency, request_timeout), **rest)

    return wrapper
