import pytest

from flavorctl.model import Server, ServerGroup
from flavorctl.nova.operators import matches
from flavorctl.nova.releases import find_release
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.filters.known import FILTERS
from tests.builders.nodes import (
    AGG,
    SPECS_FILTER,
    aggregate,
    cloud,
    first_empty_stage,
    flavor,
    node,
    scheduler,
    verdict,
)

GPUS = cloud("gpu plain", aggregate("gpus", "gpu", {"gpu": "true", "class": "gpu"}))


@pytest.mark.parametrize(
    ("found", "wanted", "result"),
    [
        ("6", "= 5", True),
        ("6", ">=5", False),
        ("6", "> 5", False),
        ("5.0", "== 5 junk", True),
        ("b", "<or> a b", False),
        ("b", "<or> a <or> b", True),
        ("abc", "<all-in> a c", True),
        ("a", "s==", False),
        ("a", "a ", False),
        ("old", ">= 1", None),
        ("a", "<or>", None),
    ],
)
def test_an_operator_compares_as_novas_does(found, wanted, result):
    assert matches(found, wanted) is result


def reasons(specs):
    explanation = scheduler(GPUS, SPECS_FILTER).explain(BootRequest(flavor(specs)))
    assert first_empty_stage(explanation).name == SPECS_FILTER
    return {min(why.hosts): why for why in explanation.rejections}


@pytest.mark.parametrize("value", ["True", "true "])
def test_case_or_a_blank_is_named_as_the_cause(value):
    why = reasons({AGG + "gpu": value})["gpu"]
    assert (why.kind, why.key, why.wanted, why.found, why.aggregate) == (
        "metadata",
        AGG + "gpu",
        value,
        ("true",),
        "gpus",
    )
    assert "differs only in case or blanks" in why.message
    assert reasons({AGG + "GPU": "true"})["gpu"].found == ("gpu",)


def test_a_missing_key_fails_even_a_negative_match():
    assert {host: why.kind for host, why in reasons({AGG + "class": "s!= gpu"}).items()} == {
        "gpu": "metadata",
        "plain": "missing-metadata",
    }


def test_a_key_without_a_namespace_is_blamed_on_the_hosts_that_the_flavor_targets():
    why = reasons({"group_policy": "none", AGG + "gpu": "true"})["gpu"]
    assert (why.kind, why.key) == ("missing-metadata", "group_policy")


def test_the_aggregate_filter_attracts_but_does_not_repel_and_is_off_by_default():
    assert verdict(scheduler(GPUS, SPECS_FILTER).reach(flavor())) == "gpu plain"
    assert verdict(scheduler(GPUS, SPECS_FILTER).reach(flavor({AGG + "gpu": "true"}))) == "gpu"
    assert verdict(scheduler(GPUS).reach(flavor({AGG + "gpu": "true"}))) == "gpu plain"


def test_one_host_on_which_a_filter_raises_fails_the_request_unless_it_is_gone_by_then():
    nodes = [node("new"), node("old", ["CUSTOM_OLD"])]
    hosts = cloud(nodes, aggregate("a", "new", {"gen": "5", "pool": "a"}), aggregate("b", "old", {"gen": "first"}))
    model, numeric = scheduler(hosts, SPECS_FILTER), {AGG + "gen": ">= 4"}
    explanation = model.explain(BootRequest(flavor(numeric)))
    assert "'first' raises" in explanation.outcome.refused
    assert [(why.kind, why.hosts) for why in explanation.rejections] == [("raises", {"old"})]
    assert verdict(model.reach(flavor(numeric | {"trait:CUSTOM_OLD": "forbidden"}))) == "new"
    # The filter may read either key first.
    assert verdict(model.reach(flavor(numeric | {AGG + "pool": "a"}))) == "new?"


def test_a_filter_may_raise_for_one_project_only():
    metadata = {"gen": "first", "filter_tenant_id": "p"}
    hosts = cloud("new old", aggregate("a", "new", {"gen": "5"}), aggregate("b", "old", metadata))
    model, numeric = scheduler(hosts, "AggregateMultiTenancyIsolation", SPECS_FILTER), flavor({AGG + "gen": ">= 4"})
    assert model.place(BootRequest(numeric, "p")).refused
    assert verdict(model.reach(numeric)) == "new"
    assert model.explain(BootRequest(numeric)).stages[-1].hosts == {"new"}


def test_capabilities():
    arm = {
        "hypervisor_type": "QEMU",
        "cpu_info": {"arch": "aarch64", "features": ("aes",), "maxphysaddr": {"bits": 40}},
    }
    metal = {"hypervisor_type": "ironic", "cpu_arch": "aarch64"}
    model = scheduler(cloud([node("arm", capabilities=arm), node("metal", capabilities=metal), node("x")]))
    for specs, hosts in [
        ({"capabilities:cpu_info:arch": "aarch64"}, "arm x?"),
        ({"capabilities:cpu_info:features": "<in> ['aes']"}, "arm x?"),
        ({"capabilities:cpu_arch": "aarch64"}, "metal x?"),
        ({"capabilities:boot_mode": "uefi"}, "metal? x?"),
        ({"capabilities:vcpus_total": ">= 17"}, ""),
        ({"hw:maxphysaddr_bits": "41"}, "x?"),
        ({"hypervisor_type": "ironic"}, "metal x?"),
        ({"cpu_arch": "x86_64"}, "arm x"),
        ({"group_policy": "none"}, "arm metal x"),
    ]:
        assert verdict(model.reach(flavor(specs))) == hosts, specs


