"""flavorctl diff"""

import os
import re
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.confinement import work_tree
from flavorctl.catalog.declared import Catalog
from flavorctl.causes import merged
from flavorctl.cli import catalogs, options, planning
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.plan import CHANGES_FOUND
from flavorctl.errors import InputError
from flavorctl.findings import has_errors, in_order
from flavorctl.lint.run import lint, lint_files, lint_hosts
from flavorctl.phrases import listing
from flavorctl.plan.approvals.matching import notes_on_approvals, with_approvals
from flavorctl.plan.between_catalogs.build import diff_catalogs

# As in git, a colon between braces is part of the revision: main@{2026-01-31 12:00}:regions/one.
_REVISION_AND_PATH = re.compile(r"(?!\.{0,2}/)((?:[^:{]|\{[^}]*\})*):(.*)", re.DOTALL)


@click.command(
    "diff",
    cls=CommandWithExamples,
    examples={
        "See what your edits change, compared with the branch main": "flavorctl diff main:catalog catalog",
        "Print that as a comment for a pull request": "flavorctl diff main:catalog catalog --format markdown",
    },
)
@click.argument("old", callback=options.not_empty)
@click.argument("new", callback=options.not_empty)
@options.include_root
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 3 if there are changes or a placement effect, or if only the cloud can tell.",
)
@options.show_all
@options.output_format("markdown")
def command(old: str, new: str, check: bool, show_all: bool, output_format: str) -> None:
    """Show the changes between two catalogs, without a cloud.

    It shows what applying NEW would do to a cloud that has OLD. What neither catalog tells is taken to be the same on
    both sides. A name such as <gpu> stands for the hosts of a class that does not list them.

    OLD and NEW are each a path, or git's REVISION:PATH. There, PATH starts at the top of the repository, unless it
    begins with ./ or ../. Put ./ before a path on disk that has a colon.

    A revision is read without touching the work tree. Its submodules must have been fetched, and filters such as
    git-crypt and LFS are not run.
    """
    old_catalog, new_catalog = _load(old), _load(new)
    if new_catalog is None:
        fix = "PATH starts at the top of the repository, unless it begins with ./"
        raise InputError(f"there is no catalog at {new}", fix)
    findings = lint_files(new_catalog)
    if has_errors(findings):
        planning.stop(None, merged(lint(new_catalog)), output_format, show_all)
    errors_of_old = [found for found in lint_files(old_catalog) if found.severity == "error"] if old_catalog else []
    plan, plan_findings = diff_catalogs(old_catalog, new_catalog, errors_of_old)
    notes = (*_on_files_without_revision(old, old_catalog), *_on_files_without_revision(new, new_catalog))
    plan = with_approvals(plan, new_catalog, old_catalog)
    notes += tuple(notes_on_approvals(plan, new_catalog, knows_servers=False, is_whole=False))
    plan = replace(plan, old=old, new=new, notes=(*notes, *plan.notes))
    findings = merged(in_order([*findings, *lint_hosts(new_catalog), *plan_findings]))
    if has_errors(findings):
        planning.stop(plan, findings, output_format, show_all)
    planning.show_plan(plan, findings, output_format, show_all)
    click.get_current_context().exit(CHANGES_FOUND if check and plan.differs else 0)


def _load(argument: str) -> Catalog | None:
    """The text alone decides what is meant, or a pull request could add a folder named `main:regions` to be read."""
    if not (match := _REVISION_AND_PATH.fullmatch(argument)):
        if not os.path.exists(argument):
            fix = f"name a catalog's root file or folder; if this is a git revision, write {argument}:PATH"
            raise InputError(f"{argument} does not exist", fix)
        return catalogs.load(Path(argument))
    revision, path = match.groups()
    if not revision:
        raise InputError(f"{argument} has no revision before its colon", "name one, as in HEAD:PATH")
    top = work_tree(Path.cwd())
    if top is None:
        message = f"{argument} names a git revision, but the current folder is not in a git work tree"
        raise InputError(message, f"run this in the repository, or write ./{argument} if it is a path")
    start = Path.cwd() if path.partition("/")[0] in (".", "..") else top
    absolute = Path(os.path.normpath(start / path))
    if os.path.isabs(path) or not absolute.is_relative_to(top):
        raise InputError(f"the path in {argument} is outside the repository {top}", "give it from that folder on")
    return catalogs.load_at_revision(Path(os.path.relpath(absolute)), revision, repository=top)


def _on_files_without_revision(argument: str, catalog: Catalog | None) -> list[str]:
    top = work_tree(Path.cwd())
    if not (catalog and top and _REVISION_AND_PATH.fullmatch(argument)):
        return []
    outside = [str(path) for path in catalog.files if not path.is_relative_to(top)]
    return [f"{argument} includes {listing(outside)} from outside the repository, as it is now"] if outside else []
