"""Write each host's aggregates, custom traits and projects as a patch for its Hypervisor object.

The operator that owns those objects takes each list to be complete, so a patch must also repeat the entries that the
catalog does not own.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import yaml

from flavorctl.access import is_isolated
from flavorctl.catalog.absent_hosts import missing_hosts
from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import declared_cloud, nodes_by_host
from flavorctl.catalog.other_services import ownership_findings, owning_service
from flavorctl.catalog.projects import ProjectDirectory, current
from flavorctl.errors import RefusedError
from flavorctl.hypervisor_crd import API_VERSION, Hypervisor, reserved_projects
from flavorctl.model import Aggregate, Cloud
from flavorctl.phrases import listing

_ANNOTATION = "nova.openstack.cloud.sap"
_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PROJECT_ID = re.compile(r"[0-9a-f]{32}")
_NO_PROJECT = "0" * 32
"""An empty allowedProjects admits every project, so a host that is closed to all gets an id that none has."""
_HEADER = """\
# Written by flavorctl. Each list is the whole list: the operator takes a host
# out of every aggregate, and takes off every CUSTOM_ trait, that is not here.
#
# 1. Run `flavorctl apply`, as the operator creates no aggregate or trait.
# 2. Apply this file. It changes three fields of each object, and no others:
#      kubectl apply --server-side --force-conflicts --field-manager=flavorctl -f FILE
# 3. A Node's annotations override the first two fields. If your Nodes have
#    them, set them as well, with the commands in the comments below:
#      sed -n 's/^# \\(kubectl annotate \\)/\\1/p' FILE | sh -e
"""


class _HostPatch(NamedTuple):
    host: str
    aggregates: list[Aggregate]
    traits: list[str]
    projects: list[str]


class RenderedPatches(NamedTuple):
    text: str
    warnings: list[str]


def hypervisor_patches(
    catalog: Catalog, existing: Cloud, hypervisors: Sequence[Hypervisor], allow_exclusive: bool = False
) -> RenderedPatches:
    """`existing` is the cloud as the Hypervisor objects show it, which may be laid over a snapshot."""
    objects = {each.node.host: each for each in hypervisors}
    if found := next(ownership_findings(catalog, existing), None):
        raise RefusedError(f"{found.location}: {found.message}", found.suggestion)
    _check_objects(catalog, objects, missing_hosts(catalog, existing))
    _check_projects(catalog, existing)
    # The objects list no projects. Without a snapshot, only those that the catalog gives by id are known.
    with_projects = replace(existing, projects=existing.projects or declared_cloud(catalog).projects)
    # The catalog's unmanaged traits are those that apply leaves to the operator, so the patches do set them.
    with_all_traits = replace(catalog, unmanaged=replace(catalog.unmanaged, traits=()))
    desired = desired_cloud(with_all_traits, with_projects, assume_members=True)
    hosts = _hosts_to_patch(catalog, desired, existing)
    frozen = {host for host in hosts & objects.keys() if objects[host].frozen}
    patches = list(_patches(catalog, desired, sorted((hosts & objects.keys()) - frozen), objects))
    if not patches:
        lacking = f": there is no object to patch for {listing(hosts)}" if hosts else ""
        raise RefusedError(f"no host gets a patch{lacking}", "list each class's hypervisors under `hosts`")
    openings = _openings(catalog, patches, objects, existing)
    if openings and not allow_exclusive:
        raise RefusedError(
            f"the patches would open reserved hosts: {'; '.join(openings)}",
            "put each host back, list it in another class, or add --allow-exclusive",
        )
    warnings = [
        *openings,
        *_warning_about(
            hosts - objects.keys(), "no patch for {}: with no Hypervisor object, its aggregates are left to apply"
        ),
        *_warning_about(frozen, "no patch for {}: Kubernetes refuses changes during termination"),
        *_aggregate_warnings(catalog, patches, existing),
        *_change_warnings(patches, objects),
    ]
    return RenderedPatches(_HEADER + "".join(_document(patch, objects[patch.host]) for patch in patches), warnings)


def _check_objects(catalog: Catalog, objects: Mapping[str, Hypervisor], absent: frozenset[str]) -> None:
    """Refuse if a host needs a patch to join its aggregates but has no object. It would stay open to everyone."""
    left_to_the_operator = {
        host
        for name, each in catalog.aggregates.items()
        if not each.manage_hosts and not _is_bare_metal(catalog, name)
        for host in each.hosts or ()
    }
    if lacking := left_to_the_operator - objects.keys() - absent:
        raise RefusedError(
            f"there is no Hypervisor object for {listing(lacking)}, listed under `manage_hosts: false`",
            "correct the name, take the host out of the catalog, or save all of `kubectl get hypervisors -o yaml`",
        )


def _check_projects(catalog: Catalog, existing: Cloud) -> None:
    refs = current(
        ref for name, each in catalog.aggregates.items() if not _is_bare_metal(catalog, name) for ref in each.projects
    )
    if existing.projects:
        directory = ProjectDirectory(existing.projects)
        for ref in refs:
            if ref.tag is not None and directory.lacks_tags:
                raise RefusedError(f"the snapshot has no tags, which {ref.label} needs", "make the snapshot again")
            if not directory.is_rule(ref) and (directory.named(ref) or not ref.optional):
                directory.find(ref)
    elif names := {ref.label for ref in refs if ref.label != ref.id and not _PROJECT_ID.fullmatch(ref.label)}:
        message = f"allowedProjects takes ids, and the catalog has only the name of {listing(names)}"
        raise RefusedError(message, "add --snapshot FILE, from `flavorctl snapshot`, or write {id: ...}")


def _is_bare_metal(catalog: Catalog, aggregate: str) -> bool:
    node_class = catalog.aggregates[aggregate].node_class
    return bool(node_class and catalog.node_classes[node_class].resource_class)


def _hosts_to_patch(catalog: Catalog, desired: Cloud, existing: Cloud) -> set[str]:
    """A host that has left the catalog's aggregates needs a patch too. Ironic's services have no objects."""
    members = {
        name: desired.aggregates.get(name, Aggregate(name)).hosts
        | (existing.aggregates[name].hosts if name in existing.aggregates else frozenset())
        for name in catalog.aggregates
    }
    ironic_hosts = {node.host for node in desired.nodes if node.is_ironic}
    ironic_hosts.update(*(hosts for name, hosts in members.items() if _is_bare_metal(catalog, name)))
    return set().union(*members.values()) - ironic_hosts


def _patches(
    catalog: Catalog, desired: Cloud, hosts: Sequence[str], objects: Mapping[str, Hypervisor]
) -> Iterator[_HostPatch]:
    nodes, joined = nodes_by_host(desired), dict[str, list[Aggregate]]()
    for _, aggregate in sorted(desired.aggregates.items()):
        for host in aggregate.hosts:
            joined.setdefault(host, []).append(aggregate)
    with_listed_hosts = {name for name, each in catalog.aggregates.items() if each.hosts is not None}
    for host in hosts:
        if not _OBJECT_NAME.fullmatch(host):
            raise RefusedError(f"no Hypervisor object can be named {host}", "use the name of the Kubernetes Node")
        before = objects[host]
        # What the catalog does not own is copied from the spec. The status may lag, or show onboarding's aggregates.
        names = {each.name for each in joined.get(host, ()) if each.name in with_listed_hosts} | (
            before.wanted_aggregates - with_listed_hosts
        )
        # The operator would take the host out of another service's aggregate too, unless the list has it.
        names.update(each.name for each in joined.get(host, ()) if owning_service(each))
        aggregates = [desired.aggregates.get(name, Aggregate(name)) for name in sorted(names)]
        traits = (nodes[host][0].root.traits & desired.owned_traits) | (before.wanted_traits - desired.owned_traits)
        catalog_projects = reserved_projects(each for each in aggregates if each.name in catalog.aggregates)
        classes = _classes_listing(catalog, host)
        said_open = bool(classes) and all(each.said_open_to_projects for each in classes)
        # An empty list opens the host to all, so a line that is merely missing must not empty it.
        projects = reserved_projects(aggregates) if catalog_projects or said_open else before.allowed_projects
        if not catalog_projects and _is_closed(catalog, aggregates):
            projects = reserved_projects(aggregates) or frozenset({_NO_PROJECT})
        # The traits are sorted, because the operator compares them with Placement's list in order.
        yield _HostPatch(
            host, aggregates, sorted(trait for trait in traits if trait.startswith("CUSTOM_")), sorted(projects)
        )


def _is_closed(catalog: Catalog, aggregates: Sequence[Aggregate]) -> bool:
    """Whether one of the aggregates is a class whose entries take no project now."""
    reserved = (
        each for each in aggregates if each.name in catalog.aggregates and catalog.aggregates[each.name].projects
    )
    return any(not reserved_projects([each]) for each in reserved)


def _classes_listing(catalog: Catalog, host: str) -> list[NodeClass]:
    return [each for each in catalog.node_classes.values() if host in (catalog.aggregates[each.aggregate].hosts or ())]


def _openings(
    catalog: Catalog, patches: Sequence[_HostPatch], objects: Mapping[str, Hypervisor], existing: Cloud
) -> list[str]:
    """Describe the hosts that would leave a reserved aggregate although the catalog lists them in no other class.

    plan/guards/openings.py cannot find these. It compares two clouds and their flavors, but a patch changes an object's
    spec, which may be ahead of the cloud, and the objects show no flavors.
    """
    hosts: dict[str, list[str]] = {}
    for patch in patches:
        before, classes = objects[patch.host], _classes_listing(catalog, patch.host)
        joins_a_class = any(each.aggregate not in before.wanted_aggregates for each in classes)
        lost_traits = before.wanted_traits.difference(patch.traits)
        left = before.wanted_aggregates | {
            each.aggregate for each in catalog.node_classes.values() if each.trait in lost_traits
        }
        for name in sorted(left.difference(each.name for each in patch.aggregates)):
            node_class = catalog.aggregates[name].node_class
            # A host may leave a class if any other class lists it, and a plain aggregate only as it joins a class.
            is_intended = bool(classes) if node_class else joins_a_class
            if not is_intended and (how := _kind_of_reservation(catalog, name, existing, patch)):
                what = f"the class {node_class}" if node_class else f"the aggregate {name}"
                hosts.setdefault(f"{what}, which is {how}", []).append(patch.host)
    return [f"{listing(names)} would leave {what}" for what, names in hosts.items()]


def _kind_of_reservation(catalog: Catalog, aggregate: str, existing: Cloud, patch: _HostPatch) -> str | None:
    """The cloud's metadata counts too, because the catalog may have lost the line that reserved the host as well."""
    declared, live = catalog.aggregates[aggregate], existing.aggregates.get(aggregate, Aggregate(aggregate))
    if declared.node_class and catalog.node_classes[declared.node_class].exclusive:
        return "exclusive"
    if is_isolated(live):
        return "isolated"
    if (declared.projects or reserved_projects([live])) and not reserved_projects(patch.aggregates):
        return "reserved for projects"
    return None


