import json
import re
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from flavorctl.cloud.boots import CreateRequest, request_body
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import LAB_CLOUD, flavorctl, write_catalog
from tests.lab.client import LabError
from tests.lab.proxy import DROP_REPLY, HANG

TWO_CLASSES = """
    node_classes:
      general: {hosts: [gen-01]}
      gpu: {hosts: [gpu-01], exclusive: true}
"""
ONE_FLAVOR = "flavors: {small: {node_class: general, vcpus: 1, ram: 512, disk: 1}}"
HARDWARE = {"vcpus": 8, "memory_mb": 8704, "disk_gb": 100, "ratios": {"MEMORY_MB": 1.0}}
HOSTS = [{"name": name, **HARDWARE} for name in ("gen-01", "gpu-01")]
WITHOUT_AGGREGATE_FILTERS = {"enabled_filters": ["ComputeFilter"]}


def applied(lab, folder, *parts, hosts=HOSTS):
    lab.reset(hosts=hosts)
    path = write_catalog(folder, LAB_CLOUD, *parts)
    flavorctl("apply", path, "--yes")
    return path


def verify(lab, path, *flags, status=0, others=0):
    """The results by flavor. `others` servers were there before, and no more may be left."""
    run = flavorctl("verify", path, "--image", "tiny", "--yes", "--format", "json", *flags, status=status)
    assert len(lab.servers()) == others
    return {result["flavor"]: result for result in run.json["results"]}


def statuses(result):
    return {check["target"] + " " + check["kind"]: check["status"] for check in result["checks"]}


def boots(proxy):
    return [request for request in proxy.requests if request.method == "POST" and request.path.endswith("/servers")]


def test_the_reference_catalog_passes_within_the_default_quotas(lab, proxy, tmp_path):
    flavorctl("apply", reference := copy_for_lab(lab, "catalogs/reference", tmp_path), "--yes")
    proxy.clear()
    # One of each class. Side by side, they would need nearly twice the RAM quota.
    chosen = [f"--flavor={name}" for name in ("m1.small", "r1.large", "i1.large", "g1.mig2")]
    results = verify(lab, reference, *chosen, "--junit", tmp_path / "junit.xml")
    hosts = {"m": "gen", "r": "himem", "i": "nvme", "g": "gpu"}
    assert len(results) == 4
    for name, result in results.items():
        assert result["status"] == "passed" and result["host"].startswith(hosts[name[0]])
        assert [check["status"] for check in result["checks"]] == ["passed"] * 4
    assert [request.status for request in boots(proxy)] == [202] * 16
    servers = [json.loads(request.body)["server"] for request in boots(proxy)]
    assert sum("host" in server for server in servers) == 12
    assert all(server["networks"] == "none" and "availability_zone" not in server for server in servers)
    totals = ElementTree.parse(tmp_path / "junit.xml").getroot().attrib
    assert (totals["tests"], totals["failures"], totals["errors"], totals["skipped"]) == ("16", "0", "0", "0")


def test_a_declared_filter_or_prefilter_that_is_off_is_caught(lab, tmp_path):
    classes = """
        node_classes:
          general: {hosts: [gen-01], pinning: aggregate}
          gpu: {hosts: [gpu-01], exclusive: true}
        flavors:
          small: {node_class: general, vcpus: 1, ram: 512, disk: 1}
          any: {vcpus: 1, ram: 512, disk: 1}
    """
    path = applied(lab, tmp_path, classes, hosts=[*HOSTS, {"name": "spare"}])
    lab.configure(filter_scheduler=WITHOUT_AGGREGATE_FILTERS)
    small = verify(lab, path, "--flavor", "small", status=1)["small"]
    assert small["status"] == "failed" and "was let onto spare" in small["reason"]
    assert statuses(small)["class gpu refused"] == "passed"
    assert "AggregateInstanceExtraSpecsFilter should have refused it" in small["explanation"][0]
    assert "probably not the real one" in small["explanation"][0]

    lab.configure(scheduler={"enable_isolated_aggregate_filtering": False})
    # The catalog's flavors forbid the class's trait, so it takes one from outside the catalog to show this.
    lab.create_flavor("by-hand")
    results = verify(lab, path, status=1)
    assert results["any"]["status"] == "passed"
    assert "was let onto gpu-01 (class gpu), although class gpu is exclusive" in results["by-hand"]["reason"]
    assert "enable_isolated_aggregate_filtering should have refused it" in results["by-hand"]["explanation"][0]


