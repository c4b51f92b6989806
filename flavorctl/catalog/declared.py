"""What a catalog declares, with profiles, units, ranges and node classes resolved."""

import fnmatch
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.catalog.document import Item
from flavorctl.catalog.ignores import NO_IGNORES, Ignores
from flavorctl.findings import Affected, Finding, Location, Problem, finding
from flavorctl.model import Flavor, Node, QuotaDriver
from flavorctl.nova.keys.known import CustomKey
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count

Pinning = Literal["traits", "aggregate", "both"]


class Origin(NamedTuple):
    """Where a value was written."""

    item: Item
    via: str | None = None
    """What the value came through, such as "profile rng", "family m1" or "node class gpu"."""
    generated: bool = False
    """True if the value is not in the file. `item` is then the field that gave rise to it."""


class Layer(NamedTuple):
    """One mapping that gives a flavor some of its fields. A flavor's later layers win over its earlier ones."""

    kind: Literal["profile", "flavor", "family", "size", "variant", "override"]
    name: str
    item: Item

    @property
    def label(self) -> str | None:
        """What a value of this layer comes through. It is None for the flavor's own entry."""
        return None if self.kind == "flavor" else " ".join((self.kind, self.name or '""'))


@dataclass(frozen=True, slots=True)
class ProjectRef:
    """One project, or in a list of projects a rule that takes several. catalog/projects.py resolves it."""

    name: str | None = None
    domain: str | None = None
    id: str | None = None
    location: Location | None = field(default=None, compare=False)
    tag: str | None = None
    until: date | None = None
    """The last day of the grant, in UTC."""
    optional: bool = False

    @property
    def has_glob(self) -> bool:
        return any(sign in (self.name or "") for sign in "*?[")

    @property
    def looks_like_rule(self) -> bool:
        """A glob is no rule after all if the cloud has a project of that very name."""
        return self.tag is not None or (self.domain is not None and (self.name is None or self.has_glob))

    @property
    def label(self) -> str:
        """The name that output shows. Where no cloud is read, it also serves as the id."""
        if self.name is None:
            name = self.id or (self.domain and f"*@{self.domain}")
        else:
            omits_domain = self.domain is None or (self.domain.lower() == "default" and "*" not in self.name)
            name = self.name if omits_domain else f"{self.name}@{self.domain}"
        if self.tag is None:
            return str(name)
        return f"{name} tagged {self.tag}" if name else f"tag:{self.tag}"

    @property
    def label_with_end(self) -> str:
        return f"{self.label} (until {self.until})" if self.until else self.label


