"""The proof, on SASS that is written out here and on random programs run by a model of a warp."""

import random

import pytest

from ikp_wb.workbench.analysis.code.uniformity import Level, Link, Source
from ikp_wb.workbench.model.measurements import LaunchShape, Measurements
from tests.warp_model import RandomKernel, disagreements
from tests.written import MARK, analysis_of

LANE = "S2R R0, SR_LANEID"
ODD = "LOP3.LUT P1, RZ, R0, 0x1, RZ, 0xc0, !PT"
ARGUMENT = "LDC R2, c[0x0][0x210]"
TEST_R2 = ("ISETP.NE.AND P0, PT, R2, RZ, PT", "@P0 EXIT")
END = ("STS [RZ], RZ", "EXIT")


def probe(*lines, after=(), **options):
    """Return the analysis of `lines` and then a branch on R2, with that branch's offset."""
    analysis = analysis_of(*lines, *TEST_R2, *END, *after, **options)
    return analysis, next(each.offset for each in analysis.code.instructions if each.text == TEST_R2[1])


def level(*lines, **options):
    analysis, offset = probe(*lines, **options)
    return analysis.uniformity.level(offset)


def cause(*lines, **options):
    analysis, offset = probe(*lines, **options)
    return analysis.uniformity.cause(offset)


def if_odd(*arm, name="a"):
    return f"BSSY B0, `(.L_{name}2)", f"@P1 BRA `(.L_{name}1)", *arm, f".L_{name}1:", "BSYNC B0", f".L_{name}2:"


@pytest.mark.parametrize(
    "instruction",
    [
        "S2R R2, SR_CTAID.X",
        "CS2R R2, SRZ",
        "LDG.E R2, desc[UR4][R2.64]",
        "LDS R2, [R2]",
        "LD.E R2, desc[UR4][R2.64]",
        "VOTE.ANY R2, PT, P1",
        "SHFL.IDX PT, R2, R0, RZ, 0x1f",
        "SHFL.IDX PT, R2, R0, R2, 0x1f",
        "MOV R2, UR4",
    ],
)
def test_values_that_all_lanes_share(instruction):
    assert level(LANE, ODD, "R2UR UR4, R0", ARGUMENT, instruction) is Level.UNIFORM


@pytest.mark.parametrize(
    ("instruction", "source"),
    [
        ("S2R R2, SR_TID.X", Source.THREAD_X),
        ("S2R R2, SR_LTMASK", Source.LANE),
        ("S2R R2, SR_NEW_IN_A_LATER_GPU", Source.SPECIAL),
        ("MOV R2, RZ, 0x2", Source.LANE),
        ("ATOMG.E.ADD.STRONG.GPU PT, R2, desc[UR4][R2.64], R2", Source.ATOMIC),
        ("ATOMS.ADD R2, [R2], R2", Source.ATOMIC),
        ("LDL R2, [R1]", Source.LOCAL),
        ("LD.E R2, desc[UR4][R2.64]", Source.GENERIC),
        ("LDG.E.STRONG.SYS R2, desc[UR4][R2.64]", Source.VOLATILE),
        ("LDSM.16.M88 R2, [R2]", Source.MATRIX),
        ("SHFL.IDX PT, R2, R0, RZ, 0x181f", Source.SHUFFLE),
        ("SHFL.IDX PT, R2, R2, R0, 0x1f", Source.LANE),
        ("SHFL.DOWN PT, R2, R2, 0x1, 0x1f", Source.SHUFFLE),
        ("@P1 VOTE.ANY R2, PT, PT", Source.LANE),
        ("CALL.ABS.NOINC `(elsewhere)", Source.CALL),
        ("FROBNICATE R9, R2", Source.UNKNOWN),
        ("UNLISTED", Source.UNKNOWN),
    ],
)
def test_each_source_of_difference_is_named(instruction, source, monkeypatch):
    monkeypatch.setattr("ikp_wb.disasm.function_accesses._rows_from_nvdisasm", lambda _code: {})
    moved = ["MOV R2, R4"] if instruction.startswith("CALL") else []
    assert cause(LANE, ODD, ARGUMENT, instruction, *moved, stack_bytes=8).source is source


