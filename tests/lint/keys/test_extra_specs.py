import random
import subprocess
import sys

import pytest

from flavorctl.lint.keys.extra_specs import check_specs, silent_misspelling
from flavorctl.nova.keys.known import CustomKey, lookup
from flavorctl.nova.keys.records import NOVA
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.releases import DEFAULT_RELEASE, find_release
from tests.builders.key_probes import example, flavor_keys

AGG = "aggregate_instance_extra_specs:"


def check(spec, release="2026.2", custom=()):
    key, _, value = spec.partition("=")
    return check_specs({key: value or "1"}, find_release(release), custom)


def rules(spec, release="2026.2", custom=()):
    return [problem.rule.id for problem in check(spec, release, custom)]


@pytest.mark.parametrize(
    ("spec", "meant", "fixed"),
    [
        ("resources:VCPUS=0", "resources:VCPU", True),
        ("hw:cpu_threads_policy=prefer", "hw:cpu_thread_policy", True),
        ("hw:cpu_polcy=shared", "hw:cpu_policy", True),
        ("aggregate_instance_extra_spec:gpu=true", AGG + "gpu", True),
        ("traits:CUSTOM_X=required", "trait:CUSTOM_X", True),
        ("traits1:CUSTOM_X=required", "trait1:CUSTOM_X", True),
        ("resource:VGPU", "resources:VGPU", True),
        ("resource1:VGPU", "resources1:VGPU", True),
        ("resources.1:VGPU", "resources1:VGPU", True),
        ("HW:cpu_policy=shared", "hw:cpu_policy", True),
        ("hww:cpu_policy=shared", "hw:cpu_policy", True),
        ("hw_cpu_policy=shared", "hw:cpu_policy", True),
        ("hw: cpu_policy=shared", "hw:cpu_policy", True),
        ("hw:rng_allowed=true", "hw_rng:allowed", True),
        ("hw:numa_cpus_2=0", "hw:numa_cpus.2", True),
        ("group-policy=none", "group_policy", True),
        ("Trait:custom_x=required", "trait:CUSTOM_X", True),
        ("trait:CUSTOM_gpu-a=required", "trait:CUSTOM_GPU_A", True),
        ("capabilites:cpu_info:arch=x86_64", "capabilities:cpu_info:arch", True),
        ("capabilities:cpu_info:feature=<in> aes", "capabilities:cpu_info:features", True),
        (AGG + AGG + "gpu", AGG + "gpu", True),
        ("scs:cpu_type=shared-core", "scs:cpu-type", True),
        ("hw:max_cpu_cores", "hw:cpu_max_cores", True),
        ("hw_watchdog_action=reset", "hw:watchdog_action", True),
        ("cpu_policy=shared", "hw:cpu_policy", False),
        ("agg:gpu", AGG + "gpu", False),
        ("HW:anything", "hw:anything", False),
        ("hw:secure_boot=required", "os:secure_boot", False),
        ("hw:cpu_sockets_max", "hw:cpu_max_sockets", False),
        ("hw:numa_cpus", "hw:numa_cpus.0", False),
        ("trait:AVX2=required", "trait:HW_CPU_X86_AVX2", False),
        ("trait:STORAGE_DISK_SDD=required", "trait:STORAGE_DISK_HDD or trait:STORAGE_DISK_SSD?", False),
        ("trait:gpu=required", "trait:CUSTOM_GPU", False),
        ("trait_CUSTOM_X=required", "trait:CUSTOM_X", False),
        ("resources:RAM", "resources:MEMORY_MB", False),
        ("capabilities:vcpus=>= 4", "capabilities:vcpus_total", False),
        ("capabilities:cpu_model=x", "capabilities:cpu_info:model", False),
    ],
)
def test_a_typo_in_a_key_is_an_error_with_a_suggestion(spec, meant, fixed):
    (problem,) = check(spec)
    assert (problem.rule.severity, problem.part, problem.key) == ("error", "key", spec.partition("=")[0])
    assert meant in problem.suggestion
    assert problem.replacement == (meant if fixed else None)


