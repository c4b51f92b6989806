"""A plan as sorted, serialisable data. Apply and every report consume the same changes and steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from flavorctl.model import Flavor
from flavorctl.plan.declarations import Declarations

Kind = Literal["trait", "aggregate", "provider", "flavor", "registered_limit", "quota", "limit"]
Action = Literal["create", "update", "replace", "delete"]
State = Mapping[str, Any]
"""What a plan compares of one object, as JSON data: texts, numbers, sorted lists and flat mappings."""

EVERY_PROJECT = "*"

Op = Literal[
    "create_trait",  # name: the trait
    "create_aggregate",  # target: its zone, if any
    "set_metadata",  # values, where None deletes a key; the zone is the key availability_zone
    "add_host",  # target: the host; also puts each of its nodes in Placement's copy
    "remove_host",
    "join_copy",  # target: a host whose nodes Placement's copy of the aggregate lacks
    "leave_copy",
    "delete_aggregate",
    "set_traits",  # name: the root provider; target: its host; values: "" adds a trait, None removes it
    "create_flavor",  # flavor: all that it is to be, though this step writes neither specs nor grants
    "set_description",  # target: the text, or None
    "set_specs",  # values
    "unset_spec",  # target: the key
    "grant",  # target: the project's id
    "revoke",
    "delete_flavor",  # flavor: what it is to become, where its create is in a later stage
    "register_limit",  # name: the resource; limits: its default
    "set_quota",  # name: the project's id; limits: Nova's quotas
    "set_limits",  # name: the project's id; limits: Keystone's limits
]


@dataclass(frozen=True, slots=True)
class Step:
    """One write to the object that `kind` and `name` identify."""

    op: Op
    kind: Kind
    name: str
    target: str | None = None
    values: Mapping[str, str | None] = field(default_factory=dict)
    limits: Mapping[str, int] = field(default_factory=dict)
    flavor: Flavor | None = None

    @property
    def host(self) -> str | None:
        return self.target if self.op in ("add_host", "remove_host", "join_copy", "leave_copy", "set_traits") else None

    @property
    def locks(self) -> frozenset[tuple[str, str]]:
        """What no other step may write meanwhile: one writer per flavor, per aggregate and per host."""
        return frozenset({(self.kind, self.name), *([("host", self.host)] if self.host else [])})

    def __str__(self) -> str:
        detail = self.target if self.op != "set_traits" and self.target else ", ".join([*self.values, *self.limits])
        return f"{self.kind} {self.name}: {self.op.replace('_', ' ')} {detail}".rstrip()


class Difference(NamedTuple):
    """One line of a diff. `key` is a mapping's key or a list's member, and None for a plain field."""

    field: str
    key: str | None
    old: Any
    new: Any


def differences(before: State | None, after: State | None) -> Iterator[Difference]:
    """A list's member shows as True on the side that has it."""
    before, after = before or {}, after or {}
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if isinstance(old or new, list):
            old, new = dict.fromkeys(old or (), True), dict.fromkeys(new or (), True)
        if isinstance(old or new, dict):
            old, new = old or {}, new or {}
            yield from (
                Difference(name, k, old.get(k), new.get(k)) for k in sorted({*old, *new}) if old.get(k) != new.get(k)
            )
        elif not isinstance(old, list | dict) and not isinstance(new, list | dict):
            yield Difference(name, None, old, new)


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    kind: Kind
    name: str
    before: State | None = None
    after: State | None = None
    servers: int | None = None
    """How many servers keep the flavor's old definition, or run on the aggregate's hosts, where that matters."""
    notes: tuple[str, ...] = ()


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
    """Hosts that it reached before for some projects, and now reaches for others too."""
    opened_to: tuple[str, ...] = ()
    """The ids of those other projects, or only EVERY_PROJECT."""


@dataclass(frozen=True, slots=True)
class Guard:
    """A reason for apply to refuse, unless `flag` is given."""

    flag: str
    message: str
    cure: str | None = None
    """Another way out than the flag."""


@dataclass(frozen=True, slots=True)
class Plan:
    auth_url: str
    region: str
    release: str
    changes: tuple[Change, ...] = ()
    stages: tuple[tuple[Step, ...], ...] = ()
    """A stage starts when the one before has ended. Within it, steps that share a lock keep their order."""
    placement: tuple[Effect, ...] = ()
    guards: tuple[Guard, ...] = ()
    allowed: frozenset[str] = frozenset()
    """The guards' flags that were given when the plan was made."""
    notes: tuple[str, ...] = ()
    """What holds for the whole plan, such as a check that could not run."""
    unmanaged: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The flavors and aggregates that the catalog does not own, and that stay."""
    unmanaged_keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The catalog's patterns for extra_specs and metadata, which others may change meanwhile."""
    project_names: Mapping[str, str] = field(default_factory=dict)
    """For the project ids in the changes."""
    settled_replaces: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The flavors and aggregates whose unfinished replace this plan finishes or prunes."""
    catalog: str = ""
    """The path of the root file, for the plan's title."""
    declarations: Declarations | None = None
    """None in a saved plan of version 1."""
    outside_flavors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each reserved class, the flavors that reach it although neither the catalog nor `unmanaged` names them."""

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage]

    def touched(self, kind: Kind) -> set[str]:
        return {change.name for change in self.changes if change.kind == kind}
