import re

import pytest

from ikp_wb.workbench.analysis.code.addresses import is_global_load
from ikp_wb.workbench.analysis.findings.addresses import chases_pointers
from ikp_wb.workbench.analysis.findings.catalogue import SUMMARIES
from ikp_wb.workbench.model.finding import Severity
from tests.code import compiled
from tests.profiled import (
    MATMUL,
    MATMUL_CUBIN,
    PHASES,
    PHASES_CUBIN,
    TWINS,
    ZOO,
    ZOO_CUBIN,
    analyses,
    built,
    line_of,
    overlaid,
)
from tests.support import KERNELS, RECORDINGS, ROOT, gencode, nvcc
from tests.written import analysis_of

ZOO_PROFILES = pytest.mark.parametrize("profile", ["zoo.ncu-rep", "zoo_ncu_source.csv", "ikp_cupti"])


def rules(analysis):
    return [finding.rule for finding in analysis.findings]


def only(path):
    (analysis,) = overlaid(path).analyze_all()
    return analysis


@pytest.mark.parametrize("profile", ["zoo.ncu-rep", "zoo_ncu_source.csv", "ikp_cupti", "ikp_cupti/sassmetrics.json"])
def test_strided_has_its_three_faults_on_their_lines(profile):
    load = line_of(ZOO / "zoo.cu", "tile[threadIdx.x * 32] = ")
    found = analyses(ZOO_CUBIN, ZOO / profile)["strided"].findings
    assert {(each.rule, each.source.line, re.search(r"\d+(x|-way)", each.message)[0]) for each in found} == {
        ("uncoalesced-access", load, "8x"),
        ("bank-conflict", load, "32-way"),
        ("bank-conflict", load + 1, "32-way"),
    }
    assert all(each.cost.startswith("measured") and each.severity is not Severity.NOTE for each in found)


def test_with_counts_alone_severity_follows_the_wasted_traffic():
    found = analyses(ZOO_CUBIN, ZOO / "ikp_cupti/sassmetrics.json")["strided"].findings
    assert [finding.severity for finding in found] == [Severity.HIGH] * 3


def test_coalesced_loads_and_conflict_free_tiles_get_nothing():
    assert rules(analyses(PHASES_CUBIN, PHASES / "phases.ncu-rep")["phases"]) == []
    assert {"uncoalesced-access", "bank-conflict"}.isdisjoint(rules(analyses(TWINS)["coalesced"]))


@ZOO_PROFILES
def test_spill_hots_first_finding_is_its_loops_spills(profile):
    spill_hot = analyses(ZOO_CUBIN, ZOO / profile)["spill_hot"]
    assert rules(spill_hot) == ["spill-in-loop"]
    assert spill_hot.code.loop_depth(spill_hot.findings[0].offset) == 1


@ZOO_PROFILES
def test_a_pointer_chase_is_one_finding_though_it_is_scattered_too(profile):
    (finding,) = analyses(ZOO_CUBIN, ZOO / profile)["chase"].findings
    assert (finding.rule, finding.offset, finding.severity) == ("exposed-load-latency", 0x100, Severity.HIGH)
    assert finding.source.line == line_of(ZOO / "zoo.cu", "at = next[at]")
    assert "7.9x the sectors" in finding.evidence


@pytest.mark.parametrize(
    ("faulty", "twin", "rule", "line"),
    [
        ("load_then_use", "loads_batched", "exposed-load-latency", "sum += in[t * kLanes + i]"),
        ("double_literal", "float_literal", "fp64-in-loop", "x * 0.99 + 0.1;"),
    ],
)
def test_measured_fault_is_found_and_its_faster_twin_is_clean(faulty, twin, rule, line):
    kernels = analyses(TWINS)
    (finding,) = kernels[faulty].findings
    assert (finding.rule, finding.source.line) == (rule, line_of(TWINS.with_suffix(".cu"), line))
    assert (finding.severity, finding.cost.partition(":")[0]) == (Severity.HIGH, "measured")
    assert rules(kernels[twin]) == []
    assert kernels[faulty].blame.total > 1.5 * kernels[twin].blame.total


