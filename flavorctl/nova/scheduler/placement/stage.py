"""The Placement stage. It checks the query itself, then each class and trait, and then all the groups together."""

from collections import Counter
from collections.abc import Iterable, Iterator

from flavorctl.nova.releases import PCI_IN_PLACEMENT
from flavorctl.nova.request import BASE_CLASSES, RequestGroup, ResourceRequest
from flavorctl.nova.scheduler.filters.pci_passthrough_filter import check_devices
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, refine, union
from flavorctl.nova.scheduler.outcome import PLACEMENT_STAGE, Rejection
from flavorctl.nova.scheduler.placement import providers
from flavorctl.nova.scheduler.placement.candidates import candidates, may_be_miscounted
from flavorctl.nova.scheduler.verdicts import Reject, StageVerdicts, Undecided, Verdict

MISCOUNTED = (
    "Placement may miscount a class that both the unnumbered and a numbered group ask for: number both groups, or set "
    "group_policy: none"
)


def placement_stage(index: NodeIndex, request: ResourceRequest) -> StageVerdicts:
    queries = [request, request.fallback] if request.fallback else [request]
    # Nova fails on a refused fallback query even if the first query had candidates.
    if fault := next((fault for query in queries for fault in _bad_query(index, query)), None):
        return StageVerdicts(PLACEMENT_STAGE, (Reject(index.all, fault),))
    verdicts: list[Verdict] = []
    for trait, key in request.root_traits.items():
        verdicts += index.collect(providers.check_root_trait, trait, key)
    first = _check_query(index, request)
    verdicts += _merge_queries(first, _check_query(index, request.fallback)) if request.fallback else first
    if request.guest.devices and index.config.pci_in_placement and PCI_IN_PLACEMENT.is_in(index.config.nova):
        verdicts += index.collect(check_devices, request.guest.devices)
        if request.group_policy == "isolate" and sum(device.amount for device in request.guest.devices) > 1:
            verdicts.append(
                Undecided(index.all, "it is not known whether its PCI devices have a provider each to isolate")
            )
    if "COMPUTE_ACCELERATORS" in request.root_traits:
        verdicts.append(
            Undecided(index.all, "the devices of a Cyborg profile (accel:device_profile) are not simulated")
        )
    return StageVerdicts(PLACEMENT_STAGE, tuple(verdicts))


def _bad_query(index: NodeIndex, request: ResourceRequest) -> Iterator[Rejection]:
    """Yield the faults that Placement answers with 400 (placement/lib.py). The user sees only that no host is valid."""
    if not request.groups:
        yield Rejection("empty-group", "Placement refuses a request for no resources at all")
    for group in request.groups:
        yield from _bad_group(index, group)
    numbered = [group for group in request.groups if group.suffix]
    if len(numbered) > 1 and not request.group_policy:
        message = f"Placement refuses {len(numbered)} numbered groups without a group_policy of none or isolate"
        yield Rejection("no-group-policy", message, min(numbered[1].sources.values()), subject="group_policy")


def _bad_group(index: NodeIndex, group: RequestGroup) -> Iterator[Rejection]:
    known_traits, known_classes = index.cloud.traits, index.cloud.resource_classes
    traits = sorted(group.required | group.forbidden)
    for trait in traits:
        key = group.sources.get(trait)
        if known_traits is not None and trait not in known_traits:
            message = f"Placement refuses the request, as it has no trait {trait}"
            yield Rejection("unknown-trait", message, key, subject=trait, wanted=trait)
        if trait in group.required and trait in group.forbidden:
            message = f"Placement refuses the request, as {trait} is both required and forbidden"
            yield Rejection("trait-conflict", message, key, subject=trait)
    for name in group.resources:
        if known_classes is not None and name not in known_classes and name not in BASE_CLASSES:
            message = f"Placement refuses the request, as it has no resource class {name}"
            found = providers.classes_on_offer(index, index.all)
            yield Rejection("unknown-class", message, group.sources[name], subject=name, wanted=name, found=found)
    if not group.resources:
        which = f"group {group.suffix}" if group.suffix else "the unnumbered group"
        message = f"Placement refuses the request, as {which} has traits but no resources"
        yield Rejection("empty-group", message, group.sources.get(traits[0]), subject=traits[0])


