"""A warp's visits as one row of a picture."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from ikp_wb.workbench.model.timeline.model import Span


def innermost(spans: Iterable[Span]) -> list[Span]:
    """Cut a track's spans into pieces that do not overlap, each in the region that the warp entered last."""
    pieces: list[Span] = []
    entered: list[Span] = []
    now = 0

    def advance(until: int) -> None:
        nonlocal now
        while entered and now < until:
            if (end := min(entered[-1].end, until)) > now:
                pieces.append(entered[-1]._replace(start=now, end=end))
                now = end
            if entered[-1].end <= now:
                entered.pop()
        now = until

    for span in spans:
        advance(span.start)
        entered.append(span)
    advance(max((span.end for span in entered), default=0))
    return pieces


def cells(pieces: Sequence[Span], start: float, end: float, count: int) -> list[str | None]:
    """Split a stretch of time into `count` cells, and return the region that fills most of each."""
    width = (end - start) / count
    filled: list[Counter[str]] = [Counter() for _ in range(count)]
    for index in range(bisect_right(pieces, start, key=lambda piece: piece.end), len(pieces)):
        piece = pieces[index]
        if piece.start >= end:
            break
        first, last = max(piece.start - start, 0), min(piece.end, end) - start
        for cell in range(int(first / width), min(int(last / width) + 1, count)):
            if (inside := round(min(last, (cell + 1) * width) - max(first, cell * width))) > 0:
                filled[cell][piece.region] += inside
    return [max(found, key=found.__getitem__) if found else None for found in filled]
