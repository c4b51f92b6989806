"""Format the result of `check` as metrics for Prometheus. No label holds the name of a host, flavor or project."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from flavorctl.causes import with_consequences
from flavorctl.check.run import CheckResult
from flavorctl.findings import Severity
from flavorctl.plan.changes import Kind
from flavorctl.report.prometheus import Sample, gauges
from flavorctl.rules import all_rules
from flavorctl.rules.check import DRIFT

_METRICS = {
    "check_timestamp_seconds": "When the check ended, in seconds since 1970.",
    "check_complete": "1 if every check ran, and 0 if the catalog is broken, a cell is down or the cloud was not read.",
    "check_catalog_broken": "1 if the catalog cannot be read or its files have an error.",
    "check_findings": "How many findings of the severity there are.",
    "check_rule_findings": "How many findings of the rule there are.",
    "check_changes": "How many objects of the kind differ from the catalog.",
}


def check_metrics(result: CheckResult, labels: Mapping[str, str], ended: float) -> str:
    samples = [
        Sample("check_timestamp_seconds", {}, int(ended)),
        Sample("check_complete", {}, int(result.is_complete)),
        Sample("check_catalog_broken", {}, int(result.catalog_is_broken)),
        # After a check that is incomplete, a count of 0 would claim what nobody knows.
        *(sample for sample in _finding_counts(result) if sample.value or result.is_complete),
    ]
    if result.plan:
        changes = Counter(change.kind for change in result.plan.changes)
        samples += (Sample("check_changes", {"kind": kind}, changes[kind]) for kind in get_args(Kind))
    return gauges(_METRICS, samples, labels)


def _finding_counts(result: CheckResult) -> Iterator[Sample]:
    severities = Counter(found.severity for found in result.findings)
    # An alert on one rule must fire even where its finding is listed under its cause.
    rules = Counter(found.rule for found in with_consequences(result.findings))
    yield from (Sample("check_findings", {"severity": each}, severities[each]) for each in get_args(Severity))
    yield from (Sample("check_rule_findings", {"rule": each}, rules[each]) for each in all_rules() if each != DRIFT.id)
