"""What a catalog declares, with profiles, units, ranges and node classes resolved."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.catalog.document import Item
from flavorctl.catalog.ignores import NO_IGNORES, Ignores
from flavorctl.findings import Finding, Location, Problem, finding
from flavorctl.model import Flavor, Node, QuotaDriver
from flavorctl.nova.keys.known import CustomKey
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.scheduler import SchedulerConfig

Pinning = Literal["traits", "aggregate", "both"]


class Origin(NamedTuple):
    """Where a value was written."""

    item: Item
    via: str | None = None
    """What brought it to its owner: "profile rng" or "node class gpu"."""
    generated: bool = False
    """It is not in the file: `item` is the field that gave rise to it."""


@dataclass(frozen=True, slots=True)
class ProjectRef:
    name: str | None = None
    domain: str | None = None
    id: str | None = None
    location: Location | None = field(default=None, compare=False)

    @property
    def label(self) -> str:
        """How output names the project. With no cloud to ask, it also stands in for the id."""
        if self.name is None:
            return str(self.id)
        return self.name if (self.domain or "default").lower() == "default" else f"{self.name}@{self.domain}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Declared:
    """A flavor or an aggregate, with the places that its fields and keys came from."""

    kind: Literal["flavor", "aggregate", "profile"]
    name: str
    item: Item
    fields: Mapping[str, Origin]
    keys: Mapping[str, Origin]
    """Of each extra spec or metadata key."""
    projects: tuple[ProjectRef, ...] = ()
    """A flavor's grants, or the projects that a node class's aggregate is pinned to."""
    ignore: Ignores = NO_IGNORES

    def finding(self, problem: Problem) -> Finding:
        """Give a problem its place: that of its key or field, or else of this object's name."""
        origin = (self.fields if problem.part == "field" else self.keys).get(problem.key or "")
        location, message = self.item.key_location, problem.message
        if origin:
            on_key = problem.part == "key" or isinstance(origin.item.value, dict | list | None)
            location = origin.item.key_location if on_key else origin.item.location
            message += f" (from {origin.via})" if origin.via else ""
        return finding(
            problem.rule,
            location,
            message,
            problem.suggestion,
            subject=(self.kind, self.name),
            name_subject=True,
            key=problem.key,
            severity=problem.severity,
            replacement=problem.replacement if origin and not origin.generated else None,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredFlavor(Declared):
    flavor: Flavor
    """With the specs that node classes add, and without grants: those need project ids (see desired.py)."""
    node_classes: tuple[str, ...] = ()
    retired: bool = False
    manage_projects: bool = True
    """False where its grants are someone else's job."""
    manage_description: bool = True
    damaged: bool = False
    """Some of it could not be read, so only its keys can be checked."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredAggregate(Declared):
    hosts: Mapping[str, Item] | None
    """Each host with the entry that names it. None where the catalog lists none."""
    manage_hosts: bool
    manage_metadata: bool = True
    """False where its metadata and zone are someone else's job once it exists."""
    metadata: Mapping[str, str]
    """With the keys that its node class adds, apart from filter_tenant_id*, which need project ids."""
    availability_zone: str | None = None
    node_class: str | None = None
    traits: tuple[str, ...] = ()
    """Those of its `traits` field, which its hosts are given. A class's own trait is in Catalog.host_traits."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassDefinition:
    """What decides a node class's members and who may land on them. A saved plan holds these."""

    name: str
    aggregate: str
    """The name of its entry in Catalog.aggregates, which has its hosts and pinned projects."""
    key: str
    value: str
    trait: str
    lists_hosts: bool = True
    exclusive: bool = False
    hardware: Node | None = None
    """One of its nodes, without a name."""
    resource_class: str | None = None
    """Normalised, for a bare-metal class."""
    said_not_exclusive: bool = False
    """The catalog says so in words, and does not merely lack a line. The same goes for the next two."""
    said_not_isolated: bool = False
    """By `isolate: false`, by declaring the prefilter off, or by a pinning that has no trait to isolate by."""
    said_open_to_projects: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeClass(ClassDefinition):
    item: Item
    by_trait: bool
    """Its flavors require `trait`, which its hosts are given."""
    by_aggregate: bool
    """Its flavors match `key` and `value` through AggregateInstanceExtraSpecsFilter."""
    isolated: bool = False
    """Its exclusiveness is kept by an isolated aggregate."""
    forbid: bool = True
    """Where it is exclusive, the flavors that could otherwise reach it forbid its trait."""
    shares_hosts_with: frozenset[str] = frozenset()
    """The other classes that list one of its hosts."""
    headroom: float | None = None
    """From 0 to 1."""
    nodes_per_host: int = 1
    description: str | None = None
    fill: str | None = None


@dataclass(frozen=True, slots=True)
class DeclaredQuota:
    project: ProjectRef
    item: Item
    limits: Mapping[str, int]
    """Those of cores, ram and instances that are given."""
    resources: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Unmanaged:
    flavors: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    extra_specs: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()


WITHOUT_NAMESPACE = "!*:*"
"""The pattern for every key without a colon, which no glob can express."""


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    names, globs = _sorted_out(patterns)
    if WITHOUT_NAMESPACE in globs and ":" not in name:
        return True
    return name in names or any(fnmatch.fnmatchcase(name, pattern) for pattern in globs)


@lru_cache
def _sorted_out(patterns: tuple[str, ...]) -> tuple[frozenset[str], tuple[str, ...]]:
    """Plain names apart from globs, since a list may name thousands of flavors one by one."""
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
    """The sections of all files, merged."""
    release: Release
    expect: Mapping[str, str]
    pinning: Pinning
    scheduler: SchedulerConfig
    quota_driver: QuotaDriver
    node_classes: Mapping[str, NodeClass]
    aggregates: Mapping[str, DeclaredAggregate]
    """Those of the node classes too."""
    access_lists: Mapping[str, tuple[ProjectRef, ...]]
    flavors: Mapping[str, DeclaredFlavor]
    host_traits: Mapping[str, tuple[str, ...]]
    """Each trait that the catalog puts on hosts, with the classes whose hosts get it."""
    quotas: tuple[DeclaredQuota, ...]
    custom_keys: tuple[CustomKey, ...]
    unmanaged: Unmanaged
    policy: Policy
    findings: tuple[Finding, ...]
    """What went wrong in reading it. With any, only lint may use the catalog."""
    damaged: bool
    """Something other than a flavor could not be read, so placement cannot be judged."""

    def locate(self, *path: str) -> Location:
        """The place of the key at `path`, such as ("cloud", "scheduler"), or of as much of the path as exists."""
        item = self.tree
        for key in path:
            if key not in item.entries():
                break
            item = item.entries()[key]
        return item.key_location

    def traits_of(self, aggregate: DeclaredAggregate) -> list[str]:
        """The traits that an aggregate's hosts are given: those of its node class, and those that it lists."""
        of_class = [trait for trait, classes in self.host_traits.items() if aggregate.node_class in classes]
        return list(dict.fromkeys([*of_class, *aggregate.traits]))

    def is_shared(self, item: Item) -> bool:
        """Whether the item is from a file outside the root's folder, which other catalogs may include too."""
        return item.source.file in self.shared_files
