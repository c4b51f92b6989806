"""Guess which of a cloud's aggregates are node classes, and which flavors belong to them.

These are only guesses: compiled.py keeps those that compile back to what the cloud has.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.pinning import (
    AGGREGATE_SPEC,
    TENANT_KEY,
    TRAIT_PREFIX,
    class_trait,
    given_traits,
    tenant_metadata,
)
from flavorctl.importers.hardware import bare_metal_class
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.names import custom_name
from flavorctl.nova.settings.scheduler import SchedulerConfig

DEFAULT_KEY = "node_class"
CUSTOM_TRAIT = re.compile("CUSTOM_[A-Z0-9_]{1,248}")
_TRAIT_KEY = re.compile(f"trait:({CUSTOM_TRAIT.pattern})")


@dataclass(frozen=True, slots=True)
class Guess:
    name: str
    aggregate: Aggregate
    key: str
    value: str
    trait: str | None = None
    """Given where it is pinned by trait."""
    by_aggregate: bool = False
    resource_class: str | None = None
    exclusive: bool = False
    isolate: bool = True
    isolated: bool = False
    """Its aggregate is isolated, so it is exclusive even if some flavor does not forbid its trait."""
    forbid: bool = True
    projects: frozenset[str] = frozenset()

    @property
    def pinning(self) -> str | None:
        if self.by_aggregate:
            return "both" if self.trait else "aggregate"
        return "traits" if self.trait else None

    def settings(self, default_pinning: str | None = None) -> dict[str, Any]:
        """Its fields in a catalog, less hosts, metadata and projects, and less those at their defaults."""
        fields = {
            "resource_class": (self.resource_class and _as_in_ironic(self.resource_class), None),
            "exclusive": (self.exclusive, False),
            "isolate": (self.isolate or not self.exclusive, True),
            "forbid": (self.forbid or not self.exclusive, True),
            "pinning": (self.pinning, None if self.resource_class else default_pinning),
            "aggregate": (self.aggregate.name, self.name),
            "key": (self.key, DEFAULT_KEY),
            "value": (self.value, self.name),
            "trait": (self.trait or class_trait(self.name), class_trait(self.name)),
        }
        return {name: value for name, (value, default) in fields.items() if value != default}


Members = dict[str, tuple[str, ...]]
"""The classes of each flavor that has any."""


def _as_in_ironic(resource_class: str) -> str:
    return resource_class.removeprefix("CUSTOM_").lower()


def _alternatives(value: str) -> list[str]:
    return value.split()[1::2] if value.startswith("<or> ") else [value]


class _Evidence:
    """Who asks for what, and who offers it."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.nodes = cloud, nodes_by_host(cloud)
        self.asking: dict[tuple[str, str], set[str]] = {}
        for flavor in cloud.flavors.values():
            for key, value in flavor.extra_specs.items():
                for each in _alternatives(value):
                    self.asking.setdefault((key, each), set()).add(flavor.name)
        pairs = (pair for aggregate in cloud.aggregates.values() for pair in aggregate.metadata.items())
        self.marks = Counter((key, piece.strip()) for key, value in pairs for piece in value.split(","))
        self.carriers: dict[str, set[str]] = {}
        self.machines: dict[str, set[str]] = {}
        not_ours = {trait for aggregate in cloud.aggregates.values() for trait in given_traits(aggregate.metadata)}
        for node in cloud.nodes:
            for trait in node.root.traits:
                self.carriers.setdefault(trait, set()).add(node.host)
            if resource_class := bare_metal_class(node):
                self.machines.setdefault(resource_class, set()).add(node.host)
                not_ours |= node.root.traits  # Ironic sets these
            not_ours.update(*(child.traits for child in node.children))
        self.marking: dict[frozenset[str], list[str]] = {}
        for trait, hosts in sorted(self.carriers.items()):
            if trait not in not_ours and CUSTOM_TRAIT.fullmatch(trait):
                self.marking.setdefault(frozenset(hosts), []).append(trait)

    def flavors(self, key: str, value: str) -> set[str]:
        return self.asking.get((key, value), set())

    def marker(self, aggregate: Aggregate) -> tuple[str, str] | None:
        """The metadata that tells this aggregate from all others."""

        def merit(pair: tuple[str, str]) -> tuple[int, bool, bool]:
            key, value = pair
            return len(self.flavors(AGGREGATE_SPEC + key, value)), key.endswith(DEFAULT_KEY), ":" not in key

        own = [pair for pair in sorted(aggregate.metadata.items()) if self.marks[pair] == 1]
        sites = [
            pair for pair in own if merit(pair)[0] or not (lookup(pair[0], "aggregate") or pair[0] == "group_policy")
        ]
        sites += [pair for pair in own if pair[0].endswith(DEFAULT_KEY)]
        isolating = [pair for pair in own if _TRAIT_KEY.fullmatch(pair[0]) and pair[1] == "required"]
        return max(sites or isolating, key=merit, default=None)

    def trait(self, aggregate: Aggregate, value: str) -> str | None:
        """A custom trait that its hosts have, and no others, and that serves to pin flavors."""
        named = [match[1] for key in sorted(aggregate.metadata) if (match := _TRAIT_KEY.fullmatch(key))]
        generated = [class_trait(aggregate.name), class_trait(value)]
        generated += [] if self.cloud.flavors else [custom_name(value)]  # with no flavor to ask for it, its name tells
        if not self.nodes and not self.cloud.auth_url:
            return None  # a class would put its trait on hosts and take it off others, of which a file tells nothing
        if hosts := frozenset(aggregate.hosts & self.nodes.keys()):
            traits = self.marking.get(hosts, [])
        else:  # with no host to look at, only names can tell
            known = self.cloud.traits
            traits = [t for t in (*generated, *named) if t not in self.carriers and (known is None or t in known)]

        def merit(trait: str) -> tuple[bool, bool, int]:
            uses = sum(len(self.flavors(f"trait:{trait}", value)) for value in ("required", "forbidden"))
            return trait in generated and bool(uses or hosts or self.cloud.traits), trait in named, uses

        return max((trait for trait in traits if any(merit(trait))), key=merit, default=None)

    def resource_class(self, aggregate: Aggregate, key: str, value: str) -> str | None:
        """Of the kinds of machine that its Ironic services manage, the one that it stands for."""
        offered = [name for name, hosts in self.machines.items() if hosts <= aggregate.hosts]
        offered = [name for name in offered if custom_name(_as_in_ironic(name)) == name]
        pinned = self.flavors(AGGREGATE_SPEC + key, value)
        words = [custom_name(text).removeprefix("CUSTOM") for text in (aggregate.name, value)]
        choices = (
            [name for name in offered if pinned & self.flavors(f"resources:{name}", "1")],
            [name for name in offered if name.endswith(tuple(words))],
            offered,
        )
        return next((names[0] for names in choices if len(names) == 1), None)


