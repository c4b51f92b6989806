"""What node classes, profiles and access lists become."""

from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.nodes import PlaceholderNode
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.errors import InputError
from flavorctl.model import Aggregate, Cloud, Flavor, Node, Project, Provider
from tests.driver import catalog_of, errors, lint, write_catalog

CLASSES = """
node_classes:
  general: {hosts: [g1]}
  himem: {hosts: [h1]}
  gpu: {hosts: [x1], exclusive: true}
flavors:
  plain: {vcpus: 1, ram: 1}
  small: {vcpus: 1, ram: 1, node_class: general}
  either: {vcpus: 1, ram: 1, node_class: [himem, general]}
  card: {vcpus: 1, ram: 1, node_class: gpu}
"""
AGG = "aggregate_instance_extra_specs:node_class"
TRAIT = "trait:CUSTOM_NODE_CLASS_"


def compiled(tmp_path, *parts):
    cloud = desired_cloud(catalog_of(tmp_path, *parts))
    specs = {name: flavor.extra_specs for name, flavor in cloud.flavors.items()}
    return specs, cloud.aggregates, {node.host: node.root.traits for node in cloud.nodes}


def test_traits_with_isolated_aggregates(tmp_path):
    specs, aggregates, traits = compiled(
        tmp_path, "cloud: {scheduler: {enable_isolated_aggregate_filtering: on}}", CLASSES
    )
    assert specs == {
        "plain": {f"{TRAIT}GPU": "forbidden"},
        "small": {f"{TRAIT}GENERAL": "required"},
        "either": {f"{TRAIT}GENERAL_OR_HIMEM": "required"},
        "card": {f"{TRAIT}GPU": "required"},
    }
    assert aggregates["gpu"].metadata == {"node_class": "gpu", f"{TRAIT}GPU": "required"}
    assert traits["h1"] == {"CUSTOM_NODE_CLASS_HIMEM", "CUSTOM_NODE_CLASS_GENERAL_OR_HIMEM"}


def test_forbid_false_leaves_an_isolated_class_to_its_isolation(tmp_path):
    classes = CLASSES.replace("exclusive: true", "exclusive: true, forbid: false")
    specs, aggregates, _ = compiled(tmp_path, "cloud: {scheduler: {enable_isolated_aggregate_filtering: on}}", classes)
    assert specs["plain"] == {}
    assert aggregates["gpu"].metadata[f"{TRAIT}GPU"] == "required"


def test_the_flavors_of_a_class_that_shares_a_host_with_an_isolated_one_forbid_its_trait(tmp_path):
    classes = CLASSES.replace("hosts: [g1]", "hosts: [g1, x1]")
    specs, _, _ = compiled(tmp_path, "cloud: {scheduler: {enable_isolated_aggregate_filtering: on}}", classes)
    assert specs["small"] == {f"{TRAIT}GENERAL": "required", f"{TRAIT}GPU": "forbidden"}


def test_without_isolation_every_other_flavor_forbids_the_trait(tmp_path):
    specs, aggregates, _ = compiled(tmp_path, CLASSES)
    assert [flavor[f"{TRAIT}GPU"] for flavor in specs.values()] == ["forbidden"] * 3 + ["required"]
    assert aggregates["gpu"].metadata == {"node_class": "gpu"}


def test_aggregate_pinning(tmp_path):
    specs, _, traits = compiled(tmp_path, "cloud: {pinning: aggregate}", CLASSES)
    assert list(specs.values()) == [{AGG: v} for v in ("s!= gpu", "general", "<or> general <or> himem", "gpu")]
    assert not any(traits.values())


def test_several_exclusive_classes_need_a_list_of_the_open_ones(tmp_path):
    specs, _, _ = compiled(
        tmp_path, "cloud: {pinning: aggregate}", CLASSES.replace("flavors:", "  ssd: {exclusive: true}\nflavors:")
    )
    assert specs["plain"] == {AGG: "<or> general <or> himem"}


def test_both_with_overrides(tmp_path):
    specs, aggregates, _ = compiled(
        tmp_path,
        """
        node_classes:
          gpu: {hosts: [x1], pinning: both, aggregate: cards, key: "hw:node_class", value: true, trait: CUSTOM_CARD}
        flavors:
          card: {vcpus: 1, ram: 1, node_class: gpu, extra_specs: {group_policy: none}}
        """,
    )
    generated = {"trait:CUSTOM_CARD": "required", "aggregate_instance_extra_specs:hw:node_class": "true"}
    assert specs["card"] == generated | {"group_policy": "none"}
    assert aggregates["cards"].metadata == {"hw:node_class": "true", "group_policy": "none,isolate"}


