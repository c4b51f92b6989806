"""A stage of a migration while it is being worked out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing.draft import Draft, file_of
from flavorctl.catalog.editing.edits import Edit
from flavorctl.catalog.editing.meaning import describe, differences, meaning
from flavorctl.catalog.schema import ItemPath
from flavorctl.errors import RefusedError

Stage = Literal["expand", "contract"]


class Note(NamedTuple):
    """What a stage does to an object, or why it leaves it alone."""

    kind: Literal["flavor", "profile", "aggregate", "node class", "setting"]
    name: str
    message: str


@dataclass(frozen=True)
class Work:
    draft: Draft
    catalog: Catalog
    """As the draft has it."""
    closed: Mapping[Path, str] = field(default_factory=dict)
    """Shared files that are not to be edited, each with the reason."""
    changes: tuple[Note, ...] = ()
    left: tuple[Note, ...] = ()

    def closed_to(self, item: Item) -> str | None:
        """Why the file of this item is not to be edited."""
        return self.closed.get(file_of(item.location)) if self.closed else None

    def edit(self, edits: Iterable[Edit], is_meant: Callable[[ItemPath], bool]) -> "Work":
        """`is_meant` tells which paths may change, and the caller checks their new values. Nothing else may."""
        if not (edits := list(edits)):
            return self
        draft = self.draft.edit(edits)
        catalog = draft.load(self.catalog.root, self.catalog.release)
        if broken := next(iter(catalog.findings), None):
            message = f"the edit would break {broken.location.file}: {broken.message}"
            raise RefusedError(message, "write out the alias or merge key concerned, and try again")
        if others := [path for path in differences(meaning(self.catalog), meaning(catalog)) if not is_meant(path)]:
            raise entangled(describe(others[0]))
        return replace(self, draft=draft, catalog=catalog)

    def noting(self, changes: Iterable[Note] = (), left: Iterable[Note] = ()) -> "Work":
        return replace(self, changes=(*self.changes, *changes), left=(*self.left, *left))


def entangled(what: str) -> RefusedError:
    return RefusedError(
        f"the edit would also change {what}, through a YAML alias or merge key",
        "write those lines out in full, and try again",
    )
