"""Check that each quota can be enforced, and that a node class can honour its projects' quotas."""

import heapq
import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog, DeclaredQuota, FreeShare, NodeClass
from flavorctl.catalog.desired import shown_under_unified_limits
from flavorctl.catalog.nodes import PlaceholderNode, class_nodes
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.findings import Finding, Location, finding
from flavorctl.lint.context import Context
from flavorctl.model import Flavor, Node, Quotas
from flavorctl.nova.releases import UNLIMITED_UNIFIED_LIMITS
from flavorctl.nova.request import BASE_CLASSES, BootRequest, resource_request
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import count, listing
from flavorctl.rules.quotas import LIMITS_HIDDEN, NOT_ENFORCED, OVERBOOKED, QUOTA_CONFLICT, UNREGISTERED, WRONG_DRIVER
from flavorctl.simulate.capacity.totals import Total, amount_to_keep_free, resource_totals
from flavorctl.simulate.lookup import hosts_by_zone
from flavorctl.spelling import Typo, nearest

_DECLARE_THE_DRIVER = (
    "if [quota] driver in nova.conf is nova.quota.UnifiedLimitsDriver, add `cloud: {quota_driver: unified_limits}`, as "
    "`flavorctl import --nova-conf FILE --out DIR` would; otherwise remove the limit"
)
# Before 9.0, `--service` takes a service's name or id, and not its type.
_LOOK_UP_SERVICE_ID = '"$(openstack service show -f value -c id compute)"'
_FIELDS = {"VCPU": "cores", "MEMORY_MB": "ram"}
_UNITS_IN_A_GIB = {"MEMORY_MB": 1024, "DISK_GB": 1}


class _FlavorUsage(NamedTuple):
    """A group of flavors that take the same resources on the same nodes."""

    takes: Mapping[str, int]
    nodes: frozenset[str]
    projects: frozenset[str] | None
    """None stands for every project."""


class _QuotaAnalysis:
    """Holds what the checks of quotas have in common."""

    def __init__(self, context: Context) -> None:
        self.context, self.catalog = context, context.catalog
        self.unified = self.catalog.quota_driver == "unified_limits"
        self.directory = ProjectDirectory(context.desired.projects)
        self.quotas = {self.directory.id_of(quota.project): quota for quota in reversed(self.catalog.quotas)}

    @cached_property
    def zones(self) -> dict[str, str]:
        """Each host's zone."""
        by_zone = hosts_by_zone(self.context.desired, self.catalog.scheduler)
        return {host: zone for zone, hosts in by_zone.items() for host in hosts}

    @cached_property
    def uses(self) -> list[_FlavorUsage]:
        alike: dict[tuple[frozenset[tuple[str, int]], frozenset[str]], list[Flavor]] = {}
        for flavor in self.context.desired.flavors.values():
            if flavor.public or flavor.projects:
                takes = resource_request(BootRequest(flavor), self.catalog.scheduler).resources
                nodes = self.context.scheduler.reach(flavor).nodes
                alike.setdefault((frozenset(takes.items()), nodes), []).append(flavor)
        return [_FlavorUsage(dict(takes), nodes, _granted(flavors)) for (takes, nodes), flavors in alike.items()]


def _granted(flavors: list[Flavor]) -> frozenset[str] | None:
    return None if any(f.public for f in flavors) else frozenset(p for flavor in flavors for p in flavor.projects)


def _users(uses: list[_FlavorUsage]) -> set[str] | None:
    return None if any(use.projects is None for use in uses) else {p for use in uses for p in use.projects or ()}


def check(context: Context) -> Iterator[Finding]:
    if not context.catalog.quotas:
        return
    analysis = _QuotaAnalysis(context)
    yield from _check_conflicts(analysis)
    yield from _check_unified_limits(analysis) if analysis.unified else _check_nova_driver(analysis.catalog)
    if context.existing:
        yield from _check_driver(analysis, context.existing.quotas)
        if analysis.unified:
            yield from _check_hidden(analysis, context.existing.quotas)
            yield from _check_registered(analysis, context.existing.quotas)
    for name, nodes in class_nodes(context.catalog.node_classes, context.desired).items():
        yield from _check_overbooked(analysis, context.catalog.node_classes[name], nodes)


