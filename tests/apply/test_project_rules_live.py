"""Rules, ending grants and absent hosts, against Keystone and Nova."""

import json
from datetime import date

import pytest

from flavorctl.catalog import dates
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog
from tests.lab.client import LabError
from tests.lab.proxy import Edit


def catalog(folder, entries):
    return write_catalog(
        folder,
        LAB_CLOUD,
        f"access_lists: {{ml: [{entries}]}}",
        'node_classes: {himem: {hosts: ["himem-[01-02]"], access_lists: [ml]}}',
        "flavors: {r1: {vcpus: 1, ram: 512, disk: 1, node_class: himem, access_lists: [ml]}}",
    )


def admitted(lab, project):
    return "himem-01" in lab.accepted_hosts({"vcpus": 1, "ram": 512, "disk": 1}, project=project)


def test_rules_follow_keystone(lab, tmp_path):
    first, web = lab.create_project("ml-a", "research"), lab.project_id("web")
    tag = f"/projects/{web}/tags/gpu"
    with pytest.raises(LabError) as refusal:
        lab.keystone("PUT", tag, cloud="lab-web")
    assert refusal.value.status == 403
    lab.keystone("PUT", tag)
    path = catalog(tmp_path, '{name: "ml-*", domain: research}, {tag: gpu}, {name: pilot, optional: true}')
    converge(path)
    assert lab.flavor_access("r1") == {first, web} and admitted(lab, "web") and not admitted(lab, "ml-research")

    second = lab.create_project("ml-b", "research")
    lab.keystone("PATCH", f"/projects/{first}", {"project": {"enabled": False}})
    lab.keystone("DELETE", tag)
    shown = converge(path).text
    assert "its rule ml-*@research newly takes ml-b" in shown and "it drops web" in shown
    assert lab.flavor_access("r1") == {first, second} and not admitted(lab, "web")


def test_an_ended_grant_leaves_the_class_closed(lab, tmp_path, monkeypatch):
    path, saved = catalog(tmp_path, "{name: web, until: 2027-03-31}"), tmp_path / "plan.json"
    monkeypatch.setattr(dates, "today", lambda: date(2027, 3, 31))
    flavorctl("plan", path, "--out", saved)
    monkeypatch.setattr(dates, "today", lambda: date(2027, 4, 1))
    assert "ended on 2027-03-31" in " ".join(flavorctl("apply", "--plan", saved, "--yes", status=1).text.split())
    assert lab.catalog_writes() == []

    monkeypatch.setattr(dates, "today", lambda: date(2027, 3, 31))
    flavorctl("apply", "--plan", saved, "--yes")
    assert admitted(lab, "web")
    monkeypatch.setattr(dates, "today", lambda: date(2027, 4, 1))
    assert "the grant to web ended on 2027-03-31" in converge(path).text
    assert lab.flavor_access("r1") == set()
    assert not any(admitted(lab, project) for project in ("web", "finance", "admin"))

    converge(catalog(tmp_path, "finance"))
    assert admitted(lab, "finance") and not admitted(lab, "web")
    aggregate = lab.aggregates()["himem"]
    without_keys = {key: None for key in aggregate["metadata"] if key.startswith("filter_tenant_id")}
    lab.nova("POST", f"/os-aggregates/{aggregate['id']}/action", {"set_metadata": {"metadata": without_keys}})
    assert admitted(lab, "web"), "with no key at all, Nova opens the hosts"


def test_a_list_that_keystone_cuts_short_revokes_nothing(lab, proxy, tmp_path):
    members = {lab.create_project(name, "research") for name in ("ml-a", "ml-b")}
    path = catalog(tmp_path, "{domain: research}")
    converge(path)

    def cut(status, headers, body):
        reply = json.loads(body)
        key = "projects" if "projects" in reply else "domains"
        kept = [each for each in reply[key] if each["name"] in ("admin", "Default")]
        return status, headers, json.dumps(reply | {key: kept, "truncated": True}).encode()

    proxy.inject(Edit(cut), "GET", r"/v3/(projects|domains)(\?domain_id=.*)?$", times=None)
    plan = flavorctl("plan", path, "--format", "json").json
    assert plan["changes"] == [] and "project-rule-uncertain" in [each["rule"] for each in plan["findings"]]
    assert lab.flavor_access("r1") == members

    proxy.clear()
    proxy.inject(Edit(cut), "GET", r"/v3/projects$", times=None)
    members.add(lab.create_project("ml-c", "research"))
    assert "project-rule-uncertain" not in converge(path).text, "each domain's own list is whole"
    assert lab.flavor_access("r1") == members


def test_an_absent_host_is_left_out_until_it_returns(lab, tmp_path):
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        'node_classes: {general: {hosts: ["gen-[01-04]"], absent: ["gen-[03-04]"]}}',
        'aggregates: {az1: {availability_zone: az1, select: {name: "gen-*", count: 4}}}',
        "flavors: {m1: {vcpus: 1, ram: 512, disk: 1, node_class: general}}",
    )
    converge(path)
    assert lab.accepted_hosts("m1", zone="az1") == ["gen-01", "gen-02", "gen-03"]
    lab.remove_hosts("gen-03")
    flavorctl("plan", path, "--check")
    lab.add_hosts([{"name": "gen-04"}])
    converge(path)
    assert lab.accepted_hosts("m1", zone="az1") == ["gen-01", "gen-02", "gen-04"]

    lab.sql("nova_cell1", "UPDATE services SET deleted = id WHERE host = 'gen-04'")
    lab.sql("nova_cell1", "UPDATE compute_nodes SET deleted = id WHERE host = 'gen-04'")
    assert "gen-04" in lab.aggregates()["az1"]["hosts"] and "gen-04" not in lab.hosts()
    flavorctl("plan", path, "--check")
