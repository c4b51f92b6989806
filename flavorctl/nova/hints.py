"""Read scheduler hints as a user writes them, and put them in the form that Nova's API takes."""

import json
import re
from collections.abc import Mapping, Sequence

from flavorctl.errors import InputError

SERVER_LIST_HINTS = ("same_host", "different_host")
_SINGLE_VALUED = ("group", "build_near_host_ip", "cidr", "query", "reservation", "target_cell")
_WRAPPERS = ("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints")
_QUERY_OPERATORS = ("=", "<", ">", "in", "<=", ">=", "not", "or", "and")
_JSON_FIX = """give an object, as in --hints '{"same_host": ["SERVER-ID"]}'"""
_QUERY_FIX = """write it as in --hint 'query=[">=", "$free_ram_mb", 1024]'"""


def parse_hints(pairs: Sequence[str], json_text: str | None) -> dict[str, list[str]]:
    """Return the hints of `--hints JSON` and of each `--hint KEY=VALUE`, as the lists of text that Nova stores."""
    given = _from_json(json_text) if json_text is not None else []
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--hint {pair!r} has no value", "write --hint KEY=VALUE")
        given.append((name, value))
    hints: dict[str, list[str]] = {}
    for name, value in given:
        name = name.strip()
        for item in value.split(",") if name in SERVER_LIST_HINTS else [value]:
            hints.setdefault(name, []).append(_normalised(name, item.strip()))
    hints = {name: list(dict.fromkeys(values)) for name, values in hints.items()}
    for name in _SINGLE_VALUED:
        if len(hints.get(name, ())) > 1:
            raise InputError(f"hint {name} has {len(hints[name])} values, and Nova reads one", "give it once")
    return hints


def request_hints(hints: Mapping[str, Sequence[str]]) -> dict[str, object]:
    """Return the `os:scheduler_hints` object of a boot request, whose schema takes no list for most hints."""
    return {
        name: values[0] if len(values) == 1 and name not in SERVER_LIST_HINTS else list(values)
        for name, values in hints.items()
    }


def _parse_json(text: str, what: str, fix: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}", fix) from None


def _from_json(text: str) -> list[tuple[str, str]]:
    document = _parse_json(text, "--hints", _JSON_FIX)
    # The object may have been copied from a boot request, with the key that holds it there.
    if isinstance(document, dict) and len(document) == 1 and next(iter(document)) in _WRAPPERS:
        (document,) = document.values()
    if not isinstance(document, dict):
        raise InputError("--hints is not a JSON object", _JSON_FIX)
    given = []
    for name, value in document.items():
        items = value if isinstance(value, list) and value else [value]
        # JsonFilter reads only text. The API shows a server's query as a list that holds one text.
        if name == "query" and not (len(items) == 1 and isinstance(items[0], str)):
            items = [json.dumps(value)]
        for item in items:
            if not isinstance(item, str | int | float):
                message = f"hint {name!r} holds {json.dumps(item)[:40]}, on which Nova fails"
                raise InputError(message, "give text, a number or a list of those")
            given.append((name, str(item)))
    return given


def _normalised(name: str, value: str) -> str:
    """Return the value in the form that the filter compares. Refuse one that the API or the filter cannot use."""
    if not name:
        raise InputError("a hint has no name", "write --hint KEY=VALUE")
    if name == "_nova_check_type":
        raise InputError("the hint _nova_check_type is for Nova's own use in a rebuild", "leave it out")
    if not value:
        raise InputError(f"hint {name!r} has an empty value", "give it one, or leave it out")
    if name == "group" or name in SERVER_LIST_HINTS:
        return _uuid(name, value)
    if name == "build_near_host_ip":
        _check_address(value)
    elif name == "cidr" and not (re.fullmatch("/[0-9]{1,3}", value) and int(value[1:]) <= 128):
        raise InputError(
            f"hint cidr is {value!r}, which is not a prefix length", "write it with its slash, as in cidr=/24"
        )
    elif name == "query":
        query = _parse_json(value, "hint query", _QUERY_FIX)
        if not isinstance(query, list) or not query or query[0] not in _QUERY_OPERATORS:
            raise InputError(
                f"hint query must be a list that starts with one of {' '.join(_QUERY_OPERATORS)}", _QUERY_FIX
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
        message = f"hint build_near_host_ip is {value!r}, which is not an IP address"
        raise InputError(message, "give an address alone, and the prefix length as cidr=/24") from None
