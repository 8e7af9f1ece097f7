"""The control-flow graph as SVG, on the same layout as the terminal's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.html.places import Places
from ikp_wb.workbench.reports.layout import Box, Route, Size, lay_out
from ikp_wb.workbench.reports.layout.flow import Arc, Flow, Fold, Node, blocks_mostly_in, build_flow, fold_flow
from ikp_wb.workbench.reports.layout.stretches import stretches
from ikp_wb.workbench.reports.wrapping import shortened
from ikp_wb.workbench.support.figures import format_count, plural
from ikp_wb.workbench.support.text import printable

_CELL_WIDTH, _CELL_HEIGHT = 7.3, 16.0
_DETAILED_BLOCKS = 40  # Up to this many, a box lists instructions.
_UNFOLDED_BLOCKS = 200
_FOLDED_NODES = 25  # A fold holds at most this part of a large function.
_LISTED = 6
_LONGEST_TEXT = 46
_LONGEST_TITLE = 56
_HEAT_CELLS = 7


class DrawnBox(NamedTuple):
    corner: tuple[float, float]
    width: float
    height: float
    title: list[str]
    body: list[str]
    place: str


class DrawnEdge(NamedTuple):
    arc: Arc
    line: str
    arrow: str


class Graph(NamedTuple):
    width: float
    height: float
    edges: list[DrawnEdge]
    boxes: list[DrawnBox]
    is_folded: bool


def graph(analysis: FunctionAnalysis, frames: Mapping[str, FunctionAnalysis], places: Places) -> Graph:
    flow = fold_flow(build_flow(analysis.code, analysis.measured), _folds(analysis))
    exits: dict[int, list[str]] = {}
    for (source, target), arc in flow.arcs.items():
        if arc.count is not None:
            exits.setdefault(source, []).append(f"B{flow.nodes[target].blocks[0].number} ×{format_count(arc.count)}")
    bodies = {start: _body(analysis, node, exits.get(start, []), flow) for start, node in flow.nodes.items()}
    by_frame = [dict(_titles(flow, analysis, framed)) for framed in frames.values()]
    titles = {start: [each[start] for each in by_frame] for start in flow.nodes}
    sizes = {int(start): _size(titles[start], body) for start, body in bodies.items()}
    layout = lay_out(sizes, list(flow.arcs))
    edges = [_edge(route, arc) for route, arc in zip(layout.routes, flow.arcs.values(), strict=True)]
    boxes = [
        _box(places, node, layout.boxes[start], titles[start], bodies[start]) for start, node in flow.nodes.items()
    ]
    is_folded = len(analysis.code.cfg.blocks) > _UNFOLDED_BLOCKS
    return Graph(layout.width * _CELL_WIDTH, layout.height * _CELL_HEIGHT, edges, boxes, is_folded)


def _folds(analysis: FunctionAnalysis) -> Iterator[Fold]:
    """A spin-wait is always one box. In a large function so are small loops and stretches, but not the mainloop."""
    code = analysis.code
    yield from (Fold(each.name, blocks_mostly_in(code, each.offsets)) for each in analysis.regions.loops if each.wait)
    if (count := len(code.cfg.blocks)) <= _UNFOLDED_BLOCKS:
        return
    folds = [Fold(f"to B{code.cfg.by_start[max(blocks)].number}", blocks) for blocks in stretches(code)]
    folds += [
        Fold(region.name, frozenset(loop.blocks))
        for loop, region in zip(code.loops, analysis.regions.loops, strict=True)
        if not region.wait
    ]
    mainloop = analysis.mainloop.header if analysis.mainloop else None
    largest = max(count // _FOLDED_NODES, 16)
    yield from (fold for fold in folds if 1 < len(fold.blocks) <= largest and mainloop not in fold.blocks)


def _titles(flow: Flow, analysis: FunctionAnalysis, framed: FunctionAnalysis) -> Iterator[tuple[Offset, list[str]]]:
    """Yield the title that each box of an analysis's graph has in one frame."""
    renamed = {own.name: other.name for own, other in zip(analysis.regions.loops, framed.regions.loops, strict=True)}
    for start, node in flow.nodes.items():
        first = node.blocks[0]
        loop = framed.code.loops.innermost(first.start)
        if node.fold:
            about = renamed.get(node.fold.label, node.fold.label)
        elif loop and loop.header == first.start and (line := framed.loop_line(loop)):
            about = f"loop at {line}"
        else:
            about = str(framed.user_line(first.start) or hex(first.start))
        yield start, _title(printable(f"B{first.number} {about}"))


def _body(analysis: FunctionAnalysis, node: Node, exits: list[str], flow: Flow) -> list[str]:
    instructions = [instruction for block in node.blocks for instruction in block.instructions]
    spills = sum(analysis.spills.site_at(instruction.offset) is not None for instruction in instructions)
    size = plural(len(instructions), "instruction") + (f", {spills:,} of them spills" if spills else "")
    texts = [instruction.text for instruction in instructions]
    if len(flow.nodes) > _DETAILED_BLOCKS:
        texts = [size]
    elif len(texts) > _LISTED:
        texts = [*texts[: _LISTED - 3], f"⋯ {size}", *texts[-2:]]
    offsets = {instruction.offset for instruction in instructions}
    roles = [f"role: {role.name}" for role in analysis.roles if offsets <= role.offsets]
    body = [*roles, *texts, *(["→ " + "; ".join(exits)] if exits else [])]
    return [text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…" for text in body]


def _title(text: str) -> list[str]:
    """A long one takes a second line for its place, and a long file name keeps its line number."""
    lines = text.replace(" at ", "\nat ", 1).split("\n", 1) if len(text) > _LONGEST_TITLE else [text]
    return [shortened(line, _LONGEST_TITLE) for line in lines]


def _size(titles: Sequence[list[str]], body: list[str]) -> Size:
    """A box has room for its title in any frame."""
    widths = [len(line) + (0 if row else _HEAT_CELLS) for title in titles for row, line in enumerate(title)]
    return Size(max(*widths, *map(len, body)) + 4, max(map(len, titles)) + len(body) + 2)


def _box(places: Places, node: Node, box: Box, titles: Sequence[list[str]], body: list[str]) -> DrawnBox:
    """Its border runs through the middle of the layout's outermost cells, where the edges end."""
    offsets = [offset for block in node.blocks for offset in block.offsets]
    width, height = (box.width - 1) * _CELL_WIDTH, (box.height - 1) * _CELL_HEIGHT
    place = places.add_group(f"B{node.blocks[0].number}", offsets, titles[0][0], titles=titles)
    padding = [""] * (max(map(len, titles)) - len(titles[0]))
    return DrawnBox(_centre(box.x, box.y), width, height, [*titles[0], *padding], body, place)


def _edge(route: Route, arc: Arc) -> DrawnEdge:
    points = [_centre(*point) for point in route.points]
    (before_x, before_y), (x, y) = points[-2:]
    along_x, along_y = (x > before_x) - (x < before_x), (y > before_y) - (y < before_y)
    head = [(x, y), *((x - 7 * along_x + side * along_y, y - 7 * along_y + side * along_x) for side in (-3.5, 3.5))]
    line, arrow = (" ".join(f"{x:.1f},{y:.1f}" for x, y in corners) for corners in (points, head))
    return DrawnEdge(arc, line, arrow)


def _centre(column: int, row: int) -> tuple[float, float]:
    return (column + 0.5) * _CELL_WIDTH, (row + 0.5) * _CELL_HEIGHT
