"""Which filters and prefilters the keys of flavors and aggregates need in order to have an effect."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.metadata import required_traits
from flavorctl.nova.scheduler.filters.known import FILTERS
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.nova.settings.scheduler import ISOLATION, SchedulerConfig


class Need(NamedTuple):
    """One key of a flavor or an aggregate that has no effect without a setting."""

    setting: str
    """A filter's name, or the option ISOLATION."""
    purpose: Purpose
    owner_kind: Literal["flavor", "aggregate"]
    owner: str
    key: str


def needed_settings(
    flavors: Iterable[Flavor],
    metadata: Mapping[str, Mapping[str, str]],
    nova: int,
    purposes: Collection[Purpose] = tuple(Purpose),
) -> Iterator[Need]:
    """Yield the needs that have one of the purposes. `metadata` holds that of each aggregate, by name."""
    filters = [(one, one.purpose) for one in FILTERS if one.purpose and one.purpose in purposes]
    by_metadata = [(one.name, purpose, one.needed_by_metadata) for one, purpose in filters if one.needed_by_metadata]
    by_specs = [(one.name, purpose, one.needed_by_specs) for one, purpose in filters if one.needed_by_specs]
    for name, entries in metadata.items():
        for key, value in entries.items():
            if Purpose.ISOLATE_BY_TRAITS in purposes and required_traits([(key, value)]):
                yield Need(ISOLATION, Purpose.ISOLATE_BY_TRAITS, "aggregate", name, key)
            for setting, purpose, is_needed_by in by_metadata:
                if is_needed_by(key):
                    yield Need(setting, purpose, "aggregate", name, key)
    for flavor in flavors:
        for setting, purpose, specs_that_need_it in by_specs:
            for key in specs_that_need_it(flavor, nova):
                yield Need(setting, purpose, "flavor", flavor.name, key)


def is_enabled(config: SchedulerConfig, setting: str) -> bool:
    return config.enable_isolated_aggregate_filtering if setting == ISOLATION else setting in config.enabled_filters


def with_settings(config: SchedulerConfig, settings: Collection[str]) -> SchedulerConfig:
    """Return a declared configuration in which these settings are enabled too."""
    filters = dict.fromkeys([*config.enabled_filters, *sorted(name for name in settings if name != ISOLATION)])
    isolating = config.enable_isolated_aggregate_filtering or ISOLATION in settings
    return replace(config, declared=True, enabled_filters=tuple(filters), enable_isolated_aggregate_filtering=isolating)
