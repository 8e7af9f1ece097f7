"""A function's registers and spills."""

from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.occupancy import Occupancy
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.spill_wording import describe_missing_origin
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.spills import describe_value, register_facts, value_history, whereabouts
from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.html.tables import ShownTable, shown_table
from ikp_wb.workbench.reports.topics import TABLES
from ikp_wb.workbench.support.text import printable

_LIVE_LINES = 3
_PLOT_POINTS = 500
_NEAR_CAP = 1.5  # A cap that is further than this above the demand would only flatten the plot.


class Stretch(NamedTuple):
    """One column of the plot, with the highest figures of its instructions."""

    first: Offset
    last: Offset
    live: int
    demand: int
    cap: int


class Registers(NamedTuple):
    facts: list[Fact]
    allocated: int | None
    raised_to: int | None  # The most that `setmaxnreg` gives a warp.
    live: int
    demand: int
    reserved: int
    stretches: list[Stretch]
    top: int  # Of the plot.
    occupancy: Occupancy | None
    values: ShownTable


def registers(analysis: FunctionAnalysis, places: Places) -> Registers:
    pressure, stretches = analysis.pressure, _stretches(analysis)
    demand, cap = max(each.demand for each in stretches), max(each.cap for each in stretches)
    values = TABLES["spilled_values"](analysis)
    return Registers(
        facts=list(register_facts(analysis, _LIVE_LINES)),
        allocated=analysis.code.info.registers,
        raised_to=max((role.budget for role in analysis.roles if role.budget), default=None),
        live=pressure.peak,
        demand=demand,
        reserved=pressure.reserved,
        stretches=stretches,
        top=max(demand, cap) if cap <= demand * _NEAR_CAP else demand,
        occupancy=analysis.occupancy,
        values=shown_table(values, first=lambda row, _: _history(analysis, places, row), most=len(values.rows)),
    )


def _stretches(analysis: FunctionAnalysis) -> list[Stretch]:
    pressure, offsets = analysis.pressure, list(analysis.code.index_of)
    length = -(-len(offsets) // _PLOT_POINTS)
    runs = (offsets[first : first + length] for first in range(0, len(offsets), length))
    return [
        Stretch(
            run[0],
            run[-1],
            live=max(map(pressure.at, run)),
            demand=max(map(pressure.demand_at, run)),
            cap=max(pressure.cap_at(offset).registers for offset in run),
        )
        for run in runs
    ]


def _history(analysis: FunctionAnalysis, places: Places, rank: int) -> Link:
    value, number = analysis.spills.values[rank], rank + 1
    stages: dict[Offset, list[str]] = {offset: [] for offset in value.steps}
    notes = {offset: whereabouts(analysis, offset) for offset in value.steps}
    for stage, found in value_history(value).items():
        for offset, note in found:
            stages[offset].append(stage)
            notes[offset] += f"  {note}"
    steps = [(analysis.code.index_of[at], ", ".join(stages[at]), printable(notes[at].strip())) for at in value.steps]
    facts = [] if value.origins else [Fact("made", describe_missing_origin(analysis, value))]
    title = f"Spilled value #{number}, {describe_value(analysis, value)}"
    return places.link(places.add(f"spill:{number}", value.steps, title, facts, steps=steps), f"#{number}")
