"""plan and apply against the real services, when nothing fails."""

import json
import os
import pty
import subprocess
import sys

import pytest

from flavorctl.nova.releases import MAXPHYSADDR
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

FLAVOR = "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}"


def changes(path, *flags, status=0):
    plan = flavorctl("plan", path, "--format", "json", *flags, status=status).json
    return [(change["action"], change["kind"], change["name"]) for change in plan["changes"]]


def test_servers_of_the_reference_catalog_land_on_their_own_class(lab, tmp_path):
    reference = copy_for_lab(lab, "catalogs/reference", tmp_path)
    flavorctl("plan", reference, "--check", status=3)
    assert lab.writes() == []
    converge(reference)
    for name in lab.flavors():
        prefix = {"m": "gen-", "r": "himem-", "g": "gpu-", "i": "nvme-"}[name[0]]
        assert lab.accepted_hosts(name) == sorted(host for host in lab.hosts() if host.startswith(prefix))
    boots = (("m1.small", "web"), ("r1.large", "web"), ("i1.large", "finance"), ("g1.mig2", "ml-research"))
    hosts = [lab.boot(flavor, project=project)["host"][:-3] for flavor, project in boots]
    assert hosts == ["gen", "himem", "nvme", "gpu"]
    assert lab.flavor_access("g1.mig1") == {lab.project_id("ml-research"), lab.project_id("analytics")}

    flavorctl("snapshot", "--out", tmp_path / "cloud.json")
    lab.forget_requests()
    flavorctl("plan", reference, "--snapshot", tmp_path / "cloud.json", "--check", "--prune")
    assert lab.requests() == []
    assert "password" not in (tmp_path / "cloud.json").read_text().lower()


def test_the_scs_set_applies(lab, tmp_path):
    for host in lab.hosts():  # SCS allows less overcommit than Yoga's defaults
        lab.reshape(host, ratios={"VCPU": 4.0, "MEMORY_MB": 1.0})
    converge(copy_for_lab(lab, "catalogs/scs", tmp_path))
    assert len(lab.flavors()) == 31
    assert lab.accepted_hosts("SCS-4V-16-100s") == ["nvme-01", "nvme-02"]


@pytest.mark.parametrize("pinning", ["aggregate", "both"])
def test_exclusive_classes_and_reservations_for_projects_hold(lab, tmp_path, pinning):
    catalog = f"""
        node_classes:
          general: {{hosts: ["gen-[01-02]"], pinning: {pinning}}}
          gpu: {{hosts: [gpu-01], pinning: {pinning}, exclusive: true, projects: [web, finance]}}
        flavors:
          plain: {{vcpus: 1, ram: 512, disk: 1}}
          card: {{vcpus: 1, ram: 512, disk: 1, node_class: gpu, projects: [web]}}
        """
    converge(write_catalog(tmp_path, LAB_CLOUD, catalog))
    assert lab.accepted_hosts("plain", project="web") == ["gen-01", "gen-02"]
    assert [lab.accepted_hosts("card", project=project) for project in ("web", "analytics")] == [["gpu-01"], []]


def test_equivalent_values_give_no_changes(lab, tmp_path):
    lab.create_flavor("a", projects=["finance"], description="")
    lab.create_aggregate("pool", hosts=["gen-01", "gen-02"], metadata={"a": "1"})
    catalog = """
        aggregates: {pool: {hosts: [gen-02, gen-01], metadata: {a: 1}}}
        flavors: {a: {vcpus: 1, ram: 512, disk: 1, projects: [finance]}}
        """
    assert changes(write_catalog(tmp_path, catalog), "--check", "--prune") == []


def test_what_was_added_by_hand_is_shown_and_removed(lab, tmp_path):
    lab.create_flavor("a", projects=["finance", "web"], extra_specs={"x:a b": "1", "x:v": "1", "audit:by": "me"})
    lab.create_aggregate("pool", hosts=["gen-01", "gen-02"], metadata={"a": "1", "b": "2", "ticket": "7"})
    lab.create_flavor("A stranger")
    lab.delete_project("web")
    catalog = """
        aggregates: {pool: {hosts: [gen-01], metadata: {a: 1, metadata: ""}}}
        flavors:
          a: {vcpus: 1, ram: 512, disk: 1, projects: [finance], description: é, extra_specs: {"x:v": 1.10}}
        unmanaged: {extra_specs: ["audit:*"], metadata: [ticket]}
        """
    out = converge(write_catalog(tmp_path, catalog)).out
    for line in ("- b: 2", "- host gen-02", "- x:a b: 1", "~ x:v: 1 -> 1.10", "- project ", "flavors: A stranger"):
        assert line in out
    assert lab.flavors()["a"]["extra_specs"] == {"x:v": "1.10", "audit:by": "me"}
    assert lab.aggregates()["pool"]["metadata"] == {"a": "1", "metadata": "", "ticket": "7"}
    assert (lab.aggregates()["pool"]["hosts"], lab.flavor_access("a")) == (["gen-01"], {lab.project_id("finance")})
    converge(tmp_path, "--prune")
    assert list(lab.flavors()) == ["a"]


