"""Read the cloud that `import` adopts, with its quotas as far as the credentials may read them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flavorctl.apply.recovery import recorded_replaces
from flavorctl.cli import output
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.errors import CloudError
from flavorctl.importers.adopt import follows_keystone, with_replaces_finished
from flavorctl.importers.source import ImportSource
from flavorctl.model import Cloud, Quotas
from flavorctl.nova.settings.nova_conf import NovaConf

if TYPE_CHECKING:
    from flavorctl.cloud.session import Session

# Under unified limits, Nova is asked about this many projects, only to see that it shows Keystone's limits.
_PROJECTS_TO_COMPARE = 10


def snapshot_source(path: Path, with_quotas: bool) -> ImportSource:
    cloud = load_snapshot(path, servers=False)
    if not with_quotas:
        return _source(replace(cloud, quotas=Quotas()))
    if cloud.quotas.nova or cloud.quotas.registered:
        return _source(cloud)
    return _source(cloud, f"quotas, as {path} has none")


def live_source(session: "Session", conf: NovaConf | None, with_quotas: bool) -> ImportSource:
    from flavorctl.cloud.read import read_cloud

    with output.reading_progress() as report:
        session = session.reporting_to(report)
        cloud = with_granted_projects(read_cloud(session), session)
        if not with_quotas:
            return _source(cloud)
        try:
            quotas, left_behind = _read_quotas(session, cloud, conf)
        except CloudError as error:
            if error.status != 403:
                raise
            return _source(cloud, f"quotas, which these credentials may not read: {error.message}")
    if cloud.projects_cut_short:
        left_behind.append("the quotas of the projects that Keystone left off its list, which `list_limit` cuts short")
    return _source(replace(cloud, quotas=quotas), *left_behind)


def with_granted_projects(cloud: Cloud, session: "Session") -> Cloud:
    from flavorctl.cloud.identity import read_projects

    flavors = (*cloud.flavors.values(), *(entry.new for entry in recorded_replaces(cloud).flavors))
    granted = {project for flavor in flavors for project in flavor.projects}
    if cloud.projects_cut_short and granted - cloud.projects.keys():
        return replace(cloud, projects={**cloud.projects, **read_projects(session, granted - cloud.projects.keys())})
    return cloud


def _source(cloud: Cloud, *left_behind: str) -> ImportSource:
    return replace(with_replaces_finished(cloud, recorded_replaces(cloud)), left_behind=left_behind)


def _read_quotas(session: "Session", cloud: Cloud, conf: NovaConf | None) -> tuple[Quotas, list[str]]:
    """Keystone lists the limits of all projects at once, but Nova's own quotas take a request for each project."""
    from flavorctl.cloud.quotas import UnifiedLimits, read_default_quotas, read_quotas_of_existing_projects

    quotas, left_behind = Quotas(), []
    try:
        quotas = UnifiedLimits(session).read(cloud.projects)
    except CloudError as error:
        if error.status != 403 or (conf and conf.quota_driver):
            raise
        left_behind.append(f"any limits in Keystone, which these credentials may not read: {error.message}")
    quotas = replace(quotas, defaults=read_default_quotas(session, cloud.projects))
    if conf.quota_driver if conf else follows_keystone(quotas):
        some = sorted(cloud.projects.keys() - quotas.hidden, key=lambda each: (each not in quotas.limits, each))
        quotas = replace(quotas, nova=read_quotas_of_existing_projects(session, some[:_PROJECTS_TO_COMPARE]))
        if conf or follows_keystone(quotas):
            return quotas, left_behind
    return replace(quotas, nova=read_quotas_of_existing_projects(session, cloud.projects)), left_behind
