"""Keep the guessed node classes that compile back to what the cloud has, and learn which keys they generate."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.editing.yaml_text import document
from flavorctl.catalog.load import load_catalog
from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.catalog.recognition import MAX_FILE_BYTES
from flavorctl.errors import InputError
from flavorctl.files import MIB
from flavorctl.hostlist import compress_hosts
from flavorctl.importers.adopt.node_classes import Guess, Members
from flavorctl.importers.naming import can_list
from flavorctl.model import Cloud

ROOT = "catalog.yaml"

_Sort = tuple[tuple[str, ...], bool]
"""All that decides what classes generate for a flavor: its classes, and whether it has a group_policy."""


@dataclass(frozen=True, slots=True)
class Classes:
    guesses: Mapping[str, Guess]
    members: Members
    specs: Mapping[str, Mapping[str, str]]
    """What is generated for each flavor."""
    metadata: Mapping[str, Mapping[str, str]]
    """What is generated for each class's aggregate, pinned projects aside."""
    traits: frozenset[str]


def fits_in_a_file(text: str) -> bool:
    return len(text.encode()) <= MAX_FILE_BYTES


def load_texts(files: Mapping[str, str]) -> Catalog:
    """The catalog that these files would be, read as any other is."""
    for name, text in files.items():
        if not fits_in_a_file(text):
            message = f"{name} would be larger than the limit of {MAX_FILE_BYTES // MIB} MiB for a catalog's file"
            raise InputError(message, "look for a source with huge values, or import it in parts")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        catalog = load_catalog(Path(folder, ROOT))
    if catalog.findings:
        faults = (f"{found.message} (in: {found.location.source.strip()[:80]})" for found in catalog.findings[:5])
        raise InputError("\n".join(["this cannot be written as a catalog", *faults]), "correct it at its source")
    return catalog


def confirm(cloud: Cloud, guesses: Mapping[str, Guess], members: Members, settings: Mapping[str, Any]) -> Classes:
    """Withdraws guesses until every generated key is in the cloud. `settings` is the catalog's `cloud` section."""
    while True:
        members = {name: own for name, own in members.items() if guesses.keys() >= set(own)}
        classes = _compile(cloud, guesses, members, settings)
        if strays := _strays(cloud, classes):
            members = {name: own for name, own in members.items() if name not in strays}
        elif opened := _not_exclusive(cloud, classes):
            guesses = {name: _loosened(guess) if name in opened else guess for name, guess in guesses.items()}
        else:
            return classes


def _loosened(guess: Guess) -> Guess:
    """The next best guess at an exclusive class whose specs some flavor lacks."""
    return replace(guess, forbid=False) if guess.isolated and guess.forbid else replace(guess, exclusive=False)


def _compile(cloud: Cloud, guesses: Mapping[str, Guess], members: Members, settings: Mapping[str, Any]) -> Classes:
    sorts: dict[str, _Sort] = {
        name: (members.get(name, ()), "group_policy" in flavor.extra_specs) for name, flavor in cloud.flavors.items()
    }
    samples = {sort: f"sample{number}" for number, sort in enumerate(set(sorts.values()))}
    flavors = {
        name: {"vcpus": 1, "ram": 1, "extra_specs": {"group_policy": "none"} if grouped else {}}
        | ({"node_class": own} if own else {})
        for (own, grouped), name in samples.items()
    }
    node_classes = {name: guess.settings() | _hosts(guess) for name, guess in guesses.items()}
    sections = {"version": 1, "cloud": settings, "node_classes": node_classes, "flavors": flavors}
    catalog = load_texts({ROOT: document(sections)})
    generated = {
        sort: {key: value for key, value in catalog.flavors[name].flavor.extra_specs.items() if key != "group_policy"}
        for sort, name in samples.items()
    }
    specs = {name: generated[sort] for name, sort in sorts.items()}
    metadata = {name: aggregate.metadata for name, aggregate in catalog.aggregates.items()}
    return Classes(guesses, members, specs, metadata, frozenset(catalog.host_traits))


def _hosts(guess: Guess) -> dict[str, list[str]]:
    """They matter since the flavors of a class forbid the trait of an isolated class that shares a host with it."""
    hosts = guess.aggregate.hosts
    return {"hosts": compress_hosts(hosts)} if can_list(hosts) else {}


def _lacking(cloud: Cloud, classes: Classes, flavor: str) -> dict[str, str]:
    own = cloud.flavors[flavor].extra_specs
    return {key: value for key, value in classes.specs[flavor].items() if own.get(key) != value}


def _strays(cloud: Cloud, classes: Classes) -> set[str]:
    """The flavors that lack a pin of their class, or that would add metadata to it."""
    unready = {
        name
        for name, guess in classes.guesses.items()
        if classes.metadata[guess.aggregate.name].keys() - guess.aggregate.metadata.keys()
    }
    return {
        name
        for name, own in classes.members.items()
        if any(value != "forbidden" for value in _lacking(cloud, classes, name).values())
        or ("group_policy" in cloud.flavors[name].extra_specs and not unready.isdisjoint(own))
    }


def _not_exclusive(cloud: Cloud, classes: Classes) -> set[str]:
    """The exclusive classes that some flavor does not keep off."""
    keys = {key for name in cloud.flavors for key in _lacking(cloud, classes, name)}
    return {
        name
        for name, guess in classes.guesses.items()
        if guess.exclusive
        and (f"trait:{guess.trait}" in keys or (guess.by_aggregate and AGGREGATE_SPEC + guess.key in keys))
    }
