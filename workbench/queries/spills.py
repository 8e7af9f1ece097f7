"""What every view says of spills, register pressure and occupancy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.occupancy import MULTIPROCESSORS, Occupancy
from ikp_wb.workbench.analysis.code.spills import Cost, Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.analysis.spill_wording import (
    describe_live_lines,
    describe_missing_origin,
    describe_spill_cause,
)
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.launches import describe_fill, is_underfilled
from ikp_wb.workbench.support.figures import format_count, format_share, plural

KIND_MEANINGS = {
    TrafficKind.SPILL: "spilled registers",
    TrafficKind.CALLEE_SAVED: "a caller's registers, saved and restored, which `ptxas -v` counts as spills",
    TrafficKind.CALL_ARGUMENTS: "arguments or results of a call",
    TrafficKind.MATH_SLOW_PATH: "the slow path of sin, cos or tan",
    TrafficKind.ARRAY: "an array reached through a computed address",
    TrafficKind.VARIABLE: "a variable kept in memory",
}


class Step(NamedTuple):
    """One instruction in a spilled value's history."""

    offset: Offset
    note: str = ""  # The reloads that a store reaches, or the instructions that a reload is for.


def register_facts(analysis: FunctionAnalysis, live_lines: int) -> Iterator[Fact]:
    """Yield a function's local-memory traffic, its register peak with the lines that fill it, and its occupancy."""
    yield spill_summary(analysis)
    yield from other_traffic(analysis)
    if (frame := analysis.code.info.stack_bytes) and not analysis.spills.traffic:
        unused = f"its {frame:,} B of stack are unused, or reached by generic pointers or callees"
        yield Fact(None, f"no local load or store: {unused}")
    yield register_peak(analysis)
    if live := describe_live_lines(analysis, analysis.pressure.peak_offset, live_lines):
        yield Fact("live there", live)
    if analysis.occupancy:
        yield Fact(
            "occupancy",
            _describe_occupancy(analysis.occupancy, analysis.time.groups[0].fill if analysis.time else None),
        )
    elif analysis.code.cubin.sm not in MULTIPROCESSORS:
        yield Fact("occupancy", f"unknown, since ikp-wb does not know the limits of {analysis.entry.arch}")


def spill_summary(analysis: FunctionAnalysis) -> Fact:
    spills = analysis.spills
    if not spills.sites:
        return Fact(None, "no spills", "inferred" if spills.evidence == "inferred" and spills.traffic else None)
    parts = [
        f"{describe_sites(sites, 'reload')} in {space} memory"
        for space in (Space.LOCAL, Space.SHARED)
        if (sites := [site for site in spills.sites if site.space is space])
    ]
    return Fact("spills", f"{'; '.join(parts)}; {_in_loops(analysis, spills.sites)}", spill_evidence(analysis))


def spill_evidence(analysis: FunctionAnalysis) -> str:
    return "marked by the compiler" if analysis.spills.evidence == "compiler" else "inferred: this ptxas marks none"


def other_traffic(analysis: FunctionAnalysis) -> Iterator[Fact]:
    if builtin := [site for site in analysis.spills.sites if site.builtin]:
        where = "in ptxas's own subroutines, which `ptxas -v` leaves out"
        yield Fact(None, f"of these, {where}: {describe_sites(builtin, 'reload')}")
    for kind in TrafficKind:
        if kind is not TrafficKind.SPILL and (sites := analysis.spills.of_kind(kind)):
            code = f"{describe_sites(sites)}; {_in_loops(analysis, sites)}"
            yield Fact(None, f"not spills, but {KIND_MEANINGS[kind]}: {code}")


def register_peak(analysis: FunctionAnalysis) -> Fact:
    return Fact("peak", describe_spill_cause(analysis, analysis.pressure.peak_offset, analysis.spills.values))


def describe_value(analysis: FunctionAnalysis, value: SpilledValue) -> str:
    parts = [f"{slot_name(value)}, {value.bytes} B: {describe_cost(analysis, value)}"]
    if not value.reloads:
        parts.append("never reloaded")
    if not value.complete:
        parts.append("of its many links, only the nearest are shown")
    return "; ".join(parts)


def value_history(value: SpilledValue) -> dict[str, list[Step]]:
    """Return the instructions of each stage. Where nothing made it, `describe_missing_origin` says why."""
    return {
        "made": list(map(Step, value.origins)),
        "stored": [Step(each.offset, _list("reaches", value.reloads_reached_by(each.offset))) for each in value.stores],
        "reloaded": [Step(reload.site.offset, _list("for", reload.consumers)) for reload in value.reloads],
        "used": list(map(Step, value.consumers)),
    }


def history_lines(analysis: FunctionAnalysis, value: SpilledValue, most: int | None) -> list[str]:
    """Return the history as plain lines, with up to `most` instructions for each stage."""
    lines = [] if value.origins else [f"made      {describe_missing_origin(analysis, value)}"]
    for stage, steps in value_history(value).items():
        for offset, note in steps[:most]:
            parts = f"{stage:8}", f"{offset:#06x}", analysis.code.at(offset).text, whereabouts(analysis, offset), note
            lines.append("  ".join(filter(None, parts)))
        if most is not None and len(steps) > most:
            lines[-1] += f"  (and {len(steps) - most:,} more)"
    return lines


def _describe_occupancy(occupancy: Occupancy, fill: GridFill | None) -> str:
    fit = f"{occupancy.warps} of {occupancy.max_warps} warps an SM ({occupancy.share:.0%})"
    if occupancy.blocks is None:
        return f"at most {fit}, by registers alone: the block size is not known"
    unknown = ", if it has no dynamic shared memory" if occupancy.dynamic_shared_bytes is None else ""
    blocks = f"{plural(occupancy.blocks, 'block')} of {occupancy.threads} threads ({occupancy.threads_from})"
    limit = f"; limited by {' and '.join(occupancy.limited_by)}" if occupancy.warps < occupancy.max_warps else ""
    if fill and is_underfilled(fill):
        return f"{describe_fill(fill)}; there is room for {occupancy.warps} warps, {blocks}{limit}"
    return f"{fit}, {blocks}{unknown}{limit}"


def occupancy_steps(occupancy: Occupancy | None) -> list[str]:
    """Return one line of how many warps fit at each register count, or none where registers make no difference."""
    if occupancy is None or len(occupancy.steps) < 2:
        return []
    steps = (
        f"[{step.registers}:{step.warps}]" if step.warps == occupancy.warps else f"{step.registers}:{step.warps}"
        for step in occupancy.steps
    )
    return [f"steps (up to REGISTERS:WARPS)  {'  '.join(steps)}"]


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


def _in_loops(analysis: FunctionAnalysis, sites: Sequence[Site]) -> str:
    count = sum(analysis.nesting(site.offset) > 0 for site in sites)
    return f"{count:,} in loops" if count else "none in a loop"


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
