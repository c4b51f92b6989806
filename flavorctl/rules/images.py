"""Rules about the image of a boot request, which `explain` reports."""

from flavorctl.findings import Rule

UNREAD_IMAGE_PROPERTY = Rule(
    "unread-image-property",
    "warning",
    "Nova drops an image property that is not one of its own, so no stage of scheduling sees it.",
    "if it is meant to choose hosts, put trait:CUSTOM_NAME=required on the image and on an aggregate whose hosts have "
    "that trait, and turn enable_isolated_aggregate_filtering on",
)
FAILS_TO_START = Rule(
    "fails-to-start",
    "warning",
    "Nova schedules a server of this flavor and image, and the libvirt driver then fails to start it.",
    "change the image's properties, or the flavor",
)
