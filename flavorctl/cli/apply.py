"""flavorctl apply"""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import click

from flavorctl.apply.journal import has_leftovers
from flavorctl.apply.lock import CloudLock
from flavorctl.apply.outcome import ApplyOutcome, ApplyRecord
from flavorctl.apply.recheck import recheck, refuse_unless_allowed
from flavorctl.apply.recovery import Recovery, refuse_unless_finishing
from flavorctl.apply.run import apply_plan, check_before_writing
from flavorctl.cli import inputs, interrupts, options, output, planning, state_folder
from flavorctl.errors import RefusedError
from flavorctl.files import write_durably
from flavorctl.findings import Finding, has_errors
from flavorctl.model import Cloud
from flavorctl.plan.guards import blocking
from flavorctl.plan.saved import load_plan
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan
from flavorctl.report.outcome import record_json, write_outcome


class _Planned(NamedTuple):
    plan: Plan
    findings: Sequence[Finding]
    cloud: Cloud
    unfinished: Unfinished


@click.command("apply")
@options.optional_catalog_path
@click.option(
    "--plan", "plan_file", type=options.FILE, help="Run exactly the plan that `plan --out` saved, without asking."
)
@options.yes
@planning.prune
@planning.guard_flags
@click.option("--record", "record_file", type=options.FILE, help="Write a JSON record of what was and was not done.")
@options.show_all
@options.output_format()
@state_folder.option
@options.cloud
def command(
    path: Path | None,
    plan_file: Path | None,
    yes: bool,
    prune: bool,
    record_file: Path | None,
    show_all: bool,
    output_format: str,
    state_dir: Path | None,
    cloud_options: options.CloudOptions,
    **flags: bool,
) -> None:
    """Make the cloud match a catalog, or carry out a saved plan."""
    if bool(path) == bool(plan_file) or (plan_file and prune):
        raise click.UsageError("give either PATH, or --plan FILE without --prune: a saved plan is run as it is")
    allowed, findings = planning.allowed(flags), list[Finding]()
    if path:
        catalog, findings = planning.checked_catalog(path, output_format, show_all)
        session = inputs.session_for(catalog, cloud_options)
    elif plan_file:
        saved = load_plan(plan_file)
        session = cloud_options.connect()
    recovery = Recovery(state_dir, session.auth_url, session.region)
    lock = CloudLock(session, output.say)
    as_json, must_confirm = output_format == "json", bool(path and not yes)

    def read_and_plan() -> _Planned:
        if not path:
            plan, cloud = recheck(session, saved, allowed)
            return _Planned(plan, findings, cloud, recovery.unfinished(cloud))
        cloud = inputs.cloud_for(catalog, session, usage=True)
        unfinished = recovery.unfinished(cloud)
        plan, found = planning.make_plan(catalog, findings, cloud, session, unfinished, prune, allowed)
        return _Planned(plan, found, cloud, unfinished)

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
                refuse_unless_allowed(plan)
            refuse_unless_finishing(plan, cloud, unfinished)
            check_before_writing(session, plan)
            record = ApplyRecord(plan, found)
            # A file that cannot be written is noticed before the first write. A killed run leaves this version.
            _save(record_file, record)
            writes = plan.changes or lock.is_abandoned or has_leftovers(plan, cloud, unfinished)
            if not writes or lock.acquire():
                break
        with interrupts.deferred("finishing the objects that are being written") as stop:
            outcome = ApplyOutcome()
            if writes:
                with output.progress("Applying", len(plan.steps)) as done:
                    outcome = apply_plan(session, lock, plan, cloud, unfinished, stop, done, output.say)
            record = record.ended_with(outcome)
            try:
                _save(record_file, record)  # before anything is shown, as the terminal may have gone
            finally:
                lock.close()
                _show(record, outcome, as_json)
    if outcome.finished:
        recovery.remove_file_if_settled(plan, cloud)
    click.get_current_context().exit(0 if outcome.succeeded else 1)


def _while_no_apply_runs(lock: CloudLock, read_and_plan: Callable[[], _Planned], must_confirm: bool) -> _Planned:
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


def _save(record_file: Path | None, record: ApplyRecord) -> None:
    if record_file:
        write_durably(record_file, output.json_text(record_json(record)).encode(), private=True)


def _show(record: ApplyRecord, outcome: ApplyOutcome, as_json: bool) -> None:
    if as_json:
        output.show_json(record_json(record))
    elif record.plan.changes or not outcome.succeeded:
        page = output.new_page()
        write_outcome(page, record.plan, outcome)
        output.show(page)
