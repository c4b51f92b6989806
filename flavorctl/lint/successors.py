"""Check that each successor exists, is open to the same projects, and is one that Nova can resize to.

After a rename the last two are warnings. The catalog promises no resize there, and may well mean to change the flavor.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from flavorctl.catalog import dates
from flavorctl.catalog.admin_projects import default_admin_projects
from flavorctl.catalog.declared import Catalog, DeclaredFlavor, ProjectRef, matches_any
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.catalog.renames import ids_kept_by_old_flavors
from flavorctl.catalog.successors import named_successor, successor_in_service, successors_in_turn
from flavorctl.findings import Finding, Problem, Rule, Severity
from flavorctl.lint.context import Context
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.nova.names import fold
from flavorctl.nova.resizing import may_use, resize_obstacle, resize_refusal
from flavorctl.phrases import listing
from flavorctl.rules.retirement import (
    MISSPELT_OLD_NAME,
    RETIRED_SUCCESSOR,
    SUCCESSOR_ACCESS,
    SUCCESSOR_CYCLE,
    SUCCESSOR_RESIZE,
    UNKNOWN_SUCCESSOR,
)
from flavorctl.spelling import MAX_SUGGESTIONS, Typo, did_you_mean, nearest, typo_for

_Projects = frozenset[str] | None
"""The ids of some projects, or None for every project."""


class _Succession(NamedTuple):
    """A flavor and the successor in service that it leads to."""

    old: Flavor
    """A declared flavor is as the catalog has it, and an old name as the cloud has it."""
    new: Flavor
    owner: DeclaredFlavor
    """The flavor that has the `successor` or the `renamed_from`."""

    @property
    def is_rename(self) -> bool:
        return self.owner.name != self.old.name

    @property
    def old_in_words(self) -> str:
        return f"its old name {self.old.name}" if self.is_rename else "it"

    @property
    def new_in_words(self) -> str:
        return self.new.name if self.is_rename else f"its successor {self.new.name}"

    def finding(self, rule: Rule, message: str, fix: str | None, is_error: bool) -> Finding:
        field = "renamed_from" if self.is_rename else "successor"
        severity: Severity | None = None if is_error and not self.is_rename else "warning"
        return self.owner.finding(Problem(rule, message, fix, field, "field", severity=severity))


def needs_servers(catalog: Catalog) -> bool:
    """Whether a cloud's servers bear on these checks. Without them, only grants are compared."""
    return bool(catalog.new_names) or any(declared.successor for declared in catalog.flavors.values())


def retires_for_a_successor(catalog: Catalog, cloud: Cloud) -> bool:
    """Whether an apply would retire a flavor that has a successor. Its plan has to list the servers anyway."""
    offered = (name for name, flavor in cloud.flavors.items() if flavor.public or flavor.projects)
    return any(catalog.is_retired(name) and named_successor(catalog, name) for name in offered)


def check(context: Context) -> Iterator[Finding]:
    catalog, existing = context.catalog, context.existing
    if not needs_servers(catalog):
        return
    with_successor = [each for each in catalog.flavors.values() if each.successor and not each.damaged]
    if existing:
        yield from ids_kept_by_old_flavors(catalog, existing)
        yield from _misspelt_old_names(catalog, existing)
    yield from _missing_successors(context, with_successor)
    yield from _dead_ends(catalog, with_successor)
    directory = ProjectDirectory(context.desired.projects)
    projects_with_servers: dict[str, set[str]] = {}
    for server in context.desired.servers or ():
        projects_with_servers.setdefault(server.flavor.name, set()).add(server.project)
    admins = default_admin_projects(context.desired.projects)  # Access lists do not bind admins.
    for succession in _successions(context, with_successor):
        running = projects_with_servers.get(succession.old.name, set())
        yield from _access(context, succession, directory, running - admins)
        if running or not succession.is_rename or context.desired.servers is None:
            yield from _resize(succession)


def _problem(rule: Rule, message: str, fix: str | None = None) -> Problem:
    return Problem(rule, message, fix, "successor", "field")


def _misspelt_old_names(catalog: Catalog, existing: Cloud) -> Iterator[Finding]:
    """An old name that the cloud lacks is no error, so one in the wrong form would silently retire nothing."""
    absent = {old: new for old, new in catalog.new_names.items() if old not in existing.flavors}
    outside = (name for name in (existing.flavors if absent else ()) if not catalog.names_flavor(name))
    others = {fold(name): name for name in outside if not matches_any(name, catalog.unmanaged.flavors)}
    for old, new in absent.items():
        patterns = tuple(fold(part.strip()) for part in old.split(","))
        meant = [name for folded, name in others.items() if matches_any(folded, patterns)]
        # Once the new flavor exists, the old one may well have been deleted.
        if not meant and new not in existing.flavors and (near := typo_for(old, others.values())):
            meant = [near]
        if meant:
            message = f"the cloud has no flavor {old}, and {listing(meant)} would not be retired"
            yield catalog.flavors[new].finding(Problem(MISSPELT_OLD_NAME, message, None, "renamed_from", "field"))


