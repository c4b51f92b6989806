"""Quotas through `flavorctl apply`, under both of Nova's drivers, each with a boot that is really refused."""

import json
import os
import subprocess

import pytest

from flavorctl.nova.releases import ALL_LIMITS_SHOWN_TO_ADMINS, UNLIMITED_UNIFIED_LIMITS
from tests.driver import REPOSITORY, converge, errors, flavorctl, write_catalog
from tests.lab.client import LabError
from tests.lab.programs import openstack_client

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


def as_system(lab, method, path, body=None):
    """A request to Keystone with the system scope, which an older one demands for limits."""
    auth = {"identity": {"methods": ["token"], "token": {"id": lab.token()}}, "scope": {"system": {"all": True}}}
    token = lab.request("keystone", "POST", "/auth/tokens", {"auth": auth}).headers["X-Subject-Token"]
    return json.loads(lab.request("keystone", method, path, body, {"X-Auth-Token": token}).body)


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
    has_unlimited = UNLIMITED_UNIFIED_LIMITS.is_in(lab.release.nova)
    for name in () if has_unlimited else ("VCPU", "MEMORY_MB", "DISK_GB", "CUSTOM_MIG_1G_5GB"):
        lab.set_limit(f"class:{name}", 10000)
    path = catalog(tmp_path, "unified_limits", "{project: web, cores: -1, resources: {CUSTOM_MIG_1G_5GB: 3}}")
    converge(path)
    assert lab.boot("mig", project="web")["status"] == "ACTIVE"
    assert "class:CUSTOM_MIG_1G_5GB is over limit of 3" in refusal(lab, "mig", "web")
    # Registering the class has left other projects as they were.
    assert lab.boot("mig", project="finance")["status"] == "ACTIVE"

    (limit,) = as_system(lab, "GET", "/limits?resource_name=class:CUSTOM_MIG_1G_5GB")["limits"]
    as_system(lab, "PATCH", f"/limits/{limit['id']}", {"limit": {"resource_limit": 99}})
    assert changes(path, *snapshot(tmp_path)) == [("update", "limit")]
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    flavorctl("apply", "--plan", tmp_path / "plan.json")
    assert changes(path) == []


def test_registering_servers_changes_nothing_for_other_projects(lab, tmp_path):
    lab.configure(quota=UNIFIED)
    path = catalog(tmp_path, "unified_limits", "{project: web, instances: 1}")
    (warning,) = [found for found in findings(plan(path), "limit-unregistered") if "servers" in found["message"]]
    assert "servers with a default of 0" in warning["message"]
    lab.create_flavor("before")
    assert "servers" in refusal(lab, "before", "finance")
    flavorctl("apply", path, "--yes")
    (registered,) = lab.keystone("GET", "/registered_limits")["registered_limits"]
    assert (registered["resource_name"], registered["default_limit"]) == ("servers", 0)

    # What the warning is for.
    with pytest.raises(LabError, match="associated with"):
        as_system(lab, "PATCH", f"/registered_limits/{registered['id']}", {"registered_limit": {"default_limit": 5}})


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


def test_limits_that_keystone_hides_are_reported_and_say_nothing_of_the_driver(lab, proxy, tmp_path):
    """An application credential never gets the system scope."""
    lab.configure(quota=UNIFIED)
    lab.set_limit("class:VCPU", 20)
    lab.set_limit("class:VCPU", 64, "web")
    (user,) = lab.keystone("GET", "/users?name=admin")["users"]
    body = {"application_credential": {"name": "ci", "secret": "s"}}
    created = lab.keystone("POST", f"/users/{user['id']}/application_credentials", body)["application_credential"]
    auth = {
        "auth_url": proxy.urls["keystone"],
        "application_credential_id": created["id"],
        "application_credential_secret": "s",
    }
    proxy.configure_client(auth_type="v3applicationcredential", auth=auth)
    path = catalog(tmp_path, "unified_limits", "{project: web, cores: 64}")
    for source in ((), snapshot(tmp_path)):
        result = plan(path, *source, status=None)
        hidden = [] if ALL_LIMITS_SHOWN_TO_ADMINS.is_in(lab.release.nova) else ["limits-hidden"]
        assert [found["rule"] for found in errors(result["findings"])] == hidden


def test_the_command_that_registers_a_limit_runs_on_an_older_client(lab, tmp_path):
    lab.configure(quota=UNIFIED)
    path = catalog(tmp_path, "unified_limits", "{project: web, instances: 1}")
    (found,) = [found for found in findings(plan(path), "limit-unregistered") if "servers" in found["message"]]
    documented = (REPOSITORY / "docs/quotas.md").read_text().split("```sh\n")[-1].partition("```")[0]
    script = documented + found["suggestion"].split("`")[1].replace(" N ", " 7 ")
    auth = json.loads(lab.clouds_file.read_text())["clouds"]["lab"]["auth"] | {"system_scope": "all"}
    environ = {f"OS_{name.upper()}": value for name, value in auth.items() if not name.startswith("project")}
    environ["PATH"] = f"{openstack_client('6.6')}:{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], env=environ, check=True)
    registered = lab.keystone("GET", "/registered_limits")["registered_limits"]
    assert {(each["resource_name"], each["default_limit"]) for each in registered} == {
        ("servers", 7),
        ("class:CUSTOM_MIG_1G_5GB", 0),
    }
