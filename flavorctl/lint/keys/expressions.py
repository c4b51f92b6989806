"""Check the operators in capabilities: and aggregate extra specs, which none of Nova's validators parse."""

import re

from flavorctl.findings import Problem
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, nonempty_values
from flavorctl.nova.operators import (
    ANY_OF,
    CONTAINS,
    CONTAINS_ALL,
    NOT_EQUAL,
    NUMERIC_OPERATORS,
    OPERATORS,
    Expression,
    any_of,
    parse,
)
from flavorctl.rules.keys import AT_LEAST, INVALID_EXPRESSION
from flavorctl.spelling import typo_for

_WORD_OPERATORS = (CONTAINS, CONTAINS_ALL, ANY_OF)
_MISTYPED_OPERATORS = {"=>": ">=", "=<": "<=", "<>": "s!=", "!": "s!=", "s=": "s==", "===": "s=="}
_FEATURES = "capabilities:cpu_info:features"
_TEXT_CAPABILITIES = ("host", "nodename", "hypervisor_type", "hypervisor_hostname", "cpu_arch", "boot_mode")
_TEXT_CPU_INFO = ("arch", "model", "vendor", "features")


def check_expression(key: str, value: str) -> Problem | None:
    expression = parse(value)
    if expression is None:
        return _check_lookalike(key, value) or _check_plain(key, value)
    operator, operands = expression.operator, expression.words
    if not operands:
        effect = "crashes the scheduler's request" if operator == ANY_OF else "matches no host"
        return _problem(key, value, f"has no operand, and {effect}")
    if operator == ANY_OF:
        return _check_alternatives(key, value, expression)
    if operator == CONTAINS_ALL:
        return _check_operands(key, value, operands)
    if operator in NUMERIC_OPERATORS and (problem := _check_numeric(key, value, operator, operands[0])):
        return problem
    if len(operands) > 1:
        by_operator = {
            "s==": f"write {' '.join(operands)!r} with no operator",
            CONTAINS: "use <all-in> to test each word",
        }
        suggestion = by_operator.get(operator, "give one operand: a key holds one test")
        return _problem(key, value, f"tests only {operands[0]!r}, as {operator} takes one word", suggestion)
    if operator == "=":
        return Problem(AT_LEAST, f"{key}={value!r} means at least {operands[0]}", key=key, part="value")
    return None if operator == NOT_EQUAL else _check_operands(key, value, operands)


def _problem(
    key: str, value: str, effect: str, suggestion: str | None = None, replacement: str | None = None
) -> Problem:
    return Problem(INVALID_EXPRESSION, f"{key}={value!r} {effect}", suggestion, key, "value", replacement)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _check_numeric(key: str, value: str, operator: str, operand: str) -> Problem | None:
    text_keys = [f"capabilities:{name}" for name in _TEXT_CAPABILITIES]
    text_keys += [f"capabilities:cpu_info:{name}" for name in _TEXT_CPU_INFO]
    if _is_number(operand) and key not in text_keys:
        return None
    textual = "s==" if operator == "=" else f"s{operator}"
    suggestion = f"write '{textual} {operand}' to compare text"
    if operator in (">=", "<=") and key not in text_keys:
        suggestion = "give a plain number, with no unit"
    return _problem(key, value, f"crashes the scheduler's request, as {operator} compares numbers only", suggestion)


def _check_alternatives(key: str, value: str, expression: Expression) -> Problem | None:
    words = [word for word in expression.words if word != ANY_OF]
    if skipped := [word for word in words if word not in expression.operands]:
        suggestion = f"write {any_of(words)!r}" if len(words) < 9 else None
        return _problem(key, value, f"never tests {skipped[0]!r}, as each choice needs an <or> of its own", suggestion)
    if key == _FEATURES:
        return _problem(key, value, "is compared with the whole list of features", "use <in> or <all-in>")
    return _check_operands(key, value, words)


def _check_operands(key: str, value: str, operands: list[str]) -> Problem | None:
    if key.startswith(AGGREGATE_SPEC_PREFIX) and (listed := next((word for word in operands if "," in word), None)):
        effect = f"cannot match {listed!r}, as the filter cuts metadata at commas"
        return _problem(key, value, effect, "for any of several values, write '<or> a <or> b'")
    return None


def _check_lookalike(key: str, value: str) -> Problem | None:
    """Check a value that only looks as if it started with an operator."""
    plain = "is compared as plain text"
    found = re.fullmatch(r"\s*(<[\w-]+>|[sS]?[<>=!]+)\s*(.*?)\s*", value, re.DOTALL)
    if found is None:
        if ANY_OF not in value.split():
            return None
        meant = any_of([word for word in value.split() if word != ANY_OF])
        return _problem(key, value, f"{plain}, as it does not start with <or>", f"write {meant!r}")
    sign, rest = found.groups()
    if sign in (">", "<"):
        step = 1 if sign == ">" else -1
        bound = f"{sign}= {int(rest) + step}" if re.fullmatch("-?[0-9]+", rest) else f"{sign}="
        return _problem(key, value, f"{plain}, as there is no operator {sign}", f"use {bound!r}")
    operator = (
        sign.lower() if sign.lower() in OPERATORS else _MISTYPED_OPERATORS.get(sign) or typo_for(sign, _WORD_OPERATORS)
    )
    if operator is None:
        return _problem(key, value, f"{plain}, as there is no operator {sign}") if rest else None
    meant = " ".join(f"{operator} {rest}".replace(ANY_OF, f" {ANY_OF} ").split())
    is_valid = check_expression(key, meant) is None
    why = "a blank must follow the operator" if sign == operator else f"there is no operator {sign}"
    certain = is_valid and sign.lower() == operator
    return _problem(
        key, value, f"{plain}, as {why}", f"write {meant!r}" if is_valid else None, meant if certain else None
    )


def _check_plain(key: str, value: str) -> Problem | None:
    if key == _FEATURES:
        meant = f"<all-in> {' '.join(value.replace(',', ' ').split())}"
        return _problem(key, value, "is compared with the whole list of features", f"write {meant!r}")
    if not key.startswith(AGGREGATE_SPEC_PREFIX):
        return None
    if "," in value:
        meant = any_of(nonempty_values(value))
        effect = "matches no host, as the filter cuts metadata at commas and not the flavor's value"
        return _problem(key, value, effect, f"write {meant!r}" if meant else None)
    if value != value.strip():
        effect = "matches no host because of the blank at its end: the filter trims metadata, but not this"
        return _problem(key, value, effect, "remove the blank", value.strip())
    return None
