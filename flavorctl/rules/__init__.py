"""Every rule's id, severity and text. Each module holds one subject, and any layer may raise a rule."""

import importlib
import pkgutil
from functools import cache

from flavorctl.findings import Rule


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule by its id, sorted."""
    found = [rule for module in pkgutil.iter_modules(__path__) for rule in rules_about(module.name)]
    rules = {rule.id: rule for rule in sorted(found)}
    assert len(rules) == len(found), "two rules have one id"
    return rules


def rules_about(subject: str) -> list[Rule]:
    """The rules of one of this folder's modules."""
    module = importlib.import_module(f"{__name__}.{subject}")
    return [value for value in vars(module).values() if isinstance(value, Rule)]
