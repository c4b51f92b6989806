"""An explicit line in the catalog or --allow-exclusive opens a reserved host. A missing line never does."""

from dataclasses import replace

import pytest

from flavorctl.model import Flavor
from tests.builders.plans import cloud_of, plan_of

CATALOG = """
cloud:
  pinning: traits
  scheduler:
    enabled_filters: [ComputeFilter, AggregateInstanceExtraSpecsFilter, AggregateMultiTenancyIsolation]
    enable_isolated_aggregate_filtering: true
node_classes:
  general:
    hosts: [h1]
  gpu:
    hosts: [h2, h3]
    hardware: {vcpus: 8, ram: 8GiB, disk: 100}
    exclusive: true
  payroll:
    hosts: [h4]
    projects: [hr]
flavors:
  plain: {vcpus: 1, ram: 512}
  small: {vcpus: 1, ram: 512, node_class: general}
  card: {vcpus: 1, ram: 512, node_class: gpu, projects: [ml]}
"""
PREFILTER = "    enable_isolated_aggregate_filtering: true\n"
EXCLUSIVE, PROJECTS, PLAIN = "    exclusive: true\n", "    projects: [hr]\n", "  plain: {vcpus: 1, ram: 512}\n"
ISOLATED = CATALOG
FORBIDDEN = CATALOG.replace(PREFILTER, "")
MATCHED = FORBIDDEN.replace("pinning: traits", "pinning: aggregate")
each_mechanism = pytest.mark.parametrize(
    "text", [ISOLATED, FORBIDDEN, MATCHED], ids=["isolated", "forbidden", "matched"]
)


def edited(tmp_path, text, *edits, cloud=None, prune=False):
    """Plan for the cloud that `text` describes, after the edits. These are pairs of an old text and a new one."""
    cloud = cloud or cloud_of(tmp_path, text)
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return plan_of(tmp_path, cloud, text, prune=prune)


def openings(plan):
    return [guard for guard in plan.guards if guard.flag == "--allow-exclusive"]


def effect(plan, flavor):
    return next(each for each in plan.placement if each.flavor == flavor)


@each_mechanism
def test_a_deleted_exclusive_is_refused_and_exclusive_false_is_not(tmp_path, text):
    [guard] = openings(edited(tmp_path, text, EXCLUSIVE, ""))
    assert "h[2-3]" in guard.message and "lets in flavor plain" in guard.message
    assert "`exclusive: false` on the class gpu" in guard.fix
    plan = edited(tmp_path, text, "exclusive: true", "exclusive: false")
    assert not openings(plan) and effect(plan, "plain").gained == ("h2", "h3")


@pytest.mark.parametrize("text", [ISOLATED, FORBIDDEN, ISOLATED.replace(EXCLUSIVE, EXCLUSIVE + "    isolate: false\n")])
def test_a_deleted_exclusive_is_refused_before_any_flavor_could_use_it(tmp_path, text):
    assert openings(edited(tmp_path, text.replace(PLAIN, ""), EXCLUSIVE, ""))


def test_one_of_two_exclusive_classes_that_flavors_exclude_by_a_list(tmp_path):
    text = MATCHED.replace(PROJECTS, "    exclusive: yes\n")
    [guard] = openings(edited(tmp_path, text, EXCLUSIVE, ""))
    assert "the class gpu" in guard.message
    assert not openings(edited(tmp_path, text, "exclusive: true", "exclusive: false"))


@each_mechanism
@pytest.mark.parametrize("plain", [PLAIN, ""])
def test_a_host_leaves_a_reserved_class_only_for_another(tmp_path, text, plain):
    text = text.replace(PLAIN, plain)
    [guard] = openings(edited(tmp_path, text, "[h2, h3]", "[h2]"))
    assert guard.message.startswith("h3 ") and "list h3 in another class" in guard.fix
    assert not openings(edited(tmp_path, text, "[h2, h3]", "[h2]", "[h1]", "[h1, h3]"))
    assert openings(edited(tmp_path, text, "[h4]", "[]"))
    assert not openings(edited(tmp_path, text, "[h4]", "[]", "[h1]", "[h1, h4]"))


@each_mechanism
def test_a_deleted_projects_line_is_refused_and_the_plan_shows_who_would_get_in(tmp_path, text):
    plan = edited(tmp_path, text, PROJECTS, "")
    [guard] = openings(plan)
    assert "h4 would be open to every project" in guard.message and "`projects: []`" in guard.fix
    assert (effect(plan, "plain").opened, effect(plan, "plain").opened_to) == (("h4",), ("*",))
    for words, who in (("[]", "*"), ("[hr, web]", "web")):
        plan = edited(tmp_path, text, "[hr]", words)
        assert not openings(plan)
        assert (effect(plan, "plain").opened, effect(plan, "plain").opened_to) == (("h4",), (who,))


def test_one_more_grant_goes_through_and_is_shown(tmp_path):
    plan = edited(tmp_path, ISOLATED, "[ml]", "[ml, web]")
    assert not plan.guards
    assert (effect(plan, "card").opened, effect(plan, "card").opened_to) == (("h2", "h3"), ("web",))


