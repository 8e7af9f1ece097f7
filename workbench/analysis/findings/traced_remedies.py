"""What an address trace adds to the findings of wasteful accesses: the pattern that was seen, and the exact fix."""

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.measured.memory_wording import describe_fix
from ikp_wb.workbench.model.finding import Remedy, RemedyKind
from ikp_wb.workbench.model.locality import SECTOR_BYTES, Memory, Stream

_LARGEST_RECORD = 64  # Bytes. Lanes further apart than this are taken to walk down a column.
_WIDEST_LOAD = 16


def traced_stream(analysis: Analyses, offset: Offset, memory: Memory) -> Stream | None:
    """Return the instruction's most wasteful stream to one memory, if the trace shows any waste."""
    use = analysis.memory.at([offset]) if analysis.memory else None
    streams = [s for s in use.streams if s.memory == memory and s.transfers > s.ideal_transfers] if use else []
    return max(streams, key=lambda stream: stream.transfers - stream.ideal_transfers, default=None)


def coalescing_remedy(analysis: Analyses, stream: Stream) -> Remedy | None:
    """Return None where the pattern suggests no fix of its own."""
    assert analysis.memory
    pattern, width, buffer = stream.pattern, stream.width, analysis.memory.name_of(stream.buffer)
    stride = abs(pattern.stride)
    if pattern.kind in ("strided", "runs") and stride > _LARGEST_RECORD:
        text = (
            f"The lanes walk down a column of {buffer}, whose rows are {stride:,} bytes long. Let threadIdx.x run "
            f"along a row, so that lanes are {width} bytes apart; or stage a tile through shared memory."
        )
    elif pattern.kind in ("strided", "runs") and stride > width:
        whole = min(stride & -stride, _WIDEST_LOAD)
        wider = f", or move each lane's whole record {whole} bytes at a time" if whole > width else ""
        text = (
            f"Each lane uses {width} of every {stride} bytes of {buffer}. Split it into an array for each field{wider}."
        )
    elif pattern.kind == "runs" and pattern.run * max(stride, 1) < SECTOR_BYTES and stride:
        lanes = SECTOR_BYTES // width
        text = (
            f"Only {pattern.run} lanes lie side by side in {buffer}. Give each row {lanes} lanes or more (blockDim.x)."
        )
    elif pattern.kind == "irregular":
        text = f"The lanes follow no stride in {buffer}. Sort or bucket the indices, or let a warp share one item."
    else:
        return None
    return Remedy(RemedyKind.COALESCE, stride, text=text)


def layout_remedies(analysis: Analyses, stream: Stream) -> list[Remedy]:
    assert analysis.memory
    array = analysis.memory.array_of(stream)
    if array is None or not array.fixes:
        text = "No padding or XOR swizzle of the array ends it, on the trace. Change which lane takes which element."
        return [Remedy(RemedyKind.REGROUP_LANES, text=text)]
    remedies = []
    for start, fix in zip(("Put the lanes in different banks:", "Or"), array.fixes, strict=False):
        kind, value = (
            (RemedyKind.PAD, fix.row_bytes + fix.bytes) if fix.kind == "pad" else (RemedyKind.SWIZZLE, fix.bytes)
        )
        remedies.append(Remedy(kind, value, text=f"{start} {describe_fix(analysis.memory, array, fix)}."))
    return remedies
