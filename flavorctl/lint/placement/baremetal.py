"""Check bare-metal classes and flavors. An Ironic node offers one unit of one resource class, and nothing else."""

from collections.abc import Iterator

from flavorctl.catalog.declared import DeclaredFlavor, NodeClass
from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.explain.fixes import host_list
from flavorctl.findings import Finding, Problem, finding
from flavorctl.lint.mechanisms import pinning_field
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.nova.guest.specs import whole_number
from flavorctl.phrases import listing
from flavorctl.rules.baremetal import AMOUNT, BY_SERVICE, RESOURCE_CLASS, TRAIT_WIPED, TUNING, ZEROS
from flavorctl.spelling import nearest

_CUSTOM = "resources:CUSTOM_"
_TUNING = ("hw:", "hw_rng:", "hw_video:", "pci_passthrough:", "quota:cpu_", "quota:disk_", "quota:vif_")


def check(survey: PlacementAnalysis) -> Iterator[Finding]:
    first: dict[str, NodeClass] = {}
    for node_class in survey.catalog.node_classes.values():
        if not node_class.resource_class:
            yield from _wiped(survey, node_class)
        elif (other := first.setdefault(node_class.resource_class, node_class)) is not node_class:
            yield _twins(node_class, other)
        else:
            yield from map(survey.aggregate(node_class).finding, _class_problems(survey, node_class))
    for declared in survey.flavors:
        if _is_bare_metal(survey, declared):
            # A misspelt override has its own finding.
            faults = [] if any(survey.key_errors(declared)) else errors(survey, declared)
            yield from map(declared.finding, (*faults, *_doubts(declared)))


def _is_bare_metal(survey: PlacementAnalysis, declared: DeclaredFlavor) -> bool:
    specs = declared.flavor.extra_specs
    asked = [key.removeprefix("resources:") for key in specs if key.startswith(_CUSTOM)]
    if not asked:
        return False
    if declared.node_classes and survey.catalog.node_classes[declared.node_classes[0]].resource_class:
        return True
    machines, others = survey.resource_classes
    asked = [name for name in asked if name not in others and specs[f"resources:{name}"] != "0"]
    # A virtual machine may zero a class too, in order to ask for it in a numbered group or as PCPU.
    moved = any(key.startswith("resources") and not key.startswith("resources:") for key in specs)
    zeroed = specs.get("resources:MEMORY_MB") == "0" or (
        specs.get("resources:VCPU") == "0" and "resources:PCPU" not in specs
    )
    return any(name in machines or name.startswith("CUSTOM_BAREMETAL") or (zeroed and not moved) for name in asked)


def errors(survey: PlacementAnalysis, declared: DeclaredFlavor) -> list[Problem]:
    """What keeps a bare-metal flavor off every machine."""
    if not _is_bare_metal(survey, declared):
        return []
    flavor, problems = declared.flavor, []
    specs = flavor.extra_specs
    amounts = {key: whole_number(value) for key, value in specs.items() if key.startswith(_CUSTOM)}
    asked = [key for key, amount in amounts.items() if amount] or list(amounts)
    if len(asked) > 1:
        message = f"it asks for {listing(asked)}, and a machine has one resource class"
        problems.append(Problem(AMOUNT, message, "keep one of them", asked[-1]))
    elif amounts[asked[0]] != 1:
        message = f"{asked[0]} is {specs[asked[0]]}, and a machine is exactly one unit"
        problems.append(Problem(AMOUNT, message, "set it to 1", asked[0], "value", "1"))
    sizes = {"VCPU": flavor.vcpus, "MEMORY_MB": flavor.ram, "DISK_GB": flavor.disk + flavor.ephemeral + flavor.swap}
    keys = [
        f"resources:{name}" for name, size in sizes.items() if whole_number(specs.get(f"resources:{name}", str(size)))
    ]
    if keys:
        message = f"without {' and '.join(f'{key}=0' for key in keys)}, Nova asks for what no machine offers"
        problems.append(Problem(ZEROS, message, key=next((key for key in keys if key in specs), asked[0])))
    return problems


def _doubts(declared: DeclaredFlavor) -> Iterator[Problem]:
    for key, origin in declared.keys.items():
        if key.startswith(_TUNING):
            yield Problem(TUNING, f"{key} tunes a virtual machine, and this flavor is bare metal", key=key)
        elif key.startswith(AGGREGATE_SPEC) and not origin.generated:
            yield Problem(BY_SERVICE, f"{key} selects whole Ironic services, never single machines", key=key)


def _twins(node_class: NodeClass, first: NodeClass) -> Finding:
    here, there = (one.item.entries()["resource_class"] for one in (node_class, first))
    return finding(
        RESOURCE_CLASS,
        here.location,
        f"node class {node_class.name}: {here.value} and {there.value} are both {first.resource_class} to Nova",
        "merge the two classes, or give their machines resource classes that differ in a letter or digit",
        subject=("aggregate", node_class.aggregate),
        related=((f"that of {first.name}", there.location),),
    )


def _class_problems(survey: PlacementAnalysis, node_class: NodeClass) -> Iterator[Problem]:
    aggregate, name = survey.aggregate(node_class), node_class.resource_class or ""
    if survey.offline and name.startswith("CUSTOM_CUSTOM_"):
        message = f"Nova adds CUSTOM_ to any resource class, which makes this one {name}"
        yield Problem(RESOURCE_CLASS, message, None, "resource_class", "field", severity="warning")
    if node_class.by_aggregate:
        message = "pinning by aggregate selects whole Ironic services, never single machines"
        yield Problem(BY_SERVICE, message, "remove pinning: resource_class pins its flavors", "pinning", "field")
    hosts = survey.hosts(node_class.name)
    for other in survey.catalog.node_classes.values() if aggregate.projects else ():
        if not survey.aggregate(other).projects and (shared := hosts & survey.hosts(other.name)):
            message = f"pinning projects to the service {host_list(shared)} also closes {other.name} to all others"
            cure = "grant its flavors to those projects instead, or give the class a compute service of its own"
            yield Problem(BY_SERVICE, message, cure, pinning_field(aggregate), "field")


def other_class_on_offer(survey: PlacementAnalysis, node_class: NodeClass) -> Problem | None:
    """For a class with no machine: that machines which no class claims have another resource class."""
    claimed = {other.resource_class for other in survey.catalog.node_classes.values()}
    wanted = node_class.resource_class
    near = wanted and nearest(wanted, survey.resource_classes[0] - claimed, 0.8)
    if not near:
        return None
    message = f"no machine has the resource class {wanted}, so its flavors have no host"
    cure = f"did you mean {near.removeprefix('CUSTOM_').lower()}? Machines offer {near}"
    return Problem(RESOURCE_CLASS, message, cure, "resource_class", "field")


def _wiped(survey: PlacementAnalysis, node_class: NodeClass) -> Iterator[Finding]:
    nodes = survey.members[node_class.name] if node_class.by_trait else ()
    if hosts := frozenset(node.host for node in nodes if node.is_ironic):
        message = f"{host_list(hosts)} runs Ironic, whose next update takes {node_class.trait} off its machines"
        yield survey.aggregate(node_class).finding(Problem(TRAIT_WIPED, message, None, "hosts", "field"))
