"""Judge the catalog's assertions on who can use what, and report each failure where its assertion is written."""

import json
from collections.abc import Iterator, Mapping, Sequence

from flavorctl.access.assertions import AssertionFailure, AssertionJudge, assertion_of, flavors_matching
from flavorctl.catalog.absent_hosts import missing_hosts, missing_members
from flavorctl.catalog.assertions import names_in_only
from flavorctl.catalog.declared import BootAssertion, Catalog, ClassAssertion, ProjectRef
from flavorctl.catalog.nodes import declared_hardware, with_hardware
from flavorctl.catalog.projects import asserted_refs, current, granting_refs
from flavorctl.causes import following_from_errors
from flavorctl.errors import InputError
from flavorctl.findings import Finding, finding
from flavorctl.lint.assertion_causes import AssertionCauses
from flavorctl.lint.assertions_without_cloud import NotChecked, OfflineJudge
from flavorctl.lint.context import Context
from flavorctl.model import Cloud, Node
from flavorctl.phrases import listing
from flavorctl.rules.assertions import (
    ASSERTION_BROKEN,
    ASSERTION_MATCHES_NOTHING,
    ASSERTION_MISSES_SUCCESSOR,
    ASSERTION_NAME_AMBIGUOUS,
    ASSERTION_NOT_CHECKED,
    ASSERTION_UNDECIDED,
)
from flavorctl.rules.references import UNKNOWN_PROJECT
from flavorctl.spelling import Typo, typo_for

_RULES = {"broken": ASSERTION_BROKEN, "undecided": ASSERTION_UNDECIDED, "matches_nothing": ASSERTION_MATCHES_NOTHING}


def check(context: Context) -> Iterator[Finding]:
    catalog = context.catalog
    if not catalog.assertions:
        return
    if any(declared.damaged for declared in catalog.flavors.values()):
        message = "the assertions were not checked, as a flavor could not be read"
        found = finding(ASSERTION_NOT_CHECKED, catalog.locate("assertions"), message, "fix the errors, and lint again")
        yield following_from_errors(found, catalog.findings)
    elif context.existing:
        yield from findings_on(catalog, context.after_apply)
    else:
        yield from _findings_without_cloud(catalog, context.desired)


def findings_on(
    catalog: Catalog, cloud: Cloud, joining: Mapping[str, Sequence[Node]] | None = None
) -> Iterator[Finding]:
    """Judge the assertions on a cloud that was read: as it is, or as an apply would leave it."""
    if not catalog.assertions:
        return
    judge = _judge(catalog, cloud, joining)
    causes = AssertionCauses(catalog, judge.cloud, judge.directory)
    yield from _ambiguous_names(catalog, judge)
    yield from _unknown_tags(catalog, judge)
    for declared in catalog.assertions:
        assertion = assertion_of(declared)
        if isinstance(declared, ClassAssertion):
            yield from _unknown_projects(catalog, declared, judge)
            yield from _entries_without_projects(catalog, declared, judge)
        elif missing := judge.missing_project(assertion):
            yield _list_in_place_of_project(catalog, declared) or _as_finding(declared, missing)
            continue
        else:
            yield from _missed_successors(catalog, declared)
        for failure in judge.failures(assertion):
            waiting = _waiting_for_hosts(catalog, cloud, declared, assertion.zone, failure)
            yield causes.added_to(waiting or _as_finding(declared, failure), declared, failure)


