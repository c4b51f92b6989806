"""IoOpsWeigher counts a host's builds, moves and snapshots under way. By default it prefers the fewest."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula(
    "IoOpsWeigher",
    default_multiplier=-1.0,
    of_host=lambda host, _config: host.usage.num_io_ops,
    starts_at_zero=True,
    assumption=lambda _node: "no I/O operations but those that servers' states show",
)
