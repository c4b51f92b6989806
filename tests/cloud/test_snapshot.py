"""What a snapshot keeps, and what the files that describe a cloud give away, and to whom."""

import json
from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot, load_snapshot, without_server_names
from flavorctl.errors import InputError
from flavorctl.model import Cloud, MoveUnderWay, Server
from tests.builders.nodes import flavor
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

PLAIN = Server("1", "plain", "p", flavor())
WITH_IMAGE = replace(PLAIN, id="2", image_properties={"id": "i", "hw_disk_bus": "scsi"}, hints={})
SERVERS = (
    PLAIN,
    WITH_IMAGE,
    replace(WITH_IMAGE, id="3", flavor=flavor(vcpus=4), hints={"same_host": ("1",)}, allocations={"a": {"VGPU": 1}}),
    replace(WITH_IMAGE, id="4", image_in_glance=False, migration=MoveUnderWay("a", "b"), task_state="migrating"),
    replace(PLAIN, id="5", image_properties={}, status="ERROR", found_no_host=False, fault="payroll-db failed"),
)


def test_servers_come_back_as_they_were_and_each_image_is_written_once(tmp_path):
    text = dump_snapshot(Cloud(servers=SERVERS))
    assert load_snapshot(tmp_path, text).servers == SERVERS
    assert text.count("scsi") == 1 and "hints" not in json.loads(text)["servers"][0]


def test_the_text_of_a_fault_goes_with_the_names(tmp_path):
    text = dump_snapshot(without_server_names(Cloud(servers=SERVERS)))
    assert "payroll" not in text and load_snapshot(tmp_path, text).servers[-1].found_no_host is False


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"image": 1', '"image": 2', "servers[4].image is not a position"),
        ('"image": 1', '"image": -1', "servers[4].image is not a position"),
        ('"image": 1', '"image": "1"', "servers[4].image is not a position"),
        ('"scsi"', "7", "images[0][...] is not text"),
        ('"vcpus": 4', '"vcpus": "4"', "servers[2].flavor.vcpus is not a whole number"),
        ('"servers": [', '"servers": [7, ', "servers[0] is not a mapping"),
    ],
)
def test_a_damaged_server_is_named(tmp_path, old, new, words):
    with pytest.raises(InputError) as caught:
        load_snapshot(tmp_path, dump_snapshot(Cloud(servers=SERVERS)).replace(old, new))
    assert words in caught.value.message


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
