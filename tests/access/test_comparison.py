from itertools import product

from flavorctl.access.comparison import (
    HostChange,
    NewAccess,
    ProjectComparison,
    compare_hosts,
    flavors_with_changed_hosts,
)
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.outcome import Outcome
from tests.builders.plans import after_apply, bare_cloud
from tests.driver import LAB_CLOUD, catalog_of

FLAVORS = "flavors: {on-a: {node_class: a, vcpus: 1, ram: 512}, any: {vcpus: 1, ram: 512}}"


def scheduler_for(folder, node_class):
    catalog = catalog_of(folder, LAB_CLOUD, f"node_classes: {{a: {{{node_class}}}}}", FLAVORS)
    return Scheduler(after_apply(catalog, bare_cloud()), catalog.scheduler)


def test_every_change_of_answer_is_in_exactly_one_field():
    """Each host is named after its answer before and its answer after."""
    pairs = list(product(("rejected", "undecided", "accepted"), repeat=2))

    def outcome(end):
        accepted = frozenset("-".join(pair) for pair in pairs if pair[end] == "accepted")
        return Outcome(accepted, accepted, {"-".join(pair): "unknown" for pair in pairs if pair[end] == "undecided"})

    assert compare_hosts(outcome(0), outcome(1)) == HostChange(
        gained={"rejected-accepted"},
        lost={"accepted-rejected", "undecided-rejected"},
        possibly_gained={"rejected-undecided", "undecided-accepted"},
        possibly_lost={"accepted-undecided"},
    )


def test_only_the_flavors_whose_hosts_differ_are_listed(tmp_path):
    before, after = scheduler_for(tmp_path, "hosts: [h1, h2]"), scheduler_for(tmp_path, "hosts: [h2, h3]")
    [(name, change)] = flavors_with_changed_hosts(before, after)
    assert (name, change.gained, change.lost) == ("on-a", {"h3"}, {"h1"})


def test_a_project_that_is_added_to_a_class_gets_new_access_to_its_hosts(tmp_path):
    before = scheduler_for(tmp_path, "hosts: [h1], projects: [web]")
    after = scheduler_for(tmp_path, "hosts: [h1], projects: [web, ml]")
    flavor = after.cloud.flavors["any"]
    assert ProjectComparison(before, after).new_access(flavor, flavor) == (NewAccess("ml", {"h1"}),)
    assert ProjectComparison(after, before).new_access(flavor, flavor) == ()
