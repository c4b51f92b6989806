"""Work out the nodes to which a catalog lets a server be moved."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property, lru_cache

from flavorctl.explain.promises import Promises, ignoring_access_list
from flavorctl.model import Flavor, Node, Server
from flavorctl.nova.devices import RESERVATION_PREFIX, device_classes
from flavorctl.nova.request import BootRequest, resource_request
from flavorctl.nova.scheduler.outcome import Outcome
from flavorctl.nova.scheduler.placement.candidates import providers

_STANDARD_DEVICES = ("VGPU", "PGPU", "FPGA", "PCI_DEVICE")
NO_OTHER_HOST = "only its own host would take it, and allow_resize_to_same_host is off"


def devices_of(flavor: Flavor) -> Counter[str]:
    """Count the devices that a flavor asks for, by resource class or PCI alias. Do not change the result."""
    return _devices_in(tuple(flavor.extra_specs.items()))


@lru_cache(maxsize=4096)
def _devices_in(specs: tuple[tuple[str, str], ...]) -> Counter[str]:
    request = resource_request(BootRequest(Flavor("", 1, 1, extra_specs=dict(specs))))
    devices = Counter[str]()
    for name, amount in request.resources.items():
        if name in _STANDARD_DEVICES or (name.startswith("CUSTOM_") and not name.startswith(RESERVATION_PREFIX)):
            devices[name] += amount
    for device in request.guest.devices:
        devices[device.alias] += device.amount
    return devices


def _has_devices(node: Node) -> bool:
    return bool(node.pci) or any(device_classes(node, provider) for provider in providers(node))


class AllowedNodes:
    """Besides the catalog's promises, one rule holds, which keeps hosts with GPUs or other devices free.

    A misplaced server that uses no device never goes from one such host to another outside its flavor's class.
    """

    def __init__(self, promises: Promises) -> None:
        self._promises = promises
        self.misplaced = [server for server in promises.cloud.servers or () if promises.breaches(server)]
        """The servers that are on a node where the catalog does not allow them."""
        self._on_device_hosts = {
            server.id: promises.classes_of(server.flavor)
            for server in self.misplaced
            if server.node in self._nodes_with_devices and not devices_of(server.flavor)
        }
        """The classes of each misplaced server that is on a host with devices and uses none, by its id."""
        self._out_of_service = {node.root.name for node in promises.cloud.nodes if not node.in_service}
        self._sets: dict[Hashable, frozenset[str]] = {}
        self._choices: dict[Outcome, frozenset[str]] = {}
        self._all_allowed: dict[tuple[Outcome, frozenset[str]], bool] = {}

    def of(self, server: Server, flavor: Flavor | None = None) -> frozenset[str]:
        """Return the names of the nodes to which a server may go, with its own flavor or after a resize."""
        promises = self._promises
        classes, own_classes = promises.classes_of(flavor or server.flavor), self._on_device_hosts.get(server.id)
        key = (classes, promises.project_key(server.project), own_classes)
        if key not in self._sets:
            self._sets[key] = frozenset(
                node.root.name
                for constraints, nodes in promises.groups.items()
                if not promises.breach(classes, server.project, constraints)
                for node in nodes
                if own_classes is None
                or node.root.name not in self._nodes_with_devices
                or not set(own_classes).isdisjoint(constraints.classes)
            )
        return self._sets[key]

    def has_a_choice(self, server: Server) -> bool:
        """Tell whether some allowed node would take the server if it were empty."""
        return not self.of(server).isdisjoint(self._nodes_of(self._on_empty_hosts(server, server.flavor)))

    def waits_for_apply(self, server: Server) -> bool:
        """Tell whether it takes an apply of the catalog for some allowed node to take the server."""
        return not self.has_a_choice(server) and self._once_applied.has_a_choice(server)

    def has_hosts_out_of_service(self, server: Server) -> bool:
        """Tell whether some allowed node is down or disabled, and so may take the server later."""
        return not self.of(server).isdisjoint(self._out_of_service)

    def allows_every_choice(self, server: Server, flavor: Flavor) -> bool:
        """A resize takes no destination. So the scheduler must have a node to choose, and none that is not allowed."""
        outcome, allowed = self._on_empty_hosts(server, flavor), self.of(server, flavor)
        if (outcome, allowed) not in self._all_allowed:
            self._all_allowed[outcome, allowed] = frozenset() < self._nodes_of(outcome) <= allowed
        return self._all_allowed[outcome, allowed]

    def choices(self, server: Server, flavor: Flavor) -> tuple[str | None, frozenset[str]]:
        """Return why Nova would refuse the server this flavor, and the nodes that may take it if they were empty."""
        outcome = self._on_empty_hosts(server, flavor)
        return outcome.refused, self._nodes_of(outcome)

    def lacks_another_host(self, server: Server, flavor: Flavor) -> bool:
        """Tell whether only its own node takes the flavor, while Nova makes a resize leave the host."""
        must_leave = not self._promises.catalog.scheduler.allow_resize_to_same_host
        return must_leave and self.choices(server, flavor)[1] == {server.node}

    def request_key(self, server: Server) -> Hashable:
        """Servers with one flavor and one such key get the same answers."""
        image = tuple(self._image_of(server).items())
        return server.project, server.zone, server.volume_backed, image, server.id in self._on_device_hosts

    def _image_of(self, server: Server) -> dict[str, str]:
        """A cloud has thousands of images that differ only in their ids, and only an isolated image's id matters."""
        image = dict(server.image_properties or {})
        if image.get("id") not in self._promises.catalog.scheduler.isolated_images:
            image.pop("id", None)
        return image

    def _on_empty_hosts(self, server: Server, flavor: Flavor) -> Outcome:
        boot = BootRequest(
            flavor,
            server.project,
            server.zone,
            image_properties=self._image_of(server),
            volume_backed=server.volume_backed,
        )
        return self._promises.scheduler.place(ignoring_access_list(boot))

    def _nodes_of(self, outcome: Outcome) -> frozenset[str]:
        if outcome not in self._choices:
            undecided = (node.root.name for node in self._promises.cloud.nodes if node.host in outcome.undecided)
            self._choices[outcome] = frozenset(undecided).union(outcome.nodes)
        return self._choices[outcome]

    @cached_property
    def _once_applied(self) -> "AllowedNodes":
        return AllowedNodes(Promises(self._promises.catalog, self._promises.desired))

    @cached_property
    def _nodes_with_devices(self) -> frozenset[str]:
        """No API shows PCI devices, so a class counts too if all of its flavors ask for one."""
        promises, asking = self._promises, dict[str, bool]()
        for flavor in promises.desired.flavors.values():
            for name in promises.classes_of(flavor):
                asking[name] = asking.get(name, True) and bool(devices_of(flavor))
        return frozenset(
            node.root.name
            for constraints, nodes in promises.groups.items()
            for node in nodes
            if _has_devices(node) or any(map(asking.get, constraints.classes))
        )
