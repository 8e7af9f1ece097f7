"""Workers that stop when their results are no longer wanted: forked where that is safe, and else threads.

The standard process pools do not stop: after Ctrl-C or a closed pipe one finishes its queue, and the other hangs if a
worker dies. Starting fresh interpreters instead would run the caller's script again, and open the target in each.
"""

import multiprocessing
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeVar, cast

from ikp_wb.workbench.errors import WorkbenchError

Result = TypeVar("Result")

_AHEAD_PER_WORKER = 3  # Results that may wait in memory for an earlier, slower one.


def run_in_workers(task: Callable[[int], Result], total: int, count: int) -> Iterator[Result]:
    """Yield `task(0)` to `task(total - 1)`, or raise the first exception among them."""
    return (_in_processes if can_fork() else _in_threads)(task, total, count)


def can_fork() -> bool:
    """A fork copies other threads' locks without the threads, and CUDA's state without the context.

    The kernel's list has the threads that Python does not know of, and CUDA starts some as soon as it is initialised.
    """
    is_alone = len(list(Path("/proc/self/task").glob("*"))) == 1
    return is_alone and not multiprocessing.current_process().daemon  # A daemon may have no children.


def _in_threads(task: Callable[[int], Result], total: int, count: int) -> Iterator[Result]:
    """The tools that the tasks run still use every core. Python's own part takes turns."""
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[Result]] = deque()
    try:
        for index in range(total):
            waiting.append(pool.submit(task, index))
            if len(waiting) == _AHEAD_PER_WORKER * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _in_processes(task: Callable[[int], Result], total: int, count: int) -> Iterator[Result]:
    context = multiprocessing.get_context("fork")
    pipes: list[Connection] = []
    workers = []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            with theirs:
                worker = context.Process(target=_serve, args=(task, theirs, pipes), daemon=True)
                worker.start()
            workers.append(worker)
        for result, error in _answers(pipes, total):
            if error:
                raise error
            yield cast(Result, result)
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
        for pipe in pipes:
            pipe.close()


def _answers(pipes: list[Connection], total: int) -> Iterator[tuple[object, Exception | None]]:
    """Hand out the numbers to whichever worker is idle, and yield the answers in order."""
    busy: dict[Connection, int] = {}
    answered: dict[int, tuple[object, Exception | None]] = {}
    handed_out = yielded = 0
    while yielded < total:
        try:
            for pipe in cast(list[Connection], wait(busy, timeout=0 if yielded in answered or not busy else None)):
                answered[busy.pop(pipe)] = pipe.recv()
            for pipe in pipes:
                if pipe not in busy and handed_out < min(total, yielded + _AHEAD_PER_WORKER * len(pipes)):
                    pipe.send(handed_out)
                    busy[pipe] = handed_out
                    handed_out += 1
        except (EOFError, OSError) as error:
            raise WorkbenchError("a worker process died, perhaps for lack of memory", "Try a smaller -j.") from error
        if yielded in answered:
            yield answered.pop(yielded)
            yielded += 1


def _serve(task: Callable[[int], object], pipe: Connection, parents_ends: list[Connection]) -> None:
    # With these closed, the parent's death ends the pipe, and so the worker.
    for end in parents_ends:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Unwinding stops nvdisasm and removes its input.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_answer(task, pipe.recv()))


def _answer(task: Callable[[int], object], index: int) -> tuple[object, Exception | None]:
    try:
        return task(index), None
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return None, error
