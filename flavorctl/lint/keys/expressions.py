"""Operator expressions in capabilities: and aggregate keys, which no validator parses (extra_specs_ops.match)."""

import re

from flavorctl.findings import Problem
from flavorctl.nova.keys.scheduling import AGGREGATE_PREFIX
from flavorctl.rules.keys import AT_LEAST, INVALID_EXPRESSION
from flavorctl.spelling import slip_for

_NUMERIC = ("=", "==", "!=", ">=", "<=")
_TEXTUAL = ("s==", "s!=", "s<", "s<=", "s>", "s>=")
_WORDS = ("<in>", "<all-in>", "<or>")
_OPERATORS = (*_NUMERIC, *_TEXTUAL, *_WORDS)
_MISTAKEN = {"=>": ">=", "=<": "<=", "<>": "s!=", "!": "s!=", "s=": "s==", "===": "s=="}
_FEATURES = "capabilities:cpu_info:features"
_TEXT_FACTS = ("host", "nodename", "hypervisor_type", "hypervisor_hostname", "cpu_arch", "boot_mode")
_TEXT_FACTS_OF_CPU = ("arch", "model", "vendor", "features")


def check_expression(key: str, value: str) -> Problem | None:
    operator, *operands = value.split() or [""]
    if operator not in _OPERATORS:
        return _check_lookalike(key, value) or _check_plain(key, value)
    if not operands:
        effect = "crashes the scheduler's request" if operator == "<or>" else "matches no host"
        return _problem(key, value, f"has no operand, and {effect}")
    if operator == "<or>":
        return _check_alternatives(key, value, operands)
    if operator == "<all-in>":
        return _check_operands(key, value, operands)
    if operator in _NUMERIC and (problem := _check_numeric(key, value, operator, operands[0])):
        return problem
    if len(operands) > 1:
        cures = {"s==": f"write {' '.join(operands)!r} with no operator", "<in>": "use <all-in> to test each word"}
        cure = cures.get(operator, "give one operand: a key holds one test")
        return _problem(key, value, f"tests only {operands[0]!r}, as {operator} takes one word", cure)
    if operator == "=":
        return Problem(AT_LEAST, f"{key}={value!r} means at least {operands[0]}", key=key, part="value")
    return None if operator == "s!=" else _check_operands(key, value, operands)


def _problem(key: str, value: str, what: str, cure: str | None = None, replacement: str | None = None) -> Problem:
    return Problem(INVALID_EXPRESSION, f"{key}={value!r} {what}", cure, key, "value", replacement)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _either(words: list[str]) -> str:
    return " ".join(f"<or> {word}" for word in words)


def _check_numeric(key: str, value: str, operator: str, operand: str) -> Problem | None:
    text_facts = [f"capabilities:{name}" for name in _TEXT_FACTS]
    text_facts += [f"capabilities:cpu_info:{name}" for name in _TEXT_FACTS_OF_CPU]
    if _is_number(operand) and key not in text_facts:
        return None
    textual = "s==" if operator == "=" else f"s{operator}"
    cure = f"write '{textual} {operand}' to compare text"
    if operator in (">=", "<=") and key not in text_facts:
        cure = "give a plain number, with no unit"
    return _problem(key, value, f"crashes the scheduler's request, as {operator} compares numbers only", cure)


def _check_alternatives(key: str, value: str, operands: list[str]) -> Problem | None:
    words = [word for word in operands if word != "<or>"]
    if skipped := [word for word in words if word not in operands[::2]]:
        cure = f"write {_either(words)!r}" if len(words) < 9 else None
        return _problem(key, value, f"never tests {skipped[0]!r}, as each choice needs an <or> of its own", cure)
    if key == _FEATURES:
        return _problem(key, value, "is compared with the whole list of features", "use <in> or <all-in>")
    return _check_operands(key, value, words)


def _check_operands(key: str, value: str, operands: list[str]) -> Problem | None:
    if key.startswith(AGGREGATE_PREFIX) and (listed := next((word for word in operands if "," in word), None)):
        what = f"cannot match {listed!r}, as the filter cuts metadata at commas"
        return _problem(key, value, what, "for any of several values, write '<or> a <or> b'")
    return None


def _check_lookalike(key: str, value: str) -> Problem | None:
    """A value that starts with no operator, and looks as if it did."""
    plain = "is compared as plain text"
    found = re.fullmatch(r"\s*(<[\w-]+>|[sS]?[<>=!]+)\s*(.*?)\s*", value, re.DOTALL)
    if found is None:
        if "<or>" not in value.split():
            return None
        meant = _either([word for word in value.split() if word != "<or>"])
        return _problem(key, value, f"{plain}, as it does not start with <or>", f"write {meant!r}")
    sign, rest = found.groups()
    if sign in (">", "<"):
        step = 1 if sign == ">" else -1
        bound = f"{sign}= {int(rest) + step}" if re.fullmatch("-?[0-9]+", rest) else f"{sign}="
        return _problem(key, value, f"{plain}, as there is no operator {sign}", f"use {bound!r}")
    operator = sign.lower() if sign.lower() in _OPERATORS else _MISTAKEN.get(sign) or slip_for(sign, _WORDS)
    if operator is None:
        return _problem(key, value, f"{plain}, as there is no operator {sign}") if rest else None
    meant = " ".join(f"{operator} {rest}".replace("<or>", " <or> ").split())
    sound = check_expression(key, meant) is None
    why = "a blank must follow the operator" if sign == operator else f"there is no operator {sign}"
    certain = sound and sign.lower() == operator
    return _problem(key, value, f"{plain}, as {why}", f"write {meant!r}" if sound else None, meant if certain else None)


def _check_plain(key: str, value: str) -> Problem | None:
    if key == _FEATURES:
        meant = f"<all-in> {' '.join(value.replace(',', ' ').split())}"
        return _problem(key, value, "is compared with the whole list of features", f"write {meant!r}")
    if not key.startswith(AGGREGATE_PREFIX):
        return None
    if "," in value:
        meant = _either([word.strip() for word in value.split(",") if word.strip()])
        what = "matches no host, as the filter cuts metadata at commas and not the flavor's value"
        return _problem(key, value, what, f"write {meant!r}" if meant else None)
    if value != value.strip():
        what = "matches no host because of the blank at its end: the filter trims metadata, but not this"
        return _problem(key, value, what, "remove the blank", value.strip())
    return None
