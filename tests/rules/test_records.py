import sys

from flavorctl.catalog.other_services import ownership_findings
from flavorctl.findings import Rule
from flavorctl.lint.run import HOST_CHECKS, PLACEMENT_CHECKS
from flavorctl.rules import all_rules


def test_each_rule_has_a_sentence_and_a_fix():
    for rule in all_rules().values():
        assert rule.summary.endswith(".") and rule.fix, rule.id
        assert len(rule.summary) <= 90 and ". " not in rule.summary, "the rest belongs in the Markdown file"


def test_a_rule_judges_hosts_exactly_if_a_check_of_hosts_imports_it():
    """Otherwise lint would call an `ignore` entry unused without having run the check that needs it."""
    modules = [sys.modules[check.__module__] for check in (*HOST_CHECKS, *PLACEMENT_CHECKS, ownership_findings)]
    imported = {value.id for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    assert imported == {rule.id for rule in all_rules().values() if rule.judges_hosts}
