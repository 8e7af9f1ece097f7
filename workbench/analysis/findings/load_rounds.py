"""Global loads that could all be in flight at once, but go out in rounds, each waited for before the next starts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from ikp_wb.disasm.flow.cfg import falls_through, is_call
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_atomic, is_global_load, is_global_store, is_volatile
from ikp_wb.workbench.analysis.code.work import work_of

_LONGEST_GAP = 60  # Instructions between two rounds. A longer stretch is work that other warps' loads hide behind.
_MANY_BYTES = 64  # For a lane in one round, which is enough to keep memory busy.


class Obstacle(StrEnum):
    """Why the compiler could not start a round sooner."""

    BARRIER = "barrier"
    STORE = "store"  # It might write what the loads read.
    BRANCH = "branch"


@dataclass(slots=True)
class Round:
    obstacle: Obstacle | None = None
    obstacle_at: Offset | None = None
    loads: list[Offset] = field(default_factory=list)


def find_series(analysis: Analyses) -> Iterator[list[Round]]:
    """Yield each run of two or more rounds. They are read in the code's order, within one trip of a loop."""
    series = _Series(analysis)
    for instruction in analysis.code.instructions:
        if not (series.has_begun or is_global_load(instruction)) or not analysis.weight(instruction.offset):
            continue
        if not series.goes_on_through(instruction):
            yield from series.finished()
            series = _Series(analysis)
        series.add(instruction)
    yield from series.finished()


class _Series:
    def __init__(self, analysis: Analyses) -> None:
        self._analysis = analysis
        self._rounds: list[Round] = []
        self._loads: set[Offset] = set()
        self._next = Round()
        self._in_flight: set[int | None] = set()  # Scoreboards.
        self._idle = 0  # Instructions since the last load came back.
        self._has_stored = False
        self._loop: Loop | None = None  # Around the first load.

    @property
    def has_begun(self) -> bool:
        return bool(self._rounds)

    def finished(self) -> Iterator[list[Round]]:
        code = self._analysis.code
        sizes = [sum(work_of(code.at(load)).bytes or 0 for load in each.loads) for each in self._rounds]
        if len(sizes) > 1 and min(sizes) < _MANY_BYTES:
            yield self._rounds

    def goes_on_through(self, instruction: Instruction) -> bool:
        if not self._rounds:
            return True
        offset = instruction.offset
        if self._idle > _LONGEST_GAP or self._analysis.code.loop_at(offset) is not self._loop:
            return False
        if not falls_through(instruction) or is_call(instruction) or is_atomic(instruction) or is_volatile(instruction):
            return False
        if instruction.opcode == "MEMBAR" or (instruction.opcode == "BAR" and self._has_stored):
            return False  # A later load may be meant to see another thread's store.
        if instruction.opcode in ("BRA", "EXIT"):
            return not self._needs_earlier_data(offset)
        if is_global_load(instruction) and not self._in_flight - set(instruction.control.waits_on):
            return self._next.obstacle is not None and not self._needs_earlier_data(offset)
        return True

    def add(self, instruction: Instruction) -> None:
        self._in_flight.difference_update(instruction.control.waits_on)
        self._idle = 0 if self._in_flight else self._idle + 1
        if is_global_load(instruction) and not is_volatile(instruction):
            if not self._rounds:
                self._loop = self._analysis.code.loop_at(instruction.offset)
            if not self._in_flight:
                self._rounds.append(self._next)
            self._next, self._idle = Round(), 0
            self._rounds[-1].loads.append(instruction.offset)
            self._loads.add(instruction.offset)
            # Loads come back in order, so ptxas gives only the last of a batch a scoreboard.
            self._in_flight = self._in_flight - {None} | {instruction.control.write_scoreboard}
        elif self._rounds and (obstacle := _obstacle(instruction)):
            self._has_stored |= obstacle is Obstacle.STORE
            if self._next.obstacle in (None, Obstacle.BRANCH):
                self._next = Round(obstacle, instruction.offset)

    def _needs_earlier_data(self, offset: Offset) -> bool:
        """Whether its address or guard comes from the series' loads, or from shared memory that they may fill."""
        analysis = self._analysis
        behind = analysis.addresses.behind(analysis.dataflow.definitions(offset, most=8))
        first = self._rounds[0].loads[0]
        return any(
            at in self._loads or (at > first and describe(analysis.code.at(at).opcode).space is Space.SHARED)
            for at in behind
        )


def _obstacle(instruction: Instruction) -> Obstacle | None:
    if instruction.opcode == "BAR":
        return Obstacle.BARRIER
    if is_global_store(instruction):
        return Obstacle.STORE
    return Obstacle.BRANCH if Trait.JUMP in describe(instruction.opcode).traits else None
