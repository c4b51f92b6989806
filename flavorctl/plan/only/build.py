"""Turn the names that `--only` was given into a narrowed catalog."""

import fnmatch
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import Prune, Removed, desired_cloud
from flavorctl.errors import InputError, RefusedError
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.declarations import declarations_of
from flavorctl.plan.diff import diff
from flavorctl.plan.only.assertions import assertions_that_wait, notes_on_waiting
from flavorctl.plan.only.narrowing import narrowed
from flavorctl.plan.only.needs import Dependencies, Named
from flavorctl.plan.only.openings import interim_openings
from flavorctl.plan.unfinished import Unfinished, resume
from flavorctl.spelling import did_you_mean, nearest


class SelectedPart(NamedTuple):
    """The first three fields are what to plan with."""

    catalog: Catalog
    prune: Removed
    unfinished: Unfinished
    """Only the replaces of the objects that are taken. The cloud keeps its record of the others."""
    taken: frozenset[Named]
    needs: Dependencies
    notes: tuple[str, ...]


def select(
    catalog: Catalog, existing: Cloud, patterns: Sequence[str], prune: Prune, unfinished: Unfinished
) -> SelectedPart:
    foreign_members = declarations_of(catalog).foreign_members
    full = desired_cloud(catalog, resume(catalog, existing, unfinished, prune).cloud, prune=prune)
    changes = diff(existing, full, foreign_members)
    needs = Dependencies(catalog, existing, full, changes)
    named = frozenset(each for pattern in patterns for each in _matching(pattern, needs))
    taken = needs.with_needed(named)
    while True:
        part, pruned = narrowed(needs, taken)
        own_replaces = _replaces_of(taken, unfinished)
        partial = desired_cloud(part, resume(part, existing, own_replaces, pruned).cloud, prune=pruned)
        changed = {Named(change.kind, change.name) for change in diff(existing, partial, foreign_members)}
        # A flavor that a replace has left incomplete cannot be changed in part.
        more = changed.intersection(Named("flavor", entry.new.name) for entry in unfinished.flavors) - taken
        more = more or _closing_interim_openings(needs, partial, taken)
        if not more:
            break
        taken = needs.with_needed(taken | more)
    left = len(diff(partial, full, foreign_members))
    waiting = assertions_that_wait(part, existing, partial, catalog, full)
    part = replace(part, assertions=tuple(each for each in part.assertions if each not in waiting))
    notes = (*_notes(changed - named, taken, left), *notes_on_waiting(waiting))
    return SelectedPart(part, pruned, own_replaces, taken, needs, notes)


def _matching(pattern: str, needs: Dependencies) -> list[Named]:
    """A name that exists as it is typed is no glob, whatever characters it has."""
    catalog, existing, full = needs.catalog, needs.existing, needs.desired
    flavors = catalog.flavors.keys() | catalog.new_names.keys() | (existing.flavors.keys() - full.flavors.keys())
    aggregates = catalog.aggregates.keys() | (existing.aggregates.keys() - full.aggregates.keys())
    choices = [
        *((name, Named("flavor", name)) for name in flavors),
        *((name, Named("aggregate", name)) for name in aggregates),
        *((name, Named("aggregate", each.aggregate)) for name, each in catalog.node_classes.items()),
    ]
    exact = [named for name, named in choices if name == pattern]
    if found := exact or [named for name, named in choices if fnmatch.fnmatchcase(name, pattern)]:
        return found
    message = f"--only {pattern} matches no flavor, node class or aggregate of {catalog.root}"
    if any(fnmatch.fnmatchcase(name, pattern) for name in (*existing.flavors, *existing.aggregates)):
        raise InputError(message, "only the cloud has it: to delete it, add --prune, and do not list it as unmanaged")
    names = {name for name, _ in choices}
    if any(name.startswith(f"{pattern}.") for name in names):
        raise InputError(message, f"for all sizes of a family, write '{pattern}.*'")
    near = nearest(pattern, names, 0.6)
    raise InputError(
        message, did_you_mean(near, f"name one of {listing(names, 8)}" if names else "the catalog is empty")
    )


def _replaces_of(taken: Collection[Named], unfinished: Unfinished) -> Unfinished:
    return Unfinished(
        [entry for entry in unfinished.flavors if Named("flavor", entry.new.name) in taken],
        [saved for saved in unfinished.aggregates if Named("aggregate", saved.name) in taken],
        [entry for entry in unfinished.flavors_in_file if Named("flavor", entry.new.name) in taken],
        unfinished.file,
    )


def _closing_interim_openings(needs: Dependencies, partial: Cloud, taken: frozenset[Named]) -> set[Named]:
    """Return further objects to take: the flavors that would get in, or else the aggregates of the hosts."""
    openings = dict(interim_openings(needs.catalog, needs.existing, partial, needs.desired))
    if not openings:
        return set()
    left_out, hosts = needs.pending - taken, frozenset[str]().union(*openings.values())
    holders = (
        Named("aggregate", name)
        for cloud in (needs.existing, needs.desired)
        for name, aggregate in cloud.aggregates.items()
        if not hosts.isdisjoint(aggregate.hosts)
    )
    if more := left_out.intersection(Named("flavor", name) for name in openings) or left_out.intersection(holders):
        return more
    name, hosts = next(iter(openings.items()))
    raise RefusedError(
        f"this part of the catalog would let flavor {name} onto the reserved {host_list(hosts)}, in a way that is "
        "closed both now and once the whole catalog is applied",
        "name what is to be pruned as well, or leave out --only",
    )


def _notes(unnamed: Collection[Named], taken: Collection[Named], left: int) -> Iterator[str]:
    if needed := [f"{kind} {name}" for kind, name in unnamed if (kind, name) in taken]:
        yield f"--only also takes what the named objects need: {listing(needed, 8)}"
    if in_part := [name for kind, name in unnamed if kind == "flavor" and (kind, name) not in taken]:
        yield f"--only changes just the specs that keep these flavors off a node class: {listing(in_part, 8)}"
    yield f"--only leaves out {count(left, 'change')}" if left else "--only leaves out no change"