def test_the_default_zone_neither_fails_a_landing_nor_passes_a_refusal(lab, tmp_path):
    catalog = """
        cloud: {scheduler: {default_schedule_zone: town, enabled_filters: [AggregateInstanceExtraSpecsFilter]}}
        node_classes:
          general: {hosts: [gen-01], pinning: aggregate, availability_zone: town}
          gpu: {hosts: [gpu-01], availability_zone: annex}
        flavors:
          small: {node_class: general, vcpus: 1, ram: 512, disk: 1}
          card: {node_class: gpu, vcpus: 1, ram: 512, disk: 1}
    """
    lab.reset(hosts=HOSTS)
    flavorctl("apply", path := write_catalog(tmp_path, catalog), "--yes")
    lab.configure(DEFAULT={"default_schedule_zone": "town"}, filter_scheduler=WITHOUT_AGGREGATE_FILTERS)
    results = verify(lab, path, status=1)
    assert [(check["status"], check["zone"]) for check in results["card"]["checks"]] == [
        ("passed", "annex"),
        ("passed", None),
    ]
    assert "was let onto gpu-01" in results["small"]["reason"]


def test_a_reserved_class_is_checked_as_each_project(lab, tmp_path):
    catalog = """
        node_classes:
          general: {hosts: [gen-01]}
          gpu: {hosts: [gpu-01], projects: [research]}
        flavors:
          g1: {node_class: gpu, vcpus: 1, ram: 512, disk: 1, projects: [research]}
    """
    lab.reset(hosts=HOSTS)
    project, path = lab.create_project("research"), write_catalog(tmp_path, LAB_CLOUD, catalog)
    flavorctl("apply", path, "--yes")
    as_admin = verify(lab, path)["g1"]
    assert (as_admin["status"], as_admin["reason"]) == ("skipped", "class gpu is reserved for research")
    assert "--project" in as_admin["checks"][0]["cure"] and statuses(as_admin)["class gpu refused"] == "passed"

    refused = flavorctl("verify", path, "--image", "tiny", "--yes", "--project", "research", status=1)
    assert "no role there" in refused.err and f"--project {project} admin" in refused.err

    lab.grant_role("admin", "member", project)
    as_member = verify(lab, path, "--project", "research")["g1"]
    assert (as_member["status"], as_member["host"]) == ("passed", "gpu-01")
    assert as_member["reason"].endswith("1 refusal check skipped") and "admin role" in as_member["checks"][1]["cure"]

    lab.configure(filter_scheduler=WITHOUT_AGGREGATE_FILTERS)
    # A member may not name a host, but here no host at all may take the server.
    lab.grant_role("admin", "member", visitor := lab.create_project("visitor"))
    lab.nova("POST", f"/flavors/{lab.flavors()['g1']['id']}/action", {"addTenantAccess": {"tenant": visitor}})
    write_catalog(tmp_path, LAB_CLOUD, catalog.replace("1, projects: [research]", "1, projects: [research, visitor]"))
    outsider = verify(lab, path, "--project", "visitor", status=1)["g1"]
    assert "was let onto gpu-01 (class gpu), although class gpu is reserved for research" in outsider["reason"]
    assert "AggregateMultiTenancyIsolation" in outsider["explanation"][0]

    # An admin's boot would succeed, so only the list itself can show this.
    lab.grant_role("admin", "admin", project)
    lab.nova("POST", f"/flavors/{lab.flavors()['g1']['id']}/action", {"removeTenantAccess": {"tenant": project}})
    assert "not on its access list" in verify(lab, path, "--project", "research", status=1)["g1"]["reason"]


