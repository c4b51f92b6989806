"""flavorctl check"""

import time
from pathlib import Path

import click

from flavorctl.apply.recovery import Recovery
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.check.run import CheckResult, broken_catalog, check_cloud
from flavorctl.cli import catalogs, inputs, options, output, planning, state_folder
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.lint import show_for_code_review
from flavorctl.cli.plan import CHANGES_FOUND
from flavorctl.cloud.bookkeeping import read_lock
from flavorctl.cloud.running_servers import with_servers
from flavorctl.errors import FlavorctlError
from flavorctl.findings import Finding, has_errors, in_order
from flavorctl.lint.run import lint_files
from flavorctl.model import Cloud
from flavorctl.plan.build import list_changes
from flavorctl.report.check import check_json, drift_findings, verdict, write_check
from flavorctl.report.check_metrics import check_metrics


@click.command(
    "check",
    cls=CommandWithExamples,
    examples={
        "Check the cloud against the catalog": "flavorctl check catalog",
        "Print metrics for node_exporter's text file collector": "flavorctl check catalog --format prometheus",
    },
)
@options.catalog_path
@click.option("--live", is_flag=True, help="Read the live cloud, which is the default.")
@options.snapshot
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@options.show_all
@options.output_format("sarif", "github", "prometheus")
@state_folder.option
@options.cloud
def command(
    path: Path,
    live: bool,
    snapshot: Path | None,
    strict: bool,
    show_all: bool,
    output_format: str,
    state_dir: Path | None,
    cloud_options: options.CloudOptions,
) -> None:
    """Find drift and other faults in the cloud as it is.

    This is the command to run every night. It finds drift, broken assertions, flavors outside the catalog on reserved
    classes, hosts that are in no class or zone or that no flavor can reach, aggregates that were left behind, and
    what lint finds.

    Drift is any change that apply would make. The records in --state-dir tell which differences were made by hand.
    Drift is also an error where it leaves a flavor without a host, or opens a reserved class.

    It exits with 1 on an error, or else with 3 on drift, and never writes to the cloud. With --format prometheus, the
    findings go to stderr.
    """
    if snapshot and (live or cloud_options.name):
        raise click.UsageError(f"give either {'--live' if live else '--os-cloud'} or --snapshot: one cloud is checked")
    result, region = CheckResult(catalog_is_broken=True), cloud_options.region
    try:
        catalog = catalogs.load(path)
        region = catalog.expect.get("region") or region
        if has_errors(findings := lint_files(catalog)):
            result = broken_catalog(catalog)
        else:
            result = CheckResult()
            result = _check(catalog, findings, snapshot, state_dir, cloud_options)
    except FlavorctlError:
        # Without new metrics, the collector would go on serving those of the last good night.
        if output_format == "prometheus":
            _show_metrics(result, path, region)
        raise
    if output_format == "prometheus":
        _show_metrics(result, path, result.plan.region if result.plan else region)
    _show(result, catalog, output_format, show_all)
    failing = ("error", "warning") if strict else ("error",)
    has_failed = any(found.severity in failing for found in result.findings)
    click.get_current_context().exit(1 if has_failed else CHANGES_FOUND if result.drift else 0)


def _check(
    as_written: Catalog,
    findings: list[Finding],
    snapshot: Path | None,
    state_dir: Path | None,
    cloud_options: options.CloudOptions,
) -> CheckResult:
    if snapshot:
        session, cloud = None, inputs.snapshot_for(as_written, snapshot)
    else:
        session = inputs.session_for(as_written, cloud_options)
        cloud = inputs.cloud_for(as_written, session, allow_down_cells=True)
    is_locked = session is not None and read_lock(session) is not None

    def read_servers(existing: Cloud, _for_moves: bool) -> Cloud:
        """The servers are only counted, so their groups and allocations are never needed."""
        return with_servers(session, existing, for_moves=False) if session and not cloud.has_down_cell else existing

    catalog = on_cloud(cloud, as_written)
    if catalog.release != as_written.release:
        findings = lint_files(catalog)
    unfinished = Recovery(state_dir, cloud.auth_url, cloud.region).unfinished(cloud)
    plan, of_plan = list_changes(catalog, cloud, unfinished, read_servers)
    plan = planning.with_recorded_drift(plan, state_dir, session, snapshot)
    return check_cloud(catalog, cloud, plan, [*findings, *of_plan], unfinished, is_locked)


def _show_metrics(result: CheckResult, path: Path, region: str | None) -> None:
    labels = {"catalog": str(path)} | ({"region": region} if region else {})
    click.echo(check_metrics(result, labels, time.time()), nl=False)


def _show(result: CheckResult, catalog: Catalog, output_format: str, show_all: bool) -> None:
    """With metrics on stdout, the text goes to stderr, so that the job's log says what an alert is about."""
    summary = f"{catalog.root}: {verdict(result)}"
    if output_format == "json":
        output.show_json(check_json(result))
    elif output_format in ("sarif", "github"):
        show_for_code_review([*result.findings, *in_order(drift_findings(result, show_all))], output_format, summary)
    elif output_format == "text" or result.findings or result.drift:
        to_stderr = output_format == "prometheus"
        page = output.new_page(to_stderr)
        write_check(page, result, show_all)
        page.paragraph((summary, "bold"))
        output.show(page, to_stderr)