def _missing_successors(context: Context, flavors: list[DeclaredFlavor]) -> Iterator[Finding]:
    catalog, existing, misses = context.catalog, context.existing, 0
    for declared in flavors:
        name = str(declared.successor)
        if catalog.names_flavor(name) or name in context.desired.flavors:
            continue
        if existing and name in existing.flavors:
            fix = "declare it, or list it under `unmanaged`"
            yield declared.finding(_problem(UNKNOWN_SUCCESSOR, f"its successor {name} would be pruned", fix))
        elif existing or not matches_any(name, catalog.unmanaged.flavors):
            misses += 1
            others = (each for each in context.desired.flavors if each != declared.name)
            in_service = (each for each in others if not catalog.is_retired(each))
            near = nearest(name, in_service) if misses <= MAX_SUGGESTIONS else None
            fix = did_you_mean(near, "correct the name, or declare it")
            fix += "" if existing else " (if only the cloud has it, list it under `unmanaged`)"
            where = "in neither the catalog nor the cloud" if existing else "not in the catalog"
            problem = _problem(UNKNOWN_SUCCESSOR, f"its successor {name} is {where}", fix)
            yield declared.finding(problem._replace(typo=Typo(name, near)))


def _dead_ends(catalog: Catalog, flavors: list[DeclaredFlavor]) -> Iterator[Finding]:
    """A cycle is reported once, at the first of its flavors, and not at those that merely lead into it."""
    reached_from: dict[str, str] = {}
    for declared in flavors:
        path, name = [], declared.name
        while name and name not in reached_from:
            reached_from[name] = declared.name
            path.append(name)
            name = named_successor(catalog, name) or ""
        if reached_from.get(name) == declared.name and name in path:
            cycle = path[path.index(name) :]
            first, *others = cycle if name in catalog.flavors else [*cycle[1:], name]
            message = "it is its own successor" + (f", by way of {listing(others)}" if others else "")
            yield catalog.flavors[first].finding(_problem(SUCCESSOR_CYCLE, message))
        last = successors_in_turn(catalog, declared.name)[-1]
        if catalog.is_retired(last) and not named_successor(catalog, last):
            leads = "" if last == declared.successor else f" leads to {last}, which"
            message = f"its successor {declared.successor}{leads} is retired, and has no successor"
            fix = f"name a flavor that is not retired, or give {last} a successor"
            yield declared.finding(_problem(RETIRED_SUCCESSOR, message, fix))


def _successions(context: Context, with_successor: list[DeclaredFlavor]) -> Iterator[_Succession]:
    """A damaged flavor is left out, and so is one that only a cloud could show."""
    catalog, in_cloud = context.catalog, context.existing.flavors if context.existing else {}
    pairs = [(declared.flavor, declared) for declared in with_successor]
    pairs += [(in_cloud[old], catalog.flavors[new]) for old, new in catalog.new_names.items() if old in in_cloud]
    for old, owner in pairs:
        name = successor_in_service(catalog, old.name) or ""
        if name in context.desired.flavors and not (name in catalog.flavors and catalog.flavors[name].damaged):
            yield _Succession(old, context.desired.flavors[name], owner)


