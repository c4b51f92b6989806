"""Say in one line why the simulator finds no node for a request."""

from collections.abc import Iterable, Sequence

from flavorctl.hostlist import host_list
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.phrases import count
from flavorctl.simulate.placement import Placement
from flavorctl.simulate.simulator import Simulator

_MOST_REASONS = 3


def why_no_host(sim: Simulator, placement: Placement) -> str:
    """Call this before the next change to the simulator."""
    if placement.refused:
        return f"Nova refuses the request: {placement.refused}"
    if placement.ever.possible_hosts:
        now = [rejection for stage in placement.stages() for rejection in stage.rejections]
        if all(rejection.kind == "down" for rejection in now):  # What matters is then why no other host suits it.
            now = [*sim.explain_on_empty_hosts(placement.request).rejections, *now]
        return f"no host takes it now ({_summary(now)})"
    rejections = sim.explain_on_empty_hosts(placement.request).rejections
    if not rejections:
        return "there are no hosts"
    return f"no host would take it even if empty ({_summary(rejections)})"


def _summary(rejections: Iterable[Rejection]) -> str:
    """Name the last stages' reasons first, as they concern the hosts that came closest."""
    last_first: Sequence[Rejection] = list(rejections)[::-1]
    parts = [rejection_in_brief(rejection) for rejection in last_first[:_MOST_REASONS]]
    if others := len(last_first) - len(parts):
        parts.append(count(others, "more reason"))
    return "; ".join(parts)


def rejection_in_brief(rejection: Rejection) -> str:
    if rejection.is_bad_query:
        return rejection.message
    hosts = rejection.hosts
    return f"{host_list(hosts) if len(hosts) <= 3 else count(len(hosts), 'host')}: {rejection.message}"
