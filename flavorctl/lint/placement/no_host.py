"""Check that every flavor has a host, and say where that cannot be known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from flavorctl.catalog.absent_hosts import missing_hosts, missing_members
from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor, NodeClass, matches_any
from flavorctl.catalog.projects import flavors_for_nobody
from flavorctl.explain.fixes import Cause, exclusive_class_fix
from flavorctl.findings import Finding, FollowsFrom, Problem, Severity, SharedCause, finding
from flavorctl.hostlist import host_list
from flavorctl.lint.placement import baremetal, boundaries, tenancy
from flavorctl.lint.placement.analysis import PlacementAnalysis, on_behalf_of, reason_as_sentence
from flavorctl.nova import operators
from flavorctl.nova.driver_traits import ARCHITECTURE_PREFIX
from flavorctl.nova.guest import ALIAS
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, split_values
from flavorctl.nova.releases import ARCHITECTURE_TRAIT, ARCHITECTURE_TRAIT_IN_POINT_RELEASES, release_label
from flavorctl.nova.request import PLACEMENT_KEY, BootRequest
from flavorctl.nova.scheduler.filters.known import judges_hardware
from flavorctl.nova.scheduler.filters.record import Purpose
from flavorctl.nova.scheduler.needed_settings import needed_settings
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing
from flavorctl.rules.placement import EMPTY_CLASS, NO_GROUP_POLICY, NO_HOST, PLACEMENT_UNKNOWN
from flavorctl.rules.references import SELECTOR_COUNT
from flavorctl.spelling import Typo, typo_for

_KINDS_FOR_ALL_HOSTS = ("refused", "no-group-policy", "empty-group", "trait-conflict")
_METADATA_KINDS = ("metadata", "missing-metadata")


@dataclass(frozen=True)
class _UnknownPlacement:
    """Why it cannot be known whether some flavors have a host."""

    node_classes: tuple[str, ...]
    reason: str
    host: str | None = field(default=None, compare=False)
    """If the reason is the scheduler model's, this is one of the hosts that it cannot judge."""


_UndecidedFlavors = defaultdict[_UnknownPlacement, list[DeclaredFlavor]]


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    undecided: _UndecidedFlavors = defaultdict(list)
    for_nobody = flavors_for_nobody(analysis.catalog, analysis.cloud)
    for outcome, classes, flavors in analysis.flavor_groups:
        if outcome.hosts:
            continue
        for declared in (each for each in flavors if each.name not in for_nobody):
            if not outcome.undecided:
                yield from _no_host(analysis, declared, undecided)
            elif analysis.knows_hosts:
                host, reason = next(iter(outcome.undecided.items()))
                undecided[_UnknownPlacement(classes, reason, host)].append(declared)
            elif _asks_for_hardware(declared, analysis.catalog.release.nova):
                undecided[_UnknownPlacement((), "the catalog lists no host")].append(declared)
    for why, flavors in undecided.items():
        yield from _not_judged(analysis, why, flavors)
    yield from _empty_classes(analysis)


def _asks_for_hardware(declared: DeclaredFlavor, nova: int) -> bool:
    needs = needed_settings([declared.flavor], {}, nova, (Purpose.SELECT_CAPABILITIES, Purpose.FIT_PCI_DEVICES))
    return any(map(PLACEMENT_KEY.match, declared.keys)) or any(needs)


