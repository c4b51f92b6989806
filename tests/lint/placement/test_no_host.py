from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.lint.run import lint
from flavorctl.nova.scheduler.engine import Scheduler
from tests.builders.lint_cases import (
    AGG,
    FILTER,
    HARDWARE,
    classes,
    cloud_of,
    flavors,
    found,
    kinds,
    no_errors,
    only,
    scheduler,
    spec,
    specs,
    underlined,
)
from tests.driver import REFERENCE, flavorctl, write_catalog

GPU_AGGREGATE = "aggregates: {gpus: {hosts: [gpu-01], metadata: {gpu: true}}, rest: {hosts: [gen-01]}}"
TWO_GROUPS = {"resources1:VGPU": 1, "resources2:VGPU": 1}
GENERAL = f"node_classes: {{general: {{hosts: [gen-01], {HARDWARE}}}}}"
CARDS = """
node_classes:
  gpu: {hosts: [gpu-01], hardware: {vcpus: 16, ram: 64GiB, disk: 500, devices: [{resources: {VGPU: 4}, count: 2}]}}
"""


def test_the_reference_catalog_is_clean():
    [found] = lint(load_catalog(REFERENCE))
    assert (found.severity, found.rule) == ("note", "assertion-not-checked")


def test_a_catalog_that_uses_every_section_has_no_error(tmp_path):
    catalog = """
    cloud:
      scheduler:
        enabled_filters: [ComputeFilter, AggregateInstanceExtraSpecsFilter, AggregateMultiTenancyIsolation]
        enable_isolated_aggregate_filtering: true
    node_classes:
      general: {hosts: ["gen-[01-03]"], hardware: {vcpus: 64, ram: 256GiB, disk: 2000}}
      gpu:
        hosts: [gpu-01, gpu-02]
        exclusive: true
        access_lists: [ml]
        projects: [web]
        headroom: 10%
        hardware: {vcpus: 64, ram: 512GiB, disk: 4000, devices: [{resources: {CUSTOM_MIG_1G_5GB: 7}, count: 2}]}
    aggregates: {rack-a: {availability_zone: az1, hosts: [gen-01, gpu-01], metadata: {rack: a}}}
    access_lists: {ml: [ml-research, {name: analytics, domain: Default}]}
    profiles: {rng: {extra_specs: {"hw_rng:allowed": true}}}
    flavors:
      m1.small: {node_class: general, vcpus: 1, ram: 2GiB, disk: 20, profiles: [rng]}
      g1.mig2:
        {node_class: gpu, vcpus: 8, ram: 32768, disk: 80, access_lists: [ml], projects: [web], profiles: [rng],
         extra_specs: {group_policy: none, "resources1:CUSTOM_MIG_1G_5GB": 1, "resources2:CUSTOM_MIG_1G_5GB": 1}}
    quotas: [{project: ml-research, cores: 256, ram: 1TiB, instances: 20}]
    unmanaged: {flavors: ["amphora*"], aggregates: ["tenant_filter_*"], extra_specs: ["audit:*"], metadata: [ticket]}
    policy: {require_node_class: true, required_specs: ["hw_rng:allowed"]}
    """
    no_errors(found(tmp_path, catalog))


@pytest.mark.parametrize(
    ("size", "text", "fix"),
    [
        ("ram: 64GiB", "64GiB", "lower ram to 65024 MiB"),
        ("vcpus: 17", "17", "lower vcpus to 16"),
        ("disk: 20, ephemeral: 600", "20", "lower ephemeral to 480 GiB"),
    ],
)
def test_a_flavor_larger_than_its_hosts_is_told_what_fits(tmp_path, size, text, fix):
    error = only(found(tmp_path, GENERAL, flavors(big=f"node_class: general, {size}")), "error", "no-host")
    assert (underlined(error), error.subject) == (text, ("flavor", "big"))
    assert error.suggestion.startswith(fix)


def test_a_fix_that_is_not_enough_says_what_is_left(tmp_path):
    error = only(found(tmp_path, GENERAL, flavors(f="node_class: general, vcpus: 99, ram: 1TiB")), "error", "no-host")
    assert "lower vcpus to 16" in error.suggestion
    assert "not enough" in error.suggestion
    assert "65024" in error.suggestion


