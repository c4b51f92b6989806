"""For each kind of rejection, propose the changes that might bring the hosts back, the most likely first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from flavorctl.explain.conflicts import conflict_fix, without_conflict
from flavorctl.model import Cloud
from flavorctl.nova import operators
from flavorctl.nova.driver_traits import ARCHITECTURE_PREFIX
from flavorctl.nova.guest import ALIAS, NODES, Refusal, RefusalCode, image_properties, read_guest
from flavorctl.nova.keys.bare_keys import specs_meant_by
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, is_tenant_key, trait_key
from flavorctl.nova.releases import ARCHITECTURE_TRAIT_IN_POINT_RELEASES
from flavorctl.nova.request import BASE_CLASSES, BootRequest
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.placement.candidates import providers
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.phrases import listing
from flavorctl.spelling import Typo, did_you_mean, nearest, typo_for

_LEAST_SIMILARITY = 0.85


class Proposal(NamedTuple):
    text: str
    boot: BootRequest | None = None
    """The changed request, to try on the model. This is None if the proposal changes something else."""
    is_guess: bool = False
    """A guess is shown only if the model confirms that it works."""
    typo: Typo | None = None
    """What the proposal corrects, if that looks like a typo."""
    value: str | None = None
    """The key's new value, if no other value can have been meant."""


class KnownNames(NamedTuple):
    """The names that a request may have misspelt: a cloud's traits and metadata keys, and what nova.conf sets."""

    traits: frozenset[str]
    metadata: frozenset[str]
    config: SchedulerConfig = SchedulerConfig()
    capabilities: frozenset[str] = frozenset()


def names_in(cloud: Cloud, config: SchedulerConfig) -> KnownNames:
    traits = frozenset[str]().union(*(provider.traits for node in cloud.nodes for provider in providers(node)))
    keys = frozenset(key for aggregate in cloud.aggregates.values() for key in aggregate.metadata)
    metadata = frozenset(key for key in keys if not is_tenant_key(key))
    capabilities = frozenset[str]().union(*(node.capabilities for node in cloud.nodes))
    return KnownNames(traits - cloud.owned_traits, metadata, config, capabilities)


def propose(rejection: Rejection, boot: BootRequest, names: KnownNames) -> Iterator[Proposal]:
    """Yield at least one proposal. The last one is never a guess."""
    if rejection.kind in _PROPOSERS:
        yield from _PROPOSERS[rejection.kind](rejection, boot, names)
    else:
        yield Proposal(
            _TEMPLATES[rejection.kind].format(
                key=rejection.key, subject=rejection.subject, aggregates=listing(rejection.aggregates)
            )
        )


def _with_specs(boot: BootRequest, added: Mapping[str, str], without: str | None = None) -> BootRequest:
    specs = {key: value for key, value in boot.flavor.extra_specs.items() if key != without}
    return replace(boot, flavor=replace(boot.flavor, extra_specs=specs | dict(added)))


def _with_corrected_key(rejection: Rejection, boot: BootRequest, meant: str | None) -> Iterator[Proposal]:
    """Propose the key with `meant` in place of the trait, resource class or metadata key that it ends in."""
    key, name, specs = rejection.key, rejection.subject, boot.flavor.extra_specs
    # What the flavor names already, in any request group, is not what another of its keys was meant to say.
    if meant and key and name and key.endswith(name) and not any(other.endswith(f":{meant}") for other in specs):
        corrected = key.removesuffix(name) + meant
        changed = _with_specs(boot, {corrected: specs[key]}, key)
        yield Proposal(f"did you mean {corrected}?", changed, typo=Typo(key, corrected))


def negating_operator(rejection: Rejection) -> str | None:
    """Return the operator of an extra spec that asks for any value but one."""
    expression = operators.parse(rejection.wanted or "")
    return expression.operator if expression and expression.operator in (operators.NOT_EQUAL, "!=") else None


def _nearest_or(wanted: str | None, found: Iterable[str], otherwise: str) -> str:
    return did_you_mean(nearest(wanted or "", found), otherwise)


def _guest_refused(refusal: Refusal, boot: BootRequest) -> Proposal:
    if text := conflict_fix(refusal):
        return Proposal(text, without_conflict(boot, refusal))
    on_image = listing(refusal.image_properties)
    if refusal.code is RefusalCode.MALFORMED_IMAGE_PROPERTY:
        return Proposal(f"correct the image's {refusal.details['name']}")
    if on_image:
        return Proposal(f"change the image's {on_image}, or the flavor's {refusal.key or 'sizes'}")
    return Proposal(f"correct the flavor's {refusal.key or 'sizes'}: `flavorctl lint` says how for a catalog's flavor")


