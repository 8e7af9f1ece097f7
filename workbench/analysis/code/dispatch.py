"""Triton's dispatch loop, in which its extra warps wait to be given a role, run that role, and come back."""

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function

_SIGNS = {"BRX", "USETMAXREG"}  # A table of jumps to the roles, which set their own register budgets.


def dispatch_loop(code: Function) -> Loop | None:
    """A warp goes round it once for each specialised part of the kernel, so it repeats no work."""
    outermost = (loop for loop in code.loops if loop.parent is None)
    return next((loop for loop in outermost if {code.at(at).opcode for at in code.offsets_in(loop)} >= _SIGNS), None)
