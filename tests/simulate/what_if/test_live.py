"""Check `simulate` by doing in the lab what it simulated."""

import pytest

from tests.driver import LAB_CLOUD, flavorctl, write_catalog
from tests.lab.client import LabError


def shape(name, ram, disk):
    return {"name": name, "memory_mb": ram, "disk_gb": disk, "ratios": {"MEMORY_MB": 1.0}}


def simulate(*arguments, status):
    return flavorctl("simulate", *arguments, "--format", "json", status=status).json


def hosts_until_refused(lab, flavor):
    """Until a host reports again, IoOpsWeigher takes its last build to be under way."""
    hosts = []
    while (server := lab.boot(flavor))["status"] == "ACTIVE":
        hosts.append(server["host"])
        lab.refresh_hosts(server["host"])
    return hosts


def test_booting_until_nova_refuses_gives_the_same_servers_on_the_same_hosts(lab, tmp_path):
    lab.reset(hosts=[shape("a", 8192, 40), shape("b", 6000, 70), shape("c", 4096, 25)])
    lab.create_flavor("big", ram=3000)
    lab.create_flavor("wide", disk=30)
    path = write_catalog(tmp_path, LAB_CLOUD)
    lab.boot("wide", host="b")
    lab.refresh_hosts()
    answer = simulate(path, "--live", "--boot", "big=9", "--boot", "wide=9", status=1)
    for flavor, unplaced in zip(("big", "wide"), answer["unplaced"], strict=True):
        hosts = hosts_until_refused(lab, flavor)
        assert hosts and hosts == [each["host"] for each in answer["placed"] if each["flavor"] == flavor]
        assert unplaced["count"] == 9 - len(hosts)


def test_a_real_host_takes_what_was_stuck_after_a_real_evacuation(lab, tmp_path):
    lab.reset(hosts=[shape("a", 8192, 40), shape("b", 4096, 40)])
    lab.create_flavor("big", ram=3000)
    path = write_catalog(tmp_path, LAB_CLOUD, "node_classes: {general: {hosts: [a, b]}}")
    lab.boot("big", host="a")
    lab.boot("big", host="a")
    answer = simulate(path, "--live", "--lose", "a", status=1)
    (evacuated,), (stuck,) = answer["evacuated"], answer["stuck"]
    assert answer["hosts_needed"] == {"general": 1}

    lab.update_service("a", forced_down=True)
    assert lab.move(evacuated["server"], "evacuate")["host"] == evacuated["to"] == "b"
    assert lab.destinations(stuck["server"], "evacuate") == []
    lab.add_hosts([shape("new", 8192, 40)])
    assert lab.move(stuck["server"], "evacuate")["host"] == "new"


def test_without_a_catalog_the_quota_ends_where_novas_does(lab):
    lab.create_flavor("wide", vcpus=8)
    lab.boot("wide", project="web")
    answer = simulate("--boot", "wide=5", "--project", "web", status=1)
    assert (len(answer["placed"]), answer["unplaced"][0]["cause"], answer["hosts_needed"]) == (1, "quota", {})
    assert lab.boot("wide", project="web")["status"] == "ACTIVE"
    with pytest.raises(LabError, match="Quota exceeded"):
        lab.boot("wide", project="web")
