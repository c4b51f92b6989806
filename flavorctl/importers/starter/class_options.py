"""Describe the node classes of a first catalog, from answers and flags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flavorctl.errors import InputError
from flavorctl.hostlist import compress_hosts, expand_hosts
from flavorctl.importers.starter.sizes import WORKLOADS
from flavorctl.lint.keys.syntax import check_resource_class
from flavorctl.spelling import did_you_mean, nearest
from flavorctl.units import MAX_SIZE, format_size, parse_size

_USUAL_HOSTS = {"count": "3", "vcpus": "64", "ram": "256GiB", "disk": "2000"}
DEFAULTS: Mapping[str, Mapping[str, str]] = {
    "general": _USUAL_HOSTS,
    "compute": _USUAL_HOSTS | {"ram": "128GiB"},
    "memory": _USUAL_HOSTS | {"count": "2", "ram": "1TiB"},
    "storage": _USUAL_HOSTS | {"count": "2", "disk": "15000"},
    "gpu": _USUAL_HOSTS | {"count": "2", "ram": "512GiB", "disk": "4000", "gpus": "4"},
    "pinned": _USUAL_HOSTS,
}
FIELDS = (
    *("workload", "count", "hosts", "vcpus", "ram", "disk"),
    *("cpu_ratio", "reserved_ram", "gpus", "gpu_units", "gpu_class", "exclusive"),
)
_WORKLOAD_SYNONYMS = {"himem": "memory", "highmem": "memory", "nvme": "storage", "ssd": "storage", "nfv": "pinned"}


@dataclass(frozen=True, slots=True)
class ClassOptions:
    name: str
    hosts: tuple[str, ...]
    """The hosts as a catalog writes them, with ranges."""
    hardware: Mapping[str, Any]
    workload: str
    exclusive: bool = False
    shares_disk: bool = False
    """The disk of its hardware is a pool that other hosts use too."""
    devices_without_alias: frozenset[str] = frozenset()
    """The resource classes of its PCI devices that no flavor can be given, as no alias is known to match them."""


def usual_workload(name: str) -> str:
    """Guess a class's workload from its name."""
    words = (_WORKLOAD_SYNONYMS.get(word, word) for word in re.split("[^a-z]+", name.lower()))
    return next((word for word in words if word in WORKLOADS), "general")


def parse_class_options(text: str) -> ClassOptions:
    """Parse NAME,FIELD=VALUE,... A comma inside brackets belongs to a host range."""
    name, *parts = (part.strip() for part in re.split(r",(?![^\[\]]*\])", text))
    fields: dict[str, str] = {}
    for part in filter(None, parts):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        key = key.replace("-", "_")
        if key not in FIELDS:
            near = nearest(key, FIELDS, 0.6)
            fix = did_you_mean(near, f"use {', '.join(FIELDS)}")
            raise InputError(f"node class {name}: there is no field {key}", fix)
        if key in fields:
            raise InputError(f"node class {name}: {key} is given twice")
        fields[key] = value if equals or key != "exclusive" else "true"
    return make_class_options(name, fields)


def make_class_options(name: str, given: Mapping[str, str]) -> ClassOptions:
    """A field that is not given takes the workload's default."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f"{name!r} cannot name a node class", "use letters, digits, - and _, and commas before fields")
    workload = given.get("workload") or ("gpu" if "gpus" in given else usual_workload(name))
    try:
        if workload not in WORKLOADS:
            raise InputError(f"there is no workload {workload}", f"use one of {', '.join(WORKLOADS)}")
        if workload != "gpu" and any(key.startswith("gpu") for key in given):
            raise InputError(f"the workload {workload} uses no GPU", "write workload=gpu, or leave the GPUs out")
        fields = {**DEFAULTS[workload], **given}
        exclusive = fields.get("exclusive", "false").lower()
        if exclusive not in ("true", "yes", "false", "no"):
            raise InputError(f"exclusive={exclusive} is neither true nor false")
        return ClassOptions(
            name, _hosts(name, fields), _hardware(fields, workload), workload, exclusive in ("true", "yes")
        )
    except InputError as error:
        raise InputError(f"node class {name}: {error.message}", error.fix) from error


def _number(fields: Mapping[str, str], key: str, most: int) -> int:
    text = fields.get(key, "1")
    if not re.fullmatch("[0-9]{1,10}", text) or not 1 <= int(text) <= most:
        raise InputError(f"{key}={text} is not a whole number from 1 to {most:,}")
    return int(text)


def _hosts(name: str, fields: Mapping[str, str]) -> tuple[str, ...]:
    if hosts := [host for pattern in fields.get("hosts", "").split() for host in expand_hosts(pattern)]:
        return tuple(compress_hosts(hosts))
    number = _number(fields, "count", 10_000)
    return tuple(compress_hosts(f"{name}-{n:0{max(2, len(str(number)))}}" for n in range(1, number + 1)))


def _hardware(fields: Mapping[str, str], workload: str) -> dict[str, Any]:
    cpus, ram = _number(fields, "vcpus", 100_000), parse_size(fields["ram"], "MiB")
    if ram < 1024:
        raise InputError(f"ram={fields['ram']} is only {ram} MiB", f"add the unit, as in {ram or 256}GiB")
    hardware: dict[str, Any] = {"vcpus": 0, "dedicated_cpus": cpus} if workload == "pinned" else {"vcpus": cpus}
    hardware |= {"ram": format_size(ram, "MiB"), "disk": parse_size(fields["disk"], "GiB")}
    if workload == "pinned":
        hardware["numa_cells"] = 2 - cpus % 2
    if "cpu_ratio" in fields:
        if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,6})?", fields["cpu_ratio"]) or not float(fields["cpu_ratio"]):
            raise InputError(f"cpu_ratio={fields['cpu_ratio']} is not a ratio such as 4 or 1.5")
        hardware["ratios"] = {"cpu": float(fields["cpu_ratio"])}
    if "reserved_ram" in fields:
        hardware["reserved"] = {"ram": format_size(parse_size(fields["reserved_ram"], "MiB"), "MiB")}
    if workload == "gpu":
        resource_class = fields.get("gpu_class", "VGPU")
        for problem in check_resource_class(resource_class):
            raise InputError(problem.message, problem.suggestion)
        resources = {resource_class: _number(fields, "gpu_units", MAX_SIZE)}
        hardware["devices"] = [{"resources": resources, "count": _number(fields, "gpus", 256)}]
    return hardware
