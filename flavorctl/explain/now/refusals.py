"""Say why Nova would not start a move, whatever the destination, and whether that will pass."""

from typing import NamedTuple

from flavorctl.explain.fixes import SuggestedFix
from flavorctl.explain.flavor_differences import SIZES
from flavorctl.model import Flavor, Node, Server
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.requests import MoveKind
from flavorctl.simulate.server_states import why_not_movable
from flavorctl.simulate.simulator import Simulator
from flavorctl.units import format_size

_MOVES_WITH_THE_SAME_FLAVOR: tuple[MoveKind, ...] = ("live", "cold", "evacuate")
_ANOTHER_FLAVOR = SuggestedFix("choose another flavor, or boot a new server in its place")


class RefusalNow(NamedTuple):
    reason: str
    fix: SuggestedFix
    is_lasting: bool


def source_of(sim: Simulator, server: Server) -> Node | None:
    state = sim.hosts.get(server.node or "")
    return state.node if state else None


def refusal_now(sim: Simulator, placement: Placement) -> RefusalNow | None:
    """Return a refusal that the answer for empty hosts does not have."""
    request = placement.request
    refused = None if placement.refused == placement.ever.refused else placement.refused
    if not (request.server and request.how):
        fix = "name a group that `openstack server group list` shows, and enable the filter or weigher of its policy"
        return RefusalNow(refused, SuggestedFix(fix), is_lasting=True) if refused else None
    server, how = request.server, request.how
    if reason := why_not_movable(server, how, source_of(sim, server)):
        if server.status == "ERROR" and not server.host:
            fix = "there is nothing to move, so boot a new server in its place: --server alone says why it has no host"
            return RefusalNow(reason, SuggestedFix(fix), is_lasting=True)
        fix = "ask again once that has changed; --server alone shows where its request could go now"
        return RefusalNow(reason, _other_kind_of_move(sim, server, how) or SuggestedFix(fix), is_lasting=False)
    if how == "resize" and (reason := _unfit_flavor(server, request.boot.flavor)):
        return RefusalNow(reason, _ANOTHER_FLAVOR, is_lasting=True)
    if not refused:
        return None
    if refused == sim.overfull_source_refusal(server):
        fix = "raise the host's allocation ratio until the move has ended, or wait for servers there to be deleted"
        return RefusalNow(refused, SuggestedFix(fix), is_lasting=False)
    if how == "resize":
        return RefusalNow(refused, _ANOTHER_FLAVOR, is_lasting=True)
    fix = "remove that cause if you can, or boot a new server in its place"
    return RefusalNow(refused, _other_kind_of_move(sim, server, how) or SuggestedFix(fix), is_lasting=True)


def _unfit_flavor(server: Server, flavor: Flavor) -> str | None:
    """API.resize compares the flavors' ids, and no API shows that of a server's. Only a new flavor has new sizes."""
    own = server.flavor
    if flavor.name == own.name and all(getattr(flavor, size) == getattr(own, size) for size in SIZES):
        return f"a resize must change the flavor, and it has {own.name} already, unless that was created anew since"
    if flavor.ephemeral < own.ephemeral:  # LibvirtDriver.migrate_disk_and_power_off
        return f"a resize cannot shrink its ephemeral disk of {format_size(own.ephemeral, 'GiB')}"
    return None


def _other_kind_of_move(sim: Simulator, server: Server, how: MoveKind) -> SuggestedFix | None:
    """Suggest a kind of move that Nova would start. An evacuation counts only if the server's host is down."""
    source = source_of(sim, server)
    for other in _MOVES_WITH_THE_SAME_FLAVOR if how != "resize" else ():
        if why_not_movable(server, other, source) or (other == "evacuate" and source and source.up):
            continue
        placement = sim.place(sim.request_to_move(server, other))
        if not placement.refused:
            text = f"Nova would start another kind of move: see --move {other}"
            return SuggestedFix(text, placement.hosts, bool(placement.hosts))
    return None
