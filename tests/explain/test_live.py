"""Compare what explain and the placement rules say with the real scheduler and real boots."""

from flavorctl.nova.releases import default_ratios
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

GENERAL = """
node_classes: {general: {hosts: ["gen-[01-02]"]}}
flavors: {m: {node_class: general, vcpus: 1, ram: 512, disk: 1}}
"""


def explain(catalog, flavor, *arguments):
    return flavorctl("explain", catalog, flavor, "--live", "--format", "json", *arguments).json


def test_hints_agree_with_real_boots(lab, tmp_path):
    catalog = write_catalog(tmp_path, LAB_CLOUD, GENERAL)
    converge(catalog)
    group = lab.create_server_group("anti-affinity")
    first = lab.boot("m", hints={"group": group})
    (other,) = {"gen-01", "gen-02"} - {first["host"]}
    for hint, value, host in (
        ("same_host", first["id"], first["host"]),
        ("different_host", first["id"], other),
        ("group", group, other),
    ):
        assert explain(catalog, "m", "--hint", f"{hint}={value}")["hosts"] == [host]
        assert lab.boot("m", hints={hint: value})["host"] == host

    result = explain(catalog, "m", "--hints", f'{{"group": "{group}"}}')
    assert (result["hosts"], result["cause"]["stage"]) == ([], "ServerGroupAntiAffinityFilter")
    assert lab.boot("m", hints={"group": group})["status"] == "ERROR"

    lab.forget_requests()
    explain(catalog, "m")
    assert not [request for request in lab.requests() if "server" in request[2]]


def test_the_fixes_for_a_flavor_that_only_the_cloud_has_work(lab, tmp_path):
    catalog = write_catalog(tmp_path, LAB_CLOUD)
    groups = {"resources1:CUSTOM_MIG_1G_5GB": "1", "resources2:CUSTOM_MIG_1G_5GB": "1", "group_policy": "isolate"}
    lab.create_flavor("mig", extra_specs=groups)
    lab.create_flavor("huge", ram=2_000_000)
    assert lab.accepted_hosts("mig") == lab.accepted_hosts("huge") == []

    cause = explain(catalog, "huge")["cause"]
    # Overcommitment makes up for the reserved 512 MiB, but no server is larger than the host.
    most = 1572352 if default_ratios(lab.release.nova)["MEMORY_MB"] == 1 else 1572864
    assert cause["cure"].startswith(f"lower ram to {most} MiB")
    assert lab.accepted_hosts({"ram": most}) == cause["hosts_if_cured"] == ["himem-01", "himem-02"]
    assert lab.accepted_hosts({"ram": most + 1}) == []

    cause = explain(catalog, "mig")["cause"]
    assert (cause["key"], "group_policy=none,isolate" in cause["cure"]) == ("group_policy", True)
    lab.create_aggregate("cards", hosts=cause["hosts"], metadata={"group_policy": "none,isolate"})
    assert lab.accepted_hosts("mig") == explain(catalog, "mig")["hosts"] == ["gpu-01", "gpu-02"]


def test_the_reference_catalog_has_no_finding_even_during_maintenance(lab, tmp_path):
    reference = copy_for_lab(lab, "catalogs/reference", tmp_path)
    lab.update_service("gpu-01", status="disabled")
    lab.update_service("gpu-02", forced_down=True)
    assert flavorctl("plan", reference, "--format", "json").json["findings"] == []
    result = explain(reference, "g1.vgpu")
    assert (result["hosts"], result["cause"]["kind"]) == ([], "down")
