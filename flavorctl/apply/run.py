"""One apply from end to end: check, write, and read back."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from flavorctl.apply.execute import Result, execute
from flavorctl.apply.recheck import with_quotas
from flavorctl.apply.recovery import Recovery
from flavorctl.apply.writer import Writer
from flavorctl.catalog.declared import matches
from flavorctl.cloud import placement
from flavorctl.cloud.flavors import validate_specs
from flavorctl.cloud.read import read_aggregates, read_flavors
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, RefusedError
from flavorctl.findings import listing
from flavorctl.model import Aggregate, Cloud, Node
from flavorctl.plan.saved import still_differing
from flavorctl.plan.unfinished import is_unfinished
from flavorctl.plan.values import Plan, Step
from flavorctl.registry.releases import DEFAULT_RELEASE, find_release


@dataclass(frozen=True, slots=True)
class Outcome:
    results: tuple[Result, ...] = ()
    differing: tuple[str, ...] = ()
    """What the read-back found to be other than planned."""
    interrupted: bool = False

    @property
    def succeeded(self) -> bool:
        return not self.differing and all(result.status == "done" for result in self.results)


def refuse_unless_finishing(plan: Plan, cloud: Cloud, recovery: Recovery) -> None:
    """A plan that was saved without the recovery file would rebuild an object without its id or unmanaged keys."""
    after = {(change.kind, change.name): change.after for change in plan.changes}
    short = []
    for entry in recovery.entries():
        if (state := after.get(("flavor", entry.new.name))) and is_unfinished(entry, cloud):
            kept = _unmanaged(plan, "extra_specs", entry.new.extra_specs)
            if not state["id"] or kept.keys() - state["extra_specs"].keys():
                short.append(f"flavor {entry.new.name}")
    for saved in recovery.aggregates():
        state, live = after.get(("aggregate", saved.name)), cloud.aggregates.get(saved.name, saved)
        kept = _unmanaged(plan, "metadata", saved.metadata)
        if state and not live.availability_zone and kept.keys() - state["metadata"].keys():
            short.append(f"aggregate {saved.name}")
    if short:
        raise RefusedError(
            f"a replace of {listing(short)} was cut short, and this plan was made without its recovery file",
            f"make a new plan with --state-dir {recovery.path.parent}",
        )


def _unmanaged(plan: Plan, field: str, keys: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in keys.items() if matches(key, plan.unmanaged_keys.get(field, ()))}


def _at_risk(plan: Plan, existing: Cloud) -> Iterator[Aggregate]:
    """The aggregates to be replaced that have metadata which the catalog could not give back."""
    for change in plan.changes:
        if (change.action, change.kind) == ("replace", "aggregate") and (
            metadata := _unmanaged(plan, "metadata", existing.aggregates[change.name].metadata)
        ):
            yield Aggregate(change.name, metadata=metadata)


def apply_plan(
    session: Session,
    plan: Plan,
    existing: Cloud,
    recovery: Recovery,
    stop: threading.Event,
    progress: Callable[[Step], None],
    say: Callable[[str], None],
) -> Outcome:
    release = find_release(plan.release) or DEFAULT_RELEASE
    replaced = {change.name for change in plan.changes if (change.action, change.kind) == ("replace", "flavor")}
    rebuilt = [step.flavor for step in plan.steps if step.flavor and step.name in replaced]
    session.map(lambda flavor: validate_specs(session, flavor, release), rebuilt)
    for aggregate in _at_risk(plan, existing):
        recovery.remember_aggregate(aggregate)
        say(f"replacing aggregate {aggregate.name}; its unmanaged metadata: {json.dumps(aggregate.metadata)}")
    writer = Writer(session, existing, release, recovery, say)
    outcome = Outcome(tuple(execute(plan.stages, writer.run, session.concurrency, stop, progress)))
    if not outcome.succeeded:
        return replace(outcome, interrupted=stop.is_set())
    try:
        differing = still_differing(plan, _read_back(session, plan, existing))
    except CloudError as error:
        differing = [f"everything was written, but could not be read back: {error.message}"]
    return replace(outcome, differing=tuple(differing))


def _read_back(session: Session, plan: Plan, cloud: Cloud) -> Cloud:
    """The cloud, fresh in the objects that the plan touched and in no others."""
    if flavors := plan.touched("flavor"):
        cloud = replace(cloud, flavors=read_flavors(session, flavors))
    if plan.touched("trait"):
        cloud = replace(cloud, traits=placement.read_trait_names(session))
    copies: dict[str, frozenset[str]] = {}
    if aggregates := plan.touched("aggregate"):
        cloud = replace(cloud, aggregates=read_aggregates(session))
        copies = placement.read_copies(session, [a for a in cloud.aggregates.values() if a.name in aggregates])
    providers = plan.touched("provider")

    def fresh(node: Node) -> Node:
        uuid, touched = str(node.root.uuid), node.root.name in providers
        traits = placement.read_provider_traits(session, uuid) if touched else node.root.traits
        return replace(node, root=replace(node.root, traits=traits, aggregates=copies.get(uuid, frozenset())))

    return with_quotas(session, plan, replace(cloud, nodes=tuple(session.map(fresh, cloud.nodes))))
