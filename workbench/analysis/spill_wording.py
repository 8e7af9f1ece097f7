"""Sentences about pressure and occupancy that the findings and the reports share."""

from collections.abc import Collection

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.pressure import LiveLine
from ikp_wb.workbench.analysis.code.spills import SpilledValue


def place(analysis: Analyses, offset: Offset) -> str:
    line = analysis.user_line(offset)
    return f"{line} ({offset:#x})" if line else f"{offset:#x}"


def describe_demand(analysis: Analyses, offset: Offset) -> str:
    """Return what the function needs at an instruction, against its cap."""
    pressure = analysis.pressure
    cap = pressure.cap_at(offset)
    about = "about " if pressure.spilled_at(offset) else ""
    return (
        f"{place(analysis, offset)} needs {about}{pressure.demand_at(offset)} registers; "
        f"the cap is {cap.registers}, {cap.reason}"
    )


def describe_spill_cause(analysis: Analyses, peak: Offset, values: Collection[SpilledValue]) -> str:
    """The same for the peak behind the spilled values, with the likely reason where it falls short of the cap."""
    demand = describe_demand(analysis, peak)
    if not values or analysis.pressure.excess_at(peak) > 0:
        return demand
    if (call := analysis.pressure.call_behind(values)) is not None:
        return f"{demand}. That would fit, but only the callee-saved ones survive the call at {place(analysis, call)}"
    return f"{demand}. That would fit, but ptxas cannot always use every register: wide values need aligned ones"


def describe_missing_origin(analysis: Analyses, value: SpilledValue) -> str:
    """Return what made a value for which no instruction was found; it follows the word "made"."""
    if not value.complete:
        return "before a long chain of copies, which was not followed to its start"
    return "by the caller" if analysis.code.info.kind == "device" else "by nothing: the register was never written"


def describe_live_lines(analysis: Analyses, offset: Offset, most: int = 3) -> str:
    """Return the lines whose values take the most room at an instruction."""
    lines = analysis.pressure.live_lines(offset)
    named = [_describe_live_line(analysis, line) for line in lines[:most]]
    if rest := sum(line.registers + line.spilled for line in lines[most:]):
        named.append(f"{rest} from elsewhere")
    return ", ".join(named)


def _describe_live_line(analysis: Analyses, line: LiveLine) -> str:
    spilled = f" ({line.spilled} spilled)" if line.spilled else ""
    return f"{line.registers + line.spilled} from {line.source or analysis.code.at(line.origin).opcode}{spilled}"
