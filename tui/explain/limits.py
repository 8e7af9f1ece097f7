"""What limits the kernel: a bar for each unit, the hardware counters and the roofline."""

from ikp_wb.tui.explain import Entry, Explanation, entries, entry
from ikp_wb.tui.look.ink import Ink, bar, heat_ink
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.limits import busy_units, counter_facts, unit_name
from ikp_wb.workbench.reports.roofline import roofline_chart
from ikp_wb.workbench.support.figures import format_share

_BAR_WIDTH = 20


def explain_limits(analysis: FunctionAnalysis) -> Explanation:
    loads, basis = busy_units(analysis)
    lines: list[Entry] = [entry(None, f"Shares of peak, {basis}", Ink.DIM)] if loads else []
    for load in loads:
        share = load.share_of_peak
        gauge = bar(share, _BAR_WIDTH).replace(" ", "·")
        lines.append((unit_name(load.unit), [(f"{format_share(share):>4} ", Ink.TEXT), (gauge, heat_ink(share))]))
    if counters := analysis.measured.counters:
        lines += entries(counter_facts(counters))
        lines += (entry(None, line) for line in roofline_chart(counters))
    return lines
