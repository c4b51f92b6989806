from flavorctl.catalog.load import load_catalog
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import REPOSITORY, converge, flavorctl

NOVA_CONF = ("--nova-conf", REPOSITORY / "tests/lab/scheduler.conf")


def classes(catalog):
    return {
        name: (set(catalog.aggregates[each.aggregate].hosts), each.exclusive, each.hardware)
        for name, each in catalog.node_classes.items()
    }


def test_the_reference_catalog_comes_back_from_its_cloud(lab, tmp_path):
    original, out = copy_for_lab(lab, "catalogs/reference", tmp_path), tmp_path / "imported"
    flavorctl("apply", original, "--yes")
    lab.forget_requests()
    report = flavorctl("import", "--out", out, *NOVA_CONF, "--release", lab.release.number, "--format", "json").json
    assert not lab.writes()
    assert report["faults"] == report["pending"] == report["left_behind"] == report["notes"] == []
    flavorctl("plan", out, "--check", "--prune")
    flavorctl("lint", "--strict", out)

    catalog, reference = load_catalog(out), load_catalog(original)
    assert classes(catalog) == classes(reference)
    for name, declared in reference.flavors.items():
        adopted = catalog.flavors[name]
        assert (adopted.flavor, adopted.node_classes) == (declared.flavor, declared.node_classes)
        assert set(adopted.projects) == set(declared.projects)


def test_a_cloud_made_by_hand_is_adopted_with_its_faults(lab, tmp_path):
    lab.create_project("web", domain="Partners")
    lab.create_project("doomed")
    lab.create_aggregate("Pool #1", ["gen-01", "gen-02"], {"pool": "010", "note": ""}, zone="az1")
    lab.create_aggregate("tenants", ["gpu-01"], {"filter_tenant_id": lab.project_id("web")})
    lab.create_aggregate("freepool", ["nvme-02"])
    lab.create_aggregate("Neutron segment id 5c1f0d3e-8a52-4c59-9d3b-0d6f6f1c2a77", ["gen-01"])
    lab.create_flavor("null", id="1", extra_specs={"aggregate_instance_extra_specs:pool": "010"}, description="é: #\n")
    lab.create_flavor("a* [b]", extra_specs={"hw:cpu_polcy": "shared", "site:x": " ~\nno", "true": ""}, swap=100)
    lab.create_flavor("huge", ram=2**23, extra_specs={"trait:CUSTOM_NOWHERE": "forbidden"})
    lab.create_flavor("dot", id=".", public=False)
    lab.create_flavor("secret", projects=["web", "doomed"])
    lab.nova("POST", f"/flavors/{lab.flavors()['secret']['id']}/action", grant(lab.project_id("web", "Partners")))
    doomed = lab.project_id("doomed")
    lab.delete_project("doomed")

    report = flavorctl("import", "--out", tmp_path, *NOVA_CONF, "--format", "json").json
    assert report["node_classes"] == ["Pool #1"]
    assert {fault["rule"] for fault in report["faults"] if fault["ignored"]} == {"misspelt-key", "no-host"}
    assert report["pending"] == [f"revoke the grant of the deleted project {doomed} on secret"]
    left_behind = "\n".join(report["left_behind"])
    assert "1 aggregate of Blazar's" in left_behind and "1 aggregate of Neutron's" in left_behind
    assert report["aggregates"] == ["tenants"]

    lab.forget_requests()
    converge(tmp_path, "--prune")
    assert len(lab.catalog_writes()) == 1
    assert lab.flavor_access("secret") == {lab.project_id("web"), lab.project_id("web", "Partners")}


def grant(project):
    return {"addTenantAccess": {"tenant": project}}