def _warning_about(names: Sequence[str] | set[str], message: str) -> list[str]:
    """Return the message with the names in place of its {}, or nothing if there are no names."""
    return [message.format(listing(names))] if names else []


def _aggregate_warnings(catalog: Catalog, patches: Sequence[_HostPatch], existing: Cloud) -> Iterator[str]:
    used = {aggregate.name for patch in patches for aggregate in patch.aggregates}
    managed = [name for name, each in catalog.aggregates.items() if each.manage_hosts and name in used]
    yield from _warning_about(managed, "apply would also set the members of {}: write `manage_hosts: false` there")
    yield from _warning_about(
        {aggregate.name for patch in patches for aggregate in patch.aggregates if owning_service(aggregate)},
        "another service sets the members of {}, and the patches keep them as they are now: render again after it acts",
    )
    unseen, why = used - existing.aggregates.keys(), "one missing aggregate blocks a host's whole update"
    yield from _warning_about(unseen & catalog.aggregates.keys(), f"run `flavorctl apply` first, to create {{}}: {why}")
    yield from _warning_about(unseen - catalog.aggregates.keys(), f"make sure that Nova has {{}}, or declare it: {why}")


def _change_warnings(patches: Sequence[_HostPatch], objects: Mapping[str, Hypervisor]) -> Iterator[str]:
    """Warn of effects that the user may not expect, given the objects as they are."""
    hosts: dict[str, list[str]] = {}
    for patch, before in ((patch, objects[patch.host]) for patch in patches):
        names = {each.name for each in patch.aggregates}
        messages = [
            *(f"the spec no longer asks for the aggregate {name}" for name in sorted(before.wanted_aggregates - names)),
            *(f"the trait {trait} is taken off" for trait in sorted(before.wanted_traits.difference(patch.traits))),
        ]
        if patch.projects == [_NO_PROJECT]:
            messages.append("no entry of its class takes a project, so allowedProjects has an id that no project has")
        elif patch.projects and not reserved_projects(patch.aggregates):
            messages.append(
                "allowedProjects is kept, though the catalog names no project. `projects: []` on its class empties it"
            )
        if before.allowed_projects and not patch.projects:
            messages.append("allowedProjects is emptied, which admits every project")
        if before.ignored:
            messages.append("lifecycleEnabled is false, so the operator will not act on the patch")
        for message in messages:
            hosts.setdefault(message, []).append(patch.host)
    return (f"{listing(names)}: {message}" for message, names in hosts.items())


