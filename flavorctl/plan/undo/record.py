"""Read an apply record, which report/outcome.py writes, and tell how far that apply got."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from flavorctl import stored
from flavorctl.catalog.declared import matches_any
from flavorctl.errors import InputError
from flavorctl.plan.changes import Change, FlavorChange, Kind
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.saved import inconsistent_entries
from flavorctl.plan.values import UndoneApply

RECORD_VERSION = 1

StepStatus = Literal["done", "failed", "skipped"]


class RecordedStep(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    status: StepStatus


@dataclass(frozen=True)
class RecordedApply:
    """What an undo reads of a record. The fields are its keys, and an older record lacks those from `catalog` on."""

    auth_url: str
    region: str
    started: str
    changes: tuple[Change, ...]
    steps: tuple[RecordedStep, ...] | None = None
    """None if the apply was killed, so that any of its steps may have been sent."""
    unmanaged: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    project_names: Mapping[str, str] = field(default_factory=dict)
    catalog: str = ""
    release: str = ""
    declarations: Declarations | None = None
    unmanaged_keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    new_flavor_ids: Mapping[str, str] = field(default_factory=dict)
    """The ids that the apply chose, for the flavors that its plan gave none."""
    rxtx_factors: Mapping[str, float] = field(default_factory=dict)
    """Those of the deleted flavors, where they are not the default. A change's states leave the factor out."""
    undoes: UndoneApply | None = None
    path: str = ""
    """Where the record was read from. It is not a key."""

    @cached_property
    def _statuses(self) -> dict[tuple[Kind, str], set[StepStatus]]:
        statuses: dict[tuple[Kind, str], set[StepStatus]] = {}
        for step in self.steps or ():
            statuses.setdefault((step.kind, step.name), set()).add(step.status)
        return statuses

    def statuses(self, change: Change) -> set[StepStatus]:
        """Those of the change's steps. There are none if the apply was killed."""
        return self._statuses.get((change.kind, change.name), set())

    def is_done(self, change: Change) -> bool:
        return self.statuses(change) == {"done"}

    @cached_property
    def begun(self) -> list[Change]:
        """The changes that may have reached the cloud, as even a failed step may have. New flavors have their ids."""
        return [self._with_id(change) for change in self.changes if self.statuses(change) != {"skipped"}]

    def _with_id(self, change: Change) -> Change:
        if isinstance(change, FlavorChange) and change.after and change.name in self.new_flavor_ids:
            after = msgspec.structs.replace(change.after, id=self.new_flavor_ids[change.name])
            return msgspec.structs.replace(change, after=after)
        return change

    def is_unmanaged(self, section: str, key: str, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
        """Whether a key of "extra_specs" or "metadata" is another tool's, and the apply left it as it was."""
        return before.get(key) == after.get(key) and matches_any(key, self.unmanaged_keys.get(section, ()))


def load_record(path: Path) -> RecordedApply:
    fix = "use the copy that apply kept in the state folder, or revert the catalog and apply that"
    record = stored.load(path, "record", RECORD_VERSION, RecordedApply, fix_if_damaged=fix)
    if broken := inconsistent_entries(record.changes, record.declarations):
        raise InputError(f"{path} is damaged: the entry for {broken[0]} is inconsistent", fix)
    return replace(record, path=str(path))