@pytest.mark.parametrize(
    ("release", "keys"),
    [("2024.2", {"filter_tenant_id_a": "a", "filter_tenant_id_b": "b"}), ("2024.1", {"filter_tenant_id": "a,b"})],
)
def test_the_keys_that_reserve_a_class_for_projects_follow_the_release(tmp_path, release, keys):
    classes = "access_lists: {ml: [{id: b}]}\nnode_classes: {gpu: {hosts: [], access_lists: [ml], projects: [{id: a}]}}"
    _, aggregates, _ = compiled(tmp_path, f"cloud: {{release: {release}}}", classes)
    assert aggregates["gpu"].metadata == {"node_class": "gpu"} | keys


def test_later_profiles_win_and_the_flavor_wins_last(tmp_path):
    catalog = catalog_of(
        tmp_path,
        """
        profiles:
          a: {vcpus: 1, ram: 1, disk: 1, extra_specs: {"x:a": a, "x:b": a, "x:c": a}}
          b: {ram: 2, disk: 2, projects: [web], extra_specs: {"x:b": b, "x:c": b}}
        flavors:
          f: {profiles: [a, b], disk: 3, extra_specs: {"x:c": f}}
          old: {profiles: [a, b], retired: true}
        """,
    )
    flavors = desired_cloud(catalog).flavors
    assert flavors["f"] == Flavor(
        "f", 1, 2, 3, public=False, projects={"web"}, extra_specs={"x:a": "a", "x:b": "b", "x:c": "f"}
    )
    assert (flavors["old"].public, flavors["old"].projects) == (False, frozenset())


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (CLASSES.replace("[himem, general]", "[gpu, general]"), "class-list"),
        ("flavors: {a: {vcpus: 1, ram: 1, public: true, projects: [web]}}", "public-with-grants"),
        ("access_lists: {ml: []}\nnode_classes: {gpu: {access_lists: [ml]}}", "invalid-field"),
        ("node_classes: {a: {}}\naggregates: {a: {}}", "duplicate-name"),
        ("node_classes: {a-b: {}, a_b: {}}", "name-collision"),
        ("flavors: {é: {vcpus: 1, ram: 1}, E: {vcpus: 1, ram: 1}}", "name-collision"),
        ("flavors: {a: {vcpus: 1, ram: 1, id: x}, b: {vcpus: 1, ram: 1, id: X}}", "name-collision"),
        ("flavors: {a: {vcpus: 1, ram: 1}}\nunmanaged: {flavors: ['*']}", "declared-unmanaged"),
        ("aggregates: {a: {hosts: [h], availability_zone: a}, b: {hosts: [h], availability_zone: b}}", "two-zones"),
    ],
)
def test_contradictions(tmp_path, text, rule):
    assert [found["rule"] for found in errors(lint(write_catalog(tmp_path, text)))] == [rule]


def test_only_generated_traits_are_owned(tmp_path):
    carried = frozenset({"CUSTOM_NODE_CLASS_A", "CUSTOM_NODE_CLASS_GONE", "CUSTOM_THEIRS", "HW_CPU_X86_AVX"})
    cloud = Cloud(nodes=(Node("h", Provider("h", traits=carried)),), aggregates={"a": Aggregate("a", frozenset("h"))})
    catalog = catalog_of(tmp_path, "node_classes: {a: {hosts: []}}")
    assert carried - desired_cloud(catalog, cloud).nodes[0].root.traits == {"CUSTOM_NODE_CLASS_A"}
    assert desired_cloud(catalog, cloud, prune=True).nodes[0].root.traits == {"CUSTOM_THEIRS", "HW_CPU_X86_AVX"}
    user = replace(cloud, flavors={"f": Flavor("f", 1, 1, extra_specs={f"{TRAIT}GONE": "required"})})
    keeping = catalog_of(tmp_path, "node_classes: {a: {hosts: []}}\nunmanaged: {flavors: [f]}")
    assert "CUSTOM_NODE_CLASS_GONE" in desired_cloud(keeping, user, prune=True).nodes[0].root.traits


def test_a_project_name_in_two_domains_needs_its_domain():
    directory = ProjectDirectory(
        {"1": Project("1", "web"), "2": Project("2", "web", "Other", "o"), "3": Project("3", "a@b")}
    )
    assert [directory.parse(text).id for text in ("web@Other", "web@o", "web@Default", "2", "a@b")] == list("22123")
    assert [directory.label(project) for project in "134"] == ["web@Default", "a@b", "4"]
    with pytest.raises(InputError, match="ambiguous"):
        directory.parse("web")


def test_only_a_class_that_lists_no_hosts_gets_a_placeholder_node(tmp_path):
    catalog = catalog_of(tmp_path, "node_classes: {a: {}, b: {hosts: ['<b>']}, c: {hosts: []}}")
    nodes = desired_cloud(catalog).nodes
    assert {node.host: isinstance(node, PlaceholderNode) for node in nodes} == {"<a>": True, "<b>": False}
