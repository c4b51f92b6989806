"""What a plan changes: the state of each object before and after, with one class for each kind of object."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct, field, to_builtins

Kind = Literal["trait", "aggregate", "provider", "flavor", "registered_limit", "quota", "limit"]
Action = Literal["create", "update", "replace", "delete"]
PlacementFaults = Mapping[str, Literal["missing", "extra"]]
"""The hosts that a Placement aggregate lacks, or has in excess, compared with Nova's aggregate."""


class FlavorState(Struct, frozen=True):
    id: str | None
    vcpus: int
    ram: int
    disk: int
    ephemeral: int
    swap: int
    public: bool
    description: str | None
    extra_specs: Mapping[str, str]
    projects: tuple[str, ...]


class AggregateState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    availability_zone: str | None
    metadata: Mapping[str, str]
    hosts: tuple[str, ...] | None = None
    """None if another tool manages the members."""
    placement_faults: PlacementFaults = field(name="placement_copy")


class TraitState(Struct, frozen=True):
    """A trait has nothing but its name."""


class RegisteredLimitState(Struct, frozen=True):
    default: int


State = FlavorState | AggregateState | TraitState | RegisteredLimitState | Mapping[str, bool] | Mapping[str, int | None]


class DriftedField(Struct, frozen=True):
    """Names one of a change's differences."""

    field: str
    key: str | None


class Drift(Struct, frozen=True):
    """The part of a change that puts back what an earlier apply left, and what has been changed in the cloud since."""

    since: str
    """When that apply started, in ISO 8601."""
    partial: bool
    """The change has other differences too, which are not known to be drift."""
    differences: tuple[DriftedField, ...]


class _Change(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """Each subclass adds `before` and `after`. The state of an object that does not exist is None."""

    kind: ClassVar[Kind]
    action: Action
    name: str
    servers: int | None = None
    """How many servers keep the flavor's old definition, or run on the aggregate's hosts, where that matters."""
    notes: tuple[str, ...] = ()
    drift: Drift | None = None
    """None if the change comes from the catalog, or if no record tells."""


class FlavorChange(_Change, frozen=True, kw_only=True, tag="flavor"):
    kind = "flavor"
    before: FlavorState | None = None
    after: FlavorState | None = None


class AggregateChange(_Change, frozen=True, kw_only=True, tag="aggregate"):
    kind = "aggregate"
    before: AggregateState | None = None
    after: AggregateState | None = None


class TraitChange(_Change, frozen=True, kw_only=True, tag="trait"):
    """A trait is only ever created."""

    kind = "trait"
    before: None = None
    after: TraitState


class ProviderChange(_Change, frozen=True, kw_only=True, tag="provider"):
    """The states say whether the root provider has each trait that changes. They leave out its other traits."""

    kind = "provider"
    before: Mapping[str, bool]
    after: Mapping[str, bool]


class RegisteredLimitChange(_Change, frozen=True, kw_only=True, tag="registered_limit"):
    """A registered limit is only ever created. `name` is the resource."""

    kind = "registered_limit"
    before: None = None
    after: RegisteredLimitState


class QuotaChange(_Change, frozen=True, kw_only=True, tag="quota"):
    """The states hold those of a project's quotas in Nova that change. `name` is the project's id."""

    kind = "quota"
    before: Mapping[str, int | None]
    after: Mapping[str, int]


class LimitChange(_Change, frozen=True, kw_only=True, tag="limit"):
    """The states hold those of a project's limits in Keystone that change. None means that it has no limit there."""

    kind = "limit"
    before: Mapping[str, int | None]
    after: Mapping[str, int | None]


Change = (
    FlavorChange | AggregateChange | TraitChange | ProviderChange | RegisteredLimitChange | QuotaChange | LimitChange
)


def change_json(change: Change) -> dict[str, Any]:
    fields = to_builtins(change)
    return {key: fields[key] for key in ("action", "kind", "name", "before", "after", "servers", "notes", "drift")}


class Difference(NamedTuple):
    """One line of a diff. `field` has its name in JSON. `key` is a mapping's key or a list's member, or else None."""

    field: str
    key: str | None
    old: str | int | None
    new: str | int | None


def changed_keys(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    """The keys whose values differ, each with its new value. That is None for a key that is removed."""
    return {key: after.get(key) for key in sorted({*before, *after}) if before.get(key) != after.get(key)}


def differences(before: State | None, after: State | None) -> Iterator[Difference]:
    """A list's member shows as True on the side that has it."""
    old_fields, new_fields = to_builtins(before) or {}, to_builtins(after) or {}
    for name in {**old_fields, **new_fields}:
        old, new = old_fields.get(name), new_fields.get(name)
        if old == new:
            continue
        if isinstance(old, tuple) or isinstance(new, tuple):
            old, new = dict.fromkeys(old or (), True), dict.fromkeys(new or (), True)
        if isinstance(old, dict) or isinstance(new, dict):
            old, new = old or {}, new or {}
            changed = (key for key in sorted({*old, *new}) if old.get(key) != new.get(key))
            yield from (Difference(name, key, old.get(key), new.get(key)) for key in changed)
        else:
            yield Difference(name, None, old, new)
