"""Find the nodes that a flavor reaches, whatever its user adds to the request. Tenant keys are not judged here.

A member chooses the image, and may upload one with any properties. Most properties only rule hosts out, as do zones
and most hints. The few choices that open hosts are tried, each only where it could lift what stands in the way.

Those are a root disk on a volume, and the image properties `trait:NAME=required`, `hw_cpu_policy=dedicated` and
`hw_numa_nodes`. Uneven NUMA cells and an image's page size, thread policy and PCI affinity are not tried.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flavorctl.model import Flavor, Node
from flavorctl.nova.guest import NODES, POLICY, RefusalCode
from flavorctl.nova.guest.specs import image_name
from flavorctl.nova.metadata import required_traits, trait_key
from flavorctl.nova.request import PLACEMENT_KEY, BootRequest, ResourceRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import TENANT_FILTER
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import API_STAGE, PLACEMENT_STAGE, Rejection
from flavorctl.nova.scheduler.placement.providers import by_fitting_positions
from flavorctl.nova.scheduler.verdicts import Crash, Reject, Verdict

_TENANT_STAGES = ("require_tenant_aggregate", TENANT_FILTER)
_ISOLATION_STAGE = "isolate_aggregates"
_NUMA_STAGE = "NUMATopologyFilter"
# These filters give way to things that are not read, so they close no host for certain.
_WAYS_ROUND_FILTERS = {
    "ImagePropertiesFilter": "an image for another architecture or hypervisor",
    "BlazarFilter": "a lease from Blazar",
    "IsolatedHostsFilter": "an image of isolated_images",
}
_STAGES_THAT_CHOICES_AFFECT = (API_STAGE, _ISOLATION_STAGE, PLACEMENT_STAGE, _NUMA_STAGE)


class RequestReach(NamedTuple):
    """One request, and the nodes that it reaches where no simpler request is as sure to."""

    boot: BootRequest
    resources: ResourceRequest
    possible: NodeSet
    """The nodes that accept it, and those that the model cannot rule out."""
    accepted: NodeSet


@dataclass(frozen=True, slots=True)
class _JudgedRequest:
    boot: BootRequest
    resources: ResourceRequest
    index: NodeIndex
    rejected: Mapping[str, NodeSet]
    """The nodes that each stage is known to reject."""
    not_accepted: Mapping[str, NodeSet]
    """The same, with the nodes that the stage may reject."""
    possible: NodeSet
    accepted: NodeSet
    closed: NodeSet
    """The nodes that no further choice can open."""


class _Addition(NamedTuple):
    """Something to add to a request, and the nodes that it might open."""

    nodes: NodeSet
    image_properties: Mapping[str, str]
    volume_backed: bool = False

    def applied_to(self, boot: BootRequest) -> BootRequest:
        image = {**boot.image_properties, **self.image_properties}
        return replace(boot, image_properties=image, volume_backed=boot.volume_backed or self.volume_backed)


_Choice = Callable[[_JudgedRequest], Iterator[_Addition]]


class BootChoices:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._judged: dict[tuple[str, tuple[tuple[str, str], ...], bool], _JudgedRequest] = {}
        self._inconclusive_stages = set(_WAYS_ROUND_FILTERS)
        if not scheduler.config.isolated_images:
            self._inconclusive_stages.remove("IsolatedHostsFilter")

    def reach(self, flavor: Flavor, nodes: NodeSet) -> Iterator[RequestReach]:
        """Yield the requests that take the flavor onto some of the nodes, those with the fewest choices first."""
        # Nova's default policy lets only an admin boot a flavor without a root disk from an image.
        first = BootRequest(flavor, volume_backed=not flavor.disk)
        waiting = deque[tuple[BootRequest, NodeSet, Sequence[_Choice]]]([(first, nodes, _CHOICES)])
        accepted = possible = 0
        while waiting:
            boot, wanted, choices = waiting.popleft()
            if not wanted & ~accepted:
                continue
            judged = self._judge(boot)
            newly_accepted = judged.accepted & wanted & ~accepted
            if new := newly_accepted | (judged.possible & wanted & ~possible):
                yield RequestReach(judged.boot, judged.resources, new, newly_accepted)
                accepted, possible = accepted | newly_accepted, possible | new
            left = wanted & ~accepted & ~judged.closed
            for position, choice in enumerate(choices if left else ()):
                for addition in choice(judged):
                    if addition.nodes & left:
                        waiting.append((addition.applied_to(boot), addition.nodes & left, choices[position + 1 :]))

    def way_round_filter(self, boot: BootRequest, nodes: NodeSet) -> str | None:
        """Say so if a filter keeps the request off some of the nodes, and something that is not read could lift it."""
        for name, verdicts, _ in self._scheduler.verdicts(boot)[1]:
            if name in self._inconclusive_stages and any(isinstance(v, Reject) and v.nodes & nodes for v in verdicts):
                return f"{_WAYS_ROUND_FILTERS[name]} may get it past {name}"
        return None

    def _judge(self, boot: BootRequest) -> _JudgedRequest:
        key = (boot.flavor.name, tuple(boot.image_properties.items()), boot.volume_backed)
        if key not in self._judged:
            self._judged[key] = self._run_stages(self._with_suitable_image(boot))
        return self._judged[key]

    def _with_suitable_image(self, boot: BootRequest) -> BootRequest:
        """The model takes an image without properties to suit the flavor. Any other must have what encryption needs."""
        for refusal in self._scheduler.resources_of(boot).guest.refusals if boot.image_properties else ():
            if refusal.code is RefusalCode.IMAGE_UNFIT_FOR_ENCRYPTION:
                needed = {name: value for name, value in refusal.image_changes.items() if value}
                return replace(boot, image_properties={**boot.image_properties, **needed})
        return boot

    def _run_stages(self, boot: BootRequest) -> _JudgedRequest:
        """A filter that raises on one node fails the request. The other nodes stay undecided all the same, because a
        zone, a hint or a tenant key can keep that node from the filter.
        """
        index, stages = self._scheduler.verdicts(boot)
        rejected, not_accepted = defaultdict[str, NodeSet](int), defaultdict[str, NodeSet](int)
        possible, closed = index.all, 0
        for name, verdicts, optional in stages:
            if name in _TENANT_STAGES or not verdicts:
                continue
            for verdict in verdicts:
                is_crash = isinstance(verdict, Crash)
                not_accepted[name] |= index.all if is_crash and verdict.nodes & possible else verdict.nodes
                is_rejection = verdict.certain if isinstance(verdict, Crash) else isinstance(verdict, Reject)
                if is_rejection and not optional and name not in self._inconclusive_stages:
                    rejected[name] |= verdict.nodes
                    if name not in _STAGES_THAT_CHOICES_AFFECT or _is_about_a_trait_of_the_flavor(verdict):
                        closed |= verdict.nodes
            possible &= ~rejected[name]
        accepted = index.all & ~union(not_accepted.values())
        resources = self._scheduler.resources_of(boot)
        return _JudgedRequest(boot, resources, index, rejected, not_accepted, possible, accepted, closed)


def _is_about_a_trait_of_the_flavor(verdict: Verdict) -> bool:
    why = verdict.why if isinstance(verdict, Reject) else None
    if not isinstance(why, Rejection) or why.kind not in ("missing-trait", "forbidden-trait"):
        return False
    return why.key is not None and PLACEMENT_KEY.match(why.key) is not None


def _boot_from_a_volume(judged: _JudgedRequest) -> Iterator[_Addition]:
    """The root disk then takes nothing of the host's."""
    if not judged.boot.volume_backed and (amount := judged.resources.resources.get("DISK_GB")):
        too_small = judged.index.once(by_fitting_positions, "DISK_GB", amount).get(frozenset(), 0)
        yield _Addition(too_small, {}, volume_backed=True)


