import random
from dataclasses import replace

import pytest

from flavorctl.lint.keys.guest import check_boot
from flavorctl.model import Flavor
from flavorctl.nova.guest.constraints import READ_AT_BOOT, read_guest
from flavorctl.nova.guest.refusals import RefusalCode
from flavorctl.nova.guest.topology import guest_topology
from flavorctl.nova.releases import RELEASES, find_release
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.settings.scheduler import SchedulerConfig
from tests.builders.nodes import ask_nova
from tests.lab.choice import RELEASE

DEDICATED, MIXED = {"hw:cpu_policy": "dedicated"}, {"hw:cpu_policy": "mixed"}
TWO_NODES = {"hw:numa_nodes": "2", "hw:numa_cpus.0": "0", "hw:numa_cpus.1": "1-3"}
TWO_NODES |= {"hw:numa_mem.0": "1024", "hw:numa_mem.1": "3072"}


def flavor(specs, vcpus=4, ram=4096):
    return Flavor("f", vcpus, ram, 1, extra_specs=specs)


def found(specs, **sizes):
    return [(problem.rule.id, problem.key) for problem in check_boot(flavor(specs, **sizes))]


@pytest.mark.parametrize(
    "specs",
    [
        {},
        TWO_NODES | {"hw:mem_page_size": "1GB"},
        DEDICATED | {"hw:cpu_thread_policy": "isolate", "resources:PCPU": "0"},
        DEDICATED | {"hw:cpu_realtime": "yes", "hw:emulator_threads_policy": "share"},
        MIXED | {"hw:cpu_dedicated_mask": "^0"},
        {"resources:PCPU": "5", "hw:emulator_threads_policy": "isolate", "trait:HW_CPU_HYPERTHREADING": "forbidden"},
        {"hw:cpu_sockets": "1", "hw:cpu_threads": "2"},
        {"hw:mem_encryption": "true"},
    ],
)
def test_valid_flavors_have_no_problem(specs):
    assert found(specs) == []
    assert read_guest(flavor(specs)).refusals == ()


@pytest.mark.parametrize(
    ("specs", "rule", "key"),
    [
        ({"hw:cpu_thread_policy": "require"}, "needs-pinned-cpus", "hw:cpu_thread_policy"),
        ({"trait:HW_CPU_HYPERTHREADING": "forbidden"}, "needs-pinned-cpus", "trait:HW_CPU_HYPERTHREADING"),
        ({"hw:emulator_threads_policy": "isolate"}, "needs-pinned-cpus", "hw:emulator_threads_policy"),
        ({"hw:cpu_realtime": "yes", "hw:cpu_realtime_mask": "^0"}, "needs-pinned-cpus", "hw:cpu_realtime"),
        (DEDICATED | {"resources:PCPU": "4"}, "cpu-policy-conflict", "resources:PCPU"),
        ({"resources:PCPU": "3"}, "cpu-policy-conflict", "resources:PCPU"),
        ({"resources:PCPU": "4", "resources:VCPU": "1"}, "cpu-policy-conflict", "resources:VCPU"),
        (MIXED, "cpu-mask", "hw:cpu_policy"),
        (MIXED | {"hw:cpu_dedicated_mask": "0-3"}, "cpu-mask", "hw:cpu_dedicated_mask"),
        (MIXED | {"hw:cpu_dedicated_mask": "2-99999999999"}, "cpu-mask", "hw:cpu_dedicated_mask"),
        (DEDICATED | {"hw:cpu_dedicated_mask": "0"}, "cpu-mask", "hw:cpu_dedicated_mask"),
        (DEDICATED | {"hw:cpu_realtime": "true"}, "cpu-mask", "hw:cpu_realtime"),
        ({"hw:numa_nodes": "3"}, "numa-layout", "hw:numa_nodes"),
        (TWO_NODES | {"hw:numa_cpus.1": "0-3"}, "numa-layout", "hw:numa_cpus.1"),
        (TWO_NODES | {"hw:numa_cpus.1": "1-2"}, "numa-layout", "hw:numa_cpus.1"),
        (TWO_NODES | {"hw:numa_mem.1": "3"}, "numa-layout", "hw:numa_mem.1"),
        ({"hw:numa_nodes": "1", "hw:numa_cpus.0": "0-3"}, "numa-layout", "hw:numa_nodes"),
        ({"hw:locked_memory": "true"}, "boot-conflict", "hw:locked_memory"),
        ({"hw:tpm_version": "1.2", "hw:tpm_model": "tpm-crb"}, "boot-conflict", "hw:tpm_model"),
    ],
)
def test_a_conflict_is_reported_once_at_its_key_and_refused(specs, rule, key):
    assert found(specs) == [(rule, key)]
    assert [refusal.key for refusal in read_guest(flavor(specs)).refusals] == [key]


