"""A listing opens as the cubin that it was printed from does."""

import re
import subprocess
from functools import cache

import pytest

from benchmarks.libraries import nvidia_tool
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.function import load_functions, parse_function
from ikp_wb.disasm.listings.packing import pack_listing
from ikp_wb.disasm.listings.text import is_listing, read_listing
from ikp_wb.disasm.sass.listing import split_listing
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.program import open_program
from tests.code import compiled, cubin_at, functions_at
from tests.containers import ZOO, written
from tests.support import CUBINS, DATA, KERNELS, nvcc

CFLOW = CUBINS / "cflow.sm_90a.cubin"


@cache
def printed(tool, *arguments):
    return subprocess.run([nvidia_tool(tool), *arguments], capture_output=True, text=True, check=True).stdout


def opened(text):
    packed = pack_listing(read_listing(text), "it")
    return {f.info.name: f for data in packed.cubins for f in load_functions(Cubin(data, "it"))}, packed


def shape(function):
    """The instructions, the edges and the subroutines' places."""
    code = [(each.offset, each.guard, each.mnemonic) for each in function.instructions]
    return code, set(function.cfg.edges), [routine.start for routine in function.routines], function.info.kind


def has_switch(function):
    return any(instruction.opcode in ("BRX", "BRXU") for instruction in function.instructions)


def as_compiler_explorer(text):
    """It drops offsets, semicolons and directives, and demangles."""
    kept = re.findall(r"^(?:(?!\.text)(\S+:)|\s+/\*[0-9a-f]{4}\*/\s+([^;\n]+);.*)$", text, re.MULTILINE)
    return "\n".join(label or f" {code}" for label, code in kept).replace("_Z2f1Pii", "f1(int*, int)")


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "sm_120"])
def test_cuobjdumps_listing_gives_the_graph_and_the_control_bits(arch):
    path = CUBINS / f"cflow.{arch}.cubin"
    listed, packed = opened(printed("cuobjdump", "-sass", "-res-usage", path))
    assert (listed.keys(), packed.unread) == (functions_at(path).keys(), [])
    for name, real in functions_at(path).items():
        assert listed[name].cubin.code(name) == real.cubin.code(name)
        assert (listed[name].cubin.arch, listed[name].info.registers) == (arch, real.info.registers)
        if has_switch(real):
            assert all(block.predecessors for block in listed[name].cfg.blocks[1:])
        else:
            assert shape(listed[name]) == shape(real)
    assert ["no jump tables" in warning for warning in packed.warnings] == [True]


def test_nvdisasms_whole_listing_loses_nothing():
    listed, packed = opened(printed("nvdisasm", "-gi", "-hex", ZOO).replace("\n", "  \n"))
    assert packed.warnings == []
    for name, real in functions_at(ZOO).items():
        assert listed[name].instructions == real.instructions
        for figure in ("registers", "stack_bytes", "shared_bytes", "spill_offsets", "size"):
            assert getattr(listed[name].info, figure) == getattr(real.info, figure)
        assert [listed[name].source(at)[-1][:2] for at in real.index_of] == [
            real.source(at)[-1][:2] for at in real.index_of
        ]


@pytest.mark.parametrize("respell", [str, as_compiler_explorer])
def test_labels_give_the_whole_graph_with_or_without_offsets(respell):
    listed, packed = opened(respell(printed("nvdisasm", "-c", CFLOW)))
    assert {name: shape(each) for name, each in listed.items()} == {n: shape(f) for n, f in functions_at(CFLOW).items()}
    assert all(call.routine for call in listed["c_call"].calls)
    assert "no control bits" in packed.warnings[-1]
    assert listed["c_call"].cubin.sm == 90


def test_before_volta_a_sync_goes_where_its_ssy_said():
    """nvdisasm names those targets and cuobjdump does not, so they are taken out here, and must come back."""
    text = (DATA / "before_turing/cflow.sm_61.sass").read_text()
    cubin = cubin_at(DATA / "before_turing/cflow.sm_61.cubin")
    listed, _ = opened(re.sub(r"(SYNC|BRK) +\(\*.*\*\)", r"\1", text))
    for name, listing in split_listing(text).items():
        assert shape(listed[name]) == shape(parse_function(cubin, name, listing, Nvdisasm()))


def test_tritons_spelling():
    rows = ["MOV R1, c[0x0][0x28];", "LBB0:", "IADD3 R0, R0, 0x1, RZ;", "@P0 BRA LBB0;", "EXIT;"]
    listed, _ = opened("Function:add\n" + "\n".join(row if ":" in row else f"--:-:-:Y:2\t{row}" for row in rows))
    assert [loop.header for loop in listed["add"].loops] == [0x10]


