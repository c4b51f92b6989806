import pytest

from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

TEMPLATE = """
    heat_template_version: 2021-04-16
    parameters:
      root: {type: number, default: "25"}
      sizes: {type: json, default: '{"lab": {"cores": [8]}}'}
      teams: {type: comma_delimited_list, default: "web,ml"}
      secret: {type: string, default: hunter2, hidden: true}
      prefix: {type: string}
    resources:
      small:
        type: OS::Nova::Flavor
        properties: {name: h1.small, vcpus: 1, ram: 2048, disk: {get_param: root}}
      lab:
        type: OS::Nova::Flavor
        properties:
          name: h1.lab
          flavorid: "410"
          vcpus: {get_param: [sizes, lab, cores, 0]}
          ram: 16384
          is_public: false
          tenants: {get_param: teams}
          extra_specs: {"hw:cpu_policy": dedicated, "site:key": {get_param: secret}}
      nameless: {type: OS::Nova::Flavor, properties: {vcpus: 2, ram: 4096}}
      rack:
        type: OS::Nova::HostAggregate
        properties: {name: rack, availability_zone: az1, hosts: [a, b], metadata: {fast: "true"}}
      nested: {type: more-flavors.yaml}
"""


def test_a_template_is_read_with_its_defaults(tmp_path):
    result = imported(tmp_path, "heat", TEMPLATE)
    assert result.flavor("h1.small") == Flavor("h1.small", 1, 2048, 25)
    specs = {"hw:cpu_policy": "dedicated"}
    assert result.flavor("h1.lab") == Flavor("h1.lab", 8, 16384, id="410", public=False, extra_specs=specs)
    assert {ref.name for ref in result.catalog.flavors["h1.lab"].projects} == {"web", "ml"}
    rack = result.catalog.aggregates["rack"]
    assert (list(rack.hosts), rack.availability_zone, rack.metadata) == (["a", "b"], "az1", {"fast": "true"})
    assert result.left("Heat makes one up").startswith("the resource nameless: ")
    assert result.left("templates that they nest").startswith("more-flavors.yaml (1): ")
    assert result.left("site:key", "hidden")
    assert "root, sizes, teams" in result.report["notes"][0]
    assert "hunter2" not in str(result.report) + result.catalog.root.read_text()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{get_param: root}", "{get_param: prefix}", "prefix, which has no default"),
        ("{get_param: root}", "{get_param: nothing}", "does not declare"),
        ("{get_param: root}", "{get_param: []}", "does not declare"),
        ("{get_param: root}", "{get_param: [sizes, small]}", "that its default lacks"),
        ("{get_param: root}", "{if: [big, 50, 25]}", "the function if"),
        ("{get_param: root}", "1, extra_specs: {map_merge: [{}]}", "the function map_merge"),
        ("small:\n", "small:\n        condition: production\n", "may not create it"),
    ],
)
def test_a_flavor_that_cannot_be_worked_out_is_listed_and_left_alone(tmp_path, old, new, reason):
    result = imported(tmp_path, "heat", TEMPLATE.replace(old, new))
    assert result.left(reason).startswith("h1.small: ") and result.catalog.unmanaged.flavors == ("h1.small",)


@pytest.mark.parametrize("tenants", ["[]", "[web, {get_resource: project}]", '["web{Partners}"]'])
def test_grants_that_the_template_does_not_spell_out_are_left_alone(tmp_path, tenants):
    declared = imported(tmp_path, "heat", TEMPLATE.replace("{get_param: teams}", tenants)).catalog.flavors["h1.lab"]
    assert not (declared.flavor.public or declared.projects or declared.manage_projects)


def test_sections_of_the_wrong_shape_are_refused(tmp_path):
    assert "resources is not a mapping" in refusal(tmp_path, "heat", "heat_template_version: rocky\nresources: [a]")


@pytest.mark.parametrize("host", ["'a, b'", "'gen-*'", "'gen[1]'"])
def test_members_that_a_catalog_cannot_list_are_left_alone(tmp_path, host):
    result = imported(tmp_path, "heat", TEMPLATE.replace("[a, b]", f"[{host}]"))
    assert not result.catalog.aggregates["rack"].manage_hosts and result.left("the members of rack")


def test_a_misspelt_visibility_does_not_make_a_flavor_public(tmp_path):
    resource = {"type": "OS::Nova::Flavor", "properties": {"name": "a", "vcpus": 1, "ram": 512, "public": False}}
    template = {"heat_template_version": "wallaby", "resources": {"a": resource}}
    assert "may be meant to be private" in refusal(tmp_path, "heat", template)


def test_a_boolean_parameter_is_written_as_heat_passes_it_on(tmp_path):
    properties = {"name": "a", "vcpus": 1, "ram": 512, "extra_specs": {"hw_rng:allowed": {"get_param": "rng"}}}
    template = {
        "heat_template_version": "wallaby",
        "parameters": {"rng": {"type": "boolean", "default": "yes"}},
        "resources": {"a": {"type": "OS::Nova::Flavor", "properties": properties}},
    }
    assert imported(tmp_path, "heat", template).flavor("a").extra_specs == {"hw_rng:allowed": "True"}
