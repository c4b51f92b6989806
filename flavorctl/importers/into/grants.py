"""Name a set of projects with a catalog's own access lists, and in the spelling that it has for them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flavorctl.catalog.declared import Catalog, Origin
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.importers.adopt.entries import ProjectSpelling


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
    kept = {project: each.data() for each in listed if (project := directory.id_of(reader.project(each))) in ids}
    rest = ids.difference(kept, *(members[name] for name in lists))
    if rest and (exact := next((name for name in members if members[name] == rest), None)):
        lists, rest = [*lists, exact], frozenset()
    fields = {"access_lists": tuple(lists), "projects": (*kept.values(), *spelling.of_all(rest))}
    return {name: value for name, value in fields.items() if not value or list(value) != entry.get(name)}
