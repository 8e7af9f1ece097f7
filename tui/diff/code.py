"""Two builds' instructions side by side, block by block, with what is the same folded away."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.tui.look.ink import Ink, Line, clip, fit, text_of, under
from ikp_wb.tui.look.syntax import sass_line, source_line
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.analysis.diff import Comparison, Edit, Place
from ikp_wb.workbench.analysis.diff.edits import BlockRows, Row
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.support.figures import format_share, plural

_CONTEXT = 3  # Rows that stay in sight around a difference.
_SIDEWAYS = 8
_MARKS = {
    Edit.SAME: (" ", Ink.TEXT),
    Edit.RESCHEDULED: ("~", Ink.DIM),
    Edit.REWIRED: ("*", Ink.WARN),
    Edit.CHANGED: ("!", Ink.WARN),
    Edit.REMOVED: ("-", Ink.BAD),
    Edit.ADDED: ("+", Ink.GOOD),
}


@dataclass(frozen=True, slots=True)
class _Fold:
    rows: range  # Of the unfolded rows.
    instructions: int


_Item = BlockRows | Row


class SideBySide(RowView):
    SHIFTS_WHOLE_ROWS = False

    def __init__(self) -> None:
        super().__init__()
        self.border_title = "Code"
        self._comparison: Comparison | None = None
        self._message = ""
        self._items: list[_Item] = []
        self._opened: set[int] = set()
        self._folding = True
        self._rows: list[int | _Fold] = []

    @staticmethod
    def prepare(comparison: Comparison) -> None:
        """Work out, off the UI's thread, all that painting asks for."""
        for side in comparison.old, comparison.new:
            _ = comparison.code.blocks, side.spills, side.blame, side.regions.loops

    def say(self, message: str) -> None:
        self._comparison, self._message, self._items, self._rows = None, message, [], []
        self.show(None)

    def compare(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._items = []
        for block in comparison.code.blocks:
            self._items += [block, *block.rows]
        self._opened = set()
        self._refold(0)

    def go_to(self, place: Place) -> None:
        """Show a place; of the whole function, its first difference."""
        if self._comparison is None:
            return
        old = self._comparison.old.code.index_of.get(place.old_offset) if place.old_offset is not None else None
        new = self._comparison.new.code.index_of.get(place.new_offset) if place.new_offset is not None else None

        def is_there(item: _Item) -> bool:
            if old is None and new is None:
                return self._is_difference(item)
            return isinstance(item, Row) and (item.old == old if new is None else item.new == new)

        target = next((number for number, item in enumerate(self._items) if is_there(item)), 0)
        self.shift = 0
        self._opened = set(range(target - 1, target + _CONTEXT + 1))
        self._refold(target)

    def next_difference(self, direction: int) -> None:
        """Move to the start of the next run of differences, round the end."""
        differs = [isinstance(row, int) and self._is_difference(self._items[row]) for row in self._rows]
        starts = [row for row, found in enumerate(differs) if found and not (row and differs[row - 1])]
        if starts:
            self.move(min(starts, key=lambda row: ((row - (self.row or 0)) * direction - 1) % len(differs)))

    def toggle_folding(self) -> None:
        self._folding = not self._folding
        self._opened = set()
        self._refold(self._item_at_cursor())

    def entered(self, row: int) -> None:
        if isinstance(fold := self._rows[row], _Fold):
            self._opened.update(fold.rows)
            self._refold(fold.rows.start)

    def moved(self, row: int) -> None:
        self.repaint()

    def action_sideways(self, direction: int) -> None:
        top = self.scroll_offset.y
        in_sight = (self._items[row] for row in self._rows[top : top + self.page_rows] if isinstance(row, int))
        texts = (self._comparison.code.texts(row) for row in in_sight if self._comparison and isinstance(row, Row))
        longest = max((len(text or "") for pair in texts for text in pair), default=0)
        self.shift = max(min(self.shift + _SIDEWAYS * direction, longest - 2 * _SIDEWAYS), 0)
        self.repaint()

    def _is_difference(self, item: _Item) -> bool:
        """Scheduling counts only where there is nothing else."""
        if self._comparison is None or not isinstance(item, Row):
            return False
        return item.edit.alters if self._comparison.code.alters else item.edit is not Edit.SAME

    def _item_at_cursor(self) -> int:
        row = self._rows[self.row] if self._rows and self.row is not None else 0
        return row if isinstance(row, int) else row.rows.start

    def _refold(self, cursor: int) -> None:
        shown = {cursor, *self._opened}
        block = 0
        for number, item in enumerate(self._items):
            if isinstance(item, BlockRows):
                block = number
            elif number in shown or self._is_difference(item):
                shown.add(block)
                shown.update(() if number in self._opened else range(number - _CONTEXT, number + _CONTEXT + 1))
        self._rows = list(self._folded(shown))
        self.show(next((row for row, item in enumerate(self._rows) if item == cursor), 0))

    def _folded(self, shown: set[int]) -> Iterator[int | _Fold]:
        for visible, run in groupby(range(len(self._items)), lambda number: number in shown or not self._folding):
            numbers = list(run)
            if visible or len(numbers) <= 2:
                yield from numbers
            else:
                instructions = sum(isinstance(self._items[number], Row) for number in numbers)
                yield _Fold(range(numbers[0], numbers[-1] + 1), instructions)

    def row_count(self) -> int:
        return len(self._rows)

    def heading(self) -> list[Line]:
        if self._comparison is None:
            return [[(clip(self._message, self.columns), Ink.DIM)]]
        sides = self._comparison.old, self._comparison.new
        titles: list[Line] = [
            [
                (word, Ink.STRONG),
                (f"  {side.entry.arch}, {plural(len(side.code.instructions), 'instruction')}", Ink.DIM),
            ]
            for word, side in zip(("old", "new"), sides, strict=True)
        ]
        return [self._paired(titles[0], titles[1]), self._about_the_cursor(self._comparison)]

    def _about_the_cursor(self, comparison: Comparison) -> Line:
        row = self._items[self._item_at_cursor()]
        if not isinstance(row, Row):
            return []
        side, index = (comparison.old, row.old) if row.new is None else (comparison.new, row.new)
        frame = None if index is None else side.user_line(side.code.instructions[index].offset)
        # In a narrow window the operand that differs is apt to be cut off.
        how = clip(comparison.code.difference(row), self.columns // 2)
        line: Line = [(f"{row.edit}: {how}  " if how else f"{row.edit}  ", _MARKS[row.edit][1])]
        if frame:
            # The file on the disk is the new build's, as a rule, and its lines are not the old one's.
            text = side.sources.text(frame.file, frame.line) if side is comparison.new else None
            line += [(clip(f"{frame}  ", self.columns), Ink.ACCENT), *source_line((text or "").strip())]
        return line

    def row_line(self, row: int) -> Line:
        assert self._comparison is not None
        shown, old, new = self._rows[row], self._comparison.old, self._comparison.new
        if isinstance(shown, _Fold):
            return [(f"  ··· {plural(shown.instructions, 'instruction')} that do the same", Ink.DIM)]
        item = self._items[shown]
        if isinstance(item, BlockRows):
            return self._paired(self._block(old, item.old), self._block(new, item.new))
        before, after = self._comparison.code.texts(item)
        left, right = self._instruction(old, item.old, before), self._instruction(new, item.new, after)
        return self._paired(left, right, item.edit)

    def _paired(self, left: Line, right: Line, edit: Edit = Edit.SAME) -> Line:
        half = (self.columns - 4) // 2
        mark, ink = _MARKS[edit]
        if edit.alters:
            left, right = (under(fit(side, half), Ink.LIT) if side else side for side in (left, right))
        return [*fit(left, half), (" │ ", Ink.FRAME) if edit is Edit.SAME else (f" {mark} ", ink), *fit(right, half)]

    def _block(self, side: FunctionAnalysis, block: Block | None) -> Line:
        if block is None:
            return []
        loop = side.code.loops.innermost(block.start)
        inside = f" loop at {side.loop_line(loop) or hex(loop.header)}" if loop else ""
        line: Line = [(f"B{block.number}", Ink.STRONG), (clip(f"{inside} ", self.columns), Ink.BACK)]
        return fit(line, max((self.columns - 4) // 2, len(text_of(line))), ("─", Ink.FRAME))

    def _instruction(self, side: FunctionAnalysis, index: int | None, text: str | None) -> Line:
        if index is None or text is None:
            return []
        instruction = side.code.instructions[index]
        site = side.spills.site_at(instruction.offset)
        margin: Line = [(f"{instruction.offset:04x}", Ink.DIM)]
        if side.blame and side.blame.total:
            share = side.blame.share([instruction.offset])
            margin.append((f" {format_share(share) if share >= 0.005 else '':>4}", Ink.HOT))
        margin.append(("↓" if site and site.op == "store" else "↑" if site else " ", Ink.WARN))
        note = clip(text.removeprefix(instruction.text), 200)
        code: Line = [*sass_line(instruction), (note, Ink.WARN)]
        return [*margin, *self.scrolled(code)]
