"""People and drift in the plans for a cloud with real servers."""

import pytest

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog
from tests.lab.client import LabError

CATALOG = """
    node_classes:
      general: {hosts: [gen-01, gen-02]}
      himem: {hosts: [himem-01], exclusive: true}
    flavors:
      small: {node_class: general, vcpus: 1, ram: 512, disk: 1, extra_specs: {"quota:cpu_shares": 100}}
      big: {node_class: himem, vcpus: 2, ram: 512, disk: 1, projects: [analytics, web]}
"""


def test_a_plan_names_who_loses_a_class_and_whose_servers_it_concerns(lab, tmp_path):
    converge(write_catalog(tmp_path, LAB_CLOUD, CATALOG))
    lab.update_service("gen-01", status="disabled")
    for flavor, project in (("small", "web"), ("small", "finance"), ("big", "web")):
        assert lab.boot(flavor, project=project)["status"] == "ACTIVE"
    lab.update_service("gen-01", status="enabled")
    edited = CATALOG.replace(", gen-02]", "]").replace("[himem-01]", "[himem-01, gen-02]")
    path = write_catalog(tmp_path, LAB_CLOUD, edited.replace("2, ram", "3, ram").replace("analytics, web", "analytics"))

    plan = flavorctl("plan", path, "--format", "json", "--out", tmp_path / "plan.json", "--allow-replace").json
    assert plan["access"] == [{"project": "web", "node_class": "himem", "change": "loses"}]
    assert plan["servers_on_flavors"] == [{"flavor": "big", "change": "replaced", "projects": {"web": 1}}]
    move = {"hosts": ["gen-02"], "classes_before": ["general"], "classes_after": ["himem"]}
    assert plan["servers_on_hosts"] == [move | {"projects": {"finance": 1, "web": 1}}]

    assert lab.boot("big", project="analytics")["status"] == "ACTIVE"
    applied = flavorctl("apply", "--plan", tmp_path / "plan.json", "--record", tmp_path / "record.json")
    assert "loses the class himem" in applied.out and "2 servers: 1 of analytics, 1 of web" in applied.out
    with pytest.raises(LabError):
        lab.boot("big", project="web")
    undo = flavorctl("plan", "--undo", tmp_path / "record.json", "--format", "json").json
    assert undo["access"] == [{"project": "web", "node_class": "himem", "change": "gains"}]


def test_a_change_by_hand_is_drift_and_one_by_an_undo_or_another_machine_is_not(lab, tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, CATALOG)

    def drift(*flags):
        changes = flavorctl("plan", path, "--format", "json", *flags).json["changes"]
        return {change["name"]: change["drift"] and change["drift"]["differences"] for change in changes}

    converge(path)
    flavorctl("snapshot", "--out", tmp_path / "earlier.json")
    specs = {"extra_specs": {"quota:cpu_shares": "7"}}
    lab.nova("POST", f"/flavors/{lab.flavors()['small']['id']}/os-extra_specs", specs)
    assert drift() == {"small": [{"field": "extra_specs", "key": "quota:cpu_shares"}]}
    assert drift("--state-dir", tmp_path / "empty") == {"small": None}
    assert "drift: changed since the apply of" in flavorctl("apply", path, "--yes", "--record", tmp_path / "r.json").out

    flavorctl("apply", "--undo", tmp_path / "r.json", "--yes")
    assert drift() == {"small": None}
    converge(path)
    write_catalog(tmp_path, LAB_CLOUD, CATALOG.replace("100", "200"))
    flavorctl("apply", path, "--yes", "--state-dir", tmp_path / "elsewhere")
    assert drift("--state-dir", tmp_path / "elsewhere", "--snapshot", tmp_path / "earlier.json") == {"small": None}
    write_catalog(tmp_path, LAB_CLOUD, CATALOG)
    assert drift() == {"small": None}
