"""Lists that are known by their shape, and the fields that their roles read."""

import pytest

from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

SMALL = {"name": "small", "vcpus": 1, "ram": 2048}
LARGE = {"name": "large", "vcpus": 4, "ram": 8192}


@pytest.mark.parametrize(
    "variables",
    [
        {"nova_flavors": [SMALL, LARGE]},
        {"site": {"compute": {"sizes": [SMALL, LARGE]}}},
        {"sizes": {"one": SMALL, "two": LARGE}},
        {"few": [SMALL], "more": [LARGE], "nova_flavors": "{{ few + more }}"},
        {"one": SMALL, "site_flavors": ["{{ one }}", LARGE], "loop": "{{ loop }}", "vms": [{"name": "a", "ram": 1}]},
    ],
)
def test_a_list_of_flavors_is_known_by_its_shape(tmp_path, variables):
    result = imported(tmp_path, "ansible", variables)
    assert [result.flavor(name) for name in result.catalog.flavors] == [
        Flavor("large", 4, 8192),
        Flavor("small", 1, 2048),
    ]
    assert "is taken for a list of flavors" in result.report["notes"][0]


def test_of_several_lists_the_user_chooses(tmp_path):
    variables = {"current": [SMALL], "site": {"retired": [LARGE]}}
    assert "current, site.retired fix: name each one" in refusal(tmp_path, "ansible", variables)
    assert "did you mean current?" in refusal(tmp_path, "ansible", variables, "--variable", "curent")
    assert "is not a list of flavors" in refusal(tmp_path, "ansible", variables, "--variable", "site.other")
    one = imported(tmp_path, "ansible", variables, "--variable", "current")
    assert list(one.catalog.flavors) == ["small"] and one.left("uses these variables").startswith("site: ")
    both = imported(tmp_path, "ansible", variables, "--variable", "current", "--variable", "site.retired")
    assert sorted(both.catalog.flavors) == ["large", "small"]


@pytest.mark.parametrize("fields", [{"is_public": False, "flavorid": 7}, {"public": False, "id": 7}])
def test_a_sites_own_list_may_spell_its_fields_either_way(tmp_path, fields):
    result = imported(tmp_path, "ansible", {"sizes": [SMALL | fields | {"description": "Ours"}]})
    assert result.flavor("small") == Flavor("small", 1, 2048, id="7", description="Ours", public=False)


@pytest.mark.parametrize("fields", [{"private": True}, {"visibility": "private"}, {"project": "web"}, {"public": None}])
def test_a_flavor_that_may_be_private_is_not_made_public(tmp_path, fields):
    catalog = imported(tmp_path, "ansible", {"sizes": [SMALL | fields, LARGE]}).catalog
    assert list(catalog.flavors) == ["large"] and catalog.unmanaged.flavors == ("small",)


def test_openstack_ansibles_groups_share_specs_and_grants(tmp_path):
    text = """
        openstack_resources_compute:
          flavors:
            - specs:
                - {name: small, vcpus: 1, ram: 2048, description: Small and shared}
                - {name: large, vcpus: 4, ram: 8192, extra_specs: {"hw:cpu_max_sockets": "1"}}
                - {name: old, state: absent}
              extra_specs: {"hw_rng:allowed": "true"}
            - specs: [{name: lab, id: 7, vcpus: 8, ram: 16384, public: false}]
              access: [{project: web}, {project: ml, state: absent}]
            - specs: [{name: partner, vcpus: 8, ram: 16384, public: false}]
              access: [{project: web, project_domain: Partners}]
            - specs: "{{ elsewhere }}"
          aggregates:
            - {name: rack, hosts: [a], metadata: {}}
            - {name: open, hosts: [a], exclusive: false}
            - {name: gone, state: absent}
    """
    result = imported(tmp_path, "ansible", text)
    specs = {"hw_rng:allowed": "true"}
    assert result.flavor("small") == Flavor("small", 1, 2048, description="Small and shared", extra_specs=specs)
    assert result.flavor("large").extra_specs == {"hw:cpu_max_sockets": "1"}
    assert result.flavor("lab") == Flavor("lab", 8, 16384, id="7", public=False)
    assert [ref.name for ref in result.catalog.flavors["lab"].projects] == ["web"]
    assert not result.catalog.flavors["partner"].manage_projects and result.left("a project's domain")
    assert result.left("needs the variable elsewhere").startswith("entry 4 of openstack_resources_compute.flavors")
    assert {name: each.manage_hosts for name, each in result.catalog.aggregates.items()} == {
        "open": False,
        "rack": True,
    }


def test_only_a_list_that_is_named_so_holds_aggregates(tmp_path):
    entries = [{"name": "rack", "hosts": ["a"]}]
    assert "has no variable with a list" in refusal(tmp_path, "ansible", {"clusters": entries})
    assert list(imported(tmp_path, "ansible", {"nova_aggregates": entries}).catalog.aggregates) == ["rack"]