def test_without_an_image_lint_reports_every_refusal_but_that_of_a_malformed_value():
    rng = random.Random(2)
    for case in (random_case(rng) for _ in range(1000)):
        one = flavor(case["specs"], case["vcpus"], case["ram"])
        conflicts = [refusal for refusal in read_guest(one).refusals if refusal.code is not RefusalCode.MALFORMED_SPEC]
        assert {refusal.message for refusal in conflicts} <= {problem.message for problem in check_boot(one)}


def test_every_conflict_comes_in_one_run():
    specs = {"hw:cpu_thread_policy": "prefer", "hw:numa_nodes": "3", "hw:locked_memory": "1", "hw:cpu_cores": "3"}
    assert {key for _, key in found(specs)} == set(specs)


def test_ram_that_is_no_multiple_of_the_page_size_gets_the_nearest_size():
    (problem,) = check_boot(flavor({"hw:mem_page_size": "2048"}, ram=188415))
    assert (problem.rule.severity, problem.key, problem.part) == ("error", "ram", "field")
    assert problem.suggestion == "use 188416, the nearest size that fits, or 188414"


def test_each_numa_node_needs_whole_pages():
    (problem,) = check_boot(flavor({"hw:mem_page_size": "1GB", "hw:numa_nodes": "2"}, ram=1024))
    assert problem.suggestion == "use 2048, the nearest size that fits"
    uneven = TWO_NODES | {"hw:mem_page_size": "large", "hw:numa_mem.0": "1025", "hw:numa_mem.1": "3071"}
    assert [key for _, key in found(uneven)] == ["hw:numa_mem.0", "hw:numa_mem.1"]


def test_a_dropped_topology_is_a_warning_and_an_impossible_one_an_error():
    (dropped,) = check_boot(flavor({"hw:cpu_cores": "48"}, vcpus=24))
    assert dropped.rule.severity == "warning"
    assert "24 sockets x 1 core x 1 thread" in dropped.message
    limits = {"hw:cpu_max_sockets": "1", "hw:cpu_max_cores": "4", "hw:cpu_max_threads": "2"}
    (impossible,) = check_boot(flavor(limits, vcpus=6 * 7))
    assert impossible.rule.severity == "error"
    assert "hw:cpu_max_sockets to 7" in impossible.suggestion


def test_keys_that_nova_never_reads_are_warnings():
    assert found({"hw:numa_cpus.0": "0-3"}) == [("numa-keys-ignored", "hw:numa_cpus.0")]
    assert found({"hw:numa_nodes": "1", "hw:numa_mem.1": "4096"}) == [("numa-keys-ignored", "hw:numa_mem.1")]
    assert found({"hw:tpm_model": "tpm-tis"}) == [("needs-other-key", "hw:tpm_model")]


@pytest.mark.parametrize(
    "specs",
    [
        {"hw:mem_page_size": "1G", "hw:numa_cpus.0": "0-3", "hw:numa_mem.0": "4096"},
        {"hw:cpu_policy": "Dedicated", "hw:cpu_thread_policy": "require"},
        {"hw:numa_nodes": "two"},
        {"hw:cpu_cores": "many"},
        {"pci_passthrough:alias": "a100"},
        TWO_NODES | {"hw:numa_cpus.1": "3-1"},
        MIXED | {"hw:cpu_dedicated_mask": "x"},
    ],
)
def test_a_malformed_value_is_left_to_the_key_checks_but_refused(specs):
    assert found(specs) == []
    assert len(read_guest(flavor(specs)).refusals) == 1


def test_the_largest_sizes_take_no_time_or_memory():
    specs = DEDICATED | {"hw:numa_nodes": str(2**31 - 1), "hw:cpu_cores": "2", "hw:mem_page_size": "9" * 250 + "QB"}
    assert found(specs, vcpus=2**31 - 1, ram=2**31 - 1) == []
    assert read_guest(flavor(specs, vcpus=2**31 - 1)).refusals


def test_an_image_may_clash_with_a_valid_flavor():
    shared = flavor({"hw:cpu_policy": "shared"})
    (refusal,) = read_guest(shared, {"hw_cpu_policy": "dedicated"}).refusals
    assert (
        refusal.message == "the image's hw_cpu_policy=dedicated cannot be used with the flavor's hw:cpu_policy=shared"
    )
    assert read_guest(flavor({"hw:mem_encryption": "true"}), {"os_distro": "debian"}).refusals


