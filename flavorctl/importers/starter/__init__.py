"""Write a small first catalog for `flavorctl init`, from a few answers or from a cloud's hosts."""

from flavorctl.importers.starter.catalog import starter_catalog
from flavorctl.importers.starter.class_options import (
    DEFAULTS,
    FIELDS,
    ClassOptions,
    make_class_options,
    parse_class_options,
    usual_workload,
)
from flavorctl.importers.starter.cloud_classes import classes_of_cloud
from flavorctl.importers.starter.sizes import WORKLOADS

__all__ = [
    "DEFAULTS",
    "FIELDS",
    "WORKLOADS",
    "ClassOptions",
    "classes_of_cloud",
    "make_class_options",
    "parse_class_options",
    "starter_catalog",
    "usual_workload",
]
