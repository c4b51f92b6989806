"""The answer that each way of counting servers gives."""

from typing import NamedTuple


class Bound(NamedTuple):
    """At most this many more servers fit on a node."""

    servers: int
    limit: str
    """The thing that runs out: a resource class, or a description such as "NUMA cells"."""
    exact: bool = True
    """This is False if fewer servers may fit."""
