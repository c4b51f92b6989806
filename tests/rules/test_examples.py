"""Run each rule's failing and fixed example, exactly as `flavorctl rules` gives them."""

import shlex
from datetime import date
from pathlib import Path

import pytest

from flavorctl.catalog import dates, patterns
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.rules import all_rules
from tests.driver import flavorctl
from tests.rules.example_clouds import CLOUDS, FIXED_CLOUDS

# An example leaves out the scheduler and the hardware unless they matter to it.
WARNINGS_OF_A_SHORT_CATALOG = {("filter-unknown", "warning"), ("placement-unknown", "warning")}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write an example's files, and its cloud if one is given. Return the rule and severity of what it raises."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dates, "today", lambda: date(2027, 3, 20))  # as the example of grant-ending says

    def run(example, build_cloud):
        monkeypatch.setattr(patterns, "_TIME_BUDGET", patterns._TimeBudget())  # as in a new process
        for name, text in example["files"].items():
            Path(name).write_text(text, encoding="utf-8")
        if build_cloud:
            Path("cloud.json").write_text(dump_snapshot(build_cloud(load_catalog(Path("catalog.yaml")))))
        program, *arguments = shlex.split(example["command"].replace("\\\n", ""))
        assert program == "flavorctl"
        if "sarif" in arguments:
            results = flavorctl(*arguments, status=None).json["runs"][0]["results"]
            return {(result["ruleId"], result["level"]) for result in results}
        result = flavorctl(*arguments, "--format", "json", status=None)
        assert result.out, result.err
        if arguments[0] == "explain":
            return {(warning["rule"], "warning") for warning in result.json["warnings"]}
        findings = (each for found in result.json["findings"] for each in (found, *found["consequences"]))
        return {(found["rule"], found["severity"]) for found in findings}

    return run


@pytest.mark.parametrize("rule", all_rules().values(), ids=lambda rule: rule.id)
def test_the_failing_example_raises_the_rule_and_the_fixed_one_is_clean(rule, run):
    (shown,) = flavorctl("rules", rule.id, "--format", "json").json["rules"]
    failing, fixed = shown["failing"], shown["fixed"]
    assert (rule.id, rule.severity) in run(failing, CLOUDS.get(rule.id))

    remaining = run(fixed, FIXED_CLOUDS.get(rule.id))
    assert rule.id not in dict(remaining)
    assert {found for found in remaining if found[1] != "note"} <= WARNINGS_OF_A_SHORT_CATALOG

    assert failing["remarks"] or rule.id not in CLOUDS, "say what the cloud has"
    assert fixed["remarks"] or rule.id not in FIXED_CLOUDS, "say what changes in the cloud"


def test_every_cloud_belongs_to_a_rule():
    assert FIXED_CLOUDS.keys() <= CLOUDS.keys() <= all_rules().keys()