def test_keys_that_nova_wrongly_refuses_go_alone_at_2_85(lab, proxy, tmp_path):
    if not MAXPHYSADDR.is_in(lab.release.nova):
        pytest.skip("this release lacks the key")
    specs = "{'hw:maxphysaddr_mode': passthrough, 'hw_rng:allowed': true, 'trait:CUSTOM_BIG': forbidden}"
    converge(
        write_catalog(
            tmp_path, f"policy: {{ignore: [no-host]}}\nflavors: {{a: {{vcpus: 1, ram: 1, extra_specs: {specs}}}}}"
        )
    )
    assert proxy.writes()[0].path == "/traits/CUSTOM_BIG"
    sent = [(w.headers["OpenStack-API-Version"], list(json.loads(w.body)["extra_specs"])) for w in proxy.writes()[2:]]
    assert sent == [("compute 2.86", ["hw_rng:allowed", "trait:CUSTOM_BIG"]), ("compute 2.85", ["hw:maxphysaddr_mode"])]


def test_a_replace_is_opt_in_and_keeps_id_grants_and_unmanaged_keys(lab, tmp_path):
    old = lab.create_flavor("a", ram=4096, projects=["web"], extra_specs={"x:a": "1", "audit:by": "me"})
    lab.boot("a", project="web")
    flavor = "flavors: {a: {vcpus: 1, ram: 8192, disk: 1, projects: [web], extra_specs: {'x:a': 1}}}"
    path = write_catalog(tmp_path, flavor, "unmanaged: {extra_specs: ['audit:*']}")
    assert "--allow-replace" in flavorctl("apply", path, "--yes", status=1).err
    assert lab.writes() == []
    run = converge(path, "--allow-replace")
    assert "1 server keeps the old definition" in run.out and old["id"] in run.err
    new = lab.flavors()["a"]
    assert (new["id"], new["ram"], new["extra_specs"]) == (old["id"], 8192, {"x:a": "1", "audit:by": "me"})
    assert lab.flavor_access("a") == {lab.project_id("web")}

    path.write_text(path.read_text().replace("'x:a': 1", "'x:a': 2"))
    assert "1 server keeps the old specs" in flavorctl("plan", path).out  # a search by id would miss it now
    path.write_text(path.read_text().replace("disk: 1,", "disk: 1, retired: true,"))
    converge(path)
    assert (lab.flavors()["a"]["id"], lab.flavor_access("a")) == (old["id"], set())


def test_a_deleted_line_does_not_make_a_flavor_public(lab, tmp_path):
    lab.create_flavor("a", projects=["web"])
    assert (
        "turns-public" in flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes", "--allow-replace", status=1).out
    )
    converge(write_catalog(tmp_path, FLAVOR.replace("disk: 1", "disk: 1, public: true")), "--allow-replace")
    assert lab.flavors()["a"]["os-flavor-access:is_public"]


def test_zones_are_moved_renamed_and_removed(lab, tmp_path):
    def zones(a, b, *flags):
        converge(write_catalog(tmp_path, f"aggregates: {{a: {{{a}}}, b: {{{b}}}}}"), *flags)
        return [(found["availability_zone"], found["hosts"]) for _, found in sorted(lab.aggregates().items())]

    zones("availability_zone: z1, hosts: [gen-01]", "availability_zone: z2, hosts: [gen-02]")
    swapped = zones("availability_zone: z1, hosts: [gen-02]", "availability_zone: z3, hosts: [gen-01]")
    assert swapped == [("z1", ["gen-02"]), ("z3", ["gen-01"])]
    assert zones("availability_zone: z1", "hosts: [gen-01]", "--allow-replace") == [
        ("z1", ["gen-02"]),
        (None, ["gen-01"]),
    ]


def test_a_placement_aggregate_is_repaired(lab, tmp_path):
    aggregate = lab.create_aggregate("pool", hosts=["gen-01"])
    for host, uuids in (("gen-01", []), ("gen-02", [aggregate["uuid"]])):
        path = f"/resource_providers/{lab.provider(host)}/aggregates"
        lab.placement("PUT", path, lab.placement("GET", path) | {"aggregates": uuids})
    out = converge(write_catalog(tmp_path, "aggregates: {pool: {hosts: [gen-01]}}")).out
    assert "lacks gen-01" in out and "wrongly holds gen-02" in out
    members = lab.placement("GET", f"/resource_providers?member_of={aggregate['uuid']}")["resource_providers"]
    assert [member["name"] for member in members] == ["gen-01.lab.test"]


