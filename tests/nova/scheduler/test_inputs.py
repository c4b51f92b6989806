"""A filter's declared inputs are all that its check can read, and the engine's cache key follows from them."""

from pathlib import Path

import pytest

from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler import inputs
from flavorctl.nova.scheduler.filters import known
from flavorctl.nova.scheduler.filters.record import Filter
from flavorctl.nova.scheduler.outcome import Rejection
from flavorctl.nova.scheduler.verdicts import Reject
from tests.builders.nodes import cloud, flavor, scheduler, verdict


@pytest.fixture
def scheduler_with(monkeypatch, request):
    """Return a function that registers a filter, and returns a scheduler of the hosts a and b that runs it."""

    def build(check, *declared):
        name = request.node.name  # The records of each list of names are cached, so no two tests share a name.
        monkeypatch.setitem(known.FILTERS_BY_NAME, name, Filter(name, check, declared))
        return scheduler(cloud("a b"), name)

    return build


def avoided_host(spec):
    return spec.boot.flavor.extra_specs.get("site:avoid")


def test_flavors_that_differ_only_in_a_new_input_get_their_own_answers(scheduler_with):
    def check(index, host):
        yield Reject(index.on_hosts([host]), Rejection("other", "the flavor avoids it"))

    model = scheduler_with(check, avoided_host)
    answers = [verdict(model.reach(flavor(specs))) for specs in ({}, {"site:avoid": "a"}, {"site:avoid": "b"})]
    assert answers == ["a b", "b", "a"]


def test_a_check_is_given_its_declared_inputs_once_and_nothing_else(scheduler_with):
    calls = []

    def check(_index, *values):
        calls.append(values)
        return []

    model = scheduler_with(check, inputs.Hint("rack"), avoided_host)
    for ram, project in ((512, "p"), (1024, "q")):
        model.place(
            BootRequest(flavor({"site:avoid": "a", "site:other": project}, ram=ram), project, hints={"rack": ["7"]})
        )
    assert calls == [(("7",), "a")]


def test_a_check_that_expects_an_undeclared_input_fails(scheduler_with):
    model = scheduler_with(lambda _index, _host: [])
    with pytest.raises(TypeError, match="_host"):
        model.reach(flavor({"site:avoid": "a"}))


def test_an_input_cannot_hand_over_the_whole_request(scheduler_with):
    model = scheduler_with(lambda _index, _boot: [], lambda spec: spec.boot)
    with pytest.raises(TypeError, match="unhashable"):
        model.reach(flavor())


def test_the_resources_hold_no_spec_that_does_not_shape_the_query(scheduler_with):
    seen = []
    model = scheduler_with(lambda _index, resources: seen.extend(resources.extra_specs) or [], inputs.resources)
    model.reach(flavor({"site:avoid": "a", "resources:VCPU": "1"}))
    assert seen == [("resources:VCPU", "1")]


def test_every_filter_has_a_file_of_its_name_and_every_such_file_is_registered():
    files = {path.stem for path in Path(known.__file__).parent.glob("*.py")} - {
        "__init__",
        "known",
        "record",
        "removed",
    }
    names = {one.name.lower() for one in known.FILTERS if one not in known.REMOVED_FILTERS}
    assert {name.replace("_", "") for name in files} == names


def test_a_filter_has_a_purpose_exactly_if_some_key_needs_it():
    for one in known.FILTERS:
        assert bool(one.purpose) == bool(one.needed_by_specs or one.needed_by_metadata), one.name
