"""Rules about bare-metal classes and flavors."""

from flavorctl.findings import Rule

ZEROS = Rule(
    "bare-metal-zeros",
    "error",
    "A bare-metal flavor still asks Placement for vCPUs, RAM or disk.",
    "set resources:VCPU, resources:MEMORY_MB and resources:DISK_GB to 0, or use a node class with resource_class",
    judges_hosts=True,
)
AMOUNT = Rule(
    "bare-metal-amount",
    "error",
    "A bare-metal flavor does not ask for exactly one unit of one resource class.",
    "ask for exactly 1 of the machine's class",
    judges_hosts=True,
)
RESOURCE_CLASS = Rule(
    "bare-metal-class",
    "error",
    "A node class's `resource_class` is that of another class, or of no machine.",
    "write it as `openstack baremetal node show -f value -c resource_class` does",
    judges_hosts=True,
)
BY_SERVICE = Rule(
    "bare-metal-aggregate",
    "warning",
    "An aggregate is used to tell bare-metal machines apart.",
    "tell machines apart by resource class or by traits set in Ironic",
    judges_hosts=True,
)
TUNING = Rule(
    "bare-metal-tuning",
    "warning",
    "A bare-metal flavor has a key that tunes a virtual machine.",
    "remove the key",
    judges_hosts=True,
)
TRAIT_WIPED = Rule(
    "bare-metal-trait",
    "warning",
    "A node class that flavors target by a trait has Ironic machines.",
    "give the class a resource_class, or set the trait on the nodes in Ironic too",
    judges_hosts=True,
)
