import random
from dataclasses import replace

import numpy as np
import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_everything
from flavorctl.model import HostUsage, Inventory, PciPool, Server, ServerGroup
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.weighers.known import FORMULAS
from flavorctl.nova.settings.options import OPTIONS_BY_NAME
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, WEIGHERS, WEIGHERS_BY_NAME
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.nodes import aggregate, cloud, flavor, node

RAM = WEIGHERS_BY_NAME["RAMWeigher"].path


def host(name, free_ram=1000, servers=0, **fields):
    return node(name, usage=HostUsage(16, 0, free_ram, 1000, servers), **fields)


def simulator_of(a_cloud, nova=34, **options):
    return Simulator(a_cloud, SchedulerConfig(True, nova, weighers={name: str(one) for name, one in options.items()}))


def shares(simulator, weigher, **boot):
    ranking = simulator.place(Request(BootRequest(flavor(), **boot))).ranking()
    assert all(one.weight == pytest.approx(sum(one.weighers.values())) for one in ranking)
    return {one.host: one.weighers.get(weigher) for one in ranking}


def test_every_weigher_has_a_formula():
    assert tuple(formula.weigher for formula in FORMULAS) == WEIGHERS


def test_free_memory_is_scaled_from_zero_and_a_count_of_servers_from_the_lowest():
    hosts = cloud([host("a", 4000, 10), host("b", 1000, 12), host("c", -500, 11)])
    simulator = simulator_of(hosts, num_instances_weight_multiplier=-2)
    assert shares(simulator, "RAMWeigher") == {"a": 1, "b": 0.25, "c": 0}
    assert shares(simulator, "NumInstancesWeigher") == {"a": 0, "b": -2, "c": -1}


def test_free_vcpus_count_with_the_nodes_own_ratio_or_else_placements_or_else_the_releases():
    doubled = {"VCPU": Inventory(16, 16, ratio=2.0)}
    declared = host("a", resources=doubled, capabilities={"cpu_allocation_ratio": 8.0})
    hosts = cloud([declared, host("b", resources=doubled), host("c", resources={"VCPU": 0})])
    simulator = simulator_of(hosts, nova=25)
    request = simulator.place(Request(BootRequest(flavor()))).request
    assert simulator.weighing.shares(np.arange(3), request)["CPUWeigher"].tolist() == [0.5, 0.125, 1]


def test_a_lone_host_is_not_weighed():
    assert shares(simulator_of(cloud([host("a")])), "RAMWeigher") == {"a": 0}


@pytest.mark.parametrize(
    ("values", "expected"), [([], 3), (["5"], 5), (["5", " -1.5"], -1.5), (["1", "1,2"], 3), (["nan"], 3)]
)
def test_the_smallest_multiplier_of_a_hosts_aggregates_counts_if_all_are_numbers(values, expected):
    aggregates = [aggregate(f"g{n}", "a", {"ram_weight_multiplier": value}) for n, value in enumerate(values)]
    simulator = simulator_of(cloud([host("a"), host("b")], *aggregates), ram_weight_multiplier=3)
    assert shares(simulator, "RAMWeigher") == {"a": expected, "b": 3}


@pytest.mark.parametrize(
    ("classes", "expected"), [(RAM, 1), (f"{ALL_WEIGHERS},{RAM}", 2), ("site.RAMWeigher", None), ("", None)]
)
def test_a_weigher_runs_as_often_as_weight_classes_yields_it(classes, expected):
    assert shares(simulator_of(cloud([host("a"), host("b")]), weight_classes=classes), "RAMWeigher")["a"] == expected


@pytest.mark.parametrize(("nova", "expected"), [(27, None), (28, 1)])
def test_a_release_runs_only_the_weighers_that_it_has(nova, expected):
    hosts = cloud([host(name, capabilities={"hypervisor_version": number}) for name, number in (("a", 8), ("b", 9))])
    assert shares(simulator_of(hosts, nova), "HypervisorVersionWeigher")["b"] == expected


def test_weights_follow_a_claim_and_its_undoing():
    simulator = simulator_of(cloud([host("a", 4096), host("b", 4096)]), image_props_weight_multiplier=1)
    image = {"image_properties": {"os_distro": "debian"}}
    with simulator.trial():
        simulator.claim(Request(BootRequest(flavor(), **image)), "a.node")
        assert shares(simulator, "RAMWeigher") == {"a": 0.5, "b": 1}
        assert shares(simulator, "ImagePropertiesWeigher", **image) == {"a": 1, "b": 0}
    assert shares(simulator, "RAMWeigher") == {"a": 1, "b": 1}
    assert shares(simulator, "ImagePropertiesWeigher", **image) == {"a": 0, "b": 0}


def test_the_nodes_of_one_service_share_its_count_of_a_groups_members():
    nodes = [replace(host("a"), root=host("second").root), host("a"), host("b")]
    member = Server("1", "1", "p", flavor(), "a", "a.node")
    group = ServerGroup("g", "g", "soft-anti-affinity", ("1",))
    simulator = simulator_of(cloud(nodes, servers=(member,), server_groups=(group,)))
    ranking = simulator.place(Request(BootRequest(flavor(), hints={"group": ("g",)}))).ranking()
    found = {one.node: one.weighers["ServerGroupSoftAntiAffinityWeigher"] for one in ranking}
    assert found == {"b.node": 1, "a.node": 0, "second.node": 0}


