"""Share out parallel lanes among spans that may overlap."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Span = tuple[int, int]  # Both ends included.


def assign_lanes(spans: Mapping[Key, Span], kept: Mapping[Key, int] | None = None) -> dict[Key, int]:
    """Give spans that touch different lanes, shortest first, so that nested spans nest. Those in `kept` stay put."""
    assigned = dict(kept or {})
    waiting = [item for item in spans.items() if item[0] not in assigned]
    if not waiting:
        return assigned
    lanes: list[list[Span]] = [[] for _ in range(max(assigned.values(), default=-1) + 1)]
    for key in sorted(assigned, key=spans.__getitem__):
        lanes[assigned[key]].append(spans[key])
    for key, span in sorted(waiting, key=lambda item: item[1][1] - item[1][0]):
        free = next((index for index, lane in enumerate(lanes) if _fits(lane, span)), len(lanes))
        if free == len(lanes):
            lanes.append([])
        lanes[free].insert(bisect_left(lanes[free], span), span)
        assigned[key] = free
    return assigned


def widen(spans: dict[Key, Span], key: Key, *positions: int) -> None:
    """Make the span of `key` cover `positions` too."""
    covered = (*spans.get(key, ()), *positions)
    spans[key] = min(covered), max(covered)


def _fits(lane: list[Span], span: Span) -> bool:
    after = bisect_left(lane, span)
    return (after == 0 or lane[after - 1][1] < span[0]) and (after == len(lane) or span[1] < lane[after][0])
