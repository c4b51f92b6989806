"""Every filter that flavorctl knows, and the questions that other code asks about them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module

from flavorctl.nova.scheduler.filters import aggregate_instance_extra_specs_filter, aggregate_multi_tenancy_isolation
from flavorctl.nova.scheduler.filters.record import NOVA_PACKAGE, Filter, Purpose
from flavorctl.nova.scheduler.filters.removed import REMOVED_FILTERS
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import PLACEMENT_STAGE
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict
from flavorctl.nova.settings.scheduler import SchedulerConfig

# Each of these modules defines FILTER. Where the enabled filters are not declared, the model tries them in this order.
_MODULES = (
    "aggregate_instance_extra_specs_filter",
    "aggregate_multi_tenancy_isolation",
    "aggregate_type_affinity_filter",
    "aggregate_image_properties_isolation",
    "aggregate_num_instances_filter",
    "aggregate_io_ops_filter",
    "numa_topology_filter",
    "pci_passthrough_filter",
    "same_host_filter",
    "different_host_filter",
    "simple_cidr_affinity_filter",
    "json_filter",
    "all_hosts_filter",
    "availability_zone_filter",
    "compute_capabilities_filter",
    "compute_filter",
    "image_properties_filter",
    "io_ops_filter",
    "isolated_hosts_filter",
    "metrics_filter",
    "num_instances_filter",
    "server_group_affinity_filter",
    "server_group_anti_affinity_filter",
    "blazar_filter",
)

FILTERS: tuple[Filter, ...] = (*(import_module(f"{__package__}.{name}").FILTER for name in _MODULES), *REMOVED_FILTERS)
NOVA_FILTERS = tuple(one for one in FILTERS if one.package == NOVA_PACKAGE)
FILTERS_BY_NAME = {one.name: one for one in FILTERS}

AGGREGATE_FILTER = aggregate_instance_extra_specs_filter.FILTER.name
TENANT_FILTER = aggregate_multi_tenancy_isolation.FILTER.name

_HARDWARE_PURPOSES = (Purpose.SELECT_CAPABILITIES, Purpose.FIT_PCI_DEVICES, Purpose.FIT_NUMA_CELLS)


def enabled_filters(config: SchedulerConfig) -> tuple[Filter, ...]:
    """Return the records of the enabled filters, in their order.

    Nova does not start with a filter that it has removed. Lint reports that, and the model runs the rest of the list.
    A filter that is not modelled is left out if the catalog says that it passes all hosts.
    """
    return _records(config.enabled_filters, config.filters_that_pass_all_hosts, config.nova)


@lru_cache(maxsize=256)
def _records(names: tuple[str, ...], passing: tuple[str, ...], nova: int) -> tuple[Filter, ...]:
    records = (FILTERS_BY_NAME.get(name) or _unknown_filter(name) for name in dict.fromkeys(names))
    running = (one for one in records if one.removed is None or nova < one.removed)
    return tuple(one for one in running if one.modelled or one.name not in passing)


def _unknown_filter(name: str) -> Filter:
    def check(index: NodeIndex) -> Iterator[Verdict]:
        yield Undecided(index.all, f"{name} is not a filter of Nova's, so its verdict is not known")

    return Filter(name, check, modelled=False)


def filters_to_run(config: SchedulerConfig) -> list[tuple[Filter, bool]]:
    """Return the filters that the model runs, each with whether it is optional, that is, only possibly enabled.

    Where the configuration is not declared, each of Nova's filters that a key or a hint can bring into play may be on.
    """
    optional = () if config.declared else (one for one in NOVA_FILTERS if one.purpose or one.hints)
    return [
        *((one, False) for one in enabled_filters(config)),
        *((one, True) for one in optional if one.name not in config.enabled_filters),
    ]


def filters_reading_hint(hint: str) -> list[Filter]:
    return [one for one in FILTERS if hint in one.hints]


def filters_reading_metadata(config: SchedulerConfig, key: str) -> list[Filter]:
    """Return the enabled filters that read a metadata key whatever the flavor. See also `metadata_key_for_spec`."""
    return [one for one in enabled_filters(config) if one.needed_by_metadata and one.needed_by_metadata(key)]


def metadata_key_for_spec(config: SchedulerConfig, spec: str) -> str | None:
    """Return the metadata key that an enabled filter matches an extra spec against, if one does."""
    is_enabled = AGGREGATE_FILTER in config.enabled_filters
    return aggregate_instance_extra_specs_filter.metadata_key(spec) if is_enabled else None


def reads_aggregate_metadata(name: str) -> bool:
    one = FILTERS_BY_NAME.get(name)
    return one is not None and (one.needed_by_metadata is not None or one.purpose is Purpose.SELECT_AGGREGATES)


def judges_hardware(stage: str) -> bool:
    """Tell whether a stage's verdict depends on the hosts' hardware."""
    return stage == PLACEMENT_STAGE or (
        stage in FILTERS_BY_NAME and FILTERS_BY_NAME[stage].purpose in _HARDWARE_PURPOSES
    )


def host_limit(config: SchedulerConfig, option: str, values: Sequence[str]) -> int | None:
    """Return the lowest limit that an enabled filter sets on a host, or None if none sets one.

    `values` are those of the metadata key `option` in the host's aggregates.
    """
    limits = (one.limit for one in enabled_filters(config))
    return min((limit.on_host(config, values) for limit in limits if limit and limit.option == option), default=None)
