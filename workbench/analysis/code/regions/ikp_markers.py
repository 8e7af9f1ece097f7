"""IKP's markers, which are code: calls to `ikp_nvbit_region_push_N`, and timer reads stored beside a number."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Cubin, per_cubin
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import mask_of
from ikp_wb.workbench.analysis.code.dataflow.terms import constant, copied_by
from ikp_wb.workbench.analysis.code.regions.region import Origin

CALL_MARKER = re.compile(r"ikp_nvbit_region_(push|pop)_(\d{1,9})")
_TRACE_BEGIN, _TRACE_END = 0, 1
_SEARCH_LIMIT = 20_000  # Instructions to look back through for one register's value.


class Event(Struct, frozen=True):
    """The instruction itself is still in the old region; the next one starts the new."""

    number: int
    begins: bool
    origin: Origin


@per_cubin
def has_call_markers(cubin: Cubin) -> bool:
    return any(CALL_MARKER.search(symbol.name) for symbol in cubin.elf.symbols if "ikp_" in symbol.name)


def marker_events(code: Function) -> dict[Offset, Event]:
    events = {
        call.offset: Event(int(match[2]), match[1] == "push", Origin.IKP_CALL)
        for call in code.calls
        if (match := CALL_MARKER.search(call.callee or ""))
    }
    if any(map(_reads_timer, code.instructions)):
        events.update(_trace_events(code))
    return events


def _reads_timer(instruction: Instruction) -> bool:
    return "SR_GLOBALTIMERLO" in instruction.operands


def _trace_events(code: Function) -> Iterator[tuple[Offset, Event]]:
    """A trace record is one 128-bit store of the time, `number | type << 16`, and the warp's identity."""
    for store in code.instructions:
        if store.opcode not in ("STG", "ST") or not {"EF", "128"} <= set(store.modifiers):
            continue
        if not (first := re.fullmatch(r"R(\d+)", store.operands[-1])):
            continue
        timers = _origins(code, store, first[0])
        words = {_constant(maker) for maker in _origins(code, store, f"R{int(first[1]) + 2}")}
        if len(words) == 1 and (word := words.pop()) is not None and all(map(_reads_timer, timers)):
            kind, number = divmod(word, 1 << 16)
            if kind in (_TRACE_BEGIN, _TRACE_END):
                yield from ((timer.offset, Event(number, kind == _TRACE_BEGIN, Origin.IKP_TRACE)) for timer in timers)


def _origins(code: Function, reader: Instruction, register: str) -> list[Instruction]:
    """Return the nearest instructions on each path that make a register's value, looking through copies."""
    found = []
    seen: set[tuple[int, str]] = set()
    pending = [(code.index_of[reader.offset], register)]
    while pending and len(seen) < _SEARCH_LIMIT:
        index, register = pending.pop()
        block = code.cfg.block_at(code.instructions[index].offset)
        at_start = block.start == code.instructions[index].offset
        for before in (
            [code.index_of[code.cfg.by_start[p].last.offset] for p in block.predecessors] if at_start else [index - 1]
        ):
            if (before, register) in seen:
                continue
            seen.add((before, register))
            instruction = code.instructions[before]
            if not access_of(instruction, code.cubin.sm).writes & mask_of(register):
                pending.append((before, register))
            elif re.fullmatch(r"U?R\d+", copied := copied_by(instruction) or ""):
                pending.append((before, copied))
            else:
                found.append(instruction)
    return [] if pending else found


def _constant(instruction: Instruction) -> int | None:
    if instruction.opcode == "CS2R":
        return 0 if instruction.operands[1] == "SRZ" else None
    return constant(copied_by(instruction) or "")
