"""SASS as Nsight Compute prints it, in a report or a CSV: with the addresses of the profiled run."""

import re
from collections.abc import Mapping

from ikp_wb.disasm.sass.instruction import Offset

TOOL = "Nsight Compute"
INSTRUCTION_BYTES = 16
_HEX = re.compile(r"\b0x[0-9a-f]{9,}\b")
_CALL = re.compile(r"\bCALL\.ABS\S*\s+(0x[0-9a-f]+)")
_BRANCH = re.compile(r"\b(?:BRA|BSSY|CALL\.REL)\b.*\b(0x[0-9a-f]+)")
_LAST = re.compile(r"(?:BRA(?! *!?U?P)|EXIT|RET|BPT|BRX|JMP|JMX|CALL)\b")  # With no guard.
_LONGEST_FUNCTION = 1 << 26


def stops_early(text: Mapping[Offset, str], base: int) -> bool:
    """Return whether a function's text lacks its end: it runs off its last instruction, or branches past it."""
    lines = [line.strip() for line in text.values() if not line.strip().startswith("NOP")]
    targets = (int(branch[1], 16) - base for line in lines if (branch := _BRANCH.search(line)))
    return not lines or not _LAST.match(lines[-1]) or any(max(text) < at < _LONGEST_FUNCTION for at in targets)


def relative_text(text: Mapping[Offset, str], base: int) -> dict[Offset, str]:
    """Return a function's text with the addresses that point into it as offsets."""
    end = base + max(text, default=0)

    def relative(match: re.Match[str]) -> str:
        address = int(match[0], 16)
        return hex(address - base) if base <= address <= end else match[0]

    return {offset: _HEX.sub(relative, line).strip() for offset, line in text.items()}


def call_site(caller: Mapping[Offset, str], callee: int) -> Offset | None:
    """Return a direct call to the function that was loaded at an address."""
    calls = {int(match[1], 16): offset for offset, line in caller.items() if (match := _CALL.search(line))}
    # On sm_90 a call's target is printed with its fields out of place: the address's bits 8 to 31 come out as bits 16
    # to 39.
    shifted = (offset for target, offset in calls.items() if target >> 16 & 0xFFFFFF == callee >> 8 & 0xFFFFFF)
    return calls.get(callee, next(shifted, None))
