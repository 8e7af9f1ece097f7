"""The whole graph in a few cells, with its heat, the window and the cursor."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import cast

from textual.geometry import Region

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.drawing.scene import Scene
from ikp_wb.tui.look.ink import Ink, Line, heat_ink

WIDTH = 9  # With the rule at its left.
_SHADES = {Ink.COOL: "░", Ink.WARM: "▒", Ink.HOT: "█"}
_LEAST_SCALE = 12, 2  # Graph cells to one of the map's, across and down.


class Minimap:
    def __init__(self, scene: Scene, warmth: Callable[[Iterable[Offset]], float], rows: int) -> None:
        """`warmth` gives that of the hottest of some nodes."""
        self._scene = scene
        self._across = max(ceil(scene.width / (WIDTH - 1)), _LEAST_SCALE[0])
        self._down = max(scene.height / max(rows, 1), _LEAST_SCALE[1])
        self._inks: dict[tuple[int, int], Ink] = {}
        for y in range(rows):
            nodes = scene.nodes_between(ceil(y * self._down), ceil((y + 1) * self._down))
            columns = cast(dict[tuple[int, int], list[Offset]], scene.layout.by_span(nodes))
            # The hottest last, so that it has the cells that it shares.
            for heat, (x, width) in sorted((warmth(starts), column) for column, starts in columns.items()):
                left, ink = x // self._across, heat_ink(heat)
                for cell in range(left, max((x + width - 1) // self._across, left + 1)):
                    self._inks[cell, y] = ink

    def line(self, y: int, window: Region, cursor: tuple[int, int]) -> Line:
        (left, top), (right, bottom) = self._cell(*window.offset), self._cell(window.right - 1, window.bottom - 1)
        in_window, marked = top <= y <= bottom, self._cell(*cursor)
        line: Line = [("┃", Ink.ACCENT) if in_window else ("│", Ink.FRAME)]
        for x in range(WIDTH - 1):
            glyph, ink = " ", Ink.TEXT
            if (x, y) == marked:
                glyph, ink = "◆", Ink.ACCENT
            elif (x, y) in self._inks:
                ink = self._inks[x, y]
                glyph = _SHADES[ink]
            line.append((glyph, ink, Ink.PANEL) if in_window and left <= x <= right else (glyph, ink))
        return line

    def node_at(self, x: int, y: int) -> Offset:
        """Return the node nearest to a cell of the map."""
        return self._scene.nearest(int((x - 0.5) * self._across), int((y + 0.5) * self._down))

    def _cell(self, x: int, y: int) -> tuple[int, int]:
        return x // self._across, int(y / self._down)