def _findings_without_cloud(catalog: Catalog, cloud: Cloud) -> Iterator[Finding]:
    judge = _judge(catalog, cloud)
    offline, causes = OfflineJudge(catalog, judge), AssertionCauses(catalog, judge.cloud, judge.directory)
    yield from _ambiguous_names(catalog, judge)
    for declared in catalog.assertions:
        if isinstance(declared, BootAssertion):
            if not offline.is_named_elsewhere(declared.project) and (
                mistake := _list_in_place_of_project(catalog, declared)
            ):
                yield mistake
                continue
            yield from _missed_successors(catalog, declared)
        for result in offline.results(declared):
            if isinstance(result, NotChecked):
                message = f"this assertion was not checked in full: {result.reason}"
                found = finding(ASSERTION_NOT_CHECKED, declared.item.location, message, result.fix)
                yield causes.added_to(found, declared, result.failure) if result.failure else found
            else:
                yield causes.added_to(_as_finding(declared, result), declared, result)
    message = (
        "with no cloud, the assertions were judged on the catalog's own flavors, grants and hosts alone, and it was "
        "not checked that their projects exist"
    )
    yield finding(ASSERTION_NOT_CHECKED, catalog.locate("assertions"), message, severity="note")


def _judge(catalog: Catalog, cloud: Cloud, joining: Mapping[str, Sequence[Node]] | None = None) -> AssertionJudge:
    cloud = with_hardware(cloud, declared_hardware(catalog.node_classes, cloud))
    retired = catalog.retired_flavors()
    flavor_classes = {name: declared.node_classes for name, declared in catalog.flavors.items()}
    return AssertionJudge(cloud, catalog.scheduler, catalog.node_classes, retired, flavor_classes, joining)


def _waiting_for_hosts(
    catalog: Catalog,
    cloud: Cloud,
    declared: ClassAssertion | BootAssertion,
    zone: str | None,
    failure: AssertionFailure,
) -> Finding | None:
    """Hosts that are out for repair, or that someone else adds once apply has made the aggregate, block no apply."""
    missing = missing_hosts(catalog, cloud) if failure.empty_classes else frozenset()
    of_zone = [each for each in catalog.aggregates.values() if zone and each.availability_zone == zone]
    if of_zone:
        missing = frozenset[str]().union(*(missing_members(each, missing) for each in of_zone))

    def waits(name: str) -> bool:
        aggregate = catalog.aggregates[catalog.node_classes[name].aggregate]
        has_members = aggregate.name in cloud.aggregates and cloud.aggregates[aggregate.name].hosts
        return bool(missing_members(aggregate, missing)) or not (aggregate.manage_hosts or has_members)

    if not (waiting := list(filter(waits, failure.empty_classes))):
        return None
    where = f" in the zone {zone}" if zone else ""
    message = f"this assertion waits for hosts, as the class {listing(waiting)} has none{where} now"
    if failure.flavor:
        message += f", and so no project can boot {failure.flavor}{' there' if zone else ''}"
    fix = "bring an absent host back, or add the members that `manage_hosts: false` leaves to someone else"
    return finding(ASSERTION_NOT_CHECKED, declared.item.location, message, fix)


def _unknown_tags(catalog: Catalog, judge: AssertionJudge) -> Iterator[Finding]:
    refs = current([*asserted_refs(catalog), *granting_refs(catalog)]) if judge.directory.lacks_tags else []
    if tags := {ref.tag for ref in refs if ref.tag is not None}:
        message = f"the snapshot has no tags, so the assertions cannot be judged for projects tagged {listing(tags)}"
        yield finding(ASSERTION_UNDECIDED, catalog.locate("assertions"), message, "make the snapshot again")


def _as_finding(declared: ClassAssertion | BootAssertion, failure: AssertionFailure) -> Finding:
    item = declared.item.entries()[failure.field]
    where = item.key_location if isinstance(item.value, dict | list) else item.location
    return finding(_RULES[failure.kind], where, failure.message, failure.fix, typo=failure.typo)


