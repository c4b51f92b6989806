"""A rename amid other random changes. FLAVORCTL_RENAMES sets the number of seeds."""

import os
import random
from collections import Counter

from flavorctl.plan.build import build_plan
from tests.builders.plans import after_apply, bare_cloud
from tests.builders.random_catalogs import loaded, random_trees
from tests.plan.ordering.guarantees import NO_HOST, Guarantees, check_plan


class GuaranteesWithRetirement(Guarantees):
    def violations(self, cloud, being_built=()):
        """A flavor that is being retired needs no host."""
        return super().violations(cloud, being_built) - {(name, NO_HOST) for name in self.catalog.new_names}


def test_a_rename_keeps_the_guarantees_and_its_new_flavor_comes_first_unless_hosts_change(tmp_path):
    tally, seeds = Counter(), int(os.environ.get("FLAVORCTL_RENAMES", "30"))
    for seed in range(seeds):
        rng = random.Random(seed)
        hosts, first, second = random_trees(rng)
        if not (kept := sorted(first["flavors"].keys() & second["flavors"].keys())):
            continue
        old = rng.choice(kept)
        second["flavors"]["new"] = second["flavors"].pop(old) | {"renamed_from": old, "id": "new"}
        cloud, catalog = after_apply(loaded(first, tmp_path), bare_cloud(hosts)), loaded(second, tmp_path)
        plan, findings = build_plan(catalog, cloud, prune=True)
        if findings:
            continue
        print("seed", seed)
        check_plan(plan, GuaranteesWithRetirement(catalog, cloud), interleavings=2, seed=seed)
        assert not build_plan(catalog, after_apply(catalog, cloud, prune=True), prune=True)[0].changes
        stage_of = {step.name: number for number, stage in enumerate(plan.stages) for step in stage}
        is_first = stage_of["new"] < stage_of.get(old, len(plan.stages))
        assert is_first or any(step.kind != "flavor" for step in plan.steps)
        tally.update(plans=1, new_first=is_first)
    print(tally)
    assert tally["plans"] > seeds * 0.7 and tally["new_first"] > tally["plans"] * 0.7
