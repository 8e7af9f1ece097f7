"""Which instruction of the old build is which of the new. These are only guesses: `edits` checks them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from ikp_wb.disasm.function import Function
from ikp_wb.workbench.analysis.diff.align import unique_matches
from ikp_wb.workbench.analysis.diff.wiring import WORDS, Input, Merge, Wiring


@dataclass(frozen=True, slots=True)
class Listing:
    """One build's instructions, by their index."""

    code: Function
    shapes: Sequence[str]
    inputs: Sequence[Sequence[Input]]  # Of the instructions, then of the merges.
    merges: Mapping[int, Merge]
    order: Sequence[int]
    spans: Sequence[range]  # Of each block.
    block_of: Sequence[int]
    spills: frozenset[int]

    @classmethod
    def of(cls, code: Function, shapes: Sequence[str], wiring: Wiring) -> "Listing":
        spans = [range(first := code.index_of[b.start], first + len(b.instructions)) for b in code.cfg.blocks]
        block_of = [block for block, span in enumerate(spans) for _ in span]
        spills = frozenset(code.index_of[offset] for offset in code.info.spill_offsets if offset in code.index_of)
        return cls(code, shapes, wiring.inputs, wiring.merges, wiring.order, spans, block_of, spills)

    def is_reloaded(self, values: Input) -> bool:
        return bool(values) and values[-1] // WORDS in self.spills


@dataclass(frozen=True, slots=True)
class Pairs:
    nodes: dict[int, int]  # The new counterpart of each old instruction or merge that has one.
    readers: dict[int, int]  # For each of those merges, an old instruction whose input it leads to.


def pair_nodes(old: Listing, new: Listing, blocks: Mapping[int, int]) -> Pairs:
    """Pair from the surest guesses to the least."""
    pairing = _Pairing(old, new, blocks)
    values = _value_hashes(old).__getitem__, _value_hashes(new).__getitem__
    shapes = old.shapes.__getitem__, new.shapes.__getitem__
    for keys in values, shapes:
        pairing.pair_unique(*keys)
    for keys in values, shapes:
        pairing.pair_from_the_end(*keys)
    for feature in _mnemonic, _opcode:
        pairing.pair_from_the_end(feature(old), feature(new))
    return Pairs(pairing.new_of, pairing.readers)


_Key = Callable[[int], Hashable]


def _mnemonic(listing: Listing) -> _Key:
    return lambda index: (listing.code.instructions[index].mnemonic, index in listing.spills)


def _opcode(listing: Listing) -> _Key:
    return lambda index: (listing.code.instructions[index].opcode, index in listing.spills)


def _value_hashes(listing: Listing) -> list[int]:
    """Hash each node with all that it is first computed from."""
    hashes = [*map(hash, listing.shapes), *[0] * len(listing.merges)]
    for node in listing.order:
        parts = [hashes[node]]
        for values in (listing.merges[node].first,) if node in listing.merges else listing.inputs[node]:
            if len(values) == 1 and (value := values[0]) >= 0:
                parts.append(hashes[value // WORDS] + value % WORDS)
            else:
                parts.append(sum([value if value < 0 else hashes[value // WORDS] + value % WORDS for value in values]))
        hashes[node] = hash(tuple(parts))
    return hashes


class _Pairing:
    def __init__(self, old: Listing, new: Listing, blocks: Mapping[int, int]) -> None:
        self._old, self._new = old, new
        self.new_of: dict[int, int] = {}
        self.readers: dict[int, int] = {}
        self._taken: set[int] = set()
        # The last blocks first, since pairs spread from a use to its definitions.
        self._open = [
            (list(old.spans[left]), list(new.spans[right])) for left, right in sorted(blocks.items(), reverse=True)
        ]

    def pair_unique(self, old_key: _Key, new_key: _Key) -> None:
        """Pair the instructions that are the only ones of their key in their blocks."""
        found = [
            (olds[left], news[right])
            for olds, news in self._still_open()
            for left, right in unique_matches(list(map(old_key, olds)), list(map(new_key, news)))
        ]
        self._pair(found)

    def pair_from_the_end(self, old_key: _Key, new_key: _Key) -> None:
        for olds, news in self._still_open():
            waiting: dict[Hashable, list[int]] = {}
            for right in news:
                waiting.setdefault(new_key(right), []).append(right)
            for left in reversed(olds):
                candidates = None if left in self.new_of else waiting.get(old_key(left))
                while candidates and left not in self.new_of:
                    if (right := candidates.pop()) not in self._taken:
                        self._pair([(left, right)])

    def _still_open(self) -> list[tuple[list[int], list[int]]]:
        unpaired = (
            ([left for left in olds if left not in self.new_of], [right for right in news if right not in self._taken])
            for olds, news in self._open
        )
        self._open = [(olds, news) for olds, news in unpaired if olds and news]
        return self._open

    def _pair(self, pending: list[tuple[int, int]]) -> None:
        """Make the pairs, then pair what makes their inputs, and so on back."""
        new_of, taken = self.new_of, self._taken
        new_of.update(pending)
        taken.update(right for _, right in pending)
        while pending:
            left, right = pending.pop()
            for old_values, new_values in zip(self._old.inputs[left], self._new.inputs[right], strict=False):
                if len(old_values) != len(new_values):
                    continue
                for old_value, new_value in zip(old_values, new_values, strict=True):
                    source, other = old_value // WORDS, new_value // WORDS
                    if source in new_of or other in taken or source < 0 or other < 0:
                        continue
                    if self._can_pair(source, other):
                        if source in self._old.merges:
                            self.readers[source] = self.readers.get(left, left)
                        new_of[source] = other
                        taken.add(other)
                        pending.append((source, other))

    def _can_pair(self, left: int, right: int) -> bool:
        old, new = self._old, self._new
        if left in old.merges or right in new.merges:
            return left in old.merges and right in new.merges
        return old.shapes[left] == new.shapes[right]
