"""What a remedy would change in a launch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ikp_wb.disasm.sass.instruction import Offset

Parts = Mapping[Offset, float]  # From 0 to 1, for each instruction.


@dataclass(frozen=True, slots=True)
class Fix:
    issues: Parts = field(default_factory=dict)  # The issues that go, with their arithmetic and the waits for them.
    traffic: Parts = field(default_factory=dict)  # The passes through memory that go.
    waste: Parts = field(default_factory=dict)  # The passes beyond the ideal that go.
    waits: Parts = field(default_factory=dict)  # The waits that go, for instructions that stay.
    blocks: float = 1  # A factor on the number of blocks.
    overlap: float = 1  # A factor on the warps that wait at the same time.
    evens_out: bool = False  # Every SM gets the same work.
    ends_queue: bool = False  # What queues in global memory is all this fault's doing.
    is_rough: bool = False  # How much of this can be had depends on the algorithm.
    shortens_warps: bool = True  # False where the issues go by packing work into fewer warps, each as slow as before.

    def part_of_waits(self, offset: Offset) -> float:
        return max(self.issues.get(offset, 0) if self.shortens_warps else 0, self.waits.get(offset, 0))


def parts(offsets: Iterable[Offset], part: float = 1) -> dict[Offset, float]:
    return dict.fromkeys(offsets, part)