def test_a_cause_names_the_load_and_its_trail_ends_at_the_source():
    analysis, offset = probe(LANE, "IMAD.SHL.U32 R3, R0, 0x4, RZ", "LDS R2, [R3]")
    assert str(analysis.uniformity.cause(offset)) == (
        "data loaded at 0x20, whose address comes from the lane's number (0x0)"
    )
    assert analysis.uniformity.trail(offset) == (0x40, 0x30, 0x20, 0x10, 0x0)


def test_a_guard_that_differs_makes_a_constant_differ():
    assert level(LANE, ODD, ARGUMENT, "@P1 MOV R2, 0x1") is Level.VARYING


def test_a_uniform_guard_lets_the_old_value_through_unless_its_opposite_writes_too():
    start = "S2R R2, SR_LANEID", "LDC R3, c[0x0][0x210]", "ISETP.NE.AND P2, PT, R3, RZ, PT", "@P2 MOV R2, 0x1"
    assert level(*start) is Level.VARYING
    assert level(*start, "@!P2 MOV R2, 0x2") is Level.UNIFORM


def test_a_value_set_on_one_side_differs_after_the_join():
    found = cause(LANE, ODD, ARGUMENT, *if_odd("MOV R2, 0x1"))
    assert (found.link, found.link_offset, found.source) == (Link.MERGE, 0x40, Source.LANE)
    assert level(LANE, ODD, ARGUMENT, *if_odd("MOV R3, 0x1")) is Level.UNIFORM


def test_sides_merge_values_with_no_bsync_too():
    assert level(LANE, ODD, ARGUMENT, "@P1 BRA `(.L_a)", "MOV R2, 0x1", ".L_a:") is Level.VARYING


def test_loading_the_same_constant_again_on_one_side_changes_nothing():
    again = "ULDC.64 UR4, c[0x0][0x20c]", "IMAD.U32 R2, RZ, RZ, UR5"
    assert level(LANE, ODD, ARGUMENT, *if_odd(*again)) is Level.UNIFORM
    assert level(LANE, ODD, ARGUMENT, *if_odd(again[0], "IMAD.U32 R2, RZ, RZ, UR4")) is Level.VARYING


def test_a_counter_is_uniform_inside_a_ragged_loop_and_differs_after_it():
    analysis, after = probe(
        *(LANE, "MOV R2, RZ", "BSSY B0, `(.L_end)", ".L_top:", "IADD3 R2, R2, 0x1, RZ", "STS [RZ], R2"),
        *("ISETP.LT.AND P1, PT, R2, R0, PT", "@P1 BRA `(.L_top)", "BSYNC B0", ".L_end:"),
    )
    assert analysis.uniformity.level(0x40) is Level.UNIFORM
    assert analysis.uniformity.level(after) is Level.VARYING


@pytest.mark.parametrize(
    ("arm", "expected"),
    [("STS [R0], R0", Level.UNIFORM), ("YIELD", Level.VARYING), ("WARPSYNC.ALL", Level.VARYING)],
)
def test_lanes_that_a_bsync_may_not_wait_for_can_meet_in_different_trips(arm, expected):
    loop = ".L_top:", *if_odd(arm), "IADD3 R2, R2, 0x1, RZ", "ISETP.LT.AND P2, PT, R2, 0x8, PT", "@P2 BRA `(.L_top)"
    assert level(LANE, ODD, "MOV R2, RZ", *loop) is expected


def test_a_warpsync_gathers_lanes_only_if_both_sides_have_run_as_many():
    def kernel(arm):
        split = "@P1 BRA `(.L_a)", arm, ".L_a:", "WARPSYNC.ALL"
        return level(LANE, ODD, *split, "VOTE.ANY R2, PT, PT", "YIELD")

    assert kernel("STS [R0], R0") is Level.UNIFORM
    assert kernel("WARPSYNC.ALL") is Level.VARYING


