"""Reading hosts when Nova's and Placement's records disagree, and reading many bare-metal machines."""

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_cloud
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

SMALL = "flavors: {small: {vcpus: 1, ram: 512, disk: 1}}"
METAL = """
flavors:
  metal:
    vcpus: 1
    ram: 512
    disk: 1
    extra_specs: {"resources:CUSTOM_GOLD": 1, "resources:VCPU": 0, "resources:MEMORY_MB": 0, "resources:DISK_GB": 0}
"""
GOLD_ONLY = {"resources:CUSTOM_GOLD": "1", "resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}


def matrix(path, *source):
    return flavorctl("matrix", path, "--format", "json", *source, status=None)


def test_a_node_without_a_provider_accepts_nothing(lab, tmp_path):
    lab.placement("DELETE", f"/resource_providers/{lab.provider('gen-03')}")
    hosts = "node_classes: {all: {hosts: [gen-03], hardware: {vcpus: 64, ram: 256GiB, disk: 1TiB}}}"
    found = matrix(write_catalog(tmp_path, LAB_CLOUD, hosts, SMALL), "--live").json["flavors"]["small"]
    assert found == {"hosts": lab.accepted_hosts({}), "undecided": []} and len(found["hosts"]) == 8


def test_the_pages_after_a_short_one_are_read_and_the_dropped_node_is_named(lab, tmp_path):
    lab.configure(api={"max_limit": 3})
    lab.sql("nova_api", "DELETE FROM host_mappings WHERE host = 'gen-02'")
    lab.placement("POST", "/resource_providers", {"name": "a-segment"})
    run = matrix(write_catalog(tmp_path, LAB_CLOUD, SMALL), "--live")
    assert len(run.json["flavors"]["small"]["hosts"]) == 8
    assert "note: gen-02.lab.test: " in run.err


def machines(lab, number):
    """Start over with these machines alone, half of them with a trait, and return their UUIDs."""
    kinds = [{"resource_class": "CUSTOM_GOLD", "count": number // 2, "traits": traits} for traits in ([], ["CUSTOM_A"])]
    return [lab.provider(node) for node in lab.reset(hosts=[{"name": "metal", "ironic": kinds}])["metal"]]


def reserve(lab, uuid):
    path = f"/resource_providers/{uuid}/inventories"
    body = lab.placement("GET", path)
    body["inventories"]["CUSTOM_GOLD"]["reserved"] = 1
    lab.placement("PUT", path, body)


def allocate(lab, uuid):
    owner = {"project_id": "p", "user_id": "u", "consumer_generation": None, "consumer_type": "INSTANCE"}
    lab.placement("PUT", f"/allocations/{uuid}", owner | {"allocations": {uuid: {"resources": {"CUSTOM_GOLD": 1}}}})


@pytest.mark.parametrize("taken", [False, True])
def test_each_further_machine_costs_one_request(lab, taken):
    counts = []
    for number in (10, 30):
        uuids = machines(lab, number)
        for index, uuid in enumerate(uuids if taken else ()):
            (allocate if index % 2 else reserve)(lab, uuid)
        lab.forget_requests()
        roots = {node.root.uuid: node.root for node in read_cloud(connect(), usage=True).nodes}
        counts.append(len(lab.requests()))
        assert roots.keys() == set(uuids)
        for uuid, root in roots.items():
            path = f"/resource_providers/{uuid}"
            assert root.traits == set(lab.placement("GET", f"{path}/traits")["traits"])
            assert (
                root.inventories["CUSTOM_GOLD"].used == lab.placement("GET", f"{path}/usages")["usages"]["CUSTOM_GOLD"]
            )
    assert counts[1] - counts[0] == 20


def test_a_deployed_machine_counts_as_empty_from_both_sources_and_one_in_maintenance_does_not(lab, tmp_path):
    uuids = machines(lab, 2)
    lab.create_flavor("metal", extra_specs=GOLD_ONLY)
    reserve(lab, uuids[0])
    server = lab.boot("metal")
    reserve(lab, uuids[1])
    used = {node.root.uuid: node.root.inventories["CUSTOM_GOLD"].used for node in read_cloud(connect()).nodes}
    assert server["status"] == "ACTIVE" and used == {uuids[0]: 0, uuids[1]: 1}

    path, snapshot = write_catalog(tmp_path, LAB_CLOUD, METAL), tmp_path / "cloud.json"
    flavorctl("snapshot", "--out", snapshot)
    live = matrix(path, "--live").json
    assert live == matrix(path, "--snapshot", snapshot).json and live["flavors"]["metal"]["hosts"] == ["metal"]