@pytest.mark.parametrize("node_class", ["", "node_class: hv, "])
def test_a_near_resource_class_is_told_the_one_on_offer(tmp_path, node_class):
    hosts = (
        "node_classes: {hv: {hosts: [h1], hardware: {vcpus: 8, ram: 8GiB, disk: 99, resources: {CUSTOM_HV_M1024: 1}}}}"
    )
    findings = found(tmp_path, hosts, flavors(f=node_class + spec("resources:CUSTOM_HV_M1048", 1)))
    error = only(findings, "error", "no-host")
    assert (underlined(error), error.suggestion) == (
        "resources:CUSTOM_HV_M1048",
        "did you mean resources:CUSTOM_HV_M1024?",
    )


def test_a_value_in_another_case_says_so_and_can_be_fixed(tmp_path):
    findings = found(tmp_path, scheduler(FILTER), GPU_AGGREGATE, flavors(g=spec(AGG + "gpu", "True")))
    error = only(findings, "error", "no-host")
    assert (underlined(error), error.replacement) == ("True", "true")
    assert "case" in error.suggestion


def test_a_trailing_blank_gives_one_error(tmp_path):
    findings = found(tmp_path, scheduler(FILTER), GPU_AGGREGATE, flavors(g=spec(AGG + "gpu", "true ")))
    assert "blank" in only(findings, "error", "invalid-expression").message


def test_a_key_in_another_case_is_told_the_right_one(tmp_path):
    findings = found(tmp_path, scheduler(FILTER), GPU_AGGREGATE, flavors(g=spec(AGG + "GPU", "true")))
    assert only(findings, "error", "no-host").suggestion == f"did you mean {AGG}gpu?"


def test_a_prefix_on_metadata_gives_one_error(tmp_path):
    aggregates = f'aggregates: {{gpus: {{hosts: [gpu-01], metadata: {{"{AGG}gpu": true}}}}}}'
    targeting = flavors(g="node_class: general, " + spec(AGG + "gpu", "true"))
    only(found(tmp_path, scheduler(FILTER), GENERAL, aggregates, targeting), "error", "metadata-prefix")


def test_group_policy_under_the_filter_is_told_both_fixes(tmp_path):
    findings = found(tmp_path, scheduler(FILTER), CARDS, flavors(g=specs(group_policy="none", **TWO_GROUPS)))
    error = only(findings, "error", "no-host")
    assert underlined(error) == "group_policy"
    assert FILTER in error.message
    assert "group_policy=none,isolate" in error.suggestion
    assert f"turn {FILTER} off" in error.suggestion


def test_a_node_class_fixes_group_policy(tmp_path):
    grouped = flavors(g="node_class: gpu, " + specs(group_policy="isolate", **TWO_GROUPS))
    assert found(tmp_path, scheduler(FILTER), CARDS, grouped) == []


def test_group_policy_is_a_warning_where_the_scheduler_is_not_declared(tmp_path):
    findings = no_errors(found(tmp_path, CARDS, flavors(g=specs(group_policy="none", **TWO_GROUPS))))
    assert any(one.rule == "no-host" and "does not declare the scheduler" in one.message for one in findings)


@pytest.mark.parametrize("hosts", ["", CARDS])
def test_two_groups_need_a_policy_whatever_the_hosts(tmp_path, hosts):
    error = only(found(tmp_path, hosts, flavors(g=specs(**TWO_GROUPS))), "error", "no-group-policy")
    assert underlined(error) == "resources2:VGPU"


def test_a_bare_label_under_the_filter_is_told_a_namespace(tmp_path):
    labelled = flavors(m="node_class: general, " + specs(accounting="x"))
    error = only(found(tmp_path, scheduler(FILTER), GENERAL, labelled), "error", "no-host")
    assert underlined(error) == "accounting"
    assert "site:accounting" in error.suggestion
    no_errors(found(tmp_path, scheduler(), GENERAL, labelled))


def test_a_missing_key_fails_a_negative_match(tmp_path):
    aggregates = "aggregates: {gpus: {hosts: [gpu-01], metadata: {class: gpu}}, rest: {hosts: [gen-01]}}"
    findings = found(tmp_path, scheduler(FILTER), aggregates, flavors(m=spec(AGG + "class", "s!= gpu")))
    assert "s!= also rejects hosts that lack the key" in only(findings, "error", "no-host").suggestion