def test_flavor_names_split_requests_only_where_an_aggregate_lists_them():
    model = scheduler(cloud("a b", aggregate("x", "a", {"instance_type": "m1, m2"})), "AggregateTypeAffinityFilter")
    assert [verdict(model.reach(flavor(name=name))) for name in ("m2", "m3", "m1")] == ["a b", "b", "a b"]


def test_images():
    kvm = {"hypervisor_type": "QEMU", "cpu_info": {"arch": "x86_64"}}
    listed = {"supported_instances": [["aarch64", "kvm", "hvm"]]}
    hosts = cloud(
        [node("x86", capabilities=kvm), node("arm", capabilities=listed)],
        aggregate("w", "arm", {"os_distro": "windows"}),
    )
    model = scheduler(hosts, "AggregateImagePropertiesIsolation")
    for image, expected in [
        ({"architecture": "amd64"}, "x86"),
        ({"hw_architecture": "aarch64"}, "arm x86?"),
        ({"os_distro": "debian"}, "x86"),
    ]:
        assert verdict(model.place(BootRequest(flavor(), image_properties=image))) == expected
    model = scheduler(hosts, "IsolatedHostsFilter", isolated_hosts=("arm",), isolated_images=("1",))
    assert [verdict(model.place(BootRequest(flavor(), image_properties={"id": one}))) for one in "12"] == ["arm", "x86"]


def test_hints():
    servers = tuple(Server(f"s{index}", "s", "p", flavor(), host) for index, host in enumerate("aab"))
    groups = (
        ServerGroup("near", "near", "affinity", ("s2",)),
        ServerGroup("apart", "apart", "anti-affinity", ("s0", "s1", "s2"), max_server_per_host=2),
    )
    nodes = [
        node("a", capabilities={"host_ip": "192.0.2.1"}),
        node("b", capabilities={"host_ip": "192.0.2.200"}),
        node("c"),
    ]
    filters = ("SameHostFilter", "DifferentHostFilter", "SimpleCIDRAffinityFilter", "JsonFilter")
    read, unread = (
        scheduler(cloud(nodes, servers=servers, server_groups=groups), *filters),
        scheduler(cloud(nodes), *filters),
    )
    for hints, hosts in [
        ({"same_host": ["s0", "s2"]}, "a b"),
        ({"different_host": ["s0"]}, "b c"),
        ({"group": ["near"]}, "b"),
        ({"group": ["apart"]}, "b c"),
        ({"query": ['["=", 1, 1]']}, "a? b? c?"),
    ]:
        assert verdict(read.place(BootRequest(flavor(), hints=hints))) == hosts
        assert verdict(unread.place(BootRequest(flavor(), hints=hints))) == "a? b? c?"
    assert (
        verdict(read.place(BootRequest(flavor(), hints={"build_near_host_ip": ["192.0.2.9"], "cidr": ["/25"]})))
        == "a c?"
    )
    assert read.place(BootRequest(flavor(), hints={"group": ["gone"]})).refused == "there is no server group gone"


def test_every_filter_of_novas_but_metrics_passes_a_plain_flavor():
    undecided = {known.name for known in FILTERS if verdict(scheduler(cloud("a"), known.name).reach(flavor())) != "a"}
    assert undecided == {"MetricsFilter"}
    assert "SiteFilter" in scheduler(cloud("a"), "SiteFilter").reach(flavor()).undecided["a"]


@pytest.mark.parametrize(
    ("wanted", "release", "expected"),
    [
        ("<10", "2025.1", "a"),
        ("<10", "2024.2", "refused"),
        ("<10.0", "2024.2", "a"),
        (">=8.2.2.0", "yoga", "refused"),
        ("8.2.2", "2026.2", "refused"),
        (">8.0rc1", "2026.2", "a? b?"),
    ],
)
def test_the_release_decides_which_hypervisor_versions_can_be_read(wanted, release, expected):
    hosts = [node(name, capabilities={"hypervisor_version": v}) for name, v in (("a", 8002002), ("b", 10000000))]
    image = {"hw_vm_mode": "hvm", "img_hv_requested_version": wanted}
    outcome = scheduler(cloud(hosts), nova=find_release(release).nova).place(
        BootRequest(flavor(), image_properties=image)
    )
    assert ("refused" if outcome.refused else verdict(outcome)) == expected


def test_ironics_version_of_one_part_fails_a_request_before_2025_1():
    hosts = cloud([node("a", capabilities={"hypervisor_version": 1})])
    boot = BootRequest(flavor(), image_properties={"hw_vm_mode": "hvm", "img_hv_requested_version": "<2.0"})
    before, after = (scheduler(hosts, nova=find_release(name).nova).explain(boot) for name in ("2024.2", "2025.1"))
    assert [why.kind for why in before.rejections] == ["raises"]
    assert verdict(after.outcome) == "a"
