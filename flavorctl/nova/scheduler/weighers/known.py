"""Every weigher's formula, and which of them a scheduler runs with what multiplier."""

import math
from collections.abc import Iterable

from flavorctl.nova.scheduler.weighers import (
    build_failure,
    cpu,
    cross_cell,
    disk,
    hypervisor_version,
    image_props,
    io_ops,
    metrics,
    num_instances,
    pci,
    ram,
    soft_affinity,
    soft_anti_affinity,
)
from flavorctl.nova.scheduler.weighers.record import Formula
from flavorctl.nova.settings.scheduler import SchedulerConfig, may_load_any_class
from flavorctl.nova.settings.weighers import ALL_WEIGHERS

# These are in the order of WEIGHERS.
FORMULAS = (
    ram.FORMULA,
    cpu.FORMULA,
    disk.FORMULA,
    io_ops.FORMULA,
    pci.FORMULA,
    metrics.FORMULA,
    build_failure.FORMULA,
    cross_cell.FORMULA,
    soft_affinity.FORMULA,
    soft_anti_affinity.FORMULA,
    hypervisor_version.FORMULA,
    num_instances.FORMULA,
    image_props.FORMULA,
)


def times_loaded(formula: Formula, config: SchedulerConfig) -> int:
    """HostManager runs a weigher once for each entry of weight_classes that yields it.

    A site's own function is taken to return Nova's weighers, unless Nova's function is listed too.
    """
    if formula.weigher.first > config.nova:
        return 0
    paths = config.weight_classes
    from_functions = paths.count(ALL_WEIGHERS) or any(map(may_load_any_class, paths))
    return from_functions + paths.count(formula.weigher.path)


def site_weighers(config: SchedulerConfig) -> list[str]:
    """Return the entries of weight_classes that are not Nova's."""
    novas = {ALL_WEIGHERS, *(formula.weigher.path for formula in FORMULAS)}
    return [path for path in config.weight_classes if path not in novas]


def multiplier(formula: Formula, config: SchedulerConfig, values: Iterable[str]) -> float:
    """Return the multiplier of a host whose aggregates have these values (scheduler.utils.get_weight_multiplier).

    The smallest value counts. The option counts if there is no value, or if one of them is not a number. Nova takes
    `inf` and `nan` for numbers and is left with weights that have no order, so here they are not numbers.
    """
    option = float(config.weighers.get(formula.weigher.multiplier, formula.default_multiplier))
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return option
    return min(numbers, default=option) if all(map(math.isfinite, numbers)) else option
