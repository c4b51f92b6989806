"""The moves command on snapshots. tests/audit/test_moves_live.py has Nova carry out its plans."""

import subprocess
from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Flavor, Inventory, MoveUnderWay, Project, Server
from tests.builders import nodes
from tests.driver import flavorctl, write_catalog

SMALL, LARGE = Flavor("small", 1, 4096, 1, id="1"), Flavor("large", 1, 8192, 1, id="2")
SETTINGS = "cloud: {scheduler: {}}"


def server(name, host, flavor=SMALL, **fields):
    return Server(f"id-{name}", name, "p1", flavor, host, f"{host}.node", image_properties={}, hints={}, **fields)


@pytest.fixture
def moves(tmp_path):
    """Run the command on the hosts h1 to h3, each of which has room for two small servers."""

    def run(servers, *arguments, catalog="", status=0, down_cell_hosts=frozenset(), **host_fields):
        def node(host):
            used = sum(each.flavor.ram for each in servers if each.host == host)
            ram = {"MEMORY_MB": Inventory(8192, 8192, used=used)}
            return nodes.node(host, resources=ram, **host_fields.get(host, {}))

        cloud = nodes.cloud(
            [node(host) for host in ("h1", "h2", "h3")],
            microversion="2.100",
            flavors={flavor.name: flavor for flavor in (SMALL, LARGE)},
            projects={"p1": Project("p1", "web")},
            servers=tuple(servers),
            server_groups=(),
            down_cell_hosts=down_cell_hosts,
        )
        (snapshot := tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
        path = () if catalog is None else (write_catalog(tmp_path, SETTINGS, catalog),)
        return flavorctl("moves", *arguments, *path, "--snapshot", snapshot, status=status)

    return run


@pytest.mark.parametrize(
    "words", ["--drain h1 h2", "--drain h1 --drain h2", "--drain=h1 h2", "--drain h[1-2]", "--drain h1.node h2 h1"]
)
def test_drain_takes_lists_and_ranges_of_hosts(moves, words):
    plan = moves([server("a", "h1"), server("b", "h2")], "--format", "json", *words.split()).json
    assert sorted((move["from"], move["to"]) for move in plan["moves"]) == [("h1", "h3"), ("h2", "h3")]


def test_each_move_has_its_command_and_only_a_running_server_restarts(moves):
    servers = [server("a", "h1", status="PAUSED"), server("c", "h2")]
    plan = moves(servers, "--drain", "h1", "h2", "--format", "json", h2={"up": False}).json
    start = "openstack --os-compute-api-version=2.68 server"
    assert {move["how"]: (move["command"], move["restarts"], move["flavor"]) for move in plan["moves"]} == {
        "live": (f"{start} migrate --live-migration --host=h3 id-a", False, None),
        "evacuate": (f"{start} evacuate --host=h3 --wait id-c", True, None),
    }
    [cold] = moves([server("b", "h2", status="SHUTOFF")], "--drain", "h2", "h1", "--format", "json").json["moves"]
    assert cold["command"] == f"{start} migrate --host=h3 --wait id-b && openstack server resize confirm id-b"
    assert not cold["restarts"]


def test_an_evacuation_warns_of_lost_data_in_every_format(moves):
    def drain(output_format):
        return moves([server("a", "h1")], "--drain", "h1", "--format", output_format, h1={"up": False})

    text, script = drain("text").out, drain("shell")
    assert text.startswith("It takes 1 move to drain h1. 1 server will restart.\n") and "evacuate, restarts" in text
    for shown in (text, script.out, script.err, str(drain("json").json["moves"][0]["warnings"])):
        assert "its data is lost" in shown and "powered off" in shown


def test_only_a_host_that_is_enabled_is_to_be_disabled(moves):
    advice = "    openstack compute service set --disable h1 nova-compute"
    assert advice in moves([], "--drain", "h1", "h2", h2={"enabled": False}).out.splitlines()
    assert moves([], "--drain", "h2", h2={"enabled": False}).out == "No move is needed to drain h2.\n"


def test_a_server_that_cannot_move_is_named_and_fails_the_command_and_the_script(moves):
    servers = [server("a", "h1", status="VERIFY_RESIZE")]
    [stuck] = moves(servers, "--drain", "h1", "--format", "json", status=1).json["stuck"]
    assert stuck["server"] == "id-a" and "in the middle of a move" in stuck["reason"]
    assert "a (id-a), small on h1" in moves(servers, "--drain", "h1", status=1).out
    done = bash(moves(servers, "--drain", "h1", "--format", "shell", status=1).out)
    assert done.returncode == 1 and "no place for 1 server" in done.stderr


@pytest.mark.parametrize(
    ("status", "move"), [("MIGRATING", MoveUnderWay("h2", "h1")), ("VERIFY_RESIZE", MoveUnderWay("h1", "h2"))]
)
def test_a_host_is_not_drained_while_a_server_may_arrive_or_be_sent_back(moves, status, move):
    servers = [server("a", "h2", status=status, migration=move)]
    [stuck] = moves(servers, "--drain", "h1", "--format", "json", status=1).json["stuck"]
    assert stuck["server"] == "id-a" and f"from {move.source} to {move.destination}" in stuck["reason"]
    assert moves(servers, "--drain", "h3", "--format", "json").json["stuck"] == []


@pytest.mark.parametrize("goal", ["--misplaced", "--as-planned"])
def test_a_goal_about_every_server_is_not_reached_while_a_cell_is_down(moves, goal):
    failing = {"down_cell_hosts": frozenset({"h9"}), "status": 1}
    assert "in the cells that are up" in moves([], goal, **failing).out
    done = bash(moves([], goal, "--format", "shell", **failing).out)
    assert done.returncode == 1 and "a cell that is down" in done.stderr


def bash(script):
    """For scripts that end before they call the client."""
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)


