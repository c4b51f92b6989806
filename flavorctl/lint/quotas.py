"""Check that each quota can be enforced, and that a node class can honour its projects' quotas."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredQuota, NodeClass
from flavorctl.catalog.desired import LIMIT_NAMES
from flavorctl.catalog.nodes import class_nodes
from flavorctl.catalog.projects import Directory
from flavorctl.findings import Finding, Location, finding
from flavorctl.lint.context import Context
from flavorctl.model import Flavor, Node, Quotas
from flavorctl.nova.request import BASE_CLASSES, BootRequest, resource_request
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import count, listing
from flavorctl.rules.quotas import NOT_ENFORCED, OVERBOOKED, QUOTA_CONFLICT, UNREGISTERED, WRONG_DRIVER
from flavorctl.simulate.resource_totals import ResourceTotals, stocks
from flavorctl.spelling import nearest
from flavorctl.units import format_size

_DECLARE_THE_DRIVER = (
    "if [quota] driver in nova.conf is nova.quota.UnifiedLimitsDriver, add `cloud: {quota_driver: unified_limits}`, as "
    "`flavorctl import --nova-conf FILE --out DIR` would; otherwise remove the limit"
)
_FIELDS = {"VCPU": "cores", "MEMORY_MB": "ram"}
_SIZES = {"MEMORY_MB": "MiB", "DISK_GB": "GiB"}


class _Use(NamedTuple):
    """Flavors that take the same resources of the same nodes."""

    takes: Mapping[str, int]
    nodes: frozenset[str]
    projects: frozenset[str] | None
    """None is every project."""


class _QuotaAnalysis:
    """What the checks below share."""

    def __init__(self, context: Context) -> None:
        self.context, self.catalog = context, context.catalog
        self.unified = self.catalog.quota_driver == "unified_limits"
        self.directory = Directory(context.desired.projects)
        self.quotas = {self.directory.id_of(quota.project): quota for quota in reversed(self.catalog.quotas)}

    @cached_property
    def uses(self) -> list[_Use]:
        alike: dict[tuple[frozenset[tuple[str, int]], frozenset[str]], list[Flavor]] = {}
        for flavor in self.context.desired.flavors.values():
            if flavor.public or flavor.projects:
                takes = resource_request(BootRequest(flavor), self.catalog.scheduler).resources
                nodes = self.context.scheduler.reach(flavor).nodes
                alike.setdefault((frozenset(takes.items()), nodes), []).append(flavor)
        return [_Use(dict(takes), nodes, _granted(flavors)) for (takes, nodes), flavors in alike.items()]


def _granted(flavors: list[Flavor]) -> frozenset[str] | None:
    return None if any(f.public for f in flavors) else frozenset(p for flavor in flavors for p in flavor.projects)


def _users(uses: list[_Use]) -> set[str] | None:
    return None if any(use.projects is None for use in uses) else {p for use in uses for p in use.projects or ()}


def check(context: Context) -> Iterator[Finding]:
    if not context.catalog.quotas:
        return
    survey = _QuotaAnalysis(context)
    yield from _conflicts(survey)
    yield from _unlimited_classes(survey) if survey.unified else _beyond_nova(survey.catalog)
    if context.existing:
        yield from _driver(survey, context.existing.quotas)
        if survey.unified:
            yield from _unregistered(survey, context.existing.quotas.registered)
    for name, nodes in class_nodes(context.catalog.node_classes, context.desired).items():
        yield from _overbooked(survey, context.catalog.node_classes[name], nodes)


def _at(quota: DeclaredQuota, *path: str) -> Location:
    return quota.item.entries(*path[:-1])[path[-1]].key_location


def _conflicts(survey: _QuotaAnalysis) -> Iterator[Finding]:
    for quota in survey.catalog.quotas:
        first = survey.quotas[survey.directory.id_of(quota.project)]
        if first is not quota:
            message = f"{quota.project.label} and {first.project.label} are one project, which has two quotas"
            yield finding(QUOTA_CONFLICT, _at(quota, "project"), message, related=(("first", _at(first, "project")),))
        for name, field in _FIELDS.items() if survey.unified else ():
            if name in quota.resources and quota.limits.get(field, quota.resources[name]) != quota.resources[name]:
                message = f"quota of {quota.project.label}: {field} and {name} are one limit, but differ"
                yield finding(QUOTA_CONFLICT, _at(quota, "resources", name), message)


def _beyond_nova(catalog: Catalog) -> Iterator[Finding]:
    declared = "quota_driver" in catalog.tree.entries("cloud")
    why = "Nova's own quota driver cannot" if declared else "cloud.quota_driver is not set, and Nova's default cannot"
    for quota in catalog.quotas:
        if quota.resources:
            message = f"quota of {quota.project.label}: {why} limit {listing(quota.resources)}"
            yield finding(NOT_ENFORCED, _at(quota, "resources"), message, None if declared else _DECLARE_THE_DRIVER)


def _unlimited_classes(survey: _QuotaAnalysis) -> Iterator[Finding]:
    """Limits that miss their mark under unified limits, which count what a server takes in Placement."""
    cloud = survey.context.desired
    pinning = _users([use for use in survey.uses if "PCPU" in use.takes])
    has_default = cloud.quotas.registered.get("class:PCPU", -1) >= 0
    asked = {name for use in survey.uses for name in use.takes}
    known = asked.union(BASE_CLASSES, *(p.inventories for node in cloud.nodes for p in providers(node)))
    unknown = {name for quota in survey.catalog.quotas for name in quota.resources} - known
    meant = {name: near for name in unknown if (near := nearest(name, asked))}
    for project, quota in survey.quotas.items():
        lead = f"quota of {quota.project.label}"
        pins = (pinning is None or project in pinning) and "PCPU" not in quota.resources
        own = cloud.quotas.limits.get(project, {})
        if pins and quota.limits.get("cores", -1) >= 0 and not has_default and "class:PCPU" not in own:
            message = f"{lead}: cores does not count the pinned CPUs of the flavors that it may use"
            yield finding(NOT_ENFORCED, _at(quota, "cores"), message, "add resources: {PCPU: N}", severity="warning")
        for name in quota.resources.keys() & meant.keys():
            message, cure = f"{lead}: no flavor takes {name}, and no host has it", f"did you mean {meant[name]}?"
            yield finding(NOT_ENFORCED, _at(quota, "resources", name), message, cure, severity="warning")


def _driver(survey: _QuotaAnalysis, existing: Quotas) -> Iterator[Finding]:
    """Under unified limits, Nova's quota API shows Keystone's limits, and 0 where there is none."""

    def in_keystone(project: str) -> dict[str, int]:
        limits = {**existing.registered, **existing.limits.get(project, {})}
        return {field: limits.get(name, 0) for field, name in LIMIT_NAMES.items()}

    read = [project for project in reversed(survey.quotas) if project in existing.nova]
    differing = next((project for project in read if existing.nova[project] != in_keystone(project)), None)
    where = survey.catalog.locate("cloud", "quota_driver")
    if survey.unified and differing:
        shown, kept = existing.nova[differing], in_keystone(differing)
        field = next(field for field in kept if shown.get(field) != kept[field])
        message = (
            f"Nova does not follow Keystone's limits: it gives {survey.directory.label(differing)} "
            f"{shown.get(field)} for {field}, where unified limits would give {kept[field]}"
        )
        yield finding(WRONG_DRIVER, where, message)
    elif not survey.unified and read and not differing:
        if "quota_driver" not in survey.catalog.tree.entries("cloud"):
            where = survey.catalog.locate("quotas")
        message = "Nova's quotas equal Keystone's limits, so it may run unified limits and ignore changes to them"
        yield finding(WRONG_DRIVER, where, message, severity="warning")


def _unregistered(survey: _QuotaAnalysis, registered: Mapping[str, int]) -> Iterator[Finding]:
    catalog, planned = survey.catalog, survey.context.desired.quotas.registered
    # Before Nova 31, any class that a server takes must be registered.
    taken = {f"class:{name}" for use in survey.uses for name in use.takes} if catalog.release.nova < 31 else set()
    for name in sorted({"servers", *taken, *planned} - registered.keys()):
        if name not in planned:
            message = f"{name} has no registered limit, so by default Nova refuses every boot that needs it"
        elif planned[name]:
            message = f"apply registers {name} as unlimited, so only the projects listed here are held to a limit"
        else:
            message = f"apply registers {name} with a default of 0, so a project with no limit of its own gets none"
        region = f" --region {region}" if (region := survey.context.desired.region) else ""
        cure = f"to choose the default, first run `openstack registered limit create --service compute{region} "
        cure += f"--default-limit N {name}`"
        where = catalog.locate("quotas")
        yield finding(UNREGISTERED, where, message, cure, severity="note" if planned.get(name) else None)


def _overbooked(survey: _QuotaAnalysis, node_class: NodeClass, nodes: list[Node]) -> Iterator[Finding]:
    if any(node.host == f"<{node_class.name}>" for node in nodes):  # its hosts are not known
        return
    names = {node.root.name for node in nodes}
    reaching = {reach for reach in {use.nodes for use in survey.uses} if not reach.isdisjoint(names)}
    uses = [use for use in survey.uses if use.nodes in reaching]
    aggregate = survey.catalog.aggregates[node_class.aggregate]
    pinned = survey.directory.ids(aggregate.projects)
    for name, stock in _counted(survey, stocks(nodes)).items():
        taking = [use for use in uses if name in use.takes or (name == "VCPU" and _pools_cpus(survey, use))]
        users = _users(taking)
        # A class that is open to all is overbooked as a matter of course, unless it has headroom to keep.
        if not (taking and stock.whole) or (users is None and not pinned and node_class.headroom is None):
            continue
        users = set(pinned or survey.quotas) if users is None else users & pinned if pinned else users
        limits = _limits(survey, node_class, name, taking, users)
        allowed = stock.capacity - stock.to_keep(node_class.headroom or 0)
        if sum(limits.values()) > allowed:
            where = node_class.item.entries().get("headroom", node_class.item).key_location
            message = _excess(node_class, name, limits, allowed)
            yield finding(OVERBOOKED, where, message, subject=("aggregate", aggregate.name))


def _pools_cpus(survey: _QuotaAnalysis, use: _Use) -> bool:
    return not survey.unified and "PCPU" in use.takes


def _counted(survey: _QuotaAnalysis, held: dict[str, ResourceTotals]) -> dict[str, ResourceTotals]:
    """Nova's own driver counts shared and pinned CPUs together."""
    if survey.unified or "PCPU" not in held:
        return held
    both = [held.pop(name) for name in ("VCPU", "PCPU") if name in held]
    return {
        "VCPU": ResourceTotals(sum(s.capacity for s in both), sum(s.free for s in both), all(s.whole for s in both))
    } | held


