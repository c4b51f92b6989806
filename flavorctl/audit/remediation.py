"""Choose the `openstack` commands that would fix what audit finds. Nothing here runs them.

No command destroys a disk or a TPM's contents. If only such a command is left, the advice names the obstacle and has
no commands.
"""

import shlex
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

from flavorctl.catalog.other_services import owning_service
from flavorctl.explain.flavor_differences import SIZES
from flavorctl.explain.promises import NodeConstraints, Promises, ignoring_access_list
from flavorctl.model import Flavor, Node, Server
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.resizing import (
    may_use,
    migration_obstacle,
    resize_obstacle,
    security_of,
    shelving_obstacle,
    why_no_resize,
)
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.plan.diff import diff
from flavorctl.simulate.room_for_one import has_room

Command = tuple[str, ...]

_OWNER_ONLY = "only the user who booted it can unlock its TPM"


class Remediation(NamedTuple):
    advice: str
    commands: tuple[Command, ...] = ()

    @property
    def lines(self) -> list[str]:
        return [shlex.join(command) for command in self.commands]


class _Destinations(NamedTuple):
    """Where the scheduler could put a server."""

    outcome: Outcome
    allowed_groups: frozenset[NodeConstraints]
    """The groups of nodes on which the catalog allows the server."""
    allowed: tuple[Node, ...]
    """The nodes that the scheduler could choose and the catalog allows."""
    all_allowed: bool
    """The scheduler has a node to choose, and the catalog allows each of its choices."""


def _resize(server: Server, flavor: Flavor) -> tuple[Command, ...]:
    """Before 7.0, the client finds another project's private flavor only by its id.

    With `=`, an id that starts with a dash is not taken for an option.
    """
    resize = ("openstack", "server", "resize", f"--flavor={flavor.id or flavor.name}", "--wait", server.id)
    return resize, _confirm(server)


def _confirm(server: Server) -> Command:
    return "openstack", "server", "resize", "confirm", server.id


def _create_flavor(flavor: Flavor) -> tuple[Command, ...]:
    """The specs get a command of their own, as `flavor create` only logs a refusal of them and still succeeds.

    A resize to the flavor without its specs would then go ahead. At 2.85, Nova takes any spec that it took before.
    """
    sizes = (f"--{size}={getattr(flavor, size)}" for size in SIZES)
    specs = [f"--property={key}={value}" for key, value in sorted(flavor.extra_specs.items())]
    create = ("openstack", "flavor", "create", "--private", f"--id={flavor.id}", *sizes, flavor.name)
    set_specs = ("openstack", "--os-compute-api-version=2.85", "flavor", "set", *specs, str(flavor.id))
    return (create, set_specs) if specs else (create,)


def _needs_its_owner(server: Server) -> bool:
    """crypto.ensure_vtpm_secret asks the key manager as the caller, unless Nova's service user holds the secret."""
    security = security_of(server.flavor)
    return bool(security.tpm_version) and security.tpm_secret_security != "deployment"


def _resize_or_migration(
    server: Server, advice: str, commands: tuple[Command, ...], *, by_admin: bool = False
) -> Remediation:
    """Add what to know before a resize or cold migration. `by_admin` says that a member may not run the commands."""
    if server.status not in ("ACTIVE", "SHUTOFF"):
        return Remediation(f"Nova moves only a server that is ACTIVE or SHUTOFF. Once it is, audit again, and {advice}")
    if _needs_its_owner(server):
        if by_admin:
            return Remediation(f"{_OWNER_ONLY}, so it takes that user, with the admin role, to {advice}")
        advice += f". Run this with its owner's credentials, as {_OWNER_ONLY}"
    return _with_pci_warning(server, advice, commands)


def _with_pci_warning(server: Server, advice: str, commands: tuple[Command, ...]) -> Remediation:
    """A server that leaves its host loses its PCI devices, and no API tells whether one is a GPU or a disk."""
    if server.flavor.extra_specs.get("pci_passthrough:alias"):
        advice += ". Its PCI devices stay on the old host, so first copy the data off any that is a disk"
    return Remediation(advice, commands)


def _definition(flavor: Flavor) -> Hashable:
    return flavor.name, *(getattr(flavor, size) for size in SIZES), frozenset(flavor.extra_specs.items())


def _devices(flavor: Flavor) -> frozenset[tuple[str, str]]:
    specs = flavor.extra_specs.items()
    return frozenset(spec for spec in specs if spec[0].startswith(("resources", "pci_passthrough:")))


