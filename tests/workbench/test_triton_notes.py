"""A Triton kernel's TTGIR, from its cache to a recording to its instructions, and what Inductor fused."""

import shutil
from dataclasses import replace

import pytest

import ikp_wb
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.ptx.locations import locations
from ikp_wb.disasm.ttgir import parse_ttgir
from ikp_wb.workbench.queries.triton import layouts_of, telling_line, ttgir_of
from ikp_wb.workbench.record.embed import read_sources
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.targets.triton_cache import TritonCaches
from tests.code import compiled
from tests.support import ROOT
from tests.workbench.recording.support import COLLECTED

TWICE = ROOT / "tests/data/triton/twice.cubin"
COMMENTED = TWICE.with_name("commented.ptx")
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


def test_show_gives_a_places_operations_with_its_ptx():
    function = ikp_wb.open(TWICE)["twice"]
    shown = function.show("twice.py:23", ptx=True)
    assert "tt.store" in shown
    assert "math.exp2" not in shown
    assert "TTGIR" not in function.show("twice.py:23")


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
    assert TritonCaches(sources).ttgir(Cubin(data, "twice")) == text
    assert TritonCaches().ttgir(Cubin(data, "twice")) is None


def lines_of_loads(analysis):
    loads = (each.offset for each in analysis.code.instructions if each.opcode == "LDG")
    return {(bool(analysis.nesting(load)), *(frame.line for frame in analysis.code.source(load))) for load in loads}


def test_the_calls_that_triton_names_only_in_comments_reach_a_cubin_and_its_recording(twice, tmp_path, monkeypatch):
    cache = tmp_path / "cache/A"
    cache.mkdir(parents=True)
    shutil.copy(TWICE, cache)
    shutil.copy(COMMENTED, cache / "twice.ptx")
    assert {lines[1:] for lines in lines_of_loads(twice)} == {(14,)}
    called = lines_of_loads(ikp_wb.open(cache)["twice"].analysis)
    assert (False, 14, 20) in called
    assert {lines for lines in called if lines[0]} == {(True, 14, 22)}

    monkeypatch.setenv("TRITON_CACHE_DIR", str(cache.parent))
    assert lines_of_loads(ikp_wb.open(TWICE)["twice"].analysis) == called
    embedded = TritonCaches().notes_to_embed(twice.code.cubin)
    assert TritonCaches(embedded, lambda _path: False).ptx(twice.code.cubin) == COMMENTED.read_bytes()


def test_the_calls_of_another_build_are_not_taken(twice, tmp_path):
    shutil.copy(TWICE, tmp_path)
    (tmp_path / "twice.ptx").write_text(COMMENTED.read_text().replace("1 14 19", "1 15 19"))
    assert lines_of_loads(ikp_wb.open(tmp_path)["twice"].analysis) == lines_of_loads(twice)


def test_a_call_in_a_comment_needs_a_file_that_alone_has_its_name():
    ptx = [
        ".loc 1 5 1 // inner.py:5:1 @[ same.py:6:1 @[ absent.py:7:1 @[ outer.py:8:1 ] ] ]",
        "ret;",
        *(f'.file {number} "/{name}.py"' for number, name in enumerate(["inner", "a/same", "b/same", "outer"], 1)),
    ]
    assert locations(ptx, {2}) == {2: (("/inner.py", 5), ("/outer.py", 8))}


def test_an_inductor_kernel_names_what_it_fuses_from_its_cache_and_from_a_recording(tmp_path):
    kernel, other, launcher = (tmp_path / "cache" / (letter * 2) / f"c{letter * 51}.py" for letter in "abc")
    for file in (kernel, launcher):
        file.parent.mkdir(parents=True)
    kernel.write_text("def triton_poi_fused_0(): pass\n")
    launcher.write_text(
        f"# kernel path: {other}\n# Topologically Sorted Source Nodes: [y], Original ATen: [aten.sum]\n"
        f"# kernel path: {kernel}\n# Topologically Sorted Source Nodes: [x], Original ATen: [aten._to_copy, aten.add]\n"
    )
    (tmp_path / "k.cu").write_text(f'#line 1 "{kernel}"\nextern "C" __global__ void k(int* out) {{ *out = 1; }}\n')
    cubin = compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-lineinfo")
    function = ikp_wb.open(cubin)["k"]
    assert function.to_dict()["fused_operations"] == ["aten._to_copy", "aten.add"]
    assert "   fuses: _to_copy, add" in function.report().splitlines()
    embedded = TritonCaches().notes_to_embed(function.analysis.code.cubin)
    nothing_readable = TritonCaches(embedded, lambda _path: False)
    assert nothing_readable.fused_operations(function.analysis.code.cubin) == ("aten._to_copy", "aten.add")
    assert TritonCaches({}, lambda _path: False).fused_operations(function.analysis.code.cubin) == ()
