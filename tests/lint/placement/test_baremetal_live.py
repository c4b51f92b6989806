"""The bare-metal and NFV catalogs, on lab hosts of their shape."""

from flavorctl.catalog.load import load_catalog
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import converge, flavorctl

MACHINES = [
    {"resource_class": "CUSTOM_COMPUTE_LARGE", "count": 4, "capabilities": {"boot_mode": "uefi"}},
    {"resource_class": "CUSTOM_GPU_A100", "count": 2, "traits": ["CUSTOM_INFINIBAND"]},
]
CRYPTO = {"vendor_id": "8086", "product_id": "37c8", "device_type": "type-PCI"}
DATAPLANE = {
    "name": "dp",
    "count": 2,
    "numa_cells": [{"vcpus": 4, "pcpus": 24, "memory_mb": 65536, "huge_pages": {"1G": 48}}] * 2,
    "threads": 2,
    "traits": ["HW_CPU_HYPERTHREADING"],
    "pci": [CRYPTO | {"count": 2, "numa_node": 0}],
}


def findings(catalog):
    return flavorctl("plan", catalog, "--format", "json").json["findings"]


def providers(lab, query):
    return {one["name"] for one in lab.placement("GET", f"/resource_providers?{query}")["resource_providers"]}


def lift_quota(lab, project):
    unlimited = {"quota_set": {"cores": -1, "ram": -1}}
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id(project)}", unlimited)


def test_two_classes_on_one_ironic_service(lab, tmp_path):
    metal = copy_for_lab(lab, "catalogs/bare-metal", tmp_path)
    machines = set(lab.reset(hosts=[{"name": "ironic-01", "ironic": MACHINES}])["ironic-01"])
    gpus = providers(lab, "resources=CUSTOM_GPU_A100:1")
    assert findings(metal) == []
    converge(metal)
    # Nova itself copies only a service's first node, and a zone would then have that one machine.
    assert providers(lab, f"member_of={lab.aggregates()['metal-hall']['uuid']}") == machines
    assert set(lab.accepted_hosts("b1.large", zone="metal").nodes) == machines - gpus

    lift_quota(lab, "ml-research")
    servers = [lab.boot("b1.gpu", project="ml-research", zone="metal") for _ in range(3)]
    assert [server["status"] for server in servers] == ["ACTIVE", "ACTIVE", "ERROR"]
    taken = {server["OS-EXT-SRV-ATTR:hypervisor_hostname"] for server in lab.servers()} - {None}
    assert taken == gpus

    lab.refresh_hosts("ironic-01")
    flavorctl("plan", metal, "--check")
    assert findings(metal) == []  # a class whose machines are all taken is no fault
    assert "1 host (4 nodes) can take it" in flavorctl("explain", metal, "b1.large", "--live").out


def test_the_nfv_catalog_boots_where_it_says(lab, tmp_path):
    nfv = copy_for_lab(lab, "catalogs/nfv", tmp_path)
    lab.reset(hosts=[{"name": "ctl", "count": 2, "vcpus": 32, "memory_mb": 131072}, DATAPLANE])
    lab.configure(
        filter_scheduler={"enabled_filters": list(load_catalog(nfv).scheduler.enabled_filters)},
        pci={"alias": [CRYPTO | {"name": "crypto", "numa_policy": "required"}]},
    )
    assert findings(nfv) == []
    converge(nfv)
    lift_quota(lab, "admin")
    for name, said in flavorctl("matrix", nfv, "--format", "json").json["flavors"].items():
        assert (said["hosts"], said["undecided"]) == (lab.accepted_hosts(name), [])
    for name, hosts in {"n1.wide": "dp-", "n1.crypto": "dp-", "c1.medium": "ctl-"}.items():
        server = lab.boot(name)
        assert (server["status"], server["host"][:-2]) == ("ACTIVE", hosts)