def test_quota_and_full_hosts_give_skips(lab, tmp_path):
    flavors = """
        flavors:
          whole: {node_class: general, vcpus: 2, ram: 8192, disk: 1}
          most: {node_class: general, vcpus: 2, ram: 6144, disk: 1}
          g1: {node_class: gpu, vcpus: 1, ram: 4096, disk: 1}
    """
    path = applied(lab, tmp_path, TWO_CLASSES, flavors)
    # Side by side, these two would crowd each other out of their one host.
    assert {r["status"] for r in verify(lab, path, "--flavor", "whole", "--flavor", "most").values()} == {"passed"}

    lab.boot("most", project="web")
    results = verify(lab, path, "--flavor", "whole", "--flavor", "g1", others=1, status=1)
    assert results["g1"]["status"] == "skipped" and "not tried on class general" in results["g1"]["reason"]
    assert results["whole"]["status"] == "skipped" and results["whole"]["reason"].startswith("no room")
    assert statuses(results["g1"]) == {"class gpu lands": "passed", "class general refused": "skipped"}

    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    lab.set_limit("servers", 5)
    lab.set_limit("class:MEMORY_MB", 2048)
    lab.set_limit("class:DISK_GB", 0)
    lab.forget_requests()
    known = verify(lab, path, "--flavor", "g1", status=1, others=1)["g1"]
    assert known["status"] == "skipped" and "needs 4GiB, with 2GiB left" in known["reason"]
    assert verify(lab, path, "--flavor", "g1", "--allow-skipped", others=1)["g1"]["status"] == "skipped"
    assert not lab.writes()
    lab.set_limit("class:MEMORY_MB", 9000, project="admin")
    unforeseen = verify(lab, path, "--flavor", "g1", status=1, others=1)["g1"]
    assert unforeseen["status"] == "skipped" and unforeseen["reason"].startswith("over quota")


def test_a_disabled_class_fails_the_run_unless_skipped_checks_are_allowed(lab, tmp_path):
    retired = ONE_FLAVOR[:-1] + ", old: {node_class: general, vcpus: 1, ram: 512, disk: 1, retired: true}}"
    path, junit = applied(lab, tmp_path, TWO_CLASSES, retired), tmp_path / "junit.xml"
    lab.update_service("gpu-01", status="disabled")
    for flags, status in (((), 1), (("--allow-skipped",), 0)):
        run = flavorctl("verify", path, "--image=tiny", "-y", "--format=json", "--junit", junit, *flags, status=status)
        assert run.json["succeeded"] == (not status) == (ElementTree.parse(junit).getroot().get("errors") == "0")
        assert {
            result["flavor"]: (result["status"], [check["prevented"] for check in result["checks"]])
            for result in run.json["results"]
        } == {"small": ("skipped", [False, True]), "old": ("skipped", [False])}


def test_a_class_that_is_out_of_pci_devices_is_prevented_and_has_not_failed(lab, tmp_path):
    device = {"vendor_id": "10de", "product_id": "20b0", "device_type": "type-PCI"}
    lab.reset(hosts=[{"name": "gpu-01", "pci": [device | {"count": 1}]}])
    filters = ["ComputeFilter", "PciPassthroughFilter"]
    lab.configure(filter_scheduler={"enabled_filters": filters}, pci={"alias": [device | {"name": "a100"}]})
    catalog = """
        cloud: {scheduler: {enabled_filters: [ComputeFilter, PciPassthroughFilter]}}
        flavors: {g1: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "a100:1"}}}
    """
    flavorctl("apply", path := write_catalog(tmp_path, catalog), "--yes")
    assert lab.boot("g1")["status"] == "ACTIVE"
    [check] = verify(lab, path, status=1, others=1)["g1"]["checks"]
    assert (check["status"], check["prevented"]) == ("skipped", True) and "PCI devices" in check["reason"]


def test_a_refusal_by_a_host_that_filled_up_meanwhile_does_not_count(lab, proxy, tmp_path):
    flavors = """
        flavors:
          small: {node_class: general, vcpus: 1, ram: 512, disk: 1}
          g1: {node_class: gpu, vcpus: 1, ram: 8192, disk: 1}
    """
    path = applied(lab, tmp_path, TWO_CLASSES, flavors)

    def fill_it_first(request):
        if b'"host": "gpu-01"' in request.body:
            lab.boot("g1")

    proxy.hook = fill_it_first
    refusal = verify(lab, path, "--flavor", "small", others=1, status=1)["small"]["checks"][1]
    assert (refusal["status"], refusal["reason"]) == ("skipped", "no room: gpu-01 has filled up")