def _guess(aggregate: Aggregate, evidence: _Evidence) -> tuple[Guess, int] | None:
    """With the number of flavors that bear it out."""
    if (marker := evidence.marker(aggregate)) is None:
        return None
    guess = Guess(aggregate.name, aggregate, *marker)
    matching = evidence.flavors(AGGREGATE_SPEC + guess.key, guess.value)
    if resource_class := evidence.resource_class(aggregate, *marker):
        asking = evidence.flavors(f"resources:{resource_class}", "1")
        guess = replace(guess, resource_class=resource_class, by_aggregate=bool(asking & matching))
        return (guess, len(asking)) if asking or guess.key == DEFAULT_KEY else None
    trait = evidence.trait(aggregate, guess.value)
    requiring = evidence.flavors(f"trait:{trait}", "required")
    if trait and matching and requiring <= matching and (requiring or trait.startswith(TRAIT_PREFIX)):
        return replace(guess, trait=trait, by_aggregate=True), len(matching)
    if trait and len(requiring) >= len(matching):
        return replace(guess, trait=trait), len(requiring)
    shunned = evidence.flavors(AGGREGATE_SPEC + guess.key, f"s!= {guess.value}")
    return (replace(guess, by_aggregate=True), len(matching)) if matching or shunned or _is_marked(guess) else None


def _is_marked(guess: Guess) -> bool:
    return guess.key.endswith(DEFAULT_KEY)


