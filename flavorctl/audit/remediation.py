"""Choose the `openstack` commands that would fix a server's flavor, or shelve it. Nothing here runs them.

No command destroys a disk or a TPM's contents. If only such a command is left, the advice names the obstacle and has
no commands.

Cells are not considered. A move to another cell takes along only the root disk and volumes, but Nova's default policy
(compute:servers:resize:cross_cell) lets nobody make one.
"""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from flavorctl.audit.allowed_nodes import NO_OTHER_HOST
from flavorctl.audit.resize_targets import ResizeTargets, is_replaced, shrinking
from flavorctl.explain.flavor_differences import SIZES
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.nova.resizing import migration_obstacle, needs_its_owner, shelving_obstacle
from flavorctl.simulate.moves.commands import Command, cautions, move_commands
from flavorctl.simulate.server_states import why_not_movable


class Remediation(NamedTuple):
    advice: str
    commands: tuple[Command, ...] = ()

    @property
    def lines(self) -> list[str]:
        return [shlex.join(command) for command in self.commands]


def with_cautions(advice: str, warnings: Iterable[str]) -> str:
    return ". ".join([advice, *(warning[0].upper() + warning[1:] for warning in warnings)])


def flavorctl_command(promises: Promises, name: str, *options: str) -> Command:
    root = str(promises.catalog.root)
    return "flavorctl", name, f"./{root}" if root[0] == "-" else root, *options


def shelve(server: Server, why: str) -> Remediation:
    if obstacle := shelving_obstacle(server):
        return Remediation(f"{why}; {obstacle}. Ask its owner to move to a new server")
    # Shelving parts a server from its host as a cold migration does.
    advice = with_cautions(f"{why}; shelving it frees its host and keeps its root disk", cautions(server, "cold"))
    return Remediation(advice, (("openstack", "server", "shelve", server.id),))


def _resize(server: Server, flavor: Flavor) -> tuple[Command, ...]:
    return move_commands(server, "resize", None, flavor)


def _create_flavor(flavor: Flavor) -> tuple[Command, ...]:
    """The specs get a command of their own, as `flavor create` only logs a refusal of them and still succeeds.

    A resize to the flavor without its specs would then go ahead. At 2.85, Nova takes any spec that it took before.
    """
    sizes = (f"--{size}={getattr(flavor, size)}" for size in SIZES)
    specs = [f"--property={key}={value}" for key, value in sorted(flavor.extra_specs.items())]
    create = ("openstack", "flavor", "create", "--private", f"--id={flavor.id}", *sizes, flavor.name)
    set_specs = ("openstack", "--os-compute-api-version=2.85", "flavor", "set", *specs, str(flavor.id))
    return (create, set_specs) if specs else (create,)


def _alternative_to_a_resize(server: Server) -> str:
    if migration_obstacle(server):
        return "Leave it running, or ask its owner to move to a new server"
    return "Leave it running, or offer its project a flavor that suits it"


class FlavorRemedies:
    """It has a method for each kind of problem with a server's flavor."""

    def __init__(self, promises: Promises, targets: ResizeTargets) -> None:
        self._promises, self._targets = promises, targets
        self._nodes = {node.root.name: node for node in promises.cloud.nodes}

    def apply(self) -> Remediation:
        return Remediation("apply the catalog", (flavorctl_command(self._promises, "apply"),))

    def refresh(self, server: Server) -> Remediation:
        """Give a server its flavor's current sizes and specs."""
        live = self._promises.cloud.flavors[server.flavor.name]
        if obstacle := migration_obstacle(server):
            return Remediation(f"leave it as it is: {obstacle}")
        if obstacle := self._targets.obstacle(server, live):
            advice, commands = self.leave_flavor(server)
            return Remediation(f"it cannot take the flavor as it is now, since {obstacle}; {advice}", commands)
        if self._targets.lacks_another_host(server, live):
            return Remediation(f"it cannot be resized to the flavor as it is now: {NO_OTHER_HOST}")
        back = _resize(server, live)
        if is_replaced(server.flavor, live):
            return self._resizing(server, "resize it to the flavor as it is now", back)
        advice = "resize it to a temporary copy of the flavor and back, as Nova refuses the same one"
        if needs_its_owner(server):
            who = "only the user who booted it can unlock its TPM, so it takes that user, with the admin role"
            return Remediation(f"{who}, to {advice}")
        copy_id = f"resize-{server.id}"
        copy = replace(live, id=copy_id, name=copy_id)
        to_copy = (*_create_flavor(copy), *_resize(server, copy))
        return self._resizing(server, advice, (*to_copy, *back, ("openstack", "flavor", "delete", copy_id)))

    def leave_flavor(self, server: Server) -> Remediation:
        """Resize a server to another flavor. Shelving is no fix here, as the server would keep its flavor."""
        successor = self._targets.successors.of(server)
        if successor is None:
            return self._resize_to_closest(server)
        if successor.waits_for_apply:
            advice = f"apply the catalog, which its successor {successor.name} waits for, and then audit again"
            return Remediation(advice, self.apply().commands)
        if successor.obstacle is None:
            flavor = self._promises.cloud.flavors[successor.name]
            advice = f"resize it to its successor {flavor.name}"
            if loss := shrinking(server, flavor):
                advice += f". Ask its owner first, as {loss}"
            return self._resizing(server, advice, _resize(server, flavor))
        why_not = f"it cannot be resized to its successor {successor.name}: {successor.obstacle}"
        closest = self._targets.closest(server)
        if closest is None or closest.name == successor.name:
            return Remediation(f"{why_not}. {_alternative_to_a_resize(server)}")
        advice, commands = self._resize_to_closest(server)
        return Remediation(f"{why_not}. Instead, {advice}", commands)

    def _resize_to_closest(self, server: Server) -> Remediation:
        if other := self._targets.closest(server):
            advice = f"resize it to {other.name}, the closest flavor that its project may use"
            return self._resizing(server, advice, _resize(server, other))
        no_flavor = f"there is no flavor to resize it to: {self._targets.why_no_other(server)}"
        alternative = _alternative_to_a_resize(server)
        return Remediation(f"{'; '.join(filter(None, (no_flavor, shelving_obstacle(server))))}. {alternative}")

    def after_lost_access(self, server: Server) -> Remediation:
        advice, commands = self.leave_flavor(server)
        return Remediation(f"unless an admin booted it or the project is to get access: {advice}", commands)

    def after_deleted_flavor(self, server: Server) -> Remediation:
        return self.apply() if server.flavor.name in self._promises.catalog.flavors else self.leave_flavor(server)

    def _resizing(self, server: Server, advice: str, commands: tuple[Command, ...]) -> Remediation:
        if why := why_not_movable(server, "resize", self._nodes.get(server.node or "")):
            return Remediation(f"{why}. Once it is ACTIVE or SHUTOFF on a host that is up, audit again, and {advice}")
        return Remediation(with_cautions(advice, cautions(server, "resize")), commands)
