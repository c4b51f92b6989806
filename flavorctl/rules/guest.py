"""Rules about extra specs that Nova cannot turn into a guest, or that it drops at boot."""

from flavorctl.findings import Rule

BOOT_CONFLICT = Rule(
    "boot-conflict",
    "error",
    "Two extra specs are valid alone, but not together.",
    "change or remove one of the two keys",
)
NEEDS_OTHER_KEY = Rule(
    "needs-other-key",
    "warning",
    "An extra spec works only together with another, which the flavor lacks.",
    "add the other key, or remove this one",
)

NUMA_LAYOUT = Rule(
    "numa-layout",
    "error",
    "The vCPUs and RAM cannot be divided among the NUMA nodes as the keys say.",
    "give every node, from 0, both hw:numa_cpus.N and hw:numa_mem.N, or give neither and a node count that divides "
    "vcpus and ram",
)
NUMA_IGNORED = Rule(
    "numa-keys-ignored",
    "warning",
    "A key describes a NUMA node that the guest does not have.",
    "set hw:numa_nodes and number the nodes from 0, or remove the key",
)
PAGE_MULTIPLE = Rule(
    "ram-not-page-multiple",
    "error",
    "The RAM of a guest's NUMA node is not a whole number of its pages.",
    "make the RAM of each NUMA node a multiple of hw:mem_page_size",
)

NEEDS_PINNING = Rule(
    "needs-pinned-cpus",
    "error",
    "A key needs pinned vCPUs, and the flavor does not pin them.",
    "add hw:cpu_policy: dedicated, or remove the key",
)
CPU_POLICY_CONFLICT = Rule(
    "cpu-policy-conflict",
    "error",
    "Pinning or a thread policy is asked for in two ways.",
    "say it once, with hw:cpu_policy and hw:cpu_thread_policy",
)
CPU_MASK = Rule(
    "cpu-mask",
    "error",
    "The mask of dedicated or real-time vCPUs is missing or wrong.",
    "give one mask that holds some of the vCPUs, counted from 0",
)

IMPOSSIBLE_TOPOLOGY = Rule(
    "impossible-cpu-topology",
    "error",
    "No topology within the `hw:cpu_max_*` limits gives the flavor's vCPUs.",
    "raise or remove a limit, or change vcpus",
)
DROPPED_TOPOLOGY = Rule(
    "dropped-cpu-topology",
    "warning",
    "Nova cannot give the guest the sockets, cores or threads that it asks for.",
    "make sockets x cores x threads equal vcpus, within any hw:cpu_max_* limit",
)
WINDOWS_SOCKETS = Rule(
    "windows-sockets",
    "warning",
    "A Windows guest gets more sockets than Windows uses.",
    "set hw:cpu_max_sockets, and let the other limits allow enough cores",
    judges_hosts=True,
)

NEEDS_MACHINE_TYPE = Rule(
    "needs-machine-type",
    "warning",
    "A guest needs the machine type q35, or an IOMMU that it does not get.",
    "set hw:viommu_model: intel, and hw_machine_type=q35 on the images; ignore the rule once images or hosts have it",
    judges_hosts=True,
)
LIBVIRT_LIMIT = Rule(
    "libvirt-limit",
    "error",
    "libvirt refuses the value of a `quota:` key, or a pair of such keys.",
    "keep the value within libvirt's range",
)
SEVERAL_VGPUS = Rule(
    "several-vgpus",
    "warning",
    "A flavor asks for more vGPUs than its guest may get.",
    "from 2026.1, ask for 1 in each numbered group, with group_policy: isolate; before that, ask for one vGPU",
)
