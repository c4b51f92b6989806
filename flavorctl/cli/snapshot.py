"""flavorctl snapshot"""

from pathlib import Path

import click

from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cloud.read import read_everything
from flavorctl.cloud.snapshot import dump_snapshot, without_server_names
from flavorctl.files import write_durably
from flavorctl.phrases import count


@click.command(
    "snapshot",
    cls=CommandWithExamples,
    examples={"Save the cloud, for the --snapshot of other commands": "flavorctl snapshot --out cloud.json"},
)
@click.option("--out", type=options.FILE, required=True, help="The file to write.")
@click.option(
    "--server-names",
    is_flag=True,
    help="Also save the names of servers and server groups, and the text of servers' faults. Default: ids only.",
)
@options.cloud
def command(out: Path, server_names: bool, cloud_options: options.CloudOptions) -> None:
    """Save the cloud as one JSON file, to work with offline.

    The file has the flavors, aggregates, hosts, projects, quotas and servers. Reading the quotas takes one or two
    requests for each project.

    Only its owner can read the file, because it names the cloud's hosts and projects, and shows where each server runs.
    It never holds credentials, a server's metadata or user data, or a hint or image property that Nova does not know.
    """
    session = cloud_options.connect()
    with output.reading_progress() as report:
        cloud = read_everything(session.reporting_to(report))
    if not server_names:
        cloud = without_server_names(cloud)
    write_durably(out, dump_snapshot(cloud).encode(), private=True)
    held = {"flavor": cloud.flavors, "aggregate": cloud.aggregates, "node": cloud.nodes, "server": cloud.servers or ()}
    output.say(f"wrote {out}: {', '.join(count(len(objects), noun) for noun, objects in held.items())}")
