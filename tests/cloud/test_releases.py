from tests.driver import LAB_CLOUD, converge, flavorctl, lint, write_catalog

CATALOG = """
node_classes:
  general: {hosts: ["gen-[01-02]"], availability_zone: az1}
flavors:
  m1: {vcpus: 1, ram: 512, disk: 1, node_class: general, description: Small, projects: [web]}
"""


def mismatches(findings):
    return [found for found in findings if found["rule"] == "release-mismatch"]


def test_a_cloud_that_stops_at_yogas_microversion(lab, tmp_path):
    lab.cap_microversion("2.90")
    path = write_catalog(tmp_path, LAB_CLOUD + "  release: yoga", CATALOG)
    converge(path)
    first = lab.flavors()["m1"]
    assert lab.boot("m1", project="web")["status"] == "ACTIVE"

    path.write_text(path.read_text().replace("ram: 512", "ram: 1024"))
    converge(path, "--allow-replace")
    second = lab.flavors()["m1"]
    assert (second["id"], second["ram"], second["extra_specs"]) == (first["id"], 1024, first["extra_specs"])
    assert lab.flavor_access("m1") == {lab.project_id("web")}

    snapshot = tmp_path / "cloud.json"
    flavorctl("snapshot", "--out", snapshot)
    plan = flavorctl("plan", path, "--snapshot", snapshot, "--check", "--format", "json").json
    assert (plan["changes"], mismatches(plan["findings"])) == ([], [])

    path.write_text(path.read_text().replace("release: yoga", "release: 2024.1"))
    [error] = mismatches(flavorctl("plan", path, "--format", "json", status=1).json["findings"])
    assert (error["severity"], error["suggestion"]) == ("error", "set cloud.release to yoga")
    assert "2.90" in error["message"]
    assert mismatches(lint(path, "--snapshot", snapshot)) == [error]