def test_a_refusal_counts_although_nova_stores_the_fault_after_the_status(lab, proxy, tmp_path):
    path, seen = applied(lab, tmp_path, TWO_CLASSES, ONE_FLAVOR), set()

    def withhold_the_fault_from_the_first_poll(request):
        """Put Nova's database back to its state between its two writes."""
        if request.method == "GET" and re.search("/servers/[0-9a-f-]{36}$", request.path):
            first, server = request.path not in seen, request.path[-36:]
            seen.add(request.path)
            while first and not ((body := lab.nova("GET", f"/servers/{server}")["server"]).get("fault")):
                if body["status"] == "ACTIVE":
                    return
            lab.sql("nova_cell0", f"UPDATE instance_faults SET deleted = {int(first)} WHERE instance_uuid = '{server}'")

    proxy.hook = withhold_the_fault_from_the_first_poll
    assert set(statuses(verify(lab, path)["small"]).values()) == {"passed"}


def test_hints_are_passed_on_and_a_failure_is_explained(lab, proxy, tmp_path):
    path = applied(lab, tmp_path, TWO_CLASSES, ONE_FLAVOR)
    neighbour = lab.boot("small")["id"]
    hints = ("--hint", f"different_host={neighbour}", "--hints", '{"same_hots": "x"}')
    run = flavorctl("verify", path, "--image", "tiny", "--yes", *hints, status=1)
    assert "did you mean same_host?" in run.err
    assert "No valid host" in run.out and "DifferentHostFilter" in run.out
    sent = [json.loads(request.body).get("os:scheduler_hints") for request in boots(proxy)]
    assert sent == [{"different_host": [neighbour], "same_hots": "x"}, None]

    lab.configure(filter_scheduler={"enabled_filters": ["IsolatedHostsFilter"], "isolated_hosts": ["gen-01"]})
    assert "probably not the real one" in verify(lab, path, status=1, others=1)["small"]["explanation"][0]


def test_a_retired_flavor_fails_nothing_and_is_not_called_passed(lab, tmp_path):
    flavors = "flavors: {old: {node_class: general, vcpus: 1, ram: 512, disk: 1, retired: true}}"
    path = applied(lab, tmp_path, TWO_CLASSES, flavors)
    run = flavorctl("verify", path, "--image", "tiny", "--yes", "--flavor", "old")
    assert "it is retired" in run.out and "proves nothing" in run.out and "passed" not in run.out


def test_nothing_boots_without_confirmation_or_on_bad_input(lab, tmp_path):
    path = applied(lab, tmp_path, TWO_CLASSES, ONE_FLAVOR)
    lab.forget_requests()
    lab.create_image("ubuntu:24.04", min_ram=1024)
    assert "needs a larger flavor" in flavorctl("verify", path, "--image", "ubuntu:24.04", "-y").out
    listed = flavorctl("verify", path, "--image", lab.image_id(), "--boot-from-volume", "--dry-run").out
    assert re.search("small +class general +gpu-01", listed) and "2 servers" in listed
    assert "add --yes" in flavorctl("verify", path, "--image", "tiny", status=1).err
    assert "no image with the name or id huge" in flavorctl("verify", path, "--image", "huge", "-y", status=1).err
    lab.nova("POST", f"/flavors/{lab.flavors()['small']['id']}/os-extra_specs", {"extra_specs": {"a:b": "c"}})
    assert "a:b is c, not unset" in verify(lab, path, status=1)["small"]["reason"]
    assert not lab.writes()


def test_nova_accepts_the_requests_for_a_network_and_a_volume(lab):
    """With no Neutron or Cinder, the most that the lab shows is that they pass the API's schema."""
    request = CreateRequest("a", ("b",), "missing", lab.image_id(), "0" * 8 + "-0000" * 3 + "-" + "0" * 12, 5)
    with pytest.raises(LabError, match="Flavor missing could not be found"):
        lab.nova("POST", "/servers", request_body(request), version="2.86")


