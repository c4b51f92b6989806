"""Check an aggregate's metadata. Nova stores anything there, and most keys are the site's own."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

from flavorctl.findings import Problem
from flavorctl.lint.keys.custom_keys import check_declared_value, declaration, declared_near
from flavorctl.lint.keys.extra_specs import check_lifetime, misspelt, without_clashes
from flavorctl.lint.keys.placement_names import guess_name
from flavorctl.lint.keys.syntax import (
    check_collisions,
    check_key_syntax,
    check_placement_key,
    check_value_syntax,
    check_zone,
)
from flavorctl.lint.keys.values import check_value, wrong_choice
from flavorctl.nova.keys.known import CustomKey, all_keys, lookup
from flavorctl.nova.keys.records import NOVA, Key, choice
from flavorctl.nova.metadata import (
    AGGREGATE_SPEC_PREFIX,
    TENANT_KEY,
    ZONE_KEY,
    is_tenant_key,
    nonempty_values,
    tenant_entries,
    trait_key,
)
from flavorctl.nova.releases import SUFFIXED_TENANT_KEYS, Release, release_label
from flavorctl.nova.standard_names import TRAIT
from flavorctl.phrases import listing
from flavorctl.rules.keys import DEAD_METADATA, INVALID_VALUE, METADATA_PREFIX, SUFFIXED_TENANT_KEY
from flavorctl.spelling import squash, typo_for


def check_metadata(metadata: Mapping[str, str], release: Release, custom: tuple[CustomKey, ...] = ()) -> list[Problem]:
    problems = [found for key, value in metadata.items() for found in _check_entry(key, value, release, custom)]
    if not SUFFIXED_TENANT_KEYS.is_in(release.nova):
        problems += _check_suffixed_tenants(metadata, release)
    return without_clashes(problems, metadata) + check_collisions(metadata)


@lru_cache(maxsize=16384)
def _check_entry(key: str, value: str, release: Release, custom: tuple[CustomKey, ...]) -> tuple[Problem, ...]:
    if syntax := check_key_syntax(key) or check_value_syntax(key, value):
        return (syntax,)
    known, declared = lookup(key, "aggregate"), declaration(key, custom)
    prefix, _, name = key.partition(":")
    if name and typo_for(prefix, [AGGREGATE_SPEC_PREFIX]):
        message = f"no flavor matches {key}: the prefix belongs on the flavor only"
        return (Problem(METADATA_PREFIX, message, f"name the key {name}", key, replacement=name),)
    if declared and (known is None or (known.dead and declared.key == key)):
        found = (check_declared_value(key, item, declared) for item in nonempty_values(value))
        return tuple(_for_list_item(problem, value) for problem in found if problem)
    problems = _check_known(key, value, known, release) if known else [_check_unknown(key, value, custom)]
    return tuple(problem for problem in problems if problem)


def _for_list_item(problem: Problem, value: str) -> Problem:
    """Drop the replacement of one item of a list, because it would be written over the whole value."""
    return problem._replace(replacement=None) if "," in value else problem


def _check_known(key: str, value: str, known: Key, release: Release) -> Iterator[Problem | None]:
    if known.dead:
        suggestion = f"set {key} in each compute node's nova.conf, or the ratio in Placement"
        yield Problem(DEAD_METADATA, f"{key} has no effect on an aggregate", suggestion, key)
    elif known.namespace == "trait":
        yield from check_placement_key(key)
        if value == "forbidden":
            message = f"{key}=forbidden has no effect on an aggregate, where Nova reads only required"
            yield Problem(DEAD_METADATA, message, "forbid the trait on the flavors", key, "value")
        else:
            yield check_value(key, value, known.value, release)
    elif key == ZONE_KEY:
        yield from (problem._replace(part="value") for problem in check_zone(value))
    elif key == "group_policy":
        policies = choice("none", "isolate")
        wrong = [item for item in nonempty_values(value) or [""] if item not in policies.choices]
        yield from (_for_list_item(wrong_choice(key, item, policies), value) for item in wrong)
    elif is_tenant_key(key):
        yield _check_tenants(key, value)
    elif key == "instance_type" and not nonempty_values(value):
        message = "instance_type is empty, so AggregateTypeAffinityFilter shuts out every flavor"
        yield Problem(INVALID_VALUE, message, "list flavor names, or remove the key", key, "value")
    else:
        # A multiplier that comes before its weigher only leaves the order of hosts as it was.
        early = check_lifetime(key, known, release)
        yield early and early._replace(severity="warning")
        yield check_value(key, value, known.value, release)


def _check_tenants(key: str, value: str) -> Problem | None:
    if not nonempty_values(value):
        message = f"{key} names no project; as the only such key, it shuts out every project"
        return Problem(INVALID_VALUE, message, "list project ids, or remove the key", key, "value")
    if malformed := next((item for item in nonempty_values(value) if not re.fullmatch(r"[\w.-]+", item)), None):
        suggestion = "give ids, not names, with commas between"
        return Problem(INVALID_VALUE, f"{key} has {malformed!r}, which is no project id", suggestion, key, "value")
    return None


def _check_suffixed_tenants(metadata: Mapping[str, str], release: Release) -> Iterator[Problem]:
    listed = set(nonempty_values(metadata.get(TENANT_KEY, "")))
    effect = f"shuts out {{}}, which {TENANT_KEY} lacks" if listed else "keeps the hosts open to every project"
    for key, value in tenant_entries(metadata.items()).items():
        if missing := set(nonempty_values(value)) - listed:
            ignores = f"in {release_label(release.nova)}, AggregateMultiTenancyIsolation ignores {key}"
            yield Problem(SUFFIXED_TENANT_KEY, f"{ignores} and {effect.format(listing(missing))}", key=key)


@cache
def _distinctive_keys() -> tuple[str, ...]:
    """Return those of Nova's keys that are too long for a site's own key to resemble by chance."""
    keys = (key for key in all_keys() if key.scope == "aggregate" and key.owner == NOVA and not key.dead)
    return tuple(key.name for key in keys if "{" not in key.name and len(key.name) > 11 and key.name[:3] != "hw_")


def _check_unknown(key: str, value: str, custom: tuple[CustomKey, ...]) -> Problem | None:
    if meant := typo_for(key, _distinctive_keys()):
        return misspelt(key, meant, squash(meant) == squash(key) and meant != ZONE_KEY, "Nova does not read")
    if meant := _near_tenant_key(key):
        return misspelt(key, meant, squash(meant) == squash(key), "Nova does not read")
    prefix, _, name = key.partition(":")
    if name and typo_for(prefix.rstrip("0123456789"), ["trait"]) and value.lower() in ("required", "forbidden"):
        guess, certain = guess_name(name, TRAIT)
        return misspelt(key, trait_key(guess if guess and certain else name), certain, "Nova does not read")
    if meant := declared_near(key, custom):
        return misspelt(key, meant, squash(meant) == squash(key), "custom_keys does not declare")
    spec = lookup(key)
    if spec and spec.owner == NOVA and spec.namespace:
        message = f"{key} is an extra spec, and on an aggregate it configures nothing"
        suggestion = f"set it on the flavors; keep it here only for a flavor's {AGGREGATE_SPEC_PREFIX}{key} to match"
        return Problem(DEAD_METADATA, message, suggestion, key)
    return None


def _near_tenant_key(key: str) -> str | None:
    """Return the tenant key that was meant. The suffix can be anything, so each run of leading words is tried."""
    if squash(key) in ("filtertenant", "filtertenants", "filterproject", "filterprojects"):
        return TENANT_KEY
    for end in (word.end() for word in re.finditer("[a-zA-Z]+", key)):
        stem = squash(key[:end])
        if "i" in stem[-3:] and typo_for(stem, [TENANT_KEY, "filter_project_id"]):
            return TENANT_KEY + key[end:]
    return None
