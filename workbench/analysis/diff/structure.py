"""Which loop of the old build is which of the new, and then which block, by content, nesting and source line."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt
from posixpath import basename

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.diff.align import Pair, best_matches, gaps, in_order, overlap, unique_matches
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES

_LEAST_LOOP_SCORE = 0.35
_LEAST_MOVED_LOOP_SCORE = 0.8
_LEAST_MIX = 0.5
_SAME_JOB = 1.0
_LEAST_BLOCK_SCORE = 0.25
_MOST_LOOSE_LOOPS = 64


@dataclass(frozen=True, slots=True)
class Structure:
    loops: Mapping[Loop, Loop]  # The new loop of each old one that has one.
    blocks: Mapping[int, int]  # The same, by the blocks' numbers.


def match_structure(
    old: FunctionAnalysis, new: FunctionAnalysis, old_shapes: Sequence[str], new_shapes: Sequence[str]
) -> Structure:
    old_side, new_side = _Side(old, old_shapes), _Side(new, new_shapes)
    if _graph(old) == _graph(new) and not _blocks_traded_places(old_side, new_side):
        numbers = range(len(old.code.cfg.blocks))
        return Structure(dict(zip(old.code.loops, new.code.loops, strict=True)), {n: n for n in numbers})
    lines = _LineMatch(old, new)
    loops = _match_loops(old_side, new_side, lines)
    return Structure(loops, _match_blocks(old_side, new_side, loops, lines))


class _Side:
    def __init__(self, analysis: FunctionAnalysis, shapes: Sequence[str]) -> None:
        code = analysis.code
        self.analysis = analysis
        self.blocks = code.cfg.blocks
        firsts = [code.index_of[block.start] for block in self.blocks]
        self.contents = [
            hash(tuple(sorted(shapes[first : first + len(block.instructions)])))
            for first, block in zip(firsts, self.blocks, strict=True)
        ]
        self.children: dict[Loop | None, list[Loop]] = {}
        for loop in sorted(code.loops, key=lambda loop: loop.header):
            self.children.setdefault(loop.parent, []).append(loop)
        self._spills = frozenset(code.info.spill_offsets)
        self.block_bag = cache(lambda number: self._bag([self.blocks[number]]))
        self.loop_bag = cache(lambda loop: self._bag(code.cfg.by_start[start] for start in loop.blocks))
        self.share_of = cache(self._share_of)
        self.line_at = cache(self._line_at)

    def _bag(self, blocks: Iterable[Block]) -> Counter[str]:
        """Spills come and go with the register budget, and say nothing of which code this is."""
        return Counter([i.opcode for block in blocks for i in block.instructions if i.offset not in self._spills])

    def _share_of(self, loop: Loop) -> float:
        """Return the loop's part of the function's issues, or else of its samples; 0 with no profile."""
        metric, measured = EXECUTED if self.analysis.is_counted else SAMPLES, self.analysis.measured
        whole = self.analysis.totals().get(metric)
        return (measured.total(metric, self.analysis.code.offsets_in(loop)) or 0) / whole if whole else 0

    def _line_at(self, offset: Offset) -> tuple[str, int] | None:
        return (basename(frame.file), frame.line) if (frame := self.analysis.user_line(offset)) else None


class _LineMatch:
    """Lines move. One that is as far from the function's first or last line as it was is the same line."""

    def __init__(self, old: FunctionAnalysis, new: FunctionAnalysis) -> None:
        old_spans, new_spans = _line_spans(old), _line_spans(new)
        self._shifts = {
            file: {first - old_spans[file][0], last - old_spans[file][1]} if file in old_spans else set()
            for file, (first, last) in new_spans.items()
        }
        if len(old_spans) == len(new_spans) == 1:  # The file may have been copied under another name.
            (old_span,), ((file, span),) = old_spans.values(), new_spans.items()
            self._shifts[file] = {span[0] - old_span[0], span[1] - old_span[1]}

    def same(self, old: tuple[str, int] | None, new: tuple[str, int] | None) -> bool:
        return old is not None and new is not None and new[1] - old[1] in self._shifts.get(new[0], ())


def _line_spans(analysis: FunctionAnalysis) -> dict[str, tuple[int, int]]:
    spans: dict[str, tuple[int, int]] = {}
    for file, line in analysis.by_line:
        spans[basename(file)] = spans.get(basename(file), (line,))[0], line
    return spans


def _graph(analysis: FunctionAnalysis) -> list[list[int]]:
    cfg = analysis.code.cfg
    entries = [cfg.by_start[routine.start].number for routine in analysis.code.routines]
    return [entries, *([cfg.by_start[start].number for start in block.successors] for block in cfg.blocks)]


