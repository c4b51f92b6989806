"""The page of catalog fields is complete, and the defaults that the schema states are those of the program."""

import dataclasses
import re

from flavorctl.catalog.schema import catalog_schema
from flavorctl.nova.scheduler.weighers.known import FORMULAS
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from tests.docs.catalog_fields import catalog_fields_page

SCHEDULER_OPTIONS = catalog_schema()["properties"]["cloud"]["properties"]["scheduler"]["properties"]


def fields_below(schema):
    for name, field in schema.get("properties", {}).items():
        yield name, field
        yield from fields_below(field)
    for entry in filter(None, map(schema.get, ("items", "additionalProperties"))):
        yield from fields_below(entry)


def stated_default(option):
    return re.search(r"Default: (.*)\.$", SCHEDULER_OPTIONS[option]["description"])[1]


def test_the_page_has_every_field_with_its_whole_description():
    page = catalog_fields_page().replace("\\", "")
    missing = [
        name
        for name, field in fields_below(catalog_schema())
        if f"| `{name}` |" not in page or field["description"] not in page
    ]
    assert missing == []


def test_the_stated_defaults_of_the_scheduler_are_the_ones_in_use():
    switches_and_numbers = {
        field.name: str(field.default).lower()
        for field in dataclasses.fields(SchedulerConfig)
        if field.name in SCHEDULER_OPTIONS and isinstance(field.default, int)
    }
    assert {option: stated_default(option) for option in switches_and_numbers} == switches_and_numbers
    multipliers = {
        formula.weigher.multiplier: formula.default_multiplier
        for formula in FORMULAS
        if formula.weigher.multiplier in SCHEDULER_OPTIONS
    }
    assert {option: float(stated_default(option)) for option in multipliers} == multipliers
    assert tuple(re.findall(r"\w+Filter", SCHEDULER_OPTIONS["enabled_filters"]["description"])) == DEFAULT_FILTERS
