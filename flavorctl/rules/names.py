"""Rules about the names and ids of flavors, aggregates, traits and keys."""

from flavorctl.findings import Rule

NAME_COLLISION = Rule(
    "name-collision",
    "error",
    "Two flavors or aggregates have one name or id, at least to MySQL, which ignores case, accents and trailing "
    "blanks; or two node classes would get the same trait or metadata.",
    "rename one of them",
)
DECLARED_UNMANAGED = Rule(
    "declared-unmanaged",
    "error",
    "The catalog declares something that an `unmanaged` pattern matches, so it would never be written.",
    "narrow the pattern, or remove the declaration",
)

INVALID_NAME = Rule(
    "invalid-name",
    "error",
    "The compute API refuses a name, id, zone or description, or would store it in another form.",
    "use printable characters only, with no blank at either end",
)
UNKNOWN_TRAIT = Rule(
    "unknown-trait",
    "error",
    "A trait is neither a standard one nor of the form CUSTOM_NAME. Placement cannot hold it.",
    "use a standard trait, or CUSTOM_ followed by capitals, digits and underscores",
)
UNKNOWN_RESOURCE_CLASS = Rule(
    "unknown-resource-class",
    "error",
    "A resource class is neither a standard one nor of the form CUSTOM_NAME. The scheduler silently drops it.",
    "use a standard class, or CUSTOM_ followed by capitals, digits and underscores",
)
KEY_SYNTAX = Rule(
    "key-syntax",
    "error",
    "The API refuses an extra spec or metadata key, or the key has a blank at an end, which nothing trims.",
    "use 1 to 255 of the ASCII letters, digits, blank and - _ : .",
)
VALUE_SYNTAX = Rule(
    "value-syntax",
    "error",
    "A value is too long for the API, or has a character that Nova's MySQL tables cannot store.",
    "use at most 255 characters, and no emoji or other 4-byte character",
    judges_hosts=True,
)
KEY_COLLISION = Rule(
    "key-collision",
    "error",
    "Two keys of one object differ only in case or trailing blanks. MySQL takes them for one, and the write fails.",
    "keep one of the two",
)
