"""Check bare-metal classes and flavors. An Ironic node offers one unit of one resource class, and nothing else."""

from collections.abc import Iterator

from flavorctl.catalog.declared import DeclaredFlavor, NodeClass
from flavorctl.catalog.needed_settings import projects_field
from flavorctl.findings import Finding, Problem, finding
from flavorctl.hostlist import host_list
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.nova.guest import whole_number
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.phrases import listing
from flavorctl.rules.baremetal import AMOUNT, BY_SERVICE, RESOURCE_CLASS, TRAIT_WIPED, TUNING, ZEROS
from flavorctl.spelling import Typo, nearest

_CUSTOM = "resources:CUSTOM_"
_TUNING = ("hw:", "hw_rng:", "hw_video:", "pci_passthrough:", "quota:cpu_", "quota:disk_", "quota:vif_")


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    first: dict[str, NodeClass] = {}
    for node_class in analysis.catalog.node_classes.values():
        if not node_class.resource_class:
            yield from _wiped_traits(analysis, node_class)
        elif (other := first.setdefault(node_class.resource_class, node_class)) is not node_class:
            yield _same_resource_class(node_class, other)
        else:
            yield from map(analysis.aggregate(node_class).finding, _class_problems(analysis, node_class))
    for declared in analysis.flavors:
        if _is_bare_metal(analysis, declared):
            # A misspelt override has its own finding.
            faults = [] if any(analysis.key_errors(declared)) else errors(analysis, declared)
            yield from map(declared.finding, (*faults, *_warnings(declared)))


def _is_bare_metal(analysis: PlacementAnalysis, declared: DeclaredFlavor) -> bool:
    specs = declared.flavor.extra_specs
    asked = [key.removeprefix("resources:") for key in specs if key.startswith(_CUSTOM)]
    if not asked:
        return False
    if declared.node_classes and analysis.catalog.node_classes[declared.node_classes[0]].resource_class:
        return True
    machines, others = analysis.resource_classes
    asked = [name for name in asked if name not in others and specs[f"resources:{name}"] != "0"]
    # A virtual machine may zero a class too, in order to ask for it in a numbered group or as PCPU.
    has_numbered_resources = any(key.startswith("resources") and not key.startswith("resources:") for key in specs)
    zeroed = specs.get("resources:MEMORY_MB") == "0" or (
        specs.get("resources:VCPU") == "0" and "resources:PCPU" not in specs
    )
    return any(
        name in machines or name.startswith("CUSTOM_BAREMETAL") or (zeroed and not has_numbered_resources)
        for name in asked
    )


def errors(analysis: PlacementAnalysis, declared: DeclaredFlavor) -> list[Problem]:
    """Return the problems that keep a bare-metal flavor off every machine."""
    if not _is_bare_metal(analysis, declared):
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


def _warnings(declared: DeclaredFlavor) -> Iterator[Problem]:
    for key, origin in declared.keys.items():
        if key.startswith(_TUNING):
            yield Problem(TUNING, f"{key} tunes a virtual machine, and this flavor is bare metal", key=key)
        elif key.startswith(AGGREGATE_SPEC_PREFIX) and not origin.generated:
            yield Problem(BY_SERVICE, f"{key} selects whole Ironic services, never single machines", key=key)


def _same_resource_class(node_class: NodeClass, first: NodeClass) -> Finding:
    here, there = (one.item.entries()["resource_class"] for one in (node_class, first))
    return finding(
        RESOURCE_CLASS,
        here.location,
        f"node class {node_class.name}: {here.value} and {there.value} are both {first.resource_class} to Nova",
        "merge the two classes, or give their machines resource classes that differ in a letter or digit",
        subject=("aggregate", node_class.aggregate),
        related=((f"that of {first.name}", there.location),),
    )


def _class_problems(analysis: PlacementAnalysis, node_class: NodeClass) -> Iterator[Problem]:
    aggregate, name = analysis.aggregate(node_class), node_class.resource_class or ""
    if analysis.offline and name.startswith("CUSTOM_CUSTOM_"):
        message = f"Nova adds CUSTOM_ to any resource class, which makes this one {name}"
        yield Problem(RESOURCE_CLASS, message, None, "resource_class", "field", severity="warning")
    if node_class.by_aggregate:
        message = "`pinning: aggregate` selects whole Ironic services, never single machines"
        yield Problem(
            BY_SERVICE,
            message,
            "remove `pinning`: the resource_class already keeps its flavors on these machines",
            "pinning",
            "field",
        )
    hosts = analysis.hosts(node_class.name)
    for other in analysis.catalog.node_classes.values() if aggregate.projects else ():
        if not analysis.aggregate(other).projects and (shared := hosts & analysis.hosts(other.name)):
            message = f"reserving the service {host_list(shared)} for projects also closes {other.name} to all others"
            suggestion = "grant its flavors to those projects instead, or give the class a compute service of its own"
            yield Problem(BY_SERVICE, message, suggestion, projects_field(aggregate), "field")


def other_class_on_offer(analysis: PlacementAnalysis, node_class: NodeClass) -> Problem | None:
    """For a class with no machine, suggest a similar resource class of machines that no class claims."""
    claimed = {other.resource_class for other in analysis.catalog.node_classes.values()}
    wanted = node_class.resource_class
    near = wanted and nearest(wanted, analysis.resource_classes[0] - claimed, 0.8)
    if not near:
        return None
    message = f"no machine has the resource class {wanted}, so its flavors have no host"
    typo = Typo(node_class.item.get("resource_class"), near.removeprefix("CUSTOM_").lower())
    suggestion = f"did you mean {typo.meant}? Machines offer {near}"
    return Problem(RESOURCE_CLASS, message, suggestion, "resource_class", "field", typo=typo)


def _wiped_traits(analysis: PlacementAnalysis, node_class: NodeClass) -> Iterator[Finding]:
    nodes = analysis.members[node_class.name] if node_class.by_trait else ()
    if hosts := frozenset(node.host for node in nodes if node.is_ironic):
        message = f"{host_list(hosts)} runs Ironic, whose next update takes {node_class.trait} off its machines"
        yield analysis.aggregate(node_class).finding(Problem(TRAIT_WIPED, message, None, "hosts", "field"))
