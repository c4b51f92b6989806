import pytest

from flavorctl.cloud.aggregates import remove_host
from flavorctl.cloud.connect import connect
from flavorctl.cloud.read import read_aggregates
from tests.driver import flavorctl, write_catalog


@pytest.mark.parametrize("table", ["services", "compute_nodes"])
def test_a_host_that_nova_will_not_remove_fails_its_step(lab, tmp_path, table):
    lab.create_aggregate("rack", hosts=["gen-01", "gen-02"])
    lab.sql("nova_cell1", f"UPDATE {table} SET deleted = id WHERE host = 'gen-02'")
    path = write_catalog(tmp_path, "aggregates: {rack: {hosts: [gen-01]}}")
    out = flavorctl("apply", path, "--yes", status=1).out
    assert "failed: aggregate rack: remove host gen-02: Nova keeps gen-02 in the aggregate" in out
    assert "fix: start nova-compute on gen-02" in out


def test_removing_a_host_may_be_repeated_even_when_the_aggregate_is_gone(lab):
    lab.create_aggregate("rack", hosts=["gen-01"])
    session = connect()
    rack = read_aggregates(session)["rack"]
    remove_host(session, rack, "gen-01")
    remove_host(session, rack, "gen-01")
    lab.nova("DELETE", f"/os-aggregates/{rack.id}")  # which Nova refuses while it has a host
    remove_host(session, rack, "gen-01")
    assert len(lab.writes()) == 3
