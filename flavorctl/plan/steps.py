"""The writes that a plan is made of, with one class for each kind of write.

Saved plans and apply records hold every step in one flat form, with the keys that `step_json` lists. Each class says
under which of those keys its fields are stored, so msgspec can read a step back as the right class.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from msgspec import Struct, field, to_builtins

from flavorctl.model import Flavor
from flavorctl.plan.changes import Kind, RegisteredLimitState


class _Step(Struct, frozen=True, tag_field="op"):
    """One write to the object that `kind` and `name` identify."""

    kind: ClassVar[Kind]
    name: str

    @property
    def op(self) -> str:
        """The name of the write in JSON."""
        return str(self.__struct_config__.tag)

    @property
    def locks(self) -> frozenset[tuple[str, str]]:
        """The objects that no other step may write meanwhile. Each flavor, aggregate and host has one writer."""
        host = host_of(self)
        return frozenset({(self.kind, self.name), *([("host", host)] if host else [])})

    def __str__(self) -> str:
        stored = step_json(self)
        detail = ", ".join([*stored["values"], *stored["limits"]]) or stored["target"] or ""
        return f"{self.kind} {self.name}: {self.op.replace('_', ' ')} {detail}".rstrip()


class CreateTrait(_Step, frozen=True, tag="create_trait"):
    kind = "trait"


class SetTraits(_Step, frozen=True, tag="set_traits"):
    """`name` is the root provider of one of the host's nodes."""

    kind = "provider"
    host: str = field(name="target")
    values: Mapping[str, Literal[""] | None]
    """An empty string adds the trait, and None removes it."""


class CreateAggregate(_Step, frozen=True, tag="create_aggregate"):
    kind = "aggregate"
    zone: str | None = field(default=None, name="target")


class SetMetadata(_Step, frozen=True, tag="set_metadata"):
    kind = "aggregate"
    values: Mapping[str, str | None]
    """None deletes a key. The zone has the key availability_zone."""


class AddHost(_Step, frozen=True, tag="add_host"):
    """Adds the host to Nova's aggregate, and each of its nodes to the Placement aggregate."""

    kind = "aggregate"
    host: str = field(name="target")


class RemoveHost(_Step, frozen=True, tag="remove_host"):
    """Removes the host from Nova's aggregate, and each of its nodes from the Placement aggregate."""

    kind = "aggregate"
    host: str = field(name="target")


class JoinPlacementAggregate(_Step, frozen=True, tag="join_copy"):
    """Repairs a Placement aggregate that lacks the nodes of a host in Nova's aggregate."""

    kind = "aggregate"
    host: str = field(name="target")

    def __str__(self) -> str:
        return f"aggregate {self.name}: add host {self.host} in Placement"


class LeavePlacementAggregate(_Step, frozen=True, tag="leave_copy"):
    """Repairs a Placement aggregate that has the nodes of a host outside Nova's aggregate."""

    kind = "aggregate"
    host: str = field(name="target")

    def __str__(self) -> str:
        return f"aggregate {self.name}: remove host {self.host} in Placement"


class DeleteAggregate(_Step, frozen=True, tag="delete_aggregate"):
    kind = "aggregate"


class CreateFlavor(_Step, frozen=True, tag="create_flavor"):
    kind = "flavor"
    flavor: Flavor
    """The complete flavor, although later steps write its extra specs and grants."""


class SetDescription(_Step, frozen=True, tag="set_description"):
    kind = "flavor"
    description: str | None = field(default=None, name="target")


class SetSpecs(_Step, frozen=True, tag="set_specs"):
    kind = "flavor"
    values: Mapping[str, str]


class UnsetSpec(_Step, frozen=True, tag="unset_spec"):
    kind = "flavor"
    key: str = field(name="target")


class Grant(_Step, frozen=True, tag="grant"):
    kind = "flavor"
    project_id: str = field(name="target")


class Revoke(_Step, frozen=True, tag="revoke"):
    kind = "flavor"
    project_id: str = field(name="target")


class DeleteFlavor(_Step, frozen=True, tag="delete_flavor"):
    kind = "flavor"
    flavor: Flavor | None = None
    """The flavor that replaces this one, if a later stage creates it."""


class RegisterLimit(_Step, frozen=True, tag="register_limit"):
    """Registers a default limit in Keystone. `name` is the resource."""

    kind = "registered_limit"
    limit: RegisteredLimitState = field(name="limits")


class SetQuota(_Step, frozen=True, tag="set_quota"):
    """Sets quotas in Nova. `name` is the project's id."""

    kind = "quota"
    limits: Mapping[str, int]


class SetLimits(_Step, frozen=True, tag="set_limits"):
    """Sets limits in Keystone. `name` is the project's id."""

    kind = "limit"
    limits: Mapping[str, int | None]
    """None deletes the project's limit, so that the registered one applies."""


MembershipStep = AddHost | RemoveHost | JoinPlacementAggregate | LeavePlacementAggregate
HostStep = MembershipStep | SetTraits
AggregateStep = CreateAggregate | SetMetadata | MembershipStep | DeleteAggregate
FlavorStep = CreateFlavor | SetDescription | SetSpecs | UnsetSpec | Grant | Revoke | DeleteFlavor
LimitStep = RegisterLimit | SetQuota | SetLimits
Step = CreateTrait | SetTraits | AggregateStep | FlavorStep | LimitStep


def host_of(step: _Step) -> str | None:
    """The host that the step writes to, if it writes to one."""
    return step.host if isinstance(step, HostStep) else None


def step_json(step: _Step) -> dict[str, Any]:
    """Every step has every key, whether or not its class has a field for it."""
    fields: dict[str, Any] = {"op": step.op, "kind": step.kind, "name": step.name}
    fields |= {"target": None, "values": {}, "limits": {}, **to_builtins(step)}
    # The flavor is left for `stored.json_default`, because msgspec would not sort its projects.
    flavor = step.flavor if isinstance(step, CreateFlavor | DeleteFlavor) else None
    return fields | {"flavor": flavor}
