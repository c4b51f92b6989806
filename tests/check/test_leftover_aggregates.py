import pytest

from tests.builders.checked_clouds import SIZES, CheckedCloud, sections
from tests.builders.clouds_to_adopt import WEB, aggregate, node

FOR_WEB = {"filter_tenant_id": WEB}


@pytest.mark.parametrize("host", ["gen-03", "new-01"])
@pytest.mark.parametrize(
    ("promise", "words"),
    [("exclusive: true", "flavors that require CUSTOM_NODE_CLASS_BIG"), ("projects: [web]", "the project web")],
)
def test_a_reverted_class_is_one_error(tmp_path, host, promise, words):
    added = sections(classes=f"big: {{hosts: [{host}], {promise}}}", flavors=f"b1: {{{SIZES}, node_class: big}}")
    site = CheckedCloud(tmp_path, added.replace("01-03", "01-02") if host == "gen-03" else added, nodes=[node(host)])
    site.assert_quiet()
    site.apply(sections())
    found = site.only("error", "leftover-aggregate", 1)
    assert found["message"] == f"the aggregate big is not in the catalog, and closes {host}: it admits only {words}"
    assert "--prune --only=big --only=b1`" in found["suggestion"]


def test_a_leftover_that_closes_a_whole_class_stands_for_its_flavors_without_hosts(tmp_path):
    site = CheckedCloud(tmp_path)
    site.put(aggregate("old", ["gpu-01", "gpu-02"], {"trait:CUSTOM_NODE_CLASS_OLD": "required"}))
    site.only("error", "leftover-aggregate", 1)


@pytest.mark.parametrize(
    "part", ["unmanaged: {aggregates: [old]}", "policy: {ignore: [{rule: leftover-aggregate, key: old}]}"]
)
def test_an_aggregate_can_be_meant_to_stay(tmp_path, part):
    site = CheckedCloud(tmp_path, sections(), part)
    site.put(aggregate("old", ["gen-03"], FOR_WEB))
    site.assert_quiet()


@pytest.mark.parametrize(
    "harmless",
    [
        aggregate("old", ["gen-03"], {"node_class": "old"}),
        aggregate("old", [], FOR_WEB),
        aggregate("gpu-before-its-renaming", ["gpu-01"], {"trait:CUSTOM_NODE_CLASS_GPU": "required"}),
    ],
)
def test_an_aggregate_that_closes_nothing_is_not_reported(tmp_path, harmless):
    site = CheckedCloud(tmp_path)
    site.put(harmless)
    site.assert_quiet()


def test_tenant_keys_close_nothing_while_their_filter_is_off(tmp_path):
    site = CheckedCloud(tmp_path, scheduler="cloud: {scheduler: {}}")
    site.put(aggregate("old", ["gen-03"], FOR_WEB))
    site.assert_quiet()
    site.scheduler = ""
    site.write(sections())
    assert "cloud.scheduler does not say" in site.only("warning", "leftover-aggregate", 0)["message"]


def test_a_catalog_of_flavors_alone_leaves_aggregates_to_others(tmp_path):
    site = CheckedCloud(tmp_path, f"flavors: {{m1: {{{SIZES}}}}}")
    site.put(aggregate("old", ["gen-03"], FOR_WEB))
    site.assert_quiet()


def test_the_suggested_command_only_plans_and_names_that_aggregate_alone(tmp_path):
    site = CheckedCloud(tmp_path)
    site.put(aggregate("a*; b", ["gen-03"], FOR_WEB))
    suggestion = site.only("error", "leftover-aggregate", 1)["suggestion"]
    assert f"`flavorctl plan {site.path} --prune '--only=a[*]; b'`" in suggestion
    site.write(sections(), f"unmanaged: {{aggregates: [{suggestion.split('add ')[1].split(' to unmanaged')[0]}]}}")
    site.assert_quiet()
