"""Read the cloud that a snapshot, a file of Hypervisor objects, or the two together describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.foreign_files import STDIN, name_of, text_of
from flavorctl.cli import inputs, output
from flavorctl.files import read_text
from flavorctl.hypervisor_crd import API_GROUP, Hypervisor, cloud_of, drift, over_snapshot, read_objects
from flavorctl.model import Cloud
from flavorctl.phrases import listing


class SavedHosts(NamedTuple):
    cloud: Cloud
    hypervisors: Sequence[Hypervisor]
    description: str
    """Names the files in a message, after the word "on"."""
    hosts_of_unknown_usage: frozenset[str] = frozenset()
    """The hosts whose usage no file reports."""
    hosts_only: bool = False


def read_saved_hosts(catalog: Catalog, snapshot: Path | None, hypervisors: Path | None) -> SavedHosts:
    """`snapshot` may also name a file of Hypervisor objects."""
    cloud, text = None, None
    if snapshot:
        text = text_of(snapshot) if snapshot == STDIN else read_text(snapshot)  # only once, as it may be a pipe
        if API_GROUP not in text or '"flavorctl-snapshot"' in text:
            cloud, text = inputs.snapshot_for(catalog, snapshot, text), None
        elif hypervisors:
            raise click.UsageError(f"{snapshot} holds Hypervisor objects too: give only one such file")
        else:
            hypervisors = snapshot
    if hypervisors is None:
        return SavedHosts(cloud or Cloud(), (), f"the snapshot {snapshot}")
    objects = read_objects(hypervisors, text)
    description, notes = f"the hypervisors of {name_of(hypervisors)}", drift(objects)
    saved = {node.host for node in cloud.nodes} if cloud else set()
    if left_out := saved - {each.node.host for each in objects}:
        notes.append(f"{listing(left_out)}: left out, as {name_of(hypervisors)} has no object of that name")
    output.remarks("note", notes)
    hosts_of_unknown_usage = frozenset(each.node.host for each in objects if not each.usage_known) - saved
    if cloud is None:
        return SavedHosts(cloud_of(objects), objects, description, hosts_of_unknown_usage, hosts_only=True)
    return SavedHosts(
        over_snapshot(objects, cloud), objects, f"{description}, over the snapshot {snapshot}", hosts_of_unknown_usage
    )
