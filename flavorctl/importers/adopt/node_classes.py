"""Guess which of a cloud's aggregates are node classes, and which flavors belong to them.

These are only guesses. confirmation.py keeps those that generate what the cloud has.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.pinning import DEFAULT_CLASS_KEY, TRAIT_PREFIX, class_trait, given_traits, tenant_metadata
from flavorctl.importers.hardware import bare_metal_class
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, split_values, tenant_entries, trait_key, trait_of
from flavorctl.nova.names import custom_name
from flavorctl.nova.operators import alternatives, anything_but
from flavorctl.nova.settings.scheduler import SchedulerConfig

CUSTOM_TRAIT = re.compile("CUSTOM_[A-Z0-9_]{1,248}")

ClassesByFlavor = dict[str, tuple[str, ...]]
"""The names of each flavor's classes. A flavor that has none is left out."""


@dataclass(frozen=True, slots=True)
class ClassGuess:
    """Most fields mean what the fields of a catalog's node class mean."""

    name: str
    aggregate: Aggregate
    key: str
    value: str
    trait: str | None = None
    """Set if flavors target the class by a trait."""
    by_aggregate: bool = False
    """Flavors target the class by its aggregate's metadata."""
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

    @property
    def has_class_key(self) -> bool:
        """Whether the metadata key itself says that the aggregate is a node class."""
        return self.key.endswith(DEFAULT_CLASS_KEY)

    def catalog_fields(self, default_pinning: str | None = None) -> dict[str, Any]:
        """Return the fields that differ from their defaults, except for hosts, metadata and projects."""
        fields = {
            "resource_class": (self.resource_class and _ironic_spelling(self.resource_class), None),
            "exclusive": (self.exclusive, False),
            "isolate": (self.isolate or not self.exclusive, True),
            "forbid": (self.forbid or not self.exclusive, True),
            "pinning": (self.pinning, None if self.resource_class else default_pinning),
            "aggregate": (self.aggregate.name, self.name),
            "key": (self.key, DEFAULT_CLASS_KEY),
            "value": (self.value, self.name),
            "trait": (self.trait or class_trait(self.name), class_trait(self.name)),
        }
        return {name: value for name, (value, default) in fields.items() if value != default}


def _ironic_spelling(resource_class: str) -> str:
    return resource_class.removeprefix("CUSTOM_").lower()


def _custom_trait_of(key: str) -> str | None:
    trait = trait_of(key)
    return trait if trait and CUSTOM_TRAIT.fullmatch(trait) else None


