"""Nova's extra specs that shape the guest: hw, hw_rng, hw_video and os."""

from flavorctl.nova.keys.records import BOOLEAN, COUNT, NEVER, POSITIVE, Key, Value, choice

# These patterns take the same texts as Nova's, which can backtrack for hours on a long value that does not fit.
_CPUS = Value("cpus", pattern=r"\^?\d+(-\d+|,\^?\d+)*", form="vCPU numbers and ranges, such as 0-3,^2,6")
_LABELS = Value("pattern", pattern=r"(?a)\w+(,\w+)*,?", form="labels with commas between, such as SMALL,LARGE")
_PAGES = Value(
    "pages",
    pattern=r"small|large|any|\d+([kKMGT]i?)?(B|b|bit)?",
    form="small, large, any, a number of KiB, or a size such as 2MB or 1GB",
)
_TOPOLOGY = {"sockets": "sockets", "cores": "cores to a socket", "threads": "threads to a core"}

_CPU = (
    Key(
        "hw:cpu_policy",
        choice("shared", "dedicated", "mixed"),
        "Whether vCPUs float over the host's shared CPUs, each get a CPU of their own, or some of each.",
    ),
    Key(
        "hw:cpu_thread_policy",
        choice("prefer", "isolate", "require"),
        "For pinned vCPUs: take any host, only one without hardware threads (isolate), or only one with them.",
    ),
    Key(
        "hw:emulator_threads_policy",
        choice("share", "isolate"),
        "Moves QEMU's own threads off the pinned CPUs: to the host's shared CPUs, or to one more dedicated CPU.",
    ),
    Key("hw:cpu_dedicated_mask", _CPUS, "The vCPUs that are pinned under the mixed policy."),
    Key("hw:cpu_realtime", BOOLEAN, "Runs pinned vCPUs under the host's real-time scheduler."),
    Key(
        "hw:cpu_realtime_mask",
        _CPUS,
        "The real-time vCPUs. A mask that starts with ^ means all but those.",
        needs="hw:cpu_realtime",
    ),
    *(Key(f"hw:cpu_{part}", POSITIVE, f"How many {what} the guest should see.") for part, what in _TOPOLOGY.items()),
    *(
        Key(f"hw:cpu_max_{part}", POSITIVE, f"The most {what} that the guest may see.", validated=range(32, 1000))
        for part, what in _TOPOLOGY.items()
    ),
    *(
        Key(
            f"hw:max_cpu_{part}",
            POSITIVE,
            "A misspelling that older validators accepted in place of the real key.",
            replacement=f"hw:cpu_max_{part}",
            validated=range(30),
            dead=True,
        )
        for part in _TOPOLOGY
    ),
    Key("hw:pmu", BOOLEAN, "Gives the guest the CPU's performance counters, at some cost in latency."),
    Key("hw:hide_hypervisor_id", BOOLEAN, "Hides the hypervisor's signature, for drivers that refuse to run in a VM."),
    Key(
        "hide_hypervisor_id",
        BOOLEAN,
        "The older spelling. With no namespace, it is also matched against aggregate metadata.",
        deprecated=22,
        replacement="hw:hide_hypervisor_id",
    ),
    Key(
        "hw:maxphysaddr_mode",
        choice("passthrough", "emulate"),
        "Whether the guest has the host's physical address width or an emulated one.",
        first=29,
        validated=NEVER,
    ),
    Key(
        "hw:maxphysaddr_bits",
        POSITIVE,
        "The guest's physical address width. ComputeCapabilitiesFilter removes hosts with less.",
        first=29,
        validated=NEVER,
    ),
)

_MEMORY = (
    Key("hw:mem_page_size", _PAGES, "The pages behind the guest's memory. Any value gives the guest a NUMA topology."),
    Key("hw:locked_memory", BOOLEAN, "Keeps the guest's memory out of swap. Needs hw:mem_page_size.", first=26),
    Key("hw:numa_nodes", POSITIVE, "How many NUMA cells the guest has. Each needs a host cell of its own."),
    Key("hw:numa_cpus.{n}", _CPUS, "The vCPUs of guest cell n, counted from 0, for cells of unequal size."),
    Key("hw:numa_mem.{n}", POSITIVE, "The MiB of memory in guest cell n, counted from 0."),
    Key(
        "hw:pci_numa_affinity_policy",
        choice("required", "preferred", "legacy", "socket"),
        "How near to the guest's cells a PCI device must be. Overrides the alias's own policy.",
    ),
    Key("hw:pmem", _LABELS, "One persistent-memory namespace for each label."),
    Key("hw:mem_encryption", BOOLEAN, "Has the CPU encrypt the guest's memory. Needs a UEFI image."),
    Key(
        "hw:mem_encryption_model",
        choice("amd-sev", "amd-sev-es", "amd-sev-snp", "intel-tdx")._replace(
            newer=(("amd-sev-snp", 34), ("intel-tdx", 34))
        ),
        "The technology behind hw:mem_encryption.",
        first=32,
        needs="hw:mem_encryption",
    ),
)

