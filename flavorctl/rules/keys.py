"""Rules about single extra specs and keys of aggregate metadata."""

from flavorctl.findings import Rule

MISSPELT_KEY = Rule(
    "misspelt-key",
    "error",
    "A key is a typo for a known or declared one.",
    "correct the key, or declare it under custom_keys if it is the site's own",
)
UNKNOWN_KEY = Rule(
    "unknown-key",
    "error",
    "A key is in one of Nova's namespaces, but nothing is known to read it.",
    "remove it, or declare it under custom_keys if something at this site reads it",
)
UNDECLARED_KEY = Rule(
    "undeclared-key",
    "warning",
    "A key is in a namespace that is not Nova's, and is not declared.",
    "declare it under custom_keys",
)
BARE_KEY = Rule(
    "bare-key",
    "warning",
    "An extra spec has no namespace.",
    "give it a namespace",
)
UNAVAILABLE_KEY = Rule(
    "unavailable-key",
    "error",
    "The cloud's release does not read a key yet, or no longer does.",
    "remove it, or correct cloud.release",
)
DEPRECATED_KEY = Rule(
    "deprecated-key",
    "warning",
    "The cloud's release still reads a key, but has deprecated it.",
    "stop relying on it before an upgrade",
)
DEAD_KEY = Rule(
    "dead-key",
    "error",
    "Nothing reads a key, although Nova's validator accepts it or once did.",
    "remove it",
)
VENDOR_KEY = Rule(
    "vendor-key",
    "note",
    "A key is in one of Nova's namespaces, but only a vendor's fork reads it.",
    "declare it under custom_keys if the cloud runs that fork, or else remove it",
)
NEWER_TRAIT = Rule(
    "newer-trait",
    "warning",
    "A standard trait is newer than the cloud's release.",
    "look for it in `openstack trait list`, or use a custom trait",
)

INVALID_VALUE = Rule(
    "invalid-value",
    "error",
    "A value is not valid for its key.",
    "see `flavorctl keys KEY` for the values",
)
DOUBTFUL_VALUE = Rule(
    "doubtful-value",
    "warning",
    "Nova accepts a value, but it may not mean what it seems to.",
    "write it in the usual form",
)

INVALID_EXPRESSION = Rule(
    "invalid-expression",
    "error",
    "The scheduler will not read the operator in a value as it looks.",
    "write an operator, a blank and an operand, as in '>= 5', 's!= a', '<in> a' or '<or> a <or> b'",
)
AT_LEAST = Rule(
    "equals-means-at-least",
    "warning",
    'A value uses the operator `=`, which to Nova means "at least".',
    "write >= if that is meant, or == for an equal number",
)

METADATA_PREFIX = Rule(
    "metadata-prefix",
    "error",
    "A key of an aggregate starts with `aggregate_instance_extra_specs:`.",
    "keep the prefix on the flavor only",
)
DEAD_METADATA = Rule(
    "dead-metadata",
    "warning",
    "Metadata looks like a setting, but Nova does not act on it.",
    "remove it",
)
SUFFIXED_TENANT_KEY = Rule(
    "suffixed-tenant-key",
    "warning",
    "A `filter_tenant_id` key has a suffix, which the release's filter ignores.",
    "list every project in filter_tenant_id too, with commas between",
)

ZERO_DISK = Rule(
    "zero-disk",
    "note",
    "A flavor has no root disk.",
    "give it a disk, unless it is meant for boot from volume",
)
