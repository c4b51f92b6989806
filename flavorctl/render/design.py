"""Work out what a catalog's design document recommends: nova.conf, test boots, and the typos to beware of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.access import as_admins_boot_it
from flavorctl.catalog.declared import Catalog, ProjectRef
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY
from flavorctl.catalog.projects import current, project_refs
from flavorctl.explain.zones import other_zones_with_hosts
from flavorctl.lint.keys.extra_specs import silent_misspelling
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, TENANT_KEY
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.scheduler.needed_settings import is_enabled, with_settings
from flavorctl.nova.settings.scheduler import ALL_FILTERS, DEFAULT_FILTERS, ESSENTIAL_FILTERS, ISOLATION
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, FREE_SPACE_WEIGHERS
from flavorctl.render import advice


class NovaConfOptions(NamedTuple):
    """The options of nova.conf that a catalog depends on. Each default here is Nova's."""

    filters: Sequence[str] = DEFAULT_FILTERS
    isolates_aggregates: bool = False
    limits_tenants: bool = False
    packs: bool = False
    unified_limits: bool = False
    available_filters: Sequence[str] = (ALL_FILTERS,)
    weight_classes: Sequence[str] = (ALL_WEIGHERS,)

    def lines(self) -> list[str]:
        return [
            "[scheduler]",
            f"{ISOLATION} = {str(self.isolates_aggregates).lower()}",
            f"limit_tenants_to_placement_aggregate = {str(self.limits_tenants).lower()}",
            "[filter_scheduler]",
            *(f"available_filters = {path}" for path in self.available_filters),
            f"enabled_filters = {','.join(self.filters)}",
            f"weight_classes = {','.join(self.weight_classes)}",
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
    restored_filters: Sequence[str]
    """The default filters that every cloud needs, and that the declared list lacks."""
    added_weighers: Sequence[str]
    """The weighers that `nova_conf` has beyond the declared ones."""


class PlacementTest(NamedTuple):
    """A boot that shows whether one flavor lands where it should."""

    flavor: str
    hosts: frozenset[str]
    project: ProjectRef | None
    """The project to boot as, if the flavor's hosts are reserved for projects."""
    zone: str | None
    """The zone to name, if default_schedule_zone has none of the flavor's hosts."""
    may_use_unlisted_hosts: bool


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
    return {weigher.multiplier: -1.0 if packs else 1.0 for weigher in FREE_SPACE_WEIGHERS}


def settings_advice(catalog: Catalog) -> SettingsAdvice:
    config, needed_by = catalog.scheduler, advice.settings_needed_by(catalog)
    classes = [node_class for node_class in catalog.node_classes.values() if not node_class.resource_class]
    fills = {node_class.name: advice.fill_advice(catalog, node_class) for node_class in classes}
    largest = max(classes, key=lambda each: len(catalog.aggregates[each.aggregate].hosts or ()), default=None)
    restored = [name for name in ESSENTIAL_FILTERS if name not in config.enabled_filters]
    filters = [*config.enabled_filters, *restored, *(name for name in needed_by if name != ISOLATION)]
    weighers = advice.missing_weighers(catalog, advises_fill=bool(fills))
    nova_conf = NovaConfOptions(
        filters=list(dict.fromkeys(filters)),
        isolates_aggregates=config.enable_isolated_aggregate_filtering or ISOLATION in needed_by,
        limits_tenants=config.limit_tenants_to_placement_aggregate,
        packs=bool(largest and fills[largest.name].pack),
        unified_limits=catalog.quota_driver != "nova",
        available_filters=list(dict.fromkeys([ALL_FILTERS, *config.available_filters])),
        weight_classes=[*config.weight_classes, *(weigher.path for weigher in weighers)],
    )
    already_enabled = frozenset(setting for setting in needed_by if is_enabled(config, setting))
    return SettingsAdvice(nova_conf, needed_by, already_enabled, fills, restored, [one.name for one in weighers])


def placement_tests(catalog: Catalog, settings: SettingsAdvice) -> Iterator[PlacementTest]:
    """The hosts are those that each flavor reaches once nova.conf has the settings that the catalog needs."""
    cloud = desired_cloud(catalog, assume_members=True)
    scheduler = Scheduler(cloud, with_settings(catalog.scheduler, settings.needed_by), any_project=True)
    for declared in catalog.flavors.values():
        if declared.retired:
            continue
        boot = BootRequest(as_admins_boot_it(cloud.flavors.get(declared.name, declared.flavor)))
        if zones := other_zones_with_hosts(scheduler, boot):
            boot = replace(boot, zone=zones[0])
        hosts = scheduler.place(boot).possible_hosts
        aggregates = [catalog.aggregates[catalog.node_classes[name].aggregate] for name in declared.node_classes]
        unlisted = not aggregates or not all(one.manage_hosts for one in aggregates)
        yield PlacementTest(declared.name, hosts, _project(catalog, scheduler, boot, hosts), boot.zone, unlisted)


def _project(catalog: Catalog, scheduler: Scheduler, boot: BootRequest, hosts: frozenset[str]) -> ProjectRef | None:
    """Find a project that may use the flavor and reaches some of its hosts. None is the admin's own project."""
    flavor, declared = boot.flavor, catalog.flavors[boot.flavor.name]
    aggregates = (catalog.aggregates[catalog.node_classes[name].aggregate] for name in declared.node_classes)
    reserving = [project for aggregate in aggregates for project in current(aggregate.projects)]
    for project in reserving:
        if flavor.public or project.label in flavor.projects:
            return project
    if not (hosts and scheduler.named_projects):
        return None
    # The model judges a private flavor that has no grants for an admin, in a project that no aggregate names.
    as_admin = scheduler.place(replace(boot, flavor=replace(flavor, public=False, projects=frozenset())))
    if as_admin.possible_hosts and as_admin.possible_hosts <= hosts:
        return None
    users = sorted(scheduler.named_projects if flavor.public else flavor.projects)
    label = next((one for one in users if scheduler.place(replace(boot, project=one)).possible_hosts), None)
    return next((one for one in project_refs(catalog) if one.label == label), ProjectRef(id=label)) if label else None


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
