"""Random boot requests for the differential test.

Each is drawn with one host in mind and mostly asks for what that host has, as wholly random flavors land nowhere.
"""

from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from tests.builders.random_clouds import (
    ALIASES,
    CUSTOM_TRAITS,
    DEVICE_CLASSES,
    METADATA,
    POLICIES,
    PROJECTS,
    has_cpu_sets,
    some,
)

AGG = "aggregate_instance_extra_specs:"
EXPRESSIONS = {
    "pool": ["<or> a <or> c", "<or> c b", "s!= a", "s== b", "s>= b", "s< b", "<all-in> a b", "a ", "a,b", "s=="],
    "gen": [">= 4", "= 4", "== 5", "!= 3", "<= 3", ">=4", "s<= 4", "s> 3"],
    "hw:tier": ["<in> gold", "<all-in> plus gold", "gold plus", "s== gold plus", "<in> il"],
    "availability_zone": ["az1", "s!= az1"],
}
CAPABILITIES = {
    "capabilities:cpu_info:arch": ["x86_64", "aarch64", "<in> 64", "s!= x86_64"],
    "capabilities:cpu_info:features": ["<in> aes", "<all-in> aes avx2", "<in> 'sse4.2'"],
    "capabilities:hypervisor_type": ["QEMU", "CH", "<or> CH <or> fake", "s!= QEMU"],
    "capabilities:hypervisor_version": [">= 8000000", "<= 8002002", "== 6002000"],
    "capabilities:vcpus_total": [">= 8", "<= 16"],
    "capabilities:total_usable_ram_mb": ["= 16384"],
    "capabilities:host": ["<in> h", "s!= h1"],
    "hw:maxphysaddr_bits": ["40", "46"],
    "hypervisor_type": ["QEMU"],
}
FEATURES = [
    {"hw:tpm_version": "2.0"},
    {"hw:tpm_version": "2.0", "hw:tpm_model": "tpm-crb", "hw:tpm_secret_security": "host"},
    {"os:secure_boot": "required"},
    {"os:secure_boot": "optional", "hw:tpm_model": "tpm-crb"},
    {"hw:virtio_packed_ring": "yes"},
    {"hw:ephemeral_encryption": "true", "hw:ephemeral_encryption_format": "luks"},
    {"hw:sound_model": "virtio"},
    {"hw:maxphysaddr_mode": "emulate"},
    {"hw:pmem": "4GB"},
    {"hw:pmem": "4GB, 4gb"},
    {"hw:mem_encryption": "true"},
    {"resources:MEMORY_MB": "64", "resources:DISK_GB": "0"},
    {"resources:VCPU": "12"},
]
ODDITIES = [
    {"trait:CUSTOM_NOWHERE": "forbidden"},
    {"resources:CUSTOM_NOWHERE": "1"},
    {"resources:CUSTOM_NOWHERE": "0", "resources:VGPU": "-1", "resources:GPUS": "1", "trait:CUSTOM_A": "preferred"},
    {"traits:CUSTOM_A": "required"},
    {"note": "hello"},
    {"HW:cpu_policy": "dedicated", ":category": "x", "aggregate_instance_extra_spec:pool": "a"},
    {"resources1:VCPU": "1", "resources1:MEMORY_MB": "512", "resources1:DISK_GB": "1"},
    {"resources_cpu:VCPU": "2", "trait_cpu:CUSTOM_B": "forbidden"},
    {"hw:cpu_thread_policy": "prefer"},
    {"hw:tpm_version": "1.2", "hw:tpm_model": "tpm-crb"},
    {"hw:mem_page_size": "1G"},
    {"pci_passthrough:alias": "fpga:1"},
    {"capabilities:cpu_arch": "x86_64"},
]
RAISING = [{AGG + "label": ">= 3"}, {AGG + "label": "<or>"}, {"capabilities:hypervisor_type": "= 1"}]
IMAGES = [
    {"hw_architecture": "x86_64"},
    {"architecture": "AMD64", "hw_vm_mode": "hvm"},
    {"hw_architecture": "aarch64"},
    {"hw_architecture": "i386"},
    {"hw_architecture": "aarch64", "hw_maxphysaddr_bits": "40"},
    {"img_hv_type": "kvm", "img_hv_requested_version": ">=8.0, <10"},
    {"img_hv_type": "kvm", "img_hv_requested_version": ">6.2.0, !=10.0"},
    {"hypervisor_type": "QEMU"},
    {"hw_viommu_model": "intel"},
    {"hw_sound_model": "virtio"},
    {"hw_vif_model": "igb"},
    {"hw_firmware_type": "uefi", "hw_firmware_stateless": "true"},
    {"os_distro": "ubuntu"},
    {"os_distro": "debian"},
    {"os_distro": "rhel", "pool": "z"},
    {"hw_qemu_guest_agent": "yes"},
    {"hw_disk_bus": "scsi"},
    {"trait:CUSTOM_A": "required", "trait:CUSTOM_B": "forbidden"},
    {"hw_cpu_policy": "dedicated"},
    {"hw_numa_nodes": "1"},
    {"hw_mem_page_size": "2048"},
    {"os_secure_boot": "required"},
]