@pytest.mark.parametrize(
    ("spec", "meant", "fixed"),
    [
        ("hw:cpu_policy=Dedicated", "dedicated", True),
        ("hw:cpu_policy=dedicted", "dedicated", False),
        ("hw:tpm_version=2", "2.0", True),
        ("hw:tpm_version=12", "1.2", False),
        ("group_policy=None", "none", True),
        ("trait:CUSTOM_X=true", "required", False),
        ("hw:cpu_realtime=ture", "true", False),
        ("hw:numa_nodes=2.0", "2", True),
        ("hw:numa_nodes=0", "from 1", False),
        ("hw:mem_page_size=1G", "1GB", True),
        ("hw:mem_page_size=2M", "2MB", True),
        ("hw:mem_page_size=2Mb", "2MB", True),
        ("hw:mem_page_size=4kB", "4KB", True),
        ("hw:mem_page_size=1 gib", "1GiB", True),
        ("hw:mem_page_size=Large", "large", True),
        ("hw:mem_page_size=2", "2MB", False),
        ("hw:mem_page_size=3MB", "2MB", False),
        ("resources:VGPU=-1", "0", False),
        ("hw:numa_cpus.0=3-1", "1-3", False),
        ("hw:numa_cpus.0=0, 1", "0,1", True),
        ("pci_passthrough:alias=a100", "a100:1", False),
        ("pci_passthrough:alias=a,b:1", "a:1,b:1", False),
        ("pci_passthrough:alias=a:0", "1 or more", False),
        ("capabilities:vcpus_total=> 5", ">= 6", False),
        ("capabilities:vcpus_total=>=5", ">= 5", True),
        ("capabilities:vcpus_total==> 5", ">= 5", False),
        ("capabilities:free_ram_mb=>= 5GB", "no unit", False),
        ("capabilities:cpu_info:features=aes", "<all-in> aes", False),
        ("capabilities:hypervisor_type=s== VMware vCenter Server", "no operator", False),
        (AGG + "pool=<or> a b", "<or> a <or> b", False),
        (AGG + "pool=<or>a <or>b", "<or> a <or> b", True),
        (AGG + "pool=a <or> b", "<or> a <or> b", False),
        (AGG + "pool=a,b", "<or> a <or> b", False),
        (AGG + "pool=!= gpu", "s!= gpu", False),
        (AGG + "gpu=true ", "true", True),
    ],
)
def test_a_bad_value_is_an_error_with_a_suggestion(spec, meant, fixed):
    (problem,) = check(spec)
    assert (problem.rule.severity, problem.part) == ("error", "value")
    assert fixed or meant in problem.suggestion
    assert problem.replacement == (meant if fixed else None)


@pytest.mark.parametrize(
    "spec",
    [
        *(f"hw:mem_page_size={size}" for size in ("small", "large", "any", "4", "2048", "2MB", "1GB", "1GiB")),
        *(f"{AGG}pool={value}" for value in ("a", "a b", "s!= a", "<in> a", "<or> a <or> b", ">= 1.5", "small")),
        AGG + "hw:node_class=gpu",
        "hw:cpu_realtime_mask=^0-1",
        "pci_passthrough:alias=a:1, b:2",
        "group_policy=none",
        "resources_gpu:CUSTOM_MIG_1G_5GB=0",
        "traitssd:STORAGE_DISK_SSD=forbidden",
        "os:secure_boot=optional",
        "hw:maxphysaddr_bits=42",
        "capabilities:cpu_arch=x86_64",
        "capabilities:cpu_info:topology:cores=>= 8",
        "capabilities:hypervisor_type=VMware vCenter Server",
        ":category=general_purpose",
        "scs:name-v1=SCS-2V:4:20s",
        "scs:disk0-type=ssd",
        "reservation:cpu=114",
    ],
)
def test_valid_specs_have_no_problem(spec):
    assert check(spec) == []


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        *((key, "undeclared-key") for key in ("billing:x", "os_foo:y", "hpc:z", "sw:version", "sw:pmu", "quote:id")),
        *((key, "undeclared-key") for key in ("train:model", "resource_group:x", "reservation:gpu", "pci:vendor")),
        *((key, "bare-key") for key in ("note", "accounting", "category", "pinned", "affinity_id", "CIM_PASD_Size")),
        ("hw:numa_mempolicy=preffered", "unknown-key"),
        ("hw:node_class=gpu", "unknown-key"),
        ("hw:machine_type=q35", "unknown-key"),
        (AGG, "unknown-key"),
        ("quota:separate=true", "vendor-key"),
        ("resources:VGPU=1_0", "doubtful-value"),
        ("hw:mem_page_size=1024", "doubtful-value"),
        ("capabilities:vcpus_total== 8", "equals-means-at-least"),
        ("capabilities:host=<or>", "invalid-expression"),
        ("site:a/b", "key-syntax"),
        ("hw:pmu =true", "key-syntax"),
        ("k" * 256, "key-syntax"),
        ("site:x=" + "v" * 256, "value-syntax"),
        ("site:x=\U0001f680", "value-syntax"),
    ],
)
def test_the_rule_that_a_spec_falls_under(spec, rule):
    assert rules(spec) == [rule]


