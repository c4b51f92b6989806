"""Write aggregates and resource providers. Every call may be repeated.

The caller must not write to one aggregate, or for one host, in parallel: Nova would answer 200, and leave the
scheduler's cache, the Placement aggregate or the host's zone wrong.
"""

from collections.abc import Collection, Mapping

from flavorctl.cloud.bodies import AggregateBody, CreatedAggregateBody
from flavorctl.cloud.failures import ATTEMPTS, pause
from flavorctl.cloud.flavors import RACE_FIX
from flavorctl.cloud.read import read_aggregates
from flavorctl.cloud.replies import Reply
from flavorctl.cloud.session import Session, segment
from flavorctl.errors import CloudError, FaultCode
from flavorctl.model import Aggregate

_GENERATION = "resource_provider_generation"


def create_aggregate(session: Session, name: str, zone: str | None) -> Aggregate:
    body = {"aggregate": {"name": name} | ({"availability_zone": zone} if zone else {})}
    reply = session.request("compute", "POST", "/os-aggregates", body, accept=(409,))
    if reply.status != 409:
        created = reply.field("aggregate", CreatedAggregateBody)
        return Aggregate(name, availability_zone=zone, id=created.id, uuid=created.uuid)
    found = read_aggregates(session).get(name)
    if found is None or found.availability_zone != zone:
        raise reply.error(RACE_FIX)
    return found


def delete_aggregate(session: Session, aggregate: Aggregate) -> None:
    session.request("compute", "DELETE", f"/os-aggregates/{aggregate.id}", accept=(404,))


def _send_action(session: Session, aggregate: Aggregate, action: str, body: object, *accept: int) -> Reply:
    return session.request("compute", "POST", f"/os-aggregates/{aggregate.id}/action", {action: body}, accept=accept)


def set_metadata(session: Session, aggregate: Aggregate, metadata: Mapping[str, str | None]) -> None:
    """A value of None deletes its key. The zone is the key `availability_zone`."""
    _send_action(session, aggregate, "set_metadata", {"metadata": dict(metadata)})


def _has_host(session: Session, aggregate: Aggregate, host: str) -> bool:
    current = session.get_if_exists("compute", f"/os-aggregates/{aggregate.id}", "aggregate", AggregateBody)
    return current is not None and host in (current.hosts or ())


def add_host(session: Session, aggregate: Aggregate, host: str) -> None:
    reply = _send_action(session, aggregate, "add_host", {"host": host}, 409)
    if reply.status == 409:
        if not _has_host(session, aggregate, host):
            raise reply.error()
        # Two writers may have left the scheduler a stale member list. Any metadata write sends it the true one.
        set_metadata(session, aggregate, {})


def remove_host(session: Session, aggregate: Aggregate, host: str) -> None:
    for attempt in range(ATTEMPTS):
        reply = _send_action(session, aggregate, "remove_host", {"host": host}, 404, 409)
        # remove_host_from_aggregate also answers 404 for a member whose records it cannot find.
        if reply.status == 404 and _has_host(session, aggregate, host):
            raise CloudError(
                f"Nova keeps {host} in the aggregate, because it finds no compute service or no node for that host",
                f"start nova-compute on {host}, so that it registers again, and then apply again",
            )
        if reply.status != 409:
            return
        if reply.error().code is not FaultCode.PLACEMENT_CONFLICT:  # the host has servers in the zone
            break
        pause(attempt)
    raise reply.error()


def create_trait(session: Session, name: str) -> None:
    session.request("placement", "PUT", f"/traits/{segment(name)}")


def update_provider(
    session: Session, uuid: str, part: str, add: Collection[str] = (), remove: Collection[str] = ()
) -> None:
    """Change some of a provider's `traits` or `aggregates`, which Placement only replaces as a whole.

    Any boot on the host raises its generation, so a conflict means reading and merging again.
    """
    path = f"/resource_providers/{uuid}/{part}"
    for attempt in range(ATTEMPTS * 2):
        reply = session.get("placement", path)
        current = reply.field(part, set[str])
        wanted = current.union(add).difference(remove)
        if wanted == current:
            return
        body = {part: sorted(wanted), _GENERATION: reply.field(_GENERATION, int)}
        reply = session.request("placement", "PUT", path, body, accept=(409,))
        if reply.status != 409:
            return
        pause(attempt // 3)
    raise reply.error("the host is very busy: apply again")
