"""Remove the mappings, profiles and sections that a stage has emptied.

This only shortens the files. So where an alias or a merge key makes a removal unsafe, the empty entry stays.
"""

from collections.abc import Callable, Iterable, Iterator

from flavorctl.catalog import overrides
from flavorctl.catalog.declared import Layer
from flavorctl.catalog.editing import Edit, Remove
from flavorctl.catalog.editing.sections import file_sections
from flavorctl.catalog.schema import ItemPath
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.errors import RefusedError
from flavorctl.migrate.stage import Note, StageProgress


def without_emptied_section(progress: StageProgress, start: StageProgress, section: str) -> StageProgress:
    edits = []
    for path in (path for path, text in progress.draft.texts.items() if text != start.draft.texts[path]):
        item = file_sections(progress.draft, path).get(section)
        if item and not item.value and file_sections(start.draft, path)[section].value:
            edits.append(Remove(item.key_location))
    return _if_safe(progress, edits, lambda path: path == (section,))


def without_emptied_specs(progress: StageProgress, start: StageProgress) -> StageProgress:
    """Remove each `extra_specs` that is empty now, and each profile that had nothing else."""
    emptied = {
        new
        for name, declared in progress.catalog.flavors.items()
        for old, new in zip(start.catalog.flavors[name].layers, declared.layers, strict=True)
        if old.item.entries("extra_specs") and not new.item.entries("extra_specs")
    }
    profiles = {layer.name for layer in emptied if layer.kind == "profile" and len(layer.item.entries()) == 1}
    edits = [
        Remove(layer.item.entries()["extra_specs"].key_location) for layer in emptied if _is_editable(progress, layer)
    ]
    return _without_profiles(_if_safe(progress, edits, lambda _: False), profiles)


def _is_editable(progress: StageProgress, layer: Layer) -> bool:
    return not progress.why_not_editable(layer.item.entries()["extra_specs"])


def _without_profiles(progress: StageProgress, names: set[str]) -> StageProgress:
    catalog = progress.catalog
    profiles = catalog.tree.entries("profiles")
    users = {layer.item for each in catalog.flavors.values() for layer in each.layers if layer.item.texts("profiles")}
    names = {name for name in names if progress.is_own(profiles[name])}
    names -= overrides.by_name(catalog.tree, "profiles", profiles, ValueReader()).keys()
    names -= {name for item in users if not progress.is_own(item) for name in item.texts("profiles")}

    def edits() -> Iterator[Edit]:
        yield from (Remove(profiles[name].key_location) for name in names)
        for item in users:
            going = [element for element in item.elements("profiles") if element.value in names]
            if len(going) == len(item.elements("profiles")):
                yield Remove(item.entries()["profiles"].key_location)
            else:
                yield from (Remove(element.location, element=True) for element in going)

    edited = _if_safe(
        progress, edits(), lambda path: "profiles" in path[2:] or (path[0] == "profiles" and path[1] in names)
    )
    if edited is progress:
        return progress
    notes = (Note("profile", name, "remove, as nothing is left in it") for name in sorted(names))
    return without_emptied_section(edited, progress, "profiles").with_notes(notes)


def _if_safe(progress: StageProgress, edits: Iterable[Edit], may_change: Callable[[ItemPath], bool]) -> StageProgress:
    try:
        return progress.edit(edits, may_change)
    except RefusedError:
        return progress
