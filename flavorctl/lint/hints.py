"""Scheduler hints: reading them from the command line, and whether anything will act on them."""

import json
import re
from collections.abc import Mapping, Sequence

from flavorctl.errors import InputError
from flavorctl.findings import Problem
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS, SchedulerConfig
from flavorctl.rules.scheduler_settings import HINT_FILTER_OFF, UNKNOWN_HINT, UNUSED_HINT
from flavorctl.spelling import nearest

HINT_FILTERS: Mapping[str, tuple[str, ...]] = {
    "group": ("ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter"),
    "same_host": ("SameHostFilter",),
    "different_host": ("DifferentHostFilter",),
    "build_near_host_ip": ("SimpleCIDRAffinityFilter",),
    "cidr": ("SimpleCIDRAffinityFilter",),
    "query": ("JsonFilter",),
    "reservation": ("BlazarFilter",),
    "target_cell": (),
    "different_cell": (),
}

_SERVER_LISTS = ("same_host", "different_host")
_SINGLE = ("group", "build_near_host_ip", "cidr", "query", "reservation", "target_cell")
_WRAPPERS = ("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints")
_QUERY_OPERATORS = ("=", "<", ">", "in", "<=", ">=", "not", "or", "and")
_JSON_CURE = """give an object, as in --hints '{"same_host": ["SERVER-ID"]}'"""
_QUERY_CURE = """write it as in --hint 'query=[">=", "$free_ram_mb", 1024]'"""


def parse_hints(pairs: Sequence[str], json_text: str | None) -> dict[str, list[str]]:
    """The hints of `--hints JSON` and each `--hint KEY=VALUE`, as the lists of text that Nova stores."""
    given = _from_json(json_text) if json_text is not None else []
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--hint {pair!r} has no value", "write --hint KEY=VALUE")
        given.append((name, value))
    hints: dict[str, list[str]] = {}
    for name, value in given:
        name = name.strip()
        for item in value.split(",") if name in _SERVER_LISTS else [value]:
            hints.setdefault(name, []).append(_checked(name, item.strip()))
    hints = {name: list(dict.fromkeys(values)) for name, values in hints.items()}
    for name in _SINGLE:
        if len(hints.get(name, ())) > 1:
            raise InputError(f"hint {name} has {len(hints[name])} values, and Nova reads one", "give it once")
    return hints


def request_hints(hints: Mapping[str, Sequence[str]]) -> dict[str, object]:
    """The `os:scheduler_hints` object of a boot request, whose schema takes no list for most hints."""
    return {
        name: values[0] if len(values) == 1 and name not in _SERVER_LISTS else list(values)
        for name, values in hints.items()
    }


def check_hints(hints: Mapping[str, Sequence[str]], config: SchedulerConfig) -> list[Problem]:
    """The hints that will, or may, do nothing."""
    problems = []
    for name in hints:
        if name not in HINT_FILTERS:
            meant = nearest(name, [known for known, filters in HINT_FILTERS.items() if filters])
            message = f"none of Nova's filters reads the hint {name!r}"
            problems.append(Problem(UNKNOWN_HINT, message, meant and f"did you mean {meant}?", name))
        elif not HINT_FILTERS[name]:
            problems.append(Problem(UNUSED_HINT, f"nothing has read the hint {name} since cells v1", key=name))
        elif name == "cidr" and "build_near_host_ip" not in hints:
            message = "the hint cidr does nothing without build_near_host_ip"
            problems.append(Problem(UNUSED_HINT, message, "add --hint build_near_host_ip=ADDRESS", name))
        else:
            problems += _check_filters(name, config)
    return problems


def _check_filters(name: str, config: SchedulerConfig) -> list[Problem]:
    enabled = config.enabled_filters if config.declared else DEFAULT_FILTERS
    off = [needed for needed in HINT_FILTERS[name] if needed not in enabled]
    if not off:
        return []
    needs = f"the hint {name} needs {' and '.join(off)}"
    if config.declared:
        return [Problem(HINT_FILTER_OFF, f"{needs}, which enabled_filters does not list", key=name)]
    message = f"{needs}, which is off by default, and the catalog does not say whether it is on"
    return [Problem(HINT_FILTER_OFF, message, "declare cloud.scheduler.enabled_filters", name)]


def _load(text: str, what: str, cure: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}", cure) from None


def _from_json(text: str) -> list[tuple[str, str]]:
    document = _load(text, "--hints", _JSON_CURE)
    # As copied from a boot request.
    if isinstance(document, dict) and len(document) == 1 and next(iter(document)) in _WRAPPERS:
        (document,) = document.values()
    if not isinstance(document, dict):
        raise InputError("--hints is not a JSON object", _JSON_CURE)
    given = []
    for name, value in document.items():
        items = value if isinstance(value, list) and value else [value]
        # JsonFilter reads only text. A list of one text is how a server shows its query.
        if name == "query" and not (len(items) == 1 and isinstance(items[0], str)):
            items = [json.dumps(value)]
        for item in items:
            if not isinstance(item, str | int | float):
                message = f"hint {name!r} holds {json.dumps(item)[:40]}, on which Nova fails"
                raise InputError(message, "give text, a number or a list of those")
            given.append((name, str(item)))
    return given


def _checked(name: str, value: str) -> str:
    """The value in the form that the filter compares, if the API and the filter can use it."""
    if not name:
        raise InputError("a hint has no name", "write --hint KEY=VALUE")
    if name == "_nova_check_type":
        raise InputError("the hint _nova_check_type is Nova's own mark of a rebuild", "leave it out")
    if not value:
        raise InputError(f"hint {name!r} has an empty value", "give it one, or leave it out")
    if name == "group" or name in _SERVER_LISTS:
        return _uuid(name, value)
    if name == "build_near_host_ip":
        _check_address(value)
    elif name == "cidr" and not (re.fullmatch("/[0-9]{1,3}", value) and int(value[1:]) <= 128):
        raise InputError(
            f"hint cidr is {value!r}, which is no prefix length", "write it with its slash, as in cidr=/24"
        )
    elif name == "query":
        query = _load(value, "hint query", _QUERY_CURE)
        if not isinstance(query, list) or not query or query[0] not in _QUERY_OPERATORS:
            raise InputError(
                f"hint query must be a list that starts with one of {' '.join(_QUERY_OPERATORS)}", _QUERY_CURE
            )
    return value


def _uuid(name: str, value: str) -> str:
    # The API takes capitals and a missing dash, but the filters compare text.
    parts = re.fullmatch("([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})", value.lower())
    if parts is None:
        kind = "server group" if name == "group" else "server"
        message = f"hint {name} takes the id of a {kind}, and {value!r} is not one"
        raise InputError(message, f"find the id with `openstack {kind} list`")
    return "-".join(parts.groups())


def _check_address(value: str) -> None:
    import ipaddress

    try:
        ipaddress.ip_address(value)
    except ValueError:
        message = f"hint build_near_host_ip is {value!r}, which is no IP address"
        raise InputError(message, "give an address alone, and the prefix length as cidr=/24") from None
