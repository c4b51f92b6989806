from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import without_placeholders
from flavorctl.cloud.snapshot import dump_snapshot, load_snapshot
from flavorctl.model import Project
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import as_cloud
from tests.driver import LAB_CLOUD, catalog_of, flavorctl

# A general host takes three of m1.large, and has 15.5 GiB left over.
CATALOG = """
node_classes:
  general:
    hosts: ["gen-[1-4]"]
    hardware: {vcpus: 16, ram: 64GiB, disk: 500}
  gpu:
    hosts: [gpu-1]
    exclusive: true
    hardware: {vcpus: 16, ram: 64GiB, disk: 500, devices: [{resources: {VGPU: 2}}]}
  planned:
    hardware: {vcpus: 32, ram: 512GiB, disk: 500}
aggregates:
  az1: {hosts: [gen-1, gen-2, gpu-1], availability_zone: az1}
  az2: {hosts: [gen-3, gen-4], availability_zone: az2}
  licensed: {hosts: [gen-4], metadata: {os: windows}}
flavors:
  m1.large: {node_class: general, vcpus: 4, ram: 16GiB, disk: 40}
  m1.huge: {node_class: general, vcpus: 4, ram: 128GiB, disk: 40}
  m1.windows:
    {node_class: general, vcpus: 4, ram: 16GiB, disk: 40, extra_specs: {"aggregate_instance_extra_specs:os": windows}}
  g1.small: {node_class: gpu, vcpus: 2, ram: 8GiB, disk: 40, extra_specs: {"resources:VGPU": 1}}
  x1.large: {node_class: planned, vcpus: 8, ram: 128GiB, disk: 40}
quotas:
  - {project: web, instances: 14}
"""


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path, LAB_CLOUD, CATALOG)


@pytest.fixture
def simulate(catalog):
    def run(line, status=0):
        return flavorctl("simulate", catalog.root, *line.split(), "--format", "json", status=status).json

    return run


@pytest.fixture
def snapshot(catalog, tmp_path):
    """Each general host has two servers, and gpu-1 has one. The first, on gen-1, is bound to its zone."""
    cloud = replace(without_placeholders(desired_cloud(catalog)), servers=())
    sim = Simulator(replace(cloud, projects={"web": Project("web", "web")}), catalog.scheduler)
    for number, host in enumerate(["gen-1", "gen-2", "gen-3", "gen-4"] * 2 + ["gpu-1"]):
        flavor = cloud.flavors["g1.small" if host == "gpu-1" else "m1.large"]
        sim.claim(Request(BootRequest(flavor, "web", None if number else "az1", volume_backed=number == 4)), host)
    cloud = as_cloud(sim)
    first, *others = cloud.servers
    servers = (replace(first, name="db\x1b[2J"), *others[:-2], replace(others[-2], status="PAUSED"), others[-1])
    path = tmp_path / "cloud.json"
    path.write_text(dump_snapshot(replace(cloud, servers=servers)))
    return path


def left(answer):
    return [(each["flavor"], each["count"], each["cause"]) for each in answer["unplaced"]]


def test_servers_are_spread_and_what_is_left_over_is_of_no_use(simulate):
    answer = simulate("--boot m1.large=12")
    assert answer["placed"] == [{"flavor": "m1.large", "host": f"gen-{number}"} for number in (1, 2, 3, 4) * 3]
    assert (answer["unplaced"], answer["hosts_needed"]) == ([], {})
    ram = answer["fragmentation"]["classes"]["general"]["MEMORY_MB"]
    assert ram["free"] == ram["stranded"] == 4 * (16384 - 512)


def test_a_shortfall_names_the_hosts_that_close_it(simulate):
    line = "--boot m1.large=19 --boot g1.small=3"
    answer = simulate(line, status=1)
    assert left(answer) == [("m1.large", 7, "full"), ("g1.small", 1, "full")]
    assert "MEMORY_MB" in answer["unplaced"][0]["reason"] and "VGPU" in answer["unplaced"][1]["reason"]
    assert answer["hosts_needed"] == {"general": 3, "gpu": 1}
    assert simulate(f"{line} --add-hosts general=2", status=1)["hosts_needed"] == {"general": 1, "gpu": 1}
    added = simulate(f"{line} --add-hosts general=2 --add-hosts general=1 --add-hosts gpu=1")["added"]
    assert [each["zone"] for each in added] == ["az1", "az2", "az1", "az1"]


