"""Applies that are killed, interrupted, raced and let down by the network."""

import json
import signal

import pytest

from tests.builders.processes import start
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog
from tests.lab.proxy import DROP, DROP_REPLY, HANG

MIXED = """
node_classes:
  fast: {hosts: [gen-02], projects: [web, finance]}
flavors:
  grown: {vcpus: 2, ram: 512, disk: 1, projects: [web, finance], extra_specs: {"hw_rng:allowed": true}}
  edited: {vcpus: 1, ram: 512, disk: 1, projects: [web], node_class: fast}
  fresh: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw_rng:allowed": true}}
unmanaged: {extra_specs: ["audit:*"]}
"""
FLAGS = ("--yes", "--prune", "--allow-replace")
GROWN = "flavors: {grown: {vcpus: 2, ram: 512, disk: 1, projects: [web], extra_specs: {'hw_rng:allowed': true}}}"


def populate(lab):
    lab.create_flavor("grown", id="g", projects=["web", "finance"], extra_specs={"audit:by": "me"})
    lab.create_flavor("edited", id="e", projects=["web", "analytics"], extra_specs={"audit:by": "you", "x:old": "1"})
    lab.create_flavor("stray")
    lab.create_aggregate("fast", hosts=["gen-01"])


def assert_nothing_lost(lab):
    flavors = lab.flavors()
    assert sorted(flavors) == ["edited", "fresh", "grown"]
    assert (flavors["grown"]["id"], flavors["grown"]["vcpus"], flavors["edited"]["id"]) == ("g", 2, "e")
    assert flavors["grown"]["extra_specs"] == {"audit:by": "me", "hw_rng:allowed": "true"}
    assert flavors["edited"]["extra_specs"] == {"audit:by": "you", "trait:CUSTOM_NODE_CLASS_FAST": "required"}
    assert lab.flavor_access("grown") == {lab.project_id("web"), lab.project_id("finance")}
    assert lab.aggregates()["fast"]["hosts"] == ["gen-02"]


def test_a_kill_after_every_write_loses_nothing(lab, proxy, tmp_path):
    """Each run is killed after its first real write, so a rerun starts from every intermediate state."""
    populate(lab)
    path, kills = write_catalog(tmp_path, LAB_CLOUD, MIXED), 0
    while kills < 40:
        proxy.clear()
        child = start("apply", path, *FLAGS, "--concurrency", "1")

        def kill_once_a_write_has_gone_through(_request, child=child):
            if any(write.status and write.status < 300 for write in proxy.writes()):
                child.kill()
                return DROP
            return None

        proxy.hook = kill_once_a_write_has_gone_through
        output = child.communicate()[0]
        if child.returncode != -signal.SIGKILL:
            break
        kills += 1
    assert child.returncode == 0 and "no changes" in output, output
    assert kills >= 15
    assert_nothing_lost(lab)


@pytest.mark.parametrize("seed", range(3))
def test_a_tenth_of_all_requests_failing(lab, proxy, tmp_path, seed):
    populate(lab)
    proxy.fail_randomly(0.1, seed=seed)
    converge(write_catalog(tmp_path, LAB_CLOUD, MIXED), *FLAGS[1:])
    assert sum(request.fault is not None for request in proxy.requests) >= 3
    assert_nothing_lost(lab)


def test_every_write_loses_its_first_reply(lab, proxy, tmp_path):
    populate(lab)
    seen = set()

    def drop_the_first(request):
        key = (request.method, request.path, request.body)
        first = request.method != "GET" and request.service != "keystone" and key not in seen
        seen.add(key)
        return DROP_REPLY if first else None

    proxy.hook = drop_the_first
    converge(write_catalog(tmp_path, LAB_CLOUD, MIXED), *FLAGS[1:])
    assert_nothing_lost(lab)


def test_expired_tokens_and_generation_conflicts_are_retried(lab, proxy, tmp_path):
    proxy.inject(401, service="nova", writes=True)
    rivals = ["CUSTOM_RIVAL"]

    def write_first(request):
        if request.is_write and request.path.endswith("/traits") and rivals:
            lab.add_traits("gen-01", rivals.pop())

    proxy.hook = write_first
    converge(write_catalog(tmp_path, "node_classes: {c: {hosts: [gen-01]}}"))
    assert {"CUSTOM_RIVAL", "CUSTOM_NODE_CLASS_C"} <= set(lab.traits("gen-01"))
    assert 409 in [write.status for write in proxy.writes()]


