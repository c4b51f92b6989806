"""Turn steps into requests, and undo a flavor that cannot be completed."""

import json
from collections.abc import Callable, Sequence

from flavorctl import codec
from flavorctl.apply.recovery import Recovery
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.cloud import aggregates, flavors, quotas
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import Cloud, Flavor
from flavorctl.plan.diff import flavor_steps
from flavorctl.plan.unfinished import Replacement, as_if_finished, is_unfinished
from flavorctl.plan.values import Step
from flavorctl.registry.releases import Release

_REFUSALS = (400, 403, 413)


class Writer:
    """Steps name their objects; this knows the ids. The caller keeps to each step's locks."""

    def __init__(
        self, session: Session, existing: Cloud, release: Release, recovery: Recovery, say: Callable[[str], None]
    ) -> None:
        self._session, self._existing, self._release, self._recovery, self._say = (
            session,
            existing,
            release,
            recovery,
            say,
        )
        self._flavor_ids = {name: str(flavor.id) for name, flavor in existing.flavors.items()}
        # A flavor that an earlier replace left incomplete is to be restored whole, and one that it deleted as it was.
        unfinished = [entry for entry in recovery.entries() if is_unfinished(entry, existing)]
        self._whole = as_if_finished(existing, unfinished).flavors
        self._deleted = {entry.old.name: entry.old for entry in unfinished}
        self._aggregates = dict(existing.aggregates)
        self._nodes = nodes_by_host(existing)
        self._limits = quotas.Limits(session)

    def run(self, job: Sequence[Step], done: Callable[[Step], None]) -> None:
        """Carry out consecutive steps of one object, up to the first that fails."""
        name = job[0].name
        new = next((step.flavor for step in job if step.flavor), None)
        old = self._whole.get(name) if new and job[0].op == "delete_flavor" else None
        if old and new:
            self._recovery.remember(replacement := Replacement(old, new))
            self._deleted[name] = old
            self._say(f"replacing {name}; to rebuild it by hand: {json.dumps(replacement, default=codec.encode)}")
        reached = job[0]
        try:
            for reached in job:
                self._write(reached)
                done(reached)
        except CloudError as error:
            if error.status == 404:  # it was there when the plan was made
                error.cure = flavors.RACE_CURE
            if new and reached.op in ("create_flavor", "set_specs"):
                raise self._undo(error, self._deleted.get(name), new, created=reached.op != "create_flavor") from None
            raise
        if old and job[1:]:  # a delete alone is the first half of a replace that swaps ids
            self._recovery.forget(name)

    def _undo(self, error: CloudError, old: Flavor | None, new: Flavor, created: bool) -> CloudError:
        """A public flavor without its specs would land anywhere, and a refused replace must not cost the old one."""
        restore = old if error.status in (*_REFUSALS, 409) else None
        outcome = ""
        try:
            # After a 404 ours is gone already, and a flavor with its id is another apply's.
            if created and error.status != 404 and (new.public or restore):
                flavors.delete_flavor(self._session, self._flavor_ids[new.name])
                outcome = "; the incomplete flavor was deleted again"
            if restore:
                self._restore(restore)
                outcome = "; the old flavor was restored"
        except CloudError as second:
            outcome = f"; undoing it failed too ({second.message})"
        if old and "restored" not in outcome:
            return CloudError(
                error.message + outcome, f"apply again: it finishes from {self._recovery.path}", error.status
            )
        return CloudError(error.message + outcome, error.cure, error.status)

    def _restore(self, old: Flavor) -> None:
        self._recovery.remember(Replacement(old, old))
        for step in flavor_steps(old.name, None, old):
            try:
                self._write(step)
            except CloudError as error:
                # Nova refuses a grant to a deleted project. Keystone's list alone cannot tell: it may be cut short.
                if (step.op, error.status) != ("grant", 400) or step.target in self._existing.projects:
                    raise
        self._recovery.forget(old.name)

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
        if step.flavor and step.op == "create_flavor":
            self._flavor_ids[step.name] = flavors.create_flavor(session, step.flavor)
        flavor_id = self._flavor_ids[step.name]
        match step.op:
            case "delete_flavor":
                flavors.delete_flavor(session, flavor_id)
            case "set_description":
                flavors.set_description(session, flavor_id, step.target)
            case "set_specs":
                flavors.set_specs(session, flavor_id, {k: str(v) for k, v in step.values.items()}, self._release)
            case "unset_spec":
                flavors.unset_spec(session, flavor_id, target)
            case "grant":
                flavors.grant(session, flavor_id, target)
            case "revoke":
                flavors.revoke(session, flavor_id, target)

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
