"""Regions, joins and verdicts, from the code alone."""

from functools import cache
from itertools import pairwise

import pytest

from ikp_wb.disasm.function import parse_function
from ikp_wb.disasm.sass.listing import split_listing
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.analysis.code.reconvergence import Level, Verdict
from ikp_wb.workbench.analysis.code.spills.slow_paths import trig_blocks
from ikp_wb.workbench.analysis.findings import divergence_rules, divergent_barrier_rules
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Severity
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, THREAD_EXECUTED
from tests.code import cubin_at
from tests.profiled import analyses, built, line_of
from tests.support import ARCHS, CUBINS, DATA, KERNELS
from tests.written import analysis_of

OLD = ("sm_61", "sm_70")
ODD = "S2R R0, SR_LANEID", "LOP3.LUT P1, RZ, R0, 0x1, RZ, 0xc0, !PT"
STORE, ADD = "STS [R0], R0", "IADD3 R2, R2, 0x1, RZ"


@cache
def kernels(source, arch):
    if arch not in OLD:
        return analyses(CUBINS / f"{source}.{arch}.cubin")
    path = DATA / f"before_turing/{source}.{arch}.cubin"
    cubin, listings = cubin_at(path), split_listing(path.with_suffix(".sass").read_text())
    return {
        name: FunctionAnalysis(
            Entry(name, cubin.arch, cubin.origin, info, lambda: cubin),
            parse_function(cubin, name, listings[name], Nvdisasm()),
        )
        for name, info in cubin.functions.items()
    }


def verdicts(analysis):
    return {branch.verdict for branch in analysis.reconvergence.branches}


def joins(analysis):
    return {each.offset: (each.verdict, each.post_dominator, each.joins_at) for each in analysis.reconvergence.branches}


def findings(analysis):
    return [finding for rule in (*divergence_rules.RULES, *divergent_barrier_rules.RULES) for finding in rule(analysis)]


@pytest.mark.parametrize("arch", [*ARCHS, *OLD])
def test_the_true_late_join_is_late_and_the_false_ones_are_not(arch):
    late_reconv = kernels("late_reconv", arch)
    assert Verdict.LATE in verdicts(late_reconv["r_late_bsync"])
    assert [finding.rule for finding in findings(late_reconv["r_late_bsync"])] == ["late-reconvergence"]
    assert verdicts(late_reconv["r_uniform"]) == {Verdict.UNIFORM, Verdict.AT_POST_DOMINATOR}
    assert verdicts(late_reconv["r_deep"]) == {Verdict.AT_POST_DOMINATOR}
    assert verdicts(late_reconv["r_control"]) == {Verdict.UNIFORM, Verdict.AT_POST_DOMINATOR}
    assert verdicts(late_reconv["r_early"]) == {Verdict.UNIFORM, Verdict.EARLY, Verdict.EXITS}
    assert not [
        each for name in ("r_uniform", "r_deep", "r_control", "r_early") for each in findings(late_reconv[name])
    ]


@pytest.mark.parametrize("arch", [*ARCHS, *OLD])
def test_twenty_regions_nest_though_their_barriers_are_parked_in_registers(arch):
    regions = kernels("late_reconv", arch)["r_deep"].reconvergence.regions
    assert [region.depth for region in regions] == list(range(1, 21))
    assert all(inner.parent is outer for outer, inner in pairwise(regions))


@pytest.mark.parametrize("arch", [*ARCHS, "sm_61"])
def test_every_region_is_paired_and_uniform_kernels_are_proven(arch):
    cflow = kernels("cflow", arch)
    assert all(len(each.reconvergence.regions) == each.reconvergence.census["regions"] for each in cflow.values())
    assert all(verdicts(cflow[name]) == {Verdict.UNIFORM} for name in ("c_uniform", "c_uswitch", "c_brxidx"))
    assert verdicts(cflow["c_switch"]) == {Verdict.AT_POST_DOMINATOR}
    assert cflow["c_switch"].reconvergence.census["indirect_branches"] >= 3
    assert (cflow["c_indirect"].reconvergence.census["indirect_calls"], verdicts(cflow["c_indirect"])) == (1, set())
    assert not [finding for analysis in cflow.values() for finding in findings(analysis)]