@pytest.mark.parametrize(
    ("line", "hosts", "despite"),
    [
        ("--boot m1.large=30 --project web", {"general": 1}, [("m1.large", 16, "quota")]),
        ("--boot m1.large=100000 --project web", {"general": 1}, [("m1.large", 99_986, "quota")]),
        ("--boot m1.huge=2", {}, [("m1.huge", 2, "never")]),
        ("--boot m1.large=4 --group affinity", {}, [("m1.large", 1, "full")]),
        ("--boot m1.large=7 --group anti-affinity", {"general": 3}, []),
        ("--boot m1.large=7 --zone az2", {"general": 1}, []),
        ("--boot g1.small=3 --zone az2", {"gpu": 2}, []),
        ("--boot m1.large=1 --zone az2 --lose zone=az2", {}, [("m1.large", 1, "full")]),
        ("--boot m1.windows=7", {"gen-4": 2}, []),
        ("--boot x1.large=7", {"planned": 3}, []),
    ],
)
def test_what_more_hosts_do_and_do_not_help(simulate, line, hosts, despite):
    answer = simulate(line, status=1)
    assert (answer["hosts_needed"], left(answer["despite_more_hosts"])) == (hosts, despite)


def test_a_lost_host_is_evacuated_within_its_servers_zone(simulate, snapshot):
    answer = simulate(f"--lose gen-1 --snapshot {snapshot}")
    assert answer["evacuated"] == [
        {"server": "server-1", "from": "gen-1", "to": "gen-2"},
        {"server": "server-5", "from": "gen-1", "to": "gen-3"},
    ]
    assert answer["rebuilt"] == ["server-1"]
    assert any("1 evacuated server has a local disk" in note for note in answer["notes"])


def test_a_server_that_nova_would_not_evacuate_yet_is_named(simulate, snapshot):
    notes = simulate(f"--lose gen-4 --snapshot {snapshot}")["notes"]
    assert any(note.startswith("server-8") and "PAUSED" in note for note in notes)


def test_a_lost_zone_is_made_up_for_in_the_others(simulate, snapshot):
    line = f"--lose zone=az1 --snapshot {snapshot}"
    answer = simulate(line, status=1)
    assert sorted(each["cause"] for each in answer["stuck"]) == ["full", "full", "zone"]
    assert (answer["hosts_needed"], answer["despite_more_hosts"]["stuck"]) == ({"general": 1, "gpu": 1}, ["server-1"])
    again = simulate(f"{line} --add-hosts general=1 --add-hosts gpu=1", status=1)
    assert [each["server"] for each in again["stuck"]] == ["server-1"]
    assert {each["zone"] for each in again["added"]} == {"az2"}


def test_the_text_has_the_answer_first_and_shows_names_as_text(catalog, snapshot):
    text = flavorctl("simulate", catalog.root, "--lose", "zone=az1", "--snapshot", snapshot, status=1).out
    assert text.splitlines()[1] == "No place for 3 of 5 servers."
    assert "--add-hosts general=1 --add-hosts gpu=1" in text and "1 stuck server  bound to the lost zone az1" in text
    assert "db\\x1b[2J (server-1)" in text and "gen-2 (lost)" in text and "no flavor can use" in text


def test_without_a_catalog_a_host_stands_for_its_like(snapshot):
    line = ("simulate", "--snapshot", snapshot, "--boot", "g1.small=4", "--format", "json")
    assert flavorctl(*line, status=1).json["hosts_needed"] == {"gpu-1": 2}
    assert len(flavorctl(*line, "--add-hosts", "gpu-1=2").json["placed"]) == 4


