"""What the model answers: where a request can land, and what each stage did to it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    # The API, before any scheduling
    "refused",  # the flavor, the image or the request is at fault
    # Prefilters
    "other-host",  # the request names another host
    "tenant",  # the project is confined to other aggregates, or the host is kept for other projects
    "zone",
    "disabled",
    "isolated",  # `subject` is a trait that the aggregate demands and the request does not require
    # Queries that Placement answers with 400, which the user sees as "No valid host"
    "unknown-trait",
    "unknown-class",  # `found` holds the classes that hosts do offer
    "no-group-policy",
    "empty-group",  # a group has traits or aggregates but no resources
    "trait-conflict",  # one trait is both required and forbidden
    # Placement
    "missing-class",  # `found` holds the classes that these hosts offer instead
    "missing-trait",
    "trait-elsewhere",  # the host has it, but on a provider that supplies nothing to the group
    "forbidden-trait",
    "amount",  # too much, or not a multiple of the step; see `largest`
    "groups",  # each part fits alone, but not all together
    # Filters
    "down",
    "missing-metadata",  # `subject` is the metadata key; `found` holds spellings of it in another case
    "metadata",  # the key is there, with the values in `found`
    "capability",
    "flavor-name",
    "image",
    "numa",
    "pci",
    "hint",
    "limit",  # a limit on servers or operations per host is zero
    "raises",  # a filter fails on these hosts, which aborts the request for all hosts
]


@dataclass(frozen=True, slots=True)
class Outcome:
    hosts: frozenset[str] = frozenset()
    """Compute services that would accept the request. One with several nodes does if any node does."""
    nodes: frozenset[str] = frozenset()
    """The accepting nodes, by the names of their root providers."""
    undecided: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Hosts that nothing known rejects, each with the reason why it cannot be judged. None of them is in `hosts`."""
    refused: str | None = None
    """Why Nova refuses the request itself, or fails on it, whatever the hosts."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """One reason for which a stage removes hosts."""

    kind: Kind
    message: str
    """A sentence that reads well after the hosts' names and a colon."""
    key: str | None = None
    """The flavor's extra spec that is responsible."""
    field: str | None = None
    """Or the flavor's field: vcpus, ram, or disk for the sum of the disks."""
    subject: str | None = None
    """The trait, resource class, metadata key, capability, alias or hint concerned."""
    wanted: str | None = None
    found: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    """The aggregates that are responsible, or that hold the values in `found`."""
    largest: int | None = None
    """The largest amount of `subject` that one of these hosts would take."""
    hosts: frozenset[str] = frozenset()
    nodes: frozenset[str] = frozenset()
    """The nodes removed. A host with several nodes may be named here and still remain."""

    @property
    def aggregate(self) -> str | None:
        return self.aggregates[0] if self.aggregates else None


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    """A prefilter's function name in Nova, "API", "Placement", or a filter's class name."""
    hosts: frozenset[str]
    """The hosts left after it, the undecided ones included."""
    rejections: tuple[Rejection, ...] = ()
    """Each node is under the first reason that removes it."""
    undecided: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The hosts that this stage cannot judge, with the reason."""
    optional: bool = False
    """The catalog does not say whether it is on. The hosts of its rejections stay, as undecided."""


@dataclass(frozen=True, slots=True)
class SchedulingTrace:
    outcome: Outcome
    stages: tuple[Stage, ...]
    """In Nova's order. A prefilter or optional filter that has nothing to do with the request is left out."""
    hosts: frozenset[str] = frozenset()
    """Every host, before the first stage."""

    @property
    def rejections(self) -> tuple[Rejection, ...]:
        """Those of the stages that are known to be on."""
        return tuple(rejection for stage in self.stages if not stage.optional for rejection in stage.rejections)

    @property
    def emptied_by(self) -> Stage | None:
        """The stage that removed the last host."""
        return next((stage for stage in self.stages if not stage.hosts and stage.rejections), None)
