"""Find how many more hosts of which kind leave nothing without a place, by running the simulation with them.

Sums of resources would not do: the weighers spread servers over the new hosts too, and what is left over on each host
is of no use. So hosts are added until a run succeeds, and then taken away until every run with one fewer fails.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from flavorctl.model import Server
from flavorctl.simulate.evacuation import Landing, claim_best_node
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.boots import Batch, Unplaced, boot_batch, can_be_counted, count_unplaced
from flavorctl.simulate.what_if.host_choice import HostChoice, choose_hosts
from flavorctl.simulate.what_if.new_hosts import HostModels, NewHost, only_sources_of, with_new_hosts
from flavorctl.simulate.what_if.scenario import MOST_ADDED_HOSTS, Scenario

NO_NEW_HOST_ACCEPTS = "no host that can be added would take it"

_MOST_TRIAL_BOOTS = 100_000
_FIRST_STEP = 50
"""The most hosts of a kind that are tried at first. An estimate knows no quota, and may be far too high."""
_WEIGHT_OF_STUCK_SERVER = 0.75
"""Aim low, as a run with too few hosts shows how many are missing, and one with too many does not show the surplus."""


class HostsNeeded(NamedTuple):
    hosts: Sequence[NewHost]
    """They come on top of those that the scenario adds."""
    still_stuck: frozenset[str]
    """The ids of the servers that have no place even then."""
    still_unplaced: Sequence[Unplaced]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(new.kind for new in self.hosts))


@dataclass(eq=False)
class _Need:
    """A stuck server or a batch of boots."""

    batch: Batch
    choice: HostChoice | None
    """This is None if more hosts do not help."""


_Failures = dict[_Need, Unplaced | None]
"""The needs that a run did not meet. Each batch of boots comes with what is left of it."""


class _Competition(NamedTuple):
    """Needs that compete for the hosts of some kinds."""

    kinds: Sequence[str]
    needs: Sequence[_Need]


class _SearchLimitError(Exception):
    """It would take more hosts than a simulation may add, or too many trial boots."""


class HostSearch:
    """It starts from the simulator as the evacuation left it, before any host is added, and does not change that.

    Its runs share one simulator, which has spare hosts of each kind. Those that a run should not have are down.
    """

    def __init__(
        self,
        evacuated: Simulator,
        models: HostModels,
        scenario: Scenario,
        stuck: Sequence[Server],
        batches: Sequence[Batch],
    ) -> None:
        self._evacuated, self._models, self._given = evacuated, models, Counter(scenario.added_hosts)
        self._is_affinity = scenario.group_policy == "affinity"
        retried = (server for server in stuck if server.zone not in scenario.lost_zones)
        everything = [*(Batch(evacuated.request_to_move(server, "evacuate"), 1) for server in retried), *batches]
        choices = choose_hosts(evacuated, models, scenario, [batch.request for batch in everything])
        self._needs = list(map(_Need, everything, choices))
        self._boots = [need for need in self._needs if not need.batch.request.server]
        self._counts, self._trial_boots = Counter(self._given), 0
        self._sim, self._in_simulator = evacuated, Counter[str]()

    def run(self, still_stuck: Collection[str], unplaced: Sequence[Unplaced | None]) -> HostsNeeded | None:
        """Take the outcome of the scenario as given. Return None if the shortfall is too large to work out."""
        failures: _Failures = {need: None for need in self._needs if _server_id(need) in still_stuck}
        failures |= {need: left for need, left in zip(self._boots, unplaced, strict=True) if left}
        if estimate := _estimate(failures):
            kinds = {*self._given, *(need.choice.kind for need in self._needs if need.choice)}
            self._provide({kind: self._given[kind] + min(estimate.get(kind, 0), _FIRST_STEP) for kind in kinds})
            for group in self._competing_groups():
                own = {need: failures.pop(need) for need in group.needs if need in failures}
                try:
                    failures |= self._take_hosts_away(group, self._add_hosts(group, own))
                except _SearchLimitError:
                    return None
        never_retried = frozenset(still_stuck).difference(map(_server_id, self._needs))
        return HostsNeeded(
            self._models.new_hosts(self._counts, after=self._given),
            never_retried.union(filter(None, map(_server_id, failures))),
            [self._with_final_reason(left) for need in self._boots if (left := failures.get(need))],
        )

    def _with_final_reason(self, left: Unplaced) -> Unplaced:
        """A run's own reason would name hosts that were only tried."""
        if left.cause in ("quota", "refused"):
            return left
        if self._is_affinity and left.cause == "full":
            return left._replace(reason="the servers of an affinity group must all fit on the host of the first")
        return left._replace(reason=NO_NEW_HOST_ACCEPTS)

    def _provide(self, counts: Mapping[str, int]) -> None:
        """See that the simulator has so many new hosts, and at least one of each kind in each of its zones."""
        if all(self._in_simulator[kind] >= max(number, 1) for kind, number in counts.items()):
            return
        for kind, number in counts.items():
            with_spares = number + number // 2 + 2 * len(self._models.models_of(kind))
            self._in_simulator[kind] = max(self._in_simulator[kind], with_spares)
        cloud = self._evacuated.cloud
        if not self._boots:  # A stuck server has found no room on the cloud's own hosts.
            cloud = only_sources_of(cloud, (need.batch.request for need in self._needs))
        self._sim = self._evacuated.on_cloud(with_new_hosts(cloud, self._models.new_hosts(self._in_simulator)))

    def _hosts_accepting(self, need: _Need) -> frozenset[str]:
        return self._sim.on_empty_hosts(need.batch.request).possible_hosts

    def _competing_groups(self) -> list[_Competition]:
        """Split the kinds and the needs into groups that have no effect on each other, which keeps each run short.

        All boots are in one group, because they share the cloud's own hosts and a quota.
        """
        kind_of = {new.host: new.kind for new in self._models.new_hosts(self._in_simulator)}
        hosts = frozenset(kind_of)
        accepting = {
            need: frozenset(map(kind_of.__getitem__, self._hosts_accepting(need) & hosts)) for need in self._needs
        }
        accepting |= dict.fromkeys(self._boots, frozenset().union(*(accepting[need] for need in self._boots)))
        groups: list[frozenset[str]] = []
        for kinds in dict.fromkeys(filter(None, accepting.values())):
            joined = kinds.union(*(group for group in groups if group & kinds))
            groups = [*(group for group in groups if not group & kinds), joined]
        return [
            _Competition(sorted(kinds), [need for need in self._needs if accepting[need] & kinds]) for kinds in groups
        ]

    @contextmanager
    def _trial_with(self, group: _Competition, counts: Counter[str]) -> Iterator[None]:
        self._provide({kind: counts[kind] for kind in group.kinds})
        spare = self._models.new_hosts({kind: self._in_simulator[kind] for kind in group.kinds}, after=counts)
        with self._sim.trial():
            self._sim.lose(new.host for new in spare)
            yield

    def _attempt(self, needs: Sequence[_Need]) -> Iterator[tuple[_Need, Unplaced | None]]:
        """Place everything in the order of a simulation, and yield what finds no place."""
        for need in needs:
            if need.batch.request.server:
                if not isinstance(claim_best_node(self._sim, need.batch.request), Landing):
                    yield need, None
                continue
            if need is needs[-1] and can_be_counted(self._sim, need.batch):
                left = count_unplaced(self._sim, need.batch)
            else:
                allowed = min(need.batch.servers, _MOST_TRIAL_BOOTS - self._trial_boots)
                _, landings, left = boot_batch(self._sim, need.batch._replace(servers=allowed))
                self._trial_boots += len(landings)
                if not left and allowed < need.batch.servers:
                    raise _SearchLimitError
                left = left and left._replace(servers=need.batch.servers - len(landings))
            if left:
                yield need, left

    def _add_hosts(self, group: _Competition, failures: _Failures) -> _Failures:
        """Add hosts until a run leaves only what more hosts do not help, and return that."""
        rounds = 0
        while estimate := _estimate(failures):
            # Estimates stay too low where something other than Placement sets the limit, such as NUMA cells.
            rounds += 1
            for kind, hosts in estimate.items():
                added = self._counts[kind] - self._given[kind]
                self._counts[kind] += min(hosts * 2 ** max(rounds - 4, 0), max(_FIRST_STEP, 10 * added))
            if self._counts.total() > MOST_ADDED_HOSTS:
                raise _SearchLimitError
            with self._trial_with(group, self._counts):
                failures = dict(self._attempt(group.needs))
                self._give_up_where_a_host_stays_empty(failures)
        return failures

    def _give_up_where_a_host_stays_empty(self, failures: _Failures) -> None:
        """A group or a hint may tie a request to a full host. More hosts like an unused one are then of no use."""
        tied = [need for need, left in failures.items() if _wants_hosts(need, left) and need.batch.request.boot.hints]
        new_hosts = self._models.new_hosts(self._counts) if tied else ()
        empty = {new.host for new in new_hosts if not self._sim.hosts[new.host].servers}
        for need in tied:
            if empty & self._hosts_accepting(need):
                need.choice = None

    def _take_hosts_away(self, group: _Competition, failures: _Failures) -> _Failures:
        """Lower the counts, and return the failures of the last run that was good enough.

        Fewer hosts of one kind change the weighers' choices, so after each gain the other kinds are tried again.
        """
        too_few: list[Counter[str]] = []

        def take_away(kind: str, number: int) -> bool:
            nonlocal failures
            fewer, allowed = self._counts - Counter({kind: number}), {}
            if number > self._counts[kind] - self._given[kind] or fewer in too_few:
                return False
            with self._trial_with(group, fewer):
                for need, left in self._attempt(group.needs):
                    if _wants_hosts(need, left):
                        too_few.append(fewer)
                        return False
                    allowed[need] = left
            self._counts, failures = fewer, allowed
            return True

        to_try = list(group.kinds)
        while to_try:
            kind = to_try.pop(0)
            if _take_most(partial(take_away, kind)):
                to_try = [other for other in group.kinds if other != kind]
        return failures


def _take_most(take: Callable[[int], bool]) -> bool:
    """Take in growing steps, and then in shrinking ones, until a single one is refused. Tell whether any was taken."""
    step = 1
    while take(step):
        step *= 2
    has_taken = step > 1
    while step > 2:
        step //= 2
        take(step)
    while has_taken and take(1):
        pass
    return has_taken


def _server_id(need: _Need) -> str | None:
    return need.batch.request.server.id if need.batch.request.server else None


def _wants_hosts(need: _Need, left: Unplaced | None) -> bool:
    return need.choice is not None and not (left and left.cause == "quota")


def _estimate(failures: _Failures) -> dict[str, int]:
    shares = defaultdict[str, defaultdict[str, float]](lambda: defaultdict(float))
    for need, left in failures.items():
        if need.choice and _wants_hosts(need, left):
            for name, share in need.choice.shares.items():
                shares[need.choice.kind][name] += share * (left.servers if left else _WEIGHT_OF_STUCK_SERVER)
    return {kind: math.ceil(max(by_class.values())) for kind, by_class in shares.items()}
