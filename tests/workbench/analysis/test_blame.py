from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Control
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.blame import apportion
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.reports.csv_report import function_table
from tests.code import functions_at, instructions_of
from tests.profiled import MATMUL, MATMUL_CUBIN, PHASES, PHASES_CUBIN, TWINS, ZOO, ZOO_CUBIN, analyses

RECORDED = [
    (ZOO_CUBIN, ZOO / "zoo.ncu-rep"),
    (ZOO_CUBIN, ZOO / "ikp_cupti"),
    (ZOO_CUBIN, ZOO / "ikp_cupti/pcsampling.json"),
    (PHASES_CUBIN, PHASES / "phases.ncu-rep"),
    (MATMUL_CUBIN, MATMUL / "ikp_cupti"),
]


def blamed_opcodes(analysis, reason):
    opcodes = Counter()
    for wait in analysis.blame.waits:
        if wait.reason == reason:
            opcodes[analysis.code.at(wait.cause).opcode] += wait.samples
    return opcodes


@pytest.mark.parametrize("recorded", RECORDED[:3], ids=["ncu", "cupti", "no counts"])
def test_chase_is_blamed_on_the_load_of_the_trip_before(recorded):
    chase = analyses(*recorded)["chase"]
    assert chase.code.at(0x100).opcode == "LDG"
    assert chase.totals([0x100]).blamed_samples >= 0.95 * chase.totals().get(SAMPLES)
    assert chase.totals([0x100]).get(SAMPLES) < 0.05 * chase.totals().get(SAMPLES)
    assert chase.blame.waiters(0x100)[0] == chase.blame.causes(0xE0)[0]


@pytest.mark.parametrize("recorded", RECORDED, ids=lambda recorded: recorded[1].name)
def test_every_reason_is_conserved_and_has_a_meaning(recorded):
    sampled = [analysis.totals() for analysis in analyses(*recorded).values() if analysis.blame]
    assert sampled
    for totals in sampled:
        assert totals.blamed_stalls == totals.stalls
        assert totals.blamed_samples == totals.get(SAMPLES)
        assert stall_meaning("something new") not in map(stall_meaning, totals.stalls)


def test_each_reason_goes_to_the_memory_that_fits_it():
    strided = analyses(*RECORDED[1])["strided"]
    assert set(blamed_opcodes(strided, "long_scoreboard")) == {"LDG"}
    assert blamed_opcodes(strided, "short_scoreboard").most_common(1)[0][0] == "LDS"


def test_barrier_stalls_go_to_their_barrier():
    phases = analyses(*RECORDED[3])["phases"]
    assert set(blamed_opcodes(phases, "barrier")) == {"BAR"}
    assert all(wait.cause != wait.waiter for wait in phases.blame.waits if wait.reason == "barrier")


def test_waits_for_wgmma_and_cp_async_go_to_those_and_not_to_their_fences():
    matmul = analyses(*RECORDED[4])["mm"]
    barrier = blamed_opcodes(matmul, "barrier")
    assert set(barrier) == {"HGMMA", "BAR"}
    assert barrier["HGMMA"] > 10 * barrier["BAR"]
    memory = blamed_opcodes(matmul, "long_scoreboard")
    assert memory["LDGSTS"] > 0 == memory["LDGDEPBAR"]


def test_seven_warps_that_wait_for_one_are_blamed_on_the_barrier():
    lopsided = analyses(TWINS)["lopsided"]
    waiting = lopsided.totals().stalls["barrier"]
    assert blamed_opcodes(lopsided, "barrier") == {"BAR": waiting}
    assert 6 / 8 < waiting / lopsided.blame.total <= 7 / 8


def test_a_wait_for_a_group_of_copies_is_blamed_on_the_copy():
    copying = analyses(TWINS)["async_mma"]
    assert blamed_opcodes(copying, "long_scoreboard")["LDGSTS"] > 0.8 * copying.blame.total


def test_without_samples_there_is_no_blame():
    chase = analyses(ZOO_CUBIN, ZOO / "ikp")["chase"]
    assert (chase.blame, chase.totals().as_json()["blamed_samples"]) == (None, None)


def blame_of(lines, sets, waits, stall, executed=None):
    """Blame 100 samples at the last instruction, given the scoreboards that each instruction sets and waits on."""
    instructions = [
        replace(each, control=Control(0, 0, sets.get(each.offset), None, waits.get(each.offset, 0), 0))
        for each in instructions_of(*lines)
    ]
    real = functions_at(ZOO_CUBIN)["chase"]
    waiter = instructions[-1].offset
    values = {SAMPLES: {waiter: 100}} | ({EXECUTED: executed} if executed else {})
    code = Function(real.cubin, real.info, instructions, real.tool)
    return FunctionAnalysis(None, code, Measurements(values, {waiter: {stall: 100}})).blame.samples


