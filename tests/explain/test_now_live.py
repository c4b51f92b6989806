"""Compare explain --now and --server with real boots and moves."""

import pytest

from tests.driver import REPOSITORY, flavorctl
from tests.lab.client import LabError

NOVA_CONF = REPOSITORY / "tests/lab/scheduler.conf"


def explain(*arguments):
    return flavorctl("explain", *arguments, "--nova-conf", NOVA_CONF, "--format", "json").json


def start_with(lab, **gibs_of_ram):
    """Each host also has the 512 MiB that Nova reserves."""
    sizes = {name: gibs * 1024 + 512 for name, gibs in gibs_of_ram.items()}
    lab.reset(hosts=[{"name": name, "memory_mb": size, "ratios": {"MEMORY_MB": 1.0}} for name, size in sizes.items()])


def test_a_failed_boot_is_explained_before_and_after_the_cloud_changes(lab):
    start_with(lab, a=8, b=6)
    lab.create_flavor("m", ram=5120)
    ranking, weights = explain("m", "--now")["ranking"], lab.accepted_hosts("m", weigh=True).weights
    assert [row["host"] for row in ranking] == [row["host"] for row in weights] == ["a", "b"]
    assert ranking[0]["weight"] - ranking[1]["weight"] == pytest.approx(weights[0]["weight"] - weights[1]["weight"])

    first, _, failed = (lab.boot("m", project="web", name=name) for name in ("first", "second", "failed"))
    assert (first["host"], failed["status"]) == ("a", "ERROR")
    result = explain("--server", "failed")
    assert (result["answer"], result["server"]["found_no_host"]) == ("not-now", True)
    assert [row["short"]["MEMORY_MB"]["free"] for row in result["shortages"]] == [3072, 1024]

    lab.delete_server(first["id"])
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id('web')}", {"quota_set": {"instances": 2}})
    result = explain("--server", failed["id"])
    assert (result["answer"], result["hosts"]) == ("hosts", ["a"])
    assert "The cloud has changed since" in result["notes"][0]
    assert explain("m", "--now", "--project", "web")["answer"] == "quota"
    with pytest.raises(LabError, match="Quota exceeded"):
        lab.boot("m", project="web")


def test_a_failed_boot_keeps_its_own_zone_image_and_group(lab):
    start_with(lab, a=8, b=8, c=8)
    lab.create_aggregate("az1", hosts=["a", "b"], zone="az1")
    lab.add_traits("a", "CUSTOM_FAST")
    lab.create_flavor("m")
    lab.create_image("fast", **{"trait:CUSTOM_FAST": "required"})
    request = {"zone": "az1", "image": "fast", "hints": {"group": lab.create_server_group("anti-affinity")}}
    assert [lab.boot("m", name=name, **request)["status"] for name in ("first", "second")] == ["ACTIVE", "ERROR"]
    result = explain("--server", "second")
    removed = {one["kind"]: one["hosts"] for stage in result["stages"] for one in stage["removed"]}
    assert removed == {"zone": ["c"], "missing-trait": ["b"], "hint": ["a"]}
    assert (result["answer"], result["cause"]["stage"]) == ("not-now", "ServerGroupAntiAffinityFilter")


def test_destinations_and_refusals_are_novas(lab):
    start_with(lab, a=8, b=6, c=3)
    for name, ram, disk in (("m", 2048, 10), ("large", 4096, 10), ("shallow", 2048, 5)):
        lab.create_flavor(name, ram=ram, disk=disk)
    server = lab.boot("m", host="a")["id"]
    assert explain("--server", server, "--move", "live")["hosts"] == lab.destinations(server, "live") == ["b", "c"]
    for flavor in ("m", "shallow"):
        assert explain("--server", server, "--resize-to", flavor)["answer"] == "never"
        with pytest.raises(LabError, match="400"):
            lab.move(server, "resize", flavor=flavor)
    assert explain("--server", server, "--resize-to", "large")["hosts"] == ["b"]
    assert lab.move(server, "resize", flavor="large")["host"] == "b"
