"""Rules that a catalog's `policy` turns on."""

from flavorctl.findings import Rule

NODE_CLASS_REQUIRED = Rule(
    "node-class-required",
    "error",
    "A flavor names no node class, and `policy.require_node_class` is set.",
    "give it a node_class",
)
SPEC_REQUIRED = Rule(
    "spec-required",
    "error",
    "A flavor lacks an extra spec that `policy.required_specs` lists.",
    "add the spec, or a profile that has it",
)
NAME_PATTERN = Rule(
    "name-pattern", "error", "A flavor's name does not match `policy.name_pattern`.", "rename the flavor"
)

SLOW_PATTERN = Rule(
    "slow-pattern",
    "error",
    "A regular expression of the catalog takes too long on a name or value.",
    "rewrite the pattern so that a text can match in one way only, as in a+(-a+)* for (a+-?)+",
)

CORTEX_HYPERVISOR_TYPE = Rule(
    "cortex-hypervisor-type",
    "error",
    "A flavor does not name a hypervisor type that cortex knows.",
    "add capabilities:hypervisor_type: QEMU",
)
CORTEX_CAPABILITY = Rule(
    "cortex-capability",
    "error",
    "A `capabilities:` key or its operator is one that cortex does not know.",
    "use a plain value of those two keys, or a trait",
)
CORTEX_TARGETING = Rule(
    "cortex-pin",
    "error",
    "A flavor is kept on or off hosts only by means that cortex does not read.",
    "target them with a trait that has no group suffix: `flavorctl migrate --to traits`",
)
CORTEX_IGNORED = Rule(
    "cortex-ignored",
    "warning",
    "cortex chooses a host without regard to one of a flavor's keys.",
    "make sure that a required or forbidden trait with no group suffix keeps the flavor to suitable hosts",
)
