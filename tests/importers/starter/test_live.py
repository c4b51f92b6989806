import pytest

from flavorctl.catalog.load import load_catalog
from tests.driver import REPOSITORY, converge, flavorctl


@pytest.mark.parametrize(
    ("flags", "booted"),
    [((), "gen.small"), (("--nova-conf", REPOSITORY / "tests/lab/scheduler.conf"), "gpu.vgpu-x1")],
    ids=["plain", "conf"],
)
def test_a_new_user_gets_from_init_to_verify(lab, tmp_path, flags, booted):
    assert flavorctl("init", tmp_path, "--live", "--format", "json", *flags).json["notes"] == []
    flavorctl("lint", "--strict", tmp_path)
    assert flavorctl("plan", tmp_path, "--format", "json").json["findings"] == []
    converge(tmp_path)

    catalog = load_catalog(tmp_path)
    assert sorted(catalog.node_classes) == ["gen", "gpu", "himem", "nvme"]
    accepted = lab.accepted_hosts_batch([{"flavor": name} for name in catalog.flavors])
    assert accepted == [list(catalog.aggregates[f.node_classes[0]].hosts) for f in catalog.flavors.values()]

    report = flavorctl("verify", tmp_path, "--image", "tiny", "--yes", "--format", "json", "--flavor", booted).json
    assert {result["status"] for result in report["results"]} == {"passed"}
