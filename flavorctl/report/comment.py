"""A plan as a pull-request comment: the placement effect first, and within GitHub's size limit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flavorctl.findings import Finding, has_errors
from flavorctl.phrases import count, listing
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Change
from flavorctl.plan.values import Plan
from flavorctl.report import diff, markdown
from flavorctl.report.findings import severity_counts
from flavorctl.report.guards import approved_in_markdown, missing_approvals_in_markdown, refusals_in_markdown
from flavorctl.report.markdown import MAX_LINE_LENGTH, code, truncated
from flavorctl.report.people import PeopleRow, access_rows, server_rows

# GitHub takes 65,536 characters. Bytes are counted here, and some room is left for a pipeline's own words.
MAX_BYTES = 60_000
_KEPT_FOR_CHANGES = 14_000
"""This also covers the headings, and the small sections."""
_SMALL_SECTION = 600
_SEVERITIES = ("error", "warning", "note")


class _Section(NamedTuple):
    title: str
    blocks: Sequence[str]
    room: int
    """The most bytes that its blocks may take."""
    head: str = ""


def plan_comment(plan: Plan | None, findings: Sequence[Finding]) -> str:
    """Users' text appears only in code spans and blocks, where it neither renders nor mentions anyone."""
    title = f"{diff.subject(plan, lambda text: code(truncated(text)))}: {diff.summary(plan)}" if plan else "No plan"
    verdict = f"**Nothing can be applied: {severity_counts(findings)}.**\n\n" if has_errors(findings) else ""
    comment = f"## {title}\n\n{verdict}"
    ordered = sorted(findings, key=lambda found: _SEVERITIES.index(found.severity))
    sections = [_Section(f"Findings: {severity_counts(findings)}", list(map(_finding, ordered)), 15_000)]
    if plan:
        notes = _Section("Notes", [f"- {code(truncated(note))}\n" for note in diff.notes(plan)], 3_000)
        sections = [*_effect_sections(plan), *sections, notes]
    # Each section gives up the same share of its room if together they would leave none for the changes.
    wanted = sum(min(each.room, len("".join(each.blocks).encode())) for each in sections)
    share = min(1.0, (MAX_BYTES - len(comment.encode()) - _KEPT_FOR_CHANGES) / max(wanted, 1))
    comment += "".join(_written(section, share) for section in sections)
    return comment + (_changes(plan, MAX_BYTES - len(comment.encode()) - 1_000) if plan else "")


def _effect_sections(plan: Plan) -> Iterator[_Section]:
    if plan.changes or plan.placement:
        yield _placement(plan)
        yield _Section("Apply will refuse", list(refusals_in_markdown(plan)), 6_000)
        yield _Section("Missing approvals", list(missing_approvals_in_markdown(plan)), 20_000)
        yield _Section("Approved", list(approved_in_markdown(plan)), 3_000)
    yield _people("Access", ("Projects", "Change"), access_rows(plan.people))
    yield _people("Running servers", ("Change", "Servers"), server_rows(plan.people))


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


def _written(section: _Section, share: float) -> str:
    """A small section is never shortened."""
    size = min(section.room, len("".join(section.blocks).encode()))
    kept, more = _fitting(section.blocks, size if size <= _SMALL_SECTION else int(size * share))
    return f"### {section.title}\n\n{section.head}{''.join(kept)}{more}\n" if section.blocks else ""


def _placement(plan: Plan) -> _Section:
    rows = [
        markdown.row((code(truncated(listing(flavors, 8))), code(truncated(diff.effect_text(plan, effect)))))
        for flavors, effect in diff.grouped_effects(plan)
    ]
    as_far_as_known = ", as far as the catalogs tell" if isinstance(plan, CatalogDiff) else ""
    if not rows:
        return _Section("Placement", [f"No flavor gains or loses a host{as_far_as_known}.\n"], _SMALL_SECTION)
    return _Section("Placement", rows, 15_000, markdown.table(("Flavors", "Effect"), ()))


def _people(title: str, header: Sequence[str], rows: Sequence[PeopleRow]) -> _Section:
    cells = ((subject, text) for subject, lines in rows for text, _ in lines)
    blocks = [markdown.row(code(truncated(cell)) for cell in row) for row in cells]
    return _Section(title, blocks, 4_000, markdown.table(header, ()))


def _finding(found: Finding) -> str:
    head = f"{found.location}: {found.severity} [{found.rule}]"
    return markdown.fence(map(truncated, (head, f"  {found.message}", f"  fix: {found.suggestion}")), "text")


def _change(plan: Plan, group: Sequence[Change]) -> str:
    change = group[0]
    title = (
        f"providers {diff.host_ranges([each.name for each in group], len(group))}"
        if group[1:]
        else diff.title(plan, change)
    )
    sizes = f": {sizes}" if (sizes := diff.sizes(change)) else " (replace)" * (change.action == "replace")
    lines = [f"{'!' if change.action == 'update' else diff.SIGNS[change.action]} {title}{sizes}"]
    lines += [f"{sign.replace('~', '!')}     {text}" for sign, text in diff.lines(plan, change)]
    lines += [f"#     {remark}" for remark in diff.remarks(change)]
    return "".join(truncated(line) + "\n" for line in lines)


def _changes(plan: Plan, room: int) -> str:
    """Deletes and replaces come first, because a reviewer must see them even if not all changes fit."""
    ordered = sorted(plan.changes, key=lambda change: ("delete", "replace", "update", "create").index(change.action))
    groups: dict[object, list[Change]] = {}
    for change in ordered:  # The providers of a large class all change alike, and would crowd out the flavors.
        is_provider = change.kind == "provider"
        key = (*diff.lines(plan, change), *diff.remarks(change)) if is_provider else (change.kind, change.name)
        groups.setdefault(key, []).append(change)
    kept, more = _fitting([_change(plan, group) for group in groups.values()], room - 2 * MAX_LINE_LENGTH)
    block = markdown.fence("".join(kept).splitlines(), "diff")
    return f"### {count(len(plan.changes), 'change')}\n\n{block}{more}" if plan.changes else ""
