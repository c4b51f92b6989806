"""Read the sections that hold settings: cloud, quotas, custom_keys, unmanaged and policy."""

import dataclasses
from typing import Any

from flavorctl.catalog.declared import DeclaredQuota, Policy, Unmanaged
from flavorctl.catalog.document import Item
from flavorctl.catalog.ignores import read_ignores
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.nova.keys.known import CustomKey
from flavorctl.nova.releases import DEFAULT_RELEASE, RELEASES, Release, find_release
from flavorctl.nova.settings.scheduler import SchedulerConfig


def read_release(tree: Item, reader: ValueReader) -> Release:
    item = tree.entries("cloud").get("release")
    release = find_release(item.value) if item else DEFAULT_RELEASE
    if item and not release:
        known = ", ".join(known.number for known in RELEASES)
        reader.invalid(item, f"flavorctl does not know the release {item.value}", f"use one of {known}, or its name")
    return release or DEFAULT_RELEASE


def read_scheduler(tree: Item, release: Release) -> SchedulerConfig:
    given = tree.get("cloud", {}).get("scheduler")
    config_fields = {field.name for field in dataclasses.fields(SchedulerConfig)}
    options: dict[str, Any] = {key: value for key, value in (given or {}).items() if value is not None}
    if isinstance(filters := options.get("enabled_filters"), str):
        options["enabled_filters"] = [name.strip() for name in filters.split(",") if name.strip()]
    if "pci_aliases" in options:
        options |= _read_aliases(options["pci_aliases"])
    known: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in options.items()
        if key in config_fields
    }
    weighers = {
        key: ",".join(value) if isinstance(value, list) else str(value)
        for key, value in options.items()
        if key not in config_fields
    }
    return SchedulerConfig(declared=given is not None, nova=release.nova, weighers=weighers, **known)


def _read_aliases(given: list[str] | dict[str, Any]) -> dict[str, Any]:
    """Return the fields of SchedulerConfig that describe the PCI aliases."""
    if isinstance(given, list):
        return {"pci_aliases": dict.fromkeys(given, "legacy")}
    aliases = {name: alias if isinstance(alias, dict) else {"numa_policy": alias} for name, alias in given.items()}
    return {
        "pci_aliases": {name: alias.get("numa_policy", "legacy") for name, alias in aliases.items()},
        "pci_alias_device_types": {name: one["device_type"] for name, one in aliases.items() if "device_type" in one},
        "live_migratable_aliases": [name for name, alias in aliases.items() if alias.get("live_migratable")],
    }


def read_quotas(tree: Item, reader: ValueReader) -> tuple[DeclaredQuota, ...]:
    quotas: dict[str, DeclaredQuota] = {}
    for item in tree.elements("quotas"):
        if "project" not in item.entries():
            continue  # The check against the schema has reported that.
        limits: dict[str, int] = {name: item.get(name) for name in ("cores", "instances") if name in item.entries()}
        if ram := item.entries().get("ram"):
            limits["ram"] = -1 if ram.value == "-1" else reader.size(ram, "MiB")
        quota = DeclaredQuota(reader.project(item.entries()["project"]), item, limits, item.get("resources", {}))
        if quotas.setdefault(quota.project.label, quota) is not quota:
            reader.duplicate(f"the quota of {quota.project.label}", quotas[quota.project.label].item, item)
    return tuple(quotas.values())


def read_custom_keys(tree: Item, reader: ValueReader) -> tuple[CustomKey, ...]:
    return tuple(
        CustomKey(key, item.texts("values"), reader.pattern(item.entries().get("pattern")), item.get("description", ""))
        for key, item in tree.entries("custom_keys").items()
    )


def read_unmanaged(tree: Item) -> Unmanaged:
    return Unmanaged(**{kind: tuple(patterns) for kind, patterns in tree.get("unmanaged", {}).items()})


def read_policy(tree: Item, reader: ValueReader) -> Policy:
    item = tree.entries().get("policy")
    if item is None:
        return Policy()
    return Policy(
        require_node_class=item.get("require_node_class", False),
        required_specs=item.texts("required_specs"),
        name_pattern=reader.pattern(item.entries().get("name_pattern")),
        scs=item.get("scs", False),
        cortex=item.get("cortex", False),
        ignore=read_ignores([item]),
    )
