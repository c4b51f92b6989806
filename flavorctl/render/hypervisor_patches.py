"""Each host's aggregates, custom traits and projects as Hypervisor objects, for the operator that owns them.

The operator takes each list for the whole truth, so a patch must also carry what the catalog does not own.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import yaml

from flavorctl.catalog.declared import Catalog, NodeClass
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import declared_cloud, nodes_by_host
from flavorctl.catalog.projects import Directory
from flavorctl.errors import RefusedError
from flavorctl.hypervisor_crd.cloud import API_VERSION, tenants_of
from flavorctl.hypervisor_crd.objects import Hypervisor
from flavorctl.model import Aggregate, Cloud
from flavorctl.phrases import listing
from flavorctl.plan.guards.reservations import is_isolated

_ANNOTATION = "nova.openstack.cloud.sap"
_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_PROJECT_ID = re.compile(r"[0-9a-f]{32}")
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


class Patch(NamedTuple):
    host: str
    aggregates: list[Aggregate]
    traits: list[str]
    projects: list[str]


class Patches(NamedTuple):
    text: str
    warnings: list[str]


def hypervisor_patches(
    catalog: Catalog, existing: Cloud, hypervisors: Sequence[Hypervisor], allow_exclusive: bool = False
) -> Patches:
    """`existing` is the cloud that `hypervisors` make, alone or over a snapshot."""
    objects = {each.node.host: each for each in hypervisors}
    _check_objects(catalog, objects)
    _check_projects(catalog, existing)
    # With only the objects at hand, projects are those that the catalog gives by id.
    known = replace(existing, projects=existing.projects or declared_cloud(catalog).projects)
    # A trait that apply leaves alone is the operator's to set.
    owning = replace(catalog, unmanaged=replace(catalog.unmanaged, traits=()))
    desired = desired_cloud(owning, known, assume_members=True)
    named = _hosts(catalog, desired, existing)
    frozen = {host for host in named & objects.keys() if objects[host].frozen}
    patches = list(_patches(catalog, desired, sorted((named & objects.keys()) - frozen), objects))
    if not patches:
        lacking = f": there is no object to patch for {listing(named)}" if named else ""
        raise RefusedError(f"no host gets a patch{lacking}", "list each class's hypervisors under `hosts`")
    openings = _openings(catalog, patches, objects, existing)
    if openings and not allow_exclusive:
        raise RefusedError(
            f"the patches would open reserved hosts: {'; '.join(openings)}",
            "put each host back, list it in another class, or add --allow-exclusive",
        )
    warnings = [
        *openings,
        *_about(named - objects.keys(), "no patch for {}: with no Hypervisor object, its aggregates are left to apply"),
        *_about(frozen, "no patch for {}: Kubernetes refuses changes during termination"),
        *_doubts(catalog, patches, existing),
        *_changes(patches, objects),
    ]
    return Patches(_HEADER + "".join(_document(patch, objects[patch.host]) for patch in patches), warnings)


def _check_objects(catalog: Catalog, objects: Mapping[str, Hypervisor]) -> None:
    """A host that only the operator can put in its aggregates would stay outside them, and so open to all."""
    left_to_the_operator = {
        host
        for name, each in catalog.aggregates.items()
        if not each.manage_hosts and not _is_metal(catalog, name)
        for host in each.hosts or ()
    }
    if lacking := left_to_the_operator - objects.keys():
        raise RefusedError(
            f"there is no Hypervisor object for {listing(lacking)}, listed under `manage_hosts: false`",
            "correct the name, take the host out of the catalog, or save all of `kubectl get hypervisors -o yaml`",
        )


def _check_projects(catalog: Catalog, existing: Cloud) -> None:
    pinned = [ref for name, each in catalog.aggregates.items() if not _is_metal(catalog, name) for ref in each.projects]
    if existing.projects:
        directory = Directory(existing.projects)
        for ref in pinned:
            directory.find(ref)
    elif names := {ref.label for ref in pinned if ref.label != ref.id and not _PROJECT_ID.fullmatch(ref.label)}:
        message = f"allowedProjects takes ids, and the catalog has only the name of {listing(names)}"
        raise RefusedError(message, "add --snapshot FILE, from `flavorctl snapshot`, or write {id: ...}")


def _is_metal(catalog: Catalog, aggregate: str) -> bool:
    node_class = catalog.aggregates[aggregate].node_class
    return bool(node_class and catalog.node_classes[node_class].resource_class)


def _hosts(catalog: Catalog, desired: Cloud, existing: Cloud) -> set[str]:
    """A host that has left the catalog's aggregates needs a patch too. Ironic's services are no hypervisors."""
    members = {
        name: desired.aggregates.get(name, Aggregate(name)).hosts
        | (existing.aggregates[name].hosts if name in existing.aggregates else frozenset())
        for name in catalog.aggregates
    }
    metal = {node.host for node in desired.nodes if node.is_ironic}
    metal.update(*(hosts for name, hosts in members.items() if _is_metal(catalog, name)))
    return set().union(*members.values()) - metal


def _patches(
    catalog: Catalog, desired: Cloud, hosts: Sequence[str], objects: Mapping[str, Hypervisor]
) -> Iterator[Patch]:
    nodes, joined = nodes_by_host(desired), dict[str, list[Aggregate]]()
    for _, aggregate in sorted(desired.aggregates.items()):
        for host in aggregate.hosts:
            joined.setdefault(host, []).append(aggregate)
    listed = {name for name, each in catalog.aggregates.items() if each.hosts is not None}
    for host in hosts:
        if not _OBJECT_NAME.fullmatch(host):
            raise RefusedError(f"no Hypervisor object can be named {host}", "use the name of the Kubernetes Node")
        before = objects[host]
        # What the catalog does not own stays as the spec has it. The status may be behind, or be onboarding's.
        names = {each.name for each in joined.get(host, ()) if each.name in listed} | (
            before.wanted_aggregates - listed
        )
        own = [desired.aggregates.get(name, Aggregate(name)) for name in sorted(names)]
        traits = (nodes[host][0].root.traits & desired.owned_traits) | (before.wanted_traits - desired.owned_traits)
        pinned = tenants_of(each for each in own if each.name in catalog.aggregates)
        classes = _classes_listing(catalog, host)
        said_open = bool(classes) and all(each.said_open_to_projects for each in classes)
        # An empty list opens the host to all, so a line that is merely missing must not empty it.
        projects = tenants_of(own) if pinned or said_open else before.allowed_projects
        # Sorted, as the operator compares this list with Placement's in order.
        yield Patch(host, own, sorted(trait for trait in traits if trait.startswith("CUSTOM_")), sorted(projects))


def _classes_listing(catalog: Catalog, host: str) -> list[NodeClass]:
    return [each for each in catalog.node_classes.values() if host in (catalog.aggregates[each.aggregate].hosts or ())]


def _openings(
    catalog: Catalog, patches: Sequence[Patch], objects: Mapping[str, Hypervisor], existing: Cloud
) -> list[str]:
    """The reserved hosts that would leave what reserves them, with no other class to say where they now belong."""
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
            if not is_intended and (how := _how_reserved(catalog, name, existing, patch)):
                what = f"the class {node_class}" if node_class else f"the aggregate {name}"
                hosts.setdefault(f"{what}, which is {how}", []).append(patch.host)
    return [f"{listing(names)} would leave {what}" for what, names in hosts.items()]


def _how_reserved(catalog: Catalog, aggregate: str, existing: Cloud, patch: Patch) -> str | None:
    """The cloud's metadata counts too, as the line that reserved the host may have been lost along with its name."""
    declared, live = catalog.aggregates[aggregate], existing.aggregates.get(aggregate, Aggregate(aggregate))
    if declared.node_class and catalog.node_classes[declared.node_class].exclusive:
        return "exclusive"
    if is_isolated(live):
        return "isolated"
    if (declared.projects or tenants_of([live])) and not tenants_of(patch.aggregates):
        return "pinned to projects"
    return None


