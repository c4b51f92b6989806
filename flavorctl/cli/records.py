"""Save the record of an apply, in the state folder and as `--record` asks, and word the command that undoes it."""

import shlex
from contextlib import suppress
from pathlib import Path

import msgspec

from flavorctl import stored
from flavorctl.apply.history import adds_to_history
from flavorctl.apply.kept_records import keep_new_record, remove_old_records
from flavorctl.apply.outcome import ApplyRecord
from flavorctl.cli import output
from flavorctl.cli.options import CloudOptions
from flavorctl.cloud.session import DEFAULT_CONCURRENCY
from flavorctl.errors import InputError
from flavorctl.files import write_durably
from flavorctl.plan.undo import RECORD_VERSION
from flavorctl.report.outcome import record_json


class RecordFiles:
    """A `--record` file that cannot be written is an error. A state folder that cannot be written stops no apply."""

    def __init__(self, requested: Path | None, state_dir: Path | None) -> None:
        self._requested, self._state_dir = requested, state_dir
        self._kept: Path | None = None

    def save_requested(self, record: ApplyRecord) -> None:
        if self._requested:
            write_durably(self._requested, output.json_text(record_json(record)).encode(), private=True)

    def keep_before_writing(self, record: ApplyRecord) -> None:
        try:
            self._kept = keep_new_record(self._state_dir, record, _content_to_keep(record))
        except InputError as error:
            if not self._requested:
                output.remarks("warning", [f"{error.message}; this apply goes ahead, and `--undo` cannot take it back"])

    def save_ended(self, record: ApplyRecord) -> None:
        if self._kept:
            try:
                write_durably(self._kept, _content_to_keep(record), private=True)
            except InputError as error:
                output.remarks("warning", [f"{error.message}; it lacks the steps' results, but serves for an undo"])
            remove_old_records(self._kept, record)
        elif not record.plan.changes and adds_to_history(record, self._state_dir):
            with suppress(InputError):  # There is nothing to undo. The record only serves to tell later drift.
                remove_old_records(keep_new_record(self._state_dir, record, _content_to_keep(record)), record)
        self.save_requested(record)

    def undo_command(self, cloud: CloudOptions) -> str | None:
        """The command has no --yes and no --allow flag. It prefers the kept record, which no later apply overwrites."""
        path = self._kept or self._requested
        if path is None or not path.is_file():
            return None
        given = {
            "--os-cloud": cloud.name,
            "--os-region-name": cloud.region,
            "--concurrency": cloud.concurrency != DEFAULT_CONCURRENCY and cloud.concurrency,
            "--request-timeout": cloud.timeout and f"{cloud.timeout:g}",
            "--state-dir": self._state_dir and self._state_dir.absolute(),
        }
        options = [word for flag, value in given.items() if value for word in (flag, str(value))]
        return shlex.join(["flavorctl", "apply", "--undo", str(path.absolute()), *options])


def _content_to_keep(record: ApplyRecord) -> bytes:
    fields = record_json(record)
    for key in ("placement", "access", "flavor_access", "undecided_access"):
        del fields[key]  # These grow with flavors times hosts or projects, and an undo works out its own.
    fields["untouched"] = msgspec.to_builtins(record.untouched)
    fields |= {"markers_before": record.markers_before, "marker": record.marker}
    return stored.dump("record", RECORD_VERSION, fields).encode()
