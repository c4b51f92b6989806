"""flavorctl import"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flavorctl.apply.recovery import recorded_replaces
from flavorctl.cli import inputs, options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.import_source import live_source, snapshot_source, with_granted_projects
from flavorctl.files import create_files, refuse_existing
from flavorctl.importers.adopt import adopt
from flavorctl.importers.formats import ALIASES, READERS, read_other_tool
from flavorctl.importers.into import import_into
from flavorctl.importers.read_back import ROOT_FILE
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import read_nova_conf
from flavorctl.report.acceptance import acceptance_json, write_acceptance
from flavorctl.report.adoption import adoption_json, write_adoption

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_FORMAT = click.Choice([*READERS, *ALIASES], case_sensitive=False)


class _ImportCommand(CommandWithExamples):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the last word for completion, as click drops an option that has only one of its two values."""
        ctx.meta["flavorctl.last_word"] = args[-1] if args else None
        return super().parse_args(ctx, args)


def _complete_from(context: click.Context, parameter: click.Parameter, start: str) -> list["CompletionItem"]:
    wants_format = context.meta["flavorctl.last_word"] == "--from"
    return (_FORMAT if wants_format else options.FILE_OR_STDIN).shell_complete(context, parameter, start)


@click.command(
    "import",
    cls=_ImportCommand,
    examples={
        "Write a catalog of what the cloud has": "flavorctl import --out adopted --nova-conf nova.conf",
        "See the edits that accept changes made by hand": "flavorctl import --into catalog --flavor 'm1.*' --diff",
    },
)
@click.option("--out", type=options.FOLDER, help="The folder to write a new catalog to.")
@click.option("--into", type=click.Path(path_type=Path), metavar="PATH", help="An existing catalog to edit instead.")
@click.option(
    "--flavor",
    "flavors",
    metavar="GLOB",
    multiple=True,
    help="With --into, flavors to add, or to change to what the cloud has. Repeatable.",
)
@click.option("--aggregate", "aggregates", metavar="GLOB", multiple=True, help="As --flavor, for aggregates.")
@click.option("--diff", is_flag=True, help="With --into, print the edits as a unified diff, and write nothing.")
@options.include_root
@click.option("--no-quotas", is_flag=True, help="Leave quotas out. Reading them may take a request for each project.")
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
    out: Path | None,
    into: Path | None,
    flavors: Sequence[str],
    aggregates: Sequence[str],
    diff: bool,
    no_quotas: bool,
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
    `ignore` entries. Never writes to the cloud. With more than 40 flavors or quotas, the catalog is split into several
    files. Quotas are carried over where they differ from the defaults. If nova-api has a file of its own, with the
    quota driver or the PCI aliases, give --nova-conf for that too.

    --into adopts what was made by hand into an existing catalog. With no --flavor or --aggregate, it only adds what the
    catalog lacks, and changes no entry. The exit status is 1 if an object cannot be adopted; the others are still
    written.
    """
    if into:
        for_new = {"--out": out, "--from": other, "--variable": variables, "--nova-conf": nova_conf}
        for_new_only = for_new | {"--release": release, "--force": force, "--no-quotas": no_quotas}
        if given := [flag for flag, value in for_new_only.items() if value]:
            raise click.UsageError(f"{given[0]} is for a new catalog, and does not go with --into")
        _import_into(into, flavors, aggregates, snapshot, cloud_options, diff, show_all, output_format)
        return
    if flavors or aggregates or diff or options.given_include_roots():
        raise click.UsageError("--flavor, --aggregate, --diff and --include-root need --into")
    if not out:
        raise click.UsageError("give --out FOLDER for a new catalog, or --into PATH to edit one")
    if other and snapshot:
        raise click.UsageError("give --from or --snapshot, not both")
    if variables and not (other and ALIASES.get(other[0], other[0]) == "ansible"):
        raise click.UsageError("--variable needs --from ansible")
    if not force:
        refuse_existing(out, [ROOT_FILE])
    conf = read_nova_conf(nova_conf) if nova_conf else None
    if other:
        source = read_other_tool(*other, cloud_options.region, variables)
    elif snapshot:
        source = snapshot_source(snapshot, not no_quotas)
    else:
        source = live_source(cloud_options.connect(), conf, not no_quotas)
    adoption = adopt(source, conf, release)
    paths = create_files(out, adoption.files, force)
    if output_format == "json":
        output.show_json(adoption_json(adoption, paths))
        return
    page = output.new_page()
    write_adoption(page, adoption, paths, show_all)
    output.show(page)


def _import_into(
    path: Path,
    flavors: Sequence[str],
    aggregates: Sequence[str],
    snapshot: Path | None,
    cloud_options: options.CloudOptions,
    diff: bool,
    show_all: bool,
    output_format: str,
) -> None:
    catalog = inputs.readable_catalog(path)
    if snapshot:
        cloud = inputs.snapshot_for(catalog, snapshot, servers=False)
    else:
        session = inputs.session_for(catalog, cloud_options)
        cloud = with_granted_projects(inputs.cloud_without_quotas(catalog, session, usage=False), session)
    unfinished = recorded_replaces(cloud)
    acceptance = import_into(catalog, cloud, flavors, aggregates, unfinished, options.given_include_roots())
    written = bool(acceptance.draft.changed) and not diff
    if written:
        acceptance.draft.save()
    if output_format == "json":
        output.show_json(acceptance_json(acceptance, written))
    else:
        if diff:
            output.show_diff(acceptance.draft.diff())
        page = output.new_page(err=diff)
        write_acceptance(page, acceptance, cloud, written, show_all)
        output.show(page, err=diff)
    click.get_current_context().exit(int(bool(acceptance.refused)))
