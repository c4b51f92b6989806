import pytest

from flavorctl.lint.filters import check_filter, check_option, check_weigher
from flavorctl.nova.releases import DEFAULT_RELEASE, RELEASES, find_release
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS


def test_the_default_filters_are_in_every_release():
    assert not any(check_filter(name, release) for name in DEFAULT_FILTERS for release in RELEASES)


@pytest.mark.parametrize(
    ("name", "release", "rule", "fix"),
    [
        ("AggregateCoreFilter", "yoga", "unavailable-filter", "allocation ratios"),
        ("AvailabilityZoneFilter", "2023.1", "deprecated-filter", "Placement"),
        ("AvailabilityZoneFilter", "2023.2", "unavailable-filter", "Placement"),
        ("NumaTopologyFilter", "2026.2", "unknown-filter", "NUMATopologyFilter"),
        ("AggregateInstanceExtraSpecFilter", "2026.2", "unknown-filter", "AggregateInstanceExtraSpecsFilter"),
        ("AggregateMultiTenancyIsolationFilter", "2026.2", "unknown-filter", "AggregateMultiTenancyIsolation?"),
        ("nova.scheduler.filters.compute_filter.ComputeFilter", "2026.2", "unknown-filter", "ComputeFilter"),
        ("ComputeFilter,JsonFilter", "2026.2", "unknown-filter", "list"),
        ("RAMWeigher", "2026.2", "unknown-filter", "weight_classes"),
    ],
)
def test_a_filter_that_will_not_load_or_will_go(name, release, rule, fix):
    (problem,) = check_filter(name, find_release(release))
    assert problem.rule.id == rule
    assert fix in problem.suggestion


@pytest.mark.parametrize("name", ["ShardFilter", "RackFilter", "CostFilter", "AggregateGpuFilter"])
def test_a_sites_own_filter_is_a_note(name):
    assert [problem.rule.id for problem in check_filter(name, DEFAULT_RELEASE)] == ["site-filter"]


def test_a_filter_of_another_project_that_the_model_knows_has_no_finding():
    assert check_filter("BlazarFilter", DEFAULT_RELEASE) == []


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        ("nova.scheduler.weights.all_weighers", []),
        ("nova.scheduler.weights.ram.RAMWeigher", []),
        ("site.weights.PowerWeigher", []),
        ("RAMWeigher", ["unknown-filter"]),
        ("PowerWeigher", ["unknown-filter"]),
        ("nova.scheduler.weights.RAMWeigher", ["unknown-filter"]),
        ("nova.scheduler.weights.ram.RamWeigher", ["unknown-filter"]),
        ("nova.scheduler.weights.num_instances.NumInstancesWeigher", ["unavailable-filter"]),
    ],
)
def test_weighers_in_yoga(path, rules):
    assert [problem.rule.id for problem in check_weigher(path, find_release("yoga"))] == rules


@pytest.mark.parametrize(
    ("name", "release", "rules"),
    [
        ("pci_in_placement", "zed", ["unavailable-option"]),
        ("pci_in_placement", "2023.1", []),
        ("query_placement_for_availability_zone", "yoga", ["deprecated-option"]),
        ("query_placement_for_availability_zone", "2023.2", ["unavailable-option"]),
        ("image_props_weight_multiplier", "2024.2", ["unavailable-option"]),
        ("ram_weight_multiplier", "yoga", []),
    ],
)
def test_options(name, release, rules):
    assert [problem.rule.id for problem in check_option(name, find_release(release))] == rules
