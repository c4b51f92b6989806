"""A plan, for a terminal and as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from flavorctl.findings import Finding, Location
from flavorctl.phrases import listing
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Change, change_json, differences
from flavorctl.plan.values import Plan
from flavorctl.report import diff, folding
from flavorctl.report.dangers import Danger, Dangers, closing_line, dangers_of
from flavorctl.report.findings import findings_json
from flavorctl.report.page import Page
from flavorctl.report.people import people_json, write_people

_COLOURS = {"create": "green", "update": "yellow", "replace": "magenta", "delete": "red"}
_STYLES = {marker: _COLOURS[action] for action, marker in diff.MARKERS.items()}
_SCREEN = 24
_LINES_AFTER_THE_PLAN = 3
"""Apply's question or its refusal."""
_MAX_LINES_REPEATED = 14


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


def write_plan(page: Page, plan: Plan, show_all: bool = False, findings: Sequence[Finding] = ()) -> Sequence[Danger]:
    """Write all that comes before the findings. Return the dangers, for `write_verdict`."""
    page.gap()
    dangers = dangers_of(plan, show_all, findings)
    _write_dangers(page, dangers.found)
    _write_entries(page, plan, dangers, show_all, {})
    _write_placement(page, plan, show_all)
    write_people(page, dangers.other_people, show_all)
    page.gap()
    for note in (*folding.notes_on_many_flavors(plan), *diff.notes(plan, show_all)):
        page.paragraph(note, ("note: ", "cyan"))
    for kind, names in plan.unmanaged.items():
        if names:
            shown = listing(names, len(names) if show_all else diff.MAX_NAMES)
            page.paragraph((shown, "dim"), (f"unmanaged {kind}: ", "dim"), hang=2)
    return dangers.found


def write_drift(page: Page, plan: Plan, places: Sequence[tuple[Change, Location]], show_all: bool) -> None:
    """Write the dangers and changes as a plan does, with the place in the catalog that each entry comes from."""
    dangers = dangers_of(plan)
    _write_dangers(page, dangers.found)
    _write_entries(page, plan, dangers, show_all, {(change.kind, change.name): place for change, place in places})
    for note in folding.notes_on_many_flavors(plan):
        page.paragraph(note, ("note: ", "cyan"))


def write_verdict(page: Page, plan: Plan, dangers: Sequence[Danger], has_errors: bool = False) -> None:
    """Where one line is too short for it all, the counts get a line of their own."""
    page.gap()
    phrases, summary = diff.subject(plan), f"{diff.summary(plan)}."
    subject = " ".join(phrases) + ":"
    if page.fits(f"{subject} {summary}"):
        page.line((f"{subject} {summary}", "bold"))
    else:
        for line in [subject] if page.fits(subject) else [*phrases[:-1], f"{phrases[-1]}:"]:
            page.line(line)
        page.paragraph((summary, "bold"), indent=2)
    if dangers:
        page.paragraph((closing_line(dangers), "bold red"), hang=2)
        if len(page.lines) > _SCREEN - _LINES_AFTER_THE_PLAN and not has_errors:  # Errors must stay in sight.
            _repeat_dangers(page, dangers)


def _repeat_dangers(page: Page, dangers: Sequence[Danger]) -> None:
    """The top has scrolled away, so say again as many as fit above apply's question. Each kind gets one first."""
    kinds = [danger.kind for danger in dangers]
    trial, fitting = Page(page.width), []
    for index in sorted(range(len(dangers)), key=lambda index: kinds[:index].count(kinds[index])):
        trial.paragraph(dangers[index].text, indent=2, hang=2)
        if len(trial.lines) > _MAX_LINES_REPEATED:
            break
        fitting.append(index)
    for index in sorted(fitting):
        page.paragraph(dangers[index].text, indent=2, hang=2)
    if left_out := len(dangers) - len(fitting):
        page.line(f"{left_out:,} more at the top", indent=2)


def _write_dangers(page: Page, dangers: Sequence[Danger]) -> None:
    if not dangers:
        return
    page.gap()
    page.line(("Dangerous", "bold red"))
    for danger in dangers:
        page.paragraph(danger.text, (f"{danger.label}: ", "bold red"), indent=2, hang=2)
        for label, text in danger.hints:
            page.paragraph(text, (f"{label}: ", "green"), indent=4)
    for danger in dangers:
        if danger.in_full:
            page.gap()
            page.line((f"{danger.label}, continued:", "red"), indent=2)
        for paragraph in danger.in_full:
            page.paragraph(paragraph, indent=4, hang=2 if danger.in_full[1:] else 0)
    page.gap()


def _write_entries(
    page: Page, plan: Plan, dangers: Dangers, show_all: bool, places: Mapping[tuple[str, str], Location]
) -> None:
    for entry in folding.entries(plan, show_all, dangers.flavors):
        title, (first, *others) = entry.title, entry.changes
        if (place := places.get((first.kind, first.name))) and _has_first_difference(plan, entry):
            is_the_only_place = all(places[other.kind, other.name] == place for other in others)
            title += f" ({place})" if is_the_only_place else f" ({place} and elsewhere)"
        page.paragraph((title, "bold"), (f"{entry.marker} ", _STYLES[entry.marker]))
        for marker, text in entry.lines:
            page.paragraph((text, _STYLES[marker]), (f"{marker} ", _STYLES[marker]), indent=4)
        for remark in entry.remarks:
            page.paragraph((remark, "cyan"), indent=4)
        if entry.names:
            page.paragraph(entry.names, indent=4)


def _has_first_difference(plan: Plan, entry: folding.PlanEntry) -> bool:
    """An object's place is that of its first difference, and would mislead beside its further entries."""
    lines = diff.diff_lines(plan, entry.changes[0]) if entry.changes[0].action == "update" else ()
    return not lines or any(text.startswith(lines[0].label) for _, text in entry.lines)


def _write_placement(page: Page, plan: Plan, show_all: bool) -> None:
    groups, rest = diff.grouped_effects(plan, show_all)
    if groups:
        page.heading("Placement")
    for flavors, effect in groups:
        style = "bold red" if effect.hosts_after == 0 else "yellow" if effect.lost or effect.opened else "green"
        page.paragraph(diff.some_names(flavors, "flavor", show_all), indent=2)
        page.paragraph((diff.effect_text(plan, effect, show_all), style), indent=4)
    if rest:
        page.paragraph((rest, "dim"), indent=2)
