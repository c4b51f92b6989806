"""The contract stage: remove the pins that node classes have replaced, and then what only those pins needed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import with_generated_specs
from flavorctl.migrate.spec_edits import SpecMove, remove_old, unchanged_note
from flavorctl.migrate.stage import StageProgress
from flavorctl.migrate.to_classes.expand import expand
from flavorctl.migrate.to_classes.leftovers import without_emptied_specs
from flavorctl.migrate.to_classes.old_metadata import remove_old_metadata
from flavorctl.migrate.to_classes.pins import PinsByFlavor, read_pins, replaceable_pins
from flavorctl.migrate.to_classes.trial import without_harm
from flavorctl.model import Cloud


def contract(start: StageProgress, base: Cloud) -> StageProgress:
    cloud = desired_cloud(start.catalog, base)
    pins, _ = replaceable_pins(start.catalog, cloud, read_pins(start.catalog, cloud)[0])
    progress = without_harm(start, base, partial(_attempt, start, base, pins))
    # The expand stage is done, so it only repeats why the other flavors keep their pins.
    return progress.with_notes(left=(note for note in expand(start, base).left if note.kind != "aggregate"))


def _attempt(start: StageProgress, base: Cloud, pins: PinsByFlavor, left_out: Mapping[str, str]) -> StageProgress:
    left = [unchanged_note(name, pin.spec, why) for name, why in left_out.items() for pin in pins.get(name, ())]
    moves = _moves(start.catalog, {name: own for name, own in pins.items() if name not in left_out})
    progress = remove_old(start.with_notes(left=left), moves)
    if not progress.changes:
        return progress
    keys = {name: progress.catalog.flavors[name].keys for name in pins}
    removed = {
        pin for name, own in pins.items() for pin in own if pin.spec not in keys[name] or keys[name][pin.spec].generated
    }
    return remove_old_metadata(without_emptied_specs(progress, start), base, removed)


def _moves(catalog: Catalog, pins: PinsByFlavor) -> Iterator[SpecMove]:
    """Pair each pin with a spec that the flavor's classes generate, which may have the pin's own key."""
    flavors = (catalog.flavors[name] for name in pins)
    without_specs = {each.name: replace(each, flavor=replace(each.flavor, extra_specs={})) for each in flavors}
    for name, declared in with_generated_specs(without_specs, catalog.node_classes).items():
        generated = declared.flavor.extra_specs
        for pin in pins[name]:
            new = pin.spec if pin.spec in generated else next(iter(generated))
            yield SpecMove(name, pin.spec, new, generated[new])
