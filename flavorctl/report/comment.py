"""A plan as a pull-request comment: what is dangerous first, then the placement effect, within GitHub's size limit."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flavorctl.findings import Finding, has_errors
from flavorctl.phrases import count, not_shown
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.people.values import People
from flavorctl.plan.values import Plan
from flavorctl.report import diff, folding, markdown
from flavorctl.report.dangers import Danger, dangers_of
from flavorctl.report.findings import other_lines, severity_counts
from flavorctl.report.guards import LINES_PER_BLOCK, approvals_in_markdown, missing_approvals
from flavorctl.report.markdown import MAX_LINE_LENGTH, code, truncated
from flavorctl.report.page import visible
from flavorctl.report.people import PeopleRow, access_rows, server_rows

# GitHub takes 65,536 characters. Bytes are counted here, and some room is left for a pipeline's own words.
MAX_BYTES = 60_000
_KEPT_FOR_DANGERS = 30_000
"""The dangers give way only to GitHub's limit. This holds about 2,000 names."""
_KEPT_FOR_CHANGES = 14_000
"""This also covers the headings, and the small sections."""
_SMALL_SECTION = 600
_WIDTH = 110
"""GitHub does not wrap the lines of a code block."""
_SEVERITIES = ("error", "warning", "note")


class _Section(NamedTuple):
    title: str
    blocks: Sequence[str]
    room: int
    """The most bytes that its blocks may take."""
    head: str = ""
    is_collapsed: bool = False


def plan_comment(plan: Plan | None, findings: Sequence[Finding], show_all: bool = False) -> str:
    """Users' text appears only in code spans and blocks, where it neither renders nor mentions anyone."""
    verdict = f"**Nothing can be applied: {severity_counts(findings)}.**\n\n" if has_errors(findings) else ""
    ordered = sorted(findings, key=lambda found: _SEVERITIES.index(found.severity))
    is_long = len(findings) > diff.MAX_ROWS and not (show_all or verdict)
    found = _Section(f"Findings: {severity_counts(findings)}", list(map(_finding, ordered)), 15_000, "", is_long)
    if not plan:
        return f"## No plan\n\n{verdict}{_written(found)}"
    dangers, subject = dangers_of(plan, show_all, findings), " ".join(diff.subject(plan, _code))
    comment = f"## {subject}: {diff.summary(plan)}\n\n{verdict}"
    comment += _written(_Section("Dangerous", list(_danger_blocks(dangers.found)), _KEPT_FOR_DANGERS))
    notes = [f"- {_code(note)}\n" for note in (*folding.notes_on_many_flavors(plan), *diff.notes(plan, show_all))]
    sections = [*_effect_sections(plan, dangers.other_people, show_all), found, _Section("Notes", notes, 3_000)]
    # Each section gives up the same share of its room if together they would leave none for the changes.
    wanted = sum(min(each.room, len("".join(each.blocks).encode())) for each in sections)
    share = min(1.0, (MAX_BYTES - len(comment.encode()) - _KEPT_FOR_CHANGES) / max(wanted, 1))
    comment += "".join(_written(section, share) for section in sections)
    entries = folding.entries(plan, show_all, dangers.flavors)
    return comment + _changes(plan, entries, MAX_BYTES - len(comment.encode()) - 1_000)


def _code(text: str) -> str:
    return code(truncated(text))


def _wrapped(text: str, further_indent: str = "") -> list[str]:
    return textwrap.wrap(visible(text), _WIDTH, subsequent_indent=further_indent, break_on_hyphens=False)


def _danger_blocks(dangers: Sequence[Danger]) -> Iterator[str]:
    for danger in dangers:
        hints = "".join(f"  - {markdown.text(label)}: {_code(text)}\n" for label, text in danger.hints)
        yield f"- **{markdown.text(danger.label)}:** {_code(danger.text)}\n{hints}"
    for danger in dangers:
        paragraphs = [danger.text] * (truncated(danger.text) != visible(danger.text)) + list(danger.in_full)
        lines = [line for paragraph in paragraphs for line in _wrapped(paragraph, "  " if paragraphs[1:] else "")]
        for start in range(0, len(lines), LINES_PER_BLOCK):
            lead = "" if start else f"\n{markdown.text(danger.label)}, continued:\n"
            yield f"{lead}\n" + markdown.fence(lines[start : start + LINES_PER_BLOCK], "text")


