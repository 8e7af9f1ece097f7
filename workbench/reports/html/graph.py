"""The control-flow graph as SVG, on the same layout as the terminal's."""

from collections.abc import Iterator

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.html.facts import group_facts
from ikp_wb.workbench.reports.html.links import Links
from ikp_wb.workbench.reports.html.markup import Html, element, notes
from ikp_wb.workbench.reports.layout import Box, Route, Size, lay_out
from ikp_wb.workbench.reports.layout.flow import Arc, Flow, Fold, Node, Way, build_flow, fold_flow
from ikp_wb.workbench.reports.layout.stretches import stretches
from ikp_wb.workbench.support.figures import format_count, plural

_CELL_WIDTH, _CELL_HEIGHT = 7.3, 16.0
_DETAILED_BLOCKS = 40  # Up to this many, a box lists instructions.
_UNFOLDED_BLOCKS = 200
_FOLDED_NODES = 25  # A fold holds at most this part of a large function.
_LISTED = 6
_LONGEST_TEXT = 46
_HEAT_CELLS = 7


def graph(analysis: FunctionAnalysis, links: Links) -> Html:
    flow = fold_flow(build_flow(analysis.code, analysis.measured), _folds(analysis))
    exits: dict[int, list[str]] = {}
    for (source, target), arc in flow.arcs.items():
        if arc.count is not None:
            exits.setdefault(source, []).append(f"B{flow.nodes[target].blocks[0].number} ×{format_count(arc.count)}")
    texts = {start: _lines(analysis, node, exits.get(start, []), flow) for start, node in flow.nodes.items()}
    sizes = {
        int(start): Size(max(len(lines[0]) + _HEAT_CELLS, *map(len, lines)) + 4, len(lines) + 2)
        for start, lines in texts.items()
    }
    layout = lay_out(sizes, list(flow.arcs))
    edges = [_edge(route, arc) for route, arc in zip(layout.routes, flow.arcs.values(), strict=True)]
    boxes = [_box(analysis, links, node, layout.boxes[start], texts[start]) for start, node in flow.nodes.items()]
    width, height = layout.width * _CELL_WIDTH, layout.height * _CELL_HEIGHT
    picture = element("svg", edges, boxes, viewBox=f"0 0 {width:.0f} {height:.0f}", width=width, role="img")
    legend = (element(f"span.key.{way}", way) for way in Way)
    zoom = (element("button", label, data_zoom=step) for label, step in (("−", -1), ("Fit", 0), ("+", 1)))
    folded = any(node.fold for node in flow.nodes.values())
    return element(
        "div.graph",
        element("div.tools", legend, element("span.zoom", zoom)),
        element("div.canvas", picture, tabindex=0, aria_label="Control-flow graph"),
        notes([f"{plural(len(analysis.code.cfg.blocks), 'block')} are folded into loops and stretches."] * folded),
    )


def _folds(analysis: FunctionAnalysis) -> Iterator[Fold]:
    code = analysis.code
    if (count := len(code.cfg.blocks)) <= _UNFOLDED_BLOCKS:
        return
    folds = [Fold(f"to B{code.cfg.by_start[max(blocks)].number}", blocks) for blocks in stretches(code)]
    folds += [
        Fold(region.name, frozenset(loop.blocks))
        for loop, region in zip(code.loops, analysis.regions.loops, strict=True)
    ]
    yield from (fold for fold in folds if 1 < len(fold.blocks) <= max(count // _FOLDED_NODES, 16))


def _lines(analysis: FunctionAnalysis, node: Node, exits: list[str], flow: Flow) -> list[str]:
    """Return a box's title, then its text."""
    first = node.blocks[0]
    instructions = [instruction for block in node.blocks for instruction in block.instructions]
    loop = analysis.code.loops.innermost(first.start)
    line = analysis.loop_line(loop) if loop and loop.header == first.start else None
    about = node.fold.label if node.fold else f"loop at {line}" if line else analysis.user_line(first.start)
    spills = sum(analysis.spills.site_at(instruction.offset) is not None for instruction in instructions)
    size = plural(len(instructions), "instruction") + (f", {spills:,} of them spills" if spills else "")
    texts = [instruction.text for instruction in instructions]
    if len(flow.nodes) > _DETAILED_BLOCKS:
        texts = [size]
    elif len(texts) > _LISTED:
        texts = [*texts[: _LISTED - 3], f"⋯ {size}", *texts[-2:]]
    lines = [f"B{first.number} {about or hex(first.start)}", *texts, *(["→ " + "; ".join(exits)] if exits else [])]
    return [text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…" for text in lines]


def _box(analysis: FunctionAnalysis, links: Links, node: Node, box: Box, lines: list[str]) -> Html:
    """Its border runs through the middle of the layout's outermost cells, where the edges end."""
    offsets = [offset for block in node.blocks for offset in block.offsets]
    x, y = _centre(box.x, box.y)
    width, height = (box.width - 1) * _CELL_WIDTH, (box.height - 1) * _CELL_HEIGHT
    rows = (
        element("text.title" if not row else "text.aside" if text[0] in "⋯→" else "text", text, x=10, y=19 + 16 * row)
        for row, text in enumerate(lines)
    )
    return element(
        "g.node",
        element("rect", width=width, height=height, rx=5),
        rows,
        element("text.heat", x=width - 9, y=19),
        transform=f"translate({x:.1f} {y:.1f})",
        data_code=links.runs(offsets),
        data_facts=links.remember(group_facts(analysis, lines[0], offsets)),
    )


def _edge(route: Route, arc: Arc) -> Html:
    points = [_centre(*point) for point in route.points]
    (before_x, before_y), (x, y) = points[-2:]
    along_x, along_y = (x > before_x) - (x < before_x), (y > before_y) - (y < before_y)
    head = [(x, y), *((x - 7 * along_x + side * along_y, y - 7 * along_y + side * along_x) for side in (-3.5, 3.5))]
    line, arrow = (" ".join(f"{x:.1f},{y:.1f}" for x, y in corners) for corners in (points, head))
    title = arc.way if arc.count is None else f"{arc.way}, {format_count(arc.count)} times"
    return element(
        f"g.edge.{arc.way}", element("title", title), element("polyline", points=line), element("polygon", points=arrow)
    )


def _centre(column: int, row: int) -> tuple[float, float]:
    return (column + 0.5) * _CELL_WIDTH, (row + 0.5) * _CELL_HEIGHT
