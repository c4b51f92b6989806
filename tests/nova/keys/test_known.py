import pytest

from flavorctl.nova.keys.known import RENAMED, all_keys, find_keys, lookup, validation
from flavorctl.nova.releases import DEFAULT_RELEASE


def test_each_key_is_listed_once_and_described():
    assert len({(key.scope, key.name) for key in all_keys()}) == len(all_keys())
    for key in all_keys():
        assert key.description.endswith(".") and str(key.value), key.name
        assert key.replacement is None or not lookup(key.replacement).dead, key.name


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("hw:cpu_policy", ["hw:cpu_policy"]),
        ("hw:numa_mem.3", ["hw:numa_mem.{n}"]),
        ("hw:numa_mem", ["hw:numa_mem.{n}"]),
        ("resources1:VGPU", ["resources{group}:{class}"]),
        ("trait", ["trait{group}:{trait}", "trait:{trait}"]),
        ("hw_rng:", ["hw_rng:allowed", "hw_rng:rate_bytes", "hw_rng:rate_period"]),
        ("hw_rng:rate_*", ["hw_rng:rate_bytes", "hw_rng:rate_period"]),
        ("skyline", [":architecture", ":category"]),
        ("filter_tenant_id", ["filter_tenant_id{suffix}"]),
        ("hw:nothing", []),
    ],
)
def test_find_keys(text, found):
    assert [key.name for key in find_keys(text)] == found


def test_only_keys_that_are_still_read_are_renamed_in_stages():
    assert RENAMED == {"hide_hypervisor_id": "hw:hide_hypervisor_id"}


def test_what_the_api_does_with_a_key():
    keys = ("hw:pmu", "hw:maxphysaddr_mode", "scs:cpu-type")
    assert [validation(lookup(key), DEFAULT_RELEASE) for key in keys] == ["checked", "refused", "unchecked"]
