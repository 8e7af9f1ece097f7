"""Where the cursor's instruction leads: edges, callees, definitions, uses and waits. The user picks one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ikp_wb.disasm.flow.cfg import is_call, jump_targets
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import names, singles
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.look.marks import instruction_line
from ikp_wb.tui.navigation import NowhereError
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.support.figures import format_share

_REGISTERS_NAMED = 4


class Place(NamedTuple):
    offset: Offset
    why: str = ""


@dataclass(frozen=True)
class Destinations:
    title: str
    places: Sequence[Place]

    @cached_property
    def _why_width(self) -> int:
        return max(len(place.why) for place in self.places)

    def line(self, session: Session, index: int) -> Line:
        place, width = self.places[index], self._why_width
        return [(place.why.ljust(width + bool(width)), Ink.STRONG), *instruction_line(session.analysis, place.offset)]


def _some(title: str, places: Iterable[Place], otherwise: str) -> Destinations:
    if not (found := list(places)):
        raise NowhereError(otherwise)
    return Destinations(title, found)


def _blocks(session: Session, starts: Iterable[Offset]) -> Iterable[Place]:
    return (Place(start, f"B{session.analysis.code.cfg.block_at(start).number}") for start in dict.fromkeys(starts))


def taken(session: Session) -> Destinations:
    targets = jump_targets(session.analysis.code.cfg.block_at(session.offset).last)
    return _some("Branch targets", _blocks(session, targets), "This block ends in no branch")


def fall_through(session: Session) -> Destinations:
    block = session.analysis.code.cfg.block_at(session.offset)
    after = [start for start in block.successors if start not in jump_targets(block.last)]
    return _some("Fall-through", _blocks(session, after), "This block does not fall through")


def predecessors(session: Session) -> Destinations:
    code = session.analysis.code
    block, routine = code.cfg.block_at(session.offset), code.routine_of(session.offset)
    branches = [code.cfg.by_start[start].last.offset for start in block.predecessors]
    calls = [call.offset for call in code.calls_to[routine]] if routine.start == block.start else []
    return _some(
        f"Ways into B{block.number}", _blocks(session, [*branches, *calls]), "Nothing here leads to this block"
    )


def callee_or_target(session: Session) -> Destinations | str:
    """Return where the cursor's instruction goes; a name, for a callee that is a function of its own."""
    code = session.analysis.code
    instruction = code.at(session.offset)
    if is_call(instruction):
        call = next(call for call in code.calls if call.offset == session.offset)
        if call.routine:
            return Destinations("Callee", [Place(call.routine.start)])
        if call.callee:
            return call.callee
        raise NowhereError("This call is indirect: its callee is known only at run time")
    targets = [target for target in instruction.targets if target in code.index_of]
    return _some("Targets", _blocks(session, targets), "No branch or call here. t and f follow the block's edges")


def definitions(session: Session) -> Destinations:
    dataflow = session.analysis.dataflow
    made: dict[Offset, list[str]] = {}
    for register in singles(dataflow.access(session.offset).reads):
        for offset in dataflow.definitions(session.offset, register):
            made.setdefault(offset, []).extend(names(register))
    places = (
        Place(at, " ".join(held[:_REGISTERS_NAMED]) + (" …" if len(held) > _REGISTERS_NAMED else ""))
        for at, held in made.items()
    )
    return _some("Definitions", sorted(places), "This reads no register that the function writes")


def uses(session: Session) -> Destinations:
    readers = session.analysis.dataflow.uses(session.offset)
    return _some("Uses", map(Place, readers), "This writes no register that is read")


def waits(session: Session) -> Destinations:
    blame, offset = session.analysis.blame, session.offset
    if blame is None:
        raise NowhereError("Nothing was sampled")
    others = [(wait.cause, "cause", wait.samples) for wait in blame.causes(offset)]
    others += [(wait.waiter, "waiter", wait.samples) for wait in blame.waiters(offset)]
    others.sort(key=lambda other: -other[2])
    places = (Place(at, f"{format_share(count / blame.total)} {part}") for at, part, count in others if at != offset)
    return _some("Waits", places, "This waited for no other instruction, and none for it")


DESTINATIONS: dict[str, Callable[[Session], Destinations | str]] = {
    find.__name__: find for find in (taken, fall_through, predecessors, callee_or_target, definitions, uses, waits)
}