def _location(quota: DeclaredQuota, *path: str) -> Location:
    return quota.item.entries(*path[:-1])[path[-1]].key_location


def _check_conflicts(analysis: _QuotaAnalysis) -> Iterator[Finding]:
    for quota in analysis.catalog.quotas:
        first = analysis.quotas[analysis.directory.id_of(quota.project)]
        if first is not quota:
            message = f"{quota.project.label} and {first.project.label} are one project, which has two quotas"
            yield finding(
                QUOTA_CONFLICT, _location(quota, "project"), message, related=(("first", _location(first, "project")),)
            )
        for name, field in _FIELDS.items() if analysis.unified else ():
            if name in quota.resources and quota.limits.get(field, quota.resources[name]) != quota.resources[name]:
                message = f"quota of {quota.project.label}: {field} and {name} are one limit, but differ"
                yield finding(QUOTA_CONFLICT, _location(quota, "resources", name), message)


def _check_nova_driver(catalog: Catalog) -> Iterator[Finding]:
    declared = "quota_driver" in catalog.tree.entries("cloud")
    why = "Nova's own quota driver cannot" if declared else "cloud.quota_driver is not set, and Nova's default cannot"
    for quota in catalog.quotas:
        if quota.resources:
            message = f"quota of {quota.project.label}: {why} limit {listing(quota.resources)}"
            yield finding(
                NOT_ENFORCED, _location(quota, "resources"), message, None if declared else _DECLARE_THE_DRIVER
            )


def _check_unified_limits(analysis: _QuotaAnalysis) -> Iterator[Finding]:
    """Find the limits that have no effect under unified limits, which count what a server takes in Placement."""
    cloud = analysis.context.desired
    pcpu_users = _users([use for use in analysis.uses if "PCPU" in use.takes])
    has_default = cloud.quotas.registered.get("class:PCPU", -1) >= 0
    asked = {name for use in analysis.uses for name in use.takes}
    known = asked.union(BASE_CLASSES, *(p.inventories for node in cloud.nodes for p in providers(node)))
    unknown = {name for quota in analysis.catalog.quotas for name in quota.resources} - known
    meant = {name: near for name in unknown if (near := nearest(name, asked))}
    for project, quota in analysis.quotas.items():
        prefix = f"quota of {quota.project.label}"
        has_unlimited_pcpus = (pcpu_users is None or project in pcpu_users) and "PCPU" not in quota.resources
        own = cloud.quotas.limits.get(project, {})
        if has_unlimited_pcpus and quota.limits.get("cores", -1) >= 0 and not has_default and "class:PCPU" not in own:
            message = f"{prefix}: cores does not count the pinned CPUs of the flavors that it may use"
            yield finding(
                NOT_ENFORCED, _location(quota, "cores"), message, "add resources: {PCPU: N}", severity="warning"
            )
        for name in quota.resources.keys() & meant.keys():
            where, typo = _location(quota, "resources", name), Typo(name, meant[name])
            message = f"{prefix}: no flavor takes {name}, and no host has it"
            yield finding(NOT_ENFORCED, where, message, f"did you mean {typo.meant}?", severity="warning", typo=typo)


