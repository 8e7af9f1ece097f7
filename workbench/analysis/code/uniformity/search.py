"""The state of one search that follows a warp's fragments forward from their splits. See meetings.py."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion

# Which ways of which splits can lead to a node. A split has a pair of bits: one for "came by the first way" and one
# for "came by the second". A node that has both bits of a pair can be reached by two fragments of one warp.
# A jump table takes several pairs, which spell the way's number in binary, so that any two ways differ in some pair.
Tags: TypeAlias = int


class Scope(NamedTuple):
    """How far a search goes. Splits with the same scope share one search, so a chain of n of them costs n steps."""

    routine: int
    region: ConvergenceRegion | None  # The innermost around the splits. The search ends where lanes leave it,
    end: int | None  # or at the splits' post-dominator.
    in_step: bool  # The fragments have the same syncs ahead of them, so the next full one gathers them.
    drifting: bool  # Their paths have already crossed, and nothing held them there.


@dataclass(eq=False)
class Search:
    scope: Scope
    number: int  # Only to order the queue.
    tags: dict[int, Tags] = field(default_factory=dict)  # By node.
    written: dict[int, Places] = field(default_factory=dict)  # By node: what any fragment wrote on its way there.
    crossings: set[int] = field(default_factory=set)  # The nodes at which two ways first come together.
    exit_tags: dict[ConvergenceRegion, list[Tags]] = field(default_factory=dict)  # For each way out of an inner region.
    _split_of_pair: list[int | None] = field(default_factory=list)
    _first_bits: Tags = 0  # The lower bit of every pair.
    _landmarks: list[int] = field(default_factory=list)  # In order.

    def new_tags(self, ways: int, split: int | None) -> list[Tags]:
        """Return the tags for each way of a new split."""
        tags = [0] * ways
        for digit in range(max(ways - 1, 1).bit_length()):
            first_bit = 1 << 2 * len(self._split_of_pair)
            self._split_of_pair.append(split)
            self._first_bits |= first_bit
            for way in range(ways):
                tags[way] |= first_bit << (way >> digit & 1)
        return tags

    def full_pairs(self, tags: Tags) -> Tags:
        """Return the lower bit of each pair that has both. Any at all means that two fragments can be here."""
        return tags & (tags >> 1) & self._first_bits

    def without_full_pairs(self, tags: Tags) -> Tags:
        full = self.full_pairs(tags)
        return tags & ~(full | full << 1)

    def split_behind(self, tags: Tags) -> int | None:
        """Return the latest split whose fragments are both here; failing that, the latest of which one is."""
        highest_bit = (self.full_pairs(tags) or tags).bit_length() - 1
        return self._split_of_pair[highest_bit // 2]

    def add_landmark(self, node: int) -> None:
        """Note a node at which a way begins or the search ends. No stretch that holds one may be jumped over."""
        insort(self._landmarks, node)

    def has_landmark_in(self, nodes: range) -> bool:
        return bisect_left(self._landmarks, nodes.start) < bisect_left(self._landmarks, nodes.stop)
