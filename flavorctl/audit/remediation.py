"""The `openstack` commands that would mend what audit finds. Nothing here runs them.

No command destroys a disk or a TPM's contents. Where only such a command is left, the advice says what stands in
the way, and comes with none.
"""

import shlex
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

from flavorctl.explain.promises import SIZES, Promises, past_access_list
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

    proper: tuple[Node, ...]
    """The nodes among them that the catalog allows."""
    only_proper: bool


def _resize(server: Server, flavor: str) -> tuple[Command, ...]:
    # With `=`, a name that starts with a dash is not taken for an option.
    return ("openstack", "server", "resize", f"--flavor={flavor}", "--wait", server.id), _confirm(server)


def _confirm(server: Server) -> Command:
    return "openstack", "server", "resize", "confirm", server.id


def _create(flavor: Flavor, name: str) -> tuple[Command, ...]:
    """The specs get a command of their own, as `flavor create` only logs a refusal of them and still succeeds.

    A resize to the flavor without its specs would then go ahead. At 2.85, Nova takes any spec that it took before.
    """
    sizes = (f"--{size}={getattr(flavor, size)}" for size in SIZES)
    specs = [f"--property={key}={value}" for key, value in sorted(flavor.extra_specs.items())]
    create = ("openstack", "flavor", "create", "--private", *sizes, "--", name)
    set_specs = ("openstack", "--os-compute-api-version=2.85", "flavor", "set", *specs, "--", name)
    return (create, set_specs) if specs else (create,)


def _needs_its_owner(server: Server) -> bool:
    """crypto.ensure_vtpm_secret asks the key manager as the caller, unless Nova's service user holds the secret."""
    security = security_of(server.flavor)
    return bool(security.tpm_version) and security.tpm_secret_security != "deployment"


def _moving(server: Server, advice: str, commands: tuple[Command, ...], *, by_admin: bool = False) -> Remediation:
    """A resize or cold migration, with what to know before running it. `by_admin` is for what a member may not do."""
    if server.status not in ("ACTIVE", "SHUTOFF"):
        return Remediation(f"Nova moves only a server that is ACTIVE or SHUTOFF. Once it is, audit again, and {advice}")
    if _needs_its_owner(server):
        if by_admin:
            return Remediation(f"{_OWNER_ONLY}, so it takes that user, with the admin role, to {advice}")
        advice += f". Run this with its owner's credentials, as {_OWNER_ONLY}"
    return _leaving_its_host(server, advice, commands)


def _leaving_its_host(server: Server, advice: str, commands: tuple[Command, ...]) -> Remediation:
    """A resize, migration or shelving. No API tells whether a PCI device is a GPU or a disk."""
    if server.flavor.extra_specs.get("pci_passthrough:alias"):
        advice += ". Its PCI devices stay on the old host, so first copy the data off any that is a disk"
    return Remediation(advice, commands)


def _definition(flavor: Flavor) -> Hashable:
    return flavor.name, *(getattr(flavor, size) for size in SIZES), frozenset(flavor.extra_specs.items())


def _devices(flavor: Flavor) -> frozenset[tuple[str, str]]:
    specs = flavor.extra_specs.items()
    return frozenset(spec for spec in specs if spec[0].startswith(("resources", "pci_passthrough:")))


