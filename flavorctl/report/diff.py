"""The wording of a plan's changes, shared by the terminal and Markdown reports."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from flavorctl.hostlist import compress_hosts
from flavorctl.phrases import count, listing
from flavorctl.plan.between_catalogs.values import CatalogDiff
from flavorctl.plan.changes import Change, Difference, FlavorState, differences
from flavorctl.plan.values import EVERY_PROJECT, Effect, Plan
from flavorctl.units import SIZE_UNITS, format_size

SIGNS = {"create": "+", "update": "~", "replace": "!", "delete": "-"}

_UNITS = {**SIZE_UNITS, "class:MEMORY_MB": "MiB"}
_SIZE_FIELDS = ("vcpus", "ram", "disk", "ephemeral", "swap", "public")


def host_ranges(hosts: Iterable[str], most: int = 6) -> str:
    """The hosts as ranges, such as gen-[01-04], however few they are."""
    return listing(compress_hosts(hosts), most)


def title(plan: Plan, change: Change) -> str:
    name = plan.project_names.get(change.name, change.name) if change.kind in ("quota", "limit") else change.name
    return f"{change.kind.replace('_', ' ')} {name}"


def subject(plan: Plan, quoted: Callable[[str], str] = str) -> str:
    """Which cloud and catalog a plan is for. Staging and production may well have the same region."""
    if isinstance(plan, CatalogDiff):
        return f"From {quoted(plan.old)} to {quoted(plan.new)}"
    cloud = " at ".join(quoted(text) for text in (plan.region, plan.auth_url) if text) or "an unnamed cloud"
    if plan.undoes:
        return f"Plan for {cloud} to undo {quoted(plan.undoes.record)}"
    return f"Plan for {cloud}" + (f" from {quoted(plan.catalog)}" if plan.catalog else "")


def summary(plan: Plan) -> str:
    if isinstance(plan, CatalogDiff) and plan.differs and not plan.changes:
        affected = f", but a placement effect on {count(len(plan.placement), 'flavor')}" if plan.placement else ""
        affected = affected or (", but a change in access" if plan.people.access else "")
        return ("no changes that show without the cloud" if plan.may_change_more else "no changes to apply") + affected
    numbers = Counter[str](change.action for change in plan.changes)
    return ", ".join(f"{numbers[action]:,} to {action}" for action in SIGNS if numbers[action]) or "no changes"


def sizes(change: Change) -> str | None:
    """A created or deleted flavor's sizes, as one phrase."""
    state = change.after or change.before
    if not isinstance(state, FlavorState) or change.action not in ("create", "delete"):
        return None
    sizes = {"ram": state.ram, "disk": state.disk, "ephemeral": state.ephemeral, "swap": state.swap}
    amounts = [f"{_value(name, size)} {name}" for name, size in sizes.items() if size]
    return ", ".join([count(state.vcpus, "vCPU"), *amounts, "public" if state.public else "private"])


