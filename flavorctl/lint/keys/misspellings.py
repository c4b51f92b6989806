"""Which known extra spec an unknown one was meant to be."""

import re
from functools import lru_cache
from typing import NamedTuple

from flavorctl.nova.keys.known import all_keys
from flavorctl.nova.keys.records import NOVA
from flavorctl.nova.keys.scheduling import AGGREGATE_PREFIX
from flavorctl.nova.standard_names import RESOURCE_CLASS, TRAIT, cure_name, is_custom, is_valid_name
from flavorctl.spelling import edits, nearest, slip_for, squash

_AGGREGATE = AGGREGATE_PREFIX.removesuffix(":")
_CPU_INFO = "capabilities:cpu_info:"
_CPU_FACTS = (
    *("arch", "model", "vendor", "features", "topology", "maxphysaddr", "maxphysaddr:mode", "maxphysaddr:bits"),
    *(f"topology:{part}" for part in ("cells", "sockets", "cores", "threads")),
)
_NOVAS = ("accel", "hw", "hw_rng", "hw_video", "os", "quota", "vmware")
_OTHER_WORDS = {"capability": "capabilities", "pci": "pci_passthrough", "rng": "hw_rng", "hardware": "hw"}


def slip_in_known(key: str) -> str | None:
    """For a key that fits a template: the key that was meant, where it fits only by accident."""
    # Nova takes the s for the suffix of a request group.
    if plural := re.match(r"(trait|resources)s((?:[0-9]*|[_-][^:]*):.*)", key):
        return plural[1] + plural[2]
    if key.startswith(AGGREGATE_PREFIX):
        name = key.removeprefix(AGGREGATE_PREFIX).removeprefix(AGGREGATE_PREFIX).lstrip()
        return AGGREGATE_PREFIX + name if AGGREGATE_PREFIX + name != key else None
    if key.startswith(_CPU_INFO) and (fact := key.removeprefix(_CPU_INFO)) not in _CPU_FACTS:
        meant = slip_for(fact, _CPU_FACTS, 4) or {"architecture": "arch", "flags": "features"}.get(fact)
        if f"topology:{fact}" in _CPU_FACTS:
            meant = f"topology:{fact}"
        return meant and _CPU_INFO + meant
    return None


def near_miss(key: str, value: str) -> tuple[str, bool] | None:
    """The key that an unknown one can only be a slip for, and whether it is safe to put in its place."""
    spellings = _spellings(key)
    alike = spellings.by_letters.get(squash(key))
    if alike and (":" in key or not alike.startswith(":")):
        return alike, True
    if meant := _near_template(key, value):
        return meant
    namespace, colon, name = key.partition(":")
    if not colon:
        return _near_bare(key, spellings.novas)
    if namespace in spellings.names:
        return _near_name(namespace, name, spellings.names[namespace])
    for known, names in spellings.names.items():
        if not _is_slip(namespace, known):
            continue
        if found := slip_for(name, names):
            return f"{known}:{found}", found == name
        # Nobody names a namespace of their own like this, whatever follows.
        if namespace != "pci" and (len(known) > 11 or (squash(namespace) == squash(known) and known in _NOVAS)):
            return f"{known}:{name}", False
    return None


def best_guess(key: str) -> str | None:
    """A suggestion for a key that is wrong in any case, being in a namespace of Nova's."""
    spellings = _spellings(key)
    namespace, _, name = key.partition(":")
    if elsewhere := [known for known in spellings.novas if known.rpartition(":")[2] == name]:
        return elsewhere[0]
    if namespace == "capabilities" and (fact := name.removeprefix("cpu_")) in _CPU_FACTS:
        return _CPU_INFO + fact
    names = spellings.names.get(namespace, [])
    reordered = [known for known in names if sorted(known.split("_")) == sorted(name.split("_"))]
    meant = reordered[0] if reordered else nearest(name, names, 0.8)
    return meant and f"{namespace}:{meant}"


class _Spellings(NamedTuple):
    """The keys that are worth suggesting."""

    by_letters: dict[str, str]
    names: dict[str, list[str]]
    """By namespace."""
    novas: list[str]


