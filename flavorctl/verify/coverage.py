"""Say what the planned boots do not prove, and plan more boots to prove that isolation is on."""

from collections.abc import Iterator, Mapping, Sequence

from flavorctl.explain.promises import Promises
from flavorctl.nova.settings.scheduler import ISOLATION
from flavorctl.phrases import listing
from flavorctl.verify.checks import CheckPlanner
from flavorctl.verify.values import BootSettings, Check


def caveats(promises: Promises, checks: Sequence[Check], settings: BootSettings) -> Iterator[str]:
    """Yield a note on each thing that the boots do not prove."""
    booted = [promises.cloud.flavors[check.flavor] for check in checks if check.kind == "lands" and check.attempt]
    private = [flavor.name for flavor in booted if not flavor.public]
    if private and settings.as_project:
        project = promises.directory.label(settings.project)
        yield f"an admin bypasses access lists, so {project}'s access to {listing(private)} was read from Nova's list"
    elif private:
        yield f"an admin bypasses access lists: add --project to check that a project can boot {listing(private)}"
    if not settings.volume_size and (diskless := [flavor.name for flavor in booted if not flavor.disk]):
        yield f"only an admin can boot {listing(diskless)} from an image: with disk 0, members need a volume"
    landings = [check for check in checks if check.kind == "lands" and check.zone]
    for zone in sorted({str(check.zone) for check in landings}):
        yield (
            f"default_schedule_zone is {promises.catalog.scheduler.default_schedule_zone}, which has no host for "
            f"{listing(check.flavor for check in landings if check.zone == zone)}, so the boot names the zone {zone}, "
            "as users have to"
        )
    if unproven := _classes_with_unproven_isolation(promises, checks):
        yield (
            f"check in nova.conf that {ISOLATION} is on. These boots cannot show it, since the flavors' own extra"
            f" specs keep them off {listing(unproven)}"
        )


def isolation_checks(
    promises: Promises, checks: Sequence[Check], settings: BootSettings, quota: Mapping[str, int]
) -> list[Check]:
    """Plan boots for the isolated classes whose isolation `checks` do not test.

    The catalog's flavors stay off an isolated class by their own specs. So the smallest flavor from outside the catalog
    that only isolation keeps out is aimed at each such class.
    """
    planner, found = CheckPlanner(promises, settings, quota), list[Check]()
    others = (flavor for name, flavor in promises.cloud.flavors.items() if not promises.catalog.names_flavor(name))
    unproven = _classes_with_unproven_isolation(promises, checks)
    for flavor in sorted(others, key=lambda flavor: (flavor.ram, flavor.vcpus, flavor.name)):
        if not unproven:
            break
        refusals = [
            check
            for check in planner.refusals_of_undeclared_flavor(flavor)
            if unproven & _classes_whose_isolation_is_tested(promises, check)
        ]
        if refusals:
            unproven = unproven.difference(*(_classes_whose_isolation_is_tested(promises, c) for c in refusals))
            landing = Check(flavor.name, "lands", "any host")
            found += [landing.ended("skipped", "it is not in the catalog, and only tests the isolation"), *refusals]
    return found


def _isolated_classes_aimed_at(promises: Promises, check: Check) -> set[str]:
    if check.kind != "refused" or not check.attempt:
        return set()
    classes = promises.constraints[check.attempt.nodes[0].root.name].classes
    return {name for name in classes if promises.catalog.node_classes[name].isolated}


def _classes_whose_isolation_is_tested(promises: Promises, check: Check) -> set[str]:
    """The classes that only their isolation keeps this boot out of."""
    classes = _isolated_classes_aimed_at(promises, check)
    if classes and check.attempt and promises.without_isolation.place(check.attempt.boot).hosts:
        return classes
    return set()


def _classes_with_unproven_isolation(promises: Promises, checks: Sequence[Check]) -> set[str]:
    aimed_at = {name for check in checks for name in _isolated_classes_aimed_at(promises, check)}
    return aimed_at.difference(*(_classes_whose_isolation_is_tested(promises, check) for check in checks))
