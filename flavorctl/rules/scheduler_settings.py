"""Rules about the scheduler's filters, weighers and options, and about hints."""

from flavorctl.findings import Rule

UNKNOWN_FILTER = Rule(
    "unknown-filter",
    "error",
    "A misspelt filter or weigher. The scheduler does not start with a filter that it cannot find.",
    "spell the name as Nova does",
)
UNAVAILABLE_FILTER = Rule(
    "unavailable-filter",
    "error",
    "A filter or weigher that the declared release no longer has, or does not have yet.",
    "remove it from nova.conf and from the catalog",
)
DEPRECATED_FILTER = Rule(
    "deprecated-filter",
    "warning",
    "A filter that still works in the declared release and is gone from a later one.",
    "remove it before the upgrade",
)
SITE_FILTER = Rule(
    "site-filter",
    "note",
    "A filter that is not Nova's. flavorctl cannot tell which hosts it removes.",
    "check placement on the real cloud with `flavorctl verify`",
)
UNAVAILABLE_OPTION = Rule(
    "unavailable-option",
    "warning",
    "A scheduler option that the declared release does not have. Nova ignores it.",
    "remove it, or correct cloud.release",
)
DEPRECATED_OPTION = Rule(
    "deprecated-option",
    "warning",
    "A scheduler option that the declared release still reads and has marked for removal.",
    "stop relying on it before an upgrade",
)

UNKNOWN_HINT = Rule(
    "unknown-hint",
    "warning",
    "A scheduler hint that none of Nova's filters reads. Nova accepts it in silence.",
    "correct the name, unless a filter of the site's own reads it",
)
UNUSED_HINT = Rule(
    "unused-hint",
    "warning",
    "A hint that the API knows and that has no effect on this request.",
    "leave the hint out",
)
HINT_FILTER_OFF = Rule(
    "hint-filter-off",
    "warning",
    "The filter that reads a hint is off, or not known to be on. Without it the hint does nothing.",
    "enable the filter in nova.conf and list it in cloud.scheduler.enabled_filters",
)
