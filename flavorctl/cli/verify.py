"""flavorctl verify"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click

from flavorctl.apply.recovery import default_state_dir
from flavorctl.catalog.declared import Catalog
from flavorctl.cli import inputs, interrupts, options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cloud.boot_inputs import find_image, find_network, read_quota_left
from flavorctl.cloud.servers import read_server_groups, read_servers
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, RefusedError
from flavorctl.explain.promises import Promises
from flavorctl.files import write_durably
from flavorctl.lint.hints import check_hints
from flavorctl.model import Project
from flavorctl.nova.hints import parse_hints
from flavorctl.report.junit import junit_xml
from flavorctl.report.page import SEVERITY_STYLES
from flavorctl.report.verify import (
    cleanup_json,
    verify_json,
    write_cleanup,
    write_dry_run,
    write_preview,
    write_results,
)
from flavorctl.verify import (
    BootSettings,
    VerifyOutcome,
    VerifyRunner,
    caveats,
    chosen_flavors,
    hardware_outside_placement,
    isolation_checks,
    leftovers,
    plan_checks,
)


@dataclass(frozen=True)
class VerifyOptions:
    """The command's options, under the names that click gives them."""

    image: str
    flavors: tuple[str, ...]
    project: str | None
    network: str | None
    volume_size: int | None
    bare_metal: bool
    allow_skipped: bool
    hint: tuple[str, ...]
    hints: str | None
    parallel: int
    timeout: float
    dry_run: bool
    yes: bool
    junit: Path | None
    show_all: bool
    output_format: str
    state_dir: Path


@click.command(
    "verify",
    cls=CommandWithExamples,
    examples={
        "List the test boots, and boot nothing": "flavorctl verify catalog --image cirros --dry-run",
        "Test the small size of each family": "flavorctl verify catalog --image cirros --flavor '*.small'",
    },
)
@options.optional_catalog_path
@click.option("--image", metavar="NAME", help="The image to boot, by name or id. A small one is best.")
@click.option("--flavor", "flavors", multiple=True, metavar="NAME", help="Only this flavor, or glob. Repeatable.")
@click.option(
    "--project",
    metavar="NAME",
    help="Boot in this project, and check its access. You need a role there, and the admin role for most refusal "
    "checks. An application credential cannot change projects.",
)
@click.option("--network", metavar="NAME", help="Attach the servers to this network. Default: none.")
@click.option(
    "--boot-from-volume",
    "volume_size",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=0,
    metavar="[GIB]",
    help="Boot from new volumes, which are deleted with their servers. Default size: the least that holds the image.",
)
@click.option(
    "--bare-metal",
    is_flag=True,
    help="Also boot bare-metal flavors, and aim at bare-metal nodes. Each boot takes a whole machine.",
)
@click.option(
    "--allow-skipped", is_flag=True, help="Do not fail because quota, or a full or disabled class, prevented a check."
)
@options.hint
@options.hints
@click.option(
    "--parallel",
    type=click.IntRange(1, 64),
    default=4,
    metavar="N",
    help="The most servers at once, as far as the quota allows. Default: 4.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=600,
    metavar="SECONDS",
    help="How long each boot may take. Default: 600.",
)
@click.option("--dry-run", is_flag=True, help="List the boots, or what --cleanup would remove, and change nothing.")
@click.option("--cleanup", is_flag=True, help="Boot nothing, and remove the servers that killed runs have left.")
@click.option("--run", metavar="ID", help="With --cleanup: only this run, which you know to have ended.")
@options.yes
@click.option("--junit", type=options.FILE, help="Also write the result to this file, as JUnit XML.")
@options.show_all
@options.output_format("junit")
@click.option(
    "--state-dir",
    type=options.FOLDER,
    envvar="FLAVORCTL_STATE_DIR",
    default=default_state_dir,
    help="Where a run notes that it is still going, for --cleanup. Default: the same as for apply.",
)
@options.cloud
def command(
    path: Path | None, cleanup: bool, run: str | None, cloud_options: options.CloudOptions, **rest: Any
) -> None:
    """Boot test servers to prove where each flavor lands.

    Each flavor is booted once and must land in its class. It is then aimed at a host of every class that it must
    not reach, and must be refused. Only the first boot gets the scheduler hints. Every server is deleted again, after
    an error or Ctrl-C too.

    The exit status is 1 if a check failed or the cloud's state prevented it, if a server could not be removed, or if
    the run was interrupted.

    --cleanup searches all projects for servers that have a test server's name, flavorctl-verify-RUN-N, and its tags. It
    keeps those of a run that is still going. If a run used another state folder, its servers are kept until ten
    minutes past their timeout.
    """
    given = VerifyOptions(**{field.name: rest[field.name] for field in fields(VerifyOptions)})
    if run is not None and not (cleanup and re.fullmatch(leftovers.RUN_ID, run)):
        raise click.UsageError("--run goes with --cleanup, and takes the 8 characters that a run prints as its id")
    if math.isnan(given.timeout):  # click's range check lets NaN through
        raise click.UsageError("--timeout takes a number of seconds")
    if cleanup:
        session = inputs.session_for(inputs.readable_catalog(path), cloud_options) if path else cloud_options.connect()
        succeeded = _clean_up(session, run, given)
    elif path and given.image:
        outcome = _verify(inputs.readable_catalog(path), cloud_options, given)
        _show(outcome, given)
        succeeded = outcome.succeeded
    else:
        raise click.UsageError("give PATH and --image NAME, or else --cleanup")
    click.get_current_context().exit(0 if succeeded else 1)


