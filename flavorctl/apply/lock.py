"""One apply at a time for a cloud, wherever it runs.

An apply reads and plans without the lock, since most runs find nothing to do or wait at a prompt. It then takes the
lock, and must know that no other apply has written since its reading began. For that, every holder adds a new marker
before its first write. A reader notes the markers, then sees that the lock is free, and then reads: whoever writes
after that has to take the lock first, and so adds a marker that the reader does not know.

The holder rewrites the lock's text at intervals. A waiter takes the lock from a holder whose text has not changed for
DEAD_AFTER seconds, and a holder stops writing well before that, until it has made sure that no waiter has done so.
Each process measures time on its own clock, so the clocks need not agree.

Nova cannot tie a write to a lock. So the lock keeps no other tool out, and cannot recall a dead holder's last request.
"""

import fcntl
import itertools
import json
import os
import re
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flavorctl import stored
from flavorctl.cloud import bookkeeping
from flavorctl.cloud.aggregates import create_trait
from flavorctl.cloud.bookkeeping import LOCK_NAME, MARKER_PREFIX, HeldLock
from flavorctl.cloud.failures import with_retries
from flavorctl.cloud.flavors import delete_flavor
from flavorctl.cloud.read import read_aggregates
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, RefusedError
from flavorctl.shapes import convert

# In seconds. A write that is sent at the end of the lease has until DEAD_AFTER to arrive.
RENEW_EVERY = 10.0
LEASE = 30.0
DEAD_AFTER = 45.0
POLL_EVERY = 1.0
# The longest time from a waiter's last read of a dead holder's lock until its delete arrives.
TAKEOVER_TIME = 10.0

_MOST_UNEXPLAINED_CONFLICTS = 5


@dataclass(frozen=True, slots=True)
class _LockHolder:
    """The lock's text, as JSON."""

    user: str = "an unknown user"
    machine: str = "an unknown machine"
    process: int = 0
    since: str = "an unknown time"
    renewals: int = 0


def _holder_of(lock: HeldLock) -> _LockHolder:
    try:
        return convert(stored.parse(lock.text), _LockHolder)
    except ValueError:
        return _LockHolder()


def _liveness_file(lock_id: str) -> Path:
    """A file that the holder keeps locked. The kernel frees it when the process ends, however that happens.

    Unlike a host name and a process id, it cannot be mistaken for that of another container or a later process.
    """
    return Path(tempfile.gettempdir(), lock_id)


def _has_died_on_this_machine(lock: HeldLock) -> bool:
    if not re.fullmatch(LOCK_NAME + "-[0-9a-f]{32}", lock.id) or _holder_of(lock).machine != socket.gethostname():
        return False
    try:
        with _liveness_file(lock.id).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _remove(session: Session, lock_id: str) -> None:
    delete_flavor(session, lock_id)
    if lock_id.startswith(LOCK_NAME):
        with suppress(OSError):
            _liveness_file(lock_id).unlink()


def _lost_error() -> CloudError:
    return CloudError(
        "this apply could not keep its lock on the cloud, so it writes nothing more",
        "apply again; this happens when the process is suspended, or cut off from the cloud",
    )


def _clocks() -> tuple[float, float]:
    """Both are needed: the first stands still while the machine sleeps, and the second can be set back."""
    return time.monotonic(), time.time()