def test_a_deleted_prefilter_line_is_refused_and_an_explicit_one_is_not(tmp_path):
    cloud = cloud_of(tmp_path, ISOLATED)
    with_outsider = replace(cloud, flavors={**cloud.flavors, "legacy": Flavor("legacy", 1, 512, id="x")})
    [guard] = openings(edited(tmp_path, ISOLATED, PREFILTER, "", cloud=with_outsider))
    assert "lets in flavor legacy" in guard.message and "`isolate: false`" in guard.fix
    assert openings(edited(tmp_path, ISOLATED, PREFILTER, ""))
    assert not openings(edited(tmp_path, ISOLATED, "filtering: true", "filtering: false"))
    assert not openings(edited(tmp_path, ISOLATED, EXCLUSIVE, EXCLUSIVE + "    isolate: false\n"))
    assert not openings(edited(tmp_path, ISOLATED, EXCLUSIVE, EXCLUSIVE + "    forbid: false\n"))


@pytest.mark.parametrize("first", [ISOLATED, FORBIDDEN, MATCHED])
@pytest.mark.parametrize("then", [ISOLATED, MATCHED, ISOLATED.replace("pinning: traits", "pinning: both")])
def test_a_change_of_mechanism_opens_nothing(tmp_path, first, then):
    assert not openings(plan_of(tmp_path, cloud_of(tmp_path, first), then))


@each_mechanism
def test_a_class_is_renamed_or_merged_without_a_flag_but_not_just_pruned(tmp_path, text):
    assert not openings(edited(tmp_path, text, "gpu", "accelerated", prune=True))
    payroll = "  payroll:\n    hosts: [h4]\n" + PROJECTS
    assert not openings(edited(tmp_path, text, payroll, "", "[h1]", "[h1, h4]", prune=True))
    assert openings(edited(tmp_path, text, payroll, "", prune=True))


@each_mechanism
def test_a_new_flavor_among_private_ones_has_to_say_that_it_is_public(tmp_path, text):
    def adding(fields):
        return edited(tmp_path, text, PLAIN, PLAIN + f"  new: {{vcpus: 1, ram: 512, {fields}}}\n")

    [guard] = openings(adding("node_class: gpu"))
    assert "flavor new would be public" in guard.message
    for fields in ("node_class: gpu, public: true", "node_class: gpu, projects: [web]", "node_class: general", ""):
        assert not openings(adding(fields))
    assert openings(edited(tmp_path, text, "node_class: general}", "node_class: gpu}"))
    assert openings(edited(tmp_path, text, "card:", "renamed:", ", projects: [ml]", "", prune=True))


def test_a_new_public_flavor_beside_a_public_one_opens_nothing(tmp_path):
    text = ISOLATED.replace(", projects: [ml]", "")
    assert not openings(edited(tmp_path, text, PLAIN, PLAIN + "  new: {vcpus: 1, ram: 512, node_class: gpu}\n"))


@each_mechanism
def test_a_flavor_that_loses_its_class_does_not_get_onto_a_projects_hosts(tmp_path, text):
    [guard] = openings(edited(tmp_path, text, ", node_class: general", ""))
    assert "flavor small would newly reach h4" in guard.message
    assert not openings(edited(tmp_path, text, "node_class: general", "node_class: []"))
    assert not openings(edited(tmp_path, text, "node_class: general", "node_class: [general, payroll]"))


def test_a_host_that_is_disabled_for_now_is_guarded_too(tmp_path):
    cloud = cloud_of(tmp_path, ISOLATED)
    away = replace(cloud, nodes=tuple(replace(node, enabled=node.host == "h1") for node in cloud.nodes))
    assert openings(edited(tmp_path, ISOLATED, ", node_class: general", "", cloud=away))
    assert openings(edited(tmp_path, ISOLATED, "node_class: general}", "node_class: gpu}", cloud=away))


RAW = """
cloud: {scheduler: {enabled_filters: [ComputeFilter, AggregateMultiTenancyIsolation]}}
aggregates:
  licensed: {hosts: [h1], traits: [CUSTOM_LICENSED]}
  theirs: {hosts: [h2], metadata: {filter_tenant_id: hr}}
flavors:
  windows: {vcpus: 1, ram: 512, extra_specs: {"trait:CUSTOM_LICENSED": required}}
  linux: {vcpus: 1, ram: 512, extra_specs: {"trait:CUSTOM_LICENSED": forbidden}}
"""
FORBIDS = ', extra_specs: {"trait:CUSTOM_LICENSED": forbidden}'


def test_hosts_that_are_reserved_by_hand_are_guarded_too(tmp_path):
    assert openings(edited(tmp_path, RAW, FORBIDS, ""))
    assert not openings(edited(tmp_path, RAW, FORBIDS, ", node_class: []"))
    assert openings(edited(tmp_path, RAW, ", metadata: {filter_tenant_id: hr}", ""))
    assert not openings(edited(tmp_path, RAW, "{filter_tenant_id: hr}", "{}"))
    assert openings(edited(tmp_path, RAW, "hosts: [h2]", "hosts: []"))


