"""One launch as lines of text: the legend, the axis, the counters and the warps' rows."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, cycle, groupby
from string import ascii_letters, digits

from ikp_wb.tui.look.ink import Ink, Line, clip
from ikp_wb.tui.timeline.viewport import Viewport
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.analysis.measured.timing.rates import counted_between
from ikp_wb.workbench.analysis.measured.timing.rows import cells, innermost
from ikp_wb.workbench.model.timeline.model import CounterTrack, Span
from ikp_wb.workbench.support.figures import format_duration, format_rate

_INKS = (Ink.COOL, Ink.WARM, Ink.GOOD, Ink.BACK, Ink.HOT, Ink.NUMBER, Ink.PREDICATE, Ink.OPCODE)
_BAR = "▆"
_LEVELS = " ▁▂▃▄▅▆▇█"
_TICK_CELLS = 14  # At least this many between two ticks.
_LEAST_MARGIN = 7  # For the time at the left edge.
_ROWS_KEPT = 512


class Picture:
    def __init__(self, launch: LaunchTiming) -> None:
        self.launch = launch
        self.tracks = launch.timeline.warps
        names = [region.name for region in launch.regions]
        self.inks = dict(zip(names, cycle(_INKS), strict=False))
        self.letters = _letters(names)
        labels = [*map(self.label, range(len(self.tracks))), *(track.name for track in launch.timeline.counters)]
        self.margin = max([_LEAST_MARGIN, *map(len, labels)]) + 2
        self.pieces = lru_cache(_ROWS_KEPT)(self._pieces)
        self.cells = lru_cache(_ROWS_KEPT)(self._cells)

    def label(self, row: int) -> str:
        track = self.tracks[row]
        return f"b{self.launch.timeline.block_label(track.block)} w{track.warp}"

    def _pieces(self, row: int) -> list[Span]:
        return innermost(self.tracks[row].spans)

    def _cells(self, row: int, start: float, end: float, count: int) -> list[str | None]:
        return cells(self.pieces(row), start, end, count)

    def legend(self) -> Line:
        return [(f"{self.letters[name]}{_BAR} {clip(name, 24)}  ", ink) for name, ink in self.inks.items()]

    def axis(self, view: Viewport, count: int) -> Line:
        """Return ticks at round times after the left edge, whose own time is in the margin."""
        rough = max(view.width * _TICK_CELLS / count, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        text = ""
        for tick in range(math.ceil(view.width / step)):
            label = f"╷{'+' if view.start > 0 else ''}{format_duration(tick * step)}"
            if (x := int(tick * step / view.width * count)) + len(label) <= count:
                text = text.ljust(x) + label
        origin = format_duration(view.start) if view.start else ""
        return [(origin.ljust(self.margin)[: self.margin], Ink.DIM), (text.ljust(count), Ink.DIM)]

    def counter(self, track: CounterTrack, view: Viewport, count: int) -> Line:
        """Return a counter's rate as bars, of which the tallest possible is the device's peak."""
        each = view.width / count
        rates = [
            counted_between(track, view.start + cell * each, view.start + (cell + 1) * each) / each * 1e9
            for cell in range(count)
        ]
        top = (self.launch.peak and self.launch.peak.dram_bytes_per_second) or max(rates) or 1
        steps = len(_LEVELS) - 1
        bars = "".join(_LEVELS[min(math.ceil(rate / top * steps - 0.05), steps)] for rate in rates)
        return [(clip(track.name, self.margin).ljust(self.margin), Ink.DIM), (bars, Ink.MEMORY)]

    def counter_readings(self, time: float) -> Iterator[str]:
        for track in self.launch.timeline.counters:
            yield f"{track.name} {format_rate(counted_between(track, time, time + 1) * 1e9, 'B')}"

    def row(self, row: int, view: Viewport, count: int) -> Line:
        starts_block = row == 0 or self.tracks[row - 1].block != self.tracks[row].block
        label = self.label(row) + ("!" if self.tracks[row].dropped else "")
        line: Line = [(label.ljust(self.margin)[: self.margin], Ink.STRONG if starts_block else Ink.DIM)]
        for region, run in groupby(self.cells(row, view.start, view.end, count)):
            width = len(list(run))
            if region is None:
                line.append((" " * width, Ink.TEXT))
            else:
                # The lettering tells regions apart where there is no colour.
                fits = len(region) + 2 < width and region.isascii() and region.isprintable()
                line.append(((region if fits else self.letters[region]).ljust(width, _BAR), self.inks[region]))
        return line

    def visit(self, row: int, view: Viewport, count: int) -> Span | None:
        """Return the visit that the cursor's cell shows, or else the nearest."""
        shown = self.cells(row, view.start, view.end, count)[view.cell_of_cursor(count)]
        spans = self.tracks[row].spans
        candidates = (span for span in reversed(spans) if shown in (None, span.region))
        return min(candidates, key=lambda span: max(span.start - view.cursor, view.cursor - span.end, 0), default=None)

    def next_piece(self, row: int, time: float) -> Span | None:
        pieces = self.pieces(row)
        index = bisect_right(pieces, time, key=lambda piece: piece.start)
        return pieces[index] if index < len(pieces) else None


def _letters(names: Iterable[str]) -> dict[str, str]:
    """Give each region a letter of its own: its first unless another starts so too, else its last, else any."""
    letters: dict[str, str] = {}
    free = dict.fromkeys(ascii_letters + digits)
    names = list(names)
    initials = [name[:1] for name in names]
    for name in names:
        own = name[:1] if initials.count(name[:1]) == 1 else name[-1:]
        letters[name] = next((letter for letter in chain(own, name, free) if letter in free), "?")
        free.pop(letters[name], None)
    return letters
