"""Show a stage of a migration, and the fixes of `lint --fix`, in a terminal or as JSON."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from flavorctl.files import relative_to_cwd
from flavorctl.lint.fix import Fixed
from flavorctl.migrate import Migration, Note, shift_lines
from flavorctl.phrases import count, listing
from flavorctl.report.page import Page

_PLURALS = {"node class": "node classes"}
_ENDS_IN_A_COMMAND = re.compile(r"(.*? run) `(flavorctl .*)`")


def migration_json(migration: Migration, written: bool) -> dict[str, Any]:
    refusal = migration.refusal
    return {
        "written": written,
        "files": [str(relative_to_cwd(path)) for path in migration.draft.changed],
        "changes": [note._asdict() for note in migration.changes],
        "left": [note._asdict() for note in migration.left],
        "placement": [shift._asdict() for shift in migration.placement],
        "caveats": migration.caveats,
        "next": migration.next_steps,
        "refused": refusal and {"message": refusal.message, "suggestion": refusal.fix},
        "diff": migration.draft.diff(),
    }


def write_migration(page: Page, migration: Migration, written: bool, source: str) -> None:
    _section(page, "Changed" if written else "Would change", _grouped(migration.changes))
    _section(page, "Left as it is", _grouped(migration.left))
    if migration.changes:
        same = migration.flavors - len(migration.placement)
        kept = [f"{count(same, 'flavor keeps its hosts', 'flavors keep their hosts')}, judged on {source}"]
        _section(page, "Placement", [*kept, *shift_lines(migration.placement), *migration.caveats])
    when = "" if written else ", after a run without --diff" if migration.changes else ", where not done yet"
    _section(page, f"Next{when}", migration.next_steps)
    page.gap()
    files = listing(str(relative_to_cwd(path)) for path in migration.draft.changed)
    outcome = f"Wrote {files}." if written else "Nothing was written."
    page.paragraph((outcome if migration.changes else "This stage has nothing to change.", "bold"))


def write_fixes(page: Page, fixed: Fixed, written: bool) -> None:
    for fix in fixed.fixes:
        lead = f"{fix.location}: {'fixed' if written else 'would fix'} [{fix.rule}] "
        page.paragraph(f"{fix.old!r} to {fix.new!r}", lead, hang=2)
    for location, why in fixed.left:
        page.paragraph(why, f"{location}: not fixed: ", hang=2)
    places, files = count(len(fixed.fixes), "fix", "fixes"), count(len(fixed.draft.changed), "file")
    total = f"{places} in {files}" + ("" if written else ", not written")
    page.line((total if fixed.fixes else "nothing to fix", "bold"))


def _grouped(notes: Iterable[Note]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for note in notes:
        groups.setdefault((note.kind, note.message), []).append(note.name)
    lines = []
    for (kind, message), names in groups.items():
        label = "" if kind == "setting" else f"{kind if len(names) == 1 else _PLURALS.get(kind, kind + 's')} "
        lines.append(f"{label}{listing(names, 8)}: {message}")
    return lines


def _section(page: Page, title: str, lines: Sequence[str]) -> None:
    if lines:
        page.heading(title)
    for line in lines:
        if parts := _ENDS_IN_A_COMMAND.fullmatch(line):  # It gets a line that is never wrapped, so it can be pasted.
            page.paragraph(f"{parts[1]}:", "- ", indent=2)
            page.line((parts[2], "cyan"), indent=4)
        else:
            page.paragraph(line, "- ", indent=2)