def test_a_listing_that_is_cut_short_or_has_a_hole_is_not_taken_for_whole():
    lines = printed("cuobjdump", "-sass", ZOO).split("\n")
    assert "only a part of" in opened("\n".join(lines[:30]))[1].unread[0]
    listed, packed = opened("\n".join(lines[:20] + lines[24:]))
    assert (len(listed), "are missing after" in packed.unread[0]) == (5, True)


@pytest.mark.parametrize("path", [KERNELS / "cflow.cu", KERNELS / "wgmma_clean.ptx", DATA / "recordings/README.md"])
def test_other_text_is_no_listing(path):
    assert not is_listing(path.read_text())


def test_a_listing_is_a_target_with_the_same_spills(tmp_path):
    path = written(tmp_path / "zoo.txt", printed("cuobjdump", "-sass", ZOO).replace("\n", "\r\n").encode("utf-16"))
    found = [program.analyze(*program.select("spill_hot")) for program in map(open_program, (path, ZOO))]
    assert [site.offset for site in found[0].spills.sites] == [site.offset for site in found[1].spills.sites]
    assert (found[0].code.info.stack_bytes, found[0].code.info.registers, found[0].entry.shared_bytes) == (
        192,
        None,
        None,
    )


def test_labels_that_were_named_by_hand():
    listed, _ = opened("k:\n MOV R0, RZ;\nAGAIN:\n IADD3 R0, R0, 0x1, RZ;\n @P0 BRA AGAIN;\n EXIT;")
    assert [loop.header for loop in listed["k"].loops] == [0x10]


def test_a_folders_listings_are_read_beside_a_recording_and_not_beside_a_binary(tmp_path):
    written(tmp_path / "k.sass", "Function : mine\n MOV R0, RZ;\n MOV R1, RZ;\n EXIT;")
    written(tmp_path / "run.ncu-rep", (DATA / "recordings/late_join/late_join.ncu-rep").read_bytes())
    program = open_program(tmp_path)
    assert {entry.name: program.is_measured(entry) for entry in program.entries} == {"late_join": True, "mine": False}
    written(tmp_path / "k.cubin", (DATA / "recordings/late_join/late_join.cubin").read_bytes())
    assert [entry.name for entry in open_program(tmp_path).entries] == ["late_join"]


def test_a_comment_after_a_functions_name_is_no_part_of_it():
    (function,) = read_listing("Function : _Z1kPf    // Kernel entry\n/*0000*/ MOV R1, R2 ;\n/*0010*/ EXIT ;")
    assert function.name == "_Z1kPf"


def test_julias_locations_are_source_lines():
    (function,) = read_listing("k:\n; Location /src/k.jl:12\n MOV R1, R2 ;\n EXIT ;")
    assert function.rows[0].source == (("/src/k.jl", 12),)


def test_a_listing_claims_no_cause_for_the_register_cap(tmp_path):
    program = open_program(written(tmp_path / "zoo.sass", printed("cuobjdump", "-sass", ZOO).encode()))
    pressure = program.analyze(*program.select("spill_hot")).pressure
    cap = pressure.cap_at(0)
    assert (cap.registers, cap.cause) == (cubin_at(ZOO).functions["spill_hot"].registers, "unknown")


def test_the_slow_path_of_sin_is_known_without_its_name(tmp_path):
    source = written(tmp_path / "k.cu", b"__global__ void k(double* p) { *p = sin(*p); }")
    listing = printed("cuobjdump", "-sass", compiled(source, tmp_path / "k.cubin", arch="sm_86"))
    program = open_program(written(tmp_path / "k.sass", listing.encode()))
    assert program.analyze(program.entries[0]).findings == ()


def test_cuobjdumps_ptx_is_assembled_module_by_module(tmp_path):
    source = written(tmp_path / "k.cu", b'extern "C" __global__ void k(float* p) { *p += 1; }')
    nvcc("-fatbin", *(f"-gencode=arch=compute_{sm},code=compute_{sm}" for sm in (80, 90)), source, "-o", tmp_path / "k")
    program = open_program(written(tmp_path / "k.txt", printed("cuobjdump", "-ptx", tmp_path / "k").encode()))
    assert [(entry.name, entry.arch) for entry in program.entries] == [("k", "sm_80"), ("k", "sm_90")]