def _check_driver(analysis: _QuotaAnalysis, existing: Quotas) -> Iterator[Finding]:
    in_keystone = partial(shown_under_unified_limits, existing)
    read = [
        project for project in reversed(analysis.quotas) if project in existing.nova and project not in existing.hidden
    ]
    differing = next(
        (project for project in read if not in_keystone(project).items() <= existing.nova[project].items()), None
    )
    where = analysis.catalog.locate("cloud", "quota_driver")
    if analysis.unified and differing:
        shown, kept = existing.nova[differing], in_keystone(differing)
        field = next(field for field in kept if shown.get(field) != kept[field])
        message = (
            f"Nova does not follow Keystone's limits: it gives {analysis.directory.label(differing)} "
            f"{shown.get(field)} for {field}, where unified limits would give {kept[field]}"
        )
        yield finding(WRONG_DRIVER, where, message)
    elif not analysis.unified and read and not differing:
        if "quota_driver" not in analysis.catalog.tree.entries("cloud"):
            where = analysis.catalog.locate("quotas")
        message = "Nova's quotas equal Keystone's limits, so it may run unified limits and ignore changes to them"
        yield finding(WRONG_DRIVER, where, message, severity="warning")


def _check_hidden(analysis: _QuotaAnalysis, existing: Quotas) -> Iterator[Finding]:
    if hidden := analysis.quotas.keys() & existing.hidden:
        projects = listing(map(analysis.directory.label, hidden))
        message = f"Keystone hides the limits of {projects} from these credentials, so their present values are unknown"
        yield finding(LIMITS_HIDDEN, analysis.catalog.locate("quotas"), message)


def _check_registered(analysis: _QuotaAnalysis, existing: Quotas) -> Iterator[Finding]:
    catalog, planned = analysis.catalog, analysis.context.desired.quotas.registered
    taken = set()
    if not UNLIMITED_UNIFIED_LIMITS.is_in(catalog.release.nova):  # every class that a server takes must be registered
        taken = {f"class:{name}" for use in analysis.uses for name in use.takes}
    for name in sorted({"servers", *taken, *planned} - existing.registered.keys()):
        if name not in planned:
            message = f"{name} has no registered limit, so by default Nova refuses every boot that needs it"
        elif planned[name]:
            message = f"apply registers {name} as unlimited, so only the projects listed here are held to a limit"
        else:
            message = f"apply registers {name} with a default of 0, so a project with no limit of its own gets none"
        region = f" --region {shlex.quote(region)}" if (region := analysis.context.desired.region) else ""
        service = shlex.quote(existing.service_id) if existing.service_id else _LOOK_UP_SERVICE_ID
        suggestion = f"to choose the default, first run `openstack registered limit create --service {service}{region} "
        suggestion += f"--default-limit N {name}`, with the system scope if Keystone demands it"
        where = catalog.locate("quotas")
        yield finding(UNREGISTERED, where, message, suggestion, severity="note" if planned.get(name) else None)


def _check_overbooked(analysis: _QuotaAnalysis, node_class: NodeClass, nodes: list[Node]) -> Iterator[Finding]:
    if any(isinstance(node, PlaceholderNode) for node in nodes):  # its hosts are not known
        return
    names = {node.root.name for node in nodes}
    reaching = {reach for reach in {use.nodes for use in analysis.uses} if not reach.isdisjoint(names)}
    uses = [use for use in analysis.uses if use.nodes in reaching]
    aggregate = analysis.catalog.aggregates[node_class.aggregate]
    reserved_for = analysis.directory.ids(aggregate.projects)
    if aggregate.projects and not reserved_for:  # It is closed to every project.
        return
    for name, totals in _as_quotas_count(analysis, resource_totals(nodes)).items():
        taking = [use for use in uses if name in use.takes or (name == "VCPU" and _pools_cpus(analysis, use))]
        users = _users(taking)
        # A class that is open to all is overbooked as a matter of course, unless it has headroom to keep.
        if not (taking and totals.is_complete) or (users is None and not reserved_for and node_class.headroom is None):
            continue
        users = (
            set(reserved_for or analysis.quotas) if users is None else users & reserved_for if reserved_for else users
        )
        limits = _limits(analysis, node_class, name, taking, users)
        allowed = totals.capacity - _kept_free(analysis, node_class, nodes, name, totals.capacity)
        if sum(limits.values()) > allowed:
            where = node_class.item.entries().get("headroom", node_class.item).key_location
            message = _overbooked_message(node_class, name, limits, allowed)
            yield finding(OVERBOOKED, where, message, subject=("aggregate", aggregate.name))


