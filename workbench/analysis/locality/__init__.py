"""From an address trace to its figures, in one pass and in bounded memory. See docs/internals/locality.md.

This package needs numpy, so only what has a trace to analyse imports it.
"""

import ctypes
from collections import deque
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.locality.bank_fixes import shared_arrays
from ikp_wb.workbench.analysis.locality.caches import predict_caches
from ikp_wb.workbench.analysis.locality.footprints import Footprints
from ikp_wb.workbench.analysis.locality.patterns import Shapes, shapes_of
from ikp_wb.workbench.analysis.locality.requests import Requests, Splitter, Uses, line_uses
from ikp_wb.workbench.analysis.locality.reuse import Histograms, distances_within
from ikp_wb.workbench.analysis.locality.samples import KEPT_USES, Samples
from ikp_wb.workbench.analysis.locality.streams import Tallies
from ikp_wb.workbench.model.accesses import Trace
from ikp_wb.workbench.model.locality import Buffer, Locality, Scope, Stream

_THREADS = 3


def analyze_trace(trace: Trace, groups: Iterable[Collection[Offset]] = (), kept_uses: int = KEPT_USES) -> Locality:
    """`groups` are the sets of instructions, such as loops and regions, that get a footprint of their own."""
    splitter, tallies, samples = Splitter(trace), Tallies(), Samples(kept_uses)
    _read(trace, splitter, tallies, samples)

    keys = splitter.keys
    histograms = Histograms([tallies[number].line_uses for number in range(len(keys))])
    lines, blocks = samples.by_line.uses(), samples.by_block.uses()
    # glibc keeps what each thread has freed for that thread, and those that read the trace have ended.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    line_rate, block_line_rate = samples.by_line.rate, samples.by_block.line_rate
    for scope, owner in (Scope.WARP, blocks.warp_ids), (Scope.BLOCK, blocks.block):
        histograms.add_blocks(scope, blocks.stream, distances_within(blocks.line, owner), block_line_rate)
    histograms.add_lines(Scope.GRID, lines.stream, distances_within(lines.line), line_rate)
    caches = None
    if trace.caches:
        on_sm = distances_within(lines.line, lines.sm)
        histograms.add_lines(Scope.SM, lines.stream, on_sm, line_rate)
        caches = None if trace.caveat else predict_caches(lines, on_sm, line_rate, keys, tallies, trace.caches)

    used = sorted({key.span for key in keys if key.span is not None})
    spans = [trace.spans[number] for number in used]
    streams = tuple(
        tallies[number].stream(key, None if key.span is None else used.index(key.span), histograms.of(number))
        for number, key in enumerate(keys)
    )
    footprints = Footprints(samples)
    return Locality(
        trace.tool,
        samples.blocks,
        trace.caveat,
        tuple(Buffer(span.name, span.end - span.start) for span in spans),
        streams,
        tuple(filter(None, map(footprints.of, _sets_of_streams(streams, groups)))),
        tuple(shared_arrays(streams, keys, tallies)),
        caches,
        samples.rates,
    )


def _read(trace: Trace, splitter: Splitter, tallies: Tallies, samples: Samples) -> None:
    """What depends on one chunk alone is worked out on several cores, and then added in the trace's order."""

    def described(requests: Requests) -> tuple[Requests, Shapes, Uses | None]:
        _ = requests.is_new_address, requests.memory == "global" and requests.is_new_sector  # They are cached.
        uses = line_uses(requests) if requests.memory == "global" else None
        return requests, shapes_of(requests.addresses, requests.active), uses

    def add(description: Future[tuple[Requests, Shapes, Uses | None]]) -> None:
        requests, shapes, uses = description.result()
        tallies.add(requests, shapes)
        if uses is not None:
            samples.add(uses)

    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_THREADS) as ahead, ThreadPoolExecutor(1) as in_order:
        for chunk in trace.chunks():
            samples.note_blocks(chunk["block"])
            for requests in splitter.split(chunk):
                pending.append(in_order.submit(add, ahead.submit(described, requests)))
            while len(pending) > 2 * _THREADS:
                pending.popleft().result()
        for each in pending:
            each.result()


def _sets_of_streams(streams: tuple[Stream, ...], groups: Iterable[Collection[Offset]]) -> list[tuple[int, ...]]:
    every = {number: stream for number, stream in enumerate(streams) if stream.memory == "global"}
    sets = [tuple(every), *((number,) for number in every)]
    for buffer in dict.fromkeys(stream.buffer for stream in every.values()):
        own = tuple(number for number, stream in every.items() if stream.buffer == buffer)
        sets += [own, tuple(number for number in own if every[number].operation == "load")]
    instructions = {stream.offset for stream in every.values()}
    for offsets in (*({offset} for offset in instructions), *map(frozenset, groups)):
        sets.append(tuple(number for number, stream in every.items() if stream.offset in offsets))
    return sorted(filter(None, set(sets)))
