"""Suggest fixes for what only a running cloud shows: full hosts, other servers, and the server that moves."""

import shlex
from dataclasses import replace

from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.explain.fixes import SuggestedFix
from flavorctl.nova.metadata import ZONE_KEY
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import listing
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator

QUOTA_FIX = SuggestedFix("raise the project's quota, or have the project delete or shrink servers")


def fix_now(sim: Simulator, request: Request, rejection: Rejection) -> SuggestedFix:
    """Suggest a fix for a rejection by the simulator, whose hosts would accept the request if that were all."""
    if rejection.kind == "hint":
        return _hint_fix(sim, request, rejection)
    if rejection.kind == "source":
        if request.boot.host:
            return SuggestedFix("name another host, or leave out --host to see which would take it")
        return SuggestedFix("add a second host that suits the server")
    if rejection.kind == "hypervisor" and request.server:
        hosts = sim.place(sim.request_to_move(request.server, "cold")).hosts
        return SuggestedFix("migrate it cold, which restarts it: see --move cold", hosts, bool(hosts))
    if rejection.kind == "limit":
        return SuggestedFix(f"raise {rejection.subject}, or try again when a host is below it")
    if rejection.kind == "down":
        return SuggestedFix("start nova-compute there, or clear its forced-down flag")
    return _room_fix(sim, request)


def _room_fix(sim: Simulator, request: Request) -> SuggestedFix:
    boot, text = request.boot, "make room on one of these hosts, or add hosts"
    if request.how in (None, "resize") and boot.flavor.name in sim.cloud.flavors:
        # Room in another zone, or on hosts that the project may not use, would not help.
        options = ["--room-for", f"{boot.flavor.name}=1", *(("--zone", boot.zone) if boot.zone else ())]
        if boot.project:
            options += ["--project", ProjectDirectory(sim.cloud.projects).label(boot.project)]
        text += f": `flavorctl moves` finds the moves with `{shlex.join(options)}`"
    if request.server or not (boot.zone or sim.config.default_schedule_zone):
        return SuggestedFix(text)
    zones = sorted(filter(None, {aggregate.availability_zone for aggregate in sim.cloud.aggregates.values()}))
    hosts_by_zone = {zone: sim.place(Request(replace(boot, zone=zone))).hosts for zone in zones}
    if with_room := [zone for zone in zones if hosts_by_zone[zone]]:
        hosts = frozenset[str]().union(*hosts_by_zone.values())
        return SuggestedFix(f"name a zone that has room ({listing(with_room)}), or {text}", hosts, hosts_accept=True)
    return SuggestedFix(text)


def _hint_fix(sim: Simulator, request: Request, rejection: Rejection) -> SuggestedFix:
    hint, group = rejection.subject, sim.groups.get(rejection.wanted or "")
    if request.server and group and group.policy == "affinity":
        return SuggestedFix("none: Nova keeps the group's servers on one host, and no server can leave its group")
    if request.server:
        return SuggestedFix(f"the server keeps its hint {hint}, so move the other servers first, or add hosts")
    others = {name: values for name, values in request.boot.hints.items() if name != hint}
    hosts = sim.place(Request(replace(request.boot, hints=others))).hosts
    softer = "use a group with a soft policy, or " if group else ""
    remaining = "" if hosts else ". That alone may not be enough"
    return SuggestedFix(f"{softer}leave out the hint {hint}{remaining}", hosts, bool(hosts))


def fix_for_existing_server(request: Request, rejection: Rejection) -> SuggestedFix | None:
    """A move cannot name another zone or image, so the fixes that would change them do not apply."""
    if rejection.missing_from_placement:
        return None
    if rejection.kind == "zone" or rejection.subject == ZONE_KEY:
        return SuggestedFix(f"the server is bound to the zone {rejection.wanted}: give that zone a suitable host")
    if rejection.kind == "image":
        return SuggestedFix("the server keeps the properties of the image that it booted from: add hosts that suit it")
    if request.how != "resize" and (rejection.key or rejection.field):
        return SuggestedFix(
            f"the server keeps the {rejection.key or rejection.field} that it booted with: give it a host that suits "
            "that, or see --resize-to for another flavor"
        )
    return None
