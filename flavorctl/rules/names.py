"""Rules about the names and ids of flavors, aggregates, traits and keys."""

from flavorctl.findings import Rule

NAME_COLLISION = Rule(
    "name-collision",
    "error",
    "Two flavors, aggregates or node classes have the same name or id to Nova.",
    "rename one of them",
)
DECLARED_UNMANAGED = Rule(
    "declared-unmanaged",
    "error",
    "The catalog declares something that an `unmanaged` pattern matches.",
    "narrow the pattern, or remove the declaration",
)

INVALID_NAME = Rule(
    "invalid-name",
    "error",
    "A name, id, zone or description has a form that Nova does not take.",
    "use printable characters only, with no blank at either end",
)
UNKNOWN_TRAIT = Rule(
    "unknown-trait",
    "error",
    "A trait is neither a standard one nor of the form `CUSTOM_NAME`.",
    "use a standard trait, or CUSTOM_ followed by capitals, digits and underscores",
)
UNKNOWN_RESOURCE_CLASS = Rule(
    "unknown-resource-class",
    "error",
    "A resource class is neither a standard one nor of the form `CUSTOM_NAME`.",
    "use a standard class, or CUSTOM_ followed by capitals, digits and underscores",
)
KEY_SYNTAX = Rule(
    "key-syntax",
    "error",
    "A key has a character or a length that Nova refuses, or a blank at an end.",
    "use 1 to 255 of the ASCII letters, digits, blank and - _ : .",
)
VALUE_SYNTAX = Rule(
    "value-syntax",
    "error",
    "A value is too long for Nova, or has a character that it cannot store.",
    "use at most 255 characters, and no emoji or other 4-byte character",
    judges_hosts=True,
)
KEY_COLLISION = Rule(
    "key-collision",
    "error",
    "Two keys of one flavor or aggregate differ only in case or trailing blanks.",
    "keep one of the two",
)
