"""Whether SASS that another tool printed is the code of a function, whatever that tool's spelling."""

import math
import re
from collections.abc import Mapping

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe

# Notes, reuse flags and memory descriptors are printed by some disassemblers and not by others.
_OPTIONAL = re.compile(r"\(\*.*?\*\)|\.reuse\b|\bdesc\[UR\d+\]|[{};]")
_TOKEN = re.compile(r"[-+]?(?:0x[0-9a-fA-F]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?![\w.])|[-!~|@]|[\w.]+")
_REGISTER = re.compile(r"U?[RP](?:\d+|Z|T)\b")
# The loader fills these in, so a running program's SASS holds an address where the cubin's holds a symbol or 0.
_RELOCATED = re.compile(r"`|@lo\(|@hi\(|\bLEPC\b")
_HOLDS_ADDRESS = Trait.CALL | Trait.RETURN | Trait.INDIRECT
_SHEET_ERROR = re.compile(r"#\w+[?!]|Err:\d+")
_PADDING = re.compile(r"NOP\b|BRA\b")


def first_difference(sass: Mapping[Offset, str], code: Function, *, opcodes_only: bool = False) -> str | None:
    """Return where the text departs from the function's code, or None if it is that code."""
    for instruction in code.instructions:
        text = sass.get(instruction.offset)
        if text is None:
            return f"the profile has no instruction at {instruction.offset:#x}, and the target has `{instruction.text}`"
        if not (instruction.opcode in re.split(r"\W+", text) if opcodes_only else _same(text, instruction)):
            theirs = " ".join(text.split())
            return f"at {instruction.offset:#x} the profile has `{theirs}` and the target has `{instruction.text}`"
    beyond = (offset for offset, text in sass.items() if offset not in code.index_of and not _PADDING.match(text))
    if (offset := min(beyond, default=None)) is not None:
        return f"the profile's code goes on at {offset:#x}, past the end of the target's"
    return None


def is_lost(text: str) -> bool:
    """Return whether a spreadsheet took a guarded instruction for a formula, and saved its error instead."""
    return _SHEET_ERROR.fullmatch(text) is not None


def _same(text: str, instruction: Instruction) -> bool:
    if is_lost(text):
        return instruction.guard is not None
    theirs, ours = _tokens(text), _tokens(instruction.text)
    if theirs == ours:
        return True
    if _RELOCATED.search(instruction.text) or describe(instruction.opcode).traits & _HOLDS_ADDRESS:
        head = ours.index(instruction.mnemonic) + 1 if instruction.mnemonic in ours else 0
        return theirs[:head] == ours[:head] and _registers(theirs) == _registers(ours)
    return len(theirs) == len(ours) and all(map(_same_token, theirs, ours))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_OPTIONAL.sub("", text))


def _registers(tokens: list[str]) -> list[str]:
    return list(filter(_REGISTER.match, tokens))


def _same_token(theirs: str, ours: str) -> bool:
    if theirs == ours:
        return True
    try:
        if "0x" in theirs or "0x" in ours:
            # One version prints -0x1 where another prints 0xffffffff.
            return (int(theirs, 16) - int(ours, 16)) % (1 << 32) == 0
        # Versions print more or fewer digits. Neighbouring floats lie further apart than this.
        return math.isclose(float(theirs), float(ours), rel_tol=1e-8)
    except ValueError:
        return False
