"""The fields of a Hypervisor object (kvm.cloud.sap/v1) that flavorctl reads. Any other field is ignored.

Every scalar is the text that stands in the file, so a name such as 1.10 keeps its spelling.
"""

import re
from fractions import Fraction
from typing import Any

from msgspec import Struct, field

from flavorctl.files import MIB
from flavorctl.shapes import convert
from flavorctl.units import MAX_SIZE

_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_SUFFIXES = {
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)},
}


def parse_quantity(text: str) -> Fraction | None:
    """Return the amount of a Kubernetes quantity, or None if the text is not a quantity of zero or more."""
    if (match := _QUANTITY.fullmatch(text.strip())) is None:
        return None
    return Fraction(match[1]) * Fraction(10) ** int(match[2] or 0) * _SUFFIXES.get(match[3], 1)


def reported(text: str) -> str:
    """Return the text, or empty text for `unknown`, which stands in a field until the node agent fills it in."""
    return "" if text.lower() == "unknown" else text


class Quantity:
    """A Kubernetes quantity. Its `amount` is None if it has not been reported."""

    unit = 1

    def __init__(self, text: Any = "") -> None:
        self.amount: Fraction | None = None
        if isinstance(text, str) and not reported(text):
            return
        amount = parse_quantity(text) if isinstance(text, str) else None
        if amount is None or amount / self.unit > MAX_SIZE:
            raise ValueError("is not a quantity such as 64 or 512Gi")
        self.amount = amount / self.unit


class Memory(Quantity):
    """A quantity of bytes, whose `amount` is in MiB, as Nova counts memory."""

    unit = MIB


class _Fields(Struct, frozen=True, rename="camel"):
    pass


class ResourceList(_Fields, frozen=True):
    cpu: Quantity = Quantity()
    memory: Memory = Memory()


class OvercommitRatios(_Fields, frozen=True):
    cpu: Quantity = Quantity()
    memory: Quantity = Quantity()


class HypervisorSpec(_Fields, frozen=True):
    aggregates: frozenset[str] = frozenset()
    custom_traits: frozenset[str] = frozenset()
    allowed_projects: frozenset[str] = frozenset()
    overcommit: OvercommitRatios = OvercommitRatios()
    groups: tuple[Any, ...] = ()
    maintenance: str = ""
    lifecycle_enabled: str = "true"


class ReportedAggregate(_Fields, frozen=True):
    name: str
    uuid: str | None = None
    metadata: dict[str, str] = {}


class HostCapabilities(_Fields, frozen=True):
    cpus: Quantity = Quantity()
    memory: Memory = Memory()
    cpu_arch: str = ""
    arch: str = ""


class DomainCapabilities(_Fields, frozen=True):
    hypervisor_type: str = ""
    arch: str = ""


class ReportedCell(_Fields, frozen=True):
    id: Quantity = field(name="cellID", default=Quantity())
    capacity: ResourceList = ResourceList()


class StatusCondition(_Fields, frozen=True):
    type: str = ""
    status: str = ""


class HypervisorStatus(_Fields, frozen=True):
    aggregates: tuple[ReportedAggregate | str, ...] = ()
    """Older operators give only each aggregate's name."""
    traits: frozenset[str] = frozenset()
    capacity: ResourceList = ResourceList()
    effective_capacity: ResourceList = ResourceList()
    allocation: ResourceList = ResourceList()
    cells: tuple[ReportedCell, ...] = ()
    capabilities: HostCapabilities = HostCapabilities()
    domain_capabilities: DomainCapabilities = DomainCapabilities()
    hypervisor_version: str = ""
    conditions: tuple[StatusCondition, ...] = ()


class ObjectLabels(_Fields, frozen=True):
    zone: str | None = field(name="topology.kubernetes.io/zone", default=None)
    pool: str | None = field(name="worker.gardener.cloud/pool", default=None)


class ObjectMetadata(_Fields, frozen=True):
    name: str
    labels: ObjectLabels = ObjectLabels()


class HypervisorObject(_Fields, frozen=True):
    metadata: ObjectMetadata
    spec: HypervisorSpec = HypervisorSpec()
    status: HypervisorStatus = HypervisorStatus()


class ObjectList(_Fields, frozen=True):
    items: tuple[dict[str, Any], ...] = ()


def hypervisor_object(data: Any) -> HypervisorObject:
    """Raise ShapeError if the data does not have this shape."""
    return convert(data, HypervisorObject, lambda quantity_type, text: quantity_type(text))
