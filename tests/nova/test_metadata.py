from flavorctl.nova.metadata import admitted_projects, confined_projects, listed_projects, required_traits, values_of

TENANTS = {"filter_tenant_id": "a, b", "filter_tenant_id_c": "c", "rack": "d"}.items()


def test_the_tenant_filter_reads_lists_and_reads_suffixed_keys_only_from_dalmatian():
    assert admitted_projects(TENANTS, 29) == {"a", "b"}
    assert admitted_projects(TENANTS, 30) == listed_projects(TENANTS) == {"a", "b", "c"}


def test_a_host_with_no_tenant_key_admits_everyone_and_one_with_an_empty_key_nobody():
    assert admitted_projects([("filter_tenant_id_c", "c")], 29) is None
    assert admitted_projects([("filter_tenant_id", "")], 29) == set()


def test_the_tenant_prefilter_reads_no_list():
    assert confined_projects(TENANTS) == {"c"}


def test_the_values_of_a_key_come_from_every_aggregate_and_are_trimmed():
    assert values_of([("rack", "a, b"), ("row", "c"), ("rack", "d")], "rack") == ["a", "b", "d"]


def test_only_required_traits_with_no_group_suffix_isolate():
    assert required_traits({"trait:A": "required", "trait:B": "forbidden", "trait1:C": "required"}.items()) == {"A"}
