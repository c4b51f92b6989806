"""Report an apply that has not ended, and a cell that is down."""

from collections.abc import Iterator

from flavorctl.catalog.declared import Catalog
from flavorctl.findings import Finding, finding
from flavorctl.hostlist import host_list
from flavorctl.model import Cloud
from flavorctl.phrases import count, listing
from flavorctl.plan.unfinished import Unfinished, is_incomplete, with_saved_aggregates
from flavorctl.rules.check import CELL_DOWN, UNFINISHED_APPLY


def unfinished_apply(catalog: Catalog, cloud: Cloud, unfinished: Unfinished, is_locked: bool) -> Iterator[Finding]:
    """Only waiting would tell a running apply from a dead one, so the finding allows for both."""
    entries = (
        *(entry for entry in unfinished.flavors_in_file if entry.new.name in catalog.flavors),
        *unfinished.flavors,
    )
    flavors = {entry.new.name for entry in entries if is_incomplete(entry, cloud)}
    restored = with_saved_aggregates(cloud, unfinished.aggregates).aggregates
    aggregates = {each.name for each in unfinished.aggregates if cloud.aggregates.get(each.name) != restored[each.name]}
    opening = "an apply is running or was cut short" if is_locked else "an apply was cut short"
    owners = (*map(catalog.flavors.get, sorted(flavors)), *map(catalog.aggregates.get, sorted(aggregates)))
    where = next((owner.item.key_location for owner in owners if owner), catalog.locate("version"))
    if names := [*(f"flavor {name}" for name in flavors), *(f"aggregate {name}" for name in aggregates)]:
        yield finding(UNFINISHED_APPLY, where, f"{opening}, and has not finished replacing {listing(names)}")
    elif is_locked or cloud.recovery_records:
        left = "its lock, so what is found here may be half way" if is_locked else "its recovery record"
        yield finding(UNFINISHED_APPLY, where, f"{opening}: the cloud holds {left}", severity="warning")


def down_cell(catalog: Catalog, cloud: Cloud) -> Finding:
    hosts = cloud.down_cell_hosts
    message = (
        f"a cell with {count(len(hosts), 'host')} is down ({host_list(hosts)}), so hosts, placement and assertions "
        "were not checked"
    )
    return finding(CELL_DOWN, catalog.locate("version"), message)
