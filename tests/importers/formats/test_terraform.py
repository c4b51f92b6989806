import pytest

from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

WEB, OTHER = "a" * 32, "b" * 32


def resource(kind, *attributes, mode="managed", **more):
    instances = [{"index_key": index, "attributes": each} for index, each in enumerate(attributes)]
    return {"mode": mode, "type": f"openstack_{kind}", "name": "this", "instances": instances, **more}


def state(*resources):
    return {"version": 4, "lineage": "x", "resources": list(resources)}


def flavor(name, **attributes):
    return {"id": f"id-{name}", "name": name, "vcpus": 1, "ram": 512, "disk": 1, "region": "One"} | attributes


def test_flavors_grants_and_aggregates_are_read_from_every_module(tmp_path):
    full = flavor("a", is_public=True, swap=64, ephemeral=2, description="Small", extra_specs={"site:x": "true"})
    result = imported(
        tmp_path,
        "terraform",
        state(
            resource("compute_flavor_v2", full, flavor("b", swap=None, extra_specs=None), module="module.flavors"),
            resource("compute_flavor_access_v2", *({"flavor_id": "id-b", "tenant_id": each} for each in (WEB, OTHER))),
            resource("identity_project_v3", {"id": WEB, "name": "web", "domain_id": "default"}, mode="data"),
            resource("compute_flavor_v2", flavor("only-read"), mode="data"),
            resource("compute_aggregate_v2", {"name": "rack", "zone": "az1", "hosts": ["h1"], "metadata": {"k": "v"}}),
        ),
    )
    assert result.flavor("a") == Flavor("a", 1, 512, 1, 2, 64, "id-a", "Small", extra_specs={"site:x": "true"})
    assert result.flavor("b") == Flavor("b", 1, 512, 1, id="id-b", public=False)
    assert {ref.label for ref in result.catalog.flavors["b"].projects} == {"web", OTHER}
    rack = result.catalog.aggregates["rack"]
    assert (set(rack.hosts), rack.availability_zone, rack.metadata) == ({"h1"}, "az1", {"k": "v"})
    assert (set(result.catalog.flavors), result.report["left_behind"]) == ({"a", "b"}, [])


def test_what_is_not_carried_over_is_listed_without_its_values(tmp_path):
    flavors = resource("compute_flavor_v2", flavor("a", rx_tx_factor=2, colour="red"), flavor("a", ram=1))
    flavors["instances"][1]["deposed"] = "00000001"
    grant = resource("compute_flavor_access_v2", {"flavor_id": "elsewhere", "tenant_id": WEB})
    result = imported(tmp_path, "tofu", state(flavors, grant, resource("identity_user_v3", {"password": "hunter2"})))
    assert result.flavor("a").ram == 512
    for words, owner in {
        "rxtx_factor": "a",
        "colour": "a",
        "outside this state": "a",
        "deposed": "openstack_compute_flavor_v2.this[1]",
        "its flavor is not in this state": "openstack_compute_flavor_access_v2.this[0]",
        "other resources": "openstack_identity_user_v3 (1)",
    }.items():
        assert result.left(words).startswith(f"{owner}: ")
    assert "hunter2" not in str(result.report)


def test_a_catalog_is_for_one_region(tmp_path, monkeypatch):
    monkeypatch.delenv("OS_REGION_NAME", raising=False)
    two = state(resource("compute_flavor_v2", flavor("a", region="Two", ram=1024), flavor("a"), flavor("b")))
    assert "One, Two" in refusal(tmp_path, "terraform", two, "--os-region-name", "Three")
    largest = imported(tmp_path, "terraform", two)
    assert (largest.catalog.expect, largest.flavor("a").ram) == ({"region": "One"}, 512)
    assert largest.left("1 resource", "--os-region-name Two")
    chosen = imported(tmp_path, "terraform", two, "--os-region-name", "Two")
    assert (chosen.catalog.expect, chosen.flavor("a").ram) == ({"region": "Two"}, 1024)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"encrypted_data": "x", "lineage": "x"}, "is encrypted"),
        ({"format_version": "1.2", "planned_values": {}}, "is a plan"),
        ({"version": 3, "lineage": "x", "modules": []}, "not state of version 4"),
        (state(resource("compute_flavor_v2", flavor("a"), type={})), "resources[0].type is not text"),
        (state({"type": "x"}), "source is damaged: resources[0].mode is missing"),
        (state(resource("compute_flavor_v2", flavor("a"), mode="Managed")), "resources[0].mode has an unknown value"),
        (state(resource("compute_flavor_v2", flavor("a"), type=[])), "resources[0].type is not text"),
        (state(resource("networking_network_v2", {})), "openstack_networking_network_v2"),
        ('resource "openstack_compute_flavor_v2" "a" {}', "show -json"),
    ],
)
def test_what_is_not_usable_state_is_refused_with_the_cause(tmp_path, content, cause):
    assert cause in refusal(tmp_path, "terraform", content)
