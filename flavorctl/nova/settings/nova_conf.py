"""Copy the scheduler's options from nova.conf, and nothing else.

The file holds passwords. So no message quotes it, a value must look like a name to be copied, and `$` is filled in
only from options that are copied anyway.
"""

import glob
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flavorctl.errors import InputError
from flavorctl.files import MIB, read_text
from flavorctl.nova.settings.options import MAX_INTEGER, OPTIONS, Option
from flavorctl.nova.settings.pci_aliases import DEVICE_TYPES, NUMA_POLICIES, AliasDefinition, is_live_migratable
from flavorctl.nova.settings.scheduler import NO_DEVICE_TYPE, SchedulerConfig
from flavorctl.nova.settings.weighers import IMAGE_PROPERTY_WEIGHTS

Sections = dict[str, dict[str, list[str]]]

_LIST_ITEM = re.compile(r"[\w .:/@$+-]*")
_PROPERTY_WEIGHT = re.compile(r"(hw|img|os|traits)_\w+ *= *[-+]?[\d.]+([eE][-+]?\d+)?")
# A zone's name can be almost any text. A second line or a comment is not meant as part of it, and may be a secret.
_ONE_LINE = re.compile(r"(?!.*\s[#;])[^\x00-\x1f\x7f]*")
_VARIABLES = {name: option for option in OPTIONS for name in (option.name, f"{option.section}.{option.name}")}
_DEEPEST_SUBSTITUTION = 2
_QUOTA_DRIVERS = {"nova.quota.DbQuotaDriver": None, "nova.quota.UnifiedLimitsDriver": "unified_limits"}
# Nova stopped reading these names before Yoga. They linger in files, whose owners may believe that they still work.
_DROPPED_NAMES = {
    "scheduler_default_filters": "enabled_filters",
    "scheduler_available_filters": "available_filters",
    "scheduler_weight_classes": "weight_classes",
    "scheduler_host_subset_size": "host_subset_size",
}


@dataclass(frozen=True, slots=True)
class NovaConf:
    scheduler: Mapping[str, Any]
    """The scheduler's options, in the form that a catalog's `cloud.scheduler` takes."""
    quota_driver: str | None = None
    notes: tuple[str, ...] = ()
    pci_aliases: Mapping[str, Sequence[AliasDefinition]] = field(default_factory=dict)
    """The definitions of each [pci] alias, by its name. Nova may refuse them: see `alias_refusals`."""


def read_nova_conf(paths: Sequence[Path]) -> NovaConf:
    """Later files win. A file is read as Nova's --config-file, and a folder as its --config-dir."""
    sections = _read_sections([file for path in paths for file in _conf_files(path)])
    if not sections:
        message = f"there is no section in {', '.join(map(str, paths))}"
        raise InputError(message, "give the scheduler's nova.conf, and see whether the command that copied it failed")
    given = {option: texts for option in OPTIONS if (texts := sections.get(option.section, {}).get(option.name))}
    parsed = {option.name: _parse_option(option, given) for option in given}
    scheduler = {name: value for name, value in parsed.items() if value is not None}
    alias_texts = [*sections.get("DEFAULT", {}).get("pci_alias", ()), *sections.get("pci", {}).get("alias", ())]
    aliases: dict[str, list[AliasDefinition]] = {}
    for definition in map(_parse_alias, filter(None, alias_texts)):
        aliases.setdefault(definition["name"].strip(), []).append(definition)
    if aliases:
        scheduler["pci_aliases"] = {name: _alias_for_catalog(definitions) for name, definitions in aliases.items()}
    notes = list(_misplaced_options(sections))
    if "" in alias_texts:
        notes.append("nova.conf has an empty [pci] alias, for which Nova refuses all aliases: remove that line")
    if "enabled_filters" not in scheduler:
        notes.append("nova.conf sets no enabled_filters, so Nova's defaults are assumed: is it the scheduler's file?")
    driver = sections.get("quota", {}).get("driver", [""])[-1]
    if driver and driver not in _QUOTA_DRIVERS:
        notes.append("nova.conf's [quota] driver is neither of the two that enforce a catalog's quotas")
    return NovaConf(scheduler, _QUOTA_DRIVERS.get(driver), tuple(notes), aliases)


def _conf_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Unlike Path.glob, this leaves out hidden files, as oslo.config does.
    if names := sorted(glob.glob("*.conf", root_dir=path)):
        return [path / name for name in names]
    raise InputError(f"found no *.conf file in {path}", "give the folder that the scheduler has as --config-dir")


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


