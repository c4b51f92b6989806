from dataclasses import replace

import pytest

from flavorctl.model import Quotas, Server
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate.server_states import assumptions_about, notes_on_servers, why_not_movable, with_quota_use
from tests.builders.nodes import aggregate, cloud, flavor, node

SERVER = Server("s", "s", "p", flavor(), "a", node("a").root.name, image_properties={"id": "i"}, hints={})
CLOUD = cloud([node("a")], aggregate("east", "a", zone="east"), microversion="2.100", server_groups=())


@pytest.mark.parametrize(
    ("fields", "up", "possible"),
    [
        ({}, True, "live cold resize evacuate"),
        ({}, False, "evacuate"),
        ({"status": "PAUSED"}, True, "live"),
        ({"status": "SHUTOFF"}, True, "cold resize evacuate"),
        ({"status": "ERROR"}, True, "evacuate"),
        ({"task_state": "image_uploading"}, True, "evacuate"),
        ({"status": "SUSPENDED"}, True, ""),
        ({"status": "VERIFY_RESIZE"}, True, ""),
        ({"status": "SHELVED"}, True, ""),
        ({"status": "ERROR", "host": None}, True, ""),
    ],
)
def test_the_moves_that_each_state_allows(fields, up, possible):
    server, source = replace(SERVER, **fields), node("a", up=up)
    kinds = ("live", "cold", "resize", "evacuate")
    assert [how for how in kinds if not why_not_movable(server, how, source)] == possible.split()


def test_a_server_on_a_node_that_is_not_listed_is_named():
    assert notes_on_servers(replace(CLOUD, servers=(SERVER, replace(SERVER, id="t", node="gone")))) == [
        "1 server is on a node that Nova does not list: t"
    ]


@pytest.mark.parametrize(
    ("microversion", "fields", "reasons"),
    [
        ("2.100", {}, []),
        ("2.100", {"image_in_glance": False}, ["no traits: it was deleted"]),
        ("2.100", {"image_properties": None, "volume_backed": True}, ["boot volume"]),
        ("2.100", {"image_properties": None, "hints": None}, ["the snapshot does not hold"] * 2),
        ("2.90", {"hints": None}, ["microversion 2.96", "microversion 2.100", "microversion 2.98"]),
    ],
)
def test_only_what_is_hidden_is_assumed(microversion, fields, reasons):
    notes = assumptions_about([replace(SERVER, **fields)], replace(CLOUD, microversion=microversion), SchedulerConfig())
    assert all(reason in note for reason, note in zip(reasons, notes, strict=True))


def test_hidden_hints_do_not_matter_where_no_filter_reads_them():
    assert assumptions_about([replace(SERVER, hints=None)], CLOUD, SchedulerConfig(declared=True)) == []


def test_quota_use_is_counted_only_where_nova_has_not():
    servers = (SERVER, replace(SERVER, id="t", host=None), replace(SERVER, id="u", project="q"))
    old = replace(CLOUD, servers=servers, quotas=Quotas(used={"q": {"cores": 9}}))
    used = with_quota_use(old, ["p", "q"], SchedulerConfig()).quotas.used
    assert (used["p"]["cores"], used["p"]["servers"], used["p"]["class:VCPU"], used["q"]) == (4, 2, 2, {"cores": 9})
