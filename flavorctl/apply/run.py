"""One apply from end to end: check, write, read back, and look for servers that came too early."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from flavorctl.apply import early_servers
from flavorctl.apply.early_servers import Watch, begin_watch, find_early_servers, is_bootable_without_specs
from flavorctl.apply.execute import as_reportable, execute
from flavorctl.apply.journal import Journal, subject_of
from flavorctl.apply.lock import CloudLock
from flavorctl.apply.outcome import ApplyOutcome, StepResult
from flavorctl.apply.public_flavors import PublicFlavors
from flavorctl.apply.recheck import with_quotas
from flavorctl.apply.writer import Writer, release_of
from flavorctl.cloud import placement
from flavorctl.cloud.flavors import validate_specs
from flavorctl.cloud.read import read_aggregates, read_some_flavors
from flavorctl.cloud.session import Session
from flavorctl.errors import FlavorctlError
from flavorctl.model import Cloud, Node, Server
from flavorctl.plan.saved import still_differing
from flavorctl.plan.steps import CreateFlavor, DeleteAggregate, DeleteFlavor, Step
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Plan


def require_token_for_deletes(session: Session, plan: Plan) -> None:
    if any(isinstance(step, DeleteFlavor | DeleteAggregate) for step in plan.steps):
        session.login.require_lasting_token()


def check_before_writing(session: Session, plan: Plan) -> None:
    """Find out what would stop a replace halfway, while that still costs nothing."""
    require_token_for_deletes(session, plan)
    replaced = {change.name for change in plan.changes if (change.action, change.kind) == ("replace", "flavor")}
    rebuilt = [step.flavor for step in plan.steps if isinstance(step, CreateFlavor) and step.name in replaced]
    session.map(lambda flavor: validate_specs(session, flavor, release_of(plan)), rebuilt)


def apply_plan(
    session: Session,
    lock: CloudLock,
    plan: Plan,
    existing: Cloud,
    unfinished: Unfinished,
    stop: threading.Event,
    progress: Callable[[Step], None],
    say: Callable[[str], None],
) -> ApplyOutcome:
    """The lock must be held. A failure of any kind ends in an outcome that has a result for every step."""
    errors: list[FlavorctlError] = []

    @contextmanager
    def reporting(consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as exception:
            error = as_reportable(exception)
            errors.append(FlavorctlError(f"{consequence}: {error.message}", error.fix))

    locked_session = session.checking_writes(lock.check_lease)
    journal = Journal(locked_session, plan, existing, unfinished)
    public_flavors = PublicFlavors(locked_session, session.checking_writes(lock.check_not_taken_over), release_of(plan))
    writer = Writer(locked_session, plan, existing, journal, public_flavors, say)
    inherited_watches = journal.watches()
    outcome = ApplyOutcome(tuple(StepResult(step, "skipped", "the apply could not begin") for step in plan.steps))
    with reporting("the apply could not begin"):
        journal.compact()
        if watch := _watch_for(session, plan, existing):
            journal.add(watch)
        outcome = ApplyOutcome(tuple(execute(plan.stages, writer.run, session.concurrency, stop, progress)))
    if not outcome.finished:
        outcome = replace(outcome, interrupted=stop.is_set())
    elif not errors:
        with reporting("everything was written, but could not be read back"):
            differing = still_differing(plan, _read_back(session, plan, existing, writer.flavor_ids))
            outcome = replace(outcome, differing=tuple(differing))
    servers: dict[str, Server] = {}
    for watch in journal.watches():
        with reporting("the search for servers that took a new flavor before it had its specs failed"):
            time.sleep(max(0, public_flavors.last_gap_ended + early_servers.BOOT_REQUEST_TIME - time.monotonic()))
            servers |= {server.id: server for server in find_early_servers(session, watch)}
            # While a flavor may still lack its specs, the next run has to look again.
            if outcome.finished or not (public_flavors.maybe_without_specs or watch in inherited_watches):
                journal.end(subject_of(watch))
    try:
        journal.compact()
    except Exception as exception:
        say(f"the next apply has to tidy the cloud's recovery records: {as_reportable(exception).message}")
    without_id = {step.name for step in plan.steps if isinstance(step, CreateFlavor) and not step.flavor.id}
    return replace(
        outcome,
        errors=tuple(errors),
        servers_without_specs=tuple(servers.values()),
        new_flavor_ids={name: flavor_id for name, flavor_id in writer.flavor_ids.items() if name in without_id},
    )


def _watch_for(session: Session, plan: Plan, existing: Cloud) -> Watch | None:
    """The watch also covers the old flavor of each replace, which is restored if Nova refuses the new one."""
    created = [step.flavor for step in plan.steps if isinstance(step, CreateFlavor)]
    restorable = [existing.flavors[flavor.name] for flavor in created if flavor.name in existing.flavors]
    watched = list(filter(is_bootable_without_specs, [*restorable, *created]))
    return begin_watch(session, watched) if watched else None


def _read_back(session: Session, plan: Plan, cloud: Cloud, flavor_ids: Mapping[str, str]) -> Cloud:
    """Return the cloud with the objects that the plan touched read again. The others stay as they were."""
    if flavors := plan.touched("flavor"):
        cloud = replace(cloud, flavors=read_some_flavors(session, {name: flavor_ids[name] for name in flavors}))
    if plan.touched("trait"):
        cloud = replace(cloud, traits=placement.read_trait_names(session))
    memberships: dict[str, frozenset[str]] = {}
    if aggregates := plan.touched("aggregate"):
        cloud = replace(cloud, aggregates=read_aggregates(session))
        memberships = placement.read_placement_aggregates(
            session, [a for a in cloud.aggregates.values() if a.name in aggregates]
        )
    providers = plan.touched("provider")

    def read_again(node: Node) -> Node:
        uuid, touched = str(node.root.uuid), node.root.name in providers
        traits = placement.read_provider_traits(session, uuid) if touched else node.root.traits
        return replace(node, root=replace(node.root, traits=traits, aggregates=memberships.get(uuid, frozenset())))

    return with_quotas(session, plan.changes, replace(cloud, nodes=tuple(session.map(read_again, cloud.nodes))))
