"""Find what flavors have in common: extra specs become profiles, and sets of grants access lists."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.importers.naming import common_family, family, slug, unique

_LONGEST_NAME = 24
# What the keys that start like this are about. The first that fits counts.
_TOPICS = {
    "hw:cpu_policy=dedicated": "pinned",
    "hw:cpu_policy=shared": "shared-cpus",
    "hw:cpu_thread_policy": "threads",
    "hw:emulator": "threads",
    "hw:cpu_realtime": "realtime",
    "hw:cpu_": "topology",
    "hw:mem_page_size=small": "small-pages",
    "hw:mem_page_size=any": "any-pages",
    "hw:mem_page_size": "huge-pages",
    "hw:mem_encryption": "encrypted",
    "hw:numa_": "numa",
    "hw:tpm_": "tpm",
    "hw:watchdog": "watchdog",
    "hw:vif_multiqueue": "multiqueue",
    "hw_rng:": "rng",
    "hw_video:": "video",
    "quota:disk_": "disk-limits",
    "quota:vif_": "network-limits",
    "quota:cpu_": "cpu-limits",
    "quota:memory_": "memory-limits",
    "pci_passthrough:": "pci",
    "resources:VCPU=0": "bare-metal",
    "resources:MEMORY_MB=0": "bare-metal",
    "resources:DISK_GB=0": "no-local-disk",
}


class Profile(NamedTuple):
    specs: Mapping[str, str]
    flavors: tuple[str, ...]


def find_profiles(specs: Mapping[str, Mapping[str, str]]) -> dict[str, Profile]:
    """From each flavor's specs. Specs that always come together are one profile, so profiles never overlap."""
    holders: dict[tuple[str, str], list[str]] = {}
    for flavor, own in specs.items():
        for pair in own.items():
            holders.setdefault(pair, []).append(flavor)
    together: dict[tuple[str, ...], dict[str, str]] = {}
    for (key, value), flavors in sorted(holders.items()):
        together.setdefault(tuple(flavors), {})[key] = value
    uses = Counter(key for own in specs.values() for key in own)
    profiles = []
    for members, shared in sorted(together.items(), key=lambda entry: -len(entry[0])):
        # Flavors that agree on a key or two which most others set differently do so by chance, as in size.
        usual = any(2 * len(members) > uses[key] for key in shared)
        if len(members) > 1 and (len(shared) > 2 or (usual and len(shared) * len(members) > 3)):
            profiles.append(Profile(shared, members))
    return _named(profiles, specs.keys())


def _named(profiles: Sequence[Profile], flavors: Collection[str]) -> dict[str, Profile]:
    """After the flavors that it covers or what its specs are about, and among its like by a value too."""
    families, topics = Counter(map(family, flavors)), Counter(_topic(profile.specs) for profile in profiles)
    used: set[str] = set()
    named = {}
    for profile in profiles:
        kin, topic = common_family(profile.flavors), _topic(profile.specs)
        value = slug(next(iter(profile.specs.values())))
        wishes = [
            (len(profile.flavors) == len(flavors), "base"),
            (len(profile.flavors) == families[kin] and len(profile.specs) > 2, kin),
            (topics[topic] == 1, topic),
            (len(value) <= _LONGEST_NAME // 2, f"{topic}-{value}".rstrip("-")),
            (True, topic),
        ]
        named[unique(used, *(name for fits, name in wishes if fits))] = profile
    return named


def _topic(specs: Mapping[str, str]) -> str:
    topics = [topic for topic, _ in Counter(_topic_of(*pair) for pair in specs.items()).most_common() if topic]
    if "bare-metal" in topics:
        return "bare-metal"
    both = "-".join(topics[:2])
    return (both if len(both) <= _LONGEST_NAME else topics[0]) or "shared"


def _topic_of(key: str, value: str) -> str:
    if topic := next((topic for start, topic in _TOPICS.items() if f"{key}={value}".startswith(start)), None):
        return topic
    namespace, _, name = key.partition(":")
    if namespace.startswith(("trait", "resources")):
        return ("no-" if value == "forbidden" else "") + slug(name.removeprefix("CUSTOM_"))
    if key.startswith(AGGREGATE_SPEC):
        return slug({"true": name, "yes": name, "false": f"no-{name}", "no": f"no-{name}"}.get(value.lower(), value))
    return slug(name if namespace in ("hw", "os", "") else namespace)


class ProjectListUser(NamedTuple):
    """A private flavor, or a node class with pinned projects."""

    projects: frozenset[str]
    hints: tuple[str, ...]
    """What a list might be named after, the best first. Empty where there is no such thing."""


def find_access_lists(holders: Iterable[ProjectListUser], labels: Mapping[str, str]) -> dict[frozenset[str], str]:
    """A name for each set of several projects that is used more than once. `labels` has each project's name."""
    users: dict[frozenset[str], list[ProjectListUser]] = {}
    for holder in holders:
        users.setdefault(holder.projects, []).append(holder)
    used: set[str] = set()
    names = {}
    for projects, group in sorted(users.items(), key=lambda entry: -len(entry[1])):
        if len(projects) > 1 and len(group) > 1:
            shared = [hints[0] for hints in zip(*(h.hints for h in group), strict=True) if len(set(hints)) == 1]
            first, second, *others = sorted(slug(labels[project]) or "project" for project in projects)
            by_members = f"{first}-and-{'others' if others else second}"
            names[projects] = unique(used, *(f"{slug(hint)}-users" for hint in shared if slug(hint)), by_members)
    return names
