"""The blocks that `--timing-blocks` names."""

import math
import re

from msgspec import Struct

_LAST_BLOCK = 2**32 - 1
_ITEM = re.compile(r"(\d+)(?:-(\d*)(?::(\d+))?)?", re.ASCII)


class BlockChoice(Struct, frozen=True):
    ranges: tuple[range, ...]

    def __contains__(self, block: int) -> bool:
        return any(block in chosen for chosen in self.ranges)

    def cover(self) -> range:
        """Return the sparsest even progression that holds every chosen block, which is what a marker can test."""
        first = min(chosen[0] for chosen in self.ranges)
        last = max(chosen[-1] for chosen in self.ranges)
        step = math.gcd(*(block - first for chosen in self.ranges for block in chosen[:2]))
        return range(first, last + 1, step or 1)


def parse_blocks(text: str) -> BlockChoice:
    """Read `all`, or a list such as `0,8-15,100-:50`; raise ValueError for anything else."""
    if text == "all":
        return BlockChoice((range(_LAST_BLOCK + 1),))
    return BlockChoice(tuple(_parse_item(item.strip()) for item in text.split(",")))


def _parse_item(item: str) -> range:
    if not (match := _ITEM.fullmatch(item)):
        raise ValueError(f"{item!r} is not a block (7), a range (0-15, or 8- to the end) or a stepped one (0-999:10)")
    first, step = int(match[1]), int(match[3] or 1)
    last = first if match[2] is None else min(int(match[2] or _LAST_BLOCK), _LAST_BLOCK)
    if step == 0 or not first <= last <= _LAST_BLOCK:
        raise ValueError(f"{item!r} selects no block")
    return range(first, last + 1, step)