def test_the_script_evacuates_only_when_told_to(moves):
    done = bash(moves([server("a", "h1")], "--drain", "h1", "--format", "shell", h1={"up": False}).out)
    assert done.returncode == 1 and "its data is lost" in done.stderr and "ALLOW_EVACUATION=yes" in done.stderr
    assert "1 of 1" not in done.stdout


def test_a_name_stays_text(moves):
    hostile = replace(server("a", "h1", status="SUSPENDED"), name="'$(echo ran)\n\x1b[2J")
    printed = bash(moves([hostile], "--drain", "h1", "--format", "shell", status=1).out).stdout
    for shown in (printed, moves([hostile], "--drain", "h1", status=1).out):
        assert r"'$(echo ran)\n\x1b[2J" in shown and "\x1b" not in shown


def test_no_plan_sends_a_server_to_a_host_that_the_catalog_closes(moves):
    catalog = "node_classes: {gpu: {hosts: [h2], exclusive: true}}"
    servers = [server("a", "h1"), server("b", "h3")]
    [move] = moves(servers, "--drain", "h1", "--format", "json", catalog=catalog).json["moves"]
    assert move["to"] == "h3"
    [move] = moves(servers, "--drain", "h1", "--format", "json", catalog=None).json["moves"]
    assert move["to"] == "h2"


def test_room_is_made_or_its_lack_is_counted(moves):
    servers = [server(host, host) for host in ("h1", "h2", "h3")]
    plan = moves(servers, "--room-for", "large=1", "--format", "json").json
    assert [move["makes_room"] for move in plan["moves"]] == [True] and plan["fewest"] and len(plan["usage"]) == 2
    assert "room is missing for 1 of them" in moves(servers, "--room-for", "large=2", status=1).out


def test_the_script_stops_where_the_apply_belongs(moves):
    fast = replace(SMALL, extra_specs={"trait:CUSTOM_FAST": "required"})
    catalog = """
        node_classes: {gpu: {hosts: [h1], exclusive: true}}
        aggregates: {fast: {hosts: [h2], traits: [CUSTOM_FAST]}}
    """
    servers = [server("a", "h1", fast)]
    moves(servers, "--drain", "h1", catalog=catalog, status=1)
    assert "After the apply" in moves(servers, "--as-planned", catalog=catalog).out
    done = bash(moves(servers, "--as-planned", "--format", "shell", catalog=catalog).out)
    assert done.returncode == 1 and "CATALOG_APPLIED=yes" in done.stderr


def test_a_server_that_blocks_the_apply_is_stuck_if_only_the_apply_would_give_it_a_host(moves):
    fast = replace(SMALL, extra_specs={"trait:CUSTOM_FAST": "required"})
    catalog = "aggregates: {east: {hosts: [h1], availability_zone: east}, fast: {hosts: [h2], traits: [CUSTOM_FAST]}}"
    plan = moves([server("a", "h1", fast)], "--as-planned", "--format", "json", catalog=catalog, status=1).json
    assert not plan["moves"] and [stuck["server"] for stuck in plan["stuck"]] == ["id-a"]
    assert "changes the zone of h1" in plan["notes"][0]


def test_a_change_of_zone_is_no_reason_to_lose_local_disks(moves):
    catalog = "aggregates: {east: {hosts: [h1], availability_zone: east}}"
    servers = [server("local", "h1"), server("volume", "h1", volume_backed=True)]
    plan = moves(servers, "--as-planned", "--format", "json", catalog=catalog, status=1, h1={"up": False}).json
    assert [(move["server"], move["how"]) for move in plan["moves"]] == [("id-volume", "evacuate")]
    assert "could lose the data" in plan["stuck"][0]["reason"]


@pytest.mark.parametrize("goal", ["--misplaced", "--drain=h1"])
def test_a_host_that_changes_its_zone_receives_servers_only_after_the_apply(moves, goal):
    catalog = """
        node_classes: {gpu: {hosts: [h1, h3], exclusive: true}}
        aggregates: {east: {hosts: [h2], availability_zone: east}}
    """
    [move] = moves([server("a", "h1")], goal, "--as-planned", "--format", "json", catalog=catalog).json["moves"]
    assert (move["to"], move["after_apply"]) == ("h2", True)


def test_a_server_that_could_migrate_after_an_apply_is_not_resized(moves):
    fast = replace(SMALL, extra_specs={"trait:CUSTOM_FAST": "required"})
    closed = "node_classes: {gpu: {hosts: [h1], exclusive: true}}"
    opened = closed + "\naggregates: {fast: {hosts: [h2], traits: [CUSTOM_FAST]}}"
    arguments = [server("a", "h1", fast)], "--misplaced", "--format", "json"
    [move] = moves(*arguments, catalog=closed, h1={"enabled": False}).json["moves"]
    assert move["how"] == "resize"
    plan = moves(*arguments, catalog=opened, status=1, h1={"enabled": False}).json
    assert not plan["moves"] and "add --as-planned" in plan["notes"][0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "give one of"),
        ("--misplaced --drain h1", 2, "give one of"),
        ("--misplaced", 2, "needs the PATH"),
        ("--drain h1 --as-planned", 2, "needs the PATH"),
        ("--drain h1 --zone a", 2, "go with --room-for"),
        ("--room-for small", 2, "--room-for"),
        ("--room-for small=10000000000", 2, "--room-for"),
        ("--room-for smal=1", 1, "did you mean small?"),
        ("--drain h11", 1, "did you mean h1"),
        ("--drain h[2-1]", 1, "runs backwards"),
    ],
)
def test_bad_input(moves, words, status, message):
    assert message in moves([], *words.split(), catalog=None, status=status).err