def _effect_sections(plan: Plan, people: People, show_all: bool) -> Iterator[_Section]:
    if plan.changes or plan.placement:
        yield _placement(plan, show_all)
        missing = missing_approvals(plan)
        is_long = len(missing) > LINES_PER_BLOCK and not show_all
        yield _Section("Missing approvals", list(approvals_in_markdown(missing)), 20_000, is_collapsed=is_long)
    yield _people("Access", ("Projects", "Change"), access_rows(people, show_all), show_all)
    yield _people("Running servers", ("Change", "Servers"), server_rows(people, show_all), show_all)


def _fitting(blocks: Sequence[str], room: int) -> tuple[list[str], str]:
    """As many blocks as fit, and a line that says how many did not."""
    kept = []
    for block in blocks:
        room -= len(block.encode())
        if room < 0:
            break
        kept.append(block)
    left = len(blocks) - len(kept)
    return kept, f"\n{left:,} more not shown: the text format with `--all` lists everything.\n" if left else ""


def _written(section: _Section, share: float = 1.0) -> str:
    """A small section is never shortened."""
    size = min(section.room, len("".join(section.blocks).encode()))
    kept, more = _fitting(section.blocks, size if size <= _SMALL_SECTION else int(size * share))
    body = f"{section.head}{''.join(kept)}{more}\n"
    if section.is_collapsed:
        body = f"<details><summary>Show them</summary>\n\n{body}</details>\n\n"
    return f"### {section.title}\n\n{body}" if section.blocks else ""


def _placement(plan: Plan, show_all: bool) -> _Section:
    groups, rest = diff.grouped_effects(plan, show_all)
    if not groups:
        as_far_as_known = ", as far as the catalogs tell" if isinstance(plan, CatalogDiff) else ""
        flavor = "flavor that stays" if plan.placement else "flavor"
        return _Section("Placement", [f"No {flavor} gains or loses a host{as_far_as_known}.\n"], _SMALL_SECTION)
    rows = [
        markdown.row(
            map(_code, (diff.some_names(flavors, "flavor", show_all), diff.effect_text(plan, effect, show_all)))
        )
        for flavors, effect in groups
    ]
    return _Section(
        "Placement", rows + [f"\n{rest}.\n"] * bool(rest), 15_000, markdown.table(("Flavors", "Effect"), ())
    )


def _people(title: str, header: Sequence[str], rows: Sequence[PeopleRow], show_all: bool) -> _Section:
    shown = rows if show_all else rows[: diff.MAX_ROWS]
    blocks = [markdown.row((_code(subject), _code(text))) for subject, lines in shown for text, _ in lines]
    if hidden := len(rows) - len(shown):
        blocks.append(f"\n{not_shown(f'{hidden:,} more')}.\n")
    return _Section(title, blocks, 4_000, markdown.table(header, ()))


def _finding(found: Finding) -> str:
    head = f"{found.location}: {found.severity} [{found.rule}]"
    lines = filter(None, (found.message, other_lines(found), f"fix: {found.suggestion}"))
    return markdown.fence(map(truncated, (head, *(f"  {line}" for line in lines))), "text")


def _entry_lines(entry: folding.PlanEntry) -> Iterator[str]:
    """Each marker starts its line, because only there does GitHub give + and - their colours."""
    yield f"{entry.marker} {entry.title}"
    yield from (f"{marker}     {text}" for marker, text in entry.lines)
    yield from (f"#     {remark}" for remark in entry.remarks)
    yield from (f"{entry.marker}     {names}" for names in _wrapped(entry.names))


def _changes(plan: Plan, entries: Iterable[folding.PlanEntry], room: int) -> str:
    """Deletes and replaces come first, so a reviewer sees them even if not all changes fit."""
    lines = [truncated(line) + "\n" for entry in entries for line in _entry_lines(entry)]
    kept, more = _fitting(lines, room - 2 * MAX_LINE_LENGTH)
    block = markdown.fence((line[:-1] for line in kept), "diff")
    return f"### {count(len(plan.changes), 'change')}\n\n{block}{more}" if plan.changes else ""
