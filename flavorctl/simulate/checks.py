"""The checks that depend on how the hosts are used now. They follow those of the engine, which judges empty hosts."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from flavorctl.model import Server
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler.affinity import GROUP_FILTERS
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES, MAX_IO_OPS
from flavorctl.nova.scheduler.outcome import PLACEMENT_STAGE, Rejection
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.simulate.host_table import HostTable, Mask, Positions
from flavorctl.simulate.requests import PreparedRequest

CONDUCTOR_STAGE = "conductor"
HINTS_ABOUT_SERVERS = frozenset({"group", "same_host", "different_host"})
"""Their effect changes as servers come and go, so they are checked here and kept from the engine."""


class Check(NamedTuple):
    stage: str
    passes: Callable[[Positions], Mask]
    """It is given the nodes that the earlier checks have left."""
    why: Callable[[], Rejection]
    """It is called only for an explanation."""


def checks_of(
    request: PreparedRequest, table: HostTable, servers: Mapping[str, Server], config: SchedulerConfig
) -> Iterator[Check]:
    """Yield the checks in Nova's order, as far as it matters."""
    yield Check("ComputeFilter", table.is_up.__getitem__, lambda: Rejection("down", "the compute service is down"))
    if request.server and request.server.host:
        source = Rejection("source", "the server is on this host")
        yield _only(CONDUCTOR_STAGE, ~table.on_hosts([request.server.host]), source)
    yield from _placement_checks(request.resources, table)
    yield from _limit_checks(table)
    yield from _group_checks(request, table, config)
    yield from _hint_checks(request, table, servers, config)
    yield from _hardware_checks(request.resources, table, config)
    if request.how == "live" and request.server:
        yield from _live_migration_checks(request.server, table)


def _only(stage: str, mask: Mask, why: Rejection) -> Check:
    return Check(stage, mask.__getitem__, lambda: why)


def _each(test: Callable[[int], object]) -> Callable[[Positions], Mask]:
    return lambda positions: np.array([bool(test(position)) for position in positions.tolist()], dtype=bool)


def _placement_checks(resources: ResourceRequest, table: HostTable) -> Iterator[Check]:
    def enough(name: str, amount: int) -> Check:
        def why() -> Rejection:
            return Rejection("full", f"less than {amount} of {name} is free", subject=name, wanted=str(amount))

        return Check(PLACEMENT_STAGE, lambda positions: table.free(name)[positions] >= amount, why)

    amounts = resources.resources
    for name, amount in amounts.items():
        if not resources.fallback or name in resources.fallback.resources:
            yield enough(name, amount)
    if resources.fallback or not table.child_classes.isdisjoint(amounts):
        yield Check(
            PLACEMENT_STAGE,
            _each(lambda position: table.states[position].allocation_for(resources) is not None),
            lambda: Rejection("full", "its resource providers have too little free for the request"),
        )


def _limit_checks(table: HostTable) -> Iterator[Check]:
    yield Check(
        "NumInstancesFilter",
        lambda positions: table.instances[positions] < table.instance_limit[positions],
        lambda: Rejection("limit", f"it has as many servers as {MAX_INSTANCES} allows", subject=MAX_INSTANCES),
    )
    yield Check(
        "IoOpsFilter",
        lambda positions: ~table.is_too_busy[positions],
        lambda: Rejection("limit", f"it has as many operations under way as {MAX_IO_OPS} allows", subject=MAX_IO_OPS),
    )


def _group_checks(request: PreparedRequest, table: HostTable, config: SchedulerConfig) -> Iterator[Check]:
    group, members = request.group, request.members_by_host
    if not (group and members) or (stage := GROUP_FILTERS.get(group.policy)) not in config.enabled_filters:
        return
    if group.policy == "affinity":
        allowed, message = table.on_hosts(members), f"the affinity group {group.name} is on {listing(members)}"
    else:
        most = group.max_server_per_host
        allowed = ~table.on_hosts(host for host, servers in members.items() if servers >= most)
        message = f"already has {count(most, 'server')} of the anti-affinity group {group.name}"
    yield _only(str(stage), allowed, Rejection("hint", message, subject="group", wanted=group.id))


def _hint_checks(
    request: PreparedRequest, table: HostTable, servers: Mapping[str, Server], config: SchedulerConfig
) -> Iterator[Check]:
    for hint, stage, wanted in (
        ("same_host", "SameHostFilter", True),
        ("different_host", "DifferentHostFilter", False),
    ):
        if (ids := request.boot.hints.get(hint)) and stage in config.enabled_filters:
            theirs = table.on_hosts(servers[each].host or "" for each in ids if each in servers)
            message = f"has {'none' if wanted else 'one'} of the servers that the hint {hint} names"
            yield _only(stage, theirs == wanted, Rejection("hint", message, subject=hint, wanted=",".join(ids)))


def _hardware_checks(resources: ResourceRequest, table: HostTable, config: SchedulerConfig) -> Iterator[Check]:
    """Cells and devices count whether or not their filters are on, because the host's claim checks them anyway."""
    fits = _each(lambda position: table.states[position].claim_for(resources, config))
    if resources.guest.cells:
        yield Check("NUMATopologyFilter", fits, lambda: Rejection("numa", "its NUMA cells have too little free"))
    elif resources.guest.devices:
        yield Check("PciPassthroughFilter", fits, lambda: Rejection("pci", "too few of its PCI devices are free"))


def _live_migration_checks(server: Server, table: HostTable) -> Iterator[Check]:
    """Mirror LiveMigrationTask._check_compatible_with_source_hypervisor."""
    if server.node not in table.position_of:
        return
    source = table.nodes[table.position_of[server.node]].capabilities
    kind, version = source.get("hypervisor_type"), source.get("hypervisor_version", 0)
    yield Check(
        CONDUCTOR_STAGE,
        _each(lambda position: table.nodes[position].capabilities.get("hypervisor_type") == kind),
        lambda: Rejection("hypervisor", f"its hypervisor is not {kind}, as the source's is"),
    )
    yield Check(
        CONDUCTOR_STAGE,
        _each(lambda position: table.nodes[position].capabilities.get("hypervisor_version", version) >= version),
        lambda: Rejection("hypervisor", f"its hypervisor is older than the source's ({version})"),
    )
