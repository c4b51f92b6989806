"""Judge assertions on who can use what, on one cloud. An assertion holds only if the scheduler model proves it."""

import fnmatch
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from flavorctl.access.assumptions import lists_every_project
from flavorctl.access.ways_in import CloudAccess, WayIn
from flavorctl.catalog.declared import BootAssertion, ClassAssertion, ClassDefinition, ProjectRef
from flavorctl.catalog.nodes import class_nodes
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.errors import InputError
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.resizing import may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import enabled_filters
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.prefilters import nodes_by_zone
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.spelling import Typo, did_you_mean, nearest

_MOST_REASONS = 3
_OWN_PROJECTS_OF_A_CLOUD = ("admin", "service")


@dataclass(frozen=True, slots=True)
class Assertion:
    """An assertion without its catalog. It has a `node_class` or a `project`. The fields are keys in saved plans."""

    source: str
    """The file and line where it is written."""
    node_class: str | None = None
    only: tuple[ProjectRef, ...] = ()
    project: ProjectRef | None = None
    flavors: str = ""
    """A name or a glob."""
    can_boot: bool = False
    zone: str | None = None


def assertion_of(declared: ClassAssertion | BootAssertion) -> Assertion:
    source = f"{declared.item.location.file}:{declared.item.location.line}"
    if isinstance(declared, ClassAssertion):
        return Assertion(source, declared.node_class, tuple(replace(ref, location=None) for ref in declared.only))
    project = replace(declared.project, location=None)
    return Assertion(source, project=project, flavors=declared.flavors, can_boot=declared.can_boot, zone=declared.zone)


class AssertionFailure(NamedTuple):
    kind: Literal["broken", "undecided", "matches_nothing"]
    field: str
    """The field of the assertion that it is about, as a catalog spells it."""
    message: str
    fix: str
    flavor: str | None = None
    """The flavor that the project of a `can_boot` has no host for."""
    ways: tuple[WayIn, ...] = ()
    """Every way in that the assertion forbids, each with only the projects and hosts that it forbids."""
    empty_classes: tuple[str, ...] = ()
    """If the cause is that the classes it is about have no host, or none in its zone, these are the classes."""
    typo: Typo | None = None


def flavors_matching(name_or_glob: str, names: Collection[str]) -> list[str]:
    if name_or_glob in names:
        return [name_or_glob]
    return sorted(name for name in names if fnmatch.fnmatchcase(name, name_or_glob))


