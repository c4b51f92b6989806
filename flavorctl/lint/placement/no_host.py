"""Check that every flavor has a host, and say where that cannot be known. Runs the other rules of the model too."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor, matches
from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.explain.fixes import Cause, exclusion_cure, sentence
from flavorctl.findings import Finding, Problem, Severity, finding
from flavorctl.lint import boundaries
from flavorctl.lint.context import Context
from flavorctl.lint.placement import baremetal, hardware, images, tenancy, untargeted
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.nova import operators
from flavorctl.nova.guest.constraints import ALIAS
from flavorctl.nova.request import PLACEMENT_KEY, BootRequest
from flavorctl.nova.scheduler.outcome import Outcome, Rejection
from flavorctl.phrases import listing
from flavorctl.rules.placement import EMPTY_CLASS, NO_GROUP_POLICY, NO_HOST, PLACEMENT_UNKNOWN

_WHATEVER_THE_HOSTS = ("refused", "no-group-policy", "empty-group", "trait-conflict")
_METADATA = ("metadata", "missing-metadata")
_HARDWARE_STAGES = ("Placement", "NUMATopologyFilter", "PciPassthroughFilter", "ComputeCapabilitiesFilter")

_Unknown = defaultdict[tuple[tuple[str, ...], str], list[DeclaredFlavor]]
"""The flavors that cannot be judged, by their classes and the reason."""


def check(context: Context) -> Iterator[Finding]:
    survey = PlacementAnalysis(context)
    unknown: _Unknown = defaultdict(list)
    for outcome, classes, flavors in survey.landings:
        if outcome.hosts:
            continue
        for declared in flavors:
            if not outcome.undecided:
                yield from _no_host(survey, declared, unknown)
            elif survey.knows_hosts:
                unknown[classes, next(iter(outcome.undecided.values()))].append(declared)
            elif _asks_for_hardware(declared):
                unknown[(), "the catalog lists no host"].append(declared)
    for (classes, reason), flavors in unknown.items():
        yield from _not_judged(survey, classes, reason, flavors)
    yield from _empty_classes(survey, context)
    yield from boundaries.check(survey)
    yield from untargeted.check(survey)
    yield from tenancy.check(survey)
    yield from images.check(survey)
    yield from baremetal.check(survey)
    if context.existing:
        yield from hardware.check(survey)


def _asks_for_hardware(declared: DeclaredFlavor) -> bool:
    return any(PLACEMENT_KEY.match(key) or key.startswith(("capabilities:", ALIAS)) for key in declared.keys)


def _is_hostless(outcome: Outcome) -> bool:
    return not outcome.hosts and not outcome.undecided


def _no_host(survey: PlacementAnalysis, declared: DeclaredFlavor, unknown: _Unknown) -> Iterator[Finding]:
    boot, classes = BootRequest(survey.flavor(declared)), declared.node_classes
    certain = _is_hostless(survey.actual.scheduler.place(boot))
    if not certain and survey.catalog.scheduler.declared:
        return  # it would have none with a filter that is off, and that has its own finding
    among = survey.hosts(*classes) or None
    cause = (survey.actual if certain else survey.intended).cause(boot, among)
    if cause is None or _has_own_finding(survey, declared, cause.rejection):
        return
    why = cause.rejection
    if classes and not among and why.kind not in _WHATEVER_THE_HOSTS:
        return  # see _empty_classes
    if reason := _hidden_members(survey, declared, why):
        unknown[classes, reason].append(declared)
        return
    lead, severity = _verdict(survey, declared, cause, certain)
    rule = NO_GROUP_POLICY if why.kind == "no-group-policy" else NO_HOST
    problem = Problem(rule, f"{lead}: {sentence(cause.stage, why, among)}", cause.cure.text, severity=severity)
    yield declared.finding(_placed(problem, declared, cause))


def _placed(problem: Problem, declared: DeclaredFlavor, cause: Cause) -> Problem:
    """The problem, on the key or field that is at fault."""
    why = cause.rejection
    if cure := exclusion_cure(declared, why):
        return problem._replace(suggestion=cure, key="node_class", part="field")
    if why.key:
        on_value = why.kind in ("metadata", "capability", "amount", "raises")
        return problem._replace(key=why.key, part="value" if on_value else "key", replacement=cause.cure.value)
    granting = ("access_lists", "projects") if why.kind == "tenant" else ()
    fields = (field for field in (why.field, *granting, "node_class") if field in declared.fields)
    return problem._replace(key=next(fields, None), part="field")


def _has_own_finding(survey: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> bool:
    """Whether another rule reports an error that may well be the cause."""
    lists = (declared.ignore, survey.catalog.policy.ignore)
    for problem in (*survey.key_errors(declared), *baremetal.errors(survey, declared)):
        ignored = any(entries.hides(problem.rule.id, problem.key) for entries in lists)
        if not ignored or problem.key == why.key or why.kind == "refused":
            return True
    if why.kind == "missing-metadata":
        return any(f"{AGGREGATE_SPEC}{why.subject}" in one.metadata for one in survey.catalog.aggregates.values())
    return why.kind == "refused" and why.key == ALIAS


def _hidden_members(survey: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> str | None:
    """Why the metadata or trait that the flavor asks for may be on its hosts after all."""
    catalog, by_metadata = survey.catalog, why.kind in _METADATA
    if survey.offline and by_metadata and matches(why.subject or "", catalog.unmanaged.metadata):
        return f"the metadata {why.subject} is unmanaged"
    if not survey.knows_hosts and by_metadata and ":" in (why.key or "") and not catalog.aggregates:
        return "the catalog lists no host"
    unlisted = any(survey.aggregate(catalog.node_classes[name]).hosts is None for name in declared.node_classes)
    for name, aggregate in catalog.aggregates.items():
        if _supplies(aggregate, why):
            if survey.offline and (aggregate.hosts is None or unlisted):
                return f"which hosts are in the aggregate {name} is not known"
            if not aggregate.manage_hosts and not survey.cloud.aggregates.get(name, aggregate).hosts:
                return f"the aggregate {name} has no members yet"
    return None


def _supplies(aggregate: DeclaredAggregate, why: Rejection) -> bool:
    if why.kind in _METADATA and why.subject and why.subject in aggregate.metadata:
        values = aggregate.metadata[why.subject].split(",")
        return any(operators.matches(value.strip(), why.wanted or "") for value in values)
    return why.kind == "missing-trait" and why.subject in aggregate.traits


def _verdict(
    survey: PlacementAnalysis, declared: DeclaredFlavor, cause: Cause, certain: bool
) -> tuple[str, Severity | None]:
    why = cause.rejection
    if not certain:
        return "the catalog does not declare the scheduler, and no host may be left", "warning"
    if why.kind in _WHATEVER_THE_HOSTS:
        return "no host can take it", None
    if not survey.knows_hosts:
        return "the catalog lists no host, and none may be left", "warning"
    if survey.offline and not cause.cure.slip and _may_be_unlisted(survey, declared, why):
        return "none of the hosts that the catalog lists can take it", "warning"
    return "no host can take it", None


def _may_be_unlisted(survey: PlacementAnalysis, declared: DeclaredFlavor, why: Rejection) -> bool:
    """A catalog may list a part of the cloud. It does speak for the metadata keys that it sets."""
    if why.kind in ("metadata", "raises") or (why.kind in _METADATA and ":" not in (why.key or "")):
        return False
    if why.kind in _METADATA and why.subject not in survey.metadata_keys:
        return bool(survey.catalog.unmanaged.aggregates) or not survey.is_bound(declared)
    return not survey.is_bound(declared)


def _not_judged(
    survey: PlacementAnalysis, classes: tuple[str, ...], reason: str, flavors: Sequence[DeclaredFlavor]
) -> Iterator[Finding]:
    for declared in flavors:
        if PLACEMENT_UNKNOWN.id in declared.ignore:
            yield declared.finding(Problem(PLACEMENT_UNKNOWN, f"it is not known whether a host can take it: {reason}"))
    flavors = [declared for declared in flavors if PLACEMENT_UNKNOWN.id not in declared.ignore]
    if not flavors:
        return
    catalog, first = survey.catalog, flavors[0]
    stages = survey.intended.scheduler.explain(BootRequest(survey.flavor(first))).stages
    stage = next((stage.name for stage in stages if reason in stage.undecided.values()), None)
    declarable = stage in _HARDWARE_STAGES and "accel:device_profile" not in first.keys
    cure = "declare that in a node class's hardware" if declarable else "`flavorctl verify` boots a server to find out"
    if stage is None or not survey.knows_hosts:
        cure = "lint with --snapshot, or run `flavorctl plan`, to judge by the cloud's hosts"
    names = listing((declared.name for declared in flavors), 3)
    if not classes:
        message = f"it is not known whether a host can take {names}: {reason}"
        yield finding(PLACEMENT_UNKNOWN, first.item.key_location, message, cure, severity="note")
        return
    node_class = catalog.node_classes[classes[0]]
    where = node_class.item.entries().get("hardware", node_class.item).key_location
    if declarable and survey.offline and node_class.hardware is None:
        reason, cure = "it declares no hardware", PLACEMENT_UNKNOWN.cure
    message = f"node class {node_class.name}: it is not known whether its hosts can take {names}: {reason}"
    subject = ("aggregate", node_class.aggregate)
    yield finding(PLACEMENT_UNKNOWN, where, message, cure, subject=subject, severity=None if declarable else "note")


def _empty_classes(survey: PlacementAnalysis, context: Context) -> Iterator[Finding]:
    stranded = defaultdict(list)
    for declared in survey.flavors:
        if not declared.node_classes or survey.hosts(*declared.node_classes):
            continue
        if declared.ignore.hides(NO_HOST.id, boundaries.CLASS_FIELD):
            yield declared.finding(
                Problem(NO_HOST, "its node class has no host", key=boundaries.CLASS_FIELD, part="field")
            )
        else:
            stranded[declared.node_classes[0]].append(declared.name)
    idle = context.existing.idle_hosts if context.existing else frozenset()
    for name, flavors in stranded.items():
        node_class = survey.catalog.node_classes[name]
        aggregate = survey.aggregate(node_class)
        problem = Problem(EMPTY_CLASS, f"it has no host for {listing(flavors, 3)}", key="hosts", part="field")
        if near := baremetal.other_class_on_offer(survey, node_class):
            yield aggregate.finding(near)
        elif not aggregate.manage_hosts:
            cure = "have its hosts added once the aggregate exists"
            yield aggregate.finding(problem._replace(severity="warning", suggestion=cure))
        elif not aggregate.hosts:
            yield aggregate.finding(problem)
        elif node_class.resource_class or idle.intersection(aggregate.hosts):  # other names are unknown-host's
            cure = "enrol its machines, or start its compute services"
            yield aggregate.finding(problem._replace(severity="warning", suggestion=cure))
