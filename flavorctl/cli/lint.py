"""flavorctl lint"""

from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.file_detection import is_other_kind_of_file
from flavorctl.catalog.file_source import DISK
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.catalog.roots import all_roots, find_roots
from flavorctl.catalog.selectors import with_selected_hosts
from flavorctl.causes import merged, under_their_causes
from flavorctl.cli import catalogs, inputs, options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.findings import Finding, has_errors, in_order
from flavorctl.lint import successors
from flavorctl.lint.run import lint
from flavorctl.nova.releases import Release
from flavorctl.phrases import count, listing
from flavorctl.report.annotations import github_command, sarif
from flavorctl.report.findings import findings_json, severity_counts, write_findings
from flavorctl.rules import all_rules


@click.command(
    "lint",
    cls=CommandWithExamples,
    examples={
        "Check a catalog before you commit it": "flavorctl lint catalog",
        "Also check its hosts and projects against a saved cloud": "flavorctl lint catalog --snapshot cloud.json",
    },
)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--fix",
    is_flag=True,
    help="Correct the typos that have one possible fix, keeping comments and layout, and report what remains.",
)
@click.option("--diff", is_flag=True, help="Print what --fix would change as a unified diff, and write nothing.")
@options.snapshot
@options.release("Judge by this release, to see what an upgrade would break.")
@click.option("--skip-unrelated", is_flag=True, help="Skip files that belong to no catalog.")
@click.option(
    "--all-catalogs", is_flag=True, help="Lint every catalog in the git work tree, or below the folders that are named."
)
@options.include_root
@options.show_all
@options.output_format("sarif", "github")
def command(
    paths: tuple[Path, ...],
    strict: bool,
    fix: bool,
    diff: bool,
    snapshot: Path | None,
    release: Release | None,
    skip_unrelated: bool,
    all_catalogs: bool,
    show_all: bool,
    output_format: str,
) -> None:
    """Check catalogs, without a cloud.

    PATH is a catalog's root file, a folder with a catalog.yaml, or an included file, which stands for every catalog
    that includes it. With --snapshot, lint also checks the names of hosts and projects, and judges placement on the
    cloud's real hosts.

    Each cause is one finding, however many flavors it reaches, and errors come last. --all also shows the findings that
    follow from it. Exits with 1 on an error.

    --fix leaves a typo alone if correcting it would change anything else. A corrected key starts to take effect, so
    read the next plan.
    """
    if release and (fix or diff):
        raise click.UsageError("--fix and --diff go by the declared release: change cloud.release, and drop --release")
    if diff and output_format not in ("text", "json"):
        raise click.UsageError("--diff goes with --format text or json")
    if not (paths or all_catalogs):
        raise click.UsageError("name a catalog's PATH, or give --all-catalogs")
    roots = _roots(paths, all_catalogs, skip_unrelated)
    checked = str(roots[0]) if len(roots) == 1 else count(len(roots), "catalog")
    if fix or diff:
        findings, patch = _fix(roots, snapshot, write=not diff)
    else:
        loaded = (catalogs.load(root, release) for root in roots)
        # Catalogs may share a line, but a cause in one of them explains nothing in another.
        of_each = (under_their_causes(_lint(catalog, snapshot, release)) for catalog in loaded)
        findings = merged(in_order(found for own in of_each for found in own))
    if not diff:
        _show(findings, checked, output_format, show_all, offer_fix=not (fix or release))
    elif output_format == "json":
        output.show_json({"findings": findings_json(findings), "diff": patch})
    else:
        output.show_diff(patch)
        output.say(f"{checked}: {severity_counts(findings)}")
    failing = ("error", "warning") if strict else ("error",)
    click.get_current_context().exit(int(any(found.severity in failing for found in findings)))


def _roots(paths: tuple[Path, ...], all_catalogs: bool, skip_unrelated: bool) -> list[Path]:
    """A glob such as regions/* may also match a README. That is an error only where it leaves nothing to lint."""
    others = {path for path in paths if is_other_kind_of_file(path, DISK)}
    wanted = [path for path in paths if path not in others]
    if others and wanted and not skip_unrelated:
        output.remarks("note", [f"passed over what is no catalog: {listing(map(str, others))}"])
    if all_catalogs:
        return all_roots(wanted or paths, options.given_include_roots())
    if skip_unrelated:
        return find_roots(wanted, options.given_include_roots(), skip_unrelated=True)
    return find_roots(wanted or paths, options.given_include_roots())


def _lint(catalog: Catalog, snapshot: Path | None, release: Release | None = None) -> list[Finding]:
    cloud = inputs.snapshot_for(catalog, snapshot, servers=successors.needs_servers(catalog)) if snapshot else None
    if release and cloud:
        return lint(with_selected_hosts(catalog, cloud), cloud)
    return lint(on_cloud(cloud, catalog), cloud)


def _fix(roots: list[Path], snapshot: Path | None, write: bool) -> tuple[list[Finding], str]:
    """Fix the files. Return the findings that they then have, and the diff if they are not written."""
    from flavorctl.lint.fix import fix
    from flavorctl.report.migration import write_fixes

    fixed = fix(roots, lambda catalog: _lint(catalog, snapshot), options.given_include_roots())
    if write:
        fixed.draft.save()
    page = output.new_page(err=True)
    write_fixes(page, fixed, write)
    output.show(page, err=True)
    return merged(in_order(fixed.after if write else fixed.before)), "" if write else fixed.draft.diff()


def _show(findings: list[Finding], checked: str, output_format: str, show_all: bool, offer_fix: bool) -> None:
    if output_format == "json":
        output.show_json({"findings": findings_json(findings)})
    elif output_format in ("sarif", "github"):
        show_for_code_review(findings, output_format, f"{checked}: {severity_counts(findings)}")
    else:
        page = output.new_page()
        write_findings(page, findings, show_all, notes_in_full=not has_errors(findings))
        if offer_fix and (fixable := sum(found.replacement is not None for found in findings)):
            page.line(f"{count(fixable, 'finding')} can be fixed with --fix; --diff shows how")
        page.line((f"{checked}: {severity_counts(findings)}", "bold"))
        output.show(page)


def show_for_code_review(findings: list[Finding], output_format: str, summary: str) -> None:
    """Print SARIF, or GitHub's annotations with the summary for the job's log."""
    if output_format == "sarif":
        output.show_json(sarif(findings, all_rules()))
        return
    for found in findings:
        click.echo(github_command(found))
    output.say(summary)
