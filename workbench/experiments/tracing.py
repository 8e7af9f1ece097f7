"""`replay --trace-memory`: one more launch, under the tracer, whose addresses are analysed as they arrive."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import zstandard

from ikp_wb.workbench.analysis.code.occupancy import analyze_occupancy, l1_bytes
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.locality import analyze_trace
from ikp_wb.workbench.experiments.layout import Layout
from ikp_wb.workbench.experiments.replaying import Subject
from ikp_wb.workbench.experiments.session import layout_of
from ikp_wb.workbench.experiments.worker.client import Worker
from ikp_wb.workbench.model.accesses import CacheSizes, Span, Trace
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.record.tracing import TracePipe
from ikp_wb.workbench.recording.locality import locality_attachment, raw_attachment
from ikp_wb.workbench.recording.model import Attachment, Recording

_MOST_KEPT_BYTES = 1 << 30  # Of a raw trace, compressed.
_WITH_TWO_PART_L2 = (80, 90, 100, 103)  # The data-centre GPUs.
_SECONDS = 24 * 3600  # A trace takes as long as its analysis does, and Ctrl-C ends it.


@dataclass(frozen=True, slots=True)
class TraceRequest:
    blocks: int | None = None  # Only so many of the grid's first.
    keeps_raw: bool = False


def with_trace(
    recording: Recording, subject: Subject, request: TraceRequest, tracer: Mapping[str, str], folder: Path
) -> Recording:
    """Trace the subject, and add the figures to its replay's recording. `tracer` are the variables that load it."""
    process, *others = recording.processes
    (path := folder / "traced.cubin").write_bytes(subject.cubin)
    program = open_program(path)
    analysis = program.analyze(next(entry for entry in program.entries if entry.name == subject.kernel))
    l2_bytes = process.devices[0].l2_bytes if process.devices else None
    attachments = (*process.attachments, *_traced(subject, analysis, request, tracer, l2_bytes))
    return replace(recording, processes=(replace(process, attachments=attachments), *others))


def _traced(
    subject: Subject, analysis: FunctionAnalysis, request: TraceRequest, tracer: Mapping[str, str], l2_bytes: int | None
) -> Iterator[Attachment]:
    layout, code = layout_of(subject.capture), analysis.code
    launch = subject.code.launch if subject.code else subject.capture.manifest.launch
    caveat = None
    if request.blocks and request.blocks < prod(launch.grid):
        caveat = f"only the first {request.blocks:,} of {prod(launch.grid):,} blocks were traced"
    occupancy = analyze_occupancy(code, {}, [LaunchShape(launch.grid, launch.block, launch.shared_bytes, 1)])
    l1 = l1_bytes(code.cubin.sm, occupancy, code.info.shared_bytes + launch.shared_bytes)
    caches = CacheSizes(l1, l2_bytes, 2 if code.cubin.sm in _WITH_TWO_PART_L2 else 1) if l1 and l2_bytes else None
    raw = _Raw()
    with TracePipe(subject.kernel, request.blocks) as pipe, Worker({**tracer, **pipe.variables}) as worker:
        worker.call("start", layout.spans)
        worker.call("load", subject.capture, layout)
        if subject.code:
            worker.call("add", subject.number, subject.code)
        spans = _spans(layout, worker.call("buffer_addresses", subject.number))
        sites, chunks = pipe.read(lambda: worker.call("repeat", subject.number, 1, "cold", seconds=_SECONDS))
        arriving = map(raw.add, chunks) if request.keeps_raw else chunks
        trace = Trace("NVBit", sites, lambda: arriving, spans, caches, caveat)
        locality = analyze_trace(trace, analysis.named_groups)
    yield locality_attachment(locality, subject.kernel, code.cubin.digest)
    if request.keeps_raw:
        yield raw_attachment(sites, bytes(raw.packed), raw.is_whole, subject.kernel, code.cubin.digest)


class _Raw:
    """The start of a trace, or all of it, as zstd frames."""

    def __init__(self) -> None:
        self.packed = bytearray()
        self.is_whole = True

    def add(self, chunk: Any) -> Any:
        self.is_whole = len(self.packed) < _MOST_KEPT_BYTES
        if self.is_whole:
            self.packed += zstandard.compress(chunk.tobytes(), 1)
        return chunk


def _spans(layout: Layout, addresses: Sequence[int | None]) -> list[Span]:
    """Return the buffers where this process has them."""
    spans = (
        Span(buffer.name.removeprefix("the buffer of "), address, address + buffer.end - buffer.start)
        for buffer, address in zip(layout.buffers, addresses, strict=True)
        if address is not None
    )
    return sorted(spans, key=lambda span: span.start)
