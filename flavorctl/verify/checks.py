"""Decide which boots would prove a catalog's promises, and which of them can be made."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.pinning import ISOLATION
from flavorctl.errors import InputError
from flavorctl.explain.promises import NodeConstraints, Promises, differences, past_access_list
from flavorctl.model import Flavor, Node
from flavorctl.nova.request import BootRequest, ResourceRequest, resource_request
from flavorctl.nova.resizing import may_use, takes_a_machine
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.plan.assumptions import possible_hosts
from flavorctl.simulate.room_for_one import has_room, plain, uses_unseen_hardware
from flavorctl.spelling import did_you_mean, nearest
from flavorctl.units import format_size
from flavorctl.verify.values import Attempt, BootSettings, Check

_APPLY = "see the difference with `flavorctl plan`, and apply the catalog"
_BARE_METAL = ("bare metal is left out, as a boot takes a whole machine", "add --bare-metal")
_MOST_NODES = 5
"""Of the nodes with room, so many are looked at again after "No valid host"."""


def chosen_flavors(catalog: Catalog, patterns: Sequence[str]) -> list[str]:
    """The catalog's flavors that have one of the names or match one of the globs; with none, all."""
    chosen = set() if patterns else set(catalog.flavors)
    for pattern in patterns:
        found = [pattern] if pattern in catalog.flavors else fnmatch.filter(catalog.flavors, pattern)
        if not found:
            near = nearest(pattern, catalog.flavors)
            cure = did_you_mean(near, f"it has {listing(catalog.flavors) or 'none'}")
            raise InputError(f"the catalog has no flavor {pattern}", cure)
        chosen.update(found)
    return [name for name in catalog.flavors if name in chosen]


def plan_checks(
    promises: Promises, names: Sequence[str], settings: BootSettings, quota: Mapping[str, int]
) -> list[Check]:
    """For each flavor its own boot, then the boots that must be refused. `quota` is what the project has left."""
    planner = _Planner(promises, settings, quota)
    return [check for name in names for check in planner.checks(name)]


def caveats(promises: Promises, checks: Sequence[Check], settings: BootSettings) -> Iterator[str]:
    """What these boots do not prove."""
    booted = [promises.cloud.flavors[check.flavor] for check in checks if check.kind == "lands" and check.attempt]
    private = [flavor.name for flavor in booted if not flavor.public]
    if private and settings.as_project:
        project = promises.directory.label(settings.project)
        yield f"an admin bypasses access lists, so {project}'s access to {listing(private)} was read from Nova's list"
    elif private:
        yield f"an admin bypasses access lists: that a project can boot {listing(private)} takes --project to show"
    if not settings.volume_size and (diskless := [flavor.name for flavor in booted if not flavor.disk]):
        yield f"only an admin can boot {listing(diskless)} from an image: with disk 0, members need a volume"
    if unproven := _isolation_unproven(promises, checks):
        yield (
            f"no boot shows that {ISOLATION} is on: the flavors that were aimed at {listing(unproven)} stay off"
            " by their own specs"
        )


def isolation_checks(
    promises: Promises, checks: Sequence[Check], settings: BootSettings, quota: Mapping[str, int]
) -> list[Check]:
    """The catalog's flavors stay off an isolated class by their own specs, so they cannot show that isolation is on.

    For each class that `checks` leave in doubt, the cloud's smallest other flavor that depends on it is aimed there.
    """
    planner, found = _Planner(promises, settings, quota), list[Check]()
    others = (flavor for name, flavor in promises.cloud.flavors.items() if name not in promises.catalog.flavors)
    in_doubt = _isolation_unproven(promises, checks)
    for flavor in sorted(others, key=lambda flavor: (flavor.ram, flavor.vcpus, flavor.name)):
        if not in_doubt:
            break
        if refusals := [c for c in planner.refusals_of_another(flavor) if in_doubt & _isolation_tested(promises, c)]:
            in_doubt = in_doubt.difference(*(_isolation_tested(promises, check) for check in refusals))
            own = Check(flavor.name, "lands", "any host")
            found += [own.ended("skipped", "it is not in the catalog, and only tests the isolation"), *refusals]
    return found


