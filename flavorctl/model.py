"""A cloud as frozen values: what a snapshot holds, what a catalog asks for, and what the scheduler model reads.

Mappings in these values are never changed after construction. Sizes are in Nova's units: MiB for ram and swap, GiB
for disks, KiB for page sizes. The names of the fields are the keys of a snapshot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

QuotaDriver = Literal["nova", "unified_limits"]
PciDeviceType = Literal["type-PCI", "type-PF", "type-VF"]


# Members of Node.unknown, beside the names of single resource classes such as DISK_GB.
UNKNOWN_RESOURCES = "resources"  # it may have inventories or child providers beyond those listed
UNKNOWN_TRAITS = "traits"  # it may have traits beyond those listed, Cloud.owned_traits aside
UNKNOWN_DRIVER_TRAITS = "driver-traits"  # the same, for the traits that the virt driver reports by itself
UNKNOWN_CELL_DETAILS = "cell-details"  # its NUMA cells may have huge pages, threads and dedicated CPUs
UNKNOWN_HARDWARE = frozenset({"VCPU", "MEMORY_MB", "DISK_GB", UNKNOWN_RESOURCES, UNKNOWN_TRAITS})  # nothing is known

DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"

# The first microversions at which the compute API shows these fields of a Server.
PINNED_ZONE_MICROVERSION = "2.96"
IMAGE_PROPERTIES_MICROVERSION = "2.98"
SERVER_HINTS_MICROVERSION = "2.100"

MOVING_STATUSES = ("MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE")


@dataclass(frozen=True, slots=True)
class Flavor:
    name: str
    vcpus: int
    ram: int
    disk: int = 0
    ephemeral: int = 0
    swap: int = 0
    id: str | None = None
    description: str | None = None
    public: bool = True
    extra_specs: Mapping[str, str] = field(default_factory=dict)
    projects: frozenset[str] = frozenset()
    """Ids of the projects that are granted a private flavor."""
    rxtx_factor: float = 1.0
    """A plan never compares this. It is kept so that a replace does not lose it."""


@dataclass(frozen=True, slots=True)
class Aggregate:
    name: str
    hosts: frozenset[str] = frozenset()
    metadata: Mapping[str, str] = field(default_factory=dict)
    """This leaves out `availability_zone`, which Nova stores as metadata too."""
    availability_zone: str | None = None
    id: int | None = None
    uuid: str | None = None


@dataclass(frozen=True, slots=True)
class Inventory:
    total: int
    max_unit: int
    reserved: int = 0
    ratio: float = 1.0
    min_unit: int = 1
    step_size: int = 1
    used: int = 0


@dataclass(frozen=True, slots=True)
class Provider:
    """A resource provider in Placement."""

    name: str
    inventories: Mapping[str, Inventory] = field(default_factory=dict)
    traits: frozenset[str] = frozenset()
    aggregates: frozenset[str] = frozenset()
    """Names of the aggregates whose Placement aggregate holds it. Zones and prefilters read only this."""
    uuid: str | None = None


@dataclass(frozen=True, slots=True)
class NumaCell:
    """CPUs are logical ones (threads). `ram` includes the huge pages."""

    shared_cpus: int
    ram: int
    dedicated_cpus: int = 0
    threads_per_core: int = 1
    huge_pages: Mapping[int, int] = field(default_factory=dict)
    """Page size to number of pages."""
    socket: int | None = None
    """None means unknown. Only the `socket` policy for PCI devices reads it."""


@dataclass(frozen=True, slots=True)
class PciPool:
    """Devices that a flavor can ask for through `pci_passthrough:alias`."""

    alias: str
    count: int
    numa_cell: int | None = None
    device_type: PciDeviceType | None = None
    """A card that can do SR-IOV is type-PF. None means unknown, and the devices are then taken to suit their alias."""


@dataclass(frozen=True, slots=True)
class HostUsage:
    """What a compute node last told Nova of its use, under the names of Nova's HostState. The weighers read this."""

    vcpus_total: int
    vcpus_used: int
    free_ram_mb: int
    free_disk_mb: int
    num_instances: int
    num_io_ops: int = 0


@dataclass(frozen=True, slots=True)
class Node:
    """A compute node. A hypervisor's service has one; an Ironic service has one for each machine."""

    host: str
    """The compute service's host name, which is what aggregates hold."""
    root: Provider
    """The root provider has the hypervisor's name."""
    children: tuple[Provider, ...] = ()
    enabled: bool = True
    up: bool = True
    capabilities: Mapping[str, Any] = field(default_factory=dict)
    """What is known of the scheduler's host state, under Nova's names: hypervisor_type, hypervisor_version, cpu_info
    (a nested mapping), an Ironic node's own capabilities and so on. A name that is missing is unknown."""
    numa_cells: tuple[NumaCell, ...] | None = None
    """None means unknown, as no API shows cells. Empty is a host that reports no NUMA topology."""
    pci: tuple[PciPool, ...] | None = None
    """None means unknown."""
    unknown: frozenset[str] = frozenset()
    """What is not known about the node, as names of resource classes and UNKNOWN_* constants."""
    has_provider: bool = True
    """False if Placement has no provider for the node, which then accepts nothing. `root` holds only its name."""
    usage: HostUsage | None = None
    """None if it was not read."""

    @property
    def is_ironic(self) -> bool:
        return self.capabilities.get("hypervisor_type") == "ironic"

    @property
    def takes_requests(self) -> bool:
        """Whether the node is enabled both in Nova and in Placement. It may still be down."""
        return self.enabled and DISABLED_TRAIT not in self.root.traits

    @property
    def in_service(self) -> bool:
        return self.up and self.has_provider and self.takes_requests

    def revived(self) -> "Node":
        """The same node, enabled and up. One that has no provider still has none."""
        if self.up and self.takes_requests:
            return self
        return replace(self, enabled=True, up=True, root=replace(self.root, traits=self.root.traits - {DISABLED_TRAIT}))

    def may_have_more(self, resource_class: str) -> bool:
        """Whether the node may have more of a resource class than it lists. An inventory on its root is complete."""
        if resource_class in self.unknown:
            return True
        return UNKNOWN_RESOURCES in self.unknown and resource_class not in self.root.inventories


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str
    domain: str = "Default"
    domain_id: str = "default"
    tags: frozenset[str] | None = None
    """None means unknown, as in a snapshot from before tags were read."""