def test_a_host_that_leaves_its_class_loses_that_trait_and_no_other(lab, tmp_path):
    lab.add_traits("gen-02", "CUSTOM_THEIRS")
    before = set(lab.traits("gen-02"))
    converge(write_catalog(tmp_path, "node_classes: {c: {hosts: ['gen-[01-02]']}}"))
    assert set(lab.traits("gen-02")) == before | {"CUSTOM_NODE_CLASS_C"}
    converge(write_catalog(tmp_path, "node_classes: {c: {hosts: [gen-01]}}"))
    assert set(lab.traits("gen-02")) == before


def test_a_foreseeable_failure_stops_the_run_before_the_first_write(lab, tmp_path):
    lab.create_project("web", domain="Other")
    lab.create_flavor("Taken", id="7")
    lab.create_aggregate("theirs", hosts=["himem-01"], zone="z0")
    host = lab.boot("Taken", host="gen-03")["host"]
    for text, words in (
        ("aggregates: {p: {hosts: [gen-01.lab.test]}}", "did you mean gen-01?"),
        ("aggregates: {p: {hosts: [GEN-01]}}", "did you mean gen-01?"),
        ("aggregates: {p: {hosts: [himem-01], availability_zone: z1}}", "two zones"),
        (f"aggregates: {{p: {{hosts: [{host}], availability_zone: z1}}}}", "with 1 server"),
        ("flavors: {a: {vcpus: 1, ram: 1, projects: [finanse]}}", "did you mean finance?"),
        ("flavors: {a: {vcpus: 1, ram: 1, projects: [web]}}", "ambiguous"),
        ("flavors: {taken: {vcpus: 1, ram: 1}}", "the same name to MySQL"),
        ("flavors: {a: {vcpus: 1, ram: 1, id: 7}}", "belongs to Taken"),
        (f"cloud: {{expect: {{region: RegionTwo}}}}\n{FLAVOR}", "RegionTwo"),
        (f"cloud: {{expect: {{auth_url: 'https://keystone.example/v3'}}}}\n{FLAVOR}", "keystone.example"),
    ):
        assert words in flavorctl("apply", write_catalog(tmp_path, text), "--yes", status=1).text
    path = write_catalog(tmp_path, FLAVOR)
    assert "not an admin's" in flavorctl("apply", path, "--yes", "--os-cloud", "lab-web", status=1).err
    assert "--yes" in flavorctl("apply", path, status=1).err
    assert lab.writes() == []
    other = lab.project_id("web", "Other")
    projects = f"[{{name: web, domain: Other}}, {{id: {lab.project_id('finance')}}}]"
    converge(write_catalog(tmp_path, f"flavors: {{a: {{vcpus: 1, ram: 1, projects: {projects}}}}}"))
    assert lab.flavor_access("a") == {other, lab.project_id("finance")}


@pytest.mark.parametrize(("answer", "status"), [("n", 1), ("y", 0)])
def test_a_terminal_gets_a_prompt_and_a_progress_bar(lab, tmp_path, answer, status):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "flavorctl", "apply", write_catalog(tmp_path, FLAVOR)]
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.write(ours, f"{answer}\n".encode())
    os.close(theirs)
    screen = b""
    with pytest.raises(OSError):  # how a terminal says that the other side has closed
        while True:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert (child.wait(), bool(lab.flavors()), b"Applying" in screen) == (status, answer == "y", answer == "y")
    assert b"[y/N]" in screen and b"\x1b[" in screen


def test_the_requests_of_a_plan_do_not_grow_with_public_flavors(lab, tmp_path):
    def catalog(public, private, shares=1):
        lines = [f"p{n}: {{vcpus: 1, ram: 1}}" for n in range(public)]
        lines += [f"q{n}: {{vcpus: 1, ram: 1, projects: [web]}}" for n in range(private)]
        last = f"z: {{vcpus: 1, ram: 1, extra_specs: {{'quota:cpu_shares': {shares}}}}}"
        return write_catalog(tmp_path, f"flavors: {{{', '.join([*lines, last])}}}")

    def requests_of(*arguments):
        lab.forget_requests()
        flavorctl(*arguments)
        return [request.path for request in lab.requests()]

    flavorctl("apply", catalog(0, 0), "--yes")
    few = requests_of("plan", catalog(0, 0), "--check")
    assert not any("/servers" in path for path in requests_of("apply", catalog(20, 3), "--yes"))
    many = requests_of("plan", catalog(20, 3), "--check")
    assert len(many) == len(few) + 3 and not any("/servers" in path for path in many)
    assert sum("/resource_providers/" in path for path in many) == 15  # one for each provider
    applied = requests_of("apply", catalog(20, 3, shares=2), "--yes")
    assert (len(lab.catalog_writes()), len(lab.writes())) == (1, 5)  # the lock and the marker each come and go
    assert sum(path.endswith("/os-flavor-access") for path in applied) == 3  # the cloud is read once
    assert len(applied) <= len(many) + 11

    lab.configure(api={"max_limit": 7})
    assert sum("/flavors/detail" in path for path in requests_of("plan", tmp_path, "--check", "--prune")) == 4
