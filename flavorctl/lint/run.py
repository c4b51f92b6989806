"""Run every check, drop what is ignored, and put the findings in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import Prune
from flavorctl.catalog.family_findings import at_their_cause
from flavorctl.catalog.on_cloud import declared_release
from flavorctl.causes import following_from_errors
from flavorctl.findings import Finding, finding, has_errors, in_order
from flavorctl.lint import (
    assertions,
    cortex,
    image_metadata,
    names,
    needed_settings,
    policy,
    project_entries,
    quotas,
    references,
    scs,
    selectors,
    settings,
    successors,
)
from flavorctl.lint.consequences import traced
from flavorctl.lint.context import Context
from flavorctl.lint.ignoring import Ignoring
from flavorctl.lint.keys.run import check_keys
from flavorctl.lint.placement import (
    baremetal,
    boundaries,
    guests,
    hardware,
    images,
    no_host,
    plain_boots,
    special_hardware,
    tenancy,
    untargeted,
)
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.lint.reach import reading_errors, with_other_spellings
from flavorctl.model import Cloud
from flavorctl.nova.releases import RELEASES, Release
from flavorctl.rules import all_rules
from flavorctl.rules.check import CHECK_RULE_IDS
from flavorctl.rules.lint_run import NOT_CHECKED, UNUSED_IGNORE

FILE_CHECKS: tuple[Callable[[Catalog], Iterable[Finding]], ...] = (
    check_keys,
    names.check,
    settings.check,
    policy.check,
    cortex.check,
)
HOST_CHECKS: tuple[Callable[[Context], Iterable[Finding]], ...] = (
    references.check,
    project_entries.check,
    selectors.check,
    successors.check,
    needed_settings.check,
    quotas.check,
    scs.check,
    image_metadata.check,
    assertions.check,
)
PLACEMENT_CHECKS: tuple[Callable[[PlacementAnalysis], Iterable[Finding]], ...] = (
    no_host.check,
    boundaries.check,
    untargeted.check,
    tenancy.check,
    images.check,
    baremetal.check,
    hardware.check,
    special_hardware.check,
    plain_boots.check,
    guests.check,
)


def lint(catalog: Catalog, existing: Cloud | None = None, *, prune: Prune = False) -> list[Finding]:
    """Return every finding. With `existing`, the hosts and projects are the cloud's; without it, the declared ones."""
    return _with_causes(all_findings, catalog, existing, prune)


def lint_hosts(catalog: Catalog, existing: Cloud | None = None, *, prune: Prune = False) -> list[Finding]:
    return _with_causes(host_findings, catalog, existing, prune)


def lint_reading(catalog: Catalog) -> list[Finding]:
    """Return only the faults that were found in reading the catalog."""
    return _with_causes(lambda each, _cloud, _prune: reading_errors(each), catalog, None, False)


def _with_causes(
    check: Callable[[Catalog, Cloud | None, Prune], list[Finding]],
    catalog: Catalog,
    existing: Cloud | None,
    prune: Prune,
) -> list[Finding]:
    findings = traced(catalog, existing, check(catalog, existing, prune), lambda each: check(each, existing, prune))
    return with_other_spellings(catalog, findings)


def all_findings(catalog: Catalog, existing: Cloud | None = None, prune: Prune = False) -> list[Finding]:
    """Return what `lint` does, without the further runs that tell which findings follow from a typo."""
    of_files = lint_files(catalog)
    of_hosts = host_findings(catalog, existing, prune)
    if has_errors(of_files):
        # A flavor with an error in its keys is not checked against hosts, so its `ignore` entries only seem unused.
        of_hosts = [found for found in of_hosts if found.rule != UNUSED_IGNORE.id]
    return in_order([*of_files, *of_hosts])


def lint_files(catalog: Catalog) -> list[Finding]:
    """Return the findings that no cloud could change."""
    ignoring = Ignoring(catalog)
    findings = ignoring.shown(at_their_cause(catalog, _check_files(catalog)))
    if not catalog.findings and ignoring.unused():
        other_runs = (_check_files(replace(catalog, release=release)) for release in _other_releases(catalog))
        findings += ignoring.report_unused(all_rules().keys() - _host_rules() - CHECK_RULE_IDS, other_runs)
    return in_order([*reading_errors(catalog), *findings])


def host_findings(catalog: Catalog, existing: Cloud | None = None, prune: Prune = False) -> list[Finding]:
    """Return what `lint_hosts` does, without the further runs that tell which findings follow from a typo."""
    if catalog.damaged:
        has_placement = bool(catalog.flavors and catalog.aggregates)
        message = "placement was not checked, as part of the catalog could not be read"
        note = following_from_errors(finding(NOT_CHECKED, catalog.locate("version"), message), catalog.findings)
        return [note] if has_placement else []
    ignoring, context = Ignoring(catalog), Context(catalog, existing, prune)
    findings = ignoring.shown(at_their_cause(catalog, _check_hosts(context), _check_files(catalog)))
    if catalog.approvals:
        from flavorctl.lint.approvals import ApprovedErrors  # It loads the guards, which most runs do not need.

        findings = ApprovedErrors(context).waived(findings)
    # Without a cloud nothing can be said, since the cloud's hosts may have the fault that the declared ones lack.
    if existing and not catalog.findings and not has_errors(findings) and ignoring.unused():
        contexts = (Context(catalog), Context(catalog, existing, not prune))
        findings += ignoring.report_unused(_host_rules(), (_check_files(catalog), *map(_check_hosts, contexts)))
    return findings


def _check_files(catalog: Catalog) -> Iterator[Finding]:
    return (found for check in FILE_CHECKS for found in check(catalog))


def _check_hosts(context: Context) -> Iterator[Finding]:
    for check_context in HOST_CHECKS:
        yield from check_context(context)
    analysis = PlacementAnalysis(context)
    for check_placement in PLACEMENT_CHECKS:
        yield from check_placement(analysis)


def _other_releases(catalog: Catalog) -> list[Release]:
    """List the other releases that may judge the catalog: the declared one, or all of them if none is declared."""
    declared = declared_release(catalog)
    possible = [declared] if declared else RELEASES
    return [release for release in possible if release != catalog.release]


def _host_rules() -> set[str]:
    return {rule.id for rule in all_rules().values() if rule.judges_hosts}
