"""What plan and apply share: their options, making the plan, and showing it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from flavorctl.apply.history import with_drift
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.causes import merged
from flavorctl.cli import options, output
from flavorctl.cli.help_text import OptionUnderHeading
from flavorctl.cloud.bookkeeping import read_markers
from flavorctl.cloud.running_servers import with_servers
from flavorctl.cloud.session import Session
from flavorctl.findings import Finding, has_errors, in_order
from flavorctl.lint.approvals import ApprovedErrors
from flavorctl.lint.context import Context
from flavorctl.lint.run import lint_files, lint_hosts
from flavorctl.lint.selection import file_findings_for, lint_selected_hosts
from flavorctl.lint.successors import retires_for_a_successor
from flavorctl.model import Cloud
from flavorctl.plan.approvals.matching import notes_on_approvals, with_approvals
from flavorctl.plan.build import build_plan
from flavorctl.plan.guards import FLAGS, flags_that_waive_errors, missing_flags, with_waivers
from flavorctl.plan.only.build import select
from flavorctl.plan.removals import EarlierCatalog, removed_since
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan
from flavorctl.report.comment import plan_comment
from flavorctl.report.findings import severity_counts, write_findings
from flavorctl.report.guards import write_missing_approvals
from flavorctl.report.page import Page
from flavorctl.report.plan import plan_json, write_plan, write_verdict

prune = click.option(
    "--prune", is_flag=True, help="Also delete the flavors and aggregates that the catalog does not name."
)


prune_removed = click.option(
    "--prune-removed",
    metavar="REVISION",
    callback=options.not_empty,
    help="Also delete what the catalog named at this git revision and no longer names, and nothing else.",
)
undo = click.option(
    "--undo",
    "undo_file",
    type=options.FILE,
    metavar="RECORD",
    help="In place of PATH: bring back what the apply with this record changed.",
)
only = click.option(
    "--only",
    "only_names",
    metavar="NAME_OR_GLOB...",
    multiple=True,
    help="Take only these flavors, node classes and aggregates, and what they need.",
)
# click gives an option a fixed number of values, so the further names of `--only a b` arrive as extra arguments.
TAKES_FURTHER_NAMES = {"allow_extra_args": True}


def names_for_only(given: Sequence[str], path: Path | None) -> tuple[str, ...]:
    further = click.get_current_context().args
    if further and not given:
        raise click.UsageError(f"got an unexpected extra argument ({' '.join(further)})")
    if given and not path:
        raise click.UsageError("--only needs PATH: a saved plan or an undo is run as it is")
    if further and path and not path.exists():
        raise click.UsageError(f"{path} does not exist: the catalog's PATH goes before --only and its names")
    if not all(name.strip() for name in (*given, *further)):
        raise click.UsageError("a name for --only is empty")
    return (*given, *further)


def guard_flags(command: options.Command) -> options.Command:
    """Add the --allow-* flags. The command takes them as **flags, and passes them to `allowed`."""
    for flag, text in reversed(FLAGS.items()):
        command = click.option(flag, is_flag=True, help=text, cls=OptionUnderHeading, heading="Guards")(command)
    return command


def allowed(flags: dict[str, bool]) -> frozenset[str]:
    return frozenset("--" + name.replace("_", "-") for name, given in flags.items() if given)


def check_prune_options(path: Path | None, prune: bool, revision: str | None) -> None:
    if prune and revision:
        raise click.UsageError("give either --prune, which deletes all that PATH does not name, or --prune-removed")
    if (prune or revision) and not path:
        raise click.UsageError("--prune and --prune-removed need PATH: a saved plan or an undo is run as it is")


def refuse_overwriting(option: str, target: Path | None, *sources: Path | None) -> None:
    if target and target.resolve() in (source.resolve() for source in sources if source):
        raise click.UsageError(f"{option} would overwrite {target}, which the plan is made from")


def make_plan(
    catalog: Catalog,
    findings: Sequence[Finding],
    cloud: Cloud,
    session: Session | None,
    unfinished: Unfinished,
    pruning: bool | EarlierCatalog,
    flags: frozenset[str],
    only_names: Sequence[str] = (),
) -> tuple[Plan, list[Finding]]:
    as_written, catalog = catalog, on_cloud(cloud, catalog)
    if catalog.release != as_written.release:
        findings = lint_files(catalog)
    prune, notes = removed_since(pruning, catalog, cloud) if isinstance(pruning, EarlierCatalog) else (pruning, [])
    if session and cloud.servers is None and retires_for_a_successor(catalog, cloud):
        cloud = with_servers(session, cloud, for_moves=True)
    if only_names:
        selection = select(catalog, cloud, only_names, prune, unfinished)
        catalog, prune, unfinished = selection.catalog, selection.prune, selection.unfinished
        findings, host_findings = list(file_findings_for(selection, findings)), list(lint_selected_hosts(selection))
        notes += selection.notes
    else:
        host_findings = lint_hosts(catalog, cloud, prune=prune)
    plan, plan_findings = build_plan(
        catalog,
        cloud,
        prune=prune,
        allowed=flags,
        unfinished=unfinished,
        with_servers=partial(with_servers, session) if session else None,
    )
    if catalog.approvals:
        plan = with_approvals(plan, catalog, pruning.catalog if isinstance(pruning, EarlierCatalog) else None)
        waiving = ApprovedErrors(Context(catalog, cloud, prune)).approvals_in_use(host_findings)
        knows_servers = session is not None or cloud.servers is not None
        notes += notes_on_approvals(plan, catalog, waiving, knows_servers=knows_servers, is_whole=not only_names)
    plan = replace(plan, notes=(*plan.notes, *notes))
    host_findings = list(with_waivers(host_findings, plan, catalog))
    return plan, merged(in_order([*findings, *host_findings, *plan_findings]))


def with_recorded_drift(plan: Plan, state_dir: Path | None, session: Session | None, snapshot: Path | None) -> Plan:
    markers = partial(read_markers, session) if session else None
    return with_drift(plan, state_dir, markers, until=snapshot.stat().st_mtime if snapshot else None)


def plan_page(plan: Plan | None, findings: Sequence[Finding], show_all: bool, err: bool = False) -> Page:
    page = output.new_page(err)
    dangers = write_plan(page, plan, show_all, findings) if plan else ()
    write_findings(page, findings, show_all)
    page.gap()
    if plan and None not in flags_that_waive_errors(findings):
        write_missing_approvals(page, plan, show_all)
    if plan:
        write_verdict(page, plan, dangers, has_errors(findings))
    if has_errors(findings):
        page.paragraph((f"Nothing can be applied: {severity_counts(findings)}.", "bold red"))
    return page


def show_plan(plan: Plan | None, findings: Sequence[Finding], output_format: str, show_all: bool) -> None:
    if output_format == "json":
        output.show_json(plan_json(plan, findings))
    elif output_format == "markdown":
        click.echo(plan_comment(plan, findings, show_all), nl=False)
    else:
        page = plan_page(plan, findings, show_all)
        if plan and not has_errors(findings) and (flags := missing_flags(plan)):
            page.paragraph((f"Apply will refuse this without {' '.join(flags)}.", "bold red"), hang=2)
        output.show(page)


def stop(plan: Plan | None, findings: Sequence[Finding], output_format: str, show_all: bool) -> NoReturn:
    show_plan(plan, findings, output_format, show_all)
    click.get_current_context().exit(1)