def test_a_profile_tells_a_divisions_slow_path_from_its_fast_one():
    kernels = analyses(TWINS)
    (wide,), (narrow,) = kernels["divide_wide"].findings, kernels["divide_narrow"].findings
    assert wide.source.line == narrow.source.line == line_of(TWINS.with_suffix(".cu"), "/ divisor")
    assert (wide.severity, wide.message) == (Severity.HIGH, "64-bit integer division takes its slow path in a loop")
    assert (narrow.severity, narrow.message) == (Severity.HIGH, "64-bit integer division is much of a hot loop")
    opcodes = {kernels["divide_narrow"].code.at(offset).opcode for offset in narrow.offsets}
    assert {"I2F", "MUFU", "F2I"} <= opcodes
    assert 0.6 < narrow.share < 0.8


def test_a_linked_list_is_chased_through_generic_loads():
    walk = built("faults.cu")["linked_list"]
    loads = [each for each in walk.code.instructions if is_global_load(each) and walk.nesting(each.offset)]
    assert {each.mnemonic: chases_pointers(walk, each.offset) for each in loads} == {"LD.E.64": True, "LD.E": False}


@pytest.mark.parametrize("access", [["@!P1 BRA `(.L_a)", "LDL R5, [R4]"], ["@P1 LDL R5, [R4]"]], ids=["arm", "guard"])
@pytest.mark.parametrize(
    ("test", "expected"),
    [("QSPC.E.L P1, RZ, [R2]", []), ("ISETP.NE.AND P1, PT, R2, RZ, PT", ["local-array-in-loop"])],
)
def test_a_fallback_for_pointers_to_local_memory_is_no_local_array(test, access, expected):
    loop = ".L_top:", *access, ".L_a:", "STS [RZ], R5", "@P2 BRA `(.L_top)"
    analysis = analysis_of("LDC.64 R2, c[0x0][0x210]", "IADD3 R4, R1, R2, RZ", test, *loop, "EXIT", stack_bytes=16)
    assert rules(analysis) == expected


def test_advice_tells_a_gather_from_a_stride():
    def advice(analysis):
        return {finding.advice for finding in analysis.findings if finding.rule == "uncoalesced-access"}

    (gather,) = advice(analyses(RECORDINGS / "late_join/late_join.ncu-rep")["late_join"])
    (stride,) = advice(analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")["strided"])
    assert "sort" in gather
    assert "swap" in stride


def test_rules_that_need_measurements_are_silent_without_them():
    assert rules(analyses(ZOO_CUBIN)["strided"]) == rules(analyses(ZOO_CUBIN)["chase"]) == []


@ZOO_PROFILES
def test_ranked_by_saving_or_else_by_share(profile):
    found = analyses(ZOO_CUBIN, ZOO / profile)["strided"].findings
    figures = [each.saving.share if profile == "zoo.ncu-rep" else each.share for each in found]
    assert figures == sorted(figures, reverse=True)
    assert found[0].rule == "uncoalesced-access"


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [("wgmma_serialized", ["serialized-wgmma"]), ("wgmma_clean", []), ("setmaxnreg_dropped", ["setmaxnreg-dropped"])],
)
def test_what_ptxas_gives_up_on(tmp_path, kernel, expected):
    said = nvcc("-cubin", gencode("sm_90a"), KERNELS / f"{kernel}.ptx", "-o", tmp_path / "k.cubin")
    assert ("Potential Performance Loss" in said) == bool(expected)
    assert rules(only(KERNELS / f"{kernel}.ptx")) == expected


def test_serialized_wgmma_shows_in_a_cubin_alone_and_names_the_call(tmp_path):
    (finding,) = only(compiled(KERNELS / "wgmma_serialized.ptx", tmp_path / "k.cubin")).findings
    assert "4 HGMMAs have 4 waits" in finding.evidence
    assert "printf" in finding.advice


def test_a_wait_that_the_code_needs_is_not_serialization(tmp_path):
    wait = "wgmma.commit_group.sync.aligned;wgmma.wait_group.sync.aligned 0;st.volatile.global.f32 [%d0],%f0;"
    text = re.sub(
        r"\n(?=wgmma.mma_async.*%e[123],)",
        f"\n{wait}wgmma.fence.sync.aligned;\n",
        (KERNELS / "wgmma_clean.ptx").read_text(),
    )
    (tmp_path / "k.ptx").write_text(text)
    analysis = only(tmp_path / "k.ptx")
    assert sum("DEPBAR" in instruction.text for instruction in analysis.code.instructions) == 4
    assert rules(analysis) == []


