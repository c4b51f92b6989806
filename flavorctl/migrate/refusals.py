"""Check the result of a stage. Each check returns the reason to refuse the stage, or None."""

from collections.abc import Iterable, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.desired import custom_traits_named, desired_cloud
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.errors import RefusedError
from flavorctl.hostlist import compress_hosts
from flavorctl.lint import assertions
from flavorctl.lint.context import Context
from flavorctl.lint.run import lint_files
from flavorctl.migrate import proof
from flavorctl.migrate.stage import MigrationRequest
from flavorctl.model import Cloud
from flavorctl.nova.keys.known import RENAMED
from flavorctl.nova.metadata import trait_of
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.phrases import count, listing
from flavorctl.plan.guards import stranded_servers

_MOST_LINES = 10


def forbidden_shifts(shifts: Sequence[proof.Shift], request: MigrationRequest) -> list[proof.Shift]:
    return [shift for shift in shifts if shift.lost or not request.allow_new_hosts]


def shift_lines(shifts: Iterable[proof.Shift]) -> list[str]:
    """One line for each group of flavors that gain and lose the same hosts."""
    groups: dict[tuple[frozenset[str], frozenset[str]], list[str]] = {}
    for shift in shifts:
        groups.setdefault((shift.gained, shift.lost), []).append(shift.flavor)
    lines = []
    for (gained, lost), flavors in groups.items():
        parts = [
            f"{verb} {listing(compress_hosts(hosts))}" for verb, hosts in (("gain", gained), ("lose", lost)) if hosts
        ]
        lines.append(f"{listing(flavors)} would {' and '.join(parts)}")
    return lines


def _refusal(headline: str, lines: Sequence[str], fix: str) -> RefusedError:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return RefusedError("\n".join([headline, *lines[:_MOST_LINES], *more]), fix)


def hosts_changed(catalog: Catalog, shifts: Sequence[proof.Shift], request: MigrationRequest) -> RefusedError | None:
    if not shifts:
        return None
    if request.target == "renamed-keys":
        fix = f"{AGGREGATE_FILTER} limits them by the old key: limit them another way, or add --allow-new-hosts"
    elif catalog.scheduler.declared and AGGREGATE_FILTER not in catalog.scheduler.enabled_filters:
        fix = f"{AGGREGATE_FILTER} is off, so the old keys do nothing today; if they should, change them by hand"
    elif all(shift.gained == {proof.UNLISTED_HOSTS} and not shift.lost for shift in shifts):
        fix = "give those flavors a node class, or show with --live or --snapshot that there are no such hosts"
    else:
        fix = "`flavorctl explain PATH FLAVOR` shows why each has its hosts; give it the intended node class"
    return _refusal(f"this stage would change the hosts of {count(len(shifts), 'flavor')}", shift_lines(shifts), fix)


def expand_not_applied(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    """The old form may go only once the cloud's flavors have the new one, and its hosts their traits."""
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    flavors, traits = [], set()
    for name in (name for name, flavor in after.flavors.items() if flavor != before.flavors[name]):
        specs = after.flavors[name].extra_specs
        needed = {key: value for key, value in specs.items() if trait_of(key) is not None or key in RENAMED.values()}
        traits |= custom_traits_named(needed)
        if name not in existing.flavors or not needed.items() <= existing.flavors[name].extra_specs.items():
            flavors.append(name)
    wanted = {node.root.name: node.root.traits for node in before.nodes}
    owned = traits & before.owned_traits
    hosts = {node.host for node in existing.nodes if (node.root.traits ^ wanted[node.root.name]) & owned}
    lines = [f"the new specs are missing from {listing(flavors)}"] if flavors else []
    lines += [f"the traits are not yet right on {listing(compress_hosts(hosts))}"] if hosts else []
    return _not_applied(lines)


def classes_not_applied(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    """A flavor's pins may go only once the cloud has its classes' aggregates, and the flavor has their specs."""
    expanded = desired_cloud(old, existing)
    changed = [each for name, each in old.flavors.items() if each.flavor != new.flavors[name].flavor]
    aggregates = {old.node_classes[name].aggregate for declared in changed for name in declared.node_classes}
    behind = [name for name in aggregates if existing.aggregates.get(name) != expanded.aggregates.get(name)]
    flavors = [
        each.name
        for each in changed
        if each.name not in existing.flavors
        or not expanded.flavors[each.name].extra_specs.items() <= existing.flavors[each.name].extra_specs.items()
    ]
    lines = [f"the new specs are missing from {listing(flavors)}"] if flavors else []
    lines += [f"the cloud does not have the aggregate {listing(behind)} as the catalog does"] if behind else []
    return _not_applied(lines) or expand_not_applied(old, new, existing)


def _not_applied(lines: Sequence[str]) -> RefusedError | None:
    headline = "the expand stage has not been applied to the cloud"
    return _refusal(headline, lines, "run `flavorctl apply` first, and then contract") if lines else None


def servers_stranded(old: Catalog, new: Catalog, existing: Cloud) -> RefusedError | None:
    before, after = desired_cloud(old, existing), desired_cloud(new, existing)
    lines = [str(found) for found in stranded_servers(before, after, old.scheduler)]
    fix = "resize or move those servers first"
    return _refusal("this stage would strand running servers", lines, fix) if lines else None


def new_lint_errors(old: Catalog, new: Catalog) -> RefusedError | None:
    """New lint errors would stop apply. A removed key that policy.required_specs asks for is one example."""
    errors = [found for found in lint_files(new) if found.severity == "error"]
    known = {(found.rule, found.subject) for found in lint_files(old)} if errors else set()
    added = [found for found in errors if (found.rule, found.subject) not in known]
    lines = [f"{found.message} [{found.rule}]" for found in added]
    return _refusal("this stage would bring lint errors", lines, "fix their cause first") if added else None


def assertions_broken(old: Catalog, new: Catalog, existing: Cloud | None) -> RefusedError | None:
    """--allow-new-hosts lets a flavor gain hosts, but not those that an assertion keeps its projects from."""

    def errors(catalog: Catalog) -> list[str]:
        findings = assertions.check(Context(on_cloud(existing, catalog), existing))
        return [found.message for found in findings if found.severity == "error"]

    after = errors(new)
    if len(after) <= len(before := errors(old) if after else []):
        return None
    fix = "keep the flavor off those hosts in another way first, or change the assertion"
    return _refusal("this stage would break an assertion", [each for each in after if each not in before], fix)
