"""The request for one stage of a migration, and the edits and notes that are collected for it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import Draft, Edit, changed_paths, describe_path, file_of, values_by_path
from flavorctl.catalog.schema import ItemPath
from flavorctl.errors import RefusedError

Stage = Literal["expand", "contract"]
Target = Literal["traits", "classes", "renamed-keys"]


class MigrationRequest(NamedTuple):
    target: Target
    stage: Stage
    allow_new_hosts: bool = False
    """Flavors may gain hosts, as they do when the aggregate filter no longer matches a key without a namespace."""


class Note(NamedTuple):
    """What a stage does to an object, or why it leaves it alone."""

    kind: Literal["flavor", "profile", "aggregate", "node class", "setting"]
    name: str
    message: str


@dataclass(frozen=True)
class StageProgress:
    draft: Draft
    catalog: Catalog
    """The catalog with the draft's edits."""
    uneditable_files: Mapping[Path, str] = field(default_factory=dict)
    """Shared files that must not be edited, each with the reason."""
    shared_files: frozenset[Path] = frozenset()
    """The files that other catalogs may include too. Only the migration to classes looks for them beforehand."""
    changes: tuple[Note, ...] = ()
    left: tuple[Note, ...] = ()
    """What the stage leaves unchanged, and why."""

    def why_not_editable(self, item: Item) -> str | None:
        return self.uneditable_files.get(file_of(item.location)) if self.uneditable_files else None

    def is_own(self, item: Item) -> bool:
        """Whether the item is in a file that serves no other cloud."""
        is_shared = self.catalog.is_shared(item) or file_of(item.location) in self.shared_files
        return not (is_shared or self.why_not_editable(item))

    def edit(self, edits: Iterable[Edit], may_change: Callable[[ItemPath], bool]) -> "StageProgress":
        """Apply edits that may change only the paths that `may_change` accepts. The caller checks the new values."""
        edits = list(edits)
        return self.with_draft(self.draft.edit(edits), may_change) if edits else self

    def with_draft(self, draft: Draft, may_change: Callable[[ItemPath], bool]) -> "StageProgress":
        catalog = draft.load(self.catalog.root, self.catalog.release)
        if broken := next(iter(catalog.findings), None):
            message = f"the edit would break {broken.location.file}: {broken.message}"
            raise RefusedError(message, "write out the alias or merge key concerned, and try again")
        if unintended := [
            path
            for path in changed_paths(values_by_path(self.catalog), values_by_path(catalog))
            if not may_change(path)
        ]:
            raise alias_refusal(describe_path(unintended[0]))
        return replace(self, draft=draft, catalog=catalog)

    def with_notes(self, changes: Iterable[Note] = (), left: Iterable[Note] = ()) -> "StageProgress":
        return replace(self, changes=(*self.changes, *changes), left=(*self.left, *left))


def alias_refusal(what: str) -> RefusedError:
    return RefusedError(
        f"the edit would also change {what}, through a YAML alias or merge key",
        "write those lines out in full, and try again",
    )
