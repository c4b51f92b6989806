"""The filters that Nova removed before Yoga. They have no check, and are known so that lint can say what to do."""

from flavorctl.nova.scheduler.filters.record import Filter

_USE_PLACEMENT = "remove it: Placement checks capacity"
_USE_RATIOS = "remove it, and set allocation ratios in each compute node's nova.conf or in Placement"
_USE_CLASSES = "remove it, and ask for whole nodes with a custom resource class"
_RESOURCES = ("Core", "Ram", "Disk")

REMOVED_FILTERS = (
    Filter("RetryFilter", deprecated=20, removed=22, instead="remove it: nothing takes its place"),
    Filter("TrustedFilter", deprecated=16, removed=17, instead="remove it, and give such hosts a trait"),
    Filter("TypeAffinityFilter", deprecated=16, removed=17, instead="remove it, and use node classes"),
    *(Filter(f"{name}Filter", deprecated=19, removed=20, instead=_USE_PLACEMENT) for name in _RESOURCES),
    *(Filter(f"Aggregate{name}Filter", deprecated=20, removed=22, instead=_USE_RATIOS) for name in _RESOURCES),
    *(Filter(f"Exact{name}Filter", deprecated=16, removed=18, instead=_USE_CLASSES) for name in _RESOURCES),
)