def _value(field: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return (
            "unlimited" if value < 0 else format_size(value, _UNITS[field]) if field in _UNITS and value else str(value)
        )
    text = "none" if value is None else str(value)
    return text if text and text == text.strip() else f'"{text}"'


def lines(plan: Plan, change: Change) -> Iterator[tuple[str, str]]:
    """A sign and a text for each thing that changes. A deleted flavor has none: its sizes say enough."""
    if change.action == "delete" and change.kind == "flavor":
        return
    found = [d for d in differences(change.before, change.after) if not (sizes(change) and d.field in _SIZE_FIELDS)]
    # Where the whole change is drift, its remark says so once.
    is_mixed = change.action in ("update", "replace") and change.drift and change.drift.partial
    drifted = {(each.field, each.key) for each in change.drift.differences} if change.drift and is_mixed else set()
    hosts: dict[tuple[str, str], list[str]] = {}
    for each in found:
        mark = " (drift)" if (each.field, each.key) in drifted else ""
        if each.field == "hosts":
            hosts.setdefault(("+" if each.new else "-", mark), []).append(str(each.key))
        else:
            sign, text = _line(plan, change, each)
            yield sign, text + mark
    for (sign, mark), names in sorted(hosts.items()):
        yield sign, f"{'hosts' if names[1:] else 'host'} {', '.join(compress_hosts(names))}{mark}"


def _line(plan: Plan, change: Change, difference: Difference) -> tuple[str, str]:
    field, key, old, new = difference
    if change.kind == "provider":
        return "+" if new else "-", f"trait {field}"
    if field == "placement_copy":
        return "~", f"repair the Placement aggregate, which {'lacks' if old == 'missing' else 'wrongly holds'} {key}"
    if field == "projects":
        return "+" if new else "-", f"project {plan.project_names.get(str(key), key)}"
    project = plan.project_names.get(str(new or old)) if field == "metadata" else None
    label, remark = key if key is not None else field, f" (project {project})" if project else ""
    if old is None or new is None:
        return "+" if old is None else "-", f"{label}: {_value(field, new if old is None else old)}{remark}"
    return "~", f"{label}: {_value(field, old)} -> {_value(field, new)}{remark}"


def remarks(change: Change) -> list[str]:
    """Whether the change undoes drift, its notes, and what it means for running servers."""
    said = [*_drift_remark(change), *change.notes]
    if not change.servers:
        return said
    servers, s = count(change.servers, "server"), "s" if change.servers == 1 else ""
    if change.kind == "aggregate":
        return [*said, f"its hosts have {servers}"]
    return [*said, f"{servers} keep{s} the old {'specs' if change.action == 'update' else 'definition'}"]


def _drift_remark(change: Change) -> Iterator[str]:
    if change.drift:
        what = {"create": "deleted", "delete": "created again"}.get(change.action, "changed")
        since = change.drift.since.replace("T", " ").replace("+00:00", " UTC")
        yield f"{'partly drift' if change.drift.partial else 'drift'}: {what} since the apply of {since}"


def notes(plan: Plan) -> list[str]:
    """The remarks on the whole plan."""
    if not (number := sum(change.drift is not None for change in plan.changes)):
        return list(plan.notes)
    on_drift = (
        f"{count(number, 'change undoes', 'changes undo')} drift, which was made in the cloud and not in the catalog; "
        "to keep it, edit the catalog, or see `flavorctl import --into`"
    )
    return [on_drift, *plan.notes]


def effect_text(plan: Plan, effect: Effect) -> str:
    if effect.hosts_before is None:
        parts = [f"new, on {host_ranges(effect.gained)}" if effect.gained else "new, with no known host"]
    elif effect.hosts_after is None:
        parts = ["no longer offered"]
    else:
        moves = (("gains", effect.gained), ("loses", effect.lost))
        parts = [f"{verb} {host_ranges(hosts)}" for verb, hosts in moves if hosts]
        if effect.lost and not effect.hosts_after:
            parts.append("NO HOST IS LEFT")
        if effect.opened:
            names = (plan.project_names.get(project, project) for project in effect.opened_to)
            who = "every project" if EVERY_PROJECT in effect.opened_to else listing(names)
            parts.append(f"opens {host_ranges(effect.opened)} to {who}")
    return "; ".join([*parts, *([f"undecided: {host_ranges(effect.undecided)}"] if effect.undecided else [])])


def grouped_effects(plan: Plan) -> list[tuple[list[str], Effect]]:
    """Group the flavors that have the same effect. Losses come first, and new flavors last."""
    groups: dict[tuple[object, ...], list[Effect]] = {}
    for effect in plan.placement:
        hosts = (effect.gained, effect.lost, effect.undecided, effect.opened, effect.opened_to)
        is_new, is_withdrawn = effect.hosts_before is None, effect.hosts_after is None
        groups.setdefault((*hosts, is_new, is_withdrawn, effect.hosts_after == 0), []).append(effect)
    ordered = sorted(groups.values(), key=lambda g: (g[0].hosts_before is None, g[0].hosts_after != 0, not g[0].lost))
    return [([effect.flavor for effect in group], group[0]) for group in ordered]
