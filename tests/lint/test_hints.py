import pytest

from flavorctl.lint.hints import check_hints
from flavorctl.nova.settings.scheduler import SchedulerConfig

A = "0a1b2c3d-0000-4000-8000-0123456789ab"
B = "0a1b2c3d-0000-4000-8000-0123456789ac"


def test_a_misspelt_hint_gets_a_suggestion():
    (problem,) = check_hints({"diferent_host": [A]}, SchedulerConfig())
    assert (problem.rule.id, problem.suggestion) == ("unknown-hint", "did you mean different_host?")


@pytest.mark.parametrize("name", ["target_cell", "cidr"])
def test_a_hint_with_no_effect(name):
    assert [problem.rule.id for problem in check_hints({name: ["x"]}, SchedulerConfig())] == ["unused-hint"]


def test_a_hint_needs_its_filter():
    hints = {"same_host": [A], "group": [B]}
    (unknown,) = check_hints(hints, SchedulerConfig())
    assert "does not say" in unknown.message
    (off,) = check_hints(hints, SchedulerConfig(declared=True))
    assert "SameHostFilter, which enabled_filters does not list" in off.message
    (groups,) = check_hints(hints, SchedulerConfig(declared=True, enabled_filters=("SameHostFilter",)))
    assert groups.key == "group"


def test_the_reservation_hint_needs_blazars_filter():
    (off,) = check_hints({"reservation": [A]}, SchedulerConfig(declared=True))
    assert (off.rule.id, "BlazarFilter" in off.message) == ("hint-filter-off", True)
    assert check_hints({"reservation": [A]}, SchedulerConfig(declared=True, enabled_filters=("BlazarFilter",))) == []
