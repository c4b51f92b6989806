"""The record that holds all that flavorctl knows about one filter.

The check gets the index of the cloud's nodes and the value of each input, and never the request. Write your own inputs,
or use those of scheduler/inputs.py: `image`, `zone`, `projects`, `resources` and `Hint("name")`.

It yields one of scheduler/verdicts.py for each set of nodes that does not pass. Get sets from `NodeIndex`, such as
`index.on_hosts(names)` or `index.by_value(key)`, which splits metadata at commas. `explain` picks its fix by the kind
of a `Rejection`. scheduler/outcome.py lists the kinds, and "other" always fits.

The search for a safe order of writes judges half-applied metadata for all flavors at once, without these checks. That
is why plan/ordering/node_acceptance.py repeats each filter that reads metadata.

Test a filter in tests/nova/scheduler/, with the builders of tests/builders/nodes.py. This names the accepting hosts:

    verdict(scheduler(cloud("a b"), "AllHostsFilter").place(BootRequest(flavor())))
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from flavorctl.model import Flavor
from flavorctl.nova.scheduler.host_limits import HostLimit
from flavorctl.nova.scheduler.inputs import Hint, Input
from flavorctl.nova.scheduler.verdicts import Verdict

NOVA_PACKAGE = "nova"


class Purpose(Enum):
    """What a key is meant to achieve through a filter or prefilter, and fails to achieve while that is off."""

    SELECT_AGGREGATES = auto()
    SELECT_CAPABILITIES = auto()
    FIT_PCI_DEVICES = auto()
    FIT_NUMA_CELLS = auto()
    EXCLUDE_PROJECTS = auto()
    EXCLUDE_FLAVORS = auto()
    EXCLUDE_IMAGES = auto()
    ISOLATE_BY_TRAITS = auto()
    LIMIT_LOAD = auto()


@dataclass(frozen=True, slots=True)
class Filter:
    name: str
    """The name of its class, as `enabled_filters` lists it."""
    check: Callable[..., Iterable[Verdict]] = lambda _index: ()
    """Is called with the NodeIndex and then the value of each input, once for each distinct set of values."""
    inputs: tuple[Input, ...] = ()
    """All that the check learns of the request. Each `Hint` among them needs the filter to have an effect."""

    purpose: Purpose | None = None
    """What the keys of the next two fields are for. It decides the wording and the severity of `filter-off`."""
    needed_by_specs: Callable[[Flavor, int], Iterable[str]] | None = None
    """Given a flavor and Nova's major version, returns the extra specs that have no effect without the filter."""
    needed_by_metadata: Callable[[str], bool] | None = None
    """Tells whether an aggregate's metadata key has no effect without the filter."""
    limit: HostLimit | None = None
    """The limit that it sets on each host, if it does."""
    modelled: bool = True
    """False if its check leaves every host undecided, whatever the request. Lint then judges as if it passed all."""

    package: str = NOVA_PACKAGE
    """The Python package that ships it. Only Nova's filters are compared with Nova's source, and are taken to be
    possibly on where a catalog does not declare the scheduler."""
    first: int = 0
    """The major version of Nova that added it, or 0 if it is older than every release that flavorctl knows."""
    deprecated: int | None = None
    removed: int | None = None
    instead: str | None = None
    """What to do once it is deprecated or removed."""

    def __post_init__(self) -> None:
        if (self.needed_by_specs or self.needed_by_metadata) and self.purpose is None:
            raise ValueError(f"{self.name} is needed by some keys, so its record must give their purpose")

    @property
    def hints(self) -> tuple[str, ...]:
        return tuple(read.name for read in self.inputs if isinstance(read, Hint))
