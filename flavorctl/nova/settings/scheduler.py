"""The scheduler's options, under their names in nova.conf and with Nova's defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flavorctl.nova.releases import DEFAULT_RELEASE
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, Weigher

ISOLATION = "enable_isolated_aggregate_filtering"
NO_DEVICE_TYPE = "none"
"""Stands for the device type of a PCI alias that nova.conf gives no `device_type`."""
DEFAULT_FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
)
ESSENTIAL_FILTERS = ("ComputeFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter")
"""The default filters that every cloud needs. The others matter only for some flavors and images."""
ALL_FILTERS = "nova.scheduler.filters.all_filters"
UNKNOWN_SETTINGS_NOTE = (
    "the scheduler's settings are not known, so Nova's defaults are assumed, and other filters may be on: "
    "give --nova-conf, or a catalog with cloud.scheduler"
)


def may_load_any_class(path: str) -> bool:
    """Tell whether an entry of available_filters or weight_classes is named like a function, which returns classes."""
    return path.rpartition(".")[2].islower()


@dataclass(frozen=True, slots=True)
class SchedulerConfig:
    """The nova.conf options that decide placement, under their own names and with Nova's defaults."""

    declared: bool = False
    """False if the configuration is not known. Any optional filter or prefilter may then be on or off."""
    nova: int = DEFAULT_RELEASE.nova
    """Nova's major version."""
    enabled_filters: tuple[str, ...] = DEFAULT_FILTERS
    available_filters: tuple[str, ...] = (ALL_FILTERS,)
    filters_that_pass_all_hosts: tuple[str, ...] = ()
    """The site's own filters that remove no host. This is the catalog's word, and no option of nova.conf."""
    enable_isolated_aggregate_filtering: bool = False
    limit_tenants_to_placement_aggregate: bool = False
    placement_aggregate_required_for_tenants: bool = False
    query_placement_for_image_type_support: bool = False
    query_placement_for_availability_zone: bool = True
    image_metadata_prefilter: bool = False
    disable_fallback_pcpu_query: bool = False
    pci_in_placement: bool = False
    default_availability_zone: str = "nova"
    default_schedule_zone: str | None = None
    image_properties_default_architecture: str | None = None
    aggregate_image_properties_isolation_namespace: str | None = None
    aggregate_image_properties_isolation_separator: str = "."
    isolated_hosts: tuple[str, ...] = ()
    isolated_images: tuple[str, ...] = ()
    restrict_isolated_hosts_to_isolated_images: bool = True
    max_instances_per_host: int = 50
    max_io_ops_per_host: int = 8
    allow_resize_to_same_host: bool = False
    skip_hypervisor_version_check_on_lm: bool = False
    pci_aliases: Mapping[str, str] | None = None
    """Each `[pci] alias` name with its numa_policy. None means that the aliases are not known."""
    pci_alias_device_types: Mapping[str, str] = field(default_factory=dict)
    """The device_type of each alias, or NO_DEVICE_TYPE. The type of an alias that is missing here is not known."""
    live_migratable_aliases: tuple[str, ...] = ()
    """The aliases whose every definition has `live_migratable` on. No server with another alias can move live."""
    weighers: Mapping[str, str] = field(default_factory=dict)
    """weight_classes, host_subset_size and the weighers' own options. They order hosts and remove none."""

    @property
    def host_subset_size(self) -> int:
        return int(self.weighers.get("host_subset_size", 1))

    @property
    def weight_classes(self) -> list[str]:
        return [path.strip() for path in self.weighers.get("weight_classes", ALL_WEIGHERS).split(",") if path.strip()]

    @property
    def image_isolation_prefix(self) -> str:
        """AggregateImagePropertiesIsolation reads only the metadata keys that start with this."""
        namespace = self.aggregate_image_properties_isolation_namespace
        return namespace + self.aggregate_image_properties_isolation_separator if namespace else ""

    def may_load(self, weigher: Weigher) -> bool:
        """HostManager loads only the weighers that weight_classes lists, or that a function in it returns."""
        return any(may_load_any_class(path) or path.rpartition(".")[2] == weigher.name for path in self.weight_classes)
