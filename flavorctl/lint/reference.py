"""Every rule, gathered from the modules that define them."""

import importlib
import pkgutil
from functools import cache

from flavorctl.findings import Rule

_PACKAGES = ("catalog", "registry", "lint", "plan")


@cache
def all_rules() -> dict[str, Rule]:
    """By id, sorted."""
    found = {rule for package in _PACKAGES for rules in rules_by_module(package).values() for rule in rules}
    rules = {rule.id: rule for rule in sorted(found)}
    assert len(rules) == len(found), "two rules have one id"
    return rules


def rules_by_module(package_name: str) -> dict[str, list[Rule]]:
    """The rules that each module of one of flavorctl's packages defines or imports."""
    package = importlib.import_module(f"flavorctl.{package_name}")
    names = [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    return {
        name: [value for value in vars(importlib.import_module(name)).values() if isinstance(value, Rule)]
        for name in names
    }
