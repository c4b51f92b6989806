import pytest

from flavorctl.model import UNKNOWN_DRIVER_TRAITS, UNKNOWN_RESOURCES, UNKNOWN_TRAITS, Node
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.nodes import AGG, SPECS_FILTER, aggregate, cloud, flavor, node, provider, scheduler, verdict

BLANK = frozenset({UNKNOWN_RESOURCES, UNKNOWN_TRAITS})
HOSTS = cloud(
    [
        Node("blank", provider("blank", ["CUSTOM_OWNED"]), unknown=BLANK),
        node("declared", unknown=frozenset({UNKNOWN_DRIVER_TRAITS})),
        node("diskless", resources={"DISK_GB": 0}, unknown=frozenset({"DISK_GB"})),
    ],
    owned_traits=frozenset({"CUSTOM_OWNED", "CUSTOM_OTHER"}),
)


@pytest.mark.parametrize(
    ("specs", "sizes", "hosts"),
    [
        ({}, {}, "blank? declared diskless?"),
        ({}, {"disk": 0}, "blank? declared diskless"),
        ({}, {"vcpus": 99}, "blank?"),
        ({"trait:CUSTOM_OWNED": "required"}, {}, "blank?"),
        ({"trait:CUSTOM_OWNED": "forbidden"}, {}, "declared diskless?"),
        ({"trait:CUSTOM_OTHER": "required", "resources:VGPU": "1"}, {}, ""),
        ({"trait:HW_NIC_SRIOV": "required"}, {}, "blank?"),
        ({"trait:HW_CPU_X86_AVX2": "required"}, {}, "blank? declared?"),
        ({"os:secure_boot": "required"}, {}, "blank? declared?"),
        ({"trait:COMPUTE_NODE": "forbidden"}, {"disk": 0}, "blank? declared? diskless"),
        ({"resources1:VGPU": "1", "trait1:CUSTOM_OWNED": "forbidden"}, {}, "blank?"),
        ({"hw:numa_nodes": "1"}, {"disk": 0}, "blank? declared? diskless?"),
        ({"pci_passthrough:alias": "gpu:1"}, {"disk": 0}, "blank? declared? diskless?"),
        ({"accel:device_profile": "fpga"}, {}, "blank? declared?"),
    ],
)
def test_a_host_is_undecided_only_where_the_unknown_matters(specs, sizes, hosts):
    model = scheduler(HOSTS, "NUMATopologyFilter", "PciPassthroughFilter")
    assert verdict(model.reach(flavor(specs, **sizes))) == hosts


def test_without_a_declared_scheduler_an_optional_stage_leaves_its_hosts_undecided():
    isolated = aggregate("x", "isolated", {"trait:CUSTOM_X": "required"})
    tenant = aggregate("t", "tenant", {"filter_tenant_id": "p"})
    nodes = [node("isolated"), node("tenant"), node("plain"), node("down", up=False)]
    model = Scheduler(cloud(nodes, isolated, tenant, aggregate("p", "plain", {"pool": "a"})), SchedulerConfig())
    outcome = model.place(BootRequest(flavor()))
    assert verdict(outcome) == "isolated? plain tenant?"
    assert outcome.undecided["isolated"].startswith("isolate_aggregates would reject it")
    assert outcome.undecided["tenant"].startswith("AggregateMultiTenancyIsolation would reject it")
    explanation = Scheduler(model.cloud, model.config, any_project=True).explain(
        BootRequest(flavor({AGG + "pool": "a"}))
    )
    stage = explanation.stages[-1]
    assert (stage.name, stage.optional, stage.rejections[0].hosts) == (SPECS_FILTER, True, {"isolated", "tenant"})
    assert stage.hosts == {"isolated", "tenant", "plain"}
    assert [why.kind for why in explanation.rejections] == ["down"]


@pytest.mark.parametrize("name", ["SiteFilter", "MetricsFilter"])
def test_a_filter_that_is_not_modelled_is_told_apart_from_other_unknowns(name):
    hosts = cloud([node("a"), node("down", up=False), HOSTS.nodes[0]])
    outcome = scheduler(hosts, name).reach(flavor())
    assert verdict(outcome) == "a? blank?"
    assert outcome.without_unknown_filters.hosts == {"a"}
    declared_harmless = scheduler(hosts, name, filters_that_pass_all_hosts=(name,)).reach(flavor())
    assert verdict(declared_harmless) == "a blank?"
    assert outcome.without_unknown_filters == declared_harmless


def test_a_modelled_filter_runs_even_if_it_is_said_to_pass_all_hosts():
    model = scheduler(cloud([node("a"), node("down", up=False)]), filters_that_pass_all_hosts=("ComputeFilter",))
    assert verdict(model.reach(flavor())) == "a"
