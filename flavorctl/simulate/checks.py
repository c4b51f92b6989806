"""The checks that depend on how the hosts are used now. They follow those of the engine, which judges empty hosts."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flavorctl.model import Server
from flavorctl.nova.operators import matches
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.nova.scheduler.affinity import HostRule
from flavorctl.nova.scheduler.filters import (
    compute_capabilities_filter,
    compute_filter,
    different_host_filter,
    numa_topology_filter,
    pci_passthrough_filter,
    same_host_filter,
    server_group_affinity_filter,
    server_group_anti_affinity_filter,
)
from flavorctl.nova.scheduler.filters.compute_capabilities_filter import USAGE_KEYS
from flavorctl.nova.scheduler.host_limits import MAX_INSTANCES
from flavorctl.nova.scheduler.outcome import PLACEMENT_STAGE, Rejection
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.host_table import HostTable, Mask, Positions
from flavorctl.simulate.requests import PreparedRequest

CONDUCTOR_STAGE = "conductor"
CLAIM_STAGE = "nova-compute"
"""The chosen host checks its NUMA cells and PCI devices itself, whether or not the scheduler has."""
_HINT_FILTERS = (same_host_filter, different_host_filter)
_SAME_HOST_TRAIT = "COMPUTE_SAME_HOST_COLD_MIGRATE"


class HostCheck(NamedTuple):
    stage: str
    passes: Callable[[Positions], Mask]
    """It is given the nodes that the earlier checks have left."""
    why: Callable[[], Rejection]
    """It is called only for an explanation."""
    is_about_room: bool = False
    """A node that fails it may pass once servers have left, or once its operations have ended."""
    is_after_scheduling: bool = False
    """The scheduler does not make this check, so it weighs the nodes that fail it too."""


def without_present_use(boot: BootRequest, config: SchedulerConfig) -> BootRequest:
    """Take out of a request what only these checks can judge, so that the engine does not judge it on empty hosts.

    A hint whose filter is not known to be on stays, so that the engine leaves undecided the hosts that it may reject.
    """
    if boot.hints:
        ours = {"group", *(one.FILTER.hints[0] for one in _HINT_FILTERS if one.FILTER.name in config.enabled_filters)}
        boot = replace(boot, hints={key: values for key, values in boot.hints.items() if key not in ours})
    if not USAGE_KEYS.keys().isdisjoint(boot.flavor.extra_specs):
        specs = {key: value for key, value in boot.flavor.extra_specs.items() if key not in USAGE_KEYS}
        boot = replace(boot, flavor=replace(boot.flavor, extra_specs=specs))
    return boot


def other_host_of(server: Server) -> str | None:
    """Return the second host on which a server in the middle of a move holds room, if it is known."""
    if not (move := server.migration):
        return None
    return move.source if move.destination == server.host else move.destination


def checks_of(
    request: PreparedRequest, table: HostTable, servers: Mapping[str, Server], config: SchedulerConfig
) -> Iterator[HostCheck]:
    # Without ComputeFilter the scheduler would choose a host that is down, but no server would ever start there.
    yield HostCheck(compute_filter.FILTER.name, table.is_up.__getitem__, lambda: compute_filter.DOWN)
    yield from _source_checks(request, table, config)
    for stage, rule in _affinity_rules(request, servers):
        if stage in config.enabled_filters:
            yield _rule_check(stage, rule, table)
    yield from _placement_checks(request.resources, table)
    yield from _limit_checks(table)
    yield from _usage_checks(request.boot, table, config)
    yield from _hardware_checks(request, table, config)
    if request.how == "live" and request.server and request.server.node in table.position_of:
        source = table.position_of[request.server.node]
        yield from _hypervisor_checks(source, table, config)
        yield from _page_size_checks(request, request.server, source, table, config)


def _rule_check(stage: str, rule: HostRule, table: HostTable) -> HostCheck:
    named = table.on_hosts(rule.hosts)
    return HostCheck(stage, (named if rule.passes_them else ~named).__getitem__, lambda: rule.why)


def _source_checks(request: PreparedRequest, table: HostTable, config: SchedulerConfig) -> Iterator[HostCheck]:
    """Mirror RequestSpec.ignore_hosts, which API._allow_resize_to_same_host may leave empty."""
    if not (server := request.server) or not server.host:
        return
    if request.how == "resize" and config.allow_resize_to_same_host:
        return
    source = table.position_of.get(server.node or "")
    if request.how == "cold" and source is not None and _SAME_HOST_TRAIT in table.nodes[source].root.traits:
        return
    option = ", and allow_resize_to_same_host is off" if request.how == "resize" else ""
    why = Rejection("source", f"the server is on this host{option}")
    yield _rule_check(CONDUCTOR_STAGE, HostRule([server.host], False, why), table)


def _affinity_rules(request: PreparedRequest, servers: Mapping[str, Server]) -> Iterator[tuple[str, HostRule]]:
    group, members = request.group, request.members_by_host
    if group and members and group.policy == "affinity":
        yield server_group_affinity_filter.FILTER.name, server_group_affinity_filter.rule(group, members)
    if group and members and group.policy == "anti-affinity":
        # ComputeManager._validate_instance_group_policy counts a member that is moving on both of its hosts.
        others = (other_host_of(servers[member]) for member in group.members if member in servers)
        members = members + Counter(host for host in others if host)
        own_host = request.server.host if request.server else None
        rule = server_group_anti_affinity_filter.rule(group, members, own_host)
        yield server_group_anti_affinity_filter.FILTER.name, rule
    for module in _HINT_FILTERS if request.boot.hints else ():
        if ids := request.boot.hints.get(module.FILTER.hints[0]):
            yield module.FILTER.name, module.rule(ids, {servers[each].host for each in ids if each in servers})


def _placement_checks(resources: ResourceRequest, table: HostTable) -> Iterator[HostCheck]:
    def enough(name: str, amount: int) -> HostCheck:
        def why() -> Rejection:
            return Rejection("full", f"less than {amount} of {name} is free", subject=name, wanted=str(amount))

        return HostCheck(
            PLACEMENT_STAGE, lambda positions: table.free(name)[positions] >= amount, why, is_about_room=True
        )

    for name, amount in resources.resources.items():
        if not resources.fallback or name in resources.fallback.resources:
            yield enough(name, amount)
    if resources.fallback or not table.child_classes.isdisjoint(resources.resources):
        yield HostCheck(
            PLACEMENT_STAGE,
            lambda positions: table.can_claim(resources.without_hardware, positions),
            lambda: Rejection("full", "its resource providers have too little free for the request"),
            is_about_room=True,
        )


def _limit_checks(table: HostTable) -> Iterator[HostCheck]:
    def below(stage: str, option: str, limits: Positions) -> HostCheck:
        on_servers = option == MAX_INSTANCES
        column, what = (table.instances, "servers") if on_servers else (table.operations, "operations under way")
        return HostCheck(
            stage,
            lambda positions: column[positions] < limits[positions],
            lambda: Rejection("limit", f"it has as many {what} as {option} allows", subject=option),
            is_about_room=True,
        )

    return (below(stage, option, limits) for stage, option, limits in table.limits)


def _usage_checks(boot: BootRequest, table: HostTable, config: SchedulerConfig) -> Iterator[HostCheck]:
    """Mirror ComputeCapabilitiesFilter for the extra specs that read a host's usage."""

    def meets(key: str, wanted: str) -> HostCheck:
        def passes(positions: Positions) -> Mask:
            values = (getattr(table.states[position].usage, USAGE_KEYS[key]) for position in positions.tolist())
            return np.array([bool(matches(str(value), wanted)) for value in values], dtype=bool)

        message = f"its {USAGE_KEYS[key]} is not {wanted!r} at present"
        why = Rejection("capability", message, key, subject=USAGE_KEYS[key], wanted=wanted)
        return HostCheck(stage, passes, lambda: why, is_about_room=True)

    stage, specs = compute_capabilities_filter.FILTER.name, boot.flavor.extra_specs
    if stage in config.enabled_filters:
        yield from (meets(key, specs[key]) for key in USAGE_KEYS if key in specs)


