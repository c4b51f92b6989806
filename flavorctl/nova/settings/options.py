"""Each option of nova.conf that a catalog's `cloud.scheduler` can hold, with its section, type and releases."""

from typing import Literal, NamedTuple

from flavorctl.nova.releases import PCI_IN_PLACEMENT, ZONE_PREFILTER_ALWAYS_ON
from flavorctl.nova.settings.weighers import IMAGE_PROPERTY_WEIGHTS, WEIGHERS, WEIGHERS_BY_NAME

MAX_INTEGER = 2**31 - 1


class Option(NamedTuple):
    name: str
    section: str
    type: Literal["boolean", "integer", "number", "array", "string"]
    minimum: int | None = None
    first: int = 0
    """The major version of Nova that added it, or 0 if it is older than every release that flavorctl knows."""
    deprecated: int | None = None
    removed: int | None = None
    instead: str | None = None
    """What to do once it is deprecated or removed."""
    harmless: bool | str | None = None
    """With this value, Nova behaves as it does in the releases that lack the option."""
    repeatable: bool = False
    """It is a list with one item on each line, and the lines of all files add up."""


_USE_ISOLATION = "use isolated aggregates (enable_isolated_aggregate_filtering)"
_LEAST_MULTIPLIERS = {"pci": 0, "soft_affinity": 0, "soft_anti_affinity": 0}

OPTIONS = (
    Option("enabled_filters", "filter_scheduler", "array"),
    Option("available_filters", "filter_scheduler", "array", repeatable=True),
    Option("enable_isolated_aggregate_filtering", "scheduler", "boolean"),
    Option("limit_tenants_to_placement_aggregate", "scheduler", "boolean"),
    Option("placement_aggregate_required_for_tenants", "scheduler", "boolean"),
    Option("query_placement_for_image_type_support", "scheduler", "boolean"),
    Option(
        "query_placement_for_availability_zone",
        "scheduler",
        "boolean",
        deprecated=24,
        removed=ZONE_PREFILTER_ALWAYS_ON.first,
        instead="remove it: Placement selects the zone",
        harmless=True,
    ),
    Option("image_metadata_prefilter", "scheduler", "boolean"),
    Option(
        "disable_fallback_pcpu_query",
        "workarounds",
        "boolean",
        deprecated=20,
        instead="set cpu_dedicated_set on every host with pinned servers, and then set this option to true",
        harmless=True,
    ),
    Option("pci_in_placement", "filter_scheduler", "boolean", first=PCI_IN_PLACEMENT.first, harmless=False),
    Option("default_availability_zone", "DEFAULT", "string"),
    Option("default_schedule_zone", "DEFAULT", "string"),
    Option("image_properties_default_architecture", "filter_scheduler", "string"),
    *(
        Option(name, "filter_scheduler", "string", deprecated=33, instead=_USE_ISOLATION)
        for name in ("aggregate_image_properties_isolation_namespace", "aggregate_image_properties_isolation_separator")
    ),
    Option("isolated_hosts", "filter_scheduler", "array"),
    Option("isolated_images", "filter_scheduler", "array"),
    Option("restrict_isolated_hosts_to_isolated_images", "filter_scheduler", "boolean"),
    Option("max_instances_per_host", "filter_scheduler", "integer", minimum=1),
    Option("max_io_ops_per_host", "filter_scheduler", "integer", minimum=0),
    Option("allow_resize_to_same_host", "DEFAULT", "boolean"),
    Option("skip_hypervisor_version_check_on_lm", "workarounds", "boolean"),
    Option("weight_classes", "filter_scheduler", "array"),
    Option("host_subset_size", "filter_scheduler", "integer", minimum=1),
    Option("shuffle_best_same_weighed_hosts", "filter_scheduler", "boolean"),
    *(
        Option(weigher.multiplier, "filter_scheduler", "number", _LEAST_MULTIPLIERS.get(weigher.stem), weigher.first)
        for weigher in WEIGHERS
        if weigher.stem != "metrics"  # Its option is [metrics] weight_multiplier, which a catalog does not hold.
    ),
    Option(IMAGE_PROPERTY_WEIGHTS, "filter_scheduler", "array", first=WEIGHERS_BY_NAME["ImagePropertiesWeigher"].first),
)
OPTIONS_BY_NAME = {option.name: option for option in OPTIONS}
