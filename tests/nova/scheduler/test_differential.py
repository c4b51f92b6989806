"""The model beside the lab's real scheduler, on random clouds, settings and requests.

FLAVORCTL_CASES is the number of requests, and FLAVORCTL_SEED the seed of the first cloud.

Each cloud has 9 to 12 compute services, is read with flavorctl's own reader, and takes 100 requests under 10 random
configurations. Both sides must name the same hosts and nodes and refuse the same requests. Only hosts on which
Placement may miscount can be undecided. Most requests must be accepted by some hosts but not by all, or the comparison
would prove little.
"""

import itertools
import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_cloud
from flavorctl.cloud.servers import read_server_groups, read_servers
from flavorctl.model import Flavor
from flavorctl.nova.releases import NUMA_SEARCH_PER_CANDIDATE
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.affinity import GROUP_FILTERS
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.comparing import answers, create_hosts, disagreement, may_be_miscounted
from tests.builders.random_boots import random_boot
from tests.builders.random_clouds import (
    LabSetup,
    add_cells,
    nova_conf,
    random_config,
    random_lab_setup,
    with_hidden_hardware,
)

SETTINGS_PER_CLOUD, BOOTS_PER_SETTINGS = 10, 10
CASES, FIRST_SEED = int(os.environ.get("FLAVORCTL_CASES", "500")), int(os.environ.get("FLAVORCTL_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED - (-CASES // (SETTINGS_PER_CLOUD * BOOTS_PER_SETTINGS)))


@dataclass
class Comparison:
    """What came of putting some requests to both the model and Nova."""

    disagreements: list = field(default_factory=list)
    cases: Counter = field(default_factory=Counter)
    stages: Counter = field(default_factory=Counter)
    reasons: Counter = field(default_factory=Counter)
    miscounted: int = 0


@pytest.fixture(scope="module")
def finished():
    return {}


@pytest.fixture
def comparison_of(lab, finished):
    """Return a function that compares the requests of one seed. Whichever test asks for a seed first runs it."""

    def result(seed):
        if seed not in finished:
            finished[seed] = compare(lab, seed)
        return finished[seed]

    return result


def build(lab, rng, world):
    """Set the world up in the lab, and read it back as flavorctl would."""
    node_names = create_hosts(lab, world)
    # With no prefilter and no filter but the groups', nothing keeps the two servers from their hosts.
    groups_only = {"enabled_filters": list(GROUP_FILTERS.values())}
    lab.configure(scheduler={"enable_isolated_aggregate_filtering": False}, filter_scheduler=groups_only)
    lab.create_flavor("seed", vcpus=1, ram=1, disk=1)
    world.groups = [lab.create_server_group(policy) for policy in ("affinity", "anti-affinity", "soft-affinity")]
    for host, group in zip(("big0", "big1"), world.groups, strict=False):
        server = lab.boot("seed", host=host, hints={"group": group})
        assert server["status"] == "ACTIVE"
        world.servers.append(server["id"])
    drop_from_placement_aggregates(lab, rng.choice([host for host in node_names if host != "metal"]), rng)
    for host in world.disabled:
        lab.update_service(host, status="disabled")
    for host in world.down:
        lab.update_service(host, forced_down=True)
    session = connect()
    cloud = replace(read_cloud(session), servers=read_servers(session), server_groups=read_server_groups(session))
    return with_hidden_hardware(cloud, world, node_names, lab.release.nova)


def drop_from_placement_aggregates(lab, host, rng):
    """Leave a host out of some of its Placement aggregates, as a failed add_host does."""
    path = f"/resource_providers/{lab.provider(host)}/aggregates"
    body = lab.placement("GET", path)
    names = {aggregate["uuid"]: name for name, aggregate in lab.aggregates().items()}
    kept = [uuid for uuid in sorted(body["aggregates"], key=names.get) if rng.random() < 0.5]
    lab.placement("PUT", path, body | {"aggregates": kept})


def record(result, cloud, explanation, answer):
    # "All" leaves out the hosts that take no request whatever, or nearly every case would count as "some".
    able = {node.host for node in cloud.nodes if node.enabled and node.up and node.host != "metal"}
    share = "refused" if answer.refused else "none" if not answer else "all" if able <= set(answer) else "some"
    result.cases[share] += 1
    result.stages.update(stage.name for stage in explanation.stages if stage.rejections)
    result.reasons.update({rejection.kind for rejection in explanation.rejections})


def compare(lab, seed):
    rng = random.Random(seed)
    world = random_lab_setup(rng)
    cloud = build(lab, rng, world)
    result = Comparison()
    for _ in range(SETTINGS_PER_CLOUD):
        config = random_config(rng, world, lab.release.nova)
        lab.configure(**nova_conf(config))
        scheduler = Scheduler(cloud, config)
        boots = [random_boot(rng, world, config) for _ in range(BOOTS_PER_SETTINGS)]
        for boot, answer in zip(boots, answers(lab, boots), strict=True):
            trace = scheduler.explain(boot)
            record(result, cloud, trace, answer)
            result.miscounted += may_be_miscounted(trace.outcome)
            if found := disagreement(config, boot, trace, answer):
                result.disagreements.append(found)
    return result


@pytest.mark.lab
@pytest.mark.parametrize("seed", SEEDS)
def test_the_model_names_the_hosts_that_nova_accepts(comparison_of, seed):
    disagreements = comparison_of(seed).disagreements
    assert not disagreements, "\n\n".join(disagreements)


def test_the_model_follows_novas_search_for_unequal_guest_cells(lab):
    """Too rare among the random requests: the answer can turn on how many candidates Placement gives a host."""
    rng = random.Random(1)
    world = LabSetup(
        [{"name": f"h{index}", "traits": [], "children": [{"VGPU": 1}] * 3} for index in range(8)], [], [], []
    )
    for shape in world.shapes:
        add_cells(rng, shape)
    node_names = lab.reset(hosts=world.shapes)
    lab.configure(filter_scheduler={"enabled_filters": ["NUMATopologyFilter"]})
    cloud = with_hidden_hardware(read_cloud(connect()), world, node_names, lab.release.nova)
    scheduler = Scheduler(
        cloud, SchedulerConfig(declared=True, nova=lab.release.nova, enabled_filters=("NUMATopologyFilter",))
    )
    variants = [{"resources:PCPU": "6"}, {"hw:cpu_policy": "dedicated"}, {}, {"resources:VGPU": "1"}]
    boots = []
    for variant, (first, second) in itertools.product(variants, [("0", "1-5"), ("0-4", "5"), ("0-1", "2-5")]):
        layout = {"hw:numa_cpus.0": first, "hw:numa_cpus.1": second, "hw:numa_mem.0": "512", "hw:numa_mem.1": "1536"}
        boots.append(BootRequest(Flavor("f", 6, 2048, 1, extra_specs={"hw:numa_nodes": "2"} | layout | variant)))
    theirs = answers(lab, boots)
    assert [sorted(scheduler.place(boot).hosts) for boot in boots] == theirs
    # Three devices give three candidates, which change an answer in the releases that search once for each.
    assert (theirs[6:9] != theirs[9:12]) == NUMA_SEARCH_PER_CANDIDATE.is_in(lab.release.nova)


@pytest.mark.lab
@pytest.mark.skipif(CASES < 500, reason="fewer than 500 cases do not bring up every reason")
def test_most_cases_tell_hosts_apart(comparison_of, capsys):
    results = [comparison_of(seed) for seed in SEEDS]
    cases = sum((result.cases for result in results), Counter())
    stages = sum((result.stages for result in results), Counter())
    reasons = sum((result.reasons for result in results), Counter())
    miscounted = sum(result.miscounted for result in results)
    with capsys.disabled():
        print(f"\n{cases.total()} cases, by the hosts that Nova accepts: {dict(cases.most_common())}")
        print(f"cases in which a stage removed hosts: {dict(stages.most_common())}")
        print(f"cases in which a reason came up: {dict(reasons.most_common())}")
        print(f"cases in which Placement may miscount, so that a host is undecided: {miscounted}")
    assert miscounted <= cases.total() / 200
    assert cases["some"] > cases.total() / 2
    assert reasons.keys() >= {
        *("tenant", "zone", "disabled", "isolated", "missing-class", "missing-trait", "forbidden-trait", "amount"),
        *("groups", "down", "missing-metadata", "metadata", "capability", "flavor-name", "image", "numa", "pci"),
        *("pci-type", "hint"),
    }
