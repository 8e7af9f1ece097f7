"""Two functions' code side by side, and the verdict on it.

The code is the same only if its instructions pair off so that each pair has one shape, lies in paired blocks, branches
to paired blocks, and finds each input in the same word of paired instructions. A bad guess at the pairs can therefore
report a change too many, and never one too few.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.workbench.analysis.diff.align import in_order, side_by_side
from ikp_wb.workbench.analysis.diff.data import jump_tables
from ikp_wb.workbench.analysis.diff.names import routine_name
from ikp_wb.workbench.analysis.diff.pairing import Listing, Pairs, pair_nodes
from ikp_wb.workbench.analysis.diff.shapes import find_shapes, without_register_numbers
from ikp_wb.workbench.analysis.diff.structure import match_structure
from ikp_wb.workbench.analysis.diff.wiring import WORDS, Input, Wiring, find_wiring
from ikp_wb.workbench.analysis.function import FunctionAnalysis

_BARRIER_REGISTER = re.compile(r"\bS?B\d+\b")
_LONG_FLOAT = re.compile(r"\b\d+\.\d{8,}(?:e[-+]\d+)?")  # nvdisasm prints 20 digits.
_PADDING = "NOP"  # It aligns a loop, or lets time pass.
_EFFECTS = Trait.STORE | Trait.ATOMIC | Trait.ASYNC | Trait.BARRIER | Trait.FENCE | Trait.CONVERGENCE | Trait.CROSS_LANE
_EFFECTS |= Trait.JUMP | Trait.CALL | Trait.RETURN | Trait.EXIT | Trait.TRAP | Trait.UNKNOWN


class Edit(StrEnum):
    SAME = "same"  # But perhaps for register numbers and addresses.
    RESCHEDULED = "rescheduled"  # In another order, or with other waits.
    REWIRED = "rewired"  # The same operation, on other inputs, to another target, or at another point.
    CHANGED = "changed"  # Another constant, modifier or kind of operand.
    REMOVED = "removed"
    ADDED = "added"

    @property
    def alters(self) -> bool:
        """Whether it can alter what the function computes."""
        return self not in (Edit.SAME, Edit.RESCHEDULED)


class Row(NamedTuple):
    edit: Edit
    old: int | None  # Indexes of instructions.
    new: int | None


@dataclass(frozen=True, slots=True)
class BlockRows:
    old: Block | None
    new: Block | None
    rows: Sequence[Row]


class CodeDiff:
    def __init__(self, old: FunctionAnalysis, new: FunctionAnalysis) -> None:
        old_shapes, new_shapes = find_shapes(old.code), find_shapes(new.code)
        self.old_shapes, self.new_shapes = old_shapes.texts, new_shapes.texts
        # The variables that both can read, and whose first values differ.
        self.changed_values = sorted(
            {value[0] for key, value in new_shapes.values.items() if old_shapes.values.get(key, value) != value}
        )
        structure = match_structure(old, new, self.old_shapes, self.new_shapes)
        self.loops, self._blocks = structure.loops, structure.blocks
        # With every register where it was, dataflow has nothing to add.
        untouched = self.old_shapes == self.new_shapes and _registers(old.code) == _registers(new.code)
        self._old, self._new = (
            Listing.of(side.code, shapes, Wiring([[]] * len(shapes)) if untouched else find_wiring(side))
            for side, shapes in ((old, self.old_shapes), (new, self.new_shapes))
        )
        count = len(self.old_shapes)
        self._pairs = (
            Pairs({i: i for i in range(count)}, {}) if untouched else pair_nodes(self._old, self._new, self._blocks)
        )
        self._paired_new = set(self._pairs.nodes.values())
        self.new_of = {left: right for left, right in self._pairs.nodes.items() if left < count}
        self._old_of = {right: left for left, right in self.new_of.items()}
        self._tables = [jump_tables(side.code.cubin, side.code.info.name) for side in (old, new)]
        self._edits = self._judge()

    @cached_property
    def blocks(self) -> list[BlockRows]:
        """Every block and instruction of both, in the new order. One that changed blocks is shown in its new block."""
        old, new = self._old, self._new
        old_of = {right: left for left, right in self._blocks.items()}
        order = side_by_side(range(len(old.spans)), range(len(new.spans)), old_of)
        blocks = []
        for left, right in order:
            news = range(0) if right is None else new.spans[right]
            olds = (
                [] if left is None else [i for i in old.spans[left] if i not in self.new_of or self.new_of[i] in news]
            )
            rows = [self._row(*pair) for pair in side_by_side(olds, news, self._old_of)]
            old_block = None if left is None else old.code.cfg.blocks[left]
            blocks.append(BlockRows(old_block, None if right is None else new.code.cfg.blocks[right], rows))
        return blocks

    @cached_property
    def tally(self) -> Counter[Edit]:
        return Counter(row.edit for block in self.blocks for row in block.rows)

    @cached_property
    def alters(self) -> bool:
        return any(edit.alters for edit in self.tally)

    def texts(self, row: Row) -> tuple[str | None, str | None]:
        """Return a row's instructions. Where they differ in a value that both name by its address, that is added."""
        before = None if row.old is None else self._old.code.instructions[row.old].text
        after = None if row.new is None else self._new.code.instructions[row.new].text
        if row.edit is Edit.CHANGED and without_register_numbers(str(before)) == without_register_numbers(str(after)):
            was, now = self._differing_words(row)
            return f"{before}  ({was})", f"{after}  ({now})"
        return before, f"{after}  ({self.difference(row)})" if row.edit is Edit.REWIRED else after

    def difference(self, row: Row) -> str:
        """Return in a few words how a changed or rewired instruction differs."""
        if row.edit is Edit.REWIRED and row.old is not None and row.new is not None:
            return self._how_rewired(row.old, row.new)
        words = self._differing_words(row) if row.edit is Edit.CHANGED else ()
        short = [_LONG_FLOAT.sub(lambda match: f"{float(match[0]):.7g}", word) for word in words]
        return " to ".join(short if len(set(short)) > 1 else words) if all(words) else ""

    def _differing_words(self, row: Row) -> tuple[str, str]:
        assert row.old is not None
        assert row.new is not None
        olds, news = (shape.replace(",", "").split() for shape in (self.old_shapes[row.old], self.new_shapes[row.new]))
        return " ".join(word for word in olds if word not in news), " ".join(word for word in news if word not in olds)

    def _how_rewired(self, left: int, right: int) -> str:
        instructions = self._new.code.instructions
        for before, after in zip(self._old.inputs[left], self._new.inputs[right], strict=False):
            if self._differs(before, after) and len(after) == 1 and 0 <= after[0] // WORDS < len(instructions):
                return f"an input now comes from {instructions[after[0] // WORDS].offset:#x}"
        if instructions[right].targets:
            return "another condition or target"
        return "other inputs" if left in self._misfed or self._is_rewired(left, right) else "runs at another point"

    def _row(self, left: int | None, right: int | None) -> Row:
        if left is not None and right is not None:
            return Row(self._edits.get(left, Edit.SAME), left, right)
        if _PADDING in (left is not None and self.old_shapes[left], right is not None and self.new_shapes[right]):
            return Row(Edit.RESCHEDULED, left, right)
        return Row(Edit.ADDED if left is None else Edit.REMOVED, left, right)

    def _judge(self) -> dict[int, Edit]:
        """Return the edit of each paired old instruction that is not the same."""
        old, new = self._old, self._new
        edits = dict.fromkeys(self._out_of_order(), Edit.RESCHEDULED)
        for left, right in self.new_of.items():
            before, after = old.code.instructions[left], new.code.instructions[right]
            if old.shapes[left] != new.shapes[right]:
                edits[left] = Edit.CHANGED
            elif (
                left in self._misfed
                or self._is_rewired(left, right)
                or (before.targets and self._is_retargeted(before, after))
            ):
                edits[left] = Edit.REWIRED
            elif self._blocks.get(old.block_of[left]) != new.block_of[right]:
                edits[left] = Edit.RESCHEDULED if self._may_move(before, after) else Edit.REWIRED
            elif before.control is not after.control and _timing(before) != _timing(after):
                edits[left] = Edit.RESCHEDULED
        for left in self._across_barriers():
            edits[left] = Edit.CHANGED if edits.get(left) is Edit.CHANGED else Edit.REWIRED
        # One branch more renumbers the barriers and splits a block, so these count only where nothing else differs.
        if self._all_paired and not any(edit.alters for edit in edits.values()):
            edits.update(dict.fromkeys((*self._on_other_barriers(), *self._on_other_paths()), Edit.REWIRED))
        return edits

    def _out_of_order(self) -> set[int]:
        pairs = sorted(self.new_of.items())
        return self.new_of.keys() - {left for left, _ in in_order(pairs)}

    @cached_property
    def _misfed(self) -> set[int]:
        """The instructions that stand for the merges that differ."""
        points = self.new_of | {~left: ~right for left, right in self._blocks.items()}
        found = set()
        for left, reader in self._pairs.readers.items():
            right = self._pairs.nodes[left]
            same_paths = tuple(map(points.get, self._old.merges[left].points)) == self._new.merges[right].points
            if self._is_rewired(left, right) if same_paths else self._all_paired:
                found.add(reader)
        return found

    def _is_rewired(self, left: int, right: int) -> bool:
        old_inputs, new_inputs = self._old.inputs[left], self._new.inputs[right]
        if len(old_inputs) != len(new_inputs):
            return True
        nodes = self._pairs.nodes
        for before, after in zip(old_inputs, new_inputs, strict=True):
            if len(before) == 1 == len(after):
                source, word = divmod(before[0], WORDS)
                if nodes.get(source, -2) * WORDS + word == after[0]:
                    continue
            if self._differs(before, after):
                return True
        return False

    def _differs(self, before: Input, after: Input) -> bool:
        """An input from what was added, removed or spilled anew is that change, and not one more."""
        nodes = self._pairs.nodes
        if not self._all_paired and (self._old.is_reloaded(before) or self._new.is_reloaded(after)):
            return False
        for values, paired in (before, nodes), (after, self._paired_new):
            if any(value >= 0 and value // WORDS not in paired for value in values):
                return self._all_paired
        moved = [value if value < 0 else nodes[value // WORDS] * WORDS + value % WORDS for value in before]
        if sorted(moved) != sorted(after):
            return True
        # Of two guarded writes the later wins, unless their guards are opposite.
        return any(
            after.index(first) > after.index(second) and not self._exclude_each_other(first // WORDS, second // WORDS)
            for first, second in combinations(moved, 2)
        )

    def _exclude_each_other(self, *nodes: int) -> bool:
        new = self._new
        if not all(0 <= node < len(new.shapes) for node in nodes):
            return False
        one, other = (new.code.instructions[node].guard for node in nodes)
        return (
            bool(one and other and one.negated != other.negated)
            and len({*(tuple(new.inputs[n][:1]) for n in nodes)}) == 1
        )

    def _is_retargeted(self, before: Instruction, after: Instruction) -> bool:
        old_cfg, new_cfg = self._old.code.cfg, self._new.code.cfg
        old_targets = self._tables[0].get(before.offset, before.targets)
        new_targets = self._tables[1].get(after.offset, after.targets)
        if len(old_targets) != len(new_targets):
            return True
        for old_target, new_target in zip(old_targets, new_targets, strict=True):
            expected = self._blocks.get(old_cfg.block_at(old_target).number)
            if expected != new_cfg.block_at(new_target).number and (expected is not None or self._all_paired):
                return True
        return False

    @cached_property
    def _all_paired(self) -> bool:
        sides = (self.old_shapes, self.new_of), (self.new_shapes, self._old_of)
        return all(
            index in paired or shape == _PADDING for shapes, paired in sides for index, shape in enumerate(shapes)
        )

    def _may_move(self, before: Instruction, after: Instruction) -> bool:
        """Work with no effect but its result is only scheduled elsewhere, as long as it stays in its loop."""
        around = self._old.code.loop_at(before.offset)
        same_loop = (around and self.loops.get(around, around)) is self._new.code.loop_at(after.offset)
        return same_loop and not describe(before.opcode).traits & _EFFECTS and not _is_ordered(before.opcode)

    def _across_barriers(self) -> Iterator[int]:
        """Yield the accesses that have crossed a barrier or a fence within their block."""
        old_last, new_last = _last_barriers(self._old, self.new_of), _last_barriers(self._new, self._old_of)
        for left, barrier in old_last.items():
            right = self.new_of[left]
            if right in new_last and (barrier if barrier is None else self.new_of[barrier]) != new_last[right]:
                yield left

    def _on_other_barriers(self) -> Iterator[int]:
        """Convergence barriers and scoreboards may be renamed too, but each only to one other."""
        renamed: dict[str, str] = {}
        taken: dict[str, str] = {}
        for left, right in self.new_of.items():
            before, after = self._old.code.instructions[left], self._new.code.instructions[right]
            if describe(before.opcode).traits & (Trait.CONVERGENCE | Trait.FENCE):
                names = (_BARRIER_REGISTER.findall(instruction.text) for instruction in (before, after))
                for old_name, new_name in zip(*names, strict=False):
                    if renamed.setdefault(old_name, new_name) != new_name:
                        yield left
                    if taken.setdefault(new_name, old_name) != old_name:
                        yield left

    def _on_other_paths(self) -> Iterator[int]:
        """Yield the ends of the blocks that run on into another block, or that now begin another routine."""
        old, new = self._old.code, self._new.code
        old_entries, new_entries = (
            {routine.start: routine_name(routine.name, code.info.name) for routine in code.routines[1:]}
            | {code.routines[0].start: ""}
            for code in (old, new)
        )
        for left, right in self._blocks.items():
            before, after = old.cfg.blocks[left], new.cfg.blocks[right]
            expected = [self._blocks.get(old.cfg.by_start[start].number) for start in before.successors]
            found = [new.cfg.by_start[start].number for start in after.successors]
            if expected != found or old_entries.get(before.start) != new_entries.get(after.start):
                yield self._old.spans[left][-1]


def _registers(code: Function) -> list[object]:
    return [(instruction.guard, instruction.operands, instruction.targets) for instruction in code.instructions]


def _timing(instruction: Instruction) -> tuple[int, bool]:
    """Which scoreboard an instruction waits on is a name, like a register's."""
    return instruction.control.stall, bool(instruction.control.wait_mask)


@cache
def _is_ordered(opcode: str) -> bool:
    """Whether other warps can tell on which side of a barrier the instruction is."""
    known = describe(opcode)
    return known.space in (Space.SHARED, Space.GENERIC) or (
        known.space is Space.GLOBAL and bool(known.traits & (Trait.STORE | Trait.ATOMIC))
    )


@cache
def _is_barrier(opcode: str) -> bool:
    return bool(describe(opcode).traits & (Trait.BARRIER | Trait.FENCE))


def _last_barriers(listing: Listing, paired: Mapping[int, int]) -> dict[int, int | None]:
    """Return, for each paired access that a barrier orders, the last paired barrier before it in its block."""
    found: dict[int, int | None] = {}
    for span in listing.spans:
        last = None
        for index in span:
            opcode = listing.code.instructions[index].opcode
            if _is_barrier(opcode) and index in paired:
                last = index
            elif _is_ordered(opcode) and index in paired:
                found[index] = last
    return found