class AssertionJudge:
    """Judges assertions with every host empty and in service. Quotas do not count, and nor do admins."""

    def __init__(
        self,
        cloud: Cloud,
        config: SchedulerConfig,
        classes: Mapping[str, ClassDefinition],
        retired: Collection[str],
        flavor_classes: Mapping[str, tuple[str, ...]] | None = None,
        joining: Mapping[str, Sequence[Node]] | None = None,
    ) -> None:
        """`flavor_classes` serves only to find the `empty_classes` of a failure.

        `joining` has the nodes that belong in each class and are not in its aggregate. `only` counts them too.
        """
        self.cloud, self._config, self._classes = cloud, config, classes
        self._flavor_classes, self._retired, self._joining = flavor_classes or {}, retired, joining or {}
        self.directory = ProjectDirectory(cloud.projects)

    def failures(self, assertion: Assertion) -> list[AssertionFailure]:
        """Return why the assertion is not proved. The list is empty if it holds."""
        if assertion.project is None:
            return list(self._judge_class(str(assertion.node_class), assertion.only))
        project = self.directory.id_of(assertion.project)
        field = "can_boot" if assertion.can_boot else "cannot_boot"
        known = {*self.cloud.flavors, *self._retired} if assertion.can_boot else self.cloud.flavors
        names = flavors_matching(assertion.flavors, known)
        if missing := list(self._missing(assertion, field, names)):
            return missing
        if assertion.can_boot:
            return list(self._judge_can_boot(assertion, project, names))
        return list(self._judge_cannot_boot(assertion, project, names))

    def missing_project(self, assertion: Assertion) -> AssertionFailure | None:
        """`failures` takes a project that the cloud lacks for one that has no grants, so this must be asked first."""
        try:
            if assertion.project:
                self.directory.find(assertion.project)
        except InputError as error:
            return AssertionFailure(
                "matches_nothing", "project", error.message, error.fix or "correct the name", typo=error.typo
            )
        return None

    def _missing(self, assertion: Assertion, field: str, names: Sequence[str]) -> Iterator[AssertionFailure]:
        if not names:
            near = nearest(assertion.flavors, self.cloud.flavors)
            fix = did_you_mean(near, "correct the name; if the flavor is to go, remove the assertion with it")
            typo = Typo(assertion.flavors, near)
            yield AssertionFailure("matches_nothing", field, f"no flavor matches {assertion.flavors}", fix, typo=typo)
        if assertion.zone is not None and assertion.zone not in self._hosts_by_zone:
            choices = f"the zones are {listing(self._hosts_by_zone)}" if self._hosts_by_zone else "remove the zone"
            typo = Typo(assertion.zone, nearest(assertion.zone, self._hosts_by_zone))
            message = f"no host is in the zone {assertion.zone}"
            yield AssertionFailure("matches_nothing", "zone", message, did_you_mean(typo.meant, choices), typo=typo)

    def _judge_class(self, name: str, only: Sequence[ProjectRef]) -> Iterator[AssertionFailure]:
        node_class = self._classes.get(name)
        nodes = (*self._nodes_by_class.get(name, ()), *self._joining.get(name, ()))
        aggregate = self.cloud.aggregates.get(node_class.aggregate) if node_class else None
        if aggregate and (unread := aggregate.hosts & self.cloud.down_cell_hosts):
            message = f"who can land on {host_list(unread)} of the class {name} is not known, as its cell is down"
            yield AssertionFailure("undecided", "node_class", message, "try again when the cell answers")
        elif not nodes:
            message = f"the class {name} has no hosts"
            fix = "an assertion proves nothing of an empty class: give it hosts, or leave the assertion out until then"
            yield AssertionFailure("matches_nothing", "node_class", message, fix, empty_classes=(name,))
        every_way = list(self._access.onto_nodes(nodes)) if nodes else []
        named = frozenset(each for projects in {way.projects for way in every_way} for each in projects if each)
        by_tag = [ref for ref in only if ref.tag is not None]  # Lint reports a snapshot that has no tags.
        allowed = self.directory.ids(only) | self.directory.undecided(by_tag, named)
        if lists_every_project(self.cloud):  # Nova keeps the grants of a deleted project, which nobody can use.
            allowed |= named.difference(self.cloud.projects)
        if ways := [replace(way, projects=others) for way in every_way if (others := way.projects - allowed)]:
            yield self._intrusion(name, ways, allowed)

    def _intrusion(self, node_class: str, ways: Sequence[WayIn], allowed: frozenset[str]) -> AssertionFailure:
        way = min(ways, key=self._plainest_first)
        project = self._example_project(way, allowed)
        who = "any other project" if project is None else f"project {self.directory.label(project)}"
        if way.image_properties:
            fix = "reserve the class with access_lists or projects, which no image gets round"
        elif way.flavor.public:
            fix = "reserve the class with access_lists or projects, make the flavor private, or keep it off the class"
        else:
            fix = "withdraw the grant, keep the flavor off the class, or add the project to the assertion"
        return self._failure("only", f"the class {node_class} is open to others", who, project, way, ways, fix)

    def _judge_cannot_boot(
        self, assertion: Assertion, project: str, names: Iterable[str]
    ) -> Iterator[AssertionFailure]:
        hosts = self._hosts_in(assertion.zone)
        ways = [
            replace(way, hosts=way.hosts & hosts, undecided=way.undecided & hosts)
            for name in names
            for way in self._access.of_project(project, name)
            if not way.hosts.isdisjoint(hosts)
        ]
        if ways:
            way, who = min(ways, key=self._plainest_first), f"project {self.directory.label(project)}"
            remedy = "make the flavor private" if way.flavor.public else "withdraw the grant"
            fix = f"{remedy}, or change the assertion"
            yield self._failure("cannot_boot", "", who, project, way, ways, fix)

    def _failure(
        self, field: str, headline: str, who: str, project: str | None, way: WayIn, ways: Sequence[WayIn], fix: str
    ) -> AssertionFailure:
        """Word one way in as an example of them all."""
        certain = way.hosts - way.undecided
        host = min(certain or way.hosts)
        flavor = f"the {'public' if way.flavor.public else 'private'} flavor {way.flavor.name}"
        message = f"{who} {'can' if certain else 'may be able to'} boot {flavor} on {host}"
        if way.image_properties:
            properties = listing(f"{key}={value}" for key, value in way.image_properties.items())
            message += f", from an image of its own with {properties}"
        if way.volume_backed:
            message += ", with its root disk on a volume"
        if not certain and (way_round := self._access.way_round_filter(way, host)):
            message = f"{message}: {way_round}"
        elif not certain:
            undecided = self._scheduler.place(way.request(project)).undecided
            reason = undecided.get(host, "the scheduler model cannot rule it out")
            message = f"{message}: {reason}"
            if not self._is_about_unknown_filter(reason):  # To declare that it passes every host would not help.
                fix = f"{self._what_to_declare(reason)}, if that closes this way in. Otherwise {fix}"
        elif headline:
            message = f"{headline}: {message}"
        if others := {each.flavor.name for each in ways} - {way.flavor.name}:
            message += f" ({count(len(others), 'other flavor')} too: {listing(others, 3)})"
        return AssertionFailure("broken" if certain else "undecided", field, message, fix, ways=tuple(ways))

    def _plainest_first(self, way: WayIn) -> tuple[bool, bool, bool, str]:
        has_example = None in way.projects or not way.projects.isdisjoint(self.cloud.projects)
        return (
            way.hosts <= way.undecided,
            bool(way.image_properties or way.volume_backed),
            not has_example,
            way.flavor.name,
        )

    def _example_project(self, way: WayIn, allowed: frozenset[str]) -> str | None:
        """Return None if the way is open only to projects that the cloud does not have yet."""
        named = frozenset(project for project in way.projects if project is not None)
        unnamed = self.cloud.projects.keys() - self._scheduler.named_projects - allowed if None in way.projects else ()
        if existing := [self.cloud.projects[each] for each in (*named, *unnamed) if each in self.cloud.projects]:
            return min(existing, key=lambda each: (each.name in _OWN_PROJECTS_OF_A_CLOUD, each.name, each.id)).id
        return None if None in way.projects else min(named)

    def _judge_can_boot(self, assertion: Assertion, project: str, names: Sequence[str]) -> Iterator[AssertionFailure]:
        """A glob passes over retired flavors, or none that it matches could ever be retired."""
        if not (in_use := [name for name in names if name not in self._retired]):
            message = f"no project can boot {listing(names, 3)}, which the catalog retires"
            yield AssertionFailure("broken", "can_boot", message, "name the flavor that takes its place")
        hosts, who = self._hosts_in(assertion.zone), f"project {self.directory.label(project)}"
        where = "" if assertion.zone is None else f" in the zone {assertion.zone}"
        for name in in_use:
            request = BootRequest(self.cloud.flavors[name], project, assertion.zone)
            outcome = self._scheduler.place(request)
            if not outcome.hosts.isdisjoint(hosts):
                continue
            if undecided := hosts.intersection(outcome.undecided):
                reason = outcome.undecided[min(undecided)]
                message = f"{who} may be unable to boot {name}{where}. On {min(undecided)}, {reason}"
                yield AssertionFailure("undecided", "can_boot", message, self._what_to_declare(reason), name)
            else:
                reason, fix = self._why_no_host(request, project, hosts)
                message = f"{who} cannot boot {name}{where}. {reason}"
                classes = self._flavor_classes.get(name, ()) if may_use(request.flavor, project) else ()
                has_host = any(node.host in hosts for each in classes for node in self._nodes_by_class.get(each, ()))
                yield AssertionFailure("broken", "can_boot", message, fix, name, (), () if has_host else classes)

    def _why_no_host(self, request: BootRequest, project: str, hosts: frozenset[str]) -> tuple[str, str]:
        if not may_use(request.flavor, project):
            return "The flavor is private, and is not granted to it", "grant it, or change the assertion"
        fix = "`flavorctl explain` shows every reason for this flavor and project, with fixes"
        trace = self._scheduler.explain(request)
        if trace.outcome.refused:
            return f"Nova refuses the request: {trace.outcome.refused}", fix
        # The hosts that got furthest come first, since they are the likeliest to be meant.
        reasons = [
            why.message if why.is_bad_query else f"{host_list(why.hosts & hosts)} ({why.message})"
            for why in reversed(trace.rejections)
            if not why.hosts.isdisjoint(hosts)
        ]
        more = [f"and {count(len(reasons) - _MOST_REASONS, 'more reason')}"] * (len(reasons) > _MOST_REASONS)
        return "No host takes it: " + ("; ".join([*reasons[:_MOST_REASONS], *more]) or "the cloud has none"), fix

    def _what_to_declare(self, reason: str) -> str:
        if not self._config.declared:
            return "declare the options of nova.conf in cloud.scheduler, and the hardware of the host's node class"
        if self._is_about_unknown_filter(reason):
            return "list a filter that removes no host in cloud.scheduler.filters_that_pass_all_hosts"
        return "declare the hardware of the host's node class"

    def _is_about_unknown_filter(self, reason: str) -> bool:
        return any(one.name in reason for one in enabled_filters(self._scheduler.config) if not one.modelled)

    def _hosts_in(self, zone: str | None) -> frozenset[str]:
        return self._hosts if zone is None else self._hosts_by_zone[zone]

    @cached_property
    def _hosts_by_zone(self) -> dict[str, frozenset[str]]:
        """Nova counts a host that is in no zone in the default one. A zone outlasts the repair of its last host."""
        index = NodeIndex(self.cloud, self._config)
        zones = filter(None, (aggregate.availability_zone for aggregate in self.cloud.aggregates.values()))
        with_hosts = {zone: index.host_names(nodes) for zone, nodes in nodes_by_zone(index).items() if nodes}
        return dict.fromkeys(zones, frozenset[str]()) | with_hosts

    @cached_property
    def _hosts(self) -> frozenset[str]:
        return frozenset(node.host for node in self.cloud.nodes)

    @cached_property
    def _nodes_by_class(self) -> Mapping[str, Sequence[Node]]:
        return class_nodes(self._classes, self.cloud)

    @cached_property
    def _access(self) -> CloudAccess:
        return CloudAccess(self.cloud, self._config)

    @property
    def _scheduler(self) -> Scheduler:
        return self._access.scheduler
