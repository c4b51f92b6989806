"""Keep the record of each apply in the state folder, so that the apply can be undone."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from flavorctl.apply.outcome import ApplyRecord
from flavorctl.apply.recovery import cloud_label, default_state_dir
from flavorctl.errors import InputError
from flavorctl.files import write_durably

RECORDS_PER_CLOUD = 100


def keep_new_record(state_dir: Path | None, record: ApplyRecord, content: bytes) -> Path:
    """Write a private file under a name that no other has, and return its absolute path."""
    folder = state_dir or default_state_dir()
    if not state_dir and folder.parts[0] == "~":
        raise InputError("this user has no home folder to keep the record in")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".json", f"{_prefix(record)}{record.started:%Y%m%dT%H%M%SZ}-", folder)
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
        kept = sorted(newest.parent.glob(f"{_prefix(record)}????????T??????Z-????????.json"))
        for path in kept[:-RECORDS_PER_CLOUD]:
            if path.name not in spared:
                path.unlink()


def _prefix(record: ApplyRecord) -> str:
    return f"record-{cloud_label(record.plan.auth_url, record.plan.region)}-"
