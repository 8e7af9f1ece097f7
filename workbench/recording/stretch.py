"""A stretch of single events, as a spool and as a recording hold it."""

import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from ikp_wb.workbench.model.times import LaunchEvent, RangeEvent, Stretch, TransferEvent
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.spooled_times import Paths

_EVENT = struct.Struct("<4Q2H9I")  # Event, of native/run/stretch.h.
_LAUNCH, _TRANSFER, _RANGE = range(3)
_TIMES = ("start_ns", "end_ns", "ordinal")  # What differs between events that are otherwise alike.

Functions = Mapping[int, tuple[str, str | None]]  # A kernel's name and cubin, by its number in the spool.


@dataclass(frozen=True, slots=True)
class SpooledStretch:
    left_out: Count
    routes: tuple[str, ...]
    operations: tuple[str, ...]

    def read(self, payload: bytes, functions: Functions, paths: Paths) -> Stretch:
        """Events that name what the spool does not define are left out."""
        launches, transfers, ranges = [], [], []
        for event in sorted(_EVENT.iter_unpack(payload[: len(payload) - len(payload) % _EVENT.size])):
            start, end, kernel, amount, kind, how, device, stream, path = event[:9]
            if kind == _LAUNCH and kernel in functions and how < len(self.routes):
                what = (*functions[kernel], self.routes[how], event[9:12], event[12:15])
                launches.append(LaunchEvent(start, end, device, stream, *what, amount or None, paths.get(path, ())))
            elif kind == _TRANSFER and how < len(self.operations):
                transfers.append(TransferEvent(start, end, device, stream, self.operations[how], amount))
            elif kind == _RANGE and path in paths:
                ranges.append(RangeEvent(start, end, stream, paths[path]))
        return Stretch(tuple(launches), tuple(transfers), tuple(ranges), self.left_out)


def packed(stretch: Stretch) -> dict[str, Any]:
    """Return the stretch for JSON, with what many events share written once: a kernel's name can take kilobytes."""
    return {"left_out": stretch.left_out} | {
        name: _packed(getattr(stretch, name)) for name in ("launches", "transfers", "ranges")
    }


def _packed(events: tuple[Any, ...]) -> dict[str, Any]:
    shared = [name for name in events[0].__slots__ if name not in _TIMES] if events else ["start_ns"]
    kind_of = attrgetter(*shared)
    kinds: dict[object, int] = {}
    rows, before = [], 0
    for event in events:
        kind = kinds.setdefault(kind_of(event), len(kinds))
        rows.append((kind, event.start_ns - before, event.end_ns - event.start_ns, getattr(event, "ordinal", None)))
        before = event.start_ns
    return {"kinds": [dict(zip(shared, kind, strict=True)) for kind in kinds], "rows": rows}  # type: ignore[call-overload]


@dataclass(frozen=True, slots=True)
class _Events:
    kinds: tuple[dict[str, Any], ...]
    rows: tuple[tuple[Count, int, Count, Count | None], ...]

    def unpacked(self) -> list[dict[str, Any]]:
        events, start = [], 0
        for kind, after, duration, ordinal in self.rows:
            start += after
            events.append(self.kinds[kind] | {"start_ns": start, "end_ns": start + duration, "ordinal": ordinal})
        return events


def unpacked(text: bytes) -> Stretch:
    parts = decode(dict[str, Any], json.loads(text))
    events = {name: decode(_Events, parts[name]).unpacked() for name in ("launches", "transfers", "ranges")}
    return decode(Stretch, parts | events)
