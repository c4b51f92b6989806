"""Rules about the scheduler's filters, weighers and options, and about hints."""

from flavorctl.findings import Rule

UNKNOWN_FILTER = Rule(
    "unknown-filter",
    "error",
    "A filter or weigher is misspelt. The scheduler does not start with a filter that it cannot find.",
    "spell the name as Nova does",
)
UNAVAILABLE_FILTER = Rule(
    "unavailable-filter",
    "error",
    "The declared release no longer has a filter or weigher, or does not have it yet.",
    "remove it from nova.conf and from the catalog",
)
DEPRECATED_FILTER = Rule(
    "deprecated-filter",
    "warning",
    "A filter still works in the declared release, but is gone from a later one.",
    "remove it before the upgrade",
)
SITE_FILTER = Rule(
    "site-filter",
    "note",
    "A filter is not Nova's, so flavorctl cannot tell which hosts it removes.",
    "check placement on the real cloud with `flavorctl verify`",
)
UNAVAILABLE_OPTION = Rule(
    "unavailable-option",
    "warning",
    "The declared release does not have a scheduler option, so Nova ignores it.",
    "remove it, or correct cloud.release",
)
DEPRECATED_OPTION = Rule(
    "deprecated-option",
    "warning",
    "The declared release still reads a scheduler option, but has deprecated it.",
    "stop relying on it before an upgrade",
)

UNKNOWN_HINT = Rule(
    "unknown-hint",
    "warning",
    "None of Nova's filters reads a scheduler hint. Nova silently accepts it.",
    "correct the name, unless a filter of the site's own reads it",
)
UNUSED_HINT = Rule(
    "unused-hint",
    "warning",
    "The API knows a hint, but it has no effect on this request.",
    "leave the hint out",
)
HINT_FILTER_OFF = Rule(
    "hint-filter-off",
    "warning",
    "The filter that reads a hint is off, or not known to be on. Without it the hint does nothing.",
    "enable the filter in nova.conf and list it in cloud.scheduler.enabled_filters",
)
