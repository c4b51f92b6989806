"""flavorctl access"""

import functools
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from flavorctl.access import CloudAccess
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import declared_hardware, with_hardware
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.cli import inputs, options, output, sources
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.running_cloud import Inputs, input_options, read_catalog
from flavorctl.errors import InputError
from flavorctl.model import Cloud, QuotaDriver, Quotas
from flavorctl.phrases import listing
from flavorctl.report.access import AccessHeadings, access_markdown, write_access
from flavorctl.report.access_rows import access_csv, access_json
from flavorctl.simulate import access_scope
from flavorctl.simulate.access_answer import AccessAnswer, QuotaJudge, projects_singled_out
from flavorctl.simulate.lookup import find_node_class, find_project_id
from flavorctl.spelling import did_you_mean, nearest

if TYPE_CHECKING:
    from flavorctl.cloud.session import Session


@click.command(
    "access",
    cls=CommandWithExamples,
    examples={
        "See who can land on the hosts of a node class": "flavorctl access catalog --node-class himem",
        "List what a project can boot, for a spreadsheet": "flavorctl access catalog --project web --format csv",
    },
)
@click.option("--node-class", metavar="NAME", callback=options.not_empty, help="Only the hosts of this node class.")
@click.option("--host", metavar="HOST", callback=options.not_empty, help="Only this host.")
@click.option(
    "--project", metavar="NAME", callback=options.not_empty, help="Only this project: a name, NAME@DOMAIN or an id."
)
@options.show_all
@options.output_format("csv", "markdown")
@input_options
def command(
    given: Inputs, node_class: str | None, host: str | None, project: str | None, show_all: bool, output_format: str
) -> None:
    """Show which projects can land on which hosts, and how.

    Judges every flavor of the cloud as it is, with each host empty and in service, and with whatever image a member
    might upload. "perhaps" marks hosts that can be neither confirmed nor ruled out. Markdown, CSV and JSON are never
    cut short.

    The live cloud is read unless a file is given. The catalog at PATH gives the scheduler's settings, the node classes
    and their hardware. Without PATH, give --nova-conf. The classes are then those that the aggregates' node_class key
    names.

    Exits with 1 if a cell that is down hides some of the hosts.
    """
    if node_class and host:
        raise click.UsageError("give either --node-class or --host")
    catalog, notes = read_catalog(given)
    if node_class and given.path:
        find_node_class(catalog, node_class)
    source, connect = given.source.or_live(), functools.cache(functools.partial(inputs.session_for, catalog))

    def read_live(cloud_options: options.CloudOptions) -> Cloud:
        return inputs.cloud_without_quotas(catalog, connect(cloud_options), usage=False, allow_down_cells=True)

    read = sources.read_hosts(catalog, source, read_live, usage=False)
    if read.hosts_only or read.existing is None:
        raise InputError("Hypervisor objects tell nothing of flavors or projects", "add --snapshot")
    config, planned = read.catalog.scheduler, read.cloud
    cloud = with_hardware(read.existing, declared_hardware(read.catalog.node_classes, planned))
    classes = read.catalog.node_classes if given.path else _classes_in(cloud, node_class)
    if node_class:
        scope = access_scope.one_class(classes[node_class], cloud, planned)
    else:
        scope = access_scope.one_host(cloud, host) if host else access_scope.whole_cloud(cloud)
    project_id = find_project_id(cloud, project) if project else None

    access = CloudAccess(cloud, config)
    ways = list(access.onto_nodes(scope.nodes, project_id))
    named = projects_singled_out(ways).intersection(cloud.projects)
    driver = catalog.quota_driver if given.path or given.nova_conf else None
    quotas = _read_quotas(connect(source.live), driver, named) if source.live and named else cloud.quotas
    members = access_scope.class_members(classes, cloud, planned)
    answer = AccessAnswer(
        access,
        ways,
        QuotaJudge(quotas, driver, config.nova, named),
        frozenset(filter(catalog.names_flavor, cloud.flavors)) if given.path else None,
        {name: frozenset(node.host for node in nodes) for name, nodes in members.items()},
    )

    # Without settings, read_catalog's note speaks of Nova's defaults, and this command does not rely on those.
    notes = (*(notes if config.declared else ()), *read.notes)
    if driver == "unified_limits" and not quotas.hidden.isdisjoint(named):
        notes += ("quotas are not checked, as Keystone shows other projects' limits only to an admin of the system",)
    notes += tuple(access_scope.notes_on_access(cloud, config, scope, ways))
    title = _title(cloud, project_id, scope.description, read.source_description)
    headings = AccessHeadings(title, notes, about_one_project=bool(project), about_some_hosts=bool(scope.description))
    _show(answer, headings, scope.hosts_out_of_service, output_format, show_all)
    # An answer that leaves out hosts must not pass for a whole one.
    click.get_current_context().exit(0 if scope.is_complete else 1)


def _classes_in(cloud: Cloud, wanted: str | None) -> Mapping[str, ClassDefinition]:
    """Without a catalog, the classes are those that the aggregates' metadata names."""
    from flavorctl.plan.inferring import inferred_class

    found = (inferred_class(aggregate, set()) for aggregate in cloud.aggregates.values())
    classes = {node_class.name: node_class for node_class in found if node_class}
    if wanted and wanted not in classes:
        fix = f"the cloud's classes are {listing(classes, 10)}" if classes else "give the PATH of a catalog"
        raise InputError(f"no aggregate has the node class {wanted}", did_you_mean(nearest(wanted, classes), fix))
    return classes


def _read_quotas(session: "Session", driver: QuotaDriver | None, projects: Collection[str]) -> Quotas:
    """Nova's quotas take a request for each project, and Keystone's limits one listing for all."""
    from flavorctl.cloud.quotas import UnifiedLimits, read_quotas_of_existing_projects

    with output.reading_progress() as report:
        session = session.reporting_to(report)
        quotas = Quotas() if driver == "nova" else UnifiedLimits(session).read(projects)
        if driver == "unified_limits":
            return quotas
        return replace(quotas, nova=read_quotas_of_existing_projects(session, sorted(projects)))


def _title(cloud: Cloud, project_id: str | None, place: str, source: str) -> str:
    if project_id is None:
        return f"Who can land {f'on {place}' if place else 'where'}, in {source}"
    project = ProjectDirectory(cloud.projects).label(project_id)
    return f"What the project {project} can boot{f' on {place}' if place else ''}, in {source}"


def _show(
    answer: AccessAnswer, headings: AccessHeadings, out_of_service: frozenset[str], output_format: str, show_all: bool
) -> None:
    if output_format == "json":
        sys.stdout.writelines(access_json(answer, {"out_of_service": sorted(out_of_service), "notes": headings.notes}))
    elif output_format == "csv":
        sys.stdout.writelines(access_csv(answer))
        output.remarks("note", headings.notes)
    elif output_format == "markdown":
        click.echo(access_markdown(answer, headings), nl=False)
    else:
        page = output.new_page()
        write_access(page, answer, headings, show_all)
        output.show(page)
