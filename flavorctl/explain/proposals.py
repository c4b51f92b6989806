"""For each reason that removes hosts, the changes that might bring them back, the likeliest first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.model import Cloud
from flavorctl.nova.guest.cells import NODES
from flavorctl.nova.guest.constraints import ALIAS
from flavorctl.nova.request import BASE_CLASSES, BootRequest
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.phrases import listing
from flavorctl.spelling import did_you_mean, nearest, slip_for

_NEAR = 0.85


class Proposal(NamedTuple):
    text: str
    boot: BootRequest | None = None
    """The request with the change made, where the change is one to the request."""
    guess: bool = False
    """It is worth saying only if the model confirms it."""
    slip: bool = False
    """It mends what looks like a typing error."""
    value: str | None = None
    """The key's new value, where nothing else can have been meant."""


class Names(NamedTuple):
    """What a cloud has that a flavor may have misspelt."""

    traits: frozenset[str]
    metadata: frozenset[str]


def names_in(cloud: Cloud) -> Names:
    traits = frozenset[str]().union(*(one.traits for node in cloud.nodes for one in providers(node)))
    keys = frozenset(key for aggregate in cloud.aggregates.values() for key in aggregate.metadata)
    return Names(traits - cloud.owned_traits, frozenset(key for key in keys if not key.startswith("filter_tenant_id")))


def propose(why: Rejection, boot: BootRequest, names: Names) -> Iterator[Proposal]:
    """The last one is never a guess."""
    if why.kind in _BY_KIND:
        yield from _BY_KIND[why.kind](why, boot, names)
    else:
        yield Proposal(_FIXED[why.kind].format(key=why.key, subject=why.subject, aggregates=listing(why.aggregates)))


def _with_specs(boot: BootRequest, added: Mapping[str, str], without: str | None = None) -> BootRequest:
    specs = {key: value for key, value in boot.flavor.extra_specs.items() if key != without}
    return replace(boot, flavor=replace(boot.flavor, extra_specs=specs | dict(added)))


def _renamed(why: Rejection, boot: BootRequest, meant: str | None) -> Iterator[Proposal]:
    """The key, with another name in place of the trait, class or metadata key that it ends in."""
    if meant and why.key and why.subject and meant != why.subject and why.key.endswith(why.subject):
        key = why.key.removesuffix(why.subject) + meant
        changed = _with_specs(boot, {key: boot.flavor.extra_specs[why.key]}, why.key)
        yield Proposal(f"did you mean {key}?", changed, slip=True)


def _choice(wanted: str | None, found: Iterable[str], otherwise: str) -> str:
    near = nearest(wanted or "", found)
    return did_you_mean(near, otherwise)


