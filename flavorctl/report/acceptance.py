"""Report what `import --into` has adopted and what it has left, for a terminal and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.files import relative_to_cwd
from flavorctl.importers.into import Acceptance, LeftOut
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.changes import AggregateChange, FlavorChange, change_json
from flavorctl.plan.values import Plan
from flavorctl.report.adoption import write_faults, write_list
from flavorctl.report.diff import lines
from flavorctl.report.page import Page

_MOST_SHOWN = 20


def acceptance_json(acceptance: Acceptance, written: bool) -> dict[str, Any]:
    edits = (change_json(_as_edit(change)) for change in acceptance.changed.values())
    return {
        "written": written,
        "files": [str(relative_to_cwd(path)) for path in acceptance.draft.changed],
        "added": [each._asdict() | {"file": str(relative_to_cwd(path))} for each, path in acceptance.added.items()],
        "changed": [{key: edit[key] for key in ("kind", "name", "before", "after")} for edit in edits],
        "left": [each._asdict() for each in acceptance.left],
        "refused": [each._asdict() for each in acceptance.refused],
        "faults": acceptance.faults,
        "pending": acceptance.pending,
        "diff": acceptance.draft.diff(),
    }


def write_acceptance(page: Page, acceptance: Acceptance, cloud: Cloud, written: bool, show_all: bool) -> None:
    by_file: dict[tuple[str, str], list[str]] = {}
    for each, path in acceptance.added.items():
        by_file.setdefault((each.kind, str(relative_to_cwd(path))), []).append(each.name)
    added = [f"{_names(kind, names, show_all)}, to {file}" for (kind, file), names in by_file.items()]
    write_list(page, "Added" if written else "Would add", added)
    if acceptance.changed:
        page.heading(f"{'Changed' if written else 'Would change'} in the catalog, to what the cloud has")
    directory = ProjectDirectory(cloud.projects)
    plan = Plan(
        cloud.auth_url, cloud.region, "", project_names={each: directory.label(each) for each in cloud.projects}
    )
    for each, change in acceptance.changed.items():  # They are all shown, since each may undo an edit.
        page.line(str(each), indent=2)
        for sign, text in lines(plan, _as_edit(change)):
            page.paragraph(text, f"{sign} ", indent=4)
    write_faults(page, acceptance.faults, show_all)
    write_list(page, "The next plan will", acceptance.pending)
    write_list(page, "Left as it is", list(_reasons(acceptance.left, show_all)))
    write_list(page, "Cannot be adopted", list(_reasons(acceptance.refused, show_all)))
    page.gap()
    if written:
        outcome = f"Wrote {listing(str(relative_to_cwd(path)) for path in acceptance.draft.changed)}."
    else:
        outcome = "Nothing was written." if acceptance.draft.changed or acceptance.refused else "Nothing to adopt."
    refused = f" {count(len(acceptance.refused), 'object')} cannot be adopted." if acceptance.refused else ""
    page.paragraph((outcome + refused, "bold"))


def _as_edit(change: FlavorChange | AggregateChange) -> FlavorChange | AggregateChange:
    """A plan goes from the cloud to the catalog, and the edit goes the other way."""
    if isinstance(change, AggregateChange) and change.before and change.after:
        after = replace(change.before, placement_faults=change.after.placement_faults)
        return replace(change, action="update", before=change.after, after=after)
    return replace(change, action="update", before=change.after, after=change.before)


def _names(kind: str, names: Sequence[str], show_all: bool) -> str:
    return f"{kind}{'s' if names[1:] else ''} {listing(names, len(names) if show_all else _MOST_SHOWN)}"


def _reasons(left: Sequence[LeftOut], show_all: bool) -> Iterator[str]:
    groups: dict[tuple[str, str, str | None], list[str]] = {}
    for each in left:
        groups.setdefault((each.kind, each.message, each.suggestion), []).append(each.name)
    for (kind, message, suggestion), names in groups.items():
        yield f"{_names(kind, names, show_all)}: {message}" + (f". Fix: {suggestion}" if suggestion else "")
