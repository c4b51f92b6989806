"""The model's answers: where a request can land, and which hosts each stage of scheduling removed."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

API_STAGE = "API"
PLACEMENT_STAGE = "Placement"

Kind = Literal[
    # The API, before any scheduling
    "refused",  # the flavor, the image or the request is at fault
    # Prefilters
    "other-host",  # the request names another host
    "no-provider",  # Placement has no resource provider for the node, so the scheduler never sees it
    "tenant",  # the project is confined to other aggregates, or the host is reserved for other projects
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
    "trait-elsewhere",  # the host has the trait, but on a provider that supplies nothing to the group
    "forbidden-trait",
    "amount",  # the amount is too large, or is not a multiple of the step; see `largest`
    "groups",  # each request group fits alone, but they do not fit together
    # Filters
    "down",
    "missing-metadata",  # `subject` is the metadata key; `found` holds spellings of it in another case
    "metadata",  # the host has the key, with the values in `found`
    "capability",
    "flavor-name",
    "image",
    "numa",
    "pci",
    "pci-type",  # the devices of the alias `subject` have the types in `found`, and the alias has the type `wanted`
    "hint",
    "limit",  # a limit on servers or operations per host is zero
    "other",  # a filter that has no code of its own rejects these hosts
    "raises",  # a filter raises an exception on these hosts, which aborts the request for all hosts
]
"""The code of a rejection. Programs branch on this, and never on the message. `explain` prints it in its JSON."""

RunningCloudKind = Literal[
    "full",  # Placement has too little of `subject` free
    "source",  # the server that moves is on this host
    "hypervisor",  # a live migration cannot go to a hypervisor of this type or version, or to other page sizes
]
"""The further codes that only the simulator gives, as it knows the hosts' present use and the server that moves."""

_BAD_QUERY_KINDS = ("unknown-trait", "unknown-class", "no-group-policy", "empty-group", "trait-conflict")


@dataclass(frozen=True)
class Outcome:
    """Where a request can land. An outcome is cheap to use as a dict key, however many hosts it holds."""

    hosts: frozenset[str] = frozenset()
    """The compute services that would accept the request. A service with several nodes accepts it if any node does."""
    nodes: frozenset[str] = frozenset()
    """The accepting nodes, by the names of their root providers."""
    undecided: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The hosts that the model can neither accept nor reject, each with the reason. None of them is in `hosts`."""
    refused: str | None = None
    """Why Nova refuses the request itself, or fails on it, whatever the hosts."""
    without_unknown_filters: "Outcome | None" = None
    """The outcome if the enabled filters that are not modelled pass every host. None if no such filter is enabled."""

    @cached_property
    def possible_hosts(self) -> frozenset[str]:
        """The hosts that accept the request, and the undecided ones."""
        return self.hosts.union(self.undecided) if self.undecided else self.hosts

    @cached_property
    def _hash(self) -> int:
        return hash((self.nodes, frozenset(self.undecided.items()), self.refused))

    def __hash__(self) -> int:
        # A scheduler returns one object for equal outcomes, so a dict finds it by identity and compares no hosts.
        return self._hash


@dataclass(frozen=True, slots=True)
class Rejection:
    """One reason for which a stage removes hosts."""

    kind: Kind | RunningCloudKind
    message: str
    """A sentence that reads well after the hosts' names and a colon."""
    key: str | None = None
    """The flavor's extra spec that is responsible, if one is."""
    field: str | None = None
    """The flavor's field that is responsible, if one is: vcpus, ram, or disk for the sum of the disks."""
    subject: str | None = None
    """The trait, resource class, metadata key, capability, alias or hint concerned."""
    wanted: str | None = None
    found: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    """The aggregates that are responsible, or that hold the values in `found`."""
    largest: int | None = None
    """The largest amount of `subject` that one of these hosts would take."""
    missing_from_placement: bool = False
    """Nova lists these hosts in `aggregates`, but the Placement aggregates lack them."""
    hosts: frozenset[str] = frozenset()
    nodes: frozenset[str] = frozenset()
    """The nodes that are removed. A host with several nodes may be in `hosts` and still remain."""

    @property
    def aggregate(self) -> str | None:
        return self.aggregates[0] if self.aggregates else None

    @property
    def is_bad_query(self) -> bool:
        """Whether Placement refuses the query itself. The message is then a whole sentence that names no host."""
        return self.kind in _BAD_QUERY_KINDS


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    """API_STAGE, a prefilter's function name in Nova, PLACEMENT_STAGE, or a filter's class name."""
    hosts: frozenset[str]
    """The hosts that are left after the stage, the undecided ones included."""
    rejections: tuple[Rejection, ...] = ()
    """Each node is listed under the first reason that removes it."""
    undecided: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The hosts that this stage cannot judge, each with the reason."""
    optional: bool = False
    """It is not known whether the stage is enabled, so the hosts of its rejections remain, as undecided."""


@dataclass(frozen=True, slots=True)
class SchedulingTrace:
    outcome: Outcome
    stages: tuple[Stage, ...]
    """The stages in Nova's order. A prefilter or optional filter that does not concern the request is left out."""
    hosts: frozenset[str] = frozenset()
    """Every host, before the first stage."""

    @property
    def rejections(self) -> tuple[Rejection, ...]:
        """The rejections of every stage that is known to be enabled."""
        return tuple(rejection for stage in self.stages if not stage.optional for rejection in stage.rejections)
