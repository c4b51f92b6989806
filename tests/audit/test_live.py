import re

import pytest

from tests.builders.shell import CLIENTS, run_with_client
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

HOSTS = [{"name": name} for name in ("gen-01", "himem-01", "gpu-01")]
CATALOG = """
    node_classes:
      general: {hosts: [gen-01]}
      himem: {hosts: [himem-01]}
      gpu: {hosts: [gpu-01], exclusive: true}
    flavors:
      small: {node_class: general, vcpus: 1, ram: 512, disk: 1}
      r1: {node_class: himem, vcpus: 1, ram: 1024, disk: 1}
      g1: {node_class: gpu, vcpus: 1, ram: 512, disk: 1, projects: [%s]}
"""


def test_audit_finds_each_kind_of_problem_in_all_projects_and_pages(lab, tmp_path):
    lab.reset(hosts=HOSTS)
    for name in ("small", "old"):
        lab.create_flavor(name)
    strayed, intruder = lab.boot("small", host="himem-01")["id"], lab.boot("old", host="gpu-01")["id"]
    path = write_catalog(tmp_path, LAB_CLOUD, CATALOG % "web, finance")
    flavorctl("apply", path, "--yes", "--prune", "--allow-in-use", "--allow-stranding")
    revoked = lab.boot("g1", project="web")["id"]
    lab.boot("g1", project="finance"), lab.boot("g1")
    flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, CATALOG % "finance"), "--yes")
    lab.configure(api={"max_limit": 2})
    lab.forget_requests()

    found = flavorctl("audit", path, "--format", "json", status=1).json
    assert [(each["id"], each["flavor"], each["host"], each["problem"]) for each in found["servers"]] == [
        (intruder, "old", "gpu-01", "exclusive-host"),
        (strayed, "small", "himem-01", "wrong-class"),
        (revoked, "g1", "gpu-01", "no-access"),
        (intruder, "old", "gpu-01", "flavor-gone"),
        (strayed, "small", "himem-01", "stale-flavor"),
    ]
    assert found["audited"] == 5 and any("1 server in admin" in note for note in found["notes"])
    assert all(each["id"] in each["command"] for each in found["servers"])
    assert not lab.writes()

    flavorctl("snapshot", "--server-names", "--out", tmp_path / "cloud.json")
    lab.forget_requests()
    assert flavorctl("audit", path, "--snapshot", tmp_path / "cloud.json", "--format", "json", status=1).json == found
    assert not lab.requests()


@pytest.mark.parametrize("client", CLIENTS)
def test_the_printed_commands_refresh_a_server_and_pass_over_a_flavor_without_its_disk(lab, tmp_path, client):
    lab.reset(hosts=[{"name": "gen", "count": 2}])
    flavors = """
        custom_keys: {"hw:ours": {}}
        flavors:
          small: {vcpus: 1, ram: 512, disk: 1, projects: [web], extra_specs: {"hw:ours": new}}
          scratch: {vcpus: 1, ram: 512, disk: 1, ephemeral: 2, retired: true}
    """
    lab.create_flavor("small", projects=["web"]), lab.create_flavor("scratch", ephemeral=2)
    stale, retired = lab.boot("small", project="web")["id"], lab.boot("scratch", project="web")["id"]
    path = write_catalog(tmp_path, LAB_CLOUD, flavors)
    flavorctl("apply", path, "--yes", "--allow-replace")
    commands = {each["id"]: each["command"] for each in flavorctl("audit", path, "--format", "json").json["servers"]}
    assert commands[retired] == ""

    run_with_client(commands[stale], tmp_path, client=client)
    assert [each["id"] for each in flavorctl("audit", path, "--format", "json").json["servers"]] == [retired]
    assert set(lab.flavors()) == {"small", "scratch"}


def test_the_printed_commands_move_servers_off_an_exclusive_host_with_the_oldest_client(lab, tmp_path):
    lab.reset(hosts=[{"name": "gen-01"}, {"name": "gpu-01", "traits": ["HW_CPU_X86_AVX2"]}])
    lab.create_flavor("small"), lab.create_flavor("avx", disk=2, extra_specs={"trait:HW_CPU_X86_AVX2": "required"})
    movable, stuck = (lab.boot(name, host="gpu-01")["id"] for name in ("small", "avx"))
    path = write_catalog(tmp_path, "node_classes: {gpu: {hosts: [gpu-01], exclusive: true}}")
    flavorctl("apply", path, "--yes")
    found = flavorctl("audit", path, "--format", "json", status=1).json["servers"]
    commands = {each["id"]: each["command"] for each in found}
    assert "--host=gen-01" in commands[movable] and "shelve" in commands[stuck]

    run_with_client(f"{commands[stuck]} && {commands[movable]}", tmp_path, client=CLIENTS[0])
    lab.settle()
    assert not flavorctl("audit", path, "--format", "json").json["servers"]


def test_nova_carries_out_every_advised_move_although_room_is_short_and_a_group_is_in_the_way(lab, tmp_path):
    sizes = {"gpu-01": 65536, "roomy": 13312, "tight": 8192}
    lab.reset(hosts=[{"name": name, "memory_mb": ram, "ratios": {"MEMORY_MB": 1.0}} for name, ram in sizes.items()])
    lab.create_flavor("six", ram=6144), lab.create_flavor("tiny", ram=256)
    apart = {"group": lab.create_server_group("anti-affinity")}
    lab.boot("tiny", host="roomy", hints=apart)
    peer = lab.boot("six", host="gpu-01", hints=apart)["id"]
    for _ in range(2):
        lab.boot("six", host="gpu-01")
    path = write_catalog(tmp_path, LAB_CLOUD, "node_classes: {gpu: {hosts: [gpu-01], exclusive: true}}")
    flavorctl("apply", path, "--yes")

    found = flavorctl("audit", path, "--format", "json", status=1).json["servers"]
    hosts = {each["id"]: re.search(r"--host=(\S+)", each["command"])[1] for each in found}
    assert hosts[peer] == "tight"
    for server, host in hosts.items():
        assert lab.move(server, "live", host=host)["host"] == host
    assert not flavorctl("audit", path, "--format", "json").json["servers"]
