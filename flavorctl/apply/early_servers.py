"""Find the servers that took a new public flavor before it had its extra specs.

Nova creates a flavor and sets its specs in separate requests, and a server keeps for life the copy that it booted with.
Servers are recognised by that copy. A search by the flavor's id finds none once the flavor is deleted or recreated.

Nova lists a server only once it has answered the boot request, and shows a resize only once the server has moved. So a
request that is still under way at the search is missed.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

from flavorctl.cloud.servers import read_changed_servers, was_resized_since
from flavorctl.cloud.session import Session
from flavorctl.model import Flavor, Server

# Nova reads the flavor at the start of a boot request, and lists the server only at its end. In seconds.
BOOT_REQUEST_TIME = 1.0
# How far the clock behind the API's Date header may be ahead of the clocks that give servers their timestamps.
_CLOCK_TOLERANCE = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class WatchedFlavor:
    name: str
    sizes: tuple[int, ...]
    number_of_specs: int


@dataclass(frozen=True, slots=True)
class Watch:
    """What a search for early servers needs. It is stored, so that a later run can search if this one dies."""

    since: int
    """A time before the first create, in seconds since 1970."""
    flavors: tuple[WatchedFlavor, ...]
    earlier_servers: frozenset[str] = frozenset()
    """The ids of the servers that matched before the apply began. They have an earlier flavor of the same name."""


def is_bootable_without_specs(flavor: Flavor) -> bool:
    """A private flavor is never bootable without its specs, because it gets its grants last."""
    return flavor.public and bool(flavor.extra_specs)


def begin_watch(session: Session, flavors: Collection[Flavor]) -> Watch:
    since = int((session.login.now() - _CLOCK_TOLERANCE).timestamp())
    watch = Watch(since, tuple(WatchedFlavor(f.name, _sizes(f), len(f.extra_specs)) for f in flavors))
    return replace(watch, earlier_servers=frozenset(server.id for server in find_early_servers(session, watch)))


def find_early_servers(session: Session, watch: Watch) -> Iterator[Server]:
    since = datetime.fromtimestamp(watch.since, timezone.utc)
    # Where the old and the new flavor of a replace look alike, the smaller number of specs counts.
    by_number = sorted(watch.flavors, key=lambda flavor: -flavor.number_of_specs)
    wanted = {(flavor.name, flavor.sizes): flavor.number_of_specs for flavor in by_number}
    for server, created in read_changed_servers(session, since):
        lacks_specs = len(server.flavor.extra_specs) < wanted.get((server.flavor.name, _sizes(server.flavor)), 0)
        if (
            lacks_specs
            and server.id not in watch.earlier_servers
            and (created >= since or was_resized_since(session, server.id, since))
        ):
            yield server


def _sizes(flavor: Flavor) -> tuple[int, ...]:
    return flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap
