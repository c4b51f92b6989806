"""The simulator beside the lab's real Nova, on busy hosts: the hosts and the winner, for boots and each kind of move.

FLAVORCTL_CASES is the number of questions, and FLAVORCTL_SEED the seed of the first cloud. On each cloud, Nova also
carries out a move of each kind, which shows that the lab's answers are what the conductor really does.

Each cloud has 6 unlike hosts and up to 18 servers, and takes 100 questions under 4 configurations. The simulator must
name Nova's nodes, and its winner must be among Nova's best. Two real moves to a host that it rules out must fail.
"""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.model import Aggregate, Flavor
from flavorctl.nova.settings.weighers import ALL_WEIGHERS, WEIGHERS
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.busy_clouds import FILTERS, LAB_MOVES, ZONES, busy_lab, random_busy_boot
from tests.builders.comparing import question
from tests.builders.random_clouds import nova_conf, some

SETTINGS_PER_CLOUD, QUESTIONS_PER_SETTINGS = 4, 25
CASES, FIRST_SEED = int(os.environ.get("FLAVORCTL_CASES", "100")), int(os.environ.get("FLAVORCTL_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED - (-CASES // (SETTINGS_PER_CLOUD * QUESTIONS_PER_SETTINGS)))
KINDS = ["boot", "live", "cold", "resize", "evacuate"]
# Without these, a host that the scheduler accepts may never start the server, and only a real boot shows that.
ALWAYS_ON = ("ComputeFilter", "NUMATopologyFilter", "PciPassthroughFilter")
MULTIPLIERS = ["ram", "cpu", "disk", "pci", "num_instances", "hypervisor_version"]
SPECS = [
    {"resources:VGPU": "2"},
    {"resources1:VGPU": "1", "resources2:VGPU": "1", "group_policy": "isolate"},
    {"resources1:VGPU": "1", "resources2:VGPU": "1", "group_policy": "none"},
    {"pci_passthrough:alias": "gpu:2"},
    {"pci_passthrough:alias": "gpu:1", "hw:numa_nodes": "1", "hw:pci_numa_affinity_policy": "preferred"},
    {"pci_passthrough:alias": "gpu:1", "hw:mem_page_size": "large"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:cpu_policy": "dedicated", "hw:mem_page_size": "2MB"},
    {"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate"},
    {"hw:mem_page_size": "small"},
    {"hw:numa_nodes": "1"},
    {"capabilities:num_instances": ">= 3"},
    {"capabilities:free_ram_mb": ">= 6000"},
    {"capabilities:vcpus_used": "<= 4", "capabilities:free_disk_mb": ">= 51200"},
]


def random_settings(rng, usual):
    known = [weigher for weigher in WEIGHERS if weigher.first <= usual.nova]
    stems = some(rng, [weigher.stem for weigher in known if weigher.stem in MULTIPLIERS], 0.35)
    weighers = {f"{stem}_weight_multiplier": rng.choice(["-1.0", "0.0", "0.5", "3.0"]) for stem in stems}
    if weighers.get("pci_weight_multiplier") == "-1.0":  # Nova allows no negative one here.
        del weighers["pci_weight_multiplier"]
    if rng.random() < 0.2:
        weighers["weight_classes"] = ",".join(weigher.path for weigher in some(rng, known, 0.7))
    return replace(
        usual,
        enabled_filters=(
            *(name for name in FILTERS if name in ALWAYS_ON or rng.random() < 0.9),
            *some(rng, ["NumInstancesFilter", "IoOpsFilter"], 0.3),
        ),
        max_instances_per_host=rng.choice([4, 5, 50]),
        default_schedule_zone=rng.choice([None, None, None, *ZONES]),
        allow_resize_to_same_host=rng.random() < 0.5,
        skip_hypervisor_version_check_on_lm=rng.random() < 0.25,
        weighers=weighers,
    )


def configure(lab, config):
    sections = nova_conf(config)
    defaults = {f"{stem}_weight_multiplier": 0.0 if stem == "num_instances" else 1.0 for stem in MULTIPLIERS}
    known = {weigher.multiplier for weigher in WEIGHERS if weigher.first <= config.nova}
    sections["filter_scheduler"] |= {
        **{name: float(config.weighers.get(name, usual)) for name, usual in defaults.items() if name in known},
        "weight_classes": config.weight_classes if "weight_classes" in config.weighers else [ALL_WEIGHERS],
        "max_instances_per_host": config.max_instances_per_host,
    }
    sections["workarounds"]["skip_hypervisor_version_check_on_lm"] = config.skip_hypervisor_version_check_on_lm
    options = {name: getattr(config, name) for name in ("allow_resize_to_same_host", "default_schedule_zone")}
    lab.configure(**sections, DEFAULT=options)


def random_flavor(rng, simulator):
    """Half are the cloud's own. Of the rest, some take all that one host has left of a class, or one unit more."""
    if rng.random() < 0.5:
        return rng.choice(list(simulator.cloud.flavors.values()))
    sizes = {"VCPU": rng.choice([1, 2]), "MEMORY_MB": rng.choice([1024, 2048]), "DISK_GB": 5}
    if rng.random() < 0.65:
        return Flavor("inline", *sizes.values(), extra_specs=rng.choice(SPECS))
    name, node = rng.choice(list(sizes)), rng.choice(sorted(simulator.hosts))
    sizes[name] = max(simulator.hosts[node].free[node, name] + rng.choice([0, 1]), 1)
    return Flavor("inline", *sizes.values())


def random_request(rng, simulator, kind, flavor):
    if kind == "boot":
        return Request(random_busy_boot(rng, [flavor], list(simulator.groups), list(simulator.servers)))
    server = rng.choice(list(simulator.servers.values()))
    if flavor.name == "inline" and rng.random() < 0.9:  # Nova refuses to shrink a disk.
        flavor = replace(flavor, disk=max(flavor.disk, server.flavor.disk))
    return simulator.request_to_move(server, kind, flavor if kind == "resize" else None)


def ask(lab, simulator, requests):
    def as_question(request):
        asked = question(request.boot) | {"weigh": True}
        if not request.server:
            return asked | {"zone": request.boot.zone or simulator.config.default_schedule_zone}
        flavor = asked["flavor"] if request.how == "resize" else None
        return {"flavor": flavor, "server": request.server.id, "move": LAB_MOVES[request.how], "weigh": True}

    return lab.accepted_hosts_batch(list(map(as_question, requests)))


def best_nodes(answer):
    return {one["node"] for one in answer.weights if one["weight"] >= answer.weights[0]["weight"] - 1e-9}


def disagreement(simulator, request, answer):
    placement = simulator.place(request)
    same_hosts = (sorted(placement.nodes), placement.undecided_nodes) == (answer.nodes, frozenset())
    same_winner = not answer or placement.best in best_nodes(answer)
    if same_hosts and same_winner and (placement.refused or not answer.refused):
        return None
    reasons = [(sorted(why.hosts), why.message) for stage in placement.stages() for why in stage.rejections]
    nova = f"Nova: {answer.nodes} {answer.refused} {answer.weights}"
    return f"{request}\n{simulator.config}\n{nova}\nsimulator: {placement.refused} {placement.ranking()}\n{reasons}"


def compare(lab, rng, simulator, number, tally):
    kinds = [KINDS[index % len(KINDS)] for index in range(number)]
    requests = [random_request(rng, simulator, kind, random_flavor(rng, simulator)) for kind in kinds]
    for kind, request, answer in zip(kinds, requests, ask(lab, simulator, requests), strict=True):
        tally[kind, "some hosts" if answer else "none"] += 1
        assert not (found := disagreement(simulator, request, answer)), found


def keeps_the_disk(old, new):
    """A disk that has grown may shrink again in the lab. Only a real hypervisor refuses that."""
    return new.name != old.name and new.disk == old.disk


def carry_out(lab, rng, simulator, kind):
    """Let Nova choose the host for a move that has one, and make the same change in the simulator."""
    flavors = list(simulator.cloud.flavors.values())
    requests = (random_request(rng, simulator, kind, rng.choice(flavors)) for _ in range(200))
    changes = (one for one in requests if kind != "resize" or keeps_the_disk(one.server.flavor, one.boot.flavor))
    possible = (request for request in changes if simulator.place(request).nodes)
    if not (request := next(possible, None)):
        return False
    if kind == "evacuate":
        lab.update_service(request.server.host, forced_down=True)
        simulator.lose([request.server.host])
    (answer,) = ask(lab, simulator, [request])
    assert not (found := disagreement(simulator, request, answer)), found
    flavor = request.boot.flavor.name
    server = lab.move(request.server.id, LAB_MOVES[kind], flavor=flavor if kind == "resize" else None)
    node = server["OS-EXT-SRV-ATTR:hypervisor_hostname"]
    assert (server["status"], server["flavor"]["original_name"]) == ("ACTIVE", flavor)
    assert node in best_nodes(answer), (request, answer.weights)
    simulator.claim(request, node)
    lab.sync_instances()  # After a live migration, the scheduler lists the server on its old host until then.
    return True


def try_a_refused_host(lab, rng, simulator, kind):
    """Name a host that the simulator rules out for now, and see that the server stays where it is."""
    tries = []
    for server in simulator.servers.values():
        for stage in simulator.place(simulator.request_to_move(server, kind)).stages():
            hosts = sorted(stage.rejections[0].hosts - {server.host})
            tries += [(stage.name, server, host) for host in hosts]
    stages = sorted({stage for stage, _, _ in tries})
    stage = "conductor" if "conductor" in stages else rng.choice(stages)
    _, server, host = rng.choice([one for one in tries if one[0] == stage])
    assert lab.move(server.id, LAB_MOVES[kind], host=host)["host"] == server.host, (kind, stage, server, host)


def assert_same_usage(lab, simulator):
    for hypervisor in lab.nova("GET", "/os-hypervisors/detail")["hypervisors"]:
        usage = simulator.hosts[hypervisor["hypervisor_hostname"]].usage
        theirs = [hypervisor[name] for name in ("vcpus_used", "free_ram_mb", "free_disk_gb", "running_vms")]
        assert [usage.vcpus_used, usage.free_ram_mb, usage.free_disk_mb // 1024, usage.num_instances] == theirs


@pytest.mark.lab
@pytest.mark.parametrize("seed", SEEDS)
def test_the_simulator_names_novas_hosts_and_one_of_its_best(lab, seed, capsys):
    rng, tally = random.Random(seed), Counter()
    cloud, usual = busy_lab(lab, seed, hosts=6, servers=18)
    weighted = Aggregate("weighted", frozenset({"h0", "h1"}), {"ram_weight_multiplier": rng.choice(["2.0", "-1.0"])})
    lab.create_aggregate(weighted.name, sorted(weighted.hosts), weighted.metadata)
    cloud = replace(cloud, aggregates={**cloud.aggregates, weighted.name: weighted})

    for _ in range(SETTINGS_PER_CLOUD - 1):
        simulator = Simulator(cloud, random_settings(rng, usual))
        configure(lab, simulator.config)
        compare(lab, rng, simulator, QUESTIONS_PER_SETTINGS, tally)

    # No API shows which cells a moved server is in, so from here on the simulator follows Nova step by step.
    simulator = Simulator(cloud, replace(usual, allow_resize_to_same_host=rng.random() < 0.5))
    configure(lab, simulator.config)
    for kind in ("live", "cold", "resize"):
        tally[kind, "carried out"] += carry_out(lab, rng, simulator, kind)
    for kind in ("live", "cold"):
        try_a_refused_host(lab, rng, simulator, kind)
    assert_same_usage(lab, simulator)
    tally["evacuate", "carried out"] += carry_out(lab, rng, simulator, "evacuate")
    compare(lab, rng, simulator, QUESTIONS_PER_SETTINGS, tally)

    with capsys.disabled():
        print(f"\nseed {seed}: {dict(sorted(tally.items()))}")
    assert all(tally[kind, "some hosts"] for kind in KINDS)
    assert all(tally[kind, "carried out"] for kind in LAB_MOVES)
