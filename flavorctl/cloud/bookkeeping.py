"""The objects that flavorctl keeps in a cloud for itself: the lock, recovery records, and the marker of the last apply.

The lock and the records are the descriptions of flavors that are private, granted to nobody and too large for any host.
They exist only while an apply has not ended. The marker stays for good, so it is a trait that no provider has.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from flavorctl.cloud.bodies import FlavorBody
from flavorctl.cloud.flavors import create_flavor, delete_flavor, list_flavors, set_description
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError
from flavorctl.model import Flavor

LOCK_NAME = "flavorctl-internal-lock"
RECORD_PREFIX = "flavorctl-internal-record-"
MARKER_PREFIX = "CUSTOM_FLAVORCTL_LAST_APPLY_"

_LARGEST = 2**31 - 1
# The lock has more RAM than a record, so that `minRam` lists it alone.
_LOCK_RAM, _RECORD_RAM = _LARGEST, _LARGEST - 1


class HeldLock(NamedTuple):
    id: str
    """Each holder gives the lock an id of its own, so that a late delete cannot hit its successor's."""
    text: str


def is_bookkeeping(body: FlavorBody) -> bool:
    has_our_name = body.name == LOCK_NAME or body.name.startswith(RECORD_PREFIX)
    return has_our_name and body.ram in (_LOCK_RAM, _RECORD_RAM)


def _unbootable(name: str, flavor_id: str, ram: int, text: str) -> Flavor:
    return Flavor(name, _LARGEST, ram, _LARGEST, id=flavor_id, description=text, public=False)


def read_lock(session: Session) -> HeldLock | None:
    bodies = list_flavors(session, minRam=str(_LOCK_RAM))
    return next((HeldLock(body.id, body.description or "") for body in bodies if body.name == LOCK_NAME), None)


def create_lock(session: Session, lock: HeldLock) -> bool:
    """Return whether we got the lock. Nova keeps names unique, so of several that try at once only one succeeds."""
    try:
        create_flavor(session, _unbootable(LOCK_NAME, lock.id, _LOCK_RAM, lock.text))
    except CloudError as error:
        if error.status != 409:
            raise
        return False
    return True


def renew_lock(session: Session, lock: HeldLock) -> None:
    """This fails with 404 if another apply has taken the lock over."""
    set_description(session, lock.id, lock.text)


def record_parts(bodies: Iterable[FlavorBody]) -> dict[str, str]:
    """Find the parts of recovery records in a listing of flavors, and return the text of each by its key."""
    return {
        body.name.removeprefix(RECORD_PREFIX): body.description or ""
        for body in bodies
        if is_bookkeeping(body) and body.name == body.id != LOCK_NAME
    }


def create_record_part(session: Session, key: str, text: str) -> None:
    create_flavor(session, _unbootable(RECORD_PREFIX + key, RECORD_PREFIX + key, _RECORD_RAM, text))


def delete_record_part(session: Session, key: str) -> None:
    delete_flavor(session, RECORD_PREFIX + key)


def is_marker(trait: str) -> bool:
    return bool(re.fullmatch(MARKER_PREFIX + "[0-9A-F]{32}", trait))


def read_markers(session: Session) -> frozenset[str]:
    reply = session.get("placement", f"/traits?name=startswith:{MARKER_PREFIX}")
    return frozenset(filter(is_marker, reply.field("traits", list[str])))


def delete_marker(session: Session, marker: str) -> None:
    """A marker that somebody has put on a provider (409) has to stay, which causes no trouble."""
    session.request("placement", "DELETE", f"/traits/{segment(marker)}", accept=(404, 409))
