"""Guards against a change that opens reserved hosts without saying so.

A catalog can say in words that hosts are to be opened: `exclusive: false`, `projects: []`, or the host listed in
another class. Where it only lacks the line that reserved them, the line may have been lost, and apply refuses. There
are four such ways in, and `_Openings` has a method for each. A flavor that newly reaches a class which stays
exclusive is the business of effect.py, as no words allow that.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.pinning import AGGREGATE_SPEC, TENANT_KEY
from flavorctl.explain.fixes import host_list
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.assumptions import likely_configs, possible_hosts
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import flavors_named
from flavorctl.plan.guards.reservations import Reservation, exclusive_hosts, hosts_by_class, hosts_where, names_projects
from flavorctl.plan.values import Effect, Guard

_FLAG = "--allow-exclusive"


def opening_guards(
    declarations: Declarations,
    reservations: Sequence[Reservation],
    effects: Sequence[Effect],
    before: Cloud,
    after: Cloud,
) -> list[Guard]:
    openings = _Openings(declarations, reservations, before, after)
    reserved = frozenset[str]().union(*(reservation.hosts for reservation in reservations))
    arriving = [
        after.flavors[effect.flavor]
        for effect in effects
        if effect.hosts_after and not (reserved.isdisjoint(effect.gained) and reserved.isdisjoint(effect.undecided))
    ]
    guards = [
        *openings.lapsed_reservations(),
        *openings.flavors_that_lack_a_spec([flavor for flavor in arriving if flavor.public or flavor.projects]),
        *openings.flavors_public_by_default(),
        *openings.projects_no_longer_confined(effects),
    ]
    return list(dict.fromkeys(guards))


def _says_it_is_open(node_class: ClassDefinition, reservation: Reservation) -> bool:
    if reservation.kind == "projects":
        return node_class.said_open_to_projects
    if node_class.exclusive:
        return reservation.kind == "isolation" and node_class.said_not_isolated
    return node_class.said_not_exclusive


class _Openings:
    def __init__(
        self, declarations: Declarations, reservations: Sequence[Reservation], before: Cloud, after: Cloud
    ) -> None:
        self._declarations, self._reservations, self._before, self._after = declarations, reservations, before, after
        config = likely_configs(declarations.scheduler, before, after)[0]
        if any(each.kind == "isolation" and each.hosts - each.kept for each in reservations):
            # The missing line may be the one that declares the prefilter, which nova.conf then still has.
            config = replace(config, enable_isolated_aggregate_filtering=True)
        self._scheduler_before, self._scheduler_after = Scheduler(before, config), Scheduler(after, config)
        self._members_before, self._members = (hosts_by_class(declarations, end) for end in (before, after))
        self._closed: dict[frozenset[str], bool] = {}

    def lapsed_reservations(self) -> Iterator[Guard]:
        """Hosts that lose what reserved them, whether or not a flavor is ready to use that."""
        for reservation, hosts in self._opened_to_flavors.items():
            verb = "isolated" if reservation.kind == "isolation" else "reserved"
            names = [f.name for f in self._after.flavors.values() if not hosts.isdisjoint(self._gained(f))]
            who = flavors_named(names) if names else "any flavor that names no node class"
            message = f"{host_list(hosts)} would no longer be {verb} by {reservation.source}, which lets in {who}"
            yield Guard(_FLAG, message, self._how_to_say(reservation, hosts))
        for reservation in self._reservations:
            if not reservation.hosts and (own := reservation.node_class) and not _says_it_is_open(own, reservation):
                message = f"the class {own.name} has no host at present, and those that join it would not be reserved"
                yield Guard(_FLAG, message, self._how_to_say(reservation, frozenset()))
            elif reservation.kind == "projects" and (hosts := self._lapsed_in_silence(reservation)):
                message = f"{host_list(hosts)} would be open to every project, and no longer kept for those of "
                yield Guard(_FLAG, message + reservation.source, self._how_to_say(reservation, hosts))

    @cached_property
    def _opened_to_flavors(self) -> dict[Reservation, frozenset[str]]:
        """Each host stands under the first reservation that it loses, as one lost line often ends several."""
        opened: dict[Reservation, frozenset[str]] = {}
        for reservation in self._reservations:
            hosts = self._lapsed_in_silence(reservation).difference(*opened.values())
            if hosts and reservation.kind != "projects" and self._is_closed(reservation):
                opened[reservation] = hosts
        return opened

    def _lapsed_in_silence(self, reservation: Reservation) -> frozenset[str]:
        return self._not_opened_in_words(reservation, reservation.hosts - reservation.kept)

    def flavors_that_lack_a_spec(self, flavors: Iterable[Flavor]) -> Iterator[Guard]:
        """Flavors that newly reach hosts which stay reserved, and that are not meant for those hosts."""
        guarded_otherwise = exclusive_hosts(self._declarations, self._after).union(*self._opened_to_flavors.values())
        intruders: dict[tuple[Reservation, frozenset[str]], list[str]] = {}
        for flavor in flavors:
            own = (self._members[name] for name in self._declarations.flavor_classes.get(flavor.name, ()))
            gained = self._gained(flavor).difference(guarded_otherwise, *own)
            for reservation in self._reservations if gained else ():
                hosts = gained & reservation.hosts & reservation.kept
                if not hosts or reservation.kind == "isolation" or self._reach_after(flavor) <= reservation.hosts:
                    continue  # it asks for these very hosts
                if reservation.kind == "projects":
                    hosts = self._reached_by_a_removal(flavor, hosts)
                else:
                    hosts = self._reached_past_an_exclusion(flavor, reservation, hosts)
                if hosts:
                    intruders.setdefault((reservation, hosts), []).append(flavor.name)
        for (reservation, hosts), names in intruders.items():
            message = f"{flavors_named(names)} would newly reach {host_list(hosts)}, reserved by {reservation.source}"
            cure = "put back the spec or node_class that is missing, or write `node_class: []` on the flavor"
            is_of_the_class = reservation.kind == "exclusion" and reservation.made_by_a_class
            yield Guard(_FLAG, message, self._how_to_say(reservation, hosts) if is_of_the_class else cure)

    def _reached_past_an_exclusion(
        self, flavor: Flavor, exclusion: Reservation, hosts: frozenset[str]
    ) -> frozenset[str]:
        is_said = flavor.name in self._declarations.said_unpinned and not exclusion.made_by_a_class
        return (
            self._not_opened_in_words(exclusion, hosts) if self._is_closed(exclusion) and not is_said else frozenset()
        )

    def _reached_by_a_removal(self, flavor: Flavor, hosts: frozenset[str]) -> frozenset[str]:
        """Hosts that are only kept for projects take any flavor of theirs, so what the catalog adds opens nothing."""
        if flavor.name in self._declarations.said_unpinned or flavor.name not in self._before.flavors:
            return frozenset()
        hosts -= possible_hosts(self._scheduler_with_nothing_removed.reach(self._with_no_spec_removed(flavor)))
        # A host that changes class, or whose class stops being exclusive, is meant to get other flavors.
        moved = (self._members[name] - self._members_before[name] for name in self._members)
        lapsed = (other.hosts - other.kept for other in self._reservations if self._is_closed(other))
        return hosts.difference(*moved, *lapsed)

    def flavors_public_by_default(self) -> Iterator[Guard]:
        """A class's own flavors that are public only for lack of a line, where its other flavors are private."""
        arriving: dict[str, list[str]] = {}
        reserved = {name for name, each in self._declarations.node_classes.items() if self._stays_reserved(each)}
        for name, classes in self._declarations.flavor_classes.items():
            flavor, old = self._after.flavors.get(name), self._before.flavors.get(name)
            if not (flavor and flavor.public) or name in self._declarations.said_public:
                continue
            for node_class in (
                reserved.intersection(classes) if not old or old.extra_specs != flavor.extra_specs else ()
            ):
                if self._members_before[node_class].isdisjoint(self._reach_before(name)):
                    arriving.setdefault(node_class, []).append(name)
        for node_class, names in sorted(arriving.items()):
            others = self._other_flavors(node_class, names)
            if others and not any(flavor.public for flavor in others):
                message = f"{flavors_named(names)} would be public, and the class {node_class} has only private flavors"
                yield Guard(_FLAG, message, "name its `projects` or `access_lists`, or write `public: true`")

    def _stays_reserved(self, node_class: ClassDefinition) -> bool:
        was, will_be = (end.aggregates.get(node_class.aggregate) for end in (self._before, self._after))
        return bool(was and will_be and (node_class.exclusive or (names_projects(was) and names_projects(will_be))))

    def _other_flavors(self, node_class: str, arriving: Sequence[str]) -> list[Flavor]:
        """The class's flavors in the catalog, and those in the cloud that reach no other hosts."""
        declarations, hosts = self._declarations, self._members_before[node_class]
        declared = [
            self._after.flavors[name]
            for name, classes in declarations.flavor_classes.items()
            if node_class in classes and name in self._after.flavors and name not in declarations.retired
        ]
        existing = [
            flavor
            for name, flavor in self._before.flavors.items()
            if (flavor.public or flavor.projects) and frozenset() < self._reach_before(name) <= hosts
        ]
        return [flavor for flavor in (*declared, *existing) if flavor.name not in arriving]

    def projects_no_longer_confined(self, effects: Iterable[Effect]) -> Iterator[Guard]:
        """Under limit_tenants_to_placement_aggregate, a project that leaves its aggregate is let loose on all hosts."""
        hosts = frozenset[str]().union(*(r.hosts & r.kept for r in self._reservations if r.kind != "exclusion"))
        hosts -= hosts_where(self._before, names_projects) | hosts_where(self._after, names_projects)
        names, opened = [], set[str]()
        for effect in effects:
            if (some := hosts.intersection(effect.opened)) and self._before.flavors[effect.flavor].public:
                names.append(effect.flavor)
                opened |= some
        if names:
            message = (
                f"a project that is no longer confined to its aggregates would reach the reserved "
                f"{host_list(frozenset(opened))} with {flavors_named(names)}"
            )
            yield Guard(_FLAG, message, "put the project back, or make those flavors private")

    def _reach_before(self, name: str) -> frozenset[str]:
        flavor = self._before.flavors.get(name)
        return possible_hosts(self._scheduler_before.reach(flavor)) if flavor else frozenset()

    def _reach_after(self, flavor: Flavor) -> frozenset[str]:
        return possible_hosts(self._scheduler_after.reach(flavor))

    def _gained(self, flavor: Flavor) -> frozenset[str]:
        return self._reach_after(flavor) - self._reach_before(flavor.name)

    def _is_closed(self, reservation: Reservation) -> bool:
        """An exclusion reserves its hosts only if each flavor that projects could boot on them reached no others.

        Flavors outside the catalog do not count, since nothing of flavorctl's could have kept them off.
        """
        hosts = reservation.hosts
        if reservation.kind == "exclusion" and hosts not in self._closed:
            flavors = (self._before.flavors.get(name) for name in self._declarations.flavor_classes)
            reaches = (self._reach_before(f.name) for f in flavors if f and (f.public or f.projects))
            self._closed[hosts] = all(reach <= hosts or reach.isdisjoint(hosts) for reach in reaches)
        return reservation.kind != "exclusion" or self._closed[hosts]

    def _not_opened_in_words(self, reservation: Reservation, hosts: frozenset[str]) -> frozenset[str]:
        if not hosts:
            return hosts
        if reservation.aggregate in self._declarations.said_without_metadata:
            hosts -= self._after.aggregates[str(reservation.aggregate)].hosts
        own = reservation.node_class
        if own and _says_it_is_open(own, reservation):
            hosts -= self._members[own.name]
        in_own_class = self._members[own.name] if own else frozenset()
        for name, members in self._members.items():
            # Being in a class says nothing about an aggregate or trait that never was a class's. Joining one does.
            hosts -= (members if reservation.made_by_a_class else members - self._members_before[name]) - in_own_class
        return hosts

    def _how_to_say(self, reservation: Reservation, hosts: frozenset[str]) -> str:
        own = reservation.node_class
        if own is None and not reservation.made_by_a_class:
            left = self._after.aggregates.get(reservation.aggregate or "")
            is_emptied = left and not left.metadata and hosts <= left.hosts
            words = f"write `metadata: {{}}` on {reservation.aggregate}" if is_emptied else None
        elif own is None or not hosts <= self._members[own.name]:
            words = f"list {host_list(hosts)} in another class"
        elif reservation.kind == "projects":
            words = f"write `projects: []` on the class {own.name}"
        else:
            words = f"write `{'isolate' if own.exclusive else 'exclusive'}: false` on the class {own.name}"
        return "put back the line that is missing" + (f", or {words}" if words else "")

    def _with_no_spec_removed(self, flavor: Flavor) -> Flavor:
        old = self._before.flavors[flavor.name].extra_specs
        # A flavor that loses its class can get an exclusion under the very key that pinned it.
        exclusive = [each for each in self._declarations.node_classes.values() if each.exclusive]
        rewritten = {key for each in exclusive for key in (AGGREGATE_SPEC + each.key, f"trait:{each.trait}")}
        has_a_class = self._declarations.flavor_classes.get(flavor.name)
        pins = {} if has_a_class else {key: old[key] for key in rewritten & old.keys()}
        return replace(flavor, extra_specs={**old, **flavor.extra_specs, **pins})

    @cached_property
    def _scheduler_with_nothing_removed(self) -> Scheduler:
        """The cloud with what the change adds, and with the members, metadata and traits that it takes away."""
        aggregates = dict(self._after.aggregates)
        for name, old in self._before.aggregates.items():
            new = aggregates.get(name, replace(old, metadata={}))
            metadata = {key: value for key, value in old.metadata.items() if not key.startswith(TENANT_KEY)}
            aggregates[name] = replace(new, hosts=old.hosts | new.hosts, metadata={**metadata, **new.metadata})
        nodes = []
        for was, node in zip(self._before.nodes, self._after.nodes, strict=True):
            traits, copies = was.root.traits | node.root.traits, was.root.aggregates | node.root.aggregates
            nodes.append(replace(node, root=replace(node.root, traits=traits, aggregates=copies)))
        return Scheduler(replace(self._after, aggregates=aggregates, nodes=tuple(nodes)), self._scheduler_after.config)
