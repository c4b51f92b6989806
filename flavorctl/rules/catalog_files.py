"""Rules about a catalog's files: their YAML, their includes and the schema."""

from flavorctl.findings import Rule

YAML_SYNTAX = Rule("yaml-syntax", "error", "A file is not valid YAML.", "correct the YAML at this place")
DUPLICATE_KEY = Rule(
    "duplicate-key",
    "error",
    "A key appears twice in one mapping.",
    "remove or rename one of the two",
)
LIMIT_EXCEEDED = Rule(
    "limit-exceeded",
    "error",
    "The catalog is past a limit on its size.",
    "look for a mistake here; `flavorctl rules limit-exceeded` lists the limits",
)

BAD_INCLUDE = Rule(
    "bad-include",
    "error",
    "An `include` names something that cannot be included.",
    "correct the path, which is relative to the file that holds it",
)
NOT_A_ROOT = Rule(
    "not-a-root",
    "error",
    "The file has no `version`, so it is not a whole catalog.",
    "name the root file that includes it; if this is the root, start it with `version: 1`",
)

UNKNOWN_FIELD = Rule(
    "unknown-field", "error", "The catalog format has no such field.", "correct its name or its indentation"
)
INVALID_FIELD = Rule(
    "invalid-field",
    "error",
    "A field's value has the wrong type or form.",
    "correct the value",
)
MISSING_FIELD = Rule("missing-field", "error", "A required field is missing.", "add the field")

UNDEFINED_NAME = Rule(
    "undefined-name",
    "error",
    "A profile, node class, access list or size is used but not defined.",
    "correct the name, or define it",
)
DUPLICATE_NAME = Rule(
    "duplicate-name",
    "error",
    "A name or setting is defined twice in the catalog.",
    "keep one of the two definitions",
)

CLASS_LIST = Rule(
    "class-list",
    "error",
    "A flavor lists several node classes, and one is exclusive or bare metal.",
    "give that class flavors of its own",
)
PUBLIC_WITH_GRANTS = Rule(
    "public-with-grants",
    "error",
    "A flavor is public and also names projects.",
    "remove `public: true`, or remove the projects",
)
