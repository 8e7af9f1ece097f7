"""How long one issue of an instruction keeps an SM's arithmetic pipes busy."""

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, describe
from ikp_wb.workbench.analysis.code.pending import is_warpgroup_mma
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.limits.rates import Rates
from ikp_wb.workbench.model.limiter import Unit

# The FP32 pipe does the integer multiplies, and the integer pipe does FP32's comparisons and selections.
_MULTIPLIERS = ("IMAD", "IMUL", "IDP", "VIADD", "FADD", "FMUL", "FFMA", "FHADD", "FHFMA")
_TENSOR_SPEEDS = {"I": 2, "Q": 2, "O": 4, "B": 16, "D": 1 / 16}  # By the opcode's first letter, against 16-bit floats.


def pipe_cycles(instruction: Instruction, rates: Rates) -> tuple[Unit, float] | None:
    """Return the pipe and the SM's cycles, or None for an instruction that only takes an issue slot or uses memory."""
    match describe(instruction.opcode).pipe:
        case Pipe.INTEGER | Pipe.FP32 if instruction.opcode.startswith(_MULTIPLIERS):
            return Unit.FP32, WARP_LANES / rates.fp32
        case Pipe.INTEGER | Pipe.FP32:
            return Unit.INTEGER, WARP_LANES / rates.integer
        case Pipe.FP16:
            return Unit.FP16, WARP_LANES / max(rates.fp32, 128)
        case Pipe.FP64:
            return Unit.FP64, WARP_LANES / rates.fp64
        case Pipe.SPECIAL if "F64" in instruction.modifiers and rates.fp64 < rates.special:
            return Unit.FP64, WARP_LANES / rates.fp64
        case Pipe.SPECIAL if instruction.opcode != "FCHK":
            return Unit.SPECIAL, WARP_LANES / rates.special
        case Pipe.TENSOR if rates.tensor and (operations := work_of(instruction).operations):
            speed = 0.5 if "TF32" in instruction.modifiers else _TENSOR_SPEEDS.get(instruction.opcode[0], 1)
            if not is_warpgroup_mma(instruction) and instruction.opcode != "DMMA":
                speed *= rates.warp_mma
            sparsity = 2 if "SP" in instruction.modifiers else 1
            return Unit.TENSOR, operations * WARP_LANES / (rates.tensor * speed * sparsity)
    return None
