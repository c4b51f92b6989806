"""Turn steps into requests, and undo a flavor that cannot be completed."""

import json
import uuid
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from typing_extensions import assert_never

from flavorctl.apply.early_servers import is_bootable_without_specs
from flavorctl.apply.journal import Journal
from flavorctl.apply.public_flavors import PublicFlavors
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.cloud import aggregates, flavors, quotas
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, FaultCode
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.releases import DEFAULT_RELEASE, Release, find_release
from flavorctl.plan.diff import flavor_steps
from flavorctl.plan.steps import (
    AddHost,
    CreateAggregate,
    CreateFlavor,
    CreateTrait,
    DeleteAggregate,
    DeleteFlavor,
    Grant,
    JoinPlacementAggregate,
    LeavePlacementAggregate,
    MembershipStep,
    RegisterLimit,
    RemoveHost,
    Revoke,
    SetDescription,
    SetLimits,
    SetMetadata,
    SetQuota,
    SetSpecs,
    SetTraits,
    Step,
    UnsetSpec,
)
from flavorctl.plan.unfinished import Replacement
from flavorctl.plan.values import Plan
from flavorctl.stored import json_default

# With these statuses Nova has refused the request itself, so repeating it would not help.
_REFUSALS = (400, 403, 409, 413)


def release_of(plan: Plan) -> Release:
    return find_release(plan.release) or DEFAULT_RELEASE


