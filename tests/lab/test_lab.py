"""The lab does what its README says; every other live test relies on that."""

import os
import signal
import subprocess
import sys
import time

import openstack
import pytest
from keystoneauth1 import exceptions

from tests.lab.client import LabError, send
from tests.lab.proxy import DROP, DROP_REPLY, HANG

NINE = ["gen-01", "gen-02", "gen-03", "gpu-01", "gpu-02", "himem-01", "himem-02", "nvme-01", "nvme-02"]
NO_BASE = {"resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}


def specs(extra_specs, **sizes):
    return {"extra_specs": extra_specs, **sizes}


def status_of(call, *args, **kwargs):
    with pytest.raises(LabError) as refusal:
        call(*args, **kwargs)
    return refusal.value.status


def visible_state(lab):
    providers = lab.placement("GET", "/resource_providers")["resource_providers"]
    server_groups = lab.nova("GET", "/os-server-groups?all_projects=1")
    root = f"/resource_providers/{lab.provider('gen-01')}"
    return [
        sorted(provider["name"] for provider in providers),
        [lab.placement("GET", f"{root}/{part}")[part] for part in ("aggregates", "usages", "inventories")],
        [lab.traits("gen-01"), lab.placement("GET", "/traits?name=startswith:CUSTOM_")],
        [lab.flavors(), lab.aggregates(), lab.servers(), server_groups],
        [lab.keystone("GET", path, cloud="lab-system") for path in ("/projects", "/domains", "/registered_limits")],
        lab.nova("GET", f"/os-quota-sets/{lab.project_id('web')}"),
        lab.accepted_hosts({}),
    ]


def test_a_reset_undoes_everything(lab):
    before = visible_state(lab)
    lab.create_flavor("small", projects=["web"])
    lab.create_aggregate("rack", ["gen-01"], {"trait:CUSTOM_X": "required"}, zone="az1")
    lab.add_traits("gen-01", "CUSTOM_X")
    group = lab.create_server_group("affinity")
    assert lab.boot("small", host="gen-02", hints={"group": group})["host"] == "gen-02"
    lab.reshape("gen-01", vcpus=2)
    lab.update_service("gen-03", status="disabled")
    assert "COMPUTE_STATUS_DISABLED" in lab.traits("gen-03")
    lab.update_service("gpu-01", forced_down=True)
    lab.remove_hosts("gpu-02")
    lab.add_hosts([{"name": "extra"}])
    assert lab.accepted_hosts({}) == ["extra", "gen-02", "himem-01", "himem-02", "nvme-01", "nvme-02"]
    lab.create_project("web", domain="partners")
    lab.delete_project("finance")
    lab.set_limit("servers", 1)
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id('web')}", {"quota_set": {"cores": 1}})
    lab.configure(filter_scheduler={"enabled_filters": ["NumInstancesFilter"], "max_instances_per_host": 1})
    lab.cap_microversion("2.88")
    lab.policy("nova", {"os_compute_api:os-aggregates:index": "!"})
    assert status_of(lab.aggregates) == 403
    lab.latency(1)

    lab.reset()

    assert visible_state(lab) == before
    assert before[-1] == NINE
    assert (lab.root / "latency_ms").read_text() == "0"
    lab.create_flavor("small")
    assert [lab.boot("small", host=host)["status"] for host in ("gen-01", "gpu-02")] == ["ACTIVE", "ACTIVE"]


