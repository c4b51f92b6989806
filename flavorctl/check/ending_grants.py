"""Warn of the grants that are about to end. This is no part of lint, whose warnings should not come with the date."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from flavorctl.catalog import dates
from flavorctl.catalog.declared import Catalog, Declared, ProjectRef
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.findings import Finding, Location, finding
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.rules.references import GRANT_ENDING

WARNING_DAYS = 14


def check(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    """Yield one finding for each entry that ends, unless other entries keep all of its projects for longer."""
    directory, today = ProjectDirectory(cloud.projects), dates.today()
    last_days: dict[tuple[ProjectRef, ...], dict[str, date]] = {}
    losing: dict[tuple[ProjectRef, tuple[ProjectRef, ...]], frozenset[str]] = {}
    endings: dict[tuple[ProjectRef, Location | None], dict[frozenset[str], list[Declared]]] = defaultdict(dict)
    for owner in _owners(catalog):
        for ref in owner.projects:
            if ref.until is None or not 0 <= (ref.until - today).days <= WARNING_DAYS:
                continue
            if owner.projects not in last_days:
                last_days[owner.projects] = directory.last_days(owner.projects)
            if (ref, owner.projects) not in losing:
                losing[ref, owner.projects] = _losing(ref, last_days[owner.projects], cloud, directory)
            if projects := losing[ref, owner.projects]:
                endings[ref, ref.location].setdefault(projects, []).append(owner)
    for (ref, location), owners_by_projects in endings.items():
        who = listing(map(directory.label, frozenset[str]().union(*owners_by_projects)))
        what = _objects(catalog, [owner for owners in owners_by_projects.values() for owner in owners])
        days = ((ref.until or today) - today).days
        when = f"in {count(days, 'day')}" if days else "today"
        message = f"the last day on which {who} may use {what} is {ref.until}, which is {when}"
        yield finding(GRANT_ENDING, location or catalog.locate(), message)


def _owners(catalog: Catalog) -> Iterator[Declared]:
    """The flavors and node classes whose projects apply sets, less those that ignore the rule."""
    flavors = (declared for declared in catalog.flavors.values() if declared.manage_projects)
    if GRANT_ENDING.id not in catalog.policy.ignore:
        yield from (owner for owner in (*catalog.aggregates.values(), *flavors) if GRANT_ENDING.id not in owner.ignore)


def _losing(ref: ProjectRef, last_days: dict[str, date], cloud: Cloud, directory: ProjectDirectory) -> frozenset[str]:
    """The projects whose access ends with the entry. Where tags are unknown, the rule's label stands for them."""
    if ref.tag is not None and directory.lacks_tags:
        return frozenset({ref.label})
    return frozenset(
        each for each in directory.taken_by(ref) if last_days.get(each) == ref.until and each in cloud.projects
    )


def _objects(catalog: Catalog, owners: list[Declared]) -> str:
    classes = [str(catalog.aggregates[each.name].node_class) for each in owners if each.kind == "aggregate"]
    flavors = [each.name for each in owners if each.kind == "flavor"]
    kinds = (("node class", "node classes", classes), ("flavor", "flavors", flavors))
    return " and ".join(f"the {many if names[1:] else one} {listing(names, 3)}" for one, many, names in kinds if names)
