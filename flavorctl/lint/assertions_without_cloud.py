"""Tell what a catalog alone settles of its assertions, from what only a cloud can settle.

A cloud may have flavors, hosts, zones and projects that the catalog does not name. So a failure counts here only if
none of those could remove it, and an unknown name only if it is a typo for a known one.
"""

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.access import is_isolated, is_reserved_for_projects
from flavorctl.access.assertions import AssertionFailure, AssertionJudge, assertion_of, flavors_matching
from flavorctl.catalog.declared import (
    BootAssertion,
    Catalog,
    ClassAssertion,
    DeclaredAggregate,
    DeclaredFlavor,
    ProjectRef,
    matches_any,
)
from flavorctl.catalog.nodes import PlaceholderNode, class_nodes
from flavorctl.catalog.projects import granting_refs
from flavorctl.nova.resizing import may_use
from flavorctl.spelling import Typo, typo_for

_PROJECT_ID = re.compile(r"[0-9a-f-]{32,36}")


class NotChecked(NamedTuple):
    reason: str
    fix: str | None = None
    failure: AssertionFailure | None = None
    """What the catalog alone gives for one flavor, and a cloud may not."""


_Result = AssertionFailure | NotChecked


class OfflineJudge:
    def __init__(self, catalog: Catalog, judge: AssertionJudge) -> None:
        """`judge` has the cloud that the catalog declares."""
        self._catalog, self._judge = catalog, judge

    def results(self, declared: ClassAssertion | BootAssertion) -> Iterator[_Result]:
        return self._on_class(declared) if isinstance(declared, ClassAssertion) else self._on_boot(declared)

    def is_named_elsewhere(self, ref: ProjectRef) -> bool:
        return ref.name in self._project_names

    def _on_class(self, declared: ClassAssertion) -> Iterator[_Result]:
        known = self._project_names | self._catalog.access_lists.keys()
        for name in (entry.value for entry in declared.item.elements("only") if isinstance(entry.value, str)):
            if typo := self._project_typo("only", name, known, "access list or project"):
                yield typo
                return
            if name not in known:
                fix = f"if it is a project that nothing else names, write {{name: {name}}}"
                yield NotChecked(f"{name} is no access list, and only a cloud tells whether it is a project", fix)
        assertion = assertion_of(declared)
        if not self._judge.failures(assertion):
            if declared.node_class in self._classes_without_known_hosts:
                yield _unknown_members(declared.node_class)
            return
        widened = replace(assertion, only=(*assertion.only, *self._perhaps_the_same(declared.only)))
        if certain := self._judge.failures(widened):
            yield from map(self._unless_hosts_may_be_closed, certain)
        else:
            yield NotChecked("only a cloud tells whether each project that can land on the class is one of these")

    def _on_boot(self, declared: BootAssertion) -> Iterator[_Result]:
        written = declared.item.entries()["project"].value
        if isinstance(written, str) and (
            typo := self._project_typo("project", written, self._project_names, "project")
        ):
            yield typo
            return
        failures = self._judge.failures(assertion_of(declared))
        if failures and failures[0].kind == "matches_nothing":
            yield from (self._on_unknown_name(declared, failure) for failure in failures)
            return
        names = flavors_matching(declared.flavors, self._catalog.flavors)
        unchecked = self._unknown_grants(declared.project, names)
        yield from (self._on_boot_failure(declared, failure, unchecked) for failure in failures)
        if not failures and (unchecked := unchecked or self._unknown_zone_members(declared.zone)):
            yield unchecked
        elif not failures and declared.can_boot:
            classes = {each for name in names for each in self._catalog.flavors[name].node_classes}
            if unknown := classes & self._classes_without_known_hosts:
                yield _unknown_members(min(unknown))

    def _on_boot_failure(
        self, declared: BootAssertion, failure: AssertionFailure, unchecked: NotChecked | None
    ) -> _Result:
        if not declared.can_boot:
            is_open_to_all = all(way.flavor.public for way in failure.ways)
            return unchecked if unchecked and is_open_to_all else self._unless_hosts_may_be_closed(failure)
        if failure.flavor is None:
            return failure
        if unchecked:
            return unchecked
        if not may_use(self._judge.cloud.flavors[failure.flavor], self._judge.directory.id_of(declared.project)):
            return failure
        if failure.kind == "undecided":
            return NotChecked(failure.message, f"{failure.fix}; or lint with --snapshot", failure)
        classes = self._catalog.flavors[failure.flavor].node_classes
        if unchecked := self._unknown_zone_members(declared.zone):
            return unchecked
        if not (classes or declared.zone) or self._catalog.aggregates_without_hosts():
            reason = f"the cloud may have more hosts, but on those that the catalog lists, {failure.message}"
            return NotChecked(reason, None, failure)
        return failure

    def _on_unknown_name(self, declared: BootAssertion, failure: AssertionFailure) -> _Result:
        if failure.field == "zone":
            zone = str(declared.zone)
            zones = {each.availability_zone for each in self._catalog.aggregates.values() if each.availability_zone}
            if zone not in zones and (near := _typo(zone, zones, shortest=3)):
                return failure._replace(fix=f"did you mean {near}?", typo=Typo(zone, near))
            return NotChecked(f"the catalog lists no host in the zone {zone}")
        name = declared.flavors
        if not matches_any(name, self._catalog.unmanaged.flavors) and (near := _typo(name, self._catalog.flavors)):
            fix = f"did you mean {near}? If it is a flavor outside the catalog, list it in unmanaged.flavors"
            return failure._replace(message=f"the catalog has no flavor {name}", fix=fix, typo=Typo(name, near))
        return NotChecked(f"no flavor of the catalog matches {name}, and it is an error if none of the cloud does")

    def _project_typo(self, field: str, name: str, known: Collection[str], kind: str) -> AssertionFailure | None:
        lists = self._catalog.access_lists if field == "only" else {}
        if name in known or not (near := _typo(name, known) or _typo(name, lists, shortest=2)):
            return None
        fix = f"did you mean {near}? If it is another project, write {{name: {name}}}"
        return AssertionFailure(
            "matches_nothing", field, f"the catalog names no {kind} {name}", fix, typo=Typo(name, near)
        )

    def _unknown_grants(self, project: ProjectRef, flavor_names: Iterable[str]) -> NotChecked | None:
        directory = self._judge.directory
        flavors = [self._catalog.flavors[name] for name in flavor_names]
        if theirs := [
            each.name for each in flavors if not (each.manage_projects or each.flavor.public or each.retired)
        ]:
            return NotChecked(f"someone else manages the grants of {theirs[0]}")
        if perhaps := set(self._perhaps_the_same([project])):
            for owner in (*flavors, *self._aggregates_that_concern(flavors)):
                is_listed = directory.id_of(project) in directory.ids(owner.projects)
                if not is_listed and not perhaps.isdisjoint(owner.projects):
                    return NotChecked(f"only a cloud tells whether {owner.name} is open to {project.label}")
        return None

    def _aggregates_that_concern(self, flavors: Collection[DeclaredFlavor]) -> list[DeclaredAggregate]:
        """Leave out those that share no host with the flavors' classes, unless they may confine their projects."""
        catalog, every = self._catalog, list(self._catalog.aggregates.values())
        own = [catalog.aggregates[catalog.node_classes[name].aggregate] for f in flavors for name in f.node_classes]
        may_confine = catalog.scheduler.limit_tenants_to_placement_aggregate or not catalog.scheduler.declared
        if may_confine or not all(each.node_classes for each in flavors) or any(each.hosts is None for each in own):
            return every
        hosts = {host for each in own for host in each.hosts or ()}
        return [each for each in every if each.hosts is None or not hosts.isdisjoint(each.hosts)]

    def _perhaps_the_same(self, refs: Iterable[ProjectRef]) -> list[ProjectRef]:
        """Return the grants, such as one by tag or by id, that may be to these projects under another name."""
        refs = self._in_force(refs)
        labels, names = {ref.label for ref in refs}, {ref.name for ref in refs}
        without_plain_name = [ref for ref in refs if not _has_plain_name(ref)]

        def may_be_one(grant: ProjectRef) -> bool:
            # Two plain names that differ are two projects, which spares comparing every pair of long lists.
            others = without_plain_name if _has_plain_name(grant) and grant.name not in names else refs
            return any(_may_overlap(grant, other) for other in others)

        return [grant for grant in self._granted if grant.label not in labels and may_be_one(grant)]

    def _unknown_zone_members(self, zone: str | None) -> NotChecked | None:
        """A host that the catalog gives no zone may have one in the cloud, and unlisted hosts may be in any."""
        if zone is None:
            return None
        aggregates = self._catalog.aggregates.values()
        is_default = zone == self._catalog.scheduler.default_availability_zone
        if is_default or any(each.hosts is None and (each.node_class or each.availability_zone) for each in aggregates):
            return NotChecked(f"only a cloud tells which hosts are in the zone {zone}")
        return None

    def _unless_hosts_may_be_closed(self, failure: AssertionFailure) -> _Result:
        """An aggregate whose members only a cloud tells may be what keeps the project off the hosts."""
        for declared in self._catalog.aggregates_without_hosts() if failure.ways else ():
            aggregate = self._judge.cloud.aggregates[declared.name]
            if is_isolated(aggregate) or is_reserved_for_projects(aggregate):
                return NotChecked(f"unless the aggregate {declared.name} has the host, {failure.message}")
        return failure

    def _in_force(self, refs: Iterable[ProjectRef]) -> list[ProjectRef]:
        """Leave out the entries whose last day has passed."""
        return [ref for ref in refs if self._judge.directory.ids([ref])]

    @cached_property
    def _granted(self) -> list[ProjectRef]:
        return self._in_force(granting_refs(self._catalog))

    @cached_property
    def _project_names(self) -> set[str]:
        """The names that the catalog has outside its assertions."""
        listed = (ref for refs in self._catalog.access_lists.values() for ref in refs)
        with_quotas = (quota.project for quota in self._catalog.quotas)
        return {ref.name for ref in (*self._granted, *listed, *with_quotas) if ref.name and not ref.looks_like_rule}

    @cached_property
    def _classes_without_known_hosts(self) -> set[str]:
        members = class_nodes(self._catalog.node_classes, self._judge.cloud)
        return {name for name, nodes in members.items() if any(isinstance(node, PlaceholderNode) for node in nodes)}


