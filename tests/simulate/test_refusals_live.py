"""What only a real move or boot shows: the refusals of Nova's API, of Placement and of the destination itself."""

import os
from dataclasses import replace

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_everything
from flavorctl.model import Flavor
from flavorctl.nova.releases import LIVE_MIGRATABLE_ALIASES, MOVES_FROM_OVERFULL_HOSTS, UNLIMITED_UNIFIED_LIMITS
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import LAB_MOVES, busy_config
from tests.builders.comparing import create_hosts
from tests.builders.random_clouds import ALIASES, LabSetup, nova_conf, with_hidden_hardware
from tests.lab.client import LabError

only_in_long_runs = pytest.mark.skipif(
    int(os.environ.get("FLAVORCTL_CASES", "0")) < 500, reason="it takes long, and `make test-long` runs it"
)
TPM_TRAITS = [
    *("COMPUTE_SECURITY_TPM_2_0", "COMPUTE_SECURITY_TPM_TIS"),
    *("COMPUTE_SECURITY_TPM_SECRET_SECURITY_USER", "COMPUTE_SECURITY_TPM_SECRET_SECURITY_HOST"),
]


class TwoHosts:
    """The hosts a and b in the lab. Servers boot on a, and are then moved to b."""

    def __init__(self, lab, a=None, b=None, **options):
        self.lab, self.config = lab, replace(busy_config(lab.release.nova), **options)
        self.setup = LabSetup([{"name": "a", **(a or {})}, {"name": "b", **(b or a or {})}], [], [], [])
        self.node_names = create_hosts(lab, self.setup)
        lab.configure(**nova_conf(self.config))

    def boot(self, name, specs=None, host="a", **sizes):
        self.lab.create_flavor(name, extra_specs=specs, **sizes)
        server = self.lab.boot(name, host=host)
        assert server["status"] == "ACTIVE", server.get("fault")
        return server["id"]

    def simulator(self, quota_driver="nova"):
        cloud = with_hidden_hardware(read_everything(connect()), self.setup, self.node_names, self.config.nova)
        return Simulator(cloud, self.config, quota_driver)

    def moves(self, server_id, how, simulator=None):
        """Tell whether Nova moves the server to b, once the simulator is seen to have foretold that."""
        simulator = simulator or self.simulator()
        foretold = "b" in simulator.place(simulator.request_to_move(simulator.servers[server_id], how)).hosts
        try:
            moved = self.lab.move(server_id, LAB_MOVES[how], host="b")["host"] == "b"
        except LabError as error:
            assert error.status in (400, 403, 409), error
            moved = False
        assert foretold == moved, (how, simulator.servers[server_id].flavor)
        return moved


def cell(pages=None, pcpus=0):
    return {"vcpus": 4, "pcpus": pcpus, "memory_mb": 8192, "huge_pages": pages or {}, "socket": 0}


def gpu(place=None):
    return {
        "vendor_id": "10de",
        "product_id": ALIASES["gpu"],
        "count": 1,
        "numa_node": place,
        "device_type": "type-PCI",
    }


def test_a_tpm_and_pci_devices_rule_out_some_kinds_of_move(lab):
    hosts = TwoHosts(lab, {"traits": list(TPM_TRAITS), "pci": [gpu()]})
    tpm, pci = hosts.boot("tpm", {"hw:tpm_version": "2.0"}), hosts.boot("pci", {"pci_passthrough:alias": "gpu:1"})
    simulator = hosts.simulator()
    assert not hosts.moves(tpm, "live", simulator)
    assert not hosts.moves(pci, "live", simulator)
    lab.update_service("a", forced_down=True)
    assert not hosts.moves(tpm, "evacuate", simulator)
    assert hosts.moves(pci, "evacuate", simulator)


