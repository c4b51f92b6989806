"""Report what an import wrote and what it found, for a terminal and as JSON."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flavorctl.importers.adopt import Adoption, ExistingFault
from flavorctl.phrases import count, not_shown
from flavorctl.report.page import SEVERITY_STYLES, Page

_MOST_OF_A_RULE = 5
_ABOUT_IGNORED_ERRORS = (
    "The catalog describes the cloud as it is, errors included. Each error has an `ignore` entry there, so that it "
    "does not stop a plan. When you correct one, remove its entry."
)


def _contents(adoption: Adoption) -> dict[str, list[str]]:
    catalog = adoption.catalog
    return {
        "flavors": sorted(catalog.flavors),
        "families": sorted(catalog.tree.entries("families")),
        "node_classes": sorted(catalog.node_classes),
        "aggregates": sorted(catalog.tree.entries("aggregates")),
        "profiles": sorted(catalog.tree.entries("profiles")),
        "access_lists": sorted(catalog.access_lists),
        "quotas": sorted(quota.project.label for quota in catalog.quotas),
    }


def adoption_json(adoption: Adoption, paths: Sequence[Path]) -> dict[str, Any]:
    return {
        "files": [str(path) for path in paths],
        "release": adoption.catalog.release.number,
        **_contents(adoption),
        "faults": adoption.faults,
        "pending": adoption.pending,
        "left_behind": adoption.left_behind,
        "notes": adoption.notes,
    }


def write_adoption(page: Page, adoption: Adoption, paths: Sequence[Path], show_all: bool) -> None:
    """The root file is the last of `paths`."""
    write_faults(page, adoption.faults, show_all)
    write_list(page, "Not carried over", adoption.left_behind)
    write_list(page, "The first plan will", adoption.pending)
    write_list(page, "Notes", adoption.notes)
    nouns = {"node_classes": "node class", "families": "family"}
    contents = [
        count(len(names), nouns.get(kind, kind[:-1].replace("_", " ")), kind.replace("_", " "))
        for kind, names in _contents(adoption).items()
        if names or kind == "flavors"
    ]
    more = f" and {count(len(paths) - 1, 'more file')}" if paths[1:] else ""
    page.gap()
    page.paragraph((f"Wrote {paths[-1]}{more}. The cloud was not changed.", "bold"))
    page.paragraph(f"The catalog has {', '.join(contents)}.")
    page.line(f"Next: flavorctl plan {shlex.quote(str(paths[-1].parent))}")


def write_list(page: Page, title: str, entries: Sequence[str]) -> None:
    if entries:
        page.heading(title)
    for entry in entries:
        page.paragraph(entry, "- ", indent=2)


def write_faults(page: Page, faults: Sequence[ExistingFault], show_all: bool) -> None:
    _write_faults(page, "Warnings", [fault for fault in faults if not fault.ignored], show_all)
    errors = [fault for fault in faults if fault.ignored]
    _write_faults(page, "Errors that the cloud has already", errors, show_all)
    if errors:
        page.gap()
        page.paragraph(_ABOUT_IGNORED_ERRORS, indent=2)


def _write_faults(page: Page, title: str, faults: Sequence[ExistingFault], show_all: bool) -> None:
    if faults:
        page.heading(title)
    seen = Counter[str]()
    for fault in sorted(faults, key=lambda fault: fault.rule):
        seen[fault.rule] += 1
        if show_all or seen[fault.rule] <= _MOST_OF_A_RULE:
            page.paragraph(fault.message, (f"[{fault.rule}] ", SEVERITY_STYLES[fault.severity]), indent=2, hang=2)
            if fault.ignored:
                page.paragraph(fault.suggestion, ("fix: ", "green"), indent=4)
    for rule, number in seen.items():
        if not show_all and number > _MOST_OF_A_RULE:
            page.line((not_shown(f"{number - _MOST_OF_A_RULE} more of {rule}"), "dim"), indent=2)
