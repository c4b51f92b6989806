"""Every rule's id, severity and text. Each module holds one subject, and any layer may raise a rule.

A rule needs no registering: `all_rules` finds each constant of the type Rule in this folder.
"""

import importlib
import pkgutil
from functools import cache

from flavorctl.findings import Rule


@cache
def all_rules() -> dict[str, Rule]:
    """Return every rule by its id, sorted."""
    found = [rule for module in pkgutil.iter_modules(__path__) for rule in _rules_in(module.name)]
    rules = {rule.id: rule for rule in sorted(found)}
    assert len(rules) == len(found), "two rules have one id"
    return rules


def _rules_in(subject: str) -> list[Rule]:
    module = importlib.import_module(f"{__name__}.{subject}")
    return [value for value in vars(module).values() if isinstance(value, Rule)]