def test_isolation_is_blamed_where_it_hides_the_only_suitable_hosts(tmp_path):
    hosts = CARDS.replace("hosts: [gpu-01],", "hosts: [gpu-01], exclusive: true,")
    parts = (scheduler(enable_isolated_aggregate_filtering=True), f"{hosts}  general: {{hosts: [gen-01], {HARDWARE}}}")
    findings = found(tmp_path, *parts, flavors(g=spec("resources:VGPU", 1)), cloud=cloud_of(tmp_path, *parts))
    assert (
        "gpu is exclusive, and adds trait:CUSTOM_NODE_CLASS_GPU: if the flavor belongs there"
        in only(findings, "error", "no-host").suggestion
    )


def test_flavors_alone_have_no_error_and_say_what_was_not_judged(tmp_path):
    alone = flavors(a=spec(AGG + "gpu", "true"), b=spec("resources:VGPU", 1), c="ram: 9TiB")
    note = only(no_errors(found(tmp_path, scheduler(FILTER), alone)), "note", "placement-unknown")
    assert "a, b: the catalog lists no host" in note.message
    assert found(tmp_path, flavors(c="ram: 9TiB")) == []


def test_a_classless_flavor_may_fit_unlisted_hosts_until_the_cloud_says_no(tmp_path):
    huge = flavors(m="node_class: general", huge="ram: 1TiB")
    only(no_errors(found(tmp_path, GENERAL, huge)), "warning", "no-host")
    only(found(tmp_path, GENERAL, huge, cloud=cloud_of(tmp_path, GENERAL)), "error", "no-host")


@pytest.mark.parametrize("away", [{"enabled": False}, {"up": False}])
def test_maintenance_is_no_fault(tmp_path, away):
    assert found(tmp_path, GENERAL, flavors(m="node_class: general"), cloud=cloud_of(tmp_path, GENERAL, **away)) == []


def test_a_full_cloud_is_no_fault(tmp_path):
    cloud = cloud_of(tmp_path, GENERAL)
    (node,) = cloud.nodes
    full = {name: replace(one, used=int(one.total * one.ratio)) for name, one in node.root.inventories.items()}
    cloud = replace(cloud, nodes=(replace(node, root=replace(node.root, inventories=full)),))
    assert found(tmp_path, GENERAL, flavors(m="node_class: general"), cloud=cloud) == []


def test_a_default_zone_does_not_hide_the_other_zones(tmp_path):
    zones = "aggregates: {a: {availability_zone: a, hosts: [gen-01]}, b: {availability_zone: b, hosts: [gpu-01]}}"
    both = flavors(m="node_class: general", g="node_class: gpu")
    findings = found(tmp_path, scheduler(default_schedule_zone="a"), classes(), zones, both)
    assert kinds(findings) == [("warning", "no-host-by-default")]


def test_members_that_are_someone_elses_job_may_be_missing(tmp_path):
    theirs = f"node_classes: {{new: {{{HARDWARE}}}}}\naggregates: {{ssd: {{metadata: {{ssd: true}}}}}}"
    parts = (scheduler(FILTER), theirs, flavors(a="node_class: new", b=spec(AGG + "ssd", "true")))
    assert kinds(found(tmp_path, *parts)) == [("note", "placement-unknown")]
    against_cloud = found(tmp_path, *parts, cloud=cloud_of(tmp_path, GENERAL))
    assert kinds(against_cloud) == [("note", "placement-unknown"), ("warning", "empty-class")]


def test_a_class_without_hosts_gives_one_error_for_all_its_flavors(tmp_path):
    findings = found(tmp_path, "node_classes: {old: {hosts: []}}", flavors(a="node_class: old", b="node_class: old"))
    assert "no host for a, b" in only(findings, "error", "empty-class").message


def test_an_unknown_host_gives_one_error(tmp_path):
    cloud = cloud_of(tmp_path, GENERAL)
    findings = found(tmp_path, GENERAL.replace("gen-01", "gen-1"), flavors(m="node_class: general"), cloud=cloud)
    only(findings, "error", "unknown-host")


@pytest.mark.parametrize(
    ("fields", "rules"),
    [
        ("ram: 9TiB, retired: true", []),
        ("ram: 9TiB, public: public", ["invalid-field"]),
        (spec("hw:cpu_thread_policy", "require"), ["needs-pinned-cpus"]),
        (spec("hw:mem_page_size", "1G"), ["invalid-value"]),
        ("ram: 9TiB, ignore: [no-host]", []),
    ],
)
def test_a_retired_or_faulty_flavor_gets_no_further_error(tmp_path, fields, rules):
    findings = found(tmp_path, GENERAL, flavors(m=f"node_class: general, {fields}"))
    assert [one.rule for one in findings if one.severity == "error"] == rules


