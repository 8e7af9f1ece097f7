"""A spilled value's history, and the register pressure behind it."""

from collections.abc import Iterator, Sequence
from functools import partial

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Entry, Explanation, entry, listed
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.look.marks import place
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.workbench.analysis.code.spills import Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.code.spills.wording import describe_missing_origin
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.text import spills as spill_text

_STEPS_SHOWN = 3
_SITES_SHOWN = 8
_LINES_SHOWN = 6


def value_name(analysis: FunctionAnalysis, value: SpilledValue) -> str:
    made = f", made at {place(analysis, value.origins[-1])}" if value.origins else ""
    return spill_text.slot_name(value) + made


def explain_value(analysis: FunctionAnalysis, value: SpilledValue) -> Explanation:
    def steps(label: str, offsets: Sequence[Offset]) -> Iterator[Entry]:
        return listed(label, offsets, partial(_step, analysis), _STEPS_SHOWN)

    title = f"{value.bytes} B in {spill_text.slot_name(value)}"
    return [
        (None, [(title, Ink.STRONG), (f"  {_evidence(analysis)}", Ink.DIM)]),
        entry("cost", spill_text.describe_cost(analysis, value)),
        *(steps("made", value.origins) if value.origins else [entry("made", describe_missing_origin(analysis, value))]),
        *steps("stored", [site.offset for site in value.stores]),
        *steps("reloaded", [reload.site.offset for reload in value.reloads]),
        *steps("used", value.consumers),
    ]


def explain_traffic(analysis: FunctionAnalysis, kind: TrafficKind, sites: Sequence[Site]) -> Explanation:
    return [
        entry(None, f"Not spills, but {spill_text.KIND_MEANINGS[kind]}", Ink.STRONG),
        entry("code", spill_text.describe_sites(sites)),
        *listed("at", sites, lambda site: _step(analysis, site.offset), _SITES_SHOWN),
    ]


def explain_pressure(analysis: FunctionAnalysis) -> Explanation:
    sites = analysis.spills.sites
    lines = spill_text.explain_pressure(analysis, most=_LINES_SHOWN)
    lines += spill_text.explain_occupancy(analysis.occupancy) if analysis.occupancy else []
    return [
        entry(None, "Registers", Ink.STRONG),
        entry("spills", f"{spill_text.describe_sites(sites, 'reload')}, {_evidence(analysis)}" if sites else "none"),
        *map(_labelled, lines),
    ]


def _labelled(line: str) -> Entry:
    """Move what stands before a line's colon into the margin."""
    label, colon, text = line.partition(": ")
    return entry(label, text) if colon else entry("", line)


def _evidence(analysis: FunctionAnalysis) -> str:
    return "marked by the compiler" if analysis.spills.evidence == "compiler" else "inferred"


def _step(analysis: FunctionAnalysis, offset: Offset) -> Line:
    where = spill_text.whereabouts(analysis, offset)
    return [(f"{offset:04x} ", Ink.DIM), *sass_line(analysis.code.at(offset)), (f"  {where}", Ink.DIM)]
