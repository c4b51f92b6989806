"""The parts of the services' JSON that flavorctl reads. Fields that are not named here are ignored.

A field has a default only if a release, a microversion or a policy can leave it out. It allows None only if the
service can send null.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

# Nova


class LinkBody(Struct):
    rel: str
    href: str


class FlavorBody(Struct):
    id: str
    name: str
    vcpus: int
    ram: int
    disk: int
    ephemeral: int | None = field(name="OS-FLV-EXT-DATA:ephemeral")
    public: bool = field(name="os-flavor-access:is_public")
    swap: int | Literal[""] | None
    """Before microversion 2.75, Nova sends "" for no swap."""
    description: str | None = None
    rxtx_factor: float | Literal[""] | None = None
    extra_specs: dict[str, str] | None = None
    """None if Nova's policy hides them."""


class FlavorAccessBody(Struct):
    tenant_id: str


class CreatedAggregateBody(Struct):
    id: int
    uuid: str


class AggregateBody(CreatedAggregateBody):
    name: str
    availability_zone: str | None
    hosts: frozenset[str] | None
    metadata: dict[str, str] | None


class ServiceHostBody(Struct):
    host: str


class ComputeServiceBody(ServiceHostBody):
    """If a service's cell is down, its status is UNKNOWN and it has no state."""

    status: str
    state: str | None = None


class HypervisorBody(Struct):
    id: str
    hypervisor_hostname: str
    hypervisor_type: str
    service: ServiceHostBody
    status: str
    state: str
    hypervisor_version: int | UnsetType | None = UNSET
    host_ip: str | UnsetType | None = UNSET
    cpu_info: dict[str, Any] | str | UnsetType | None = UNSET
    """Some drivers report it as JSON inside a string."""
    vcpus: int | UnsetType | None = UNSET
    memory_mb: int | UnsetType | None = UNSET
    local_gb: int | UnsetType | None = UNSET
    running_vms: int | None = None
    vcpus_used: int | None = None
    free_ram_mb: int | None = None
    free_disk_gb: int | None = None
    disk_available_least: int | None = None


class EmbeddedFlavorBody(Struct):
    """The copy of its flavor that a server keeps."""

    original_name: str
    vcpus: int
    ram: int
    disk: int
    ephemeral: int | None
    swap: int | Literal[""] | None
    extra_specs: dict[str, str] = field(default_factory=dict)


class CommonServerBody(Struct, kw_only=True):
    """If a server's cell is down, Nova lists only its id, project, status and time of creation."""

    id: str
    tenant_id: str
    status: str
    name: str | None = None
    host: str | None = field(default=None, name="OS-EXT-SRV-ATTR:host")
    node: str | None = field(default=None, name="OS-EXT-SRV-ATTR:hypervisor_hostname")


class ServerFaultBody(Struct):
    message: str | None = None


class ServerImageBody(Struct):
    id: str
    properties: dict[str, Any] | None = None


class ServerBody(CommonServerBody, kw_only=True):
    created: datetime
    flavor: EmbeddedFlavorBody | None = None
    image: ServerImageBody | Literal[""] | None = None
    """Empty for a server that boots from a volume."""
    task_state: str | None = field(default=None, name="OS-EXT-STS:task_state")
    zone: str | None = field(default=None, name="OS-EXT-AZ:availability_zone")
    pinned_availability_zone: str | UnsetType | None = UNSET
    scheduler_hints: dict[str, Any] | UnsetType | None = UNSET
    fault: ServerFaultBody | None = None

    @property
    def is_in_down_cell(self) -> bool:
        return self.flavor is None


class MigrationBody(Struct):
    instance_uuid: str
    created_at: datetime
    migration_type: str | None
    source_compute: str | None
    dest_compute: str | None


class AttachedVolumeBody(Struct):
    id: str
    delete_on_termination: bool | None = None


class ServerStatusBody(CommonServerBody, kw_only=True):
    tags: tuple[str, ...] = ()
    fault: ServerFaultBody = field(default_factory=ServerFaultBody)
    volumes: tuple[AttachedVolumeBody, ...] = field(default=(), name="os-extended-volumes:volumes_attached")


class InstanceActionBody(Struct):
    action: str
    start_time: datetime | None


class ServerGroupRulesBody(Struct):
    max_server_per_host: int | Annotated[str, Meta(pattern=r"^[0-9]{1,10}$")] = 1


class ServerGroupBody(Struct):
    id: str
    name: str
    policy: str | None
    members: tuple[str, ...]
    rules: ServerGroupRulesBody


class QuotaSetBody(Struct):
    cores: int
    instances: int
    ram: int


class QuotaUseBody(Struct):
    limit: int
    in_use: int


class QuotaDetailBody(Struct):
    cores: QuotaUseBody
    instances: QuotaUseBody
    ram: QuotaUseBody
    server_group_members: QuotaUseBody
    """It limits each group, so its `in_use` means nothing."""


class AbsoluteLimitsBody(Struct, rename="camel"):
    max_total_instances: int
    total_instances_used: int
    max_total_cores: int
    total_cores_used: int
    max_total_ram: int = field(name="maxTotalRAMSize")
    total_ram_used: int = field(name="totalRAMUsed")


class NovaLimitsBody(Struct):
    absolute: AbsoluteLimitsBody


# Placement


class ProviderBody(Struct):
    uuid: str
    name: str
    parent_provider_uuid: str | None
    root_provider_uuid: str | None


class ResourceUsageBody(Struct):
    used: int


class ProviderSummaryBody(Struct):
    resources: dict[str, ResourceUsageBody]
    traits: frozenset[str]


class InventoryBody(Struct):
    total: int
    max_unit: int
    reserved: int
    allocation_ratio: Annotated[float, Meta(ge=0, le=1e39)]
    min_unit: int
    step_size: Annotated[int, Meta(ge=1)]


class AllocationBody(Struct):
    resources: dict[str, int]


class ResourceClassBody(Struct):
    name: str


# Keystone


class CatalogEndpointBody(Struct):
    interface: str
    url: str | None


class CatalogEntryBody(Struct):
    type: str
    endpoints: tuple[CatalogEndpointBody, ...] = ()


class NamedBody(Struct):
    name: str


class TokenUserBody(NamedBody):
    id: str


class TokenBody(Struct):
    """keystoneauth reads these fields without checking them, some long after the login."""

    issued_at: datetime
    expires_at: datetime
    user: TokenUserBody
    project: "IdBody | UnsetType" = UNSET
    roles: tuple[NamedBody, ...] = ()
    catalog: tuple[CatalogEntryBody, ...] = ()


class KeystoneLinksBody(Struct):
    next: str | None = None


class DomainBody(Struct):
    id: str
    name: str


class ProjectBody(Struct):
    id: str
    name: str
    domain_id: str | None
    """None for a domain, which Keystone also stores as a project."""
    tags: frozenset[str] | None = None


class CatalogServiceBody(Struct):
    id: str
    enabled: bool


class EndpointBody(Struct):
    service_id: str


class LimitBody(Struct):
    id: str
    project_id: str | None
    """None for the limit of a domain."""
    resource_name: str
    resource_limit: int


class RegisteredLimitBody(Struct):
    resource_name: str
    default_limit: int


# Glance and Cinder


class ImageBody(Struct):
    id: str
    name: str | None
    status: str
    min_ram: int
    min_disk: int
    size: int | None
    virtual_size: int | None = None


class VolumeBody(Struct):
    status: str


# Any service


class IdBody(Struct):
    """An object of which only the id matters."""

    id: str
