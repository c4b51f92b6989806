"""Rules about bare-metal classes and flavors."""

from flavorctl.findings import Rule

ZEROS = Rule(
    "bare-metal-zeros",
    "error",
    "A bare-metal flavor still asks for vCPUs, RAM or disk, which no Ironic node offers.",
    "set resources:VCPU, resources:MEMORY_MB and resources:DISK_GB to 0, or use a node class with resource_class",
    judges_hosts=True,
)
AMOUNT = Rule(
    "bare-metal-amount",
    "error",
    "A bare-metal flavor asks for something other than one unit of one resource class.",
    "ask for exactly 1 of the machine's class",
    judges_hosts=True,
)
RESOURCE_CLASS = Rule(
    "bare-metal-class",
    "error",
    "Nova normalises a node class's resource_class to that of another class, or none of its machines has it.",
    "write it as `openstack baremetal node show -f value -c resource_class` does",
    judges_hosts=True,
)
BY_SERVICE = Rule(
    "bare-metal-aggregate",
    "warning",
    "An aggregate holds a compute service, so its metadata applies to all of that service's machines alike.",
    "tell machines apart by resource class or by traits set in Ironic",
    judges_hosts=True,
)
TUNING = Rule(
    "bare-metal-tuning",
    "warning",
    "A bare-metal flavor has a key that tunes a virtual machine. Ironic ignores it, and the scheduler may not.",
    "remove the key",
    judges_hosts=True,
)
TRAIT_WIPED = Rule(
    "bare-metal-trait",
    "warning",
    "A class that flavors target by a trait has Ironic nodes. At each update, Nova replaces all their traits with "
    "Ironic's.",
    "give the class a resource_class, or set the trait on the nodes in Ironic too",
    judges_hosts=True,
)
