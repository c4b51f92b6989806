"""A catalog's regular expressions mean what they do in Python, and cannot hang lint."""

import json
import random
import re
import subprocess
import sys

import pytest

from flavorctl.catalog import patterns
from flavorctl.catalog.patterns import matches_whole
from tests.driver import REPOSITORY, errors, lint, write_catalog

SIZE = "vcpus: 1, ram: 512, disk: 1"
SLOW = "(a|aa)+"


@pytest.fixture(autouse=True)
def time_budget(monkeypatch):
    """A short one, so that the tests do not wait."""
    monkeypatch.setattr(patterns._TimeBudget, "MOST_SECONDS", 0.05)
    monkeypatch.setattr(patterns, "_TIME_BUDGET", patterns._TimeBudget())
    return patterns._TIME_BUDGET


def named(folder, pattern, *names):
    flavors = "".join(f"  {name}: {{{SIZE}}}\n" for name in names)
    return write_catalog(folder, f"policy: {{name_pattern: {json.dumps(pattern)}}}", "flavors:\n" + flavors)


def test_a_pattern_with_nested_repeats_is_judged(tmp_path):
    wrong = "a" * 37 + "_"
    [found] = errors(lint(named(tmp_path, "([a-z0-9]+[.-]?)+", "m1.small", wrong)))
    assert found["rule"] == "name-pattern" and wrong in found["message"]


def test_a_name_that_cannot_be_judged_is_one_error_however_many_there_are(tmp_path):
    [found] = errors(lint(named(tmp_path, SLOW, *(f"{'a' * 80}_{number}" for number in range(50)))))
    assert (found["rule"], found["line"]) == ("slow-pattern", 2)
    assert errors(lint(named(tmp_path, SLOW, "a" * 80))) == []


def test_slow_values_share_one_time_budget(tmp_path, time_budget, monkeypatch):
    given, run = [], time_budget.run
    monkeypatch.setattr(time_budget, "run", lambda *arguments: given.append(time_budget.seconds) or run(*arguments))
    keys = ", ".join(f"site:k{number}: {{pattern: '{SLOW}{number}'}}" for number in range(20))
    specs = ", ".join(f"site:k{number}: {'a' * 80}_{number}" for number in range(20))
    path = write_catalog(
        tmp_path,
        f"custom_keys: {{{keys}}}\nflavors: {{a: {{{SIZE}, extra_specs: {{{specs}}}}}}}",
        f"aggregates: {{rack: {{metadata: {{site:k0: {'a' * 80}_0}}}}}}",
    )
    assert [found["rule"] for found in errors(lint(path))] == ["slow-pattern"] * 21
    assert sum(given) < 2 * time_budget.MOST_SECONDS


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("((a{1000}){1000}){1000}", "limit"),
        ("(?=(x|(a{999,}?){999,}))", "limit"),
        ("(" * 40 + "a" + ")+" * 40, "limit"),
        ("a" * 30_000, "limit"),
        ("(" * 5000 + ")" * 5000, "not a regular expression"),
        ("a{99999999999999999999}", "not a regular expression"),
        ("(?a)(?u)a", "not a regular expression"),
        ("(", "not a regular expression"),
        (r"\p{L}", "not a regular expression"),
    ],
    ids=lambda value: value[:20],
)
def test_a_pattern_that_cannot_be_compiled_is_an_error(tmp_path, pattern, words):
    for text in ("policy: {name_pattern: %s}", "custom_keys: {site:key: {pattern: %s}}"):
        [found] = lint(write_catalog(tmp_path, text % json.dumps(pattern)))
        assert found["rule"] == "invalid-field" and words in found["message"]


PIECES = [
    *"ab1.|()[]^$*+?{},:- ",
    r"\d",
    r"\{",
    r"\[",
    "{2}",
    "{,2}",
    "{e}",
    "{e<=1}",
    "{1 0}",
    "[:alpha:]",
    "(?:",
    "\\\\",
]


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_patterns_mean_what_they_do_in_python():
    rng = random.Random(0)
    cases = ["(?x)((a{1 000}){1 000}){1 000}", "[[:alpha:]]+", "a{e<=1}", r"\N{DIGIT ONE}", r"(?P<n>a)(?P=n)\Z", "a{}"]
    cases += [rng.choice(["", "(?x)", "(?i)"]) + "".join(rng.choices(PIECES, k=rng.randint(1, 5))) for _ in range(1500)]
    texts = ["", "a", "A", "b", "aa", "ab", "1", "a]", ":", "{", "a{}", "a{e}", "a{e<=1}", "a{10}", "a" * 10]
    matched = 0
    for pattern in cases:
        try:
            expected = [bool(re.fullmatch(pattern, text)) for text in texts]
        except re.error:
            continue
        assert [matches_whole(pattern, text) for text in texts] == expected, pattern
        matched += any(expected)
    assert matched > 100


def test_the_engine_is_loaded_only_for_a_pattern(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "flavorctl", "lint", write_catalog(tmp_path, "flavors: {}")]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in loaded and "regex" not in loaded
