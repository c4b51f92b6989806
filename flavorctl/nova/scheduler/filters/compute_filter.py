"""ComputeFilter rejects a host whose service is down. A prefilter has already removed the disabled ones."""

from collections.abc import Iterator

from flavorctl.model import Node
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict

DOWN = Rejection("down", "the compute service is down")


def _is_down(node: Node) -> bool:
    return not node.up


def _check(index: NodeIndex) -> Iterator[Verdict]:
    yield Reject(index.where(_is_down), DOWN)


FILTER = Filter("ComputeFilter", _check)
