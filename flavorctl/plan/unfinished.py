"""Replaces that an earlier apply began and did not end, and how a new plan finishes them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import Prune, is_aggregate_pruned, is_flavor_pruned
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.phrases import listing
from flavorctl.plan.state import needs_replacing


@dataclass(frozen=True, slots=True)
class Replacement:
    """The two definitions that can finish or undo a flavor's replace. They are saved before the old one is deleted."""

    old: Flavor
    new: Flavor


class Unfinished(NamedTuple):
    """The replaces that earlier applies recorded and did not end."""

    flavors: Sequence[Replacement] = ()
    aggregates: Sequence[Aggregate] = ()
    """Each holds only its unmanaged metadata. The catalog has the rest."""
    flavors_in_file: Sequence[Replacement] = ()
    """These come from a recovery file. Other machines cannot see it, so one may have pruned the flavor since."""
    file: str = ""


class Resumed(NamedTuple):
    cloud: Cloud
    """The cloud as if the replaces had ended."""
    flavors: frozenset[str]
    """The flavors whose replace the plan finishes."""
    notes: tuple[str, ...]
    settled: Mapping[str, tuple[str, ...]]
    """The "flavors" and "aggregates" whose replace the plan finishes or prunes, so that apply can drop their record."""


def resume(catalog: Catalog, existing: Cloud, unfinished: Unfinished | None, prune: Prune = False) -> Resumed:
    """A flavor that the catalog no longer names ends as it would have without the fault: it stays, unless pruned."""
    unfinished = unfinished or Unfinished()
    entries = {entry.new.name: entry for entry in unfinished.flavors_in_file if catalog.names_flavor(entry.new.name)}
    entries |= {entry.new.name: entry for entry in unfinished.flavors}
    notes = [
        f"{unfinished.file} holds a replace of {entry.new.name} (id {entry.new.id}), which is not acted on as the "
        "catalog does not name that flavor: name it to finish the replace, or remove the file"
        for entry in unfinished.flavors_in_file
        if entry.new.name not in entries
    ]
    notes += _notes_on_recreated_flavors(entries.values(), existing)
    owners = {flavor.id: flavor.name for flavor in existing.flavors.values()}
    owners |= {declared.flavor.id: name for name, declared in catalog.flavors.items()}
    flavors, pruned_flavors = [], []
    for name, entry in entries.items():
        if not is_unfinished(entry, existing):
            continue
        if name in existing.flavors or name in catalog.flavors:
            flavors.append(entry)
        elif is_flavor_pruned(catalog, entry.new, prune):
            pruned_flavors.append(name)
            notes.append(f"a replace of flavor {name} was cut short; it is pruned, and so is not rebuilt")
        elif entry.new.id in owners:
            notes.append(
                f"a replace of flavor {name} was cut short, and its id now belongs to {owners[entry.new.id]}: "
                "name it in the catalog with another id, or give it up with --prune"
            )
        else:
            flavors.append(entry)
    aggregates, pruned_aggregates = [], []
    for saved in unfinished.aggregates:
        if saved.name in catalog.aggregates:
            aggregates.append(saved)
        elif is_aggregate_pruned(catalog, saved, prune):
            pruned_aggregates.append(saved.name)
        else:
            notes.append(
                f"a replace of aggregate {saved.name} was cut short, and this catalog does not name it: "
                "apply one that does, or give it up with --prune"
            )
    flavor_names = frozenset(entry.new.name for entry in flavors)
    aggregate_names = frozenset(saved.name for saved in aggregates)
    settled = {"flavors": flavor_names.union(pruned_flavors), "aggregates": aggregate_names.union(pruned_aggregates)}
    return Resumed(
        with_saved_aggregates(as_if_finished(existing, flavors), aggregates),
        flavor_names,
        tuple(notes),
        {kind: tuple(sorted(names)) for kind, names in settled.items() if names},
    )


def resume_named(
    flavor_names: Collection[str], aggregate_names: Collection[str], existing: Cloud, unfinished: Unfinished | None
) -> Resumed:
    """Take up the replaces of these objects alone. Any others are kept for a later apply."""
    unfinished = unfinished or Unfinished()
    entries = {entry.new.name: entry for entry in (*unfinished.flavors_in_file, *unfinished.flavors)}
    flavors = {
        name: entry for name, entry in entries.items() if name in flavor_names and is_unfinished(entry, existing)
    }
    aggregates = {saved.name: saved for saved in unfinished.aggregates if saved.name in aggregate_names}
    cloud = with_saved_aggregates(as_if_finished(existing, list(flavors.values())), list(aggregates.values()))
    settled = {"flavors": tuple(sorted(flavors)), "aggregates": tuple(sorted(aggregates))}
    return Resumed(cloud, frozenset(), (), {kind: names for kind, names in settled.items() if names})


def is_unfinished(entry: Replacement, existing: Cloud) -> bool:
    """Whether the old flavor is gone, and the new one is missing or may be incomplete."""
    flavor = existing.flavors.get(entry.new.name)
    return flavor is None or not needs_replacing(flavor, entry.new) or _is_half_restored(entry, existing)


def is_incomplete(entry: Replacement, existing: Cloud) -> bool:
    """Whether the entry holds something that the cloud lacks: the flavor, or some of its specs or grants."""
    flavor = existing.flavors.get(entry.new.name)
    if flavor is None:
        return True
    lacking = entry.new.extra_specs.keys() - flavor.extra_specs.keys() or entry.new.projects - flavor.projects
    return bool(lacking) and is_unfinished(entry, existing)


def _is_half_restored(entry: Replacement, existing: Cloud) -> bool:
    flavor = existing.flavors[entry.new.name]
    return not needs_replacing(flavor, entry.old) and not flavor.extra_specs and bool(entry.old.extra_specs)


def _notes_on_recreated_flavors(entries: Iterable[Replacement], existing: Cloud) -> Iterator[str]:
    """If another tool has created the flavor since, its entry is dropped. A note then says what the entry held."""
    for entry in entries:
        flavor = existing.flavors.get(entry.new.name)
        if flavor and flavor.id not in (entry.old.id, entry.new.id):
            lacking = listing(entry.new.extra_specs.keys() - flavor.extra_specs.keys())
            yield (
                f"a replace of {flavor.name} was cut short, and something else has made it since: "
                f"its id was to be {entry.new.id}" + (f", and it lacks {lacking}" if lacking else "")
            )


def with_saved_aggregates(existing: Cloud, unfinished: Sequence[Aggregate]) -> Cloud:
    """Restore the unmanaged keys of replaced aggregates. An aggregate that still has its zone was never deleted."""
    aggregates = dict(existing.aggregates)
    for saved in unfinished:
        live = aggregates.get(saved.name, Aggregate(saved.name))
        if not live.availability_zone:
            aggregates[live.name] = replace(live, metadata={**saved.metadata, **live.metadata})
    return replace(existing, aggregates=aggregates)


def as_if_finished(existing: Cloud, unfinished: Sequence[Replacement]) -> Cloud:
    """The cloud as if those replaces had ended, so that ids, grants and unmanaged keys are carried over from them."""
    flavors = dict(existing.flavors)
    for entry in unfinished:
        live = flavors.get(entry.new.name, entry.new)
        specs = {**entry.new.extra_specs, **live.extra_specs}
        flavors[live.name] = replace(live, extra_specs=specs, projects=live.projects | entry.new.projects)
    return replace(existing, flavors=flavors)
