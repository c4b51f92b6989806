"""A plan as sorted, serialisable data. Apply and every report read the same changes and steps.

The names of the fields here are keys in saved plans and in `--format json`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Any

from flavorctl.model import Flavor
from flavorctl.plan import changes, steps
from flavorctl.plan.changes import Action, Kind
from flavorctl.plan.declarations import Declarations

EVERY_PROJECT = "*"

# The untyped view of steps and changes, until its last users have moved to plan.steps and plan.changes.
State = Mapping[str, Any]
if TYPE_CHECKING:
    TypedStep = Any
    TypedChange = Any

    @dataclass(frozen=True)
    class Step:
        op: str
        kind: Kind
        name: str
        target: str | None = None
        values: Mapping[str, str | None] = field(default_factory=dict)
        limits: Mapping[str, int] = field(default_factory=dict)
        flavor: Flavor | None = None
        host: str | None = None
        locks: frozenset[tuple[str, str]] = frozenset()

    @dataclass(frozen=True)
    class Change:
        action: Action
        kind: Kind
        name: str
        before: State | None = None
        after: State | None = None
        servers: int | None = None
        notes: tuple[str, ...] = ()

    def differences(before: Any, after: Any) -> Iterator[Any]: ...

else:
    import msgspec

    TypedStep, TypedChange, Change, differences = steps.Step, changes.Change, changes.Change, changes.differences

    class Step:
        def __new__(cls, op, kind, name, target=None, values=None):
            return msgspec.convert({"op": op, "name": name, "target": target, "values": values}, steps.Step)

    for _class in (*steps.Step.__args__, *changes.Change.__args__):
        _class.__dataclass_fields__ = {
            each.name: each for each in fields(make_dataclass("_", _class.__struct_fields__))
        }
    for _name in ("target", "values", "limits", "flavor"):
        setattr(steps._Step, _name, property(lambda step, name=_name: steps.step_json(step)[name]))
    steps._Step.host = None
    for _class in (changes.FlavorState, changes.AggregateState, changes.TraitState, changes.RegisteredLimitState):
        _class.__getitem__ = lambda state, key: getattr(state, key)
        _class.get = lambda state, key, default=None: msgspec.to_builtins(state).get(key, default)


@dataclass(frozen=True, slots=True)
class Effect:
    """What a plan does to the hosts that one flavor can land on."""

    flavor: str
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    hosts_before: int | None = None
    """None for a flavor that is created."""
    hosts_after: int | None = None
    """None for a flavor that is pruned or retired."""
    undecided: tuple[str, ...] = ()
    """Hosts for which the model cannot tell whether they are gained or lost."""
    opened: tuple[str, ...] = ()
    """Hosts that the flavor reached before for some projects, and now reaches for others too."""
    opened_to: tuple[str, ...] = ()
    """The ids of those other projects, or only EVERY_PROJECT."""


@dataclass(frozen=True, slots=True)
class Guard:
    """A reason for apply to refuse, unless `flag` is given."""

    flag: str
    message: str
    cure: str | None = None
    """A way to avoid the refusal without the flag."""


@dataclass(frozen=True, slots=True)
class Plan:
    auth_url: str
    region: str
    release: str
    changes: tuple[TypedChange, ...] = ()
    stages: tuple[tuple[TypedStep, ...], ...] = ()
    """A stage starts when the one before has ended. Within it, steps that share a lock keep their order."""
    placement: tuple[Effect, ...] = ()
    guards: tuple[Guard, ...] = ()
    allowed: frozenset[str] = frozenset()
    """The guards' flags that were given when the plan was made."""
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

    @property
    def steps(self) -> list[TypedStep]:
        return [step for stage in self.stages for step in stage]

    def touched(self, kind: Kind) -> set[str]:
        """The names of the objects of that kind that the plan changes."""
        return {change.name for change in self.changes if change.kind == kind}