def random_boot(rng, world, config):
    shape = rng.choice([one for one in world.shapes if one["name"] not in world.disabled + world.down])
    metadata = world.metadata(shape["name"])
    sizes = {
        "vcpus": rng.choice([1, 2, 2, 4]),
        "ram": rng.choice([512, 1024, 2048, 2048]),
        "disk": rng.choice([0, 1, 20]),
    }
    specs = {}
    if "ironic" in shape:
        specs = bare_metal(rng, shape)
    else:
        themes = [large, traits, aggregate_keys, aggregate_keys, capabilities, feature]
        themes += (
            [numa] * 5 * ("numa_cells" in shape) + [pci] * 3 * ("pci" in shape) + [devices] * 6 * ("children" in shape)
        )
        for theme in dict.fromkeys(rng.choices(themes, k=rng.choice([1, 1, 1, 2]))):
            specs |= theme(rng, shape, sizes, metadata)
    if rng.random() < 0.93:
        specs |= {key: "required" for key, value in metadata if key.startswith("trait:") and value == "required"}
    if rng.random() < 0.05:
        specs |= rng.choice(ODDITIES)
    elif rng.random() < 0.02:
        # Alone, since the order in which a filter reads several keys decides whether it gets to raise.
        specs = rng.choice(RAISING)
    flavor = Flavor(rng.choice(["f0", "f0", "f1", "f2"]), **sizes, extra_specs=specs)
    return BootRequest(flavor, **circumstances(rng, world, config, shape["name"], specs))


def circumstances(rng, world, config, host, specs):
    named = [p for p in PROJECTS for key, value in world.metadata(host) if key.startswith("filter_") and p in value]
    others = PROJECTS + [None] * 20 * (not config.placement_aggregate_required_for_tenants)
    zones = [one["zone"] for one in world.aggregates if "zone" in one and host in one["hosts"]]
    image = rng.choice(IMAGES) if rng.random() < 0.15 else {}
    if "hw:mem_encryption" in specs and rng.random() < 0.8:
        image = image | {"hw_firmware_type": "uefi"}
    own = world.servers[1:] if host == "big1" else world.servers[:1]
    hints = [{"same_host": own}, {"same_host": world.servers}, {"different_host": own}]
    hints += [{"group": [group]} for group in world.groups]
    return {
        "project": rng.choice(named if named and rng.random() < 0.95 else others),
        "zone": (zones or ["nova"])[0] if rng.random() < 0.15 else None,
        "host": host if rng.random() < 0.05 else None,
        "image_properties": image | {"disk_format": "raw"},
        "hints": rng.choice(hints) if rng.random() < (0.6 if host.startswith("big") else 0.03) else {},
        "volume_backed": rng.random() < 0.1,
    }


def bare_metal(rng, shape):
    machine = rng.choice(shape["ironic"])
    specs = {f"resources:{machine['resource_class']}": "1"}
    specs |= {f"resources:{name}": "0" for name in some(rng, ["VCPU", "MEMORY_MB", "DISK_GB"], 0.97)}
    specs |= {f"trait:{trait}": "required" for trait in some(rng, machine["traits"], 0.5)}
    stats = {"cpu_arch": machine["cpu_arch"], "boot_mode": "uefi"}
    return specs | {f"capabilities:{name}": value for name, value in some(rng, stats.items(), 0.3)}


