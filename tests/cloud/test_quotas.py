"""Quotas through `flavorctl apply`, under both of Nova's drivers, each with a boot that is really refused."""

import pytest

from tests.driver import converge, flavorctl, write_catalog
from tests.lab.client import LabError

UNIFIED = {"driver": "nova.quota.UnifiedLimitsDriver"}
FLAVORS = """
    flavors:
      small: {vcpus: 2, ram: 1GiB, disk: 1}
      mig: {vcpus: 1, ram: 1GiB, disk: 1, extra_specs: {"resources:CUSTOM_MIG_1G_5GB": 2}}
"""


def catalog(folder, driver, *quotas):
    return write_catalog(folder, f"cloud: {{quota_driver: {driver}}}", FLAVORS, f"quotas: [{', '.join(quotas)}]")


def plan(path, *arguments, status=0):
    return flavorctl("plan", path, "--format", "json", *arguments, status=status).json


def changes(path, *arguments):
    return [(change["action"], change["kind"]) for change in plan(path, *arguments)["changes"]]


def findings(result, rule):
    return [found for found in result["findings"] if found["rule"] == rule]


def refusal(lab, flavor, project):
    with pytest.raises(LabError) as caught:
        lab.boot(flavor, project=project)
    assert caught.value.status == 403
    return str(caught.value)


def snapshot(folder):
    flavorctl("snapshot", "--out", folder / "cloud.json")
    return "--snapshot", folder / "cloud.json"


def test_novas_own_quotas(lab, tmp_path):
    path = catalog(tmp_path, "nova", "{project: web, cores: 3, ram: -1}")
    converge(path)
    url = f"/os-quota-sets/{lab.project_id('web')}"
    kept = lab.nova("GET", url)["quota_set"]
    assert (kept["cores"], kept["ram"], kept["instances"]) == (3, -1, 10)
    assert lab.boot("small", project="web")["status"] == "ACTIVE"
    assert "cores" in refusal(lab, "small", "web")

    lab.nova("PUT", url, {"quota_set": {"cores": 50, "instances": 7}})
    assert changes(path) == changes(path, *snapshot(tmp_path)) == [("update", "quota")]
    converge(catalog(tmp_path, "nova", "{project: web, cores: 0}"), "--allow-in-use")
    kept = lab.nova("GET", url)["quota_set"]
    assert (kept["cores"], kept["instances"]) == (0, 7)


def test_unified_limits_guard_a_resource_class(lab, tmp_path):
    lab.configure(quota=UNIFIED)
    lab.set_limit("servers", 10)
    path = catalog(tmp_path, "unified_limits", "{project: web, cores: -1, resources: {CUSTOM_MIG_1G_5GB: 3}}")
    converge(path)
    assert lab.boot("mig", project="web")["status"] == "ACTIVE"
    assert "class:CUSTOM_MIG_1G_5GB is over limit of 3" in refusal(lab, "mig", "web")
    # Registering the class has left other projects as they were.
    assert lab.boot("mig", project="finance")["status"] == "ACTIVE"

    (limit,) = lab.keystone("GET", "/limits?resource_name=class:CUSTOM_MIG_1G_5GB")["limits"]
    lab.keystone("PATCH", f"/limits/{limit['id']}", {"limit": {"resource_limit": 99}})
    assert changes(path, *snapshot(tmp_path)) == [("update", "limit")]
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    flavorctl("apply", "--plan", tmp_path / "plan.json")
    assert changes(path) == []


def test_registering_servers_changes_nothing_for_other_projects(lab, tmp_path):
    lab.configure(quota=UNIFIED)
    path = catalog(tmp_path, "unified_limits", "{project: web, instances: 1}")
    (warning,) = findings(plan(path), "limit-unregistered")
    assert "servers with a default of 0" in warning["message"]
    lab.create_flavor("before")
    assert "servers" in refusal(lab, "before", "finance")
    flavorctl("apply", path, "--yes")
    (registered,) = lab.keystone("GET", "/registered_limits")["registered_limits"]
    assert (registered["resource_name"], registered["default_limit"]) == ("servers", 0)

    # What the warning is for.
    with pytest.raises(LabError):
        lab.keystone("PATCH", f"/registered_limits/{registered['id']}", {"registered_limit": {"default_limit": 5}})


def test_the_wrong_driver_is_noticed(lab, tmp_path):
    path = catalog(tmp_path, "unified_limits", "{project: web, cores: 3}")
    (found,) = findings(plan(path, status=1), "quota-driver-mismatch")
    assert "20 for cores" in found["message"]
    flavorctl("apply", path, "--yes", status=1)
    assert lab.writes() == []

    lab.configure(quota=UNIFIED)
    path = catalog(tmp_path, "nova", "{project: web, cores: 3}")
    assert [found["severity"] for found in findings(plan(path), "quota-driver-mismatch")] == ["warning"]
    assert "accepted the quota and ignored it" in flavorctl("apply", path, "--yes", status=1).text
