"""explain --now and --server, through the command, on snapshots of small clouds."""

import random
import subprocess
import sys
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.explain.now.explanation import explain_now
from flavorctl.model import Flavor, Inventory, MoveUnderWay, Project, Quotas, Server, ServerGroup
from flavorctl.nova.releases import DEFAULT_RELEASE
from flavorctl.report.explain.now import explain_now_json, write_explanation_now
from flavorctl.report.page import Page
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders import nodes
from tests.builders.busy_clouds import busy_cloud, random_busy_boot
from tests.driver import LAB_CLOUD, REFERENCE, flavorctl, write_catalog

SMALL, LARGE, HUGE = Flavor("small", 1, 1024, 10), Flavor("large", 2, 8192, 10), Flavor("huge", 2, 65536, 10)
FAST = Flavor("fast", 1, 1024, 10, extra_specs={"trait:CUSTOM_FAST": "required"})
QUOTAS = Quotas(nova={"p1": {"instances": 10, "cores": 4}}, used={"p1": {"instances": 1, "cores": 3}})


def host(name, free_ram=16384, traits=(), resources=None, **fields):
    ram = Inventory(16384, 16384, used=16384 - free_ram)
    return nodes.node(name, traits, {"MEMORY_MB": ram, **(resources or {})}, **fields)


def server(name="web", on="a", flavor=SMALL, **fields):
    known = {"image_properties": {}, "hints": {}} | fields
    return Server(f"id-{name}", name, "p1", flavor, on, on and f"{on}.node", **known)


