"""MetricsFilter rejects a host that lacks the metrics that MetricsWeigher needs. No API shows them."""

from collections.abc import Iterator

from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.verdicts import Undecided, Verdict


def _check(index: NodeIndex) -> Iterator[Verdict]:
    yield Undecided(index.all, "the metrics that MetricsFilter asks for are not known")


FILTER = Filter("MetricsFilter", _check, modelled=False)