class Writer:
    """Steps name their objects, and the writer knows their ids. The caller must respect each step's locks."""

    def __init__(
        self,
        session: Session,
        plan: Plan,
        existing: Cloud,
        journal: Journal,
        public_flavors: PublicFlavors,
        say: Callable[[str], None],
    ) -> None:
        self._session, self._existing, self._release = session, existing, release_of(plan)
        self._journal, self._public_flavors, self._say = journal, public_flavors, say
        self.flavor_ids = {name: str(flavor.id) for name, flavor in existing.flavors.items()}
        self._steps_left = Counter((step.kind, step.name) for step in plan.steps)
        self._aggregates = dict(existing.aggregates)
        self._nodes = nodes_by_host(existing)
        self._limits = quotas.UnifiedLimits(session)

    def run(self, job: Sequence[Step], done: Callable[[Step], None]) -> None:
        """Carry out consecutive steps of one object, up to the first that fails."""
        subject = (job[0].kind, job[0].name)
        written: list[Step] = []

        def note_done(step: Step) -> None:
            written.append(step)
            done(step)

        try:
            self._write_all(job, note_done)
        except CloudError as error:
            if error.status == 404:  # it was there when the plan was made
                error.fix = flavors.RACE_FIX
            entry, failed = self._journal.entry(subject), job[len(written)]
            if isinstance(entry, Replacement) and any(isinstance(step, CreateFlavor) for step in job):
                raise self._after_failed_replace(error, entry.old, failed) from None
            raise
        self._steps_left[subject] -= len(job)
        if not self._steps_left[subject]:
            self._journal.end(subject)

    def _after_failed_replace(self, error: CloudError, old: Flavor, failed: Step) -> CloudError:
        """A replace that Nova refuses must not cost the old flavor. After any other failure, a rerun can finish it."""
        if isinstance(failed, DeleteFlavor):
            return error
        message = error.message
        if error.status in _REFUSALS and isinstance(failed, CreateFlavor | SetSpecs):
            try:
                if isinstance(failed, SetSpecs):
                    flavors.delete_flavor(self._session, self.flavor_ids[old.name])
                self._journal.add(Replacement(old, old))
                self._write_all(flavor_steps(old.name, None, old), lambda _: None)
            except CloudError as second:
                message += f"; restoring the old flavor failed too ({second.message})"
            else:
                self._journal.end(("flavor", old.name))
                return CloudError(f"{error.message}; the old flavor was restored", error.fix, error.status)
        fix = "apply again, from any machine: the cloud has a record of what is needed to finish the replace"
        return CloudError(message, f"{error.fix}; then {fix}" if error.fix else fix, error.status)

    def _write_all(self, steps: Sequence[Step], done: Callable[[Step], None]) -> None:
        """A public flavor is created and given its specs in one operation, because it is bootable in between."""
        remaining = deque(steps)
        while remaining:
            step = remaining.popleft()
            self._prepare_for(step)
            following = remaining[0] if remaining else None
            if (
                isinstance(step, CreateFlavor)
                and isinstance(following, SetSpecs)
                and is_bootable_without_specs(step.flavor)
            ):
                self._public_flavors.create(self._assign_id(step.flavor), following.values, partial(done, step))
                done(remaining.popleft())
            else:
                self._write(step)
                done(step)

    def _assign_id(self, flavor: Flavor) -> Flavor:
        """The id is chosen here and not by Nova, so that a retry can recognise its own first attempt."""
        self.flavor_ids[flavor.name] = flavor.id or str(uuid.uuid4())
        return replace(flavor, id=self.flavor_ids[flavor.name])

    def _prepare_for(self, step: Step) -> None:
        """The replace of an aggregate begins before its delete, when its first member is taken out."""
        subject = (step.kind, step.name)
        begins_replace = self._journal.is_about_to_replace(subject)
        if begins_replace or isinstance(step, DeleteFlavor | DeleteAggregate):
            self._session.login.require_lasting_token()
        if begins_replace:
            entry = json.dumps(self._journal.begin(subject), default=json_default)
            self._say(f"replacing {step.kind} {step.name}; to rebuild it by hand: {entry}")

    def _write(self, step: Step) -> None:
        session, name = self._session, step.name
        match step:
            case CreateTrait():
                aggregates.create_trait(session, name)
            case SetTraits():
                provider = next(node.root for node in self._nodes[step.host] if node.root.name == name)
                added = {trait for trait, value in step.values.items() if value is not None}
                aggregates.update_provider(session, str(provider.uuid), "traits", added, step.values.keys() - added)
            case CreateAggregate():
                self._aggregates[name] = aggregates.create_aggregate(session, name, step.zone)
            case SetMetadata():
                aggregates.set_metadata(session, self._aggregates[name], step.values)
            case AddHost() | RemoveHost() | JoinPlacementAggregate() | LeavePlacementAggregate():
                self._write_membership(step)
            case DeleteAggregate():
                aggregates.delete_aggregate(session, self._aggregates[name])
            case CreateFlavor():
                flavors.create_flavor(session, self._assign_id(step.flavor))
            case SetDescription():
                flavors.set_description(session, self.flavor_ids[name], step.description)
            case SetSpecs():
                flavors.set_specs(session, self.flavor_ids[name], step.values, self._release)
            case UnsetSpec():
                flavors.unset_spec(session, self.flavor_ids[name], step.key)
            case Grant():
                self._grant(name, step.project_id)
            case Revoke():
                flavors.revoke(session, self.flavor_ids[name], step.project_id)
            case DeleteFlavor():
                flavors.delete_flavor(session, self.flavor_ids[name])
            case RegisterLimit():
                self._limits.register(name, step.limit.default)
            case SetQuota():
                quotas.set_nova_quota(session, name, step.limits)
            case SetLimits():
                for resource, limit in step.limits.items():
                    if limit is None:
                        self._limits.delete(name, resource)
                    else:
                        self._limits.set(name, resource, limit)
            case _:
                assert_never(step)

    def _grant(self, name: str, project: str) -> None:
        try:
            flavors.grant(self._session, self.flavor_ids[name], project)
        except CloudError as error:
            # Nova refuses a grant to a deleted project, which must not keep a replace from ever ending. Keystone's list
            # alone cannot show that a project is deleted, because the list may be truncated.
            is_deleted = error.code is FaultCode.UNKNOWN_PROJECT and project not in self._existing.projects
            if not (is_deleted and self._journal.entry(("flavor", name))):
                raise

    def _write_membership(self, step: MembershipStep) -> None:
        session, aggregate = self._session, self._aggregates[step.name]
        if isinstance(step, AddHost):
            aggregates.add_host(session, aggregate, step.host)
        elif isinstance(step, RemoveHost):
            aggregates.remove_host(session, aggregate, step.host)
        # Nova's own write to Placement can fail silently, and covers only the first node of an Ironic service.
        uuids = [str(aggregate.uuid)]
        add, remove = (uuids, []) if isinstance(step, AddHost | JoinPlacementAggregate) else ([], uuids)
        for node in self._nodes.get(step.host, ()):
            if node.root.uuid:
                aggregates.update_provider(session, node.root.uuid, "aggregates", add, remove)