def _has_dedicated_cpus(node: Node) -> bool:
    return "PCPU" in node.root.inventories or node.may_have_more("PCPU")


def _pin_the_cpus(judged: _JudgedRequest) -> Iterator[_Addition]:
    """The request is then for PCPU. Nova then also accepts a flavor with a thread policy and no pinning."""
    guest, index = judged.resources.guest, judged.index
    if guest.pinning.policy is None:
        # An image may require the trait for hyperthreading only if it pins the CPUs.
        threaded = union(nodes for traits, nodes in index.once(_by_demand).items() if "HW_CPU_HYPERTHREADING" in traits)
        helped = index.all if guest.refusals else index.where(_has_dedicated_cpus) | threaded
        yield _Addition(helped, {image_name(POLICY): "dedicated"})


def _cell_count(node: Node) -> int:
    return len(node.numa_cells or ())


def _spread_over_cells(judged: _JudgedRequest) -> Iterator[_Addition]:
    """A guest that is too large for one NUMA cell may fit on several."""
    if (misfits := judged.not_accepted.get(_NUMA_STAGE)) and NODES not in judged.boot.flavor.extra_specs:
        by_count = judged.index.group_by(_cell_count)
        for cells in range(2, max(by_count) + 1):
            large_enough = union(nodes for number, nodes in by_count.items() if number >= cells)
            yield _Addition(misfits & large_enough, {image_name(NODES): str(cells)})


def _by_demand(index: NodeIndex) -> Mapping[frozenset[str], NodeSet]:
    """Group the isolated nodes by all the traits that their aggregates demand. Placement's lists of members count."""
    of_aggregate = {name: required_traits(one.metadata.items()) for name, one in index.cloud.aggregates.items()}
    found = defaultdict[frozenset[str], NodeSet](int)
    for position, node in enumerate(index.nodes):
        if traits := frozenset[str]().union(*(of_aggregate.get(name, ()) for name in node.root.aggregates)):
            found[traits] |= 1 << position
    return found


def _require_traits(judged: _JudgedRequest) -> Iterator[_Addition]:
    """An image's traits count for isolated aggregates. It adds only those that the flavor lacks, since a trait that
    the flavor requires of a device's provider is not found where the image's traits are looked for.
    """
    otherwise_rejected = union(nodes for name, nodes in judged.rejected.items() if name != _ISOLATION_STAGE)
    if isolated := judged.not_accepted.get(_ISOLATION_STAGE, 0) & ~otherwise_rejected:
        for traits, nodes in judged.index.once(_by_demand).items():
            if nodes & isolated and (lacking := traits - judged.resources.required_traits):
                yield _Addition(nodes & isolated, {trait_key(trait): "required" for trait in sorted(lacking)})


# A request takes its choices in this order. The traits come last, as they are tried only where nothing else is amiss.
_CHOICES: tuple[_Choice, ...] = (_boot_from_a_volume, _pin_the_cpus, _spread_over_cells, _require_traits)
