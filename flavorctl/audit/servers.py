"""Find the running servers that break a catalog's promises, or that have outlived their flavor."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from flavorctl.audit.remediation import Remediation, RemediationPlanner
from flavorctl.explain.promises import Promises, differences
from flavorctl.findings import Severity
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import may_use, security_of
from flavorctl.phrases import count, listing

Kind = Literal[
    "exclusive-host", "wrong-class", "pinned-host", "no-access", "retired-flavor", "flavor-gone", "stale-flavor"
]

SEVERITIES: dict[Kind, Severity] = {
    "exclusive-host": "error",
    "wrong-class": "error",
    "pinned-host": "error",
    "no-access": "error",
    "retired-flavor": "warning",
    "flavor-gone": "warning",
    "stale-flavor": "warning",
}


@dataclass(frozen=True, slots=True)
class ServerFault:
    server: Server
    project: str
    """Its label."""
    problem: Kind
    message: str
    """Names neither the server nor its host, so that servers with the same fault can be shown together."""
    mending: Remediation

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.problem]


@dataclass(frozen=True, slots=True)
class Audit:
    servers: int
    faults: tuple[ServerFault, ...]
    notes: tuple[str, ...]


def audit(promises: Promises, admin_projects: Collection[str]) -> Audit:
    """`admin_projects` are the ids of those whose servers are taken for an admin's, which access lists do not bind."""
    servers, mender, faults = promises.cloud.servers or (), RemediationPlanner(promises), []
    bypassed = lost = 0
    for server in servers:
        if not server.host and server.status in ("BUILD", "ERROR"):  # it has never run anywhere
            continue
        lost += bool(server.host) and server.node not in promises.standing
        for problem, message, mending in (
            *_host_faults(promises, mender, server),
            *_flavor_faults(promises, mender, server),
        ):
            if problem == "no-access" and server.project in admin_projects:
                bypassed += 1
            else:
                faults.append(ServerFault(server, promises.directory.label(server.project), problem, message, mending))
    notes = []
    if any(fault.mending.commands and _has_more_than_a_root_disk(fault.server) for fault in faults):
        notes.append(
            "these commands count on Nova's default policy, which keeps a server in its cell: a move to another cell"
            " (compute:servers:resize:cross_cell) takes along neither an ephemeral disk nor a TPM"
        )
    if bypassed:
        projects = listing(map(promises.directory.label, admin_projects))
        notes.append(
            f"not counted: {count(bypassed, 'server')} in {projects} with a private flavor, as admins may use any"
        )
    if lost:
        notes.append(f"placement not judged: {count(lost, 'server')} on nodes that Nova no longer lists")
    rank = {problem: number for number, problem in enumerate(SEVERITIES)}
    faults.sort(key=lambda fault: (rank[fault.problem], fault.server.flavor.name, fault.server.name, fault.server.id))
    return Audit(len(servers), tuple(faults), tuple(notes))


def _has_more_than_a_root_disk(server: Server) -> bool:
    return bool(server.flavor.ephemeral or security_of(server.flavor).tpm_version)


def _host_faults(
    promises: Promises, mender: RemediationPlanner, server: Server
) -> Iterator[tuple[Kind, str, Remediation]]:
    if standing := promises.standing.get(server.node or ""):
        own = promises.classes_of(server.flavor)
        for breach in filter(
            None, (promises.class_breach(own, standing), promises.project_breach(server.project, standing))
        ):
            yield breach.kind, f"on a host in {standing.label}, although {breach.why}", mender.move(server)


def _flavor_faults(
    promises: Promises, mender: RemediationPlanner, server: Server
) -> Iterator[tuple[Kind, str, Remediation]]:
    name = server.flavor.name
    live, declared = promises.cloud.flavors.get(name), promises.catalog.flavors.get(name)
    if declared and declared.retired:
        yield "retired-flavor", "the flavor is retired", mender.leave_flavor(server)
    elif live is None:
        yield "flavor-gone", "the cloud no longer has the flavor", mender.lost_flavor(server)
    elif not may_use(wanted := promises.desired.flavors.get(name, live), server.project):
        still = ", although Nova still does" if may_use(live, server.project) else ""
        giver = "the catalog" if declared and declared.manage_projects else "Nova"
        yield "no-access", f"{giver} gives the project no access to the flavor{still}", mender.lost_access(server)
    else:
        if not may_use(live, server.project) and may_use(wanted, server.project):
            message = "the project is not on the flavor's access list, although the catalog puts it there"
            yield "no-access", message, mender.apply()
        if changes := _changes(server.flavor, live):
            yield "stale-flavor", f"the flavor has changed since the boot: {changes}", mender.refresh(server)


def _changes(embedded: Flavor, live: Flavor) -> str:
    return listing((f"{key} from {old} to {new}" for key, old, new in differences(embedded, live)), 3)