def test_the_devices_of_a_live_migratable_alias_move_live(lab):
    hosts = TwoHosts(lab, live_migratable_aliases=("gpu",))
    if has_the_option := LIVE_MIGRATABLE_ALIASES.is_in(lab.release.nova):
        lab.configure(pci={"device_spec": [{"vendor_id": "*", "product_id": "*", "live_migratable": "yes"}]})
    for shape in hosts.setup.shapes:
        shape["pci"] = [gpu()]
        lab.reshape(shape["name"], pci=shape["pci"])
    server = hosts.boot("pci", {"pci_passthrough:alias": "gpu:1"})
    assert hosts.moves(server, "live") == has_the_option


def test_only_newer_releases_move_a_server_off_a_host_that_is_over_capacity(lab):
    hosts = TwoHosts(lab)
    servers = {how: hosts.boot(how, vcpus=4) for how in ("live", "evacuate")}
    lab.reshape("a", ratios={"VCPU": 0.125})
    simulator, is_lenient = hosts.simulator(), MOVES_FROM_OVERFULL_HOSTS.is_in(lab.release.nova)
    assert hosts.moves(servers["live"], "live", simulator) == is_lenient
    lab.update_service("a", forced_down=True)
    assert hosts.moves(servers["evacuate"], "evacuate", simulator) == is_lenient


@only_in_long_runs
def test_the_destination_keeps_a_live_guests_page_size_and_forgets_a_flavors_pci_policy(lab):
    source = {"numa_cells": [cell({"2M": 1024})], "threads": 1, "pci": [gpu(0)]}
    # The destination has other pages, and its device is in the cell that can pin no CPU.
    destination = {"numa_cells": [cell({"1G": 2}, pcpus=2), cell()], "threads": 1, "pci": [gpu(1)]}
    hosts = TwoHosts(lab, source, destination)
    far = {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "gpu:1", "hw:pci_numa_affinity_policy": "preferred"}
    pages, device = hosts.boot("pages", {"hw:mem_page_size": "large"}, ram=1024), hosts.boot("device", far)
    simulator = hosts.simulator()
    assert lab.destinations(pages, "live") == lab.destinations(device, "migrate") == ["b"]
    assert not hosts.moves(pages, "live", simulator)
    assert hosts.moves(pages, "cold", simulator)
    assert not hosts.moves(device, "cold", simulator)


@only_in_long_runs
def test_without_its_filter_only_a_host_with_numa_cells_checks_them(lab):
    with_cells = {"numa_cells": [cell({"2M": 512})], "threads": 1}
    hosts = TwoHosts(lab, with_cells, {"vcpus": 4}, enabled_filters=("ComputeFilter",))
    hosts.boot("huge", {"hw:mem_page_size": "2MB"}, ram=1024)
    simulator = hosts.simulator()
    assert simulator.place(Request(BootRequest(simulator.cloud.flavors["huge"]))).hosts == {"b"}
    assert [lab.boot("huge", host=host)["status"] for host in "ab"] == ["ERROR", "ACTIVE"]


@only_in_long_runs
def test_unified_limits_count_a_resize_as_a_second_server(lab):
    hosts = TwoHosts(lab)
    server = hosts.boot("two", vcpus=2)
    lab.create_flavor("three", vcpus=3)
    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    for name, limit in {"servers": 5, "class:VCPU": 4, "class:MEMORY_MB": 9999}.items():
        lab.set_limit(name, limit)

    def nova_refuses(action):
        try:
            action()
        except LabError as error:
            assert error.status == 403, error
            return True
        return False

    simulator = hosts.simulator("unified_limits")
    resize = simulator.request_to_move(simulator.servers[server], "resize", simulator.cloud.flavors["three"])
    assert simulator.quota_shortage(resize)
    assert nova_refuses(lambda: lab.move(server, "resize", flavor="three"))
    # No limit is registered for the disk.
    second = Request(BootRequest(Flavor("two", 2, 512, 1), lab.project_id("admin")))
    is_strict = not UNLIMITED_UNIFIED_LIMITS.is_in(lab.release.nova)
    assert bool(simulator.quota_shortage(second)) == nova_refuses(lambda: lab.boot("two")) == is_strict
