"""The instruction under the cursor, and a set of them: a region, a loop, a source line or a line of PTX."""

from collections.abc import Iterator

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Entry, Explanation, entries, entry
from ikp_wb.tui.look.ink import Ink, Line, clip_middle
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.headline import caveats, provenance
from ikp_wb.workbench.queries.instruction import instruction_facts, operand_facts
from ikp_wb.workbench.queries.launches import launch_facts
from ikp_wb.workbench.queries.triton import fusion_facts
from ikp_wb.workbench.reports.layout.flow import arc_of
from ikp_wb.workbench.support.figures import format_count, plural
from ikp_wb.workbench.targets.sources import is_library

_SYMBOL_WIDTH = 130
_LONG_CHAIN = 3
_GROUPS_SHOWN = 3


def explain_instruction(session: Session) -> Explanation:
    analysis, offset = session.analysis, session.offset
    lines: list[Entry] = [(None, [(f"{offset:04x} ", Ink.DIM), *sass_line(analysis.code.at(offset))])]
    for label, line in entries(instruction_facts(analysis, offset, session.blamed)):
        hint: Line = [(" v walks on", Ink.DIM)] if label == "spill" else []
        lines.append((label, _inline_chain(session) if label == "source" else line + hint))
    return [*lines, *entries(operand_facts(analysis, offset)), *_edges(analysis, offset)]


def _inline_chain(session: Session) -> Line:
    frames = session.analysis.code.own_source(session.offset)
    if len(frames) > _LONG_CHAIN and session.frame in frames:
        place = f"  frame {frames.index(session.frame) + 1} of {len(frames)}; c goes out, C in"
        return [(str(session.frame), Ink.STRONG), (place, Ink.DIM)]
    chain: Line = []
    for frame in frames:
        if chain:
            chain.append((" inlined at ", Ink.DIM))
        chain.append((str(frame), Ink.STRONG if frame == session.frame else Ink.TEXT))
    return chain


def _edges(analysis: FunctionAnalysis, offset: Offset) -> Iterator[Entry]:
    code = analysis.code
    block = code.cfg.block_at(offset)
    if offset == block.last.offset and block.successors:
        arcs = ((code.cfg.by_start[at].number, arc_of(code, analysis.measured, block, at)) for at in block.successors)
        counted = analysis.is_counted
        yield entry(
            "edges", ", ".join(f"{arc.way} B{to}" + f" {format_count(arc.count)}" * counted for to, arc in arcs)
        )


def explain_function(session: Session) -> Explanation:
    analysis = session.analysis
    known = [*provenance(analysis.measured), *caveats(analysis.measured)]
    facts = [
        *([Fact("TMEM", str(analysis.tensor_memory))] if analysis.tensor_memory else []),
        *(Fact("known", phrase) for phrase in known or ["no instruction was counted or sampled"]),
    ]
    symbol = entry("symbol", clip_middle(analysis.entry.name, _SYMBOL_WIDTH), Ink.DIM)
    first = entries([*fusion_facts(analysis), *launch_facts(analysis, _GROUPS_SHOWN)])
    return [*first, *explain_group(session, session.index.everything), *entries(facts), symbol]


def explain_line(session: Session, frame: Frame) -> Explanation:
    offsets = session.index.by_frame.get(frame[:2], frozenset())
    own = session.analysis.by_line.get(frame[:2], ())
    lines = [entry(None, str(frame), Ink.STRONG), *explain_group(session, offsets)]
    if len(own) < len(offsets) and not is_library(frame.file):
        heat = session.heat
        text = f"{plural(len(own), 'instruction')}, {heat.show(heat.of(own))} {heat.measure}; the rest is inlined here"
        lines.append(entry("its own", text))
    return lines


def explain_group(session: Session, offsets: frozenset[Offset]) -> Explanation:
    if not offsets:
        return [entry(None, "No instruction is attributed to this line", Ink.DIM)]
    return list(entries(session.index.facts_of(offsets, session.blamed)))
