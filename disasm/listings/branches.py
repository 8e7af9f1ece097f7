"""Where a listing's branches go, in nvdisasm's spelling.

cuobjdump and Nsight Compute print a target as a number, name no subroutine, and leave out jump tables. So

    /*00a0*/ MOV R10, 0xc0                       /*00a0*/ MOV R10, 0xc0
    /*00b0*/ CALL.REL.NOINC 0x130      becomes   /*00b0*/ CALL.REL.NOINC `($k$subroutine_1)
    /*00c0*/ @P0 BRA 0x20                        /*00c0*/ @P0 BRA `(.L_20)
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from msgspec import Struct

from ikp_wb.disasm.listings.model import ListedFunction, Row, is_local_label
from ikp_wb.disasm.sass.opcodes import Trait, describe

_HAS_TARGET = re.compile(r"(?:BRA|BSSY|SSY|PBK|PCNT|PRET|CAL|LEPC|CALL\.REL|WARPSYNC\.COLLECTIVE)\b")
_NUMBER = re.compile(r"(?<= )(?:`\(\.L\w+\) )?(0x[0-9a-f]+)$")  # Nsight Compute may print a label too.
_REFERENCE = re.compile(r'`\((?P<quoted>(?:(?!\(\*").)+)\)|(?P<bare>\.L_\w+|\bLBB\d+)')
_NOTE = re.compile(r' ?\(\*".*?"\*\)')
_OUR_LABEL = re.compile(r"\.L_([0-9a-f]+)\b")
_PUSHES = {"SSY": "SYNC", "PBK": "BRK", "PCNT": "CONT"}  # Before Volta: what goes to the target that each sets.
_ENDS_PATH = Trait.JUMP | Trait.EXIT | Trait.RETURN | Trait.TRAP


class Resolved(Struct, frozen=True):
    rows: Sequence[Row]  # Every target is `.L_OFFSET`, or a subroutine's symbol.
    subroutines: dict[int, str]  # By their first offset.
    has_guessed_tables: bool
    is_whole: bool  # False for a part of a function.


def resolve_branches(function: ListedFunction) -> Resolved:
    offsets = {row.offset for row in function.rows}
    subroutines = {at: _plain(name) for name, at in function.labels.items() if not is_local_label(name) and at}
    rows = [_with_our_labels(row, function, offsets) for row in function.rows]
    for index, row in enumerate(rows):
        if (start := _called(rows, index)) is not None:
            name = subroutines.setdefault(start, f"${_plain(function.name)}$subroutine_{start:x}")
            rows[index] = replace(row, text=row.text.replace(f".L_{start:x}", name))
    if any(row.opcode in _PUSHES for row in rows):
        _follow_the_stack(rows, [0, *subroutines])
    has_guessed_tables = _adopt_orphans(rows, subroutines, _plain(function.name))
    code = [row for row in rows if row.opcode != "NOP"]
    goes_outside = any(row.opcode == "BRA" and not _targets(row) for row in rows)
    is_whole = bool(code) and _ends_path(code[-1]) and not goes_outside
    return Resolved(rows, dict(sorted(subroutines.items())), has_guessed_tables, is_whole)


def _plain(symbol: str) -> str:
    """A demangled name has commas and spaces, which would split it as an operand."""
    return re.sub(r"[,\s]+", "_", symbol)


def _with_our_labels(row: Row, function: ListedFunction, offsets: set[int]) -> Row:
    def relabelled(match: re.Match[str]) -> str:
        name = match["quoted"] or match["bare"]
        if not is_local_label(name):
            is_callee = row.opcode in ("CALL", "CAL", "JCAL", "RET")
            # Anything else is an address, which may have a label inside.
            return f"`({_plain(name) if is_callee else _REFERENCE.sub(relabelled, name)})"
        label = f".L_{function.labels[name]:x}" if name in function.labels else ".L_unknown"
        return f"`({label})" if match["quoted"] or name.startswith("LBB") else label

    number = _NUMBER.search(row.text) if _HAS_TARGET.match(row.mnemonic) else None
    # After a register, a number is only the base of an indirect call.
    if number and not re.search(r"CALL\S* U?R\d", row.text):
        target = int(number[1], 16)
        # Before Volta, a target may be the control word ahead of its instruction.
        target += 8 if target not in offsets and target % 32 == 0 else 0
        return replace(row, text=f"{row.text[: number.start()]}`(.L_{target:x})") if target in offsets else row
    return replace(row, text=_REFERENCE.sub(relabelled, row.text)) if "L" in row.text or "`" in row.text else row


def _targets(row: Row) -> list[int]:
    return [int(offset, 16) for offset in _OUR_LABEL.findall(row.text)] if ".L_" in row.text else []


def _called(rows: Sequence[Row], index: int) -> int | None:
    """Return the subroutine that a row calls by a label. sm_80 also uses a CALL, with no return address, to jump."""
    row = rows[index]
    if row.opcode not in ("CALL", "CAL") or not (targets := _targets(row)) or not targets[0]:
        return None
    return_address = f", {row.offset + 16:#x}"
    sets_return = any(
        "MOV" in each.opcode and each.text.endswith(return_address) for each in rows[max(index - 64, 0) : index]
    )
    return targets[0] if sets_return or "NOINC" not in row.mnemonic else None


def _ends_path(row: Row) -> bool:
    is_jump = bool(describe(row.opcode).traits & _ENDS_PATH) or (row.opcode == "CALL" and bool(_targets(row)))
    return is_jump and not row.is_conditional


def _with_table(row: Row, targets: Sequence[int]) -> Row:
    labels = ",".join(f".L_{target:x}" for target in targets)
    return replace(row, text=f'{_NOTE.sub("", row.text)} (*"BRANCH_TARGETS {labels}"*)')


def _follow_the_stack(rows: list[Row], entries: Sequence[int]) -> None:
    """Before Volta, SYNC, BRK and CONT go where the latest SSY, PBK or PCNT on the path to them said."""
    index_of = {row.offset: index for index, row in enumerate(rows)}
    # A stack is a chain of (what pops it, target, the stack below).
    paths: list[tuple[int, _Stack]] = [(index_of.get(entry, 0), None) for entry in entries]
    seen = set()
    while paths:
        index, stack = paths.pop()
        if index in seen or index >= len(rows):
            continue
        seen.add(index)
        row = rows[index]
        if row.opcode in _PUSHES and _targets(row):
            stack = _Entry(_PUSHES[row.opcode], _targets(row)[0], stack)
        elif row.opcode in _PUSHES.values():
            entry = stack
            while entry and entry.popped_by != row.opcode:
                entry = entry.below
            if entry:
                rows[index] = row if _targets(row) else _with_table(row, [entry.target])
                paths.append((index_of[entry.target], entry if row.opcode == "CONT" else entry.below))
        elif Trait.JUMP in describe(row.opcode).traits:
            paths += ((index_of[target], stack) for target in _targets(row) if target in index_of)
        # A jump through an unknown table is most likely followed by its cases, and a breakpoint goes on.
        if not _ends_path(row) or describe(row.opcode).traits & (Trait.INDIRECT | Trait.TRAP):
            paths.append((index + 1, stack))


class _Entry(Struct, frozen=True):
    popped_by: str
    target: int
    below: "_Stack"


_Stack = _Entry | None


def _adopt_orphans(rows: list[Row], subroutines: dict[int, str], function: str) -> bool:
    """Give code that nothing jumps to a way in, and return whether that took guessing a jump table.

    It is a case of the last switch before it whose table is unknown, or else a function that a pointer may name.
    """
    reached = {target for row in rows for target in _targets(row)}
    calls_pointer = any(re.search(r"CALL\.REL\S* U?R\d", row.text) for row in rows)
    tables: dict[int, list[int]] = {}
    switch = None
    for index, (row, following) in enumerate(pairwise(rows)):
        if Trait.INDIRECT in describe(row.opcode).traits and "(*" not in row.text:
            switch = index
            tables[switch] = [following.offset]
        elif following.offset in subroutines:
            switch = None
        elif _ends_path(row) and following.offset not in reached and following.opcode != "NOP":
            if switch is not None:
                tables[switch].append(following.offset)
            elif calls_pointer and row.opcode != "BPT":
                subroutines[following.offset] = f"${function}$subroutine_{following.offset:x}"
    for index, targets in tables.items():
        rows[index] = _with_table(rows[index], targets)
    return bool(tables)