def test_older_releases_imply_fewer_traits():
    specs = {"hw:tpm_version": "2.0", "hw:virtio_packed_ring": "true", "hw:mem_encryption": "true"}
    old, new = read_guest(flavor(specs), nova=28), read_guest(flavor(specs), nova=34)
    assert [*old.traits, *old.root_traits] == ["COMPUTE_SECURITY_TPM_2_0"]
    assert len(new.traits) + len(new.root_traits) == 5


MASKS = ["0", "^0", "1", "0-1", "2-3", "1-3", "0-3", "0-3,^1", "^0-1", "0-7", "1,3", "^0-3", "3-1", "x", " 1 - 2 ,"]
COUNTS = ["1", "2", "3", "4", "8", "0"]
# The chance of each key, and its values.
SPECS = {
    "hw:cpu_policy": (0.6, ["dedicated"] * 5 + ["mixed"] * 2 + ["shared", "pinned"]),
    "hw:cpu_thread_policy": (0.15, ["require", "isolate", "prefer"]),
    "hw:emulator_threads_policy": (0.2, ["share", "isolate"]),
    "hw:cpu_dedicated_mask": (0.12, MASKS),
    "hw:cpu_realtime": (0.15, ["yes", "True", "no"]),
    "hw:cpu_realtime_mask": (0.4, MASKS),
    "resources:PCPU": (0.1, ["0", "2", "4", "5"]),
    "resources1:VCPU": (0.08, ["0", "2", "-1", "x"]),
    "resources:VCPUS": (0.02, ["0", "2"]),
    "resources_a:VGPU": (0.1, ["0", "1", "1_0"]),
    "trait:HW_CPU_HYPERTHREADING": (0.08, ["required", "forbidden", "preferred"]),
    "hw:numa_nodes": (0.3, ["1", "2", "2", "2", "3", "0", "02"]),
    "hw:mem_page_size": (0.3, ["small", "large", "any", "2048", "2MB", "1GiB", "2Mb", "0.5GB", "1G", "4kB", "0"]),
    "hw:locked_memory": (0.05, ["true", "false"]),
    "hw:pmem": (0.05, ["4GB", "a-b, A.B,", " ,", "-x"]),
    "hw:tpm_version": (0.1, ["1.2", "2.0", "2"]),
    "hw:tpm_model": (0.3, ["tpm-tis", "tpm-crb"]),
    "hw:mem_encryption": (0.04, ["true", "false"]),
    "hw:mem_encryption_model": (0.3, ["amd-sev", "amd-sev-es", "amd-sev-snp", "intel-tdx"]),
    "os:secure_boot": (0.05, ["required", "optional"]),
    "hw:maxphysaddr_mode": (0.05, ["emulate", "passthrough"]),
    **{f"hw:{name}": (0.05, ["true", "0"]) for name in ("pmu", "vif_multiqueue_enabled", "virtio_packed_ring")},
    **{f"hw:cpu_{part}": (0.15, COUNTS) for part in ("sockets", "cores", "threads")},
    **{f"hw:cpu_max_{part}": (0.4, ["1", "1", "2", "4"]) for part in ("sockets", "cores", "threads")},
    "hw:serial_port_count": (0.05, COUNTS),
    "hw:ephemeral_encryption": (0.04, ["true", "false"]),
    "hw:ephemeral_encryption_format": (0.2, ["luks", "plain"]),
    "hw:sound_model": (0.04, ["virtio", "ac97", "loud"]),
    "hw:tpm_secret_security": (0.2, ["user", "host", "deployment"]),
    "hw:pci_numa_affinity_policy": (0.04, ["socket", "required"]),
}
IMAGE_ONLY = {
    "min_ram": ["0", "1024", "4096", "4097"],
    "min_disk": ["0", "1", "2"],
    "size": [str(2**30), str(2**30 + 1)],
    "hw_firmware_type": ["bios", "UEFI"],
    "hw_firmware_stateless": ["true", "true", "false"],
    "hw_machine_type": ["pc", "pc-q35-8.2"],
    "hw_video_model": ["none", "vga"],
    "hw_vif_model": ["igb", "VirtualE1000", "fast"],
    "hw_numa_cpus.0": ["0-3", "x"],
    "hw_numa_mem.0": ["4096", "x"],
}


def random_case(rng):
    specs = {key: rng.choice(values) for key, (chance, values) in SPECS.items() if rng.random() < chance}
    if rng.random() < 0.15:
        specs |= TWO_NODES | rng.choice([{}, {}, {"hw:numa_cpus.1": rng.choice(MASKS)}, {"hw:numa_mem.0": "2048"}])
        specs.pop(rng.choice([*TWO_NODES, *[""] * 10]), None)
    image = {"hw_firmware_type": "uefi"}
    if rng.random() < 0.15:
        image |= {name: rng.choice(IMAGE_ONLY[name]) for name in rng.sample(list(IMAGE_ONLY), 2)}
    if rng.random() < 0.25:
        keys = [key for key in SPECS if key.startswith(("hw:", "os:", "trait:"))]
        for key in rng.sample(keys, 3):
            image[key if key.startswith("trait") else key.replace(":", "_")] = rng.choice(SPECS[key][1])
    return {
        "vcpus": rng.choice([1, 2, 4, 4, 4, 6]),
        "ram": rng.choice([4096] * 5 + [1023]),
        "specs": specs,
        "image": image,
    }