@pytest.fixture
def ask(tmp_path):
    """Run explain on a snapshot. It returns the JSON, with the text under "text"."""

    def run(arguments, hosts, *aggregates, catalog=None, flavors=(), status=0, **fields):
        known = {"servers": (), "server_groups": (), "microversion": DEFAULT_RELEASE.microversion} | fields
        by_name = {one.name: one for one in (SMALL, LARGE, HUGE, FAST, *flavors)}
        cloud = nodes.cloud(hosts, *aggregates, flavors=by_name, projects={"p1": Project("p1", "shop")}, **known)
        (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
        path = [] if catalog is None else [write_catalog(tmp_path, catalog)]
        command = ["explain", *path, *arguments.split(), "--snapshot", tmp_path / "cloud.json"]
        text = flavorctl(*command, status=status).text
        return {"text": text} | ({} if status else flavorctl(*command, "--format", "json").json)

    return run


def first_line(result):
    return result["text"].splitlines()[0]


def test_hosts_with_room_are_ranked_with_each_weighers_share(ask):
    result = ask("large --now", [host("a", 8192), host("b"), host("c", 4096)])
    assert (result["answer"], result["hosts"], result["cause"]) == ("hosts", ["a", "b"], None)
    assert first_line(result) == "2 hosts would take large now, best first: b, a"
    assert [(row["host"], row["weighers"]["RAMWeigher"]) for row in result["ranking"]] == [("b", 1.0), ("a", 0.5)]
    assert all(row["weight"] == pytest.approx(sum(row["weighers"].values())) for row in result["ranking"])
    assert [stage["name"] for stage in result["stages"] if stage["now"]] == ["Placement"]
    assert "no quota is checked without --project" in result["notes"]


def test_a_tie_is_shown_as_one(ask):
    assert "Nova may choose any of the hosts of rank 1." in ask("small --now", [host("a"), host("b")])["text"]


def test_a_full_cloud_shows_what_the_nearest_hosts_lack(ask):
    no_cpu = {"VCPU": Inventory(16, 16, used=17)}
    result = ask("large --now", [host("a", 1024, resources=no_cpu), host("b", 7680), host("c", 4096)])
    assert (result["answer"], result["hosts"], result["cause"]["kind"]) == ("not-now", [], "full")
    assert result["text"].splitlines()[:4] == [
        "Not now: there is no room for large, as the 3 hosts that suit it are full.",
        "  short: b lacks 512MiB of RAM",
        "         c lacks 4GiB of RAM",
        "         a lacks 3 vCPUs and 7GiB of RAM",
    ]
    assert result["shortages"][0]["short"] == {"MEMORY_MB": {"wanted": 8192, "free": 7680}}


def test_vgpus_must_be_free_on_one_card(ask):
    cards = tuple(nodes.provider(f"card{n}", VGPU=Inventory(2, 2, used=1)) for n in (1, 2))
    two = Flavor("two", 1, 1024, 10, extra_specs={"resources:VGPU": "2"})
    assert "short: a lacks 1 vGPU\n" in ask("two --now", [host("a", children=cards)], flavors=[two])["text"]


def test_huge_pages_and_devices_are_measured_on_declared_hardware(ask):
    catalog = """
    cloud: {scheduler: {enabled_filters: [NUMATopologyFilter, PciPassthroughFilter], pci_aliases: [gpu]}}
    node_classes:
      big:
        hosts: [a]
        hardware: {vcpus: 16, ram: 16GiB, numa_cells: 2, huge_pages: {2MiB: 3072}, pci: [{alias: gpu, count: 1}]}
    """
    pages = Flavor("pages", 1, 2048, 1, extra_specs={"hw:mem_page_size": "2MB", "pci_passthrough:alias": "gpu:1"})
    servers = (server(flavor=pages), server("db", flavor=replace(pages, extra_specs={"hw:mem_page_size": "2MB"})))
    result = ask("pages --now", [host("a", 8192)], catalog=catalog, flavors=[pages], servers=servers)
    assert "short: a lacks 1GiB of huge pages and 1 PCI device of alias gpu\n" in result["text"]


def test_never_keeps_the_cause_and_the_tested_fix_of_empty_hosts(ask):
    result = ask("huge --now", [host("a", 0)])
    assert first_line(result) == "Never: no host would take huge, even if it were empty."
    assert (result["answer"], result["cause"]["hosts_if_cured"], result["shortages"]) == ("never", ["a"], [])
    assert "then:  a can take it, if there is room" in result["text"]


@pytest.mark.parametrize("away", [{"up": False}, {"enabled": False}])
def test_a_host_that_is_out_of_service_is_not_never(ask, away):
    result = ask("fast --now", [host("a", traits=["CUSTOM_FAST"], **away), host("b")])
    assert (result["answer"], result["cause"]["hosts"]) == ("not-now", ["a"])


@pytest.mark.parametrize(("away", "kind"), [({"up": False}, "down"), ({"enabled": False}, "disabled")])
def test_a_zone_is_not_blamed_if_its_suitable_host_is_out_of_service(ask, away, kind):
    hosts = [host("a", traits=["CUSTOM_FAST"], **away), host("b"), host("c", traits=["CUSTOM_FAST"])]
    zones = nodes.aggregate("az1", "a b", zone="az1"), nodes.aggregate("az2", "c", zone="az2")
    result = ask("fast --now --zone az1", hosts, *zones)
    cause = result["cause"]
    assert (result["answer"], cause["kind"], cause["hosts"], cause["hosts_if_cured"]) == ("not-now", kind, ["a"], ["a"])
    assert "also:" not in result["text"]


def test_hosts_in_a_cell_that_is_down_rule_out_never(ask):
    result = ask("fast --now", [host("a")], down_cell_hosts=frozenset({"b"}))
    assert result["answer"] == "not-now" and "also:  b cannot be judged, in a cell that is down" in result["text"]


def test_a_machine_that_ironic_has_reserved_is_not_never(ask):
    specs = {"resources:CUSTOM_GOLD": "1", **{f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")}}
    machine = nodes.node("ironic", capabilities={"hypervisor_type": "ironic"})
    machine = replace(machine, root=nodes.provider("m1", CUSTOM_GOLD=Inventory(1, 1, reserved=1)))
    assert ask("gold --now", [machine], flavors=[Flavor("gold", 1, 1, 1, extra_specs=specs)])["answer"] == "not-now"


def test_a_full_zone_names_one_with_room(ask):
    zones = nodes.aggregate("az1", "a", zone="az1"), nodes.aggregate("az2", "b", zone="az2")
    cause = ask("large --now --zone az1", [host("a", 0), host("b")], *zones)["cause"]
    assert (cause["cure"].startswith("name a zone that has room (az2)"), cause["hosts_if_cured"]) == (True, ["b"])


def test_a_full_quota_is_told_from_a_full_cloud(ask):
    result = ask("large --now --project shop", [host("a")], quotas=QUOTAS)
    assert (result["answer"], result["hosts"], result["cause"]["stage"]) == ("quota", ["a"], "API")
    assert first_line(result).startswith("Full quota: ") and "cores" in result["refused"]
    both = ask("large --now --project shop", [host("a", 0)], quotas=QUOTAS)
    assert both["answer"] == "quota" and "\nNot now: there is no room" in both["text"]
    assert ask("small --now --project shop", [host("a")], quotas=QUOTAS)["answer"] == "hosts"
    assert ask("huge --now --project shop", [host("a")], quotas=QUOTAS)["answer"] == "never"
    assert "a full quota would not show" in ask("large --now --project shop", [host("a")])["text"]


def test_hosts_of_unknown_hardware_are_not_counted_as_certain(ask):
    pages = Flavor("pages", 1, 1024, 1, extra_specs={"hw:mem_page_size": "2MB"})
    result = ask("pages --now", [host("a"), host("b", 0)], flavors=[pages])
    assert (result["answer"], result["hosts"], result["undecided"], result["cause"]) == ("undecided", [], ["a"], None)


@pytest.mark.parametrize(
    ("fields", "free_ram", "start"),
    [
        ({"found_no_host": True}, 0, "web found no host, and would find none now. The cloud may have changed"),
        ({"found_no_host": True}, 8192, "web found no host. The cloud has changed since, or"),
        ({"found_no_host": False, "fault": "No port"}, 0, 'web failed for another cause than "No valid host"'),
        ({}, 0, "web is in ERROR, and its fault is not known"),
        ({"on": "a", "found_no_host": False, "fault": "No port"}, 0, "web did not fail in scheduling"),
        ({"on": "a", "found_no_host": True}, 0, "web did boot, and is on a"),
    ],
)
def test_a_server_in_error_says_first_what_its_fault_tells(ask, fields, free_ram, start):
    failed = server(**{"on": None, "flavor": LARGE, "status": "ERROR"} | fields)
    result = ask("--server web", [host("a", free_ram)], servers=(failed,), quotas=QUOTAS)
    assert first_line(result).startswith(start) and fields.get("fault", "") in first_line(result)
    assert result["notes"][0] == first_line(result)
    assert result["answer"] == ("hosts" if free_ram else "not-now")  # It counts against the quota already.


def test_a_server_is_judged_with_the_flavor_that_it_booted_with(ask):
    result = ask("--server web", [host("a")], servers=(server(flavor=replace(FAST, name="small")),))
    assert (result["answer"], result["cause"]["key"]) == ("never", "trait:CUSTOM_FAST")
    assert any("differs from today's in trait:CUSTOM_FAST" in note for note in result["notes"])


def test_options_add_what_the_api_hides_of_a_server(ask):
    zones = nodes.aggregate("az1", "a b", zone="az1"), nodes.aggregate("az2", "c", zone="az2")
    old = {"servers": (server(),), "microversion": "2.90"}
    result = ask("--server web --move cold", [host(name) for name in "abc"], *zones, **old)
    assert result["hosts"] == ["b", "c"] and any("2.96" in note for note in result["notes"])
    assert ask("--server web --move cold --zone az1", [host(name) for name in "abc"], *zones, **old)["hosts"] == ["b"]
    assert ask("--server web --move cold --host c", [host(name) for name in "abc"], *zones, **old)["hosts"] == ["c"]


def test_the_answer_for_one_named_host_speaks_of_that_host(ask):
    hosts = [host("a", traits=["CUSTOM_FAST"]), host("b"), host("c", 0, traits=["CUSTOM_FAST"])]
    never, full = (
        ask(f"--server web --move cold --host {name}", hosts, servers=(server(flavor=FAST),)) for name in "bc"
    )
    assert first_line(never) == "Never: b would not take a cold migration of web, even if it were empty."
    assert first_line(full) == "Not now: there is no room for a cold migration of web, as c is full."


def test_a_disabled_source_is_not_blamed_for_a_move(ask):
    hosts = [host("a", traits=["CUSTOM_FAST"], enabled=False), host("b")]
    result = ask("--server web --move live", hosts, servers=(server(flavor=FAST),))
    assert (result["answer"], result["cause"]["hosts"]) == ("never", ["b"])
    assert result["cause"]["cure"].startswith("the server keeps the trait:CUSTOM_FAST that it booted with")


@pytest.mark.parametrize("enabled", [True, False])
def test_the_only_host_is_no_destination(ask, enabled):
    result = ask("--server web --move live", [host("a", enabled=enabled)], servers=(server(),))
    assert (result["answer"], result["cause"]["kind"]) == ("never", "source")


@pytest.mark.parametrize(
    ("policy", "other_on", "answer"), [("affinity", "a", "never"), ("anti-affinity", "b", "not-now")]
)
def test_a_group_holds_a_server_back(ask, policy, other_on, answer):
    group = ServerGroup("g", "pair", policy, ("id-web", "id-db"))
    servers = (server(), server("db", other_on))
    result = ask("--server web --move cold", [host("a"), host("b", 0)], servers=servers, server_groups=(group,))
    assert (result["answer"], result["cause"]["kind"], result["shortages"]) == (answer, "hint", [])


def test_an_older_hypervisor_leaves_a_cold_migration(ask):
    hosts = [host(name, capabilities={"hypervisor_version": version}) for name, version in (("a", 9), ("b", 8))]
    cause = ask("--server web --move live", hosts, servers=(server(),))["cause"]
    assert (cause["kind"], cause["hosts_if_cured"], "--move cold" in cause["cure"]) == ("hypervisor", ["b"], True)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"status": "VERIFY_RESIZE", "migration": MoveUnderWay("b", "a")}, "in the middle of a move from b to a"),
        ({"status": "SHELVED_OFFLOADED", "on": None}, "it is shelved"),
    ],
)
def test_a_server_that_cannot_move_now_is_named_as_such(ask, fields, words):
    cloud = {"hosts": [host("a"), host("b")], "servers": (server(**fields),)}
    moved = ask("--server web --move live", **cloud)
    assert (moved["answer"], moved["hosts"], words in moved["refused"]) == ("not-now", [], True)
    assert words in first_line(moved) and words in first_line(ask("--server web", **cloud))


