"""Work out what a catalog's design document recommends: nova.conf, test boots, and the typos to beware of."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredFlavor, ProjectRef
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.lint.keys.extra_specs import silent_misspelling
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, TENANT_KEY
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.scheduler.needed_settings import is_enabled, with_settings
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, ISOLATION
from flavorctl.render import advice

_WEIGHT_MULTIPLIERS = ("ram_weight_multiplier", "cpu_weight_multiplier", "disk_weight_multiplier")


class NovaConfOptions(NamedTuple):
    """The options of nova.conf that a catalog depends on. Each default here is Nova's."""

    filters: Sequence[str] = DEFAULT_FILTERS
    isolates_aggregates: bool = False
    limits_tenants: bool = False
    packs: bool = False
    unified_limits: bool = False

    def lines(self) -> list[str]:
        return [
            "[scheduler]",
            f"{ISOLATION} = {str(self.isolates_aggregates).lower()}",
            f"limit_tenants_to_placement_aggregate = {str(self.limits_tenants).lower()}",
            "[filter_scheduler]",
            f"enabled_filters = {','.join(self.filters)}",
            *(f"{key} = {value}" for key, value in weight_multipliers(self.packs).items()),
            "[quota]",
            f"driver = nova.quota.{'UnifiedLimitsDriver' if self.unified_limits else 'DbQuotaDriver'}",
        ]


class SettingsAdvice(NamedTuple):
    nova_conf: NovaConfOptions
    """The declared options, plus those that the catalog needs. The weighers suit the class with the most hosts."""
    needed_by: Mapping[str, Sequence[str]]
    """Each filter or prefilter that the catalog relies on, with the flavors and aggregates that need it."""
    already_enabled: frozenset[str]
    """The needed settings that the catalog declares as on."""
    fills: Mapping[str, advice.FillAdvice]
    """Whether to pack or spread each class that is not bare metal."""


class PlacementTest(NamedTuple):
    """A boot that shows whether one flavor lands where it should."""

    flavor: str
    hosts: frozenset[str]
    project: ProjectRef | None
    """The project to boot as, if the flavor's hosts are reserved for projects."""


class TargetingSpec(NamedTuple):
    """An extra spec that sends flavors to particular hosts."""

    key: str
    value: str
    flavors: Sequence[str]

    @property
    def needs_aggregate_filter(self) -> bool:
        """If not, the spec is a required trait, which Placement enforces."""
        return self.key.startswith(AGGREGATE_SPEC_PREFIX)


def weight_multipliers(packs: bool) -> dict[str, float]:
    return dict.fromkeys(_WEIGHT_MULTIPLIERS, -1.0 if packs else 1.0)


def settings_advice(catalog: Catalog) -> SettingsAdvice:
    config, needed_by = catalog.scheduler, advice.settings_needed_by(catalog)
    classes = [node_class for node_class in catalog.node_classes.values() if not node_class.resource_class]
    fills = {node_class.name: advice.fill_advice(catalog, node_class) for node_class in classes}
    largest = max(classes, key=lambda each: len(catalog.aggregates[each.aggregate].hosts or ()), default=None)
    nova_conf = NovaConfOptions(
        filters=list(dict.fromkeys([*config.enabled_filters, *(name for name in needed_by if name != ISOLATION)])),
        isolates_aggregates=config.enable_isolated_aggregate_filtering or ISOLATION in needed_by,
        limits_tenants=config.limit_tenants_to_placement_aggregate,
        packs=bool(largest and fills[largest.name].pack),
        unified_limits=catalog.quota_driver != "nova",
    )
    already_enabled = frozenset(setting for setting in needed_by if is_enabled(config, setting))
    return SettingsAdvice(nova_conf, needed_by, already_enabled, fills)


def placement_tests(catalog: Catalog, settings: SettingsAdvice) -> Iterator[PlacementTest]:
    """The hosts are those that each flavor reaches once nova.conf has the settings that the catalog needs."""
    scheduler = Scheduler(desired_cloud(catalog), with_settings(catalog.scheduler, settings.needed_by))
    for declared in catalog.flavors.values():
        if not declared.retired:
            outcome = scheduler.reach(declared.flavor)
            yield PlacementTest(declared.name, outcome.possible_hosts, _project(catalog, declared))


def _project(catalog: Catalog, declared: DeclaredFlavor) -> ProjectRef | None:
    """Find a project that may use the flavor, and for which one of the flavor's classes is reserved."""
    aggregates = (catalog.aggregates[catalog.node_classes[name].aggregate] for name in declared.node_classes)
    projects = (project for aggregate in aggregates for project in aggregate.projects)
    any_may_use_it = declared.flavor.public or not declared.manage_projects
    return next((project for project in projects if any_may_use_it or project in declared.projects), None)


def targeting_specs(catalog: Catalog) -> list[TargetingSpec]:
    flavors: dict[tuple[str, str], list[str]] = {}
    for name, declared in catalog.flavors.items():
        for key, value in declared.flavor.extra_specs.items():
            if key.startswith(AGGREGATE_SPEC_PREFIX) or (key.startswith("trait") and value == "required"):
                flavors.setdefault((key, value), []).append(name)
    return [TargetingSpec(key, value, names) for (key, value), names in flavors.items()]


def flavors_with_matched_unscoped_keys(catalog: Catalog, settings: SettingsAdvice) -> list[str]:
    """Name the flavors with a key that has no namespace, if the aggregate filter will match it against metadata."""
    if AGGREGATE_FILTER not in settings.nova_conf.filters:
        return []
    return [name for name, each in catalog.flavors.items() if any(":" not in key for key in each.flavor.extra_specs)]


def accepted_spec_typos(catalog: Catalog) -> dict[str, list[str]]:
    """For each extra spec key in the catalog, give examples of typos that Nova would store without complaint."""
    typos: dict[str, list[str]] = {}
    for key in sorted({key for declared in catalog.flavors.values() for key in declared.flavor.extra_specs}):
        namespace, colon, name = key.partition(":")
        typos[key] = [f"{namespace[:1]}{namespace[2:] or 'x'}:{name}"] if colon else []
        if typo := silent_misspelling(key, catalog.release):
            typos[key].append(typo)
    return typos


def accepted_metadata_typos(catalog: Catalog) -> dict[str, str]:
    """For each aggregate metadata key that people type, give an example of a typo. Nova checks none of these keys."""
    aggregates = catalog.aggregates.values()
    keys = {key for declared in aggregates for key in declared.metadata if not key.startswith(GIVEN_TRAIT_KEY)}
    if any(declared.projects for declared in aggregates):
        keys.add(TENANT_KEY)
    return {key: key[:1] + key[2:] if key[1:] else key * 2 for key in sorted(keys)}