def _document(patch: _HostPatch, before: Hypervisor) -> str:
    names = [aggregate.name for aggregate in patch.aggregates]
    if invalid := [name for name in names if "," in name or not name.isprintable()]:
        message = (
            f"the operator cannot take the aggregate {listing(invalid)}: its annotation is one line, split at commas"
        )
        raise RefusedError(message, "rename the aggregate")
    # The operator adds the Node's zone label to the annotation's names.
    annotations = {"aggregates": [name for name in names if name != before.zone], "custom-traits": patch.traits}
    pairs = [f"{_ANNOTATION}/{key}={','.join(values)}" for key, values in annotations.items()]
    command = shlex.join(["kubectl", "annotate", "node", patch.host, "--overwrite", *pairs])
    spec = {"aggregates": names, "customTraits": patch.traits, "allowedProjects": patch.projects}
    # Every value is quoted, because kubectl reads some bare words as booleans or numbers that PyYAML reads as text.
    lists = "".join(f"  {key}: {_quoted(values)}" for key, values in spec.items())
    head = f'apiVersion: {API_VERSION}\nkind: Hypervisor\nmetadata:\n  name: "{patch.host}"\n'
    return f"---\n# {command}\n{head}spec:\n{lists}"


def _quoted(values: list[str]) -> str:
    return yaml.safe_dump(values, default_style='"', default_flow_style=True, width=2**31)
