"""Rules about the hosts that flavors can land on."""

from flavorctl.findings import Rule

NO_HOST = Rule(
    "no-host",
    "error",
    "No host would accept a flavor, even if it were empty and in service.",
    "`flavorctl explain` shows what each stage of scheduling does to the flavor",
    judges_hosts=True,
)
NO_GROUP_POLICY = Rule(
    "no-group-policy",
    "error",
    "A flavor has several numbered request groups and no `group_policy`.",
    "add group_policy: none, or isolate",
    judges_hosts=True,
)
EMPTY_CLASS = Rule(
    "empty-class",
    "error",
    "A node class has flavors and no host.",
    "list its hosts, or retire its flavors",
    judges_hosts=True,
)
PLACEMENT_UNKNOWN = Rule(
    "placement-unknown",
    "warning",
    "Too little is known of the hosts to say that one would accept a flavor.",
    "declare the hardware of the node classes, or lint with --snapshot",
    judges_hosts=True,
)

OUTSIDE_CLASS = Rule(
    "outside-class",
    "error",
    "A flavor can land on a host that is in none of its node classes.",
    "add those hosts to the class, or take the class's trait or metadata off them",
    judges_hosts=True,
)
EXCLUSIVE_REACHED = Rule(
    "exclusive-reached",
    "error",
    "A flavor of another node class, or of none, can land on an exclusive class.",
    "give each such flavor a node_class, or set `pinning: traits` on the exclusive class",
    judges_hosts=True,
)
REACHED_BY_UNMANAGED = Rule(
    "exclusive-reached-by-unmanaged",
    "warning",
    "A flavor that is only in the cloud can land on an exclusive class.",
    "add those flavors to the catalog, or prune any that neither users nor services such as Octavia need; "
    "isolation keeps out any that do not require the class's trait",
    judges_hosts=True,
)
UNUSED_CLASS = Rule(
    "unused-class",
    "warning",
    "No flavor of the catalog can land on a node class.",
    "give it a flavor that fits its hosts, or remove the class",
    judges_hosts=True,
)

REACHED_BY_IMAGE = Rule(
    "exclusive-reached-by-image",
    "warning",
    "An image can take a flavor onto an exclusive class.",
    "bring the flavor into the catalog, or prune it",
    judges_hosts=True,
)

UNTARGETED_FLAVOR = Rule(
    "unpinned-flavor",
    "warning",
    "A flavor that targets no hosts can land on hosts that other flavors target.",
    "give the flavor a node_class too, or make those hosts a node class with exclusive: true",
    judges_hosts=True,
)

HARDWARE_DIFFERS = Rule(
    "hardware-differs",
    "warning",
    "The cloud contradicts the `hardware` of a node class.",
    "correct the hardware, or make it a list with an entry for each kind of host",
    judges_hosts=True,
)

NO_HOST_BY_DEFAULT = Rule(
    "no-host-by-default",
    "warning",
    "A flavor has hosts, but a default in nova.conf keeps most boots off them.",
    "tell users what to name, or change the default in nova.conf",
    judges_hosts=True,
)
SEVERAL_ARCHITECTURES = Rule(
    "several-architectures",
    "warning",
    "A flavor can land on hosts of different CPU architectures.",
    "make a flavor for each architecture, or set image_properties_default_architecture",
    judges_hosts=True,
)
NO_PAGE_SIZE = Rule(
    "no-page-size",
    "warning",
    "A flavor without `hw:mem_page_size` can land on hosts with huge pages.",
    "set hw:mem_page_size to a size of the hosts' huge pages, or to small if one NUMA cell's small pages can hold the "
    "guest, or keep the flavor off the class",
    judges_hosts=True,
)
NO_DEVICE_REQUESTED = Rule(
    "no-device-requested",
    "warning",
    "A flavor's node class has GPUs or other devices, and it asks for none.",
    "ask for one with a resources: key or pci_passthrough:alias, or give the flavor another node_class",
    judges_hosts=True,
)
NO_DEDICATED_CPUS = Rule(
    "no-dedicated-cpus",
    "note",
    "A flavor pins its vCPUs, and its node class has no dedicated CPUs.",
    "state hardware.dedicated_cpus: the size of cpu_dedicated_set, or 0 if the hosts have only a cpu_shared_set",
    judges_hosts=True,
)
NO_IMAGE_METADATA = Rule(
    "no-image-metadata",
    "note",
    "AggregateImagePropertiesIsolation is on, and has no metadata to read.",
    "if a key is meant for images, use trait:CUSTOM_NAME=required on the images and on an isolated aggregate instead",
    judges_hosts=True,
)

FILTER_OFF = Rule(
    "filter-off",
    "error",
    "The catalog relies on a filter that `cloud.scheduler` does not enable.",
    "enable the filter in nova.conf, and list it in cloud.scheduler",
    judges_hosts=True,
)
FILTER_UNKNOWN = Rule(
    "filter-unknown",
    "warning",
    "The catalog relies on a filter, and does not say whether it is on.",
    "copy the scheduler's options from nova.conf to cloud.scheduler",
    judges_hosts=True,
)
UNKNOWN_ALIAS = Rule(
    "unknown-pci-alias",
    "error",
    "A flavor asks for a PCI alias that `cloud.scheduler.pci_aliases` lacks.",
    "define the alias under [pci] in nova.conf, and list it in cloud.scheduler.pci_aliases",
    judges_hosts=True,
)
