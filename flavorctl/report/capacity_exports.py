"""Format the capacity of each node class for other programs: as CSV, and as metrics for Prometheus."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from flavorctl.report.csv_text import csv_name, csv_text
from flavorctl.report.prometheus import Sample, gauges
from flavorctl.simulate.capacity.classes import ClassCapacity
from flavorctl.simulate.capacity.headroom import Headroom, Status

_COLUMNS = (
    *("node_class", "flavor", "fit", "exact", "limited_by", "lost_to_fragmentation"),
    *("undecided_hosts", "undecided_at_most", "headroom", "headroom_status"),
)
_METRICS = {
    "flavor_fit": "How many more servers of the flavor fit in the node class, if no other flavor is booted.",
    "flavor_fit_exact": "1 if that number is exact, and 0 if fewer servers may fit.",
    "flavor_undecided_hosts": "Hosts that may accept the flavor, and are not counted.",
    "headroom_status": "1 for the status that the headroom of the node class has, and 0 for the others.",
    "resource_capacity": "What the hosts in service offer of the resource class, in Placement's units.",
    "resource_free": "What is free of that.",
    "resource_stranded": "What is free, but where no flavor that takes it fits any more.",
    "cell_down": "1 if a cell is down, so that its hosts are missing from the other metrics.",
}


def capacity_csv(classes: Sequence[ClassCapacity], headrooms: Mapping[str, Headroom]) -> str:
    """Write a row for each flavor in each class. A class with no flavors has one row, for its headroom."""
    rows: list[Sequence[object]] = []
    for capacity in classes:
        node_class = _class_name(capacity)
        headroom = headrooms.get(node_class)
        last = (headroom.declared, headroom.status) if headroom else (None, None)
        for name, flavor in capacity.flavors.items():
            fit = (flavor.fit, flavor.exact, ";".join(flavor.limits), flavor.lost_to_fragmentation)
            undecided = (len(flavor.undecided), flavor.undecided_at_most)
            rows.append((csv_name(node_class), csv_name(name), *fit, *undecided, *last))
        if not capacity.flavors:
            rows.append((csv_name(node_class), *[None] * (len(_COLUMNS) - 3), *last))
    return csv_text(_COLUMNS, rows)


def capacity_metrics(
    classes: Sequence[ClassCapacity],
    headrooms: Mapping[str, Headroom],
    common_labels: Mapping[str, str],
    has_down_cell: bool,
) -> str:
    """An unknown value has no sample."""
    samples = [Sample("cell_down", {}, int(has_down_cell))]
    for capacity in classes:
        node_class = _class_name(capacity)
        for labels, values in _class_samples(capacity, headrooms.get(node_class)):
            samples += (Sample(name, {"node_class": node_class, **labels}, value) for name, value in values.items())
    return gauges(_METRICS, samples, common_labels)


def _class_samples(
    capacity: ClassCapacity, headroom: Headroom | None
) -> Iterator[tuple[Mapping[str, str], Mapping[str, int]]]:
    """Yield labels, each with the values of the metrics that have them."""
    for name, flavor in capacity.flavors.items():
        if flavor.fit is not None:
            yield {"flavor": name}, {"flavor_fit": flavor.servers, "flavor_fit_exact": int(flavor.exact)}
        yield {"flavor": name}, {"flavor_undecided_hosts": len(flavor.undecided)}
    if headroom:
        for status in get_args(Status):
            labels = {"headroom": str(headroom.declared), "status": status}
            yield labels, {"headroom_status": int(status == headroom.status)}
    for name, each in capacity.resources.items():
        if each.is_complete:
            values = {
                "resource_capacity": each.capacity,
                "resource_free": each.free,
                "resource_stranded": each.stranded,
            }
            yield {"resource_class": name}, values


def _class_name(capacity: ClassCapacity) -> str:
    return capacity.node_class.name if capacity.node_class else ""
