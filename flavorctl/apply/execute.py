"""Run a plan's stages concurrently, with one writer per flavor, aggregate and host."""

import itertools
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from flavorctl.apply.outcome import StepResult
from flavorctl.errors import FlavorctlError
from flavorctl.plan.steps import Step

Job = Sequence[Step]
"""Consecutive steps with the same locks, which one worker runs in order."""
RunJob = Callable[[Job, Callable[[Step], None]], None]

# Past this many failures the cloud is most likely down, and each further job would wait through its own retries.
MAX_FAILURES = 20


def as_reportable(exception: Exception) -> FlavorctlError:
    """Once an apply has begun to write, even a defect of flavorctl must end in a report of what was done."""
    if isinstance(exception, FlavorctlError):
        return exception
    logging.getLogger("flavorctl").debug("unexpected failure", exc_info=exception)
    fix = "this may be a defect of flavorctl: `flavorctl --debug apply` shows where it happens"
    return FlavorctlError(f"unexpected {type(exception).__name__}: {exception}", fix)


def execute(
    stages: Sequence[Sequence[Step]], run: RunJob, workers: int, stop: threading.Event, progress: Callable[[Step], None]
) -> list[StepResult]:
    """Return a result for every step. Once `stop` is set, the running jobs finish and no other begins.

    A failure skips the steps that wait for the same object, and all later stages: they are safe only after this one.
    """
    results: list[StepResult] = []
    with ThreadPoolExecutor(workers) as pool:
        for stage in stages:
            jobs = [tuple(steps) for _, steps in itertools.groupby(stage, lambda step: step.locks)]
            failed = any(result.status == "failed" for result in results)
            ended = (
                {} if failed else _run_stage(jobs, lambda job: pool.submit(_run_job, job, run, progress), workers, stop)
            )
            reason = "interrupted" if stop.is_set() else "an earlier step failed"
            for index, job in enumerate(jobs):
                results += ended.get(index) or [StepResult(step, "skipped", reason) for step in job]
    return results


def _run_stage(
    jobs: Sequence[Job], submit: Callable[[Job], Future[list[StepResult]]], workers: int, stop: threading.Event
) -> dict[int, list[StepResult]]:
    waiting_for, followers = _dependencies(jobs)
    ready = deque(index for index, number in enumerate(waiting_for) if not number)
    finished: SimpleQueue[Future[list[StepResult]]] = SimpleQueue()
    running: dict[Future[list[StepResult]], int] = {}
    ended: dict[int, list[StepResult]] = {}
    failures = 0
    while True:
        while ready and len(running) < workers and failures < MAX_FAILURES and not stop.is_set():
            index = ready.popleft()
            future = submit(jobs[index])
            running[future] = index
            future.add_done_callback(finished.put)
        if not running:
            return ended
        index = running.pop(future := finished.get())
        ended[index] = future.result()
        if ended[index][-1].status != "done":
            failures += 1
            continue
        for follower in followers[index]:
            waiting_for[follower] -= 1
            if not waiting_for[follower]:
                ready.append(follower)


def _dependencies(jobs: Sequence[Job]) -> tuple[list[int], list[list[int]]]:
    """For each job, the number of jobs that it waits for, and the jobs that wait for it."""
    last_job_with_lock: dict[tuple[str, str], int] = {}
    waiting_for: list[int] = []
    followers: list[list[int]] = [[] for _ in jobs]
    for index, job in enumerate(jobs):
        earlier = {last_job_with_lock[lock] for lock in job[0].locks if lock in last_job_with_lock}
        waiting_for.append(len(earlier))
        for other in earlier:
            followers[other].append(index)
        last_job_with_lock |= dict.fromkeys(job[0].locks, index)
    return waiting_for, followers


def _run_job(job: Job, run: RunJob, progress: Callable[[Step], None]) -> list[StepResult]:
    results: list[StepResult] = []

    def done(step: Step) -> None:
        results.append(StepResult(step, "done"))
        progress(step)

    try:
        run(job, done)
    except Exception as exception:  # whatever it is, the other jobs end in order and every step gets a result
        error = as_reportable(exception)
        failed = min(len(results), len(job) - 1)
        results[failed:] = [StepResult(job[failed], "failed", error.message, error.fix)]
        results += [StepResult(step, "skipped", "an earlier step failed") for step in job[failed + 1 :]]
    return results
