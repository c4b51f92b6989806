"""Hosts in no class or zone, and members of a class that take no server."""

import re
from dataclasses import replace

import pytest

from tests.builders.checked_clouds import SIZES, CheckedCloud, sections
from tests.builders.clouds_to_adopt import aggregate, machine, node

ZONE = 'aggregates: {az1: {availability_zone: az1, hosts: ["gen-[01-03]", "gpu-[01-02]"]}}'
SPARE = [node("spare-01"), node("spare-02")]


def test_hosts_in_no_class_are_one_warning_and_the_suggested_entry_silences_one(tmp_path):
    site = CheckedCloud(tmp_path, nodes=SPARE)
    found = site.only("warning", "host-in-no-class", 0)
    assert found["message"] == "no node class has spare-[01-02], and no flavor of the catalog can land there"
    site.run("--strict", status=1)
    site.write(sections(), f"policy: {{ignore: [{re.search('{.*}', found['suggestion'])[0]}]}}")
    assert site.only("warning", "host-in-no-class", 0)["message"].startswith("no node class has spare-02,")


@pytest.mark.parametrize(
    ("part", "objects"),
    [
        ("policy: {ignore: [host-in-no-class]}", ()),
        ('aggregates: {spare: {hosts: ["spare-[01-02]"], ignore: [host-in-no-class]}}', ()),
        ("unmanaged: {aggregates: [octavia]}", [aggregate("octavia", ["spare-01", "spare-02"])]),
        ("", [aggregate("freepool", ["spare-01", "spare-02"])]),
    ],
)
def test_a_host_can_be_meant_to_have_no_class(tmp_path, part, objects):
    site = CheckedCloud(tmp_path, sections(), part, nodes=SPARE)
    site.put(*objects)
    site.assert_quiet()


@pytest.mark.parametrize("name", ["rack", "Neutron segment id 1"])
def test_an_aggregate_that_cuts_across_classes_excuses_no_host(tmp_path, name):
    site = CheckedCloud(tmp_path, sections(), "unmanaged: {aggregates: [rack]}", nodes=SPARE)
    site.put(aggregate(name, ["gen-01", "spare-01", "spare-02"]))
    site.only("warning", "host-in-no-class", 0)


def test_an_entry_that_hides_nothing_any_more_is_reported_by_check_alone(tmp_path):
    site = CheckedCloud(tmp_path, sections(), "policy: {ignore: [host-in-no-class, member-out-of-service]}")
    assert "host-in-no-class" in site.only("warning", "unused-ignore", 0)["message"]
    assert "no findings" in site.run(command="lint").out


def test_no_host_needs_a_class_in_a_catalog_without_any(tmp_path):
    CheckedCloud(tmp_path, f"flavors: {{m1: {{{SIZES}}}}}").assert_quiet()


def test_a_host_that_apply_would_add_is_only_drift(tmp_path):
    site = CheckedCloud(tmp_path, sections(), ZONE, nodes=SPARE[:1])
    site.write(*(part.replace('"gen-[01-03]"', '"gen-[01-03]", spare-01') for part in (sections(), ZONE)))
    assert site.findings(3) == []


def test_bare_metal_is_judged_apart_from_hypervisors(tmp_path):
    machines = [machine("ironic", "n1", "CUSTOM_GOLD"), machine("ironic", "n2", "CUSTOM_SILVER")]
    site = CheckedCloud(tmp_path, sections(), ZONE, nodes=machines)
    site.assert_quiet()
    site.apply(sections(classes="gold: {resource_class: GOLD}", flavors=f"b1: {{{SIZES}, node_class: gold}}"), ZONE)
    found = site.only("warning", "host-in-no-class", 0)
    assert found["message"] == "no node class has the CUSTOM_SILVER machines of ironic: n2"


def test_a_host_needs_a_zone_where_others_have_one(tmp_path):
    zone = ZONE.replace("gen-[01-03]", "gen-[01-02]")
    site = CheckedCloud(tmp_path, sections(), zone)
    found = site.only("warning", "host-in-no-zone", 0)
    assert found["message"] == "no aggregate gives gen-03 a zone, so Nova uses the zone nova; other hosts are in az1"
    site.write(sections(general="ignore: [{rule: host-in-no-zone, key: gen-03}]"), zone)
    site.assert_quiet()


def test_a_host_without_a_class_is_not_reported_again_where_classes_give_the_zones(tmp_path):
    zone = "availability_zone: az1"
    CheckedCloud(tmp_path, sections(zone, zone), nodes=SPARE).only("warning", "host-in-no-class", 0)


def test_each_reason_for_which_no_flavor_reaches_a_member_is_given(tmp_path):
    site = CheckedCloud(tmp_path, nodes=[node("gen-02", ram=1024), node("gen-03", disk=5)])
    ram, disk = site.findings(1)
    assert {ram["rule"], disk["rule"]} == {"unreachable-member"} and "gen-[01-03]" in ram["source"]
    assert "no flavor can land on gen-02. For m1, Placement removes gen-02" in ram["message"]
    assert "RAM is too much" in ram["message"] and "disk" in disk["message"]
    site.write(sections(general="ignore: [unreachable-member]"))
    site.assert_quiet()


@pytest.mark.parametrize("hosts", [["gpu-01"], ["gpu-01", "gpu-02"]])
def test_members_that_lost_their_trait_are_one_error_that_apply_repairs(tmp_path, hosts):
    site = CheckedCloud(tmp_path)
    site.edit_hosts(*hosts, traits=frozenset())
    found = site.only("error", "unreachable-member", 1)
    assert "CUSTOM_NODE_CLASS_GPU" in found["message"] and found["suggestion"].startswith("apply the catalog")


def test_a_class_that_lint_finds_useless_is_not_reported_again(tmp_path):
    CheckedCloud(tmp_path, nodes=[node("gpu-01", disk=5), node("gpu-02", disk=5)]).only("error", "no-host", 1)


def test_a_member_that_is_isolated_for_some_images_is_in_use(tmp_path):
    site = CheckedCloud(tmp_path, sections(), "unmanaged: {aggregates: [windows]}")
    site.put(aggregate("windows", ["gen-03"], {"trait:CUSTOM_WINDOWS": "required"}))
    site.cloud = replace(site.cloud, traits=site.cloud.traits | {"CUSTOM_WINDOWS"})
    assert "CUSTOM_WINDOWS" in site.only("error", "unreachable-member", 1)["message"]
    site.edit_hosts("gen-03", traits=frozenset({"CUSTOM_NODE_CLASS_GENERAL", "CUSTOM_WINDOWS"}))
    site.assert_quiet()


@pytest.mark.parametrize(
    ("hosts", "state", "severity", "words"),
    [
        (["gpu-01"], {"enabled": False}, "note", "gpu-01 is disabled"),
        (["gpu-01"], {"up": False}, "warning", "gpu-01 is down, and not disabled"),
        (["gpu-01", "gpu-02"], {"enabled": False}, "warning", "no host left in service"),
    ],
)
def test_a_host_that_is_out_of_service_is_no_error(tmp_path, hosts, state, severity, words):
    site = CheckedCloud(tmp_path)
    site.edit_hosts(*hosts, **state)
    assert words in site.only(severity, "member-out-of-service", 0)["message"]
    site.write(sections(gpu='absent: ["gpu-[01-02]"]'))
    assert "member-out-of-service" not in site.run().out