def test_lanes_that_break_join_further_out_and_make_the_inner_join_early():
    analysis = kernels("cflow", "sm_90a")["c_break"]
    assert joins(analysis) == {
        0x070: (Verdict.UNIFORM, 0x350, 0x350),
        0x130: (Verdict.EARLY, 0x350, 0x2D0),
        0x170: (Verdict.EARLY, 0x350, 0x250),
        0x210: (Verdict.AT_POST_DOMINATOR, 0x350, 0x350),
        0x240: (Verdict.EARLY, 0x350, 0x250),
        0x280: (Verdict.AT_POST_DOMINATOR, 0x350, 0x350),
        0x330: (Verdict.UNIFORM, 0x350, 0x350),
    }
    regions = analysis.reconvergence.regions
    assert [(each.barrier, each.breaks) for each in regions] == [("B0", []), ("B1", [0x200, 0x270]), ("B2", [0x1F0])]
    assert [analysis.reconvergence.region_at(offset) for offset in (0x150, 0x250, 0x260)] == [
        regions[i] for i in (2, 2, 1)
    ]


def test_before_volta_a_brk_leaves_the_ssys_inside_its_pbk():
    analysis = kernels("cflow", "sm_61")["c_break"]
    assert [(each.kind, each.join, each.breaks) for each in analysis.reconvergence.regions] == [
        ("PBK", 0x228, []),
        ("SSY", 0x1B8, [0x148]),
        ("SSY", 0x178, [0x148]),
    ]
    assert joins(analysis)[0x148] == (Verdict.AT_POST_DOMINATOR, 0x228, 0x228)
    assert joins(analysis)[0x168] == (Verdict.EARLY, 0x228, 0x178)


def test_blackwell_forms_are_counted_apart():
    census = kernels("cflow", "sm_100a")["c_break"].reconvergence.census
    counts = [census[key] for key in ("reconvergent_regions", "reliable_regions", "breaks", "unanimous_branches")]
    assert counts == [1, 2, 3, 1]
    assert list(census) == list(kernels("cflow", "sm_61")["c_break"].reconvergence.census)


def test_a_warpsync_joins_lanes_that_have_no_bssy_and_the_barrier_is_named_as_the_reason():
    reconvergence = kernels("late_reconv", "sm_90a")["r_late"].reconvergence
    branch = reconvergence.branch_at(0x80)
    assert (branch.verdict, branch.post_dominator, branch.joins_at, branch.region) == (Verdict.LATE, 0x170, 0x1A0, None)
    assert "around the BAR at 0x160" in " ".join(reconvergence.explain(branch))


def test_a_join_may_lie_in_the_caller():
    analysis = kernels("cflow", "sm_90a")["c_slow"]
    branch = analysis.reconvergence.branch_at(0x1110)
    assert (branch.verdict, branch.post_dominator, branch.joins_at) == (Verdict.LATE, 0x1220, 0x210)
    assert branch.gap.offsets == (0x1C0, 0x1220, 0x1230, 0x1240, 0x1250)
    assert branch.gap.forced_by == (0x1250, 0x1C0)


def test_a_side_that_traps_or_only_exits():
    assert joins(kernels("cflow", "sm_90a")["c_trap"])[0xC0][0] is Verdict.EXITS
    assert verdicts(analysis_of(*ODD, "@P1 BRA `(.L_a)", STORE, ".L_a:", "NOP", "EXIT")) == {Verdict.EXITS}


def test_sides_that_nothing_joins():
    assert joins(analysis_of(*ODD, "@P1 BRA `(.L_a)", STORE, ".L_a:", STORE, "EXIT")) == {
        0x20: (Verdict.NEVER, 0x40, None)
    }


