"""What plan and apply make a plan from: a catalog, or the record of an apply that is to be undone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from flavorctl.apply.recheck import with_quotas
from flavorctl.apply.recovery import Recovery
from flavorctl.catalog.expected_cloud import check_same_cloud
from flavorctl.causes import merged
from flavorctl.cli import catalogs, inputs, options, output, planning
from flavorctl.cloud.read import read_cloud
from flavorctl.cloud.running_servers import with_servers
from flavorctl.cloud.session import Session
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.cloud.url_segments import notes_on_unreadable_grants
from flavorctl.findings import Finding, has_errors
from flavorctl.lint.run import lint, lint_files
from flavorctl.lint.selection import may_be_left_out
from flavorctl.model import Cloud
from flavorctl.plan.removals import EarlierCatalog
from flavorctl.plan.undo import build_undo_plan, load_record
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan


class Planned(NamedTuple):
    plan: Plan
    findings: Sequence[Finding]
    cloud: Cloud
    unfinished: Unfinished


class CatalogSource:
    def __init__(
        self,
        path: Path,
        prune: bool,
        prune_removed: str | None,
        only_names: Sequence[str],
        output_format: str,
        show_all: bool,
    ) -> None:
        """Load the catalog and lint its files. If they have an error, the command ends without reading the cloud.

        With `only_names`, an error in one object waits until it is known whether that object is taken.
        """
        self._catalog = catalog = catalogs.load(path)
        self._findings, self._only_names, self.files = lint_files(catalog), only_names, catalog.files
        may_wait = only_names and not has_errors(catalog.findings)
        if has_errors(found for found in self._findings if not (may_wait and may_be_left_out(found))):
            planning.stop(None, merged(lint(catalog)), output_format, show_all)
        self._pruning = _earlier_catalog(path, prune_removed) if prune_removed else prune

    def connect(self, cloud_options: options.CloudOptions) -> Session:
        return inputs.session_for(self._catalog, cloud_options)

    def read_cloud(self, session: Session) -> Cloud:
        return inputs.cloud_for(self._catalog, session, usage=True)

    def read_snapshot(self, snapshot: Path) -> Cloud:
        return inputs.snapshot_for(self._catalog, snapshot)

    def plan_on(self, cloud: Cloud, session: Session | None, state_dir: Path | None, flags: frozenset[str]) -> Planned:
        unfinished = Recovery(state_dir, cloud.auth_url, cloud.region).unfinished(cloud)
        plan, findings = planning.make_plan(
            self._catalog, self._findings, cloud, session, unfinished, self._pruning, flags, self._only_names
        )
        return Planned(plan, findings, cloud, unfinished)


def _earlier_catalog(path: Path, revision: str) -> EarlierCatalog:
    """Its errors stop nothing, because reverting a broken commit must work."""
    catalog = catalogs.load_at_revision(path, revision)
    return EarlierCatalog(revision, catalog, catalog is not None and has_errors(lint_files(catalog)))


class UndoSource:
    def __init__(self, path: Path) -> None:
        self._record, self.files = load_record(path), (path,)

    def connect(self, cloud_options: options.CloudOptions) -> Session:
        session = cloud_options.connect()
        check_same_cloud("the record", self._record.auth_url, self._record.region, session.auth_url, session.region)
        return session

    def read_cloud(self, session: Session) -> Cloud:
        """Return the live cloud, with the quotas that the apply changed and without servers."""
        with output.reading_progress() as report:
            cloud = read_cloud(session.reporting_to(report), usage=True, project_hints=self._record.project_names)
        output.remarks("note", notes_on_unreadable_grants(cloud))
        changes = [change for change in self._record.begun if change.kind != "quota" or change.name in cloud.projects]
        return with_quotas(session, changes, cloud)

    def read_snapshot(self, snapshot: Path) -> Cloud:
        return load_snapshot(snapshot)

    def plan_on(self, cloud: Cloud, session: Session | None, state_dir: Path | None, flags: frozenset[str]) -> Planned:
        unfinished = Recovery(state_dir, cloud.auth_url, cloud.region).unfinished(cloud)
        read_servers = partial(with_servers, session) if session else None
        plan = build_undo_plan(self._record, cloud, allowed=flags, unfinished=unfinished, with_servers=read_servers)
        return Planned(plan, [], cloud, unfinished)


PlanSource = CatalogSource | UndoSource