def _refused(rejection: Rejection, boot: BootRequest, names: KnownNames) -> Iterator[Proposal]:
    refusals = read_guest(boot.flavor, boot.image_properties, names.config.nova, boot.volume_backed).refusals
    if refusal := next((one for one in refusals if (one.key, one.message) == (rejection.key, rejection.message)), None):
        yield _guest_refused(refusal, boot)
    elif rejection.key == ALIAS and rejection.subject:
        yield Proposal(_nearest_or(rejection.wanted, rejection.found, "define the alias under [pci] in nova.conf"))
    elif rejection.subject == "host":
        yield Proposal(_nearest_or(rejection.wanted, rejection.found, "name the host of a compute service"))
    elif rejection.subject == "group":
        yield Proposal("name a group that `openstack server group list` shows, and enable the filter of its policy")
    elif rejection.wanted:
        granted = replace(boot.flavor, projects=boot.flavor.projects | {rejection.wanted})
        yield Proposal("add the project to the flavor's projects or access_lists", replace(boot, flavor=granted))
    else:
        yield Proposal("change the image's properties, or the flavor")


def _tenant(rejection: Rejection, _boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    if rejection.found:
        yield Proposal(f"add the project to those that may use {listing(rejection.aggregates)}")
    elif rejection.aggregates:
        yield Proposal(
            "add the project to an aggregate of these hosts too, or turn limit_tenants_to_placement_aggregate off"
        )
    else:
        yield Proposal("reserve an aggregate for the project, or turn placement_aggregate_required_for_tenants off")


def _isolated(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    specs = {trait_key(trait): "required" for trait in rejection.found}
    keys = listing(f"{key}=required" for key in specs)
    text = f"if it belongs in {listing(rejection.aggregates)}, give it that node_class, or {keys}"
    yield Proposal(text, _with_specs(boot, specs))


def _trait(rejection: Rejection, boot: BootRequest, names: KnownNames) -> Iterator[Proposal]:
    is_architecture = (rejection.subject or "").startswith(ARCHITECTURE_PREFIX)
    if is_architecture and not ARCHITECTURE_TRAIT_IN_POINT_RELEASES.is_in(names.config.nova):
        yield Proposal(
            "the libvirt driver reports this trait only from 2025.1, and in late point releases of 2023.2 to 2024.2: "
            "use capabilities:cpu_info:arch, or the image's hw_architecture without image_metadata_prefilter"
        )
        return
    yield from _with_corrected_key(
        rejection, boot, typo_for(rejection.subject or "", names.traits - {rejection.subject})
    )
    otherwise = f"remove {rejection.key}" if rejection.key in boot.flavor.extra_specs else "use another image"
    if rejection.kind == "unknown-trait":
        yield Proposal(f"create the trait, as `flavorctl apply` does for a catalog's flavors, or {otherwise}")
    elif is_architecture:
        yield Proposal(f"{otherwise}, or add hosts of that architecture, for which the libvirt driver sets the trait")
    else:
        yield Proposal(f"{otherwise}, or give hosts the trait {rejection.subject} and list it in their hardware.traits")


def _resource_class(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    offered = [name for name in rejection.found if name not in BASE_CLASSES]
    if rejection.subject == "PCPU":
        yield Proposal("give hosts dedicated CPUs ([compute] cpu_dedicated_set), or do not pin the flavor's CPUs")
    elif rejection.subject in BASE_CLASSES:
        yield Proposal(
            f"use hosts that offer {rejection.subject}; a bare-metal flavor needs resources:{rejection.subject}=0"
        )
    else:
        yield from _with_corrected_key(rejection, boot, nearest(rejection.subject or "", offered, _LEAST_SIMILARITY))
        on_offer = f"ask for what these hosts offer ({listing(offered)})" if offered else f"remove {rejection.key}"
        yield Proposal(f"{on_offer}, or add hosts with {rejection.subject}")


def _amount(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    flavor, largest = boot.flavor, rejection.largest or 0
    excess = int(rejection.wanted or 0) - largest
    if not largest and rejection.subject not in BASE_CLASSES:
        yield Proposal(
            f"all of the {rejection.subject} there is reserved: Ironic's driver reserves a machine that is being "
            "cleaned or is in maintenance, so see `openstack baremetal node list`; on other hosts, lower `reserved`"
        )
    elif excess <= 0:
        yield Proposal(f"ask for an amount of {rejection.subject} that the inventory's min_unit and step_size allow")
    elif rejection.key and rejection.key.startswith("resources") and largest:
        yield Proposal(f"lower {rejection.key} to {largest}", _with_specs(boot, {rejection.key: str(largest)}))
    else:
        field = "ephemeral" if rejection.field == "disk" and flavor.ephemeral > flavor.disk else rejection.field
        if field and (size := getattr(flavor, field) - excess) > 0:
            unit = {"ram": " MiB", "vcpus": ""}.get(field, " GiB")
            smaller = replace(boot, flavor=replace(flavor, **{field: size}))
            yield Proposal(f"lower {field} to {size}{unit}, or use larger hosts", smaller)
        else:
            yield Proposal(f"ask for less {rejection.subject}, or use larger hosts")


def _no_group_policy(_why: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    text = "add group_policy: none, or isolate to give each group a provider of its own"
    yield Proposal(text, _with_specs(boot, {"group_policy": "none"}))


def _groups(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    if rejection.wanted == "isolate":
        shared = _with_specs(boot, {"group_policy": "none"})
        yield Proposal("set group_policy: none, which lets groups share a provider", shared, is_guess=True)
    yield Proposal("ask for fewer or smaller groups, so that one resource provider can serve each")


def _with_corrected_value(rejection: Rejection, boot: BootRequest) -> Iterator[Proposal]:
    """Propose a value that hosts have, if the flavor's value looks like a typo for it."""
    wanted, key = rejection.wanted or "", rejection.key or ""
    alike = [found for found in rejection.found if found.casefold() == wanted.strip().casefold()]
    if alike:
        cause = "a blank" if alike[0] == wanted.strip() else "case"
        text = f"write {alike[0]!r}: the values are compared exactly, and {cause} is the only difference"
        yield Proposal(
            text, _with_specs(boot, {key: alike[0]}), typo=Typo(wanted, alike[0]), value=None if alike[1:] else alike[0]
        )
    elif near := typo_for(wanted, rejection.found):
        yield Proposal(
            f"did you mean {near!r}?", _with_specs(boot, {key: near}), is_guess=True, typo=Typo(wanted, near)
        )


def _metadata(rejection: Rejection, boot: BootRequest, names: KnownNames) -> Iterator[Proposal]:
    key, name, wanted = rejection.key or "", rejection.subject or "", rejection.wanted or ""
    if key == "group_policy":
        yield Proposal(
            "add the metadata group_policy=none,isolate to the aggregates of its hosts, which a node_class does "
            "automatically; or target the hosts with traits and turn AggregateInstanceExtraSpecsFilter off"
        )
    elif operator := negating_operator(rejection):
        yield Proposal(
            f"{operator} also rejects hosts that lack the key: give every other host a value for {name}, "
            "or keep flavors off hosts with a trait"
        )
    elif rejection.kind == "metadata":
        yield from _with_corrected_value(rejection, boot)
        yield Proposal(f"ask for a value that hosts have ({listing(rejection.found)}), or add yours to an aggregate")
    elif ":" not in key and not rejection.found and (specs := specs_meant_by(key, wanted, names.capabilities)):
        written = " and ".join(f"{name}: {value}" for name, value in specs.items())
        yield Proposal(f"write {written} in place of {key}", _with_specs(boot, specs, key))
    elif ":" not in key and not rejection.found:
        meant = f"hw:{key}" if key == "hide_hypervisor_id" else f"site:{key}"
        moved = _with_specs(boot, {meant: wanted}, key)
        yield Proposal(f"give the key a namespace, as in {meant}, so that the filter ignores it", moved)
    else:
        yield from _with_corrected_key(
            rejection, boot, next(iter(rejection.found), None) or typo_for(name, names.metadata - {name})
        )
        yield Proposal(
            f"put its hosts in an aggregate with the metadata {name}, or remove {AGGREGATE_SPEC_PREFIX}{name}"
        )


def _capability(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    yield from _with_corrected_value(rejection, boot)
    yield Proposal(f"change or remove {rejection.key}, or add hosts that meet it")


def _numa(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    for cells in (1, 2, 4, 8):
        spread = _with_specs(boot, {NODES: str(cells)})
        yield Proposal(f"set {NODES} to {cells}", spread, is_guess=True)
    yield Proposal("make the guest small enough for the hosts' NUMA cells, or add what it needs to the cells")


def alias_advice(alias: str) -> str:
    """No API shows an alias or a device's type, so a mismatch between them can only be named as a likely cause."""
    return (
        f"check that the alias {alias} in nova.conf has the devices' vendor_id, product_id and device_type: a card "
        "that can do SR-IOV is type-PF, and an alias with type-PCI or with no type does not match it"
    )


def _pci(rejection: Rejection, _boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    alias = rejection.subject or ""
    if rejection.largest is None:
        yield Proposal("set hw:pci_numa_affinity_policy: preferred, or make the guest fit the devices' NUMA cell")
    elif rejection.largest:
        yield Proposal(f"ask for at most {rejection.largest}, or use hosts with enough devices of alias {alias}")
    else:
        yield Proposal(
            f"use hosts with devices of alias {alias} and list them in hardware.pci, or take {alias} out of {ALIAS}. "
            f"If these hosts have the devices, {alias_advice(alias)}"
        )


def _pci_type(rejection: Rejection, _boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    yield Proposal(
        f"give the alias {rejection.subject} the device_type {' or '.join(rejection.found)}, in the nova.conf of the "
        "API and of the hosts, and in cloud.scheduler.pci_aliases"
    )


def _image(rejection: Rejection, boot: BootRequest, names: KnownNames) -> Iterator[Proposal]:
    name, default = rejection.subject, names.config.image_properties_default_architecture
    if rejection.aggregates:
        yield Proposal(
            f"use an image whose {name} is {' or '.join(rejection.found)}, "
            f"or add {rejection.wanted} to the metadata {name} of {listing(rejection.aggregates)}"
        )
    elif name == "hw_architecture" and default and name not in image_properties(boot.image_properties):
        yield Proposal(
            f"use an image whose {name} suits these hosts: without that property, "
            f"image_properties_default_architecture asks for {default}"
        )
    elif name:
        yield Proposal("use an image that suits these hosts")
    elif boot.image_properties.get("id") in names.config.isolated_images:  # Only IsolatedHostsFilter names no property.
        yield Proposal("use an image that is not among isolated_images, or add a suitable host to isolated_hosts")
    else:
        images = listing(names.config.isolated_images)
        choice = f"use one of isolated_images ({images})" if images else "add the image's id to isolated_images"
        yield Proposal(f"{choice}, or take a suitable host out of isolated_hosts")


def _raises(rejection: Rejection, _boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    if rejection.key:
        yield Proposal(f"compare text with s== or s!=, or give every host a number for {rejection.subject}")
    elif rejection.subject == "hw_maxphysaddr_bits":
        yield Proposal(f"take {rejection.subject} off the image, and set hw:maxphysaddr_bits on the flavor")
    else:
        yield Proposal(f"take {rejection.subject} off the image")


def _hint(rejection: Rejection, boot: BootRequest, _names: KnownNames) -> Iterator[Proposal]:
    others = {name: values for name, values in boot.hints.items() if name != rejection.subject}
    softer = "use a group with a soft policy, or " if rejection.subject == "group" else ""
    yield Proposal(f"{softer}leave out the hint {rejection.subject}", replace(boot, hints=others))


_PROPOSERS: Mapping[str, Callable[[Rejection, BootRequest, KnownNames], Iterator[Proposal]]] = {
    "refused": _refused,
    "tenant": _tenant,
    "isolated": _isolated,
    "unknown-trait": _trait,
    "missing-trait": _trait,
    "unknown-class": _resource_class,
    "missing-class": _resource_class,
    "no-group-policy": _no_group_policy,
    "amount": _amount,
    "groups": _groups,
    "missing-metadata": _metadata,
    "metadata": _metadata,
    "capability": _capability,
    "numa": _numa,
    "pci": _pci,
    "pci-type": _pci_type,
    "image": _image,
    "raises": _raises,
    "hint": _hint,
}

# These kinds have a single proposal, which cannot be tried on the model.
_TEMPLATES = {
    "zone": "name another zone",
    "other-host": "name another host, or none",
    "disabled": "enable it with `openstack compute service set --enable HOST nova-compute`",
    "down": "start nova-compute there, or clear its forced-down flag",
    "empty-group": "give each group at least one resource, the unnumbered group included",
    "trait-conflict": "either require {subject} or forbid it",
    "trait-elsewhere": "put {key} in the request group whose provider has the trait",
    "forbidden-trait": "use hosts without the trait {subject}, or stop forbidding it",
    "no-provider": "restart nova-compute there, which creates the provider again, and read its log if it does not",
    "flavor-name": "add the flavor's name to instance_type in {aggregates}",
    "limit": "raise {subject} above 0",
    "other": "use other hosts, or change the request so that the filter accepts it",
}
