"""Keep the guessed node classes that generate only keys which the cloud has, and record those keys."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from flavorctl.catalog.editing import document
from flavorctl.hostlist import compress_hosts
from flavorctl.importers.adopt.node_classes import ClassesByFlavor, ClassGuess
from flavorctl.importers.naming import can_list_hosts
from flavorctl.importers.read_back import ROOT_FILE, read_back
from flavorctl.model import Cloud
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key


@dataclass(frozen=True, slots=True)
class ConfirmedClasses:
    guesses: Mapping[str, ClassGuess]
    of_flavor: ClassesByFlavor
    specs: Mapping[str, Mapping[str, str]]
    """The extra specs that the classes generate for each flavor."""
    metadata: Mapping[str, Mapping[str, str]]
    """The metadata that each class generates for its aggregate, without the keys that reserve it for projects."""
    traits: frozenset[str]
    """The traits that the classes put on hosts."""


class _FlavorKind(NamedTuple):
    """Classes generate the same specs for all flavors of one kind, so one sample of each kind is enough."""

    classes: tuple[str, ...]
    has_group_policy: bool


def confirm_classes(
    cloud: Cloud, guesses: Mapping[str, ClassGuess], of_flavor: ClassesByFlavor, cloud_section: Mapping[str, Any]
) -> ConfirmedClasses:
    """Take flavors out of classes, and weaken exclusive classes, until the cloud has every generated key."""
    while True:
        of_flavor = {flavor: names for flavor, names in of_flavor.items() if guesses.keys() >= set(names)}
        classes = _generate_keys(cloud, guesses, of_flavor, cloud_section)
        if misfits := _flavors_that_do_not_fit(cloud, classes):
            of_flavor = {flavor: names for flavor, names in of_flavor.items() if flavor not in misfits}
        elif not_exclusive := _not_exclusive(cloud, classes):
            guesses = {name: _weakened(guess) if name in not_exclusive else guess for name, guess in guesses.items()}
        else:
            return classes


def _weakened(guess: ClassGuess) -> ClassGuess:
    """Return the next best guess for an exclusive class that some flavor does not exclude."""
    return replace(guess, forbid=False) if guess.isolated and guess.forbid else replace(guess, exclusive=False)


def _generate_keys(
    cloud: Cloud, guesses: Mapping[str, ClassGuess], of_flavor: ClassesByFlavor, cloud_section: Mapping[str, Any]
) -> ConfirmedClasses:
    """Load a catalog of these classes and some sample flavors, to see which keys it generates."""
    kinds = {
        name: _FlavorKind(of_flavor.get(name, ()), "group_policy" in flavor.extra_specs)
        for name, flavor in cloud.flavors.items()
    }
    samples = {kind: f"sample{number}" for number, kind in enumerate(set(kinds.values()))}
    flavors = {
        name: {"vcpus": 1, "ram": 1, "extra_specs": {"group_policy": "none"} if kind.has_group_policy else {}}
        | ({"node_class": kind.classes} if kind.classes else {})
        for kind, name in samples.items()
    }
    node_classes = {name: guess.catalog_fields() | _hosts_field(guess) for name, guess in guesses.items()}
    sections = {"version": 1, "cloud": cloud_section, "node_classes": node_classes, "flavors": flavors}
    catalog = read_back({ROOT_FILE: document(sections)})
    generated = {
        kind: {key: value for key, value in catalog.flavors[name].flavor.extra_specs.items() if key != "group_policy"}
        for kind, name in samples.items()
    }
    specs = {name: generated[kind] for name, kind in kinds.items()}
    metadata = {name: aggregate.metadata for name, aggregate in catalog.aggregates.items()}
    return ConfirmedClasses(guesses, of_flavor, specs, metadata, frozenset(catalog.host_traits))


def _hosts_field(guess: ClassGuess) -> dict[str, list[str]]:
    """The hosts matter because a class's flavors forbid the trait of an isolated class that shares a host with it."""
    hosts = guess.aggregate.hosts
    return {"hosts": compress_hosts(hosts)} if can_list_hosts(hosts) else {}


def _missing_specs(cloud: Cloud, classes: ConfirmedClasses, flavor: str) -> dict[str, str]:
    """Return the generated specs that the flavor does not have in the cloud."""
    actual = cloud.flavors[flavor].extra_specs
    return {key: value for key, value in classes.specs[flavor].items() if actual.get(key) != value}


def _flavors_that_do_not_fit(cloud: Cloud, classes: ConfirmedClasses) -> set[str]:
    """Return the flavors that lack a spec that targets their class, or that would add metadata to its aggregate."""
    gaining_metadata = {
        name
        for name, guess in classes.guesses.items()
        if classes.metadata[guess.aggregate.name].keys() - guess.aggregate.metadata.keys()
    }
    return {
        flavor
        for flavor, names in classes.of_flavor.items()
        if any(value != "forbidden" for value in _missing_specs(cloud, classes, flavor).values())
        or ("group_policy" in cloud.flavors[flavor].extra_specs and not gaining_metadata.isdisjoint(names))
    }


def _not_exclusive(cloud: Cloud, classes: ConfirmedClasses) -> set[str]:
    """Return the classes that were guessed to be exclusive, but that some flavor does not exclude."""
    missing = {key for name in cloud.flavors for key in _missing_specs(cloud, classes, name)}
    return {
        name
        for name, guess in classes.guesses.items()
        if guess.exclusive
        and (
            (guess.trait and trait_key(guess.trait) in missing)
            or (guess.by_aggregate and AGGREGATE_SPEC_PREFIX + guess.key in missing)
        )
    }
