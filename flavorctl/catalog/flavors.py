"""Read flavors from their layers: profiles, their own entry or their family's, and overrides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from flavorctl.catalog import families, overrides, scs_names
from flavorctl.catalog.declared import DeclaredFlavor, Layer, NodeClass, Origin, ProjectRef
from flavorctl.catalog.document import Item
from flavorctl.catalog.ignores import read_ignores
from flavorctl.catalog.schema import ItemPath
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import Problem
from flavorctl.model import Flavor
from flavorctl.rules.catalog_files import CLASS_LIST, INVALID_FIELD, MISSING_FIELD, PUBLIC_WITH_GRANTS
from flavorctl.units import SIZE_UNITS

_NOT_FLAVOR_FIELDS = ("name", "sizes", "variants", "omit")
_SECTIONS = {"profile": "profiles", "flavor": "flavors", "family": "families"}


def read_flavors(
    tree: Item,
    classes: Mapping[str, NodeClass],
    access_lists: Mapping[str, tuple[ProjectRef, ...]],
    damaged: set[ItemPath],
    reader: ValueReader,
    use_scs_names: bool,
) -> dict[str, DeclaredFlavor]:
    """`damaged` holds the (section, name) of every entry that the schema found fault with."""
    profiles, flavors = tree.entries("profiles"), {}
    for name, written in _written_layers(tree, damaged, reader).items():
        findings_before = len(reader.findings)
        layers = tuple(_with_profiles(written, profiles, reader))
        declared = _read_flavor(name, layers, classes, access_lists, reader)
        if use_scs_names:
            declared = _with_scs_name(declared)
        breaks_schema = bool(damaged) and any(_entry_path(layer) in damaged for layer in layers)
        if not breaks_schema and len(reader.findings) == findings_before:
            reader.findings += map(declared.finding, _problems(declared, classes))
        is_damaged = breaks_schema or len(reader.findings) > findings_before
        flavors[name] = replace(declared, damaged=True) if is_damaged else declared
    if not damaged:
        overrides.check_omitted_keys((each.layers for each in flavors.values()), "extra_specs", reader)
    return flavors


def _written_layers(tree: Item, damaged: set[ItemPath], reader: ValueReader) -> dict[str, tuple[Layer, ...]]:
    """Each flavor's layers apart from its profiles. The flavors that an override omits are left out."""
    findings_before = len(reader.findings)
    written = families.expand(tree.entries("families"), reader)
    for name, item in tree.entries("flavors").items():
        if name in written:
            reader.duplicate(f"the flavor {name}", written[name][1].item, item)
        written[name] = (Layer("flavor", name, item),)
    # An override may be meant for a flavor that could not be read.
    is_complete = len(reader.findings) == findings_before and not any(path[:1] == ("families",) for path in damaged)
    matching = overrides.by_name(tree, "flavors", written, reader if is_complete else ValueReader())
    for name, own in matching.items():
        written[name] += own
        if overrides.omits_whole(own):
            del written[name]
    return written


def _with_profiles(written: Sequence[Layer], profiles: Mapping[str, Item], reader: ValueReader) -> Iterator[Layer]:
    """Each layer's profiles come just before it. One that an earlier layer has named keeps its earlier place."""
    named: set[str] = set()
    for layer in written:
        own = reader.defined(layer.item.elements("profiles"), profiles, "profile")
        yield from (Layer("profile", name, profiles[name]) for name in own if name not in named)
        yield layer
        named.update(own)


def _entry_path(layer: Layer) -> ItemPath:
    return ("overrides", "flavors") if layer.kind == "override" else (_SECTIONS.get(layer.kind, ""), layer.name)


def _origins(layers: Sequence[Layer]) -> tuple[dict[str, Origin], dict[str, Origin]]:
    """Return where each field and each extra spec gets its value."""
    fields: dict[str, Origin] = {}
    keys: dict[str, Origin] = {}
    for layer in layers:
        via = layer.label
        fields |= {key: Origin(child, via) for key, child in layer.item.entries().items()}
        for key in overrides.omitted_keys(layer) if layer.kind == "override" else ():
            keys.pop(key.value, None)
        keys |= {key: Origin(child, via) for key, child in layer.item.entries("extra_specs").items()}
    return {key: origin for key, origin in fields.items() if key not in _NOT_FLAVOR_FIELDS}, keys


