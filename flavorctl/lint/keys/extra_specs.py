"""Check a flavor's extra specs one key at a time."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from flavorctl.findings import Problem
from flavorctl.lint.keys.custom_keys import check_declared_value, declaration, declared_near
from flavorctl.lint.keys.misspellings import best_guess, near_miss, typo_in_template
from flavorctl.lint.keys.syntax import check_collisions, check_key_syntax, check_placement_key, check_value_syntax
from flavorctl.lint.keys.values import check_value
from flavorctl.nova.keys.bare_keys import is_capability, specs_in_value
from flavorctl.nova.keys.known import CustomKey, lookup, nova_namespace
from flavorctl.nova.keys.records import Key
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.names import fold
from flavorctl.nova.releases import DEFAULT_RELEASE, RELEASES, Release, release_label
from flavorctl.nova.standard_names import first_release
from flavorctl.rules.keys import (
    BARE_KEY,
    DEAD_KEY,
    DEPRECATED_KEY,
    MISSPELT_KEY,
    NEWER_TRAIT,
    UNAVAILABLE_KEY,
    UNDECLARED_KEY,
    UNKNOWN_KEY,
    VENDOR_KEY,
)
from flavorctl.spelling import Typo, did_you_mean, squash

_IMAGE_ONLY = (
    "hw[:_](architecture|machine_type|firmware_type|(disk|cdrom|input)_bus|(vif|scsi|video|rng|pointer)_model"
    "|qemu_guest_agent|video_ram|vm_mode)"
)


def check_specs(specs: Mapping[str, str], release: Release, custom: tuple[CustomKey, ...] = ()) -> list[Problem]:
    """Check each key and value by itself. check_boot finds the conflicts between keys."""
    problems = [found for key, value in specs.items() for found in _check_spec(key, value, release, custom)]
    return without_clashes(problems, specs) + check_collisions(specs)


def without_clashes(problems: list[Problem], existing: Mapping[str, str]) -> list[Problem]:
    """Return the problems, without any replacement that would give the object the same key twice."""
    taken: set[str] = set()
    kept = []
    for problem in problems:
        if problem.part == "key" and problem.replacement is not None:
            new = fold(problem.replacement)
            if new in taken or any(fold(key) == new for key in existing if key != problem.key):
                suggestion = f"keep only one {problem.replacement}, spelt that way"
                problem = problem._replace(suggestion=suggestion, replacement=None)
            taken.add(new)
        kept.append(problem)
    return kept


def silent_misspelling(key: str, release: Release = DEFAULT_RELEASE) -> str | None:
    """Return a typo in the key's own name that Nova would store, or None if Nova refuses such typos.

    A typo in the namespace, as in `HW:cpu_policy`, is stored whatever the key is.
    """
    start = key.rfind(":") + 1
    swaps = (key[:i] + key[i + 1] + key[i] + key[i + 2 :] for i in range(len(key) - 2, start - 1, -1))
    typo = next((swapped for swapped in swaps if swapped != key), key + key[-1:])
    value = "required" if key.startswith("trait") else "1"
    known = lookup(key)
    # A key that the validator refuses is written below 2.86, where nothing is checked.
    unchecked = known is None or not known.validated_in(release)
    return typo if unchecked or nova_accepts(typo, value, release) else None


def misspelt(key: str, meant: str, certain: bool, effect: str = "nothing reads") -> Problem:
    problem = Problem(MISSPELT_KEY, f"{effect} {key}", f"did you mean {meant}?", key, typo=Typo(key, meant))
    return problem._replace(replacement=meant if certain else None)


def check_lifetime(key: str, known: Key, release: Release) -> Problem | None:
    """Check that the release reads the key, and that later releases will too."""
    if release.nova < known.first:
        message = f"{key} is new in {release_label(known.first)}, and the release is {release_label(release.nova)}"
        return Problem(UNAVAILABLE_KEY, message, key=key)
    if known.removed is not None and release.nova >= known.removed:
        suggestion = f"use {known.replacement}" if known.replacement else "remove it: nothing takes its place"
        message = f"{key} was removed in {release_label(known.removed)}"
        return Problem(UNAVAILABLE_KEY, message, suggestion, key, replacement=known.replacement)
    if known.deprecated is None or release.nova < known.deprecated:
        return None
    message = f"{key} has been deprecated since {release_label(known.deprecated)}"
    if known.removed is not None:
        message += f" and is gone from {release_label(known.removed)}"
    if ":" not in key:
        message += ", and AggregateInstanceExtraSpecsFilter matches it against aggregate metadata"
    stages = f"remove it once {known.replacement} has been applied beside it; `flavorctl migrate` does both steps"
    return Problem(DEPRECATED_KEY, message, stages if known.replacement else None, key)


@lru_cache(maxsize=65536)
def _check_spec(key: str, value: str, release: Release, custom: tuple[CustomKey, ...]) -> tuple[Problem, ...]:
    if syntax := check_key_syntax(key) or check_value_syntax(key, value):
        return (syntax,)
    if (meant := specs_in_value(key, value)) and not declaration(key, custom):
        message = f"{key} is only a namespace, and Nova does not look for the rest of a key in the value {value!r}"
        written = " and ".join(f"{name}: {text}" for name, text in meant.items())
        return (Problem(MISSPELT_KEY, message, f"write {written}", key),)
    return tuple(problem for problem in _problems(key, value, release, custom) if problem)


def _problems(key: str, value: str, release: Release, custom: tuple[CustomKey, ...]) -> Iterator[Problem | None]:
    known, declared = lookup(key), declaration(key, custom)
    # A pattern such as hw:* must not turn off the checks of Nova's own keys.
    if declared and (declared.key == key or known is None or known.fork):
        yield check_declared_value(key, value, declared)
        if ":" not in key:
            yield _bare_key(key)
        elif known and known.namespace in ("resources", "trait", AGGREGATE_SPEC_PREFIX[:-1]):
            yield check_value(key, value, known.value, release)
    elif known:
        yield from _check_known(key, value, known, release)
        yield check_declared_value(key, value, declared) if declared else None
    else:
        # The value matters only as a sign of what kind of key was meant, and flavors differ in it.
        value_kind = value if value in ("required", "forbidden") else "1" if value.isdigit() else ""
        problem = _check_unknown(key, value_kind, release, custom)
        yield problem
        # The value is checked as that of the key that was meant, so that one run of --fix corrects both.
        if problem.replacement and (meant := lookup(problem.replacement)):
            found = check_value(problem.replacement, value, meant.value, release)
            yield found and found._replace(key=key)


def _check_known(key: str, value: str, known: Key, release: Release) -> Iterator[Problem | None]:
    if meant := typo_in_template(key):
        grouped = known.namespace in ("resources", "trait")
        yield misspelt(
            key, meant, True, "Nova makes a request group of the extra s in" if grouped else "no host matches"
        )
    elif known.namespace in ("resources", "trait"):
        wrong_names = check_placement_key(key)
        yield wrong_names[0] if wrong_names else _check_trait_age(key, release)
    elif known.dead:
        suggestion = f"use {known.replacement}" if known.replacement else None
        if known.namespace == "capabilities":
            yield Problem(DEAD_KEY, f"the scheduler has no {key} for any host, so none matches", suggestion, key)
        else:
            message = f"nothing reads {key}, although some releases' validators accept it"
            yield Problem(DEAD_KEY, message, suggestion, key, replacement=known.replacement)
    elif lifetime := check_lifetime(key, known, release):
        yield lifetime
    elif ":" not in key and key != "group_policy":
        yield _bare_key(key)
    elif known.fork and nova_namespace(key, release):
        yield Problem(VENDOR_KEY, f"only {known.owner}'s fork of Nova reads {key}", key=key)
    yield check_value(key, value, known.value, release)


def _check_trait_age(key: str, release: Release) -> Problem | None:
    name = key.partition(":")[2]
    # The newest release is installed with the newest os-traits in practice, although it allows an older one.
    if (first := min(first_release(name), RELEASES[-1].nova)) <= release.nova:
        return None
    message = f"trait {name} came with {release_label(first)}, so {release_label(release.nova)} may not know it"
    return Problem(NEWER_TRAIT, message, key=key)


@lru_cache(maxsize=16384)
def _check_unknown(key: str, value: str, release: Release, custom: tuple[CustomKey, ...]) -> Problem:
    if meant := declared_near(key, custom):
        return misspelt(key, meant, squash(meant) == squash(key), "custom_keys does not declare")
    if is_capability(key):
        return bare_capability(key)
    if image := re.fullmatch(_IMAGE_ONLY, key):
        message = f"{key} does nothing on a flavor: hw_{image[1]} is an image property"
        return Problem(UNKNOWN_KEY, message, "set it on the image", key)
    if typo := near_miss(key, value):
        return misspelt(key, *typo)
    if namespace := nova_namespace(key, release):
        guess = best_guess(key)
        suggestion = did_you_mean(guess, UNKNOWN_KEY.fix)
        if not guess and namespace == "hw" and key != "hw:":
            suggestion += f"; to match aggregate metadata, write {AGGREGATE_SPEC_PREFIX}{key}"
        return Problem(
            UNKNOWN_KEY, f"Nova's {namespace}: namespace has no key {key}", suggestion, key, typo=Typo(key, guess)
        )
    if ":" not in key:
        return _bare_key(key)
    return Problem(UNDECLARED_KEY, f"{key} is not a known key, and custom_keys does not declare it", key=key)


def bare_capability(key: str) -> Problem:
    message = f"{key} has no namespace, so ComputeCapabilitiesFilter matches it only on the hosts that report it"
    suggestion = f"write capabilities:{key}, which also keeps the flavor off the other hosts"
    return Problem(BARE_KEY, message, suggestion, key)


def _bare_key(key: str) -> Problem:
    if is_capability(key):
        return bare_capability(key)
    message = f"{key} has no namespace, so AggregateInstanceExtraSpecsFilter, if enabled, matches it against aggregates"
    suggestion = (
        f"write {AGGREGATE_SPEC_PREFIX}{key} to match aggregates, or give a label a namespace, as in site:{key}"
    )
    return Problem(BARE_KEY, message, suggestion, key)