TWO_ARMS = [
    "@P0 BRA `(.L_x_0)",
    "LDG.E R0, [R2]",
    "BRA `(.L_x_1)",
    ".L_x_0:",
    "LDG.E R0, [R4]",
    ".L_x_1:",
    "MOV R1, R0",
]


def test_setters_share_by_their_counts():
    blamed = blame_of(TWO_ARMS, {0x10: 0, 0x30: 0}, {0x40: 1}, "long_scoreboard", {0x10: 30, 0x30: 10})
    assert blamed == {0x10: 75, 0x30: 25}


def test_a_setter_that_never_ran_gets_nothing():
    assert blame_of(TWO_ARMS, {0x10: 0, 0x30: 0}, {0x40: 1}, "long_scoreboard", {0x30: 10}) == {0x30: 100}


def test_without_counts_setters_share_by_loop_depth():
    lines = ["LDG.E R0, [R2]", ".L_x_0:", "LDG.E R1, [R4]", "@P0 BRA `(.L_x_0)", "FADD R0, R0, R1"]
    assert blame_of(lines, {0: 0, 0x10: 1}, {0x30: 3}, "long_scoreboard") == {0: 3, 0x10: 97}


def test_a_scoreboard_that_was_waited_for_is_free_again():
    lines = ["LDG.E R0, [R2]", "MOV R5, R0", "LDG.E R1, [R4]", "MOV R6, R1"]
    assert blame_of(lines, {0: 0, 0x20: 0}, {0x10: 1, 0x30: 1}, "long_scoreboard") == {0x20: 100}


@pytest.mark.parametrize(("stall", "cause"), [("long_scoreboard", 0), ("short_scoreboard", 0x10), ("wait", 0x20)])
def test_only_setters_that_fit_the_reason_are_kept(stall, cause):
    assert blame_of(["LDG.E R0, [R2]", "LDS R1, [R4]", "FADD R0, R0, R1"], {0: 0, 0x10: 1}, {0x20: 3}, stall) == {
        cause: 100
    }


def test_with_no_setter_that_fits_samples_stay():
    assert blame_of(["LDS R1, [R4]", "MOV R0, R1"], {0: 0}, {0x10: 1}, "long_scoreboard") == {0x10: 100}


@given(st.integers(0, 10**12), st.lists(st.integers(1, 10**15), min_size=1, max_size=20))
def test_shares_are_whole_proportional_and_complete(total, weights):
    parts = list(apportion(total, dict(enumerate(weights))).values())
    assert sum(parts) == total
    assert all(
        part >= 0 and abs(part - total * w / sum(weights)) < 1.01 for part, w in zip(parts, weights, strict=True)
    )


@pytest.mark.parametrize(
    ("lines", "blamed"),
    [
        (("STG.E [R2.64], R0", "STS [R2], R0"), {0x0: 100}),
        (("STG.E [R2.64], R0", "LDG.E R0, [R2.64]", "STG.E [R4.64], R0"), {0x20: 100}),
        (("REDG.E.ADD [R2.64], R0", "LDG.E R0, [R2.64]", "STG.E [R4.64], R0"), {0x0: 50, 0x20: 50}),
        (("REDG.E.ADD [R2.64], R0", "MEMBAR.SC.GPU"), {0x20: 100}),
    ],
)
def test_drain_goes_to_the_stores_and_atomics_that_can_still_be_under_way(lines, blamed):
    assert blame_of((*lines, "EXIT"), {}, {}, "drain") == blamed


def test_drain_recorded_after_an_exit_is_the_stores_whether_padding_or_code_lies_there():
    for name in ("lopsided", "divide_wide"):  # In the second, a subroutine follows the EXIT.
        analysis = analyses(TWINS)[name]
        drained = [wait for wait in analysis.blame.waits if wait.reason == "drain"]
        opcodes = {(analysis.code.at(wait.waiter).opcode, analysis.code.at(wait.cause).opcode) for wait in drained}
        assert opcodes == {("EXIT", "STG")}
        assert sum(wait.samples for wait in drained) == {"lopsided": 96, "divide_wide": 118}[name]


@pytest.mark.parametrize("table", ["instructions", "blocks", "lines"])
def test_a_table_adds_up_to_the_functions_samples(table):
    for analysis in analyses(TWINS).values():
        shown = function_table(analysis, table)
        keys = [column.key for column in shown.columns]
        for key in {"samples", "blamed_samples"}.intersection(keys):
            assert sum(row[keys.index(key)] for row in shown.rows) == analysis.blame.total
