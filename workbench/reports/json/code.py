"""A function's code: its PTX summary, routines and calls, and with --full its blocks and instructions."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from ikp_wb.disasm.ptx.summary import RegisterRequest
from ikp_wb.disasm.sass import instruction
from ikp_wb.disasm.sass.registers import names
from ikp_wb.workbench.analysis.code.spills import TrafficKind
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.json.figures import Totals, totals


class Ptx(Struct):
    version: str | None
    target: str | None
    instruction_count: int
    mix: Mapping[str, int]
    virtual_registers: Mapping[str, int]
    local_bytes: int
    shared_bytes: int
    setmaxnreg: tuple[RegisterRequest, ...]
    directives: Mapping[str, int]


class Subroutine(Struct):
    name: str
    start: int
    end: int


class Call(Struct):
    offset: int
    caller: str
    callee: str | None


class Block(Struct):
    start: int
    end: int
    successors: tuple[int, ...]
    dominator: int | None
    post_dominator: int | None
    totals: Totals


class Frame(Struct):
    file: str
    line: int


class Control(Struct, rename={"yield_bit": "yield"}):
    stall: int
    yield_bit: int
    write_scoreboard: int | None
    read_scoreboard: int | None
    waits_on: tuple[int, ...]
    reuse: int


class Instruction(Struct):
    offset: int
    text: str
    source: list[Frame]
    ptx_line: int | None
    regions: tuple[str, ...]
    possible_regions: tuple[str, ...]
    metrics: Totals
    control: Control | None  # None in a listing with no encodings.
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    live_registers: int
    stack_access: TrafficKind | None


def ptx(analysis: FunctionAnalysis) -> Ptx | None:
    module, function = analysis.ptx_module, analysis.ptx_function
    if module is None or function is None:
        return None
    return Ptx(
        version=module.version,
        target=str(module.target) if module.target else None,
        instruction_count=function.instruction_count,
        mix=function.mix,
        virtual_registers=function.virtual_registers,
        local_bytes=function.local_bytes,
        shared_bytes=function.shared_bytes,
        setmaxnreg=function.setmaxnreg,
        directives=function.directives,
    )


def subroutines(analysis: FunctionAnalysis) -> list[Subroutine]:
    return [Subroutine(routine.name, routine.start, routine.end) for routine in analysis.code.routines[1:]]


def calls(analysis: FunctionAnalysis) -> list[Call]:
    return [Call(call.offset, call.caller.name, call.callee) for call in analysis.code.calls]


def blocks(analysis: FunctionAnalysis) -> list[Block]:
    code = analysis.code
    return [
        Block(
            *(block.start, block.end, block.successors),
            code.dominators.immediate(block.start),
            code.post_dominators.immediate(block.start),
            totals(analysis, block.offsets),
        )
        for block in code.cfg.blocks
    ]


def instructions(analysis: FunctionAnalysis) -> list[Instruction]:
    code, regions = analysis.code, analysis.regions
    unmeasured = None if analysis.measured.values else totals(analysis)
    return [
        Instruction(
            offset=(offset := each.offset),
            text=each.text,
            source=[Frame(frame.file, frame.line) for frame in code.source(offset)] if code.has_source else [],
            ptx_line=code.ptx_line(offset),
            regions=regions.at(offset),
            possible_regions=regions.possible_at(offset),
            metrics=unmeasured or totals(analysis, (offset,)),
            control=_control(each.control) if code.has_control_bits else None,
            reads=names(access.reads),
            writes=names(access.writes),
            live_registers=live,
            stack_access=site.kind if (site := analysis.spills.traffic_at(offset)) else None,
        )
        for each, access, live in zip(
            code.instructions, analysis.dataflow.accesses, analysis.pressure.live, strict=True
        )
    ]


@lru_cache(maxsize=1 << 14)
def _control(bits: instruction.Control) -> Control:
    return Control(bits.stall, bits.yield_bit, bits.write_scoreboard, bits.read_scoreboard, bits.waits_on, bits.reuse)
