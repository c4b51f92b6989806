"""The form in which recovery records are kept in the cloud.

A record is JSON in plain ASCII, since Nova refuses control characters in a description and MySQL those of four bytes.
It is cut into parts with the keys NUMBER-RUN.PART.PARTS. Part 1 is written last and deleted first, so a record without
it is ignored. If two records describe one object, the one with the higher number counts.
"""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from flavorctl import stored
from flavorctl.apply.early_servers import Watch
from flavorctl.cloud.bookkeeping import RECORD_PREFIX
from flavorctl.errors import InputError
from flavorctl.model import Aggregate
from flavorctl.plan.unfinished import Replacement
from flavorctl.shapes import convert

VERSION = 1
# A description holds 65,535 characters. A request holds 114,688 bytes by default, and quoting can double the text.
PART_LENGTH = 50_000

_KEY = re.compile(r"([0-9]{1,9})-([0-9a-f]{8})\.([0-9]{1,6})\.([0-9]{1,6})")


@dataclass(frozen=True, slots=True)
class RecoveryRecord:
    replacements: tuple[Replacement, ...] = ()
    aggregates: tuple[Aggregate, ...] = ()
    watches: tuple[Watch, ...] = ()


class StoredRecord(NamedTuple):
    number: int
    keys: tuple[str, ...]
    """The keys of its parts, with part 1 first."""
    record: RecoveryRecord


def to_parts(record: RecoveryRecord, number: int) -> dict[str, str]:
    content = {"format": "flavorctl-recovery-record", "version": VERSION} | stored.fields_of(record)
    text = json.dumps(content, default=stored.json_default, separators=(",", ":"))
    texts = [text[start : start + PART_LENGTH] for start in range(0, len(text), PART_LENGTH)]
    run = uuid.uuid4().hex[:8]
    return {f"{number}-{run}.{part}.{len(texts)}": text for part, text in enumerate(texts, 1)}


def from_parts(parts: Mapping[str, str]) -> list[StoredRecord]:
    """The records, oldest first. A record that was only partly written or deleted is empty."""
    grouped: dict[tuple[int, str, int], dict[int, str]] = {}
    for key in parts:
        if not (match := _KEY.fullmatch(key)):
            raise _damaged(key, "its name is not that of a record")
        grouped.setdefault((int(match[1]), match[2], int(match[4])), {})[int(match[3])] = key
    records = []
    for (number, _, total), by_part in sorted(grouped.items()):
        keys = tuple(key for _, key in sorted(by_part.items()))
        if 1 in by_part and len(keys) != total:
            raise _damaged(keys[0], f"it has {len(keys)} of its {total} parts")
        record = _parse(keys[0], "".join(parts[key] for key in keys)) if 1 in by_part else RecoveryRecord()
        records.append(StoredRecord(number, keys, record))
    return records


def _parse(key: str, text: str) -> RecoveryRecord:
    try:
        content = stored.parse(text)
        if isinstance(content, dict) and content.get("version", VERSION) != VERSION:
            raise InputError(
                f"the cloud's recovery record {RECORD_PREFIX}{key} is of a version that this flavorctl cannot read",
                "upgrade flavorctl",
            )
        record = convert(content, RecoveryRecord)
    except ValueError as error:
        raise _damaged(key, str(error)) from None
    if fault := next(_faults(record), None):
        raise _damaged(key, fault)
    return record


def _faults(record: RecoveryRecord) -> Iterator[str]:
    for entry in record.replacements:
        if entry.old.name != entry.new.name or not (entry.old.id and entry.new.id):
            yield f"the entry for {entry.new.name} lacks an id, or has two names"
    for watch in record.watches:
        if not 0 < watch.since < 2**33:
            yield f"{watch.since} is not a time"


def _damaged(key: str, why: str) -> InputError:
    return InputError(
        f"the cloud's recovery record {RECORD_PREFIX}{key} is damaged: {why}",
        "it is a private flavor, whose description shows what an apply had not finished: copy what you need into "
        "the catalog, and then delete the flavor",
    )
