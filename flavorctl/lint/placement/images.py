"""Check that a tenant's own image cannot take a flavor onto an exclusive class.

An isolated aggregate admits every request that requires its trait. Nova adds an image's `trait:*=required` properties
to the request, and any member of a project may upload an image.
"""

from collections.abc import Iterator

from flavorctl.access import CloudAccess
from flavorctl.catalog.declared import NodeClass
from flavorctl.findings import Finding, Problem
from flavorctl.lint.placement.analysis import PlacementAnalysis
from flavorctl.model import Flavor
from flavorctl.nova.metadata import trait_key
from flavorctl.phrases import listing
from flavorctl.rules.placement import REACHED_BY_IMAGE


def check(analysis: PlacementAnalysis) -> Iterator[Finding]:
    access = CloudAccess(analysis.cloud, analysis.intended.scheduler.config)
    for node_class in analysis.catalog.node_classes.values():
        if node_class.isolated and (names := _let_in_by_an_image(analysis, access, node_class)):
            message = (
                f"it is exclusive, but an image with trait:{node_class.trait}=required takes "
                f"{listing(names, len(names))} onto its hosts"
            )
            suggestion = (
                None if node_class.forbid else "remove `forbid: false`, and bring any other flavor into the catalog"
            )
            yield analysis.aggregate(node_class).finding(
                Problem(REACHED_BY_IMAGE, message, suggestion, "exclusive", "field")
            )


def _let_in_by_an_image(analysis: PlacementAnalysis, access: CloudAccess, node_class: NodeClass) -> set[str]:
    hosts = analysis.hosts(node_class.name)
    disjoint_classes = {name for name in analysis.catalog.node_classes if hosts.isdisjoint(analysis.hosts(name))}

    def is_kept_off(flavor: Flavor) -> bool:
        """Tell whether no image can let the flavor in. For most flavors this saves asking the model."""
        declared = analysis.catalog.flavors.get(flavor.name)
        classes = declared.node_classes if declared else ()
        return (
            not (flavor.public or flavor.projects)  # Only admins boot it, and they choose their images.
            or flavor.extra_specs.get(trait_key(node_class.trait)) == "forbidden"
            or (bool(classes) and (node_class.name in classes or disjoint_classes.issuperset(classes)))
        )

    # A flavor that gets there with any image is already reported as exclusive-reached.
    names = [
        name
        for name, flavor in analysis.cloud.flavors.items()
        if not (is_kept_off(flavor) or analysis.reached(analysis.reach(flavor), node_class)[0])
    ]
    return {
        way.flavor.name
        for way in access.onto_nodes(analysis.members[node_class.name], flavors=names)
        # As for exclusive-reached, a bare-metal machine counts only if it certainly takes the flavor.
        if trait_key(node_class.trait) in way.image_properties
        and not (node_class.resource_class and way.undecided == way.hosts)
    }