def _no_host(analysis: PlacementAnalysis, declared: DeclaredFlavor, undecided: _UndecidedFlavors) -> Iterator[Finding]:
    boot, classes = BootRequest(analysis.flavor(declared)), declared.node_classes
    outcome = analysis.actual.scheduler.place(boot)
    certain = not (outcome.without_unknown_filters or outcome).possible_hosts
    if not certain and analysis.catalog.scheduler.declared:
        return  # it would have none with a filter that is off, and that has its own finding
    class_hosts = analysis.hosts(*classes) or None
    cause = (analysis.actual if certain else analysis.intended).cause(boot, class_hosts)
    if cause is None or _has_own_finding(analysis, declared, cause.rejection):
        return
    why = cause.rejection
    if classes and not class_hosts and why.kind not in _KINDS_FOR_ALL_HOSTS:
        return  # _empty_classes reports it
    if reason := _why_members_are_unknown(analysis, declared, why):
        undecided[_UnknownPlacement(classes, reason)].append(declared)
        return
    opening, severity = _opening_and_severity(analysis, declared, cause, certain)
    rule = NO_GROUP_POLICY if why.kind == "no-group-policy" else NO_HOST
    message = f"{opening}{reason_as_sentence(cause, class_hosts)}{_release_remark(analysis, why)}"
    problem = Problem(rule, message, cause.fix.text, severity=severity, typo=cause.fix.typo)
    if typo := _typo_in_given_trait(analysis, why):
        problem = problem._replace(suggestion=f"did you mean {typo.meant}?", typo=typo)
    yield declared.finding(_at_culprit(problem, declared, cause))


def _typo_in_given_trait(analysis: PlacementAnalysis, why: Rejection) -> Typo | None:
    """The model suggests no trait that the catalog manages, as a class's own may open hosts that are kept closed."""
    if why.kind not in ("missing-trait", "unknown-trait") or not (why.key and why.subject):
        return None
    given = analysis.aggregate_traits
    meant = None if why.subject in given else typo_for(why.subject, given)
    return Typo(why.key, why.key.removesuffix(why.subject) + meant) if meant else None


def _release_remark(analysis: PlacementAnalysis, why: Rejection) -> str:
    nova = analysis.catalog.release.nova
    is_architecture = why.kind == "missing-trait" and (why.subject or "").startswith(ARCHITECTURE_PREFIX)
    if not is_architecture or ARCHITECTURE_TRAIT_IN_POINT_RELEASES.is_in(nova):
        return ""
    return (
        f"; the libvirt driver reports it from {release_label(ARCHITECTURE_TRAIT.first)}, not in {release_label(nova)}"
    )


def _at_culprit(problem: Problem, declared: DeclaredFlavor, cause: Cause) -> Problem:
    """Attach the problem to the key or field that is at fault."""
    why = cause.rejection
    if suggestion := exclusive_class_fix(declared, why):
        return problem._replace(suggestion=suggestion, key="node_class", part="field", typo=None)
    if why.key:
        on_value = why.kind in ("metadata", "capability", "amount", "raises")
        return problem._replace(key=why.key, part="value" if on_value else "key", replacement=cause.fix.value)
    granting = ("access_lists", "projects") if why.kind == "tenant" else ()
    fields = (name for name in (why.field, *granting, "node_class") if name in declared.fields)
    return problem._replace(key=next(fields, None), part="field")


