"""Check that a tenant's own image cannot take a flavor onto an exclusive class.

An isolated aggregate admits every request that requires its trait. Nova adds an image's `trait:*=required` properties
to the request, and any member of a project may upload an image.
"""

from collections.abc import Iterator

from flavorctl.catalog.declared import NodeClass
from flavorctl.catalog.pinning import isolating_traits
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.model import Flavor
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import listing
from flavorctl.rules.placement import REACHED_BY_IMAGE


def check(survey: PlacementAnalysis) -> Iterator[Finding]:
    for node_class in survey.catalog.node_classes.values():
        if node_class.isolated and (names := list(_let_in_by_an_image(survey, node_class))):
            message = (
                f"it is exclusive, but an image with trait:{node_class.trait}=required takes "
                f"{listing(names, len(names))} onto its hosts"
            )
            cure = None if node_class.forbid else "remove `forbid: false`, and bring any other flavor into the catalog"
            yield survey.aggregate(node_class).finding(Problem(REACHED_BY_IMAGE, message, cure, "exclusive", "field"))


def _let_in_by_an_image(survey: PlacementAnalysis, node_class: NodeClass) -> Iterator[str]:
    scheduler, hosts = survey.intended.scheduler, survey.hosts(node_class.name)
    holders = (aggregate for aggregate in survey.cloud.aggregates.values() if not hosts.isdisjoint(aggregate.hosts))
    image = {f"trait:{trait}": "required" for aggregate in holders for trait in isolating_traits(aggregate.metadata)}
    apart = {name for name in survey.catalog.node_classes if hosts.isdisjoint(survey.hosts(name))}

    def is_kept_off(flavor: Flavor) -> bool:
        """Whatever the image. This spares asking the model about most flavors."""
        declared = survey.catalog.flavors.get(flavor.name)
        own = declared.node_classes if declared else ()
        return (
            not (flavor.public or flavor.projects)
            or flavor.extra_specs.get(f"trait:{node_class.trait}") == "forbidden"
            or (bool(own) and (node_class.name in own or apart.issuperset(own)))
        )

    for name, flavor in survey.cloud.flavors.items():
        # A flavor that gets there with any image has a finding of lint.boundaries.
        if is_kept_off(flavor) or survey.reached(scheduler.reach(flavor), node_class)[0]:
            continue
        if survey.reached(scheduler.place(BootRequest(flavor, image_properties=image)), node_class)[0]:
            yield name