def _unknown_projects(catalog: Catalog, declared: ClassAssertion, judge: AssertionJudge) -> Iterator[Finding]:
    """The findings are those of references.py, so that a project which a flavor names too is reported once."""
    bare_names = {entry.location for entry in declared.item.elements("only") if isinstance(entry.value, str)}
    for ref in declared.only:
        try:
            if not judge.directory.ids([ref]) <= judge.cloud.projects.keys():
                judge.directory.find(ref)
        except InputError as error:
            where = ref.location or declared.item.location
            if ref.has_glob and ref.domain is None:
                fix = f"a glob needs its domain, as in {{name: {json.dumps(ref.name)}, domain: Default}}"
                yield finding(UNKNOWN_PROJECT, where, error.message, fix)
            elif where in bare_names and (near := typo_for(str(ref.name), catalog.access_lists, shortest=2)):
                message = f"there is no access list or project {ref.name}"
                typo = Typo(str(ref.name), near)
                yield finding(ASSERTION_MATCHES_NOTHING, where, message, f"did you mean {near}?", typo=typo)
            else:
                yield finding(UNKNOWN_PROJECT, where, error.message, error.fix, typo=error.typo)


def _entries_without_projects(catalog: Catalog, declared: ClassAssertion, judge: AssertionJudge) -> Iterator[Finding]:
    """Report a glob, domain or tag that takes no project, and a list of such, unless they may end or be missing."""
    lists = catalog.tree.entries("access_lists")
    refs = {ref.location: ref for ref in declared.only}
    for entry in declared.item.elements("only"):
        if isinstance(entry.value, str) and entry.value in lists:
            written, taken, what = lists[entry.value].value or (), catalog.access_lists[entry.value], "access list"
        elif ref := refs.get(entry.location):
            written, taken, what = [entry], (ref,), "entry"
        else:
            continue  # An earlier entry says the same.
        if judge.directory.lacks_tags and any(each.tag is not None for each in taken):
            continue  # _unknown_tags reports it.
        if not judge.directory.ids(taken) and any(not (each.get("optional") or each.get("until")) for each in written):
            fix = "correct it, or give it `optional: true` if the cloud may have no such project"
            yield finding(ASSERTION_MATCHES_NOTHING, entry.location, f"this {what} matches no project", fix)


def _ambiguous_names(catalog: Catalog, judge: AssertionJudge) -> Iterator[Finding]:
    """The list could let others in where the project is meant. An error would let a new project block every apply."""
    for entry in (entry for entry in names_in_only(catalog.tree) if entry.value in catalog.access_lists):
        name = entry.value
        namesakes = {project.id for project in judge.cloud.projects.values() if project.name == name}
        if namesakes and namesakes != judge.directory.ids(catalog.access_lists[name]):
            message = f"{name} is both an access list and a project, and is taken for the list"
            fix = f"write {{name: {name}}} for the project; for the list, give it a name that no project has"
            yield finding(ASSERTION_NAME_AMBIGUOUS, entry.location, message, fix)


def _list_in_place_of_project(catalog: Catalog, declared: BootAssertion) -> Finding | None:
    item = declared.item.entries()["project"]
    if not (isinstance(item.value, str) and item.value in catalog.access_lists):
        return None
    message = f"{item.value} is an access list, and this assertion takes one project"
    fix = f"write an assertion for each of its projects, or {{name: {item.value}}} if a project has this name too"
    return finding(ASSERTION_MATCHES_NOTHING, item.location, message, fix)


def _missed_successors(catalog: Catalog, declared: BootAssertion) -> Iterator[Finding]:
    if declared.can_boot:
        return
    successors = {old: name for name, each in catalog.flavors.items() for old in each.renamed_from}
    successors |= {name: each.successor for name, each in catalog.flavors.items() if each.retired and each.successor}
    for old in flavors_matching(declared.flavors, successors):
        new = successors[old]
        if not any(_forbids(other, declared.project, new) for other in catalog.assertions):
            message = f"{old} is retired, and no assertion keeps {declared.project.label} from its successor {new}"
            yield finding(ASSERTION_MISSES_SUCCESSOR, declared.item.entries()["cannot_boot"].location, message)


def _forbids(assertion: ClassAssertion | BootAssertion, project: ProjectRef, flavor: str) -> bool:
    return (
        isinstance(assertion, BootAssertion)
        and not assertion.can_boot
        and assertion.project == project
        and bool(flavors_matching(assertion.flavors, [flavor]))
    )
