import pytest

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.function import load_functions
from ikp_wb.disasm.missing_lines import is_wgmma
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from tests.code import RECORDED_CUBINS, compiled, cubin_at, functions_at
from tests.oracles import printed_lines
from tests.support import ARCHS, CUBINS, KERNELS, RECORDINGS


def assert_agrees_with_nvdisasm(path):
    printed = printed_lines(Nvdisasm(), cubin_at(path))
    compared = 0
    for name, function in functions_at(path).items():
        for offset in function.index_of:
            chain, ptx_line = printed[name][offset]
            # nvdisasm prints no source lines for a linked cubin's second translation unit, and an MMA's wrongly.
            if chain and not is_wgmma(function.instructions[function.index_of[offset]]):
                assert ([frame[:2] for frame in function.source(offset)], function.ptx_line(offset)) == (
                    chain,
                    ptx_line,
                )
                compared += 1
    assert compared > 20


WITH_LINES = [path for path in RECORDED_CUBINS if path.name != "steps.cubin"]


@pytest.mark.parametrize("path", [CUBINS / f"cflow.{arch}.cubin" for arch in ARCHS] + WITH_LINES, ids=lambda p: p.name)
def test_chains_and_ptx_lines_agree_with_nvdisasm(path):
    assert_agrees_with_nvdisasm(path)


@pytest.mark.parametrize("flags", [("-G",), ("-lineinfo", "-rdc=true")])
def test_chains_agree_with_nvdisasm_in_debug_and_relocatable_code(flags, tmp_path):
    assert_agrees_with_nvdisasm(compiled(KERNELS / "cflow.cu", tmp_path / "cflow.cubin", *flags))


def test_an_inlined_frame_names_its_function():
    function = functions_at(RECORDINGS / "phases/phases.cubin")["_Z6phasesPfPKfi"]
    inner, outer = function.source(0x20)
    assert "__activemask" in inner.function
    assert (str(outer), outer.function) == ("phases.cu:19", None)


def test_the_ptx_line_holds_the_instruction_that_was_compiled():
    chase = functions_at(RECORDINGS / "zoo/zoo.cubin")["chase"]
    assert chase.at(0x100).opcode == "LDG"
    assert chase.ptx[chase.ptx_line(0x100) - 1].lstrip().startswith("ld.global")


def test_a_damaged_line_table_costs_only_the_lines():
    whole = cubin_at(RECORDINGS / "zoo/zoo.cubin")
    data = bytearray(whole.data)
    start = whole.elf.section(".debug_line").offset
    data[start : start + 4] = b"\xff\xff\xff\x7f"
    damaged = Cubin(bytes(data), "zoo.cubin")
    (chase,) = load_functions(damaged, ["chase"])
    assert (chase.source(0x100), len(chase.instructions)) == ((), 20)
    assert ".debug_line" in debug_info(damaged).problem
