"""The verdict on two listings: renaming is nothing, reordering is scheduling, and anything else is a change."""

import random
import re
from itertools import pairwise

import pytest
from msgspec.structs import replace

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.listing import parse_listing
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import GPRS, names
from ikp_wb.workbench.analysis.diff.edits import CodeDiff, Edit
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from tests.code import functions_at, instructions_of
from tests.support import CUBINS, RECORDINGS

REAL = [CUBINS / f"{name}.{arch}.cubin" for name in ("cflow", "spill", "late_reconv") for arch in ("sm_75", "sm_120")]
REAL += [RECORDINGS / "zoo/zoo.cubin", RECORDINGS / "triton_matmul/mm.cubin"]


def analysis_of(code, instructions=None, **info):
    code = Function(code.cubin, code.info._replace(**info), instructions or code.instructions, code.tool)
    return FunctionAnalysis(Entry(code.info.name, code.cubin.arch, "", code.info, lambda: code.cubin), code)


def edits(old, new, **info):
    """Compare two listings whose instructions are split by semicolons."""
    host = functions_at(CUBINS / "spill.sm_75.cubin")["k_array"]
    sides = (instructions_of(*(line.strip() for line in text.split(";"))) for text in (old, new))
    return set(CodeDiff(*(analysis_of(host, side, **info) for side in sides)).tally) - {Edit.SAME}


def rewritten(code, rewrite):
    """Return the instructions with `rewrite(index, text)` for each text."""
    listing = "\n".join(f"  /*{i.offset:04x}*/ {rewrite(n, i.text)} ;" for n, i in enumerate(code.instructions))
    parsed = parse_listing(listing, code.cubin.code(code.info.name))
    return [replace(new, targets=old.targets) for new, old in zip(parsed, code.instructions, strict=True)]


def self_contained(path):
    """Registers that the calling convention names cannot be renamed."""
    return [code for code in functions_at(path).values() if all(call.routine for call in code.calls)]


LOADS = "LDC.64 R2, c[0x0][0x160]; LDG.E R4, [R2]; LDG.E R5, [R2+0x4]"


def test_registers_may_be_allocated_anew():
    old = f"{LOADS}; FADD R4, R4, -R5; FMUL R4, R4, R5; STG.E [R2], R4; EXIT"
    new = "LDC.64 R8, c[0x0][0x160]; LDG.E R7, [R8]; LDG.E R0, [R8+0x4]; FADD R3, R7, -R0; FMUL R0, R3, R0"
    assert edits(old, f"{new}; STG.E [R8], R0; EXIT") == set()


def test_reordering_alone_is_scheduling():
    rest = "FADD R4, R4, -R5; STG.E [R2], R4; EXIT"
    swapped = "LDC.64 R2, c[0x0][0x160]; LDG.E R5, [R2+0x4]; LDG.E R4, [R2]"
    assert edits(f"{LOADS}; {rest}", f"{swapped}; {rest}") == {Edit.RESCHEDULED}
    assert edits(f"{LOADS}; {rest}", f"{LOADS}; NOP; {rest}") == {Edit.RESCHEDULED}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("FADD R6, R4, -R5", "FADD R6, R5, -R4"),
        ("FADD R6, R2, 1", "FADD R6, R3, 1"),  # The other half of one result.
        ("FADD R4, R4, 1; FMUL R6, R4, 2", "FMUL R6, R4, 2; FADD R4, R4, 1"),
        (
            "FSETP.GT.AND P0, P1, R4, RZ, PT; @P0 MOV R6, 0x1",
            "FSETP.GT.AND P0, P1, R4, RZ, PT; @P1 MOV R6, 0x1",
        ),
        (  # Where both guards hold, the later write wins.
            "FSETP.GT.AND P0, PT, R4, RZ, PT; FSETP.LT.AND P1, PT, R5, RZ, PT; @P0 MOV R6, 0x1; @P1 MOV R6, 0x2",
            "FSETP.GT.AND P0, PT, R4, RZ, PT; FSETP.LT.AND P1, PT, R5, RZ, PT; @P1 MOV R6, 0x2; @P0 MOV R6, 0x1",
        ),
        ("BAR.SYNC 0x0; LDS R6, [R4]", "LDS R6, [R4]; BAR.SYNC 0x0"),
        (
            "BSSY B0, `(.L_x_1); BSSY B1, `(.L_x_1); BREAK B0; .L_x_1:; MOV R6, R4",
            "BSSY B0, `(.L_x_1); BSSY B1, `(.L_x_1); BREAK B1; .L_x_1:; MOV R6, R4",
        ),
        (
            "@P0 BRA `(.L_x_1); @P1 BRA `(.L_x_2); STS [R4], R4; .L_x_1:; STS [R5], R5; .L_x_2:; MOV R6, R4",
            "@P0 BRA `(.L_x_2); @P1 BRA `(.L_x_1); STS [R4], R4; .L_x_1:; STS [R5], R5; .L_x_2:; MOV R6, R4",
        ),
    ],
)
def test_the_same_operations_wired_another_way_are_a_change(old, new):
    assert Edit.REWIRED in edits(*(f"{LOADS}; {middle}; STG.E [R2], R6; EXIT" for middle in (old, new)))


