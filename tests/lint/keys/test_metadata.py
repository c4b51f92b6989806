import pytest

from flavorctl.lint.keys.metadata import check_metadata
from flavorctl.nova.keys.known import CustomKey
from flavorctl.nova.releases import find_release


def check(metadata, release="2026.2", custom=()):
    return check_metadata(metadata, find_release(release), custom)


def test_site_keys_and_valid_settings_pass():
    site = ("rack", "hw:node_class", "node_class", "fs_type", "instance_tier", "tenant_id", "pinned", "filter_team")
    settings = {
        "trait:CUSTOM_GPU": "required",
        "filter_tenant_id": "a, b",
        "filter_tenant_id_web": "c",
        "group_policy": "none,isolate",
        "ram_weight_multiplier": "-1.5",
        "max_instances_per_host": "10",
        "os_distro": "windows",
        "blazar:owner": "a",
    }
    assert check(dict.fromkeys(site, "x") | settings) == []


@pytest.mark.parametrize(
    ("key", "value", "rule", "replacement"),
    [
        ("aggregate_instance_extra_specs:gpu", "true", "metadata-prefix", "gpu"),
        ("cpu_allocation_ratio", "4", "dead-metadata", None),
        ("hw:cpu_policy", "dedicated", "dead-metadata", None),
        ("trait:CUSTOM_X", "forbidden", "dead-metadata", None),
        ("trait:CUSTOM_X", "Required", "invalid-value", "required"),
        ("trait:custom_x", "required", "unknown-trait", "trait:CUSTOM_X"),
        ("traits:CUSTOM_X", "required", "misspelt-key", "trait:CUSTOM_X"),
        ("filter_tenant_id", "", "invalid-value", None),
        ("filter_tenant_id", "a b", "invalid-value", None),
        ("filter-tenant-id2", "a", "misspelt-key", "filter_tenant_id2"),
        ("filter_project_id", "a", "misspelt-key", None),
        ("filter_tennant_id_web", "a", "misspelt-key", None),
        ("availabilty_zone", "a", "misspelt-key", None),
        ("availability_zone", "a:b", "invalid-name", None),
        ("instance_types", "a", "misspelt-key", None),
        ("instance_type", "", "invalid-value", None),
        ("ram_weight_multipler", "1", "misspelt-key", None),
        ("ram_weight_multiplier", "high", "invalid-value", None),
        ("max_instances_per_host", "1,2", "invalid-value", None),
        ("group_policy", "none,Isolate", "invalid-value", None),
        ("a/b", "1", "key-syntax", None),
    ],
)
def test_faulty_metadata(key, value, rule, replacement):
    assert [(found.rule.id, found.key, found.replacement) for found in check({key: value})] == [
        (rule, key, replacement)
    ]


def test_keys_collide():
    assert [problem.rule.id for problem in check({"pool": "a", "Pool": "b"})] == ["key-collision"]


def test_suffixed_tenant_keys_need_the_plain_list_before_dalmatian():
    suffixed = {"filter_tenant_id_1": "a", "filter_tenant_id_2": "b"}
    assert [problem.key for problem in check(suffixed, "2024.1")] == list(suffixed)
    assert [problem.key for problem in check({**suffixed, "filter_tenant_id": "a"}, "2024.1")] == ["filter_tenant_id_2"]
    assert check({**suffixed, "filter_tenant_id": "a,b"}, "2024.1") == []
    assert check(suffixed, "2024.2") == []


def test_a_multiplier_before_its_weigher_is_a_warning():
    (problem,) = check({"num_instances_weight_multiplier": "1"}, "zed")
    assert (problem.rule.id, problem.severity) == ("unavailable-key", "warning")


def test_declared_keys_silence_a_near_miss_and_have_their_values_checked():
    custom = (CustomKey("gpu_weight_multiplier"), CustomKey("site:tier", values=("gold", "silver")))
    assert check({"gpu_weight_multiplier": "1", "site:tier": "gold, silver"}, custom=custom) == []
    (problem,) = check({"site:tier": "gold,Silver"}, custom=custom)
    assert (problem.rule.id, problem.replacement) == ("invalid-value", None)
