"""Run jobs in parallel, so that the running ones together never exceed a budget."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

R = TypeVar("R")
Amounts = Mapping[Hashable, int]


def run_within_budget(
    work: Callable[[int], R], needs: Sequence[Amounts], budget: Amounts, parallel: int, must_stop: Callable[[], bool]
) -> dict[int, R]:
    """Call `work` with each index of `needs`, and return the results by index. No job starts after `must_stop`.

    A resource that `budget` does not name is unlimited. Large jobs go first and small ones fill the gaps. A job that is
    over the budget by itself runs alone. So does the first job, because a project's first boot creates its default
    security group, and parallel boots would race for that.
    """

    def share_of_budget(job: int) -> float:
        return max((amount / max(budget[name], 1) for name, amount in needs[job].items() if name in budget), default=0)

    def fits(job: int) -> bool:
        within = all(in_use[name] + n <= budget[name] for name, n in needs[job].items() if name in budget)
        return not running or (within and bool(done))

    waiting = deque(sorted(range(len(needs)), key=share_of_budget, reverse=True))
    running: dict[Future[R], int] = {}
    in_use, done = Counter[Hashable](), dict[int, R]()
    with ThreadPoolExecutor(parallel) as pool:
        while True:
            while waiting and len(running) < parallel and not must_stop() and (fits(waiting[0]) or fits(waiting[-1])):
                job = waiting.popleft() if fits(waiting[0]) else waiting.pop()
                in_use.update(needs[job])
                running[pool.submit(work, job)] = job
            if not running:
                return done
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                in_use.subtract(needs[job])
                done[job] = future.result()
