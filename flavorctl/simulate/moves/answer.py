"""What the moves command was asked, and what it found. Its text, JSON and script are all written from this."""

from collections.abc import Mapping
from dataclasses import dataclass

from flavorctl.model import Cloud
from flavorctl.simulate.host_state import HostState
from flavorctl.simulate.moves.plan import MovePlan


@dataclass(frozen=True)
class MovesAnswer:
    cloud: Cloud
    aim: str
    """The goal in words that can follow "to", such as "drain gen-01"."""
    plan: MovePlan
    states_before: Mapping[str, HostState]
    states_after: Mapping[str, HostState]
    before_apply: int | None = None
    """How many of the moves Nova can make before the catalog is applied. None if the plan is for the cloud as it is."""
    waiting: frozenset[int] = frozenset()
    """The indexes of the moves that must wait until Nova's scheduler has learnt of the earlier ones."""
    drained: frozenset[str] = frozenset()
    """The hosts that are to have no servers in the end."""
    misses_a_cell: bool = False
    """The goal is about every server, and a cell that is down hides some."""
    notes: tuple[str, ...] = ()

    @property
    def reaches_goal(self) -> bool:
        return self.plan.reaches_goal and not self.misses_a_cell

    def follows_apply(self, index: int) -> bool:
        """Tell whether the move with this index needs the applied catalog."""
        return self.before_apply is not None and index >= self.before_apply
