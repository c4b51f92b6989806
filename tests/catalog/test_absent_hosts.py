"""Hosts that are out for repair, on clouds in memory."""

from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.plan.build import build_plan
from tests.builders.lint_cases import found, kinds, no_errors, only, underlined
from tests.builders.plans import after_apply, bare_cloud, cloud_of
from tests.driver import catalog_of, flavorctl, write_catalog

WITHOUT_H3 = bare_cloud(("h1", "h2"))


def checked(folder, cloud, text):
    (folder / "cloud.json").write_text(dump_snapshot(cloud))
    run = flavorctl(
        "plan", write_catalog(folder, text), "--snapshot", folder / "cloud.json", "--format", "json", status=None
    )
    return [each["rule"] for each in run.json["findings"] if each["severity"] == "error"]


@pytest.mark.parametrize("members", ['hosts: ["h[1-2]"],', 'select: {name: ["h*", "!h3"]},', ""])
def test_an_absent_host_must_be_among_the_hosts(tmp_path, members):
    error = only(found(tmp_path, f"aggregates: {{a: {{{members} absent: [h3]}}}}"), "error", "invalid-field")
    assert underlined(error) == "h3"


def test_an_override_that_gives_other_hosts_need_not_repeat_absent(tmp_path):
    shared = "aggregates: {a: {hosts: [h3], absent: [h3]}}"
    no_errors(found(tmp_path, shared, "overrides: {aggregates: {a: {hosts: [h1]}}}"))
    only(found(tmp_path, shared, "overrides: {aggregates: {a: {hosts: [h1], absent: [h3]}}}"), "error", "invalid-field")


def test_only_the_absent_hosts_of_a_range_may_be_missing(tmp_path):
    findings = found(tmp_path, 'aggregates: {a: {hosts: ["h[1-5]"], absent: ["h[3-4]"]}}', cloud=WITHOUT_H3)
    error = only(findings, "error", "unknown-host")
    assert error.message.endswith("service h5") and "`absent`" in error.suggestion
    assert ("note", "absent-host") in kinds(findings)


@pytest.mark.parametrize(("count", "errors"), [(3, []), (2, ["selector-count"]), (4, ["selector-count"])])
def test_an_absent_host_counts_for_a_selector(tmp_path, count, errors):
    text = f'aggregates: {{a: {{select: {{name: "h*", count: {count}}}, absent: [h3]}}}}'
    assert checked(tmp_path, WITHOUT_H3, text) == checked(tmp_path, bare_cloud(("h1", "h2", "h3")), text) == errors


@pytest.mark.parametrize("members", ["hosts: [h1, h2, h3]", 'select: {name: "h*", count: 3}'])
def test_a_member_without_a_service_stays(tmp_path, members):
    cloud = replace(cloud_of(tmp_path, "aggregates: {a: {hosts: [h1, h2, h3]}}"), nodes=WITHOUT_H3.nodes)
    catalog = on_cloud(cloud, catalog_of(tmp_path, f"aggregates: {{a: {{{members}, absent: [h3]}}}}"))
    assert all(change.before.hosts == change.after.hosts for change in build_plan(catalog, cloud)[0].changes)


@pytest.mark.parametrize("hosts", ["h3", "h2, h3"])
def test_a_flavor_that_only_the_absent_host_may_take_blocks_nothing(tmp_path, hosts):
    text = f"node_classes: {{big: {{hosts: [{hosts}], absent: [h3]}}}}\n"
    text += "flavors: {f: {node_class: big, vcpus: 1, ram: 100GiB}}"
    assert checked(tmp_path, WITHOUT_H3, text) == []
    assert checked(tmp_path, bare_cloud(), text) == ["no-host"]


def test_import_into_keeps_the_absent_host(tmp_path):
    cloud = after_apply(catalog_of(tmp_path, "aggregates: {a: {hosts: [h1, h2]}}"), WITHOUT_H3)
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
    path = write_catalog(tmp_path, "aggregates: {a: {hosts: [h1, h3], absent: [h3]}}")
    flavorctl("import", "--into", path, "--snapshot", tmp_path / "cloud.json", "--aggregate", "a")
    assert set(load_catalog(path).aggregates["a"].hosts) == {"h1", "h2", "h3"}


@pytest.mark.parametrize(
    ("members", "enabled", "warns"), [("h1", True, True), ("h1", False, False), ("h1, h3", True, False)]
)
def test_a_host_that_is_back_in_service_outside_its_aggregate_gets_a_warning(tmp_path, members, enabled, warns):
    cloud = cloud_of(tmp_path, f"aggregates: {{a: {{hosts: [{members}]}}}}")
    cloud = replace(cloud, nodes=tuple(replace(node, enabled=enabled) for node in cloud.nodes))
    findings = found(tmp_path, "aggregates: {a: {hosts: [h1, h3], absent: [h3]}}", cloud=cloud)
    assert (("warning", "absent-host") in kinds(findings)) == warns