class CloudLock:
    """Call `wait_until_free`, read the cloud, and then `acquire`. If that returns False, start over."""

    def __init__(self, session: Session, say: Callable[[str], None]) -> None:
        self._session, self._say = session, say
        self.known_markers = frozenset[str]()
        self.marker: str | None = None
        self._dead: HeldLock | None = None
        self._unexplained_conflicts = 0
        self._on_release = ExitStack()
        self._id, self._holder = "", _LockHolder()
        self._renewing = threading.Lock()
        self._renewals = itertools.count(1)
        self._renewed_at, self._lost = _clocks(), False

    @property
    def is_abandoned(self) -> bool:
        """Whether the cloud still has the lock of an apply that has died."""
        return self._dead is not None

    def wait_until_free(self) -> None:
        """Return once no living apply holds the lock. This writes nothing."""
        session = self._session
        while True:
            # The aggregates are read as the proof of admin rights, without which Nova would hide the lock.
            _, self.known_markers = session.in_parallel(
                partial(read_aggregates, session), partial(bookkeeping.read_markers, session)
            )
            lock = bookkeeping.read_lock(session)
            if lock is None or lock == self._dead:
                self._dead = lock
                return
            self._unexplained_conflicts = 0
            self._wait_for(lock)

    def _wait_for(self, lock: HeldLock) -> None:
        holder = _holder_of(lock)
        who = f"{holder.user} on {holder.machine} (process {holder.process}, since {holder.since})"
        if not _has_died_on_this_machine(lock):
            self._say(f"waiting for another apply to this cloud, by {who}")
        last_change = time.monotonic()
        while not _has_died_on_this_machine(lock):
            time.sleep(POLL_EVERY)
            read_at = time.monotonic()
            current = bookkeeping.read_lock(self._session)
            if current is None or current.id != lock.id:
                return
            if current != lock:
                lock, last_change = current, time.monotonic()
            elif read_at - last_change >= DEAD_AFTER:
                break
        self._say(f"the apply by {who} has stopped without giving up its lock")
        self._dead = lock

    def another_apply_has_written(self) -> bool:
        """Whether another apply has written, or is about to, since `wait_until_free` returned."""
        # A holder that was taken for dead may have woken, and writes under a marker that is known already.
        has_woken = self._dead is not None and bookkeeping.read_lock(self._session) != self._dead
        if not has_woken and bookkeeping.read_markers(self._session) <= self.known_markers:
            return False
        self._say("another apply has written to the cloud meanwhile, so the cloud is read again")
        return True

    def acquire(self) -> bool:
        """Whether the lock is now held, and no other apply has written since `wait_until_free`."""
        session = self._session
        if self._dead:
            if not with_retries(partial(self._take_over, self._dead)):
                return False
            self._dead = None
        with ExitStack() as on_release:
            self._id = f"{LOCK_NAME}-{uuid.uuid4().hex}"
            since = f"{session.login.now():%Y-%m-%d %H:%M:%S} UTC"
            self._holder = _LockHolder(session.login.user, socket.gethostname(), os.getpid(), since)
            with suppress(OSError):  # without the file, this machine waits for a dead holder as long as others do
                fcntl.flock(on_release.enter_context(_liveness_file(self._id).open("xb")), fcntl.LOCK_EX)
            on_release.callback(self._release)  # also where the create fails, as it may have gone through
            self._renewed_at, self._lost = _clocks(), False
            if not bookkeeping.create_lock(session, self._as_stored()):
                self._count_conflict()
                return False
            released = threading.Event()
            threading.Thread(target=self._keep_renewing, args=(released,), daemon=True).start()
            on_release.callback(released.set)
            if self.another_apply_has_written():
                return False
            marker = MARKER_PREFIX + uuid.uuid4().hex.upper()
            create_trait(session.checking_writes(self.check_lease), marker)
            self.marker = marker
            tidying = threading.Thread(target=self._delete_older_markers, daemon=True)  # beside the apply's own work
            tidying.start()
            on_release.callback(tidying.join)
            self._on_release = on_release.pop_all()
        return True

    def close(self) -> None:
        """Give up the lock, if it is held."""
        self._on_release.close()

    def check_lease(self) -> None:
        """Return only if the lock is certain to be ours. After a lapse, that takes TAKEOVER_TIME to find out."""
        if self._lost or self._has_lapsed():
            with self._renewing:
                if not self._lost and self._has_lapsed():
                    self._regain()
            if self._lost:
                raise _lost_error()

    def check_not_taken_over(self) -> None:
        """Check only that the lock still exists. This is for the specs of a new public flavor, which cannot wait."""
        if self._lost or self._has_lapsed():
            try:
                self._send_renewal()
            except CloudError as error:
                raise _lost_error() if error.status == 404 else error from None

    def _take_over(self, dead: HeldLock) -> bool:
        self._session.login.renew_if_due()
        urgent_session = self._session.without_waiting(TAKEOVER_TIME / 2)
        if bookkeeping.read_lock(urgent_session) != dead:
            return False
        _remove(urgent_session, dead.id)
        return True

    def _regain(self) -> None:
        """The first renewal stops waiters that have not yet begun a takeover. The second shows that none had begun."""
        try:
            with_retries(self._send_renewal)
            time.sleep(TAKEOVER_TIME)
            self._renewed_at = with_retries(self._send_renewal)
        except CloudError:
            self._lost = True

    def _has_lapsed(self) -> bool:
        return any(now - then >= LEASE for now, then in zip(_clocks(), self._renewed_at, strict=True))

    def _as_stored(self) -> HeldLock:
        return HeldLock(self._id, json.dumps(self._holder, default=stored.json_default))

    def _keep_renewing(self, released: threading.Event) -> None:
        interval = RENEW_EVERY
        while not released.wait(interval) and not self._lost:
            try:
                with self._renewing:
                    sent_at = self._send_renewal()
                    if not self._has_lapsed():  # a renewal after the lease has lapsed proves nothing by itself
                        self._renewed_at = sent_at
                interval = RENEW_EVERY
            except CloudError as error:
                self._lost |= error.status == 404
                interval = POLL_EVERY

    def _send_renewal(self) -> tuple[float, float]:
        """Return the time at which the renewal was sent."""
        self._session.login.renew_if_due()
        self._holder, sent_at = replace(self._holder, renewals=next(self._renewals)), _clocks()
        bookkeeping.renew_lock(self._session.without_waiting(LEASE / 3), self._as_stored())
        return sent_at

    def _count_conflict(self) -> None:
        self._unexplained_conflicts += 1
        if self._unexplained_conflicts >= _MOST_UNEXPLAINED_CONFLICTS:
            raise RefusedError(
                f"the lock cannot be taken, as the cloud has a flavor named {LOCK_NAME} that is not an apply's",
                "flavorctl needs that name: rename the flavor",
            )

    def _delete_older_markers(self) -> None:
        with suppress(CloudError):  # the next apply deletes what is left
            for marker in self.known_markers:
                bookkeeping.delete_marker(self._session, marker)

    def _release(self) -> None:
        try:
            _remove(self._session, self._id)
        except CloudError as error:
            self._say(f"the lock could not be given up, and expires by itself within a minute: {error.message}")
