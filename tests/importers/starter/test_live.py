import json

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.nova.releases import PCI_IN_PLACEMENT
from tests.driver import REPOSITORY, converge, flavorctl


@pytest.mark.parametrize(
    ("flags", "booted"),
    [((), "gen.small"), (("--nova-conf", REPOSITORY / "tests/lab/scheduler.conf"), "gpu.vgpu-x1")],
    ids=["plain", "conf"],
)
def test_a_new_user_gets_from_init_to_verify(lab, tmp_path, flags, booted):
    assert (
        flavorctl("init", tmp_path, "--live", "--release", lab.release.number, "--format", "json", *flags).json["notes"]
        == []
    )
    flavorctl("lint", "--strict", tmp_path)
    assert flavorctl("plan", tmp_path, "--format", "json").json["findings"] == []
    converge(tmp_path)

    catalog = load_catalog(tmp_path)
    assert sorted(catalog.node_classes) == ["gen", "gpu", "himem", "nvme"]
    accepted = lab.accepted_hosts_batch([{"flavor": name} for name in catalog.flavors])
    assert accepted == [list(catalog.aggregates[f.node_classes[0]].hosts) for f in catalog.flavors.values()]

    report = flavorctl("verify", tmp_path, "--image", "tiny", "--yes", "--format", "json", "--flavor", booted).json
    assert {result["status"] for result in report["results"]} == {"passed"}


def test_a_pci_device_in_placement_is_asked_for_by_its_alias(lab, tmp_path):
    if not PCI_IN_PLACEMENT.is_in(lab.release.nova):
        pytest.skip("this release does not schedule PCI devices through Placement")
    ids = {"vendor_id": "10de", "product_id": "20b0"}
    alias, filters = {"name": "a100", "resource_class": "a100"}, ["ComputeFilter", "PciPassthroughFilter"]
    lab.configure(
        filter_scheduler={"enabled_filters": filters, "pci_in_placement": True},
        pci={"alias": [alias], "report_in_placement": True, "device_spec": [ids | {"resource_class": "a100"}]},
    )
    lab.add_hosts([{"name": "tensor", "vcpus": 8, "memory_mb": 16384, "pci": [ids | {"count": 2, "numa_node": 0}]}])
    assert (
        "CUSTOM_A100"
        in flavorctl("init", tmp_path / "plain", "--live", "--release", lab.release.number, "--format", "json").json[
            "notes"
        ][-1]
    )
    (tmp_path / "nova.conf").write_text(
        f"[filter_scheduler]\nenabled_filters = {','.join(filters)}\npci_in_placement = true\n"
        f"[pci]\nalias = {json.dumps(alias)}"
    )
    flavorctl("init", tmp_path / "new", "--live", "--nova-conf", tmp_path / "nova.conf")
    converge(tmp_path / "new")
    assert lab.flavors()["tensor.a100-x2"]["extra_specs"]["pci_passthrough:alias"] == "a100:2"
    assert lab.boot("tensor.a100-x2")["host"] == "tensor"
    assert lab.accepted_hosts("tensor.a100-x1") == []  # the server has both devices
