"""One apply at a time for a cloud."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from flavorctl.apply.lock import DEAD_AFTER, CloudLock
from flavorctl.cloud.bookkeeping import LOCK_NAME, HeldLock, create_lock
from flavorctl.cloud.connect import connect
from tests.builders.processes import is_create, killed_at, read_until, start
from tests.driver import converge, flavorctl, write_catalog
from tests.lab.client import OWN_TRAITS
from tests.lab.proxy import DROP_REPLY

FLAVOR = "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}"


@pytest.fixture
def quick_takeover(monkeypatch):
    """A waiter takes the holder for dead the first time that it finds the lock unchanged."""
    monkeypatch.setattr("flavorctl.apply.lock.DEAD_AFTER", 0)


def new_lock(say=lambda _: None):
    lock = CloudLock(connect(), say)
    lock.wait_until_free()
    return lock


def leave_lock_of_another_container():
    text = json.dumps({"user": "alice", "machine": socket.gethostname(), "process": 1})
    assert create_lock(connect(), HeldLock(f"{LOCK_NAME}-{'0' * 32}", text))


def class_catalog(folder, name):
    """Each of these catalogs has both classes, and gives gen-01 to its own."""
    (folder / name).mkdir()
    hosts = {"x": ["gen-02"], "y": ["gen-03"]}
    hosts[name].append("gen-01")
    return write_catalog(folder / name, f"node_classes: {json.dumps({n: {'hosts': h} for n, h in hosts.items()})}")


def classes_of_the_host(lab):
    return [name for name, aggregate in lab.aggregates().items() if "gen-01" in aggregate["hosts"]]


def test_the_second_apply_waits_says_for_whom_and_plans_again(lab, proxy, tmp_path):
    held, go_on = threading.Event(), threading.Event()

    def hold_the_first_write(request):
        if request.is_write:
            held.set()
            go_on.wait(60)

    proxy.hook = hold_the_first_write
    first = start("apply", class_catalog(tmp_path, "x"), "--yes")
    assert held.wait(60)
    second = start("apply", class_catalog(tmp_path, "y"), "--yes", OS_CLIENT_CONFIG_FILE=str(lab.clouds_file))
    interrupted = start("apply", tmp_path / "y", "--yes")
    assert f"admin on {socket.gethostname()} (process {first.pid}," in read_until(second, "waiting for another apply")
    read_until(interrupted, "waiting for another apply")
    interrupted.send_signal(signal.SIGINT)
    # Python writes a buffered line again if the signal arrives before the write has returned.
    *repeated, last = interrupted.communicate()[0].splitlines()
    assert (last, interrupted.returncode) == ("interrupted", 1)
    assert all(line.startswith("waiting for another apply") for line in repeated)
    go_on.set()
    for child in (first, second):
        output = child.communicate()[0]
        assert child.returncode == 0, output
    assert classes_of_the_host(lab) == ["y"] and not lab.flavors()
    assert len(lab.placement("GET", f"/traits?name=startswith:{OWN_TRAITS}")["traits"]) == 1


def test_an_apply_that_begins_and_ends_just_before_the_lock_is_taken(lab, proxy, tmp_path):
    rivals, outputs = [class_catalog(tmp_path, "x")], []

    def get_in_between(request):
        if request.is_bookkeeping and request.method == "POST" and rivals:
            rival = start("apply", rivals.pop(), "--yes", OS_CLIENT_CONFIG_FILE=str(lab.clouds_file))
            outputs.append(rival.communicate()[0])

    proxy.hook = get_in_between
    assert "the cloud is read again" in converge(class_catalog(tmp_path, "y")).err
    assert "Applied" in outputs[0] and classes_of_the_host(lab) == ["y"]


@pytest.mark.parametrize(("rival", "questions"), [(FLAVOR.replace("512", "512, description: theirs"), 2), (None, 1)])
def test_the_prompt_holds_no_lock_and_is_repeated_only_for_another_plan(lab, tmp_path, monkeypatch, rival, questions):
    asked = []

    def confirm(question):
        if not asked and rival:
            (tmp_path / "rival").mkdir()
            assert "Applied" in start("apply", write_catalog(tmp_path / "rival", rival), "--yes").communicate()[0]
        elif not asked:
            with closing(new_lock()) as other:
                assert other.acquire()
        asked.append(question)

    monkeypatch.setattr("flavorctl.cli.output.confirm", confirm)
    flavorctl("apply", write_catalog(tmp_path, FLAVOR))
    assert len(asked) == questions and lab.flavors()["a"]["description"] is None


def test_a_reading_that_another_apply_overtakes_is_not_taken_for_nothing_to_do(lab, proxy, tmp_path):
    lab.create_flavor("a", id="a", projects=["web"])

    def get_in_between(request):
        if request.path.endswith("/os-flavor-access"):  # the flavors have been listed by now
            proxy.hook = None
            with closing(new_lock()) as other:
                assert other.acquire()
                lab.nova("PUT", "/flavors/a", {"flavor": {"description": "theirs"}})

    proxy.hook = get_in_between
    flavorctl("apply", write_catalog(tmp_path, FLAVOR.replace("disk: 1", "disk: 1, projects: [web]")), "--yes")
    assert lab.flavors()["a"]["description"] is None


def test_a_saved_plan_is_checked_again_after_another_apply(lab, proxy, tmp_path):
    flavorctl("plan", write_catalog(tmp_path, FLAVOR), "--out", tmp_path / "plan.json")

    def get_in_between(request):
        if request.is_bookkeeping and request.method == "POST":
            proxy.hook = None
            with closing(new_lock()) as other:
                assert other.acquire()
                lab.create_flavor("a", vcpus=4)

    proxy.hook = get_in_between
    assert "flavor a exists" in flavorctl("apply", "--plan", tmp_path / "plan.json", status=1).err
    assert list(lab.flavors()) == ["a"]


def test_a_holder_that_died_on_this_machine_is_not_waited_for(lab, proxy, tmp_path):
    path = write_catalog(tmp_path, FLAVOR)
    killed_at(proxy, is_create, "apply", path, "--yes")
    assert list(lab.flavors()) == [LOCK_NAME]
    assert LOCK_NAME not in flavorctl("plan", path, "--prune").text
    err = converge(path).err
    assert "has stopped" in err and "waiting" not in err and list(lab.flavors()) == ["a"]


def test_a_refused_or_idle_apply_writes_nothing_but_an_idle_one_clears_a_dead_lock(lab, tmp_path, quick_takeover):
    lab.create_flavor("a")
    flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes")
    idle_writes = lab.writes()
    leave_lock_of_another_container()
    lab.forget_requests()
    run = flavorctl("apply", write_catalog(tmp_path, FLAVOR.replace("512", "1024")), "--yes", status=1)
    assert "waiting for another apply to this cloud, by alice" in run.err and "--allow-replace" in run.err
    assert idle_writes == lab.writes() == []
    flavorctl("apply", write_catalog(tmp_path, FLAVOR))
    assert list(lab.flavors()) == ["a"]


def test_a_holder_that_renews_its_lock_keeps_it(lab, proxy, monkeypatch):
    """On the waiter's clock, 10 seconds pass with each renewal, so it waits for much longer than DEAD_AFTER."""
    renewals, enough_renewals = [], threading.Event()

    def count_renewals(request):
        if request.method == "PUT" and LOCK_NAME in request.path and said:
            renewals.append(request)
            if len(renewals) * 10 > 3 * DEAD_AFTER:
                enough_renewals.set()

    clock = SimpleNamespace(monotonic=lambda: len(renewals) * 10, sleep=lambda _: None)
    monkeypatch.setattr("flavorctl.apply.lock.time", clock)
    monkeypatch.setattr("flavorctl.apply.lock._clocks", lambda: (0.0, 0.0))  # the holder's lease does not lapse
    monkeypatch.setattr("flavorctl.apply.lock.RENEW_EVERY", 0.01)
    holder, said = new_lock(), []
    proxy.hook = count_renewals
    assert holder.acquire()
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(new_lock, said.append)
        with closing(holder):
            assert enough_renewals.wait(60) and not waiter.done()
        assert not waiter.result().is_abandoned and len(said) == 1


