"""Decide which boots would prove a catalog's promises, and which of them can be made."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from flavorctl.access import without_default_zone
from flavorctl.catalog.declared import Catalog
from flavorctl.errors import InputError
from flavorctl.explain.flavor_differences import flavor_differences
from flavorctl.explain.promises import NodeConstraints, Promises, ignoring_access_list
from flavorctl.explain.zones import other_zones_with_hosts, zone_of
from flavorctl.model import Flavor, Node
from flavorctl.nova.guest import RefusalCode, read_guest
from flavorctl.nova.request import BootRequest, ResourceRequest, resource_request
from flavorctl.nova.resizing import is_bare_metal_flavor, may_use
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.spelling import did_you_mean, nearest
from flavorctl.units import format_size
from flavorctl.verify.room import hardware_outside_placement, has_room, room_needed_for_refusal
from flavorctl.verify.values import Attempt, BootSettings, Check

_APPLY_FIX = "see the difference with `flavorctl plan`, and apply the catalog"
_BARE_METAL_SKIPPED = ("bare metal is left out, as a boot takes a whole machine", "add --bare-metal")
_MAX_NODES_TO_RECHECK = 5
"""After "No valid host", the usage of at most this many nodes is read again."""


def chosen_flavors(catalog: Catalog, patterns: Sequence[str]) -> list[str]:
    """The catalog's flavors that have one of the names or match one of the globs. No patterns means all flavors."""
    chosen = set() if patterns else set(catalog.flavors)
    for pattern in patterns:
        found = [pattern] if pattern in catalog.flavors else fnmatch.filter(catalog.flavors, pattern)
        if not found:
            suggestion = catalog.new_names.get(pattern) or nearest(pattern, catalog.flavors)
            fix = did_you_mean(suggestion, f"it has {listing(catalog.flavors) or 'none'}")
            raise InputError(f"the catalog has no flavor {pattern}", fix)
        chosen.update(found)
    return [name for name in catalog.flavors if name in chosen]


def plan_checks(
    promises: Promises, names: Sequence[str], settings: BootSettings, quota: Mapping[str, int]
) -> list[Check]:
    """Plan each flavor's `lands` check, and then its `refused` checks. `quota` is what the project has left."""
    planner = CheckPlanner(promises, settings, quota)
    return [check for name in names for check in planner.checks(name)]


