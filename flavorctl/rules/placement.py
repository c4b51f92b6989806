"""Rules about the hosts that flavors can land on."""

from flavorctl.findings import Rule

NO_HOST = Rule(
    "no-host",
    "error",
    "No host would accept a flavor, even if it were empty and in service. It is a warning where a host, an aggregate "
    "or a scheduler option that the catalog does not list could change that.",
    "`flavorctl explain` shows what each stage of scheduling does to the flavor",
    judges_hosts=True,
)
NO_GROUP_POLICY = Rule(
    "no-group-policy",
    "error",
    "A flavor has several numbered request groups and no group_policy, so Placement refuses every request for it.",
    "add group_policy: none, or isolate",
    judges_hosts=True,
)
EMPTY_CLASS = Rule(
    "empty-class",
    "error",
    "A node class has flavors and no host. It is a warning where its members are someone else's job.",
    "list its hosts, or retire its flavors",
    judges_hosts=True,
)
PLACEMENT_UNKNOWN = Rule(
    "placement-unknown",
    "warning",
    "Nothing known rules a flavor out, but too little is known of the hosts to say that one would accept it. It is a "
    "note where the catalog promises nothing or could not say more.",
    "declare the hardware of the node classes, or lint with --snapshot",
    judges_hosts=True,
)

OUTSIDE_CLASS = Rule(
    "outside-class",
    "error",
    "A flavor can land on a host that is in none of its node classes. It is a warning where the host cannot be judged.",
    "add those hosts to the class, or take the class's trait or metadata off them",
    judges_hosts=True,
)
EXCLUSIVE_REACHED = Rule(
    "exclusive-reached",
    "error",
    "A flavor of another node class, or of none, can land on an exclusive class. It is a warning where the hosts "
    "cannot be judged.",
    "give each such flavor a node_class, or set `pinning: traits` on the exclusive class",
    judges_hosts=True,
)
REACHED_BY_UNMANAGED = Rule(
    "exclusive-reached-by-unmanaged",
    "warning",
    "A flavor that is only in the cloud can land on an exclusive class. This stops no apply, which could not fix "
    "it; plan refuses a change that lets such a flavor in.",
    "add those flavors to the catalog, or prune any that neither users nor services such as Octavia need; "
    "isolation keeps out any that do not require the class's trait",
    judges_hosts=True,
)
UNUSED_CLASS = Rule(
    "unused-class",
    "warning",
    "No flavor can land on a node class, so its hosts stand idle.",
    "give it a flavor that fits its hosts, or remove the class",
    judges_hosts=True,
)

REACHED_BY_IMAGE = Rule(
    "exclusive-reached-by-image",
    "warning",
    "Only isolation keeps a flavor off an exclusive class, so it lands there when it is booted from an image that "
    "requires the class's trait. Any member of a project can upload such an image.",
    "bring the flavor into the catalog, or prune it",
    judges_hosts=True,
)

UNTARGETED_FLAVOR = Rule(
    "unpinned-flavor",
    "warning",
    "A flavor that targets no hosts can land on hosts that other flavors target, and use up their room. Targeting "
    "hosts keeps a flavor on them, but keeps no other flavor off.",
    "give the flavor a node_class too, or make those hosts a node class with exclusive: true",
    judges_hosts=True,
)

HARDWARE_DIFFERS = Rule(
    "hardware-differs",
    "warning",
    "The cloud contradicts a node class's hardware. Commands that read the cloud go by the cloud, so only what is "
    "judged without it is wrong. It is a note where the class leaves the value to Nova's default.",
    "correct the hardware, or make it a list with an entry for each kind of host",
    judges_hosts=True,
)

NO_HOST_BY_DEFAULT = Rule(
    "no-host-by-default",
    "warning",
    "A flavor has hosts, but default_schedule_zone, image_properties_default_architecture or isolated_hosts keeps a "
    "boot off them unless it names another zone, or its image names another architecture or is among isolated_images.",
    "tell users what to name, or change the default in nova.conf",
    judges_hosts=True,
)
SEVERAL_ARCHITECTURES = Rule(
    "several-architectures",
    "warning",
    "A flavor can land on hosts of different CPU architectures, and nothing chooses between them for an image without "
    "hw_architecture. Such a server becomes active on the wrong one, and never boots.",
    "make a flavor for each architecture, or set image_properties_default_architecture",
    judges_hosts=True,
)
NO_PAGE_SIZE = Rule(
    "no-page-size",
    "warning",
    "A flavor without hw:mem_page_size can land on hosts with huge pages. Placement counts those pages as RAM, and "
    "the servers cannot use them, so Nova schedules more servers than the host's memory holds.",
    "set hw:mem_page_size to a size of the hosts' huge pages, or to small if one NUMA cell's small pages can hold the "
    "guest, or keep the flavor off the class",
    judges_hosts=True,
)
NO_DEVICE_REQUESTED = Rule(
    "no-device-requested",
    "warning",
    "A flavor belongs to a node class whose hosts all have GPUs or other devices, and asks for none. Its servers get "
    "no device, and take the CPUs and RAM that the devices need.",
    "ask for one with a resources: key or pci_passthrough:alias, or give the flavor another node_class",
    judges_hosts=True,
)
NO_DEDICATED_CPUS = Rule(
    "no-dedicated-cpus",
    "note",
    "A flavor pins its vCPUs, and its node class has no dedicated CPUs. Nova pins them to any CPU of a host that has "
    "neither cpu_dedicated_set nor cpu_shared_set, and refuses a host that has only cpu_shared_set.",
    "state hardware.dedicated_cpus: the size of cpu_dedicated_set, or 0 if the hosts have only a cpu_shared_set",
    judges_hosts=True,
)
NO_IMAGE_METADATA = Rule(
    "no-image-metadata",
    "note",
    "AggregateImagePropertiesIsolation is on, and no aggregate has metadata that it reads. Nova drops every image "
    "property that is not a standard one, so a site's own key keeps no image out. It is a warning for a standard "
    "property that the filter skips because of its namespace option.",
    "if a key is meant for images, use trait:CUSTOM_NAME=required on the images and on an isolated aggregate instead",
    judges_hosts=True,
)

FILTER_OFF = Rule(
    "filter-off",
    "error",
    "A key that targets hosts, isolates them or asks for hardware relies on a filter or prefilter that "
    "cloud.scheduler does not enable. Nova stores the key and ignores it. It is a warning where servers may still "
    "land on the right hosts.",
    "enable the filter in nova.conf, and list it in cloud.scheduler",
    judges_hosts=True,
)
FILTER_UNKNOWN = Rule(
    "filter-unknown",
    "warning",
    "Something relies on a filter that is off by default, and the catalog does not declare the scheduler. It is an "
    "error for a node class with projects or with `pinning: aggregate`, which without the filter promises nothing.",
    "copy the scheduler's options from nova.conf to cloud.scheduler",
    judges_hosts=True,
)
UNKNOWN_ALIAS = Rule(
    "unknown-pci-alias",
    "error",
    "A flavor asks for a PCI alias that cloud.scheduler.pci_aliases lacks, so Nova refuses every boot. It is a "
    "warning where the catalog lists no aliases.",
    "define the alias under [pci] in nova.conf, and list it in cloud.scheduler.pci_aliases",
    judges_hosts=True,
)
