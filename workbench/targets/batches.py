"""Disassembling many functions in few runs of nvdisasm, each of which takes 0.4 s to start."""

from collections.abc import Sequence
from itertools import groupby

from ikp_wb.disasm.errors import DisasmError, OverrunError
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.parallel import core_count, in_batches

Batch = Sequence[Entry]  # Functions of one cubin.

_MIN_BYTES = 8_000 * 16  # Fewer instructions are not worth another process.
_MAX_BYTES = 60_000 * 16  # More would hold up the output, and the memory.


def plan_batches(entries: Sequence[Entry], jobs: int | None) -> list[Batch]:
    """Cut the entries, in their order, into batches that keep every core busy."""
    share = sum(entry.info.size for entry in entries) // core_count(jobs) + 1
    limit = min(max(share, _MIN_BYTES), _MAX_BYTES)
    batches: list[Batch] = []
    for _, neighbours in groupby(entries, lambda entry: entry.cubin):
        batches += in_batches(list(neighbours), lambda entry: entry.info.size, limit)
    return batches


def disassemble(batch: Batch, tool: Nvdisasm) -> list[str | DisasmError]:
    """Return each function's listing, or why there is none. One bad function does not cost the others theirs."""
    result = _attempt(batch, tool)
    if not isinstance(result, DisasmError):
        return [*result]
    if isinstance(result, OverrunError):
        return [result] * len(batch)
    # If its first, middle and last functions each fail as the whole did, the fault is the cubin's or the tool's.
    probes = ([batch[index]] for index in sorted({0, len(batch) // 2, len(batch) - 1}))
    if len(batch) == 1 or all(str(_attempt(probe, tool)) == str(result) for probe in probes):
        return [result] * len(batch)
    return disassemble(batch[: len(batch) // 2], tool) + disassemble(batch[len(batch) // 2 :], tool)


def _attempt(batch: Batch, tool: Nvdisasm) -> list[str] | DisasmError:
    try:
        listings = tool.listings(batch[0].cubin(), [entry.name for entry in batch])
    except DisasmError as error:
        return error
    return [listings[entry.name] for entry in batch]