class RemediationPlanner:
    """Remembers what it has worked out, as thousands of servers share a few flavors."""

    def __init__(self, promises: Promises) -> None:
        self._promises = promises
        self._nodes = {node.root.name: node for node in promises.cloud.nodes}
        self._reaches: dict[Hashable, _Destinations] = {}
        self._ranked: dict[Hashable, list[Flavor]] = {}
        self._replacements: dict[Hashable, Flavor | str] = {}
        self._turns: dict[Hashable, Iterator[str] | None] = {}

    def apply(self) -> Remediation:
        return Remediation("apply the catalog", (("flavorctl", "apply", str(self._promises.catalog.root)),))

    def move(self, server: Server) -> Remediation:
        """A migration schedules with the specs that the server booted with, and a resize with the flavor's of today."""
        if obstacle := migration_obstacle(server):
            return self._shelve(server, obstacle)
        live, old = self._promises.cloud.flavors.get(server.flavor.name), self._reach(server, server.flavor)
        migrate = ("server", "migrate", "--wait")
        if old.only_proper:
            return _moving(server, "migrate it", (("openstack", *migrate, server.id), _confirm(server)), by_admin=True)
        if live and _definition(live) != _definition(server.flavor) and self._suits(server, live):
            advice, commands = self.refresh(server)
            return Remediation(f"a migration would schedule with its old specs: {advice}", commands)
        if host := self._next_host(server, old):
            aimed = ("openstack", "--os-compute-api-version=2.56", *migrate, f"--host={host}", server.id)
            advice = "migrate it to a named host, as the scheduler could choose a wrong one again"
            return _moving(server, advice, (aimed, _confirm(server)), by_admin=True)
        if self._is_unapplied:
            return Remediation("apply the catalog first, then audit again", self.apply().commands)
        other = self._replacement(server)
        if isinstance(other, str):
            return self._shelve(server, f"its flavor has no proper host, and there is none to resize it to: {other}")
        advice = f"resize it to {other.name}, the closest flavor that has a proper host, as its own has none"
        return _moving(server, advice, _resize(server, self._reference(other)))

    def refresh(self, server: Server) -> Remediation:
        """Nova refuses a resize to the same flavor unless that was replaced, which only a change of size proves."""
        live = self._promises.cloud.flavors[server.flavor.name]
        if obstacle := migration_obstacle(server):
            return Remediation(f"leave it as it is: {obstacle}")
        if obstacle := self._obstacle(server, live):
            advice, commands = self.leave_flavor(server)
            return Remediation(f"it cannot take the flavor as it is now, since {obstacle}; {advice}", commands)
        back = _resize(server, self._reference(live))
        if any(getattr(live, size) != getattr(server.flavor, size) for size in SIZES):
            return _moving(server, "resize it to the flavor as it is now", back)
        twin = f"resize-{server.id}"
        there = (*_create(live, twin), *_resize(server, twin))
        advice = "resize it to a temporary copy of the flavor and back, as Nova refuses the same one"
        return _moving(server, advice, (*there, *back, ("openstack", "flavor", "delete", twin)), by_admin=True)

    def leave_flavor(self, server: Server) -> Remediation:
        """Shelving would stop the server and leave it on its flavor, so it is never the cure here."""
        other = self._replacement(server)
        if isinstance(other, str):
            reasons = filter(None, (f"there is no flavor to resize it to: {other}", shelving_obstacle(server)))
            way_out = "Leave it running, or ask its owner to move to a new server"
            if not migration_obstacle(server):
                way_out = "Leave it running, or offer its project a flavor that suits it"
            return Remediation(f"{'; '.join(reasons)}. {way_out}")
        advice = f"resize it to {other.name}, the closest flavor that its project may use"
        return _moving(server, advice, _resize(server, self._reference(other)))

    def lost_access(self, server: Server) -> Remediation:
        advice, commands = self.leave_flavor(server)
        return Remediation(f"unless an admin booted it or the project is to get access: {advice}", commands)

    def lost_flavor(self, server: Server) -> Remediation:
        return self.apply() if server.flavor.name in self._promises.catalog.flavors else self.leave_flavor(server)

    def _shelve(self, server: Server, why: str) -> Remediation:
        if obstacle := shelving_obstacle(server):
            return Remediation(f"{why}; {obstacle}. Ask its owner to move to a new server")
        advice = f"{why}; shelving it frees its host and keeps its root disk"
        return _leaving_its_host(server, advice, (("openstack", "server", "shelve", server.id),))

    def _reference(self, flavor: Flavor) -> str:
        """The client tries a word as an id first, so a name that is another flavor's id would find that one."""
        return flavor.id if flavor.id and flavor.name in self._flavor_ids else flavor.name

    @cached_property
    def _flavor_ids(self) -> frozenset[str | None]:
        return frozenset(flavor.id for flavor in self._promises.cloud.flavors.values())

    @cached_property
    def _is_unapplied(self) -> bool:
        changes = diff(self._promises.cloud, self._promises.desired)
        return any(change.kind in ("flavor", "aggregate", "provider") for change in changes)

    def _boot(self, server: Server, flavor: Flavor) -> BootRequest:
        return past_access_list(BootRequest(flavor, server.project, server.zone, volume_backed=server.volume_backed))

    def _reach(self, server: Server, flavor: Flavor) -> _Destinations:
        promises, own = self._promises, self._promises.classes_of(flavor)
        outcome = promises.scheduler.place(self._boot(server, flavor))
        allowed = frozenset(each for each in promises.groups if not promises.breach(own, server.project, each))
        key = (id(outcome), allowed)  # the scheduler keeps its outcomes, and gives the same one for the same answer
        if key not in self._reaches:
            possible = [n for name, n in self._nodes.items() if name in outcome.nodes or n.host in outcome.undecided]
            proper = tuple(node for node in possible if promises.standing[node.root.name] in allowed)
            self._reaches[key] = _Destinations(proper, len(proper) == len(possible) > 0)
        return self._reaches[key]

    def _next_host(self, server: Server, reach: _Destinations) -> str | None:
        """The proper hosts with room take turns, so that many servers are not all sent to one."""
        key = (_definition(server.flavor), server.volume_backed, id(reach))
        if key not in self._turns:
            request = resource_request(self._boot(server, server.flavor), self._promises.catalog.scheduler)
            nodes = [node for node in reach.proper if has_room(node, request)] or reach.proper
            self._turns[key] = cycle([node.host for node in nodes]) if nodes else None
        turns = self._turns[key]
        return next(turns) if turns else None

    def _both_versions(self, flavor: Flavor) -> tuple[Flavor, Flavor]:
        """As the cloud has it and as the catalog wants it, since an apply may come before the command is run."""
        return flavor, self._promises.desired.flavors[flavor.name]

    def _is_usable(self, server: Server, flavor: Flavor) -> bool:
        return all(may_use(version, server.project) for version in self._both_versions(flavor))

    def _obstacle(self, server: Server, flavor: Flavor) -> str | None:
        live, wanted = self._both_versions(flavor)
        return resize_obstacle(server, live) or resize_obstacle(server, wanted)

    def _suits(self, server: Server, flavor: Flavor) -> bool:
        usable = self._is_usable(server, flavor) and not self._obstacle(server, flavor)
        return usable and self._reach(server, flavor).only_proper

    def _replacement(self, server: Server) -> Flavor | str:
        """The closest other flavor that suits the server, or why none does."""
        old = server.flavor
        size = (old.vcpus, old.ram, old.disk, _devices(old))
        if size not in self._ranked:
            self._ranked[size] = self._closest_first(old)
        key = (_definition(old), server.project, server.zone, server.volume_backed)
        if key not in self._replacements:
            others = [flavor for flavor in self._ranked[size] if flavor.name != old.name]
            suitable = next((flavor for flavor in others if self._suits(server, flavor)), None)
            self._replacements[key] = suitable or self._why_none_suits(server, others)
        return self._replacements[key]

    def _why_none_suits(self, server: Server, flavors: list[Flavor]) -> str:
        usable = [flavor for flavor in flavors if self._is_usable(server, flavor)]
        if not all(self._obstacle(server, flavor) for flavor in usable):
            return "the flavors that it could take have no host, or could lead it to a wrong one"
        wanted = (self._promises.desired.flavors[flavor.name] for flavor in usable)
        return why_no_resize(server, usable) or why_no_resize(server, wanted) or "the catalog is about to change them"

    @cached_property
    def _on_offer(self) -> list[tuple[Flavor, frozenset[tuple[str, str]]]]:
        retired = {name for name, declared in self._promises.catalog.flavors.items() if declared.retired}
        return [(f, _devices(f)) for name, f in sorted(self._promises.cloud.flavors.items()) if name not in retired]

    def _closest_first(self, old: Flavor) -> list[Flavor]:
        """Those with the same devices come first, then those that are no smaller, then the nearest in size."""
        devices = _devices(old)

        def distance(offer: tuple[Flavor, frozenset[tuple[str, str]]]) -> tuple[int, ...]:
            new, its_devices = offer
            ram, vcpus, disk = new.ram - old.ram, new.vcpus - old.vcpus, new.disk - old.disk
            return its_devices != devices, ram < 0 or vcpus < 0, abs(ram), abs(vcpus), abs(disk)

        return [flavor for flavor, _ in sorted(self._on_offer, key=distance)]
