"""Guess which known extra spec an unknown one was meant to be."""

import re
from functools import lru_cache
from typing import NamedTuple

from flavorctl.lint.keys.placement_names import guess_name
from flavorctl.nova.keys.known import all_keys
from flavorctl.nova.keys.records import NOVA
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.standard_names import RESOURCE_CLASS, TRAIT, is_valid_name
from flavorctl.spelling import edit_distance, nearest, squash, typo_for

_AGGREGATE_NAMESPACE = AGGREGATE_SPEC_PREFIX.removesuffix(":")
_CPU_INFO = "capabilities:cpu_info:"
_CPU_INFO_FIELDS = (
    *("arch", "model", "vendor", "features", "topology", "maxphysaddr", "maxphysaddr:mode", "maxphysaddr:bits"),
    *(f"topology:{part}" for part in ("cells", "sockets", "cores", "threads")),
)
_NOVA_NAMESPACES = ("accel", "hw", "hw_rng", "hw_video", "os", "quota", "vmware")
_SYNONYMS = {"capability": "capabilities", "pci": "pci_passthrough", "rng": "hw_rng", "hardware": "hw"}


def typo_in_template(key: str) -> str | None:
    """Return the key that was meant by one that fits a template only by accident."""
    # Nova takes the s for the suffix of a request group.
    if plural := re.match(r"(trait|resources)s((?:[0-9]*|[_-][^:]*):.*)", key):
        return plural[1] + plural[2]
    if key.startswith(AGGREGATE_SPEC_PREFIX):
        name = key.removeprefix(AGGREGATE_SPEC_PREFIX).removeprefix(AGGREGATE_SPEC_PREFIX).lstrip()
        return AGGREGATE_SPEC_PREFIX + name if AGGREGATE_SPEC_PREFIX + name != key else None
    if key.startswith(_CPU_INFO) and (field := key.removeprefix(_CPU_INFO)) not in _CPU_INFO_FIELDS:
        meant = typo_for(field, _CPU_INFO_FIELDS, 4) or {"architecture": "arch", "flags": "features"}.get(field)
        if f"topology:{field}" in _CPU_INFO_FIELDS:
            meant = f"topology:{field}"
        return meant and _CPU_INFO + meant
    return None


def near_miss(key: str, value: str) -> tuple[str, bool] | None:
    """Return the key for which an unknown one must be a typo, and whether it is safe to write in its place."""
    spellings = _spellings(key)
    alike = spellings.by_squashed.get(squash(key))
    if alike and (":" in key or not alike.startswith(":")):
        return alike, True
    if meant := _near_template(key, value):
        return meant
    namespace, colon, name = key.partition(":")
    if not colon:
        return _near_bare(key, spellings.nova_keys)
    if namespace in spellings.names:
        return _near_name(namespace, name, spellings.names[namespace])
    for known, names in spellings.names.items():
        if not _is_namespace_typo(namespace, known):
            continue
        if found := typo_for(name, names):
            return f"{known}:{found}", found == name
        # Nobody names a namespace of their own like this, whatever follows.
        if namespace != "pci" and (
            len(known) > 11 or (squash(namespace) == squash(known) and known in _NOVA_NAMESPACES)
        ):
            return f"{known}:{name}", False
    return None


def best_guess(key: str) -> str | None:
    """Suggest a key for one that is certainly wrong, because it is unknown in a namespace of Nova's."""
    spellings = _spellings(key)
    namespace, _, name = key.partition(":")
    if elsewhere := [known for known in spellings.nova_keys if known.rpartition(":")[2] == name]:
        return elsewhere[0]
    if namespace == "capabilities" and (field := name.removeprefix("cpu_")) in _CPU_INFO_FIELDS:
        return _CPU_INFO + field
    names = spellings.names.get(namespace, [])
    reordered = [known for known in names if sorted(known.split("_")) == sorted(name.split("_"))]
    meant = reordered[0] if reordered else nearest(name, names, 0.8)
    return meant and f"{namespace}:{meant}"


class _Spellings(NamedTuple):
    """The keys that are worth suggesting."""

    by_squashed: dict[str, str]
    names: dict[str, list[str]]
    """The part after the colon, by namespace."""
    nova_keys: list[str]


