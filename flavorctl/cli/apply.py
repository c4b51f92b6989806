"""flavorctl apply"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click

from flavorctl.apply.history import with_drift, without_known_objects
from flavorctl.apply.journal import has_leftovers
from flavorctl.apply.lock import CloudLock
from flavorctl.apply.outcome import ApplyOutcome, ApplyRecord
from flavorctl.apply.recheck import recheck, refuse_unless_allowed
from flavorctl.apply.recovery import Recovery, refuse_unless_finishing
from flavorctl.apply.run import apply_plan, check_before_writing
from flavorctl.cli import interrupts, options, output, planning, state_folder
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.plan_sources import CatalogSource, Planned, PlanSource, UndoSource
from flavorctl.cli.records import RecordFiles
from flavorctl.errors import RefusedError
from flavorctl.findings import has_errors
from flavorctl.model import Cloud
from flavorctl.plan.guards import blocking
from flavorctl.plan.saved import load_plan
from flavorctl.plan.values import Plan
from flavorctl.report.outcome import record_json, step_text, write_how_to_undo, write_outcome


@click.command(
    "apply",
    cls=CommandWithExamples,
    context_settings=planning.TAKES_FURTHER_NAMES,
    examples={
        "Show the plan, ask, and then make the changes": "flavorctl apply catalog",
        "Show how to undo the apply that wrote this record, and ask": "flavorctl apply --undo change.json",
    },
)
@options.optional_catalog_path
@click.option(
    "--plan", "plan_file", type=options.FILE, help="Run exactly the plan that `plan --out` saved, without asking."
)
@planning.undo
@options.yes
@planning.prune
@planning.prune_removed
@planning.only
@planning.guard_flags
@click.option(
    "--record",
    "record_file",
    type=options.FILE,
    help="Write the JSON record of what was and was not done here, as well as in the state folder. "
    "If FILE cannot be written, nothing is applied.",
)
@options.show_all
@options.output_format()
@state_folder.option
@options.cloud
def command(
    path: Path | None,
    plan_file: Path | None,
    undo_file: Path | None,
    yes: bool,
    prune: bool,
    prune_removed: str | None,
    only_names: tuple[str, ...],
    record_file: Path | None,
    show_all: bool,
    output_format: str,
    state_dir: Path | None,
    cloud_options: options.CloudOptions,
    **flags: bool,
) -> None:
    """Make the cloud match a catalog, run a saved plan, or undo.

    PATH is the catalog's root file or its folder. apply shows the plan, asks, makes the changes in a safe order, and
    reads back what it wrote. Without a terminal it needs --yes.

    A guard stops a risky change before the first write, unless you give its --allow flag or the catalog approves it.

    After a failure, run apply again to finish. An apply that writes ends with the command that undoes it.
    """
    only_names = planning.names_for_only(only_names, path)
    if sum(map(bool, (path, plan_file, undo_file))) != 1:
        raise click.UsageError("give one of PATH, --plan FILE and --undo RECORD")
    planning.check_prune_options(path, prune, prune_removed)
    allowed = planning.allowed(flags)
    source: PlanSource
    if path:
        source = CatalogSource(path, prune, prune_removed, only_names, output_format, show_all)
    elif undo_file:
        source = UndoSource(undo_file)
    if plan_file:
        saved = load_plan(plan_file)
        planning.refuse_overwriting("--record", record_file, Path(saved.undoes.record) if saved.undoes else None)
        session = cloud_options.connect()
    else:
        planning.refuse_overwriting("--record", record_file, *source.files)
        session = source.connect(cloud_options)
    record_files = RecordFiles(record_file, state_dir)
    recovery = Recovery(state_dir, session.auth_url, session.region)
    lock = CloudLock(session, output.say)
    as_json, must_confirm = output_format == "json", not (plan_file or yes)

    def read_and_plan() -> Planned:
        if plan_file:
            plan, cloud = recheck(session, saved, allowed)
            return Planned(plan, [], cloud, recovery.unfinished(cloud))
        planned = source.plan_on(source.read_cloud(session), session, state_dir, allowed)
        if path:
            return planned._replace(plan=with_drift(planned.plan, state_dir, lambda: lock.known_markers))
        return planned

    confirmed: Plan | None = None
    with closing(lock):
        while True:  # once more for each other apply that gets in between
            plan, found, cloud, unfinished = _while_no_apply_runs(lock, read_and_plan, must_confirm)
            if has_errors(found):
                planning.stop(plan, found, output_format, show_all)
            output.show(planning.plan_page(plan, found, show_all, err=as_json), err=as_json)
            refuse_unless_allowed(plan)
            if must_confirm and _needs_consent(plan, cloud) and plan != confirmed:
                output.confirm(f"Apply this to {session.region} at {session.auth_url}?")
                confirmed = plan
                if lock.another_apply_has_written():
                    continue
                plan, cloud = recheck(session, plan, allowed)  # the prompt may have waited for hours
                if blocking(plan.guards, plan.allowed):
                    output.show(planning.plan_page(plan, found, show_all, err=as_json), err=as_json)
                refuse_unless_allowed(plan)
            # apply/foreseeing.py makes the same checks for `plan --strict`.
            refuse_unless_finishing(plan, cloud, unfinished)
            check_before_writing(session, plan)
            record = ApplyRecord.before_writing(plan, found, cloud)
            # A file that cannot be written is noticed before the first write. A killed run leaves this version.
            record_files.save_requested(record)
            writes = plan.changes or lock.is_abandoned or has_leftovers(plan, cloud, unfinished)
            if not writes or lock.acquire():
                break
        record = record.with_markers(lock.known_markers, lock.marker)
        if not path or only_names:
            record = without_known_objects(record, state_dir)
        with interrupts.deferred("finishing the objects that are being written") as stop:
            outcome = ApplyOutcome()
            if plan.changes:
                record_files.keep_before_writing(record)
            if writes:
                with output.progress("Applying", len(plan.steps)) as done:
                    outcome = apply_plan(
                        session, lock, plan, cloud, unfinished, stop, lambda s: done(step_text(plan, s)), output.say
                    )
            record = record.ended_with(outcome)
            try:
                record_files.save_ended(record)  # before anything is shown, as the terminal may have gone
            finally:
                lock.close()
                _show(record, outcome, record_files.undo_command(cloud_options), as_json)
    if outcome.finished:
        recovery.remove_file_if_settled(plan, cloud)
    click.get_current_context().exit(0 if outcome.succeeded else 1)


def _while_no_apply_runs(lock: CloudLock, read_and_plan: Callable[[], Planned], must_confirm: bool) -> Planned:
    """Return a plan from a reading of the cloud during which no other apply wrote.

    The check is skipped if the caller goes straight on to take the lock, because `acquire` makes the same check.
    """
    while True:
        lock.wait_until_free()
        try:
            planned = read_and_plan()
        except RefusedError:
            if not lock.another_apply_has_written():
                raise
        else:
            plan = planned.plan
            refused = has_errors(planned.findings) or blocking(plan.guards, plan.allowed)
            takes_lock_next = plan.changes and not refused and not must_confirm
            if takes_lock_next or not lock.another_apply_has_written():
                return planned


def _needs_consent(plan: Plan, cloud: Cloud) -> bool:
    """Pruning an object that a replace has deleted changes nothing in the cloud, but drops its recovery record."""
    settled = plan.settled_replaces
    return bool(
        plan.changes
        or settled.get("flavors", ()) - cloud.flavors.keys()
        or settled.get("aggregates", ()) - cloud.aggregates.keys()
    )


def _show(record: ApplyRecord, outcome: ApplyOutcome, undo_command: str | None, as_json: bool) -> None:
    page = output.new_page(err=as_json)
    if as_json:
        output.show_json(record_json(record))
    elif record.plan.changes or not outcome.succeeded:
        write_outcome(page, record.plan, outcome)
    if outcome.may_have_written:
        write_how_to_undo(page, record.plan, undo_command)
    output.show(page, err=as_json)
