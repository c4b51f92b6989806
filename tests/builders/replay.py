"""Apply a plan's steps to a cloud in memory, and refuse those that the services would refuse.

This shares no code with the planner, so that it can check the planner.
"""

from dataclasses import replace

from flavorctl.model import Aggregate
from flavorctl.nova.names import fold
from flavorctl.plan.steps import (
    AddHost,
    CreateAggregate,
    CreateFlavor,
    CreateTrait,
    DeleteAggregate,
    Grant,
    JoinPlacementAggregate,
    RegisterLimit,
    RemoveHost,
    Revoke,
    SetDescription,
    SetLimits,
    SetMetadata,
    SetQuota,
    SetSpecs,
    UnsetSpec,
    host_of,
)


class RefusedWriteError(AssertionError):
    pass


def _require(holds, why):
    if not holds:
        raise RefusedWriteError(why)


def write(cloud, step):
    """Return the cloud after one step."""
    return {"flavor": _write_flavor, "aggregate": _write_aggregate}.get(step.kind, _write_other)(cloud, step)


def _merged(keys, values):
    merged = {key: value for key, value in {**keys, **values}.items() if value is not None}
    _require(len(set(map(fold, merged))) == len(merged), "two spellings of a key")
    return merged


def _write_flavor(cloud, step):
    flavors = dict(cloud.flavors)
    if isinstance(step, CreateFlavor):
        new = replace(step.flavor, id=step.flavor.id or f"id-{step.name}", extra_specs={}, projects=frozenset())
        _require(all(fold(new.name) != fold(f.name) and fold(new.id) != fold(f.id) for f in flavors.values()), "taken")
        return replace(cloud, flavors=flavors | {step.name: new})
    _require(step.name in flavors, "no such flavor")
    old = flavors.pop(step.name)
    match step:
        case SetDescription():
            flavors[step.name] = replace(old, description=step.description)
        case Grant() | Revoke():
            _require(not old.public and (step.project_id in old.projects) == isinstance(step, Revoke), "bad grant")
            flavors[step.name] = replace(old, projects=old.projects ^ {step.project_id})
        case SetSpecs():
            _require(step.values, "no specs to set")
            flavors[step.name] = replace(old, extra_specs=_merged(old.extra_specs, step.values))
        case UnsetSpec():
            _require(step.key in old.extra_specs, "no such spec")
            flavors[step.name] = replace(old, extra_specs=_merged(old.extra_specs, {step.key: None}))
    return replace(cloud, flavors=flavors)


def _zones(aggregates, host):
    return {a.availability_zone for a in aggregates.values() if host in a.hosts} - {None}


def _write_aggregate(cloud, step):
    aggregates, with_servers = dict(cloud.aggregates), {server.host for server in cloud.servers or ()}
    if isinstance(step, CreateAggregate):
        _require(fold(step.name) not in map(fold, aggregates), "the name is taken")
        return replace(cloud, aggregates=aggregates | {step.name: Aggregate(step.name, availability_zone=step.zone)})
    _require(step.name in aggregates, "no such aggregate")
    new = old = aggregates.pop(step.name)
    match step:
        case DeleteAggregate():
            _require(not old.hosts, "it has hosts")
            return replace(cloud, aggregates=aggregates)
        case SetMetadata():
            values = dict(step.values)
            zone = values.pop("availability_zone", old.availability_zone)
            _require(zone == old.availability_zone or (zone and not old.hosts & with_servers), "the zone cannot change")
            new = replace(old, metadata=_merged(old.metadata, values), availability_zone=zone)
        case AddHost() | RemoveHost():
            _require((step.host in old.hosts) == isinstance(step, RemoveHost), "bad membership change")
            new = replace(old, hosts=old.hosts ^ {step.host})
    aggregates[step.name] = new
    for host in old.hosts | new.hosts:
        zones = _zones(aggregates, host)
        _require(len(zones) < 2, f"{host} would be in two zones")
        _require(host not in with_servers or zones == _zones(cloud.aggregates, host), f"{host} has servers")

    def with_placement_aggregates(node):
        joins, names = isinstance(step, AddHost | JoinPlacementAggregate), node.root.aggregates
        return replace(node, root=replace(node.root, aggregates=names | {step.name} if joins else names - {step.name}))

    nodes = tuple(with_placement_aggregates(node) if node.host == host_of(step) else node for node in cloud.nodes)
    return replace(cloud, aggregates=aggregates, nodes=nodes)


def _write_other(cloud, step):
    quotas = cloud.quotas
    match step:
        case CreateTrait():
            return replace(cloud, traits=cloud.traits | {step.name})
        case RegisterLimit():
            registered = {**quotas.registered, step.name: step.limit.default}
            return replace(cloud, quotas=replace(quotas, registered=registered))
        case SetQuota() | SetLimits():
            field = "nova" if isinstance(step, SetQuota) else "limits"
            _require(field == "nova" or step.limits.keys() <= quotas.registered.keys(), "no registered limit")
            limits = getattr(quotas, field)
            limits = {**limits, step.name: _merged(limits.get(step.name, {}), step.limits)}
            return replace(cloud, quotas=replace(quotas, **{field: limits}))

    def with_traits(node):
        traits = frozenset(_merged(dict.fromkeys(node.root.traits, ""), step.values))
        _require(traits - node.root.traits <= cloud.traits, "no such trait")
        return replace(node, root=replace(node.root, traits=traits))

    nodes = tuple(with_traits(node) if node.root.name == step.name else node for node in cloud.nodes)
    return replace(cloud, nodes=nodes)


def interleaving(stages, rng):
    """Yield the steps in one order that apply could take. Each job has its own pace, so that some get far ahead."""
    for stage in stages:
        waiting = [(step, step.locks) for step in stage]
        pace = {locks: rng.random() ** 4 + 1e-6 for _, locks in waiting}
        while waiting:
            held, ready = set(), []
            for index, (_, locks) in enumerate(waiting):
                if held.isdisjoint(locks):
                    ready.append(index)
                held |= locks
            [chosen] = rng.choices(ready, [pace[waiting[index][1]] for index in ready])
            yield waiting.pop(chosen)[0]