def test_a_server_on_a_dead_host_is_sent_to_evacuation_with_its_cautions(ask):
    cloud = {"hosts": [host("a", up=False), host("b")], "servers": (server(),)}
    assert ask("--server web --move live", **cloud)["cause"]["cure"].endswith("--move evacuate")
    result = ask("--server web --move evacuate", **cloud)
    assert result["hosts"] == ["b"] and any("its data is lost" in caution for caution in result["cautions"])


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (LARGE, "must change the flavor"),
        (replace(SMALL, disk=20), "root disk"),
        (replace(SMALL, ephemeral=5), "ephemeral"),
    ],
)
def test_a_resize_needs_another_flavor_with_disks_as_large(ask, own, words):
    result = ask("--server web --resize-to large", [host("a"), host("b")], servers=(server(flavor=own),))
    assert (result["answer"], result["hosts"], words in first_line(result)) == ("never", [], True)


def test_a_resize_counts_only_what_it_adds_against_the_quota(ask):
    cloud = {"hosts": [host("a"), host("b")], "servers": (server(),), "quotas": QUOTAS}
    assert ask("--server web --resize-to large", **cloud)["answer"] == "hosts"
    assert ask("--server web --resize-to wide", **cloud, flavors=[Flavor("wide", 3, 1024, 10)])["answer"] == "quota"


