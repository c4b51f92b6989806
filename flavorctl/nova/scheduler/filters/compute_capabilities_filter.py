"""ComputeCapabilitiesFilter matches a flavor's extra specs against the state of a host."""

from collections.abc import Iterator

from flavorctl.model import Flavor, Node
from flavorctl.nova.operators import matches
from flavorctl.nova.releases import MAXPHYSADDR
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters.record import Filter, Purpose
from flavorctl.nova.scheduler.host_state import HOST_STATE_ATTRIBUTES, USAGE_ATTRIBUTES, Missing, capability
from flavorctl.nova.scheduler.node_index import NodeIndex, NodeSet, union
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import (
    Crash,
    Reject,
    Undecided,
    Verdict,
    failed_comparison,
    in_any_key_order,
    mismatch,
)
from flavorctl.phrases import listing

_PREFIX = "capabilities:"
_ADDRESS_BITS = "hw:maxphysaddr_bits"
USAGE_KEYS = {f"{_PREFIX}{name}": name for name in USAGE_ATTRIBUTES}
"""The extra specs that compare a host's present usage, each with the attribute that it reads."""


def _bare_keys(index: NodeIndex) -> frozenset[str]:
    """Return the keys with no namespace that the filter reads. They are the names in some host's state."""
    names = HOST_STATE_ATTRIBUTES.union(*(node.capabilities for node in index.nodes))
    return frozenset(name for name in names if ":" not in name)


def _matched_specs(spec: inputs.RequestSpec) -> inputs.Items:
    return tuple(
        [
            (key, value)
            for key, value in spec.boot.flavor.extra_specs.items()
            if (key.startswith(_PREFIX) or key == _ADDRESS_BITS if ":" in key else key in spec.index.once(_bare_keys))
        ]
    )


def _prefixed_specs(flavor: Flavor, _nova: int) -> list[str]:
    return [key for key in flavor.extra_specs if key.startswith(_PREFIX)]


def _check(index: NodeIndex, specs: inputs.Items) -> list[Verdict]:
    demands = {tuple(key.split(":")): (key, wanted) for key, wanted in specs if key != _ADDRESS_BITS}
    if MAXPHYSADDR.is_in(index.config.nova) and (bits := dict(specs).get(_ADDRESS_BITS)) is not None:
        demands["capabilities", "cpu_info", "maxphysaddr", "bits"] = (_ADDRESS_BITS, f">= {bits}")
    return in_any_key_order([index.collect(_check_spec, path[1:] or path, *demand) for path, demand in demands.items()])


def _reports(node: Node, name: str) -> bool:
    return node.capabilities.get(name) is not None


def _check_spec(index: NodeIndex, path: tuple[str, ...], key: str, wanted: str) -> Iterator[Verdict]:
    name = ":".join(path)
    # Nova skips a key with no namespace on a host that has no such statistic.
    concerned = index.all if ":" in key or key in HOST_STATE_ATTRIBUTES else index.where(_reports, key)
    by_value = {value: nodes & concerned for value, nodes in index.group_by(capability, path).items()}
    results = {value: matches(value, wanted) for value in by_value if isinstance(value, str)}

    def different(nodes: NodeSet) -> Rejection:
        found = tuple(sorted(value for value in results if by_value[value] & nodes))
        shown = listing(repr(value if len(value) < 40 else f"{value[:36]}...") for value in found)
        message = mismatch(f"capability {name}", shown, found, wanted)
        return Rejection("capability", message, key, subject=name, wanted=wanted, found=found)

    yield Reject(union(by_value[value] for value, result in results.items() if result is False), different)
    absent = Rejection("capability", f"reports no capability {name}", key, subject=name, wanted=wanted)
    yield Reject(by_value.get(Missing.ABSENT, 0), absent)
    yield Undecided(by_value.get(Missing.UNKNOWN, 0), f"its capability {name} is not known")
    if unreadable := sorted(value for value, result in results.items() if result is None):
        yield Crash(union(by_value[value] for value in unreadable), failed_comparison(key, name, wanted, unreadable))


FILTER = Filter(
    "ComputeCapabilitiesFilter",
    _check,
    inputs=(_matched_specs,),
    purpose=Purpose.SELECT_CAPABILITIES,
    needed_by_specs=_prefixed_specs,
)
