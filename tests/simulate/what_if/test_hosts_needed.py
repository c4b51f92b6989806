"""`hosts_needed` is put to the test by running the simulation again with those hosts, and with one fewer."""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.model import Quotas
from flavorctl.simulate.lookup import find_hosts_of_zone
from flavorctl.simulate.what_if.run import simulate
from flavorctl.simulate.what_if.scenario import GROUP_POLICIES, Scenario
from tests.builders.busy_clouds import ZONES, busy_cloud
from tests.driver import catalog_of

CASES = int(os.environ.get("FLAVORCTL_CASES", "10"))
CLASSES = ["", "node_classes: {a: {hosts: [h0, h1, h2]}, b: {hosts: [h3, h4]}}"]


def random_case(seed, folder):
    rng = random.Random(seed)
    cloud, config = busy_cloud(seed, hosts=5, servers=25, devices=rng.random() < 0.5)
    catalog = replace(catalog_of(folder, rng.choice(CLASSES)), scheduler=config)
    quotas = Quotas(nova={"p1": {"instances": rng.choice([-1, -1, 8]), "cores": rng.choice([-1, -1, 40])}})
    cloud = replace(desired_cloud(catalog, cloud), quotas=quotas)
    zones = rng.sample(ZONES, rng.choice([0, 0, 1]))
    hosts = {host for zone in zones for host in find_hosts_of_zone(cloud, zone, config)}
    hosts.update(rng.sample([node.host for node in cloud.nodes], rng.choice([0, 1, 2])))
    flavors = rng.sample(list(cloud.flavors.values()), rng.choice([0, 1, 2, 3]))
    scenario = Scenario(
        frozenset(hosts),
        frozenset(zones),
        {rng.choice([*catalog.node_classes, "h0"]): 1} if rng.random() < 0.3 else {},
        tuple((flavor, rng.randint(1, 12)) for flavor in flavors),
        rng.choice(["p1", None]),
        rng.choice([None, None, *ZONES]),
        rng.choice([None] * 5 + list(GROUP_POLICIES)),
    )
    return catalog, cloud, scenario


def without_a_place(stuck, unplaced):
    """Count the servers of each id and of each flavor. A quota is no matter of hosts."""
    return Counter(stuck) + Counter({each.flavor: each.servers for each in unplaced if each.cause != "quota"})


@pytest.mark.parametrize("seed", range(CASES))
def test_the_hosts_suffice_and_one_fewer_does_not(seed, tmp_path):
    catalog, cloud, scenario = random_case(seed, tmp_path)

    def left_with(more):
        result = simulate(catalog, cloud, replace(scenario, added_hosts=Counter(scenario.added_hosts) + more))
        return result, without_a_place([each.server.id for each in result.stuck], result.unplaced)

    first = simulate(catalog, cloud, scenario)
    needed, hosts = first.hosts_needed, Counter(first.hosts_needed.counts)
    again, left = left_with(hosts)
    assert left == without_a_place(needed.still_stuck, needed.still_unplaced)
    assert [each[:2] for each in again.unplaced] == [each[:2] for each in needed.still_unplaced]
    for kind in hosts:
        assert left_with(hosts - Counter([kind]))[1].keys() - left.keys(), f"one {kind} fewer would do"

    # Whether a server that is tied to another one fits depends on where the weighers happen to put the other one.
    tied = {server.id for server in cloud.servers if "same_host" in server.hints}
    if scenario.group_policy == "affinity":
        tied.update(flavor.name for flavor, _ in scenario.boots)
    if hopeless := left.keys() - tied:
        plenty, _ = left_with(hosts + Counter({node.host: 4 for node in cloud.nodes}))
        helped = {each.server.id for each in plenty.evacuated} | {
            each.flavor for each in plenty.booted if each.landings
        }
        assert hopeless.isdisjoint(helped)
