"""Find the running servers that break a catalog's promises, or that have outlived their flavor."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from flavorctl.audit.allowed_nodes import AllowedNodes
from flavorctl.audit.move_advice import MoveAdvice, advise_moves
from flavorctl.audit.remediation import FlavorRemedies, Remediation
from flavorctl.audit.resize_targets import ResizeTargets
from flavorctl.catalog.ignores import NO_IGNORES
from flavorctl.explain.flavor_differences import flavor_differences
from flavorctl.explain.promises import Promises
from flavorctl.findings import Severity
from flavorctl.model import Server
from flavorctl.nova.resizing import may_use
from flavorctl.phrases import count, listing
from flavorctl.rules.audit import STALE_FLAVOR

ProblemKind = Literal[
    "exclusive-host", "wrong-class", "pinned-host", "no-access", "retired-flavor", "flavor-gone", "stale-flavor"
]
_Found = tuple[ProblemKind, str, Remediation]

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
    servers, allowed, problems = promises.cloud.servers or (), AllowedNodes(promises), []
    targets = ResizeTargets(promises, allowed)
    moves, remedies = advise_moves(promises, allowed, targets), FlavorRemedies(promises, targets)
    of_admins = on_unknown_nodes = ignored = 0
    for server in servers:
        if not server.host and server.status in ("BUILD", "ERROR"):  # it has never run anywhere
            continue
        on_unknown_nodes += bool(server.host) and server.node not in promises.constraints
        found = [*_host_problems(promises, moves, server), *_flavor_problems(promises, remedies, server)]
        if differences := _differences_from_its_flavor(promises, server):
            if shown := [each for each in differences if not _is_ignored(promises, server.flavor.name, each[0])]:
                changes = listing((f"{key} from {old} to {new}" for key, old, new in shown), 3)
                found.append(
                    (STALE_FLAVOR, f"the flavor has changed since the boot: {changes}", remedies.refresh(server))
                )
            else:
                ignored += 1
        for kind, message, remediation in found:
            if kind == "no-access" and server.project in admin_projects:
                of_admins += 1
            else:
                project = promises.directory.label(server.project)
                problems.append(ServerProblem(server, project, kind, message, remediation))
    notes = list(moves.notes)
    if of_admins:
        projects = listing(map(promises.directory.label, admin_projects))
        notes.append(
            f"not counted: {count(of_admins, 'server')} in {projects} with a private flavor, as admins may use any"
        )
    if ignored:
        notes.append(f"not counted: {count(ignored, 'server')} with {STALE_FLAVOR}, which the catalog ignores")
    if on_unknown_nodes:
        notes.append(f"placement not checked: {count(on_unknown_nodes, 'server')} on nodes that Nova no longer lists")
    rank = {kind: number for number, kind in enumerate(SEVERITIES)}
    problems.sort(key=lambda each: (rank[each.kind], each.server.flavor.name, each.server.name, each.server.id))
    return AuditResult(len(servers), tuple(problems), tuple(notes))


def _host_problems(promises: Promises, moves: MoveAdvice, server: Server) -> Iterator[_Found]:
    if remediation := moves.by_server.get(server.id):
        where = promises.constraints[server.node or ""].label
        for breach in promises.breaches(server):
            yield breach.kind, f"on a host in {where}, although {breach.reason}", remediation


def _flavor_problems(promises: Promises, remedies: FlavorRemedies, server: Server) -> Iterator[_Found]:
    name = server.flavor.name
    live, declared = promises.cloud.flavors.get(name), promises.catalog.flavors.get(name)
    if promises.catalog.is_retired(name):
        renamed = f"renamed to {promises.catalog.new_names[name]}, and " if declared is None else ""
        yield "retired-flavor", f"the flavor is {renamed}retired", remedies.leave_flavor(server)
    elif live is None:
        yield "flavor-gone", "the cloud no longer has the flavor", remedies.after_deleted_flavor(server)
    elif not may_use(promises.desired.flavors.get(name, live), server.project):
        still = ", although Nova still does" if may_use(live, server.project) else ""
        source = "the catalog" if declared and declared.manage_projects else "Nova"
        message = f"{source} gives the project no access to the flavor{still}"
        yield "no-access", message, remedies.after_lost_access(server)
    elif not may_use(live, server.project):
        message = "the project is not on the flavor's access list, although the catalog puts it there"
        yield "no-access", message, remedies.apply()


def _differences_from_its_flavor(promises: Promises, server: Server) -> list[tuple[str, str, str]]:
    """There are none to report if the server is to leave its flavor anyway."""
    name = server.flavor.name
    live = promises.cloud.flavors.get(name)
    if live is None or promises.catalog.is_retired(name):
        return []
    keeps_access = may_use(promises.desired.flavors.get(name, live), server.project)
    return list(flavor_differences(server.flavor, live)) if keeps_access else []


def _is_ignored(promises: Promises, flavor: str, key: str) -> bool:
    declared = promises.catalog.flavors.get(flavor)
    lists = (promises.catalog.policy.ignore, declared.ignore if declared else NO_IGNORES)
    return any(ignore.hides(STALE_FLAVOR, key) for ignore in lists)
