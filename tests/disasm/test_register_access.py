"""Reads and writes, decoded from the text, against nvdisasm's own account."""

import pytest

from ikp_wb.disasm.function_accesses import function_accesses
from ikp_wb.disasm.sass import opcodes, operand_widths
from ikp_wb.disasm.sass.life_ranges import Row
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.disasm.sass.register_access import access_of, copied_register
from ikp_wb.disasm.sass.registers import mask_of, names
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from tests.code import BUILT_CUBINS, compiled, functions_at, instructions_of
from tests.life_ranges import comparable, disagreements
from tests.support import ARCHS, DATA, KERNELS, RECORDINGS
from tests.written import analysis_of


def access(text, sm=90):
    return access_of(instructions_of(text, "EXIT")[0], sm)


def registers(spans):
    return sum(mask_of(name, int(count or 1)) for name, _, count in (span.partition("*") for span in spans.split()))


@pytest.mark.parametrize("arch", [*ARCHS[:-1], "sm_120a"])
def test_tensor_texture_atomic_and_conversion_forms_equal_nvdisasms(arch, tmp_path):
    cubin = compiled(KERNELS / "operand_forms.cu", tmp_path / "forms.cubin", arch=arch)
    compared, different = disagreements(list(functions_at(cubin).values()))
    assert compared > 600
    assert different == []


@pytest.mark.parametrize(
    "cubin",
    [*(path for path in BUILT_CUBINS if path.name.startswith("cflow")), RECORDINGS / "triton_matmul/mm.cubin"],
    ids=lambda path: path.name,
)
def test_control_flow_and_triton_equal_nvdisasms(cubin):
    compared, different = disagreements(list(functions_at(cubin).values()))
    assert compared > 300
    assert different == []


def test_every_form_in_the_libraries_equals_what_nvdisasm_said():
    rows = [line.split("\t") for line in (DATA / "library_forms.tsv").read_text().splitlines() if line[0] != "#"]
    assert len(rows) > 700
    for sm, text, reads, writes in rows:
        instruction = instructions_of(text, "EXIT")[0]
        ours = access_of(instruction, int(sm))
        mine, theirs = comparable(instruction, int(sm), ours, Row(registers(reads), registers(writes)))
        assert (mine, ours.exact) == (theirs, True), text


@pytest.mark.parametrize(
    ("text", "sm", "reads", "writes"),
    [
        ("P2R R4, PR, RZ, 0x5", 90, "P0 P2", "R4"),
        ("R2P PR, R4, 0x6", 90, "R4", "P1 P2"),
        ("UR2UP UPR, UR4, 0x1", 90, "UR4", "UP0"),
        ("LDGSTS.E.128 [R3], desc[UR4][R6.64], P1", 90, "P1 R3 R6*2 UR4*2", ""),
        ("TEX.LL R14, R4, R2, R7, UR4, 2D", 100, "R2*2 R7 UR4*2", "R4*2 R14*2"),
        ("TEXS.LL.T R12, R2, R4, R17, 0x50, 2D, RGBA", 61, "R4*2 R17", "R2*2 R12*2"),
        ("IADD R2.CC, R0, c[0x0][0x140]", 61, "R0", "R2 CC"),
        ("IADD.X R3, R1, c[0x0][0x144]", 61, "R1 CC", "R3"),
    ],
)
def test_forms_that_nvdisasm_13_cannot_vouch_for(text, sm, reads, writes):
    assert (access(text, sm).reads, access(text, sm).writes) == (registers(reads), registers(writes))


@pytest.mark.parametrize(
    ("text", "kills"),
    [("MOV R4, R5", ("R4",)), ("@PT MOV R4, R5", ("R4",)), ("@P0 MOV R4, R5", ()), ("MOV R4, R5, 0x2", ())],
)
def test_only_a_write_in_every_lane_kills(text, kills):
    assert (names(access(text).writes), names(access(text).kills)) == (("R4",), kills)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("MOV R4, R5", "R5"),
        ("IMAD.MOV.U32 R4, RZ, RZ, R5", "R5"),
        ("IMAD.MOV R4, RZ, RZ, -R5", ""),
        ("MOV R4, 0x1", ""),
        ("FADD R4, RZ, R5", ""),
    ],
)
def test_copies_are_told_from_arithmetic(text, source):
    assert copied_register(instructions_of(text)[0]) == registers(source)


def test_nvdisasm_is_asked_about_an_unknown_opcode(monkeypatch):
    code = functions_at(DATA / "cubins/spill.sm_90a.cubin")["k_spill64"]
    expected = function_accesses(code)
    monkeypatch.delitem(opcodes._TABLE, "DFMA")
    monkeypatch.delitem(operand_widths._BY_MODIFIERS, "DFMA")
    monkeypatch.setattr("ikp_wb.disasm.sass.register_access._memo", {})
    assert not all(access_of(instruction, 90).exact for instruction in code.instructions)
    assert function_accesses(code) == expected


def test_where_nvdisasm_cannot_be_asked_an_unknown_opcode_is_guessed_and_says_so(tmp_path):
    code = analysis_of("FNEW R4, R5, P0", "EXIT").code
    code.tool = Nvdisasm(str(tmp_path / "missing"))
    guess, _ = function_accesses(code)
    assert (names(guess.reads), names(guess.writes), guess.exact) == (("P0", "R5"), ("R4",), False)


def test_the_table_gives_pipe_space_traits_and_meaning():
    atomic = describe("ATOMS")
    assert (atomic.pipe, atomic.space, atomic.known) == (Pipe.MEMORY, Space.SHARED, True)
    assert atomic.traits == Trait.LOAD | Trait.STORE | Trait.ATOMIC | Trait.PER_LANE
    assert all(opcode.meaning for opcode in opcodes._TABLE.values())
    assert not describe("FNEW").known
