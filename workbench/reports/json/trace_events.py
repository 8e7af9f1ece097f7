"""The events of Chrome's trace format that we write. Its times are in microseconds."""

import math
from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

Event = dict[str, Any]


class Interval(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


Item = TypeVar("Item", bound=Interval)


def slice_event(name: str, ids: tuple[int, int], start_ns: int, end_ns: int, arguments: Event) -> Event:
    times = {"ts": microseconds(start_ns), "dur": microseconds(end_ns - start_ns)}
    return {"ph": "X", "name": name, "pid": ids[0], "tid": ids[1], **times, "args": arguments}


def thread_events(name: str, row: int, ids: tuple[int, int]) -> list[Event]:
    """Name a thread, and keep threads in the order that they were made. `row` counts from 0."""
    named = metadata("thread_name", *ids, name=f"{name} ({row + 1})" if row else name)
    return [named, metadata("thread_sort_index", *ids, sort_index=ids[1])]


def metadata(kind: str, process: int, thread: int, **arguments: str | int) -> Event:
    return {"ph": "M", "name": kind, "pid": process, "tid": thread, "args": arguments}


def nestable(items: Iterable[Item], *, nesting: bool = True) -> list[list[Item]]:
    """Deal intervals into as few rows as keep each row's nested, or apart. Perfetto drops those that merely cross."""
    rows: list[tuple[list[Item], list[int]]] = []  # With the ends of the row's open intervals.
    for item in items:
        for row, ends in rows:
            while ends and ends[-1] <= item.start:
                ends.pop()
            if not ends or (nesting and item.end <= ends[-1]):
                row.append(item)
                ends.append(item.end)
                break
        else:
            rows.append(([item], [item.end]))
    return [row for row, _ in rows]


def microseconds(nanoseconds: int) -> float:
    """Return a value that gives `nanoseconds` back even to a reader that truncates, so that slices still nest."""
    value = nanoseconds / 1000
    return value if value * 1000 >= nanoseconds else math.nextafter(value, math.inf)
