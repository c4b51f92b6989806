"""The promises of docs/order.md, checked on whole clouds after every write."""

import random
import re
from collections import defaultdict
from dataclasses import replace

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import TENANT_KEY
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.build import build_plan
from flavorctl.plan.declarations import declarations_of
from flavorctl.plan.diff import diff, steps_of
from flavorctl.plan.ordering.stages import gaps_in
from flavorctl.plan.unfinished import Replacement, Unfinished
from tests.builders.plans import PROJECTS
from tests.builders.replay import RefusedWriteError, interleaving, write

NO_HOST, STRAY, INTRUSION = "have no host", "land on a wrong host", "get onto a reserved host"


class Promises:
    def __init__(self, catalog, existing, config=None, projects=PROJECTS):
        self.catalog, self.existing, self.config = catalog, existing, config or catalog.scheduler
        self.projects = (*projects, "a project that nothing names")
        self.desired = desired_cloud(catalog, existing, prune=True)
        self.ends = [self.reach(cloud) for cloud in (existing, self.desired)]

    def reach(self, cloud):
        """Each flavor's hosts for each project, and under None for any of its projects or else for an admin."""
        scheduler = Scheduler(cloud, self.config)
        pinned = any(key.startswith(TENANT_KEY) for a in cloud.aggregates.values() for key in a.metadata)
        reach = {}
        for name, flavor in cloud.flavors.items():
            reach[name] = {None: scheduler.reach(flavor).hosts}
            for project in self.projects if flavor.public else flavor.projects:
                reach[name][project] = (
                    scheduler.place(BootRequest(flavor, project=project)).hosts if pinned else reach[name][None]
                )
        return reach

    def changes_hands(self, name):
        """Whether no project may use a private flavor at both ends, though some may at one."""
        old, new = (cloud.flavors[name] for cloud in (self.existing, self.desired))
        return not (old.public or new.public or old.projects & new.projects) and old.projects != new.projects

    def keeps_zones(self, cloud):
        """Whether every host is in no zone, or in one that it has at an end."""
        return _zones(cloud) <= _zones(self.existing) | _zones(self.desired)

    def broken(self, cloud, rebuilding=()):
        """Each flavor with the promise that is broken for it, apart from those between their create and their specs."""
        classes = [c.aggregate for c in self.catalog.node_classes.values() if c.exclusive]
        members = [
            [state.aggregates[name].hosts if name in state.aggregates else set() for state in ends]
            for name, ends in ((name, (self.existing, self.desired, cloud)) for name in classes)
        ]
        reach, broken = self.reach(cloud), set()
        for name in {*reach, *self.existing.flavors} - set(rebuilding):
            by_project = [defaultdict(frozenset, hosts.get(name, {})) for hosts in (*self.ends, reach)]
            was, will, now = (hosts[None] for hosts in by_project)
            if was and will and not now and not self.changes_hands(name):
                broken.add((name, NO_HOST))
            if any(hosts - by_project[0][p] - by_project[1][p] for p, hosts in by_project[2].items()):
                broken.add((name, STRAY))
            for old, new, present in members:
                if not (was & old or will & new) and now & (((old | new) - was - will) | (present if old else set())):
                    broken.add((name, INTRUSION))
        return broken


def _zones(cloud):
    return {(host, a.availability_zone) for a in cloud.aggregates.values() if a.availability_zone for host in a.hosts}


def gaps(plan):
    return [guard.message for guard in plan.guards if guard.flag == "--allow-gap"]


def declared_gaps(plan, cloud):
    declared = {
        (name, promise)
        for gap in gaps(plan)
        for promise in (NO_HOST, STRAY, INTRUSION)
        for name in cloud.flavors
        if f"may {promise}" in gap and name in re.split("[ ,()]", gap.split(" may ")[0])
    }
    return declared | {(name, STRAY) for name, promise in declared if promise == INTRUSION}


