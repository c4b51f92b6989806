"""What is read of running servers, held against what the lab's Nova was told."""

import re

from flavorctl.cloud.connect import connect
from flavorctl.cloud.quotas import read_quotas_with_use
from flavorctl.cloud.read import read_cloud
from flavorctl.cloud.running_servers import with_servers
from flavorctl.cloud.servers import with_fault
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.model import HostUsage, MoveUnderWay
from flavorctl.simulate.server_states import notes_on_servers, why_not_movable
from tests.driver import flavorctl

SSD = {"trait:STORAGE_DISK_SSD": "required"}


def read_servers(session=None):
    session = session or connect()
    cloud = with_servers(session, read_cloud(session, usage=True), for_moves=True)
    return cloud, {server.name: server for server in cloud.servers}


def test_a_snapshot_has_what_each_server_asked_for_and_holds_and_nothing_private(lab, tmp_path):
    lab.create_flavor("small", vcpus=2, ram=1024, disk=3)
    lab.create_flavor("mig", extra_specs={"resources:CUSTOM_MIG_1G_5GB": "2"})
    lab.create_flavor("huge", vcpus=1, ram=1024, extra_specs={"trait:HW_CPU_X86_AVX512F": "required", **SSD})
    lab.create_aggregate("east", hosts=["gen-01"], zone="east")
    private = {"os_command_line": "password=hunter2", "owner_note": "hunter2"}
    image = lab.create_image("fast", hw_disk_bus="scsi", min_ram=256, **SSD, **private)
    plain = lab.boot("small", project="web", image="fast", name="plain", hints={"ticket": "hunter2"})
    lab.boot("mig", name="mig", hints={"different_host": [plain["id"]]})
    lab.boot("huge", name="failed", zone="east")

    flavorctl("snapshot", "--out", tmp_path / "cloud.json", "--server-names")
    cloud = load_snapshot(tmp_path / "cloud.json")
    assert "hunter2" not in (tmp_path / "cloud.json").read_text()
    servers = {server.name: server for server in cloud.servers}
    wanted = {"id": image, "disk_format": "raw", "min_ram": "256", "hw_disk_bus": "scsi", **SSD}
    assert servers["plain"].image_properties == wanted and servers["plain"].created == plain["created"]
    shows_hints = lab.release.nova >= 31
    assert servers["mig"].hints == ({"different_host": (plain["id"],)} if shows_hints else None)

    held = lab.placement("GET", f"/allocations/{servers['mig'].id}")["allocations"]
    names = {each.uuid: each.name for node in cloud.nodes for each in (node.root, *node.children)}
    assert servers["mig"].allocations == {names[uuid]: each["resources"] for uuid, each in held.items()}
    assert len(held) == 2 and servers["plain"].allocations is None

    assert servers["failed"].found_no_host is (True if lab.release.nova >= 33 else None)
    failed = with_fault(connect(), servers["failed"])
    assert (failed.found_no_host, failed.zone, failed.host) == (True, "east", None)
    assert failed.fault.startswith("No valid host") and servers["plain"].zone is None

    [usage] = [node.usage for node in cloud.nodes if node.host == plain["host"]]
    assert usage == HostUsage(48, 2, 393216 - 512 - 1024, (15000 - 3) * 1024, 1)
    web = lab.project_id("web")
    assert cloud.quotas.used[web] == {"cores": 2, "instances": 1, "ram": 1024, "servers": 1}
    assert cloud.quotas.nova[web] == {"cores": 20, "instances": 10, "ram": 51200, "server_group_members": 10}

    lab.set_limit("class:DISK_GB", 100)
    lab.set_limit("class:VCPU", 8)
    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    quotas = read_quotas_with_use(connect(), [web], unified_limits=True)
    assert (quotas.used[web]["class:DISK_GB"], quotas.used[web]["servers"], quotas.nova[web]["cores"]) == (3, 1, 8)


def test_servers_are_read_in_pages_and_images_in_bulk_whatever_became_of_them(lab, proxy):
    lab.create_flavor("small")
    fates = {"hidden": ("os_hidden", True), "community": ("visibility", "community"), "changed": ("hw_disk_bus", "ide")}
    images = {name: lab.create_image(name, hw_disk_bus="scsi") for name in (*fates, "deleted")}
    ids = [lab.boot("small", image=name, name=name)["id"] for name in images]
    session = connect()
    headers = {"X-Auth-Token": lab.token(), "Content-Type": "application/openstack-images-v2.1-json-patch"}
    for name, (key, value) in fates.items():
        lab.request(
            "glance", "PATCH", f"/images/{images[name]}", [{"op": "add", "path": f"/{key}", "value": value}], headers
        )
    lab.request("glance", "DELETE", f"/images/{images['deleted']}", None, headers)
    lab.configure(api={"max_limit": 3})
    proxy.clear()
    reports = []

    _, servers = read_servers(session.reporting_to(lambda *report: reports.append(report)))
    has_own_copy = lab.release.nova >= 31
    assert {name: (server.image_properties or {}).get("hw_disk_bus") for name, server in servers.items()} == {
        "hidden": "scsi",
        "community": "scsi",
        "changed": "scsi" if has_own_copy else "ide",
        "deleted": "scsi" if has_own_copy else None,
    }
    assert [name for name, server in servers.items() if not server.image_in_glance] == ["deleted"]
    paths = [request.path for request in proxy.requests]
    assert not [path for path in paths if re.search("|".join(ids), path.partition("?")[0])]
    assert (sum("/servers/detail" in path for path in paths), sum("/images" in path for path in paths)) == (2, 2)
    assert [report[1:] for report in reports if report[0] == "servers"] == [(3, None), (4, None), (4, 4)]

    proxy.inject(503, service="glance", times=None)
    _, servers = read_servers(session)
    assert len(servers) == 4 and not any(server.image_in_glance for server in servers.values())


def test_a_server_that_is_shelved_or_in_the_middle_of_a_move_is_named(lab):
    lab.create_flavor("small")
    moving, shelved = (lab.boot("small", name=name, host="gen-01")["id"] for name in ("moving", "shelved"))
    lab.nova("POST", f"/servers/{moving}/action", {"migrate": {"host": "gen-02"}})
    lab.nova("POST", f"/servers/{shelved}/action", {"shelve": None})
    lab.settle()

    cloud, servers = read_servers()
    assert (servers["moving"].migration, servers["shelved"].migration) == (MoveUnderWay("gen-01", "gen-02"), None)
    assert "from gen-01 to gen-02, which waits to be confirmed" in why_not_movable(servers["moving"], "live", None)
    assert "shelved" in why_not_movable(servers["shelved"], "evacuate", None)
    about_move, about_shelving = notes_on_servers(cloud)
    assert "middle of a move" in about_move and moving in about_move
    assert "shelved" in about_shelving and shelved in about_shelving
