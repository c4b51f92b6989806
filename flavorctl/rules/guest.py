"""Rules about extra specs that Nova cannot turn into a guest, or that it drops at boot."""

from flavorctl.findings import Rule

BOOT_CONFLICT = Rule(
    "boot-conflict",
    "error",
    "Two extra specs are valid alone but not together. Nova stores the flavor, and then no server boots with it.",
    "change or remove one of the two keys",
)
NEEDS_OTHER_KEY = Rule(
    "needs-other-key",
    "warning",
    "Nova reads this extra spec only together with another one, which the flavor lacks. Unless the image "
    "supplies that, the key has no effect.",
    "add the other key, or remove this one",
)

NUMA_LAYOUT = Rule(
    "numa-layout",
    "error",
    "The flavor's vCPUs and RAM cannot be divided among its NUMA nodes as the keys say. Nova stores the flavor and "
    "then refuses every boot.",
    "give every node, from 0, both hw:numa_cpus.N and hw:numa_mem.N, or give neither and a node count that divides "
    "vcpus and ram",
)
NUMA_IGNORED = Rule(
    "numa-keys-ignored",
    "warning",
    "Nova does not read a key that describes one NUMA node, because the guest has no such node.",
    "set hw:numa_nodes and number the nodes from 0, or remove the key",
)
PAGE_MULTIPLE = Rule(
    "ram-not-page-multiple",
    "error",
    "The RAM of a guest's NUMA node is not a whole number of its pages, so no host can back it.",
    "make the RAM of each NUMA node a multiple of hw:mem_page_size",
)

NEEDS_PINNING = Rule(
    "needs-pinned-cpus",
    "error",
    "A thread policy, isolated emulator threads or real-time vCPUs are asked for on a flavor whose vCPUs are not "
    "pinned. Nova stores the flavor and then refuses every boot.",
    "add hw:cpu_policy: dedicated, or remove the key",
)
CPU_POLICY_CONFLICT = Rule(
    "cpu-policy-conflict",
    "error",
    "Pinning or a thread policy is asked for in two ways, or resources:PCPU does not match vcpus. Nova stores the "
    "flavor and then refuses every boot.",
    "say it once, with hw:cpu_policy and hw:cpu_thread_policy",
)
CPU_MASK = Rule(
    "cpu-mask",
    "error",
    "The mask of dedicated or real-time vCPUs is missing, does not suit the CPU policy, or does not fit the flavor's "
    "vCPUs. Nova stores the flavor and then refuses every boot.",
    "give one mask that holds some of the vCPUs, counted from 0",
)

IMPOSSIBLE_TOPOLOGY = Rule(
    "impossible-cpu-topology",
    "error",
    "No arrangement of sockets, cores and threads within the hw:cpu_max_* limits gives the flavor's vCPUs. The "
    "server is scheduled, and then fails on the hypervisor.",
    "raise or remove a limit, or change vcpus",
)
DROPPED_TOPOLOGY = Rule(
    "dropped-cpu-topology",
    "warning",
    "hw:cpu_sockets, hw:cpu_cores and hw:cpu_threads are only preferences. Nova silently drops those that it cannot "
    "meet, and the guest gets another topology.",
    "make sockets x cores x threads equal vcpus, within any hw:cpu_max_* limit",
)
WINDOWS_SOCKETS = Rule(
    "windows-sockets",
    "warning",
    "Nova gives a guest one socket for each vCPU unless it is told otherwise. Windows Server uses at most 64 sockets, "
    "and desktop editions 2 or 4. A flavor counts as one for Windows if its name, its node class or an extra spec says "
    "so, or if all of its hosts have the metadata os_type or os_distro for Windows alone.",
    "set hw:cpu_max_sockets, and let the other limits allow enough cores",
    judges_hosts=True,
)

NEEDS_MACHINE_TYPE = Rule(
    "needs-machine-type",
    "warning",
    "On x86, a guest with an IOMMU or more than 255 vCPUs needs the machine type q35, and the latter needs an Intel "
    "IOMMU too. Nova's default is pc, on which the server is scheduled and then fails to start. A flavor cannot set "
    "the machine type, so this is a note once the flavor has its IOMMU.",
    "set hw:viommu_model: intel, and hw_machine_type=q35 on the images; ignore the rule once images or hosts have it",
    judges_hosts=True,
)
LIBVIRT_LIMIT = Rule(
    "libvirt-limit",
    "error",
    "Nova stores a quota: value, or a pair of them, that libvirt refuses. The server is scheduled, and then fails to "
    "start. It is a warning where that depends on the host's version of cgroups.",
    "keep the value within libvirt's range",
)
SEVERAL_VGPUS = Rule(
    "several-vgpus",
    "warning",
    "A flavor asks for more vGPUs than its guest may get. NVIDIA's driver gives a guest one vGPU from each card, and "
    "before 2026.1 Nova attaches those of one provider only. The same holds for a custom class of mediated devices, "
    "such as MIG slices, which lint cannot tell from other classes.",
    "from 2026.1, ask for 1 in each numbered group, with group_policy: isolate; before that, ask for one vGPU",
)