def _has_own_finding(analysis: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> bool:
    """Tell whether another rule reports the error that is the cause. One in an unrelated key hides nothing."""
    lists = (declared.ignore, analysis.catalog.policy.ignore)
    of_machine = list(baremetal.errors(analysis, declared))
    if any(
        problem.key == why.key or why.kind == "refused" for problem in (*analysis.key_errors(declared), *of_machine)
    ):
        return True
    if not all(any(entries.hides(problem.rule.id, problem.key) for entries in lists) for problem in of_machine):
        return True
    if why.kind == "missing-metadata":
        return any(
            f"{AGGREGATE_SPEC_PREFIX}{why.subject}" in one.metadata for one in analysis.catalog.aggregates.values()
        )
    return why.kind == "refused" and why.key == ALIAS


def _why_members_are_unknown(analysis: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> str | None:
    """Return a reason why the flavor's hosts may have the metadata or trait that it asks for after all."""
    catalog, by_metadata = analysis.catalog, why.kind in _METADATA_KINDS
    if why.kind == "tenant" and tenancy.depends_on_rules(analysis, declared):
        return "only a cloud tells which projects a glob, domain or tag takes"
    if analysis.existing and why.kind not in (*_KINDS_FOR_ALL_HOSTS, "tenant"):
        homes = [analysis.aggregate(catalog.node_classes[name]) for name in declared.node_classes]
        homes = homes or [aggregate for aggregate in catalog.aggregates.values() if _supplies(aggregate, why)]
        missing = missing_hosts(catalog, analysis.existing)
        if absent := frozenset(host for aggregate in homes for host in missing_members(aggregate, missing)):
            return f"only the absent {host_list(absent)} may suit"
    if analysis.offline and by_metadata and matches_any(why.subject or "", catalog.unmanaged.metadata):
        return f"the metadata {why.subject} is unmanaged"
    if not analysis.knows_hosts and by_metadata and ":" in (why.key or "") and not catalog.aggregates:
        return "the catalog lists no host"
    unlisted = any(analysis.aggregate(catalog.node_classes[name]).hosts is None for name in declared.node_classes)
    for name, aggregate in catalog.aggregates.items():
        if _supplies(aggregate, why):
            if analysis.offline and (aggregate.hosts is None or unlisted):
                return f"which hosts are in the aggregate {name} is not known"
            if not aggregate.manage_hosts and not analysis.cloud.aggregates.get(name, aggregate).hosts:
                return f"the aggregate {name} has no members yet"
    return None


def _supplies(aggregate: DeclaredAggregate, why: Rejection) -> bool:
    if why.kind in _METADATA_KINDS and why.subject and why.subject in aggregate.metadata:
        values = split_values(aggregate.metadata[why.subject])
        return any(operators.matches(value, why.wanted or "") for value in values)
    return why.kind == "missing-trait" and why.subject in aggregate.traits


def _opening_and_severity(
    analysis: PlacementAnalysis, declared: DeclaredFlavor, cause: Cause, certain: bool
) -> tuple[str, Severity | None]:
    why = cause.rejection
    if not certain:
        return "the catalog does not declare the scheduler, and no host may be left", "warning"
    if why.kind in _KINDS_FOR_ALL_HOSTS:
        return "no host can take it", None
    if not analysis.knows_hosts:
        return "the catalog lists no host, and none may be left", "warning"
    if analysis.offline and not cause.fix.typo and _may_be_unlisted(analysis, declared, why):
        return "none of the hosts that the catalog lists can take it", "warning"
    return "no host can take it", None


def _may_be_unlisted(analysis: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> bool:
    """Tell whether a host that the catalog does not list might accept the flavor.

    A catalog may list only a part of the cloud, but it is taken to be complete for the metadata keys that it sets.
    """
    if why.kind in ("metadata", "raises") or (why.kind in _METADATA_KINDS and ":" not in (why.key or "")):
        return False
    if why.kind in _METADATA_KINDS and why.subject not in analysis.metadata_keys:
        return bool(analysis.catalog.unmanaged.aggregates) or not analysis.needs_listed_hosts(declared)
    return not analysis.needs_listed_hosts(declared)


def _not_judged(
    analysis: PlacementAnalysis, why: _UnknownPlacement, flavors: Sequence[DeclaredFlavor]
) -> Iterator[Finding]:
    classes, reason = why.node_classes, why.reason
    for declared in flavors:
        if PLACEMENT_UNKNOWN.id in declared.ignore:
            yield declared.finding(Problem(PLACEMENT_UNKNOWN, f"it is not known whether a host can take it: {reason}"))
    flavors = [declared for declared in flavors if PLACEMENT_UNKNOWN.id not in declared.ignore]
    if not flavors:
        return
    catalog, first = analysis.catalog, flavors[0]
    stages = analysis.intended.scheduler.explain(BootRequest(analysis.flavor(first))).stages
    stage = next((stage.name for stage in stages if why.host in stage.undecided), None)
    declarable = stage is not None and judges_hardware(stage) and "accel:device_profile" not in first.keys
    suggestion = (
        "declare that in a node class's hardware" if declarable else "`flavorctl verify` boots a server to find out"
    )
    if stage is None or not analysis.knows_hosts:
        suggestion = "lint with --snapshot, or run `flavorctl plan`, to judge by the cloud's hosts"
    names = listing((declared.name for declared in flavors), 3)
    if not classes:
        message = f"it is not known whether a host can take {names}: {reason}"
        found = finding(PLACEMENT_UNKNOWN, first.item.key_location, message, suggestion, severity="note")
        yield on_behalf_of(flavors, found)
        return
    node_class = catalog.node_classes[classes[0]]
    where = node_class.item.entries().get("hardware", node_class.item).key_location
    undescribed = frozenset(host for host in analysis.hosts(node_class.name) if not node_class.hardware_of(host))
    reason_of_all = reason
    if declarable and analysis.offline and undescribed:
        of_hosts = f" for {host_list(undescribed)}" if node_class.hardware_kinds else ""
        reason, suggestion = f"it declares no hardware{of_hosts}", PLACEMENT_UNKNOWN.fix
        reason_of_all = (
            "they declare no hardware for some or all of their hosts" if of_hosts else "they declare no hardware"
        )
    message = f"it is not known whether its hosts can take {names}: {reason}"
    problem = Problem(PLACEMENT_UNKNOWN, message, suggestion, severity=None if declarable else "note")
    statement = f"it is not known whether their hosts can take their flavors: {reason_of_all}"
    shared = SharedCause(f"{statement}; {suggestion}", statement=statement)
    found = replace(analysis.aggregate(node_class).finding(problem), location=where, shared_cause=shared)
    yield on_behalf_of(flavors, found)


def _empty_classes(analysis: PlacementAnalysis) -> Iterator[Finding]:
    without_hosts = defaultdict(list)
    for declared in analysis.flavors:
        if not declared.node_classes or analysis.hosts(*declared.node_classes):
            continue
        if declared.ignore.hides(NO_HOST.id, boundaries.CLASS_FIELD):
            yield declared.finding(
                Problem(NO_HOST, "its node class has no host", key=boundaries.CLASS_FIELD, part="field")
            )
        else:
            without_hosts[declared.node_classes[0]].append(declared)
    for name, flavors in without_hosts.items():
        node_class = analysis.catalog.node_classes[name]
        if problem := _why_empty(analysis, node_class, [declared.name for declared in flavors]):
            aggregate = analysis.aggregate(node_class)
            of_selector = (FollowsFrom({SELECTOR_COUNT.id}, aggregate.as_affected),)
            yield on_behalf_of(flavors, replace(aggregate.finding(problem), follows_from=of_selector))


def _why_empty(analysis: PlacementAnalysis, node_class: NodeClass, flavors: Sequence[str]) -> Problem | None:
    aggregate = analysis.aggregate(node_class)
    problem = Problem(EMPTY_CLASS, f"it has no host for {listing(flavors, 3)}", key=aggregate.hosts_field, part="field")
    if near := baremetal.other_class_on_offer(analysis, node_class):
        return near
    if not aggregate.manage_hosts:
        return problem._replace(severity="warning", suggestion="have its hosts added once the aggregate exists")
    if analysis.existing and missing_members(aggregate, missing_hosts(analysis.catalog, analysis.existing)):
        return problem._replace(severity="warning", suggestion="bring an absent host back")
    if not aggregate.hosts:
        suggestion = "correct its select, or check that its hosts report to Placement"
        return problem._replace(suggestion=suggestion) if aggregate.selector else problem
    if node_class.resource_class or (analysis.existing and analysis.existing.idle_hosts.intersection(aggregate.hosts)):
        return problem._replace(severity="warning", suggestion="enrol its machines, or start its compute services")
    return None  # unknown-host reports its hosts
