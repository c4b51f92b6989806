"""flavorctl apply"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from flavorctl.apply.recheck import recheck, refuse_unless_allowed
from flavorctl.apply.recovery import Recovery
from flavorctl.apply.run import Outcome, apply_plan, refuse_unless_finishing
from flavorctl.cli import inputs, interrupts, options, output, planning, state_folder
from flavorctl.cloud.session import Session
from flavorctl.files import write_durably
from flavorctl.findings import Finding, has_errors
from flavorctl.model import Cloud
from flavorctl.plan.saved import load_plan
from flavorctl.plan.values import Plan
from flavorctl.report.outcome import outcome_json, write_outcome
from flavorctl.report.plan import plan_json


@click.command("apply")
@options.optional_catalog_path
@click.option(
    "--plan", "plan_file", type=options.FILE, help="Run exactly the plan that `plan --out` saved, without asking."
)
@options.yes
@planning.prune
@planning.guard_flags
@click.option("--record", type=options.FILE, help="Write a JSON record of what was and was not done.")
@options.show_all
@options.output_format()
@state_folder.option
@options.cloud
def command(
    path: Path | None,
    plan_file: Path | None,
    yes: bool,
    prune: bool,
    record: Path | None,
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
        plan = load_plan(plan_file)
        session = cloud_options.connect()
    recovery = Recovery(state_dir, session.auth_url, session.region)
    with recovery.exclusive():
        if path:
            cloud = inputs.cloud_for(catalog, session)
            unfinished = recovery.unfinished(cloud)
            plan, findings = planning.make_plan(catalog, findings, cloud, session, unfinished, prune, allowed)
        else:
            plan, cloud = recheck(session, plan, allowed)
            refuse_unless_finishing(plan, cloud, recovery)
        if has_errors(findings):
            planning.stop(plan, findings, output_format, show_all)
        as_json = output_format == "json"
        output.show(planning.plan_page(plan, findings, show_all, err=as_json), err=as_json)
        refuse_unless_allowed(plan)
        if plan.changes and path and not yes:
            output.confirm(f"Apply this to {session.region} at {session.auth_url}?")
            plan, cloud = recheck(session, plan, allowed)  # the question may have stood for hours
            refuse_unless_allowed(plan)
        outcome = _carry_out(session, plan, findings, cloud, recovery, record, as_json)
        if outcome.succeeded:
            # A plan made from the catalog has taken in every unfinished replace; a saved one only those it changes.
            recovery.forget(*({entry.new.name for entry in recovery.entries()} if path else plan.touched("flavor")))
            recovery.forget_aggregates(
                *({a.name for a in recovery.aggregates()} if path else plan.touched("aggregate"))
            )
    click.get_current_context().exit(0 if outcome.succeeded else 1)


def _carry_out(
    session: Session,
    plan: Plan,
    findings: Sequence[Finding],
    cloud: Cloud,
    recovery: Recovery,
    record: Path | None,
    as_json: bool,
) -> Outcome:
    def now() -> str:
        return datetime.now(UTC).isoformat(timespec="seconds")

    result: dict[str, Any] = {
        "format": "flavorctl-record",
        "version": 1,
        "auth_url": plan.auth_url,
        "region": plan.region,
    }
    result |= plan_json(plan, findings) | {"started": now(), "finished": None, "succeeded": False}
    if record:  # shows before the first write that the file can be written, and is what a killed run leaves
        write_durably(record, output.json_text(result).encode(), private=True)
    with (
        interrupts.deferred("finishing the objects in hand") as stop,
        output.progress("Applying", len(plan.steps)) as done,
    ):
        outcome = apply_plan(session, plan, cloud, recovery, stop, done, output.say)
    result |= outcome_json(outcome) | {"finished": now()}
    try:
        if as_json:
            output.show_json(result)
        elif plan.changes:
            page = output.new_page()
            write_outcome(page, plan, outcome)
            output.show(page)
    finally:  # if the terminal has gone, the record is all that tells what happened
        if record:
            write_durably(record, output.json_text(result).encode(), private=True)
    return outcome
