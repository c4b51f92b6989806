import pytest

from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

SMALL = {"name": "small", "vcpus": 1, "ram": 2048, "disk": 15}


def values(enabled=True, **options):
    return {"bootstrap": {"structured": {"flavors": {"enabled": enabled, "options": {"small": SMALL} | options}}}}


def test_the_fields_are_the_options_of_the_client(tmp_path):
    fields = {"name": "lab", "id": "420", "is_public": False, "project": "web", "description": "'For the lab'"}
    specs = ["hw:numa_nodes=1", "site:equation=a=b", "site:quoted='a b'"]
    result = imported(tmp_path, "helm", values(lab=SMALL | fields | {"extra_specs": specs}))
    assert result.flavor("small") == Flavor("small", 1, 2048, 15)
    expected = {"hw:numa_nodes": "1", "site:equation": "a=b", "site:quoted": "a b"}
    assert result.flavor("lab") == Flavor(
        "lab", 1, 2048, 15, id="420", description="For the lab", public=False, extra_specs=expected
    )
    assert [ref.name for ref in result.catalog.flavors["lab"].projects] == ["web"]


def test_the_charts_own_flavors_are_left_alone_unless_the_values_remove_or_replace_them(tmp_path):
    given = values(m1_tiny=None, m1_small=SMALL | {"name": "m1.small"}, m1_medium={"ram": 8192})
    catalog = imported(tmp_path, "helm", {"kind": "HelmRelease", "spec": {"values": given}}).catalog
    assert sorted(catalog.flavors) == ["m1.small", "small"]
    assert catalog.unmanaged.flavors == ("m1.large", "m1.medium", "m1.xlarge")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"is_public": "false"}, "takes any text for true"),
        ({"private": ""}, "may be meant to be private"),
        ({"extra_specs": ["hw:numa_nodes"]}, "not of the form key=value"),
        ({"extra_specs": ["site:day=$(date)"]}, "would split or run"),
        ({"extra_specs": {"hw:numa_nodes": 1}}, "which the chart ignores"),
        ({"description": "two words"}, "would split or run"),
    ],
)
def test_what_the_script_would_not_pass_on_as_it_stands_is_listed(tmp_path, fields, reason):
    result = imported(tmp_path, "helm", values(odd=SMALL | {"name": "odd"} | fields))
    assert result.left(reason).startswith("odd: ")
    assert not any(declared.flavor.extra_specs for declared in result.catalog.flavors.values())


def test_values_that_create_no_flavor_are_refused(tmp_path):
    assert "creates no flavor" in refusal(tmp_path, "helm", values(enabled=False))


def test_the_sites_own_script_is_listed(tmp_path):
    given = values()
    given["bootstrap"]["script"] = "openstack flavor set --property a=b small"
    assert imported(tmp_path, "helm", given).left("bootstrap.script")


def test_the_clients_own_option_gives_an_extra_spec(tmp_path):
    result = imported(tmp_path, "helm", values(small=SMALL | {"property": "hw:numa_nodes=1"}))
    assert result.flavor("small").extra_specs == {"hw:numa_nodes": "1"}
