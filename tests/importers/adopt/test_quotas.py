from dataclasses import replace

from flavorctl.catalog.desired import shown_under_unified_limits
from flavorctl.catalog.load import load_catalog
from flavorctl.model import Quotas
from tests.builders.clouds_to_adopt import DEFAULT_QUOTAS, FINANCE, ML, OPS, WEB, cloud_of, imported, save
from tests.driver import flavorctl

UNIFIED = "[quota]\ndriver = nova.quota.UnifiedLimitsDriver\n"
REGISTERED = {"servers": 10, "class:VCPU": 20, "class:MEMORY_MB": 4096, "class:VGPU": 0, "server_groups": 10}


def unified(limits, **fields):
    quotas = Quotas(limits=limits, registered=REGISTERED, **fields)
    return replace(quotas, nova={each: shown_under_unified_limits(quotas, each) for each in (WEB, ML, FINANCE, OPS)})


def test_without_the_defaults_the_most_common_quota_is_taken_for_them(tmp_path):
    usual = DEFAULT_QUOTAS | {"cores": 100}
    quotas = Quotas({WEB: usual, FINANCE: usual, ML: usual | {"cores": -1, "ram": 2**20}})
    catalog, report = imported(tmp_path, cloud_of(quotas=quotas))
    assert catalog.tree.get("quotas") == [{"project": "ml", "cores": -1, "ram": "1TiB"}]
    assert report["left_behind"] == ["the quotas of 1 project, which were not read: ops"]
    assert "cores 100, ram 51200, instances 10" in report["notes"][0]


def test_limits_that_a_catalog_cannot_keep_are_named(tmp_path):
    limits = {ML: {"class:VGPU": 4, "servers": 10, "server_groups": 50}, WEB: {"servers": -1}, OPS: {"servers": 1}}
    cloud = cloud_of(quotas=unified(limits, hidden=frozenset({OPS})), microversion="2.90")
    catalog, report = imported(tmp_path, cloud, UNIFIED)
    assert catalog.tree.get("quotas") == [{"project": "ml", "resources": {"VGPU": 4}}]
    said = [(text.split()[2:4], text.split()[-1]) for text in report["left_behind"]]
    assert said == [(["of", "-1,"], "web"), (["on", "server_groups,"], "ml"), (["that", "Keystone"], "ops")]


def test_a_driver_that_the_cloud_contradicts_carries_no_quota_over(tmp_path):
    quotas = replace(unified({ML: {"servers": 50}}), nova={ML: DEFAULT_QUOTAS})
    catalog, report = imported(tmp_path, cloud_of(quotas=quotas), UNIFIED)
    assert not catalog.quotas and "are not Keystone's limits" in report["left_behind"][0]


def test_a_nova_conf_that_may_not_be_the_apis_is_questioned(tmp_path):
    catalog, report = imported(tmp_path, cloud_of(quotas=unified({ML: {"class:VGPU": 4}})), "[DEFAULT]\n")
    assert catalog.quota_driver == "nova" and "If nova-api has its own file" in report["notes"][-1]


def test_a_snapshot_without_quotas_is_named(tmp_path):
    _, report = imported(tmp_path, cloud_of(quotas=Quotas()))
    assert report["left_behind"] == [f"quotas, as {tmp_path / 'cloud.json'} has none"]


def test_no_quotas_leaves_them_out(tmp_path):
    snapshot = save(tmp_path, cloud_of(quotas=unified({ML: {"servers": 50}})))
    report = flavorctl("import", "--snapshot", snapshot, "--out", tmp_path, "--no-quotas", "--format", "json").json
    assert report["quotas"] == report["left_behind"] == []


def test_quotas_come_from_either_driver_of_a_real_cloud(lab, tmp_path):
    def run(folder):
        lab.forget_requests()
        report = flavorctl("import", "--out", tmp_path / folder, "--format", "json").json
        requests = sum("/os-quota-sets/" in request.path for request in lab.requests())
        return load_catalog(tmp_path / folder), report["left_behind"], requests

    lab.nova("PUT", "/os-quota-class-sets/default", {"quota_class_set": {"instances": 30}})
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id('web')}", {"quota_set": {"cores": 64, "ram": -1, "instances": 30}})
    catalog, left_behind, requests = run("nova")
    assert catalog.tree.get("quotas") == [{"project": "web", "cores": 64, "ram": "-1"}]
    assert (left_behind, requests) == ([], 1 + len(lab.keystone("GET", "/projects")["projects"]))

    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    for name, limit in (("servers", 10), ("class:VCPU", 20), ("class:MEMORY_MB", 4096), ("class:VGPU", 0)):
        lab.set_limit(name, limit)
    lab.set_limit("class:VGPU", 2, "ml-research")
    catalog, left_behind, _ = run("unified")
    assert (catalog.quota_driver, left_behind) == ("unified_limits", [])
    assert catalog.tree.get("quotas") == [{"project": "ml-research", "resources": {"VGPU": 2}}]
    flavorctl("plan", tmp_path / "unified", "--check")

    lab.policy("nova", {"os_compute_api:os-quota-sets:show": "!"})
    catalog, [why], _ = run("refused")
    assert not catalog.quotas and why.startswith("quotas, which these credentials may not read")
