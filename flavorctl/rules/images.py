"""Rules about the image of a boot request, which `explain` reports."""

from flavorctl.findings import Rule

UNREAD_IMAGE_PROPERTY = Rule(
    "unread-image-property",
    "warning",
    "Nova does not read a property of the image.",
    "if it is meant to choose hosts, put trait:CUSTOM_NAME=required on the image and on an aggregate whose hosts have "
    "that trait, and turn enable_isolated_aggregate_filtering on",
)
FAILS_TO_START = Rule(
    "fails-to-start",
    "warning",
    "A server of this flavor and image is scheduled, and then fails to start.",
    "change the image's properties, or the flavor",
)