def _blocks_traded_places(old: _Side, new: _Side) -> bool:
    """Two graphs can have one form while their loops, or the arms of a branch, come in another order."""
    return any(left != right for left, right in unique_matches(old.contents, new.contents))


def _match_loops(old: _Side, new: _Side, lines: _LineMatch) -> dict[Loop, Loop]:
    def place(side: _Side, loop: Loop) -> tuple[str, int] | None:
        return (basename(frame.file), frame.line) if (frame := side.analysis.loop_line(loop)) else None

    old_places = {loop: place(old, loop) for loop in old.analysis.code.loops}
    new_places = {loop: place(new, loop) for loop in new.analysis.code.loops}

    def likeness(left: Loop, right: Loop) -> float:
        same_line = lines.same(old_places[left], new_places[right])
        return (
            overlap(old.loop_bag(left), new.loop_bag(right))
            + 0.5 * same_line
            + _does_the_same_job(old, new, left, right)
        )

    pairs: dict[Loop, Loop] = {}
    parents: list[tuple[Loop | None, Loop | None]] = [(None, None)]
    for old_parent, new_parent in parents:
        siblings = old.children.get(old_parent, []), new.children.get(new_parent, [])
        found = best_matches(*siblings, lambda left, right: likeness(left, right) - _LEAST_LOOP_SCORE)
        pairs.update(found)
        parents += found
    # What is left may have moved, or gained or lost a loop around it.
    taken = set(pairs.values())
    old_left = [loop for loop in old_places if loop not in pairs][:_MOST_LOOSE_LOOPS]
    new_left = [loop for loop in new_places if loop not in taken][:_MOST_LOOSE_LOOPS]
    scored = [(likeness(left, right), left, right) for left in old_left for right in new_left]
    for score, left, right in sorted(scored, key=lambda candidate: -candidate[0]):
        if score >= _LEAST_MOVED_LOOP_SCORE and left not in pairs and right not in taken:
            pairs[left] = right
            taken.add(right)
    return pairs


def _does_the_same_job(old: _Side, new: _Side, left: Loop, right: Loop) -> float:
    """Return a bonus for two loops of a like mix that take a like share of their profiles.

    When a loop is unrolled or vectorised, its old code lives on as the loop for the remainder, which may never run.
    The work has gone to the loop that looks less like it.
    """
    shares = old.share_of(left), new.share_of(right)
    if (
        not all(shares)
        or overlap(_as_percentages(old.loop_bag(left)), _as_percentages(new.loop_bag(right))) < _LEAST_MIX
    ):
        return 0
    return _SAME_JOB * sqrt(min(shares) / max(shares))


def _as_percentages(bag: Counter[str]) -> dict[str, int]:
    return {opcode: round(100 * count / bag.total()) for opcode, count in bag.items()}


def _match_blocks(old: _Side, new: _Side, loops: Mapping[Loop, Loop], lines: _LineMatch) -> dict[int, int]:
    old_code, new_code = old.analysis.code, new.analysis.code

    def score(left: int, right: int) -> float:
        before, after = old.blocks[left], new.blocks[right]
        around = old_code.loops.innermost(before.start)
        same_loop = (around and loops.get(around, around)) is new_code.loops.innermost(after.start)
        alike = 1.2 if old.contents[left] == new.contents[right] else overlap(old.block_bag(left), new.block_bag(right))
        same_line = lines.same(old.line_at(before.last.offset), new.line_at(after.last.offset))
        # A large block that matches is worth more than several small ones.
        size = sqrt(min(len(before.instructions), len(after.instructions)))
        return (alike + 0.25 * same_line - 0.5 * (not same_loop) - _LEAST_BLOCK_SCORE) * size

    identical = unique_matches(old.contents, new.contents)
    headers = [
        (old_code.cfg.by_start[left.header].number, new_code.cfg.by_start[right.header].number)
        for left, right in loops.items()
    ]
    anchors = in_order(sorted(_one_to_one([*identical, *headers])))
    between = [pair for gap in gaps(anchors, len(old.blocks), len(new.blocks)) for pair in best_matches(*gap, score)]
    moved = [pair for pair in identical if len(old.blocks[pair[0]].instructions) > 2]
    return dict(_one_to_one([*anchors, *moved, *headers, *between, *identical]))


def _one_to_one(pairs: Iterable[Pair]) -> list[Pair]:
    """Keep each pair whose members no earlier one has taken."""
    kept: dict[int, int] = {}
    taken: set[int] = set()
    for left, right in pairs:
        if left not in kept and right not in taken:
            kept[left] = right
            taken.add(right)
    return list(kept.items())
