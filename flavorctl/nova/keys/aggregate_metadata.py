"""The keys of aggregate metadata that Nova and its neighbours read."""

from flavorctl.nova.keys.records import COUNT, NEVER, NUMBER, TEXT, Key, Value, choice
from flavorctl.nova.metadata import TENANT_KEY, ZONE_KEY
from flavorctl.nova.settings.weighers import WEIGHERS

_IMAGE_PROPERTIES = ("os_distro", "os_type", "hw_architecture", "hw_machine_type", "hw_firmware_type", "img_hv_type")
_PROJECTS = Value(form="project ids with commas between")

_KEYS = (
    Key(ZONE_KEY, Value(form="a zone name"), "Makes the aggregate a zone. Once set, it cannot be removed."),
    Key(
        "trait:{trait}",
        choice("required"),
        "Closes the hosts to requests that do not require the trait. Needs enable_isolated_aggregate_filtering, and "
        "does not put the trait on the hosts.",
    ),
    Key(
        TENANT_KEY + "{suffix}",
        _PROJECTS,
        "AggregateMultiTenancyIsolation keeps other projects out; it reads suffixed keys from 2024.2. "
        "limit_tenants_to_placement_aggregate keeps a project in, and needs a key for each id.",
    ),
    Key(
        "instance_type",
        Value(form="flavor names with commas between"),
        "AggregateTypeAffinityFilter keeps other flavors out.",
    ),
    Key(
        "flavorctl:trait:{trait}",
        choice("given"),
        "Notes that flavorctl gave the trait to the aggregate's hosts, so that it can take it off again. flavorctl "
        "writes it for each entry of `traits`, and Nova does not read it.",
    ),
    Key("max_instances_per_host", COUNT, "The limit of AggregateNumInstancesFilter. A host's smallest value counts."),
    Key("max_io_ops_per_host", COUNT, "The limit of AggregateIoOpsFilter. A host's smallest value counts."),
    Key(
        "group_policy",
        Value(form="none,isolate"),
        "Lets flavors that have group_policy pass AggregateInstanceExtraSpecsFilter.",
    ),
    *(
        Key(
            weigher.multiplier,
            NUMBER,
            f"Above 0, {weigher.name} prefers {weigher.prefers}. A host's smallest value counts.",
            first=weigher.first,
        )
        for weigher in WEIGHERS
    ),
    *(
        Key(name, TEXT, "AggregateImagePropertiesIsolation refuses an image with another value for this property.")
        for name in _IMAGE_PROPERTIES
    ),
    *(
        Key(
            f"{resource}_allocation_ratio",
            NUMBER,
            "It used to set overcommit. Placement now takes the ratio from each compute node's nova.conf.",
            deprecated=20,
            removed=22,
            dead=True,
        )
        for resource in ("cpu", "ram", "disk")
    ),
    Key("reservation", TEXT, "The reservation that holds the hosts.", "Blazar"),
    Key("affinity_id", TEXT, "Matches the key of that name on the reservation's flavor.", "Blazar"),
    Key("blazar:owner", TEXT, "The project that owns the lease.", "Blazar"),
    Key("blazar:project", TEXT, "A project that may use the reserved hosts.", "Blazar"),
    Key("blazar:tenant", TEXT, "The older name of blazar:project.", "Blazar"),
)

# Nova has no validators for metadata.
KEYS = tuple(key._replace(scope="aggregate", validated=NEVER) for key in _KEYS)
