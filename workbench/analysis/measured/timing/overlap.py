"""When each block is in each region, and how much of that time two regions share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, groupby

from msgspec import Struct

from ikp_wb.workbench.model.timeline.model import Timeline, WarpTrack

Interval = tuple[int, int]


class BlockActivity(Struct, frozen=True):
    """A block is in a region while any of its warps is."""

    block: int
    warps: tuple[WarpTrack, ...]
    intervals: Mapping[str, Sequence[Interval]]  # By region; ascending and apart.

    @property
    def lifetime(self) -> int:
        """Return the time from its first marker to its last."""
        found = self.intervals.values()
        return max(each[-1][1] for each in found) - min(each[0][0] for each in found)

    def time_in(self, region: str) -> int:
        return sum(end - start for start, end in self.intervals.get(region, ()))


class Overlap(Struct, frozen=True):
    """How much of `region` overlaps `other`, within a block, summed over the blocks."""

    region: str
    other: str
    shared_ns: int
    fraction: float | None  # Of the time in `region`; None if that is nil.
    nested: bool  # One lies inside the other in every warp, so their overlap says nothing about concurrency.


def block_activities(timeline: Timeline) -> list[BlockActivity]:
    blocks = []
    for block, group in groupby(timeline.warps, key=lambda track: track.block):
        warps = tuple(group)
        if intervals := _intervals(warps):
            blocks.append(BlockActivity(block, warps, intervals))
    return blocks


def _intervals(warps: Sequence[WarpTrack]) -> dict[str, list[Interval]]:
    # After a warp's log fills, nothing is known of it, so the block's record ends there.
    known_until = min((_last_moment(track) for track in warps if track.dropped), default=None)
    found: dict[str, list[Interval]] = defaultdict(list)
    for track in warps:
        for start, end, region, _ in track.spans:
            if known_until is None:
                found[region].append((start, end))
            elif start < known_until:
                found[region].append((start, min(end, known_until)))
    return {region: list(united(intervals)) for region, intervals in found.items()}


def _last_moment(track: WarpTrack) -> int:
    return max((span.end for span in track.spans), default=0)


def united(intervals: Iterable[Interval]) -> Iterator[Interval]:
    """Yield the same moments as ascending intervals that do not touch; `intervals` must not be empty."""
    ordered = sorted(intervals)
    first, last = ordered[0]
    for start, end in ordered:
        if start > last:
            yield first, last
            first = start
        if end > last:
            last = end
    yield first, last


def shared_time(left: Sequence[Interval], right: Sequence[Interval]) -> int:
    total = i = j = 0
    while i < len(left) and j < len(right):
        total += max(min(left[i][1], right[j][1]) - max(left[i][0], right[j][0]), 0)
        if left[i][1] < right[j][1]:
            i += 1
        else:
            j += 1
    return total


def find_overlaps(blocks: Sequence[BlockActivity], regions: Sequence[str]) -> tuple[Overlap, ...]:
    """Return the overlap of every ordered pair of regions."""
    shared: Counter[frozenset[str]] = Counter()
    for block in blocks:
        for (one, left), (two, right) in combinations(block.intervals.items(), 2):
            shared[frozenset((one, two))] += shared_time(left, right)
    totals = {region: sum(block.time_in(region) for block in blocks) for region in regions}
    overlaps = {}
    for one, two in combinations(regions, 2):
        both = shared[frozenset((one, two))]
        nested = any(
            0 < both == totals[inner] and _always_inside(blocks, inner, outer)
            for inner, outer in ((one, two), (two, one))
        )
        for region, other in ((one, two), (two, one)):
            fraction = both / totals[region] if totals[region] else None
            overlaps[region, other] = Overlap(region, other, both, fraction, nested)
    return tuple(overlaps[region, other] for region in regions for other in regions if region != other)


def _always_inside(blocks: Iterable[BlockActivity], inner: str, outer: str) -> bool:
    for track in (track for block in blocks for track in block.warps):
        outer_ends = -1
        for _, end, region, _ in track.spans:
            if region == outer:
                outer_ends = end
            elif region == inner and end > outer_ends:
                return False
    return True
