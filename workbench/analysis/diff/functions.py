"""Two builds of one function, compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.names.arguments import ChangedArgument, changed_arguments
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.diff.branch_changes import reconvergence_changes
from ikp_wb.workbench.analysis.diff.change import Aspect, Change, Place, Trend
from ikp_wb.workbench.analysis.diff.edits import CodeDiff, Edit, Row
from ikp_wb.workbench.analysis.diff.finding_changes import finding_changes
from ikp_wb.workbench.analysis.diff.measured_changes import measured_changes, rerun_changes, time_lost
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.analysis.diff.resources import occupancy_changes, resource_changes, triton_changes
from ikp_wb.workbench.analysis.diff.scopes import loop_scopes, region_scopes, role_scopes, subroutine_scopes
from ikp_wb.workbench.analysis.diff.static_changes import (
    mix_changes,
    ptx_changes,
    role_changes,
    size_changes,
    spill_changes,
    width_changes,
)
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry

_ARGUMENTS_NAMED = 4


class Status(StrEnum):
    SAME = "same"
    RESCHEDULED = "rescheduled"
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class Side:
    """A function as one build has it."""

    name: str
    display_name: str
    arch: str
    origin: str

    @classmethod
    def of(cls, entry: Entry) -> "Side":
        return cls(entry.name, entry.display_name, entry.arch, entry.origin)


@dataclass(frozen=True, slots=True)
class InstructionEdit:
    edit: Edit
    old_offset: Offset | None
    new_offset: Offset | None
    old_text: str | None
    new_text: str | None
    source: Frame | None


@dataclass(frozen=True, slots=True)
class FunctionDiff:
    old: Side | None
    new: Side | None
    status: Status  # Of the code and its resources. Measurements and PTX can differ while it is the same.
    changes: tuple[Change, ...] = ()  # The most important first.
    edits: tuple[InstructionEdit, ...] = field(default=(), repr=False)  # Every instruction that is not the same.
    time_lost: float = field(default=0, repr=False)  # It ranks the functions whose time changed.

    @property
    def side(self) -> Side:
        side = self.new or self.old
        assert side is not None
        return side

    @property
    def title(self) -> str:
        """Its name, and which of several with that name it is compared with."""
        old, new = self.old, self.new
        if old and new and old.name == new.name and old.display_name != new.display_name:
            return f"{new.display_name} (was {old.display_name})"
        return self.side.display_name

    @property
    def arch(self) -> str:
        return " to ".join(dict.fromkeys(side.arch for side in (self.old, self.new) if side))


class Comparison:
    """All that is known of how two analyses differ; `summary` is the part that needs neither of them."""

    def __init__(self, old: FunctionAnalysis, new: FunctionAnalysis) -> None:
        self.old, self.new = old, new
        self.code = CodeDiff(old, new)

    @cached_property
    def summary(self) -> FunctionDiff:
        old, new, tally = self.old, self.new, self.code.tally
        declared = [*declared_changes(old.entry, new.entry), *self._data_changes()]
        status = Status.RESCHEDULED if tally[Edit.RESCHEDULED] else Status.SAME
        if self.code.alters or declared:
            status = Status.CHANGED
        changes = sorted([*declared, *self._changes(status)], key=lambda change: -change.importance)
        edits = [self._edit(row) for block in self.code.blocks for row in block.rows if row.edit is not Edit.SAME]
        lost = time_lost(old, new)
        return FunctionDiff(Side.of(old.entry), Side.of(new.entry), status, tuple(changes), tuple(edits), lost)

    def _changes(self, status: Status) -> Iterator[Change]:
        old, new = self.old, self.new
        scopes = [*loop_scopes(old, new, self.code.loops), *region_scopes(old, new)]
        scopes += (scope for _, _, scope in role_scopes(old, new))
        measured = list((rerun_changes if status is Status.SAME else measured_changes)(old, new, scopes))
        if status is Status.SAME and not measured:
            return
        yield from measured
        moves = {
            old.code.instructions[left].offset: new.code.instructions[right].offset
            for left, right in self.code.new_of.items()
        }
        # What only one side measured would pass for a change.
        evenly = (old, new) if _measures(old) == _measures(new) else (_unmeasured(old), _unmeasured(new))
        yield from finding_changes(*evenly, moves)
        if status is Status.SAME:
            return
        yield from triton_changes(old.entry, new.entry)
        yield from spill_changes(old, new, [*scopes, *subroutine_scopes(old, new)])
        yield from occupancy_changes(*evenly)
        yield from size_changes(old, new, scopes)
        yield from reconvergence_changes(*evenly, moves)
        yield from mix_changes(old, new)
        yield from width_changes(old, new)
        yield from role_changes(old, new)
        yield from self._code_changes()
        yield from ptx_changes(old, new)

    def _data_changes(self) -> Iterator[Change]:
        for name in self.code.changed_values:
            yield Change(Aspect.DATA, f"{name}, which it can read, starts with another value", 27)

    def _code_changes(self) -> Iterator[Change]:
        tally = self.code.tally
        rows = (row for block in self.code.blocks for row in block.rows)
        altered = [edit for edit in Edit if edit.alters and tally[edit]]
        first = next(
            (self._edit(row) for row in rows if (row.edit.alters if altered else row.edit is not Edit.SAME)), None
        )
        if first is None:
            return
        place = Place("", first.old_offset, first.new_offset, first.source)
        if altered:
            counts = (f"{tally[edit]:,} {edit}" for edit in (*altered, Edit.RESCHEDULED) if tally[edit])
            yield Change(Aspect.CODE, f"instructions: {', '.join(counts)}", 20, place=place)
        else:
            what = f"scheduling only: the same operations on the same values, {tally[first.edit]:,} moved or timed anew"
            yield Change(Aspect.SCHEDULING, what, 18, place=place)

    def _edit(self, row: Row) -> InstructionEdit:
        before = None if row.old is None else self.old.code.instructions[row.old]
        after = None if row.new is None else self.new.code.instructions[row.new]
        source = self.new.user_line(after.offset) if after else self.old.user_line(before.offset) if before else None
        offsets = (instruction.offset if instruction else None for instruction in (before, after))
        return InstructionEdit(row.edit, next(offsets), next(offsets), *self.code.texts(row), source)


def declared_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Yield what differs in the two functions' names and resources, which needs no disassembly."""
    if old.name != new.name and (was := stable_name(old.name)) != (now := stable_name(new.name)):
        names = (was, now) if old.display_name == new.display_name else (old.display_name, new.display_name)
        if arguments := changed_arguments(was, now):  # As a rule they are the cause of all else.
            yield Change(Aspect.FUNCTION, _changed_arguments(arguments), 95, Trend.NEUTRAL)
        else:
            yield Change(Aspect.FUNCTION, f"renamed from {names[0]} to {names[1]}", 33, Trend.NEUTRAL)
    yield from resource_changes(old, new)


def _measures(analysis: FunctionAnalysis) -> set[object]:
    return {*analysis.measured.values, *(["launches"] if analysis.measured.shapes else [])}


def _unmeasured(analysis: FunctionAnalysis) -> FunctionAnalysis:
    return (
        FunctionAnalysis(analysis.entry, analysis.code, request=analysis.request) if _measures(analysis) else analysis
    )


def _changed_arguments(arguments: list[ChangedArgument]) -> str:
    named = [f"{each.old} to {each.new} ({each.template}, argument {each.position})" for each in arguments]
    more = f"; and {len(named) - _ARGUMENTS_NAMED} more" if len(named) > _ARGUMENTS_NAMED else ""
    return f"template arguments changed: {'; '.join(named[:_ARGUMENTS_NAMED])}{more}"
