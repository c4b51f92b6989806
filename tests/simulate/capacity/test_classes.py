"""Compare capacity's counts, and the simulator's `room`, with claiming servers until none fits."""

from collections import Counter
from dataclasses import replace

from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.capacity.classes import class_capacities
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import busy_cloud
from tests.driver import catalog_of


def claims_until_refused(sim, request):
    claimed = Counter()
    with sim.trial():
        while node := sim.place(request).best:
            sim.claim(request, node)
            claimed[node] += 1
    return claimed


def test_an_exact_count_is_reached_and_no_count_is_exceeded(tmp_path):
    catalog, seen = catalog_of(tmp_path), Counter()
    for seed in range(6):
        sim = Simulator(*busy_cloud(seed, hosts=3, servers=seed * 2), any_project=True)
        [everything] = class_capacities(sim, catalog)
        for name, counted in everything.flavors.items():
            request = Request(BootRequest(sim.cloud.flavors[name]))
            claimed = claims_until_refused(sim, request)
            assert sim.room(request) == claimed, (seed, name)
            # Nova itself overfills the RAM outside huge pages.
            if "RAM outside huge pages" not in counted.limits:
                assert counted.servers >= claimed.total(), (seed, name)
                assert not counted.exact or counted.servers == claimed.total(), (seed, name)
                seen[counted.exact] += counted.servers > 0
    assert min(seen[True], seen[False]) > 3


def test_room_heeds_an_anti_affinity_group_and_specs_that_read_usage():
    sim = Simulator(*busy_cloud(1, hosts=3, servers=3, devices=False))
    small = Flavor("small", 1, 512)
    few = replace(small, extra_specs={"capabilities:num_instances": "<= 2"})
    for boot in (BootRequest(small, hints={"group": ("pairs",)}), BootRequest(few)):
        claimed = claims_until_refused(sim, Request(boot))
        assert sim.room(Request(boot)) == claimed
        assert 0 < claimed.total() < claims_until_refused(sim, Request(BootRequest(small))).total()