@pytest.mark.parametrize("limit", ["MOST_ADDED_HOSTS", "_MOST_TRIAL_BOOTS"])
def test_a_shortfall_past_a_limit_is_said_to_be(simulate, monkeypatch, limit):
    monkeypatch.setattr(f"flavorctl.simulate.what_if.hosts_needed.{limit}", 20)
    answer = simulate("--boot m1.large=100 --boot g1.small=1", status=1)
    assert (answer["hosts_needed"], answer["despite_more_hosts"]) == ({}, None)
    assert "hosts_needed is not known" in answer["notes"][-1]


def test_a_cloud_that_has_no_hosts_yet(tmp_path):
    classes = "node_classes: {c: {hardware: {vcpus: 8, ram: 9GiB, disk: 9}}}"
    line = ("simulate", catalog_of(tmp_path, LAB_CLOUD, classes, "flavors: {f: {vcpus: 1, ram: 4GiB}}").root)
    answer = flavorctl(*line, "--boot", "f=5", "--project", "new", "--format", "json", status=1).json
    assert answer["hosts_needed"] == {"c": 3} and "no quota of the project is known" in answer["notes"][1]
    assert "All 5 servers find a place" in flavorctl(*line, "--boot", "f=5", "--add-hosts", "c=3").out
    assert "no availability zone" in flavorctl(*line, "--lose", "zone=nova", status=1).err


def test_a_host_of_unknown_size_is_never_certain(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, "node_classes: {c: {hosts: [h]}}\nflavors: {f: {vcpus: 1, ram: 512}}")
    assert "undecided" in flavorctl("simulate", catalog.root, "--boot", "f=1", "--format", "json").json["placed"][0]
    assert "Both servers may find a place" in flavorctl("simulate", catalog.root, "--boot", "f=2").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--boot m1.larg=1", 1, "did you mean m1.large"),
        ("--lose gen-5", 1, "did you mean gen-"),
        ("--lose zone=az3", 1, "did you mean az"),
        ("--add-hosts generl=1", 1, "did you mean general"),
        ("--boot m1.large=1 --zone az", 1, "did you mean az1"),
        ("--lose zone=az1 --lose zone=az2 --add-hosts general=1", 1, "no host like general can be added"),
        ("--boot m1.large", 2, "is not FLAVOR=COUNT"),
        ("--boot m1.large=-1", 2, "is not FLAVOR=COUNT"),
        ("--boot m1.large=10000000000", 2, "limit of 100,000"),
        ("--add-hosts general=6000 --add-hosts gpu=6000", 2, "limit of 10,000"),
        ("--zone az1", 2, "needs --boot"),
    ],
)
def test_bad_input(catalog, line, status, message):
    assert message in flavorctl("simulate", catalog.root, *line.split(), status=status).err


def test_a_server_that_only_its_lost_host_suits_is_told_why_no_other_does(simulate, snapshot):
    (stuck,) = simulate(f"--snapshot {snapshot} --lose gpu-1", status=1)["stuck"]
    assert "gpu-1: the compute service is down" in stuck["reason"] and "4 hosts: no " in stuck["reason"]


@pytest.mark.parametrize("line", ["simulate --boot m1.large=1", "explain m1.large --now"])
def test_without_a_catalog_one_note_says_that_the_defaults_are_assumed(snapshot, line):
    assert flavorctl(*line.split(), "--snapshot", snapshot).text.count("Nova's defaults") == 1


def test_the_fix_for_a_full_zone_asks_for_room_in_that_zone(catalog, snapshot):
    saved = load_snapshot(snapshot)
    sim = Simulator(saved, catalog.scheduler)
    for host in ("gen-3", "gen-4"):
        sim.claim(Request(BootRequest(saved.flavors["m1.large"], "web")), host)
    snapshot.write_text(dump_snapshot(as_cloud(sim)))
    where = ("--zone", "az2", "--project", "web", "--snapshot", snapshot)
    answer = flavorctl("explain", catalog.root, "m1.large", "--now", *where).out
    assert "--room-for m1.large=1 --zone az2 --project web" in answer


def test_a_class_without_hosts_gets_new_ones_as_its_hardware_declares(catalog):
    assert "as declared: VCPU 32" in flavorctl("simulate", catalog.root, "--boot", "x1.large=1", status=1).out
