"""JsonFilter evaluates the `query` hint against a host's state. The model does not evaluate it."""

from collections.abc import Iterator, Sequence

from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict


def _check(index: NodeIndex, query: Sequence[str]) -> Iterator[Verdict]:
    if query:
        yield Undecided(index.all, "JsonFilter's query is not simulated")


FILTER = Filter("JsonFilter", _check, inputs=(inputs.Hint("query"),))
