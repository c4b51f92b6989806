"""A small catalog to make assertions about, on the cloud of tests/builders/plans.py."""

from dataclasses import replace

from tests.builders.lint_cases import HARDWARE, TENANTS, scheduler

SCHEDULER = scheduler(TENANTS, "ComputeCapabilitiesFilter", enable_isolated_aggregate_filtering="true")


def asserting(*assertions, gpu="exclusive: true", big="access_lists: [team]", more="", settings=SCHEDULER):
    """The parts of a catalog in which only the project ml can land on the class gpu, unless the options change that."""
    return (
        settings,
        f"""
        access_lists: {{team: [ml]}}
        node_classes:
          general: {{hosts: [h1, h2], availability_zone: east, {HARDWARE}}}
          gpu: {{hosts: [h3, h4], availability_zone: west, {HARDWARE}, {gpu}}}
        flavors:
          m1.small: {{node_class: general, vcpus: 1, ram: 512, disk: 1}}
          g1.big: {{node_class: gpu, vcpus: 8, ram: 512, disk: 1, {big}}}
          {more}
        """,
        f"assertions: [{', '.join(assertions)}]",
    )


def with_flavor(cloud, flavor):
    return replace(cloud, flavors={**cloud.flavors, flavor.name: flavor})
