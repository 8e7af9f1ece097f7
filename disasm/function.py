"""One disassembled function: a `.text.*` section with its subroutines. Each part is built when first asked for."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Cubin, FunctionInfo, Routine
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Chain, LineMap
from ikp_wb.disasm.errors import ToolError
from ikp_wb.disasm.flow.cfg import Cfg, build_cfg, is_call
from ikp_wb.disasm.flow.dominators import DominatorTree, dominator_tree, post_dominator_tree
from ikp_wb.disasm.flow.loops import Loop, LoopForest, find_loops
from ikp_wb.disasm.flow.spin_waits import SpinWait, find_spin_waits
from ikp_wb.disasm.flow.unnamed_routines import with_named_routines
from ikp_wb.disasm.missing_lines import (
    comparison_for,
    is_wgmma,
    triton_callers,
    wait_sources,
    wgmma_sources,
    wgmma_statements,
)
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.listing import parse_listing
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm


class Call(Struct, frozen=True):
    offset: Offset
    caller: Routine
    callee: str | None  # None for an indirect call.
    routine: Routine | None  # The callee, where it is in this section.


class Function:
    def __init__(
        self,
        cubin: Cubin,
        info: FunctionInfo,
        instructions: Sequence[Instruction],
        tool: Nvdisasm,
        original_ptx: Callable[[], str] = str,
    ) -> None:
        """`original_ptx` reads the PTX that the cubin was built from, and returns "" where there is none."""
        if not instructions:
            raise ToolError(f"nvdisasm listed no instruction of {info.name} in {cubin.origin}")
        self.cubin = cubin
        self.info = info
        self.instructions = tuple(instructions)
        self.tool = tool
        self.original_ptx = original_ptx

    @cached_property
    def has_control_bits(self) -> bool:
        """False for a listing with no encodings, whose instructions seem to wait for nothing."""
        return self.cubin.is_encoded(self.info.name)

    @cached_property
    def index_of(self) -> Mapping[Offset, int]:
        return {instruction.offset: index for index, instruction in enumerate(self.instructions)}

    def at(self, offset: Offset) -> Instruction:
        return self.instructions[self.index_of[offset]]

    @cached_property
    def routines(self) -> tuple[Routine, ...]:
        """The body, then the subroutines, which together cover every instruction."""
        names = {self.instructions[0].offset: self.info.name}
        for routine in self.info.subroutines:
            # Before Volta a symbol points at the control word ahead of its first instruction.
            start = routine.start if routine.start in self.index_of else Offset(routine.start + 8)
            if start in self.index_of:
                names.setdefault(start, routine.name)
        ends = [*list(names)[1:], Offset(self.instructions[-1].offset + self.cubin.instruction_bytes)]
        return tuple(Routine(name, start, end) for (start, name), end in zip(names.items(), ends, strict=True))

    def routine_of(self, offset: int) -> Routine:
        return self.routines[bisect_right(self._entries_in_order, offset, 1) - 1]

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The edges of the call graph that start here."""
        local: dict[str | None, Routine] = {routine.name: routine for routine in self.routines}
        return tuple(
            Call(call.offset, self.routine_of(call.offset), call.callee, local.get(call.callee))
            for call in self.instructions
            if is_call(call)
        )

    def may_enter(self, call: Call) -> Sequence[Routine]:
        """Return the routines of this section that a call can go to. A pointer may name any that the user wrote."""
        if call.routine is not None:
            return (call.routine,)
        is_local_pointer = call.callee is None and "REL" in self.at(call.offset).modifiers
        return [routine for routine in self.routines[1:] if not routine.is_builtin] if is_local_pointer else ()

    @cached_property
    def calls_to(self) -> Mapping[Routine, Sequence[Call]]:
        """For each routine, the direct calls to it from this section."""
        found: dict[Routine, list[Call]] = {routine: [] for routine in self.routines}
        for call in self.calls:
            if call.routine is not None:
                found[call.routine].append(call)
        return found

    @cached_property
    def cfg(self) -> Cfg:
        return build_cfg(self.instructions, self._entries, self.cubin.instruction_bytes)

    @cached_property
    def dominators(self) -> DominatorTree:
        return dominator_tree(self.cfg, sorted(self._entries))

    @cached_property
    def post_dominators(self) -> DominatorTree:
        return post_dominator_tree(self.cfg)

    @cached_property
    def loops(self) -> LoopForest:
        return find_loops(self.cfg, self._entries)

    @cached_property
    def spin_waits(self) -> Mapping[Loop, SpinWait]:
        return {wait.loop: wait for wait in find_spin_waits(self.cfg, self.loops, self.cubin.sm)}

    def loop_at(self, offset: int) -> Loop | None:
        """Return the innermost loop around an instruction, within its own routine."""
        return self.loops.innermost(self.cfg.block_at(offset).start)

    def loop_depth(self, offset: int) -> int:
        return loop.depth if (loop := self.loop_at(offset)) else 0

    def offsets_in(self, loop: Loop) -> list[Offset]:
        return [offset for start in loop.blocks for offset in self.cfg.by_start[start].offsets]

    def source(self, offset: int) -> Chain:
        """Return the inline chain, innermost first; it is empty without line info."""
        return self._missing_sources.get(offset) or self._source_lines.at(offset)

    @cached_property
    def has_source(self) -> bool:
        """Whether any instruction has a `source`. A library's code has none, and need not be searched for it."""
        return bool(self._missing_sources) or any(self._source_lines.chains)

    def own_source(self, offset: int) -> Chain:
        """Return `source`, but nothing in ptxas's own subroutines, where the table only repeats the body's last row."""
        chain = self.source(offset)
        return () if chain and self.info.subroutines and self.routine_of(offset).is_builtin else chain

    def loop_test(self, loop: Loop) -> Offset:
        """Return the instruction that has the line of a loop's statement."""
        latches = [self.cfg.by_start[latch].last for latch in loop.latches]
        conditional = [latch for latch in latches if latch.guard or len(latch.operands) > 1]
        branch = (conditional or latches)[-1]
        at = branch.offset
        if not (conditional and self.has_source) or self._source_lines.has_row(at, at):
            return at
        body = [self.at(offset) for offset in self.offsets_in(loop) if offset < at]
        comparison = comparison_for(branch, body, self.cubin.sm)
        return at if self.source(comparison) == self.source(at) or self._is_from_a_branch(at) else comparison

    def ptx_line(self, offset: int) -> int | None:
        """Return the line of `ptx`, from 1, that the instruction came from."""
        if offset in self._wgmma_statements:
            return self._wgmma_statements[Offset(offset)]
        return chain[0].line or None if (chain := self._ptx_lines.at(offset)) else None

    @cached_property
    def ptx(self) -> tuple[str, ...]:
        """The PTX of the function's whole translation unit; it is empty without line info."""
        offsets = self.index_of if any(self._ptx_lines.chains) else ()
        chain = next(filter(None, map(self._ptx_lines.at, offsets)), None)
        return debug_info(self.cubin).ptx(chain[0].file) if chain else ()

    def _is_from_a_branch(self, offset: Offset) -> bool:
        """One `bra` may become several instructions, of which only the first has a row."""
        line = self.ptx_line(offset) or 0
        return any(word.split(".")[0] == "bra" for text in self.ptx[line - 1 : line] for word in text.split())

    @cached_property
    def _entries(self) -> frozenset[Offset]:
        return frozenset(routine.start for routine in self.routines)

    @cached_property
    def _entries_in_order(self) -> list[Offset]:
        return [routine.start for routine in self.routines]

    @cached_property
    def _wgmma_statements(self) -> Mapping[Offset, int]:
        if self.cubin.sm != 90 or not any(map(is_wgmma, self.instructions)):
            return {}
        return wgmma_statements(self.instructions, self.ptx, self._ptx_lines)

    @cached_property
    def _missing_sources(self) -> Mapping[int, Chain]:
        found = wait_sources(self.spin_waits.values(), self._source_lines)
        if statements := self._wgmma_statements:
            tables = self._source_lines, self._ptx_lines
            found |= wgmma_sources(statements, self.instructions, self.ptx, tables, self.original_ptx)
        if self._lacks_callers and (ptx := self.original_ptx()):
            sources = {offset: found.get(offset) or self._source_lines.at(offset) for offset in self.index_of}
            found |= triton_callers(sources, {offset: self.ptx_line(offset) for offset in self.index_of}, ptx)
        return {int(offset): chain for offset, chain in found.items()}

    @property
    def _lacks_callers(self) -> bool:
        """Whether it is compiled from Python, and its table names no call that a line was inlined at."""
        chains = list(filter(None, self._source_lines.chains))
        return bool(chains) and chains[0][0].file.endswith(".py") and all(len(chain) == 1 for chain in chains)

    @cached_property
    def _source_lines(self) -> LineMap:
        return debug_info(self.cubin).source_lines(self.info.name)

    @cached_property
    def _ptx_lines(self) -> LineMap:
        return debug_info(self.cubin).ptx_lines(self.info.name)


def parse_function(
    cubin: Cubin, name: str, listing: str, tool: Nvdisasm, original_ptx: Callable[[], str] = str
) -> Function:
    instructions = parse_listing(listing, cubin.code(name), cubin.instruction_bytes)
    return Function(cubin, *with_named_routines(cubin.functions[name], instructions), tool, original_ptx)


def load_functions(cubin: Cubin, names: Sequence[str] | None = None, tool: Nvdisasm | None = None) -> list[Function]:
    """Disassemble the named functions, or all, in one run of nvdisasm."""
    names = list(cubin.functions) if names is None else names
    tool = tool or Nvdisasm()
    listings = tool.listings(cubin, names) if names else {}
    return [parse_function(cubin, name, listings[name], tool) for name in names]