def test_serialized_are_the_kernels_in_which_ptxas_says_that_it_put_a_wait_between_wgmmas(tmp_path):
    said = nvcc("-cubin", "-lineinfo", gencode("sm_90a"), KERNELS / "wgmma_pipelines.cu", "-o", tmp_path / "k.cubin")
    expected = set(re.findall(r"(?:are serialized|warpgroup.wait is injected).* function '(\w+)'", said))
    kernels = {each.entry.name: each for each in overlaid(tmp_path / "k.cubin").analyze_all()}
    assert len(expected) == 6
    # Where the group is waited for anyway, a wait just before that one costs nothing.
    assert {name for name in kernels if "serialized-wgmma" in rules(kernels[name])} == expected - {"read_early"}
    assert [len(each.offsets) for each in kernels["clean_inner_loop"].notable()] == [1]


def test_triton_matmul_is_serialized_for_want_of_registers():
    found = {each.rule: each for each in analyses(MATMUL_CUBIN, MATMUL / "ikp_cupti")["mm"].findings}
    assert found["serialized-wgmma"].source.line == line_of(MATMUL / "tw.py", "tl.dot")
    assert "do not fit" in found["serialized-wgmma"].advice


def test_setmaxnreg_is_judged_kernel_by_kernel():
    kernels = built("roles.cu")
    assert [name for name, analysis in kernels.items() if "setmaxnreg-dropped" in rules(analysis)] == ["unbounded"]
    assert rules(kernels["budgeted"]) == []


def test_setmaxnreg_is_found_in_the_ptx_beside_a_cubin_with_no_line_info(tmp_path):
    both = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
    nvcc("-fatbin", both, KERNELS / "setmaxnreg_dropped.ptx", "-o", tmp_path / "k.fatbin")
    assert rules(only(tmp_path / "k.fatbin")) == ["setmaxnreg-dropped"]


@pytest.mark.parametrize(
    ("faulty", "twin", "rule", "line"),
    [
        ("divide_64", "divide_by_constant", "slow-path-in-loop", "data[i] / divisor"),
        ("divide_unrolled", "divide_once", "slow-path-in-loop", "/= by"),
        ("ring_buffer", "ring_of_64", "slow-path-in-loop", "% size"),
        ("divide_32", "divide_before_the_loop", "slow-path-in-loop", "data[i] / by_each[i]"),
        ("double_literal", "float_literal", "fp64-in-loop", "* 0.99 + 0.1"),
        ("double_function", "float_function", "fp64-in-loop", "exp(-0.1 * data[i])"),
        ("double_divisor", "float_literal", "fp64-in-loop", "/ 3.1"),
        ("double_in_callee", "scales_doubles", "fp64-in-loop", "return x * 0.7"),
        ("double_literal", "sums_in_double", "fp64-in-loop", "* 0.99 + 0.1"),
    ],
)
def test_slow_arithmetic_is_one_finding_on_its_line_however_unrolled(faulty, twin, rule, line):
    kernels = built("faults.cu")
    (finding,) = kernels[faulty].findings
    assert (finding.rule, finding.source.line) == (rule, line_of(KERNELS / "faults.cu", line))
    assert finding.cost.startswith("estimated")
    assert rules(kernels[twin]) == []


def test_occupancy_only_just_past_a_step():
    kernels = built("faults.cu")
    (finding,) = kernels["just_past_64"].findings
    assert finding.rule == "occupancy-step"
    assert "16 warps now and 32 at 64 registers" in finding.evidence
    assert rules(kernels["far_past_64"]) == rules(kernels["within_64"]) == []


def test_every_rule_has_an_entry_in_the_docs():
    assert set(SUMMARIES) == set(
        re.findall(r"^### `(.+)`", (ROOT / "docs/reference/findings.md").read_text(), re.MULTILINE)
    )
