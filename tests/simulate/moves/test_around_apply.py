from flavorctl.simulate.moves import Goal
from flavorctl.simulate.moves.around_apply import plan_around_apply
from tests.builders.move_goals import host, running, simulator_of


def test_a_plan_that_makes_room_before_the_apply_is_not_called_the_fewest():
    """After the apply, x could go straight to d."""
    hosts = host("a", 4, running("x", 4)), host("b", 4, running("y", 2)), host("c", 2), host("d", 4)
    plan, before_apply = plan_around_apply(simulator_of(*hosts), simulator_of(*hosts), Goal(["x"]), frozenset("d"))
    assert [(move.server.id, move.to_host) for move in plan.moves] == [("y", "c"), ("x", "b")]
    assert before_apply == 2 and not plan.is_fewest
