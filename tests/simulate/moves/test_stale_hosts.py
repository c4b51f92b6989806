import pytest

from flavorctl.model import ServerGroup
from flavorctl.simulate.moves import Move
from flavorctl.simulate.moves.stale_hosts import moves_that_must_wait
from tests.builders.move_goals import host, running, simulator_of
from tests.builders.nodes import aggregate


def waiting(first_how, destination="h2", hints=None, **cloud):
    """`a` goes from h2 to h3, and then `b` from h1 to the destination."""
    hosts = [host("h1", 4, running("b", 1, hints=hints)), host("h2", 4, running("a", 1)), host("h3", 4), host("h4", 4)]
    simulator = simulator_of(*hosts, **cloud)
    first = Move(simulator.servers["a"], "h3", "h3", first_how)
    second = Move(simulator.servers["b"], destination, destination, "live")
    return moves_that_must_wait(simulator, [first, second])


@pytest.mark.parametrize(
    ("how", "destination", "policy", "expected"),
    [
        ("live", "h2", "anti-affinity", {1}),
        ("cold", "h2", "anti-affinity", set()),
        ("live", "h4", "anti-affinity", set()),
        ("live", "h2", "soft-anti-affinity", set()),
    ],
)
def test_a_server_waits_for_the_host_that_a_peer_left_live(how, destination, policy, expected):
    assert waiting(how, destination, groups=[ServerGroup("g", "g", policy, ("a", "b"))]) == expected


def test_hints_name_peers_too():
    assert waiting("live", hints={"different_host": ("a",)}) == {1} == waiting("live", "h3", {"same_host": ("a",)})
    assert not waiting("live")


def test_a_limit_on_servers_counts_one_that_left_cold():
    limited = [aggregate("limited", "h2", {"max_instances_per_host": "1"})]
    assert waiting("cold", aggregates=limited) == {1}
    assert not waiting("live", aggregates=limited)