def test_an_overfull_host_holds_its_servers_for_now_on_an_old_release(ask):
    cloud = {"hosts": [host("a", -1024), host("b")], "servers": (server(),)}
    assert ask("--server web --move live", **cloud, microversion="2.90")["answer"] == "not-now"
    assert ask("--server web --move live", **cloud)["hosts"] == ["b"]


def test_a_destination_that_breaks_the_catalogs_promise_gets_a_caution(ask):
    catalog = LAB_CLOUD + "node_classes: {gpu: {hosts: [b], exclusive: true}}"
    result = ask("--server web --move live", [host(name) for name in "abc"], catalog=catalog, servers=(server(),))
    assert result["hosts"] == ["b", "c"]
    assert result["cautions"] == ["Nova may choose b, where the catalog does not allow it: class gpu is exclusive"]


def test_the_cloud_is_judged_as_it_is_and_not_as_the_catalog_would_have_it(ask):
    catalog = "flavors: {huge: {vcpus: 2, ram: 1024, disk: 10}, new: {vcpus: 1, ram: 512, disk: 1}}"
    result = ask("huge --now", [host("a")], catalog=catalog)
    assert (result["answer"], result["cause"]["line"]) == ("never", None)
    assert any("the catalog's differs in ram" in note for note in result["notes"])
    assert "does not have the flavor new yet" in ask("new --now", [host("a")], catalog=catalog, status=1)["text"]