def _verify(catalog: Catalog, cloud_options: options.CloudOptions, given: VerifyOptions) -> VerifyOutcome:
    names, hints = chosen_flavors(catalog, given.flavors), parse_hints(given.hint, given.hints)
    _warn_about_hints(hints, catalog)
    admin = inputs.session_for(catalog, cloud_options)
    cloud = inputs.cloud_for(catalog, admin, usage=True)
    if hints.keys() & {"group", "same_host", "different_host"}:
        cloud = replace(cloud, servers=read_servers(admin), server_groups=read_server_groups(admin))
    elif any(hardware_outside_placement(cloud.flavors[name]) for name in names if name in cloud.flavors):
        cloud = replace(cloud, servers=read_servers(admin))
    promises = Promises(catalog, cloud)
    project_session = _session_in_project(admin, promises.directory.parse(given.project)) if given.project else admin
    if not (project := project_session.project_id):
        raise RefusedError("the credentials are not scoped to a project, and a server needs one", "add --project")
    image, network = (
        find_image(project_session, given.image),
        given.network and find_network(project_session, given.network),
    )
    volume_size = image.volume_size if given.volume_size == 0 else given.volume_size
    settings = BootSettings(image, project, bool(given.project), network, volume_size, hints, given.bare_metal)
    quota = read_quota_left(admin, project)
    checks = plan_checks(promises, names, settings, quota)
    if not given.flavors:
        checks += isolation_checks(promises, checks, settings, quota)
    planned = VerifyOutcome(
        tuple(checks), notes=tuple(caveats(promises, checks, settings)), allow_skipped=given.allow_skipped
    )
    if given.dry_run or not any(check.attempt for check in checks):
        return planned
    where = f"in project {promises.directory.label(project)} of {admin.region or admin.auth_url}"
    _confirm_and_prepare(planned, where, given)
    with interrupts.deferred("removing the test servers") as stop, leftovers.new_run(given.state_dir) as run:
        output.say(f"starting run {run} {where}")
        runner = VerifyRunner(admin, project_session, promises, settings, run, given.timeout, stop)
        with output.progress("Booting", sum(bool(check.attempt) for check in checks)) as done:
            outcome = runner.verify(checks, quota, given.parallel, lambda c: done(f"{c.flavor} {c.title}: {c.status}"))
        if not outcome.leftovers:
            leftovers.forget_run(given.state_dir, run)
    return replace(outcome, notes=planned.notes, allow_skipped=given.allow_skipped)


def _warn_about_hints(hints: Mapping[str, Sequence[str]], catalog: Catalog) -> None:
    page = output.new_page(err=True)
    for problem in check_hints(hints, catalog.scheduler):
        page.paragraph(problem.message, ("warning: ", SEVERITY_STYLES["warning"]), hang=2)
        page.paragraph(problem.suggestion or problem.rule.fix, ("fix: ", "green"), indent=2)
    output.show(page, err=True)


def _confirm_and_prepare(planned: VerifyOutcome, where: str, given: VerifyOptions) -> None:
    if not given.yes:
        page = output.new_page(err=True)
        write_preview(page, planned, given.show_all)
        output.show(page, err=True)
        output.confirm(f"Boot them {where}?")
    if given.junit:
        # This shows before the first boot that the file can be written. It is also what a killed run leaves.
        write_durably(given.junit, junit_xml(replace(planned, interrupted=True)).encode())


def _session_in_project(admin: Session, project: Project) -> Session:
    if project.id == admin.project_id:
        return admin
    try:
        scoped = admin.scoped_to(project.id)
    except CloudError as error:
        if error.status != 401:
            raise
        scoped = admin
    if scoped.project_id != project.id:
        raise RefusedError(
            f"these credentials cannot act in project {project.name}: the user has no role there, the project is"
            " disabled, or they are an application credential, which is bound to its own project",
            f"openstack role add --user USER --project {project.id} admin",
        )
    return scoped


def _show(outcome: VerifyOutcome, given: VerifyOptions) -> None:
    if given.output_format == "json":
        output.show_json(verify_json(outcome))
    elif given.output_format == "junit":
        click.echo(junit_xml(outcome), nl=False)
    else:
        page = output.new_page()
        (write_dry_run if given.dry_run else write_results)(page, outcome, given.show_all)
        output.show(page)
    if given.junit:
        write_durably(given.junit, junit_xml(outcome).encode())


def _clean_up(session: Session, run: str | None, given: VerifyOptions) -> bool:
    if given.output_format == "junit" or given.junit:
        raise click.UsageError("--cleanup checks nothing, so it has no JUnit output")
    entries = leftovers.clean_up(session, given.state_dir, run, given.dry_run)
    if given.output_format == "json":
        output.show_json(cleanup_json(entries))
    else:
        page = output.new_page()
        write_cleanup(page, entries)
        output.show(page)
    return not any(each.action == "failed" for each in entries)
