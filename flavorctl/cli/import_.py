"""flavorctl import"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flavorctl.apply.recovery import recorded_replaces
from flavorctl.cli import options, output
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.files import create_files, refuse_existing
from flavorctl.importers.adopt import adopt, with_replaces_finished
from flavorctl.importers.formats import ALIASES, READERS, read_other_tool
from flavorctl.importers.read_back import ROOT_FILE
from flavorctl.model import Cloud
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import read_nova_conf
from flavorctl.report.adoption import adoption_json, write_adoption

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from flavorctl.cloud.session import Session

_FORMAT = click.Choice([*READERS, *ALIASES], case_sensitive=False)


class _ImportCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the last word for completion, as click drops an option that has only one of its two values."""
        ctx.meta["flavorctl.last_word"] = args[-1] if args else None
        return super().parse_args(ctx, args)


def _complete_from(context: click.Context, parameter: click.Parameter, start: str) -> list["CompletionItem"]:
    wants_format = context.meta["flavorctl.last_word"] == "--from"
    return (_FORMAT if wants_format else options.FILE_OR_STDIN).shell_complete(context, parameter, start)


@click.command("import", cls=_ImportCommand)
@click.option("--out", type=options.FOLDER, required=True, help="The folder to write the catalog to.")
@options.nova_conf
@options.snapshot
@click.option(
    "--from",
    "other",
    type=(_FORMAT, options.FILE_OR_STDIN),
    shell_complete=_complete_from,
    metavar="FORMAT FILE",
    help=f"Read another tool's file instead of a cloud: {', '.join(READERS)} or opentofu. FILE may be -.",
)
@click.option(
    "--variable",
    "variables",
    metavar="NAME",
    multiple=True,
    help="With --from ansible, a list of flavors or aggregates to read, where the file has several. Repeatable.",
)
@options.release("The cloud's release. Default: the one that its API version shows.")
@options.force
@options.show_all
@options.output_format()
@options.cloud
def command(
    out: Path,
    nova_conf: Sequence[Path],
    snapshot: Path | None,
    other: tuple[str, Path] | None,
    variables: Sequence[str],
    release: Release | None,
    force: bool,
    show_all: bool,
    output_format: str,
    cloud_options: options.CloudOptions,
) -> None:
    """Write a catalog from a cloud, or from another tool's files.

    The catalog describes what the cloud has now, so its first plan is empty. Errors that the cloud has already become
    `ignore` entries. Never writes to the cloud.
    """
    if other and snapshot:
        raise click.UsageError("give --from or --snapshot, not both")
    if variables and not (other and ALIASES.get(other[0], other[0]) == "ansible"):
        raise click.UsageError("--variable needs --from ansible")
    if not force:
        refuse_existing(out, [ROOT_FILE])
    conf = read_nova_conf(nova_conf) if nova_conf else None
    if other:
        source = read_other_tool(*other, cloud_options.region, variables)
    else:
        cloud = load_snapshot(snapshot) if snapshot else _read_with_granted_projects(cloud_options.connect())
        source = with_replaces_finished(cloud, recorded_replaces(cloud))
    adoption = adopt(source, conf, release)
    paths = create_files(out, adoption.files, force)
    if output_format == "json":
        output.show_json(adoption_json(adoption, paths))
        return
    page = output.new_page()
    write_adoption(page, adoption, paths, show_all)
    output.show(page)


def _read_with_granted_projects(session: "Session") -> Cloud:
    from flavorctl.cloud.identity import read_projects
    from flavorctl.cloud.read import read_cloud

    cloud = read_cloud(session)
    flavors = (*cloud.flavors.values(), *(entry.new for entry in recorded_replaces(cloud).flavors))
    granted = {project for flavor in flavors for project in flavor.projects}
    if missing := granted - cloud.projects.keys():  # deleted, or left off a list that Keystone cut short
        return replace(cloud, projects=read_projects(session, missing))
    return cloud
