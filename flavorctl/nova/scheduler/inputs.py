"""The parts of a request that the stages of scheduling read.

An input is a function that picks one hashable value out of a request. A stage declares its inputs, and its check is
given their values and never the request. The engine's cache key is made of the same values. So two requests share an
answer only if no stage can tell them apart.

An input runs for every request, even when the answer is cached, so it should be quick. It should also return as little
as it can, because requests with equal values share one answer.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from flavorctl.model import Flavor
from flavorctl.nova.guest import READ_AT_BOOT
from flavorctl.nova.request import PLACEMENT_KEY, BootRequest, ResourceRequest, resource_request
from flavorctl.nova.scheduler.node_index import NodeIndex
from flavorctl.nova.scheduler.tenants import ProjectSet
from flavorctl.nova.settings.scheduler import SchedulerConfig

Items = tuple[tuple[str, str], ...]
"""The items of a mapping, in a form that can be hashed."""


@dataclass(slots=True)
class RequestSpec:
    """What an input picks its value from. Nova's object of this name is what its filters read."""

    boot: BootRequest
    projects: ProjectSet
    index: NodeIndex
    """Lets an input leave out what makes no difference in this cloud."""


Input = Callable[[RequestSpec], Hashable]


def projects(spec: RequestSpec) -> ProjectSet:
    return spec.projects


def zone(spec: RequestSpec) -> str | None:
    return spec.boot.zone or (None if spec.boot.move else spec.index.config.default_schedule_zone)


def image(spec: RequestSpec) -> Items:
    """Return the image's properties, with its `disk_format`. Its `id` is blank unless isolated_images lists it."""
    properties = spec.boot.image_properties
    if properties.get("id") and properties["id"] not in spec.index.config.isolated_images:
        properties = {**properties, "id": ""}
    return tuple(sorted(properties.items())) if properties else ()


@dataclass(frozen=True, slots=True)
class Hint:
    """The input that gives the values of one scheduler hint. There are none if the request lacks the hint."""

    name: str

    def __call__(self, spec: RequestSpec) -> tuple[str, ...]:
        return tuple(spec.boot.hints.get(self.name, ()))


class Resources(NamedTuple):
    """All that decides the shape of the guest and the query to Placement."""

    vcpus: int
    ram: int
    disk: int
    ephemeral: int
    swap: int
    volume_backed: bool
    extra_specs: Items
    image: Items
    is_resize: bool

    def request(self, index: NodeIndex) -> ResourceRequest:
        """Build the query, which is too slow to do in the input itself."""
        return index.once(_resource_request, self)


def resources(spec: RequestSpec) -> Resources:
    flavor = spec.boot.flavor
    specs = tuple([item for item in flavor.extra_specs.items() if _shapes_the_query(item[0])])
    sizes = (flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap)
    return Resources(*sizes, spec.boot.volume_backed, specs, image(spec), spec.boot.move == "resize")


@lru_cache(maxsize=16384)
def _shapes_the_query(key: str) -> bool:
    return key in ("group_policy", "accel:device_profile") or bool(READ_AT_BOOT.match(key) or PLACEMENT_KEY.match(key))


def _resource_request(index: NodeIndex, given: Resources) -> ResourceRequest:
    return _build_request(given, index.config.nova, index.config.disable_fallback_pcpu_query)


@lru_cache(maxsize=16384)
def _build_request(given: Resources, nova: int, without_fallback: bool) -> ResourceRequest:
    """A request does not depend on the hosts, so the schedulers of several clouds share it."""
    sizes = (given.vcpus, given.ram, given.disk, given.ephemeral, given.swap)
    flavor = Flavor("", *sizes, extra_specs=dict(given.extra_specs))
    boot = BootRequest(flavor, image_properties=dict(given.image), volume_backed=given.volume_backed)
    request = resource_request(boot, SchedulerConfig(nova=nova, disable_fallback_pcpu_query=without_fallback))
    return request.with_alias_policies if given.is_resize else request
