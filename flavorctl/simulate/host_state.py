"""One node and what is taken of it, as Placement and Nova's HostState keep that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.model import HostUsage, Node, Provider, Server
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState
from flavorctl.nova.scheduler.placement.candidates import Candidate, candidates, free_units, providers
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.hardware import HardwareClaim, claim_hardware, lay_out, unused_hardware


class Claim(NamedTuple):
    """What a server takes of one node."""

    allocation: Candidate
    hardware: HardwareClaim | None = None


@dataclass(frozen=True)
class HostState:
    """A claim or a release gives a new state, so that a change is undone by putting the old one back."""

    node: Node
    """The node as it was read. Its inventories' `used` do not follow claims, but those of `current_node` do."""
    free: Mapping[tuple[str, str], int]
    """What Placement has left of each provider's name and resource class. It is negative where too much is used."""
    usage: HostUsage
    hardware: NumaAndPciState
    servers: Mapping[str, Server]
    hardware_claims: Mapping[str, HardwareClaim]
    """What each server holds of `hardware`, by its id."""
    cells_are_guessed: bool = False
    """No listing shows which NUMA cells a running server is in. They are taken to be those that Nova would choose."""

    @cached_property
    def current_node(self) -> Node:
        def with_usage(provider: Provider) -> Provider:
            inventories = {
                name: replace(each, used=free_units(each) - self.free[provider.name, name])
                for name, each in provider.inventories.items()
            }
            return replace(provider, inventories=inventories)

        return replace(self.node, root=with_usage(self.node.root), children=tuple(map(with_usage, self.node.children)))

    def allocation_for(self, resources: ResourceRequest) -> Candidate | None:
        """Return Placement's first candidate on this node, if it would accept the request when empty."""
        node, root, query = self.node, self.node.root.name, query_for(self.node, resources)
        amounts = query.resources
        if any(name in child.inventories for child in node.children for name in amounts):
            return next(candidates(self.current_node, _without_unknown_classes(node, query), empty=False), None)
        if node.unknown:
            amounts = {name: amount for name, amount in amounts.items() if not node.may_have_more(name)}
        fits = all(self.free.get((root, name), 0) >= amount for name, amount in amounts.items())
        return {root: amounts} if fits else None

    def claim_for(self, resources: ResourceRequest, config: SchedulerConfig) -> Claim | None:
        """Return what a new server would take, or None if Placement, the NUMA cells or the PCI devices lack room."""
        if (allocation := self.allocation_for(resources)) is None:
            return None
        if not (resources.guest.cells or resources.guest.devices):
            return Claim(allocation)
        hardware = claim_hardware(self.node, self.hardware, resources.guest, config)
        return hardware and Claim(allocation, hardware)

    def with_server(self, server: Server, claim: Claim) -> "HostState":
        return HostState(
            self.node,
            self._free_after(claim.allocation, -1),
            _usage_after(self.usage, server, 1),
            claim.hardware.added_to(self.node, self.hardware) if claim.hardware else self.hardware,
            {**self.servers, server.id: server},
            {**self.hardware_claims, server.id: claim.hardware} if claim.hardware else self.hardware_claims,
            self.cells_are_guessed,
        )

    def without_server(self, server_id: str, resources: ResourceRequest) -> "HostState":
        """`resources` is what the server asked for, which tells what it holds where its allocations were not read."""
        servers, hardware_claims = dict(self.servers), dict(self.hardware_claims)
        server, hardware = servers.pop(server_id), hardware_claims.pop(server_id, None)
        return HostState(
            self.node,
            self._free_after(self._held(server, resources), 1),
            _usage_after(self.usage, server, -1),
            hardware.given_back(self.node, self.hardware) if hardware else self.hardware,
            servers,
            hardware_claims,
            self.cells_are_guessed,
        )

    def overfull_class(self, server: Server, resources: ResourceRequest) -> str | None:
        """Return a resource class that the server holds of a provider that is used beyond its capacity."""
        if min(self.free.values(), default=0) >= 0:
            return None
        held = ((provider, name) for provider, amounts in self._held(server, resources).items() for name in amounts)
        return next((name for provider, name in held if self.free.get((provider, name), 0) < 0), None)

    def _free_after(self, allocation: Candidate, sign: int) -> dict[tuple[str, str], int]:
        free = dict(self.free)
        for provider, amounts in allocation.items():
            for name, amount in amounts.items():
                if (provider, name) in free:
                    free[provider, name] += sign * amount
        return free

    def _held(self, server: Server, resources: ResourceRequest) -> Candidate:
        """Where a server's allocations were not read, take each amount from the first providers that have it in use."""
        if server.allocations is not None:
            return server.allocations
        allocation: dict[str, dict[str, int]] = {}
        for name, amount in query_for(self.node, resources).resources.items():
            for provider in providers(self.node):
                if inventory := provider.inventories.get(name):
                    taken = min(amount, free_units(inventory) - self.free[provider.name, name])
                    if taken > 0:
                        allocation.setdefault(provider.name, {})[name] = taken
                        amount -= taken
        return allocation


