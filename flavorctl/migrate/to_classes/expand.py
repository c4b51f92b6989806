"""The expand stage: add the node classes, and give each flavor the classes that have the hosts of its pins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.hostlist import host_list
from flavorctl.migrate.metadata_matches import MetadataMatches
from flavorctl.migrate.spec_edits import unchanged_note, written_specs
from flavorctl.migrate.stage import Note, StageProgress
from flavorctl.migrate.to_classes.class_fields import set_node_classes
from flavorctl.migrate.to_classes.host_sets import Hosts, choose_classes, classes_for
from flavorctl.migrate.to_classes.new_classes import ClassDesigner, NewClass, add_classes, why_not_declarable
from flavorctl.migrate.to_classes.pins import (
    Pin,
    PinsByFlavor,
    hosts_by_class,
    is_setting,
    read_pins,
    replaceable_pins,
    trait_hint,
    why_class_cannot_replace,
)
from flavorctl.migrate.to_classes.trial import without_harm
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.filters.aggregate_instance_extra_specs_filter import metadata_key
from flavorctl.phrases import listing


def expand(progress: StageProgress, base: Cloud) -> StageProgress:
    """A flavor that was left out may fit once the others have their classes, so this repeats until nothing changes."""
    while True:
        catalog, start = progress.catalog, replace(progress, changes=())
        cloud = desired_cloud(catalog, base)
        pins, left = read_pins(catalog, cloud)
        classless = {name: own for name, own in pins.items() if not catalog.flavors[name].node_classes}
        step = without_harm(start, base, partial(_attempt, start, cloud, classless))
        if not step.changes:
            _, staying = replaceable_pins(catalog, cloud, pins)
            return progress.with_notes(left=[*step.left, *left, *staying, *_unselected_aggregates(catalog, cloud)])
        progress = replace(step, changes=(*progress.changes, *step.changes), left=())


def _attempt(start: StageProgress, cloud: Cloud, pins: PinsByFlavor, left_out: Mapping[str, str]) -> StageProgress:
    catalog, reasons = start.catalog, dict(left_out)
    while True:
        new, chosen, refused = _design(start, cloud, {name: own for name, own in pins.items() if name not in reasons})
        if not refused:
            break
        reasons |= refused
    # A flavor in a shared file waits until every catalog has its class, so the class is added all the same.
    for name in chosen:
        lines = (catalog.flavors[name].keys[pin.spec].item for pin in pins[name])
        if why := next(filter(None, map(start.why_not_editable, lines)), None):
            reasons[name] = why
    progress = add_classes(start, new) if new else start
    progress = set_node_classes(progress, {name: names for name, names in chosen.items() if name not in reasons}, pins)
    members = hosts_by_class(catalog, cloud) | {each.name: each.hosts for each in new}
    return progress.with_notes(
        left=(
            unchanged_note(name, pin.spec, reasons.get(name) or _why_no_class(pin, own, members))
            for name, own in pins.items()
            if name in reasons or name not in chosen
            for pin in own
        )
    )


def _design(
    start: StageProgress, cloud: Cloud, pins: PinsByFlavor
) -> tuple[list[NewClass], dict[str, tuple[str, ...]], dict[str, str]]:
    """Return the new classes, the classes of each flavor, and the flavors that cannot have theirs, with the reason."""
    catalog = start.catalog
    existing = hosts_by_class(catalog, cloud)
    # The catalog keeps these flavors off exclusive classes, whatever their pins match.
    closed = frozenset[str]().union(*(existing[name] for name, c in catalog.node_classes.items() if c.exclusive))
    choices = {
        name: (common, *sorted((pin.hosts - closed for pin in own), key=len))
        for name, own in pins.items()
        if (common := _common_hosts(own) - closed)
    }
    matched = {cloud.aggregates[name].hosts - closed for own in {*pins.values()} for p in own for name in p.aggregates}
    new_sets, hosts_by_flavor = choose_classes(choices, existing.values(), matched)
    designer = ClassDesigner(start, cloud, pins)
    new = [designer.design(hosts) for hosts in new_sets]
    members = existing | {each.name: each.hosts for each in new}
    aggregates = {name: c.aggregate for name, c in catalog.node_classes.items()} | {c.name: c.aggregate for c in new}
    obstacles = {each.name: why for each in new if (why := why_not_declarable(catalog, each))}
    obstacles |= {
        name: f"its hosts are bare metal of {name}" for name, c in catalog.node_classes.items() if c.resource_class
    }
    chosen, refused = {}, {}
    for name, hosts in hosts_by_flavor.items():
        names = chosen[name] = classes_for(hosts, members)
        own = {aggregates[each] for each in names}
        staying = [why_class_cannot_replace(catalog, pin, hosts, own) for pin in pins[name] if hosts <= pin.hosts]
        if why := next(filter(None, (*map(obstacles.get, names), *staying)), None):
            refused[name] = why
    return new, chosen, refused


def _common_hosts(pins: Sequence[Pin]) -> Hosts:
    return frozenset.intersection(*(pin.hosts for pin in pins))


def _why_no_class(pin: Pin, pins: Sequence[Pin], members: Mapping[str, Hosts]) -> str:
    hosts = _common_hosts(pins)
    if not hosts:
        return "no host has it" if len(pins) == 1 else "no host matches all of the flavor's keys"
    overlapping = [name for name, own in members.items() if own & hosts]
    shared = hosts & frozenset[str]().union(*(members[name] for name in overlapping))
    return f"its class would share {host_list(shared)} with {listing(overlapping)}; {trait_hint(pin)}"


def _unselected_aggregates(catalog: Catalog, cloud: Cloud) -> Iterator[Note]:
    matches = MetadataMatches(catalog, cloud)
    specs = {(key, wanted) for _, spec, wanted in written_specs(catalog) if (key := metadata_key(spec))}
    selected = frozenset[str]().union(*(matches.aggregates(*spec) for spec in specs))
    for name, declared in catalog.aggregates.items():
        has_label = any(not is_setting(key, catalog) for key in declared.metadata)
        if has_label and not declared.node_class and name not in selected:
            yield Note("aggregate", name, "no flavor of the catalog selects hosts by its metadata")
