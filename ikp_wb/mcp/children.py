"""The server's processes: the worker that answers questions, and the commands that record, capture and try."""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.text import TextReceiveStream
from msgspec import json

from ikp_wb.mcp.messages import Answered, Question, Reply
from ikp_wb.mcp.settings import Settings
from ikp_wb.workbench.errors import WorkbenchError

Report = Callable[[str], Awaitable[None]]  # Tells the client how the work is going.

_GRACE_SECONDS = 5
_HEARTBEAT_SECONDS = 2
_LONGEST_REPLY = 16 << 20
_OUTPUT_KEPT = 64 << 10  # Characters, from the end.


class Worker:
    """Asks one question at a time, of a process that it starts when there is none."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = anyio.Lock()
        self._running: tuple[Process, BufferedByteReceiveStream] | None = None

    async def ask(self, question: Question, report: Report) -> Answered:
        status = _Status("Reading")
        async with _heartbeat(status, report), self._lock:
            answered = None
            try:
                answered = await self._exchange(question, status, report)
            finally:
                if answered is None or answered.resident_bytes > self._settings.max_memory_bytes:
                    await self.stop()
        return answered or Answered("The analysis died, perhaps for lack of memory. Pass kernel or arch.", True, 0)

    async def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            await _end(running[0])

    async def _exchange(self, question: Question, status: "_Status", report: Report) -> Answered | None:
        if self._running is None or self._running[0].returncode is not None:
            await self.stop()
            settings = json.encode(self._settings).decode()
            started = await _start(["ikp_wb.mcp.worker", settings], self._settings.roots[0], subprocess.PIPE, None)
            assert started.stdout
            self._running = started, BufferedByteReceiveStream(started.stdout)
        process, replies = self._running
        assert process.stdin
        with suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
            await process.stdin.send(json.encode(question) + b"\n")
            while True:
                reply: Reply = json.decode(await replies.receive_until(b"\n", _LONGEST_REPLY), type=Reply)
                if isinstance(reply, Answered):
                    return reply
                before, status.text = status.text, f"{reply.what}: {reply.done:,} of {reply.total:,}"
                if not before.startswith(reply.what):
                    await report(status.text)
        return None


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: list[str]  # The last lines of each stream.
    errors: list[str]


async def run_verb(arguments: Sequence[str], folder: str, seconds: float, report: Report) -> Finished:
    """Run `ikp-wb ARGUMENTS`, with no shell. Cancelling it ends whatever it has started."""
    status = _Status(f"Running ikp-wb {arguments[0]}")
    await report(status.text)
    process = await _start(["ikp_wb", *arguments], folder, subprocess.DEVNULL, subprocess.PIPE)
    output, errors = deque[str](maxlen=_OUTPUT_KEPT), deque[str](maxlen=_OUTPUT_KEPT)
    try:
        with anyio.move_on_after(seconds) as limit:
            async with _heartbeat(status, report), anyio.create_task_group() as readers:
                readers.start_soon(_keep_end, process.stdout, output)
                readers.start_soon(_keep_end, process.stderr, errors)
                await process.wait()
                readers.cancel_scope.deadline = anyio.current_time() + 1  # A daemon that it left may hold the pipes.
    finally:
        await _end(process)
    if limit.cancelled_caught:
        raise WorkbenchError(f"ikp-wb {arguments[0]} was stopped after {seconds:g} s", "Raise timeout_seconds.")
    return Finished(process.returncode or 0, "".join(output).splitlines(), "".join(errors).splitlines())


async def _keep_end(stream: ByteReceiveStream | None, kept: deque[str]) -> None:
    assert stream
    async for text in TextReceiveStream(stream, errors="replace"):
        kept.extend(text)


@dataclass(slots=True)
class _Status:
    text: str


@asynccontextmanager
async def _heartbeat(status: _Status, report: Report) -> AsyncIterator[None]:
    """Clients give up on a call that says nothing for long."""

    async def beat() -> None:
        start = anyio.current_time()
        while True:
            await anyio.sleep(_HEARTBEAT_SECONDS)
            await report(f"{status.text} ({anyio.current_time() - start:.0f} s)")

    async with anyio.create_task_group() as group:
        group.start_soon(beat)
        yield
        group.cancel_scope.cancel()


async def _start(module: Sequence[str], folder: str, stdin: int, stderr: int | None) -> Process:
    """-P keeps the user's folder off the import path. In a session of its own, its children can be ended with it."""
    command = [sys.executable, "-P", "-m", *module]
    return await anyio.open_process(command, cwd=folder, stdin=stdin, stderr=stderr, start_new_session=True)


async def _end(process: Process) -> None:
    with anyio.CancelScope(shield=True):
        if process.returncode is None:
            for ending in signal.SIGTERM, signal.SIGKILL:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, ending)
                with anyio.move_on_after(_GRACE_SECONDS):
                    await process.wait()
        with anyio.move_on_after(_GRACE_SECONDS):
            await process.aclose()
