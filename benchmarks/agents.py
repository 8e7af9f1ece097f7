"""A warm answer of the MCP server must take under 0.2 s. It is timed at the client."""

import os
import sys
import time
from collections.abc import Iterator
from statistics import median

import anyio
from mcp import Client, StdioServerParameters

from benchmarks.harness import ROOT, Bench, Row

_TARGET = "tests/data/recordings/zoo/zoo.ncu-rep"
_MOST_SECONDS = 0.2
_QUESTIONS = {
    "overview": {},
    "diagnose": {"kernel": "spill_hot"},
    "show": {"kernel": "spill_hot", "at": "loop:0x540"},
}


def run(bench: Bench) -> Iterator[Row]:
    for tool, seconds in anyio.run(_warm_seconds, bench).items():
        yield Row(f"MCP {tool}, warm", seconds, "the limit", _MOST_SECONDS, max_ratio=1)


async def _warm_seconds(bench: Bench) -> dict[str, float]:
    environment = {**os.environ, "IKP_WB_CACHE": str(bench.scratch / "cache")}
    server = StdioServerParameters(command=sys.executable, args=["-m", "ikp_wb", "mcp"], env=environment, cwd=ROOT)
    async with Client(server) as client:

        async def seconds(tool: str) -> float:
            started = time.perf_counter()
            result = await client.call_tool(tool, {"path": _TARGET, **_QUESTIONS[tool]})
            if result.is_error:
                raise RuntimeError(f"{tool} failed: {result.content}")
            return time.perf_counter() - started

        return {tool: median([await seconds(tool) for _ in range(1 + bench.repeats)][1:]) for tool in _QUESTIONS}
