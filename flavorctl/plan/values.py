"""A plan as sorted, serialisable data. Apply and every report read the same changes and steps.

The names of the fields here are keys in saved plans and in `--format json`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from flavorctl.plan.changes import Change, Kind
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.people.values import People
from flavorctl.plan.steps import Step

EVERY_PROJECT = "*"


@dataclass(frozen=True, slots=True)
class Effect:
    """What a plan does to the hosts that one flavor can land on."""

    flavor: str
    gained: tuple[str, ...] = ()
    """Hosts that something rejected before, and that are known to take the flavor after."""
    lost: tuple[str, ...] = ()
    """Hosts that nothing known rejected before, and that something rejects after."""
    hosts_before: int | None = None
    """None for a flavor that is created."""
    hosts_after: int | None = None
    """None for a flavor that is pruned or retired."""
    undecided: tuple[str, ...] = ()
    """Hosts for which the model cannot tell whether they are gained or lost, for lack of hardware or a setting."""
    opened: tuple[str, ...] = ()
    """Hosts that the flavor reached before for some projects, and now reaches for others too."""
    opened_to: tuple[str, ...] = ()
    """The ids of those other projects, or only EVERY_PROJECT."""
    out_of_service: tuple[str, ...] = ()
    """For a new flavor that gains no host, the hosts that would take it if they were not disabled or down."""


class Approval(msgspec.Struct, frozen=True, omit_defaults=True):
    """Permission for one guarded change to one object. The fields are those of an entry under `approvals`."""

    allow: str
    """The guard's flag, without --allow-."""
    object: str
    change: str
    """A digest of what is approved."""
    reason: str | None = None


class Guard(msgspec.Struct, frozen=True):
    """A reason for apply to refuse, unless `flag` is given or the catalog has all of its approvals."""

    flag: str
    message: str
    fix: str | None = msgspec.field(default=None, name="cure")
    """A way to avoid the refusal without the flag."""
    flavors: tuple[str, ...] = ()
    """The flavors that would lose their last host, reach reserved ones, have a gap, or be pruned while in use.

    Where lint has an error for the same fault, the flag waives it for these.
    """
    approvals: tuple[Approval, ...] = ()
    """Those that it needs, and that the catalog lacks. An undo's guards have none, as it reads no catalog."""
    approved: tuple[Approval, ...] = ()
    """Those that it needs, and that the catalog has."""
    hosts: tuple[str, ...] = ()
    """The hosts whose reservation would end."""

    @property
    def is_approved(self) -> bool:
        return bool(self.approved) and not self.approvals


@dataclass(frozen=True, slots=True)
class UndoneApply:
    """The apply that a plan undoes."""

    record: str
    """The path of its record."""
    is_redo: bool = False
    """That apply had itself taken a catalog's change back, so this plan makes the change again."""
    settings_presumed: bool = False
    """The plan's declarations were inferred from a cloud, and do not go back to a catalog."""


@dataclass(frozen=True, slots=True)
class Plan:
    auth_url: str
    region: str
    release: str
    changes: tuple[Change, ...] = ()
    stages: tuple[tuple[Step, ...], ...] = ()
    """A stage starts when the one before has ended. Within it, steps that share a lock keep their order."""
    placement: tuple[Effect, ...] = ()
    people: People = field(default_factory=People, compare=False)
    """It follows from the changes and the cloud, so a saved plan leaves it out."""
    guards: tuple[Guard, ...] = ()
    allowed: frozenset[str] = frozenset()
    """The guards' flags that were given when the plan was made."""
    approvals: tuple[Approval, ...] = ()
    """The catalog's approvals, for when the plan is judged again."""
    notes: tuple[str, ...] = ()
    """Remarks on the whole plan, such as a check that could not run."""
    unmanaged: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The flavors and aggregates that the catalog does not own, and that stay."""
    unmanaged_keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The catalog's patterns for extra_specs and metadata, which others may change meanwhile."""
    project_names: Mapping[str, str] = field(default_factory=dict)
    """The name for each project id in the changes."""
    settled_replaces: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The flavors and aggregates whose unfinished replace this plan finishes or prunes."""
    catalog: str = ""
    """The path of the root file, for the plan's title."""
    declarations: Declarations | None = None
    """None in a saved plan of version 1."""
    outside_flavors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each reserved class, the flavors that reach it although neither the catalog nor `unmanaged` names them."""
    undoes: UndoneApply | None = None
    valid_until: str | None = None
    """The first `until` day among the grants that the plan makes, as YYYY-MM-DD. After it, apply refuses the plan."""

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage]

    def touched(self, kind: Kind) -> set[str]:
        """The names of the objects of that kind that the plan changes."""
        return {change.name for change in self.changes if change.kind == kind}
