"""CrossCellWeigher prefers the server's own cell, in a resize that may leave it. No API shows a host's cell."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("CrossCellWeigher", default_multiplier=1e6, assumption=lambda _node: "one cell")
