"""Write the reference of rules: for a terminal, as JSON, and as docs/rules.md."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from flavorctl.report import markdown
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.rules.descriptions import (
    ADVICE,
    CHANGE_MARK,
    FAILING,
    FINDS,
    FIXED,
    WHY,
    RuleDescription,
    RuleExample,
)

_INTRODUCTION = f"""\
# Rules

Every finding names its rule. `flavorctl rules ID` shows a rule's section in the terminal, and `make docs` generates
this page from the same text.

An error is something that will fail, land on the wrong host or break a promise of the catalog. A warning is probably a
mistake, and fails a command only with `--strict`. A note fails nothing. A finding has a lower severity than its rule
where it rests on something that the catalog does not declare.

Ids never change. To accept a finding, list its id under `ignore` on the flavor, family, profile, node class or
aggregate, or under `policy` for the whole catalog. An entry such as `{{rule: unknown-key, key: "hw:mine"}}` accepts it
for one key only. You cannot ignore a fault in reading the catalog, a change that a plan refuses, or a broken assertion.

In the examples, `{CHANGE_MARK.strip()}` marks the lines that differ, and cloud.json is a file from
`flavorctl snapshot`. An example leaves out `cloud.scheduler` and `hardware` unless they matter to it, so lint may also
warn that those are unknown. Most lists of `enabled_filters` are shortened too, so do not copy one into nova.conf.
"""


class _CodeBlock(NamedTuple):
    language: str
    lines: Sequence[str]


_Content = Sequence[str | _CodeBlock]
"""Paragraphs of Markdown, and the files and commands between them."""


def _sections(description: RuleDescription) -> dict[str, _Content]:
    """Return what stands under each heading. The terminal and the page both show this."""
    rule, failing = description.rule, description.failing
    return {
        FINDS: (rule.summary, *description.details),
        WHY: description.why,
        FAILING: tuple(_example(failing)),
        FIXED: tuple(_example(description.fixed, failing)),
        ADVICE: (f"{rule.fix[0].upper()}{rule.fix[1:]}.", *description.advice),
    }


def _example(example: RuleExample, shown: RuleExample | None = None) -> Iterator[str | _CodeBlock]:
    """Leave out the files and the command that are as in the example that has been `shown`."""
    yield from example.remarks
    for name, text in example.files.items():
        if not shown or text != shown.files[name]:
            yield _CodeBlock("yaml", [f"# {name}", *text.splitlines()])
    if not shown or example.command != shown.command:
        yield _CodeBlock("sh", example.command.splitlines())


def _by_subject(descriptions: Sequence[RuleDescription]) -> dict[str, list[RuleDescription]]:
    return {subject: list(group) for subject, group in itertools.groupby(descriptions, lambda each: each.subject)}


def rule_json(description: RuleDescription) -> dict[str, Any]:
    def example_json(example: RuleExample) -> dict[str, Any]:
        return {"remarks": example.remarks, "files": example.files, "command": example.command}

    rule = description.rule
    return {
        "id": rule.id,
        "severity": rule.severity,
        "summary": rule.summary,
        "cure": rule.fix,
        "subject": description.subject,
        "details": description.details,
        "why": description.why,
        "failing": example_json(description.failing),
        "fixed": example_json(description.fixed),
        "advice": description.advice,
    }


def write_rule_list(page: Page, descriptions: Sequence[RuleDescription]) -> None:
    for subject, group in _by_subject(descriptions).items():
        page.heading(subject)
        rules = [each.rule for each in group]
        rows = [((rule.id, "cyan"), (rule.severity, SEVERITY_STYLES[rule.severity]), rule.summary) for rule in rules]
        page.table(rows, indent=2)
    page.gap()
    page.paragraph("`flavorctl rules ID` shows why a rule matters, with an example and its fix.")


def write_rule(page: Page, description: RuleDescription) -> None:
    rule = description.rule
    page.line((rule.id, "bold"), " (", (rule.severity, SEVERITY_STYLES[rule.severity]), ")")
    for heading, content in _sections(description).items():
        page.heading(heading)
        for number, part in enumerate(content):
            if number and not _is_list_item(part):
                page.gap()
            if isinstance(part, _CodeBlock):
                _write_code(page, part, "red" if heading == FAILING else "green")
            else:
                page.paragraph(part, indent=2, hang=2 * _is_list_item(part))


def _is_list_item(part: str | _CodeBlock) -> bool:
    return isinstance(part, str) and part.startswith("- ")


def _write_code(page: Page, block: _CodeBlock, style_of_changes: str) -> None:
    for number, line in enumerate(block.lines):
        prompt = "" if block.language != "sh" else "  " if number else "$ "
        style = style_of_changes if line.endswith(CHANGE_MARK) else "dim" if line.startswith("#") else ""
        page.line((prompt, "dim"), (line, style), indent=4)


def rules_markdown(descriptions: Sequence[RuleDescription]) -> str:
    """Write the whole page: an index of the subjects, each with a table of its rules, and then every rule."""
    subjects = _by_subject(descriptions)
    parts = [_INTRODUCTION, "## Index\n"]
    for subject, group in subjects.items():
        rules = [each.rule for each in group]
        rows = ((f"[{markdown.code(rule.id)}](#{rule.id})", rule.severity, _prose(rule.summary)) for rule in rules)
        parts += [f"**{subject}**\n", markdown.table(("Rule", "Severity", "Finds"), rows)]
    for subject, group in subjects.items():
        parts += [f"## {subject}\n", *map(rule_markdown, group)]
    return "\n".join(parts)


def rule_markdown(description: RuleDescription) -> str:
    parts = [f"### {description.rule.id}\n", f"Severity: {description.rule.severity}\n"]
    for heading, content in _sections(description).items():
        parts.append(f"#### {heading}\n")
        for part in content:
            parts.append(
                markdown.fence(part.lines, part.language) if isinstance(part, _CodeBlock) else f"{_prose(part)}\n"
            )
    return "\n".join(parts)


def _prose(words: str) -> str:
    """Escape what is outside code spans, since a rule's fix is plain text that may have `<or>` or `[pci]` in it."""
    bullet = "- " * _is_list_item(words)
    pieces = words.removeprefix(bullet).split("`")
    return bullet + "".join(markdown.code(piece) if n % 2 else markdown.text(piece) for n, piece in enumerate(pieces))