def _hardware_checks(request: PreparedRequest, table: HostTable, config: SchedulerConfig) -> Iterator[HostCheck]:
    def fits(stage: str, resources: ResourceRequest) -> HostCheck:
        is_claim = stage not in config.enabled_filters
        return HostCheck(
            CLAIM_STAGE if is_claim else stage,
            lambda positions: table.can_claim(resources, positions),
            lambda: _too_little_hardware(resources),
            is_about_room=True,
            is_after_scheduling=is_claim,
        )

    resources = request.resources
    if resources.guest.cells:
        yield fits(numa_topology_filter.FILTER.name, resources)
        if request.server and resources.with_alias_policies is not resources:
            yield fits(CLAIM_STAGE, resources.with_alias_policies)
    elif resources.guest.devices:
        yield fits(pci_passthrough_filter.FILTER.name, resources)


def _too_little_hardware(resources: ResourceRequest) -> Rejection:
    if not resources.guest.cells:
        return Rejection("pci", "too few of its PCI devices are free")
    with_devices = ", or too few free PCI devices near enough" if resources.guest.devices else ""
    return Rejection("numa", f"its NUMA cells have too little free{with_devices}")


def _hypervisor_checks(source: int, table: HostTable, config: SchedulerConfig) -> Iterator[HostCheck]:
    """Mirror LiveMigrationTask._check_compatible_with_source_hypervisor. What is not known of a node passes."""
    kinds, versions = table.hypervisor_types, table.hypervisor_versions
    kind, version = kinds[source], versions[source]
    if kind:
        yield HostCheck(
            CONDUCTOR_STAGE,
            lambda positions: (kinds[positions] == kind) | (kinds[positions] == ""),
            lambda: Rejection("hypervisor", f"its hypervisor is not {kind}, as the source's is"),
            is_after_scheduling=True,
        )
    if not config.skip_hypervisor_version_check_on_lm:
        yield HostCheck(
            CONDUCTOR_STAGE,
            lambda positions: (versions[positions] >= version) | (versions[positions] == 0),
            lambda: Rejection("hypervisor", f"its hypervisor is older than the source's ({version})"),
            is_after_scheduling=True,
        )


def _page_size_checks(
    request: PreparedRequest, server: Server, source: int, table: HostTable, config: SchedulerConfig
) -> Iterator[HostCheck]:
    """Mirror MoveClaim._test_live_migration_page_size, which matters where the host chooses the size."""
    held = table.states[source].hardware_claims.get(server.id)
    if request.resources.guest.page_size not in ("large", "any") or not held or not (sizes := held.page_sizes):
        return

    def keeps_its_size(position: int) -> bool:
        claim = table.states[position].claim_for(request.resources, config)
        return not (claim and claim.hardware and claim.hardware.page_sizes - sizes)

    yield HostCheck(
        CLAIM_STAGE,
        lambda positions: np.array(list(map(keeps_its_size, positions.tolist())), dtype=bool),
        lambda: Rejection("hypervisor", f"it would not give the server pages of {max(sizes)} KiB, as it has now"),
        is_about_room=True,
        is_after_scheduling=True,
    )
