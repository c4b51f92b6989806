"""Find out which findings follow from a typo or from a filter that is off.

The fix that a finding suggests is made in memory, and the catalog is checked again. Whatever then disappears is a
consequence. An independent fault is still found the second time, so it is never taken for one.

A check that knows a finding's cause sets `follows_from` itself. That needs no second run, and also covers the causes
that have no certain fix, such as a flavor that is too large. Nothing is dropped here: see `causes.merged`.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.on_cloud import with_release
from flavorctl.catalog.selectors import with_selected_hosts
from flavorctl.causes import causes_of, is_as_severe
from flavorctl.findings import Finding, FollowsFrom, Location
from flavorctl.lint.needed_settings import intended_config
from flavorctl.model import Cloud
from flavorctl.nova.scheduler.needed_settings import with_settings
from flavorctl.rules import all_rules
from flavorctl.rules.placement import FILTER_OFF, FILTER_UNKNOWN

# Each run takes as long as the first, so a larger catalog gets fewer. What is left over is listed as it is.
_MOST_RUNS = 10
_MOST_FLAVORS_IN_ALL_RUNS = 2_000


def traced(
    catalog: Catalog, existing: Cloud | None, findings: list[Finding], check: Callable[[Catalog], list[Finding]]
) -> list[Finding]:
    """Return `findings`, which `check` gave for the catalog, with `follows_from` set on the consequences."""
    causes = _causes_with_a_fix(findings)
    if not causes:
        return findings
    runs_left = max(1, min(_MOST_RUNS, _MOST_FLAVORS_IN_ALL_RUNS // max(1, len(catalog.flavors))))
    has_one_run = runs_left == 1
    known_causes, fixed, links = causes_of(findings), list[Finding](), dict[Finding, tuple[FollowsFrom, ...]]()
    remaining, last_run = dict.fromkeys(findings), findings
    for group in causes:
        cause, own = group[0], set(group)
        others = [found for found in remaining if found not in own and is_as_severe(cause, found)]
        # A catalog that gets only one run spends it on an error that nothing explains yet.
        is_worth_a_run = any(not has_one_run or (f.severity == "error" and f not in known_causes) for f in others)
        if not (runs_left and is_worth_a_run and cause in remaining):
            continue
        runs_left -= 1
        corrected = _corrected(catalog, existing, [*fixed, *group])
        if corrected is None:
            continue
        after = check(corrected)
        gone, still_found = _gone(remaining, last_run, after), set(after)
        if not own.isdisjoint(still_found):
            continue
        for found in others:
            if found in gone:
                links[found] = (FollowsFrom({cause.rule}, cause.location),)
            elif known_causes.get(found) in own and (found in still_found or found.severity == "error"):
                # It has a second cause.
                links[found] = ()
        fixed, last_run = fixed + group, after
        remaining = {found: None for found in remaining if found not in gone and found not in own}
    return [replace(found, follows_from=links[found]) if found in links else found for found in findings]


def _causes_with_a_fix(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings by their fix. Those of the files come first, as they may cause the others."""
    groups: dict[Hashable, list[Finding]] = {}
    for found in findings:
        if setting := _missing_setting(found):
            groups.setdefault(setting, []).append(found)
        elif found.severity != "note" and (correction := found.correction):
            groups.setdefault((found.rule, found.location.text, correction), []).append(found)
    for group in groups.values():
        group.sort(key=lambda found: found.severity != "error")
    return sorted(
        groups.values(), key=lambda group: (group[0].severity != "error", all_rules()[group[0].rule].judges_hosts)
    )


def _missing_setting(found: Finding) -> str | None:
    is_missing = found.rule == FILTER_OFF.id or (found.rule == FILTER_UNKNOWN.id and found.severity == "error")
    return found.shared_cause.name if is_missing and found.shared_cause else None


def _corrected(catalog: Catalog, existing: Cloud | None, findings: Sequence[Finding]) -> Catalog | None:
    """Return the catalog with these findings fixed, or None if less of it could then be read, and so be checked."""
    corrected = catalog
    if texts := {found.location: correction for found in findings if (correction := found.correction)}:
        if catalog.with_corrections is None:
            return None
        corrected = with_release(catalog.with_corrections(texts), catalog.release)
        if _has_new_reading_error(catalog, corrected):
            return None
        corrected = with_selected_hosts(corrected, existing) if existing else corrected
    if settings := set(filter(None, map(_missing_setting, findings))):
        config = corrected.scheduler
        config = with_settings(config, settings) if config.declared else intended_config(corrected)
        corrected = replace(corrected, scheduler=config)
    return corrected


def _has_new_reading_error(catalog: Catalog, corrected: Catalog) -> bool:
    return not {found.location for found in corrected.findings} <= {found.location for found in catalog.findings}


def _gone(findings: Iterable[Finding], before: Iterable[Finding], after: Iterable[Finding]) -> set[Finding]:
    """Return those of `findings` that the second run lacks.

    One is not gone if the same object has a new finding of its rule, which may be the same fault in other words, or a
    new error, which may have kept the check from running.
    """
    later = set(after)
    new = {
        (None if found.severity == "error" else found.rule, about)
        for found in later.difference(before)
        for about in _objects(found)
    }
    return {
        found
        for found in findings
        if found not in later
        and new.isdisjoint((rule, about) for rule in (None, found.rule) for about in _objects(found))
    }


def _objects(found: Finding) -> list[Location]:
    return [each.location for each in found.affects] or [found.location]
