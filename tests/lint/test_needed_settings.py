import pytest

from tests.builders.lint_cases import (
    AGG,
    FILTER,
    TENANTS,
    classes,
    flavors,
    found,
    kinds,
    no_errors,
    only,
    scheduler,
    spec,
    underlined,
)

BOTH = flavors(m="node_class: general", g="node_class: gpu")
ALIAS = "pci_passthrough:alias"


def of_rule(findings, rule):
    return [one for one in findings if one.rule == rule]


def test_an_aggregate_key_does_nothing_with_the_filter_off(tmp_path):
    parts = ("aggregates: {gpus: {hosts: [gpu-01], metadata: {gpu: true}}}", flavors(g=spec(AGG + "gpu", "true")))
    error = only(found(tmp_path, scheduler(), *parts), "error", "filter-off")
    assert underlined(error) == AGG + "gpu"
    assert f"{FILTER} is off" in error.message
    assert "does not say" in only(no_errors(found(tmp_path, *parts)), "warning", "filter-unknown").message
    assert not of_rule(found(tmp_path, scheduler(FILTER), *parts), "filter-off")


def test_a_filter_that_is_off_is_one_finding_for_a_class_of_many_flavors(tmp_path):
    many = flavors(g="node_class: gpu", **{f"m{n}": "node_class: general" for n in range(30)})
    findings = found(tmp_path, scheduler(), classes("pinning: aggregate", "pinning: aggregate, exclusive: true"), many)
    assert [(one.rule, one.subject, underlined(one)) for one in findings] == [
        ("filter-off", ("aggregate", "general"), "aggregate"),
        ("filter-off", ("aggregate", "gpu"), "aggregate"),
    ]


def test_a_class_that_a_trait_targets_too_only_warns(tmp_path):
    assert kinds(found(tmp_path, scheduler(), classes("pinning: both"), BOTH)) == [("warning", "filter-off")]


def test_traits_need_no_filter(tmp_path):
    assert found(tmp_path, classes(gpu="exclusive: true"), BOTH) == []


def test_a_misspelt_filter_gives_one_error(tmp_path):
    findings = found(tmp_path, scheduler("AggregateInstanceExtraSpecFilter"), classes("pinning: aggregate"), BOTH)
    only(findings, "error", "unknown-filter")


@pytest.mark.parametrize("options", [{}, {"limit_tenants_to_placement_aggregate": True}])
def test_only_the_filter_keeps_other_projects_out(tmp_path, options):
    reserved = classes(gpu="projects: [ml]")
    error = only(found(tmp_path, scheduler(**options), reserved, BOTH), "error", "filter-off")
    assert (TENANTS in error.message, underlined(error)) == (True, "projects")
    no_errors(found(tmp_path, scheduler(TENANTS, **options), reserved, BOTH))


@pytest.mark.parametrize(
    ("metadata", "severity", "setting"),
    [
        ('"trait:CUSTOM_X": required', "error", "enable_isolated_aggregate_filtering"),
        ("filter_tenant_id: abc", "error", TENANTS),
        ("instance_type: m", "error", "AggregateTypeAffinityFilter"),
        ("max_instances_per_host: 5", "warning", "AggregateNumInstancesFilter"),
        ("os_distro: windows", "warning", "AggregateImagePropertiesIsolation"),
    ],
)
def test_metadata_needs_its_filter(tmp_path, metadata, severity, setting):
    findings = found(tmp_path, scheduler(), f"aggregates: {{a: {{hosts: [h1], metadata: {{{metadata}}}}}}}")
    assert setting in only(findings, severity, "filter-off").message


def test_metadata_that_flavors_match_needs_no_other_filter(tmp_path):
    aggregates = "aggregates: {a: {hosts: [h1], metadata: {instance_type: big}}}"
    no_errors(found(tmp_path, scheduler(FILTER), aggregates, flavors(m=spec(AGG + "instance_type", "big"))))


@pytest.mark.parametrize(
    ("key", "value", "severity", "setting"),
    [
        ("hw:cpu_policy", "dedicated", "warning", "NUMATopologyFilter"),
        ("resources:PCPU", 2, "warning", "NUMATopologyFilter"),
        ("resources1:PCPU", 2, "warning", "NUMATopologyFilter"),
        ("hw:numa_nodes", 2, "warning", "NUMATopologyFilter"),
        ("hw:mem_page_size", "2MB", "warning", "NUMATopologyFilter"),
        (ALIAS, "a100:1", "warning", "PciPassthroughFilter"),
        ("capabilities:cpu_info:arch", "aarch64", "error", "ComputeCapabilitiesFilter"),
    ],
)
def test_hardware_specs_need_their_filter(tmp_path, key, value, severity, setting):
    flavor = flavors(m=spec(key, value))
    (one,) = of_rule(found(tmp_path, scheduler(), flavor), "filter-off")
    assert (one.severity, underlined(one), setting in one.message) == (severity, key, True)
    assert not of_rule(found(tmp_path, scheduler(setting), flavor), "filter-off")


def test_a_shared_cpu_policy_needs_no_filter(tmp_path):
    assert found(tmp_path, scheduler(), flavors(m=spec("hw:cpu_policy", "shared"))) == []


def test_a_pci_alias_must_be_declared(tmp_path):
    flavor = flavors(g=spec(ALIAS, "a10o:1"))
    findings = found(tmp_path, scheduler("PciPassthroughFilter", pci_aliases="[a100]"), flavor)
    assert only(findings, "error", "unknown-pci-alias").suggestion == "did you mean a100?"
    only(no_errors(found(tmp_path, scheduler("PciPassthroughFilter"), flavor)), "warning", "unknown-pci-alias")
