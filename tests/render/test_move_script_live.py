"""Run the script of moves with bash and the real python-openstackclient.

Each call of the client takes a second. So the two clients share the long tests, unless FLAVORCTL_PLANS is set.
"""

import json
import os
from dataclasses import replace

import pytest

from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_everything
from flavorctl.model import Cloud
from flavorctl.render.move_script import move_script
from flavorctl.simulate.moves import Move, MovePlan
from flavorctl.simulate.moves.answer import MovesAnswer
from tests.builders.shell import CLIENTS, run_with_client
from tests.driver import flavorctl
from tests.lab.proxy import DROP_REPLY

HOSTILE = 'it\'s "$(touch owned)" `touch owned` \\ é'
IS_LONG_RUN = "FLAVORCTL_PLANS" in os.environ


def run(script, folder, succeeds=True, client=CLIENTS[0], **environ):
    return run_with_client(script, folder, succeeds, client, POLL_INTERVAL="0.1", SCHEDULER_DELAY="0", **environ)


def script_of(*moves, waiting=frozenset()):
    """The plan names no cloud, which saves the two calls that check it."""
    return move_script(MovesAnswer(Cloud(), "test", MovePlan(moves), {}, {}, waiting=waiting))


def states(lab, *ids):
    servers = {server["id"]: server for server in lab.servers()}
    return [(servers[one]["OS-EXT-SRV-ATTR:host"], servers[one]["status"]) for one in ids]


def stop(lab, server_id):
    lab.nova("POST", f"/servers/{server_id}/action", {"os-stop": None})
    lab.settle()


@pytest.mark.parametrize("client", CLIENTS if IS_LONG_RUN else CLIENTS[1:])
def test_each_kind_of_move_is_made_and_none_is_forced(lab, proxy, tmp_path, client):
    lab.reset(hosts=[{"name": "gen", "count": 3}])
    lab.create_flavor(HOSTILE), lab.create_flavor("larger", ram=1024, projects=["web"])
    ids = [lab.boot(HOSTILE, host=host, name=HOSTILE)["id"] for host in ("gen-03", "gen-01")]
    stop(lab, ids[1])
    lab.update_service("gen-03", forced_down=True)
    lab.sql("nova_cell1", "UPDATE instances SET task_state = 'rebooting_hard' WHERE host = 'gen-03'")
    cloud = read_everything(connect())
    running, stopped = sorted(cloud.servers, key=lambda server: ids.index(server.id))
    script = script_of(
        Move(running, "gen-01", "gen-01", "evacuate"),
        Move(replace(running, host="gen-01", status="ACTIVE"), "gen-02", "gen-02", "live"),
        Move(stopped, "gen-02", "gen-02", "cold"),
        Move(replace(stopped, host="gen-02"), "elsewhere", "elsewhere", "resize", cloud.flavors["larger"]),
        waiting={2},
    )
    said = run(script, tmp_path, client=client, ALLOW_EVACUATION="yes")
    assert states(lab, *ids) == [("gen-02", "ACTIVE"), ("gen-01", "SHUTOFF")]
    assert HOSTILE in said and "rebuilds it from its image" in said and not (tmp_path / "owned").exists()
    assert said.count("for the scheduler to learn") == 1
    actions = [json.loads(write.body) for write in proxy.writes()]
    assert [name for action in actions for name in action] == [
        *("evacuate", "os-migrateLive", "migrate", "confirmResize", "resize", "confirmResize")
    ]
    assert "force" not in str(actions)
    # Before 2.30, to name a host is to force it.
    assert all(int(write.headers["OpenStack-API-Version"].rpartition(".")[2]) >= 30 for write in proxy.writes()[:3])


@pytest.mark.parametrize("client", CLIENTS if IS_LONG_RUN else CLIENTS[:1])
def test_a_drain_stops_at_a_failed_move_and_can_be_run_again(lab, proxy, tmp_path, client):
    lab.reset(hosts=[{"name": "gen", "count": 2}])
    lab.create_flavor("large", ram=1024), lab.create_flavor("small")
    ids = [lab.boot(flavor, host="gen-01")["id"] for flavor in ("large", "small")]
    stop(lab, ids[1])
    script = flavorctl("moves", "--drain", "gen-01", "--format", "shell").out
    assert not proxy.writes()
    refusal = run(script, tmp_path, client=client, succeeds=False, OS_CLIENT_CONFIG_FILE=str(lab.clouds_file))
    assert "and the plan is for" in refusal and not lab.writes()

    lab.update_service("gen-02", status="disabled")
    assert "stopped: the move failed" in run(script, tmp_path, client=client, succeeds=False)
    assert len(proxy.writes()) == 1 and states(lab, *ids) == [("gen-01", "ACTIVE"), ("gen-01", "SHUTOFF")]

    # As if the script was interrupted before it confirmed. Then its confirmation fails, but the move is confirmed.
    lab.update_service("gen-02", status="enabled")
    lab.move(ids[0], "live", host="gen-02")
    lab.nova("POST", f"/servers/{ids[1]}/action", {"migrate": {"host": "gen-02"}})
    lab.settle()
    proxy.clear()
    proxy.inject(DROP_REPLY, writes=True)
    said = run(script, tmp_path, client=client)
    assert said.count("made already") == 2 and "gen-01 is empty" in said
    assert [json.loads(write.body) for write in proxy.writes()] == [{"confirmResize": None}]
    assert states(lab, *ids) == [("gen-02", "ACTIVE"), ("gen-02", "SHUTOFF")]


def test_a_server_that_is_not_as_planned_is_left_alone(lab, tmp_path):
    lab.reset(hosts=[{"name": "gen-01"}])
    lab.create_flavor("small")
    lab.boot("small")
    [server] = read_everything(connect()).servers
    lab.forget_requests()
    for planned in (replace(server, host="gen-03"), replace(server, status="SHUTOFF")):
        script = script_of(Move(planned, "gen-02", "gen-02", "cold"))
        assert "the plan is out of date" in run(script, tmp_path, succeeds=False)

    there_and_on = script_of(
        Move(replace(server, host="gen-03"), "gen-02", "gen-02", "live"),
        Move(replace(server, host="gen-02"), "gen-01", "gen-01", "live"),
    )
    assert run(there_and_on, tmp_path).count("made already") == 2
    lab.sql("nova_cell1", "UPDATE instances SET task_state = 'migrating'")
    assert "gave up on server" in run(there_and_on, tmp_path, succeeds=False, MOVE_TIMEOUT="0")
    assert not lab.writes()