def test_keys_that_differ_in_case_collide():
    problems = check_specs({"site:pool": "a", "site:Pool": "b"}, DEFAULT_RELEASE, (CustomKey("site:*"),))
    assert [(problem.rule.id, problem.key) for problem in problems] == [("key-collision", "site:Pool")]


def test_a_fix_never_makes_a_duplicate_key():
    beside = check_specs({"hw_cpu_policy": "shared", "hw:cpu_policy": "dedicated"}, DEFAULT_RELEASE)
    assert [problem.replacement for problem in beside] == [None]
    twice = check_specs({"hw_cpu_policy": "shared", "hww:cpu_policy": "dedicated"}, DEFAULT_RELEASE)
    assert [problem.replacement for problem in twice] == ["hw:cpu_policy", None]


def test_a_typo_in_both_key_and_value_is_reported_in_one_run():
    found = [(problem.key, problem.part, problem.replacement) for problem in check("HW:cpu_policy=Shared")]
    assert found == [("HW:cpu_policy", "key", "hw:cpu_policy"), ("HW:cpu_policy", "value", "shared")]


def test_a_deprecated_key_that_is_still_read_gets_no_plain_fix():
    (problem,) = check("hide_hypervisor_id=true")
    assert (problem.rule.id, problem.replacement) == ("deprecated-key", None)
    assert "hw:hide_hypervisor_id" in problem.suggestion


@pytest.mark.parametrize(
    ("spec", "release", "expected"),
    [
        ("hw:virtio_packed_ring=true", "2023.2", ["unavailable-key"]),
        ("hw:virtio_packed_ring=true", "2024.1", []),
        ("os:vram=64", "2023.2", []),
        ("os:vram=64", "2024.1", ["unavailable-key"]),
        ("powervm:min_mem=256", "yoga", ["deprecated-key"]),
        ("powervm:min_mem=256", "zed", ["unavailable-key"]),
        ("hw:mem_encryption_model=intel-tdx", "2026.1", ["invalid-value"]),
        ("hw:mem_encryption_model=intel-tdx", "2026.2", []),
        ("hw:cpu_max_cores=2", "yoga", []),
        ("trait:HW_CPU_X86_AMXTILE=required", "2025.2", ["newer-trait"]),
        ("trait:HW_CPU_X86_AMXTILE=required", "2026.1", []),
    ],
)
def test_keys_and_values_follow_the_release(spec, release, expected):
    assert rules(spec, release) == expected