def _kept_free(analysis: _QuotaAnalysis, node_class: NodeClass, nodes: list[Node], name: str, capacity: int) -> int:
    """Return how much of a resource the headroom keeps back: its share, or what the largest hosts or zone offer."""
    if (headroom := node_class.headroom) is None:
        return 0
    if isinstance(headroom, FreeShare):
        return amount_to_keep_free(headroom, capacity)
    lost_together: dict[str, list[Node]] = {}
    for node in nodes:
        lost_together.setdefault(analysis.zones[node.host] if headroom.unit == "zone" else node.host, []).append(node)
    totals = (_as_quotas_count(analysis, resource_totals(each)) for each in lost_together.values())
    return sum(heapq.nlargest(headroom.number, (each[name].capacity for each in totals if name in each)))


def _pools_cpus(analysis: _QuotaAnalysis, use: _FlavorUsage) -> bool:
    return not analysis.unified and "PCPU" in use.takes


def _as_quotas_count(analysis: _QuotaAnalysis, held: dict[str, Total]) -> dict[str, Total]:
    """Nova's own driver counts shared and pinned CPUs together."""
    if analysis.unified or "PCPU" not in held:
        return held
    both = [held.pop(name) for name in ("VCPU", "PCPU") if name in held]
    return {"VCPU": Total(sum(each.capacity for each in both), all(each.is_complete for each in both))} | held


def _limits(
    analysis: _QuotaAnalysis, node_class: NodeClass, name: str, taking: list[_FlavorUsage], users: set[str]
) -> dict[str, float]:
    """Return the most of a resource that each project may take in the class, if its quota limits that at all."""
    field = "instances" if name == node_class.resource_class else _FIELDS.get(name, "")
    # Where every flavor takes a device, a limit on that device also limits the rest.
    devices = set.intersection(*(set(use.takes) for use in taking)) - BASE_CLASSES if analysis.unified else set()
    most_per_device = {device: max(use.takes[name] / use.takes[device] for use in taking) for device in devices}
    limits = {}
    for project in users & analysis.quotas.keys():
        quota = analysis.quotas[project]
        given = [quota.limits.get(field), quota.resources.get(name) if analysis.unified else None]
        if stated := [float("inf") if limit < 0 else limit for limit in given if limit is not None]:
            implied = [
                quota.resources[d] * each // 1 for d, each in most_per_device.items() if quota.resources.get(d, -1) >= 0
            ]
            limits[analysis.directory.label(project)] = min(stated + implied)
    return limits


def _overbooked_message(node_class: NodeClass, name: str, limits: Mapping[str, float], allowed: int) -> str:
    def amount(number: float, rounded: Callable[[float], int]) -> str:
        """Both sizes are in GiB, so that they can be compared, and are rounded apart, so that they differ."""
        if name not in _UNITS_IN_A_GIB:
            return f"{int(number):,}"
        tenths = rounded(number * 10 / _UNITS_IN_A_GIB[name])
        return f"{tenths / 10:.1f}".removesuffix(".0") + "GiB"

    prefix, what = f"node class {node_class.name}", _FIELDS.get(name, name)
    has, headroom = f"it has {amount(allowed, math.floor)}", node_class.headroom
    if isinstance(headroom, FreeShare):
        has += f" after {headroom} headroom" if headroom.share else ""
    elif headroom:
        has += f" after the loss of {headroom}"
    if unlimited := [project for project, limit in limits.items() if limit == float("inf")]:
        return f"{prefix}: {listing(unlimited, 3)} may take any amount of {what}, and {has}"
    who = f"{count(len(limits), 'project')} ({listing(limits, 3)})"
    return f"{prefix}: the quotas of {who} allow {amount(sum(limits.values()), math.ceil)} of {what}, and {has}"
