"""Analyses of SASS that a test writes out."""

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from tests.code import cubin_at, instructions_of
from tests.support import CUBINS, DATA

MARK = ' (*"SpillRefill"*)'


def analysis_of(*lines, kind="kernel", old_ptxas=False, stack_bytes=0, **facts):
    """A line `.L_x:` is a label, `name:` starts a subroutine, and an instruction that ends in MARK is a spill."""
    cubin = cubin_at(DATA / "old_ptxas/spill.cubin" if old_ptxas else CUBINS / "spill.sm_90a.cubin")
    offset, starts, marks = 0, {}, []
    for line in lines:
        if not line.endswith(":"):
            marks += [offset] * line.endswith(MARK)
            offset += 16
        elif not line.startswith(".L"):
            starts[line[:-1]] = offset
    ends = [*list(starts.values())[1:], offset]
    info = cubin.functions["k_spill"]._replace(
        name="written",
        kind=kind,
        stack_bytes=stack_bytes,
        spill_offsets=tuple(marks),
        **facts,
        subroutines=tuple(map(Routine, starts, starts.values(), ends)),
    )
    code = Function(cubin, info, instructions_of(*lines), Nvdisasm())
    return FunctionAnalysis(Entry(info.name, cubin.arch, cubin.origin, info, lambda: cubin), code)
