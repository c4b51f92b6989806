"""Word the advice for a stage: what its check had to assume, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from flavorctl.access import in_service
from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.desired import desired_cloud
from flavorctl.migrate import proof
from flavorctl.migrate.stage import Stage
from flavorctl.migrate.to_classes.old_metadata import old_metadata_advice
from flavorctl.migrate.to_classes.pins import read_pins
from flavorctl.model import Cloud
from flavorctl.nova.keys.known import RENAMED
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.phrases import count, listing


def caveats(old: Catalog, new: Catalog, stage: Stage, existing: Cloud | None, base: Cloud) -> Iterator[str]:
    if not old.scheduler.declared:
        on = AGGREGATE_FILTER in proof.presumed_config(old.scheduler, desired_cloud(old, base)).enabled_filters
        yield (
            f"cloud.scheduler is not declared, so this holds only if {AGGREGATE_FILTER} is "
            f"{'on' if on else 'off'}, as the metadata and keys suggest; declare it to be sure"
        )
    if existing is None:
        unchecked = "aggregates and flavors outside the catalog, and running servers, were not checked"
        applied = ", nor whether the expand stage has been applied" if stage == "contract" else ""
        yield f"no cloud was read: {unchecked}{applied}; --live or --snapshot does that"
    elif existing.servers is None:
        yield "the snapshot has no servers, so running servers were not checked"
    gaining_traits = _aggregates_with_traits(new) - _aggregates_with_traits(old)
    if external := [
        name for name in gaining_traits if not (new.aggregates[name].manage_hosts or new.aggregates[name].selector)
    ]:
        yield f"someone else adds hosts to {listing(external)}: a new member gets its trait only at the next apply"


def _aggregates_with_traits(catalog: Catalog) -> set[str]:
    with_own_traits = {name for name, aggregate in catalog.aggregates.items() if aggregate.traits}
    return with_own_traits | {c.aggregate for c in catalog.node_classes.values() if c.by_trait}


def next_steps(catalog: Catalog, target: str, stage: Stage, base: Cloud) -> Iterator[str]:
    keys = {key for declared in catalog.flavors.values() for key in declared.flavor.extra_specs}
    old_form = any(key.startswith(AGGREGATE_SPEC_PREFIX) if target == "traits" else key in RENAMED for key in keys)
    if stage == "expand" and not old_form:
        return
    path = shlex.quote(str(catalog.root))
    yield f"review the files, and run `flavorctl apply {path}`"
    if stage == "expand":
        yield f"once that is applied, run `flavorctl migrate {path} --to {target} --stage contract --live`"
    if target == "renamed-keys":
        yield from _bare_key_advice(catalog)
    elif stage == "expand":
        yield f"leave {AGGREGATE_FILTER} on: the contract stage says when it can go"
    else:
        yield from _filter_advice(catalog, in_service(desired_cloud(catalog, base)))
        exclusive = (node_class for node_class in catalog.node_classes.values() if node_class.exclusive)
        if names := listing(node_class.name for node_class in exclusive if not node_class.item.get("isolate", True)):
            yield f"take `isolate: false` off {names} once the servers from before the expand stage are gone"


def next_steps_to_classes(old: Catalog, new: Catalog, stage: Stage, base: Cloud) -> Iterator[str]:
    path, cloud = shlex.quote(str(new.root)), desired_cloud(new, base)
    if stage == "expand" and not any(new.flavors[name].node_classes for name in read_pins(new, cloud)[0]):
        return
    yield f"review the files, and run `flavorctl apply {path}`"
    if stage == "expand":
        yield f"once that is applied, run `flavorctl migrate {path} --to classes --stage contract --live`"
        yield (
            "that removes the old keys from the flavors, and from the aggregates where no server needs them; "
            "list a key under `unmanaged` first if a tool other than Nova reads it"
        )
        return
    if dropped := old.aggregates.keys() - new.aggregates.keys():
        yield (
            f"the cloud keeps the unused aggregate {listing(dropped)}: delete it after that apply with "
            "`openstack aggregate`, or with `apply --prune`, which asks for --allow-in-use if its hosts have servers"
        )
    yield from old_metadata_advice(new, cloud)
    if any(c.by_aggregate for c in new.node_classes.values()):
        yield f"the classes still rely on {AGGREGATE_FILTER}; `--to traits` ends that"
    else:
        yield from _filter_advice(new, in_service(cloud))


def _bare_key_advice(catalog: Catalog) -> Iterator[str]:
    if catalog.scheduler.declared and AGGREGATE_FILTER not in catalog.scheduler.enabled_filters:
        return
    for key in (key for key in RENAMED if ":" not in key and not matches_any(key, catalog.unmanaged.extra_specs)):
        effect = f"{AGGREGATE_FILTER} matches it against aggregate metadata"
        if any(key in declared.flavor.extra_specs for declared in catalog.flavors.values()):
            yield f"while the old key {key} remains, it still limits hosts: {effect}"
        elif any(key in aggregate.metadata for aggregate in catalog.aggregates.values()):
            yield f"keep the metadata {key} while servers that booted with the old key run: {effect}"


def _filter_advice(catalog: Catalog, cloud: Cloud) -> Iterator[str]:
    """Say whether the aggregate filter can be turned off, by running the scheduler model with it and without it."""
    config = proof.presumed_config(catalog.scheduler, cloud)
    others = tuple(name for name in config.enabled_filters if name != AGGREGATE_FILTER)
    if catalog.scheduler.declared and others == config.enabled_filters:
        return
    on = Scheduler(cloud, replace(config, enabled_filters=(*others, AGGREGATE_FILTER)))
    off = Scheduler(cloud, replace(config, enabled_filters=others))
    flavors = [shift.flavor for shift in proof.shifts_between(on, off)]
    boots = (BootRequest(s.flavor, s.project, s.zone, volume_backed=s.volume_backed) for s in cloud.servers or ())
    outcomes = Counter((on.place(boot), off.place(boot)) for boot in boots)
    servers = sum(number for (one, other), number in outcomes.items() if one.possible_hosts != other.possible_hosts)
    if flavors:
        yield f"leave {AGGREGATE_FILTER} on: it still decides the hosts of {listing(flavors)}"
    elif servers:
        yield (
            f"leave {AGGREGATE_FILTER} on, and the metadata in place: nothing else limits the hosts of "
            f"{count(servers, 'server')} from before the expand stage; resize or replace those, and run this again"
        )
    elif cloud.servers is None:
        yield (
            f"leave {AGGREGATE_FILTER} on, and the metadata in place, while servers from before the expand stage "
            "run: nothing else limits where they move; run this again with --live to count them"
        )
    else:
        yield f"after that apply, nothing needs {AGGREGATE_FILTER}: take it out of nova.conf, then of cloud.scheduler"
