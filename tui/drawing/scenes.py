"""How large the boxes are at each zoom, and the layouts that follow, kept for as long as they may be wanted again."""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import cache, lru_cache, partial

from textual.geometry import clamp

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.drawing.scene import Scene
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.layout import Size, lay_out
from ikp_wb.workbench.reports.layout.flow import Flow, Fold, Node, build_flow, fold_flow


class Zoom(IntEnum):
    LINE = 0
    SUMMARY = 1
    FULL = 2


# The least and the most width of a box. A graph with few columns has room for the most.
_WIDTHS = {Zoom.LINE: (24, 52), Zoom.SUMMARY: (42, 66), Zoom.FULL: (40, 66)}
_WIDEST = 76
_SUMMARY_ROWS = 3, 9  # Likewise, the instructions in a summary.
_ROW_MARGIN = 19  # The borders, the marks, the offset and the heat around an instruction's text.
# Up to this many, a graph is laid out afresh, and its boxes grow into spare room. More would take too long for a key,
# so they keep the places that they have in the unfolded graph.
_FITTED_NODES = 200
_KEPT = 8


class Scenes:
    """While nothing changes, `get` returns the very same scene."""

    def __init__(self, analysis: FunctionAnalysis) -> None:
        self._analysis = analysis
        self._whole = cache(partial(build_flow, analysis.code, analysis.measured))
        self._flow = lru_cache(_KEPT)(lambda folded, hidden: fold_flow(self._whole(), folded, hidden))
        self._tight = lru_cache(_KEPT)(self._lay_out_tight)
        self._fitted = lru_cache(_KEPT)(self._lay_out_fitted)
        self._unfolded = cache(partial(self._lay_out_tight, folded=frozenset(), hidden=frozenset()))

    def prepare(self) -> None:
        """Lay a large function out unfolded now, which takes too long for a key."""
        if len(self._analysis.code.cfg.blocks) > _FITTED_NODES:
            for zoom in (Zoom.SUMMARY, Zoom.LINE, Zoom.FULL):
                self._unfolded(zoom)

    def get(self, zoom: Zoom, folded: frozenset[Fold], hidden: frozenset[Offset], room: Size) -> Scene:
        tight = self._tight(zoom, folded, hidden) if folded or hidden else self._unfolded(zoom)
        return self._fitted(tight, zoom, room) if len(tight.boxes) <= _FITTED_NODES else tight

    def _lay_out_tight(self, zoom: Zoom, folded: frozenset[Fold], hidden: frozenset[Offset]) -> Scene:
        flow = self._flow(folded, hidden)
        if zoom is Zoom.LINE:  # The title says "loop", and an edge to the box itself would cost two rows.
            flow = replace(flow, arcs={link: arc for link, arc in flow.arcs.items() if link[0] != link[1]})
        if len(flow.nodes) <= _FITTED_NODES or not (folded or hidden):
            return self._lay_out(flow, zoom, _WIDTHS[zoom][0], _SUMMARY_ROWS[0])
        unfolded = self._unfolded(zoom).layout
        size_of = self._sizer(zoom, _WIDTHS[zoom][0], _SUMMARY_ROWS[0])
        sizes: dict[int, Size] = dict(zip(flow.nodes, map(unfolded.grid.sizes.__getitem__, flow.nodes), strict=True))
        sizes |= {node.start: size_of(node) for node in flow.folds}
        return Scene(flow, unfolded.edited(sizes, flow.arcs))

    def _lay_out_fitted(self, tight: Scene, zoom: Zoom, room: Size) -> Scene:
        (least, most), (fewest, tallest) = _WIDTHS[zoom], _SUMMARY_ROWS
        columns, bands = len({box.x for box in tight.boxes.values()}), len({box.y for box in tight.boxes.values()})
        width = clamp(least + (room.width - tight.width) // columns, least, most)
        rows = clamp(fewest + (room.height - tight.height) // bands, fewest, tallest)
        return tight if (width, rows) == (least, fewest) else self._lay_out(tight.flow, zoom, width, rows)

    def _lay_out(self, flow: Flow, zoom: Zoom, width: int, rows: int) -> Scene:
        size_of = self._sizer(zoom, width, rows)
        return Scene(flow, lay_out({start: size_of(node) for start, node in flow.nodes.items()}, flow.arcs))

    def _sizer(self, zoom: Zoom, width: int, rows: int) -> Callable[[Node], Size]:
        return partial(_size_of, zoom, width, rows, bool(self._analysis.by_line))


def _size_of(zoom: Zoom, width: int, rows: int, has_source: bool, node: Node) -> Size:
    if zoom is Zoom.LINE:
        return Size(width, 1)
    if node.fold:
        return Size(width, 3 + has_source)
    instructions = node.blocks[0].instructions
    if zoom is Zoom.SUMMARY:
        return Size(width, 3 + has_source + min(len(instructions), rows))
    text = max(len(instruction.text) for instruction in instructions)
    return Size(min(max(text + _ROW_MARGIN, width), _WIDEST), 2 + len(instructions))
