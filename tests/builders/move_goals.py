"""Small, tight clouds with goals for a plan of moves, a check of a plan, and the best plan by brute force.

The check and the brute force ask only the simulator, so they share no code with the search.
"""

import random
from collections import deque
from dataclasses import replace

from flavorctl.model import Flavor, Inventory, Server, ServerGroup
from flavorctl.nova.releases import DEFAULT_RELEASE
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.moves import Goal
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders import nodes
from tests.builders.busy_clouds import busy_cloud, busy_config


def sized(ram, vcpus=1, specs=None, **fields):
    """A flavor with `ram` GiB."""
    return Flavor(f"r{ram}c{vcpus}", vcpus, ram * 1024, 1, extra_specs=specs or {}, **fields)


def running(name, flavor, **fields):
    """A server for `host`. A number stands for a flavor with that many GiB."""
    return Server(name, name, "p1", sized(flavor) if isinstance(flavor, int) else flavor, **fields)


def host(name, ram, *servers, vcpus=64, traits=(), resources=None, **fields):
    """A node with `ram` GiB, which has its host's name, and its servers."""
    inventories = {
        "VCPU": Inventory(vcpus, vcpus, used=sum(server.flavor.vcpus for server in servers)),
        "MEMORY_MB": Inventory(ram * 1024, ram * 1024, used=sum(server.flavor.ram for server in servers)),
        "DISK_GB": Inventory(1000, 1000, used=sum(server.flavor.disk for server in servers)),
    }
    node = replace(nodes.node(name, **fields), root=nodes.provider(name, traits, **inventories | (resources or {})))
    return node, [replace(server, host=name, node=name) for server in servers]


def simulator_of(*hosts, aggregates=(), groups=(), config=None, **fields):
    servers = tuple(server for _, its_servers in hosts for server in its_servers)
    fields = {"microversion": DEFAULT_RELEASE.microversion, "servers": servers, "server_groups": tuple(groups)} | fields
    return Simulator(nodes.cloud([node for node, _ in hosts], *aggregates, **fields), config or busy_config())


def drain(simulator, *hosts, **fields):
    leaving = [server.id for server in simulator.servers.values() if server.host in hosts]
    return Goal(leaving, frozenset(hosts), **fields)


def room_for(flavor, count=1, **fields):
    return Goal(room_for=Request(BootRequest(flavor)), count=count, **fields)


def only(**hosts_by_server):
    """The `allowed_nodes` of a goal, as in only(a="h1 h2"). Other servers may go anywhere."""
    allowed = {server: frozenset(hosts.split()) for server, hosts in hosts_by_server.items()}
    return lambda server: allowed.get(server.id)


def tight_case(seed, hosts=4, servers=6, slack=(0, 1, 1, 2, 3, 4)):
    """Return a simulator whose hosts have little more than their servers use, or even less, and a goal for it."""
    rng = random.Random(seed)
    on_host = [[] for _ in range(hosts)]
    for number in range(servers):
        status = rng.choice(["ACTIVE"] * 8 + ["SHUTOFF", "PAUSED", "ERROR"])
        server = running(f"s{number}", sized(rng.randint(1, 5), rng.randint(1, 3)), status=status)
        on_host[number if number < hosts else rng.randrange(hosts)].append(server)
    built = []
    for number, its_servers in enumerate(on_host):
        ram = sum(server.flavor.ram for server in its_servers) // 1024 + rng.choice(slack)
        vcpus = sum(server.flavor.vcpus for server in its_servers) + rng.choice([-1, *slack, 8, 8, 8, 8])
        versions = {"hypervisor_version": rng.choice([8002000, 8002000, 9000000])}
        built.append(host(f"h{number}", ram, *its_servers, vcpus=max(vcpus, 1), capabilities=versions))
    members = tuple(f"s{number}" for number in rng.sample(range(servers), rng.randint(0, 3)))
    simulator = simulator_of(*built, groups=[ServerGroup("apart", "apart", "anti-affinity", members)])
    return simulator, random_goal(rng, simulator)


