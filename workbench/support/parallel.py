"""Spreading work over the cores, in order, with only a little of it in flight."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from math import ceil
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Called with what is being done, how much of it is finished, and how much there is.
Progress = Callable[[str, int, int], None]


def no_progress(_what: str, _done: int, _total: int) -> None:
    """Report nothing."""


def core_count(jobs: int | None) -> int:
    """Return `jobs`, or else the cores that this process may use."""
    return jobs or len(os.sched_getaffinity(0))


def in_batches(items: Sequence[Item], size: Callable[[Item], int], capacity: int) -> list[list[Item]]:
    """Cut the items into even runs of about `capacity` or less. Each goes to the run that its middle lies in."""
    total = sum(map(size, items)) + 1
    count = ceil(total / capacity)
    batches: list[list[Item]] = [[] for _ in range(count)]
    before = 0
    for item in items:
        batches[(before + size(item) // 2) * count // total].append(item)
        before += size(item)
    return [batch for batch in batches if batch]


def map_in_order(work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None) -> Iterator[Result]:
    """Yield `work(item)` for each item. Workers may be forked, so the results have to be picklable."""
    count = min(core_count(jobs), len(items))
    if count <= 1:
        return map(work, items)
    from ikp_wb.workbench.support.workers import run_in_workers

    return run_in_workers(lambda index: work(items[index]), len(items), count)


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` for each item, where it releases the GIL. Once the main thread has ended, no pool runs."""
    with ExitStack() as stack:
        try:
            from concurrent.futures import ThreadPoolExecutor

            results = stack.enter_context(ThreadPoolExecutor(core_count(None))).map(work, items)
        except RuntimeError:
            results = map(work, items)
        yield from results
