"""Keep the record of each apply in the state folder, so that the apply can be undone and later drift be told."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flavorctl.apply.outcome import ApplyRecord
from flavorctl.apply.recovery import cloud_label, default_state_dir
from flavorctl.errors import InputError
from flavorctl.files import write_durably

RECORDS_PER_CLOUD = 100


def keep_new_record(state_dir: Path | None, record: ApplyRecord, content: bytes) -> Path:
    """Write a private file under a name that no other has, and return its absolute path."""
    folder, prefix = state_dir or default_state_dir(), _prefix(record.plan.auth_url, record.plan.region)
    if not state_dir and folder.parts[0] == "~":
        raise InputError("this user has no home folder to keep the record in")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".json", f"{prefix}{record.started:%Y%m%dT%H%M%SZ}-", folder)
    except OSError as error:
        raise InputError(f"cannot keep the record in {folder}: {error.strerror}") from error
    os.close(descriptor)
    path = Path(name)
    try:
        write_durably(path, content, private=True)
    except InputError:
        with suppress(OSError):
            path.unlink()
        raise
    return path


def remove_old_records(newest: Path, record: ApplyRecord) -> None:
    """Remove the cloud's oldest records past the limit, but never the one that `record` has undone."""
    spared = {newest.name, Path(record.plan.undoes.record).name if record.plan.undoes else None}
    with suppress(OSError):
        kept = sorted(_files(newest.parent, record.plan.auth_url, record.plan.region))
        for path in kept[:-RECORDS_PER_CLOUD]:
            if path.name not in spared:
                path.unlink()


def kept_records(state_dir: Path | None, auth_url: str, region: str, until: float | None = None) -> Iterator[Path]:
    """Yield the records of a cloud and region, the newest first. `until` leaves out those written after that time."""
    found = []
    with suppress(OSError):
        found = [(path, path.stat()) for path in _files(state_dir or default_state_dir(), auth_url, region)]
    # A name has the time only to the second, and then random letters.
    found.sort(key=lambda entry: (entry[0].name.rpartition("-")[0], entry[1].st_mtime_ns), reverse=True)
    for path, status in found:
        # A file stays empty if its apply was killed before it could write to the cloud.
        if status.st_size and (until is None or status.st_mtime <= until):
            yield path


def _files(folder: Path, auth_url: str, region: str) -> Iterator[Path]:
    return folder.glob(f"{_prefix(auth_url, region)}????????T??????Z-????????.json")


def _prefix(auth_url: str, region: str) -> str:
    return f"record-{cloud_label(auth_url, region)}-"
