"""Work that must not hold up the keys, nor the way out."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

_WATCH_SECONDS = 0.02


async def in_background(work: Callable[[], Result]) -> Result:
    """Textual's own threads are joined at exit, so quitting would wait for work that the user has given up on.

    Cancelling kills the tools that the work runs, so it must be safe to throw away whatever it makes after that.
    """
    future: Future[Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        _kill_tools(thread)
        threading.Thread(target=_watch, args=(thread,), daemon=True).start()
        raise


def _watch(thread: threading.Thread) -> None:
    """A thread that was still unpacking a cubin starts its nvdisasm later."""
    while thread.is_alive():
        _kill_tools(thread)
        thread.join(_WATCH_SECONDS)


def _kill_tools(thread: threading.Thread) -> None:
    """Kill the processes that the thread itself started. nvdisasm can take minutes, and would outlive the app."""
    with suppress(OSError):
        for child in Path(f"/proc/self/task/{thread.native_id}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
