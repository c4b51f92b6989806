import random
import threading
from collections import Counter
from concurrent.futures import wait

import pytest

from flavorctl.verify.pacing import run_within_budget


@pytest.fixture
def run(monkeypatch):
    """Run jobs that end one at a time, in a random order, and only when no further job can be started."""
    dice = random.Random(3)

    def run(needs, budget, parallel, must_stop=lambda: False):
        """Return the results, and the sets of jobs that ran at the same time."""
        started, running, overlaps = threading.Condition(), {}, []

        def work(job):
            with started:
                running[job] = may_end = threading.Event()
                started.notify()
            assert may_end.wait(60)
            return -job

        def end_one_job(futures, **options):
            with started:
                assert started.wait_for(lambda: len(running) == len(futures), 60)
                overlaps.append(set(running))
                running.pop(dice.choice(sorted(running))).set()
            return wait(futures, **options)

        monkeypatch.setattr("flavorctl.verify.pacing.wait", end_one_job)
        return run_within_budget(work, needs, budget, parallel, must_stop), overlaps

    return run


def test_running_jobs_stay_within_the_budget_and_all_get_done(run):
    dice, most = random.Random(5), 0
    for _ in range(30):
        budget, parallel = {"cores": dice.randint(0, 20), "ram": dice.randint(1, 50)}, dice.randint(1, 6)
        needs = [{"cores": dice.randint(1, 8), "ram": dice.randint(1, 30), "other": 99} for _ in range(15)]
        results, overlaps = run(needs, budget, parallel)
        assert results == {job: -job for job in range(15)}
        assert len(overlaps[0]) == 1
        for jobs in overlaps:
            in_use = sum((Counter(needs[job]) for job in jobs), Counter())
            assert len(jobs) == 1 or all(in_use[name] <= budget[name] for name in budget)
            assert len(jobs) <= parallel
        most = max(most, *map(len, overlaps))
    assert most > 2


def test_no_job_starts_once_the_run_must_stop(run):
    answers = iter([False, False])
    results, _ = run([{}] * 9, {}, 1, lambda: next(answers, True))
    assert len(results) == 2
