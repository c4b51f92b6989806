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


@pytest.mark.parametrize(
    ("variables", "sign"),
    [
        (lambda entries: {"private_flavors": entries}, "its list is named private_flavors"),
        (lambda entries: {"project_flavors": {"ml": entries}}, "its list is named project_flavors.ml"),
        (lambda entries: {"gpu": {"is_public": False, "sizes": entries}}, "the file sets gpu.is_public"),
        (lambda entries: {"sizes": entries, "flavor_defaults": {"public": False}}, "sets flavor_defaults.public"),
        (lambda entries: {"sizes": entries, "flavors_are_public": "{{ open }}"}, "sets flavors_are_public"),
        (lambda entries: {"sizes": entries, "flavor_access": [{"flavor": "small"}]}, "sets flavor_access"),
        (lambda entries: {"groups": [{"specs": entries, "public": False}]}, "its group has the field public"),
    ],
)
def test_a_flavor_is_not_made_public_if_its_surroundings_may_make_it_private(tmp_path, variables, sign):
    result = imported(tmp_path, "ansible", variables([SMALL, LARGE | {"public": True}]))
    assert list(result.catalog.flavors) == ["large"] and result.catalog.unmanaged.flavors == ("small",)
    assert result.left(sign).startswith("small: ")


@pytest.mark.parametrize(
    "variables",
    [
        {"public_flavors": [SMALL], "private_flavors": [LARGE]},
        {"public_flavors": [SMALL], "flavor_defaults": {"is_public": True}, "flavor_access": []},
        {"public_flavors": [SMALL], "project": "admin", "network": {"public": False}, "private_network": "net"},
    ],
)
def test_other_settings_leave_a_flavor_public(tmp_path, variables):
    assert imported(tmp_path, "ansible", variables, "--variable", "public_flavors").flavor("small").public


def test_a_list_with_stackhpcs_name_may_be_another_roles(tmp_path):
    catalog = imported(tmp_path, "ansible", {"openstack_flavors": [SMALL | {"public": False}, LARGE]}).catalog
    assert list(catalog.flavors) == ["large"] and catalog.unmanaged.flavors == ("small",)


@pytest.mark.parametrize("fields", [{"root_disk": 20}, {"ephemeral_gb": 5, "disk": 1}, {"properties": {"a": "b"}}])
def test_no_default_is_taken_for_a_field_that_may_have_another_name(tmp_path, fields):
    result = imported(tmp_path, "ansible", {"sizes": [SMALL | fields, LARGE | {"disk": 1, "disk_type": "ssd"}]})
    assert list(result.catalog.flavors) == ["large"] and result.catalog.unmanaged.flavors == ("small",)


def test_what_stands_beside_a_list_is_listed(tmp_path):
    site = {"compute": {"sizes": [SMALL], "common_specs": {"a": "b"}}, "teams": [{"sizes": [LARGE]}]}
    left = imported(tmp_path, "ansible", {"site": site}).left("uses these variables")
    assert left.startswith("site.compute.common_specs, site.teams: ")


def test_a_groups_grants_of_a_public_flavor_are_listed(tmp_path):
    variables = {"openstack_resources_compute": {"flavors": [{"specs": [SMALL], "access": [{"project": "web"}]}]}}
    assert imported(tmp_path, "ansible", variables).left("projects of a public flavor").startswith("small: ")


def test_an_aggregate_does_not_lose_a_zone_that_has_another_name(tmp_path):
    catalog = imported(tmp_path, "ansible", {"aggregates": [{"name": "a", "az": "one"}, {"name": "b"}]}).catalog
    assert list(catalog.aggregates) == ["b"] and catalog.unmanaged.aggregates == ("a",)