def _refused(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    if why.key == ALIAS and why.subject:
        yield Proposal(_choice(why.wanted, why.found, "define the alias under [pci] in nova.conf"))
    elif why.key:
        yield Proposal(f"change {why.key}, or whatever it conflicts with")
    elif why.subject == "availability_zone":
        yield Proposal(_choice(why.wanted, why.found, f"name another zone: {listing(why.found) or 'there is none'}"))
    elif why.subject == "host":
        yield Proposal(_choice(why.wanted, why.found, "name a compute service's host"))
    elif why.subject == "group":
        yield Proposal("name a group that `openstack server group list` shows, and enable the filter of its policy")
    elif why.wanted:
        granted = replace(boot.flavor, projects=boot.flavor.projects | {why.wanted})
        yield Proposal("add the project to the flavor's projects or access_lists", replace(boot, flavor=granted))
    else:
        yield Proposal("change the image's properties, or the flavor")


def _tenant(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    # Another project stands in for this one as it would be after the change.
    other = replace(boot, flavor=replace(boot.flavor, public=True), project=next(iter(why.found), ""))
    if why.found:
        yield Proposal(f"add the project to those pinned to {listing(why.aggregates)}", other)
    elif why.aggregates:
        text = "pin the project to these hosts too, or turn limit_tenants_to_placement_aggregate off"
        yield Proposal(text, other)
    else:
        yield Proposal("pin the project to an aggregate, or turn placement_aggregate_required_for_tenants off")


def _zone(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    if "Placement's copy" in why.message:
        yield Proposal("`flavorctl apply` repairs Placement's copy of the aggregates that the catalog names")
    elif boot.zone:
        yield Proposal(f"name another zone or none, or add suitable hosts to {why.wanted}", replace(boot, zone=None))
    else:
        yield Proposal(f"name a zone: without one, default_schedule_zone sends the request to {why.wanted}")


def _isolated(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    specs = {f"trait:{trait}": "required" for trait in why.found}
    keys = listing(f"{key}=required" for key in specs)
    text = f"if it belongs in {listing(why.aggregates)}, give it that node_class, or {keys}"
    yield Proposal(text, _with_specs(boot, specs))


def _trait(why: Rejection, boot: BootRequest, names: Names) -> Iterator[Proposal]:
    yield from _renamed(why, boot, slip_for(why.subject or "", names.traits - {why.subject}))
    otherwise = f"remove {why.key}" if why.key else "use another image"
    if why.kind == "unknown-trait":
        yield Proposal(f"create the trait, as `flavorctl apply` does for a catalog's flavors, or {otherwise}")
    else:
        yield Proposal(f"{otherwise}, or give hosts the trait {why.subject} and list it in their hardware.traits")


def _resource_class(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    offered = [name for name in why.found if name not in BASE_CLASSES]
    if why.subject == "PCPU":
        yield Proposal("give hosts dedicated CPUs ([compute] cpu_dedicated_set), or do not pin the flavor")
    elif why.subject in BASE_CLASSES:
        yield Proposal(f"use hosts that offer {why.subject}; a bare-metal flavor needs resources:{why.subject}=0")
    else:
        yield from _renamed(why, boot, nearest(why.subject or "", offered, _NEAR))
        on_offer = f"ask for what these hosts offer ({listing(offered)})" if offered else f"remove {why.key}"
        yield Proposal(f"{on_offer}, or add hosts with {why.subject}")


def _amount(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    flavor, largest = boot.flavor, why.largest or 0
    excess = int(why.wanted or 0) - largest
    if excess <= 0:
        yield Proposal(f"ask for an amount of {why.subject} that the inventory's min_unit and step_size allow")
    elif why.key and why.key.startswith("resources") and largest:
        yield Proposal(f"lower {why.key} to {largest}", _with_specs(boot, {why.key: str(largest)}))
    else:
        field = "ephemeral" if why.field == "disk" and flavor.ephemeral > flavor.disk else why.field
        if field and (size := getattr(flavor, field) - excess) > 0:
            unit = {"ram": " MiB", "vcpus": ""}.get(field, " GiB")
            smaller = replace(boot, flavor=replace(flavor, **{field: size}))
            yield Proposal(f"lower {field} to {size}{unit}, or use larger hosts", smaller)
        else:
            yield Proposal(f"ask for less {why.subject}, or use larger hosts")


def _no_policy(_why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    text = "add group_policy: none, or isolate to give each group a provider of its own"
    yield Proposal(text, _with_specs(boot, {"group_policy": "none"}))


def _groups(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    if why.wanted == "isolate":
        shared = _with_specs(boot, {"group_policy": "none"})
        yield Proposal("set group_policy: none, which lets groups share a provider", shared, guess=True)
    yield Proposal("ask for fewer or smaller groups, each of which one resource provider can serve")


def _value(why: Rejection, boot: BootRequest) -> Iterator[Proposal]:
    """Another value for the key, among those that the hosts have."""
    wanted, key = why.wanted or "", why.key or ""
    alike = [found for found in why.found if found.casefold() == wanted.strip().casefold()]
    if alike:
        cause = "a blank" if alike[0] == wanted.strip() else "case"
        text = f"write {alike[0]!r}: the values are compared exactly, and {cause} is the only difference"
        yield Proposal(text, _with_specs(boot, {key: alike[0]}), slip=True, value=None if alike[1:] else alike[0])
    elif near := slip_for(wanted, why.found):
        yield Proposal(f"did you mean {near!r}?", _with_specs(boot, {key: near}), guess=True, slip=True)


def _metadata(why: Rejection, boot: BootRequest, names: Names) -> Iterator[Proposal]:
    key, name, wanted = why.key or "", why.subject or "", why.wanted or ""
    if key == "group_policy":
        yield Proposal(
            "add the metadata group_policy=none,isolate to the aggregates of its hosts, as a node_class does by "
            "itself; or pin with traits and turn AggregateInstanceExtraSpecsFilter off"
        )
    elif wanted.split()[:1] in (["s!="], ["!="]):
        yield Proposal(
            f"a missing key fails {wanted.split()[0]} too: give every other host a value for {name}, "
            "or keep flavors off hosts with a trait"
        )
    elif why.kind == "metadata":
        yield from _value(why, boot)
        yield Proposal(f"ask for a value that hosts have ({listing(why.found)}), or add yours to an aggregate")
    elif ":" not in key and not why.found:
        meant = f"hw:{key}" if key == "hide_hypervisor_id" else f"site:{key}"
        moved = _with_specs(boot, {meant: wanted}, key)
        yield Proposal(f"give the key a namespace, as in {meant}, so that the filter passes over it", moved)
    else:
        yield from _renamed(why, boot, next(iter(why.found), None) or slip_for(name, names.metadata - {name}))
        yield Proposal(f"put its hosts in an aggregate with the metadata {name}, or remove {AGGREGATE_SPEC}{name}")


def _capability(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    yield from _value(why, boot)
    yield Proposal(f"change or remove {why.key}, or add hosts that meet it")


def _numa(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    for cells in (1, 2, 4, 8):
        spread = _with_specs(boot, {NODES: str(cells)})
        yield Proposal(f"set {NODES} to {cells}", spread, guess=True)
    yield Proposal("make the guest small enough for the hosts' NUMA cells, or give the cells what it needs")


def _pci(why: Rejection, _boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    if why.largest is None:
        yield Proposal("set hw:pci_numa_affinity_policy: preferred, or make the guest fit the devices' NUMA cell")
    else:
        fewer = f"ask for at most {why.largest}" if why.largest else f"remove {ALIAS}"
        yield Proposal(f"{fewer}, or use hosts with enough devices of alias {why.subject}")


def _hint(why: Rejection, boot: BootRequest, _names: Names) -> Iterator[Proposal]:
    others = {name: values for name, values in boot.hints.items() if name != why.subject}
    softer = "use a group with a soft policy, or " if why.subject == "group" else ""
    yield Proposal(f"{softer}leave out the hint {why.subject}", replace(boot, hints=others))


_BY_KIND: Mapping[str, Callable[[Rejection, BootRequest, Names], Iterator[Proposal]]] = {
    "refused": _refused,
    "tenant": _tenant,
    "zone": _zone,
    "isolated": _isolated,
    "unknown-trait": _trait,
    "missing-trait": _trait,
    "unknown-class": _resource_class,
    "missing-class": _resource_class,
    "no-group-policy": _no_policy,
    "amount": _amount,
    "groups": _groups,
    "missing-metadata": _metadata,
    "metadata": _metadata,
    "capability": _capability,
    "numa": _numa,
    "pci": _pci,
    "hint": _hint,
}

_FIXED = {
    "other-host": "name another host, or none",
    "disabled": "enable it with `openstack compute service set --enable HOST nova-compute`",
    "down": "start nova-compute there, or lift its forced-down state",
    "empty-group": "give each group at least one resource, the unnumbered group included",
    "trait-conflict": "either require {subject} or forbid it",
    "trait-elsewhere": "put {key} in the request group whose provider has the trait",
    "forbidden-trait": "use hosts without the trait {subject}, or stop forbidding it",
    "flavor-name": "add the flavor's name to instance_type in {aggregates}",
    "image": "use an image that suits these hosts",
    "limit": "raise {subject} above 0",
    "raises": "compare text with s== or s!=, or give every host a number for {subject}",
}
