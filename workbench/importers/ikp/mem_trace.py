"""IKP's address traces: mem_trace_KERNEL_N.jsonl, with a request on each line."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.importers.documents import expecting, read_bytes, read_text
from ikp_wb.workbench.model.accesses import ACCESS, Site, Span, Trace
from ikp_wb.workbench.model.locality import LINE_BYTES, Memory

_FIRST_LINE = re.compile(r'\s*\{(?=[^\n]*"addrs"\s*:)(?=[^\n]*"active_mask"\s*:)')
_LEAST_CAP = 1000
_HEAD_BYTES = 8192
_CHUNK = 1 << 14
_SHARED_WINDOW = 1 << 32  # No global address is this low.
_MEMORIES: dict[str, Memory] = {"global": "global", "shared": "shared", "local": "local"}

_Word = Annotated[int, Meta(ge=0, lt=1 << 32)]


class _Request(Struct):
    pc_offset: _Word
    cta: _Word
    warp: Annotated[int, Meta(ge=0, lt=1 << 16)]
    active_mask: _Word
    access_size: Annotated[int, Meta(ge=1, le=32)]
    is_load: int
    space: str
    addrs: Annotated[list[int], Meta(min_length=32, max_length=32)]

    @property
    def used(self) -> list[int]:
        """IKP leaves whatever was in its buffer in the idle lanes."""
        return [address % (1 << 63) if self.active_mask >> lane & 1 else 0 for lane, address in enumerate(self.addrs)]


def is_mem_trace(path: Path) -> bool:
    return path.is_file() and bool(_FIRST_LINE.match(decode_text(read_bytes(path, _HEAD_BYTES))))


def read_mem_trace(path: Path, filtered: str | None) -> Trace:
    """`filtered` says what the run was told to leave out."""
    import numpy as np

    sites: dict[Site, int] = {}
    extents: dict[Site, tuple[int, int]] = {}
    chunks: list[Any] = []
    total = generic = 0
    requests = _requests(path)
    while batch := list(islice(requests, _CHUNK)):
        total += len(batch)
        generic += sum(request.space not in _MEMORIES for request in batch)
        rows = []
        for request in (each for each in batch if each.space in _MEMORIES and each.active_mask):
            addresses = request.used
            site = _site(request, max(addresses))
            if site.memory == "global":
                low, high = min(filter(None, addresses)), max(addresses)
                before = extents.get(site, (low, high))
                extents[site] = min(low, before[0]), max(high, before[1])
            number = sites.setdefault(site, len(sites))
            rows.append((number, request.cta, 0, request.warp, request.active_mask, 0, 0, 0, addresses))
        chunks.append(np.array(rows, ACCESS))
    caveats = [filtered] if filtered else []
    # IKP writes down neither its cap, which is 65,536 by default, nor whether it reached it.
    if total >= _LEAST_CAP and (total.bit_count() == 1 or total % _LEAST_CAP == 0):
        caveats.append(
            f"it ends at {total:,} requests, as if at IKP_NVBIT_TRACE_CAP: it may be only the launch's start"
        )
    if generic:
        caveats.append(f"{generic:,} generic requests are left out: IKP does not say which memory they went to")
    return Trace(
        "IKP NVBit", list(sites), lambda: chunks, _spans(list(extents.values())), None, "; ".join(caveats) or None
    )


def _requests(path: Path) -> Iterator[_Request]:
    decoder = json.Decoder(_Request)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            with expecting(path, f"IKP address trace (line {number:,})"):
                request = decoder.decode(line)
            yield request


def _site(request: _Request, highest: int) -> Site:
    """IKP gives both addresses of a `cp.async` as global."""
    memory = "shared" if request.space == "global" and highest < _SHARED_WINDOW else _MEMORIES[request.space]
    return Site(Offset(request.pc_offset), memory, "load" if request.is_load else "store", request.access_size)


def _spans(extents: Sequence[tuple[int, int]]) -> list[Span]:
    """The file names no buffer. Instructions whose addresses overlap are taken to share one."""
    merged: list[list[int]] = []
    for low, high in sorted(extents):
        start, end = low // LINE_BYTES * LINE_BYTES, (high // LINE_BYTES + 1) * LINE_BYTES
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [Span(f"the memory at {start:#x}", start, end) for start, end in merged]
