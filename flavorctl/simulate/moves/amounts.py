"""Servers and nodes as amounts that add up.

The sums ignore how a node is split into NUMA cells and child providers. So what does not fit by the sums does not fit
at all, and what fits by them is still to be checked on the simulator.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Literal, NamedTuple

from flavorctl.model import Server
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.simulate.host_state import HostState, query_for
from flavorctl.simulate.host_table import UNLIMITED, Positions
from flavorctl.simulate.moves.rules import MOST_BOOTS_ON_A_NODE, Rules


class NodeResource(NamedTuple):
    """Anything of which a node has a limited amount. A host takes so many members of an anti-affinity group."""

    kind: Literal["class", "pci-alias", "anti-affinity", "servers"]
    name: str = ""


Amounts = Mapping[NodeResource, int]


class Needs(NamedTuple):
    request: ResourceRequest
    amounts: Amounts
    without_pcpus: Amounts
    """What a node that has no PCPU is asked for. It differs only for a dedicated guest."""
    has_layout: bool
    """It matters which cells, devices or child providers the server takes, so the sums do not tell whether it fits."""

    @property
    def classes(self) -> dict[str, int]:
        """The amounts of Placement's classes that every node is asked for."""
        on_all = (resource for resource in self.amounts if resource in self.without_pcpus)
        return {resource.name: self.amounts[resource] for resource in on_all if resource.kind == "class"}


class Sums:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._simulator, self._table = rules, rules.simulator, rules.table
        self._needs: dict[str, Needs] = {}
        self._freed: dict[int, tuple[HostState, dict[NodeResource, list[int]]]] = {}

    def needs_of(self, server: Server) -> Needs:
        if server.id not in self._needs:
            self._needs[server.id] = self.needs_of_boot(self._simulator.request_of(server).boot)
        return self._needs[server.id]

    def needs_of_boot(self, boot: BootRequest) -> Needs:
        request = self._simulator.resources_of(boot)
        others = Counter({NodeResource("servers"): 1})
        for device in request.guest.devices:
            others[NodeResource("pci-alias", device.alias)] += device.amount
        for group_id in boot.hints.get("group", ()):
            if (group := self._simulator.groups.get(group_id)) and group.policy == "anti-affinity":
                others[NodeResource("anti-affinity", group_id)] = 1
        classes = request.resources
        amounts = _of_classes(classes) | others
        fallback = _of_classes(request.fallback.resources) | others if request.fallback else amounts
        has_layout = request.guest.cells or request.guest.devices or not self._table.child_classes.isdisjoint(classes)
        return Needs(request, amounts, fallback, bool(has_layout))

    def taken_on(self, node: int, needs: Needs) -> Amounts:
        is_first_query = query_for(self._table.nodes[node], needs.request) is needs.request
        return needs.amounts if is_first_query else needs.without_pcpus

    def held_by(self, server: Server) -> Amounts:
        """Return what a server's node gets back when the server leaves."""
        amounts = self.taken_on(self._rules.node_of(server), self.needs_of(server))
        if not server.allocations:
            return amounts
        held = Counter({resource: amount for resource, amount in amounts.items() if resource.kind != "class"})
        for classes in server.allocations.values():
            held.update(_of_classes(classes))
        return held

    def free(self, node: int, resource: NodeResource) -> int:
        """The result is negative where a node holds too much, and UNLIMITED where its amount is not known."""
        state, table = self._table.states[node], self._table
        if resource.kind == "servers":
            return int(table.instance_limit[node] - table.instances[node])
        if resource.kind == "anti-affinity":
            group = self._simulator.groups[resource.name]
            return group.max_server_per_host - sum(member in state.servers for member in group.members)
        if resource.kind == "pci-alias":
            pools = (pool for pool in state.hardware.pools if pool.alias == resource.name)
            return UNLIMITED if state.node.pci is None else sum(pool.count for pool in pools)
        return int(table.free(resource.name)[node]) or min(state.free.get((state.node.root.name, resource.name), 0), 0)

    def shortage(self, node: int, needs: Needs, copies: int = 1) -> Amounts:
        wanted = self.taken_on(node, needs).items()
        return {resource: short for resource, one in wanted if (short := copies * one - self.free(node, resource)) > 0}

    def with_room(self, nodes: Positions, needs: Needs) -> Positions:
        """Quickly leave out the nodes that lack one of Placement's classes. The others may still lack something."""
        for name, amount in needs.classes.items():
            nodes = nodes[self._table.free(name)[nodes] >= amount]
        return nodes

    def movable_on(self, node: int) -> list[Server]:
        return [server for server in self._table.states[node].servers.values() if self._rules.kinds(server)]

    def fewest_to_leave(self, node: int, needs: Needs) -> int | None:
        """Count the servers that must at least leave a node before it has room. None means that it never has."""
        fewest = 0
        for resource, short in self.shortage(node, needs).items():
            freed = self._most_freed(node).get(resource, ())
            if (index := bisect_left(freed, short)) == len(freed):
                return None
            fewest = max(fewest, index + 1)
        return fewest

    def most_boots(self, node: int, needs: Needs) -> list[int]:
        """Return the most boots that fit on a node after one of its servers has left, after two, and so on."""
        freed_by_resource = self._most_freed(node)
        most = [MOST_BOOTS_ON_A_NODE] * len(freed_by_resource.get(NodeResource("servers"), ()))
        for resource, amount in self.taken_on(node, needs).items():
            free, freed = self.free(node, resource), freed_by_resource.get(resource, [0])
            for index, boots in enumerate(most):
                most[index] = min(boots, max(free + freed[min(index, len(freed) - 1)], 0) // amount)
        return most

    def _most_freed(self, node: int) -> dict[NodeResource, list[int]]:
        """For each resource, return what its largest holder would free, what the largest two would, and so on."""
        state = self._table.states[node]
        if node not in self._freed or self._freed[node][0] is not state:
            held = defaultdict(list)
            for server in self.movable_on(node):
                for resource, amount in self.held_by(server).items():
                    held[resource].append(amount)
            self._freed[node] = state, {key: list(accumulate(sorted(each, reverse=True))) for key, each in held.items()}
        return self._freed[node][1]


def _of_classes(amounts: Mapping[str, int]) -> dict[NodeResource, int]:
    return {NodeResource("class", name): amount for name, amount in amounts.items() if amount}
