"""Counting a function's instructions from its bytes alone, without the branch to itself and the NOPs that end it."""

import struct

from ikp_wb.disasm.elf.reader import Buffer

# Without their control bits. sm_90 moved part of a branch's distance.
NOP = bytes.fromhex("18790000 00000000 00000000")
SELF_BRANCHES = (bytes.fromhex("47790000 f0ffffff ffff8303"), bytes.fromhex("4779fc00 fcffffff ffff8303"))
# Before Volta, the distance is longer where a control word follows the branch.
OLD_NOP = bytes.fromhex("000f0700 0000b050")
OLD_SELF_BRANCHES = (bytes.fromhex("0f0087ff ff0f40e2"), bytes.fromhex("0f0007ff ff0f40e2"))

_without_control = struct.Struct("12s").unpack_from


def count_instructions(code: Buffer, instruction_bytes: int) -> int:
    if instruction_bytes == 8:
        words = [bytes(code[at : at + 8]) for at in range(0, len(code), 8) if at % 32]
        while words and words[-1] == OLD_NOP:
            words.pop()
        return len(words) - (len(words) > 1 and words[-1] in OLD_SELF_BRANCHES)
    at = len(code) // 16 * 16 - 16
    while at >= 0 and _without_control(code, at)[0] == NOP:
        at -= 16
    return at // 16 + 1 - (at > 0 and _without_control(code, at)[0] in SELF_BRANCHES)