def _parse_option(option: Option, given: Mapping[Option, Sequence[str]]) -> Any:
    try:
        texts = [_substituted(text, given) for text in given[option][0 if option.repeatable else -1 :]]
    except LookupError:
        message = f"{_label(option)} takes its value, with $, from itself or an option that flavorctl does not read"
        raise InputError(message, "write the value out in a copy of the file; $$ is a dollar sign") from None
    if option.repeatable:
        return [value for text in texts if (value := _parse_value(option._replace(type="string"), text))]
    return _parse_value(option, texts[0])


def _substituted(text: str, given: Mapping[Option, Sequence[str]], depth: int = 0) -> str:
    """Fill in `$name` as ConfigOpts._substitute does. Raises LookupError for an option that is not copied."""
    from oslo_config import cfg

    def value_of(match: re.Match[str]) -> str:
        name = match["named"] or match["braced"]
        if name is None:
            return "$"
        option = _VARIABLES[name]
        if depth > _DEEPEST_SUBSTITUTION:
            raise LookupError(name)
        if option in given:
            return _substituted(given[option][-1], given, depth + 1)
        if option.type != "string":
            raise LookupError(name)
        return getattr(SchedulerConfig(), option.name) or ""

    return str(cfg.ConfigOpts.Template.pattern.sub(value_of, text.replace("\\$", "$$")))


def _label(option: Option) -> str:
    return f"nova.conf's [{option.section}] {option.name}"


def _parse_value(option: Option, text: str) -> Any:
    from oslo_config import types

    least = -1e15 if option.minimum is None else option.minimum
    kinds: dict[str, tuple[Callable[[str], Any], str]] = {
        "boolean": (types.Boolean(), "true or false"),
        "integer": (types.Integer(option.minimum, MAX_INTEGER), "a whole number in its range"),
        "number": (types.Float(least, 1e15), "a number in its range"),
        "array": (types.List(), "a list of names"),
        "string": (types.String(), "a name"),
    }
    convert, expected = kinds[option.type]
    try:
        value = convert(text)
    except ValueError:
        value = math.nan
    if option.name == IMAGE_PROPERTY_WEIGHTS and isinstance(value, list):
        return list(filter(_PROPERTY_WEIGHT.fullmatch, value))  # No other entry gives a property a weight in Nova.
    if (
        (isinstance(value, float) and math.isnan(value))
        or (isinstance(value, list) and not all(map(_LIST_ITEM.fullmatch, value)))
        or (isinstance(value, str) and not _ONE_LINE.fullmatch(value))
    ):
        fix = "correct it; a # after the value, or an indented line below it, counts as part of it"
        raise InputError(f"{_label(option)} is not {expected}", fix)
    return [name for name in value if name] if isinstance(value, list) else None if value == "" else value


def _parse_alias(text: str) -> AliasDefinition:
    try:
        alias = json.loads(text)
    except (ValueError, RecursionError):
        alias = None
    if isinstance(alias, dict) and isinstance(name := alias.get("name"), str) and name.strip():
        return alias
    message = "a [pci] alias of nova.conf is not a JSON object with a name"
    raise InputError(message, "correct it, with one object on each alias line: until then Nova refuses all aliases")


def _alias_for_catalog(definitions: Sequence[AliasDefinition]) -> dict[str, str | bool]:
    """A value that is invalid, or that the definitions disagree on, is left out."""
    entry: dict[str, str | bool] = {}
    for name, default, valid in (
        ("device_type", NO_DEVICE_TYPE, (*DEVICE_TYPES, NO_DEVICE_TYPE)),
        ("numa_policy", "legacy", set(NUMA_POLICIES) - {"legacy"}),
    ):
        values = {str(definition.get(name, default)) for definition in definitions}
        if len(values) == 1 and values.issubset(valid):
            entry[name] = values.pop()
    if is_live_migratable(definitions):
        entry["live_migratable"] = True
    return entry


def _misplaced_options(sections: Sections) -> Iterator[str]:
    """Yield a note for each option that Nova ignores because of its section, its case or its old name."""
    groups = {option.name: option.section for option in OPTIONS}
    for section in ("DEFAULT", "scheduler", "filter_scheduler", "workarounds", "pci", "quota"):
        # Other sections have options named `driver` and `alias` too, so these two count only in their own.
        own = {"pci": {"alias": "pci"}, "quota": {"driver": "quota"}}.get(section, groups)
        for name in sections.get(section, ()):
            meant = _DROPPED_NAMES.get(name.lower(), name.lower())
            if meant in own and (section, name) != (own[meant], meant):
                place = f"[{own[meant]}] {meant}"
                yield f"nova.conf's [{section}] {name} was not copied, as Nova does not read it: it reads {place}"
