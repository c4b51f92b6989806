"""Read flavors. A flavor's own fields override those of its profiles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flavorctl.catalog import scs_names
from flavorctl.catalog.declared import DeclaredFlavor, NodeClass, Origin, ProjectRef
from flavorctl.catalog.document import Item
from flavorctl.catalog.ignores import read_ignores
from flavorctl.catalog.schema import ItemPath
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import Problem
from flavorctl.model import Flavor
from flavorctl.rules.catalog_files import CLASS_LIST, INVALID_FIELD, MISSING_FIELD, PUBLIC_WITH_GRANTS

_UNITS = {"ram": "MiB", "disk": "GiB", "ephemeral": "GiB", "swap": "MiB"}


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
    for name, item in tree.entries("flavors").items():
        findings_before = len(reader.findings)
        used = reader.defined(item.elements("profiles"), profiles, "profile")
        layers = [*((profiles[profile], f"profile {profile}") for profile in used), (item, None)]
        declared = _read_flavor(name, layers, classes, access_lists, reader)
        if use_scs_names:
            declared = _with_scs_name(declared)
        breaks_schema = ("flavors", name) in damaged or any(("profiles", profile) in damaged for profile in used)
        if not breaks_schema and len(reader.findings) == findings_before:
            reader.findings += map(declared.finding, _problems(declared, classes))
        is_damaged = breaks_schema or len(reader.findings) > findings_before
        flavors[name] = replace(declared, damaged=True) if is_damaged else declared
    return flavors


def _read_flavor(
    name: str,
    layers: list[tuple[Item, str | None]],
    classes: Mapping[str, NodeClass],
    access_lists: Mapping[str, tuple[ProjectRef, ...]],
    reader: ValueReader,
) -> DeclaredFlavor:
    item = layers[-1][0]
    fields = {key: Origin(child, via) for layer, via in layers for key, child in layer.entries().items()}
    keys = {key: Origin(child, via) for layer, via in layers for key, child in layer.entries("extra_specs").items()}
    merged = replace(item, value={key: origin.item for key, origin in fields.items()})
    sizes = {field: reader.size(merged.value.get(field), unit) for field, unit in _UNITS.items()}
    retired = merged.get("retired", False)
    flavor = Flavor(
        name,
        merged.get("vcpus", 0),
        sizes["ram"],
        sizes["disk"],
        sizes["ephemeral"],
        sizes["swap"],
        id=merged.get("id"),
        description=merged.get("description", "").rstrip("\n") or None,  # A folded scalar ends in a newline.
        public=not retired and merged.get("public", not fields.keys() & {"access_lists", "projects"}),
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
        ignore=read_ignores(layer for layer, _ in layers),
        flavor=flavor,
        node_classes=tuple(sorted(set(reader.defined(merged.elements("node_class"), classes, "node class")))),
        retired=retired,
        manage_projects=retired or merged.get("manage_projects", True),
        manage_description=merged.get("manage_description", True),
    )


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