def busy_case(seed, hosts=3, servers=7):
    """Return a simulator with zones, hints, vGPUs, NUMA cells and PCI devices, and a goal for it."""
    simulator = Simulator(*busy_cloud(seed, hosts, servers))
    return simulator, random_goal(random.Random(seed), simulator)


def random_goal(rng, simulator):
    servers, names = list(simulator.servers.values()), list(simulator.hosts)
    allowed = {one.id: frozenset(rng.sample(names, len(names) - 1)) for one in servers if rng.random() < 0.3}
    promises = {"allowed_nodes": lambda server: allowed.get(server.id)}
    kind = rng.choice(["drain", "misplaced", "room"])
    if kind == "drain":
        return drain(simulator, rng.choice(servers).host, **promises)
    if kind == "misplaced":
        return Goal([server.id for server in rng.sample(servers, min(len(servers), rng.randint(1, 3)))], **promises)
    goal = room_for(rng.choice(servers).flavor, **promises)
    return replace(goal, count=sum(simulator.room(goal.room_for).values()) + rng.randint(1, 2))


def possible_moves(simulator, goal, server, first_node):
    """Return the gentlest kind of migration to each node that may take a server now."""
    kinds = {"ACTIVE": ("cold", "live"), "PAUSED": ("live",), "SHUTOFF": ("cold",)}.get(server.status, ())
    if "resources:VGPU" in server.flavor.extra_specs and "cold" in kinds:
        version = simulator.hosts[server.node].node.capabilities["hypervisor_version"]
        kinds = kinds if version >= 8001000 and simulator.config.nova >= 29 else ("cold",)
    allowed = goal.allowed_nodes(server)
    return {
        node: how
        for how in kinds
        for node in sorted(simulator.place(simulator.request_to_move(server, how)).nodes)
        if simulator.hosts[node].node.host not in goal.closed_hosts
        and (allowed is None or node in allowed)
        and not (server.id in goal.leaving and node == first_node)
    }


def unmet(simulator, goal, first_nodes):
    staying = sum(simulator.servers[server_id].node == first_nodes[server_id] for server_id in goal.leaving)
    return staying + (max(goal.count - sum(simulator.room(goal.room_for).values()), 0) if goal.room_for else 0)


def checked_score(simulator, goal, plan):
    """Check each move of a plan of migrations, and return how much of the goal it leaves unmet, and its length."""
    first_nodes = {server.id: server.node for server in simulator.servers.values()}
    with simulator.trial():
        for move in plan.moves:
            server = simulator.servers[move.server.id]
            assert server.host == move.from_host
            assert possible_moves(simulator, goal, server, first_nodes[server.id]).get(move.to_node) == move.how
            simulator.claim(simulator.request_to_move(server, move.how), move.to_node)
        assert unmet(simulator, goal, first_nodes) == len(plan.stuck) + plan.missing_room
    return len(plan.stuck) + plan.missing_room, len(plan.moves)


def brute_force(simulator, goal):
    """Visit every state that migrations can reach, the nearest first, and return the best score."""
    first_nodes = {server.id: server.node for server in simulator.servers.values()}
    best, queue = (unmet(simulator, goal, first_nodes), 0), deque([()])
    seen = {_state(simulator)}

    def migrate(server_id, node, how):
        simulator.claim(simulator.request_to_move(simulator.servers[server_id], how), node)

    while queue and best[0]:
        path = queue.popleft()
        with simulator.trial():
            for step in path:
                migrate(*step)
            for server in list(simulator.servers.values()):
                for node, how in possible_moves(simulator, goal, server, first_nodes[server.id]).items():
                    with simulator.trial():
                        migrate(server.id, node, how)
                        if (state := _state(simulator)) not in seen:
                            seen.add(state)
                            queue.append((*path, (server.id, node, how)))
                            best = min(best, (unmet(simulator, goal, first_nodes), len(path) + 1))
    return best


def _state(simulator):
    return tuple((frozenset(state.servers), state.hardware) for state in simulator.hosts.values())
