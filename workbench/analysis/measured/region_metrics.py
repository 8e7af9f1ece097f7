"""What a set of instructions costs and does: the same figures for a region, a loop, a line or a whole function."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space
from ikp_wb.workbench.analysis.code.weights import lanes_run
from ikp_wb.workbench.analysis.code.work import NO_WORK, Arithmetic, pipe_of, work_of
from ikp_wb.workbench.analysis.measured.totals import Summer
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.measurements import Measurements

_Amounts = Mapping[str, int | None]
_FLOATING = (Arithmetic.FP16, Arithmetic.FP32, Arithmetic.FP64, Arithmetic.TENSOR)


class RegionMetrics(Struct, frozen=True):
    """None is not measured. Bytes and operations cover the counted launches together.

    In the three mappings, a key that is absent is 0, and a value of None is work whose amount cannot be known.
    """

    sample_share: float | None  # Of the function's samples, where warps waited.
    blamed_share: float | None  # The same, by what they waited for.
    issue_share: float | None  # Of the function's counted issues.
    stalls: Mapping[str, int] | None
    blamed_stalls: Mapping[str, int] | None
    mix: Mapping[str, int]  # By pipe, the largest first: issues if `mix_is_counted`, else instructions.
    mix_is_counted: bool
    lanes: float | None  # Active in the average issue, of 32.
    coalescing: float | None  # Global sectors over the ideal number; 1 is perfect.
    bank_conflicts: float | None  # Shared-memory wavefronts over the ideal number.
    bytes_read: _Amounts | None  # By memory space, as the instructions request them; caches serve some.
    bytes_written: _Amounts | None
    operations: _Amounts | None  # By Arithmetic.

    @property
    def bytes(self) -> _Amounts | None:
        """Bytes read and written, by memory space."""
        if self.bytes_read is None or self.bytes_written is None:
            return None
        return {
            space: _total((self.bytes_read.get(space, 0), self.bytes_written.get(space, 0)))
            for space in {**self.bytes_read, **self.bytes_written}
        }

    def bytes_in(self, space: Space) -> int | None:
        return None if self.bytes is None else self.bytes.get(space, 0)

    @property
    def flops(self) -> int | None:
        """Floating-point operations, those of the tensor cores included."""
        return None if self.operations is None else _total(self.operations.get(kind, 0) for kind in _FLOATING)

    @property
    def tensor_flops(self) -> int | None:
        return None if self.operations is None else self.operations.get(Arithmetic.TENSOR, 0)

    @property
    def flops_per_byte(self) -> float | None:
        """FLOPs for each byte requested of global memory; None beside generic accesses, which may be global."""
        moved, flops = self.bytes_in(Space.GLOBAL), self.flops
        return flops / moved if moved and flops is not None and self.bytes_in(Space.GENERIC) == 0 else None


def measure(
    code: Function, measured: Measurements, sum_up: Summer, offsets: Collection[Offset] | None
) -> RegionMetrics:
    """Return the figures of some instructions, or of the whole function."""
    instructions = code.instructions if offsets is None else [code.at(offset) for offset in offsets]
    totals, whole = sum_up(offsets), sum_up(None)
    is_counted = measured.has(metrics.EXECUTED)
    read, written, operations = _work_done(instructions, measured) if is_counted else (None, None, None)
    return RegionMetrics(
        sample_share=_share(totals.get(metrics.SAMPLES), whole.get(metrics.SAMPLES)),
        blamed_share=_share(totals.blamed_samples, whole.blamed_samples),
        issue_share=_share(totals.get(metrics.EXECUTED), whole.get(metrics.EXECUTED)),
        stalls=totals.stalls,
        blamed_stalls=totals.blamed_stalls,
        mix=_mix(instructions, measured.values.get(metrics.EXECUTED)),
        mix_is_counted=is_counted,
        lanes=totals.lanes,
        coalescing=totals.ratio(metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL),
        bank_conflicts=totals.ratio(metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL),
        bytes_read=read,
        bytes_written=written,
        operations=operations,
    )


def _work_done(instructions: Iterable[Instruction], measured: Measurements) -> tuple[_Amounts, _Amounts, _Amounts]:
    read: dict[str, int | None] = {}
    written: dict[str, int | None] = {}
    operations: dict[str, int | None] = {}
    for instruction in instructions:
        if (work := work_of(instruction)) is NO_WORK or (lanes := lanes_run(instruction, measured)) == 0:
            continue
        for amounts, key, each in (
            (read, work.reads, work.bytes),
            (written, work.writes, work.bytes),
            (operations, work.arithmetic, work.operations),
        ):
            if key is not None:
                amount = None if each is None or lanes is None else round(each * lanes)
                amounts[key.value] = _total((amounts.get(key, 0), amount))
    return read, written, operations


def _mix(instructions: Iterable[Instruction], executed: Mapping[Offset, int] | None) -> dict[str, int]:
    pipes: Counter[Pipe] = Counter()
    if executed is None:
        pipes.update(map(pipe_of, instructions))
    else:
        for instruction in instructions:
            pipes[pipe_of(instruction)] += executed.get(instruction.offset, 0)
    return {pipe.value: count for pipe, count in pipes.most_common() if count}


def _share(part: int | None, whole: int | None) -> float | None:
    return part / whole if whole and part is not None else None


def _total(amounts: Iterable[int | None]) -> int | None:
    total = 0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total