def test_what_is_assumed_is_named_only_for_the_weighers_that_are_on():
    hosts = cloud([host("a")])
    [assumed] = simulator_of(hosts, build_failure_weight_multiplier=0).weighing.assumptions
    assert all(name in assumed for name in ("PCIWeigher", "IoOpsWeigher", "MetricsWeigher", "CrossCellWeigher"))
    assert "BuildFailureWeigher" not in assumed
    own, subset = simulator_of(hosts, weight_classes=f"{RAM},site.Power", host_subset_size=3).weighing.assumptions
    assert "site.Power" in own and "best 3 hosts" in subset


DEVICE = {"vendor_id": "10de", "product_id": "20b0", "device_type": "type-PCI"}
LAB_HOSTS = [
    {"name": "a", "vcpus": 8, "memory_mb": 4096, "ratios": {"MEMORY_MB": 2.0}, "hypervisor_version": 8000},
    {"name": "b", "vcpus": 32, "disk_gb": 300, "reserved": {"VCPU": 2, "DISK_GB": 20}, "hypervisor_version": 9000},
    {"name": "c", "memory_mb": 16384, "disk_gb": 60, "pci": [DEVICE | {"count": 3}], "hypervisor_version": 8200},
    {"name": "d", "numa_cells": [{"vcpus": 2, "pcpus": 4, "memory_mb": 4096}] * 2, "pci": [DEVICE | {"count": 1}]},
]
IMAGES = {
    "debian": {"os_distro": "debian", "hw_qemu_guest_agent": "yes", "architecture": "x86_64"},
    "windows": {"os_distro": "windows", "hw_qemu_guest_agent": "True", "team": "web"},
}


def test_the_weights_are_novas_under_random_multipliers(lab):
    lab.reset(hosts=LAB_HOSTS)
    lab.create_flavor("big", 4, 3072, 20, ephemeral=5), lab.create_flavor("small", 1, 512, 1)
    for name, properties in IMAGES.items():
        lab.create_image(name, **properties)
    near, far = (lab.create_server_group(policy) for policy in ("soft-affinity", "soft-anti-affinity"))
    boots = [("big", "a", "debian", near), ("big", "a", "windows", far), ("small", "b", "windows", near)]
    boots += [("small", "b", "windows", near), ("big", "c", "debian", far)]
    for flavor_name, host_name, image, group in boots:
        assert lab.boot(flavor_name, host=host_name, image=image, hints={"group": group})["status"] == "ACTIVE"
    lab.create_aggregate("one", ["a", "b"], {"ram_weight_multiplier": "-2", "soft_affinity_weight_multiplier": "4"})
    lab.create_aggregate("two", ["b", "c"], {"ram_weight_multiplier": "-3.5", "cpu_weight_multiplier": "much"})
    lab.create_aggregate("three", ["c"], {"cpu_weight_multiplier": "7", "image_props_weight_multiplier": "2"})
    lab.refresh_hosts()
    read = read_everything(connect())
    devices = {
        shape["name"]: tuple(PciPool("gpu", one["count"]) for one in shape.get("pci", ())) for shape in LAB_HOSTS
    }
    read = replace(read, nodes=tuple(replace(one, pci=devices[one.host]) for one in read.nodes))

    rng = random.Random(13)
    known = [one for one in WEIGHERS if one.first <= lab.release.nova and one.multiplier in OPTIONS_BY_NAME]
    for case in range(6):
        options = {}
        if case:
            least = {one.multiplier: OPTIONS_BY_NAME[one.multiplier].minimum for one in known}
            options = {name: rng.choice([0, 0.5, 1, 3, -2 if low is None else 2]) for name, low in least.items()}
            options["weight_classes"] = [ALL_WEIGHERS, *(one.path for one in rng.sample(known, case % 3))]
        if case and "image_props_weight_multiplier" in options:
            options["image_props_weight_setting"] = rng.choice([[], ["os_distro=10", "hw_architecture=-1", "junk"]])
        lab.configure(filter_scheduler=options)
        texts = {name: ",".join(one) if isinstance(one, list) else one for name, one in options.items()}
        simulator = simulator_of(read, lab.release.nova, **texts)
        for group in (None, near, far):
            name, image = rng.choice(["big", "small"]), IMAGES[rng.choice(list(IMAGES))]
            novas = lab.accepted_hosts(
                name, hints={"group": group} if group else {}, image_properties=image, weigh=True
            )
            boot = BootRequest(read.flavors[name], image_properties=image, hints={"group": (group,)} if group else {})
            ours = {one.host: one.weight for one in simulator.place(Request(boot)).ranking()}
            assert len(ours) > 1
            assert ours == pytest.approx({one["host"]: one["weight"] for one in novas.weights}), (
                options,
                novas.weights,
            )