def _check_query(index: NodeIndex, request: ResourceRequest) -> list[Verdict]:
    """Amounts come after traits, so that "the most that fits" speaks of the hosts that the flavor is meant for."""
    verdicts: list[Verdict] = []
    for group in request.groups:
        classes = frozenset(group.resources)
        for name in group.resources:
            verdicts += index.collect(providers.check_class, name, group.sources[name])
        for trait in sorted(group.required):
            verdicts += index.collect(providers.check_required, trait, classes, group.sources.get(trait))
        for trait in sorted(group.forbidden):
            verdicts += index.collect(providers.check_forbidden, trait, classes, group.sources.get(trait))
    for group in request.groups:
        for name, amount in group.resources.items():
            verdicts += index.collect(providers.check_amount, name, amount, group.sources[name])
    return [*verdicts, *_check_together(index, request, index.all & ~_rejected(verdicts))]


def _rejected(verdicts: Iterable[Verdict]) -> NodeSet:
    return union(verdict.nodes for verdict in verdicts if isinstance(verdict, Reject))


def _check_together(index: NodeIndex, request: ResourceRequest, nodes: NodeSet) -> Iterator[Verdict]:
    """Search for a candidate where the groups could compete for a provider, once for each kind of node."""
    requested = Counter(name for group in request.groups for name in group.resources)
    if len(request.groups) == 1:
        # With one group, the checks so far are the whole answer wherever the root supplies everything.
        groupings = (providers.by_class_positions(index, name).items() for name in requested)
        nodes &= union(part for grouping in groupings for supplying, part in grouping if any(supplying))
    if not nodes:
        return
    traits = request.required_traits | request.forbidden_traits
    partitions = [providers.by_trait_positions(index, trait).values() for trait in traits]
    for group in request.groups:
        partitions += [index.once(providers.by_fitting_positions, *item).values() for item in group.resources.items()]
    partitions += [
        index.group_by(providers.inventories, name).values() for name, times in requested.items() if times > 1
    ]
    alike = list(refine([nodes], *partitions))
    without_candidate = union(part for part in alike if not any(candidates(index.one_of(part), request)))
    if miscounted := union(
        part for part in alike if not part & without_candidate and may_be_miscounted(index.one_of(part), request)
    ):
        yield Undecided(miscounted, MISCOUNTED)
    unknown = union(providers.with_unknown_class(index, name) for name in requested)
    unknown |= union(providers.with_unknown_trait(index, trait) for trait in request.required_traits)
    if without_candidate & unknown:
        yield Undecided(without_candidate & unknown, "not all of its resource providers and traits are known")
    if without_candidate & ~unknown:
        yield Reject(without_candidate & ~unknown, _no_arrangement(request))


def _no_arrangement(request: ResourceRequest) -> Rejection:
    numbered = [group for group in request.groups if group.suffix]
    if len(numbered) > 1 and request.group_policy == "isolate":
        message = f"no {len(numbered)} separate providers can serve the numbered groups, as group_policy=isolate asks"
        return Rejection("groups", message, "group_policy", subject="group_policy", wanted="isolate")
    if numbered:
        message = "the groups do not fit together: each numbered group needs one provider with all that it asks for"
        return Rejection("groups", message, min(numbered[-1].sources.values()))
    message = "the providers that have room for the resources do not have the right traits"
    keys = [key for key in request.groups[0].sources.values() if key.startswith("trait")]
    return Rejection("groups", message, min(keys, default=None))


def _merge_queries(first: list[Verdict], second: list[Verdict]) -> Iterator[Verdict]:
    """Judge two queries whose candidates Nova merges. The first query's reasons are preferred."""
    rejected = _rejected(first) & _rejected(second)
    unsure = union(verdict.nodes for verdict in first) & union(verdict.nodes for verdict in second) & ~rejected
    for verdict in first:
        if nodes := verdict.nodes & (rejected if isinstance(verdict, Reject) else unsure):
            yield verdict._replace(nodes=nodes)
    yield from (
        Undecided(verdict.nodes & unsure, verdict.reason) for verdict in second if isinstance(verdict, Undecided)
    )