def _spellings(typed: str) -> _Spellings:
    """Return the known keys, with the number and the path that were typed filled into the templates."""
    number = re.search("(?i)(?:cpus?|mem|disk|v)[^0-9]?([0-9]+)", typed)
    path = typed.split(":")[2:] if typed[:3].lower() == "cap" else []
    return _fill_templates(str(int(number[1])) if number else "0", "".join(f":{part}" for part in path))


@lru_cache(maxsize=64)
def _fill_templates(number: str, path: str) -> _Spellings:
    spellings = _Spellings({}, {}, [])
    for record in all_keys():
        key = record.name.replace("{n}", number).replace("{path}", path)
        if record.scope != "flavor" or record.dead or record.removed or record.deprecated or "{" in key:
            continue
        spellings.by_squashed[squash(key)] = key
        if record.namespace is not None:
            spellings.names.setdefault(record.namespace, []).append(key.partition(":")[2])
        if record.owner == NOVA:
            spellings.nova_keys.append(key)
    return spellings


def _near_name(namespace: str, name: str, names: list[str]) -> tuple[str, bool] | None:
    meant = typo_for(name, names)
    if meant is None:
        return None
    one_off = [known for known in names if edit_distance(squash(name), squash(known), 1) <= 1]
    same_number = re.findall("[0-9]+", name) == re.findall("[0-9]+", meant)
    return f"{namespace}:{meant}", one_off == [meant] and same_number


def _is_namespace_typo(namespace: str, known: str) -> bool:
    """Compare two namespaces. This is loose for short ones, so the rest of the key has to confirm the match."""
    if not namespace or not known:
        return namespace == known
    limit = 1 if len(known) < 12 else 2
    return _SYNONYMS.get(namespace) == known or edit_distance(squash(namespace), squash(known), limit) <= limit


def _near_template(key: str, value: str) -> tuple[str, bool] | None:
    """Find typos in the prefix of a key whose name is free: aggregate keys, resources and traits."""
    if spelt := re.fullmatch(r"(?i)aggregate[_ -]instance[_ -]extra[_ -]specs?[_. -](.+)", key):
        return AGGREGATE_SPEC_PREFIX + spelt[1], False
    namespace, colon, name = key.partition(":")
    if not colon:
        return _near_bare_request(key, value)
    if name and typo_for(namespace, [_AGGREGATE_NAMESPACE]):
        return AGGREGATE_SPEC_PREFIX + name, True
    shortened = len(namespace) > 15 and nearest(namespace, [_AGGREGATE_NAMESPACE], 0.7)
    if name and (shortened or namespace.lower() in ("agg", "aggregate", "aggregates")):
        return AGGREGATE_SPEC_PREFIX + name, False
    stem, group = re.split(r"(?=[0-9_. -]|$)", namespace, maxsplit=1)
    group = re.sub("[. ]", "", group)[:64]
    for prefix, vocabulary in (("resources", RESOURCE_CLASS), ("trait", TRAIT)):
        plain = stem.lower().removesuffix("s") == prefix.removesuffix("s")
        if name and (plain or edit_distance(stem.lower(), prefix, 1) <= 1):
            guess, certain = guess_name(name, vocabulary)
            if certain or (plain and not group):
                return f"{prefix}{group}:{guess if certain else name}", certain and len(namespace) < 64
    return None


def _near_bare_request(key: str, value: str) -> tuple[str, bool] | None:
    """Recognise `trait_CUSTOM_X`, and a trait or resource class with no prefix at all."""
    match = re.fullmatch(r"(?:(trait|resource)s?([0-9]*)[_. -])?([A-Z][A-Z0-9_]+)", key)
    if match is None:
        return None
    stem, group, name = match.groups("")
    if (stem == "trait" or value in ("required", "forbidden")) and is_valid_name(name, TRAIT):
        return f"trait{group}:{name}", False
    if (stem or value.isdigit()) and is_valid_name(name, RESOURCE_CLASS):
        return f"resources{group}:{name}", False
    return None


def _near_bare(key: str, keys: list[str]) -> tuple[str, bool] | None:
    if meant := typo_for(key, keys, shortest=8):
        return meant, False
    if key in ("pci_passthrough", "pci_alias"):
        return "pci_passthrough:alias", False
    if key == _AGGREGATE_NAMESPACE:
        return AGGREGATE_SPEC_PREFIX + "KEY", False
    # A bare key may be meant for the aggregate filter, so only Nova's compound names count.
    name = typo_for(key, ["hide_hypervisor_id"]) or key
    return (f"hw:{name}", False) if "_" in name and f"hw:{name}" in keys else None
