"""Check the requirements that a catalog's `policy` sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.catalog.document import Item
from flavorctl.catalog.patterns import matches_whole
from flavorctl.findings import Finding, Problem, SharedCause, finding
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.rules.keys import MISSPELT_KEY
from flavorctl.rules.policy import NAME_PATTERN, NODE_CLASS_REQUIRED, SLOW_PATTERN, SPEC_REQUIRED
from flavorctl.spelling import Typo, typo_for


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

    problems_of_key = check_specs({required: ""}, catalog.release, catalog.custom_keys) if lacking else ()
    is_misspelt = any(each.rule is MISSPELT_KEY for each in problems_of_key)
    meant = typo_for(required, {key for declared in lacking for key in declared.keys}) if is_misspelt else None
    for declared in lacking:
        found = declared.finding(problem)
        if meant and meant in declared.keys:  # The typo is in the policy.
            typo = Typo(required, meant)
            found = replace(found, location=entry.location, suggestion=f"did you mean {meant}?", typo=typo)
        yield found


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
