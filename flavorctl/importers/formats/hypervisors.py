"""Read Hypervisor objects for `import --from hypervisor-crd`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from flavorctl.hypervisor_crd import Hypervisor, cloud_of, disputed_aggregates, drift, read_objects, reserved_projects
from flavorctl.importers.hardware import group_alike, name_groups
from flavorctl.importers.naming import slug, take_unused_name
from flavorctl.importers.source import ImportSource, unmanaged_wildcard
from flavorctl.model import Node
from flavorctl.phrases import listing


def read_hypervisors(path: Path, text: str) -> ImportSource:
    hypervisors = read_objects(path, text)
    cloud = cloud_of(hypervisors)
    # Cortex admits the projects that are in both lists, and Nova those in either. Only equal lists mean the same.
    allowed = {
        each.node.host: each.allowed_projects
        for each in hypervisors
        if each.allowed_projects and reserved_projects(each.aggregates) in (each.allowed_projects, frozenset())
    }
    unstated = disputed_aggregates(hypervisors).union(*(each.aggregates_without_metadata for each in hypervisors))
    return ImportSource(
        cloud,
        tuple(_left_behind(hypervisors, unstated, allowed)),
        unstated_metadata=frozenset(unstated),
        foreign_members=True,
        group_by_hardware=True,
        host_classes=_class_names(hypervisors, allowed),
        allowed_projects=allowed,
        unmanaged={"flavors": unmanaged_wildcard("flavors")},
        notes=tuple(drift(hypervisors)),
    )


def _class_names(hypervisors: Sequence[Hypervisor], allowed: Mapping[str, frozenset[str]]) -> dict[str, str]:
    """Hosts share a class if their pool, their projects and their hardware agree."""
    pools: dict[tuple[str, frozenset[str]], list[Node]] = {}
    for each in hypervisors:
        pools.setdefault((slug(each.pool or ""), allowed.get(each.node.host, frozenset())), []).append(each.node)
    used: set[str] = set()
    named: dict[str, Sequence[Node]] = {}
    unnamed = []
    for (pool, projects), nodes in pools.items():
        if pool:
            named |= {take_unused_name(used, pool): group for group in group_alike(nodes)}
        elif projects:
            unnamed += group_alike(nodes)
    named |= name_groups(unnamed, used)
    return {node.host: name for name, group in named.items() for node in group}


def _left_behind(
    hypervisors: Sequence[Hypervisor], unstated: set[str], allowed: Mapping[str, frozenset[str]]
) -> Iterator[str]:
    yield "flavors, which Hypervisor objects do not hold. All of them are under `unmanaged`"
    yield (
        "disks, devices, huge pages, dedicated CPUs and reserved amounts, which the objects lack. Add them to each "
        "class's `hardware`: until then the disk is unknown, guests can be pinned to any CPU, and the hosts count as "
        "having none of the rest"
    )
    yield "the hosts' allocation and maintenance, which change. `flavorctl capacity --hypervisors FILE` reads them"
    if unstated:
        yield (
            f"any metadata of {listing(unstated, 20)} that the objects lack or disagree about. These aggregates have "
            "`manage_metadata: false`"
        )
    if any(aggregate.name not in unstated for each in hypervisors for aggregate in each.aggregates):
        yield "metadata that was edited in Nova since a host's aggregates last changed. Read the first plan for it"
    for message, applies in (
        ("the CPUs or memory of {}, which have not been reported", lambda h: len(h.node.root.inventories) < 2),
        ("the traits of {}, which have not been reported", lambda h: h.reported_traits is None),
        ("spec.groups of {}, which only cortex's stand-in for Placement reads", lambda h: h.has_groups),
        (
            "allowedProjects of {}, which differs from the filter_tenant_id of its aggregates",
            lambda h: h.allowed_projects and h.node.host not in allowed,
        ),
    ):
        if names := [each.node.host for each in filter(applies, hypervisors)]:
            yield message.format(listing(names, 20))
