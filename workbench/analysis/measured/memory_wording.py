"""Traced access patterns and their fixes, in the words that findings and views share."""

from ikp_wb.workbench.analysis.measured.memory import TracedMemory
from ikp_wb.workbench.model.locality import BankFix, SharedArray, Stream
from ikp_wb.workbench.support.figures import format_share, format_size

_USUAL = 0.9  # Of a stream's requests. Below it, the pattern is given with its share.
_SCATTERED = 0.5  # Lines for each lane.


def describe_pattern(stream: Stream) -> str:
    """Return how a request's lanes lie: "lanes are 4,096 B apart", "random within 64 MiB"."""
    pattern = stream.pattern
    if pattern.kind == "one-lane":
        words = "one lane at a time"
    elif pattern.kind == "irregular":
        words = _irregular(stream)
    elif stream.memory == "local" and pattern.kind == "strided" and not pattern.stride:
        words = "each lane at the same place in its own stack"
    elif pattern.kind == "strided":
        words = _apart(pattern.stride, stream.width)
    else:
        between = f"{abs(pattern.jump):,} B apart" if pattern.jump else "at the same addresses"
        words = f"{_apart(pattern.stride, stream.width)} in runs of {pattern.run}, and the runs are {between}"
    return words if pattern.share >= _USUAL else f"{words} ({format_share(pattern.share)} of its requests)"


def describe_fix(memory: TracedMemory, array: SharedArray, fix: BankFix) -> str:
    """Return a change of layout, and what it gave when it was tried on the trace."""
    if fix.kind == "pad":
        change = f"pad each row from {fix.row_bytes:,} to {fix.row_bytes + fix.bytes:,} bytes"
    else:
        columns = f"columns of {fix.bytes} bytes in rows of {fix.row_bytes:,}"
        change = f"use column ^ (row % {128 // fix.bytes}), for {columns}"
    streams = [memory.locality.streams[number] for number in array.streams]
    taken, ideal = sum(each.transfers for each in streams), sum(each.ideal_transfers for each in streams)
    tried = "all" if array.checked_share > 0.995 else format_share(array.checked_share)
    result = "no conflict" if fix.wavefronts == ideal else f"{fix.wavefronts / ideal:.1f}x the ideal wavefronts"
    return f"{change} (tried on {tried} of the array's traced accesses: {result}, from {taken / ideal:.3g}x)"


def _apart(stride: int, width: int) -> str:
    if not stride:
        return "lanes share one address"
    order = ", in reverse" if stride < 0 else ""
    return f"lanes are adjacent{order}" if abs(stride) == width else f"lanes are {abs(stride):,} B apart{order}"


def _irregular(stream: Stream) -> str:
    extent = format_size(stream.high - stream.low)
    if stream.transfers == stream.ideal_transfers:
        return "lanes are in no simple order, at no cost"
    # The trace does not tell a random order from an intricate one.
    if stream.memory == "global" and stream.line_uses >= _SCATTERED * stream.lanes:
        return f"random within {extent}"
    return f"irregular within {extent}"
