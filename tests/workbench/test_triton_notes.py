"""A Triton kernel's TTGIR, from its cache to a recording to its instructions, and what Inductor fused."""

import shutil
from dataclasses import replace

import pytest

import ikp_wb
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.ttgir import parse_ttgir
from ikp_wb.workbench.queries.triton import layouts_of, telling_line, ttgir_of
from ikp_wb.workbench.record.embed import read_sources
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.targets import triton_cache
from tests.support import ROOT
from tests.workbench.recording.support import COLLECTED

TWICE = ROOT / "tests/data/triton/twice.cubin"
IR = r"""
#loc1 = loc("/caf\C3\A9/a \"b\".py":3:4)
#loc2 = loc("sum"(#loc1))
  tt.func @k(%p: i32 loc("p"(#loc1))) {
    scf.if %c {
      %x = tt.load %p {note = "loc(:-)"} loc(callsite(#loc2 at #loc3))
    } else {
      scf.yield loc(unknown)
    } loc(fused[#loc3, #loc1])
  } loc(#loc1)
#loc3 = loc("k.py":9:1 to :20)
"""


@pytest.fixture(scope="module")
def twice():
    return ikp_wb.open(TWICE)["twice"].analysis


def test_locations_leave_the_text_and_become_chains():
    inner, outer = ('/café/a "b".py', 3), ("k.py", 9)
    assert [(line.number, line.text.strip(), [frame[:2] for frame in line.source]) for line in parse_ttgir(IR)] == [
        (4, "tt.func @k(%p: i32) {", [inner]),
        (5, "scf.if %c {", [outer]),
        (6, '%x = tt.load %p {note = "loc(:-)"}', [inner, outer]),
        (7, "} else {", []),
        (8, "scf.yield", []),
        (9, "}", [outer]),
        (10, "}", [inner]),
    ]


def test_aliases_that_double_do_not_grow_without_end():
    doubling = [f"#loc{n + 1} = loc(callsite(#loc{n} at #loc{n}))" for n in range(200)]
    (line,) = parse_ttgir("\n".join(['#loc0 = loc("k.py":1:1)', *doubling, "tt.return loc(#loc200)"]))
    assert len(line.source) == 64


def test_of_two_copies_of_a_load_an_instruction_in_the_loop_goes_to_the_one_in_the_loop(twice):
    ir = ttgir_of(twice)
    before, inside = (line for line in ir.lines if "tt.load" in line.text)
    loads = [each.offset for each in twice.code.instructions if each.opcode == "LDG"]
    assert set(loads) <= ir.offsets_of(inside)
    assert telling_line(twice, ir, loads[0]) == before
    assert {telling_line(twice, ir, offset) for offset in loads if twice.nesting(offset)} == {inside}
    assert list(layouts_of(ir, before)) == ["#blocked"]


def test_an_instruction_goes_to_the_operation_of_its_line_that_makes_it(twice):
    ir = ttgir_of(twice)
    made = {each.opcode: telling_line(twice, ir, each.offset) for each in twice.code.instructions}
    for opcode, operation in {"MUFU": "math.exp2", "FADD": "arith.addf", "STG": "tt.store"}.items():
        assert operation in made[opcode].text


def test_another_kernels_ir_is_not_taken(tmp_path):
    shutil.copy(TWICE, tmp_path)
    (tmp_path / "twice.ttgir").write_text(IR)
    assert ttgir_of(ikp_wb.open(tmp_path / "twice.cubin")["twice"].analysis) is None


def test_a_recording_embeds_the_ir_of_the_very_cubin_that_ran(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    data, text = TWICE.read_bytes(), TWICE.with_suffix(".ttgir").read_bytes()
    for folder, cubin, ir in (("A", data + b"\0", b"a namesake's"), ("B", data, text), ("C", data[:-1], b"another")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "twice.cubin").write_bytes(cubin)
        (tmp_path / folder / "twice.ttgir").write_bytes(ir)
    sources, _ = read_sources(replace(open_recording(COLLECTED / "zoo.spool"), cubins={"twice": data}))
    shutil.rmtree(tmp_path / "B")
    assert triton_cache.find_ttgir(Cubin(data, "twice"), None, sources) == text
    assert triton_cache.find_ttgir(Cubin(data, "twice"), None, {}) is None
