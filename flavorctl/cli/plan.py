"""flavorctl plan"""

from dataclasses import replace
from pathlib import Path

import click

from flavorctl.apply.foreseeing import foreseen_refusal, notes_on_what_is_not_foreseen
from flavorctl.cli import options, planning, state_folder
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.plan_sources import CatalogSource, PlanSource, UndoSource
from flavorctl.files import write_durably
from flavorctl.findings import has_errors
from flavorctl.plan.saved import dump_plan

CHANGES_FOUND = 3


@click.command(
    "plan",
    cls=CommandWithExamples,
    context_settings=planning.TAKES_FURTHER_NAMES,
    examples={
        "See what an edit of the catalog would change": "flavorctl plan catalog",
        "Without credentials, fail if apply would refuse": "flavorctl plan catalog --strict --snapshot cloud.json",
    },
)
@options.optional_catalog_path
@planning.undo
@planning.prune
@planning.prune_removed
@planning.only
@click.option("--strict", is_flag=True, help="Exit with 1 if apply would refuse the plan. --out then saves nothing.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 3 if there are changes, or if a flavor outside the catalog reaches a reserved class.",
)
@click.option("--out", type=options.FILE, help="Save the plan, with its flags and approvals, for `apply --plan`.")
@options.snapshot
@options.show_all
@options.output_format("markdown")
@planning.guard_flags
@state_folder.option
@options.cloud
def command(
    path: Path | None,
    undo_file: Path | None,
    prune: bool,
    prune_removed: str | None,
    only_names: tuple[str, ...],
    strict: bool,
    check: bool,
    out: Path | None,
    snapshot: Path | None,
    show_all: bool,
    output_format: str,
    state_dir: Path | None,
    cloud_options: options.CloudOptions,
    **flags: bool,
) -> None:
    """Show what apply would change, and its effect on placement.

    PATH is the catalog's root file or its folder. The plan lists the changes, the hosts that each flavor gains or
    loses, the projects that this concerns, and the guards that would stop apply. It never writes to the cloud.

    It exits with 1 on an error in the catalog, even with --check.
    """
    only_names = planning.names_for_only(only_names, path)
    if bool(path) == bool(undo_file):
        raise click.UsageError("give either PATH or --undo RECORD")
    planning.check_prune_options(path, prune, prune_removed)
    source: PlanSource
    if path:
        source = CatalogSource(path, prune, prune_removed, only_names, output_format, show_all)
    elif undo_file:
        source = UndoSource(undo_file)
    planning.refuse_overwriting("--out", out, *source.files, snapshot)
    if snapshot:
        session, cloud = None, source.read_snapshot(snapshot)
    else:
        session = source.connect(cloud_options)
        cloud = source.read_cloud(session)
    plan, findings, _, unfinished = source.plan_on(cloud, session, state_dir, planning.allowed(flags))
    if path:
        plan = planning.with_recorded_drift(plan, state_dir, session, snapshot)
    if has_errors(findings):
        planning.stop(plan, findings, output_format, show_all)
    refusal = foreseen_refusal(plan, cloud, unfinished, session) if strict else None
    if out and not refusal:
        write_durably(out, dump_plan(plan).encode(), private=True)
    if strict:  # These notes are not for the saved plan. A comment on a pull request has only standard output.
        notes = [refusal.message] if refusal and output_format == "markdown" else []
        plan = replace(plan, notes=(*plan.notes, *notes, *notes_on_what_is_not_foreseen(plan, bool(snapshot))))
    planning.show_plan(plan, findings, output_format, show_all)
    if refusal:
        raise refusal
    click.get_current_context().exit(CHANGES_FOUND if check and (plan.changes or plan.outside_flavors) else 0)
