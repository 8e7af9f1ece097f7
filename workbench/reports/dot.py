"""The control-flow graph for Graphviz: a cluster for each function, with heat on its blocks."""

from collections.abc import Iterable, Iterator

from ikp_wb.disasm.flow.cfg import Block, EdgeKind
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.support.figures import format_count, format_share, plural
from ikp_wb.workbench.support.text import printable


def function_dot(analysis: FunctionAnalysis, *, full: bool = False) -> str:
    """Return one cluster. With `full`, a block lists its instructions rather than only its last."""
    code, entry = analysis.code, analysis.entry
    # Same-named functions of other cubins may share the graph.
    prefix = f"{code.cubin.digest[:8]}_{code.info.symbol_index}"
    metric = SAMPLES if analysis.measured.total(SAMPLES) else EXECUTED
    whole = analysis.measured.total(metric)
    lines = [f'subgraph "cluster_{prefix}" {{', f'  label="{_escaped(f"{entry.display_name} ({entry.arch})")}";']
    for block in code.cfg.blocks:
        share = (analysis.measured.total(metric, block.offsets) or 0) / whole if whole else None
        label = "".join(f"{_escaped(line)}\\l" for line in _label(analysis, block, full=full))
        if share is not None:
            label += f"{format_share(share)} of {metric.key}\\l"
        if whole and metric is SAMPLES and (blamed := analysis.totals(block.offsets).blamed_samples) is not None:
            label += f"{format_share(blamed / whole)} of blamed samples\\l"
        lines.append(f'  "{prefix}_{block.start:x}" [label="{label}", fillcolor="0.04 {0.8 * (share or 0):.3f} 1.0"];')
    for edge in code.cfg.edges:
        style = "solid" if edge.kind is EdgeKind.TAKEN else "dashed"
        colour = "blue" if code.loops.is_back_edge(edge.source, edge.target) else "black"
        lines.append(f'  "{prefix}_{edge.source:x}" -> "{prefix}_{edge.target:x}" [style={style}, color={colour}];')
    return "".join(f"  {line}\n" for line in (*lines, "}"))


def document(functions: Iterable[str]) -> Iterator[str]:
    opening = 'digraph cfg {\n  node [shape=box, style=filled, fontname="monospace", fontsize=10];\n'
    for function in functions:
        yield opening + function
        opening = ""
    yield opening + "}\n"


def _label(analysis: FunctionAnalysis, block: Block, *, full: bool) -> Iterator[str]:
    yield f"B{block.number} {block.start:#06x} {analysis.user_line(block.start) or ''}".rstrip()
    if regions := dict.fromkeys(filter(None, ("/".join(analysis.regions.at(offset)) for offset in block.offsets))):
        yield "regions: " + ", ".join(regions)
    shown = block.instructions if full else block.instructions[-1:]
    if hidden := len(block.instructions) - len(shown):
        yield f"{plural(hidden, 'instruction')}, then"
    yield from (f"{instruction.offset:04x}  {instruction.text}" for instruction in shown)
    if (executed := analysis.measured.at(EXECUTED, block.start)) is not None:
        yield f"entered by {format_count(executed)} warps"


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
