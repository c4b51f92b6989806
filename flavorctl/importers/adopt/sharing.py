"""Find what flavors have in common: shared extra specs become profiles, and shared grants become access lists."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flavorctl.importers.naming import common_family, family, natural_order, slug, take_unused_name
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX

_LONGEST_NAME = 24
_SHARE_FOR_BASE = 0.9
# The topic of a spec whose `key=value` starts like this. The first match counts.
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


class SpecUser(NamedTuple):
    """A family, a size, a variant or a flavor of its own, with the extra specs that would be written on it."""

    specs: Mapping[str, str]
    flavors: Sequence[str]
    variant: str = ""


class SharedSpecs(NamedTuple):
    specs: Mapping[str, str]
    users: tuple[int, ...]
    """The positions of its users."""


def find_profiles(users: Sequence[SpecUser]) -> dict[str, SharedSpecs]:
    """Specs that always come together make one profile, so no two overlap."""
    users_with: dict[tuple[str, str], list[int]] = {}
    for position, user in enumerate(users):
        for pair in user.specs.items():
            users_with.setdefault(pair, []).append(position)
    together: dict[tuple[int, ...], dict[str, str]] = {}
    for (key, value), positions in sorted(users_with.items()):
        together.setdefault(tuple(positions), {})[key] = value
    uses = Counter(key for user in users for key in user.specs)
    profiles = []
    for members, shared in sorted(together.items(), key=lambda entry: -len(entry[0])):
        # If most users give a key another value, these agree on it by chance, perhaps because they have one size.
        usual = any(2 * len(members) > uses[key] for key in shared) or _common_variant(users, members)
        if len(members) > 1 and (len(shared) > 1 or (usual and len(members) > 2)):
            profiles.append(SharedSpecs(shared, members))
    return _named(profiles, users)


def _common_variant(users: Sequence[SpecUser], positions: Iterable[int]) -> str:
    variants = {slug(users[position].variant) for position in positions}
    return variants.pop() if len(variants) == 1 else ""


def _named(profiles: Sequence[SharedSpecs], users: Sequence[SpecUser]) -> dict[str, SharedSpecs]:
    """Name each profile after its flavors, its variant or its topic. If that is not enough, add one of its values."""
    flavors = {flavor for user in users for flavor in user.flavors}
    families, topics = Counter(map(family, flavors)), Counter(_topic(profile.specs) for profile in profiles)
    used: set[str] = set()
    named = {}
    for profile in profiles:
        own = {flavor for position in profile.users for flavor in users[position].flavors}
        shared_family, topic = common_family(own), _topic(profile.specs)
        value = slug(next(iter(profile.specs.values())))
        candidates = [
            (len(own) >= _SHARE_FOR_BASE * len(flavors), "base"),
            (True, _common_variant(users, profile.users)),
            (len(own) == families[shared_family] and len(profile.specs) > 2, shared_family),
            (topics[topic] == 1, topic),
            (len(value) <= _LONGEST_NAME // 2, f"{topic}-{value}".rstrip("-")),
            (True, topic),
        ]
        named[take_unused_name(used, *(name for fits, name in candidates if fits))] = profile
    return {name: named[name] for name in sorted(named, key=lambda name: (name != "base", natural_order(name)))}


def _topic(specs: Mapping[str, str]) -> str:
    topics = [topic for topic, _ in Counter(_topic_of(*pair) for pair in specs.items()).most_common() if topic]
    if "bare-metal" in topics:
        return "bare-metal"
    namespace, _, name = next(iter(specs)).partition(":")
    if len(specs) == 1 and topics == [slug(namespace)] and slug(name):  # The key's name says more than its owner's.
        return slug(name)
    both = "-".join(topics[:2])
    return (both if len(both) <= _LONGEST_NAME else topics[0]) or "shared"


def _topic_of(key: str, value: str) -> str:
    if topic := next((topic for start, topic in _TOPICS.items() if f"{key}={value}".startswith(start)), None):
        return topic
    namespace, _, name = key.partition(":")
    if namespace.startswith(("trait", "resources")):
        return ("no-" if value == "forbidden" else "") + slug(name.removeprefix("CUSTOM_"))
    if key.startswith(AGGREGATE_SPEC_PREFIX):
        return slug({"true": name, "yes": name, "false": f"no-{name}", "no": f"no-{name}"}.get(value.lower(), value))
    return slug(name if namespace in ("hw", "os", "") else namespace)


class ProjectListUser(NamedTuple):
    """A private flavor, or a node class that is reserved for projects."""

    projects: frozenset[str]
    hints: tuple[str, ...]
    """The words that a list could be named after, the best first. A missing word is empty text."""


def find_access_lists(all_users: Iterable[ProjectListUser], labels: Mapping[str, str]) -> dict[frozenset[str], str]:
    """Name each set of several projects that is used more than once. `labels` has each project's name."""
    users: dict[frozenset[str], list[ProjectListUser]] = {}
    for user in all_users:
        users.setdefault(user.projects, []).append(user)
    used: set[str] = set()
    names = {}
    for projects, group in sorted(users.items(), key=lambda entry: -len(entry[1])):
        if len(projects) > 1 and len(group) > 1:
            shared = [hints[0] for hints in zip(*(user.hints for user in group), strict=True) if len(set(hints)) == 1]
            first, second, *others = sorted(slug(labels[project]) or "project" for project in projects)
            by_members = f"{first}-and-{'others' if others else second}"
            names[projects] = take_unused_name(
                used, *(f"{slug(hint)}-users" for hint in shared if slug(hint)), by_members
            )
    return names
