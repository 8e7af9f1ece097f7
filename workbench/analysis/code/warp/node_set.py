"""A set of a graph's nodes, as the bits of one integer. Sets that hold one another then cost little to build."""

from collections.abc import Iterable, Iterator

from msgspec import Struct


class NodeSet(Struct, frozen=True):
    bits: int = 0

    @classmethod
    def of(cls, nodes: Iterable[int]) -> "NodeSet":
        return cls(sum(1 << node for node in set(nodes)))

    def __contains__(self, node: int) -> bool:
        return bool(self.bits >> node & 1)

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __iter__(self) -> Iterator[int]:
        return (node for run in self.runs() for node in run)

    def __or__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits | other.bits)

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits & other.bits)

    def __sub__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits & ~other.bits)

    def runs(self) -> Iterator[range]:
        """Yield each run of consecutive nodes, in order."""
        rest = self.bits
        while rest:
            first = rest & -rest
            carried = rest + first  # The carry clears the run, and sets the bit after it.
            yield range(first.bit_length() - 1, (carried & -carried).bit_length() - 1)
            rest &= carried
