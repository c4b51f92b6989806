"""Find the replaces that have not ended: in the cloud's recovery records, and in an earlier release's recovery file."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flavorctl.apply.recovery_records import from_parts
from flavorctl.catalog.declared import matches_any
from flavorctl.catalog.expected_cloud import normalized_url
from flavorctl.errors import InputError, RefusedError
from flavorctl.model import Aggregate, Cloud
from flavorctl.phrases import listing
from flavorctl.plan.changes import AggregateChange, FlavorChange
from flavorctl.plan.unfinished import Replacement, Unfinished, is_incomplete, is_unfinished
from flavorctl.plan.values import Plan
from flavorctl.stored import load

_FILE_VERSION = 1


@dataclass(frozen=True, slots=True)
class _RecoveryFile:
    replacements: tuple[Replacement, ...]
    aggregates: tuple[Aggregate, ...] = ()


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "flavorctl"


def cloud_label(auth_url: str, region: str) -> str:
    """The part of a file's name in the state folder that tells which cloud and region the file is for."""
    digest = hashlib.sha256(f"{normalized_url(auth_url)} {region}".encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', region)[:40]}-{digest}"


def recorded_replaces(cloud: Cloud) -> Unfinished:
    """The unfinished replaces in the cloud's recovery records. If two have the same name, the later one counts."""
    records = [stored.record for stored in from_parts(cloud.recovery_records)]
    flavors = {entry.new.name: entry for record in records for entry in record.replacements}
    aggregates = {saved.name: saved for record in records for saved in record.aggregates}
    return Unfinished(tuple(flavors.values()), tuple(aggregates.values()))


class Recovery:
    """Combines the cloud's recovery records with the recovery file that releases up to 0.1.0 kept on this machine."""

    def __init__(self, state_dir: Path | None, auth_url: str, region: str) -> None:
        self.path = (state_dir or default_state_dir()) / f"recovery-{cloud_label(auth_url, region)}.json"

    def unfinished(self, cloud: Cloud) -> Unfinished:
        file, recorded = self._read_file(), recorded_replaces(cloud)
        aggregates = {saved.name: saved for saved in (*file.aggregates, *recorded.aggregates)}
        return Unfinished(recorded.flavors, tuple(aggregates.values()), file.replacements, str(self.path))

    def remove_file_if_settled(self, plan: Plan, existing: Cloud) -> None:
        """Call this after a plan has succeeded. The file stays while it holds something that the cloud lacks."""
        with suppress(OSError, InputError):
            file, settled = self._read_file(), plan.settled_replaces
            flavors = {entry.new.name for entry in file.replacements if is_incomplete(entry, existing)}
            flavors -= plan.touched("flavor").union(settled.get("flavors", ()))
            aggregates = {saved.name for saved in file.aggregates}
            aggregates -= plan.touched("aggregate").union(settled.get("aggregates", ()))
            if not (flavors or aggregates):
                self.path.unlink()

    def _read_file(self) -> _RecoveryFile:
        if not os.path.exists(self.path):
            return _RecoveryFile(())
        try:
            return load(self.path, "recovery", _FILE_VERSION, _RecoveryFile)
        except InputError as error:
            fix = "it holds flavors that a replace had deleted: rebuild them from the apply's log, then remove the file"
            raise InputError(error.message, fix) from error


def unfinished_flavors(unfinished: Unfinished, plan: Plan, cloud: Cloud) -> dict[str, Replacement]:
    """The unfinished replaces from the cloud's records, and from the file for the flavors that the plan changes."""
    changed = plan.touched("flavor")
    entries = {entry.new.name: entry for entry in unfinished.flavors_in_file if entry.new.name in changed}
    entries |= {entry.new.name: entry for entry in unfinished.flavors}
    return {name: entry for name, entry in entries.items() if is_unfinished(entry, cloud)}


def unmanaged_keys(plan: Plan, field: str, keys: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in keys.items() if matches_any(key, plan.unmanaged_keys.get(field, ()))}


def refuse_unless_finishing(plan: Plan, cloud: Cloud, unfinished: Unfinished) -> None:
    """Refuse a plan that was saved without knowing of a replace, if it would lose what only the record holds."""
    new_flavors = {change.name: change.after for change in plan.changes if isinstance(change, FlavorChange)}
    new_aggregates = {change.name: change.after for change in plan.changes if isinstance(change, AggregateChange)}
    incomplete = []
    for name, entry in unfinished_flavors(unfinished, plan, cloud).items():
        if flavor := new_flavors.get(name):
            lost_keys = unmanaged_keys(plan, "extra_specs", entry.new.extra_specs).keys() - flavor.extra_specs.keys()
            live = cloud.flavors.get(name)
            lost_grants = entry.new.projects.difference(flavor.projects, live.projects if live else ())
            if not flavor.id or lost_keys or (lost_grants and name not in plan.settled_replaces.get("flavors", ())):
                incomplete.append(f"flavor {name}")
    for saved in unfinished.aggregates:
        if aggregate := new_aggregates.get(saved.name):
            deleted = not cloud.aggregates.get(saved.name, saved).availability_zone
            lost_keys = unmanaged_keys(plan, "metadata", saved.metadata).keys() - aggregate.metadata.keys()
            if deleted and lost_keys:
                incomplete.append(f"aggregate {saved.name}")
    if incomplete:
        raise RefusedError(
            f"a replace of {listing(incomplete)} was cut short, and this plan was made without knowing of it",
            "make a new plan on the cloud itself, with the same --state-dir if you give one",
        )