def _about(names: Sequence[str] | set[str], message: str) -> list[str]:
    return [message.format(listing(names))] if names else []


def _doubts(catalog: Catalog, patches: Sequence[Patch], existing: Cloud) -> Iterator[str]:
    used = {aggregate.name for patch in patches for aggregate in patch.aggregates}
    managed = [name for name, each in catalog.aggregates.items() if each.manage_hosts and name in used]
    yield from _about(managed, "apply would also set the members of {}: write `manage_hosts: false` there")
    unseen, blocks = used - existing.aggregates.keys(), "one missing aggregate blocks a host's whole update"
    yield from _about(unseen & catalog.aggregates.keys(), f"run `flavorctl apply` first, to create {{}}: {blocks}")
    yield from _about(unseen - catalog.aggregates.keys(), f"make sure that Nova has {{}}, or declare it: {blocks}")


def _changes(patches: Sequence[Patch], objects: Mapping[str, Hypervisor]) -> Iterator[str]:
    """What an operator might not expect of the patches, given the objects as they are."""
    hosts: dict[str, list[str]] = {}
    for patch, before in ((patch, objects[patch.host]) for patch in patches):
        names = {each.name for each in patch.aggregates}
        messages = [
            *(f"the spec no longer asks for the aggregate {name}" for name in sorted(before.wanted_aggregates - names)),
            *(f"the trait {trait} is taken off" for trait in sorted(before.wanted_traits.difference(patch.traits))),
        ]
        if patch.projects and not tenants_of(patch.aggregates):
            messages.append(
                "allowedProjects is kept, though the catalog pins no project. `projects: []` on its class empties it"
            )
        if before.allowed_projects and not patch.projects:
            messages.append("allowedProjects is emptied, which admits every project")
        if before.ignored:
            messages.append("lifecycleEnabled is false, so the operator will not act on the patch")
        for message in messages:
            hosts.setdefault(message, []).append(patch.host)
    return (f"{listing(names)}: {message}" for message, names in hosts.items())


def _document(patch: Patch, before: Hypervisor) -> str:
    names = [aggregate.name for aggregate in patch.aggregates]
    if odd := [name for name in names if "," in name or not name.isprintable()]:
        message = f"the operator cannot take the aggregate {listing(odd)}: its annotation is one line, split at commas"
        raise RefusedError(message, "rename the aggregate")
    # The operator adds the Node's zone label to the annotation's names.
    annotations = {"aggregates": [name for name in names if name != before.zone], "custom-traits": patch.traits}
    pairs = [f"{_ANNOTATION}/{key}={','.join(values)}" for key, values in annotations.items()]
    command = shlex.join(["kubectl", "annotate", "node", patch.host, "--overwrite", *pairs])
    spec = {"aggregates": names, "customTraits": patch.traits, "allowedProjects": patch.projects}
    # Every value is quoted: kubectl reads more words and numbers as something else than PyYAML does.
    lists = "".join(f"  {key}: {_quoted(values)}" for key, values in spec.items())
    head = f'apiVersion: {API_VERSION}\nkind: Hypervisor\nmetadata:\n  name: "{patch.host}"\n'
    return f"---\n# {command}\n{head}spec:\n{lists}"


def _quoted(values: list[str]) -> str:
    return yaml.safe_dump(values, default_style='"', default_flow_style=True, width=2**31)
