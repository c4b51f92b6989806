"""Check the guarantees of docs/safety.md with the whole scheduler model, on the whole cloud, after every write."""

import random
from collections import defaultdict
from dataclasses import replace

import msgspec

from flavorctl.catalog.desired import desired_cloud
from flavorctl.nova.metadata import is_tenant_key
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.assumptions import likely_configs
from flavorctl.plan.build import build_plan
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.ordering.stage_check import gap_guards
from flavorctl.plan.ordering.stages import gaps_in
from flavorctl.plan.steps import CreateFlavor, DeleteFlavor, Grant, SetMetadata, SetSpecs, SetTraits, UnsetSpec
from flavorctl.plan.unfinished import Replacement, Unfinished
from tests.builders.plans import PROJECTS
from tests.builders.replay import RefusedWriteError, interleaving, write
from tests.driver import catalog_of

NO_HOST, WRONG_HOST, RESERVED_HOST = "no_host", "wrong_host", "reserved_host"


class Guarantees:
    """What the two ends of a plan allow in between."""

    def __init__(self, catalog, existing, config=None, projects=PROJECTS, desired=None):
        self.catalog, self.existing, self.config = catalog, existing, config or catalog.scheduler
        self.projects = (*projects, "a project that nothing names")
        self.desired = desired or desired_cloud(catalog, existing, prune=True)
        self._known_hosts = {}
        self.ends = [self.reach(cloud) for cloud in (existing, self.desired)]

    def reach(self, cloud):
        """Return each flavor's hosts by project. Under None are those for any of its projects, or else for an admin."""
        # Many states differ only in one flavor, or are met again in another interleaving. They share the answers.
        key = _without_flavors(cloud)
        if key not in self._known_hosts:
            self._known_hosts[key] = Scheduler(replace(cloud, flavors={}), self.config), []
        scheduler, answers = self._known_hosts[key]
        reach = {}
        for name, flavor in cloud.flavors.items():
            reach[name] = next((hosts for asked, hosts in answers if asked == flavor), None)
            if reach[name] is None:
                reach[name] = self._hosts_by_project(scheduler, flavor)
                answers.append((flavor, reach[name]))
        return reach

    def _hosts_by_project(self, scheduler, flavor):
        hosts = {None: scheduler.reach(flavor).hosts}
        names_projects = any(is_tenant_key(key) for a in scheduler.cloud.aggregates.values() for key in a.metadata)
        for project in self.projects if flavor.public else flavor.projects:
            hosts[project] = scheduler.place(BootRequest(flavor, project)).hosts if names_projects else hosts[None]
        return hosts

    def _keeps_no_user(self, name):
        """Tell whether a private flavor's grants change so that no project may use it at both ends."""
        old, new = (cloud.flavors[name] for cloud in (self.existing, self.desired))
        return not (old.public or new.public or old.projects & new.projects) and old.projects != new.projects

    def keeps_zones(self, cloud):
        """Tell whether every host is in no zone, or in one that it has at an end."""
        return _zones(cloud) <= _zones(self.existing) | _zones(self.desired)

    def violations(self, cloud, being_built=()):
        """Return pairs of a flavor and a kind of violation. Flavors that are being built are exempt."""
        exclusive = [node_class.aggregate for node_class in self.catalog.node_classes.values() if node_class.exclusive]
        states = (self.existing, self.desired, cloud)
        members = [
            [state.aggregates[name].hosts if name in state.aggregates else set() for state in states]
            for name in exclusive
        ]
        reach, found = self.reach(cloud), set()
        for name in {*reach, *self.existing.flavors} - set(being_built):
            by_project = [defaultdict(frozenset, hosts.get(name, {})) for hosts in (*self.ends, reach)]
            before, after, now = (hosts[None] for hosts in by_project)
            if before and after and not now and not self._keeps_no_user(name):
                found.add((name, NO_HOST))
            if any(hosts - by_project[0][p] - by_project[1][p] for p, hosts in by_project[2].items()):
                found.add((name, WRONG_HOST))
            for old_members, new_members, present_members in members:
                is_kept_out = not (before & old_members or after & new_members)
                closed = ((old_members | new_members) - before - after) | (present_members if old_members else set())
                if is_kept_out and now & closed:
                    found.add((name, RESERVED_HOST))
        return found


def _without_flavors(cloud):
    """Return everything about the hosts that a step can change, as a key."""
    aggregates = frozenset(
        (name, a.hosts, frozenset(a.metadata.items()), a.availability_zone) for name, a in cloud.aggregates.items()
    )
    nodes = tuple((node.root.traits, node.root.aggregates) for node in cloud.nodes)
    return aggregates, nodes, cloud.traits, cloud.owned_traits


def _zones(cloud):
    return {(host, a.availability_zone) for a in cloud.aggregates.values() if a.availability_zone for host in a.hosts}


def guards_for_gaps(plan):
    return [guard for guard in plan.guards if guard.flag == "--allow-gap"]