def _read_flavor(
    name: str,
    layers: tuple[Layer, ...],
    classes: Mapping[str, NodeClass],
    access_lists: Mapping[str, tuple[ProjectRef, ...]],
    reader: ValueReader,
) -> DeclaredFlavor:
    item = next(layer.item for layer in layers if layer.kind in ("flavor", "size"))
    fields, keys = _origins(layers)
    merged = replace(item, value={key: origin.item for key, origin in fields.items()})
    sizes = {field: reader.size(merged.value.get(field), unit) for field, unit in SIZE_UNITS.items()}
    retired = merged.get("retired", False)
    public = merged.get("public", not fields.keys() & {"access_lists", "projects"})
    flavor = Flavor(
        name,
        merged.get("vcpus", 0),
        sizes["ram"],
        sizes["disk"],
        sizes["ephemeral"],
        sizes["swap"],
        id=merged.get("id") and families.filled_in(merged.get("id"), layers),
        # A folded scalar ends in a newline.
        description=families.filled_in(merged.get("description", ""), layers).rstrip("\n") or None,
        public=public and not retired,
        extra_specs={key: origin.item.value for key, origin in keys.items()},
    )
    projects = reader.projects(merged, access_lists)
    return DeclaredFlavor(
        kind="flavor",
        name=name,
        item=item,
        fields=fields,
        keys=keys,
        projects=() if retired else projects,
        ignore=read_ignores(layer.item for layer in layers),
        layers=layers,
        flavor=flavor,
        node_classes=tuple(sorted(set(reader.defined(merged.elements("node_class"), classes, "node class")))),
        retired=retired,
        successor=next(iter(_other_flavors(merged, "successor", layers, reader)), None),
        renamed_from=_other_flavors(merged, "renamed_from", layers, reader),
        public_unless_retired=public,
        projects_unless_retired=projects,
        manage_projects=retired or merged.get("manage_projects", True),
        manage_description=merged.get("manage_description", True),
    )


def _other_flavors(merged: Item, field: str, layers: Sequence[Layer], reader: ValueReader) -> tuple[str, ...]:
    """The names that a field gives, each once."""
    names = (families.other_name(item, layers, reader) for item in merged.elements(field) if item.value is not None)
    return tuple(dict.fromkeys(filter(None, names)))


def _with_scs_name(declared: DeclaredFlavor) -> DeclaredFlavor:
    """Fill in the sizes and specs that the flavor's SCS name implies and that the catalog omits."""
    flavor = declared.flavor
    name = scs_names.parse_name(flavor.extra_specs.get(scs_names.NAME_KEY, flavor.name))
    if name is None:
        return declared
    origin = Origin(declared.item, "its SCS name", generated=True)
    sizes: dict[str, Any] = {"vcpus": name.vcpus, "ram": name.ram, "disk": name.disk_size or 0}
    derived = {field: amount for field, amount in sizes.items() if field not in declared.fields}
    return replace(
        declared,
        flavor=replace(flavor, extra_specs=name.specs | dict(flavor.extra_specs), **derived),
        fields=dict.fromkeys(derived, origin) | dict(declared.fields),
        keys=dict.fromkeys(name.specs, origin) | dict(declared.keys),
    )


def _problems(declared: DeclaredFlavor, classes: Mapping[str, NodeClass]) -> list[Problem]:
    problems = [
        Problem(MISSING_FIELD, f"{field} is missing", f"add {field}, here or in a profile")
        for field, amount in (("vcpus", declared.flavor.vcpus), ("ram", declared.flavor.ram))
        if not amount and field not in declared.fields
    ]
    if "ram" in declared.fields and not declared.flavor.ram:
        problems.append(Problem(INVALID_FIELD, "ram is 0", "Nova needs at least 1 MiB", "ram", "field"))
    if declared.flavor.public and declared.projects:
        problems.append(Problem(PUBLIC_WITH_GRANTS, "it is public and names projects", key="public", part="field"))
    for name in declared.node_classes if len(declared.node_classes) > 1 else ():
        if classes[name].exclusive or classes[name].resource_class:
            message = f"{name} is {'exclusive' if classes[name].exclusive else 'bare metal'}, so it cannot be in a list"
            problems.append(Problem(CLASS_LIST, message, key="node_class", part="field"))
    return problems
