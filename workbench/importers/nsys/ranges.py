"""NVTX ranges: how they nest, and which were open on a thread at a given time."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

from ikp_wb.workbench.importers.nsys.database import Export
from ikp_wb.workbench.model.times import RangeEvent

_PUSH_POP, _START_END = 59, 60
_MAX_DEPTH = 32
# PyTorch's `emit_nvtx` numbers every call, which would make each a range of its own.
_CALL_NUMBER = re.compile(r", (seq|stashed seq|op_id) = .*", re.DOTALL)


class Ranges:
    """Times are the export's own. A thread is known by its `globalTid`."""

    def __init__(self, export: Export, strings: Mapping[int, str]) -> None:
        self.events: list[RangeEvent] = []
        self._changes: dict[int, tuple[list[int], list[tuple[str, ...]]]] = {}
        by_thread: defaultdict[int, list[tuple[int, int | None, str]]] = defaultdict(list)
        columns = "start", "end", "eventType", "globalTid", "text", "textId"
        for start, end, kind, thread, text, text_id in export.rows("NVTX_EVENTS", *columns):
            if kind in (_PUSH_POP, _START_END) and thread is not None and (end is None or end > start):
                by_thread[thread].append((start, end, _CALL_NUMBER.sub("", text or strings.get(text_id, "unnamed"))))
        for thread, ranges in by_thread.items():
            self._sweep(thread, ranges)

    def open_at(self, thread: int | None, time: int | None) -> tuple[str, ...]:
        """Return the names of the ranges that were open, outermost first."""
        if thread not in self._changes or thread is None or time is None:
            return ()
        times, paths = self._changes[thread]
        return paths[bisect_right(times, time)]

    def _sweep(self, thread: int, ranges: list[tuple[int, int | None, str]]) -> None:
        """A range that was still open when the profile stopped has no end: it holds launches, but has no time."""
        ranges.sort(key=lambda each: (each[0], each[1] is not None, -(each[1] or 0)))
        edges = [(start, True, index) for index, (start, _, _) in enumerate(ranges)]
        edges += [(end, False, index) for index, (_, end, _) in enumerate(ranges) if end is not None]
        opened: dict[int, str] = {}
        times: list[int] = []
        paths: list[tuple[str, ...]] = [()]
        known: dict[tuple[str, ...], tuple[str, ...]] = {}  # So that equal paths share their memory.
        for time, is_start, index in sorted(edges):
            start, end, name = ranges[index]
            if is_start:
                opened[index] = name
            else:
                del opened[index]
            path = tuple(islice(opened.values(), _MAX_DEPTH))
            times.append(time)
            paths.append(known.setdefault(path, path))
            if is_start and end is not None and len(opened) <= _MAX_DEPTH:
                self.events.append(RangeEvent(start, end, thread, paths[-1]))
        self._changes[thread] = times, paths
