"""Tell a flavor's node classes from its extra specs, and find the specs of an exclusive class that it lacks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from flavorctl.access.assumptions import in_service
from flavorctl.catalog.declared import Catalog, DeclaredFlavor, Origin, matches_any
from flavorctl.catalog.pinning import with_generated_specs
from flavorctl.errors import RefusedError
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.plan.changes import changed_keys

Classes = tuple[str, ...]


class _GeneratedSpecs(NamedTuple):
    targeting: dict[str, str]
    excluding: dict[str, str]
    """They keep a flavor off exclusive classes. A catalog can give such a key another value, but cannot omit it."""


class Exclusion(NamedTuple):
    """The specs that apply will add to a flavor, and the hosts that the flavor loses by them."""

    specs: dict[str, str]
    lost: frozenset[str]

    def phrase(self, flavors: Iterable[str]) -> str:
        effect = f", which can then no longer land on {host_list(self.lost)}" if self.lost else ""
        return f"add {_pairs(self.specs)} to {listing(flavors)}{effect}"


def _pairs(specs: Mapping[str, str]) -> str:
    return listing(f"{key}={value}" for key, value in specs.items())


class ClassSpecs:
    """`desired` is the cloud with the catalog applied."""

    def __init__(self, catalog: Catalog, desired: Cloud) -> None:
        self._catalog, self._desired = catalog, desired

    def classes_of(self, existing: Flavor) -> Classes:
        """The classes that explain most of its specs. It keeps those of its entry while no spec of a class differs."""
        if declared := self._catalog.flavors.get(existing.name):
            changed = changed_keys(self._desired.flavors[existing.name].extra_specs, existing.extra_specs)
            if all(changed.keys().isdisjoint(specs.targeting) for specs in self._generated.values()):
                return declared.node_classes
        fitting = (
            classes
            for classes, specs in self._generated.items()
            if specs.targeting.items() <= existing.extra_specs.items()
        )
        return max(fitting, key=lambda classes: len(self._generated[classes].targeting))

    def lacking_exclusion(self, existing: Flavor) -> Exclusion | None:
        """A flavor that was made by hand lacks these specs. It is refused if they would leave it no host."""
        excluding = self._generated[self.classes_of(existing)].excluding
        if not (lacking := {key: value for key, value in excluding.items() if key not in existing.extra_specs}):
            return None
        before = self._scheduler.reach(existing).possible_hosts
        after = self._scheduler.reach(replace(existing, extra_specs={**existing.extra_specs, **lacking})).possible_hosts
        if before and not after:
            message = f"it lands only on {host_list(before)}, and apply would keep it off there with {_pairs(lacking)}"
            fix = "if it belongs to an exclusive class, write its entry by hand with that node_class"
            raise RefusedError(message, fix)
        return Exclusion(lacking, before - after)

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(in_service(self._desired), self._catalog.scheduler)

    @cached_property
    def _generated(self) -> dict[Classes, _GeneratedSpecs]:
        """The specs of a flavor with no class, with each class, and with each list of classes that is in use."""
        catalog, field = self._catalog, Origin(self._catalog.tree)
        choices = {(), *((name,) for name in catalog.node_classes), *(f.node_classes for f in catalog.flavors.values())}
        generated = {}
        for classes in sorted(choices):
            blank = DeclaredFlavor(
                kind="flavor", name="", item=field.item, fields={"node_class": field}, keys={},
                flavor=Flavor("", 0, 0), node_classes=classes,
            )  # fmt: skip
            sample = with_generated_specs({"": blank}, catalog.node_classes)[""]
            specs = generated[classes] = _GeneratedSpecs({}, {})
            for key, value in sample.flavor.extra_specs.items():
                if not matches_any(key, catalog.unmanaged.extra_specs):
                    (specs.targeting if sample.keys[key].item is field.item else specs.excluding)[key] = value
        return generated