@dataclass(frozen=True, slots=True)
class MoveUnderWay:
    """A move that is under way, or that waits to be confirmed. Nova may not have chosen its destination yet."""

    source: str | None = None
    destination: str | None = None


@dataclass(frozen=True, slots=True)
class Server:
    id: str
    name: str
    project: str
    flavor: Flavor
    """The copy that the server booted with. It has a name, sizes and specs, but no id or grants."""
    host: str | None = None
    node: str | None = None
    status: str = "ACTIVE"
    zone: str | None = None
    """The zone that the server is bound to, where the API shows that: from 2.96, or while it has no host."""
    volume_backed: bool = False
    task_state: str | None = None
    created: str = ""
    """The time in UTC, in ISO 8601, or empty if it is not known."""
    image_properties: Mapping[str, str] | None = None
    """Those of the image that it booted from, as BootRequest takes them. None means unknown."""
    image_in_glance: bool = True
    """False if Glance did not show the image, so that `image_properties` lack the traits that it asks for."""
    hints: Mapping[str, tuple[str, ...]] | None = None
    """The scheduler hints that it booted with. None means unknown, as the API shows them only from 2.100."""
    allocations: Mapping[str, Mapping[str, int]] | None = None
    """What it holds of each provider, by the provider's name. None if that was not read."""
    migration: MoveUnderWay | None = None
    found_no_host: bool | None = None
    """For a server in ERROR, whether its fault is that the scheduler found no valid host. None means unknown."""
    fault: str = ""
    """Nova's message for a server in ERROR. A snapshot has it only with the names of servers."""


@dataclass(frozen=True, slots=True)
class ServerGroup:
    id: str
    name: str
    policy: str
    members: tuple[str, ...] = ()
    max_server_per_host: int = 1


@dataclass(frozen=True, slots=True)
class Quotas:
    """Limits by project id. -1 is unlimited."""

    nova: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """cores, ram and instances, for the projects that were read. With `used`, server_group_members too."""
    limits: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Keystone's project limits for compute: `servers`, `class:VCPU` and so on."""
    registered: Mapping[str, int] = field(default_factory=dict)
    """Keystone's registered (default) limits for compute."""
    used: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """What each project has in use, under the names of both kinds of limit, for the projects that were read."""
    hidden: frozenset[str] = frozenset()
    """The projects whose limits Keystone does not show to the credentials that read them."""
    service_id: str = ""
    """Keystone's id for the compute service, if the limits were read."""
    defaults: Mapping[str, int] = field(default_factory=dict)
    """Nova's cores, ram and instances for a project that has no quota of its own, if they were read."""


@dataclass(frozen=True, slots=True)
class Cloud:
    auth_url: str = ""
    region: str = ""
    microversion: str = ""
    """The highest microversion that the compute API offers."""
    flavors: Mapping[str, Flavor] = field(default_factory=dict)
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()
    idle_hosts: frozenset[str] = frozenset()
    """Compute services that have no node at present, such as an Ironic service with no machines."""
    projects: Mapping[str, Project] = field(default_factory=dict)
    """The keys are project ids."""
    traits: frozenset[str] | None = None
    """Every trait that Placement knows. None means unknown, and then no request is refused for naming one."""
    resource_classes: frozenset[str] | None = None
    owned_traits: frozenset[str] = frozenset()
    """Traits that the catalog puts on hosts, so that a host which does not list one is known to lack it."""
    servers: tuple[Server, ...] | None = None
    """None if the servers were not read."""
    server_groups: tuple[ServerGroup, ...] | None = None
    quotas: Quotas = Quotas()
    recovery_records: Mapping[str, str] = field(default_factory=dict)
    """The text of each part of the recovery records that unfinished applies keep in the cloud, by its key."""
    unlisted_nodes: frozenset[str] = frozenset()
    """Names of the compute providers in Placement that Nova's list of hypervisors lacks."""
    down_cell_hosts: frozenset[str] = frozenset()
    """The compute services of the cells whose databases do not answer. They have no `nodes`."""
    servers_in_down_cells: frozenset[str] = frozenset()
    """The ids of those cells' servers, which `servers` lacks. Nova lists only those that fit on its first page."""
    domains: Mapping[str, str] | None = None
    """The name of each of Keystone's domains, by its id. None if they are not all known."""
    projects_cut_short: bool = False
    """Keystone did not list all projects. Those that have a grant or a reservation are in `projects` all the same."""

    @property
    def hosts(self) -> frozenset[str]:
        """Every compute service that an aggregate can be given, with or without nodes."""
        return self.idle_hosts | {node.host for node in self.nodes}

    @property
    def has_down_cell(self) -> bool:
        return bool(self.down_cell_hosts or self.servers_in_down_cells)
