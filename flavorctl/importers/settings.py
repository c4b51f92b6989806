"""The `cloud` section of a new catalog."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flavorctl.catalog.editing import Block, commented
from flavorctl.errors import InputError
from flavorctl.lint.filters import check_filter
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.lint.keys.metadata import check_metadata
from flavorctl.model import Cloud
from flavorctl.nova.releases import (
    ALIASES_CHECKED_AT_START,
    ALIASES_CHECKED_AT_START_IN_UPDATES,
    DEFAULT_RELEASE,
    Release,
    releases_offering,
)
from flavorctl.nova.scheduler.filters import numa_topology_filter
from flavorctl.nova.settings.nova_conf import NovaConf
from flavorctl.nova.settings.pci_aliases import AliasRefusal, alias_refusals

_NO_SCHEDULER = (
    "No API shows the scheduler's filters, so a check that depends on them can only warn. Copy them from nova.conf "
    "to here, as in scheduler: {enabled_filters: [ComputeFilter, ...], enable_isolated_aggregate_filtering: true}"
)
_NO_AUTH_URL = "Any other region is refused. Add auth_url, as in clouds.yaml: two clouds may name a region alike."


@dataclass(frozen=True, slots=True)
class CloudSection:
    release: Release
    section: Block
    notes: tuple[str, ...]
    may_filter_by_numa: bool = True

    @property
    def knows_scheduler(self) -> bool:
        return "scheduler" in self.section


def cloud_settings(cloud: Cloud, conf: NovaConf | None, release: Release | None = None) -> CloudSection:
    if release and cloud.microversion and release not in (possible := releases_offering(cloud.microversion)):
        message = f"the cloud offers microversion {cloud.microversion}, so it does not run {release.number}"
        raise InputError(message, f"leave --release out, or give {' or '.join(each.number for each in possible)}")
    # A guess is not written, since a declared release that the cloud contradicts stops every plan.
    is_known = bool(release or cloud.microversion)
    release, release_notes = (release, ()) if release else _guess_release(cloud, conf)
    section: dict[str, Any] = {"release": commented(release.number, *release_notes)} if is_known else {}
    if expect := {name: text for name, text in (("region", cloud.region), ("auth_url", cloud.auth_url)) if text}:
        section["expect"] = commented(expect, "Any other cloud is refused." if cloud.auth_url else _NO_AUTH_URL)
    if conf is None:
        return CloudSection(release, Block(section), release_notes)
    if conf.quota_driver:
        section["quota_driver"] = conf.quota_driver
    options, alias_notes = Block(conf.scheduler), tuple(_alias_notes(conf, release))
    if conf.pci_aliases:
        options["pci_aliases"] = commented(Block(options["pci_aliases"]), *alias_notes)
    section["scheduler"] = commented(options, "As in nova.conf. What is left out takes Nova's default.")
    by_numa = numa_topology_filter.FILTER.name in conf.scheduler.get("enabled_filters", ())
    return CloudSection(release, Block(section), (*release_notes, *conf.notes, *alias_notes), by_numa)


def _alias_notes(conf: NovaConf, release: Release) -> Iterator[str]:
    for name, definitions in conf.pci_aliases.items():
        for refusal in alias_refusals(definitions, release.nova, conf.scheduler.get("pci_in_placement", False)):
            yield f"nova.conf's PCI alias {name} {refusal.reason}. {_effect(refusal, release)}: {refusal.remedy}"


def _effect(refusal: AliasRefusal, release: Release) -> str:
    if ALIASES_CHECKED_AT_START.is_in(release.nova):
        return f"In {release.number}, nova-api and nova-compute do not start with it"
    if refusal.only_in_updates:
        return f"In later versions of {release.number}, nova-api and nova-compute do not start with it"
    if ALIASES_CHECKED_AT_START_IN_UPDATES.is_in(release.nova):
        return f"Its boots fail, and in later versions of {release.number} nova-api and nova-compute do not start"
    return "Nova refuses every flavor with any PCI alias" if refusal.breaks_other_aliases else "Its boots fail"


def cloud_section(settings: CloudSection, pinning: str) -> Any:
    section = Block(settings.section | {"pinning": pinning})
    if not settings.knows_scheduler:
        return commented(section, _NO_SCHEDULER)
    section["scheduler"] = section.pop("scheduler")
    return section


def _guess_release(cloud: Cloud, conf: NovaConf | None) -> tuple[Release, tuple[str, ...]]:
    """Return the likeliest release, with a note if it is uncertain."""
    if not cloud.microversion:
        return DEFAULT_RELEASE, (
            f"until cloud.release is set, a lint with no cloud judges by {DEFAULT_RELEASE.number}",
        )
    candidates = releases_offering(cloud.microversion)
    # On a tie the older release is safer, because what is written for it works on the newer one too.
    chosen = (
        min(candidates, key=lambda release: _count_problems(cloud, conf, release)) if candidates[1:] else candidates[0]
    )
    if chosen.microversion != cloud.microversion:
        why = f"flavorctl knows no release with microversion {cloud.microversion}"
    elif candidates[1:]:
        why = f"microversion {cloud.microversion} is that of both {' and '.join(r.number for r in candidates)}"
    else:
        return chosen, ()
    return chosen, (f"{why}, and the release is taken to be {chosen.number}: correct cloud.release if that is wrong",)


def _count_problems(cloud: Cloud, conf: NovaConf | None, release: Release) -> int:
    """Count the problems that the cloud's keys and filters would have in a release."""
    filters = conf.scheduler.get("enabled_filters", ()) if conf else ()
    problems = [
        *(check_specs(flavor.extra_specs, release) for flavor in cloud.flavors.values()),
        *(check_metadata(aggregate.metadata, release) for aggregate in cloud.aggregates.values()),
        *(check_filter(name, release) for name in filters),
    ]
    return sum(map(len, problems))
