"""Spills, pressure and occupancy in plain lines, for the text report and the detail panes."""

from collections.abc import Iterator, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.occupancy import Occupancy
from ikp_wb.workbench.analysis.code.spills import Cost, Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.code.spills.wording import (
    describe_demand,
    describe_live_lines,
    describe_missing_origin,
    describe_spill_cause,
)
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.support.figures import format_count, format_share, plural

KIND_MEANINGS = {
    TrafficKind.SPILL: "spilled registers",
    TrafficKind.CALLEE_SAVED: "a caller's registers, saved and restored, which `ptxas -v` counts as spills",
    TrafficKind.CALL_ARGUMENTS: "arguments or results of a call",
    TrafficKind.MATH_SLOW_PATH: "the slow path of sin, cos or tan",
    TrafficKind.ARRAY: "an array reached through a computed address",
    TrafficKind.VARIABLE: "a variable kept in memory",
}


def explain_value(analysis: FunctionAnalysis, value: SpilledValue, most: int | None = None) -> list[str]:
    """Return a value's history, with up to `most` instructions for each of its stages."""
    stages = {
        "made": [(origin, "") for origin in value.origins],
        "stored": [(store.offset, _list("reaches", value.reloads_reached_by(store.offset))) for store in value.stores],
        "reloaded": [(reload.site.offset, _list("for", reload.consumers)) for reload in value.reloads],
        "used": [(consumer, "") for consumer in value.consumers],
    }
    lines = [f"{slot_name(value)}, {value.bytes} B: {describe_cost(analysis, value)}"]
    if not value.origins:
        lines.append(f"  made      {describe_missing_origin(analysis, value)}")
    if not value.reloads:
        lines[0] += "; never reloaded"
    if not value.complete:
        lines[0] += "; of its many links, only the nearest are shown"
    for stage, steps in stages.items():
        for offset, note in steps[:most]:
            parts = f"{stage:8}", f"{offset:#06x}", analysis.code.at(offset).text, whereabouts(analysis, offset), note
            lines.append("  " + "  ".join(filter(None, parts)))
        if most is not None and len(steps) > most:
            lines[-1] += f"  (and {len(steps) - most:,} more)"
    return lines


def explain_pressure(analysis: FunctionAnalysis, offset: Offset | None = None, most: int = 3) -> list[str]:
    """Return the demand against the cap at an instruction, by default at the peak, and whose values are live there."""
    at = analysis.pressure.peak_offset if offset is None else offset
    lines = [explain_peak(analysis) if offset is None else describe_demand(analysis, at)]
    if live := describe_live_lines(analysis, at, most):
        lines.append(f"live there: {live}")
    return lines


def explain_peak(analysis: FunctionAnalysis) -> str:
    return f"peak: {describe_spill_cause(analysis, analysis.pressure.peak_offset, analysis.spills.values)}"


def explain_occupancy(occupancy: Occupancy) -> list[str]:
    fit = f"{occupancy.warps} of {occupancy.max_warps} warps an SM ({occupancy.share:.0%})"
    if occupancy.blocks is None:
        summary = f"at most {fit}, by registers alone: the block size is not known"
    else:
        unknown = ", if it has no dynamic shared memory" if occupancy.dynamic_shared_bytes is None else ""
        blocks = f"{plural(occupancy.blocks, 'block')} of {occupancy.threads} threads ({occupancy.threads_from})"
        summary = f"{fit}, {blocks}{unknown}"
        if occupancy.warps < occupancy.max_warps:
            summary += f"; limited by {' and '.join(occupancy.limited_by)}"
    steps = "  ".join(
        f"[{step.registers}:{step.warps}]" if step.warps == occupancy.warps else f"{step.registers}:{step.warps}"
        for step in occupancy.steps
    )
    return [
        f"occupancy: {summary}",
        *([f"steps (up to REGISTERS:WARPS)  {steps}"] if len(occupancy.steps) > 1 else []),
    ]


def describe_sites(sites: Sequence[Site], load: str = "load") -> str:
    return ", ".join(
        f"{plural(len(group), noun)} ({sum(site.bytes for site in group):,} B)"
        for op, noun in (("store", "store"), ("load", load))
        if (group := [site for site in sites if site.op == op])
    )


def describe_cost(analysis: FunctionAnalysis, value: SpilledValue) -> str:
    if value.cost.is_measured:
        return "measured: " + ", ".join(_measured_figures(value.cost))
    depth = loop_depth(analysis, value)
    basis = f"from loop depth {depth}" if depth else "outside any loop"
    if depth and any(site.on_slow_path for site in value.sites):
        basis += ", with a slow path of the math counted once"
    return f"estimated {plural(value.cost.weight, 'access', 'accesses')} a warp, {basis}"


def loop_depth(analysis: FunctionAnalysis, value: SpilledValue) -> int:
    return max(analysis.nesting(site.offset) for site in value.sites)


def slot_name(value: SpilledValue) -> str:
    return f"{'shared ' if value.space is Space.SHARED else ''}slot {value.slot:#x}"


def whereabouts(analysis: FunctionAnalysis, offset: Offset) -> str:
    """Return an instruction's source line, loop and region, as far as it has them."""
    loop = analysis.code.loop_at(offset)
    regions = "/".join(analysis.regions.at(offset))
    parts = (
        str(analysis.user_line(offset) or ""),
        f"loop {analysis.loop_line(loop) or hex(loop.header)}" if loop else "",
        f"region {regions}" if regions else "",
    )
    return ", ".join(filter(None, parts))


def _measured_figures(cost: Cost) -> Iterator[str]:
    if cost.executed is not None:
        yield f"{format_count(cost.executed)} issues"
    if cost.bytes is not None:
        yield f"{format_count(cost.bytes)} bytes"
    if cost.samples is not None:
        yield f"{format_count(cost.samples)} samples ({format_share(cost.share)})"


def _list(verb: str, offsets: Sequence[Offset], most: int = 3) -> str:
    if not offsets:
        return ""
    return f"{verb} {' '.join(map(hex, offsets[:most]))}" + (f" +{len(offsets) - most}" if len(offsets) > most else "")