def test_names_and_faults_cannot_move_the_cursor(ask):
    failed = replace(server(on=None, status="ERROR", found_no_host=False, fault="a\nb\x1b[2J"), name="x\x1b[1m")
    assert "\x1b" not in ask("--server id-web", [host("a")], servers=(failed,))["text"]


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("--server wep", "web"),
        ("smal --now", "small"),
        ("small --now --zone nuva", "nova"),
        ("small --now --host aa", "a"),
    ],
)
def test_an_unknown_name_gets_one_line(ask, arguments, meant):
    (line,) = ask(arguments, [host("a")], servers=(server(),), status=1)["text"].splitlines()
    assert line.endswith(f"did you mean {meant}?")


@pytest.mark.parametrize(
    "arguments",
    [
        "small",
        "--now",
        "a b c --now",
        "catalog.yaml --now",
        "a small --move live",
        "a small --nova-conf nova.conf",
        "a small --server web",
        "--server web --move live --resize-to small",
        "--server web --resize-to small --host a",
        "--server web --project shop",
        "--server web --hint group=0b5e0a3c-8f0e-4c58-9a53-0d0d5a3f6c11",
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, monkeypatch):
    monkeypatch.chdir(REFERENCE)
    assert "Error: " in flavorctl("explain", *arguments.split(), status=2).err


def test_plain_explain_does_not_load_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "flavorctl", "explain", REFERENCE, "m1.small"]
    assert "numpy" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize("seed", range(6))
def test_every_answer_on_a_busy_cloud_accounts_for_every_host(seed, tmp_path):
    rng, (cloud, config) = random.Random(seed), busy_cloud(seed, servers=60)
    catalog, sim = replace(load_catalog(write_catalog(tmp_path)), scheduler=config), Simulator(cloud, config)
    flavors = list(cloud.flavors.values())
    for _ in range(25):
        how, moved = rng.choice([None, "live", "cold", "evacuate", "resize"]), rng.choice(cloud.servers)
        request = Request(random_busy_boot(rng, flavors, list(sim.groups), list(sim.servers)))
        if how:
            request = sim.request_to_move(moved, how, rng.choice(flavors) if how == "resize" else None)
        explanation, page = explain_now(catalog, sim, request, request.server), Page()
        write_explanation_now(page, explanation, "a busy cloud", show_all=True)
        result = explain_now_json(explanation)
        removed = {name for stage in result["stages"] for one in stage["removed"] for name in one["hosts"]}
        assert sorted([*removed, *result["hosts"], *result["undecided"]]) == sorted(node.host for node in cloud.nodes)
        assert sorted(row["host"] for row in result["ranking"]) == result["hosts"]
        assert bool(result["cause"]) == (result["answer"] in ("never", "not-now")) == page.text().startswith("N")
        for shortage in result["shortages"]:
            assert result["answer"] != "never"
            assert shortage["short"] or "NUMA" in shortage["reason"] or "pages" in shortage["reason"]


def test_a_disabled_host_that_would_not_suit_in_service_is_never_a_destination(ask):
    zones = nodes.aggregate("east", "a b", zone="east"), nodes.aggregate("west", "c", zone="west")
    hosts, servers = [host("a"), host("b", enabled=False), host("c", enabled=False)], (server(zone="east"),)
    results = (ask(f"--server web --move live --host {name}", hosts, *zones, servers=servers) for name in "bc")
    assert [result["answer"] for result in results] == ["not-now", "never"]


def test_a_move_to_the_servers_own_host_asks_for_another(ask):
    result = ask("--server web --move live --host a", [host("a"), host("b")], servers=(server(),))
    assert first_line(result) == "Never: a live migration of web cannot end on a, where it is now."
    assert result["cause"]["cure"].startswith("name another host")


def test_zone_cannot_take_a_move_out_of_the_zone_that_the_server_is_bound_to(ask):
    zones = nodes.aggregate("east", "a", zone="east"), nodes.aggregate("west", "b", zone="west")
    hosts, servers = [host("a"), host("b")], (server(zone="east"),)
    result = ask("--server web --move live --zone west", hosts, *zones, servers=servers, status=1)
    assert "web is bound to the zone east" in result["text"]


def test_a_server_whose_boot_found_no_host_can_never_move(ask):
    result = ask("--server web --move evacuate", [host("a")], servers=(server(on=None, status="ERROR"),))
    assert (result["answer"], "boot a new server" in result["cause"]["cure"]) == ("never", True)


def test_a_catalogs_folder_is_not_taken_for_the_flavor():
    assert "--now takes FLAVOR" in flavorctl("explain", REFERENCE, "--now", status=2).err