def _unknown_members(node_class: str) -> NotChecked:
    return NotChecked(f"only a cloud tells which hosts the class {node_class} has")


def _typo(name: str, known: Iterable[str], shortest: int = 5) -> str | None:
    """Names that differ in a number, such as m1.large and m2.large, are more likely two names than a typo."""
    digits = re.findall(r"\d+", name)
    return typo_for(name, (each for each in known if re.findall(r"\d+", each) == digits), shortest)


def _has_plain_name(ref: ProjectRef) -> bool:
    return ref.name is not None and not (ref.has_glob or _PROJECT_ID.fullmatch(ref.name))


def _may_overlap(one: ProjectRef, other: ProjectRef) -> bool:
    """Tell whether two entries may take the same project. An id, a tag or a whole domain may take any name."""
    if one.domain and other.domain and one.domain.lower() != other.domain.lower():
        return bool(_PROJECT_ID.fullmatch(one.domain) or _PROJECT_ID.fullmatch(other.domain))
    if one.id and other.id:
        return one.id == other.id
    if not (one.name and other.name) or bool(_PROJECT_ID.fullmatch(one.name)) != bool(
        _PROJECT_ID.fullmatch(other.name)
    ):
        return True
    if one.has_glob and other.has_glob:
        return True
    return fnmatch.fnmatchcase(one.name, other.name) or fnmatch.fnmatchcase(other.name, one.name)
