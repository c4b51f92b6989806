"""Rules about single extra specs and keys of aggregate metadata."""

from flavorctl.findings import Rule

MISSPELT_KEY = Rule(
    "misspelt-key",
    "error",
    "A near miss of a known or declared key. Nova stores most of these without a word, and never acts on them.",
    "correct the key, or declare it under custom_keys if it is the site's own",
)
UNKNOWN_KEY = Rule(
    "unknown-key",
    "error",
    "A key in one of Nova's namespaces that nothing is known to read.",
    "remove it, or declare it under custom_keys if something at this site reads it",
)
UNDECLARED_KEY = Rule(
    "undeclared-key",
    "warning",
    "A key in a namespace that is not Nova's. Until it is declared, a slip in it cannot be caught.",
    "declare it under custom_keys",
)
BARE_KEY = Rule(
    "bare-key",
    "warning",
    "A key with no namespace. AggregateInstanceExtraSpecsFilter takes it as a demand on aggregate metadata.",
    "give it a namespace",
)
UNAVAILABLE_KEY = Rule(
    "unavailable-key",
    "error",
    "A key that the declared release no longer reads, or does not read yet.",
    "remove it, or correct cloud.release",
)
DEPRECATED_KEY = Rule(
    "deprecated-key",
    "warning",
    "A key that the declared release still reads and has marked for removal.",
    "stop relying on it before an upgrade",
)
DEAD_KEY = Rule(
    "dead-key",
    "error",
    "A key that Nova's validator takes or once took, although nothing reads it.",
    "remove it",
)
VENDOR_KEY = Rule(
    "vendor-key",
    "note",
    "A key in one of Nova's namespaces that only a vendor's fork reads.",
    "declare it under custom_keys if the cloud runs that fork, or else remove it",
)
NEWER_TRAIT = Rule(
    "newer-trait",
    "warning",
    "A standard trait that is newer than the declared release. If Placement lacks it, no host is ever found.",
    "look for it in `openstack trait list`, or use a custom trait",
)

INVALID_VALUE = Rule(
    "invalid-value",
    "error",
    "A value that its key does not take. Nova refuses it, ignores it, or fails when a server boots.",
    "see `flavorctl keys KEY` for the values",
)
DOUBTFUL_VALUE = Rule(
    "doubtful-value",
    "warning",
    "A value that Nova takes, and that may not mean what it seems to.",
    "write it in the usual form",
)

INVALID_EXPRESSION = Rule(
    "invalid-expression",
    "error",
    "A value that the filters will not read as it looks: it matches no host, drops an operand or crashes the request.",
    "write an operator, a blank and an operand, as in '>= 5', 's!= a', '<in> a' or '<or> a <or> b'",
)
AT_LEAST = Rule(
    "equals-means-at-least",
    "warning",
    "The operator = matches any number that is as large or larger.",
    "write >= if that is meant, or == for an equal number",
)

METADATA_PREFIX = Rule(
    "metadata-prefix",
    "error",
    "Metadata that starts with aggregate_instance_extra_specs:. The filter looks the key up without that prefix.",
    "keep the prefix on the flavor only",
)
DEAD_METADATA = Rule(
    "dead-metadata",
    "warning",
    "Metadata that looks like a setting, and that Nova does not act on.",
    "remove it",
)
SUFFIXED_TENANT_KEY = Rule(
    "suffixed-tenant-key",
    "warning",
    "Before 2024.2, AggregateMultiTenancyIsolation reads filter_tenant_id alone, and no key with a suffix.",
    "list every project in filter_tenant_id too, with commas between",
)

ZERO_DISK = Rule(
    "zero-disk",
    "note",
    "A flavor has no root disk. By Nova's default policy, members can then boot it from a volume only.",
    "give it a disk, unless it is meant for boot from volume",
)
