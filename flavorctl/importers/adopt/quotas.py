"""Carry over the quotas that differ from the defaults, and say which could not be carried over."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flavorctl.catalog.desired import LIMIT_NAMES, shown_under_unified_limits
from flavorctl.model import Cloud, Quotas
from flavorctl.nova.releases import UNLIMITED_UNIFIED_LIMITS, Release
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.phrases import count, listing
from flavorctl.units import format_size

_NOVAS_OWN_DEFAULTS = {"cores": 20, "ram": 51200, "instances": 10}
_FIELDS = {name: field for field, name in LIMIT_NAMES.items()}
_MAY_BE_UNIFIED = (
    "quotas are written for Nova's own driver, as nova.conf does not name unified limits, yet they equal Keystone's "
    "limits. If nova-api has its own file with [quota] driver, import again with a second --nova-conf for it"
)


@dataclass(frozen=True, slots=True)
class AdoptedQuotas:
    entries: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """The fields of each entry of `quotas`, by project id."""
    unified: bool = False
    left_behind: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def follows_keystone(quotas: Quotas) -> bool:
    """Whether every quota that Nova has shown is Keystone's limit, as it is under unified limits."""
    shown = {project: own for project, own in quotas.nova.items() if project not in quotas.hidden}
    shown[""] = quotas.defaults  # No project has this id, so it has the registered limits.
    return bool(quotas.registered) and all(
        own.get(name, limit) == limit
        for project, own in shown.items()
        for name, limit in shown_under_unified_limits(quotas, project).items()
    )


def adopt_quotas(cloud: Cloud, conf: NovaConf | None, release: Release) -> AdoptedQuotas:
    """Without nova.conf, the driver is told from whether Nova shows Keystone's limits."""
    quotas = cloud.quotas
    if not (quotas.nova or quotas.registered):
        return AdoptedQuotas()
    if not (conf.quota_driver if conf else follows_keystone(quotas)):
        adopted = _of_nova(cloud)
        return replace(adopted, notes=(*adopted.notes, _MAY_BE_UNIFIED)) if follows_keystone(quotas) else adopted
    if not follows_keystone(quotas):
        why = "quotas: nova.conf names unified limits, but the quotas that Nova shows are not Keystone's limits"
        return AdoptedQuotas(left_behind=(why,))
    guess = (
        "Nova's quotas equal Keystone's limits, so cloud.quota_driver is taken to be unified_limits: correct it if "
        "[quota] driver in nova.conf says otherwise"
    )
    return _of_keystone(cloud, release, () if conf else (guess,))


def _of_nova(cloud: Cloud) -> AdoptedQuotas:
    read = {project: own for project, own in cloud.quotas.nova.items() if project in cloud.projects}
    defaults = cloud.quotas.defaults or {name: _most_common(name, read) for name in LIMIT_NAMES}
    differing = {
        project: {name: own[name] for name in LIMIT_NAMES if own.get(name, defaults[name]) != defaults[name]}
        for project, own in read.items()
    }
    left_behind, notes = [], []
    if unread := [each.name for project, each in cloud.projects.items() if project not in read]:
        left_behind.append(f"the quotas of {count(len(unread), 'project')}, which were not read: {listing(unread)}")
    if cloud.quotas.limits:
        projects = count(len(cloud.quotas.limits), "project")
        left_behind.append(f"Keystone's limits for {projects}, which Nova's own quota driver does not use")
    if not cloud.quotas.defaults:
        taken = ", ".join(f"{name} {limit}" for name, limit in defaults.items())
        notes.append(f"Nova's default quotas are not known, so the most common ones are taken for them: {taken}")
    entries = {project: _entry(limits, {}) for project, limits in differing.items() if limits}
    return AdoptedQuotas(entries, False, tuple(left_behind), tuple(notes))


def _most_common(name: str, quotas: Mapping[str, Mapping[str, int]]) -> int:
    """Nova's own default wins a tie."""
    uses = Counter([_NOVAS_OWN_DEFAULTS[name], *(own[name] for own in quotas.values() if name in own)])
    return uses.most_common(1)[0][0]


def _of_keystone(cloud: Cloud, release: Release, notes: tuple[str, ...]) -> AdoptedQuotas:
    quotas, entries = cloud.quotas, {}
    skipped: dict[str, set[str]] = {}
    for project, each in cloud.projects.items():
        if project in quotas.hidden:
            why = "that Keystone shows only to a user with the admin role on the system"
            skipped.setdefault(why, set()).add(each.name)
            continue
        limits, resources = {}, {}
        for name, limit in sorted(quotas.limits.get(project, {}).items()):
            if limit == quotas.registered.get(name, limit):
                continue
            if name not in _FIELDS and not name.startswith("class:"):
                skipped.setdefault(f"on {name}, which a catalog cannot hold", set()).add(each.name)
            elif limit < 0 and not UNLIMITED_UNIFIED_LIMITS.is_in(release.nova):
                why = f"of -1, which {release.number} may take literally and apply would therefore change"
                skipped.setdefault(why, set()).add(each.name)
            elif name in _FIELDS:
                limits[_FIELDS[name]] = limit
            else:
                resources[name.removeprefix("class:")] = limit
        if limits or resources:
            entries[project] = _entry(limits, resources)
    left_behind = tuple(f"the limits {why}: those of {listing(names)}" for why, names in sorted(skipped.items()))
    return AdoptedQuotas(entries, True, left_behind, notes)


def _entry(limits: Mapping[str, int], resources: Mapping[str, int]) -> dict[str, object]:
    entry: dict[str, object] = {name: limits[name] for name in LIMIT_NAMES if name in limits}
    if limits.get("ram", 0) > 0:
        entry["ram"] = format_size(limits["ram"], "MiB")
    return entry | ({"resources": resources} if resources else {})
