"""The measurements of some instructions, as a function, a region, a line and an instruction all have them."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import UNSET, Struct, UnsetType, convert

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis

Amounts = Mapping[str, int | None]


class Totals(Struct, kw_only=True):
    """Sums of what was measured. A key that is not required is there only if its metric was collected."""

    executed: int | None
    thread_executed: int | None
    samples: int | None
    thread_executed_true: int | UnsetType = UNSET
    divergent: int | UnsetType = UNSET
    taken: int | UnsetType = UNSET
    not_taken: int | UnsetType = UNSET
    global_sectors: int | UnsetType = UNSET
    global_sectors_ideal: int | UnsetType = UNSET
    local_sectors: int | UnsetType = UNSET
    shared_wavefronts: int | UnsetType = UNSET
    shared_wavefronts_ideal: int | UnsetType = UNSET
    stalls: Mapping[str, int] | None
    blamed_samples: int | None
    blamed_stalls: Mapping[str, int] | None


class Metrics(Struct):
    """Shares, ratios and work, derived from the totals and the code."""

    sample_share: float | None
    blamed_share: float | None
    issue_share: float | None
    mix: Mapping[str, int]
    mix_is_counted: bool
    lanes: float | None
    coalescing: float | None
    bank_conflicts: float | None
    bytes: Amounts | None
    bytes_read: Amounts | None
    bytes_written: Amounts | None
    operations: Amounts | None
    flops: int | None
    tensor_flops: int | None
    flops_per_byte: float | None


def totals(analysis: FunctionAnalysis, offsets: Collection[Offset] | None = None) -> Totals:
    keys: dict[str, Any] = analysis.totals(offsets).as_json()
    return Totals(**keys)


def metrics(analysis: FunctionAnalysis, offsets: Collection[Offset] | None = None) -> Metrics:
    return convert(analysis.measure(offsets), Metrics, from_attributes=True)


def file_and_line(frame: Frame | None) -> tuple[str | None, int | None]:
    return frame[:2] if frame else (None, None)
