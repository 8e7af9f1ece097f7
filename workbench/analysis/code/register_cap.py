"""How many registers ptxas allowed itself, and why."""

import re
from enum import StrEnum
from math import prod

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.occupancy import MAX_REGISTERS, REGISTER_STEP, Footprint, blocks_by_registers
from ikp_wb.workbench.analysis.code.ptx import ptx_function
from ikp_wb.workbench.analysis.code.spills import Spills
from ikp_wb.workbench.model.entry import Entry

_LOWEST_CAP = 24  # ptxas raises a smaller request to this.
_RESERVED = 2  # ptxas counts so many more registers than the code names.
_SET_REGISTERS = "USETMAXREG"


class CapCause(StrEnum):
    HARDWARE = "hardware"
    MAXRREGCOUNT = "maxrregcount"
    MAXNREG = "maxnreg"
    MAXNREG_OR_OPTION = "maxnreg-or-maxrregcount"  # The cubin does not keep ptxas's options.
    LAUNCH_BOUNDS = "launch-bounds"
    COMPILER = "compiler"  # ptxas spilled below the cap, to fit more warps.
    SETMAXNREG = "setmaxnreg"
    UNKNOWN = "unknown"


class RegisterCap(Struct, frozen=True):
    registers: int
    cause: CapCause
    reason: str  # Completes "a cap of 32, ...".
    allowed: int  # What the user's settings allow: more than `registers` where the compiler chose less.


def register_cap(code: Function, entry: Entry, spills: Spills) -> RegisterCap:
    """Return the cap that the function was compiled under."""
    if code.cubin.is_listing:
        return _listed_cap(code, spills)
    used = code.info.registers
    allowed = code.info.max_registers or MAX_REGISTERS
    if code.info.max_registers is None and code.info.kind == "device":
        return _device_function_cap(code)
    cause, reason = _cause(code, entry, allowed)
    if used and -(-used // REGISTER_STEP) * REGISTER_STEP < allowed and spills.sites and not role_caps(code):
        return RegisterCap(used, CapCause.COMPILER, f"ptxas's own choice (it was allowed {allowed})", allowed)
    return RegisterCap(allowed, cause, reason, allowed)


def role_caps(code: Function) -> dict[Offset, int]:
    """Return the register count in each block that runs after a `setmaxnreg`; the highest, where several lead to it."""
    requests = {
        code.cfg.block_at(instruction.offset).start: int(instruction.operands[-1], 16)
        for instruction in code.instructions
        if instruction.opcode == _SET_REGISTERS
    }
    callees: dict[Offset, list[Offset]] = {}
    for call in code.calls if requests else ():
        if call.routine is not None:
            callees.setdefault(code.cfg.block_at(call.offset).start, []).append(call.routine.start)
    caps = dict(requests)
    for start, registers in sorted(requests.items(), key=lambda request: -request[1]):
        pending = [start]
        while pending:
            block = pending.pop()
            reached = [
                each for each in (*code.cfg.by_start[block].successors, *callees.get(block, ())) if each not in caps
            ]
            caps.update(dict.fromkeys(reached, registers))
            pending += reached
    return caps


def _option(code: Function) -> int | None:
    found = re.search(r"-maxrregcount[ =](\d{1,4})\b", code.cubin.ptxas_options)
    return max(int(found[1]), _LOWEST_CAP) if found else None


def _listed_cap(code: Function, spills: Spills) -> RegisterCap:
    """A listing has no launch bounds and no options, but a function that spills has used all that it could."""
    if not spills.sites:
        return RegisterCap(MAX_REGISTERS, CapCause.UNKNOWN, "or lower (a listing does not give it)", MAX_REGISTERS)
    named = (int(number) for each in code.instructions for number in re.findall(r"\bR(\d{1,3})\b", each.text))
    used = code.info.registers or min(max(named, default=0) + 1 + _RESERVED, MAX_REGISTERS)
    return RegisterCap(used, CapCause.UNKNOWN, "going by what it uses (a listing does not give it)", used)


def _device_function_cap(code: Function) -> RegisterCap:
    used = code.info.registers or MAX_REGISTERS
    if (option := _option(code)) and option >= used:
        return RegisterCap(option, CapCause.MAXRREGCOUNT, "set by -maxrregcount", option)
    reason = "the count that it uses (the cubin does not give a device function's cap)"
    return RegisterCap(used, CapCause.UNKNOWN, reason, used)


def _blocks_asked_for(code: Function, entry: Entry, least: int, most: int) -> str:
    """Several block counts can give one cap, and only the PTX says which was written."""
    if least == most:
        return str(most)
    ptx = ptx_function(code, entry)
    written = ptx and ptx.directives.get("minnctapersm")
    return str(written) if written else f"{least} to {most}"


def _cause(code: Function, entry: Entry, cap: int) -> tuple[CapCause, str]:
    if cap >= MAX_REGISTERS:
        return CapCause.HARDWARE, "the most that a thread can have"
    # Launch bounds override the option.
    if bounds := code.info.max_threads or code.info.required_threads:
        threads = max(prod(bounds), 1)
        blocks, with_more = (
            blocks_by_registers(code.cubin.sm, Footprint(threads, registers)) for registers in (cap, cap + 1)
        )
        if blocks > with_more:
            several = f" and {_blocks_asked_for(code, entry, with_more + 1, blocks)} blocks an SM" if blocks > 1 else ""
            return CapCause.LAUNCH_BOUNDS, f"set by launch bounds of {threads} threads{several}"
    if _option(code) == cap:
        return CapCause.MAXRREGCOUNT, "set by -maxrregcount"
    if code.cubin.ptxas_options:
        return CapCause.MAXNREG, "set by __maxnreg__ (.maxnreg in PTX)"
    return CapCause.MAXNREG_OR_OPTION, "set by __maxnreg__ or -maxrregcount"
