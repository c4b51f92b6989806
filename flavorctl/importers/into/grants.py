"""Name a set of projects with a catalog's own access lists, and in the spelling that it has for them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flavorctl.catalog import dates
from flavorctl.catalog.declared import Catalog, Declared, Origin
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.errors import RefusedError
from flavorctl.importers.adopt.entries import ProjectSpelling
from flavorctl.phrases import listing


def refuse_losing_rules(ids: frozenset[str], declared: Declared, spelling: ProjectSpelling) -> None:
    """Refuse to follow the cloud where names would replace a rule, or where a grant that has ended would last."""
    directory = spelling.directory
    for rule in filter(directory.is_rule, declared.projects):
        if lacking := directory.ids([rule]) - ids:
            message = (
                f"its rule {rule.label} takes {listing(map(directory.label, lacking))}, which the cloud leaves out"
            )
            raise RefusedError(message, "let apply grant it, or change the rule by hand")
    last_days = directory.last_days(declared.projects)
    if ended := [project for project in ids if dates.has_passed(last_days.get(project))]:
        message = f"the grant to {listing(map(directory.label, ended))} has ended, and the cloud still has it"
        raise RefusedError(message, "let apply revoke it, or move `until` by hand")


def grant_fields(
    ids: frozenset[str], written: Mapping[str, Origin], catalog: Catalog, spelling: ProjectSpelling
) -> dict[str, tuple[Any, ...]]:
    """Return `access_lists` and `projects`, without one that has entries and stays as it is.

    `written` has the object's fields so far. A further list is used only if it has exactly the projects that remain,
    as the object will follow its changes.
    """
    directory, reader = spelling.directory, ValueReader()
    members = {name: directory.ids(projects) for name, projects in catalog.access_lists.items()}
    entry = replace(catalog.tree, value={name: origin.item for name, origin in written.items()})
    named, listed = entry.elements("access_lists"), entry.elements("projects")
    lists = [each.value for each in named if ids and members[each.value] <= ids]
    kept = {ref: each.data() for each in listed if ids and directory.ids([ref := reader.project(each)]) <= ids}
    rest = ids.difference(directory.ids(kept), *(members[name] for name in lists))
    if rest and (exact := next((name for name in members if members[name] == rest), None)):
        lists, rest = [*lists, exact], frozenset()
    fields = {"access_lists": tuple(lists), "projects": (*kept.values(), *spelling.of_all(rest))}
    return {name: value for name, value in fields.items() if not value or list(value) != entry.get(name)}