def test_writes_under_opposite_guards_may_trade_places():
    arms = ["@P0 MOV R6, 0x1", "@!P0 MOV R6, 0x2"]
    sides = (f"{LOADS}; FSETP.GT.AND P0, PT, R4, R5, PT; {a}; {b}; STG.E [R2], R6; EXIT" for a, b in (arms, arms[::-1]))
    assert edits(*sides) == {Edit.RESCHEDULED}


def test_work_that_leaves_a_loop_is_a_change_and_work_that_crosses_a_branch_is_scheduling():
    work, store = "FMUL R6, R4, R5", "STG.E [R2], R6"
    loop = "{}; .L_x_0:; {}; @P0 BRA `(.L_x_0); EXIT"
    assert edits(loop.format(LOADS, f"{work}; {store}"), loop.format(f"{LOADS}; {work}", store)) == {Edit.REWIRED}
    before, after = f"{LOADS}; @P0 EXIT; {work}; {store}; EXIT", f"{LOADS}; {work}; @P0 EXIT; {store}; EXIT"
    assert edits(before, after) == {Edit.RESCHEDULED}


def test_the_registers_of_the_calling_convention_keep_their_meaning():
    done = "RET.ABS.NODEC R20 0x0"
    assert edits(f"FADD R4, R4, -R5; {done}", f"FADD R4, R5, -R4; {done}", kind="device") == {Edit.REWIRED}
    call = "CALL.ABS.NOINC `(f); EXIT"
    assert Edit.REWIRED in edits(f"MOV R4, 0x1; MOV R5, 0x2; {call}", f"MOV R5, 0x1; MOV R4, 0x2; {call}")


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_real_code_with_its_registers_renamed_is_the_same(path):
    chance = random.Random(1)
    for code in self_contained(path):
        # Wide operands take runs of up to four, and R1 is the stack pointer. A warpgroup's take far more.
        groups = list(range(1, 5 if "HGMMA" in {i.opcode for i in code.instructions} else 63))
        moved = dict(zip(groups, chance.sample(groups, len(groups)), strict=True))

        def rename(match, moved=moved):
            group, word = divmod(int(match[1]), 4)
            return f"R{moved.get(group, group) * 4 + word}"

        renamed = rewritten(code, lambda _, text: re.sub(r"\bR(\d+)", rename, text))
        assert set(CodeDiff(analysis_of(code), analysis_of(code, renamed)).tally) == {Edit.SAME}, code.info.name


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_real_code_with_one_input_taken_from_another_live_register_is_changed(path):
    chance = random.Random(2)
    tried = 0
    for code in self_contained(path):
        old = analysis_of(code)
        swaps = list(input_swaps(code))
        for index, text in chance.sample(swaps, min(len(swaps), 3)):
            new = analysis_of(code, rewritten(code, lambda n, same, at=index, text=text: text if n == at else same))
            assert CodeDiff(old, new).tally[Edit.REWIRED], (code.info.name, code.instructions[index].text, text)
            tried += 1
    assert tried


def input_swaps(code):
    """Yield instructions that read, in place of their last input, what the one before them wrote."""
    for index, (before, instruction) in enumerate(pairwise(code.instructions), start=1):
        written = names(access_of(before, code.cubin.sm).kills & GPRS)
        last = instruction.operands[-1] if len(instruction.operands) > 2 else ""
        if written and re.fullmatch(r"R\d+", last) and last != written[0]:
            yield index, instruction.text.rpartition(last)[0] + written[0]
