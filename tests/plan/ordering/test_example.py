"""The worked example in the docstring of plan/ordering must show what the code does."""

import re
import textwrap

from flavorctl.catalog.desired import desired_cloud
from flavorctl.plan import ordering
from flavorctl.plan.ordering.flavor_versions import versions_in_usual_order
from flavorctl.plan.ordering.host_writes import HostWrites
from flavorctl.plan.ordering.safety import NO_VIOLATIONS, SafetyChecker
from flavorctl.plan.ordering.scheduler_inputs import SchedulerInputs
from flavorctl.plan.ordering.version_sets import VersionIndex
from tests.builders.plans import cloud_of
from tests.driver import catalog_of
from tests.plan.ordering.catalogs import settings
from tests.plan.ordering.guarantees import checked_plan

CATALOG = """
    node_classes: {gpu: {hosts: [h2], exclusive: true}}
    flavors: {big: {node_class: gpu, vcpus: 8, ram: 512}}
"""


def block_after(words):
    """Return the lines of the indented block that follows these words in the docstring."""
    return textwrap.dedent(ordering.__doc__.split(f"{words}\n\n")[1].split("\n\n")[0]).splitlines()


def example_plan(folder):
    cloud = cloud_of(folder, settings("aggregate"), CATALOG, hosts=("h1", "h2"))
    return cloud, checked_plan(folder, cloud, settings("traits"), CATALOG)


def test_the_example_has_the_stages_that_it_shows(tmp_path):
    _, plan = example_plan(tmp_path)
    lines = [
        f"{'  ' if position else f'{number}.'} {step}"
        for number, stage in enumerate(plan.stages, start=1)
        for position, step in enumerate(stage)
    ]
    assert lines == block_after("These are the stages:")


def test_the_example_has_the_safe_versions_that_its_table_shows(tmp_path):
    cloud, plan = example_plan(tmp_path)
    desired = desired_cloud(catalog_of(tmp_path, settings("traits"), CATALOG), cloud)
    inputs = SchedulerInputs(plan.declarations, cloud, desired)
    flavor = versions_in_usual_order(cloud.flavors["big"], desired.flavors["big"])
    index, host_writes = VersionIndex([flavor]), HostWrites(enumerate(plan.steps), inputs, in_parts=True)
    checker = SafetyChecker(index, host_writes, inputs)
    writes = dict(zip(("give h2 the trait", "isolate gpu"), host_writes.writes, strict=True))
    numbers = {"old": 0, "new": 1, "middle": 2}
    assert flavor.versions[2].extra_specs == flavor.old.extra_specs | flavor.new.extra_specs

    _, *rows = block_after("like this:")
    assert len(rows) == 4
    for made, shown in (re.split(r"\s{2,}", row) for row in rows):
        done = sum(write.all_parts for name, write in writes.items() if name in made)
        safe = index.all & ~checker.move_to(done).beyond(NO_VIOLATIONS)
        expected = set() if shown.startswith("none") else {numbers[name] for name in shown.split(", ")}
        assert index.numbers_in(safe, flavor) & set(numbers.values()) == expected, made
