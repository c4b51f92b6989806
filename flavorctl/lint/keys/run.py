"""Run the checks of keys on each flavor, aggregate and unused profile."""

from collections.abc import Iterator

from flavorctl.catalog.declared import Catalog, Declared, Origin
from flavorctl.catalog.scs_names import NAME_KEY
from flavorctl.findings import Finding, Problem
from flavorctl.lint.keys.extra_specs import bare_capability, check_specs
from flavorctl.lint.keys.guest import check_boot
from flavorctl.lint.keys.libvirt import check_libvirt
from flavorctl.lint.keys.metadata import check_metadata
from flavorctl.rules.keys import BARE_KEY, ZERO_DISK


def check_keys(catalog: Catalog) -> Iterator[Finding]:
    release, custom = catalog.release, catalog.custom_keys
    classes = catalog.node_classes.values()
    nodes = (node for one in classes for node in (one.hardware, *(kind.node for kind in one.hardware_kinds)) if node)
    capabilities = {name for node in nodes for name in node.capabilities}
    for declared in catalog.flavors.values():
        flavor = declared.flavor
        for problem in check_specs(flavor.extra_specs, release, custom):
            is_capability = problem.rule is BARE_KEY and problem.key in capabilities
            yield declared.finding(bare_capability(problem.key or "") if is_capability else problem)
        if declared.damaged or declared.retired:
            continue
        yield from map(declared.finding, check_boot(flavor))
        yield from map(declared.finding, check_libvirt(flavor, release.nova))
        if not flavor.disk and not (catalog.policy.scs and NAME_KEY in flavor.extra_specs):  # SCS names say so
            problem = Problem(ZERO_DISK, "with no disk, members can boot it from a volume only", None, "disk", "field")
            yield declared.finding(problem)
    for aggregate in catalog.aggregates.values():
        yield from map(aggregate.finding, check_metadata(aggregate.metadata, release, custom))
    used = catalog.profiles_in_use()
    for name, item in catalog.tree.entries("profiles").items():
        if name not in used:  # the others have been checked in their flavors
            specs = item.entries("extra_specs")
            profile = Declared(
                kind="profile", name=name, item=item, fields={}, keys={k: Origin(v) for k, v in specs.items()}
            )
            yield from map(profile.finding, check_specs(item.get("extra_specs", {}), release, custom))