def first_state(
    node: Node,
    servers: Sequence[Server],
    resources_of: Callable[[Server], ResourceRequest],
    config: SchedulerConfig,
    passing: Sequence[Server] = (),
) -> HostState:
    """Return the state of a node as it was read.

    The `passing` servers are in the middle of a move to or from the node, and hold cells and devices there as well.
    """
    free = {
        (provider.name, name): free_units(inventory) - inventory.used
        for provider in providers(node)
        for name, inventory in provider.inventories.items()
    }
    hardware, claims, guessed = unused_hardware(node, config), dict[str, HardwareClaim](), False
    if node.numa_cells or node.pci:
        oldest_first = [*sorted(servers, key=lambda server: server.created), *passing]
        guests = {server.id: resources_of(server).guest for server in oldest_first}
        hardware, claims = lay_out(node, hardware, guests, config)
        guessed = len(hardware.cells) > 1 and any(guest.cells for guest in guests.values())
    usage = node.usage or _usage_from_placement(node, len(servers))
    return HostState(node, free, usage, hardware, {server.id: server for server in servers}, claims, guessed)


def pins_shared_cpus(node: Node) -> bool:
    """Only a host with no PCPU answers the query for VCPU in its place. On others, the host's claim would fail."""
    return "PCPU" not in node.root.inventories and not node.may_have_more("PCPU")


def query_for(node: Node, resources: ResourceRequest) -> ResourceRequest:
    return resources.fallback if resources.fallback and pins_shared_cpus(node) else resources


def _without_unknown_classes(node: Node, query: ResourceRequest) -> ResourceRequest:
    if not node.unknown:
        return query
    groups = (
        replace(group, resources={name: n for name, n in group.resources.items() if not node.may_have_more(name)})
        for group in query.groups
    )
    return replace(query, groups=tuple(group for group in groups if group.resources))


def _usage_after(usage: HostUsage, server: Server, sign: int) -> HostUsage:
    """Mirror ResourceTracker._update_usage, which counts disks in whole GiB."""
    flavor = server.flavor
    disk_mb = ((0 if server.volume_backed else flavor.disk) + flavor.ephemeral + flavor.swap // 1024) * 1024
    return HostUsage(
        usage.vcpus_total,
        usage.vcpus_used + sign * flavor.vcpus,
        usage.free_ram_mb - sign * flavor.ram,
        usage.free_disk_mb - sign * disk_mb,
        usage.num_instances + sign,
        usage.num_io_ops,
    )


def _usage_from_placement(node: Node, servers: int) -> HostUsage:
    """Work out what the node would tell Nova, for declared hardware and for snapshots that lack it."""

    def total(*names: str) -> int:
        return sum(each.total for name in names if (each := node.root.inventories.get(name)))

    def taken(*names: str) -> int:
        return sum(each.used + each.reserved for name in names if (each := node.root.inventories.get(name)))

    free_ram, free_disk = total("MEMORY_MB") - taken("MEMORY_MB"), total("DISK_GB") - taken("DISK_GB")
    return HostUsage(total("VCPU", "PCPU"), taken("VCPU", "PCPU"), free_ram, free_disk * 1024, servers)
