"""Check that the value of a known key does what it seems to say."""

import re

from flavorctl.findings import Problem
from flavorctl.lint.keys.expressions import check_expression
from flavorctl.nova.guest import PAGE_WORDS, parse_boolean, whole_number
from flavorctl.nova.keys.records import Value
from flavorctl.nova.keys.validation import is_in_range, passes_validator
from flavorctl.nova.releases import Release, release_label
from flavorctl.rules.keys import DOUBTFUL_VALUE, INVALID_VALUE
from flavorctl.spelling import Typo, did_you_mean, nearest, squash

_SYNONYMS = {
    "true": ("required", "dedicated"),
    "yes": ("required",),
    "false": ("forbidden", "disabled"),
    "no": ("forbidden",),
    "pinned": ("dedicated",),
    "2": ("2.0",),
}
_KIB = {"K": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}
# These are the page sizes of x86, Arm and POWER, in KiB.
_PAGE_SIZES = (4, 16, 64, 2 << 10, 16 << 10, 32 << 10, 512 << 10, 1 << 20, 16 << 20)


def check_value(key: str, value: str, expected: Value, release: Release) -> Problem | None:
    match expected.kind:
        case "expression":
            return check_expression(key, value)
        case "choice":
            return _check_choice(key, value, expected, release)
        case "integer":
            return _check_integer(key, value, expected)
        case "pages":
            return _check_page_size(key, value, expected)
        case "cpus":
            return _check_cpus(key, value, expected)
        case "aliases":
            return _check_aliases(key, value, expected)
        case "number" if not re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", value):
            return wrong_value(key, value, expected)
        case "boolean" if parse_boolean(value) is None:
            word = {"enable": "true", "enabled": "true", "disable": "false", "disabled": "false"}.get(value.lower())
            return wrong_value(key, value, expected, word or nearest(value, ("true", "false"), 0.7))
        case "pattern" if not passes_validator(expected, value, release):
            without_blanks = "".join(value.split())
            return wrong_value(
                key, value, expected, without_blanks if passes_validator(expected, without_blanks, release) else None
            )
    return None


def wrong_value(key: str, value: str, expected: Value, meant: str | None = None, certain: bool = False) -> Problem:
    suggestion = did_you_mean(meant, f"use {expected}")
    message = f"{key} takes {expected}, not {value!r}" if meant else f"{key} does not take {value!r}"
    return Problem(
        INVALID_VALUE, message, suggestion, key, "value", meant if certain else None, typo=Typo(value, meant)
    )


def wrong_choice(key: str, value: str, expected: Value) -> Problem:
    """Report a value that is not among the choices."""
    alike = [word for word in expected.choices if squash(word) == squash(value) and not squash(value).isdigit()]
    alike = alike or [word for word in expected.choices if word == value.strip()]
    if len(alike) == 1:
        return wrong_value(key, value, expected, alike[0], certain=True)
    other = next((word for word in _SYNONYMS.get(value.lower(), ()) if word in expected.choices), None)
    return wrong_value(key, value, expected, other or nearest(value, expected.choices, 0.7), other == "2.0")


def _check_choice(key: str, value: str, expected: Value, release: Release) -> Problem | None:
    if value not in expected.choices:
        return wrong_choice(key, value, expected)
    first = dict(expected.newer).get(value, 0)
    if first <= release.nova:
        return None
    message = f"{key}={value} is new in {release_label(first)}, and the release is {release_label(release.nova)}"
    return Problem(INVALID_VALUE, message, "choose another value, or correct cloud.release", key, "value")


def _check_integer(key: str, value: str, expected: Value) -> Problem | None:
    number = whole_number(value)
    if number is not None and number < 0 and key.startswith("resources"):
        message = f"{key}={value} is negative, so the scheduler drops it and the server boots without it"
        return Problem(INVALID_VALUE, message, "give the amount, or 0 to ask for none", key, "value")
    if not is_in_range(expected, number):
        whole = re.fullmatch(r"([0-9]+)\.0+", value)
        meant = whole[1] if whole and is_in_range(expected, int(whole[1])) else None
        return wrong_value(key, value, expected, meant, certain=len(value.partition(".")[2]) == 1)
    if value != str(number):
        return Problem(DOUBTFUL_VALUE, f"Nova reads {key}={value!r} as {number}", f"write {number}", key, "value")
    return None


