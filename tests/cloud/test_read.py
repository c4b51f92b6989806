"""Reading hosts when Nova's and Placement's records disagree, and reading many bare-metal machines."""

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


def machines(host, number):
    """The shape of a service whose machines are of one class, and half of which have a trait."""
    kinds = [{"resource_class": "CUSTOM_GOLD", "count": number // 2, "traits": traits} for traits in ([], ["CUSTOM_A"])]
    return [{"name": host, "ironic": kinds}]


def providers(lab):
    return [provider["uuid"] for provider in lab.placement("GET", "/resource_providers")["resource_providers"]]


def reserve(lab, uuid):
    path = f"/resource_providers/{uuid}/inventories"
    body = lab.placement("GET", path)
    body["inventories"]["CUSTOM_GOLD"]["reserved"] = 1
    lab.placement("PUT", path, body)


def allocate(lab, uuid):
    owner = {"project_id": "p", "user_id": "u", "consumer_generation": None, "consumer_type": "INSTANCE"}
    lab.placement("PUT", f"/allocations/{uuid}", owner | {"allocations": {uuid: {"resources": {"CUSTOM_GOLD": 1}}}})


def read_machines(lab):
    """Check what is read against Placement, and return the paths that were asked for."""
    lab.forget_requests()
    roots = [node.root for node in read_cloud(connect(), usage=True).nodes]
    for root in roots[::3]:
        path = f"/resource_providers/{root.uuid}"
        assert root.traits == set(lab.placement("GET", f"{path}/traits")["traits"])
        assert root.inventories["CUSTOM_GOLD"].used == lab.placement("GET", f"{path}/usages")["usages"]["CUSTOM_GOLD"]
    return [request.path for request in lab.requests()]


def test_only_the_inventory_takes_a_request_for_each_machine(lab):
    lab.reset(hosts=machines("first", 10))
    for_ten = read_machines(lab)
    lab.add_hosts(machines("second", 20))
    assert len(read_machines(lab)) == len(for_ten) + 20

    for index, uuid in enumerate(providers(lab)):  # none is an allocation candidate any more
        (allocate if index % 2 else reserve)(lab, uuid)
    about_one = [path.rpartition("/")[2] for path in read_machines(lab) if path.startswith("/resource_providers/")]
    assert about_one == ["inventories"] * 30


def test_a_deployed_machine_counts_as_empty_from_both_sources_and_one_in_maintenance_does_not(lab, tmp_path):
    lab.reset(hosts=machines("metal", 2))
    uuids = providers(lab)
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
