"""Tell what a key without a namespace does or was meant to do, where it is more than a label."""

import re
from collections.abc import Container

from flavorctl.nova.keys.known import lookup
from flavorctl.nova.standard_names import RESOURCE_CLASS, TRAIT, is_valid_name

_NAMESPACE = re.compile(
    r"(?P<request>resource|trait)s?(?P<group>[0-9]+|(?<!resource)[_-][\w-]{1,63})?"
    r"|accel|aggregate_instance_extra_specs|capabilities|hw|hw_rng|hw_video|os|pci_passthrough|quota|vmware"
)


def specs_in_value(key: str, value: str) -> dict[str, str]:
    """Return the specs that were meant by a key that is only a namespace, as in `resources: CUSTOM_BIG=2`.

    There are none unless the value names keys of that namespace, since `os: linux` is an ordinary label.
    """
    if not (namespace := _NAMESPACE.fullmatch(key.removesuffix(":"))):
        return {}
    # A comma also occurs within a value, as in `cpu_realtime_mask=0,1`.
    for entries in (re.split(r",\s*(?=[A-Za-z])", value), [value]):
        specs = [_spec(namespace, entry.strip()) for entry in entries]
        if all(specs):
            return dict(filter(None, specs))
    return {}


def _spec(namespace: re.Match[str], entry: str) -> tuple[str, str] | None:
    if namespace["request"]:
        name, value = (*re.split(r"\s*[=:]\s*", entry, maxsplit=1), "")[:2]
        is_trait = namespace["request"] == "trait"
        name = name.upper() if value else name  # a lone word in lower case is more likely a label
        if not is_valid_name(name, TRAIT if is_trait else RESOURCE_CLASS):
            return None
        prefix, default = ("trait", "required") if is_trait else ("resources", "1")
        return f"{prefix}{namespace['group'] or ''}:{name}", value or default
    # A key can have colons of its own, as capabilities:cpu_info:arch does.
    separators = list(re.finditer(r"\s*=\s*", entry))[:1] + list(re.finditer(r":\s*", entry))[::-1]
    for separator in separators:
        key = f"{namespace[0]}:{entry[: separator.start()]}"
        if lookup(key) and (value := entry[separator.end() :]):
            return key, value
    return None


def is_capability(key: str) -> bool:
    """Tell whether ComputeCapabilitiesFilter finds a bare key in the state of a host or in an Ironic node's stats."""
    known = lookup(f"capabilities:{key}")
    return known is not None and not known.dead and ":" not in key


def specs_meant_by(key: str, value: str, capabilities: Container[str] = ()) -> dict[str, str]:
    """Return the specs that a bare key stands for, or none for a label. `capabilities` are those that hosts report."""
    if is_capability(key) or key in capabilities:
        return {f"capabilities:{key}": value}
    if value in ("required", "forbidden") and is_valid_name(key, TRAIT):
        return {f"trait:{key}": value}
    if value.isdigit() and is_valid_name(key, RESOURCE_CLASS):
        return {f"resources:{key}": value}
    return specs_in_value(key, value)
