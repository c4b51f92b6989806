"""Check the declared scheduler, names in hardware and selectors, `ignore` lists, and unused definitions."""

from collections.abc import Iterable, Iterator

from flavorctl.catalog.assertions import names_in_only
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item
from flavorctl.catalog.families import written_parts
from flavorctl.catalog.ignores import read_ignores
from flavorctl.catalog.selectors import without_sign
from flavorctl.findings import Finding, Location, Problem, finding
from flavorctl.lint import scheduler_lists
from flavorctl.lint.filters import check_filter, check_option, check_weigher
from flavorctl.lint.keys.syntax import check_resource_class, check_trait
from flavorctl.rules import all_rules
from flavorctl.rules.audit import STALE_FLAVOR
from flavorctl.rules.lint_run import UNKNOWN_RULE, UNUSED_DEFINITION
from flavorctl.rules.references import SELECTS_OWN_TRAIT
from flavorctl.rules.scheduler_settings import SITE_FILTER
from flavorctl.spelling import nearest


def check(catalog: Catalog) -> Iterator[Finding]:
    yield from _check_scheduler(catalog)
    yield from scheduler_lists.check(catalog)
    yield from _check_hardware_names(catalog)
    yield from _check_selector_names(catalog)
    sections = ("flavors", "profiles", "node_classes", "aggregates")
    owners = [item for section in sections for item in catalog.tree.entries(section).values()]
    owners += (part for family in catalog.tree.entries("families").values() for part in written_parts(family))
    owners += catalog.tree.entries("overrides", "flavors").values()
    yield from _check_ignore_lists([*owners, catalog.tree.entries().get("policy", catalog.tree)])
    if not catalog.findings:
        yield from _check_unused_definitions(catalog, owners)


def _as_findings(where: Location, key: str, problems: Iterable[Problem], *, fixable: bool = False) -> Iterator[Finding]:
    """`key` is the name that was checked. An `ignore` entry can give it to hide only this finding."""
    for problem in problems:
        yield problem._replace(key=key, replacement=problem.replacement if fixable else None).at(where)


def _check_scheduler(catalog: Catalog) -> Iterator[Finding]:
    options = catalog.tree.entries("cloud", "scheduler")
    for name, item in options.items():
        yield from _as_findings(item.key_location, name, check_option(name, catalog.release, item.value))
    if "weight_classes" in options:
        for path in catalog.scheduler.weight_classes:
            yield from _as_findings(options["weight_classes"].key_location, path, check_weigher(path, catalog.release))
    if (filters := options.get("enabled_filters")) and filters.value:
        items_by_name = {item.value: item for item in filters.value} if isinstance(filters.value, list) else {}
        for name in catalog.scheduler.enabled_filters:
            where = items_by_name.get(name, filters).location
            problems = check_filter(name, catalog.release)
            if name in catalog.scheduler.filters_that_pass_all_hosts:
                problems = [problem for problem in problems if problem.rule is not SITE_FILTER]
            yield from _as_findings(where, name, problems, fixable=bool(items_by_name))


def _check_hardware_names(catalog: Catalog) -> Iterator[Finding]:
    hardware = [kind.item for node_class in catalog.node_classes.values() for kind in node_class.hardware_kinds]
    providers = [provider for item in hardware for provider in (item, *item.elements("devices"))]
    for provider in providers:
        for trait in provider.elements("traits"):
            yield from _as_findings(trait.location, trait.value, check_trait(trait.value), fixable=True)
    for owner in (*providers, *(quota.item for quota in catalog.quotas)):
        for name, amount in owner.entries("resources").items():
            yield from _as_findings(amount.key_location, name, check_resource_class(name), fixable=True)


def _check_selector_names(catalog: Catalog) -> Iterator[Finding]:
    given = catalog.host_traits.keys() | {trait for each in catalog.aggregates.values() for trait in each.traits}
    for selector in (each.selector.item for each in catalog.aggregates.values() if each.selector):
        for entry in selector.elements("resources"):
            name = without_sign(entry.value)
            yield from _as_findings(entry.location, name, check_resource_class(name), fixable=name == entry.value)
        for entry in selector.elements("traits"):
            name = without_sign(entry.value)
            yield from _as_findings(entry.location, name, check_trait(name), fixable=name == entry.value)
            if name in given:
                yield finding(SELECTS_OWN_TRAIT, entry.location, f"the catalog itself puts {name} on hosts", key=name)


def _check_ignore_lists(owners: Iterable[Item]) -> Iterator[Finding]:
    for entry in read_ignores(owners).entries:
        if entry.rule not in all_rules() and entry.rule != STALE_FLAVOR:
            near = nearest(entry.rule, [*all_rules(), STALE_FLAVOR], 0.6)
            fix = near and f"did you mean {near}?"
            yield finding(UNKNOWN_RULE, entry.location, f"there is no rule {entry.rule}", fix)


def _check_unused_definitions(catalog: Catalog, owners: list[Item]) -> Iterator[Finding]:
    for section, kind in (("profiles", "profile"), ("access_lists", "access list")):
        used = {name for owner in owners for name in owner.texts(section)}
        used |= {entry.value for entry in names_in_only(catalog.tree) if section == "access_lists"}
        for name, item in catalog.tree.entries(section).items():
            # A file outside the catalog's folder is shared, and other catalogs may use what this one does not.
            if name not in used and not catalog.is_shared(item):
                yield finding(UNUSED_DEFINITION, item.key_location, f"nothing uses the {kind} {name}")
