"""What the files that describe a cloud give away, and to whom."""

from tests.driver import LAB_CLOUD, flavorctl, write_catalog


def test_only_their_owner_can_read_snapshots_plans_and_records(lab, tmp_path):
    catalog = write_catalog(tmp_path, LAB_CLOUD, "flavors: {small: {vcpus: 1, ram: 512, disk: 1}}")
    for command in (("snapshot", "--out"), ("plan", catalog, "--out"), ("apply", catalog, "--yes", "--record")):
        new, existing = tmp_path / f"new-{command[0]}.json", tmp_path / f"existing-{command[0]}.json"
        existing.touch()
        existing.chmod(0o666)
        for path in (new, existing):
            flavorctl(*command, path)
            assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600, path.name


def test_a_snapshot_names_servers_and_their_groups_only_when_asked(lab, tmp_path):
    lab.create_flavor("old")
    server, path = lab.boot("old", project="web", name="payroll-db")["id"], tmp_path / "cloud.json"
    lab.nova("POST", "/os-server-groups", {"server_group": {"name": "payroll-pair", "policy": "anti-affinity"}})
    flavorctl("snapshot", "--out", path, "--server-names")
    assert "payroll-db" in path.read_text() and "payroll-pair" in path.read_text()

    flavorctl("snapshot", "--out", path)
    assert "payroll" not in path.read_text()
    catalog = write_catalog(tmp_path, LAB_CLOUD, "flavors: {old: {vcpus: 1, ram: 512, disk: 1, retired: true}}")
    report = flavorctl("audit", catalog, "--snapshot", path).out
    assert f"- {server} (project web" in report and report.count(server) == 1


def test_a_snapshot_that_could_not_be_read_again_does_not_replace_the_old_one(lab, tmp_path, monkeypatch):
    path = tmp_path / "cloud.json"
    flavorctl("snapshot", "--out", path)
    old = path.read_bytes()
    monkeypatch.setattr("flavorctl.stored.MAX_FILE_BYTES", len(old) // 2)
    assert "the snapshot was not written" in flavorctl("snapshot", "--out", path, status=1).err
    assert path.read_bytes() == old