class _Evidence:
    """Indexes the cloud by what its flavors request, and by what its aggregates and hosts offer."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.nodes = cloud, nodes_by_host(cloud)
        self.flavors_by_spec: dict[tuple[str, str], set[str]] = {}
        for flavor in cloud.flavors.values():
            for key, value in flavor.extra_specs.items():
                for each in alternatives(value) or [value]:
                    self.flavors_by_spec.setdefault((key, each), set()).add(flavor.name)
        pairs = (pair for aggregate in cloud.aggregates.values() for pair in aggregate.metadata.items())
        self.metadata_uses = Counter((key, part) for key, value in pairs for part in split_values(value))
        self.hosts_by_trait: dict[str, set[str]] = {}
        self.hosts_by_bare_metal_class: dict[str, set[str]] = {}
        not_class_traits = {trait for each in cloud.aggregates.values() for trait in given_traits(each.metadata)}
        for node in cloud.nodes:
            for trait in node.root.traits:
                self.hosts_by_trait.setdefault(trait, set()).add(node.host)
            if resource_class := bare_metal_class(node):
                self.hosts_by_bare_metal_class.setdefault(resource_class, set()).add(node.host)
                not_class_traits |= node.root.traits  # Ironic sets these
            not_class_traits.update(*(child.traits for child in node.children))
        self.traits_by_exact_hosts: dict[frozenset[str], list[str]] = {}
        for trait, hosts in sorted(self.hosts_by_trait.items()):
            if trait not in not_class_traits and CUSTOM_TRAIT.fullmatch(trait):
                self.traits_by_exact_hosts.setdefault(frozenset(hosts), []).append(trait)

    def flavors_with(self, key: str, value: str) -> set[str]:
        return self.flavors_by_spec.get((key, value), set())

    def flavors_matching(self, key: str, value: str) -> set[str]:
        """Return the flavors that request this value of a metadata key."""
        return self.flavors_with(AGGREGATE_SPEC_PREFIX + key, value)

    def flavors_naming(self, trait: str | None, value: str) -> set[str]:
        """Return the flavors for which the trait is "required" or "forbidden"."""
        return self.flavors_with(trait_key(trait), value) if trait else set()

    def identifying_metadata(self, aggregate: Aggregate) -> tuple[str, str] | None:
        """Return the key and value that best distinguish this aggregate from all others."""

        def rank(pair: tuple[str, str]) -> tuple[int, bool, bool]:
            key, value = pair
            return len(self.flavors_matching(key, value)), key.endswith(DEFAULT_CLASS_KEY), ":" not in key

        unique = [pair for pair in sorted(aggregate.metadata.items()) if self.metadata_uses[pair] == 1]
        # Nova's own keys count only if some flavor matches them.
        candidates = [
            (key, value)
            for key, value in unique
            if self.flavors_matching(key, value) or not (lookup(key, "aggregate") or key == "group_policy")
        ]
        candidates += [(key, value) for key, value in unique if key.endswith(DEFAULT_CLASS_KEY)]
        isolating = [(key, value) for key, value in unique if _custom_trait_of(key) and value == "required"]
        return max(candidates or isolating, key=rank, default=None)

    def identifying_trait(self, aggregate: Aggregate, value: str) -> str | None:
        """Return a custom trait that exactly the aggregate's hosts have, and by which flavors can target them."""
        if not self.nodes and not self.cloud.auth_url:
            return None  # a class would put its trait on hosts and take it off others, and a file shows no hosts
        in_metadata = [trait for key in sorted(aggregate.metadata) if (trait := _custom_trait_of(key))]
        by_name = [class_trait(aggregate.name), class_trait(value)]
        if not self.cloud.flavors:  # no flavor can request the trait, so its name is the only evidence
            by_name.append(custom_name(value))
        if hosts := frozenset(aggregate.hosts & self.nodes.keys()):
            traits = self.traits_by_exact_hosts.get(hosts, [])
        else:  # the aggregate has no host, so only names are evidence
            known = self.cloud.traits
            unused = (trait for trait in (*by_name, *in_metadata) if trait not in self.hosts_by_trait)
            traits = [trait for trait in unused if known is None or trait in known]

        def rank(trait: str) -> tuple[bool, bool, int]:
            uses = sum(len(self.flavors_naming(trait, value)) for value in ("required", "forbidden"))
            return trait in by_name and bool(uses or hosts or self.cloud.traits), trait in in_metadata, uses

        return max((trait for trait in traits if any(rank(trait))), key=rank, default=None)

    def resource_class(self, aggregate: Aggregate, key: str, value: str) -> str | None:
        """Choose the resource class that the aggregate stands for, among those that its Ironic services manage."""
        offered = [
            name
            for name, hosts in self.hosts_by_bare_metal_class.items()
            if hosts <= aggregate.hosts and custom_name(_ironic_spelling(name)) == name
        ]
        matching = self.flavors_matching(key, value)
        endings = tuple(custom_name(text).removeprefix("CUSTOM") for text in (aggregate.name, value))
        choices = (
            [name for name in offered if matching & self.flavors_with(f"resources:{name}", "1")],
            [name for name in offered if name.endswith(endings)],
            offered,
        )
        return next((names[0] for names in choices if len(names) == 1), None)