def test_a_trait_that_only_some_flavors_forbid_reserves_nothing(tmp_path):
    assert not openings(edited(tmp_path, RAW + "  any: {vcpus: 1, ram: 512}\n", FORBIDS, ""))


def test_a_project_that_is_no_longer_confined_does_not_get_onto_an_exclusive_class(tmp_path):
    text = ISOLATED.replace(PREFILTER, PREFILTER + "    limit_tenants_to_placement_aggregate: true\n")
    text = text.replace("[hr]", "[hr, web]")
    assert not openings(edited(tmp_path, text, "[hr, web]", "[hr]"))
    [guard] = openings(edited(tmp_path, text.replace(", projects: [ml]", ""), "[hr, web]", "[hr]"))
    assert "no longer confined" in guard.message


def test_a_plan_says_what_still_takes_a_project_to_a_reserved_class(tmp_path):
    text = ISOLATED.replace("[ml]", "[ml, web]") + "  twin: {vcpus: 2, ram: 512, node_class: gpu, projects: [web]}\n"
    [change] = edited(tmp_path, text, "[ml, web]", "[ml]").changes
    assert change.notes == ("web can still land on the class gpu with twin",)


def test_a_renamed_flavor_that_stays_behind_is_named_until_unmanaged_names_it(tmp_path):
    plan = edited(tmp_path, ISOLATED, "card:", "renamed:")
    assert plan.outside_flavors == {"gpu": ("card",)}
    assert "card (granted to ml)" in plan.notes[-1]
    assert not edited(tmp_path, ISOLATED, "card:", "renamed:", prune=True).outside_flavors
    assert not edited(
        tmp_path, ISOLATED, "card:", "renamed:", "\nflavors:", "\nunmanaged: {flavors: [card]}\nflavors:"
    ).outside_flavors


@pytest.mark.parametrize("lost", [["fpga"], ["fpga", "gpu"]])
def test_a_lost_class_that_flavors_exclude_by_a_list(tmp_path, lost):
    lines = {
        name: f"  {name}: {{hosts: [{host}], exclusive: true}}\n" for name, host in (("gpu", "h2"), ("fpga", "h3"))
    }
    start = (
        MATCHED[: MATCHED.index("node_classes")] + "flavors:\n" + PLAIN + "node_classes:\n  general: {hosts: [h1]}\n"
    )
    edits = [text for name in lost for text in (lines[name], "")]
    assert len(openings(edited(tmp_path, start + "".join(lines.values()), *edits))) == len(lost)


def test_exclusive_is_missed_when_isolate_false_goes_with_it(tmp_path):
    both = EXCLUSIVE + "    isolate: false\n"
    text = ISOLATED.replace(EXCLUSIVE, both)
    assert openings(edited(tmp_path, text, both, ""))
    assert openings(edited(tmp_path, text.replace(PLAIN, "").replace("[h1]", "[h1, h2]"), both, ""))


def test_a_lost_declaration_of_the_tenant_prefilter_lets_no_project_loose(tmp_path):
    line = "    limit_tenants_to_placement_aggregate: true\n"
    text = ISOLATED.replace(PREFILTER, PREFILTER + line).replace("cloud:", "cloud:\n  release: bobcat")
    text = text.replace("[hr]", "[hr, web]").replace(", projects: [ml]", "")
    [guard] = openings(edited(tmp_path, text, line, ""))
    assert "no longer confined" in guard.message


def test_a_host_that_loses_one_of_two_isolating_traits_is_opened(tmp_path):
    text = (
        ISOLATED + 'aggregates: {a: {hosts: [h1], metadata: {"trait:CUSTOM_A": required, "trait:CUSTOM_B": required}}}'
    )
    [guard] = openings(edited(tmp_path, text, '"trait:CUSTOM_A": required, ', ""))
    assert guard.fix == "put back the line that is missing"


def test_a_flavor_for_admins_does_not_make_hosts_look_open(tmp_path):
    assert openings(edited(tmp_path, RAW + "  admins: {vcpus: 1, ram: 512, public: false}\n", FORBIDS, ""))


def test_no_suggested_fix_opens_more_hosts_than_the_change_does(tmp_path):
    [guard] = openings(edited(tmp_path, RAW.replace("[h2]", "[h2, h3]"), "[h2, h3]", "[h2]"))
    assert guard.fix == "put back the line that is missing"


def test_a_forgotten_grant_is_caught_while_the_class_gets_other_hosts(tmp_path):
    new = PLAIN + "  new: {vcpus: 1, ram: 512, node_class: gpu}\n"
    [guard] = openings(edited(tmp_path, ISOLATED, PLAIN, new, "[h1]", "[h2]", "[h2, h3]", "[h1]", "[h4]", "[h3, h4]"))
    assert "flavor new would be public" in guard.message