def _access(context: Context, pair: _Succession, directory: ProjectDirectory, running: set[str]) -> Iterator[Finding]:
    """`running` are the projects that have servers of the old flavor."""
    catalog, existing, (old, new, owner) = context.catalog, context.existing, pair
    successor = catalog.flavors.get(new.name)
    is_granted_by_others = successor is not None and not successor.manage_projects
    reserved_for = _reservation(catalog, successor)
    allowed = _within(None if new.public else new.projects, reserved_for, directory)
    if allowed is None or (is_granted_by_others and not (existing or new.public or new.projects)):
        return
    # Of a flavor that stays in service, apply leaves only the grants that its entry gives.
    keeps_only_declared = not (pair.is_rename or owner.retired) and owner.manage_projects
    live = existing.flavors.get(old.name) if existing and not keeps_only_declared else None
    # An old name is taken to have had the classes of its new one.
    users = _within(_projects_with_access(pair, live, directory), _reservation(catalog, owner), directory)
    if users is None:
        why = "on hosts that are reserved for some" if new.public else "private"
        fix = f"open {new.name} to every project, or ignore this rule if the others are to lose the flavor"
        if not (live and live.public) and "public" not in owner.fields:
            fix = f"open {new.name} to every project. If {old.name} was private, give it its projects or public: false"
        message = f"{pair.old_in_words} was for every project, and {pair.new_in_words} is {why}"
        yield pair.finding(SUCCESSOR_ACCESS, message, fix, is_error=True)
        return

    def shut_out(projects: Collection[str], claim: str, is_error: bool) -> Finding:
        names = listing(map(directory.label, projects))
        has_grants = all(may_use(new, project) for project in projects)
        fix = f"open the class of {new.name} to {names}" if has_grants else f"grant {new.name} to {names}"
        message = f"{names} {claim} {pair.old_in_words}, and cannot use {pair.new_in_words}"
        return pair.finding(SUCCESSOR_ACCESS, message, f"{fix}, or ignore this rule if that access is to end", is_error)

    # The grants of a deleted project stay in Nova, and an unknown name has a finding of its own.
    known = existing.projects.keys() if existing else users
    granted_to = successor.projects if successor else ()
    # The catalog itself says that their access is to end, and an error would stop the very apply that ends it.
    last_days = (directory.last_days(refs) for refs in (granted_to, reserved_for))
    ended = {project for days in last_days for project, day in days.items() if dates.has_passed(day)}
    if projects := users.intersection(known) - allowed - ended:
        entries = (*owner.projects_unless_retired, *granted_to, *reserved_for)
        if existing or all(entry.label == entry.name and not entry.domain for entry in entries):
            # A rule takes other projects with no change to the catalog, which must not stop every apply.
            named = directory.ids(ref for ref in owner.projects_unless_retired if not directory.is_rule(ref))
            was_public = owner.public_unless_retired or (live and live.public)
            is_by_rule = not was_public and projects.isdisjoint(named.union(live.projects if live else ()))
            claim = f"{'matches' if len(projects) == 1 else 'match'} a rule of" if is_by_rule else "had access to"
            yield shut_out(projects, claim, not (is_granted_by_others or is_by_rule))
        else:  # Entries that are written differently, such as a name and a glob, may take the same project.
            message = f"only a cloud tells whether {listing(projects)} can use {pair.new_in_words}"
            yield pair.finding(SUCCESSOR_ACCESS, message, "lint with --snapshot", is_error=False)
    if projects := frozenset(running).intersection(known) - (users - ended) - allowed:
        yield shut_out(projects, f"still {'has' if len(projects) == 1 else 'have'} servers of", is_error=False)


def _projects_with_access(pair: _Succession, live: Flavor | None, directory: ProjectDirectory) -> _Projects:
    """Whom the old flavor's entry is written for, together with those who can use it in the cloud."""
    if (live and live.public) or (pair.owner.public_unless_retired and not pair.is_rename):
        return None
    declared = directory.ids(() if pair.is_rename else pair.owner.projects_unless_retired)
    return declared.union(live.projects if live else ())


def _reservation(catalog: Catalog, declared: DeclaredFlavor | None) -> list[ProjectRef]:
    """The projects that the flavor's classes are reserved for. There are none if one class is open to all."""
    classes = (catalog.node_classes[name] for name in (declared.node_classes if declared else ()))
    reservations = [catalog.aggregates[each.aggregate].projects for each in classes]
    return [project for each in reservations for project in each] if all(reservations) else []


def _within(projects: _Projects, reservation: list[ProjectRef], directory: ProjectDirectory) -> _Projects:
    if not reservation:
        return projects
    return directory.ids(reservation) if projects is None else directory.ids(reservation) & projects


def _resize(pair: _Succession) -> Iterator[Finding]:
    old, new, _ = pair
    server = Server("", "", "", old)
    refusal = resize_refusal(server, new)
    if obstacle := refusal or resize_obstacle(server, new):
        fix = "ignore this rule if those servers are to stay as they are, or to be rebuilt" if pair.is_rename else None
        if not resize_obstacle(Server("", "", "", old, volume_backed=True), new):
            fix = f"give {new.name} a disk of {old.disk}GiB or more, or ignore this rule if all boot from volumes"
        verb = "cannot" if refusal else "should not"
        servers = f"the servers of {pair.old_in_words}" if pair.is_rename else "its servers"
        message = f"{servers} {verb} be resized to {pair.new_in_words}: {obstacle}"
        yield pair.finding(SUCCESSOR_RESIZE, message, fix, bool(refusal))