def _check_page_size(key: str, value: str, expected: Value) -> Problem | None:
    """Check a page size against what hardware._get_numa_pagesize_constraint reads."""
    if value in PAGE_WORDS:
        return None
    size = re.fullmatch(r"(?ai)\s*(\d+)\s*(?:([KMGT])(i?))?(b|bit)?\s*", value)
    if size is None:
        meant = "large" if value.lower().startswith("huge") else nearest(value.strip(), PAGE_WORDS, 0.7)
        return wrong_value(key, value, expected, meant, meant == value.strip().lower())
    number, prefix, binary, unit = size.groups("")
    kib = int(number) * _KIB[prefix.upper()] if prefix else int(number) / 1024 if unit else int(number)
    meant = number + prefix.upper() + binary.lower() + "B" * bool(prefix or unit)
    if value != meant:
        bits = unit in ("b", "bit") and value == meant[:-1] + unit
        effect = f"counts bits, which makes pages of {kib / 8:g} KiB" if bits else "is not a size that Nova can read"
        certain = meant if kib in _PAGE_SIZES else None
        message, typo = f"{key}={value} {effect}", Typo(value, meant)
        return Problem(INVALID_VALUE, message, f"did you mean {meant}?", key, "value", certain, typo=typo)
    if kib in _PAGE_SIZES:
        return None
    possible = kib >= 4 and kib == int(kib) and int(kib).bit_count() == 1
    guess = {"1": "1GB", "2": "2MB", "1024": "1GB", "4096": "4KB", "2097152": "2MB", "1073741824": "1GB"}.get(value)
    suggestion = f"did you mean {guess}? A bare number is in KiB" if guess else "x86 hosts have 4KB, 2MB and 1GB"
    message = (
        f"{key}={value} asks for pages of {kib:,.10g} KiB, which {'few hosts have' if possible else 'no host has'}"
    )
    return Problem(
        DOUBTFUL_VALUE if possible else INVALID_VALUE, message, suggestion, key, "value", typo=Typo(value, guess)
    )


def _check_cpus(key: str, value: str, expected: Value) -> Problem | None:
    """Check a list of vCPUs against what both the validator and hardware.parse_cpu_spec accept."""
    form = r"(?a)\^?\d+(-\d+)?(,\^?\d+(-\d+)?)*"
    if not re.fullmatch(form, value):
        without_blanks = re.sub(r"\s*([-,^])\s*", r"\1", value).strip().strip(",")
        return wrong_value(
            key, value, expected, without_blanks if re.fullmatch(form, without_blanks) else None, certain=True
        )
    for start, end in re.findall(r"(\d+)-(\d+)", value):
        if int(start) > int(end):
            message = f"{key} has the reversed range {start}-{end}, on which every boot fails"
            typo = Typo(f"{start}-{end}", f"{end}-{start}")
            return Problem(INVALID_VALUE, message, f"did you mean {typo.meant}?", key, "value", typo=typo)
    return None


def _check_aliases(key: str, value: str, expected: Value) -> Problem | None:
    """Check a list of aliases against what pci.request._translate_alias_to_requests reads."""
    entries = [entry.strip() for entry in value.split(",")]
    pairs = [re.fullmatch(r"([^:]+):([0-9]+)", entry) for entry in entries]
    if not all(pairs):
        meant = ",".join(entry if ":" in entry else f"{entry}:1" for entry in entries if entry)
        meant = re.sub(r":\s+", ":", meant)
        is_valid = re.fullmatch(r"[^:,]+:[0-9]+(,[^:,]+:[0-9]+)*", meant)
        return wrong_value(key, value, expected, meant if is_valid else None)
    for pair in pairs:
        if pair and int(pair[2]) == 0:
            message = f"{key} asks for 0 devices of {pair[1]!r}, so the server gets none"
            return Problem(INVALID_VALUE, message, "give a count of 1 or more, or leave the alias out", key, "value")
    return None
