"""The scheduler's filters, weighers and options, with the releases that have them."""

from typing import NamedTuple

from flavorctl.findings import Problem, Rule
from flavorctl.nova.releases import Release, release_label
from flavorctl.nova.settings.weighers import WEIGHERS as WEIGHERS
from flavorctl.rules.scheduler_settings import (
    DEPRECATED_FILTER,
    DEPRECATED_OPTION,
    SITE_FILTER,
    UNAVAILABLE_FILTER,
    UNAVAILABLE_OPTION,
    UNKNOWN_FILTER,
)
from flavorctl.spelling import nearest, slip_for


class Feature(NamedTuple):
    """A filter, weigher or option. Releases are Nova's major versions; `first` is 0 for one that predates Yoga."""

    name: str
    description: str = ""
    first: int = 0
    deprecated: int | None = None
    removed: int | None = None
    instead: str | None = None
    """What to do without it."""

    def exists_in(self, release: Release) -> bool:
        return self.first <= release.nova and (self.removed is None or release.nova < self.removed)


_PLACEMENT = "remove it: Placement checks capacity"
_RATIOS = "remove it, and set allocation ratios in each compute node's nova.conf or in Placement"
_CLASSES = "remove it, and ask for whole nodes with a custom resource class"
_ZONES = "remove it: Placement selects the zone"
_ISOLATION = "use isolated aggregates (enable_isolated_aggregate_filtering)"

FILTERS = (
    Feature("AggregateImagePropertiesIsolation", "Refuses images whose properties contradict aggregate metadata."),
    Feature("AggregateInstanceExtraSpecsFilter", "Matches a flavor's aggregate keys and bare keys with metadata."),
    Feature("AggregateIoOpsFilter", "IoOpsFilter with a limit for each aggregate."),
    Feature("AggregateMultiTenancyIsolation", "Closes an aggregate to the projects that it does not list."),
    Feature("AggregateNumInstancesFilter", "NumInstancesFilter with a limit for each aggregate."),
    Feature("AggregateTypeAffinityFilter", "Closes an aggregate to the flavors that it does not list."),
    Feature("AllHostsFilter", "Removes no host."),
    Feature("ComputeCapabilitiesFilter", "Matches a flavor's capabilities: keys with the host's state."),
    Feature("ComputeFilter", "Removes hosts whose service is disabled or down."),
    Feature("DifferentHostFilter", "Honours the different_host hint."),
    Feature("ImagePropertiesFilter", "Matches the image's architecture, hypervisor and mode with the host."),
    Feature("IoOpsFilter", "Removes hosts that are busy with too many builds, moves and snapshots."),
    Feature("IsolatedHostsFilter", "Keeps isolated_images on isolated_hosts."),
    Feature("JsonFilter", "Honours the query hint."),
    Feature("MetricsFilter", "Removes hosts that lack the metrics that the weigher needs."),
    Feature("NUMATopologyFilter", "Fits pinned CPUs, huge pages and guest NUMA cells onto the host's cells."),
    Feature("NumInstancesFilter", "Removes hosts that have max_instances_per_host servers."),
    Feature("PciPassthroughFilter", "Removes hosts that lack the PCI devices asked for."),
    Feature("SameHostFilter", "Honours the same_host hint."),
    Feature("ServerGroupAffinityFilter", "Keeps the servers of an affinity group together."),
    Feature("ServerGroupAntiAffinityFilter", "Keeps the servers of an anti-affinity group apart."),
    Feature("SimpleCIDRAffinityFilter", "Honours the build_near_host_ip and cidr hints."),
    Feature("AvailabilityZoneFilter", "Keeps a server in its zone.", 0, 24, 28, _ZONES),
    Feature("RetryFilter", "Skipped hosts that had failed.", 0, 20, 22, "remove it: nothing takes its place"),
    Feature("TrustedFilter", "Asked an attestation service.", 0, 16, 17, "remove it, and mark such hosts with a trait"),
    Feature("TypeAffinityFilter", "Kept one flavor to a host.", 0, 16, 17, "remove it, and use node classes"),
    *(
        Feature(f"{prefix}{resource}Filter", "Checked capacity.", 0, deprecated, removed, instead)
        for resource in ("Core", "Ram", "Disk")
        for prefix, deprecated, removed, instead in (
            ("", 19, 20, _PLACEMENT),
            ("Aggregate", 20, 22, _RATIOS),
            ("Exact", 16, 18, _CLASSES),
        )
    ),
)


