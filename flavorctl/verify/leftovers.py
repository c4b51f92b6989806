"""Tag the servers of a run, and later find and remove those that a killed run has left."""

import fcntl
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from flavorctl.cloud.boots import ServerStatus, list_tagged, remove
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, InputError

TAG = "flavorctl-verify"
RUN_ID = "[0-9a-f]{8}"
REMOVAL_TIMEOUT = 300.0

_NAME = re.compile(rf"{TAG}-({RUN_ID})-[0-9]+")
_UNTIL = re.compile(r"flavorctl-until-([0-9]{1,12})")


class CleanupEntry(NamedTuple):
    """A test server that --cleanup found, and what it does with it."""

    server: ServerStatus
    run: str
    action: Literal["removed", "to remove", "kept", "failed"]
    reason: str


def run_tag(run: str) -> str:
    return f"{TAG}-{run}"


def server_tags(run: str, timeout: float) -> tuple[str, ...]:
    """The last tag holds the time by which a run that is still going will have removed the server itself."""
    return TAG, run_tag(run), f"flavorctl-until-{int(time.time() + timeout + 2 * REMOVAL_TIMEOUT)}"


def _lock_file(state_dir: Path, run: str) -> Path:
    return state_dir / f"verify-{run}.lock"


@contextmanager
def new_run(state_dir: Path) -> Iterator[str]:
    """Yield a new run's id, and hold a lock that ends with the process. The file stays until `forget_run`."""
    run = secrets.token_hex(4)
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        lock = _lock_file(state_dir, run).open("x")
    except OSError as error:
        fix = "name a folder that can be written with --state-dir"
        raise InputError(f"cannot use the state folder {state_dir}: {error.strerror}", fix) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield run


def forget_run(state_dir: Path, run: str) -> None:
    _lock_file(state_dir, run).unlink(missing_ok=True)


def _is_running(state_dir: Path, run: str) -> bool | None:
    """Whether the run's process is alive. None if the run did not use this state folder."""
    try:
        with _lock_file(state_dir, run).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def decide_removal(server: ServerStatus, state_dir: Path, named_run: str | None, now: float) -> CleanupEntry | None:
    """Return None for any server that lacks a test server's name or one of its three tags."""
    name, until = _NAME.fullmatch(server.name), next(filter(None, map(_UNTIL.fullmatch, server.tags)), None)
    if not (name and until and {TAG, run_tag(name[1])} <= set(server.tags)) or named_run not in (None, name[1]):
        return None
    run, is_running, seconds_left = name[1], _is_running(state_dir, name[1]), int(until[1]) - now
    if is_running:
        return CleanupEntry(server, run, "kept", "its run is still going")
    if is_running is None and seconds_left > 0 and not named_run:
        minutes = seconds_left / 60 + 1
        reason = f"its run began elsewhere and may still be going: wait {minutes:.0f} min, or add --run {run}"
        return CleanupEntry(server, run, "kept", reason)
    return CleanupEntry(server, run, "to remove", "its run has ended")


def clean_up(session: Session, state_dir: Path, named_run: str | None, dry_run: bool) -> list[CleanupEntry]:
    """Remove the servers of runs that have ended, in all projects."""

    def carry_out(entry: CleanupEntry) -> CleanupEntry:
        if entry.action != "to remove":
            return entry
        try:
            remove(session, entry.server.id, REMOVAL_TIMEOUT, entry.server.volumes)
        except CloudError as error:
            return entry._replace(action="failed", reason=error.message)
        return entry._replace(action="removed")

    servers = sorted(list_tagged(session, TAG), key=lambda server: server.name)
    entries = [entry for server in servers if (entry := decide_removal(server, state_dir, named_run, time.time()))]
    if not dry_run:
        entries = session.map(carry_out, entries)
        runs_with_servers = {entry.run for entry in entries if entry.action != "removed"}
        for run in {entry.run for entry in entries} - runs_with_servers:
            forget_run(state_dir, run)
    return entries
