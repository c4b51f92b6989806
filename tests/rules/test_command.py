"""`flavorctl rules` shows the same text in the terminal, in JSON and in Markdown."""

import re
import subprocess
import sys
import textwrap

import pytest

from flavorctl.rules import all_rules
from tests.driver import flavorctl

HEADINGS = ["What it finds", "Why it matters", "Failing example", "Fixed example", "What to do"]


@pytest.fixture(scope="module")
def described():
    return flavorctl("rules", "--format", "json").json["rules"]


def test_json_has_every_rule_with_its_released_keys(described):
    released = [tuple(rule[key] for key in ("id", "severity", "summary", "cure")) for rule in described]
    assert released == [rule[:4] for rule in all_rules().values()]


def test_the_list_has_each_rule_once_under_its_subject(described, monkeypatch):
    *groups, _ = flavorctl("rules").out.split("\n\n")
    listed = [(line.split()[0], title) for title, *lines in map(str.splitlines, groups) for line in lines]
    assert sorted(listed) == [(rule["id"], rule["subject"]) for rule in described]
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, flavorctl("rules").out.splitlines())) <= 80


def test_the_terminal_shows_all_of_a_rule_within_80_columns(described, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for rule in described:
        shown = flavorctl("rules", rule["id"]).out
        assert [line for line in shown.splitlines() if len(line) > 80] == [], rule["id"]
        assert re.findall(r"^[A-Z].*", shown, re.MULTILINE) == HEADINGS
        texts = [rule["summary"], *rule["details"], *rule["why"], rule["cure"][1:], *rule["advice"]]
        for example in (rule["failing"], rule["fixed"]):
            texts += [*example["remarks"], " ".join(example["command"].split())]
            assert all(textwrap.indent(text, "    ") in shown for text in example["files"].values()), rule["id"]
        assert [text for text in texts if text not in " ".join(shown.split())] == []


def test_the_page_has_a_link_and_a_section_for_each_rule(described):
    page = flavorctl("rules", "--format", "markdown").out
    index, *parts = re.split(r"^### (.*)\n", page, flags=re.MULTILINE)
    assert re.findall(r"\]\(#(.*?)\)", index) == parts[::2] and sorted(parts[::2]) == list(all_rules())
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for rule in described:
        section = sections[rule["id"]]
        assert re.findall(r"^#### (.*)", section, re.MULTILINE) == HEADINGS
        for example in (rule["failing"], rule["fixed"]):
            assert all(f"```yaml\n# {name}\n{text}```" in section for name, text in example["files"].items())
            assert f"```sh\n{example['command']}\n```" in section
    assert flavorctl("rules", "no-host", "--format", "markdown").out in page


def test_no_rule_sends_an_installed_user_to_the_repository(described):
    assert [rule["id"] for rule in described if re.search(r"\b(docs|catalogs|examples)/|\.md\b", str(rule))] == []


def test_an_unknown_id_gets_advice():
    assert "did you mean zero-disk?" in flavorctl("rules", "zero-dsk", status=1).err
    assert "`audit` reports it" in flavorctl("rules", "stale-flavor", status=1).err


def test_lint_does_not_load_the_descriptions():
    script = "import sys, flavorctl.cli.lint; flavorctl.rules.all_rules(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "flavorctl.rules.keys" in loaded and "flavorctl.rules.descriptions" not in loaded