def test_a_mask_that_differs_by_lane_splits_the_vote_after_it():
    def vote(mask):
        return level(LANE, ARGUMENT, "BSSY B0, `(.L_a)", f"WARPSYNC {mask}", "VOTE.ANY R2, PT, PT", "BSYNC B0", ".L_a:")

    assert (vote("R0"), vote("R2")) == (Level.VARYING, Level.UNIFORM)


@pytest.mark.parametrize(("spilled", "expected"), [("R0", Level.VARYING), ("R2", Level.UNIFORM)])
def test_a_reload_is_what_was_spilled(spilled, expected):
    stores = f"STL [R1+0x4], {spilled}{MARK}", f"STL [R1], R0{MARK}"
    assert level(LANE, ARGUMENT, *stores, f"LDL R2, [R1+0x4]{MARK}", stack_bytes=8) is expected


def test_a_slot_stored_on_one_side_differs_after_the_join():
    lines = ARGUMENT, f"STL [R1], R2{MARK}", *if_odd(f"STL [R1], RZ{MARK}"), f"LDL R2, [R1]{MARK}"
    assert level(LANE, ODD, *lines, stack_bytes=8) is Level.VARYING


def test_flags_that_share_a_register_are_told_apart():
    def flag(bit):
        packed = "MOV R5, RZ", "@P1 LOP3.LUT R5, R5, 0x1, RZ, 0xfc, !PT", "@P2 LOP3.LUT R5, R5, 0x2, RZ, 0xfc, !PT"
        unpacked = f"LOP3.LUT P3, RZ, R5, {bit}, RZ, 0xc0, !PT", "SEL R2, RZ, 0x1, P3"
        return level(LANE, ODD, ARGUMENT, "ISETP.NE.AND P2, PT, R2, RZ, PT", *packed, *unpacked)

    assert (flag("0x1"), flag("0x2"), flag("0x3")) == (Level.VARYING, Level.UNIFORM, Level.VARYING)


CALL = "CALL.REL.NOINC `(helper)"
RET = "RET.REL.NODEC R20 0x0"


def test_a_subroutine_gives_each_call_a_result_as_uniform_as_its_argument():
    helper = "helper:", "IADD3 R2, R4, 0x1, RZ", RET
    by_lane, by_argument = ("MOV R4, R0", CALL), ("LDC R4, c[0x0][0x210]", CALL)
    assert level(LANE, *by_lane, "STS [RZ], R2", *by_argument, after=helper) is Level.UNIFORM
    assert level(LANE, *by_argument, "STS [RZ], R2", *by_lane, after=helper) is Level.VARYING


def test_a_subroutine_that_returns_in_fragments_merges_what_they_set():
    helper = "helper:", LANE, ODD, "MOV R2, 0x1", f"@P1 {RET}", "MOV R2, 0x2", RET
    assert level(CALL, after=helper) is Level.VARYING


def test_a_device_function_knows_nothing_of_its_arguments():
    assert cause("MOV R2, R4", kind="device").source is Source.ARGUMENT


def test_a_jump_table_that_is_not_listed_proves_nothing():
    lines = ARGUMENT, "ISETP.NE.AND P2, PT, R2, RZ, PT", "@P2 BRA `(.L_a)", "S2R R2, SR_LANEID", "BRX R2 -0x50", ".L_a:"
    assert cause(*lines).source is Source.UNSEEN_PATH


def test_an_unknown_opcode_that_names_a_label_may_jump_there(monkeypatch):
    monkeypatch.setattr("ikp_wb.disasm.function_accesses._rows_from_nvdisasm", lambda _code: {})
    assert level("S2R R2, SR_LANEID", "LEAP `(.L_a)", "BRA `(.L_b)", ".L_b:", ARGUMENT, ".L_a:") is Level.VARYING


@pytest.mark.parametrize(("line", "said"), [("FROBNICATE R9", "does not know FROBNICATE"), ("UNLISTED", "leaves out")])
def test_an_instruction_that_is_not_understood_gets_a_warning(line, said):
    assert any(said in warning for warning in analysis_of(line, *END).warnings)
    assert not any(said in warning for warning in analysis_of(*END).warnings)


