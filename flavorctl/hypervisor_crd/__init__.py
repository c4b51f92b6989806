"""Read the Hypervisor objects of Kubernetes (kvm.cloud.sap/v1) as a cloud's hosts and aggregates.

schema.py declares the fields, objects.py reads a file of objects, and cloud.py joins the objects into a cloud.
"""

from flavorctl.hypervisor_crd.cloud import (
    cloud_of,
    disputed_aggregates,
    drift,
    over_snapshot,
    reserved_projects,
    without_sizes,
)
from flavorctl.hypervisor_crd.objects import API_GROUP, API_VERSION, Hypervisor, read_objects

__all__ = [
    "API_GROUP",
    "API_VERSION",
    "Hypervisor",
    "cloud_of",
    "disputed_aggregates",
    "drift",
    "over_snapshot",
    "read_objects",
    "reserved_projects",
    "without_sizes",
]
