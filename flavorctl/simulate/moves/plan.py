"""A plan of moves, as the search returns it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from flavorctl.model import Flavor, Server
from flavorctl.simulate.requests import MoveKind
from flavorctl.simulate.simulator import Simulator

Method = Literal["heuristic", "solver"]


@dataclass(frozen=True, slots=True)
class Move:
    server: Server
    """The server as it is just before this move."""
    to_host: str
    """For a resize, which takes no destination, this and `to_node` are a prediction."""
    to_node: str
    how: MoveKind
    flavor: Flavor | None = None
    """The new flavor of a resize."""
    makes_room: bool = False
    """The goal does not ask for this move. It clears the way for another, or for the boots that must fit."""
    undecided: str | None = None
    """Why it is not certain that the destination accepts the server."""

    @property
    def from_host(self) -> str:
        return self.server.host or ""


class Stuck(NamedTuple):
    server: Server
    reason: str


@dataclass(frozen=True, slots=True)
class MovePlan:
    moves: tuple[Move, ...] = ()
    """Each move must be finished and confirmed before the next begins."""
    stuck: tuple[Stuck, ...] = ()
    missing_room: int = 0
    """How many of the goal's boots still do not fit after the moves."""
    method: Method = "heuristic"
    """Which of the two found the moves, or showed that they are the fewest."""
    is_fewest: bool = False
    """It is shown that no plan achieves more of the goal, and that none achieves as much with fewer moves."""
    notes: tuple[str, ...] = ()

    @property
    def reaches_goal(self) -> bool:
        return not self.stuck and not self.missing_room


def carry_out(simulator: Simulator, moves: Iterable[Move]) -> None:
    """Make the moves on a simulator. In a trial, this shows the hosts as they would be afterwards."""
    for move in moves:
        server = simulator.servers[move.server.id]
        simulator.claim(simulator.request_to_move(server, move.how, move.flavor), move.to_node)
