"""Check the requirements that a catalog's `policy` sets."""

from collections.abc import Iterable, Iterator

from flavorctl.catalog.declared import Catalog, DeclaredFlavor
from flavorctl.catalog.patterns import matches_whole
from flavorctl.findings import Finding, Problem, finding
from flavorctl.rules.policy import NAME_PATTERN, NODE_CLASS_REQUIRED, SLOW_PATTERN, SPEC_REQUIRED


def check(catalog: Catalog) -> Iterator[Finding]:
    policy = catalog.policy
    flavors = [declared for declared in catalog.flavors.values() if not declared.damaged and not declared.retired]
    for declared in flavors:
        if policy.require_node_class and not declared.node_classes:
            yield declared.finding(Problem(NODE_CLASS_REQUIRED, "it has no node_class, which the policy requires"))
        for key in policy.required_specs:
            if key not in declared.flavor.extra_specs:
                yield declared.finding(Problem(SPEC_REQUIRED, f"it lacks {key}, which the policy requires"))
    if policy.name_pattern:
        yield from _check_names(catalog, policy.name_pattern, flavors)


def _check_names(catalog: Catalog, pattern: str, flavors: Iterable[DeclaredFlavor]) -> Iterator[Finding]:
    for declared in flavors:
        is_match = matches_whole(pattern, declared.name)
        if is_match is None:
            message = (
                f"name_pattern takes too long on {declared.name}, so that name and those after it were not checked"
            )
            yield finding(SLOW_PATTERN, catalog.locate("policy", "name_pattern"), message)
            return
        if not is_match:
            yield declared.finding(Problem(NAME_PATTERN, f"its name does not match {pattern}"))