def reported_violations(plan, guarantees):
    """Return the violations that the plan's guards report. A reserved host is a wrong host too."""
    gaps = gaps_in(plan.stages, plan.declarations, guarantees.existing, guarantees.desired)
    assert [guard.message for guard in gap_guards(gaps)] == [guard.message for guard in guards_for_gaps(plan)]
    reported = {(name, gap.kind) for gap in gaps for name in gap.flavors}
    return reported | {(name, WRONG_HOST) for name, kind in reported if kind == RESERVED_HOST}


def states_after_each_write(plan, cloud, rng):
    """Yield the cloud, the flavors that are being built, and what a recovery file would hold."""
    remaining, being_built, saved = plan.steps, set(), {}
    for step in interleaving(plan.stages, rng):
        remaining.remove(step)
        later = [other for other in remaining if (other.kind, other.name) == ("flavor", step.name)]
        if isinstance(step, Grant):
            assert not any(isinstance(other, SetSpecs | UnsetSpec) for other in later), "a grant before the specs"
        if isinstance(step, DeleteFlavor) and later:
            saved[step.name] = Replacement(cloud.flavors[step.name], later[0].flavor)
        if isinstance(step, CreateFlavor | DeleteFlavor):
            being_built.add(step.name)
        if step.kind == "flavor" and not later:
            being_built.discard(step.name)
            saved.pop(step.name, None)
        cloud = write(cloud, step)
        yield cloud, set(being_built), list(saved.values())


def assert_a_rerun_finishes(catalog, cloud, unfinished, rng):
    plan, findings = build_plan(catalog, cloud, prune=True, unfinished=Unfinished(unfinished))
    assert not findings
    for step in interleaving(plan.stages, rng):
        cloud = write(cloud, step)
    assert not build_plan(catalog, cloud, prune=True)[0].changes


def check_plan(plan, guarantees, interleavings, seed=0):
    """Check the guarantees after every write, the end state, and a rerun from one point in between.

    Only the violations that the plan reports may occur. Return those.
    """
    rng, catalog, cloud = random.Random(seed), guarantees.catalog, guarantees.existing
    reported = reported_violations(plan, guarantees)
    for _ in range(interleavings):
        passed = [(cloud, [])]
        for state, being_built, saved in states_after_each_write(plan, cloud, rng):
            assert guarantees.violations(state, being_built) <= reported, f"after {len(passed)} writes"
            assert guarantees.keeps_zones(state)
            passed.append((state, saved))
        end, _ = passed[-1]
        assert not diff(end, desired_cloud(catalog, end, prune=True))
    assert_a_rerun_finishes(catalog, *rng.choice(passed), rng)
    return reported


def plan_and_violations(folder, cloud, *parts):
    """Plan with --prune for a catalog made of the parts, and check the plan in six interleavings."""
    catalog = catalog_of(folder, *parts)
    plan, findings = build_plan(catalog, cloud, prune=True)
    assert not findings
    guarantees = Guarantees(catalog, cloud, likely_configs(catalog.scheduler, cloud)[0])
    return plan, check_plan(plan, guarantees, interleavings=6)


def checked_plan(folder, cloud, *parts):
    return plan_and_violations(folder, cloud, *parts)[0]


def smallest_writes(guarantees):
    """Return the plan's writes with one key each. A replace or a prune is one write, and new flavors are left out."""
    cloud, desired = guarantees.existing, guarantees.desired
    replaces, found = {}, []
    for step in steps_of(diff(cloud, desired), cloud, desired):
        if isinstance(step, DeleteFlavor):
            found.append(replaces.setdefault(step.name, [step]))
        elif step.kind == "flavor" and step.name in replaces:
            replaces[step.name].append(step)
        elif step.kind == "flavor" and step.name not in cloud.flavors:
            continue
        elif _has_values(step):
            found += [[msgspec.structs.replace(step, values={key: value})] for key, value in step.values.items()]
        else:
            found.append([step])
    return found


def _has_values(step):
    return isinstance(step, SetMetadata | SetSpecs | SetTraits)


def has_order(guarantees, tolerated):
    """Tell by brute force whether some order of the smallest writes has no violations but the tolerated ones."""
    writes, seen = smallest_writes(guarantees), set()
    steps = [write_steps[0] for write_steps in writes]

    def requests(remaining):
        """A request sends one write, or all remaining keys of one step."""
        for number in remaining:
            step = steps[number]
            same_object = [n for n in remaining if (steps[n].kind, steps[n].name) == (step.kind, step.name)]
            if not (isinstance(step, Grant) and any(isinstance(steps[n], SetSpecs | UnsetSpec) for n in same_object)):
                yield {number}
            if _has_values(step):
                yield {n for n in same_object if steps[n].op == step.op}

    def can_finish(state, remaining):
        for chosen in requests(remaining):
            if remaining - chosen not in seen:
                try:
                    after = state
                    for step in (step for number in sorted(chosen) for step in writes[number]):
                        after = write(after, step)
                except RefusedWriteError:
                    continue
                seen.add(remaining - chosen)
                is_safe = guarantees.keeps_zones(after) and guarantees.violations(after) <= tolerated
                if is_safe and can_finish(after, remaining - chosen):
                    return True
        return not remaining and not any(change.kind == "aggregate" for change in diff(state, guarantees.desired))

    return can_finish(guarantees.existing, frozenset(range(len(writes))))
