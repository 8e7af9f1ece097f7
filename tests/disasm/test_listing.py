import re

import pytest

from ikp_wb.disasm.errors import ToolError
from ikp_wb.disasm.sass.instruction import Predicate
from ikp_wb.disasm.sass.listing import parse_listing
from tests.code import BUILT_CUBINS, functions_at, instructions_of
from tests.support import ARCHS, CUBINS


def test_an_instruction_is_split_into_guard_opcode_and_operands():
    (load,) = instructions_of("@!P2 LDG.E.128 R4, desc[UR6][R2.64+0x10]")
    assert load.text == "@!P2 LDG.E.128 R4, desc[UR6][R2.64+0x10]"
    assert (load.guard, load.opcode, load.modifiers) == (Predicate("P2", True), "LDG", ("E", "128"))
    assert load.operands == ("R4", "desc[UR6][R2.64+0x10]")


def test_notes_are_not_part_of_the_text():
    assert instructions_of('STL [R1+0x80], R2 (*"SpillRefill"*)')[0].text == "STL [R1+0x80], R2"


def test_a_return_address_is_not_a_target():
    move, call, _ = instructions_of("MOV R20, 32@lo((k + .L_x_0@srel))", "CALL.ABS.NOINC `(f)", ".L_x_0:", "EXIT")
    assert (move.targets, move.operands[1]) == ((), "32@lo((k + 0x20@srel))")
    assert call.callee == "f"


def test_padding_is_left_out_but_an_endless_loop_is_not():
    padding = [".L_x_9:", "BRA `(.L_x_9)", "NOP", "NOP"]
    assert [i.text for i in instructions_of("EXIT", *padding)] == ["EXIT"]
    assert [i.text for i in instructions_of(".L_x_1:", "BRA `(.L_x_1)", *padding)] == ["BRA 0x0"]


def test_an_unreadable_line_is_an_error():
    with pytest.raises(ToolError, match="cannot read: 12 monkeys"):
        instructions_of("12 monkeys")


@pytest.mark.parametrize("path", BUILT_CUBINS, ids=lambda path: path.name)
def test_reuse_bits_are_set_exactly_where_nvdisasm_prints_reuse(path):
    for function in functions_at(path).values():
        assert all(bool(i.control.reuse) == (".reuse" in i.text) for i in function.instructions)


@pytest.mark.parametrize("arch", ARCHS)
def test_a_loaded_value_is_first_read_after_a_wait_on_its_scoreboard(arch):
    checked = 0
    for function in functions_at(CUBINS / f"cflow.{arch}.cubin").values():
        for block in function.cfg.blocks:
            for index, load in enumerate(block.instructions):
                later = block.instructions[index + 1 :] if load.opcode == "LDG" else ()
                uses = [
                    n for n, i in enumerate(later) if re.search(rf"\b{load.operands[0]}\b", " ".join(i.operands[1:]))
                ]
                if uses and load.control.write_scoreboard is not None:
                    assert any(load.control.write_scoreboard in i.control.waits_on for i in later[: uses[0] + 1])
                    checked += 1
    assert checked > 10


def test_an_indirect_call_before_volta_goes_on_at_its_return_address():
    listing = "        /*0008*/  PRET `(.L_x_1) ;\n        /*0010*/  JMX R3 ;\n.L_x_1:\n        /*0018*/  EXIT ;"
    assert parse_listing(listing, bytes(32), instruction_bytes=8)[1].targets == (0x18,)


def test_what_nvdisasm_leaves_out_keeps_its_place_and_its_label():
    """As in cuBLAS's turing_fp16_s1688gemm kernels, whose branch these bytes are."""
    text = "        /*0000*/  @P2 BRA.U `(.L_x_125) ;\n        /*0030*/  EXIT ;"
    branch, *rest = parse_listing(text, bytes.fromhex("47290000 01000000 00008003 00ca0f14") + bytes(48))
    assert (branch.text, branch.targets) == ("@P2 BRA.U 0x10", (0x10,))
    assert [(each.offset, each.opcode) for each in rest] == [(0x10, "UNLISTED"), (0x20, "UNLISTED"), (0x30, "EXIT")]