def test_a_unanimous_branch_never_splits():
    analysis = analysis_of(LANE, ODD, "@P1 BRA.U `(.L_a)", "STS [R0], R0", ".L_a:", *END)
    assert analysis.uniformity.level(0x20) is Level.UNIFORM


WARP_INDEX = "S2R R0, SR_TID.X", "SHF.R.U32.HI R2, RZ, 0x5, R0"


@pytest.mark.parametrize(("block", "expected"), [((128, 1, 1), Level.UNIFORM), ((48, 2, 1), Level.VARYING)])
def test_a_required_block_shape_settles_a_warp_index(block, expected):
    analysis, offset = probe(*WARP_INDEX)
    analysis.code.info = analysis.code.info._replace(required_threads=block)
    assert analysis.uniformity.level(offset) is expected


@pytest.mark.parametrize(("block", "expected"), [((128, 1, 1), Level.LIKELY), ((48, 2, 1), Level.VARYING)])
def test_a_recorded_shape_can_rule_out_likely_but_proves_nothing(block, expected):
    analysis, offset = probe(*WARP_INDEX)
    analysis.measured = Measurements(shapes=(LaunchShape((1, 1, 1), block, 0, 1),))
    assert analysis.uniformity.level(offset) is expected


@pytest.mark.parametrize(
    ("steps", "proven"),
    [
        (["PRMT R2, RZ, 0x7610, R0"], True),
        (["PRMT R2, R0, 0x7610, RZ"], False),
        (["IMAD.SHL.U32 R0, R0, 0x1000, RZ", "PRMT R2, RZ, 0x7610, R0"], False),
        (["LEA.HI R2, R0, 0x1, RZ, 0x1b"], True),
        (["LEA.HI R2, R0, 0x1, RZ, 0x1c"], False),
        (["LOP3.LUT R3, R2, 0x1fe0, RZ, 0xc0, !PT", "IADD3 R0, R0, R3, RZ", "SHF.R.U64 R2, R0, 0x5, RZ"], True),
        (["LOP3.LUT R3, R2, 0x1ff0, RZ, 0xc0, !PT", "IADD3 R0, R0, R3, RZ", "SHF.R.U64 R2, R0, 0x5, RZ"], False),
        (["SHF.R.U64 R2, R2, 0x5, R0"], False),
        (["MOV R6, R0", "MOV R7, RZ", "IMAD.WIDE.U32 R4, R2, 0x20, R6", "MOV R2, R5"], True),
        (["MOV R6, R0", "MOV R7, RZ", "IMAD.WIDE.U32 R4, R2, 0x10, R6", "MOV R2, R5"], False),
        (["MOV R6, RZ", "MOV R7, R0", "IMAD.WIDE.U32 R4, R2, 0x20, R6", "MOV R2, R5"], False),
    ],
)
def test_in_whole_rows_a_value_is_proven_once_the_lanes_bits_are_gone(steps, proven):
    assert (level(WARP_INDEX[0], ARGUMENT, *steps, required_threads=(128, 1, 1)) is Level.UNIFORM) is proven


def test_a_call_that_is_passed_the_thread_index_need_not_return_it():
    assert cause("S2R R4, SR_TID.X", "CALL.ABS.NOINC `(elsewhere)", "MOV R2, R4").source is Source.CALL


def test_the_guard_of_a_convergence_test_is_no_sign_of_a_split():
    analysis = analysis_of(LANE, ODD, "@P1 BRA.DIV UR4, `(.L_a)", "STS [R0], R0", ".L_a:", *END)
    assert analysis.uniformity.level(0x20) is Level.VARYING
    assert not analysis.uniformity.cause(0x20).is_evident


def test_a_warp_index_is_followed_through_a_spill():
    spilled = WARP_INDEX[0], f"STL [R1], R0{MARK}", f"LDL R0, [R1]{MARK}", WARP_INDEX[1]
    assert level(*spilled, stack_bytes=8) is Level.LIKELY


@pytest.mark.parametrize(("test", "expected"), [("NE", Level.LIKELY), ("EQ", Level.VARYING)])
def test_one_lane_cannot_split(test, expected):
    gate = "S2R R0, SR_TID.X", f"ISETP.{test}.AND P1, PT, R0, RZ, PT", "@P1 EXIT"
    assert level(*gate, "ATOMS.ADD R2, [RZ], R0") is expected


