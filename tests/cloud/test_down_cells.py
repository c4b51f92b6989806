"""A cell whose database does not answer. Nova's queries fail alike whether it is unreachable or has lost its tables."""

import json
from contextlib import contextmanager

import pytest

from flavorctl.cli.options import CloudOptions
from flavorctl.cli.running_cloud import Inputs, read_running_cloud
from flavorctl.cli.sources import HostSource
from flavorctl.errors import InputError
from flavorctl.simulate.lookup import find_host, find_server
from flavorctl.simulate.server_states import assumptions_about
from tests.driver import LAB_CLOUD, flavorctl, write_catalog
from tests.lab.client import LabError
from tests.lab.proxy import Edit


@contextmanager
def failing(lab, database, tables=("instances", "services", "compute_nodes", "migrations")):
    for table in tables:
        lab.sql(database, f"ALTER TABLE {table} RENAME TO away_{table}")
    try:
        yield
    finally:
        for table in tables:
            lab.sql(database, f"ALTER TABLE away_{table} RENAME TO {table}")


def read_live():
    return read_running_cloud(Inputs(None, (), HostSource(CloudOptions(None, None, 8, None))))


def test_the_servers_and_hosts_of_a_cell_that_is_down_are_named(lab, tmp_path):
    lab.create_flavor("small")
    server = lab.boot("small", hints={"group": lab.create_server_group("anti-affinity")})["id"]
    lab.configure(api={"max_limit": 1})  # The server fills the page, which then links to one that Nova cannot give.
    with failing(lab, "nova_cell1"):
        with pytest.raises(LabError, match=": 500"):
            lab.nova("GET", "/os-hypervisors/detail")
        read = read_live()
        refusal = flavorctl("snapshot", "--out", tmp_path / "cloud.json", status=1).err
        assert flavorctl("plan", write_catalog(tmp_path, LAB_CLOUD), status=1).err == refusal

    assert "a cell is down" in refusal and "9 hosts: gen-01" in refusal and not (tmp_path / "cloud.json").exists()
    cloud, notes = read.cloud, "\n".join(read.notes)
    assert (cloud.nodes, cloud.servers, cloud.server_groups, cloud.unlisted_nodes) == ((), (), None, frozenset())
    assert f"1 server is in a cell that is down, and left out: {server}" in notes and "its 9 hosts" in notes
    with pytest.raises(InputError, match=f"the server {server} is in a cell that is down"):
        find_server(cloud, server)
    with pytest.raises(InputError, match="the host gen-01 is in a cell that is down"):
        find_host(cloud, "gen-01")


def with_gen_03_in_a_down_cell(status, headers, body):
    minimal = {"binary": "nova-compute", "host": "gen-03", "status": "UNKNOWN"}
    services = [minimal if each["host"] == "gen-03" else each for each in json.loads(body)["services"]]
    return status, headers, json.dumps({"services": services}).encode()


def test_the_other_cells_are_still_read(lab, proxy):
    """The lab has one cell for hosts. So cell0 goes down with its failed server, and the proxy puts a host in it."""
    lab.create_flavor("small")
    lab.create_flavor("impossible", extra_specs={"resources:VGPU": "99"})
    running = lab.boot("small", host="gen-01")["id"]
    lost = lab.boot("impossible", hints={"group": lab.create_server_group("anti-affinity")})["id"]
    lab.update_service("gen-02", forced_down=True)
    lab.update_service("nvme-01", status="disabled")
    whole = read_live().cloud
    proxy.inject(Edit(with_gen_03_in_a_down_cell), "GET", "/os-services")
    with failing(lab, "nova_cell0", ["instances"]), failing(lab, "nova_cell1", ["compute_nodes"]):
        read = read_live()

    def for_placement(nodes):
        return [(node.host, node.root, node.children, node.enabled, node.up) for node in nodes]

    cloud = read.cloud
    assert for_placement(cloud.nodes) == for_placement(node for node in whole.nodes if node.host != "gen-03")
    assert (cloud.down_cell_hosts, cloud.servers_in_down_cells) == ({"gen-03"}, {lost})
    assert cloud.servers == (find_server(whole, running),)
    assert any(
        "while a cell is down" in note for note in assumptions_about(cloud.servers, cloud, read.catalog.scheduler)
    )