def test_retries_and_waiting_are_bounded(lab, proxy, tmp_path, pauses):
    path = write_catalog(tmp_path, GROWN)
    proxy.inject(503, "GET", "/os-aggregates", times=None)
    assert "503" in flavorctl("plan", path, status=1).err
    assert sum(request.fault == 503 for request in proxy.requests) == 6
    assert len(pauses) == 5 and pauses == sorted(pauses) and 1.5 < sum(pauses) <= 3.1
    proxy.clear()
    proxy.inject(HANG, "GET", "/os-aggregates", times=None)
    assert "no reply within 1.5 s" in flavorctl("plan", path, "--request-timeout", "1.5", status=1).err


@pytest.mark.parametrize("refused", ["/flavors$", "/flavors/g/os-extra_specs"])
def test_a_refused_replace_restores_the_old_flavor(lab, proxy, tmp_path, refused):
    lab.create_flavor("grown", id="g", projects=["finance"], extra_specs={"x:a": "1"}, description="old")
    old = lab.flavors()
    proxy.inject(400, "POST", refused)
    assert "the old flavor was restored" in flavorctl("apply", write_catalog(tmp_path, GROWN), *FLAGS, status=1).out
    assert (lab.flavors(), lab.flavor_access("grown")) == (old, {lab.project_id("finance")})


def test_a_replace_is_validated_before_the_delete(lab, tmp_path, monkeypatch):
    """As when the cloud is older than the catalog says, and does not know a key."""
    monkeypatch.setattr("flavorctl.cloud.flavors.nova_accepts", lambda *_: True)
    lab.create_flavor("grown", projects=["web"])
    old = lab.flavors()
    path = write_catalog(tmp_path, GROWN.replace("'hw_rng:allowed'", "'hw:ours'"), "custom_keys: {'hw:ours': {}}")
    assert "Nova would refuse" in flavorctl("apply", path, *FLAGS, status=1).err
    assert lab.flavors() == old and all(write.method == "POST" for write in lab.writes())


def test_after_a_failure_dependent_steps_are_skipped(lab, proxy, tmp_path):
    catalog = "node_classes: {c: {hosts: [gen-01]}}\nflavors: {a: {vcpus: 1, ram: 1, node_class: c}}"
    proxy.inject(400, "POST", "/os-aggregates$")
    run = flavorctl("apply", write_catalog(tmp_path, catalog), "--yes", "--record", tmp_path / "record.json", status=1)
    record = json.loads((tmp_path / "record.json").read_text())
    statuses = {step["op"]: step["status"] for step in record["steps"]}
    assert [statuses[op] for op in ("create_aggregate", "add_host", "create_flavor")] == [
        "failed",
        "skipped",
        "skipped",
    ]
    assert "not done" in run.out and not record["succeeded"] and not lab.flavors()

    proxy.inject(400, "POST", "/os-extra_specs")
    assert "deleted again" in flavorctl("apply", tmp_path, "--yes", status=1).out
    assert not lab.flavors()  # without its specs it would have landed anywhere
    converge(tmp_path)


def test_apply_fails_if_the_read_back_differs(lab, proxy, tmp_path):
    proxy.after_write(
        3, lambda: lab.nova("DELETE", f"/flavors/{lab.flavors()['grown']['id']}/os-extra_specs/hw_rng:allowed")
    )
    out = flavorctl("apply", write_catalog(tmp_path, GROWN), "--yes", status=1).out
    assert "read back: flavor grown differs in extra_specs hw_rng:allowed" in out


def test_ctrl_c_finishes_the_current_object(lab, proxy, tmp_path):
    flavors = ", ".join(f"f{n}: {{vcpus: 1, ram: 1, projects: [web], extra_specs: {{'x:a': 1}}}}" for n in range(3))
    child = start("apply", write_catalog(tmp_path, f"flavors: {{{flavors}}}"), "--yes", "--concurrency", "1")
    proxy.after_write(1, lambda: child.send_signal(signal.SIGINT))
    output = child.communicate()[0]
    assert child.returncode == 1 and "Traceback" not in output
    assert "done (1): flavor f0" in output and "not done (2): flavor f1, flavor f2" in output
    assert list(lab.flavors()) == ["f0"] and lab.flavor_access("f0")


def test_no_two_writes_to_one_object_overlap_and_concurrency_is_bounded(lab, proxy, tmp_path):
    """Eight requests at once, and one that renews the lock."""
    lab.latency(20)
    aggregates = ", ".join(f"a{n}: {{hosts: ['gen-[01-03]', 'himem-[01-02]']}}" for n in range(4))
    converge(
        write_catalog(tmp_path, f"aggregates: {{{aggregates}, z: {{availability_zone: z, hosts: ['gpu-[01-02]']}}}}")
    )
    assert 1 < proxy.most_at_once <= 9 and 409 not in [write.status for write in proxy.writes()]
    lab.create_flavor("f", extra_specs={"aggregate_instance_extra_specs:availability_zone": "z"})
    assert [lab.boot("f", host=host)["status"] for host in ("gpu-01", "gpu-02")] == ["ACTIVE"] * 2  # the cache is whole
