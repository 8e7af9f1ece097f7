"""spill-in-loop and local-array-in-loop."""

import pytest

from ikp_wb.workbench.analysis.findings.spill_rules import RULES
from tests.profiled import MATMUL_CUBIN, ZOO, ZOO_CUBIN, analyses, built, line_of
from tests.written import MARK, analysis_of

STORE, RELOAD = "STL [R1], R4" + MARK, "LDL R4, [R1]" + MARK
WORK = ["FADD R5, R5, R4"] * 7
MMA = "HMMA.16816.F32 R8, R4, R12, R8"


def found(analysis):
    return [finding for rule in RULES for finding in rule(analysis)]


@pytest.mark.parametrize("profiles", [(), (ZOO / "ikp_cupti",)], ids=["static", "measured"])
def test_the_zoo_has_one_finding_of_each(profiles):
    findings = {name: found(analysis) for name, analysis in analyses(ZOO_CUBIN, *profiles).items()}
    (spill,), (array,) = findings.pop("spill_hot"), findings.pop("local_array")
    assert not any(findings.values())
    assert (spill.rule, spill.severity) == ("spill-in-loop", "high")
    assert spill.source.line == line_of(ZOO / "zoo.cu", "acc[k] = fmaf")
    assert "the cap is 32, set by __maxnreg__" in spill.evidence
    assert (array.rule, array.source.line) == ("local-array-in-loop", line_of(ZOO / "zoo.cu", "& 31] += 1.f"))
    for finding in (spill, array):
        assert finding.cost.startswith("measured" if profiles else "estimated")
        assert (finding.share is not None) == bool(profiles)


def test_traffic_outside_loops_and_slow_paths_make_no_finding():
    kernels = built("local_traffic.cu")
    assert [finding.rule for finding in found(kernels["array_and_spills"])] == ["spill-in-loop"]
    assert found(kernels["sine"]) == found(kernels["sine64"]) == found(kernels["by_address"]) == []
    assert found(analysis_of(STORE, RELOAD, *WORK, "EXIT")) == []


def test_a_nest_is_one_finding_at_its_innermost_loop():
    lines = (".L_a:", STORE, ".L_b:", RELOAD, *WORK, "@P0 BRA `(.L_b)", "@P1 BRA `(.L_a)", "EXIT")
    (finding,) = found(analysis_of(*lines))
    assert (finding.offset, finding.offsets, finding.severity) == (0x10, {0x00, 0x10}, "medium")
    assert "1 reload (4 B a thread) among its 9 instructions, and 1 more in the same nest" in finding.evidence
    assert "11% of the loop's instructions" in finding.cost


@pytest.mark.parametrize("callee", ["`(f)", "R2 `(written)"], ids=["by name", "by pointer"])
def test_a_spill_in_a_subroutine_counts_the_loop_that_calls_it(callee):
    caller = (".L_a:", f"CALL.REL.NOINC {callee}", "@P0 BRA `(.L_a)", "EXIT")
    (finding,) = found(analysis_of(*caller, "f:", STORE, RELOAD, "RET.REL.NODEC R20 `(written)"))
    assert finding.message.endswith("the subroutine f, which the loop at 0x0 calls")
    assert "40% of the instructions of the subroutine and its calling loop" in finding.cost


def test_the_peak_is_where_the_value_was_pushed_out_even_outside_the_loop():
    crowd = [f"MOV R{n}, 0x1" for n in range(2, 31)] + [f"STS [RZ], R{n}" for n in range(2, 31)]
    (finding,) = found(analysis_of("MOV R4, 0x1", STORE, *crowd, ".L_a:", RELOAD, *WORK, "@P0 BRA `(.L_a)", "EXIT"))
    assert "0x1f0 needs about 33 registers; the cap is 32" in finding.evidence


def test_advice_for_triton_is_in_its_words():
    (finding,) = found(analyses(MATMUL_CUBIN)["mm"])
    assert "the cap is 255" in finding.evidence
    assert "a higher num_warps" in finding.advice


def test_a_slight_spill_adds_nothing_to_a_worse_one_with_its_cause():
    loops = ".L_a:", RELOAD, *WORK, "@P0 BRA `(.L_a)", ".L_b:", RELOAD, *WORK * 9, "@P1 BRA `(.L_b)"
    crowd = [f"MOV R{n}, 0x1" for n in range(2, 31)] + [f"STS [RZ], R{n}" for n in range(2, 31)]
    assert [each.severity for each in found(analysis_of("MOV R4, 0x1", STORE, *crowd, *loops, "EXIT"))] == ["medium"]


def test_a_spill_in_a_prologue_beside_a_deep_nest_is_a_note():
    nest = ".L_b:", "NOP", ".L_c:", "NOP", ".L_d:", *WORK, "@P1 BRA `(.L_d)", "@P2 BRA `(.L_c)", "@P3 BRA `(.L_b)"
    (finding,) = found(analysis_of(STORE, ".L_a:", RELOAD, *WORK, "@P0 BRA `(.L_a)", *nest, "EXIT"))
    assert finding.severity == "note"


@pytest.mark.parametrize(
    ("consumer_cap", "consumer_needs", "advice"),
    [
        (232, 228, "Raise these warps' setmaxnreg from 24 to 40. "),
        (240, 100, "Raise these warps' setmaxnreg from 24 to 32, and lower the other role's from 240 to 232."),
        (240, 236, "The roles share one pool of registers, with none seen to spare"),
    ],
)
def test_a_role_is_told_to_take_only_registers_that_the_pool_has(consumer_cap, consumer_needs, advice):
    live = range(2, consumer_needs)
    producer = "USETMAXREG.DEALLOC.CTAPOOL 0x18", STORE, ".L_a:", RELOAD, *WORK, "@P1 BRA `(.L_a)", "EXIT"
    consumer = [f"USETMAXREG.TRY_ALLOC.CTAPOOL UP0, {consumer_cap:#x}"]
    consumer += [*(f"MOV R{n}, 0x1" for n in live), *(f"STS [RZ], R{n}" for n in live), "EXIT"]
    kernel = analysis_of("@P0 BRA `(.L_b)", *producer, ".L_b:", *consumer, registers=168, max_threads=(384, 1, 1))
    (finding,) = found(kernel)
    assert finding.advice.startswith(advice)
    assert "fewer addresses and counters" in finding.advice  # A producer holds no tile.


def test_a_few_reloads_hide_behind_a_loops_global_load():
    lines = (STORE, ".L_a:", RELOAD, "LDG.E R6, [R2.64]", *WORK, "@P0 BRA `(.L_a)", "EXIT")
    assert [finding.severity for finding in found(analysis_of(*lines))] == ["note"]


@pytest.mark.parametrize(
    ("work", "count", "registers", "severity"),
    [(MMA, 14, 255, "note"), (MMA, 7, 255, "medium"), (MMA, 14, 128, "medium"), (WORK[0], 14, 255, "medium")],
)
def test_a_slight_spill_is_no_reason_for_a_smaller_tile(work, count, registers, severity):
    lines = STORE, ".L_a:", RELOAD, *[work] * count, "@P0 BRA `(.L_a)", "EXIT"
    (finding,) = found(analysis_of(*lines, registers=registers, max_registers=registers))
    assert finding.severity == severity
