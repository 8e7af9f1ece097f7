"""Which branches did split a warp, or evidently can, and which are only not proven uniform."""

import pytest

from ikp_wb.workbench.analysis.code.reconvergence import Splitting
from ikp_wb.workbench.analysis.diff import Aspect, Comparison
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import DIVERGENT
from ikp_wb.workbench.queries.branches import branch_summary, ranked_branches
from tests.profiled import analyses
from tests.support import RECORDINGS
from tests.written import analysis_of

INDEX = "S2R R0, SR_TID.X"
SKIP_A_STORE = "ISETP.NE.AND P0, PT, R0, RZ, PT", "@P0 BRA `(.L_a)", "STS [RZ], RZ", ".L_a:", "STS [R0], RZ", "EXIT"
BY_96 = "IMAD.WIDE.U32 R2, R0, -0x55555555, RZ", "SHF.R.U32.HI R0, RZ, 0x6, R3"


def recorded():
    return analyses(RECORDINGS / "lanes/lanes.ikp").values()


@pytest.mark.parametrize(
    ("value", "splitting", "witness"),
    [
        (("LDC R0, c[0x0][0x210]",), Splitting.CANNOT, None),
        ((INDEX, "LOP3.LUT R0, R0, 0x4, RZ, 0xc0, !PT"), Splitting.CAN, 4),
        ((INDEX, "LDS R0, [R0]"), Splitting.CAN, None),
        ((INDEX, "SHF.R.U32.HI R0, RZ, 0x5, R0"), Splitting.UNPROVEN, None),
        ((INDEX, *BY_96), Splitting.UNPROVEN, None),
        (("LDG.E.STRONG.SYS R0, desc[UR4][R2.64]",), Splitting.UNPROVEN, None),
    ],
)
def test_from_the_code_alone(value, splitting, witness):
    analysis = analysis_of(*value, *SKIP_A_STORE)
    (branch,) = analysis.reconvergence.branches
    assert (branch.splitting, analysis.uniformity.witness(branch.offset)) == (splitting, witness)


def test_lane_counts_tell_the_same_as_the_count_of_splits():
    compared = set()
    for analysis in recorded():
        values = {metric: column for metric, column in analysis.measured.values.items() if metric is not DIVERGENT}
        without = FunctionAnalysis(analysis.entry, analysis.code, type(analysis.measured)(values))
        for counted, inferred in zip(analysis.reconvergence.branches, without.reconvergence.branches, strict=True):
            if inferred.splitting in (Splitting.DID, Splitting.DID_NOT):
                assert inferred.splitting is counted.splitting
                compared.add(inferred.splitting)
    assert compared == {Splitting.DID, Splitting.DID_NOT}


def test_every_witness_did_split_a_warp_on_the_gpu():
    witnessed = [
        branch.splitting
        for analysis in recorded()
        for branch in analysis.reconvergence.branches
        if analysis.uniformity.witness(branch.offset) is not None and branch.splitting is not Splitting.NOT_RUN
    ]
    assert len(witnessed) == 7
    assert Splitting.DID_NOT not in witnessed


def test_a_summary_gives_verdicts_only_to_the_branches_that_split():
    unproven = "LDG.E.STRONG.SYS R2, desc[UR4][R2.64]", "ISETP.NE.AND P1, PT, R2, RZ, PT", "@P1 BRA `(.L_a)"
    analysis = analysis_of(*unproven, INDEX, *SKIP_A_STORE)
    assert branch_summary(analysis) == "2 branches: 1 can split (1 never joins), 1 unproven"
    assert [branch.offset for branch in ranked_branches(analysis)] == [0x50, 0x20]


@pytest.mark.parametrize(
    ("value", "said"),
    [(INDEX, ["uniform to never: it now can split, and never joins"]), ("S2R R0, SR_CLOCKLO", [])],
)
def test_diff_says_that_a_branch_splits_only_with_a_reason(value, said):
    old, new = (analysis_of(each, *SKIP_A_STORE) for each in ("S2R R0, SR_CTAID.X", value))
    changes = [change for change in Comparison(old, new).summary.changes if change.aspect is Aspect.RECONVERGENCE]
    assert [change.what for change in changes if "branch at" in change.place.name] == said
    assert bool(changes) == bool(said)
