"""Expand each family into one flavor for each of its sizes and variants."""

import re
from collections.abc import Iterator, Mapping, Sequence

from flavorctl.catalog.declared import Layer
from flavorctl.catalog.document import Item
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.findings import finding
from flavorctl.rules.catalog_files import DUPLICATE_NAME, LIMIT_EXCEEDED
from flavorctl.spelling import did_you_mean, nearest

MAX_GENERATED_FLAVORS = 50_000
DEFAULT_NAME = "{family}.{size}{variant}"

_PLACEHOLDERS = ("{family}", "{size}", "{variant}")
_PLACEHOLDER = re.compile(r"\{(family|size|variant)\}")

_Layers = tuple[Layer, ...]


def expand(families: Mapping[str, Item], reader: ValueReader) -> dict[str, _Layers]:
    """Return each flavor's name with its family, its size and, if the family has any, its variant."""
    if not _is_within_limit(families, reader):
        return {}
    flavors: dict[str, _Layers] = {}
    for family_name, family in families.items():
        template = _name_template(family, reader)
        for layers in _members(Layer("family", family_name, family), reader) if template else ():
            name = filled_in(template, layers)
            if flavors.setdefault(name, layers) is not layers:
                _report_same_name(name, flavors[name], layers, reader)
                break
    return flavors


def filled_in(text: str, layers: Sequence[Layer]) -> str:
    """Fill in the names of a flavor's family, size and variant. Outside a family, the text stays as it is."""
    if "{" not in text:
        return text
    names: dict[str, str] = {layer.kind: layer.name for layer in layers}
    return _PLACEHOLDER.sub(lambda match: names.get(match[1], ""), text) if "family" in names else text


def other_name(item: Item, layers: Sequence[Layer], reader: ValueReader) -> str:
    """The name by which a flavor refers to another, filled in, or an empty text if it is faulty.

    An old name that the cloud lacks is no error, so a placeholder that stayed in one would go unnoticed.
    """
    if any(layer.kind == "family" for layer in layers):
        return filled_in(_checked_template(item, reader), layers)
    if placeholder := _PLACEHOLDER.search(item.value):
        reader.invalid(item, f"{placeholder[0]} is filled in only for the flavors of a family", "write the name out")
        return ""
    return str(item.value)


def written_parts(family: Item) -> list[Item]:
    """The mappings of a family that hold flavor fields."""
    return [family, *family.entries("sizes").values(), *family.entries("variants").values()]


def _is_within_limit(families: Mapping[str, Item], reader: ValueReader) -> bool:
    total = 0
    for name, family in families.items():
        sizes, variants = len(family.entries("sizes")), family.entries("variants").values()
        of_variants = (len(each.elements("sizes")) if "sizes" in each.entries() else sizes for each in variants)
        total += sum(of_variants) if variants else sizes
        if total > MAX_GENERATED_FLAVORS:
            message = f"with {name}, the families have {total:,} flavors, past the limit of {MAX_GENERATED_FLAVORS:,}"
            reader.findings.append(finding(LIMIT_EXCEEDED, family.key_location, message))
            return False
    return True


def _name_template(family: Item, reader: ValueReader) -> str:
    return _checked_template(family.entries()["name"], reader) if "name" in family.entries() else DEFAULT_NAME


def _checked_template(item: Item, reader: ValueReader) -> str:
    """The template, or an empty text if it is faulty."""
    template: str = item.value
    if unknown := re.search(r"\{[^{}]*\}|[{}]", _PLACEHOLDER.sub("", template)):
        fix = did_you_mean(nearest(unknown[0].lower(), _PLACEHOLDERS, 0.7), "use {family}, {size} and {variant}")
        reader.invalid(item, f"a name cannot hold {unknown[0]}", fix)
        return ""
    return template


def _members(family: Layer, reader: ValueReader) -> Iterator[_Layers]:
    """The flavors come variant by variant, as a list of them reads best that way."""
    sizes = {name: Layer("size", name, item) for name, item in family.item.entries("sizes").items()}
    if not family.item.entries("variants"):
        yield from ((family, size) for size in sizes.values())
    for name, item in family.item.entries("variants").items():
        if name and item.key and item.key.is_null:
            fix = f'write "" for the variant that adds nothing, or "{name}" if that is to be part of the names'
            reader.invalid(item.key, f"a variant cannot be null: {name} would be added to each name", fix)
        chosen = reader.defined(item.elements("sizes"), sizes, "size") if "sizes" in item.entries() else sizes
        variant = Layer("variant", name, item)
        yield from ((family, sizes[size], variant) for size in dict.fromkeys(chosen))


def _report_same_name(name: str, first: _Layers, second: _Layers, reader: ValueReader) -> None:
    one, other = next((one, other) for one, other in zip(first, second, strict=False) if one.item is not other.item)
    template = second[0].item.get("name", DEFAULT_NAME)
    placeholder = f"{{{other.kind}}}"
    fix = "rename one of the two" if placeholder in template else f"put {placeholder} into the family's name"
    message = f"{other.label} gives a flavor the name {name}, and so does {one.label}"
    related = (("the other is here", one.item.key_location),)
    reader.findings.append(finding(DUPLICATE_NAME, other.item.key_location, message, fix, related=related))