def _spellings(typed: str) -> _Spellings:
    """With the number and the path that were typed filled into the templates."""
    number = re.search("(?i)(?:cpus?|mem|disk|v)[^0-9]?([0-9]+)", typed)
    path = typed.split(":")[2:] if typed[:3].lower() == "cap" else []
    return _filled(str(int(number[1])) if number else "0", "".join(f":{part}" for part in path))


@lru_cache(maxsize=64)
def _filled(number: str, path: str) -> _Spellings:
    spellings = _Spellings({}, {}, [])
    for record in all_keys():
        key = record.name.replace("{n}", number).replace("{path}", path)
        if record.scope != "flavor" or record.dead or record.removed or record.deprecated or "{" in key:
            continue
        spellings.by_letters[squash(key)] = key
        if record.namespace is not None:
            spellings.names.setdefault(record.namespace, []).append(key.partition(":")[2])
        if record.owner == NOVA:
            spellings.novas.append(key)
    return spellings


def _near_name(namespace: str, name: str, names: list[str]) -> tuple[str, bool] | None:
    meant = slip_for(name, names)
    if meant is None:
        return None
    one_off = [known for known in names if edits(squash(name), squash(known), 1) <= 1]
    same_number = re.findall("[0-9]+", name) == re.findall("[0-9]+", meant)
    return f"{namespace}:{meant}", one_off == [meant] and same_number


def _is_slip(namespace: str, known: str) -> bool:
    """Loose for short namespaces, so the rest of the key has to bear it out."""
    if not namespace or not known:
        return namespace == known
    most = 1 if len(known) < 12 else 2
    return _OTHER_WORDS.get(namespace) == known or edits(squash(namespace), squash(known), most) <= most


def _near_template(key: str, value: str) -> tuple[str, bool] | None:
    """Slips in the prefixes whose keys the operator names: aggregate keys, resources and traits."""
    if spelt := re.fullmatch(r"(?i)aggregate[_ -]instance[_ -]extra[_ -]specs?[_. -](.+)", key):
        return AGGREGATE_PREFIX + spelt[1], False
    namespace, colon, name = key.partition(":")
    if not colon:
        return _near_bare_request(key, value)
    if name and slip_for(namespace, [_AGGREGATE]):
        return AGGREGATE_PREFIX + name, True
    shortened = len(namespace) > 15 and nearest(namespace, [_AGGREGATE], 0.7)
    if name and (shortened or namespace.lower() in ("agg", "aggregate", "aggregates")):
        return AGGREGATE_PREFIX + name, False
    stem, group = re.split(r"(?=[0-9_. -]|$)", namespace, maxsplit=1)
    group = re.sub("[. ]", "", group)[:64]
    for prefix, vocabulary in (("resources", RESOURCE_CLASS), ("trait", TRAIT)):
        plain = stem.lower().removesuffix("s") == prefix.removesuffix("s")
        if name and (plain or edits(stem.lower(), prefix, 1) <= 1):
            cure, certain = cure_name(name, vocabulary)
            if certain or (plain and not group):
                return f"{prefix}{group}:{cure if certain else name}", certain and len(namespace) < 64
    return None


def _near_bare_request(key: str, value: str) -> tuple[str, bool] | None:
    """`trait_CUSTOM_X`, or a trait or resource class with no prefix at all."""
    glued = re.fullmatch(r"(?:(trait|resource)s?([0-9]*)[_. -])?([A-Z][A-Z0-9_]+)", key)
    if glued is None:
        return None
    stem, group, name = glued.groups("")
    if (stem == "trait" or value in ("required", "forbidden")) and is_valid_name(name, TRAIT):
        return f"trait{group}:{name}", False
    if (stem or (value.isdigit() and not is_custom(name))) and is_valid_name(name, RESOURCE_CLASS):
        return f"resources{group}:{name}", False
    return None


def _near_bare(key: str, keys: list[str]) -> tuple[str, bool] | None:
    if meant := slip_for(key, keys, shortest=8):
        return meant, False
    if key in ("pci_passthrough", "pci_alias"):
        return "pci_passthrough:alias", False
    if key == _AGGREGATE:
        return AGGREGATE_PREFIX + "KEY", False
    # A bare key may be meant for the aggregate filter, so only Nova's compound names count.
    name = slip_for(key, ["hide_hypervisor_id"]) or key
    return (f"hw:{name}", False) if "_" in name and f"hw:{name}" in keys else None
