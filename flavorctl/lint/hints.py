"""Check whether anything will act on the scheduler hints of a request."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.findings import Problem
from flavorctl.nova.scheduler.filters.known import FILTERS, filters_reading_hint
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.rules.scheduler_settings import HINT_FILTER_OFF, UNKNOWN_HINT, UNUSED_HINT
from flavorctl.spelling import nearest

_CELLS_V1_HINTS = ("target_cell", "different_cell")


def check_hints(hints: Mapping[str, Sequence[str]], config: SchedulerConfig) -> list[Problem]:
    """Return a problem for each hint that will do nothing, or may do nothing."""
    return [problem for name in hints for problem in _check_hint(name, hints, config)]


def _check_hint(name: str, hints: Mapping[str, Sequence[str]], config: SchedulerConfig) -> Iterator[Problem]:
    readers = [one.name for one in filters_reading_hint(name)]
    if name in _CELLS_V1_HINTS:
        yield Problem(UNUSED_HINT, f"nothing has read the hint {name} since cells v1", key=name)
    elif not readers:
        meant = nearest(name, [hint for one in FILTERS for hint in one.hints])
        message = f"none of Nova's filters reads the hint {name!r}"
        yield Problem(UNKNOWN_HINT, message, meant and f"did you mean {meant}?", name)
    elif name == "cidr" and "build_near_host_ip" not in hints:
        message = "the hint cidr does nothing without build_near_host_ip"
        yield Problem(UNUSED_HINT, message, "add --hint build_near_host_ip=ADDRESS", name)
    elif off := [reader for reader in readers if reader not in config.enabled_filters]:
        needs = f"the hint {name} needs {' and '.join(off)}"
        if config.declared:
            yield Problem(HINT_FILTER_OFF, f"{needs}, which enabled_filters does not list", key=name)
        else:
            message = f"{needs}, which is off by default, and the catalog does not say whether it is on"
            yield Problem(HINT_FILTER_OFF, message, "declare cloud.scheduler.enabled_filters", name)