# The last seed once showed lanes leaving a subroutine with different numbers of WARPSYNCs behind them.
@pytest.mark.parametrize("seeds", [range(300), [2193]], ids=["sweep", "out-of-step"])
def test_no_schedule_makes_lanes_disagree_where_they_are_proven_to_agree(seeds):
    proven = disagreed = 0
    for seed in seeds:
        dice = random.Random(seed)
        analysis = analysis_of(*RandomKernel(dice).lines)
        seen = set().union(*(disagreements(analysis.code, dice) for _ in range(6)))
        uniform = {offset for offset in analysis.code.index_of if analysis.uniformity.level(offset) is Level.UNIFORM}
        assert not seen & uniform, seed
        assert all(analysis.uniformity.cause(offset) for offset in seen)
        proven += sum(branch.offset in uniform for branch in analysis.reconvergence.branches)
        disagreed += len(seen)
    assert proven >= len(seeds)
    assert disagreed >= len(seeds)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("LOP3.LUT R2, R3, 0xff, RZ, 0xc0, !PT", Level.UNIFORM),
        ("PRMT R2, R3, 0x9910, RZ", Level.UNIFORM),
        ("LOP3.LUT R2, R3, 0x10000, RZ, 0xc0, !PT", Level.VARYING),
        ("PRMT R2, R3, 0x7632, RZ", Level.VARYING),
        ("MOV R2, R3", Level.VARYING),
    ],
)
def test_the_half_that_a_prmt_keeps_matters_only_if_it_is_read(use, expected):
    assert level("S2R R3, SR_LANEID", ARGUMENT, "PRMT R3, R2, 0x7610, R3", use) is expected


@pytest.mark.parametrize(
    ("election", "expected"),
    [
        (("ELECT P1, URZ, PT", "@!P1 EXIT"), Level.UNIFORM),
        (("ELECT P1, URZ, PT", "ISETP.LT.OR P1, PT, R4, 0x1, !P1", "@P1 EXIT"), Level.UNIFORM),
        (("ELECT P1, URZ, PT", "PLOP3.LUT P1, PT, P1, P2, PT, 0x20, 0x0", "@!P1 EXIT"), Level.UNIFORM),
        (("ELECT P1, URZ, PT", "SEL R4, RZ, 0x1, !P1", "ISETP.NE.AND P1, PT, R4, RZ, PT", "@!P1 EXIT"), Level.UNIFORM),
        (("WARPSYNC.ALL", "ELECT P1, URZ, PT", "@!P1 EXIT"), Level.UNIFORM),
        (("ELECT P1, URZ, PT", "@P1 EXIT"), Level.VARYING),
        (("ELECT P1, URZ, PT", "ISETP.LT.OR P1, PT, R4, 0x1, P1", "@!P1 EXIT"), Level.VARYING),
        (("ELECT P1, URZ, PT", "PLOP3.LUT P1, PT, P1, P2, PT, 0xa8, 0x0", "@!P1 EXIT"), Level.VARYING),
        (("WARPSYNC.EXCLUSIVE R4", "ELECT P1, URZ, PT", "@!P1 EXIT"), Level.VARYING),
    ],
)
def test_an_elected_lane_has_nobody_to_split_from(election, expected):
    assert level("S2R R2, SR_LANEID", *election) is expected


@pytest.mark.parametrize(("guard", "expected"), [("@P1", Level.UNIFORM), ("@P2", Level.VARYING)])
def test_the_value_that_a_guard_skips_is_not_seen_under_the_same_guard(guard, expected):
    tests = "ISETP.NE.AND P1, PT, R2, RZ, PT", "ISETP.NE.AND P2, PT, R2, 0x1, PT"
    next_block = "@P2 BRA `(.L_a)", "STS [RZ], RZ", ".L_a:"
    assert level(LANE, ARGUMENT, *tests, "@P1 MOV R0, R2", *next_block, f"{guard} MOV R2, R0") is expected
