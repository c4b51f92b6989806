import pytest

from flavorctl.nova.settings.scheduler import ALL_FILTERS, ESSENTIAL_FILTERS
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, ESSENTIAL_WEIGHERS, WEIGHERS_BY_NAME
from tests.builders.lint_cases import found, kinds

ESSENTIAL = ", ".join(ESSENTIAL_FILTERS)
SOFT = ", ".join(weigher.path for weigher in ESSENTIAL_WEIGHERS)
RAM = WEIGHERS_BY_NAME["RAMWeigher"].path


def lint_options(folder, options, *parts):
    return found(folder, f"cloud: {{scheduler: {{{options}}}}}", *parts)


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ("enabled_filters: [AggregateInstanceExtraSpecsFilter]", ESSENTIAL_FILTERS),
        ("enabled_filters: []", ESSENTIAL_FILTERS),
        ("enabled_filters: 'ComputeFilter, ServerGroupAffinityFilter'", ["ServerGroupAntiAffinityFilter"]),
        (f"weight_classes: [{RAM}]", [weigher.name for weigher in ESSENTIAL_WEIGHERS]),
        ("weight_classes: [site.weights.all_weighers]", [weigher.name for weigher in ESSENTIAL_WEIGHERS]),
        (f"enabled_filters: [{ESSENTIAL}], weight_classes: [{SOFT}]", []),
        (f"weight_classes: [{ALL_WEIGHERS}, site.weights.PowerWeigher]", []),
        ("", []),
    ],
)
def test_a_list_that_replaces_novas_default(tmp_path, options, lost):
    findings = lint_options(tmp_path, options)
    assert kinds(findings) == [("warning", "lost-default")] * len(lost)
    assert {one.key for one in findings} == set(lost)


def test_a_misspelt_default_has_one_finding(tmp_path):
    findings = lint_options(tmp_path, f"enabled_filters: [{ESSENTIAL.replace('Compute', 'Comptue')}]")
    assert kinds(findings) == [("error", "unknown-filter")]


@pytest.mark.parametrize(
    ("paths", "severities"),
    [
        ("site.filters.RackFilter", ["error"]),
        (f"'{ALL_FILTERS},site.filters.RackFilter'", ["error"]),
        (f"{ALL_FILTERS}, RackFilter", ["error"]),
        ("site.filters.all_filters", ["warning"]),
        (f"{ALL_FILTERS}, site.filters.RackFilter", []),
        (", ".join(f"site.filters.{name}" for name in (*ESSENTIAL_FILTERS, "RackFilter")), []),
    ],
)
def test_available_filters_must_supply_the_enabled_ones(tmp_path, paths, severities):
    options = f"enabled_filters: [{ESSENTIAL}, RackFilter], filters_that_pass_all_hosts: [RackFilter]"
    findings = lint_options(tmp_path, f"{options}, available_filters: [{paths}]")
    assert kinds(findings) == [(severity, "unloaded-filter") for severity in severities]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("RackFilter, MetricsFilter", []),
        ("RackFilter, ComputeFilter", [("error", "not-a-site-filter")]),
        ("RakcFilter", [("note", "site-filter"), ("warning", "not-a-site-filter")]),
    ],
)
def test_only_an_enabled_filter_that_is_not_modelled_can_be_said_to_pass_all_hosts(tmp_path, names, expected):
    options = f"enabled_filters: [{ESSENTIAL}, RackFilter, MetricsFilter], filters_that_pass_all_hosts: [{names}]"
    findings = lint_options(tmp_path, options)
    assert kinds(findings) == expected
    assert all("filters_that_pass_all_hosts" in one.suggestion for one in findings if one.rule == "site-filter")


@pytest.mark.parametrize(
    ("weighers", "multiplier", "is_off"),
    [
        (SOFT, "-1.0", True),
        (SOFT, "10", True),
        (SOFT, "0.0", False),
        (f"{SOFT}, {RAM}", "-1.0", False),
        (f"{SOFT}, site.weights.chosen", "-1.0", False),
        (ALL_WEIGHERS, "-1.0", False),
    ],
)
def test_a_multiplier_needs_its_weigher(tmp_path, weighers, multiplier, is_off):
    setting = f"ram_weight_multiplier: {multiplier}"
    aggregate = f"aggregates: {{a: {{metadata: {{{setting}}}}}}}"
    findings = lint_options(tmp_path, f"weight_classes: [{weighers}], {setting}", aggregate)
    assert kinds(findings) == [("warning", "weigher-off")] * 2 * is_off
    assert all(RAM in one.suggestion for one in findings)


@pytest.mark.parametrize(
    ("alias", "rules"),
    [
        ("required", []),
        ("{}", []),
        ("{numa_policy: socket, device_type: none}", []),
        ("type-PF", ["invalid-field"]),
        ("{device_type: PF}", ["invalid-field"]),
        ("{vendor_id: 1a2b}", ["unknown-field"]),
        ("[legacy]", ["invalid-field"]),
    ],
)
def test_the_forms_of_a_pci_alias(tmp_path, alias, rules):
    assert [one.rule for one in lint_options(tmp_path, f"pci_aliases: {{a: {alias}}}")] == rules