CUSTOM = (
    CustomKey("billing:tier", values=("gold", "silver")),
    CustomKey("audit:*", pattern=r"[A-Z]+-\d+"),
    CustomKey("hw:*"),
    CustomKey("quota:separate"),
    CustomKey("label"),
    CustomKey(AGG + "pool", values=("a", "b")),
)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("billing:tier=gold", []),
        ("billing:tier=glod", ["invalid-value"]),
        ("billing:teir=gold", ["misspelt-key"]),
        ("biling:tier=gold", ["misspelt-key"]),
        ("billing:owner", ["undeclared-key"]),
        ("audit:ticket=OPS-1", []),
        ("audit:ticket=OPS-1x", ["invalid-value"]),
        ("Audit:ticket=OPS-1", ["misspelt-key"]),
        ("audti:ticket=OPS-1", ["misspelt-key"]),
        ("hw:node_class=gpu", []),
        ("hw:cpu_policy=nonsense", ["invalid-value"]),
        ("quota:separate=true", []),
        ("label=x", ["bare-key"]),
        (AGG + "pool=c", ["invalid-value"]),
    ],
)
def test_declared_keys(spec, expected):
    assert rules(spec, custom=CUSTOM) == expected


@pytest.mark.parametrize(
    ("key", "value", "release", "accepted"),
    [
        ("hw:cpu_max_cores", "2", "2025.1", False),
        ("hw:cpu_max_cores", "2", "2025.2", True),
        ("os:secure_boot", "optional", "2026.2", False),
        ("capabilities:cpu_arch", "x86_64", "2026.2", False),
        ("trait:OWNER_NOVA", "required", "yoga", False),
        ("hw:pmem", "a" * 200 + "!", "2026.2", False),
        ("hww:cpu_policy", "nonsense", "2026.2", True),
    ],
)
def test_nova_accepts(key, value, release, accepted):
    assert nova_accepts(key, value, find_release(release)) is accepted


def test_silent_misspellings_are_those_of_names_that_the_site_chooses():
    assert silent_misspelling(AGG + "pool") == AGG + "polo"
    assert silent_misspelling("trait:CUSTOM_GPU") == "trait:CUSTOM_GUP"
    assert silent_misspelling("group_policy") == "group_poliyc"
    for key in ("hw:cpu_policy", "trait:STORAGE_DISK_SSD", "resources:VGPU", "hw:numa_mem.0"):
        assert silent_misspelling(key) is None


def mistype(text, rng):
    i = rng.randrange(len(text) - 1)
    head, char, following, tail = text[:i], text[i], text[i + 1], text[i + 2 :]
    return head + rng.choice([following, char * 2 + following, following + char, char.upper() + following]) + tail


def test_any_one_typo_in_a_key_of_novas_is_an_error_and_a_fix_restores_the_key():
    rng = random.Random(1)
    keys = [key for key in flavor_keys() if key.owner == NOVA and not (key.dead or key.removed or key.deprecated)]
    for key in [example(key) for key in keys if "{" not in key.name] * 20:
        typed = mistype(key, rng)
        if lookup(typed) is None:
            problem = check_specs({typed: "1"}, DEFAULT_RELEASE)[0]
            assert problem.rule.severity == "error", typed
            assert problem.replacement in (None, key), typed


def test_no_text_raises_and_a_fixed_value_is_valid():
    rng = random.Random(2)
    bits = [*"0129-,^:. =<>!_\n²٣é", "<or>", "<in>", "s==", "G", "MB", "bit", "true", "a", "9" * 120]
    keys = [example(key) for key in {key.value: key for key in flavor_keys() if not key.removed}.values()]
    for _ in range(8000):
        key, value = rng.choice(keys), "".join(rng.choices(bits, k=rng.randrange(5)))
        check_specs({value + rng.choice(["", key]): "1"}, DEFAULT_RELEASE, CUSTOM)
        nova_accepts(key, value, DEFAULT_RELEASE)
        for problem in check_specs({key: value}, DEFAULT_RELEASE):
            if problem.part == "value" and problem.replacement:
                again = check_specs({key: problem.replacement}, DEFAULT_RELEASE)
                assert not [left for left in again if left.part == "value" and left.rule.severity == "error"], value


def test_custom_traits_need_no_slow_import():
    code = """import sys
from flavorctl.lint.keys import extra_specs
extra_specs.check_specs({"trait:CUSTOM_X": "required", "site:x": "1"}, extra_specs.DEFAULT_RELEASE)
sys.exit("os_traits" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
