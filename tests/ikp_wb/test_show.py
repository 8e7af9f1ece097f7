"""`show`: one place, small enough to read."""

import json
import re

import pytest

import ikp_wb
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.queries.analyses import AnalysisCache
from ikp_wb.workbench.queries.choice import function_with
from ikp_wb.workbench.queries.places import find_place
from ikp_wb.workbench.reports.place import show
from tests.support import RECORDINGS
from tests.support import ikp_wb as run

ZOO = RECORDINGS / "zoo/zoo.ncu-rep"


@pytest.fixture(scope="module")
def zoo():
    return ikp_wb.open(ZOO)


@pytest.fixture(scope="module")
def spill_hot(zoo):
    return zoo["spill_hot"]


@pytest.fixture(scope="module")
def matmul():
    return ikp_wb.open(RECORDINGS / "triton_matmul/mm.cubin").functions[0]


def answer(function, at, **options):
    return json.loads(show(function.analysis, at, "json", **options))


def test_a_counted_loop_s_trip_agrees_with_its_listing(spill_hot):
    loop = answer(spill_hot, "loop:0x540", most_bytes=None)
    opcodes = [re.search(r"[A-Z]{2,}\b", row["text"])[0] for row in loop["sass"]]
    trip = loop["trip"]
    assert (trip["basis"], trip["instructions"], trip["pipes"]["fp32"]) == ("counted", 155, opcodes.count("FFMA"))
    assert (trip["spill_stores"], trip["spill_reloads"]) == (opcodes.count("STL"), opcodes.count("LDL")) == (46, 52)
    assert {"space": "global", "op": "load", "bytes": 4, "count": 1} in trip["accesses"]
    assert loop["waits"][0]["reason"] == "long_scoreboard"


def test_a_trip_names_its_mma_shapes_and_copies(matmul):
    loop = max(matmul.analysis.code.loops, key=lambda loop: loop.size)
    shown = answer(matmul, f"loop:{loop.header:#x}", most_bytes=None)
    products = [row["text"].split()[0] for row in shown["sass"] if "GMMA" in row["text"]]
    assert shown["trip"]["mma"] == {products[0]: len(products)}
    assert shown["totals"]["samples"] is None


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("most_bytes", [4000, 8000])
def test_an_answer_fits_and_uses_its_room(spill_hot, matmul, form, most_bytes):
    for function, at in (spill_hot, "spill-in-loop"), (spill_hot, "function"), (matmul, "function"):
        text = show(function.analysis, at, form, ptx=True, most_bytes=most_bytes)
        assert 0.85 * most_bytes < len(text.encode()) <= most_bytes


def test_following_what_was_left_out_gives_every_instruction(spill_hot):
    seen, places = [], ["loop:0x540"]
    while places:
        shown = answer(spill_hot, places.pop())
        seen += [row["offset"] for row in shown["sass"] if row["inside"]]
        places += [cut.partition("--at ")[2] for cut in shown["left_out"] if "instruction" in cut]
    assert sorted(seen) == sorted(find_place(spill_hot.analysis, "loop:0x540").offsets)


NAMED_IN_REPORTS = re.compile(
    r"loop at \S+:\d+(?: \(0x\w+\))?|[\w-]+ at \w+\.\w+:\d+ \(0x\w+\)|[A-Z]+ at 0x\w+(?:, \w+\.\w+:\d+)?"
    r"|\b\w+\.(?:cu|py):\d+(?: \(0x\w+\))?|(?<![\w+\[])(?<!, )0x[0-9a-f]+0(?:-0x\w+)?(?=[.),:])"
)


def test_every_place_that_a_report_names_can_be_shown(zoo):
    for function in *zoo.select("spill_hot|chase|four_way"), ikp_wb.open(RECORDINGS / "phases/phases.cubin")["phases"]:
        places = {*NAMED_IN_REPORTS.findall(function.report()), *(region.name for region in function.analysis.regions)}
        places |= {finding.id for finding in function.findings}
        assert len(places) > 1
        for place in places:
            assert find_place(function.analysis, place).offsets, place


@pytest.mark.parametrize(
    ("at", "same_as"),
    [
        ("loop at zoo.cu:39", "loop:0x540"),
        ("loop at zoo.cu:39 (mainloop)", "loop:0x540"),
        ("mainloop", "loop:0x540"),
        ("loop:0x540 (loop at zoo.cu:39)", "loop:0x540"),
        ("spill-in-loop@zoo.cu:42 (high)", "spill-in-loop@zoo.cu:42"),
        ("loop:0x600", "loop:0x540"),
        ("  1. high spill-in-loop at zoo.cu:42", "spill-in-loop@zoo.cu:42"),
        ("1344", "0x540"),
        ("LDL at 0xb70, zoo.cu:42", "0xb70"),
        ("zoo.cu:42 (0xbe0)", "zoo.cu:42"),
        ("0x100-0x120, 0x130", "0x100-0x130"),
    ],
)
def test_spellings_of_one_place(spill_hot, at, same_as):
    assert find_place(spill_hot.analysis, at).offsets == find_place(spill_hot.analysis, same_as).offsets


@pytest.mark.parametrize(
    ("at", "said"),
    [
        ("loop:0x10", "no loop at 0x10.*loop:0x540"),
        ("zoo.cu:1", "no code from zoo.cu:1.*nearest lines with code: 3"),
        ("0xfffff", "the last is at"),
        ("0x200-0x100", "runs backwards"),
        ("region:load", "no place 'region:load'.*spill-in-loop@zoo.cu:42"),
    ],
)
def test_a_place_that_is_not_there_names_some_that_are(spill_hot, at, said):
    with pytest.raises(UsageError) as raised:
        spill_hot.show(at)
    assert re.search(said, f"{raised.value} {raised.value.hint}")


def test_the_command_needs_no_kernel_for_a_place_that_only_one_has():
    done = run("show", ZOO, "-k", "chase|spill_hot", "--at", "spill-in-loop@zoo.cu:42")
    assert "in spill_hot (sm_90)" in done.stdout
    assert "acc[k] = fmaf(" in done.stdout


def test_a_place_that_several_functions_have_needs_a_choice():
    program = open_program(RECORDINGS / "zoo/zoo.cubin")
    with pytest.raises(UsageError, match="2 functions could be meant") as raised:
        function_with(program, AnalysisCache(program, 2), "chase|strided", "0x10")
    assert "chase" in raised.value.hint
