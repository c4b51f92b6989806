"""The record that holds how one weigher values a host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from flavorctl.model import HostUsage, Node
from flavorctl.nova.scheduler.numa_fitting import NumaAndPciState
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.nova.settings.weighers import WEIGHERS_BY_NAME, Weigher


class WeighedHost(Protocol):
    """The parts of a host's state that weighers read."""

    @property
    def node(self) -> Node: ...
    @property
    def usage(self) -> HostUsage: ...
    @property
    def hardware(self) -> NumaAndPciState: ...


@dataclass(frozen=True, slots=True)
class Formula:
    """A weigher gives each host a raw value in one of three ways. With none of them, it values all hosts alike."""

    name: str
    """The name of its class."""
    default_multiplier: float = 1.0

    of_host: Callable[[WeighedHost, SchedulerConfig], float] | None = None
    """Returns a value that depends on the host alone."""
    per_member: Mapping[str, int] | None = None
    """By the policy of the request's server group, what each of its members on the host counts."""
    per_image_property: Callable[[Mapping[str, str], SchedulerConfig], Mapping[tuple[str, str], float]] | None = None
    """Given the request's image, returns what each server on the host counts for a property and value that it has."""

    starts_at_zero: bool = False
    """Nova's `minval = 0`: a negative value counts as 0, and values are scaled from 0, not from the lowest."""
    assumption: Callable[[Node], str | None] = lambda _node: None
    """Says what is assumed of a node in place of an input that no API shows."""

    @property
    def weigher(self) -> Weigher:
        return WEIGHERS_BY_NAME[self.name]
