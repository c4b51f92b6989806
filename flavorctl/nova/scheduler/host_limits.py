"""The limits on servers and on operations per host, which four filters share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flavorctl.nova.guest import whole_number
from flavorctl.nova.scheduler.node_index import NodeIndex, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject, Verdict
from flavorctl.nova.settings.scheduler import SchedulerConfig

MAX_INSTANCES = "max_instances_per_host"
MAX_IO_OPS = "max_io_ops_per_host"


class HostLimit(NamedTuple):
    option: str
    """The name of the option in nova.conf, which is also that of the metadata key."""
    by_aggregate: bool = False
    """Aggregate metadata overrides the option."""

    def reads(self, key: str) -> bool:
        return self.by_aggregate and key == self.option

    def on_host(self, config: SchedulerConfig, values: Iterable[str]) -> int:
        """Return the limit of a host whose aggregates have these values, as filters.utils.validate_num_values does.

        The smallest value counts. The option counts if there is no value, or if one of them is not a number.
        """
        default: int = getattr(config, self.option)
        numbers = [whole_number(value) for value in values if self.by_aggregate]
        return default if None in numbers else min((n for n in numbers if n is not None), default=default)

    def check(self, index: NodeIndex) -> Iterator[Verdict]:
        """Apply `on_host` to all nodes at once. The model's hosts are empty, so only a limit of zero rejects one."""
        option = self.option
        values = index.metadata.get(option, {}) if self.by_aggregate else {}
        limits = {name: whole_number(text) for name, text in values.items()}
        unreadable = union(index.in_aggregate(name) for name, limit in limits.items() if limit is None)
        overridden = union(index.in_aggregate(name) for name in limits) & ~unreadable
        for name, limit in sorted(limits.items()):
            if limit is not None and limit <= 0:
                why = Rejection("limit", f"{option} is {limit} in {name}", subject=option, aggregates=(name,))
                yield Reject(index.in_aggregate(name) & overridden, why)
        if getattr(index.config, option) <= 0:
            yield Reject(index.all & ~overridden, Rejection("limit", f"{option} is 0 in nova.conf", subject=option))
