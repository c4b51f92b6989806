"""Notes that tell the reader of an explanation what it assumes and what it could not know."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from flavorctl.access import as_admins_boot_it
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.nodes import declared_hardware, with_hardware
from flavorctl.explain.proposals import alias_advice
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud
from flavorctl.nova.guest import guest_topology, is_windows, read_guest, start_failures
from flavorctl.nova.hints import SERVER_LIST_HINTS
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.phrases import listing
from flavorctl.spelling import nearest

HINTS_THAT_NEED_SERVERS = frozenset({"group", *SERVER_LIST_HINTS})


def notes_on_catalog(catalog: Catalog, cloud: Cloud, boot: BootRequest) -> Iterator[str]:
    declared = catalog.flavors.get(boot.flavor.name)
    if new_name := catalog.new_names.get(boot.flavor.name):
        yield f"the flavor is renamed to {new_name} and retired, so no project can boot it"
    elif declared is None:
        yield f"the catalog does not name {boot.flavor.name}, so it is judged as the cloud has it"
    elif declared.retired:
        yield "the flavor is retired, so no project can boot it"
    if boot.project and boot.project not in cloud.projects:
        near = nearest(boot.project, cloud.projects)
        yield f"the catalog does not name the project {boot.project}" + (f"; did you mean {near}?" if near else "")
    if not catalog.scheduler.declared:
        yield "the catalog does not declare cloud.scheduler, so filters that are off by default may be on"


def notes_on_request(cloud: Cloud, boot: BootRequest) -> Iterator[str]:
    if not boot.flavor.disk and not boot.volume_backed:
        yield "the flavor has no disk, so members can boot it only from a volume: see --boot-from-volume"
    named = {server for hint in SERVER_LIST_HINTS for server in boot.hints.get(hint, ())}
    if cloud.servers is None and (named or "group" in boot.hints):
        yield "the hints refer to servers, which are known only with --live or --snapshot"
    elif unknown := named and named - {server.id for server in cloud.servers or ()}:
        yield f"there is no server {listing(unknown)}, and Nova does not report that as an error"


def notes_on_unused_inputs(scheduler: Scheduler, boot: BootRequest, reported: Collection[str | None]) -> Iterator[str]:
    """Name the inputs that have no part in the answer. Those in `reported` have a warning that says so already."""
    nova, trace = scheduler.config.nova, scheduler.explain(boot)
    if trace.outcome.refused:
        return

    def answer(request: BootRequest) -> object:
        flavor, image = request.flavor, request.image_properties
        return (
            scheduler.explain(request),
            guest_topology(flavor, image),
            is_windows(image),
            start_failures(flavor, image, nova),
        )

    image, hints = boot.image_properties, boot.hints
    without_each = {
        f"the image's {name}": replace(boot, image_properties={key: image[key] for key in image if key != name})
        for name in image.keys() - {*reported, "min_ram", "min_disk", "size"}
    }
    for name in hints.keys() - set(reported):
        without_each[f"the hint {name}"] = replace(boot, hints={key: hints[key] for key in hints if key != name})
    if unused := [label for label, request in without_each.items() if answer(request) == answer(boot)]:
        yield f"the model gives the same hosts without {listing(unused, len(unused))}"
    if (boot.volume_backed or not boot.flavor.disk) and (sizes := image.keys() & {"min_disk", "size"}):
        why = "the volume's size is not known" if boot.volume_backed else "a root disk of 0 takes the image's size"
        yield f"nothing was compared with the image's {listing(sizes)}, as {why}"


def notes_on_aliases(scheduler: Scheduler, boot: BootRequest) -> Iterator[str]:
    """The model takes an alias to match its devices, unless the catalog gives the type of both."""
    hosts, config = scheduler.place(boot).possible_hosts, scheduler.config
    devices = read_guest(boot.flavor, boot.image_properties, config.nova).devices if hosts else ()
    for alias in dict.fromkeys(device.alias for device in devices):
        pools = [pool for node in scheduler.cloud.nodes if node.host in hosts for pool in node.pci or ()]
        types = {pool.device_type for pool in pools if pool.alias == alias}
        if alias not in config.pci_alias_device_types or not types or None in types:
            yield f"no API shows PCI aliases or devices, so if boots find no host, {alias_advice(alias)}"


def notes_on_existing_cloud(catalog: Catalog, existing: Cloud, applied: Scheduler, boot: BootRequest) -> Iterator[str]:
    """Say why a real boot may fail today although it succeeds in `applied`, the model with the catalog applied."""
    flavor = existing.flavors.get(boot.flavor.name)
    if flavor is None:
        yield "the cloud does not have this flavor yet: `flavorctl apply` creates it"
        return
    flavor = flavor if boot.project else as_admins_boot_it(flavor)
    cloud = with_hardware(existing, declared_hardware(catalog.node_classes, applied.cloud))
    before = Scheduler(cloud, catalog.scheduler, any_project=True).place(replace(boot, flavor=flavor))
    after = applied.place(boot)
    if (before.hosts, before.undecided.keys()) != (after.hosts, after.undecided.keys()):
        hosts = host_list(before.possible_hosts) or "no host"
        yield f"until the catalog is applied, it reaches {hosts}: `flavorctl plan` shows what differs"
    elif after.hosts:
        yield "hosts are treated as empty here: if boots still fail, --now shows which hosts have room"