def large(rng, shape, sizes, _metadata):
    """One size at the host's limit, or just beside it."""
    cells = shape.get("numa_cells") or [shape]
    vcpus, ram, disk = sum(cell["vcpus"] for cell in cells), sum(cell["memory_mb"] for cell in cells), shape["disk_gb"]
    if shape["name"].startswith("big"):
        vcpus, ram, disk = 32, 32768, 500
    sizes |= rng.choice(
        [
            {"vcpus": vcpus + rng.choice([-1, 0, 0, 1])},
            {"vcpus": max(vcpus // 2, 1)},
            {"ram": ram - rng.choice([0, 511, 512, 512, 2048])},
            {"ram": int((ram - 512) * 0.8) + rng.choice([0, 1])},
            {"disk": disk - rng.choice([0, 15])},
            {"disk": disk - 20, "ephemeral": 19, "swap": rng.choice([1, 1024, 1025])},
        ]
    )
    return {}


def traits(rng, shape, _sizes, _metadata):
    own = shape.get("traits", [])
    chosen = rng.sample([*CUSTOM_TRAITS, "HW_CPU_X86_AVX512F", "STORAGE_DISK_SSD"], rng.randint(1, 2))
    return {f"trait:{name}": "required" if (name in own) == (rng.random() < 0.9) else "forbidden" for name in chosen}


def aggregate_keys(rng, _shape, _sizes, metadata):
    own = [(key, rng.choice(value.split(",")).strip()) for key, value in metadata if key in METADATA] or [("pool", "a")]
    specs = {}
    for key, value in rng.sample(own, min(len(own), rng.choice([1, 1, 2]))):
        if rng.random() < (0.5 if key in EXPRESSIONS else 0.2):
            key = key if key in EXPRESSIONS else rng.choice(list(EXPRESSIONS))
            value = rng.choice(EXPRESSIONS[key])
        specs[key if ":" not in key and rng.random() < 0.2 else AGG + key] = value
    return specs


def capabilities(rng, *_):
    key = rng.choice(list(CAPABILITIES))
    return {key: rng.choice(CAPABILITIES[key])}


def feature(rng, *_):
    return rng.choice(FEATURES)


def devices(rng, shape, _sizes, _metadata):
    suffixes = rng.choice([[""], ["1"], ["", "1"], ["1", "2"], ["1", "_b"], ["1", "2", "3"]])
    specs = {}
    for suffix in suffixes:
        child = rng.choice(shape["children"])
        for name in some(rng, child["resources"], 0.7) or [rng.choice([*child["resources"], *DEVICE_CLASSES])]:
            specs[f"resources{suffix}:{name}"] = str(rng.choice([1, 1, 1, 1, 2, 2, 3]))
        for trait in some(rng, CUSTOM_TRAITS, 0.2):
            specs[f"trait{suffix}:{trait}"] = "required" if trait in child["traits"] else "forbidden"
    if sum(map(bool, suffixes)) > 1 and rng.random() < 0.93:
        specs["group_policy"] = rng.choice(["none", "isolate"])
    return specs


def numa(rng, shape, sizes, _metadata):
    cell, vcpus, specs = rng.choice(shape["numa_cells"]), sizes["vcpus"], {}
    nodes = rng.choice([1, 2, 2]) if len(shape["numa_cells"]) > 1 else rng.choice([1] * 9 + [2])
    if nodes > 1:
        vcpus = sizes["vcpus"] = rng.choice([2, 4, 4, 6, 8])
        if rng.random() < 0.3:
            specs |= {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": f"0-{vcpus - 1},^0"}
            specs |= {"hw:numa_mem.0": str(sizes["ram"] // 4), "hw:numa_mem.1": str(sizes["ram"] * 3 // 4)}
    elif rng.random() < 0.2:
        sizes |= rng.choice([{"ram": rng.choice([4096, 5120, 7168, 8192])}, {"vcpus": rng.choice([3, 5, 8])}])
        vcpus = sizes["vcpus"]
    if rng.random() < 0.45:
        own = [{"2M": rng.choice(["2048", "2MB"]), "1G": "1GB"}[size] for size in cell["huge_pages"]]
        specs["hw:mem_page_size"] = rng.choice([*own, *own, *["large"] * len(own), "any", "small"])
        if "hw:numa_mem.0" not in specs and rng.random() < 0.6:
            sizes["ram"] = nodes * (1024 if "1G" in cell["huge_pages"] else 512)
    if rng.random() < (0.7 if cell["pcpus"] or not has_cpu_sets(shape) else 0.1):
        specs |= pinning(rng, vcpus, shape["threads"])
    if "pci" in shape and rng.random() < 0.3:
        specs |= pci(rng, shape)
    return specs | {"hw:numa_nodes": str(nodes)} if nodes > 1 or rng.random() < 0.6 else specs


def pinning(rng, vcpus, threads):
    emulator = rng.choice([None, None, None, "isolate", "share"])
    choices = [{"hw:cpu_policy": "dedicated"}] * 3 + [{"resources:PCPU": str(vcpus + (emulator == "isolate"))}]
    if vcpus > 1:
        choices += [{"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": rng.choice(["^0", "0", "1"])}]
        choices += [
            {
                "hw:cpu_policy": rng.choice(["mixed", "dedicated"]),
                "hw:cpu_realtime": "yes",
                "hw:cpu_realtime_mask": "^0",
            }
        ]
    specs = rng.choice(choices) | ({"hw:emulator_threads_policy": emulator} if emulator else {})
    suits, trait = ("require", "required") if threads > 1 else ("isolate", "forbidden")
    stated = {"hw:cpu_thread_policy": rng.choice([suits, suits, "prefer", "require", "isolate"])}
    return specs | rng.choice([{}, {}, {}, stated, stated, {"trait:HW_CPU_HYPERTHREADING": trait}])


def pci(rng, shape, *_):
    own = [name for name, product in ALIASES.items() for pool in shape["pci"] if pool["product_id"] == product]
    wanted = ", ".join(
        f"{rng.choice(own)}:{rng.choice([1, 1, 1, 1, 2, 2, 3, 0])}" for _ in range(rng.choice([1, 1, 1, 2]))
    )
    policy = some(rng, [("hw:pci_numa_affinity_policy", rng.choice(POLICIES))], 0.35)
    return {"pci_passthrough:alias": wanted, **dict(policy)}