def test_a_barrier_joins_the_lanes_that_have_not_exited():
    lines = *ODD, "@P1 BRA `(.L_a)", "@P2 EXIT", ".L_a:", "BAR.SYNC 0x0", STORE, "EXIT"
    assert joins(analysis_of(*lines))[0x20] == (Verdict.EARLY, None, 0x40)


def test_a_warpsync_on_every_path_comes_before_the_bsync():
    inside = "@P1 BRA `(.L_a)", STORE, ".L_a:", "WARPSYNC.ALL", STORE
    analysis = analysis_of(*ODD, "BSSY B0, `(.L_b)", *inside, "BSYNC B0", ".L_b:", STORE, "EXIT")
    assert joins(analysis) == {0x30: (Verdict.AT_POST_DOMINATOR, 0x50, 0x50)}


@pytest.mark.parametrize(
    ("gap", "verdict", "found"),
    [
        (["BMOV.32 B0, R9", "NOP"], Verdict.AT_POST_DOMINATOR, False),
        ([ADD] * 3, Verdict.LATE, False),
        ([ADD] * 4, Verdict.LATE, True),
        ([STORE], Verdict.LATE, True),
    ],
)
def test_a_short_gap_with_no_memory_access_makes_no_finding(gap, verdict, found):
    around = "LOP3.LUT P2, RZ, R0, 0x2, RZ, 0xc0, !PT", "BSSY B0, `(.L_c)", "@P2 BRA `(.L_b)"
    inner = "@P1 BRA `(.L_a)", STORE, ".L_a:", *gap
    analysis = analysis_of(*ODD, *around, *inner, ".L_b:", "BSYNC B0", ".L_c:", STORE, "EXIT")
    assert joins(analysis)[0x50][0] is verdict
    assert bool(findings(analysis)) is found


@pytest.mark.parametrize(
    ("name", "ending", "found"),
    [
        ("helper", ["MOV R4, R2", "IMAD.MOV.U32 R5, RZ, RZ, R3", "MOV R20, R9", "MOV R21, 0x0"], False),
        ("helper", [ADD] * 4, True),
        ("$written$__internal_accurate_pow", [ADD] * 4, False),
    ],
)
@pytest.mark.parametrize("counted", [False, True])
def test_a_join_left_to_the_caller_needs_work_of_the_users_before_it(name, ending, found, counted):
    call = "BSSY B0, `(.L_b)", f"CALL.REL.NOINC `({name})", "BSYNC B0", ".L_b:", STORE, "EXIT"
    callee = f"{name}:", "@P1 BRA `(.L_a)", STORE, ".L_a:", *ending, "RET.REL.NODEC R20 0x0"
    analysis = analysis_of(*ODD, *call, *callee)
    if counted:
        issues = {offset: 2 if offset >= 0x90 else 1 for offset in analysis.code.index_of}
        values = {EXECUTED: issues, THREAD_EXECUTED: dict.fromkeys(issues, 32), DIVERGENT: {0x70: 1}}
        analysis.measured = Measurements(values)
    assert joins(analysis)[0x70][0] is Verdict.LATE
    assert ("late-reconvergence" in [finding.rule for finding in findings(analysis)]) is found


@pytest.mark.parametrize(
    ("wait", "gap", "found"),
    [
        ("YIELD", ["LDL R3, [R1]", ADD], False),
        ("YIELD", ["LDG.E R3, desc[UR4][R4.64]"], True),
        ("YIELD", [ADD] * 9, True),
        ("BAR.SYNC 0x1, 0x40", [ADD] * 9, False),
    ],
)
def test_with_no_edge_to_blame_a_gap_must_be_more_than_ptxas_hoists(wait, gap, found):
    analysis = analysis_of(*ODD, "@P1 BRA `(.L_a)", wait, ".L_a:", *gap, "WARPSYNC.ALL", STORE, "EXIT", stack_bytes=8)
    assert joins(analysis)[0x20][0] is Verdict.LATE
    assert bool(findings(analysis)) is found


