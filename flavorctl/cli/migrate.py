"""flavorctl migrate"""

from pathlib import Path

import click

from flavorctl.cli import inputs, options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.sources import HostSource, catalog_on_hosts, source_options
from flavorctl.migrate import MigrationRequest, Stage, Target, migrate
from flavorctl.report.migration import migration_json, write_migration


@click.command(
    "migrate",
    cls=CommandWithExamples,
    examples={
        "See the edits that add traits beside the aggregate keys": (
            "flavorctl migrate catalog --to traits --stage expand --live --diff"
        )
    },
)
@options.catalog_path
@click.option(
    "--to",
    "target",
    type=click.Choice(("classes", "traits", "renamed-keys")),
    required=True,
    help="classes turns aggregates into node classes. traits selects hosts by traits in place of aggregate metadata. "
    "renamed-keys gives keys such as hide_hypervisor_id their new names.",
)
@click.option(
    "--stage",
    type=click.Choice(("expand", "contract")),
    required=True,
    help="expand adds the new form beside the old; contract removes the old.",
)
@click.option("--diff", is_flag=True, help="Print the edits as a unified diff, and write nothing.")
@click.option(
    "--allow-new-hosts",
    is_flag=True,
    help="With --to renamed-keys, let flavors gain the hosts that the old key kept them off.",
)
@source_options
@options.output_format()
def command(
    path: Path, target: Target, stage: Stage, diff: bool, allow_new_hosts: bool, source: HostSource, output_format: str
) -> None:
    """Convert a catalog to classes, traits or renamed keys.

    Edits the catalog's files in two stages, and never writes to the cloud or moves a server. Apply after each stage.
    Running a stage again changes nothing.

    A stage is refused unless every flavor keeps exactly its hosts. It then writes nothing, and exits with 1. Give
    --live or --snapshot, as only a cloud shows the running servers and whether the expand stage has been applied.
    """
    if allow_new_hosts and (target, stage) != ("renamed-keys", "contract"):
        raise click.UsageError("--allow-new-hosts goes with --to renamed-keys --stage contract only")
    catalog = inputs.readable_catalog(path)
    judged = catalog_on_hosts(catalog, source, usage=True, servers=True, server_groups=True)
    migration = migrate(
        judged.catalog, MigrationRequest(target, stage, allow_new_hosts), judged.existing, options.given_include_roots()
    )
    written = bool(migration.changes) and not diff
    if written:
        migration.draft.save()
    if output_format == "json":
        output.show_json(migration_json(migration, written))
    elif not migration.refusal:
        if diff:
            output.show_diff(migration.draft.diff())
        page = output.new_page(err=diff)
        write_migration(
            page, migration, written, judged.source_description if judged.existing else "the declared hosts"
        )
        output.show(page, err=diff)
    if migration.refusal:
        raise migration.refusal