_DEVICES = (
    Key("hw:boot_menu", BOOLEAN, "Shows the firmware's boot menu."),
    Key("hw:serial_port_count", COUNT, "The number of serial ports, and the most that an image may ask for."),
    Key("hw:vif_multiqueue_enabled", BOOLEAN, "Gives virtio network interfaces a queue for each vCPU.", first=25),
    Key("hw:virtio_packed_ring", BOOLEAN, "Uses virtio's packed queues for network interfaces.", first=29),
    Key(
        "hw:watchdog_action",
        choice("disabled", "none", "pause", "poweroff", "reset"),
        "Adds a watchdog, and says what happens to a guest that stops responding.",
    ),
    Key("hw_watchdog_action", Value(), "Now an image property only.", removed=15, replacement="hw:watchdog_action"),
    Key(
        "hw:viommu_model",
        choice("auto", "intel", "smmuv3", "virtio"),
        "Gives the guest an IOMMU. On x86 it needs the machine type q35.",
        first=26,
    ),
    Key("hw:tpm_version", choice("1.2", "2.0"), "Gives the guest an emulated TPM of this version."),
    Key(
        "hw:tpm_model",
        choice("tpm-tis", "tpm-crb"),
        "The TPM's interface. tpm-crb needs version 2.0.",
        needs="hw:tpm_version",
    ),
    Key(
        "hw:tpm_secret_security",
        choice("user", "host", "deployment"),
        "Who can read the secret that protects the TPM's state, and so who can start or move the server.",
        first=33,
        needs="hw:tpm_version",
    ),
    Key(
        "hw:sound_model",
        choice("ac97", "es1370", "ich6", "ich9", "pcspk", "sb16", "usb", "virtio"),
        "Gives the guest a sound card.",
        first=32,
    ),
    Key("hw:usb_model", choice("none", "nec-xhci", "qemu-xhci"), "The guest's USB controller.", first=32),
    Key(
        "hw:redirected_usb_ports",
        Value("integer", minimum=0, maximum=15),
        "How many USB devices a SPICE client can hand to the guest.",
        first=32,
    ),
    Key("hw:ephemeral_encryption", BOOLEAN, "Asks for a host that encrypts the server's local disks.", first=26),
    Key(
        "hw:ephemeral_encryption_format",
        choice("plain", "luks", "luksv2"),
        "The format in which hw:ephemeral_encryption encrypts the disks.",
        first=26,
        needs="hw:ephemeral_encryption",
    ),
    Key("hw_rng:allowed", BOOLEAN, "Whether the guest gets a random number device. It does unless this is false."),
    Key(
        "hw_rng:rate_bytes",
        COUNT,
        "The bytes that the guest may read from that device in each period.",
        needs="hw_rng:rate_period",
    ),
    Key("hw_rng:rate_period", COUNT, "The period of hw_rng:rate_bytes, in milliseconds.", needs="hw_rng:rate_bytes"),
    Key("hw_video:ram_max_mb", COUNT, "The most MiB of video memory that an image may ask for."),
    Key(
        "os:secure_boot",
        choice("disabled", "optional", "required")._replace(refused=("optional",)),
        "UEFI Secure Boot. With required, only hosts that offer it are chosen.",
    ),
    Key("os:monitors", Value("integer", minimum=1, maximum=8), "Hyper-V: the number of displays.", removed=29),
    Key(
        "os:resolution",
        choice("1024x768", "1280x1024", "1600x1200", "1920x1200", "2560x1600", "3840x2160"),
        "Hyper-V: the largest screen size.",
        removed=29,
    ),
    Key("os:vram", choice("64", "128", "256", "512", "1024"), "Hyper-V: MiB of video memory.", removed=29),
)

KEYS = (*_CPU, *_MEMORY, *_DEVICES)