def test_bare_metal_is_booted_only_when_asked(lab, proxy, tmp_path):
    machines = [{"resource_class": "CUSTOM_GOLD", "count": 1}, {"resource_class": "CUSTOM_SILVER", "count": 1}]
    catalog = """
        node_classes:
          gold: {hosts: [ironic], resource_class: gold}
          silver: {hosts: [ironic], resource_class: silver}
        flavors:
          gold: {node_class: gold, vcpus: 4, ram: 4096, disk: 10}
          silver: {node_class: silver, vcpus: 4, ram: 4096, disk: 10}
    """
    path = applied(lab, tmp_path, catalog, hosts=[{"name": "ironic", "ironic": machines}])
    assert "bare metal" in verify(lab, path)["gold"]["reason"] and not boots(proxy)
    gold = verify(lab, path, "--bare-metal", "--flavor", "gold")["gold"]
    assert statuses(gold) == {"class gold lands": "passed", "class silver refused": "passed"}
    assert json.loads(boots(proxy)[1].body)["server"]["hypervisor_hostname"] == gold["checks"][1]["aimed_at"]


def test_servers_are_removed_after_a_lost_reply_an_error_and_a_timeout(lab, proxy, tmp_path):
    path = applied(lab, tmp_path, "node_classes: {general: {hosts: [gen-01]}}", ONE_FLAVOR, hosts=HOSTS[:1])
    lab.configure(DEFAULT={"reclaim_instance_interval": 3600})
    proxy.inject(DROP_REPLY, "POST", "/servers$")
    assert verify(lab, path)["small"]["status"] == "passed" and len(boots(proxy)) == 1
    assert not any(lab.placement("GET", f"/resource_providers/{lab.provider('gen-01')}/usages")["usages"].values())

    proxy.inject(400, "GET", "/servers/[0-9a-f-]{36}$")
    assert "failed with 400" in verify(lab, path, status=1)["small"]["reason"]
    assert "timed out" in verify(lab, path, "--timeout", "0.001", status=1)["small"]["reason"]


def start_until_first_poll(proxy, path, then):
    """Start a real process, and call `then` when it first polls its server."""
    polled = threading.Event()

    def hook(request):
        if request.method == "GET" and re.search("/servers/[0-9a-f-]{36}$", request.path) and not polled.is_set():
            polled.set()
            return then(child)
        return None

    proxy.hook = hook
    command = [sys.executable, "-m", "flavorctl", "verify", path, "--image", "tiny", "--yes", "--format", "json"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert polled.wait(60), child.communicate()
    return child


def test_ctrl_c_removes_the_servers(lab, proxy, tmp_path):
    path = applied(lab, tmp_path, TWO_CLASSES, ONE_FLAVOR)
    child = start_until_first_poll(proxy, path, lambda child: child.send_signal(signal.SIGINT))
    out, err = child.communicate(timeout=60)
    assert child.returncode == 1 and "Traceback" not in err
    assert json.loads(out)["faults"] == ["the run was interrupted"]
    assert len(boots(proxy)) == 1 and not lab.servers()


def test_cleanup_removes_the_servers_of_a_killed_run_and_no_others(lab, proxy, tmp_path):
    path = applied(lab, tmp_path, TWO_CLASSES, ONE_FLAVOR)
    child = start_until_first_poll(proxy, path, lambda _: HANG)
    try:
        lab.settle()
        (left,) = lab.servers()
        assert "its run is still going" in flavorctl("verify", "--cleanup").out
    finally:
        child.kill()
        child.communicate()
    namesake, tagged = (lab.boot("small", project="web", name=name)["id"] for name in (left["name"], "web-1"))
    lab.nova("PUT", f"/servers/{tagged}/tags", {"tags": ["flavorctl-verify"]})
    assert "1 kept" in flavorctl("verify", "--cleanup", "--state-dir", tmp_path / "another-machine").out
    assert "1 to remove" in flavorctl("verify", "--cleanup", "--dry-run").out
    assert len(lab.servers()) == 3

    # From another project, as the run's own may not be known.
    lab.grant_role("member", "admin", lab.project_id("finance"))
    cleaned = flavorctl("verify", path, "--cleanup", "--os-cloud", "lab-finance", "--format", "json").json
    assert [(server["id"], server["action"]) for server in cleaned["servers"]] == [(left["id"], "removed")]
    assert {server["id"] for server in lab.servers()} == {namesake, tagged}
