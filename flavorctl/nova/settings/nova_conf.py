"""Copy the scheduler's options from nova.conf, and nothing else.

The file holds passwords. So no message quotes it, a value must look like a name to be copied, and `$` is filled in
only from options that are copied anyway.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flavorctl.errors import InputError
from flavorctl.files import MIB, read_text
from flavorctl.nova.settings.options import MAX_INTEGER, OPTIONS, Option

Sections = dict[str, dict[str, list[str]]]

_NAME = re.compile(r"[\w .:/@$+-]*")
_QUOTA_DRIVERS = {"nova.quota.DbQuotaDriver": None, "nova.quota.UnifiedLimitsDriver": "unified_limits"}
# Nova stopped reading these names before Yoga. They linger in files, whose owners may believe that they still work.
_DROPPED_NAMES = {
    "scheduler_default_filters": "enabled_filters",
    "scheduler_weight_classes": "weight_classes",
    "scheduler_host_subset_size": "host_subset_size",
}


@dataclass(frozen=True, slots=True)
class NovaConf:
    scheduler: Mapping[str, Any]
    """The scheduler's options, in the form that a catalog's `cloud.scheduler` takes."""
    quota_driver: str | None = None
    notes: tuple[str, ...] = ()


def read_nova_conf(paths: Sequence[Path]) -> NovaConf:
    """Later files win, as with several --config-file arguments to Nova."""
    sections = _read_sections(paths)
    if not sections:
        message = f"there is no section in {', '.join(map(str, paths))}"
        raise InputError(message, "give the scheduler's nova.conf, and see whether the command that copied it failed")
    texts = {option: values[-1] for option in OPTIONS if (values := sections.get(option.section, {}).get(option.name))}
    variables = {name: text for one, text in texts.items() for name in (one.name, f"{one.section}.{one.name}")}
    parsed = {option.name: _parse_value(option, text, variables) for option, text in texts.items()}
    scheduler = {name: value for name, value in parsed.items() if value is not None}
    aliases = [*sections.get("DEFAULT", {}).get("pci_alias", ()), *sections.get("pci", {}).get("alias", ())]
    if policies := dict(_parse_alias(text) for text in aliases if text):
        scheduler["pci_aliases"] = sorted(policies) if set(policies.values()) == {"legacy"} else policies
    notes = list(_misplaced_options(sections))
    if "enabled_filters" not in scheduler:
        notes.append("nova.conf sets no enabled_filters, so Nova's defaults are assumed: is it the scheduler's file?")
    driver = sections.get("quota", {}).get("driver", [""])[-1]
    if driver and driver not in _QUOTA_DRIVERS:
        notes.append("nova.conf's [quota] driver is neither of the two that enforce a catalog's quotas")
    return NovaConf(scheduler, _QUOTA_DRIVERS.get(driver), tuple(notes))


def _read_sections(paths: Sequence[Path]) -> Sections:
    from oslo_config import cfg, iniparser

    merged: Sections = {}
    for path in paths:
        found: Sections = {}
        try:
            # ConfigParser.parse would open the file itself, in the locale's encoding and with no limit.
            iniparser.BaseParser.parse(cfg.ConfigParser(str(path), found), read_text(path, 16 * MIB).splitlines())
        except iniparser.ParseError as error:
            fix = "give the scheduler's nova.conf as Nova reads it, not a template of it"
            raise InputError(f"line {error.lineno} of {path} is not nova.conf syntax: {error.msg}", fix) from None
        for section, values in found.items():
            group = merged.setdefault(section if section == "DEFAULT" else section.lower(), {})
            for name, texts in values.items():
                group.setdefault(name, []).extend(texts)
    return merged


def _parse_value(option: Option, text: str, variables: Mapping[str, str]) -> Any:
    from oslo_config import cfg, types

    label = f"[{option.section}] {option.name}"
    try:
        text = cfg.ConfigOpts.Template(text.replace("\\$", "$$")).substitute(variables)
    except (KeyError, ValueError):
        message = f"nova.conf's {label} takes its value, with $, from an option that flavorctl does not read"
        raise InputError(message, "write the value out in a copy of the file; $$ is a dollar sign") from None
    kinds: dict[str, tuple[Callable[[str], Any], str]] = {
        "boolean": (types.Boolean(), "true or false"),
        "integer": (types.Integer(option.minimum, MAX_INTEGER), "a whole number in its range"),
        "number": (types.Float(-1e15, 1e15), "a number"),
        "array": (types.List(), "a list of names"),
        "string": (types.String(), "a name"),
    }
    convert, expected = kinds[option.type]
    try:
        value = convert(text)
    except ValueError:
        value = math.nan
    texts = value if isinstance(value, list) else [value] if isinstance(value, str) else []
    if (isinstance(value, float) and math.isnan(value)) or not all(map(_NAME.fullmatch, texts)):
        fix = "correct it; a # after the value, or an indented line below it, counts as part of it"
        raise InputError(f"nova.conf's {label} is not {expected}", fix)
    return [name for name in value if name] if isinstance(value, list) else None if value == "" else value


def _parse_alias(text: str) -> tuple[str, str]:
    """Return the name and the NUMA policy of a [pci] alias."""
    try:
        alias = json.loads(text)
    except (ValueError, RecursionError):
        alias = None
    if isinstance(alias, dict) and isinstance(name := alias.get("name"), str) and name.strip():
        policy = alias.get("numa_policy") or "legacy"
        if policy in ("legacy", "required", "preferred", "socket"):
            return name.strip(), policy
    message = "a [pci] alias of nova.conf is not a JSON object with a name and, if any, a known numa_policy"
    raise InputError(message, "correct it: Nova refuses every flavor with a PCI alias until then")


def _misplaced_options(sections: Sections) -> Iterator[str]:
    """Yield a note for each option that Nova ignores because of its section, its case or its old name."""
    groups = {option.name: option.section for option in OPTIONS}
    for section in ("DEFAULT", "scheduler", "filter_scheduler", "pci", "quota"):
        # Other sections have options named `driver` and `alias` too, so these two count only in their own.
        own = {"pci": {"alias": "pci"}, "quota": {"driver": "quota"}}.get(section, groups)
        for name in sections.get(section, ()):
            meant = _DROPPED_NAMES.get(name.lower(), name.lower())
            if meant in own and (section, name) != (own[meant], meant):
                place = f"[{own[meant]}] {meant}"
                yield f"nova.conf's [{section}] {name} was not copied, as Nova does not read it: it reads {place}"