def guess_classes(cloud: Cloud, scheduler: SchedulerConfig) -> tuple[dict[str, ClassGuess], ClassesByFlavor]:
    evidence = _Evidence(cloud)
    classes: dict[str, ClassGuess] = {}
    taken_hosts: set[str] = set()
    taken_targets: set[str] = set()
    for guess in _ranked_guesses(evidence, scheduler):
        target = guess.trait or guess.resource_class
        # A class is a kind of host. An aggregate that cuts across classes, such as a rack, is not one.
        cuts_across = taken_hosts & guess.aggregate.hosts and not (guess.has_class_key or guess.resource_class)
        if not cuts_across and target not in taken_targets:
            name = _class_name(guess, cloud.aggregates.keys() | classes.keys())
            classes[name] = replace(guess, name=name, projects=_reserved_for(guess.aggregate, cloud, scheduler))
            taken_hosts |= guess.aggregate.hosts
            taken_targets |= {target} if target else set()
    of_flavor = _classes_by_flavor(classes, evidence)
    classes = {name: _with_exclusivity(guess, of_flavor, evidence, scheduler) for name, guess in classes.items()}
    exclusive = {name for name, guess in classes.items() if guess.exclusive}
    return classes, {
        flavor: names for flavor, names in of_flavor.items() if len(names) == 1 or exclusive.isdisjoint(names)
    }


def _ranked_guesses(evidence: _Evidence, scheduler: SchedulerConfig) -> list[ClassGuess]:
    """Return a guess for each aggregate that may be a class, the most likely first."""
    requested_keys = {key for key, _ in evidence.flavors_by_spec}
    ranked = []
    for guess, flavors in filter(None, (_guess(each, evidence) for each in evidence.cloud.aggregates.values())):
        # If flavors target a class by its metadata alone, the class promises something that only a filter enforces.
        # So while the filters are unknown, the flavors keep their plain specs, which promise nothing.
        needs_filter = not (guess.trait or guess.resource_class) and AGGREGATE_SPEC_PREFIX + guess.key in requested_keys
        if scheduler.declared or not needs_filter:
            ranked.append(((not guess.has_class_key, bool(guess.aggregate.availability_zone), -flavors), guess))
    return [guess for _, guess in sorted(ranked, key=lambda entry: entry[0])]


def _guess(aggregate: Aggregate, evidence: _Evidence) -> tuple[ClassGuess, int] | None:
    """Return the guess, and the number of flavors that support it."""
    if (pair := evidence.identifying_metadata(aggregate)) is None:
        return None
    guess = ClassGuess(aggregate.name, aggregate, *pair)
    matching = evidence.flavors_matching(*pair)
    if resource_class := evidence.resource_class(aggregate, *pair):
        requesting = evidence.flavors_with(f"resources:{resource_class}", "1")
        guess = replace(guess, resource_class=resource_class, by_aggregate=bool(requesting & matching))
        return (guess, len(requesting)) if requesting or guess.key == DEFAULT_CLASS_KEY else None
    trait = evidence.identifying_trait(aggregate, guess.value)
    requiring = evidence.flavors_naming(trait, "required")
    if trait and matching and requiring <= matching and (requiring or trait.startswith(TRAIT_PREFIX)):
        return replace(guess, trait=trait, by_aggregate=True), len(matching)
    if trait and len(requiring) >= len(matching):
        return replace(guess, trait=trait), len(requiring)
    excluding = evidence.flavors_matching(guess.key, anything_but(guess.value))
    return (replace(guess, by_aggregate=True), len(matching)) if matching or excluding or guess.has_class_key else None


