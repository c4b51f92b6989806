"""The names that nova.conf and aggregate metadata have for Nova's weighers. scheduler/weighers/ has their formulas."""

from typing import NamedTuple

ALL_WEIGHERS = "nova.scheduler.weights.all_weighers"
IMAGE_PROPERTY_WEIGHTS = "image_props_weight_setting"


class Weigher(NamedTuple):
    name: str
    module: str
    stem: str
    """Its multiplier, in nova.conf and in aggregate metadata, is STEM_weight_multiplier."""
    prefers: str
    """The hosts that a positive multiplier favours."""
    first: int = 0
    """The major version of Nova that added it, or 0 if it is older than every release that flavorctl knows."""

    @property
    def path(self) -> str:
        """Its entry in `weight_classes`."""
        return f"nova.scheduler.weights.{self.module}.{self.name}"

    @property
    def multiplier(self) -> str:
        return f"{self.stem}_weight_multiplier"


WEIGHERS = (
    Weigher("RAMWeigher", "ram", "ram", "hosts with more free memory"),
    Weigher("CPUWeigher", "cpu", "cpu", "hosts with more free vCPUs"),
    Weigher("DiskWeigher", "disk", "disk", "hosts with more free disk"),
    Weigher("IoOpsWeigher", "io_ops", "io_ops", "hosts with more builds and moves under way"),
    Weigher("PCIWeigher", "pci", "pci", "hosts with fewer PCI devices"),
    Weigher("MetricsWeigher", "metrics", "metrics", "hosts that score higher on the configured metrics"),
    Weigher("BuildFailureWeigher", "compute", "build_failure", "hosts with fewer failed builds"),
    Weigher("CrossCellWeigher", "cross_cell", "cross_cell_move", "hosts in the cell that a moving server is in"),
    Weigher("ServerGroupSoftAffinityWeigher", "affinity", "soft_affinity", "hosts with more of a soft-affinity group"),
    Weigher(
        "ServerGroupSoftAntiAffinityWeigher",
        "affinity",
        "soft_anti_affinity",
        "hosts with less of a soft-anti-affinity group",
    ),
    Weigher(
        "HypervisorVersionWeigher", "hypervisor_version", "hypervisor_version", "hosts with a newer hypervisor", 28
    ),
    Weigher("NumInstancesWeigher", "num_instances", "num_instances", "hosts with more servers", 28),
    Weigher(
        "ImagePropertiesWeigher", "image_props", "image_props", "hosts whose servers have like image properties", 31
    ),
)
WEIGHERS_BY_NAME = {weigher.name: weigher for weigher in WEIGHERS}
ESSENTIAL_WEIGHERS = tuple(weigher for weigher in WEIGHERS if weigher.module == "affinity")
"""Nova refuses a boot into a server group whose policy's weigher is not in `weight_classes`."""
FREE_SPACE_WEIGHERS = tuple(weigher for weigher in WEIGHERS if weigher.stem in ("ram", "cpu", "disk"))
"""Together they spread or pack servers. Each compares the hosts' free amounts, and not their free shares."""