class CheckPlanner:
    """Nodes with the same constraints form a group, and one boot stands for the whole group."""

    def __init__(self, promises: Promises, settings: BootSettings, quota: Mapping[str, int]) -> None:
        self.promises, self.settings, self.quota = promises, settings, quota
        self.project_breaches = {group: promises.project_breach(settings.project, group) for group in promises.groups}
        self.in_service = {
            group: {node.root.name: node for node in nodes if node.in_service}
            for group, nodes in promises.groups.items()
        }
        self.aimable = {
            group: {name: node for name, node in nodes.items() if self._may_aim_at(group, node)}
            for group, nodes in self.in_service.items()
        }
        image = settings.image
        self._image_properties = {**image.properties, "min_ram": str(image.min_ram), "min_disk": str(image.min_disk)}
        self._nodes_among_cache: dict[tuple[NodeConstraints, frozenset[str]], list[Node]] = {}

    def checks(self, name: str) -> Iterator[Check]:
        classes = self.promises.classes_of(self.promises.catalog.flavors[name].flavor)
        check = Check(name, "lands", f"class {' or '.join(classes)}" if classes else "a host that is not exclusive")
        if ended := self._drift_from_catalog(check) or self._unbootable(check, classes):
            yield ended
            return
        attempt = self._attempt(self.promises.cloud.flavors[name])
        if ended := self._over_quota(check, attempt):
            yield ended
            return
        of_class = [each for each in self.promises.groups if not self.promises.class_breach(classes, each)]
        allowed = [each for each in of_class if not self.project_breaches[each]]
        if of_class and not allowed and (breach := self.project_breaches[of_class[0]]):
            yield check.ended("skipped", breach.reason, "verify it as a project that may land there, with --project")
        else:
            yield self._landing_check(check, attempt, allowed)
        reached = self._in_any_zone.place(attempt.boot).nodes
        for group in self.promises.groups:
            if group not in allowed:
                aim_optional = group in of_class and not allowed
                yield self._refusal_check(name, replace(attempt, aim_optional=aim_optional), group, reached)

    def refusals_of_undeclared_flavor(self, flavor: Flavor) -> Iterator[Check]:
        """Plan a boot at each class that a flavor from outside the catalog must not reach."""
        check = Check(flavor.name, "lands", "")
        classes, attempt = self.promises.classes_of(flavor), self._attempt(flavor)
        if not (self._unbootable(check, classes) or self._over_quota(check, attempt)):
            reached = self._in_any_zone.place(attempt.boot).nodes
            for group in (each for each in self.promises.groups if self.promises.class_breach(classes, each)):
                yield self._refusal_check(flavor.name, attempt, group, reached)

    def _attempt(self, flavor: Flavor) -> Attempt:
        boot = BootRequest(flavor, self.settings.project, image_properties=self._image_properties)
        boot = ignoring_access_list(replace(boot, volume_backed=bool(self.settings.volume_size)))
        request = resource_request(boot, self.promises.catalog.scheduler)
        return Attempt(boot, self._quota_taken(flavor, request), (), request)

    def _drift_from_catalog(self, check: Check) -> Check | None:
        """Fail the check if the cloud's flavor differs from the catalog's, as a boot would test the wrong thing."""
        live, wanted = self.promises.cloud.flavors.get(check.flavor), self.promises.desired.flavors.get(check.flavor)
        if live is None or wanted is None:
            return check.ended("failed", "the cloud has no such flavor", _APPLY_FIX)
        found = [f"{key} is {has}, not {should}" for key, has, should in flavor_differences(live, wanted)]
        project = self.settings.project
        if live.public != wanted.public:
            found.append("it is public, not private" if live.public else "it is private, not public")
        elif self.settings.as_project and may_use(live, project) != may_use(wanted, project):
            has = "has access that the catalog does not give" if may_use(live, project) else "is not on its access list"
            found.append(f"project {self.promises.directory.label(project)} {has}")
        if not found:
            return None
        return check.ended("failed", f"the cloud's flavor differs from the catalog's: {listing(found, 3)}", _APPLY_FIX)

    def _unbootable(self, check: Check, classes: Sequence[str]) -> Check | None:
        """Skip the check if the catalog or the options rule its boot out."""
        flavor, settings, image = self.promises.cloud.flavors[check.flavor], self.settings, self.settings.image
        if (declared := self.promises.catalog.flavors.get(check.flavor)) and declared.retired:
            return check.ended("skipped", "it is retired")
        if settings.as_project and not may_use(flavor, settings.project):
            project = self.promises.directory.label(settings.project)
            reason = f"project {project} has no access to this private flavor, in the catalog or in Nova's list"
            return check.ended("skipped", reason, "to boot it, name a project that has access, or leave out --project")
        if not settings.bare_metal and (self._machine_class(classes) or is_bare_metal_flavor(flavor)):
            return check.ended("skipped", *_BARE_METAL_SKIPPED)
        if settings.as_project and not flavor.disk and not settings.volume_size:
            return check.ended(
                "skipped", "with disk 0, members can boot it only from a volume", "add --boot-from-volume"
            )
        nova = self.promises.catalog.scheduler.nova
        for refusal in read_guest(flavor, self._image_properties, nova, bool(settings.volume_size)).refusals:
            if refusal.code in (RefusalCode.RAM_BELOW_IMAGE_MINIMUM, RefusalCode.DISK_BELOW_IMAGE_MINIMUM):
                reason = f"the image {image.name} needs a larger flavor: {refusal.message}"
                return check.ended("skipped", reason, "name a smaller image")
        return None

    def _machine_class(self, classes: Sequence[str]) -> str | None:
        return next(filter(None, (self.promises.catalog.node_classes[name].resource_class for name in classes)), None)

    def _quota_taken(self, flavor: Flavor, request: ResourceRequest) -> dict[str, int]:
        """Unified limits count the resources requested from Placement. Nova's own driver counts the flavor's sizes."""
        if self.promises.catalog.quota_driver == "nova":
            return {"instances": 1, "cores": flavor.vcpus, "ram": flavor.ram}
        resources = request.resources
        return {"instances": 1, "cores": resources.get("VCPU", 0), "ram": resources.get("MEMORY_MB", 0)}

    def _over_quota(self, check: Check, attempt: Attempt) -> Check | None:
        for name, needed in attempt.quota.items():
            if needed > (left := self.quota.get(name, needed)):
                amounts = [format_size(n, "MiB") if name == "ram" else str(n) for n in (needed, left)]
                project = self.promises.directory.label(self.settings.project)
                reason = f"over the {name} quota of project {project}: it needs {amounts[0]}, with {amounts[1]} left"
                return check.prevented_by(reason, "raise the quota, or name another project with --project")
        return None

    def _landing_check(self, check: Check, attempt: Attempt, allowed: Sequence[NodeConstraints]) -> Check:
        """If the model finds no host even in an empty cloud, the server is still booted, so that the check fails."""
        boot = replace(attempt.boot, hints=self.settings.hints)
        if self.promises.catalog.scheduler.default_schedule_zone:
            boot = replace(boot, zone=self._zone_to_land_in(boot, allowed))
        outcome = self.promises.scheduler.place(boot)
        undecided = (n for each in allowed if outcome.undecided for n in self.in_service[each].values())
        candidates = [node for each in allowed for node in self._nodes_among(each, outcome.nodes)]
        candidates += (node for node in undecided if node.host in outcome.undecided)
        if not candidates and self._has_a_host_out_of_service(boot, allowed):
            return check.prevented_by("every host that could take it is disabled or down")
        candidates = self._uncontended_first(boot.flavor, candidates)
        with_room = tuple(islice((node for node in candidates if has_room(node, attempt.room)), _MAX_NODES_TO_RECHECK))
        if candidates and not with_room:
            return check.prevented_by("no room: every host that could take it is full")
        contended = bool(with_room) and self._is_contended(boot.flavor, with_room[0])
        return replace(check, attempt=replace(attempt, boot=boot, nodes=with_room, contended=contended))

    def _zone_to_land_in(self, boot: BootRequest, allowed: Sequence[NodeConstraints]) -> str | None:
        """Name a zone only if `default_schedule_zone` has no host for the flavor. Prefer one that has room."""
        scheduler, room = self.promises.scheduler, resource_request(boot, self.promises.catalog.scheduler)

        def lacks_room(zone: str) -> bool:
            nodes = scheduler.place(replace(boot, zone=zone)).nodes
            return not any(has_room(node, room) for each in allowed for node in self._nodes_among(each, nodes))

        return min(other_zones_with_hosts(scheduler, boot), key=lacks_room, default=None)

    def _zone_to_aim_at(self, node: Node) -> str | None:
        """Name the host's zone, as `default_schedule_zone` would otherwise be the very reason for a refusal."""
        config = self.promises.catalog.scheduler
        if not config.default_schedule_zone:
            return None
        zone = zone_of(self.promises.cloud, node.host) or config.default_availability_zone
        return None if zone == config.default_schedule_zone else zone

    @cached_property
    def _in_any_zone(self) -> Scheduler:
        config = self.promises.catalog.scheduler
        if not config.default_schedule_zone:
            return self.promises.scheduler
        return Scheduler(self.promises.cloud, without_default_zone(config))

    @cached_property
    def _with_all_hosts_in_service(self) -> Scheduler:
        cloud = self.promises.cloud
        revived = replace(cloud, nodes=tuple(node.revived() for node in cloud.nodes))
        return Scheduler(revived, without_default_zone(self.promises.catalog.scheduler))

    def _has_a_host_out_of_service(self, boot: BootRequest, allowed: Sequence[NodeConstraints]) -> bool:
        out_of_service = {node.host for each in allowed for node in self.promises.groups[each] if not node.in_service}
        return bool(out_of_service and out_of_service & self._with_all_hosts_in_service.place(boot).possible_hosts)

    @cached_property
    def _hardware_in_use(self) -> dict[str | None, set[str]]:
        """For each node's name, the kinds of hardware outside Placement that its servers use."""
        in_use: dict[str | None, set[str]] = {}
        for server in self.promises.cloud.servers or ():
            in_use.setdefault(server.node, set()).update(hardware_outside_placement(server.flavor))
        return in_use

    def _is_contended(self, flavor: Flavor, node: Node) -> bool:
        """Whether other servers may hold NUMA cells or PCI devices that the flavor needs on the node."""
        in_use = self._hardware_in_use.get(node.root.name)
        return bool(in_use and in_use & hardware_outside_placement(flavor))

    def _uncontended_first(self, flavor: Flavor, nodes: list[Node]) -> list[Node]:
        return sorted(nodes, key=partial(self._is_contended, flavor)) if hardware_outside_placement(flavor) else nodes

    def _nodes_among(self, group: NodeConstraints, names: frozenset[str]) -> list[Node]:
        if (group, names) not in self._nodes_among_cache:
            nodes = self.in_service[group].items()
            self._nodes_among_cache[group, names] = [node for name, node in nodes if name in names]
        return self._nodes_among_cache[group, names]

    def _refusal_check(self, name: str, attempt: Attempt, group: NodeConstraints, reached: frozenset[str]) -> Check:
        """Aim the boot at one node of the group. `reached` names the nodes that the model would let it onto.

        The boot has no hints, because a hint could be the very reason for a refusal.
        """
        without_class = "reserved hosts in no class" if group.reserved_for else "hosts in no class"
        check = Check(name, "refused", group.label if group.classes else without_class)
        aimable, flavor = self.aimable[group], attempt.boot.flavor
        # A host that the model thinks would let the flavor in is the one to try.
        likely = [node for node in self._nodes_among(group, reached) if node.root.name in aimable]
        for node in (*likely, *self._uncontended_first(flavor, list(aimable.values()))):
            machine_class = self._machine_class_of_node(group, node)
            if has_room(node, room := room_needed_for_refusal(attempt.room, node, machine_class)):
                boot = replace(attempt.boot, host=node.host, zone=self._zone_to_aim_at(node))
                aimed = replace(attempt, boot=boot, node_name=node.root.name if machine_class else None)
                # Where Placement itself turns the flavor away, it does not matter what else is in use.
                contended = self._is_contended(flavor, node) and has_room(node, attempt.room)
                return replace(check, attempt=replace(aimed, nodes=(node,), room=room, contended=contended))
        return self._without_a_target(check, attempt, group)

    def _without_a_target(self, check: Check, attempt: Attempt, group: NodeConstraints) -> Check:
        """The cloud's state is to blame only if the check could be made on hosts that are empty and in service."""
        eligible = [node for node in self.promises.groups[group] if self._may_aim_at(group, node)]
        if not eligible:
            return check.ended("skipped", *_BARE_METAL_SKIPPED)
        large = [
            node
            for node in eligible
            if self._machine_class_of_node(group, node)
            or has_room(node, room_needed_for_refusal(attempt.room, node), empty=True)
        ]
        if not large:
            return check.ended("skipped", "the flavor is too large for each of its hosts, even an empty one")
        if not any(node.in_service for node in large):
            return check.prevented_by("none of its hosts that could hold the flavor is up and enabled")
        return check.prevented_by("none of its hosts has room for the flavor, so a refusal would prove nothing")

    def _may_aim_at(self, group: NodeConstraints, node: Node) -> bool:
        return self.settings.bare_metal or not self._machine_class_of_node(group, node)

    def _machine_class_of_node(self, group: NodeConstraints, node: Node) -> str | None:
        """The resource class of a node that is a bare-metal machine, or None for a hypervisor."""
        if node.is_ironic:
            return min(node.root.inventories, default="CUSTOM_BAREMETAL")  # with no inventory, it never has room
        return self._machine_class(group.classes)