def guess_classes(cloud: Cloud, scheduler: SchedulerConfig) -> tuple[dict[str, Guess], Members]:
    evidence = _Evidence(cloud)
    found = [entry for aggregate in cloud.aggregates.values() if (entry := _guess(aggregate, evidence))]
    if not scheduler.declared:
        # A class that pins flavors by aggregate alone promises what only a filter can keep. Raw specs promise nothing.
        matched = {key for key, _ in evidence.asking}
        found = [(g, n) for g, n in found if g.trait or g.resource_class or AGGREGATE_SPEC + g.key not in matched]
    found.sort(key=lambda entry: (not _is_marked(entry[0]), bool(entry[0].aggregate.availability_zone), -entry[1]))
    classes: dict[str, Guess] = {}
    hosts: set[str] = set()
    claimed: set[str] = set()
    for guess, _ in found:
        claim = guess.trait or guess.resource_class
        # A class is a kind of host. Aggregates that cut across classes, such as racks, are not.
        crossing = hosts & guess.aggregate.hosts and not (_is_marked(guess) or guess.resource_class)
        if not crossing and claim not in claimed:
            name = _name(guess, cloud.aggregates.keys() | classes.keys())
            classes[name] = replace(guess, name=name, projects=_pinned(guess.aggregate, cloud, scheduler))
            hosts |= guess.aggregate.hosts
            claimed |= {claim} if claim else set()
    members = _members(classes, evidence)
    classes = {name: _closed(guess, members, evidence, scheduler) for name, guess in classes.items()}
    exclusive = {name for name, guess in classes.items() if guess.exclusive}
    return classes, {name: own for name, own in members.items() if len(own) == 1 or exclusive.isdisjoint(own)}


def _name(guess: Guess, taken: set[str]) -> str:
    """The name that needs the fewest overrides."""
    own = guess.aggregate.name
    if not guess.trait:
        return guess.value if _is_marked(guess) and guess.value and guess.value not in taken else own
    names = (own, guess.value, guess.trait.removeprefix(TRAIT_PREFIX).lower())
    return next((n for n in names if class_trait(n) == guess.trait and (n == own or n not in taken)), own)


def _pinned(aggregate: Aggregate, cloud: Cloud, scheduler: SchedulerConfig) -> frozenset[str]:
    keys = {key: value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY)}
    ids = frozenset(project for value in keys.values() for project in value.split(","))
    known = all(ids) and (not cloud.projects or ids <= cloud.projects.keys())
    return ids if known and scheduler.declared and tenant_metadata(ids, scheduler) == keys else frozenset()


def _members(classes: Mapping[str, Guess], evidence: _Evidence) -> Members:
    single: dict[tuple[str, str], str] = {}
    for guess in classes.values():
        if guess.resource_class:
            single[f"resources:{guess.resource_class}", "1"] = guess.name
        elif guess.trait:
            single[f"trait:{guess.trait}", "required"] = guess.name
        else:
            single[AGGREGATE_SPEC + guess.key, guess.value] = guess.name
    listable = [guess for guess in classes.values() if not guess.resource_class]
    by_mark = {(AGGREGATE_SPEC + guess.key, guess.value): guess.name for guess in listable}
    by_word = {class_trait(guess.name).removeprefix(TRAIT_PREFIX): guess.name for guess in listable}

    def lists(flavor: Flavor) -> Iterator[list[str | None]]:
        for key, value in flavor.extra_specs.items():
            trait = key.removeprefix("trait:")
            if trait.startswith(TRAIT_PREFIX) and "_OR_" in trait and value == "required":
                names = [by_word.get(word) for word in trait.removeprefix(TRAIT_PREFIX).split("_OR_")]
                hosts = {host for name in names if name for host in classes[name].aggregate.hosts}
                if evidence.carriers.get(trait, set()) == hosts & evidence.nodes.keys():
                    yield names
            elif key.startswith(AGGREGATE_SPEC) and value.startswith("<or> "):
                yield [by_mark.get((key, each)) for each in _alternatives(value)]

    members = {}
    for flavor in evidence.cloud.flavors.values():
        own: list[list[str | None]] = [[single[pair]] for pair in flavor.extra_specs.items() if pair in single]
        if chosen := next((names for names in (*own, *lists(flavor)) if names and None not in names), None):
            members[flavor.name] = tuple(sorted(set(map(str, chosen))))
    return members


def _closed(guess: Guess, members: Members, evidence: _Evidence, scheduler: SchedulerConfig) -> Guess:
    """Exclusive where something shows that it is meant to be: being unreachable by chance is not enough."""
    if not guess.trait:
        shunning = evidence.flavors(AGGREGATE_SPEC + guess.key, f"s!= {guess.value}")
        return replace(guess, exclusive=guess.by_aggregate and bool(shunning - members.keys()))
    can_isolate = scheduler.enable_isolated_aggregate_filtering
    if can_isolate and guess.aggregate.metadata.get(f"trait:{guess.trait}") == "required":
        return replace(guess, exclusive=True, isolated=True)
    forbidding = evidence.flavors(f"trait:{guess.trait}", "forbidden")
    others = sum(guess.name not in members.get(name, ()) for name in evidence.cloud.flavors)
    return replace(guess, exclusive=0 < len(forbidding) == others, isolate=not can_isolate)
