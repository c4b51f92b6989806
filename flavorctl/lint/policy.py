"""Check the requirements that a catalog's `policy` sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.catalog.document import Item
from flavorctl.catalog.patterns import matches_whole
from flavorctl.findings import Finding, FollowsFrom, Problem, SharedCause, finding
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.rules.keys import MISSPELT_KEY
from flavorctl.rules.policy import NAME_PATTERN, NODE_CLASS_REQUIRED, SLOW_PATTERN, SPEC_REQUIRED
from flavorctl.spelling import typo_for


def check(catalog: Catalog) -> Iterator[Finding]:
    policy = catalog.policy
    flavors = [declared for declared in catalog.flavors.values() if not declared.damaged and not declared.retired]
    for declared in flavors:
        if policy.require_node_class and not declared.node_classes:
            yield declared.finding(Problem(NODE_CLASS_REQUIRED, "it has no node_class, which the policy requires"))
    for entry in catalog.tree.entries().get("policy", catalog.tree).elements("required_specs"):
        yield from _check_required(catalog, entry, flavors)
    if policy.name_pattern:
        yield from _check_names(catalog, policy.name_pattern, flavors)


def _check_required(catalog: Catalog, entry: Item, flavors: Sequence[DeclaredFlavor]) -> Iterator[Finding]:
    required = entry.value
    lacking = [declared for declared in flavors if required not in declared.flavor.extra_specs]
    problem = Problem(SPEC_REQUIRED, f"it lacks {required}, which the policy requires")

    @cache
    def is_misspelt(key: str) -> bool:
        return any(each.rule is MISSPELT_KEY for each in check_specs({key: ""}, catalog.release, catalog.custom_keys))

    @cache
    def is_typo_for_required(key: str) -> bool:
        return bool(typo_for(key, [required])) and is_misspelt(key)

    written = {key for declared in lacking for key in declared.keys}
    meant = typo_for(required, written) if lacking and is_misspelt(required) else None
    for declared in lacking:
        if meant and meant in declared.keys:  # The typo is in the policy.
            yield replace(declared.finding(problem), location=entry.location, suggestion=f"did you mean {meant}?")
            continue
        typos = (origin.item.key_location for key, origin in declared.keys.items() if is_typo_for_required(key))
        links = tuple(FollowsFrom({MISSPELT_KEY.id}, where) for where in typos)
        yield replace(declared.finding(problem), follows_from=links)


def _check_names(catalog: Catalog, pattern: str, flavors: Sequence[DeclaredFlavor]) -> Iterator[Finding]:
    where, others = catalog.locate("policy", "name_pattern"), []
    for declared in flavors:
        is_match = matches_whole(pattern, declared.name)
        if is_match is None:
            message = (
                f"name_pattern takes too long on {declared.name}, so that name and those after it were not checked"
            )
            yield finding(SLOW_PATTERN, where, message)
            break
        if not is_match:
            others.append(declared)
    # A pattern that fits no name at all is more likely at fault than all of the names.
    shared = SharedCause(pattern, where, f"no name matches {pattern}") if len(others) == len(flavors) else None
    for declared in others:
        found = declared.finding(Problem(NAME_PATTERN, f"its name does not match {pattern}"))
        yield replace(found, shared_cause=shared)