def prefixes(plan, cloud, rng):
    """After each write: the cloud, the flavors that are being built, and what a recovery file would hold."""
    left, building, saved = plan.steps, set(), {}
    for step in interleaving(plan.stages, rng):
        left.remove(step)
        own = [other for other in left if (other.kind, other.name) == ("flavor", step.name)]
        if step.op == "grant":
            assert not [other for other in own if other.op in ("set_specs", "unset_spec")], "a grant before the specs"
        if step.op == "delete_flavor" and own:
            saved[step.name] = Replacement(cloud.flavors[step.name], own[0].flavor)
        if step.op in ("create_flavor", "delete_flavor"):
            building.add(step.name)
        if step.kind == "flavor" and not own:
            building.discard(step.name)
            saved.pop(step.name, None)
        cloud = write(cloud, step)
        yield cloud, set(building), list(saved.values())


def converge(catalog, cloud, unfinished, rng):
    plan, findings = build_plan(catalog, cloud, prune=True, unfinished=Unfinished(unfinished))
    assert not findings
    for step in interleaving(plan.stages, rng):
        cloud = write(cloud, step)
    assert not build_plan(catalog, cloud, prune=True)[0].changes


def check(catalog, cloud, plan, interleavings=3, seed=0, config=None):
    """Assert the promises at every prefix, the end state, and a rerun from one prefix. Returns the gaps that showed."""
    rng, promises, seen = random.Random(seed), Promises(catalog, cloud, config), set()
    assert list(gaps_in(plan.stages, declarations_of(catalog), cloud, promises.desired)) == gaps(plan)
    for _ in range(interleavings):
        passed = [(cloud, (), [])]
        for state, building, saved in prefixes(plan, cloud, rng):
            seen |= promises.broken(state, building)
            assert seen <= declared_gaps(plan, cloud), f"after {len(passed)} writes"
            assert promises.keeps_zones(state)
            passed.append((state, building, saved))
        assert not diff(passed[-1][0], desired_cloud(catalog, passed[-1][0], prune=True))
    state, _, saved = rng.choice(passed)
    converge(catalog, state, saved, rng)
    return seen


def pieces(catalog, cloud):
    """The plan's writes with one key each. A flavor's replace or prune is one piece, and new flavors are left out."""
    desired = desired_cloud(catalog, cloud, prune=True)
    whole, found = {}, []
    for step in steps_of(diff(cloud, desired), cloud, desired):
        if step.op == "delete_flavor":
            found.append(whole.setdefault(step.name, [step]))
        elif step.kind == "flavor" and step.name in whole:
            whole[step.name].append(step)
        elif step.kind != "flavor" or step.name in cloud.flavors:
            found += [[replace(step, values={key: value})] for key, value in step.values.items()] or [[step]]
    return found


def has_order(catalog, cloud, excused):
    """Whether any order of the pieces, one at a time or several in a request, breaks no promise but the excused."""
    promises, parts, seen = Promises(catalog, cloud), pieces(catalog, cloud), set()

    def options(left):
        for number in left:
            step = parts[number][0]
            same = {n: parts[n][0].op for n in left if (parts[n][0].kind, parts[n][0].name) == (step.kind, step.name)}
            if step.op != "grant" or not {"set_specs", "unset_spec"} & set(same.values()):
                yield {number}
            if step.values:
                yield {n for n, op in same.items() if op == step.op}

    def finishes(state, left):
        for chosen in options(left):
            if left - chosen not in seen:
                try:
                    after = state
                    for step in (step for number in sorted(chosen) for step in parts[number]):
                        after = write(after, step)
                except RefusedWriteError:
                    continue
                seen.add(left - chosen)
                if promises.keeps_zones(after) and promises.broken(after) <= excused and finishes(after, left - chosen):
                    return True
        return not left and not any(c.kind == "aggregate" for c in diff(state, promises.desired))

    return finishes(cloud, frozenset(range(len(parts))))
