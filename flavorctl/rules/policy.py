"""Rules that a catalog's `policy` turns on."""

from flavorctl.findings import Rule

NODE_CLASS_REQUIRED = Rule(
    "node-class-required",
    "error",
    "policy.require_node_class is set, and a flavor names no node class.",
    "give it a node_class",
)
SPEC_REQUIRED = Rule(
    "spec-required",
    "error",
    "A flavor lacks an extra spec that policy.required_specs lists.",
    "add the spec, or a profile that has it",
)
NAME_PATTERN = Rule(
    "name-pattern", "error", "A flavor's name does not match policy.name_pattern as a whole.", "rename the flavor"
)

SLOW_PATTERN = Rule(
    "slow-pattern",
    "error",
    "A regular expression of the catalog took too long on a name or value, so it is not known whether that matches.",
    "rewrite the pattern so that a text can match in one way only, as in a+(-a+)* for (a+-?)+",
)

CORTEX_HYPERVISOR_TYPE = Rule(
    "cortex-hypervisor-type",
    "error",
    "With policy.cortex: a flavor reaches cortex's KVM pipelines only with capabilities:hypervisor_type set to QEMU "
    "or CH, in that case.",
    "add capabilities:hypervisor_type: QEMU",
)
CORTEX_CAPABILITY = Rule(
    "cortex-capability",
    "error",
    "With policy.cortex: cortex knows only the capabilities hypervisor_type and cpu_arch, as plain values. Any other "
    "key removes every host, and an operator switches the whole filter off.",
    "use a plain value of those two keys, or a trait",
)
CORTEX_TARGETING = Rule(
    "cortex-pin",
    "error",
    "With policy.cortex: a flavor targets its hosts only by means that cortex does not read, so it may land anywhere.",
    "target them with a trait that has no group suffix: `flavorctl migrate --to traits`",
)
CORTEX_IGNORED = Rule(
    "cortex-ignored",
    "warning",
    "With policy.cortex: cortex chooses a host without regard to a key or an isolated aggregate.",
    "make sure that a required or forbidden trait with no group suffix keeps the flavor to suitable hosts",
)
