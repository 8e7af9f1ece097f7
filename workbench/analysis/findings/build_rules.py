"""Faults of how a kernel was compiled: unoptimised, unrolled past the cache, or with a parameter on its stack."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import register_of
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import CODE_SIZE, DEBUG_BUILD, PARAMETER_COPY
from ikp_wb.workbench.analysis.findings.draft import (
    Costing,
    Draft,
    by_place,
    draft,
    is_move,
    is_triton,
    severity_of,
    weigh,
)
from ikp_wb.workbench.analysis.findings.usual_path import reads_index
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_DEBUG_OPTION = re.compile(r"(^| )(-g|--device-debug)( |$)")
_OPTIMISED = re.compile(r"(^| )(-O ?[1-3]|--opt-level[ =][1-3])")
_CACHE_BYTES = 128 << 10  # The last cache that an SM fetches instructions from before L2.
_NEAR_CACHE_BYTES = 32 << 10
_STARVED_SHARE = 0.15
_NO_INSTRUCTIONS = "no_instructions"
_PARAMETER = re.compile(r"c\[0x0\] ?\[(U?R\w+\+)?(0x[0-9a-f]+)\]")
_LEAST_COPY, _LARGE_COPY = 64, 256  # Bytes.


class Unoptimised(Struct, frozen=True):
    shown_by: str

    def headline(self) -> str:
        return "the kernel was built with -G, so it is not optimised"

    def describe(self) -> str:
        return (
            f"{self.shown_by}. Its speed and its faults are not those of a release build, so no other cause is"
            " looked for"
        )


class LargeLoop(Struct, frozen=True):
    bytes: int
    cache_bytes: int

    def headline(self) -> str:
        return f"a loop is {self.bytes / 1024:.0f} KiB of code"

    def describe(self) -> str:
        return (
            f"each trip runs more than the {self.cache_bytes >> 10} KiB that an instruction cache holds, so warps wait"
            " for their code"
        )


class CopiedParameter(Struct, frozen=True):
    bytes: int

    def headline(self) -> str:
        return f"each thread copies {self.bytes:,} bytes of a parameter to local memory"

    def describe(self) -> str:
        return "the parameter's address is taken or it is written to, and C++ gives each thread a copy of its own"


def sign_of_debug_build(code: Function) -> str | None:
    if options := code.cubin.ptxas_options:
        return "ptxas ran with -g" if _DEBUG_OPTION.search(options) and not _OPTIMISED.search(options) else None
    is_debug = any(line.startswith(".target") and "debug" in line for line in code.ptx[:40])
    return "its PTX has the target `debug`" if is_debug else None


def debug_build(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    if code.info.kind != "kernel" or not (sign := sign_of_debug_build(code)):
        return
    first, everything = code.instructions[0].offset, code.index_of
    remedy = Remedy(
        RemedyKind.DROP_FLAG, "-G", text="Build without -G. -lineinfo gives source lines and keeps the optimisation."
    )
    costing = Costing([Cost(None, "often several times the instructions", "estimated")], Severity.HIGH)
    fix = Fix(issues=parts(everything, 0.8), is_rough=True)
    yield draft(analysis, DEBUG_BUILD, first, [first], Unoptimised(sign), costing, [remedy], fix)


def code_size(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    large = [loop for loop in code.loops if loop.size * code.cubin.instruction_bytes > _NEAR_CACHE_BYTES]
    for loop in reversed(large):
        offsets = _every_trip(analysis, loop)
        size, stalls = len(offsets) * code.cubin.instruction_bytes, analysis.totals().stalls
        starved = (
            (analysis.totals(offsets).stalls or {}).get(_NO_INSTRUCTIONS, 0) / sum(stalls.values()) if stalls else None
        )
        if size <= (_CACHE_BYTES if starved is None else _NEAR_CACHE_BYTES) or (
            starved is not None and starved < _STARVED_SHARE
        ):
            continue
        first = max(by_place(analysis, offsets), key=len)[0]
        facts = LargeLoop(size, _CACHE_BYTES if size > _CACHE_BYTES else _NEAR_CACHE_BYTES)
        cost, severity, fix = Cost(len(offsets), "instructions a trip", "estimated"), Severity.MEDIUM, None
        if starved is not None:
            cost, severity = Cost(starved, "samples wait for code", "measured", "the function's"), severity_of(starved)
            reasons = analysis.measured.stalls
            fix = Fix(
                waits={
                    at: reasons[at].get(_NO_INSTRUCTIONS, 0) / sum(reasons[at].values())
                    for at in offsets
                    if reasons.get(at)
                }
            )
        text = "Unroll less (#pragma unroll 4), or mark a function that is inlined many times __noinline__."
        remedy = Remedy(RemedyKind.UNROLL, 4, text=text)
        if is_triton(analysis, first):
            text = "Give each thread fewer elements, by smaller block sizes, or use tl.range for tl.static_range."
            remedy = Remedy(RemedyKind.UNROLL, text=text)
        costing = Costing([cost], severity, starved)
        yield draft(analysis, CODE_SIZE, first, offsets, facts, costing, [remedy], fix)
        return


def _every_trip(analysis: Analyses, loop: Loop) -> list[Offset]:
    """Return the instructions that most trips run. The arms of a large switch need no room side by side."""
    code = analysis.code
    if analysis.is_counted:
        return [at for at in code.offsets_in(loop) if 0 < analysis.weight(loop.header) <= 2 * analysis.weight(at)]
    blocks = (start for start in loop.blocks if all(code.dominators.dominates(start, latch) for latch in loop.latches))
    return [offset for start in blocks for offset in code.cfg.by_start[start].offsets]


def parameter_copy(analysis: Analyses) -> Iterator[Draft]:
    code, info = analysis.code, analysis.code.info
    if info.kind != "kernel" or min(info.stack_bytes, len(info.parameters)) < _LEAST_COPY:
        return
    spilled = {site.offset for site in analysis.spills.sites}
    stores = [
        each
        for each in code.instructions
        if each.opcode == "STL" and each.offset not in spilled and analysis.weight(each.offset)
    ]
    sources = {store.offset: found for store in stores if (found := _parameter_behind(analysis, store))}
    if not sources:
        return
    # A copy too large to unroll is a loop that indexes the parameters.
    is_looped = any(found[1] and code.loop_at(offset) for offset, found in sources.items())
    size = (
        min(info.stack_bytes, len(info.parameters))
        if is_looped
        else sum({found[2]: work_of(code.at(at)).bytes or 0 for at, found in sources.items()}.values())
    )
    if size < _LEAST_COPY:
        return
    estimate = Cost(size, "bytes stored by each thread", "proven")
    is_costly = size >= _LARGE_COPY and reads_index(analysis, "TID", "CTAID")
    costing = weigh(analysis, sources, estimate, Severity.MEDIUM if is_costly else Severity.NOTE)
    text = (
        "Declare the parameter `const __grid_constant__`, so that its address is that of the one copy in constant"
        " memory."
    )
    local = [each.offset for each in code.instructions if each.opcode in ("LDL", "STL") and each.offset not in spilled]
    copying = parts([*sources, *(at for store in sources for at in analysis.addresses.inputs(store))])
    behind = [each.offset for each in code.instructions if work_of(each).bytes or each.opcode == "EXIT"]
    fix = Fix(issues=copying, traffic=parts(local), waits=parts(behind, size / (size + _LEAST_COPY)))
    remedy = Remedy(RemedyKind.GRID_CONSTANT, text=text)
    yield draft(
        analysis, PARAMETER_COPY, min(sources), sources, CopiedParameter(size), costing, [remedy], fix, explains=local
    )


def _parameter_behind(analysis: Analyses, store: Instruction) -> re.Match[str] | None:
    """Return the place among the parameters whose value the store writes, unchanged."""
    writers = analysis.dataflow.definitions(store.offset, register_of(store.operands[-1]), 2)
    for _ in range(3):
        if len(writers) != 1:
            return None
        writer = analysis.code.at(writers[0])
        if not (is_move(writer) or writer.opcode.endswith(("LDC", "LDCU")) or writer.mnemonic == "IMAD.U32"):
            return None
        if found := _PARAMETER.fullmatch(writer.operands[-1]):
            return found if int(found[2], 16) in analysis.code.info.parameters else None
        writers = analysis.addresses.inputs(writer.offset)
    return None


RULES = (debug_build, code_size, parameter_copy)
