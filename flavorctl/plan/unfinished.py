"""Replaces that an earlier apply began and did not end, and how a plan takes them in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import listing
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.plan.state import needs_replacing


@dataclass(frozen=True, slots=True)
class Replacement:
    """What it takes to finish or undo the replace of a flavor, saved before the old one is deleted."""

    old: Flavor
    new: Flavor


class Unfinished(NamedTuple):
    flavors: Sequence[Replacement] = ()
    aggregates: Sequence[Aggregate] = ()


class Resumed(NamedTuple):
    cloud: Cloud
    """The cloud as if the replaces had ended."""
    flavors: frozenset[str]
    notes: tuple[str, ...]


def resume(catalog: Catalog, existing: Cloud, unfinished: Unfinished | None) -> Resumed:
    unfinished = unfinished or Unfinished()
    flavors = [entry for entry in unfinished.flavors if is_unfinished(entry, existing)]
    aggregates = [aggregate for aggregate in unfinished.aggregates if aggregate.name in catalog.aggregates]
    return Resumed(
        _with_metadata(as_if_finished(existing, flavors), aggregates),
        frozenset(entry.new.name for entry in flavors),
        tuple(_overtaken(unfinished.flavors, existing)),
    )


def is_unfinished(entry: Replacement, existing: Cloud) -> bool:
    """Whether the old flavor is gone, and the new one is missing or may be incomplete."""
    flavor = existing.flavors.get(entry.new.name)
    return flavor is None or not needs_replacing(flavor, entry.new) or _is_half_restored(entry, existing)


def _is_half_restored(entry: Replacement, existing: Cloud) -> bool:
    flavor = existing.flavors[entry.new.name]
    return not needs_replacing(flavor, entry.old) and not flavor.extra_specs and bool(entry.old.extra_specs)


def _overtaken(entries: Sequence[Replacement], existing: Cloud) -> Iterator[str]:
    """An apply that had no recovery file has made the flavor anew. The entry is dropped, so say what it held."""
    for entry in entries:
        flavor = existing.flavors.get(entry.new.name)
        if flavor and flavor.id not in (entry.old.id, entry.new.id):
            lacking = listing(entry.new.extra_specs.keys() - flavor.extra_specs.keys())
            yield (
                f"a replace of {flavor.name} was cut short, and something else has made it since: "
                f"its id was to be {entry.new.id}" + (f", and it lacks {lacking}" if lacking else "")
            )


def _with_metadata(existing: Cloud, unfinished: Sequence[Aggregate]) -> Cloud:
    """The cloud with the unmanaged keys of replaced aggregates. One that has its zone has not been deleted yet."""
    aggregates = dict(existing.aggregates)
    for saved in unfinished:
        live = aggregates.get(saved.name, saved)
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
