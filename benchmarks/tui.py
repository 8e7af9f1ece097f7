"""The TUI on a kernel of 30,000 instructions, beside the same on `chase`, which has 20.

CPU time in this process, headless at 160x50, from the key's event until the screen has been repainted.
"""

import asyncio
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from textual import events

from benchmarks import synthetic
from benchmarks.harness import ROOT, Bench, Row
from ikp_wb.tui.catalog import Catalog
from ikp_wb.tui.runtime.base_app import BaseApp
from ikp_wb.tui.screens.function import FunctionScreen
from ikp_wb.tui.screens.loading import STAGES
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Options, Program, open_program

_STEPS = 930  # Of `synthetic.branches`, which then has over 30,000 instructions.
_SIZE = 160, 50
_FIRST_FRAME = "first frame, with the work that follows it in the background"


class Keys(NamedTuple):
    """Textual's names, with spaces between. Each kind starts where the one before it left off."""

    first: str  # These set the scene.
    timed: str
    on_chase: str = ""  # Timed there instead, where the same keys would find no spill, divergence or fold.


_JUMPS, _ZOOMS = "x " * 6, "minus minus plus plus"
_KEYS = {
    "first look at each view": Keys("", "2 3 4 7 8 6 5"),
    "first change of heat": Keys("6", "m"),
    "first go to a definition": Keys("m x slash F F M A enter", "r"),
    "first go to a use": Keys("escape", "u"),
    "cursor in the listing": Keys("escape", "j " * 15 + "k " * 15),
    "page in the listing": Keys("g", "pagedown pageup " * 3),
    "next hot spot": Keys("", _JUMPS),
    "next spill, and its history": Keys("", "s s s v v v", _JUMPS),
    "next divergent branch": Keys("", "d " * 6, _JUMPS),
    "follow an edge, and go back": Keys("g", "t b f b"),
    "search": Keys("slash R 2 enter", "n n n N N N"),
    "cursor in a table": Keys("4", "j k " * 4),
    "cursor in the PTX": Keys("8", "j " * 6 + "k " * 6),
    "cursor in the graph": Keys("5", "j " * 10 + "k " * 10),
    "zoom": Keys("plus", _ZOOMS),
    "fold and unfold": Keys("minus", "space space", "minus plus"),
    "unfold everything": Keys("", "a", "minus"),
    "cursor, nothing folded": Keys("plus", "j " * 10 + "k " * 10),
    "zoom, nothing folded": Keys("", _ZOOMS),
    "change of heat, nothing folded": Keys("", "m m"),
    "first fold, nothing folded": Keys("", "space", "minus"),
    "zoom, one fold": Keys("", "minus plus plus minus"),
}


def run(bench: Bench) -> Iterator[Row]:
    os.environ["IKP_WB_CACHE"] = str(bench.scratch / "cache")
    source = bench.scratch / "grown.ptx"
    source.write_text(synthetic.branches(_STEPS))
    large = open_program(source, Options(compiler_flags=("-lineinfo",)))
    small = open_program(ROOT / "tests/data/recordings/zoo/zoo.cubin")
    (grown,), (chase,) = large.entries, small.select("chase")
    on_chase = {work: keys._replace(timed=keys.on_chase or keys.timed) for work, keys in _KEYS.items()}
    pairs = [(measure(large, grown, _KEYS), measure(small, chase, on_chase)) for _ in range(bench.repeats)]
    for work in (*_KEYS, _FIRST_FRAME):
        ours, theirs = (1000 * median(pair[side][work] for pair in pairs) for side in (0, 1))
        title = f"TUI, {grown.instruction_count:,} instructions: {work}"
        if work == _FIRST_FRAME:
            yield Row(title, ours / 1000, "a second", 1, max_ratio=1)
        else:
            beside = {"": "chase", _JUMPS: "chase, next hot spot"}.get(_KEYS[work].on_chase, "chase, zoom")
            yield Row(title, ours, beside, theirs, "ms", max_ratio=2)


def measure(program: Program, entry: Entry, kinds: Mapping[str, Keys]) -> Mapping[str, float]:
    """Return the seconds from the end of the analysis to the first frame, and the median for each kind of key."""
    analysis = program.analyze(entry)
    attrgetter(*STAGES)(analysis)

    async def session() -> dict[str, float]:
        app = BaseApp()
        async with app.run_test(size=_SIZE):
            started = time.process_time()
            await app.push_screen(FunctionScreen(Session(analysis), Catalog(program, [entry])))
            await _repainted()
            await app.workers.wait_for_complete()
            seconds = {_FIRST_FRAME: time.process_time() - started}
            for work, keys in kinds.items():
                await _press(app, keys.first)
                seconds[work] = median(await _press(app, keys.timed))
            return seconds

    return asyncio.run(session())


async def _press(app: BaseApp, keys: str) -> Sequence[float]:
    seconds = []
    for key in keys.split():
        started = time.process_time()
        app.post_message(events.Key(key, key if len(key) == 1 else None))
        await _repainted()
        seconds.append(time.process_time() - started)
    return seconds


async def _repainted() -> None:
    """Sleep, which costs no CPU time, until a whole turn passes in which the app does nothing."""
    while True:
        before = time.process_time()
        await asyncio.sleep(0.05)
        if time.process_time() - before < 0.001:
            return
