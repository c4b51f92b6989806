"""MetricsWeigher adds up the metrics that `[metrics] weight_setting` names, by default none. No API shows them."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("MetricsWeigher", assumption=lambda _node: "equal metrics")
