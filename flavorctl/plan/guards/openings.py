"""Guard against a change that opens reserved hosts although the catalog does not say so.

A catalog can say explicitly that hosts are to be opened: with `exclusive: false`, with `projects: []`, or by listing
the host in another class. If it only lacks the line that reserved the hosts, that line may have been lost in an edit,
and apply refuses. Hosts can be opened like this in four cases, and `_OpeningFinder` has a public method for each.

plan/effect.py guards against a flavor that newly reaches a class which stays exclusive. No catalog can allow that.

Nova keeps no history, so an explicit line counts even if it is old and takes effect only because another line was lost.
docs/safety.md lists the catalogs in which that can happen.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from flavorctl.access import exclusive_hosts, hosts_where, is_reserved_for_projects
from flavorctl.catalog.declared import ClassDefinition
from flavorctl.catalog.nodes import class_hosts
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, is_tenant_key, trait_key
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.approvals.digests import PlacementApprovals, approval, to_open_hosts
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import flavors_named
from flavorctl.plan.guards.reservations import Reservation
from flavorctl.plan.values import Effect, Guard

_FLAG = "--allow-exclusive"


def opening_guards(
    declarations: Declarations,
    reservations: Sequence[Reservation],
    effects: Sequence[Effect],
    before: Cloud,
    after: Cloud,
) -> list[Guard]:
    finder = _OpeningFinder(declarations, reservations, before, after)
    reserved = frozenset[str]().union(*(reservation.hosts for reservation in reservations))
    arriving = [
        after.flavors[effect.flavor]
        for effect in effects
        if effect.hosts_after and not (reserved.isdisjoint(effect.gained) and reserved.isdisjoint(effect.undecided))
    ]
    guards = [
        *finder.ended_reservations(),
        *finder.flavors_that_lack_a_spec([flavor for flavor in arriving if flavor.public or flavor.projects]),
        *finder.flavors_public_by_default(),
        *finder.projects_no_longer_confined(effects),
    ]
    return list(dict.fromkeys(guards))


def _class_ends_explicitly(node_class: ClassDefinition, reservation: Reservation) -> bool:
    """Tell whether the class has the line that ends this kind of reservation."""
    if reservation.kind == "projects":
        return node_class.said_open_to_projects
    if node_class.exclusive:
        return reservation.kind == "isolation" and node_class.said_not_isolated
    return node_class.said_not_exclusive


class _OpeningFinder:
    def __init__(
        self, declarations: Declarations, reservations: Sequence[Reservation], before: Cloud, after: Cloud
    ) -> None:
        self._declarations, self._reservations, self._before, self._after = declarations, reservations, before, after
        config = likely_configs(declarations.scheduler, before, after)[0]
        if any(reservation.kind == "isolation" and reservation.released_hosts for reservation in reservations):
            # The missing line may be the one that declares the prefilter, which nova.conf then still has.
            config = replace(config, enable_isolated_aggregate_filtering=True)
        self._scheduler_before, self._scheduler_after = Scheduler(before, config), Scheduler(after, config)
        self._members_before = class_hosts(declarations.node_classes, before)
        self._members_after = class_hosts(declarations.node_classes, after)
        self._approvals = PlacementApprovals(declarations, after)
        self._had_only_dedicated_flavors = cache(self._check_only_dedicated_flavors)

    def ended_reservations(self) -> Iterator[Guard]:
        """Case 1: hosts lose what reserved them. This counts even if no flavor can make use of it yet."""
        for reservation, hosts in self._hosts_opened_to_flavors.items():
            verb = "isolated" if reservation.kind == "isolation" else "reserved"
            names = [name for name, flavor in self._after.flavors.items() if hosts & self._gained_hosts(flavor)]
            who = flavors_named(names) if names else "any flavor that names no node class"
            message = f"{host_list(hosts)} would no longer be {verb} by {reservation.source}, which lets in {who}"
            fix, needed_for_hosts = self._fix(reservation, hosts), to_open_hosts(hosts, "flavors")
            yield Guard(_FLAG, message, fix, tuple(sorted(names)), needed_for_hosts, hosts=tuple(sorted(hosts)))
        for reservation in self._reservations:
            owner = reservation.node_class
            if not reservation.hosts and owner and not _class_ends_explicitly(owner, reservation):
                message = f"the class {owner.name} has no host at present, and those that join it would not be reserved"
                needed = approval("exclusive", "class", owner.name, reservation.kind)
                yield Guard(_FLAG, message, self._fix(reservation, frozenset()), approvals=(needed,))
            elif reservation.kind == "projects" and (hosts := self._silently_released_hosts(reservation)):
                message = f"{host_list(hosts)} would be open to every project, and no longer kept for those of "
                message += reservation.source
                fix, needed_for_hosts = self._fix(reservation, hosts), to_open_hosts(hosts, "projects")
                yield Guard(_FLAG, message, fix, approvals=needed_for_hosts, hosts=tuple(sorted(hosts)))

    @cached_property
    def _hosts_opened_to_flavors(self) -> dict[Reservation, frozenset[str]]:
        """Each host is listed under the first reservation that it loses, because one lost line often ends several."""
        opened: dict[Reservation, frozenset[str]] = {}
        for reservation in self._reservations:
            hosts = self._silently_released_hosts(reservation).difference(*opened.values())
            if hosts and reservation.kind != "projects" and self._was_effective(reservation):
                opened[reservation] = hosts
        return opened

    def _silently_released_hosts(self, reservation: Reservation) -> frozenset[str]:
        return self._not_opened_explicitly(reservation, reservation.released_hosts)

    def flavors_that_lack_a_spec(self, flavors: Iterable[Flavor]) -> Iterator[Guard]:
        """Case 2: the hosts stay reserved, but a flavor that is not meant for them newly reaches them."""
        exclusive = exclusive_hosts(self._declarations.node_classes, self._after)
        guarded_elsewhere = exclusive.union(*self._hosts_opened_to_flavors.values())
        intruders: dict[tuple[Reservation, frozenset[str]], list[str]] = {}
        for flavor in flavors:
            own_hosts = (self._members_after[name] for name in self._declarations.flavor_classes.get(flavor.name, ()))
            gained = self._gained_hosts(flavor).difference(guarded_elsewhere, *own_hosts)
            for reservation in self._reservations if gained else ():
                hosts = gained & reservation.hosts & reservation.still_reserved
                if not hosts or reservation.kind == "isolation" or self._hosts_after(flavor) <= reservation.hosts:
                    continue  # The flavor gains none of these hosts, or it targets them on purpose.
                if reservation.kind == "projects":
                    hosts = self._reached_through_a_removal(flavor, hosts)
                else:
                    hosts = self._reached_despite_an_exclusion(flavor, reservation, hosts)
                if hosts:
                    intruders.setdefault((reservation, hosts), []).append(flavor.name)
        for (reservation, hosts), names in intruders.items():
            message = f"{flavors_named(names)} would newly reach {host_list(hosts)}, reserved by {reservation.source}"
            if reservation.kind == "exclusion" and reservation.made_by_a_class:
                fix = self._fix(reservation, hosts)
            else:
                fix = "put back the spec or node_class that is missing, or write `node_class: []` on the flavor"
            needed = tuple(self._approvals.to_reach(name, reservation.still_reserved) for name in names)
            yield Guard(_FLAG, message, fix, tuple(names), needed)

    def _reached_despite_an_exclusion(
        self, flavor: Flavor, exclusion: Reservation, hosts: frozenset[str]
    ) -> frozenset[str]:
        is_explicit = flavor.name in self._declarations.said_unpinned and not exclusion.made_by_a_class
        if is_explicit or not self._was_effective(exclusion):
            return frozenset()
        return self._not_opened_explicitly(exclusion, hosts)

    def _reached_through_a_removal(self, flavor: Flavor, hosts: frozenset[str]) -> frozenset[str]:
        """Keep only the hosts that the flavor gains because the change removes something.

        Hosts that are reserved for projects take any flavor of those projects, so an addition opens nothing.
        """
        if flavor.name in self._declarations.said_unpinned or flavor.name not in self._before.flavors:
            return frozenset()
        hosts -= self._scheduler_with_nothing_removed.reach(self._with_no_spec_removed(flavor)).possible_hosts
        # A host that changes class, or whose class stops being exclusive, is meant to get other flavors.
        moved = (members - self._members_before[name] for name, members in self._members_after.items())
        released = (other.released_hosts for other in self._reservations if self._was_effective(other))
        return hosts.difference(*moved, *released)

    def flavors_public_by_default(self) -> Iterator[Guard]:
        """Case 3: a flavor is new to a class whose other flavors are private, and is public for lack of a line."""
        declarations = self._declarations
        reserved = {name for name, node_class in declarations.node_classes.items() if self._stays_reserved(node_class)}
        arriving: dict[str, list[str]] = {}
        for name, classes in declarations.flavor_classes.items():
            old, new = self._before.flavors.get(name), self._after.flavors.get(name)
            if not (new and new.public) or name in declarations.said_public:
                continue
            if old and old.extra_specs == new.extra_specs:
                continue
            for node_class in reserved.intersection(classes):
                if self._members_before[node_class].isdisjoint(self._hosts_before(name)):
                    arriving.setdefault(node_class, []).append(name)
        for node_class, names in sorted(arriving.items()):
            others = [flavor for flavor in self._flavors_of_class(node_class) if flavor.name not in names]
            if others and not any(flavor.public for flavor in others):
                message = f"{flavors_named(names)} would be public, and the class {node_class} has only private flavors"
                fix = "name its `projects` or `access_lists`, or write `public: true`"
                needed = tuple(self._approvals.to_reach(name, self._members_after[node_class]) for name in names)
                yield Guard(_FLAG, message, fix, approvals=needed)

    def _stays_reserved(self, node_class: ClassDefinition) -> bool:
        old, new = (end.aggregates.get(node_class.aggregate) for end in (self._before, self._after))
        if old is None or new is None:
            return False
        return node_class.exclusive or (is_reserved_for_projects(old) and is_reserved_for_projects(new))

    def _flavors_of_class(self, node_class: str) -> list[Flavor]:
        """Return the class's flavors in the catalog, and the flavors in the cloud that reach only its hosts."""
        declarations, hosts = self._declarations, self._members_before[node_class]
        declared = [
            self._after.flavors[name]
            for name, classes in declarations.flavor_classes.items()
            if node_class in classes and name in self._after.flavors and name not in declarations.retired
        ]
        existing = [
            flavor
            for name, flavor in self._before.flavors.items()
            if (flavor.public or flavor.projects) and (reached := self._hosts_before(name)) and reached <= hosts
        ]
        return declared + existing

    def projects_no_longer_confined(self, effects: Iterable[Effect]) -> Iterator[Guard]:
        """Case 4: a project leaves its last aggregate, so limit_tenants_to_placement_aggregate stops confining it."""
        kept = (reservation.kept_hosts for reservation in self._reservations if reservation.kind != "exclusion")
        with_tenant_keys = (hosts_where(end, is_reserved_for_projects) for end in (self._before, self._after))
        reserved = frozenset[str]().union(*kept).difference(*with_tenant_keys)
        names, opened, needed = [], set[str](), []
        for effect in effects:
            if (hosts := reserved.intersection(effect.opened)) and self._before.flavors[effect.flavor].public:
                names.append(effect.flavor)
                opened |= hosts
                needed.append(self._approvals.to_reach(effect.flavor, hosts, effect.opened_to))
        if names:
            message = (
                f"a project that is no longer confined to its aggregates would reach the reserved "
                f"{host_list(frozenset(opened))} with {flavors_named(names)}"
            )
            yield Guard(
                _FLAG, message, "put the project back, or make those flavors private", tuple(names), tuple(needed)
            )

    def _hosts_before(self, name: str) -> frozenset[str]:
        flavor = self._before.flavors.get(name)
        return self._scheduler_before.reach(flavor).possible_hosts if flavor else frozenset()

    def _hosts_after(self, flavor: Flavor) -> frozenset[str]:
        return self._scheduler_after.reach(flavor).possible_hosts

    def _gained_hosts(self, flavor: Flavor) -> frozenset[str]:
        return self._hosts_after(flavor) - self._hosts_before(flavor.name)

    def _was_effective(self, reservation: Reservation) -> bool:
        """Tell whether the reservation kept other flavors out before the change. Only an exclusion can fail to."""
        return reservation.kind != "exclusion" or self._had_only_dedicated_flavors(reservation.hosts)

    def _check_only_dedicated_flavors(self, hosts: frozenset[str]) -> bool:
        """Tell whether every flavor that projects could boot on these hosts reached no other hosts.

        Flavors outside the catalog do not count, since flavorctl could not have kept them off.
        """
        flavors = filter(None, map(self._before.flavors.get, self._declarations.flavor_classes))
        host_sets = (self._hosts_before(flavor.name) for flavor in flavors if flavor.public or flavor.projects)
        return all(reached <= hosts or reached.isdisjoint(hosts) for reached in host_sets)

    def _not_opened_explicitly(self, reservation: Reservation, hosts: frozenset[str]) -> frozenset[str]:
        """Leave out the hosts for which the catalog says that the reservation is to end."""
        if not hosts:
            return hosts
        if reservation.aggregate in self._declarations.said_without_metadata:
            hosts -= self._after.aggregates[str(reservation.aggregate)].hosts
        owner = reservation.node_class
        in_own_class = self._members_after[owner.name] if owner else frozenset()
        if owner and _class_ends_explicitly(owner, reservation):
            hosts -= in_own_class
        for name, members in self._members_after.items():
            if self._declarations.node_classes[name].selects_hosts:
                continue  # A selector takes a host because the host has changed, as when it loses its GPU driver.
            # If no class made the reservation, then being in a class does not end it. Only joining a class does.
            listed = members if reservation.made_by_a_class else members - self._members_before[name]
            hosts -= listed - in_own_class
        return hosts

    def _fix(self, reservation: Reservation, hosts: frozenset[str]) -> str:
        """Tell the user how to keep the hosts reserved, and how to open them explicitly if the catalog can."""
        owner = reservation.node_class
        if owner is None and not reservation.made_by_a_class:
            aggregate = self._after.aggregates.get(reservation.aggregate or "")
            lost_all_metadata = aggregate and not aggregate.metadata and hosts <= aggregate.hosts
            how_to_open = f"write `metadata: {{}}` on {reservation.aggregate}" if lost_all_metadata else None
        elif owner is None or not hosts <= self._members_after[owner.name]:
            how_to_open = f"list {host_list(hosts)} in another class"
            if owner and owner.selects_hosts:
                return f"find out why the select of {owner.name} no longer matches, or {how_to_open}"
        elif reservation.kind == "projects":
            how_to_open = f"write `projects: []` on the class {owner.name}"
        else:
            how_to_open = f"write `{'isolate' if owner.exclusive else 'exclusive'}: false` on the class {owner.name}"
        return "put back the line that is missing" + (f", or {how_to_open}" if how_to_open else "")

    def _with_no_spec_removed(self, flavor: Flavor) -> Flavor:
        old_specs = self._before.flavors[flavor.name].extra_specs
        specs = {**old_specs, **flavor.extra_specs}
        if not self._declarations.flavor_classes.get(flavor.name):
            # A flavor that loses its class can get an exclusion under the very key that targeted the class. That
            # overwrites the old value, but it is really a removal.
            for node_class in self._declarations.node_classes.values():
                keys = (AGGREGATE_SPEC_PREFIX + node_class.key, trait_key(node_class.trait))
                specs |= {key: old_specs[key] for key in keys if node_class.exclusive and key in old_specs}
        return replace(flavor, extra_specs=specs)

    @cached_property
    def _scheduler_with_nothing_removed(self) -> Scheduler:
        """Model the cloud as it would be if the change removed no member, trait or metadata other than tenant keys."""
        aggregates = dict(self._after.aggregates)
        for name, old in self._before.aggregates.items():
            new = aggregates.get(name, replace(old, metadata={}))
            metadata = {key: value for key, value in old.metadata.items() if not is_tenant_key(key)}
            aggregates[name] = replace(new, hosts=old.hosts | new.hosts, metadata={**metadata, **new.metadata})
        nodes = []
        for old_node, node in zip(self._before.nodes, self._after.nodes, strict=True):
            traits = old_node.root.traits | node.root.traits
            placement_aggregates = old_node.root.aggregates | node.root.aggregates
            nodes.append(replace(node, root=replace(node.root, traits=traits, aggregates=placement_aggregates)))
        return Scheduler(replace(self._after, aggregates=aggregates, nodes=tuple(nodes)), self._scheduler_after.config)
