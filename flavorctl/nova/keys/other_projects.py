"""Extra specs that belong to other projects and to forks of Nova."""

from flavorctl.nova.keys.records import BOOLEAN, COUNT, EXPRESSION, NEVER, TEXT, Key, Value, choice

_SCS_NAME = Value("pattern", pattern=r"SCS-\S+", form="an SCS flavor name, such as SCS-2V-4-20s")

_BY_OWNER: dict[str, tuple[tuple[str, Value, str], ...]] = {
    "Ironic": (
        ("capabilities:cpu_arch", EXPRESSION, "Matches a bare-metal node's architecture. Cortex reads it too."),
        ("capabilities:boot_mode", EXPRESSION, "Matches and selects a node's boot mode: uefi or bios."),
        ("capabilities:secure_boot", EXPRESSION, "Matches nodes that can use Secure Boot, and turns it on."),
        ("capabilities:disk_label", EXPRESSION, "Matches and selects a node's partition table: gpt or msdos."),
        ("capabilities:raid_level", EXPRESSION, "Matches the RAID level of a node's root disk."),
        ("capabilities:pci_gpu_devices", EXPRESSION, "Matches the number of GPUs that inspection found."),
    ),
    "Blazar": (
        ("blazar:preemptible", BOOLEAN, "Lets servers run on pool hosts until a lease needs them."),
        ("affinity_id", TEXT, "Ties a flavor that Blazar made to the hosts of its reservation."),
    ),
    "Skyline": (
        (":architecture", TEXT, "The tab that lists the flavor, such as x86_architecture or bare_metal."),
        (":category", TEXT, "The group within that tab, such as general_purpose or memory_optimized."),
    ),
    "Glance metadata definitions": tuple(
        (f"CIM_{schema}_{{name}}", TEXT, f"Describes {what} in DMTF's terms. Horizon offers it; no driver reads it.")
        for schema, what in (
            ("PASD", "a processor"),
            ("RASD", "a resource"),
            ("SASD", "storage"),
            ("VSSD", "a virtual system"),
        )
    ),
    "SCS": (
        ("scs:name-v{n}", _SCS_NAME, "A standard name of the flavor: v1 has colons, v2 dashes; others are aliases."),
        (
            "scs:cpu-type",
            choice("crowded-core", "shared-core", "dedicated-thread", "dedicated-core"),
            "How much of a physical core a vCPU is promised.",
        ),
        ("scs:disk{n}-type", choice("network", "hdd", "ssd", "nvme"), "What disk n, counted from 0, is stored on."),
    ),
    "SAP": (
        ("catalog:alias", TEXT, "More names under which the flavor is listed."),
        ("catalog:description", TEXT, "A description to show with the flavor."),
        ("quota:separate", BOOLEAN, "Counts the flavor's servers against a quota of their own."),
        ("quota:instance_only", BOOLEAN, "Counts the server, but not its cores and memory."),
        ("quota:hw_version", TEXT, "Counts cores and memory against the quota of this hardware generation."),
        ("reservation:cpu", COUNT, "The CPUs to set aside for the guest."),
        ("vmware:evc_mode", TEXT, "The CPU generation that the guest is held to."),
        ("vmware:hv_enabled", BOOLEAN, "Lets the guest run a hypervisor."),
        ("host_fraction", TEXT, "The share of a host that the flavor may take."),
    ),
    "StarlingX": (
        ("sw:wrs:auto_recovery", BOOLEAN, "Whether a failed server is restarted."),
        ("sw:wrs:guest:heartbeat", BOOLEAN, "Whether the guest's heartbeat is watched."),
        ("hw:wrs:live_migration_timeout", COUNT, "The seconds that a live migration may take."),
        ("hw:wrs:live_migration_max_downtime", COUNT, "The milliseconds that it may pause the guest."),
    ),
}

KEYS = (
    *(
        Key(name, value, description, owner, validated=NEVER, fork=owner in ("SAP", "StarlingX"))
        for owner, keys in _BY_OWNER.items()
        for name, value, description in keys
    ),
    Key(
        "capabilities:boot_option",
        EXPRESSION,
        "Chose between booting a node from its disk and from the network.",
        "Ironic",
        removed=26,
        validated=NEVER,
    ),
)
