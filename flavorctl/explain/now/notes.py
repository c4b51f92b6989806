"""What to tell the reader beside the answer for a running cloud: a server's past, risks, and what is not known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from flavorctl.catalog.declared import Catalog
from flavorctl.explain.flavor_differences import flavor_differences
from flavorctl.explain.promises import Promises
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud, Flavor, Node, QuotaDriver, Server
from flavorctl.nova.request import BootRequest
from flavorctl.nova.resizing import may_use, migration_obstacle, resize_obstacle
from flavorctl.phrases import listing
from flavorctl.simulate.moves.commands import cautions
from flavorctl.simulate.requests import Request

_NOT_SHOWN = "a host, a network port, a volume's zone, or several servers at once"


def why_in_error(server: Server, has_host_now: bool) -> str:
    """Say what Nova's fault tells of a server in ERROR, and how far an answer for the present explains it."""
    fault = f' Nova\'s fault is "{server.fault.strip()}"' if server.fault.strip() else ""
    if server.host and server.found_no_host:
        return (
            f"{server.name} did boot, and is on {server.host}: it was a later move or rebuild that found no host. "
            "--move and --resize-to explain a move."
        )
    if server.host:
        return f"{server.name} did not fail in scheduling: Nova found it the host {server.host}.{fault}"
    if server.found_no_host is False:
        return f'{server.name} failed for another cause than "No valid host", which may not be shown below.{fault}'
    if server.found_no_host is None:
        return (
            f"{server.name} is in ERROR, and its fault is not known: it may have failed for another cause than "
            "scheduling, and the cloud may have changed since."
        )
    failed = f"{server.name} found no host" + (f" (it was created at {server.created})" if server.created else "")
    if has_host_now:
        return f"{failed}. The cloud has changed since, or the boot asked for what is not simulated: {_NOT_SHOWN}."
    return f"{failed}, and would find none now. The cloud may have changed since, and the cause with it."


def cautions_for_move(request: Request) -> Iterator[str]:
    """Yield what may go wrong after the scheduler has found a host."""
    server, flavor = request.server, request.boot.flavor
    if not (server and request.how):
        return
    if request.how == "resize" and (obstacle := resize_obstacle(server, flavor)):
        yield obstacle
    if request.how == "cold" and (obstacle := migration_obstacle(server)):
        yield obstacle
    yield from cautions(server, request.how)


def broken_promises(catalog: Catalog, cloud: Cloud, boot: BootRequest, nodes: Sequence[Node]) -> Iterator[str]:
    """Name those of the `nodes` that Nova may choose, although the catalog does not allow the server there."""
    if not (nodes and (catalog.node_classes or catalog.aggregates)):
        return
    promises = Promises(catalog, cloud)
    classes, hosts_by_reason = promises.classes_of(boot.flavor), defaultdict(set)
    for node in nodes:
        constraints = promises.constraints[node.root.name]
        breach = promises.class_breach(classes, constraints)
        if breach := breach or (promises.project_breach(boot.project, constraints) if boot.project else None):
            hosts_by_reason[breach.reason].add(node.host)
    for reason, hosts in sorted(hosts_by_reason.items()):
        yield f"Nova may choose {host_list(frozenset(hosts))}, where the catalog does not allow it: {reason}"


def differences(one: Flavor, other: Flavor) -> str:
    """Name the sizes and extra specs in which two flavors differ. The text is empty if they are alike."""
    return listing(name for name, _, _ in flavor_differences(one, other))


def notes_on_flavor(catalog: Catalog, flavor: Flavor, project: str | None) -> Iterator[str]:
    """`flavor` is one of the cloud's, to boot or to resize to."""
    declared = catalog.flavors.get(flavor.name)
    if declared and (names := differences(flavor, declared.flavor)):
        yield f"{flavor.name} is judged as the cloud has it, and the catalog's differs in {names}: see `flavorctl plan`"
    if project and not may_use(flavor, project):
        yield f"the project has no access to {flavor.name}, so only an admin can ask for it"


def notes_on_own_flavor(cloud: Cloud, server: Server) -> Iterator[str]:
    name = server.flavor.name
    if name not in cloud.flavors:
        yield f"the cloud no longer has the flavor {name}, and the server is judged with its own copy"
    elif names := differences(server.flavor, cloud.flavors[name]):
        yield f"the server is judged with the {name} that it booted with, which differs from today's in {names}"


def are_quotas_known(cloud: Cloud, driver: QuotaDriver, project: str) -> bool:
    """An old snapshot may have a project's limits without their use."""
    quotas = cloud.quotas
    if project not in quotas.nova or (driver == "unified_limits" and project in quotas.hidden):
        return False
    return project in quotas.used or not any(server.project == project for server in cloud.servers or ())
