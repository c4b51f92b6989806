"""Turn steps into requests, and undo a flavor that cannot be completed."""

import json
import uuid
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from flavorctl.apply.early_servers import is_bootable_without_specs
from flavorctl.apply.journal import Journal
from flavorctl.apply.public_flavors import PublicFlavors
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.cloud import aggregates, flavors, quotas
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.releases import DEFAULT_RELEASE, Release, find_release
from flavorctl.plan.diff import flavor_steps
from flavorctl.plan.unfinished import Replacement
from flavorctl.plan.values import Plan
from flavorctl.plan.values import TypedStep as Step
from flavorctl.stored import json_default

DELETES = ("delete_flavor", "delete_aggregate")
_REFUSALS = (400, 403, 409, 413)


def release_of(plan: Plan) -> Release:
    return find_release(plan.release) or DEFAULT_RELEASE


def _specs_of(step: Step) -> dict[str, str]:
    return {key: str(value) for key, value in step.values.items()}


class Writer:
    """Steps name their objects; this knows the ids. The caller keeps to each step's locks."""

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
        self._limits = quotas.Limits(session)

    def run(self, job: Sequence[Step], done: Callable[[Step], None]) -> None:
        """Carry out consecutive steps of one object, up to the first that fails."""
        subject = (job[0].kind, job[0].name)
        written: list[Step] = []

        def note(step: Step) -> None:
            written.append(step)
            done(step)

        try:
            self._write_all(job, note)
        except CloudError as error:
            if error.status == 404:  # it was there when the plan was made
                error.cure = flavors.RACE_CURE
            entry, failed = self._journal.entry(subject), job[len(written)]
            if isinstance(entry, Replacement) and any(step.op == "create_flavor" for step in job):
                raise self._after_failed_replace(error, entry.old, failed) from None
            raise
        self._steps_left[subject] -= len(job)
        if not self._steps_left[subject]:
            self._journal.end(subject)

    def _after_failed_replace(self, error: CloudError, old: Flavor, failed: Step) -> CloudError:
        """A replace that Nova refuses must not cost the old flavor. After any other failure, a rerun can finish it."""
        if failed.op == "delete_flavor":
            return error
        outcome = ""
        if error.status in _REFUSALS and failed.op in ("create_flavor", "set_specs"):
            try:
                if failed.op == "set_specs":
                    flavors.delete_flavor(self._session, self.flavor_ids[old.name])
                self._journal.add(Replacement(old, old))
                self._write_all(flavor_steps(old.name, None, old), lambda _: None)
            except CloudError as second:
                outcome = f"; restoring the old flavor failed too ({second.message})"
            else:
                self._journal.end(("flavor", old.name))
                return CloudError(f"{error.message}; the old flavor was restored", error.cure, error.status)
        cure = "apply again, from any machine: the cloud keeps what it takes to finish the replace"
        return CloudError(error.message + outcome, f"{error.cure}; then {cure}" if error.cure else cure, error.status)

    def _write_all(self, steps: Sequence[Step], done: Callable[[Step], None]) -> None:
        remaining = deque(steps)
        while remaining:
            step = remaining.popleft()
            self._prepare_for(step)
            if step.op == "create_flavor" and step.flavor:
                new = replace(step.flavor, id=step.flavor.id or str(uuid.uuid4()))
                self.flavor_ids[step.name] = str(new.id)
                if is_bootable_without_specs(new) and remaining and remaining[0].op == "set_specs":
                    create, step = step, remaining.popleft()
                    self._public_flavors.create(new, _specs_of(step), partial(done, create))
                else:
                    flavors.create_flavor(self._session, new)
            else:
                self._write(step)
            done(step)

    def _prepare_for(self, step: Step) -> None:
        """The replace of an aggregate begins before its delete, when its first member is taken out."""
        subject = (step.kind, step.name)
        begins_replace = self._journal.is_about_to_replace(subject)
        if begins_replace or step.op in DELETES:
            self._session.login.require_lasting_token()
        if begins_replace:
            entry = json.dumps(self._journal.begin(subject), default=json_default)
            self._say(f"replacing {step.kind} {step.name}; to rebuild it by hand: {entry}")

    def _write(self, step: Step) -> None:
        session = self._session
        match step.op:
            case "create_trait":
                aggregates.create_trait(session, step.name)
            case "set_traits":
                uuid = next(n.root.uuid for n in self._nodes[str(step.host)] if n.root.name == step.name)
                added = {trait for trait, value in step.values.items() if value is not None}
                aggregates.update_provider(session, str(uuid), "traits", added, step.values.keys() - added)
            case "register_limit":
                self._limits.register(step.name, step.limits["default"])
            case "set_quota":
                quotas.set_nova_quota(session, step.name, step.limits)
            case "set_limits":
                for resource, limit in step.limits.items():
                    self._limits.set(step.name, resource, limit)
            case _ if step.kind == "flavor":
                self._write_flavor(step)
            case _:
                self._write_aggregate(step)

    def _write_flavor(self, step: Step) -> None:
        session, target = self._session, str(step.target)
        flavor_id = self.flavor_ids[step.name]
        match step.op:
            case "delete_flavor":
                flavors.delete_flavor(session, flavor_id)
            case "set_description":
                flavors.set_description(session, flavor_id, step.target)
            case "set_specs":
                flavors.set_specs(session, flavor_id, _specs_of(step), self._release)
            case "unset_spec":
                flavors.unset_spec(session, flavor_id, target)
            case "grant":
                self._grant(step.name, target)
            case "revoke":
                flavors.revoke(session, flavor_id, target)

    def _grant(self, name: str, project: str) -> None:
        try:
            flavors.grant(self._session, self.flavor_ids[name], project)
        except CloudError as error:
            # Nova refuses a grant to a deleted project, which must not keep a replace from ever ending. Keystone's list
            # alone cannot tell that a project is deleted, as it may be cut short.
            is_deleted = error.status == 400 and project not in self._existing.projects
            if not (is_deleted and self._journal.entry(("flavor", name))):
                raise

    def _write_aggregate(self, step: Step) -> None:
        session = self._session
        if step.op == "create_aggregate":
            self._aggregates[step.name] = aggregates.create_aggregate(session, step.name, step.target)
        aggregate = self._aggregates[step.name]
        match step.op:
            case "delete_aggregate":
                aggregates.delete_aggregate(session, aggregate)
            case "set_metadata":
                aggregates.set_metadata(session, aggregate, step.values)
            case "add_host":
                aggregates.add_host(session, aggregate, str(step.host))
            case "remove_host":
                aggregates.remove_host(session, aggregate, str(step.host))
        # Nova's copy to Placement can fail silently, and covers only the first node of an Ironic service.
        copy = [str(aggregate.uuid)]
        add, remove = (copy, []) if step.op in ("add_host", "join_copy") else ([], copy)
        for node in self._nodes.get(step.host or "", ()):
            if node.root.uuid:
                aggregates.update_provider(session, node.root.uuid, "aggregates", add, remove)