def _isolated_classes_aimed_at(promises: Promises, check: Check) -> set[str]:
    if check.kind != "refused" or not check.attempt:
        return set()
    classes = promises.standing[check.attempt.nodes[0].root.name].classes
    return {name for name in classes if promises.catalog.node_classes[name].isolated}


def _isolation_tested(promises: Promises, check: Check) -> set[str]:
    """The classes that only their isolation keeps this boot out of."""
    classes = _isolated_classes_aimed_at(promises, check)
    return (
        classes if classes and check.attempt and promises.without_isolation.place(check.attempt.boot).hosts else set()
    )


def _isolation_unproven(promises: Promises, checks: Sequence[Check]) -> set[str]:
    aimed_at = {name for check in checks for name in _isolated_classes_aimed_at(promises, check)}
    return aimed_at.difference(*(_isolation_tested(promises, check) for check in checks))


class _Planner:
    def __init__(self, promises: Promises, settings: BootSettings, quota: Mapping[str, int]) -> None:
        self.promises, self.settings, self.quota = promises, settings, quota
        self.classes = promises.catalog.node_classes
        self.closed = {standing: promises.project_breach(settings.project, standing) for standing in promises.groups}
        self.working = {
            standing: {node.root.name: node for node in nodes if node.in_service}
            for standing, nodes in promises.groups.items()
        }
        self.targets = {
            standing: {
                name: node for name, node in nodes.items() if settings.bare_metal or not self._unit(standing, node)
            }
            for standing, nodes in self.working.items()
        }
        self._reachable: dict[tuple[NodeConstraints, frozenset[str]], list[Node]] = {}

    def checks(self, name: str) -> Iterator[Check]:
        own = self.promises.classes_of(self.promises.catalog.flavors[name].flavor)
        check = Check(name, "lands", f"class {' or '.join(own)}" if own else "a host that is not exclusive")
        if obstacle := self._drift(check) or self._unbootable(check, own):
            yield obstacle
            return
        attempt = self._attempt(self.promises.cloud.flavors[name])
        if obstacle := self._over_quota(check, attempt):
            yield obstacle
            return
        of_class = [each for each in self.promises.groups if not self.promises.class_breach(own, each)]
        allowed = [each for each in of_class if not self.closed[each]]
        if of_class and not allowed and (breach := self.closed[of_class[0]]):
            yield check.ended("skipped", breach.why, "verify it as a project that may land there, with --project")
        else:
            yield self._own_boot(check, attempt, allowed)
        reached = self.promises.scheduler.place(attempt.boot).nodes
        for standing in (each for each in self.promises.groups if each not in allowed):
            yield self._refusal(
                name, replace(attempt, aim_optional=standing in of_class and not allowed), standing, reached
            )

    def refusals_of_another(self, flavor: Flavor) -> Iterator[Check]:
        """For a flavor that the catalog does not name: a boot at each class that it must not reach."""
        check, own, attempt = Check(flavor.name, "lands", ""), self.promises.classes_of(flavor), self._attempt(flavor)
        if not (self._unbootable(check, own) or self._over_quota(check, attempt)):
            reached = self.promises.scheduler.place(attempt.boot).nodes
            for standing in (each for each in self.promises.groups if self.promises.class_breach(own, each)):
                yield self._refusal(flavor.name, attempt, standing, reached)

    def _attempt(self, flavor: Flavor) -> Attempt:
        boot = BootRequest(flavor, self.settings.project, image_properties=self.settings.image.properties)
        boot = past_access_list(replace(boot, volume_backed=bool(self.settings.volume_size)))
        request = resource_request(boot, self.promises.catalog.scheduler)
        return Attempt(boot, self._quota_taken(flavor, request), (), request)

    def _drift(self, check: Check) -> Check | None:
        """A boot of a flavor that is not the catalog's would test the wrong thing."""
        live, wanted = self.promises.cloud.flavors.get(check.flavor), self.promises.desired.flavors.get(check.flavor)
        if live is None or wanted is None:
            return check.ended("failed", "the cloud has no such flavor", _APPLY)
        found = [f"{key} is {has}, not {should}" for key, has, should in differences(live, wanted)]
        project = self.settings.project
        if live.public != wanted.public:
            found.append("it is public, not private" if live.public else "it is private, not public")
        elif self.settings.as_project and may_use(live, project) != may_use(wanted, project):
            has = "has access that the catalog does not give" if may_use(live, project) else "is not on its access list"
            found.append(f"project {self.promises.directory.label(project)} {has}")
        if not found:
            return None
        return check.ended("failed", f"the cloud's flavor differs from the catalog's: {listing(found, 3)}", _APPLY)

    def _unbootable(self, check: Check, own: Sequence[str]) -> Check | None:
        flavor, settings, image = self.promises.cloud.flavors[check.flavor], self.settings, self.settings.image
        if (declared := self.promises.catalog.flavors.get(check.flavor)) and declared.retired:
            return check.ended("skipped", "it is retired")
        if settings.as_project and not may_use(flavor, settings.project):
            return check.ended("skipped", f"project {self.promises.directory.label(settings.project)} has no access")
        if not settings.bare_metal and (self._machine(own) or takes_a_machine(flavor)):
            return check.ended("skipped", *_BARE_METAL)
        if settings.as_project and not flavor.disk and not settings.volume_size:
            return check.ended(
                "skipped", "with disk 0, members can boot it only from a volume", "add --boot-from-volume"
            )
        if flavor.ram < image.min_ram or (0 < flavor.disk < image.min_disk and not settings.volume_size):
            needs = f"{format_size(image.min_ram, 'MiB')} of RAM" if flavor.ram < image.min_ram else ""
            needs = needs or f"{format_size(image.min_disk, 'GiB')} of disk"
            return check.ended("skipped", f"the image {image.name} needs {needs}", "name a smaller image")
        return None

    def _machine(self, classes: Sequence[str]) -> str | None:
        return next(filter(None, (self.classes[name].resource_class for name in classes)), None)

    def _quota_taken(self, flavor: Flavor, request: ResourceRequest) -> dict[str, int]:
        """Unified limits count what is asked of Placement, and Nova's own driver the flavor's sizes."""
        if self.promises.catalog.quota_driver == "nova":
            return {"instances": 1, "cores": flavor.vcpus, "ram": flavor.ram}
        asked = request.resources
        return {"instances": 1, "cores": asked.get("VCPU", 0), "ram": asked.get("MEMORY_MB", 0)}

    def _over_quota(self, check: Check, attempt: Attempt) -> Check | None:
        for name, needed in attempt.quota.items():
            if needed > (left := self.quota.get(name, needed)):
                amounts = [format_size(n, "MiB") if name == "ram" else str(n) for n in (needed, left)]
                project = self.promises.directory.label(self.settings.project)
                reason = f"over the {name} quota of project {project}: it needs {amounts[0]}, with {amounts[1]} left"
                return check.prevented_by(reason, "raise the quota, or name another project with --project")
        return None

    def _own_boot(self, check: Check, attempt: Attempt, allowed: Sequence[NodeConstraints]) -> Check:
        """Where the model finds no host even in an empty cloud, the boot is made all the same, to fail."""
        boot = replace(attempt.boot, hints=self.settings.hints)
        outcome = self.promises.scheduler.place(boot)
        unsure = (n for each in allowed if outcome.undecided for n in self.working[each].values())
        fit = [node for each in allowed for node in self._among(each, outcome.nodes)]
        fit += (node for node in unsure if node.host in outcome.undecided)
        if not fit and self._has_a_host_out_of_service(boot, allowed):
            return check.prevented_by("every host that could take it is disabled or down")
        fit = self._uncontended_first(boot.flavor, fit)
        roomy = tuple(islice((node for node in fit if has_room(node, attempt.room)), _MOST_NODES))
        if fit and not roomy:
            return check.prevented_by("no room: every host that could take it is full")
        contended = bool(roomy) and self._is_contended(boot.flavor, roomy[0])
        return replace(check, attempt=replace(attempt, boot=boot, nodes=roomy, contended=contended))

    @cached_property
    def _with_all_hosts_in_service(self) -> Scheduler:
        cloud = self.promises.cloud
        revived = replace(cloud, nodes=tuple(node.revived() for node in cloud.nodes))
        return Scheduler(revived, self.promises.catalog.scheduler)

    def _has_a_host_out_of_service(self, boot: BootRequest, allowed: Sequence[NodeConstraints]) -> bool:
        idle = {node.host for each in allowed for node in self.promises.groups[each] if not node.in_service}
        return bool(idle and idle & possible_hosts(self._with_all_hosts_in_service.place(boot)))

    @cached_property
    def _unseen_hardware_in_use(self) -> dict[str | None, set[str]]:
        """By the node's name."""
        in_use: dict[str | None, set[str]] = {}
        for server in self.promises.cloud.servers or ():
            in_use.setdefault(server.node, set()).update(uses_unseen_hardware(server.flavor))
        return in_use

    def _is_contended(self, flavor: Flavor, node: Node) -> bool:
        in_use = self._unseen_hardware_in_use.get(node.root.name)
        return bool(in_use and in_use & uses_unseen_hardware(flavor))

    def _uncontended_first(self, flavor: Flavor, nodes: list[Node]) -> list[Node]:
        return sorted(nodes, key=partial(self._is_contended, flavor)) if uses_unseen_hardware(flavor) else nodes

    def _among(self, standing: NodeConstraints, names: frozenset[str]) -> list[Node]:
        if (standing, names) not in self._reachable:
            self._reachable[standing, names] = [n for name, n in self.working[standing].items() if name in names]
        return self._reachable[standing, names]

    def _refusal(self, name: str, attempt: Attempt, standing: NodeConstraints, reached: frozenset[str]) -> Check:
        """Sent without hints, which could be the very reason for a refusal."""
        pinned = standing.pinned and not standing.classes
        check = Check(
            name, "refused", standing.label if standing.classes else f"{'pinned ' * bool(pinned)}hosts in no class"
        )
        targets, flavor = self.targets[standing], attempt.boot.flavor
        # A host that the model thinks would let the flavor in is the one to try.
        suspects = [node for node in self._among(standing, reached) if node.root.name in targets]
        for node in (*suspects, *self._uncontended_first(flavor, list(targets.values()))):
            unit = self._unit(standing, node)
            if has_room(node, room := plain(attempt.room, node, unit)):
                aimed = replace(attempt, boot=replace(attempt.boot, host=node.host), node_name=unit and node.root.name)
                # Where Placement itself turns the flavor away, it does not matter what else is in use.
                contended = self._is_contended(flavor, node) and has_room(node, attempt.room)
                return replace(check, attempt=replace(aimed, nodes=(node,), room=room, contended=contended))
        return self._without_a_target(check, attempt, standing)

    def _without_a_target(self, check: Check, attempt: Attempt, standing: NodeConstraints) -> Check:
        """The cloud's state is to blame only if the check could be made on hosts that are empty and in service."""
        units = [(node, self._unit(standing, node)) for node in self.promises.groups[standing]]
        eligible = [(node, unit) for node, unit in units if self.settings.bare_metal or not unit]
        if not eligible:
            return check.ended("skipped", *_BARE_METAL)
        large = [n for n, unit in eligible if unit or has_room(n, plain(attempt.room, n), empty=True)]
        if not large:
            return check.ended("skipped", "the flavor is too large for each of its hosts, even an empty one")
        if not any(node.in_service for node in large):
            return check.prevented_by("none of its hosts that could hold the flavor is up and enabled")
        return check.prevented_by("none of its hosts has room for the flavor, so a refusal would prove nothing")

    def _unit(self, standing: NodeConstraints, node: Node) -> str | None:
        """The resource class of a node that is a bare-metal machine."""
        if node.is_ironic:
            return min(node.root.inventories, default="CUSTOM_BAREMETAL")  # with no inventory, it never has room
        return self._machine(standing.classes)
