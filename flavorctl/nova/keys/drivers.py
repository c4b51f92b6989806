"""Nova's extra specs that one virt driver reads: quota, vmware and powervm."""

from flavorctl.nova.keys.records import BOOLEAN, COUNT, INTEGER, POSITIVE, TEXT, Key, Value, choice

CPU_SHARES = "quota:cpu_shares"
CPU_SHARES_BY_CGROUPS = {"v1": range(2, 262_144 + 1), "v2": range(1, 10_000 + 1)}

LIBVIRT_RANGES = {
    CPU_SHARES: range(1, 262_144 + 1),
    "quota:cpu_period": range(1000, 1_000_000 + 1),
    "quota:cpu_quota": range(1000, 2**44),
    **{
        f"quota:disk_{direction}_{unit}_sec": range(1, 10**15 + 1)
        for direction in ("read", "write", "total")
        for unit in ("bytes", "iops")
    },
}
"""The limits that some libvirt host takes (its vircgroup.h and QEMU_BLOCK_IOTUNE_MAX). Nova passes on any number."""

_LIBVIRT = (
    Key(
        CPU_SHARES, COUNT, "libvirt: the guest's weight when guests compete for CPU time. Every host takes 2 to 10000."
    ),
    Key("quota:cpu_period", COUNT, "libvirt: the microseconds over which quota:cpu_quota is counted."),
    Key("quota:cpu_quota", INTEGER, "libvirt: the microseconds that a vCPU may run in a period. Negative is no limit."),
    *(
        Key(
            f"quota:disk_{direction}_{unit}_sec",
            COUNT,
            f"libvirt: the most {what} a second on each local disk, {doing}.",
        )
        for direction, doing in (("read", "reading"), ("write", "writing"), ("total", "reading and writing together"))
        for unit, what in (("bytes", "bytes"), ("iops", "operations"))
    ),
    *(
        Key(
            f"quota:vif_{direction}_{measure}",
            COUNT,
            f"libvirt: {what} of each network interface's {direction} traffic.",
            needs=None if measure == "average" else f"quota:vif_{direction}_average",
        )
        for direction in ("inbound", "outbound")
        for measure, what in (
            ("average", "the sustained rate, in kB/s,"),
            ("peak", "the highest rate, in kB/s,"),
            ("burst", "the kB that may pass at the peak rate,"),
        )
    ),
)

_VMWARE = (
    *(
        Key(f"quota:{resource}_{setting}", value, f"VMware: {what.format(noun)}. libvirt ignores it.")
        for resource, noun in (("cpu", "CPU"), ("memory", "memory"), ("disk_io", "disk I/O"), ("vif", "network"))
        for setting, value, what in (
            ("limit", COUNT, "the ceiling on the guest's {} use"),
            ("reservation", INTEGER, "the {} capacity that is set aside for the guest"),
            ("shares_level", choice("low", "normal", "high", "custom"), "the guest's {} priority"),
            ("shares_share", COUNT, "the guest's {} weight where the level is custom"),
        )
    ),
    Key("vmware:hw_version", TEXT, "VMware: the virtual hardware version, such as vmx-18. libvirt ignores it."),
    Key("vmware:storage_policy", TEXT, "VMware: the storage policy that picks the datastore. libvirt ignores it."),
)

_UNITS = Value("pattern", pattern=r"\d+\.\d+", form="a number with a decimal point, such as 0.5")
_BYTE = Value("integer", minimum=0, maximum=255)
_MEMORY = Value("integer", minimum=256)
_POWERVM = (
    ("min_mem", _MEMORY, "the least MiB of memory that the partition can shrink to"),
    ("max_mem", _MEMORY, "the most MiB of memory that it can grow to"),
    ("min_vcpu", POSITIVE, "the fewest vCPUs that it can shrink to"),
    ("max_vcpu", POSITIVE, "the most vCPUs that it can grow to"),
    ("proc_units", _UNITS, "its share of physical processors"),
    ("min_proc_units", _UNITS, "the least such share"),
    ("max_proc_units", _UNITS, "the greatest such share"),
    ("dedicated_proc", BOOLEAN, "whether it has whole processors"),
    ("shared_weight", _BYTE, "its weight when spare processor time is handed out"),
    ("availability_priority", _BYTE, "its rank when a processor fails"),
    ("uncapped", BOOLEAN, "whether it may use more than its share"),
    (
        "dedicated_sharing_mode",
        choice("keep_idle_procs", "share_idle_procs", "share_idle_procs_active", "share_idle_procs_always"),
        "when it lends idle processors",
    ),
    (
        "processor_compatibility",
        choice("default", "POWER6", "POWER6+", "POWER6_Enhanced", "POWER6+_Enhanced", "POWER7", "POWER8"),
        "the processor generation that it sees",
    ),
    ("shared_proc_pool_name", TEXT, "the processor pool that it draws on"),
    ("srr_capability", BOOLEAN, "whether another host can restart it"),
)

KEYS = (
    *_LIBVIRT,
    *_VMWARE,
    *(Key(f"powervm:{name}", value, f"PowerVM: {what}.", deprecated=25, removed=26) for name, value, what in _POWERVM),
)
