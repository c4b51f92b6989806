"""The recovery file: what it takes to rebuild each flavor or aggregate whose replace has begun and not ended."""

import fcntl
import hashlib
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flavorctl import codec
from flavorctl.catalog.expect import normal_url
from flavorctl.errors import InputError, RefusedError
from flavorctl.files import write_durably
from flavorctl.model import Aggregate, Cloud
from flavorctl.plan.unfinished import Replacement, Unfinished

VERSION = 1


@dataclass(frozen=True, slots=True)
class _Content:
    auth_url: str
    region: str
    replacements: tuple[Replacement, ...]
    aggregates: tuple[Aggregate, ...] = ()
    """Those that are being replaced, with only their unmanaged metadata: the catalog has the rest."""


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flavorctl"


class Recovery:
    """One cloud's file. It exists only while a replace is unfinished."""

    def __init__(self, state_dir: Path | None, auth_url: str, region: str) -> None:
        self._auth_url, self._region = normal_url(auth_url), region
        digest = hashlib.sha256(f"{self._auth_url} {region}".encode(errors="replace")).hexdigest()[:12]
        label = re.sub(r"[^A-Za-z0-9]+", "-", region)[:40]
        self.path = (state_dir or default_state_dir()) / f"recovery-{label}-{digest}.json"
        self._writing = threading.Lock()

    def unfinished(self, cloud: Cloud) -> Unfinished:
        return Unfinished(self.entries(), self.aggregates())

    def entries(self) -> tuple[Replacement, ...]:
        return self._read().replacements

    def aggregates(self) -> tuple[Aggregate, ...]:
        return self._read().aggregates

    def _read(self) -> _Content:
        if not os.path.exists(self.path):
            return _Content(self._auth_url, self._region, ())
        try:
            return codec.load(self.path, "recovery", VERSION, _Content)
        except InputError as error:
            cure = (
                "it holds flavors that a replace had deleted: rebuild them from the apply's log, then remove the file"
            )
            raise InputError(error.message, cure) from error

    def remember(self, replacement: Replacement) -> None:
        self._rewrite({replacement.new.name}, replacement)

    def forget(self, *flavors: str) -> None:
        self._rewrite(set(flavors))

    def _rewrite(self, flavors: set[str], *added: Replacement) -> None:
        with self._writing:
            content = self._read()
            entries = (*(entry for entry in content.replacements if entry.new.name not in flavors), *added)
            self._write(replace(content, replacements=entries))

    def remember_aggregate(self, aggregate: Aggregate) -> None:
        self._rewrite_aggregates({aggregate.name}, aggregate)

    def forget_aggregates(self, *names: str) -> None:
        self._rewrite_aggregates(set(names))

    def _rewrite_aggregates(self, names: set[str], *added: Aggregate) -> None:
        with self._writing:
            content = self._read()
            self._write(replace(content, aggregates=(*(a for a in content.aggregates if a.name not in names), *added)))

    def _write(self, content: _Content) -> None:
        if content.replacements or content.aggregates:
            write_durably(self.path, codec.dump("recovery", VERSION, content).encode())
        else:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep out a second apply to this cloud that shares the state folder. The lock ends with the process."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = self.path.with_suffix(".lock").open("a")
        except OSError as error:
            cure = "name a folder that can be written with --state-dir"
            raise InputError(f"cannot use the state folder {self.path.parent}: {error.strerror}", cure) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RefusedError("another apply to this cloud is running", "wait for it, then apply again") from None
            yield
