"""Follow a varying value back to its source, one hop at a time.

    S2R R0, SR_TID.X                    the source
    LDG.E R3, desc[UR4][R2.64]          a link: "data loaded at ..., whose address comes from threadIdx.x"
    ISETP.NE.AND P0, PT, R3, RZ, PT
    @P0 BRA 0x60                        the trail starts here, and goes up

A hop is *doubtful* if the lanes may well agree after it. One such hop makes a branch merely unproven.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ikp_wb.disasm.flow.steering import tests_convergence
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import ALL_REGISTERS, GPRS, PREDICATES
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.uniformity.block_size import after_dividing_by_block_size
from ikp_wb.workbench.analysis.code.uniformity.causes import Cause, Link, Source
from ikp_wb.workbench.analysis.code.uniformity.effects import SOURCE
from ikp_wb.workbench.analysis.code.uniformity.meetings import Meeting
from ikp_wb.workbench.analysis.code.uniformity.spread import Spread


class _Point(NamedTuple):
    """One place at the start of a node, or else, with no place, the instruction of that index."""

    at: int
    place: Places = 0


class _Hop(NamedTuple):
    to: _Point | Cause
    link: Link | None = None
    offset: Offset | None = None
    doubtful: bool = False
    compares: bool = False  # Two values that both vary.


class Trails:
    def __init__(self, spread: Spread, dataflow: Dataflow) -> None:
        self._spread = spread
        self._dataflow = dataflow
        self._graph = spread.graph
        self._instructions = spread.graph.code.instructions
        self._causes: dict[_Point, Cause] = {}

    def cause(self, index: int) -> Cause:
        """Return why an instruction with varying reads has them. Trails share their tails, so each is walked once."""
        path: list[tuple[_Point, _Hop]] = []
        here: _Point | Cause = _Point(index)
        while not isinstance(here, Cause):
            path.append((here, hop := _Hop(self._causes[here]) if here in self._causes else self._hop(here)))
            here = hop.to
        cause = here
        for point, hop in reversed(path):
            if hop.link:
                cause = replace(cause, link=hop.link, link_offset=hop.offset)
            # An index may be on both sides, as in `first < first + n`.
            cancels = hop.compares and cause.link is not Link.LOAD
            if (hop.doubtful or cancels) and not cause.doubtful:
                cause = replace(cause, doubtful=True)
            self._causes[point] = cause
        return cause

    def offsets(self, index: int) -> Iterator[Offset]:
        """Yield the instructions from this one back to the source."""
        here: _Point | Cause = _Point(index)
        while not isinstance(here, Cause):
            if not here.place:
                yield self._instructions[here.at].offset
            here = self._hop(here).to

    @cached_property
    def _butterflies(self) -> dict[Offset, Offset]:
        """For each step of a butterfly, its shuffle. Whatever the lanes began with, such a reduction ends uniform."""
        shuffles = (each.offset for each in self._instructions if each.opcode == "SHFL" and "BFLY" in each.modifiers)
        return {use: shuffle for shuffle in shuffles for use in self._dataflow.uses(shuffle, GPRS)}

    @cached_property
    def _by_block_size(self) -> set[Offset]:
        return after_dividing_by_block_size(self._graph.code, self._dataflow)

    def _mixes(self, index: int, place: Places) -> bool:
        """Whether `place` may come out of the instruction only because a register is judged as a whole."""
        instruction, (reads, writes, _) = self._instructions[index], self._spread.effects.steps[index]
        operands = access_of(instruction, self._graph.code.cubin.sm).reads
        kept_by_guard = place & writes & ALL_REGISTERS & ~operands
        packed_flags = reads & GPRS and place > SOURCE
        unpacks = (writes & PREDICATES).bit_count() > 1 and not writes & GPRS
        inserts_bytes = instruction.opcode == "PRMT" and place & writes
        return bool(kept_by_guard or packed_flags or unpacks or inserts_bytes)

    def _hop(self, point: _Point) -> _Hop:
        return self._from_node(point.at, point.place) if point.place else self._from_instruction(point.at)

    def _from_instruction(self, index: int) -> _Hop:
        instruction, step = self._instructions[index], self._spread.effects.steps[index]
        reads = self._spread.varying_reads[index] & ~SOURCE
        loads = Trait.LOAD in describe(instruction.opcode).traits
        rounded = instruction.opcode == "ISETP" and instruction.offset in self._by_block_size
        if step.source and (not reads or Cause(step.source, instruction.offset).is_evident):
            link = Link.LOAD if loads and step.source is Source.THREAD_X else None
            return _Hop(Cause(step.source, instruction.offset), link, instruction.offset, doubtful=rounded)
        if (shuffle := self._butterflies.get(instruction.offset)) is not None:
            return _Hop(_Point(self._graph.code.index_of[shuffle]), Link.LOAD if loads else None, instruction.offset)
        # An operand says more than a guard, or than the old value that a guard lets through.
        operands = reads & GPRS & ~step.writes or reads & GPRS
        place = operands & -operands or reads & -reads
        writer = self._writer(self._graph.node_of(index), index, place)
        # The guard of a BRA.DIV asks whether the lanes' masks clash, as they do in no correct program.
        doubtful = self._mixes(index, place) or tests_convergence(instruction) or rounded
        compares = instruction.opcode == "ISETP" and (reads & GPRS).bit_count() > 1
        return _Hop(writer, Link.LOAD if loads and operands else None, instruction.offset, doubtful, compares)

    def _from_node(self, node: int, place: Places) -> _Hop:
        graph = self._graph
        origin = next(origin for places, origin in self._spread.arrivals[node] if places & place)
        if isinstance(origin, Source):
            return _Hop(Cause(origin, graph.starts[node]))
        if not isinstance(origin, Meeting):
            return _Hop(self._writer(origin, graph.spans[origin].stop, place))
        if origin.split is None:
            entry = graph.starts[graph.entries[graph.routine_of[node]]]
            return _Hop(Cause(Source.ARGUMENT, entry), Link.DRIFT, entry)
        link = Link.DRIFT if origin.drifted else Link.MERGE
        return _Hop(_Point(graph.spans[origin.split][-1]), link, graph.last(origin.split).offset, doubtful=True)

    def _writer(self, node: int, before: int, place: Places) -> _Point:
        steps = self._spread.effects.steps
        for index in range(before - 1, self._graph.spans[node].start - 1, -1):
            if steps[index].writes & place:
                return _Point(index)
        return _Point(node, place)
