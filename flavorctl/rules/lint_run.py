"""Rules about the run of lint itself: what is ignored, unused or not checked."""

from flavorctl.findings import Rule

UNKNOWN_RULE = Rule(
    "unknown-rule", "warning", "An `ignore` list names a rule that does not exist.", "`flavorctl rules` lists the ids"
)
UNUSED_DEFINITION = Rule(
    "unused-definition", "warning", "A profile or access list is defined and never used.", "use it, or remove it"
)

UNUSED_IGNORE = Rule(
    "unused-ignore",
    "warning",
    "An `ignore` entry hides no finding.",
    "remove the entry",
)

NOT_CHECKED = Rule(
    "not-checked",
    "note",
    "Some checks could not run.",
    "fix the errors, and lint again",
)
