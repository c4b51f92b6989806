"""Read why each rule matters, and its examples, from the Markdown file beside its module. Only `rules` loads these.

A file starts with the title of its subject, and has a section like this for each rule:

    ## zero-disk

    ### Why it matters

    By Nova's default policy, a member can boot such a flavor only from a volume.

    ### Failing example

    ```diff
     version: 1
     flavors:
    -  m1.small: {vcpus: 1, ram: 2GiB}
    +  m1.small: {vcpus: 1, ram: 2GiB, disk: 20}
    ```

The diff gives catalog.yaml both as it fails and as it is fixed. A block that opens with `diff NAME` gives another
file, and an `sh` block another command than `flavorctl lint catalog.yaml`. If that command reads cloud.json, a sentence
says what the cloud has, and tests/rules/example_clouds.py builds it.

Three more headings are optional. "What it finds" continues the rule's summary, and "What to do" its fix. "Fixed
example" says what is changed outside the files, and has an `sh` block if the command changes.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

from flavorctl.findings import Rule
from flavorctl.rules import rules_of

SUBJECTS = (
    *("catalog_files", "names", "keys", "guest", "references", "scheduler_settings", "placement", "tenancy"),
    *("images", "baremetal", "quotas", "retirement", "assertions", "policy", "scs", "changes", "check", "lint_run"),
)
"""The modules that have rules, in the order in which they are listed."""

HEADINGS = FINDS, WHY, FAILING, FIXED, ADVICE = (
    "What it finds",
    "Why it matters",
    "Failing example",
    "Fixed example",
    "What to do",
)
CHANGE_MARK = "  # <--"
"""This comment ends each line that only one of the two examples has."""

_BLOCK = re.compile(r"^```(\w+) ?(.*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class RuleExample:
    remarks: tuple[str, ...]
    """Paragraphs on what the files do not show, such as the state of the cloud."""
    files: Mapping[str, str]
    command: str


@dataclass(frozen=True, slots=True)
class RuleDescription:
    """The texts are paragraphs of Markdown, each on one line. An item of a list is a paragraph that starts with `-`."""

    rule: Rule
    subject: str
    details: tuple[str, ...]
    """What it finds, beyond the rule's summary."""
    why: tuple[str, ...]
    failing: RuleExample
    fixed: RuleExample
    advice: tuple[str, ...]
    """What to do, beyond the rule's fix."""


@cache
def all_descriptions() -> dict[str, RuleDescription]:
    """Return the descriptions by their rules' ids, subject by subject."""
    return {each.rule.id: each for subject in SUBJECTS for each in _read_subject(subject)}


def _read_subject(subject: str) -> Iterator[RuleDescription]:
    text = resources.files("flavorctl.rules").joinpath(f"{subject}.md").read_text(encoding="utf-8")
    ((title, body),) = _sections(text, "#").items()
    rules, sections = rules_of(subject), _sections(body, "##")
    unmatched = sections.keys() ^ {rule.id for rule in rules}
    assert not unmatched, f"only one of {subject}.py and {subject}.md has {unmatched}"
    return (_describe(rule, title, _sections(sections[rule.id], "###")) for rule in rules)


def _sections(text: str, marker: str) -> dict[str, str]:
    """Return the text under each heading of one level."""
    _, *parts = re.split(rf"^{marker} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _describe(rule: Rule, subject: str, sections: Mapping[str, str]) -> RuleDescription:
    assert {WHY, FAILING} <= sections.keys() <= set(HEADINGS), f"{rule.id} lacks a heading, or has an unknown one"
    details, why, failing, fixed, advice = (sections.get(heading, "") for heading in HEADINGS)
    diffs = {name or "catalog.yaml": text for language, name, text in _BLOCK.findall(failing) if language == "diff"}
    command = _command(failing) or "flavorctl lint catalog.yaml"
    return RuleDescription(
        rule,
        subject,
        _paragraphs(details),
        _paragraphs(why),
        RuleExample(_paragraphs(failing), _one_side(diffs, "-"), command),
        RuleExample(_paragraphs(fixed), _one_side(diffs, "+"), _command(fixed) or command),
        _paragraphs(advice),
    )


def _paragraphs(section: str) -> tuple[str, ...]:
    parts = re.split(r"\n\n|\n(?=- )", _BLOCK.sub("", section))
    return tuple(" ".join(part.split()) for part in parts if part.strip())


def _command(section: str) -> str | None:
    return next((text.strip() for language, _, text in _BLOCK.findall(section) if language == "sh"), None)


def _one_side(diffs: Mapping[str, str], sign: str) -> dict[str, str]:
    """Return each file with its unchanged lines, and those that have this sign."""
    endings = {" ": "\n", sign: f"{CHANGE_MARK}\n"}
    return {
        name: "".join(line[1:] + endings[line[0]] for line in diff.splitlines() if line[0] in endings)
        for name, diff in diffs.items()
    }