def test_the_scheduler_is_told_of_every_key_that_is_read():
    assert [key for key in SPECS if not READ_AT_BOOT.match(key) and not key.startswith(("resources", "trait"))] == []


def test_no_value_makes_the_checks_raise():
    rng = random.Random(1)
    junk = ["", " ", "-1", "^", "-", ",", "²", "1e999", "9" * 255, "٣", "-2MB", "0:0", "a:b:c", "1-", "nan", "1\n"]
    refused = 0
    for _ in range(3000):
        case = random_case(rng)
        keys = rng.sample([*SPECS, *TWO_NODES, "pci_passthrough:alias"], 3)
        one = flavor(case["specs"] | {key: rng.choice(junk) for key in keys}, case["vcpus"], case["ram"])
        assert all(problem.key in {*one.extra_specs, "ram"} for problem in check_boot(one))
        refused += bool(resource_request(BootRequest(one, image_properties=case["image"])).guest.refusals)
    assert 0 < refused < 3000


def test_either_change_ends_a_conflict_with_the_image():
    rng, ended = random.Random(2), set()
    for _ in range(8000):
        case, nova = random_case(rng), rng.choice(RELEASES).nova
        one, image = flavor(case["specs"], case["vcpus"], case["ram"]), case["image"]
        for refusal in () if read_guest(one, {}, nova).refusals else read_guest(one, image, nova).refusals:
            # An image that turns a feature on can also make Nova read a faulty spec of the flavor.
            is_of_flavor = refusal.code is RefusalCode.MALFORMED_SPEC
            assert refusal.image_properties or refusal.image_changes or is_of_flavor, (case, refusal)
            changed = {name: value for name, value in (image | refusal.image_changes).items() if value is not None}
            specs = dict(refusal.flavor_changes)
            sizes = {field: int(specs.pop(field)) for field in ("ram", "disk") if field in specs}
            other = replace(one, extra_specs=one.extra_specs | specs, **sizes)
            for changes, pair in ((refusal.image_changes, (one, changed)), (refusal.flavor_changes, (other, image))):
                if changes:
                    assert refusal.message not in [left.message for left in read_guest(*pair, nova).refusals], case
                    ended.add(refusal.code)
    assert {code for code in RefusalCode if "IMAGE" in code.name} - ended == {RefusalCode.MALFORMED_IMAGE_PROPERTY}


@pytest.mark.lab
def test_nova_refuses_and_builds_the_same_guests():
    rng = random.Random(7)
    cases = [random_case(rng) for _ in range(4000)]
    answers = ask_nova("guest", cases)
    assert 1000 < sum("refused" in answer for answer in answers) < 3000
    config = SchedulerConfig(nova=find_release(RELEASE).nova)
    for case, answer in zip(cases, answers, strict=True):
        one = flavor(case["specs"], case["vcpus"], case["ram"])
        request = resource_request(BootRequest(one, image_properties=case["image"]), config)
        assert bool(request.guest.refusals) == ("refused" in answer), (case, answer, request.guest.refusals)
        if "refused" in answer:
            continue
        groups = {g.suffix: [g.resources, sorted(g.required), sorted(g.forbidden)] for g in request.groups}
        ours = [list(map(list, request.guest.cells)), request.guest.page_size, groups]
        assert ours == [answer["cells"], answer["page_size"] or None, answer["groups"]], case
        assert sorted(request.root_traits) == answer["root_traits"], case
        topology = guest_topology(one, case["image"])
        assert (topology and topology._asdict()) == answer["topology"], case
        # Lint judges the keys as the newest release does, and reports by themselves those that a release lacks.
        if len(case["image"]) == 1 and not read_guest(one).refusals:
            assert {rule for rule, _ in found(one.extra_specs, vcpus=one.vcpus, ram=one.ram)} - {
                *("ram-not-page-multiple", "needs-other-key", "numa-keys-ignored")
            } == topology_rules(case["specs"], answer["topology"]), case


def topology_rules(specs, topology):
    if topology is None:
        return {"impossible-cpu-topology"}
    met = all(specs.get(f"hw:cpu_{part}", "0") in ("0", str(number)) for part, number in topology.items())
    return set() if met else {"dropped-cpu-topology"}
