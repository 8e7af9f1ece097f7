"""Spills, told apart from other local-memory traffic, with each spilled value's history and cost."""

from collections.abc import Callable, Sequence
from typing import Literal

from ikp_wb.disasm.function import Function
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.spills.classify import classify
from ikp_wb.workbench.analysis.code.spills.histories import trace_values
from ikp_wb.workbench.analysis.code.spills.model import Cost, Reload, Site, SpilledValue, Spills, TrafficKind
from ikp_wb.workbench.analysis.code.spills.slow_paths import slow_call_blocks, trig_blocks
from ikp_wb.workbench.analysis.code.spills.stack import Stack, stack_accesses

__all__ = ["Cost", "Reload", "Site", "SpilledValue", "Spills", "TrafficKind", "analyze_spills"]


def analyze_spills(code: Function, dataflow: Dataflow, cost_of: Callable[[Sequence[Site]], Cost]) -> Spills:
    evidence: Literal["compiler", "inferred"] = "compiler" if code.cubin.marks_spills else "inferred"
    accesses = stack_accesses(code)
    if not accesses:
        return Spills(evidence)
    stack = Stack(code, dataflow, accesses)
    trig = trig_blocks(code)
    kinds = classify(code, dataflow, stack, trig)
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
    values = trace_values(code, dataflow, stack, cost_of, [site for site in traffic if site.kind is TrafficKind.SPILL])
    return Spills(evidence, traffic, values, stack)
