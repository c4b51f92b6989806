"""Find how many more hosts of which kind leave nothing without a place, by running the simulation with them.

Sums of resources would not do: the weighers spread servers over the new hosts too, and what is left over on each host
is of no use. So hosts are added until a run succeeds, and then taken away until every run with one fewer fails.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flavorctl.model import Server
from flavorctl.simulate.evacuation import Landing, claim_best_node
from flavorctl.simulate.simulator import Simulator
from flavorctl.simulate.what_if.boots import Batch, Unplaced, boot_batch, count_unplaced
from flavorctl.simulate.what_if.host_choice import HostChoice, choose_hosts
from flavorctl.simulate.what_if.new_hosts import HostModels, NewHost, only_sources_of, with_new_hosts
from flavorctl.simulate.what_if.scenario import MOST_ADDED_HOSTS, Scenario

NO_NEW_HOST_ACCEPTS = "no host that can be added would take it"

_LARGEST_FIRST_STEP = 100
"""An estimate knows no quota, and may be far too high. So the number of hosts grows in bounded steps."""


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


class HostSearch:
    """It starts from the simulator as the evacuation left it, before any host is added, and does not change that."""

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
        self._counts = Counter(self._given)

    def run(self, still_stuck: Collection[str], unplaced: Sequence[Unplaced | None]) -> HostsNeeded | None:
        """Take the outcome of the scenario as given. Return None if it needs more hosts than a simulation may add."""
        failures: _Failures = {need: None for need in self._needs if _server_id(need) in still_stuck}
        failures |= {need: left for need, left in zip(self._boots, unplaced, strict=True) if left}
        sim, rounds = None, 0
        while estimate := _estimate(failures):
            # Estimates stay too low where something other than Placement sets the limit, such as NUMA cells.
            rounds += 1
            boldness = 2 ** max(rounds - 3, 0)
            for kind, hosts in estimate.items():
                added = self._counts[kind] - self._given[kind]
                self._counts[kind] += min(hosts * boldness, max(_LARGEST_FIRST_STEP, 10 * added))
            if self._counts.total() > MOST_ADDED_HOSTS:
                return None
            sim = self._simulator_with_new_hosts()
            with sim.trial():
                failures = dict(_attempt(sim, self._needs))
                self._give_up_where_a_host_stays_empty(sim, failures)
        if sim:
            for kinds, needs in self._competing_groups(sim):
                self._take_hosts_away(sim, kinds, needs, failures)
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

    def _simulator_with_new_hosts(self) -> Simulator:
        """A stuck server has found no room on the cloud's own hosts, so only boots need those."""
        cloud = self._evacuated.cloud
        if not self._boots:
            cloud = only_sources_of(cloud, (need.batch.request for need in self._needs))
        return self._evacuated.on_cloud(with_new_hosts(cloud, self._models.new_hosts(self._counts)))

    def _give_up_where_a_host_stays_empty(self, sim: Simulator, failures: _Failures) -> None:
        """A group or a hint may tie a request to a full host. More hosts like an unused one are then of no use."""
        empty = {new.host for new in self._models.new_hosts(self._counts) if not sim.hosts[new.host].servers}
        for need, left in failures.items() if empty else ():
            if _wants_hosts(need, left) and need.batch.request.boot.hints and empty & _hosts_accepting(sim, need):
                need.choice = None

    def _competing_groups(self, sim: Simulator) -> list[tuple[set[str], list[_Need]]]:
        """Split the kinds and the needs into groups that have no effect on each other, which keeps each run short.

        All boots are in one group, because they share the cloud's own hosts and a quota.
        """
        kind_of = {new.host: new.kind for new in self._models.new_hosts(self._counts)}
        accepting = {
            need: {kind_of[host] for host in _hosts_accepting(sim, need) & kind_of.keys()} for need in self._needs
        }
        accepting |= dict.fromkeys(self._boots, set().union(*(accepting[need] for need in self._boots)))
        groups = [{kind} for kind in sorted(self._counts)]
        for kinds in dict.fromkeys(frozenset(each) for each in accepting.values() if each):
            joined = set(kinds).union(*(group for group in groups if group & kinds))
            groups = [*(group for group in groups if not group & kinds), joined]
        return [(group, [need for need in self._needs if accepting[need] & group]) for group in groups]

    def _take_hosts_away(self, sim: Simulator, kinds: set[str], needs: Sequence[_Need], failures: _Failures) -> None:
        """Lower the counts of some kinds, and keep `failures` those of the last run that was good enough.

        Fewer hosts of one kind change the weighers' choices, so after each gain the other kinds are tried again.
        """
        in_simulator = {kind: self._counts[kind] for kind in kinds}
        to_try, step = sorted(kinds), 1
        while to_try:
            kind = to_try[0]
            step = min(step, self._counts[kind] - self._given[kind])
            fewer = self._counts - Counter({kind: step})
            unused = [new.host for new in self._models.new_hosts(in_simulator, after=fewer)]
            if step and (allowed := _failures_without(sim, unused, needs)) is not None:
                self._counts = fewer
                for need in needs:
                    failures.pop(need, None)
                failures.update(allowed)
                to_try, step = [kind, *sorted(kinds - {kind})], step * 2
            elif step > 1:
                step = 1
            else:
                to_try, step = to_try[1:], 1


def _server_id(need: _Need) -> str | None:
    return need.batch.request.server.id if need.batch.request.server else None


def _hosts_accepting(sim: Simulator, need: _Need) -> frozenset[str]:
    return sim.on_empty_hosts(need.batch.request).possible_hosts


def _wants_hosts(need: _Need, left: Unplaced | None) -> bool:
    return need.choice is not None and not (left and left.cause == "quota")


def _estimate(failures: _Failures) -> dict[str, int]:
    shares = defaultdict[str, defaultdict[str, float]](lambda: defaultdict(float))
    for need, left in failures.items():
        if need.choice and _wants_hosts(need, left):
            for name, share in need.choice.shares.items():
                shares[need.choice.kind][name] += share * (left.servers if left else 1)
    return {kind: math.ceil(max(by_class.values())) for kind, by_class in shares.items()}


def _attempt(sim: Simulator, needs: Sequence[_Need]) -> Iterator[tuple[_Need, Unplaced | None]]:
    """Place everything in the order of a simulation, and yield what finds no place."""
    for need in needs:
        if not need.batch.request.server:
            left = count_unplaced(sim, need.batch) if need is needs[-1] else boot_batch(sim, need.batch).unplaced
            if left:
                yield need, left
        elif not isinstance(claim_best_node(sim, need.batch.request), Landing):
            yield need, None


def _failures_without(sim: Simulator, hosts: Sequence[str], needs: Sequence[_Need]) -> _Failures | None:
    """Run without some of the new hosts. Return None as soon as something fails for want of a host."""
    failures: _Failures = {}
    with sim.trial():
        sim.lose(hosts)
        for need, left in _attempt(sim, needs):
            if _wants_hosts(need, left):
                return None
            failures[need] = left
    return failures
