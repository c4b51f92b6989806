"""flavorctl snapshot"""

from pathlib import Path

import click

from flavorctl.cli import options, output
from flavorctl.cloud.read import read_everything
from flavorctl.cloud.snapshot import dump_snapshot, without_server_names
from flavorctl.files import write_durably
from flavorctl.phrases import count


@click.command("snapshot")
@click.option("--out", type=options.FILE, required=True, help="The file to write.")
@click.option(
    "--server-names",
    is_flag=True,
    help="Also save the names of servers and server groups, and faults' text. Default: ids only.",
)
@options.cloud
def command(out: Path, server_names: bool, cloud_options: options.CloudOptions) -> None:
    """Save the cloud as one JSON file, to work with offline.

    Only its owner can read the file. It holds no credentials, but it names the cloud's hosts and projects, and shows
    where each server runs.
    """
    session = cloud_options.connect()
    with output.reading_progress() as report:
        cloud = read_everything(session.reporting_to(report))
    if not server_names:
        cloud = without_server_names(cloud)
    write_durably(out, dump_snapshot(cloud).encode(), private=True)
    held = {"flavor": cloud.flavors, "aggregate": cloud.aggregates, "node": cloud.nodes, "server": cloud.servers or ()}
    output.say(f"wrote {out}: {', '.join(count(len(objects), noun) for noun, objects in held.items())}")