def test_a_barrier_for_so_many_threads_is_suspected_only_where_a_split_was_counted():
    lines = *ODD, "@P1 BRA `(.L_a)", "BAR.SYNC 0x1, 0x40", ".L_a:", STORE, "EXIT"
    assert findings(analysis_of(*lines)) == []
    counted = analysis_of(*lines)
    counted.measured = Measurements({DIVERGENT: {0x20: 5}})
    assert [(each.rule, each.offset) for each in findings(counted)] == [("barrier-under-divergence", 0x30)]


def test_a_trap_that_leads_out_of_a_loop_does_not_put_its_barrier_under_a_branch():
    arm = "@P1 BRA `(.L_a)", "@P2 BRA `(.L_trap)", STORE, ".L_a:"
    loop = ".L_top:", "BAR.SYNC 0x0", *arm, "@P3 BRA `(.L_top)", "BRA `(.L_end)"
    analysis = analysis_of(*ODD, *loop, ".L_trap:", "BPT.TRAP 0x1", ".L_end:", STORE, "EXIT")
    assert joins(analysis)[0x30][1] == 0x90
    assert findings(analysis) == []


def test_a_bssy_with_no_bsync_is_counted_and_joins_nothing():
    analysis = analysis_of(*ODD, "BSSY B0, `(.L_a)", "@P1 BRA `(.L_a)", STORE, ".L_a:", STORE, "EXIT")
    assert (analysis.reconvergence.regions, analysis.reconvergence.census["regions"]) == ((), 1)
    assert verdicts(analysis) == {Verdict.NEVER}


def twins(prefix):
    return {name: analysis for name, analysis in built("divergence.cu").items() if name.startswith(prefix)}


def test_the_late_finding_points_at_the_continue():
    (finding,) = findings(twins("bad_")["bad_continue"])
    line = line_of(KERNELS / "divergence.cu", "if (v & 64) continue;")
    assert (finding.rule, finding.severity) == ("late-reconvergence", Severity.MEDIUM)
    assert f"divergence.cu:{line})" in finding.evidence
    assert finding.cost.startswith("estimated")


@pytest.mark.parametrize(
    "name", ["bad_one_arm", "bad_both_arms", "bad_guard", "bad_ragged_loop", "bad_in_callee", "bad_remainder"]
)
def test_a_barrier_that_lanes_reach_in_pieces(name):
    (finding,) = findings(twins("bad_")[name])
    assert finding.rule == "barrier-under-divergence"
    assert "threadIdx.x" in finding.evidence


def test_the_branch_that_skips_a_barrier_is_named_and_not_the_one_around_it():
    (finding,) = findings(twins("bad_")["bad_jump_out"])
    assert f"divergence.cu:{line_of(KERNELS / 'divergence.cu', '< 0) break;')})" in finding.evidence


def test_clean_twins_have_no_finding():
    assert len(twins("good_")) == 14
    assert {name: found for name, analysis in twins("good_").items() if (found := findings(analysis))} == {}


@pytest.mark.parametrize(
    ("prefix", "worst"), [("proven_", Level.UNIFORM), ("likely_", Level.LIKELY), ("varying_", Level.VARYING)]
)
def test_warp_indexes(prefix, worst):
    levels = [[branch.level for branch in analysis.reconvergence.branches] for analysis in twins(prefix).values()]
    assert {max(found, key=list(Level).index) for found in levels} == {worst}


def test_the_slow_path_of_sinf_is_known_before_volta_where_its_threshold_is_in_a_constant_bank():
    sine = kernels("sine", "sm_61")["sine"]
    (loop,) = sine.code.loops
    assert loop.header in trig_blocks(sine.code)
    assert sine.code.cfg.blocks[0].start not in trig_blocks(sine.code)
