"""NUMATopologyFilter fits a guest's NUMA cells, with their pinned CPUs and huge pages, onto a host's cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import repeat
from typing import NamedTuple

from flavorctl.model import UNKNOWN_CELL_DETAILS, Flavor, Node
from flavorctl.nova.guest import (
    ALIAS,
    NODES,
    PAGE_SIZE,
    POLICY,
    READ_AT_BOOT,
    THREAD_POLICY,
    DeviceRequest,
    Guest,
    GuestCell,
    Pinning,
    read_guest,
)
from flavorctl.nova.releases import MIXED_CELLS_WITHOUT_PINNED_CPUS, release_label
from flavorctl.nova.request import ResourceRequest
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.pci_passthrough_filter import UNKNOWN_DEVICES, why_too_few
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.numa_fitting import (
    SMALL_PAGE,
    NumaAndPciState,
    attempts_needed,
    cpu_shortage,
    empty_state,
    fit_guest,
    fit_pages,
    is_uneven,
)
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.pci_devices import take_devices
from flavorctl.nova.scheduler.placement.candidates import count_candidates
from flavorctl.nova.scheduler.verdicts import Reject, Undecided, Verdict
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count

# The keys that most plainly give a guest NUMA cells. A rejection or a need names the first one that the flavor has.
_KEYS = (NODES, PAGE_SIZE, POLICY, "resources:PCPU", THREAD_POLICY, "hw:pmem")


class _Misfit(NamedTuple):
    """Some nodes on which a guest does not fit at the first attempt, or is not known to."""

    nodes: NodeSet
    state: NumaAndPciState
    attempts: int
    """How many allocation candidates a node needs for the filter to pass it, or 0 if no number is enough."""
    undecided: str | None = None
    """Why the number of attempts is not known."""


def _check(index: NodeIndex, resources: inputs.Resources) -> Iterator[Verdict]:
    request = resources.request(index)
    guest = request.guest
    if not guest.cells:
        return
    specs = dict(resources.extra_specs)
    keys = tuple(key for key in _KEYS if key in specs)
    yield Undecided(index.where(_cells_unknown), "its NUMA cells are not known")
    needs_no_details = not guest.pinning.pinned and guest.page_size in (None, "small", "any", SMALL_PAGE)
    without_details = 0 if needs_no_details else index.where(_details_unknown)
    yield Undecided(without_details, "the huge pages and dedicated CPUs of its NUMA cells are not known")
    for fit in index.once(_misfits, guest.pinning, guest.cells, guest.page_size, guest.devices):
        if len(fit.state.cells) >= len(guest.cells):
            fit = fit._replace(nodes=fit.nodes & ~without_details)
        if fit.undecided:
            yield Undecided(fit.nodes, fit.undecided)
            continue
        nodes = _with_fewer_candidates(index, request, fit) if fit.attempts else fit.nodes
        unsure = nodes & index.where(_providers_unknown) if fit.attempts else 0
        yield Undecided(unsure, "whether Nova finds NUMA cells for the guest depends on providers that are not known")
        yield Reject(nodes & ~unsure, partial(_rejection, fit.state, guest, keys, index.config))


def _with_fewer_candidates(index: NodeIndex, request: ResourceRequest, fit: _Misfit) -> int:
    queries = [request, request.fallback] if request.fallback else [request]
    return union(
        1 << position
        for position, node in enumerate(index.nodes)
        if fit.nodes >> position & 1
        and sum(count_candidates(node, one, fit.attempts) for one in queries) < fit.attempts
    )


def _providers_unknown(node: Node) -> bool:
    return bool(node.unknown)


def _details_unknown(node: Node) -> bool:
    return UNKNOWN_CELL_DETAILS in node.unknown


def _cells_unknown(node: Node) -> bool:
    return node.numa_cells is None


def _state(node: Node) -> tuple[NumaAndPciState | None, bool]:
    return None if node.numa_cells is None else empty_state(node), node.pci is not None


class _SimilarHosts(NamedTuple):
    """Hosts that differ only in the RAM of their cells, as machines of one model do by a few MiB."""

    nodes: NodeSet
    least: NumaAndPciState
    most: NumaAndPciState
    pools_known: bool
    halves: "tuple[_SimilarHosts, ...]" = ()
    """They are judged only if the least and the most RAM give different answers."""


def _with_ram(state: NumaAndPciState, sizes: Iterable[int]) -> NumaAndPciState:
    cells = (
        cell._replace(ram=ram, pages=((SMALL_PAGE, cell.pages[0][1] + (ram - cell.ram) * 1024), *cell.pages[1:]))
        for cell, ram in zip(state.cells, sizes, strict=False)
    )
    return replace(state, cells=tuple(cells))


def _similar_hosts(index: NodeIndex) -> list[_SimilarHosts]:
    alike: defaultdict[tuple[NumaAndPciState, bool], dict[NumaAndPciState, int]] = defaultdict(dict)
    for (state, pools_known), nodes in index.group_by(_state).items():
        if state is not None:
            # Where cells differ in their huge pages, more RAM can change which size a guest settles on.
            uneven = len({cell.pages[1:] for cell in state.cells}) > 1
            alike[state if uneven else _with_ram(state, repeat(0)), pools_known][state] = nodes
    return [
        _group_of(sorted(members.items(), key=lambda item: [cell.ram for cell in item[0].cells]), pools_known)
        for (_, pools_known), members in alike.items()
    ]


def _group_of(members: list[tuple[NumaAndPciState, int]], pools_known: bool) -> _SimilarHosts:
    state, nodes = members[0]
    if len(members) == 1:
        return _SimilarHosts(nodes, state, state, pools_known)
    low, high = (
        _group_of(members[: len(members) // 2], pools_known),
        _group_of(members[len(members) // 2 :], pools_known),
    )
    least = _with_ram(state, (min(a.ram, b.ram) for a, b in zip(low.least.cells, high.least.cells, strict=True)))
    most = _with_ram(state, (max(a.ram, b.ram) for a, b in zip(low.most.cells, high.most.cells, strict=True)))
    return _SimilarHosts(low.nodes | high.nodes, least, most, pools_known, (low, high))


def _misfits(
    index: NodeIndex,
    pinning: Pinning,
    cells: tuple[GuestCell, ...],
    page_size: int | str | None,
    devices: tuple[DeviceRequest, ...],
) -> list[_Misfit]:
    """Judge the nodes whose cells are known, a group of similar hosts at a time."""
    guest, config = Guest(pinning, cells, page_size, devices), index.config
    groups, misfits = list(index.once(_similar_hosts)), []
    while groups:
        group = groups.pop()
        found = _attempts_to_fit(group.most, guest, group.pools_known, config)
        # For an uneven guest the order of the host's cells matters, and their RAM decides that.
        if group.halves and (
            is_uneven(guest) or _attempts_to_fit(group.least, guest, group.pools_known, config) != found
        ):
            groups += group.halves
        elif found != (1, None):
            misfits.append(_Misfit(group.nodes, group.most, *found))
    return misfits


def _attempts_to_fit(
    state: NumaAndPciState, guest: Guest, pools_known: bool, config: SchedulerConfig
) -> tuple[int, str | None]:
    """Return the number of attempts that it takes to fit the guest, and why that is not known, if it is not."""
    if not guest.devices:
        return attempts_needed(state, guest, config), None
    if not pools_known:
        return 0, UNKNOWN_DEVICES if attempts_needed(state, replace(guest, devices=()), config) else None
    # Where the aliases' policies or the cells' sockets are unknown, the two extremes may still agree.
    strict, loose = (
        config if config.pci_aliases else replace(config, pci_aliases={one.alias: policy for one in guest.devices})
        for policy in ("required", "preferred")
    )
    attempts = attempts_needed(state, guest, strict)
    if attempts != attempts_needed(_one_socket(state), guest, loose):
        what = "the sockets of its NUMA cells are" if config.pci_aliases else "the numa_policy of the PCI alias is"
        return 0, f"{what} not known"
    return attempts, None


def _one_socket(state: NumaAndPciState) -> NumaAndPciState:
    if all(cell.socket is not None for cell in state.cells):
        return state
    return replace(state, cells=tuple(cell._replace(socket=0) for cell in state.cells))


def _rejection(
    state: NumaAndPciState, guest: Guest, keys: tuple[str, ...], config: SchedulerConfig, _nodes: NodeSet
) -> Rejection:
    def rejection(message: str, *preferred: str, wanted: object = None, found: object = None) -> Rejection:
        key = next((key for key in (*preferred, *keys) if key in keys), None)
        values = () if found is None else (str(found),)
        return Rejection("numa", message, key, wanted=None if wanted is None else str(wanted), found=values)

    have, want = len(state.cells), len(guest.cells)
    if have < want:
        message = f"{count(have, 'NUMA cell')}, and the guest needs {want}" if have else "reports no NUMA topology"
        return rejection(message, wanted=want, found=have)
    if guest.devices and fit_guest(state, replace(guest, devices=()), config):
        if take_devices(state.pools, guest.devices, config) is None:
            return why_too_few(state.pools, guest.devices, config)
        message = "the NUMA cells that can hold the guest do not have its PCI devices near enough"
        return Rejection("pci", message, ALIAS, subject=guest.devices[0].alias)
    for index, wanted in enumerate(guest.cells):
        if not any(fit_pages(cell, guest, wanted, guest.page_size, config.nova) for cell in state.cells):
            size = guest.page_size or "small"
            named = "pages of any size" if size == "any" else f"{size} pages"
            pages = f"{size} KiB pages" if isinstance(size, int) else named
            return rejection(f"no NUMA cell can back {wanted.ram} MiB with {pages}", PAGE_SIZE, wanted=wanted.ram)
        shortages = {cpu_shortage(state, cell, guest, index, config.nova) for cell in state.cells}
        if shortages == {"dedicated"}:
            need = wanted.pinned_cpus + (guest.pinning.emulator_cpu and index == 0)
            most = max(cell.dedicated_cpus for cell in state.cells)
            message = f"no NUMA cell can pin {count(need, 'CPU')}: the largest has {most} dedicated"
            return rejection(message, POLICY, "resources:PCPU", wanted=need, found=most)
        if shortages == {"shared"}:
            most = max(cell.shared_cpus for cell in state.cells)
            message = f"no NUMA cell can take {count(wanted.shared_cpus, 'shared vCPU')}: the largest has {most}"
            return rejection(message, wanted=wanted.shared_cpus, found=most)
        if "nothing-to-pin" in shortages:
            first = release_label(MIXED_CELLS_WITHOUT_PINNED_CPUS.first)
            return rejection(f"the guest's cell {index} has no pinned CPU, which Nova allows only from {first}", POLICY)
        if "threads" in shortages and None not in shortages:
            policy = guest.pinning.thread_policy
            return rejection(f"its cores do not suit the thread policy {policy}", THREAD_POLICY, wanted=policy)
    if is_uneven(guest):
        return rejection("Nova finds no way to lay the guest's unequal cells on its NUMA cells")
    return rejection(f"too few of its NUMA cells have both the CPUs and the RAM for the guest's {count(want, 'cell')}")


def _specs_that_give_cells(flavor: Flavor, nova: int) -> tuple[str, ...]:
    """Return one key if the guest has NUMA cells. A bare-metal server takes no RAM from Placement, and has none."""
    if flavor.extra_specs.get("resources:MEMORY_MB") == "0":
        return ()
    specs = tuple([item for item in flavor.extra_specs.items() if _may_give_cells(item[0])])
    return _key_behind_cells(flavor.vcpus, flavor.ram, specs, nova) if specs else ()


@lru_cache(maxsize=16384)
def _may_give_cells(key: str) -> bool:
    return key.endswith(":PCPU") or bool(READ_AT_BOOT.match(key))


@lru_cache(maxsize=4096)
def _key_behind_cells(vcpus: int, ram: int, items: inputs.Items, nova: int) -> tuple[str, ...]:
    specs = dict(items)
    if not read_guest(Flavor("", vcpus, ram, extra_specs=specs), nova=nova).cells:
        return ()
    likeliest_first = [*(key for key in _KEYS if key in specs), *(key for key in specs if key.endswith(":PCPU"))]
    return (next((key for key in likeliest_first if specs[key] not in ("0", "shared")), items[0][0]),)


FILTER = Filter(
    "NUMATopologyFilter",
    _check,
    inputs=(inputs.resources,),
    purpose=Purpose.FIT_NUMA_CELLS,
    needed_by_specs=_specs_that_give_cells,
)