# Only the options that some known release lacks or has deprecated.
OPTIONS = (
    Feature("pci_in_placement", first=27),
    Feature("image_props_weight_setting", first=31),
    Feature("query_placement_for_availability_zone", "", 0, 24, 28, _ZONES),
    Feature("disable_fallback_pcpu_query", "", 0, 20, None, "set cpu_dedicated_set on every host with pinned servers"),
    Feature("aggregate_image_properties_isolation_namespace", deprecated=33, instead=_ISOLATION),
    Feature("aggregate_image_properties_isolation_separator", deprecated=33, instead=_ISOLATION),
    *(Feature(weigher.multiplier, first=weigher.first) for weigher in WEIGHERS if weigher.first),
)

_FILTERS = {feature.name: feature for feature in FILTERS}
_WEIGHERS = {weigher.name: Feature(weigher.name, first=weigher.first) for weigher in WEIGHERS}
_OPTIONS = {feature.name: feature for feature in OPTIONS}


def check_filter(name: str, release: Release) -> list[Problem]:
    """Problems of one entry of enabled_filters."""
    if name in _FILTERS:
        return _check_release(_FILTERS[name], release, UNAVAILABLE_FILTER, DEPRECATED_FILTER)
    if name in _WEIGHERS:
        return [
            Problem(UNKNOWN_FILTER, f"{name} is a weigher, not a filter", "list it in weight_classes", name, "value")
        ]
    if "," in name:
        message = f"{name!r} is several filters in one entry"
        return [Problem(UNKNOWN_FILTER, message, "write them as a YAML list", name, "value")]
    # Nova's own names end in Filter or not with no pattern, and enabled_filters takes no module path.
    stems = {known.removesuffix("Filter"): known for known in _FILTERS}
    stem = slip_for(name.rpartition(".")[2], _FILTERS) or slip_for(name.removesuffix("Filter"), stems)
    if stem is None:
        message = f"{name} is not one of Nova's filters, so the hosts that it removes cannot be judged"
        return [Problem(SITE_FILTER, message, key=name, part="value")]
    meant = _FILTERS[stems.get(stem, stem)]
    if not meant.exists_in(release):
        return [
            Problem(
                UNKNOWN_FILTER, f"Nova has no filter {name}, nor {meant.name} any more", meant.instead, name, "value"
            )
        ]
    certain = meant.name if name.casefold() == meant.name.casefold() else None
    return [
        Problem(UNKNOWN_FILTER, f"Nova has no filter {name}", f"did you mean {meant.name}?", name, "value", certain)
    ]


def check_weigher(path: str, release: Release) -> list[Problem]:
    """Problems of one entry of weight_classes. A site's own weigher has none, as it removes no host."""
    name = path.rpartition(".")[2]
    if name in _WEIGHERS:
        problems = _check_release(_WEIGHERS[name], release, UNAVAILABLE_FILTER, DEPRECATED_FILTER)
        return [problem._replace(key=path) for problem in problems]
    known = [*_WEIGHERS, "all_weighers"]
    if name in known or not path.startswith("nova."):
        return []
    meant = nearest(name, known)
    return [Problem(UNKNOWN_FILTER, f"Nova has no weigher {name}", meant and f"did you mean {meant}?", path, "value")]


def check_option(name: str, release: Release) -> list[Problem]:
    """Problems of setting a scheduler option of nova.conf in this release."""
    if name not in _OPTIONS:
        return []
    problems = _check_release(_OPTIONS[name], release, UNAVAILABLE_OPTION, DEPRECATED_OPTION)
    return [problem._replace(part="key") for problem in problems]


def _check_release(feature: Feature, release: Release, unavailable: Rule, deprecated: Rule) -> list[Problem]:
    name, declared = feature.name, release_label(release.nova)
    if release.nova < feature.first:
        message = f"{name} is new in {release_label(feature.first)}, and the release is {declared}"
        return [Problem(unavailable, message, "remove it, or correct cloud.release", name, "value")]
    if feature.removed is not None and release.nova >= feature.removed:
        message = f"{name} was removed in {release_label(feature.removed)}"
        return [Problem(unavailable, message, feature.instead, name, "value")]
    if feature.deprecated is not None and release.nova >= feature.deprecated:
        end = f" and is gone from {release_label(feature.removed)}" if feature.removed else ""
        message = f"{name} has been deprecated since {release_label(feature.deprecated)}{end}"
        return [Problem(deprecated, message, feature.instead, name, "value")]
    return []
