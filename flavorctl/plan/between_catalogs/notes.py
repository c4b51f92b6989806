"""Say what a comparison of two catalogs presumes, and what only the cloud can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from flavorctl.catalog.declared import Catalog, Unmanaged
from flavorctl.catalog.selectors import sets_members
from flavorctl.findings import Finding
from flavorctl.hostlist import host_list
from flavorctl.nova.metadata import is_tenant_key
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import count, listing
from flavorctl.plan.between_catalogs.clouds import NamedNodes, newly_declared_ids
from flavorctl.plan.between_catalogs.members import Members, PresumedMembers, conditions
from flavorctl.plan.changes import Change, differences
from flavorctl.plan.renames import notes_on_unseen_renames

NEEDS_PRUNE = "only OLD names it, so apply needs --prune or --prune-removed to delete it"
NO_CLOUD = (
    "no cloud was read, so running servers, and the flavors, aggregates and hosts that neither catalog names, "
    "are left out; `flavorctl plan` may show other changes and guards"
)


def on_faults_of_old(old: Catalog | None, errors: Sequence[Finding]) -> Iterator[str]:
    """`errors` are those of linting the old catalog's files."""
    if old is None:
        yield "OLD has no catalog, so all of NEW shows as created, although the cloud may have some of it"
    elif errors:
        first = f"{count(len(errors), 'error')} (the first is {errors[0].rule} at {errors[0].location})"
        unread = "; what could not be read counts as absent, and may show as a change" if old.findings else ""
        yield f"OLD has {first}, so it cannot have been applied{unread}"


def on_changes_that_need_the_cloud(old: Catalog, new: Catalog) -> Iterator[str]:
    """The differences for which apply may make changes that the comparison does not show."""
    aggregates = [(old.aggregates[name], after) for name, after in new.aggregates.items() if name in old.aggregates]
    flavors = [(old.flavors[name], after) for name, after in new.flavors.items() if name in old.flavors]
    if names := [after.name for before, after in aggregates if conditions(before) != conditions(after)]:
        yield (
            f"the select of {listing(names)} is not the same in OLD and NEW, "
            "and only `flavorctl plan` can show all the hosts that join or leave"
        )
    entries = [({*before.projects}, {*after.projects}) for before, after in (*aggregates, *flavors)]
    if rules := {ref.label for was, now in entries if was != now for ref in was | now if ref.looks_like_rule}:
        yield f"only `flavorctl plan` can show which projects match {listing(rules)}; here each rule counts as one"
    if ends := {ref.label_with_end for was, now in entries for ref in was ^ now if ref.until}:
        yield f"OLD and NEW differ in when a grant ends, and are compared as of today: {listing(ends)}"
    yield from notes_on_unseen_renames(old, new)
    if ids := newly_declared_ids(old, new):
        yield f"only NEW gives the id of {listing(ids)}; a flavor that has another id in the cloud will be replaced"
    newly_managed = [
        *(
            f"the {part} of {after.name}"
            for before, after in flavors
            for part, was, will_be in (
                ("grants", before.manage_projects, after.manage_projects),
                ("description", before.manage_description, after.manage_description),
            )
            if will_be and not was
        ),
        *(
            f"the {part} of {after.name}"
            for before, after in aggregates
            for part, was, will_be in (
                ("hosts", sets_members(before), sets_members(after)),
                ("metadata", before.manage_metadata, after.manage_metadata),
            )
            if will_be and not was
        ),
        *(
            f"the {kind.name} that match {pattern}"
            for kind in fields(Unmanaged)
            for pattern in set(getattr(old.unmanaged, kind.name)).difference(getattr(new.unmanaged, kind.name))
        ),
    ]
    if newly_managed:
        yield f"NEW takes over what OLD leaves to others, whatever the cloud has there: {listing(newly_managed)}"


def on_settings(old: Catalog, new: Catalog) -> Iterator[str]:
    if old.expect != new.expect:
        yield "cloud.expect differs, so OLD and NEW may be for different clouds"
    if dropped := _quotas(old) - _quotas(new):
        yield f"only OLD sets {listing(dropped)}, and apply leaves such a quota as it is"
    if old.scheduler.declared != new.scheduler.declared:
        which = "NEW" if new.scheduler.declared else "OLD"
        yield f"only {which} declares cloud.scheduler, so the effect of those settings is not shown"
    elif changed := changed_settings(old, new):
        yield (
            f"the scheduler's settings differ ({listing(changed)}), and the placement effect includes that; "
            "apply does not change nova.conf, and its guards go by NEW's settings"
        )


def changed_settings(old: Catalog, new: Catalog) -> list[str]:
    """Settings that one of the catalogs does not declare are unknown, and do not count as changed."""
    if not (old.scheduler.declared and new.scheduler.declared):
        return []
    names = (each.name for each in fields(SchedulerConfig))
    changed = (name for name in names if getattr(old.scheduler, name) != getattr(new.scheduler, name))
    return ["release" if name == "nova" else name for name in changed]


def on_hosts(old: Catalog, new: Catalog, nodes: NamedNodes) -> Iterator[str]:
    """The catalogs are as they were written, without the presumed members."""
    if hosts := nodes.hosts_with_changed_hardware:
        yield f"the declared hardware of {host_list(hosts)} differs, and the placement effect includes that"
    if names := {
        name
        for name, after in new.aggregates.items()
        if not sets_members(after) and name in old.aggregates
        if after.hosts is not None and after.hosts.keys() != (old.aggregates[name].hosts or after.hosts).keys()
    }:
        yield f"the hosts of {listing(names)} differ, but apply moves none under `manage_hosts: false`"


def on_unknown_members(members: PresumedMembers) -> Iterator[str]:
    if names := {*members.old, *members.new}:
        yield (
            f"only the cloud knows the members of {listing(names)}; "
            "a name in <> stands for those that neither catalog lists"
        )


def on_assumed_hosts(old: Catalog, new: Catalog, nodes: NamedNodes, members: PresumedMembers) -> Iterator[str]:
    in_old, in_new = _hosts(old, members.old), _hosts(new, members.new)
    if in_old and (hosts := in_new - in_old):
        yield f"only NEW has {host_list(hosts)}, taken to be in the cloud already, and in no aggregate"
    if hosts := in_old - in_new:
        yield f"only OLD has {host_list(hosts)}, taken to stay in the cloud, and in no aggregate"
    if hosts := nodes.hosts_without_hardware:
        yield f"no hardware is declared for {host_list(hosts)}, so it is undecided which flavors fit there"


def on_changes(changes: Sequence[Change]) -> Iterator[str]:
    if any(change.action == "delete" for change in changes):
        yield "the placement effect and the guards are those of an apply with --prune or --prune-removed"
    if any(map(_names_a_project, changes)):
        yield (
            "projects are shown as the catalogs name them, where the cloud has their ids; "
            "one that OLD and NEW name differently counts as two"
        )


def _quotas(catalog: Catalog) -> set[str]:
    return {f"{name} of {each.project.label}" for each in catalog.quotas for name in (*each.limits, *each.resources)}


def _hosts(catalog: Catalog, members: Members) -> frozenset[str]:
    return frozenset[str]().union(*(each.hosts or () for each in catalog.aggregates.values()), *members.values())


def _names_a_project(change: Change) -> bool:
    return change.kind in ("quota", "limit") or any(
        each.field == "projects" or (each.field == "metadata" and is_tenant_key(each.key or ""))
        for each in differences(change.before, change.after)
    )