def test_of_two_that_take_over_a_dead_lock_one_wins(lab, proxy, quick_takeover):
    leave_lock_of_another_container()
    waiters, both_saw_it, turn = [new_lock(), new_lock()], threading.Barrier(2), threading.Lock()
    taken = threading.Event()

    def delay_one_delete_until_the_other_has_the_lock(request):
        if request.method == "DELETE" and request.path.endswith("0" * 32):
            both_saw_it.wait(60)
            if not turn.acquire(blocking=False):
                taken.wait(60)
        elif request.method == "PUT":
            taken.set()

    proxy.hook = delay_one_delete_until_the_other_has_the_lock
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(CloudLock.acquire, waiters)) == [False, True]
    assert list(lab.flavors()) == [LOCK_NAME]
    for waiter in waiters:
        waiter.close()
    assert not lab.flavors()


def test_a_holder_that_was_taken_for_dead_and_ends_after_all_is_noticed(lab, quick_takeover):
    with closing(new_lock()) as holder:
        assert holder.acquire()
        waiter = new_lock()
        assert waiter.is_abandoned and not waiter.another_apply_has_written()
    assert waiter.another_apply_has_written() and not waiter.acquire()
    assert not lab.flavors()


def test_a_lost_reply_to_the_create_of_the_lock_is_recognised(lab, proxy, tmp_path):
    proxy.inject(DROP_REPLY, "POST", "/flavors$", bookkeeping=True)
    assert "another apply" not in converge(write_catalog(tmp_path, FLAVOR)).err
    assert [r.status for r in proxy.requests if r.method == "POST" and r.is_bookkeeping] == [200, 409]
    assert list(lab.flavors()) == ["a"]


