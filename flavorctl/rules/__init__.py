"""Every rule's id, severity and text. Each module holds one subject, and any layer may raise a rule.

A rule needs no registering: `all_rules` finds each constant of the type Rule in this folder. The Markdown file beside
each module says why its rules matter, and has their examples. `descriptions.py` reads those, and shows their form.
"""

import importlib
import pkgutil
from functools import cache

from flavorctl.findings import Rule


@cache
def all_rules() -> dict[str, Rule]:
    """Return every rule by its id, sorted."""
    subjects = (module.name for module in pkgutil.iter_modules(__path__) if module.name != "descriptions")
    found = [rule for subject in subjects for rule in rules_of(subject)]
    rules = {rule.id: rule for rule in sorted(found)}
    assert len(rules) == len(found), "two rules have one id"
    return rules


def rules_of(subject: str) -> list[Rule]:
    """Return the rules of one module of this folder, in their order there."""
    module = importlib.import_module(f"{__name__}.{subject}")
    return [value for value in vars(module).values() if isinstance(value, Rule)]
