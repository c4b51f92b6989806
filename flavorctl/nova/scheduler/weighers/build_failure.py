"""BuildFailureWeigher puts a host last while its latest builds have failed. No API shows that count."""

from flavorctl.nova.scheduler.weighers.record import Formula

FORMULA = Formula("BuildFailureWeigher", default_multiplier=1e6, assumption=lambda _node: "no failed builds")
