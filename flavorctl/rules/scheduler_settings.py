"""Rules about the scheduler's filters, weighers and options, and about hints."""

from flavorctl.findings import Rule

UNKNOWN_FILTER = Rule(
    "unknown-filter",
    "error",
    "The name of a filter or weigher is misspelt.",
    "spell the name as Nova does",
)
UNAVAILABLE_FILTER = Rule(
    "unavailable-filter",
    "error",
    "The cloud's release does not have a filter or weigher yet, or no longer does.",
    "remove it from nova.conf and from the catalog",
)
DEPRECATED_FILTER = Rule(
    "deprecated-filter",
    "warning",
    "A filter still works in the cloud's release, but is gone from a later one.",
    "remove it before the upgrade",
)
SITE_FILTER = Rule(
    "site-filter",
    "note",
    "A filter is not one of Nova's, so flavorctl cannot tell what it does.",
    "if it removes no host, list it in cloud.scheduler.filters_that_pass_all_hosts; otherwise check placement on "
    "the real cloud with `flavorctl verify`",
)
NOT_A_SITE_FILTER = Rule(
    "not-a-site-filter",
    "error",
    "`filters_that_pass_all_hosts` names a filter that flavorctl models.",
    "remove it from filters_that_pass_all_hosts, which is for the site's own filters",
)
UNLOADED_FILTER = Rule(
    "unloaded-filter",
    "error",
    "`available_filters` does not supply a filter that is enabled.",
    "add nova.scheduler.filters.all_filters and the path of each of the site's filters, in nova.conf and here",
)
LOST_DEFAULT = Rule(
    "lost-default",
    "warning",
    "`enabled_filters` or `weight_classes` lacks a default that Nova needs.",
    "add it to the list, in nova.conf and in the catalog",
)
WEIGHER_OFF = Rule(
    "weigher-off",
    "warning",
    "A multiplier is set for a weigher that `weight_classes` leaves out.",
    "add the weigher to weight_classes, or remove the multiplier",
)
UNAVAILABLE_OPTION = Rule(
    "unavailable-option",
    "warning",
    "The cloud's release does not have a scheduler option.",
    "remove it, or correct cloud.release",
)
DEPRECATED_OPTION = Rule(
    "deprecated-option",
    "warning",
    "The cloud's release still reads a scheduler option, but has deprecated it.",
    "stop relying on it before an upgrade",
)

UNKNOWN_HINT = Rule(
    "unknown-hint",
    "warning",
    "None of Nova's filters reads a scheduler hint.",
    "correct the name, unless a filter of the site's own reads it",
)
UNUSED_HINT = Rule(
    "unused-hint",
    "warning",
    "Nova knows a hint, but it has no effect on this request.",
    "leave the hint out",
)
HINT_FILTER_OFF = Rule(
    "hint-filter-off",
    "warning",
    "The filter that reads a hint is off, or is not known to be on.",
    "enable the filter in nova.conf and list it in cloud.scheduler.enabled_filters",
)
