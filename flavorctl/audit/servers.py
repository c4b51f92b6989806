"""Find the running servers that break a catalog's promises, or that have outlived their flavor."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from flavorctl.audit.remediation import Remediation, RemediationPlanner
from flavorctl.explain.flavor_differences import flavor_differences
from flavorctl.explain.promises import Promises
from flavorctl.findings import Severity
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import may_use, security_of
from flavorctl.phrases import count, listing

ProblemKind = Literal[
    "exclusive-host", "wrong-class", "pinned-host", "no-access", "retired-flavor", "flavor-gone", "stale-flavor"
]

SEVERITIES: dict[ProblemKind, Severity] = {
    "exclusive-host": "error",
    "wrong-class": "error",
    "pinned-host": "error",
    "no-access": "error",
    "retired-flavor": "warning",
    "flavor-gone": "warning",
    "stale-flavor": "warning",
}


@dataclass(frozen=True, slots=True)
class ServerProblem:
    server: Server
    project: str
    """The project's name, as the user would write it."""
    kind: ProblemKind
    message: str
    """It names neither the server nor its host, so that servers with the same problem can be shown together."""
    remediation: Remediation

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.kind]


@dataclass(frozen=True, slots=True)
class AuditResult:
    server_count: int
    problems: tuple[ServerProblem, ...]
    notes: tuple[str, ...]


def audit(promises: Promises, admin_projects: Collection[str]) -> AuditResult:
    """`admin_projects` are the ids of the projects in which admins boot servers. Access lists do not bind admins."""
    servers, planner, problems = promises.cloud.servers or (), RemediationPlanner(promises), []
    of_admins = on_unknown_nodes = 0
    for server in servers:
        if not server.host and server.status in ("BUILD", "ERROR"):  # it has never run anywhere
            continue
        on_unknown_nodes += bool(server.host) and server.node not in promises.constraints
        for kind, message, remediation in (
            *_host_problems(promises, planner, server),
            *_flavor_problems(promises, planner, server),
        ):
            if kind == "no-access" and server.project in admin_projects:
                of_admins += 1
            else:
                project = promises.directory.label(server.project)
                problems.append(ServerProblem(server, project, kind, message, remediation))
    notes = []
    if any(problem.remediation.commands and _has_more_than_a_root_disk(problem.server) for problem in problems):
        notes.append(
            "these commands count on Nova's default policy, which keeps a server in its cell: a move to another cell"
            " (compute:servers:resize:cross_cell) takes along neither an ephemeral disk nor a TPM"
        )
    if of_admins:
        projects = listing(map(promises.directory.label, admin_projects))
        notes.append(
            f"not counted: {count(of_admins, 'server')} in {projects} with a private flavor, as admins may use any"
        )
    if on_unknown_nodes:
        notes.append(f"placement not checked: {count(on_unknown_nodes, 'server')} on nodes that Nova no longer lists")
    rank = {kind: number for number, kind in enumerate(SEVERITIES)}
    problems.sort(key=lambda each: (rank[each.kind], each.server.flavor.name, each.server.name, each.server.id))
    return AuditResult(len(servers), tuple(problems), tuple(notes))


def _has_more_than_a_root_disk(server: Server) -> bool:
    return bool(server.flavor.ephemeral or security_of(server.flavor).tpm_version)


def _host_problems(
    promises: Promises, planner: RemediationPlanner, server: Server
) -> Iterator[tuple[ProblemKind, str, Remediation]]:
    if constraints := promises.constraints.get(server.node or ""):
        classes = promises.classes_of(server.flavor)
        breaches = promises.class_breach(classes, constraints), promises.project_breach(server.project, constraints)
        for breach in filter(None, breaches):
            yield breach.kind, f"on a host in {constraints.label}, although {breach.reason}", planner.move(server)


def _flavor_problems(
    promises: Promises, planner: RemediationPlanner, server: Server
) -> Iterator[tuple[ProblemKind, str, Remediation]]:
    name = server.flavor.name
    live, declared = promises.cloud.flavors.get(name), promises.catalog.flavors.get(name)
    if declared and declared.retired:
        yield "retired-flavor", "the flavor is retired", planner.leave_flavor(server)
    elif live is None:
        yield "flavor-gone", "the cloud no longer has the flavor", planner.after_deleted_flavor(server)
    elif not may_use(wanted := promises.desired.flavors.get(name, live), server.project):
        still = ", although Nova still does" if may_use(live, server.project) else ""
        source = "the catalog" if declared and declared.manage_projects else "Nova"
        message = f"{source} gives the project no access to the flavor{still}"
        yield "no-access", message, planner.after_lost_access(server)
    else:
        if not may_use(live, server.project) and may_use(wanted, server.project):
            message = "the project is not on the flavor's access list, although the catalog puts it there"
            yield "no-access", message, planner.apply()
        if changes := _changes(server.flavor, live):
            yield "stale-flavor", f"the flavor has changed since the boot: {changes}", planner.refresh(server)


def _changes(embedded: Flavor, live: Flavor) -> str:
    return listing((f"{key} from {old} to {new}" for key, old, new in flavor_differences(embedded, live)), 3)
