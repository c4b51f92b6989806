"""Choose the flavors and aggregates that `import --into` adopts, and say why it leaves others out."""

import fnmatch
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from flavorctl.catalog import overrides
from flavorctl.catalog.declared import Catalog, matches_any
from flavorctl.catalog.other_services import owning_service
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.cloud.url_segments import flavors_with_unreadable_grants
from flavorctl.errors import InputError
from flavorctl.model import Cloud
from flavorctl.phrases import listing
from flavorctl.plan.unfinished import Unfinished, is_incomplete
from flavorctl.spelling import did_you_mean, nearest

_MAY_BE_AN_EDIT = "the cloud differs from the catalog, which may hold an edit that is not applied yet"


class CloudObject(NamedTuple):
    kind: Literal["flavor", "aggregate"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class LeftOut(NamedTuple):
    kind: str
    name: str
    message: str
    suggestion: str | None = None


def select(
    catalog: Catalog,
    cloud: Cloud,
    globs: Mapping[str, Sequence[str]],
    differing: Collection[CloudObject],
    unfinished: Unfinished,
) -> tuple[list[CloudObject], list[LeftOut]]:
    """With no glob at all, only what the catalog lacks is chosen: a difference may be an edit that awaits its apply."""
    everything = [
        *(CloudObject("aggregate", name) for name in cloud.aggregates),
        *(CloudObject("flavor", name) for name in cloud.flavors),
    ]
    not_ours = dict(_not_the_catalogs(catalog, cloud, everything))
    reasons = dict(_unreliable(cloud, unfinished)) | not_ours
    if any(globs.values()):
        matched: set[CloudObject] = set()
        for kind, own in globs.items():
            matched.update(*(_matches(catalog, everything, kind, glob, not_ours) for glob in own))
        wanted = [each for each in everything if each in matched]
        left = {each: LeftOut(*each, reasons[each]) for each in wanted if each in reasons}
    else:
        wanted = [each for each in everything if each not in not_ours]
        left = {
            each: LeftOut(*each, _MAY_BE_AN_EDIT, f"to take what the cloud has, name it with --{each.kind}")
            for each in wanted
            if each in differing
        } | {each: LeftOut(*each, reasons[each]) for each in wanted if each in reasons}
    chosen = [each for each in wanted if each not in left and (each in differing or not is_named(catalog, each))]
    return chosen, list(left.values())


def is_named(catalog: Catalog, one: CloudObject) -> bool:
    return one.name in (catalog.flavors if one.kind == "flavor" else catalog.aggregates)


def _matches(
    catalog: Catalog, everything: Sequence[CloudObject], kind: str, glob: str, not_ours: dict[CloudObject, str]
) -> list[CloudObject]:
    """The aggregate of a node class also goes by the class's name."""
    names = {each.name: each for each in everything if each.kind == kind}
    if kind == "aggregate":
        names = {name: names[c.aggregate] for name, c in catalog.node_classes.items() if c.aggregate in names} | names
    found = (
        [names[glob]] if glob in names else [each for name, each in names.items() if fnmatch.fnmatchcase(name, glob)]
    )
    if not found:
        fix = did_you_mean(nearest(glob, names), "correct it, and put it in quotes so that the shell leaves it alone")
        raise InputError(f"--{kind} {glob!r} matches no {kind} of the cloud", fix)
    if all(each in not_ours for each in found):
        names_found = listing(each.name for each in found)
        raise InputError(f"--{kind} {glob!r} matches only what is left out ({names_found}): {not_ours[found[0]]}")
    return found


def _not_the_catalogs(
    catalog: Catalog, cloud: Cloud, everything: Sequence[CloudObject]
) -> Iterator[tuple[CloudObject, str]]:
    omitted = set()
    for section, kind in (("flavors", "flavor"), ("aggregates", "aggregate"), ("node_classes", "aggregate")):
        lacking = {each.name for each in everything if each.kind == kind and not is_named(catalog, each)}
        matching = overrides.by_name(catalog.tree, section, lacking, ValueReader())
        omitted |= {(kind, name) for name, own in matching.items() if overrides.omits_whole(own)}
    for each in everything:
        is_flavor = each.kind == "flavor"
        if service := owning_service(cloud.flavors[each.name] if is_flavor else cloud.aggregates[each.name]):
            yield each, f"it belongs to {service}"
        elif matches_any(each.name, catalog.unmanaged.flavors if is_flavor else catalog.unmanaged.aggregates):
            yield each, "a pattern under `unmanaged` matches it"
        elif is_flavor and each.name in catalog.new_names:
            yield each, f"it is the old name of {catalog.new_names[each.name]}"
        elif each in omitted:
            yield each, "an override omits it"


def _unreliable(cloud: Cloud, unfinished: Unfinished) -> Iterator[tuple[CloudObject, str]]:
    """The objects of which the cloud shows only a part."""
    cut_short = "an apply has not finished its replace, which the next apply does"
    for name in flavors_with_unreadable_grants(cloud):
        yield CloudObject("flavor", name), "its id cannot be part of a URL, so its grants cannot be read"
    yield from ((CloudObject("flavor", e.new.name), cut_short) for e in unfinished.flavors if is_incomplete(e, cloud))
    yield from ((CloudObject("aggregate", saved.name), cut_short) for saved in unfinished.aggregates)