def test_the_oracle_takes_targets_groups_and_batches(lab):
    lab.create_flavor("small")
    lab.create_aggregate("rack", ["gen-01", "gen-02"], {"size": "big"}, zone="az1")
    lab.create_aggregate("web", ["gen-02"], {"filter_tenant_id": lab.project_id("web")})
    group = lab.create_server_group("anti-affinity")
    lab.boot("small", host="gen-01", hints={"group": group})
    expected = [
        ({"flavor": "small", "zone": "az1"}, ["gen-01"]),
        ({"flavor": "small", "zone": "az1", "project": "web", "hints": {"group": group}}, ["gen-02"]),
        ({"flavor": {}, "host": "gpu-02"}, ["gpu-02"]),
        ({"flavor": {"disk": 20000}, "host": "gpu-02"}, []),
        ({"flavor": {"disk": 20000}, "host": "gpu-02", "volume_backed": True}, ["gpu-02"]),
    ]
    assert lab.accepted_hosts_batch([question for question, _ in expected]) == [hosts for _, hosts in expected]
    key = "aggregate_instance_extra_specs:size"
    assert lab.accepted_hosts(specs({key: ">= 1"})).refused.startswith("ValueError")
    assert lab.accepted_hosts(specs({key: "<or>"})).refused.startswith("IndexError")
    assert "NUMA" in lab.accepted_hosts(specs({"hw:numa_nodes": "2"}, vcpus=3)).refused


def test_shapes_reach_placement_and_the_filters(lab):
    arm = {
        "name": "arm",
        "vcpus": 8,
        "memory_mb": 4096,
        "ratios": {"MEMORY_MB": 0.5},
        "reserved": {"MEMORY_MB": 2048},
        "children": [{"resources": {"VGPU": 1}, "traits": ["CUSTOM_A100"]}],
        "cpu_info": {"arch": "aarch64", "features": ["sve"], "maxphysaddr": {"bits": 48}},
        "hypervisor_type": "QEMU",
        "hypervisor_version": 8002000,
        "supported_instances": [["aarch64", "kvm", "hvm"]],
        "stats": {"generation": "4"},
    }
    plain = {"name": "x86", "count": 1, "domain": ".test", "traits": ["CUSTOM_OLD"], "children": [{"VGPU": 1}]}
    assert lab.reset(hosts=[arm, plain]) == {"arm": ["arm"], "x86-01": ["x86-01.test"]}
    for only_arm in (
        {"resources1:VGPU": "1", "trait1:CUSTOM_A100": "required"},
        {"capabilities:cpu_info:features": "<in> sve"},
        {"capabilities:cpu_info:maxphysaddr:bits": ">= 46"},
        {"capabilities:hypervisor_type": "QEMU", "capabilities:hypervisor_version": ">= 8000000"},
        {"capabilities:generation": "4"},
    ):
        assert lab.accepted_hosts(specs(only_arm)) == ["arm"], only_arm
    assert lab.accepted_hosts({}, image_properties={"hw_architecture": "aarch64"}) == ["arm"]
    assert [lab.accepted_hosts({"ram": ram}) for ram in (1024, 1025)] == [["arm", "x86-01"], ["x86-01"]]

    lab.reshape("x86-01", traits=["CUSTOM_NEW"], children=[])
    assert {trait for trait in lab.traits("x86-01") if trait.startswith("CUSTOM_")} == {"CUSTOM_NEW"}
    assert lab.accepted_hosts(specs({"resources:VGPU": "1"})) == ["arm"]
    with pytest.raises(LabError, match="unknown shape fields"):
        lab.add_hosts([{"name": "typo", "vcpu": 1}])


def test_numa_cells_and_pci_devices_are_claimed(lab):
    card = {"vendor_id": "10de", "product_id": "20b0", "device_type": "type-PCI"}
    cells = [{"vcpus": 2, "pcpus": 8, "memory_mb": 8192}, {"pcpus": 4, "memory_mb": 8192, "huge_pages": {"1G": 2}}]
    uneven = {"name": "uneven", "numa_cells": cells, "threads": 2, "pci": [card | {"numa_node": 1}]}
    even = {"name": "even", "numa_cells": 2, "resources": {"PCPU": 8}, "huge_pages": {"2M": 512}}
    lab.reset(hosts=[uneven, even])
    lab.configure(filter_scheduler={"enabled_filters": ["PciPassthroughFilter", "NUMATopologyFilter"]})
    pinned, with_card = {"hw:cpu_policy": "dedicated"}, {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "a:1"}
    assert "alias" in lab.accepted_hosts(specs(with_card)).refused
    lab.configure(pci={"alias": [card | {"name": "a"}]})

    assert lab.accepted_hosts(specs(pinned, vcpus=6)) == ["uneven"]
    assert lab.accepted_hosts(specs(pinned | {"hw:mem_page_size": "1GB"}, ram=2048)) == ["uneven"]
    assert lab.accepted_hosts(specs({"hw:mem_page_size": "2MB"}, ram=1024)) == ["even"]
    assert lab.accepted_hosts(specs(with_card, vcpus=6)) == []  # the card's cell has four
    lab.create_flavor("card", vcpus=2, extra_specs=with_card)
    assert lab.boot("card")["host"] == "uneven"
    assert lab.accepted_hosts("card") == []


