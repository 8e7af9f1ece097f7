"""Cut long runs of blocks into a few stretches, so that any function folds to one screen, loops or no loops."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset

_LONGEST_RUN = 16
_PARTS = 8

Item = tuple[Offset, ...]  # A block, or a whole loop inside the run.


def stretches(code: Function) -> Iterator[frozenset[Offset]]:
    """Yield nested sets of blocks, none of which cuts through a loop or a routine."""
    runs: dict[object, list[Item]] = defaultdict(list)
    for block in code.cfg.blocks:
        loop = code.loops.innermost(block.start)
        runs[loop or code.routine_of(block.start)].append((block.start,))
        if loop and loop.header == block.start:
            runs[loop.parent or code.routine_of(block.start)].append(loop.blocks)
    successors = {block.start: block.successors for block in code.cfg.blocks}
    for run in runs.values():
        yield from _split(run, successors)


def _split(run: Sequence[Item], successors: Mapping[Offset, Sequence[Offset]]) -> Iterator[frozenset[Offset]]:
    if len(run) <= _LONGEST_RUN:
        return
    crossings = _crossings(run, successors)
    step = max(len(run) // _PARTS + 1, _PARTS)
    cuts = [
        min(range(aim - step // 3, aim + step // 3), key=lambda cut: (crossings[cut], abs(cut - aim)))
        for aim in range(step, len(run) - step // 2, step)
    ]
    for first, after in pairwise([0, *cuts, len(run)]):
        yield frozenset(block for item in run[first:after] for block in item)
        yield from _split(run[first:after], successors)


def _crossings(run: Sequence[Item], successors: Mapping[Offset, Sequence[Offset]]) -> list[int]:
    """Return how many edges a cut before each item would sever."""
    place = {block: index for index, item in enumerate(run) for block in item}
    changes = [0] * (len(run) + 1)
    for block, index in place.items():
        for target in successors[block]:
            low, high = sorted((index, place.get(target, index)))
            changes[low + 1] += 1
            changes[high + 1] -= 1
    return list(accumulate(changes))
