"""What each write does to a cloud and which writes are refused, written apart from the planner to check it."""

from dataclasses import replace

from flavorctl.model import Aggregate
from flavorctl.nova.names import fold


class RefusedWriteError(AssertionError):
    pass


def require(holds, why):
    if not holds:
        raise RefusedWriteError(why)


def write(cloud, step):
    return {"flavor": _flavor, "aggregate": _aggregate}.get(step.kind, _other)(cloud, step)


def _merged(keys, values):
    merged = {key: value for key, value in {**keys, **values}.items() if value is not None}
    require(len(set(map(fold, merged))) == len(merged), "two spellings of a key")
    return merged


def _flavor(cloud, step):
    flavors = dict(cloud.flavors)
    if step.op == "create_flavor":
        new = replace(step.flavor, id=step.flavor.id or f"id-{step.name}", extra_specs={}, projects=frozenset())
        require(all(fold(new.name) != fold(f.name) and fold(new.id) != fold(f.id) for f in flavors.values()), "taken")
        return replace(cloud, flavors=flavors | {step.name: new})
    require(step.name in flavors, "no such flavor")
    old = flavors.pop(step.name)
    if step.op == "set_description":
        flavors[step.name] = replace(old, description=step.target)
    elif step.op in ("grant", "revoke"):
        require(not old.public and (step.target in old.projects) == (step.op == "revoke"), "bad access change")
        flavors[step.name] = replace(old, projects=old.projects ^ {step.target})
    elif step.op != "delete_flavor":
        require(step.values or step.target in old.extra_specs, "no such spec")
        flavors[step.name] = replace(old, extra_specs=_merged(old.extra_specs, step.values or {step.target: None}))
    return replace(cloud, flavors=flavors)


def _zones(aggregates, host):
    return {a.availability_zone for a in aggregates.values() if host in a.hosts} - {None}


def _aggregate(cloud, step):
    aggregates, busy = dict(cloud.aggregates), {server.host for server in cloud.servers or ()}
    if step.op == "create_aggregate":
        require(fold(step.name) not in map(fold, aggregates), "the name is taken")
        return replace(cloud, aggregates=aggregates | {step.name: Aggregate(step.name, availability_zone=step.target)})
    require(step.name in aggregates, "no such aggregate")
    new = old = aggregates.pop(step.name)
    if step.op == "delete_aggregate":
        require(not old.hosts, "it has hosts")
        return replace(cloud, aggregates=aggregates)
    if step.op == "set_metadata":
        values = dict(step.values)
        zone = values.pop("availability_zone", old.availability_zone)
        require(zone == old.availability_zone or (zone and not old.hosts & busy), "the zone cannot change")
        new = replace(old, metadata=_merged(old.metadata, values), availability_zone=zone)
    elif step.op in ("add_host", "remove_host"):
        require((step.host in old.hosts) == (step.op == "remove_host"), "bad membership change")
        new = replace(old, hosts=old.hosts ^ {step.host})
    aggregates[step.name] = new
    for host in old.hosts | new.hosts:
        zones = _zones(aggregates, host)
        require(len(zones) < 2, f"{host} would be in two zones")
        require(host not in busy or zones == _zones(cloud.aggregates, host), f"{host} has servers")

    def copied(root):
        joins = step.op in ("add_host", "join_copy")
        return replace(root, aggregates=root.aggregates | {step.name} if joins else root.aggregates - {step.name})

    nodes = tuple(replace(node, root=copied(node.root)) if node.host == step.host else node for node in cloud.nodes)
    return replace(cloud, aggregates=aggregates, nodes=nodes)


def _other(cloud, step):
    quotas = cloud.quotas
    if step.op == "create_trait":
        return replace(cloud, traits=cloud.traits | {step.name})
    if step.op == "register_limit":
        return replace(
            cloud, quotas=replace(quotas, registered={**quotas.registered, step.name: step.limits["default"]})
        )
    if step.op in ("set_limits", "set_quota"):
        require(step.op == "set_quota" or step.limits.keys() <= quotas.registered.keys(), "no registered limit")
        part = "nova" if step.op == "set_quota" else "limits"
        limits = getattr(quotas, part)
        limits = {**limits, step.name: {**limits.get(step.name, {}), **step.limits}}
        return replace(cloud, quotas=replace(quotas, **{part: limits}))

    def marked(root):
        traits = frozenset(_merged(dict.fromkeys(root.traits, ""), step.values))
        require(traits - root.traits <= cloud.traits, "no such trait")
        return replace(root, traits=traits)

    nodes = tuple(replace(n, root=marked(n.root)) if n.root.name == step.name else n for n in cloud.nodes)
    return replace(cloud, nodes=nodes)


def interleaving(stages, rng):
    """One order in which apply could make the writes. Each job has its own pace, so that some get far ahead."""
    for stage in stages:
        waiting, pace = list(stage), {step.locks: rng.random() ** 4 + 1e-6 for step in stage}
        while waiting:
            held, ready = set(), []
            for index, step in enumerate(waiting):
                if held.isdisjoint(step.locks):
                    ready.append(index)
                held |= step.locks
            yield waiting.pop(rng.choices(ready, [pace[waiting[index].locks] for index in ready])[0])
