"""Turns the markers that one warp passed into its visits to regions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ikp_wb.workbench.model.timeline.model import Span

# The time, the mask of the lanes that passed together, the region, and whether the marker is an end.
Passage = tuple[int, int, str, bool]


class Visits(NamedTuple):
    spans: tuple[Span, ...]
    unopened: int  # Ends that no begin opened.
    unclosed: int  # Begins none of whose lanes reached an end.


def pair_markers(passages: Sequence[Passage]) -> Visits:
    """Pair each lane's begin with its next end, and join the stays that overlap into one visit of the warp.

    A split warp passes a marker once for each fragment, and need not leave a region in the fragments that it entered
    in. Lanes that exit inside a region, or jump past its end, do not hold the visit open.
    """
    inside: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each open begin's position, and its lanes left.
    stays: dict[str, list[tuple[int, int, int]]] = defaultdict(list)  # The two positions, and the lanes.
    begins = unopened = 0
    for position, (_, lanes, region, is_end) in enumerate(passages):
        waiting = inside[region]
        staying = [(begin, left & ~lanes) for begin, left in waiting if left & ~lanes]
        if is_end:
            leaving = [(begin, position, left & lanes) for begin, left in waiting if left & lanes]
            stays[region] += leaving
            unopened += not leaving
        else:
            staying.append((position, lanes))
            begins += 1
        inside[region] = staying
    closed = len({stay[0] for found in stays.values() for stay in found})
    visits = sorted((*visit, region) for region, found in stays.items() for visit in _joined(found))
    spans = [Span(passages[begin][0], passages[end][0], name, lanes.bit_count()) for begin, end, lanes, name in visits]
    return Visits(in_track_order(spans), unopened, begins - closed)


def in_track_order(spans: list[Span]) -> tuple[Span, ...]:
    return tuple(sorted(spans, key=lambda span: (span.start, -span.end)))


def _joined(stays: list[tuple[int, int, int]]) -> Iterator[tuple[int, int, int]]:
    # By position in the log, not by time: two visits in a row can share a reading of the coarse timer.
    if not stays:
        return
    stays.sort()
    first, last, together = stays[0]
    for begin, end, lanes in stays:
        if begin > last:
            yield first, last, together
            first, together = begin, 0
        last = max(last, end)
        together |= lanes
    yield first, last, together
