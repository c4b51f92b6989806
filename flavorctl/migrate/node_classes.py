"""Move node classes from `pinning: aggregate` through `both` to `traits`."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.catalog.declared import Catalog, NodeClass, Unmanaged, matches_any
from flavorctl.catalog.document import Item
from flavorctl.catalog.editing import Add, Edit, Replace
from flavorctl.catalog.other_services import service_owning_declared
from flavorctl.migrate.stage import Note, Stage, StageProgress, alias_refusal
from flavorctl.model import Cloud
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, trait_key
from flavorctl.phrases import listing

_OLD_AND_NEW_PINNING = {"expand": ("aggregate", "both"), "contract": ("both", "traits")}


def move_node_classes(progress: StageProgress, stage: Stage, cloud: Cloud) -> StageProgress:
    catalog, (old, new) = progress.catalog, _OLD_AND_NEW_PINNING[stage]
    obstacles = _obstacles(progress, cloud)
    moving = [c for c in catalog.node_classes.values() if _pinning(c) == old and c.name not in obstacles]
    # Running servers lack the trait, so an isolated aggregate would shut them out of their own hosts.
    not_isolated = [c for c in moving if stage == "expand" and _would_isolate(catalog, c)]
    default = _default_to_change(progress, old, obstacles)
    edits: list[Edit] = [Replace(default.location, new)] if default else []
    edits += [_set_field(c.item, "pinning", new) for c in moving if not default or "pinning" in c.item.entries()]
    edits += [_set_field(c.item, "isolate", False) for c in not_isolated]
    fields = {("node_classes", c.name, field) for c in moving for field in ("pinning", "isolate")}
    edited = progress.edit(edits, lambda path: path in fields or (default is not None and path == ("cloud", "pinning")))
    expected = {name: (_pinning(c), c.isolated) for name, c in catalog.node_classes.items()}
    expected |= {c.name: (new, c.isolated) for c in moving}
    if wrong := [
        name for name, c in edited.catalog.node_classes.items() if (_pinning(c), c.isolated) != expected[name]
    ]:
        raise alias_refusal(f"the node class {listing(wrong)}")
    left = [Note("node class", name, why) for name, why in obstacles.items()]
    return edited.with_notes(_change_notes(default is not None, moving, not_isolated, f"{old} becomes {new}"), left)


def bare_metal_hosts(cloud: Cloud) -> frozenset[str]:
    return frozenset(node.host for node in cloud.nodes if node.is_ironic)


def _pinning(node_class: NodeClass) -> str:
    if not node_class.by_aggregate:
        return "traits"
    return "both" if node_class.by_trait else "aggregate"


def _would_isolate(catalog: Catalog, node_class: NodeClass) -> bool:
    prefilter_on = catalog.scheduler.enable_isolated_aggregate_filtering
    return node_class.exclusive and prefilter_on and bool(node_class.item.get("isolate", True))


def _obstacles(progress: StageProgress, cloud: Cloud) -> dict[str, str]:
    """The classes that must keep `pinning: aggregate` or `both`, each with the reason."""
    classes, bare_metal = progress.catalog.node_classes, bare_metal_hosts(cloud)
    found = {
        c.name: why for c in classes.values() if c.by_aggregate and (why := _obstacle(progress, c, cloud, bare_metal))
    }
    # A flavor with a list of classes targets them all with one spec, so they move together or not at all.
    lists = sorted(
        {flavor.node_classes for flavor in progress.catalog.flavors.values() if len(flavor.node_classes) > 1}
    )
    waiting = list(found)
    for stuck in waiting:
        for name in (name for names in lists if stuck in names for name in names):
            if name not in found and classes[name].by_aggregate:
                found[name] = f"a flavor lists it together with {stuck}, which stays"
                waiting.append(name)
    return found


def _obstacle(progress: StageProgress, node_class: NodeClass, cloud: Cloud, bare_metal: frozenset[str]) -> str | None:
    unmanaged, aggregate = progress.catalog.unmanaged, cloud.aggregates.get(node_class.aggregate)
    if node_class.resource_class or (aggregate and aggregate.hosts & bare_metal):
        return "it is bare metal, and Ironic would take the trait off its nodes"
    if service := service_owning_declared(progress.catalog.aggregates[node_class.aggregate], cloud):
        return f"its aggregate belongs to {service}"
    classes = progress.catalog.node_classes.values()
    if others := [c.name for c in classes if c.trait == node_class.trait and c is not node_class]:
        return f"it would share the trait {node_class.trait} with {listing(others)}; give one of them another `trait`"
    why = why_class_is_unmanaged(unmanaged, node_class.aggregate, node_class.trait, node_class.key)
    return why or progress.why_not_editable(node_class.item)


def why_class_is_unmanaged(unmanaged: Unmanaged, aggregate: str, trait: str, key: str) -> str | None:
    for section, name in (
        ("aggregates", aggregate),
        ("traits", trait),
        ("extra_specs", trait_key(trait)),
        ("extra_specs", AGGREGATE_SPEC_PREFIX + key),
        ("metadata", key),
    ):
        if matches_any(name, getattr(unmanaged, section)):
            return f"unmanaged.{section} matches {name}"
    return None


def _default_to_change(progress: StageProgress, old: str, obstacles: Mapping[str, str]) -> Item | None:
    """The item of cloud.pinning, if every class that inherits it moves."""
    item = progress.catalog.tree.entries("cloud").get("pinning")
    if item is None or item.value != old or progress.why_not_editable(item):
        return None
    staying = (progress.catalog.node_classes[name] for name in obstacles)
    return item if all("pinning" in node_class.item.entries() for node_class in staying) else None


def _set_field(owner: Item, field: str, value: str | bool) -> Edit:
    if written := owner.entries().get(field):
        return Replace(written.location, str(value).lower())
    return Add(owner.location, field, value)


def _change_notes(
    default: bool, moving: Sequence[NodeClass], not_isolated: Sequence[NodeClass], step: str
) -> Iterator[Note]:
    if default:
        yield Note("setting", "cloud.pinning", step)
    yield from (Note("node class", c.name, f"pinning {step}") for c in moving)
    message = "set `isolate: false`, as running servers lack the trait that isolation would demand"
    yield from (Note("node class", c.name, message) for c in not_isolated)