def test_a_host_with_no_cpu_sets_can_pin_every_cpu(lab):
    lab.reset(hosts=[{"name": "plain", "numa_cells": 2}, {"name": "shared", "numa_cells": 2, "cpu_shared_set": True}])
    lab.configure(filter_scheduler={"enabled_filters": ["NUMATopologyFilter"]})
    assert lab.accepted_hosts(specs({"hw:cpu_policy": "dedicated"}, vcpus=8)) == ["plain"]


def test_a_server_moves_in_each_way(lab):
    lab.reset(hosts=[{"name": "big", "memory_mb": 8192}, {"name": "small", "count": 2, "memory_mb": 4096}])
    lab.create_flavor("one", ram=1024)
    lab.create_flavor("six", ram=6144)
    server = lab.boot("one", host="small-01")["id"]
    destinations = lab.destinations(server, "live")
    assert destinations == ["big", "small-02"]
    assert [(one["host"], one["raw"]["RAMWeigher"]) for one in destinations.weights] == [
        ("big", 8192 - 512),
        ("small-02", 4096 - 512),
    ]
    assert lab.move(server, "live", host="small-02")["host"] == "small-02"
    assert lab.move(server, "migrate", host="small-01")["host"] == "small-01"
    lab.update_service("small-01", forced_down=True)
    assert lab.move(server, "evacuate", host="small-02")["host"] == "small-02"
    assert lab.destinations(server, "resize", flavor="six") == ["big"]
    resized = lab.move(server, "resize", flavor="six")
    assert (resized["status"], resized["host"], resized["flavor"]["ram"]) == ("ACTIVE", "big", 6144)


def test_the_chosen_release_and_database_run(lab):
    assert lab.nova("GET", "/")["version"]["version"] == lab.release.microversion
    lab.create_aggregate("Rack")
    found = lab.sql("nova_api", "SELECT name FROM aggregates WHERE name = 'rack'")
    assert found == {"sqlite": [], "mariadb": [["Rack"]]}[lab.database]


def test_an_ironic_node_takes_one_server(lab):
    gold = {"resource_class": "CUSTOM_GOLD", "count": 2, "capabilities": {"boot_mode": "uefi"}}
    nodes = lab.add_hosts([{"name": "metal", "ironic": [gold, {"resource_class": "CUSTOM_GOLD"}]}])["metal"]
    assert list(lab.placement("GET", f"/resource_providers/{nodes[0]}/inventories")["inventories"]) == ["CUSTOM_GOLD"]
    wanted = {"resources:CUSTOM_GOLD": "1", "capabilities:boot_mode": "uefi", "capabilities:hypervisor_type": "ironic"}
    lab.create_flavor("gold", extra_specs=NO_BASE | wanted)
    assert lab.accepted_hosts("gold").nodes == sorted(nodes[:2])

    server = lab.boot("gold", project="web")

    assert (server["status"], server["host"]) == ("ACTIVE", "metal")
    assert {server["OS-EXT-SRV-ATTR:hypervisor_hostname"], *lab.accepted_hosts("gold").nodes} == set(nodes[:2])


def test_unified_limits_are_enforced(lab):
    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    lab.create_flavor("vgpu", extra_specs={"resources:VGPU": "1"})
    for resource in ("servers", "class:VCPU", "class:MEMORY_MB", "class:DISK_GB"):
        lab.set_limit(resource, 1000)
    lab.set_limit("class:VGPU", 0)
    lab.set_limit("class:VGPU", 1, project="web")
    assert status_of(lab.boot, "vgpu", project="finance") == 403
    assert lab.boot("vgpu", project="web")["status"] == "ACTIVE"
    assert lab.requests() == []  # Nova's own calls to Keystone are not a client's