def _limits(
    survey: _QuotaAnalysis, node_class: NodeClass, name: str, taking: list[_Use], users: set[str]
) -> dict[str, float]:
    """The most of a resource that each project may take in the class, for those whose quota limits it at all."""
    field = "instances" if name == node_class.resource_class else _FIELDS.get(name, "")
    # Where every flavor takes a device, a limit on that device also limits the rest.
    devices = set.intersection(*(set(use.takes) for use in taking)) - BASE_CLASSES if survey.unified else set()
    most = {device: max(use.takes[name] / use.takes[device] for use in taking) for device in devices}
    limits = {}
    for project in users & survey.quotas.keys():
        quota = survey.quotas[project]
        given = [quota.limits.get(field), quota.resources.get(name) if survey.unified else None]
        if stated := [float("inf") if limit < 0 else limit for limit in given if limit is not None]:
            implied = [quota.resources[d] * each // 1 for d, each in most.items() if quota.resources.get(d, -1) >= 0]
            limits[survey.directory.label(project)] = min(stated + implied)
    return limits


def _excess(node_class: NodeClass, name: str, limits: Mapping[str, float], allowed: int) -> str:
    def amount(number: float) -> str:
        return format_size(int(number), _SIZES[name]) if name in _SIZES else f"{int(number):,}"

    lead, what = f"node class {node_class.name}", _FIELDS.get(name, name)
    has = f"it has {amount(allowed)}" + (
        f" after {node_class.headroom * 100:g}% headroom" if node_class.headroom else ""
    )
    if unlimited := [project for project, limit in limits.items() if limit == float("inf")]:
        return f"{lead}: {listing(unlimited, 3)} may take any amount of {what}, and {has}"
    who = f"{count(len(limits), 'project')} ({listing(limits, 3)})"
    return f"{lead}: the quotas of {who} allow {amount(sum(limits.values()))} of {what}, and {has}"
