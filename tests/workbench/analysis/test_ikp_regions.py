"""Regions from IKP's call markers and trace markers."""

import json
from collections import Counter
from dataclasses import replace

import pytest

import ikp_wb
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from tests.code import compiled
from tests.support import ARCHS, KERNELS, RECORDINGS

PHASES = RECORDINGS / "phases"
KERNEL = "_Z6phasesPfPKfi"


def test_static_regions_equal_those_that_ikp_saw_at_run_time():
    (path,) = PHASES.glob("ikp/pc2region_*.json")
    rows = [row for row in json.loads(path.read_text())["pc2region"] if row["function_name"].startswith("phases")]
    kernel = ikp_wb.open(PHASES / "phases.cubin")[KERNEL].analysis
    ours = {offset: int((kernel.regions.at(offset) or "0")[-1]) for offset in kernel.code.index_of}
    assert ours == {row["pc_offset"]: row["dominant_region"] for row in rows}
    assert not any(map(kernel.regions.possible_at, ours))
    assert kernel.warnings == ()


def test_a_shared_callee_is_shown_in_both_regions():
    polish = ikp_wb.open(PHASES / "phases.cubin")["polish"].to_dict(full=True)
    assert {(*each["regions"], "?", *each["possible_regions"]) for each in polish["instructions"]} == {
        ("1", "?", "3", "4")
    }
    uncertain = {region["name"]: region["uncertain"]["instruction_count"] for region in polish["regions"]}
    assert uncertain == {"1": 0, "3": 4, "4": 4}


def test_labels_name_the_numbers():
    kernel = ikp_wb.open(PHASES / "phases.cubin", labels="1:total, 2:load")[KERNEL].analysis
    found = [(region.name, region.number, region.parent) for region in kernel.regions.user]
    assert found == [("total", 1, None), ("load", 2, "total"), ("3", 3, "total"), ("4", 4, "total")]


def test_a_line_region_takes_its_place_among_call_regions():
    regions = {"kernel": "phases.cu:15-37", "dot": "phases.cu:27"}
    kernel = ikp_wb.open(PHASES / "phases.cubin", regions=regions)[KERNEL].analysis
    assert kernel.regions.at(0x490) == ("kernel", "1", "3", "dot")


def test_run_time_hits_settle_a_shared_callee():
    polish = ikp_wb.open(PHASES / "phases.cubin", PHASES / "ikp")["polish"].analysis
    # 2,112 warps call it for each of 16 tiles in region 3, and once in region 4.
    assert [polish.regions[name].settled_executed for name in "34"] == [2112 * 16 * 4, 2112 * 4]

    only_3 = replace(
        polish.measured, region_hits={at: {3: hits[3]} for at, hits in polish.measured.region_hits.items()}
    )
    assert FunctionAnalysis(polish.entry, polish.code, only_3).regions.at(0) == ("1", "3")


def test_run_time_hits_overrule_a_marker_that_was_not_always_passed():
    kernel = ikp_wb.open(PHASES / "phases.cubin")[KERNEL].analysis
    measured = replace(kernel.measured, region_hits={0x490: {3: 1, 1: 3}, 0x4A0: {0: 1}})
    regions = FunctionAnalysis(kernel.entry, kernel.code, measured).regions
    assert kernel.regions.at(0x490) == kernel.regions.at(0x4A0) == ("1", "3")
    assert (regions.at(0x490), regions.possible_at(0x490), regions.at(0x4A0)) == (("1",), ("3",), ())


def test_a_number_chosen_at_run_time_gets_one_warning_for_its_end(tmp_path):
    def switch(verb):
        return "switch (n) {" + "".join(f"case {n}: ikp_nvbit_region_{verb}_{n}(); break; " for n in range(1, 7)) + "}"

    declared = "".join(
        f'extern "C" __device__ void ikp_nvbit_region_{v}_{n}();' for v in ("push", "pop") for n in range(1, 7)
    )
    body = f"{switch('push')}\n*p *= 3;\nn = p[1]; {switch('pop')}"
    (tmp_path / "k.cu").write_text(f"{declared}\n__global__ void k(int* p, int n) {{\n{body}\n}}\n")
    (kernel,) = ikp_wb.open(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-lineinfo", "-rdc=true"))
    assert kernel.analysis.warnings == (
        "k.cu:5: an IKP region's number is chosen at run time, so its code is uncertain",
    )


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("    END(2);\n", "\n", "phases.cu:21: IKP region 2 begins"),
        ("  BEGIN(4);\n", "\n", "phases.cu:35: IKP region 4 ends without having begun"),
        ("  END(4);\n  END(1);", "  END(1);\n  END(4);", "phases.cu:35: IKP region 1 ends inside region 4"),
    ],
)
def test_unbalanced_call_markers_name_the_line(old, new, warning, tmp_path):
    (tmp_path / "phases.cu").write_text((PHASES / "phases.cu").read_text().replace(old, new))
    cubin = compiled(tmp_path / "phases.cu", tmp_path / "k.cubin", "-lineinfo", "-rdc=true", arch="sm_80")
    assert any(said.startswith(warning) for said in ikp_wb.open(cubin)[KERNEL].analysis.warnings)


@pytest.mark.parametrize("arch", ARCHS)
def test_trace_markers_need_no_line_info(arch, tmp_path):
    (kernel,) = ikp_wb.open(compiled(KERNELS / "ikp_trace.cu", tmp_path / "k.cubin", arch=arch))
    code, regions = kernel.analysis.code, kernel.analysis.regions
    assert [(r.name, r.origin, r.parent, len(r.possible)) for r in regions.user] == [
        ("0", "ikp-trace", None, 0),
        ("1", "ikp-trace", "0", 0),
        ("2", "ikp-trace", "0", 0),
    ]
    placed = Counter((i.opcode, regions.at(i.offset)) for i in code.instructions if i.opcode in ("LDG", "STS", "LDS"))
    assert placed == {("LDG", ("0", "1")): 1, ("STS", ("0", "1")): 1, ("LDS", ("0", "2")): 16}
