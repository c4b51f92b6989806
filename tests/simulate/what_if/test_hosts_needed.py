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

    needed = simulate(catalog, cloud, scenario).hosts_needed
    hosts = Counter(needed.counts)
    again, left = left_with(hosts)
    assert left == without_a_place(needed.still_stuck, needed.still_unplaced)
    assert [each[:2] for each in again.unplaced] == [each[:2] for each in needed.still_unplaced]
    assert again.hosts_needed.counts == {}
    for kind in hosts:
        assert left_with(hosts - Counter([kind]))[1].keys() - left.keys(), f"one {kind} fewer would do"

    usable = [node.host for node in cloud.nodes] if left and scenario.group_policy != "affinity" else []
    if usable:
        plenty = left_with(hosts + Counter(dict.fromkeys(usable, 4)))[0]
        assert {each.server.id for each in plenty.stuck} == needed.still_stuck
        assert not any(
            each.landings for each in plenty.booted if each.flavor in left and not placed(again, each.flavor)
        )


def placed(result, flavor):
    return any(each.landings for each in result.booted if each.flavor == flavor)