@dataclass(frozen=True, slots=True, kw_only=True)
class Declared:
    """A flavor or an aggregate, with the places that its fields and keys came from."""

    kind: Literal["flavor", "aggregate", "profile"]
    name: str
    item: Item
    fields: Mapping[str, Origin]
    keys: Mapping[str, Origin]
    """The origin of each extra spec or metadata key."""
    projects: tuple[ProjectRef, ...] = ()
    """A flavor's grants, or the projects that a node class's aggregate is reserved for."""
    ignore: Ignores = NO_IGNORES

    @property
    def as_affected(self) -> Affected:
        return Affected(self.kind, self.name, self.item.key_location)

    def finding(self, problem: Problem) -> Finding:
        """Locate a problem at its key or field, or else at this object's name."""
        origin = (self.fields if problem.part == "field" else self.keys).get(problem.key or "")
        itself = self.as_affected
        location = itself.location
        if origin:
            on_key = problem.part == "key" or isinstance(origin.item.value, dict | list | None)
            location = origin.item.key_location if on_key else origin.item.location
        return finding(
            problem.rule,
            location,
            problem.message,
            problem.suggestion,
            subject=(self.kind, self.name),
            affects=(itself,),
            name_subject=True,
            key=problem.key,
            origin=f" (from {origin.via})" if origin and origin.via else "",
            typo=problem.typo,
            severity=problem.severity,
            replacement=problem.replacement if origin and not origin.generated else None,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredFlavor(Declared):
    flavor: Flavor
    """It has the specs that node classes add. It has no grants, which need project ids (see desired.py)."""
    layers: tuple[Layer, ...] = ()
    """`item` is that of its own entry, or of its size."""
    node_classes: tuple[str, ...] = ()
    retired: bool = False
    successor: str | None = None
    renamed_from: tuple[str, ...] = ()
    public_unless_retired: bool = False
    projects_unless_retired: tuple[ProjectRef, ...] = ()
    """These two say whom its entry is written for, which a successor must suit."""
    manage_projects: bool = True
    """False where its grants are someone else's job."""
    manage_description: bool = True
    damaged: bool = False
    """Some of it could not be read, so only its keys can be checked."""

    def layer(self, kind: str) -> Layer | None:
        """Its last layer of this kind."""
        return next((layer for layer in reversed(self.layers) if layer.kind == kind), None)

    def layer_that_sets(self, field: str) -> Layer | None:
        return next((layer for layer in reversed(self.layers) if field in layer.item.entries()), None)


class Condition(NamedTuple):
    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.wanted + self.unwanted


@dataclass(frozen=True, slots=True)
class Selector:
    """A host must match one of the wanted names, and have all of the wanted traits and resource classes."""

    item: Item
    names: Condition
    traits: Condition
    resources: Condition
    count: int | None

    def allows_name(self, host: str) -> bool:
        wanted, unwanted = self.names
        return (not wanted or matches_any(host, wanted)) and not matches_any(host, unwanted)


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredAggregate(Declared):
    hosts: Mapping[str, Item] | None
    """Each host with the entry that names it. None where the catalog lists none."""
    manage_hosts: bool
    manage_metadata: bool = True
    """False where its metadata and zone are someone else's job once it exists."""
    metadata: Mapping[str, str]
    """It has the keys that the node class adds, except the filter_tenant_id keys, which need project ids."""
    availability_zone: str | None = None
    node_class: str | None = None
    traits: tuple[str, ...] = ()
    """The traits that its `traits` field gives to its hosts. A class's own trait is in Catalog.host_traits."""
    selector: Selector | None = None
    """`hosts` is None until catalog/selectors.py has resolved it on a cloud."""
    absent: Mapping[str, Item] = field(default_factory=dict)
    """The hosts that the cloud may lack for now, each with the entry that names it."""

    @property
    def as_affected(self) -> Affected:
        kind, name = ("node class", self.node_class) if self.node_class else ("aggregate", self.name)
        return Affected(kind, name, self.item.key_location)

    @property
    def hosts_field(self) -> str:
        return "select" if self.selector else "hosts"


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassDefinition:
    """The part of a node class that decides its members and who may use them. A saved plan stores it."""

    name: str
    aggregate: str
    """The name of its entry in Catalog.aggregates, which has its hosts and the projects that it is reserved for."""
    key: str
    value: str
    trait: str
    lists_hosts: bool = True
    exclusive: bool = False
    hardware: Node | None = None
    """A template, without a name, for the nodes of each host that is not in `hardware_by_host`."""
    hardware_by_host: Mapping[str, Node] = field(default_factory=dict)
    selects_hosts: bool = False
    resource_class: str | None = None
    """The resource class of a bare-metal class, as Placement names it."""
    said_not_exclusive: bool = False
    """The catalog has `exclusive: false`, and does not merely lack the line."""
    said_not_isolated: bool = False
    """The catalog has `isolate: false`, declares the prefilter off, or uses a `pinning` that has no trait."""
    said_open_to_projects: bool = False
    """The catalog has `projects: []` or `access_lists: []`, and names no project."""

    def hardware_of(self, host: str) -> Node | None:
        return self.hardware_by_host.get(host, self.hardware)


@dataclass(frozen=True, slots=True)
class FreeShare:
    """A headroom that keeps a share of every resource free."""

    share: float
    """From 0 to 1."""

    def __str__(self) -> str:
        return f"{self.share * 100:g}%"


@dataclass(frozen=True, slots=True)
class ToleratedLoss:
    """A headroom that leaves a place for every server, whichever hosts or zone are lost."""

    number: int
    unit: Literal["host", "zone"]

    def __str__(self) -> str:
        return count(self.number, self.unit)


class HardwareKind(NamedTuple):
    """A class's `hardware`, or one entry of it where it is a list."""

    item: Item
    hosts: Mapping[str, Item] | None
    """None stands for the hosts that no other entry names."""
    node: Node
    nodes_per_host: int


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeClass(ClassDefinition):
    item: Item
    by_trait: bool
    """Its flavors require `trait`, which its hosts are given."""
    by_aggregate: bool
    """Its flavors match `key` and `value` through AggregateInstanceExtraSpecsFilter."""
    isolated: bool = False
    """It is exclusive, and its aggregate is isolated to enforce that."""
    forbid: bool = True
    """Where it is exclusive, the flavors that could otherwise reach it forbid its trait."""
    shares_hosts_with: frozenset[str] = frozenset()
    """The other classes that list one of its hosts."""
    headroom: FreeShare | ToleratedLoss | None = None
    hardware_kinds: tuple[HardwareKind, ...] = ()
    description: str | None = None
    fill: str | None = None

    def kind_of(self, host: str) -> HardwareKind | None:
        """The entry of `hardware` that describes a host."""
        named = (kind for kind in self.hardware_kinds if host in (kind.hosts or ()))
        return next(named, None) or next((kind for kind in self.hardware_kinds if kind.hosts is None), None)


@dataclass(frozen=True, slots=True)
class DeclaredQuota:
    project: ProjectRef
    item: Item
    limits: Mapping[str, int]
    """The limits for cores, ram and instances, where the catalog gives them."""
    resources: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class ClassAssertion:
    """No project but these can land on the hosts of a node class."""

    item: Item
    node_class: str
    only: tuple[ProjectRef, ...]


@dataclass(frozen=True, slots=True)
class BootAssertion:
    """A project can boot each of some flavors, or none of them."""

    item: Item
    project: ProjectRef
    flavors: str
    """A name or a glob."""
    can_boot: bool
    zone: str | None = None


@dataclass(frozen=True, slots=True)
class DeclaredApproval:
    item: Item
    allow: str
    object: str
    change: str
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Unmanaged:
    """Glob patterns for the objects and keys that someone else manages."""

    flavors: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    extra_specs: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()


WITHOUT_NAMESPACE = "!*:*"
"""The pattern for every key without a colon, which no glob can express."""


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether the name matches any of the glob patterns."""
    names, globs = _names_and_globs(patterns)
    if WITHOUT_NAMESPACE in globs and ":" not in name:
        return True
    return name in names or any(fnmatch.fnmatchcase(name, pattern) for pattern in globs)


@lru_cache
def _names_and_globs(patterns: tuple[str, ...]) -> tuple[frozenset[str], tuple[str, ...]]:
    """Separate plain names from globs, since a list may name thousands of flavors one by one."""
    globs = tuple(pattern for pattern in patterns if re.search(r"[*?[]", pattern))
    return frozenset(patterns).difference(globs), globs


@dataclass(frozen=True, slots=True)
class Policy:
    require_node_class: bool = False
    required_specs: tuple[str, ...] = ()
    name_pattern: str | None = None
    scs: bool = False
    cortex: bool = False
    ignore: Ignores = NO_IGNORES


@dataclass(frozen=True, slots=True)
class Catalog:
    root: Path
    files: tuple[Path, ...]
    """The real path of each file, starting with the root."""
    shared_files: frozenset[str]
    """The files outside the root's folder, named as locations name them."""
    tree: Item
    """The sections of all files, merged. It has the overrides applied, except those of flavors."""
    release: Release
    expect: Mapping[str, str]
    pinning: Pinning
    scheduler: SchedulerConfig
    quota_driver: QuotaDriver
    node_classes: Mapping[str, NodeClass]
    aggregates: Mapping[str, DeclaredAggregate]
    """It includes the aggregates of the node classes."""
    access_lists: Mapping[str, tuple[ProjectRef, ...]]
    flavors: Mapping[str, DeclaredFlavor]
    new_names: Mapping[str, str]
    """Each name in a `renamed_from`, with the flavor that has it there. `flavors` lacks these old names."""
    host_traits: Mapping[str, tuple[str, ...]]
    """Each trait that the catalog puts on hosts, with the classes whose hosts get it."""
    quotas: tuple[DeclaredQuota, ...]
    assertions: tuple[ClassAssertion | BootAssertion, ...]
    approvals: tuple[DeclaredApproval, ...]
    custom_keys: tuple[CustomKey, ...]
    unmanaged: Unmanaged
    policy: Policy
    findings: tuple[Finding, ...]
    """The faults that were found while reading it. If there are any, only lint may use the catalog."""
    damaged: bool
    """Something other than a flavor could not be read, so flavors cannot be checked against hosts."""
    with_corrections: Callable[[Mapping[Location, str]], "Catalog"] | None = field(default=None, compare=False)
    """Loads the same files again, as if the keys and values at these places had other texts. Nothing is written."""

    def locate(self, *path: str) -> Location:
        """The place of the key at `path`, such as ("cloud", "scheduler"), or of as much of the path as exists."""
        item = self.tree
        for key in path:
            if key not in item.entries():
                break
            item = item.entries()[key]
        return item.key_location

    def names_flavor(self, name: str) -> bool:
        """Whether the catalog declares the flavor, or has it as an old name."""
        return name in self.flavors or name in self.new_names

    def is_retired(self, flavor: str) -> bool:
        return self.flavors[flavor].retired if flavor in self.flavors else flavor in self.new_names

    def retired_flavors(self) -> frozenset[str]:
        """The old names are among them."""
        return frozenset(filter(self.is_retired, (*self.flavors, *self.new_names)))

    def traits_of(self, aggregate: DeclaredAggregate) -> list[str]:
        """The traits that an aggregate's hosts are given: those of its node class, and those that it lists."""
        of_class = [trait for trait, classes in self.host_traits.items() if aggregate.node_class in classes]
        return list(dict.fromkeys([*of_class, *aggregate.traits]))

    def aggregates_without_hosts(self) -> list[DeclaredAggregate]:
        """Those whose members only a cloud can tell. A class is not among them, as a placeholder stands for its own."""
        return [each for each in self.aggregates.values() if each.hosts is None and not each.node_class]

    def profiles_in_use(self) -> set[str]:
        return {layer.name for each in self.flavors.values() for layer in each.layers if layer.kind == "profile"}

    def is_shared(self, item: Item) -> bool:
        """Whether the item is from a file outside the root's folder, which other catalogs may include too."""
        return item.source.file in self.shared_files
