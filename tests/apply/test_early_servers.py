"""Servers that take a new public flavor between its create and its specs."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.builders.processes import is_create, is_set_specs, killed_at, start
from tests.driver import converge, flavorctl, write_catalog
from tests.lab.proxy import DROP_REPLY, HANG

FLAVOR = "flavors: {a: {id: a, vcpus: 1, ram: 512, disk: 1, extra_specs: {'hw_rng:allowed': true}}}"


def in_the_gap(proxy, action, fault=None):
    """Do something once, just before the specs are written. Returns a list that gets its result."""
    results = []

    def hook(request):
        if is_set_specs(request) and "/a/" in request.path and not results:
            results.append(action())
            return fault
        return None

    proxy.hook = hook
    return results


@pytest.mark.parametrize("fault", [None, 503, 400])
def test_a_server_booted_in_the_gap_is_named_whatever_becomes_of_the_flavor(lab, proxy, tmp_path, fault):
    booted = in_the_gap(proxy, lambda: lab.boot("a", project="web"), fault)
    run = flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes", "--record", tmp_path / "record", status=1)
    record = json.loads((tmp_path / "record").read_text())
    [named] = record["servers_without_specs"]
    assert (named["id"], named["project"], named["host"]) == (booted[0]["id"], lab.project_id("web"), booted[0]["host"])
    assert booted[0]["id"] in run.out and not record["succeeded"]
    assert list(lab.flavors()) == ([] if fault == 400 else ["a"])
    converge(tmp_path)  # it is reported once, and left alone
    assert len(lab.servers()) == 1


def test_a_server_that_has_no_cell_yet_is_found(lab, proxy, tmp_path):
    """The scheduler's claim waits for Placement's database, which is held until the apply has looked."""
    body = {"server": {"name": "s", "flavorRef": "a", "imageRef": lab.image_id("tiny"), "networks": "none"}}
    booted = []
    with closing(sqlite3.connect(lab.root / "placement.db", check_same_thread=False)) as database:

        def hook(request):
            if is_set_specs(request):
                database.execute("BEGIN IMMEDIATE")
                booted.append(lab.nova("POST", "/servers", body)["server"]["id"])
            elif request.method == "DELETE":
                database.rollback()

        proxy.hook = hook
        result = flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes", "--format", "json", status=1).json
    assert [(server["id"], server["host"]) for server in result["servers_without_specs"]] == [(booted[0], None)]


def test_the_search_waits_for_boot_requests_that_are_under_way(lab, tmp_path, monkeypatch, pauses):
    monkeypatch.setattr("flavorctl.apply.early_servers.BOOT_REQUEST_TIME", 600)
    flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes")
    assert 500 < max(pauses) <= 600


def test_an_interrupted_apply_looks_too(lab, proxy, tmp_path):
    booted = in_the_gap(proxy, lambda: (child.send_signal(signal.SIGTERM), lab.boot("a"))[1])
    child = start("apply", write_catalog(tmp_path, FLAVOR), "--yes")
    output = child.communicate()[0]
    assert booted[0]["id"] in output and child.returncode == 1


def test_the_next_apply_looks_for_a_killed_one(lab, proxy, tmp_path):
    path = write_catalog(tmp_path, FLAVOR)
    killed_at(proxy, is_set_specs, "apply", path, "--yes")
    booted = lab.boot("a")
    assert booted["id"] in flavorctl("apply", path, "--yes", status=1).out
    assert list(lab.flavors()) == ["a"]
    converge(path)


def test_servers_of_an_earlier_flavor_and_later_servers_are_not_named(lab, proxy, tmp_path):
    lab.create_flavor("a", id="earlier")
    lab.boot("a")
    lab.nova("DELETE", "/flavors/earlier")
    more = {f"f{number}": {"vcpus": 1, "ram": 1, "extra_specs": {"x:y": "1"}} for number in range(3)}
    path = write_catalog(tmp_path, FLAVOR.replace("{a: ", json.dumps(more)[:-1] + ", a: "))
    proxy.after_write(2, lambda: lab.boot("a"))
    flavorctl("apply", path, "--yes", "--concurrency", "1")
    assert sum("/servers" in request.path for request in proxy.requests) == 4


@pytest.mark.parametrize("fault", [429, 401, DROP_REPLY, HANG])
def test_the_flavor_is_deleted_before_anything_is_waited_for(lab, proxy, tmp_path, monkeypatch, fault):
    flavors_at_each_wait = []
    monkeypatch.setattr("flavorctl.cloud.failures.pause", lambda *_: flavors_at_each_wait.append("a" in lab.flavors()))
    monkeypatch.setattr("flavorctl.apply.public_flavors.FIRST_TIMEOUTS", (2,) if fault == HANG else ())
    proxy.inject(fault, "POST", "/a/os-extra_specs")
    flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes")
    failed = next(index for index, request in enumerate(proxy.requests) if request.fault)
    following = [(r.method, r.path[5:]) for r in proxy.requests[failed + 1 :] if not r.is_bookkeeping][:3]
    assert following == [("DELETE", "/flavors/a"), ("POST", "/flavors"), ("POST", "/flavors/a/os-extra_specs")]
    assert flavors_at_each_wait == [False] and lab.flavors()["a"]["extra_specs"] == {"hw_rng:allowed": "true"}


def test_a_lost_reply_to_the_create_costs_no_wait(lab, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr("flavorctl.cloud.failures.pause", lambda *_: pytest.fail("a wait in the gap"))
    proxy.inject(DROP_REPLY, "POST", "/flavors$")
    converge(write_catalog(tmp_path, FLAVOR))
    assert sum(map(is_create, proxy.requests)) == 1
