"""A flavor's rename and retirement on the lab, from the apply to the last server's resize."""

import re

import pytest

from tests.builders.shell import run_with_client
from tests.cloud.test_down_cells import failing
from tests.driver import LAB_CLOUD, converge, errors, flavorctl, lint, write_catalog
from tests.lab.client import LabError

RENAMED = """
    flavors:
      m2: {vcpus: 2, ram: 1024, disk: 2, renamed_from: m1}
      g2: {vcpus: 1, ram: 512, disk: 1, projects: [web], renamed_from: [g1, g0]}
"""


def use(path):
    found = flavorctl("list", path, "--live", "--format", "json").json
    return {each["name"]: (each["servers"], each["projects"]) for key in found for each in found[key]}


def test_a_rename_retires_the_old_name_and_the_advised_resize_works(lab, tmp_path):
    lab.reset(hosts=[{"name": "gen", "count": 2}])
    lab.create_flavor("m1", id="1", extra_specs={"hw_rng:allowed": "true"}, description="Old")
    lab.create_flavor("g1", projects=["web"])
    server, before = lab.boot("m1", project="web"), lab.flavors()
    path = write_catalog(tmp_path, LAB_CLOUD, RENAMED)
    assert "--allow-replace" in flavorctl("apply", path, "--yes", status=1).text
    converge(path, "--allow-replace", "--prune")

    after = lab.flavors()
    assert after.keys() == {"m1", "m2", "g1", "g2"} and not lab.flavor_access("g1")
    assert (after["m1"], after["g1"]) == (before["m1"] | {"os-flavor-access:is_public": False}, before["g1"])
    for name in ("m1", "g1"):
        with pytest.raises(LabError, match="could not be found"):
            lab.boot(name, project="web")
    assert [(each["status"], each["updated"]) for each in lab.servers()] == [("ACTIVE", server["updated"])]
    assert use(path) == {"m2": (0, []), "g2": (0, []), "m1": (1, ["web"]), "g1": (0, [])}

    [problem] = flavorctl("audit", path, "--format", "json").json["servers"]
    run_with_client(problem["command"], tmp_path)
    assert use(path)["m2"] == (1, ["web"])
    assert flavorctl("audit", path, "--strict", "--format", "json").json["servers"] == []

    with failing(lab, "nova_cell1"):
        assert use(path)["m2"] == (None, None)
    lab.policy("nova", {"os_compute_api:servers:detail:get_all_tenants": "!"})
    assert use(path)["m2"] == (None, None)


def test_a_failed_create_spares_the_old_flavors_and_an_undo_brings_them_back(lab, proxy, tmp_path):
    lab.create_flavor("m1"), lab.create_flavor("g1", projects=["web"])
    before, path = lab.flavors(), write_catalog(tmp_path, LAB_CLOUD, RENAMED)
    proxy.inject(400, "POST", "/flavors$", times=None)
    flavorctl("apply", path, "--yes", "--allow-replace", status=1)
    assert lab.flavors() == before and lab.flavor_access("g1")

    proxy.clear()
    record = re.search(r"--undo (\S+)", flavorctl("apply", path, "--yes", "--allow-replace").text)[1]
    flavorctl("apply", "--undo", record, "--yes", "--allow-replace", "--allow-mass-prune")
    assert lab.flavors() == before and lab.flavor_access("g1") == {lab.project_id("web")}


def test_nova_refuses_a_successor_without_a_root_disk_as_lint_says(lab, tmp_path):
    lab.create_flavor("old"), lab.create_flavor("diskless", disk=0)
    flavorctl("snapshot", "--out", tmp_path / "cloud.json")
    path = write_catalog(tmp_path, "flavors: {old: {vcpus: 1, ram: 512, disk: 1, retired: true, successor: diskless}}")
    assert [found["rule"] for found in errors(lint(path, "--snapshot", tmp_path / "cloud.json"))] == [
        "successor-resize"
    ]
    with pytest.raises(LabError, match="zero disk"):
        lab.move(lab.boot("old")["id"], "resize", flavor="diskless")


def test_a_live_plan_judges_a_rename_by_the_servers_of_the_old_name(lab, tmp_path):
    def warns():
        found = flavorctl("plan", path, "--format", "json").json["findings"]
        return "successor-resize" in [each["rule"] for each in found]

    lab.create_flavor("old", disk=2)
    path = write_catalog(tmp_path, LAB_CLOUD, "flavors: {new: {vcpus: 1, ram: 512, disk: 1, renamed_from: old}}")
    assert not warns()
    lab.boot("old")
    assert warns()
