"""A function's registers and spills."""

from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.spills import describe_value, history_lines, occupancy_steps, register_facts
from ikp_wb.workbench.reports.html.links import Link, Links
from ikp_wb.workbench.reports.html.tables import ShownTable, shown_table
from ikp_wb.workbench.reports.topics import TABLES

_SPILLED_VALUES = 15
_PLOT_POINTS = 500


class Stretch(NamedTuple):
    """One column of the plot of live values."""

    offsets: list[Offset]
    live: int
    wanted: int  # With the values that are on the stack.


class Registers(NamedTuple):
    facts: list[Fact]
    stretches: list[Stretch]
    values: ShownTable


def registers(analysis: FunctionAnalysis, links: Links) -> Registers:
    def history(row: int, text: str) -> Link:
        value = analysis.spills.values[row]
        lines = describe_value(analysis, value), *history_lines(analysis, value, 4)
        return links.to(value.steps, f"#{text}", links.remember([Fact(None, line) for line in lines]))

    pressure, offsets = analysis.pressure, list(analysis.code.index_of)
    step = -(-len(offsets) // _PLOT_POINTS)
    runs = (offsets[first : first + step] for first in range(0, len(offsets), step))
    stretches = [
        Stretch(run, max(map(pressure.at, run)), max(pressure.at(at) + pressure.spilled_at(at) for at in run))
        for run in runs
    ]
    return Registers(
        [*register_facts(analysis, 3), *(Fact(None, line) for line in occupancy_steps(analysis.occupancy))],
        stretches,
        shown_table(TABLES["spilled_values"](analysis), first=history, most=_SPILLED_VALUES),
    )