@pytest.mark.parametrize("taken_over", ["never", "while asleep", "just after waking"])
def test_a_holder_that_was_suspended_goes_on_only_if_the_lock_is_its_own(lab, proxy, tmp_path, monkeypatch, taken_over):
    clocks, renewals = [(0.0, 0.0)], []
    monkeypatch.setattr("flavorctl.apply.lock._clocks", lambda: clocks[-1])
    monkeypatch.setattr("flavorctl.apply.lock.RENEW_EVERY", 600)
    proxy.after_write(1, lambda: clocks.append((0.0, 3600.0)))  # only the wall clock runs on while a machine sleeps

    def take_over(request):
        if request.method == "PUT" and LOCK_NAME in request.path:
            renewals.append(request)
            if len(renewals) == {"while asleep": 1, "just after waking": 2}.get(taken_over):
                lab.nova("DELETE", request.path.removeprefix("/v2.1"))
                lab.create_flavor(LOCK_NAME, id="successor")

    proxy.hook = take_over
    path = write_catalog(tmp_path, "flavors: {a: {vcpus: 1, ram: 1}, b: {vcpus: 1, ram: 1}}")
    run = flavorctl("apply", path, "--yes", "--concurrency", "1", status=int(taken_over != "never"))
    assert ("could not keep its lock" in run.out) == (taken_over != "never")
    assert sorted(lab.flavors()) == ["a", "b" if taken_over == "never" else LOCK_NAME]


def test_a_strangers_flavor_with_the_locks_name_is_left_alone(lab, tmp_path):
    lab.create_flavor(LOCK_NAME)
    assert "is not an apply's" in flavorctl("apply", write_catalog(tmp_path, FLAVOR), "--yes", status=1).err
    assert list(lab.flavors()) == [LOCK_NAME]