def test_an_ignored_key_error_does_not_hide_an_unrelated_fault(tmp_path):
    fields = "node_class: general, ram: 9TiB, ignore: [unknown-key], " + spec("hw:nothing_like_it", "x")
    only(found(tmp_path, GENERAL, flavors(m=fields)), "error", "no-host")


def test_unknown_hardware_is_one_warning_for_the_class(tmp_path):
    two = flavors(a="node_class: general", b="node_class: general, ram: 9TiB")
    warning = only(found(tmp_path, "node_classes: {general: {hosts: [h1]}}", two), "warning", "placement-unknown")
    assert "a, b: it declares no hardware" in warning.message


def test_unknown_numa_cells_are_never_a_silent_pass(tmp_path):
    paged = flavors(m="node_class: general, " + spec("hw:mem_page_size", "large"))
    findings = found(tmp_path, scheduler("NUMATopologyFilter"), GENERAL, paged)
    assert "NUMA cells are not known" in only(findings, "warning", "placement-unknown").message


def test_a_guest_too_wide_for_one_cell_is_told_a_node_count_that_works(tmp_path):
    hosts = "node_classes: {nfv: {hosts: [h1], hardware: {dedicated_cpus: 16, ram: 64GiB, disk: 99, numa_cells: 2}}}"
    wide = flavors(m="node_class: nfv, vcpus: 12, " + spec("hw:cpu_policy", "dedicated"))
    findings = found(tmp_path, scheduler("NUMATopologyFilter"), hosts, wide)
    assert only(findings, "error", "no-host").suggestion == "set hw:numa_nodes to 2"


def test_valid_flavors_are_never_explained(tmp_path, monkeypatch):
    monkeypatch.delattr(Scheduler, "_explain")
    many = flavors(**{f"f{n}": f"node_class: general, ram: {512 + n}" for n in range(50)})
    assert found(tmp_path, GENERAL, many) == []


def test_a_flavor_that_targets_a_class_by_hand_has_no_unlisted_hosts(tmp_path):
    targeting = flavors(m="ram: 1TiB, " + spec(AGG + "node_class", "general"))
    only(found(tmp_path, scheduler(FILTER), GENERAL, targeting), "error", "no-host")


def test_metadata_may_come_from_an_unmanaged_aggregate(tmp_path):
    parts = (scheduler(FILTER), GENERAL, flavors(m="node_class: general, " + spec(AGG + "ssd", "true")))
    only(found(tmp_path, *parts), "error", "no-host")
    only(no_errors(found(tmp_path, *parts, "unmanaged: {aggregates: [disks-*]}")), "warning", "no-host")


def test_the_flag_that_lets_a_flavor_lose_its_hosts_is_not_overruled_by_lint(tmp_path):
    snapshot = tmp_path / "cloud.json"
    snapshot.write_text(dump_snapshot(cloud_of(tmp_path, GENERAL, flavors(m="node_class: general"))))
    emptied = write_catalog(tmp_path, GENERAL.replace("gen-01", ""), flavors(m="node_class: general"))
    assert "error [empty-class]" in flavorctl("plan", emptied, "--snapshot", snapshot, status=1).out
    assert "warning [empty-class]" in flavorctl("plan", emptied, "--snapshot", snapshot, "--allow-no-host").out


@pytest.mark.parametrize("pinning", ["traits", "aggregate"])
def test_a_key_that_an_exclusive_class_adds_is_not_the_users_to_change(tmp_path, pinning):
    hosts = CARDS.replace("hosts: [gpu-01],", f"hosts: [gpu-01], exclusive: true, pinning: {pinning},")
    parts = (scheduler(FILTER), hosts)
    findings = found(tmp_path, *parts, flavors(g=spec("resources:VGPU", 1)), cloud=cloud_of(tmp_path, *parts))
    error = only(findings, "error", "no-host")
    assert underlined(error) == "g"
    assert error.suggestion.startswith("node class gpu is exclusive")
    assert error.suggestion in flavorctl("explain", tmp_path, "g").out
