"""A spilled value's history, and the register pressure behind it."""

from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Entry, Explanation, entries, entry, listed
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.workbench.analysis.code.spills import Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.spill_wording import describe_missing_origin
from ikp_wb.workbench.queries import spills as query

_STEPS_SHOWN = 3
_SITES_SHOWN = 8
_LINES_SHOWN = 6


def explain_value(analysis: FunctionAnalysis, value: SpilledValue) -> Explanation:
    title = f"{value.bytes} B in {query.slot_name(value)}"
    lines: list[Entry] = [
        (None, [(title, Ink.STRONG), (f"  {query.spill_evidence(analysis)}", Ink.DIM)]),
        entry("cost", query.describe_cost(analysis, value)),
    ]
    if not value.origins:
        lines.append(entry("made", describe_missing_origin(analysis, value)))
    for stage, steps in query.value_history(value).items():
        lines += listed(stage, steps, lambda step: _step(analysis, step.offset), _STEPS_SHOWN)
    return lines


def explain_traffic(analysis: FunctionAnalysis, kind: TrafficKind, sites: Sequence[Site]) -> Explanation:
    return [
        entry(None, f"Not spills, but {query.KIND_MEANINGS[kind]}", Ink.STRONG),
        entry("code", query.describe_sites(sites)),
        *listed("at", sites, lambda site: _step(analysis, site.offset), _SITES_SHOWN),
    ]


def explain_pressure(analysis: FunctionAnalysis) -> Explanation:
    return [
        entry(None, "Registers", Ink.STRONG),
        *entries(query.register_facts(analysis, _LINES_SHOWN)),
        *(entry("", line) for line in query.occupancy_steps(analysis.occupancy)),
    ]


def _step(analysis: FunctionAnalysis, offset: Offset) -> Line:
    where = query.whereabouts(analysis, offset)
    return [(f"{offset:04x} ", Ink.DIM), *sass_line(analysis.code.at(offset)), (f"  {where}", Ink.DIM)]
