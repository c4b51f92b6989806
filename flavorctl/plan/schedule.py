"""When each step that bears on placement is taken."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from flavorctl.model import Cloud
from flavorctl.plan.assumptions import both_ends, exclusive_nodes, likely_configs
from flavorctl.plan.declarations import Declarations
from flavorctl.plan.effect import flavors_named
from flavorctl.plan.flavor_moves import INTRUSION, NO_HOST, FlavorKind, Route, alike
from flavorctl.plan.host_moves import HostMoves
from flavorctl.plan.moments import Effort, Moments
from flavorctl.plan.pins import Pins, all_metadata
from flavorctl.plan.prerequisites import Prerequisites
from flavorctl.plan.search import Point, Search
from flavorctl.plan.values import Step
from flavorctl.plan.waves import flavor_path, waves_of
from flavorctl.scheduler.fleet import union

_GAPS = {INTRUSION: "may reach an exclusive class", NO_HOST: "may have no host"}


class Schedule(NamedTuple):
    hosts: Sequence[Sequence[tuple[int, Step]]] = ()
    """Waves of steps on aggregates and traits, each with the number of the step that it is, or is a part of."""
    flavors: Sequence[Mapping[str, Sequence[Step]]] = ({},)
    """The flavors' steps before each wave, and after the last. Any flavor that is missing goes last, as it is."""
    gaps: tuple[str, ...] = ()


class Scheduling:
    def __init__(self, declarations: Declarations, existing: Cloud, desired: Cloud) -> None:
        self._declarations = declarations
        self._before, self._after = ends = both_ends(declarations, existing, desired)
        self._pins = Pins(*ends, likely_configs(declarations.scheduler, *ends))
        self._members = [exclusive_nodes(declarations, cloud) for cloud in ends]
        self._classes = {name: declarations.node_classes[name].aggregate for name in self._members[0]}
        self._effort = Effort()
        self.judged = frozenset(self._classes.values()).union(
            name for end in ends for name, a in end.aggregates.items() if any(map(self._pins.reads, all_metadata(a)))
        )
        """The aggregates that bear on some flavor."""

    def schedule(self, work: Prerequisites, flavors: Mapping[str, Sequence[Step]], late: Collection[str]) -> Schedule:
        """Raises TooIntricateError."""
        moves = HostMoves(work, self._pins, self._before, self.judged, self._members)
        names = self._before.flavors.keys()
        routes = [
            self._route(name, flavors.get(name, ()), name in late)
            for name in sorted(names if moves.levers else names & flavors.keys())
        ]
        search = self._search(moves, routes)
        waived = [0] * len(search.kinds)
        if (path := search.find(waived)) is None:
            if moves.can_scout:
                moves = HostMoves(work, self._pins, self._before, self.judged, self._members, scouts=True)
                search = self._search(moves, routes)
            path, waived = search.least_harmful()
        self._effort.limit = math.inf  # what is left takes a few passes over the order that was found
        return _schedule(search, path, waived, work.steps)

    def _route(self, name: str, steps: Sequence[Step], late: bool) -> Route:
        retired = name in self._declarations.retired
        return Route(self._before.flavors[name], self._after.flavors.get(name), steps, self._pins, late, retired)

    def _search(self, moves: HostMoves, routes: Sequence[Route]) -> Search:
        moments = Moments(moves, self._pins, self._before, self._classes, self._effort)
        bits = {node.root.name: 1 << index for index, node in enumerate(self._before.nodes)}
        was, will = ({name: union(map(bits.__getitem__, end[name])) for name in end} for end in self._members)
        members = {name: (was[name], will[name]) for name in was}
        ends = moments.at(0), moments.at(moves.everything)
        groups = alike(routes, [kind.nodes for kind in moves.kinds])
        return Search(moves, moments, [FlavorKind(group, ends, members, len(self._pins.configs)) for group in groups])


def _schedule(search: Search, path: Sequence[Point], waived: Sequence[int], steps: Sequence[Step]) -> Schedule:
    waves = list(waves_of(search, path, waived))
    hosts: list[list[tuple[int, Step]]] = []
    done = 0
    for wave in waves:
        hosts.append([])
        for lever, bits in wave.moves:
            hosts[-1] += [(number, lever.written(steps[number], done, bits)) for number in lever.numbers]
            done |= bits
    flavors: list[dict[str, list[Step]]] = [{} for _ in range(len(waves) + 1)]
    for number, kind in enumerate(search.kinds):
        moves = flavor_path(search, number, waves, waived[number]) if kind.route.parts else []
        for route in kind.routes if moves else ():
            for passed, bits in moves:
                flavors[passed].setdefault(route.old.name, []).extend(route.steps(bits))
            flavors[moves[-1][0]][route.old.name] += route.unjudged
    return Schedule(hosts, flavors, tuple(_gaps(search.kinds, waived)))


def _gaps(kinds: Sequence[FlavorKind], waived: Sequence[int]) -> Iterator[str]:
    for harm, words in _GAPS.items():
        harmed = (kind for kind, harms in zip(kinds, waived, strict=True) if harms & harm)
        if names := [route.old.name for kind in harmed for route in kind.routes]:
            yield f"{flavors_named(names)} {words} for a part of the apply: no order was found that avoids it"