def _class_name(guess: ClassGuess, taken: set[str]) -> str:
    """Choose the name that needs the fewest overrides."""
    aggregate = guess.aggregate.name
    if not guess.trait:
        return guess.value if guess.has_class_key and guess.value and guess.value not in taken else aggregate
    candidates = (aggregate, guess.value, guess.trait.removeprefix(TRAIT_PREFIX).lower())
    free = (name for name in candidates if name == aggregate or name not in taken)
    return next((name for name in free if class_trait(name) == guess.trait), aggregate)


def _reserved_for(aggregate: Aggregate, cloud: Cloud, scheduler: SchedulerConfig) -> frozenset[str]:
    """Return the aggregate's projects, but only if a class's `projects` would generate exactly its tenant keys."""
    entries = tenant_entries(aggregate.metadata.items())
    ids = frozenset(project for value in entries.values() for project in split_values(value))
    known = all(ids) and (not cloud.projects or ids <= cloud.projects.keys())
    return ids if known and scheduler.declared and tenant_metadata(ids, scheduler) == entries else frozenset()


def _classes_by_flavor(classes: Mapping[str, ClassGuess], evidence: _Evidence) -> ClassesByFlavor:
    by_spec: dict[tuple[str, str], str] = {}
    for guess in classes.values():
        if guess.resource_class:
            by_spec[f"resources:{guess.resource_class}", "1"] = guess.name
        elif guess.trait:
            by_spec[trait_key(guess.trait), "required"] = guess.name
        else:
            by_spec[AGGREGATE_SPEC_PREFIX + guess.key, guess.value] = guess.name
    listable = [guess for guess in classes.values() if not guess.resource_class]
    by_metadata = {(AGGREGATE_SPEC_PREFIX + guess.key, guess.value): guess.name for guess in listable}
    by_trait_suffix = {class_trait(guess.name).removeprefix(TRAIT_PREFIX): guess.name for guess in listable}

    def class_lists(flavor: Flavor) -> Iterator[list[str | None]]:
        """Yield each list of classes that one of the flavor's specs names. None stands for an unknown class."""
        for key, value in flavor.extra_specs.items():
            trait = trait_of(key) or ""
            if trait.startswith(TRAIT_PREFIX) and "_OR_" in trait and value == "required":
                names = [by_trait_suffix.get(word) for word in trait.removeprefix(TRAIT_PREFIX).split("_OR_")]
                hosts = {host for name in names if name for host in classes[name].aggregate.hosts}
                if evidence.hosts_by_trait.get(trait, set()) == hosts & evidence.nodes.keys():
                    yield names
            elif key.startswith(AGGREGATE_SPEC_PREFIX):
                yield [by_metadata.get((key, each)) for each in alternatives(value) or ()]

    of_flavor = {}
    for flavor in evidence.cloud.flavors.values():
        single: list[list[str | None]] = [[by_spec[pair]] for pair in flavor.extra_specs.items() if pair in by_spec]
        if chosen := next((names for names in (*single, *class_lists(flavor)) if names and None not in names), None):
            of_flavor[flavor.name] = tuple(sorted(set(map(str, chosen))))
    return of_flavor


def _with_exclusivity(
    guess: ClassGuess, of_flavor: ClassesByFlavor, evidence: _Evidence, scheduler: SchedulerConfig
) -> ClassGuess:
    """A class is exclusive only if the cloud shows that intent. It is not enough that no other flavor fits there."""
    if not guess.trait:
        excluding = evidence.flavors_matching(guess.key, anything_but(guess.value))
        return replace(guess, exclusive=guess.by_aggregate and bool(excluding - of_flavor.keys()))
    can_isolate = scheduler.enable_isolated_aggregate_filtering
    if can_isolate and guess.aggregate.metadata.get(trait_key(guess.trait)) == "required":
        return replace(guess, exclusive=True, isolated=True)
    forbidding = evidence.flavors_naming(guess.trait, "forbidden")
    others = sum(guess.name not in of_flavor.get(name, ()) for name in evidence.cloud.flavors)
    return replace(guess, exclusive=0 < len(forbidding) == others, isolate=not can_isolate)
