"""Prove placement on a live cloud by booting test servers."""

from flavorctl.verify.checks import chosen_flavors, plan_checks
from flavorctl.verify.coverage import caveats, isolation_checks
from flavorctl.verify.leftovers import CleanupEntry
from flavorctl.verify.room import hardware_outside_placement
from flavorctl.verify.run import VerifyRunner
from flavorctl.verify.values import BootSettings, Check, FlavorResult, VerifyOutcome

__all__ = [
    "BootSettings",
    "Check",
    "CleanupEntry",
    "FlavorResult",
    "VerifyOutcome",
    "VerifyRunner",
    "caveats",
    "chosen_flavors",
    "hardware_outside_placement",
    "isolation_checks",
    "plan_checks",
]
