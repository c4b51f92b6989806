"""A plan, for a terminal and as JSON."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from flavorctl.findings import Finding
from flavorctl.phrases import count, listing
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Change, change_json, differences
from flavorctl.plan.values import Plan
from flavorctl.report import diff
from flavorctl.report.findings import findings_json
from flavorctl.report.page import Page
from flavorctl.report.people import people_json, write_people

_STYLES = {"+": "green", "~": "yellow", "!": "magenta", "-": "red"}
_MAX_NEW_FLAVORS_IN_FULL = 30


def plan_json(plan: Plan | None, findings: Sequence[Finding]) -> dict[str, Any]:
    """The keys are present even without a plan, as when the files have errors."""
    plan = plan or Plan("", "", "")
    return {
        "auth_url": plan.auth_url,
        "region": plan.region,
        "catalog": plan.catalog,
        "changes": [
            change_json(change) | {"differences": [d._asdict() for d in differences(change.before, change.after)]}
            for change in plan.changes
        ],
        "findings": findings_json(findings),
        "placement": plan.placement,
        **people_json(plan.people),
        "guards": msgspec.to_builtins(plan.guards),
        "notes": plan.notes,
        "unmanaged": {"flavors": (), "aggregates": (), **plan.unmanaged},
        "outside_flavors": plan.outside_flavors,
        "project_names": plan.project_names,
    } | (_catalog_diff_json(plan) if isinstance(plan, CatalogDiff) else {})


def _catalog_diff_json(plan: CatalogDiff) -> dict[str, Any]:
    return {"old": plan.old, "new": plan.new, "may_change_more": plan.may_change_more}


def write_plan(page: Page, plan: Plan, show_all: bool = False) -> None:
    """Objects that change alike share one diff. Unless `show_all`, many new flavors get a line each."""
    page.gap()
    created = [change for change in plan.changes if (change.action, change.kind) == ("create", "flavor")]
    brief = not show_all and len(created) > _MAX_NEW_FLAVORS_IN_FULL
    common = _common_notes(plan)
    for _, of_a_kind in itertools.groupby(plan.changes, lambda change: change.kind):
        groups: dict[object, list[Change]] = {}
        for change in of_a_kind:
            alike = change.action in ("update", "replace") and not show_all
            key = (change.action, *diff.lines(plan, change), *diff.remarks(change)) if alike else change.name
            groups.setdefault(key, []).append(change)
        for group in groups.values():
            _write_changes(page, plan, group, common, brief and group[0].kind == "flavor" and not group[0].before)
    if brief:
        page.line(("--all shows the new flavors' specs and grants", "dim"))
    _write_placement(page, plan, show_all)
    write_people(page, plan.people, show_all)
    page.gap()
    for note in (*(f"{count(number, 'flavor')}: {note}" for note, number in common.items()), *diff.notes(plan)):
        page.paragraph(note, ("note: ", "cyan"))
    for kind, names in plan.unmanaged.items():
        if names:
            page.paragraph(
                (listing(names, len(names) if show_all else 8), "dim"), (f"unmanaged {kind}: ", "dim"), hang=2
            )


def _common_notes(plan: Plan) -> dict[str, int]:
    """The notes that many flavors share, with their counts. These are shown once."""
    notes = Counter(note for change in plan.changes if change.kind == "flavor" for note in change.notes)
    return {note: number for note, number in notes.items() if number > 2}


def _write_changes(page: Page, plan: Plan, group: list[Change], common: dict[str, int], brief: bool) -> None:
    change, sign = group[0], diff.SIGNS[group[0].action]
    names = [plan.project_names.get(other.name, other.name) for other in group]
    several = diff.host_ranges(names, len(names)) if change.kind == "provider" else ", ".join(names)
    title = f"{change.kind}s {several}" if group[1:] else diff.title(plan, change)
    after = " (replace)" if change.action == "replace" else f": {sizes}" if (sizes := diff.sizes(change)) else ""
    page.paragraph((title + after, "" if brief else "bold"), (f"{sign} ", _STYLES[sign]))
    for line_sign, text in () if brief else diff.lines(plan, change):
        page.paragraph((text, _STYLES[line_sign]), (f"{line_sign} ", _STYLES[line_sign]), indent=4)
    for remark in diff.remarks(change):
        if remark not in common:
            page.paragraph((f"{remark}{' (each)' if group[1:] else ''}", "cyan"), indent=4)


def _write_placement(page: Page, plan: Plan, show_all: bool) -> None:
    if plan.placement:
        page.heading("Placement")
    for flavors, effect in diff.grouped_effects(plan):
        style = "bold red" if effect.hosts_after == 0 else "yellow" if effect.lost or effect.opened else "green"
        page.paragraph(listing(flavors, len(flavors) if show_all else 8), indent=2)
        page.paragraph((diff.effect_text(plan, effect), style), indent=4)
