"""flavorctl moves"""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from flavorctl.cli import options, output, running_cloud
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.named_counts import NamedCount
from flavorctl.hostlist import expand_hosts
from flavorctl.model import Cloud
from flavorctl.nova.request import BootRequest
from flavorctl.simulate.lookup import find_flavor, find_host, find_project_id, find_zone
from flavorctl.simulate.what_if.scenario import MOST_BOOTS

if TYPE_CHECKING:
    from flavorctl.simulate.moves.answer import MovesAnswer


class _CommandWithHostList(CommandWithExamples):
    """click gives an option a fixed number of values, and --drain takes all the words up to the next option or path."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            follows_a_host = words[-2:-1] == ["--drain"] or (words and words[-1].startswith("--drain="))
            is_path = "/" in word or word in (".", "..") or word.endswith((".yaml", ".yml"))
            if follows_a_host and not is_path and not word.startswith("-"):
                words.append("--drain")
            words.append(word)
        return super().parse_args(ctx, words)


@click.command(
    "moves",
    cls=_CommandWithHostList,
    examples={
        "Print a script that empties a host": "flavorctl moves catalog --drain gen-01 --format shell",
        "Plan room for three large servers in a zone": "flavorctl moves catalog --room-for m1.xlarge=3 --zone az1",
    },
)
@click.option("--drain", multiple=True, metavar="HOST...", help="Empty these hosts. Write a range as 'gen-[01-03]'.")
@click.option("--misplaced", is_flag=True, help="Move servers off the hosts where the catalog forbids them.")
@click.option(
    "--room-for",
    type=NamedCount(MOST_BOOTS),
    metavar="FLAVOR=COUNT",
    help="Make room for this many boots. Quotas are not checked.",
)
@click.option("--project", metavar="NAME", help="With --room-for: the project that boots them.")
@click.option("--zone", metavar="NAME", help="With --room-for: the availability zone that they ask for.")
@click.option(
    "--as-planned",
    is_flag=True,
    help="Judge a catalog that is not applied yet. Alone, it means --misplaced. The script stops for the apply, and "
    "goes on when run with CATALOG_APPLIED=yes.",
)
@options.show_all
@options.output_format("shell")
@running_cloud.input_options
def command(
    drain: tuple[str, ...],
    misplaced: bool,
    room_for: tuple[str, int] | None,
    project: str | None,
    zone: str | None,
    as_planned: bool,
    show_all: bool,
    output_format: str,
    given: running_cloud.Inputs,
) -> None:
    """Plan server moves that drain hosts or make room.

    It looks for the fewest moves, prints them in an order that Nova can carry out, and moves nothing itself. It reads
    the live cloud unless --snapshot is given.

    --format shell writes a bash script that makes the moves and checks each one. The script needs admin credentials and
    python-openstackclient 6.6 or later. Three variables set its times in seconds: MOVE_TIMEOUT for one move (3600),
    POLL_INTERVAL between two looks at a server (5), and SCHEDULER_DELAY before a move that must wait until the
    scheduler has learnt of earlier ones (180). Keep the last above Nova's scheduler_instance_sync_interval.

    Exits with 1 if a server or a boot finds no place. The plan then still has the moves that help.
    """
    from flavorctl.audit.allowed_nodes import AllowedNodes
    from flavorctl.audit.moves import MoveQuestions
    from flavorctl.explain.promises import Promises

    misplaced = misplaced or (as_planned and not drain and not room_for)
    if [bool(drain), misplaced, bool(room_for)].count(True) != 1:
        raise click.UsageError("give one of --drain, --misplaced and --room-for")
    if (project or zone) and not room_for:
        raise click.UsageError("--project and --zone go with --room-for")
    if (misplaced or as_planned) and not given.path:
        raise click.UsageError(f"{'--as-planned' if as_planned else '--misplaced'} needs the PATH of a catalog")
    host_names = [name for pattern in drain for name in expand_hosts(pattern)]

    def projects_that_may_resize(cloud: Cloud) -> set[str]:
        catalog, _ = running_cloud.read_catalog(given)
        if misplaced:
            return {server.project for server in AllowedNodes(Promises(catalog, cloud)).misplaced}
        hosts = {find_host(cloud, name) for name in host_names}
        leaving = (server for server in cloud.servers or () if server.host in hosts)
        return {server.project for server in leaving if catalog.is_retired(server.flavor.name)}

    quotas_of = projects_that_may_resize if misplaced or (drain and given.path) else None
    read = running_cloud.read_running_cloud(given, as_planned=as_planned, quotas_of=quotas_of)
    cloud = read.cloud
    questions = MoveQuestions(read.catalog, read.existing or cloud, cloud if as_planned else None)
    if drain:
        answer = questions.drain(frozenset(find_host(cloud, name) for name in host_names))
    elif room_for:
        flavor_name, number = room_for
        boot = BootRequest(
            find_flavor(cloud, flavor_name),
            find_project_id(cloud, project) if project else None,
            find_zone(cloud, zone, read.catalog.scheduler) if zone else None,
        )
        answer = questions.make_room(boot, number)
    else:
        answer = questions.clear_misplaced()
    _show(replace(answer, notes=(*answer.notes, *read.notes)), output_format, show_all)
    click.get_current_context().exit(0 if answer.reaches_goal else 1)


def _show(answer: "MovesAnswer", output_format: str, show_all: bool) -> None:
    from flavorctl.render.move_script import move_script
    from flavorctl.report.moves import moves_json, write_moves, write_summary

    if output_format == "json":
        output.show_json(moves_json(answer))
        return
    is_script = output_format == "shell"
    page = output.new_page(err=is_script)
    if is_script:
        click.echo(move_script(answer), nl=False)
        write_summary(page, answer)
    else:
        write_moves(page, answer, show_all)
    output.show(page, err=is_script)
