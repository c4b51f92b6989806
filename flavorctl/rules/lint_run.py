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
    "An `ignore` entry hides no finding, and would hide the fault if it came back. An entry for a rule that judges "
    "hosts is checked only with a cloud or a snapshot, and one in a file that other catalogs include is not checked.",
    "remove the entry",
)

NOT_CHECKED = Rule(
    "not-checked",
    "note",
    "Some checks could not run, so the lack of a finding proves nothing about them.",
    "fix the errors, and lint again",
)
