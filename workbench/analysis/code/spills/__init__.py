"""Spills, told apart from other local-memory traffic, with each spilled value's history and cost."""

from typing import TYPE_CHECKING, Literal

from ikp_wb.workbench.analysis.code.spills.classify import classify
from ikp_wb.workbench.analysis.code.spills.histories import trace_values
from ikp_wb.workbench.analysis.code.spills.model import Cost, Reload, Site, SpilledValue, Spills, TrafficKind
from ikp_wb.workbench.analysis.code.spills.slow_paths import slow_call_blocks, trig_blocks
from ikp_wb.workbench.analysis.code.spills.stack import Stack, stack_accesses

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.analyses import Analyses

__all__ = ["Cost", "Reload", "Site", "SpilledValue", "Spills", "TrafficKind", "analyze_spills"]


def analyze_spills(analysis: "Analyses") -> Spills:
    code = analysis.code
    evidence: Literal["compiler", "inferred"] = "compiler" if code.cubin.marks_spills else "inferred"
    accesses = stack_accesses(code)
    if not accesses:
        return Spills(evidence)
    stack = Stack(code, analysis.dataflow, accesses)
    trig = trig_blocks(code)
    kinds = classify(code, analysis.dataflow, stack, trig)
    slow = trig | slow_call_blocks(code)
    traffic = tuple(
        Site(
            *(each.offset, each.op, each.space, each.bytes, each.slot),
            loop_depth=code.loop_depth(each.offset),
            kind=kinds[each.offset],
            builtin=code.routine_of(each.offset).is_builtin,
            on_slow_path=code.cfg.block_at(each.offset).start in slow,
        )
        for each in accesses
    )
    values = trace_values(analysis, stack, [site for site in traffic if site.kind is TrafficKind.SPILL])
    return Spills(evidence, traffic, values, stack)