class RemediationPlanner:
    """It has a method for each kind of fix. It caches its results, as thousands of servers share a few flavors."""

    def __init__(self, promises: Promises) -> None:
        self._promises = promises
        self._nodes = {node.root.name: node for node in promises.cloud.nodes}
        self._known_destinations: dict[tuple[Outcome, frozenset[NodeConstraints]], _Destinations] = {}
        self._flavors_by_closeness: dict[Hashable, list[Flavor]] = {}
        self._replacements: dict[Hashable, Flavor | str] = {}
        self._host_rotations: dict[Hashable, Iterator[str] | None] = {}

    def apply(self) -> Remediation:
        root = str(self._promises.catalog.root)
        return Remediation("apply the catalog", (("flavorctl", "apply", f"./{root}" if root[0] == "-" else root),))

    def move(self, server: Server) -> Remediation:
        """Move a server to a host that the catalog allows.

        A migration schedules with the specs that the server booted with, and a resize with the flavor's current specs.
        """
        if obstacle := migration_obstacle(server):
            return self._shelve(server, obstacle)
        live, old = self._promises.cloud.flavors.get(server.flavor.name), self._destinations(server, server.flavor)
        migrate = ("server", "migrate", "--wait")
        if old.all_allowed:
            return _resize_or_migration(
                server, "migrate it", (("openstack", *migrate, server.id), _confirm(server)), by_admin=True
            )
        if live and _definition(live) != _definition(server.flavor) and self._suits(server, live):
            advice, commands = self.refresh(server)
            return Remediation(f"a migration would schedule with its old specs: {advice}", commands)
        if host := self._next_host(server, old):
            aimed = ("openstack", "--os-compute-api-version=2.56", *migrate, f"--host={host}", server.id)
            advice = "migrate it to a named host, as the scheduler could choose a wrong one again"
            return _resize_or_migration(server, advice, (aimed, _confirm(server)), by_admin=True)
        if self._has_unapplied_changes:
            return Remediation("apply the catalog first, then audit again", self.apply().commands)
        other = self._replacement(server)
        if isinstance(other, str):
            return self._shelve(server, f"its flavor has no allowed host, and there is none to resize it to: {other}")
        advice = f"resize it to {other.name}, the closest flavor that has an allowed host, as its own has none"
        return _resize_or_migration(server, advice, _resize(server, other))

    def refresh(self, server: Server) -> Remediation:
        """Give a server its flavor's current sizes and specs.

        Nova refuses a resize to the same flavor unless that was replaced, which only a change of size proves.
        """
        live = self._promises.cloud.flavors[server.flavor.name]
        if obstacle := migration_obstacle(server):
            return Remediation(f"leave it as it is: {obstacle}")
        if obstacle := self._resize_obstacle(server, live):
            advice, commands = self.leave_flavor(server)
            return Remediation(f"it cannot take the flavor as it is now, since {obstacle}; {advice}", commands)
        back = _resize(server, live)
        if any(getattr(live, size) != getattr(server.flavor, size) for size in SIZES):
            return _resize_or_migration(server, "resize it to the flavor as it is now", back)
        copy_id = f"resize-{server.id}"
        copy = replace(live, id=copy_id, name=copy_id)
        to_copy = (*_create_flavor(copy), *_resize(server, copy))
        advice = "resize it to a temporary copy of the flavor and back, as Nova refuses the same one"
        return _resize_or_migration(
            server, advice, (*to_copy, *back, ("openstack", "flavor", "delete", copy_id)), by_admin=True
        )

    def leave_flavor(self, server: Server) -> Remediation:
        """Resize a server to another flavor. Shelving is no fix here, as the server would keep its flavor."""
        other = self._replacement(server)
        if isinstance(other, str):
            reasons = filter(None, (f"there is no flavor to resize it to: {other}", shelving_obstacle(server)))
            alternative = "Leave it running, or ask its owner to move to a new server"
            if not migration_obstacle(server):
                alternative = "Leave it running, or offer its project a flavor that suits it"
            return Remediation(f"{'; '.join(reasons)}. {alternative}")
        advice = f"resize it to {other.name}, the closest flavor that its project may use"
        return _resize_or_migration(server, advice, _resize(server, other))

    def after_lost_access(self, server: Server) -> Remediation:
        advice, commands = self.leave_flavor(server)
        return Remediation(f"unless an admin booted it or the project is to get access: {advice}", commands)

    def after_deleted_flavor(self, server: Server) -> Remediation:
        return self.apply() if server.flavor.name in self._promises.catalog.flavors else self.leave_flavor(server)

    def _shelve(self, server: Server, why: str) -> Remediation:
        if obstacle := shelving_obstacle(server):
            return Remediation(f"{why}; {obstacle}. Ask its owner to move to a new server")
        advice = f"{why}; shelving it frees its host and keeps its root disk"
        return _with_pci_warning(server, advice, (("openstack", "server", "shelve", server.id),))

    @cached_property
    def _has_unapplied_changes(self) -> bool:
        changes = diff(self._promises.cloud, self._promises.desired)
        return any(change.kind in ("flavor", "aggregate", "provider") for change in changes)

    def _boot(self, server: Server, flavor: Flavor) -> BootRequest:
        return ignoring_access_list(
            BootRequest(flavor, server.project, server.zone, volume_backed=server.volume_backed)
        )

    def _destinations(self, server: Server, flavor: Flavor) -> _Destinations:
        promises, classes = self._promises, self._promises.classes_of(flavor)
        outcome = promises.scheduler.place(self._boot(server, flavor))
        groups = frozenset(group for group in promises.groups if not promises.breach(classes, server.project, group))
        if (outcome, groups) not in self._known_destinations:
            possible = [n for name, n in self._nodes.items() if name in outcome.nodes or n.host in outcome.undecided]
            allowed = tuple(node for node in possible if promises.constraints[node.root.name] in groups)
            all_allowed = len(allowed) == len(possible) > 0
            self._known_destinations[outcome, groups] = _Destinations(outcome, groups, allowed, all_allowed)
        return self._known_destinations[outcome, groups]

    def _next_host(self, server: Server, destinations: _Destinations) -> str | None:
        """The allowed hosts with room take turns, so that many servers are not all sent to one."""
        key = (_definition(server.flavor), server.volume_backed, destinations.outcome, destinations.allowed_groups)
        if key not in self._host_rotations:
            request = resource_request(self._boot(server, server.flavor), self._promises.catalog.scheduler)
            nodes = [node for node in destinations.allowed if has_room(node, request)] or destinations.allowed
            self._host_rotations[key] = cycle([node.host for node in nodes]) if nodes else None
        rotation = self._host_rotations[key]
        return next(rotation) if rotation else None

    def _both_versions(self, flavor: Flavor) -> tuple[Flavor, Flavor]:
        """The flavor as the cloud has it and as the catalog wants it, since an apply may precede the command."""
        return flavor, self._promises.desired.flavors[flavor.name]

    def _is_usable(self, server: Server, flavor: Flavor) -> bool:
        return all(may_use(version, server.project) for version in self._both_versions(flavor))

    def _resize_obstacle(self, server: Server, flavor: Flavor) -> str | None:
        live, wanted = self._both_versions(flavor)
        return resize_obstacle(server, live) or resize_obstacle(server, wanted)

    def _suits(self, server: Server, flavor: Flavor) -> bool:
        usable = self._is_usable(server, flavor) and not self._resize_obstacle(server, flavor)
        return usable and self._destinations(server, flavor).all_allowed

    def _replacement(self, server: Server) -> Flavor | str:
        """The closest other flavor that suits the server, or why none does."""
        old = server.flavor
        size = (old.vcpus, old.ram, old.disk, _devices(old))
        if size not in self._flavors_by_closeness:
            self._flavors_by_closeness[size] = self._closest_first(old)
        key = (_definition(old), server.project, server.zone, server.volume_backed)
        if key not in self._replacements:
            others = [flavor for flavor in self._flavors_by_closeness[size] if flavor.name != old.name]
            suitable = next((flavor for flavor in others if self._suits(server, flavor)), None)
            self._replacements[key] = suitable or self._why_none_suits(server, others)
        return self._replacements[key]

    def _why_none_suits(self, server: Server, flavors: list[Flavor]) -> str:
        usable = [flavor for flavor in flavors if self._is_usable(server, flavor)]
        if not all(self._resize_obstacle(server, flavor) for flavor in usable):
            return "the flavors that it could take have no host, or could lead it to a wrong one"
        wanted = (self._promises.desired.flavors[flavor.name] for flavor in usable)
        return why_no_resize(server, usable) or why_no_resize(server, wanted) or "the catalog is about to change them"

    @cached_property
    def _offered_flavors(self) -> list[tuple[Flavor, frozenset[tuple[str, str]]]]:
        retired = {name for name, declared in self._promises.catalog.flavors.items() if declared.retired}
        flavors = sorted(self._promises.cloud.flavors.items())
        # Blazar deletes the servers of a reservation's flavor when the lease ends.
        return [(f, _devices(f)) for name, f in flavors if name not in retired and not owning_service(f)]

    def _closest_first(self, old: Flavor) -> list[Flavor]:
        """Flavors with the same devices come first, then those that are no smaller, then the nearest in size."""
        devices = _devices(old)

        def distance(offer: tuple[Flavor, frozenset[tuple[str, str]]]) -> tuple[int, ...]:
            new, its_devices = offer
            ram, vcpus, disk = new.ram - old.ram, new.vcpus - old.vcpus, new.disk - old.disk
            return its_devices != devices, ram < 0 or vcpus < 0, abs(ram), abs(vcpus), abs(disk)

        return [flavor for flavor, _ in sorted(self._offered_flavors, key=distance)]
