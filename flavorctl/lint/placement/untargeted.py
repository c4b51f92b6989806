"""Find flavors with no pin that can land on hosts which other flavors are pinned to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from flavorctl.catalog.declared import DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.pinning import AGGREGATE_SPEC, TENANT_KEY
from flavorctl.explain.fixes import host_list
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.nova import operators
from flavorctl.nova.guest.constraints import ALIAS
from flavorctl.nova.request import BASE_CLASSES, PLACEMENT_KEY
from flavorctl.phrases import listing
from flavorctl.rules.placement import UNTARGETED_FLAVOR

_MOST_SINGLY = 5


def check(survey: PlacementAnalysis) -> Iterator[Finding]:
    classless = [landing for landing in survey.landings if not landing.node_classes]
    targets = _pinned_to(survey) if classless else {}
    everywhere = frozenset(node.host for node in survey.cloud.nodes)
    unlisted = [name for name in targets if survey.offline and _is_open(survey.catalog.aggregates[name])]
    excused = {name for name in targets if UNTARGETED_FLAVOR.id in survey.catalog.aggregates[name].ignore}
    excused_and_reached: set[str] = set()
    offenders = defaultdict(list)
    for outcome, _, flavors in classless if targets else ():
        hosts = outcome.hosts.union(outcome.undecided)
        # Hosts that are all it can reach are its home, unless the catalog lists no others.
        reached = [
            name
            for name, members in targets.items()
            if hosts & members and (hosts - members or (survey.offline and everywhere <= members))
        ]
        heeded = [name for name in reached if name not in excused]
        shared = hosts & frozenset[str]().union(*(targets[name] for name in heeded))
        for declared in filter(lambda one: _is_plain(survey, one), flavors):
            # With no members to judge by, any demand of a flavor's might be what keeps it off.
            choosy = any(key.startswith((AGGREGATE_SPEC, "trait")) for key in declared.keys)
            names = (*reached, *(unlisted if hosts and not choosy else ()))
            if names and UNTARGETED_FLAVOR.id in declared.ignore:
                yield declared.finding(Problem(UNTARGETED_FLAVOR, f"it has no pin, and can land on {listing(names)}"))
                continue
            excused_and_reached.update(excused.intersection(names))
            if names := tuple(name for name in names if name not in excused):
                offenders[names, shared].append(declared)
    for name in excused_and_reached:
        yield survey.catalog.aggregates[name].finding(Problem(UNTARGETED_FLAVOR, "flavors with no pin can land on it"))
    for (names, shared), flavors in offenders.items():
        hosts_text = f" ({host_list(shared)})" if shared else ""
        text = f"can land on the hosts of {listing(names)}{hosts_text}, which other flavors are pinned to"
        if len(flavors) <= _MOST_SINGLY:
            yield from (one.finding(Problem(UNTARGETED_FLAVOR, f"it has no pin, and {text}")) for one in flavors)
        else:
            message = f"the flavors {listing((one.name for one in flavors), 3)} have no pin, and {text}"
            yield survey.catalog.aggregates[names[0]].finding(Problem(UNTARGETED_FLAVOR, message))


def _is_open(aggregate: DeclaredAggregate) -> bool:
    """Whether it lists no hosts, and has no metadata that could keep a flavor off whichever they are."""
    guarded = any(key.startswith(("trait:", "instance_type", TENANT_KEY)) for key in aggregate.metadata)
    return aggregate.hosts is None and not aggregate.node_class and not guarded


def _is_plain(survey: PlacementAnalysis, declared: DeclaredFlavor) -> bool:
    pinned = any(_is_pin(*item) for item in declared.flavor.extra_specs.items())
    return not (pinned or any(survey.key_errors(declared)))


def _is_pin(key: str, value: str) -> bool:
    if match := PLACEMENT_KEY.match(key):
        return value == "required" if match[1] == "trait" else match[3] not in BASE_CLASSES
    negative = value.startswith(("s!=", "!="))
    return key.startswith((AGGREGATE_SPEC, "capabilities:", ALIAS, "accel:")) and not negative


def _pinned_to(survey: PlacementAnalysis) -> Mapping[str, frozenset[str]]:
    """The hosts of each of the catalog's aggregates that some flavor is pinned to, exclusive classes aside."""
    classes = survey.catalog.node_classes
    used = {name for landing in survey.landings for name in landing.node_classes}
    wanted = defaultdict(set)
    for declared in survey.flavors:
        for key, value in declared.flavor.extra_specs.items():
            if key.startswith(AGGREGATE_SPEC) and not declared.keys[key].generated and _is_pin(key, value):
                wanted[key.removeprefix(AGGREGATE_SPEC)].add(value)
    targets = {}
    for name, aggregate in survey.catalog.aggregates.items():
        node_class = classes.get(aggregate.node_class or "")
        if name not in survey.cloud.aggregates:
            continue
        if node_class and (node_class.exclusive or node_class.resource_class):
            continue
        offers = [(key, piece.strip()) for key, text in aggregate.metadata.items() for piece in text.split(",")]
        if aggregate.node_class in used or any(operators.matches(v, w) for k, v in offers for w in wanted.get(k, ())):
            targets[name] = survey.cloud.aggregates[name].hosts
    return targets
