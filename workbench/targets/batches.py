"""Disassembling many functions in few runs of nvdisasm, each of which takes 0.4 s to start."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import TypeVar

from ikp_wb.disasm.errors import DisasmError, OverrunError
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.parallel import core_count, in_batches, map_in_order

Batch = Sequence[Entry]  # Functions of one cubin.
Result = TypeVar("Result")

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


def map_batches(
    work: Callable[[Batch], Sequence[Result]], batches: Sequence[Batch], jobs: int | None
) -> Iterator[Sequence[Result]]:
    """Yield the results of each batch. `work` returns one for each function that it is given."""
    is_one_round = 1 < len(batches) <= core_count(jobs)
    if not is_one_round or len({batch[0].cubin for batch in batches}) > 1:
        yield from map_in_order(work, batches, jobs)
        return
    # All would wait for the slowest batch. Neighbours are often a template's instances, and alike in cost.
    hands = _dealt(chain.from_iterable(batches), len(batches))
    results = chain.from_iterable(map_in_order(work, hands, jobs))
    by_entry = dict(zip(chain.from_iterable(hands), results, strict=True))
    yield from ([by_entry[entry] for entry in batch] for batch in batches)


def _dealt(entries: Iterable[Entry], count: int) -> list[list[Entry]]:
    """Give each function, the largest first, to whoever has the least code so far."""
    hands: list[list[Entry]] = [[] for _ in range(count)]
    sizes = [0] * count
    for entry in sorted(entries, key=lambda entry: -entry.info.size):
        least = sizes.index(min(sizes))
        hands[least].append(entry)
        sizes[least] += entry.info.size
    return hands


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