def test_page_size_microversion_cap_and_latency(lab):
    lab.configure(api={"max_limit": 2})
    lab.cap_microversion("2.88")
    for name in "abc":
        lab.create_flavor(name)
    assert len(lab.nova("GET", "/flavors", version="2.88")["flavors"]) == 2
    assert sorted(lab.flavors()) == ["a", "b", "c"]
    assert status_of(lab.nova, "GET", "/flavors", version="2.89") == 406
    assert lab.nova("GET", "/")["version"]["version"] == "2.88"
    assert b'"2.88"' in send("GET", lab.urls["nova"]).body
    lab.latency(200)
    start = time.monotonic()
    lab.aggregates()
    assert time.monotonic() - start >= 0.2


def test_all_of_a_clients_traffic_passes_through_the_proxy(lab, proxy):
    lab.configure(api={"max_limit": 1})
    lab.create_flavor("a")
    cloud = openstack.connect()
    cloud.compute.create_flavor(name="b", vcpus=1, ram=1, disk=1)
    assert sorted(flavor.name for flavor in cloud.compute.flavors()) == ["a", "b"]
    assert list(cloud.placement.resource_providers()) and list(cloud.identity.projects())
    assert [(r.service, r.method, r.path) for r in proxy.requests] == lab.requests()
    assert lab.writes() == [("nova", "POST", "/v2.1/flavors")]


def test_the_proxy_injects_each_fault(lab, proxy):
    compute = openstack.connect().compute

    def create(name, **options):
        body = {"flavor": {"name": name, "vcpus": 1, "ram": 1, "disk": 1}}
        return compute.post("/flavors", json=body, connect_retries=0, **options).status_code

    proxy.inject(503, "POST", "/flavors$", skip=1, times=2)
    assert [create(name) for name in "abcd"] == [200, 503, 503, 200]
    proxy.clear()
    proxy.inject(401, service="nova")
    assert create("renewed") == 200
    assert [(r.service, r.status) for r in proxy.requests] == [("nova", None), ("keystone", 201), ("nova", 200)]
    for fault in (DROP, DROP_REPLY, HANG):
        proxy.inject(fault, writes=True)
        with pytest.raises(exceptions.ConnectionError):
            create(fault, timeout=0.2 if fault == HANG else 60)
    assert sorted(lab.flavors()) == ["a", "d", DROP_REPLY, "renewed"]


def test_random_faults_follow_their_seed(proxy):
    def statuses():
        proxy.clear()
        proxy.fail_randomly(0.5, seed=1, faults=(429, 500))
        return [send("GET", proxy.urls["placement"]).status for _ in range(20)]

    first = statuses()
    assert set(first) == {200, 429, 500}
    assert statuses() == first


def test_a_client_can_be_killed_after_a_write(lab, proxy):
    script = """
import http.client, json, sys
connection = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
for name in sys.stdin.read():
    body = json.dumps({"flavor": {"name": name, "vcpus": 1, "ram": 1, "disk": 1}})
    connection.request("POST", "/v2.1/flavors", body, {"X-Auth-Token": sys.argv[2], "Content-Type": "application/json"})
    connection.getresponse().read()
"""
    child = subprocess.Popen([sys.executable, "-c", script, proxy.urls["nova"], lab.token()], stdin=subprocess.PIPE)
    proxy.after_write(2, child.kill)
    child.communicate(b"abcd")
    assert child.returncode == -signal.SIGKILL
    assert sorted(lab.flavors()) == ["a", "b"]


def test_the_run_command_lends_a_reset_lab(lab):
    lab.create_flavor("left-over")
    command = [os.path.join(os.path.dirname(__file__), "../lab/lab"), "run", lab.root, "--", "echo $OS_CLOUD; exit 3"]
    done = subprocess.run(command, env=os.environ | {"FLAVORCTL_LAB_HELD": str(lab.root)}, capture_output=True)
    assert (done.returncode, done.stdout, lab.flavors()) == (3, b"lab\n", {})
