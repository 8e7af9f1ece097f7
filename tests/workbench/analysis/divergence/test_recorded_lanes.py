"""Verdicts and lane figures against what a GPU counted."""

import pytest

from ikp_wb.workbench.analysis.code.reconvergence import Level, Verdict
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED
from tests.profiled import TWINS, ZOO, analyses, cupti_figures
from tests.support import RECORDINGS

LATE_JOIN = RECORDINGS / "late_join"
LANES = RECORDINGS / "lanes/lanes.ikp"
SPLITS = "smsp__sass_branch_targets_threads_divergent"
WARPS = 8448  # In each launch of the zoo.


def zoo():
    return analyses(ZOO / "zoo.ncu-rep")


def late_join():
    return analyses(LATE_JOIN / "late_join.ncu-rep")["late_join"]


def rules(analysis):
    return {(finding.rule, finding.offset) for finding in analysis.findings if "lane" in finding.message}


@pytest.mark.parametrize("folder", [ZOO, LATE_JOIN], ids=lambda folder: folder.name)
def test_no_branch_that_cupti_saw_split_is_called_uniform_from_the_cubin_alone(folder):
    functions = analyses(folder / f"{folder.name}.cubin")
    figures = cupti_figures(folder / "cupti_counts.csv")
    split = [(name, offset) for name in functions for offset in figures.get((name, SPLITS), ())]
    assert len(split) >= 4
    assert all(functions[name].reconvergence.branch_at(offset).level is Level.VARYING for name, offset in split)


@pytest.mark.parametrize("recording", [LANES, TWINS], ids=lambda path: path.stem)
def test_no_branch_that_split_in_a_recording_is_uniform_or_likely(recording):
    for name, analysis in analyses(recording).items():
        assert analysis.measured.has(DIVERGENT)
        for branch in analysis.reconvergence.branches:
            assert branch.level is Level.VARYING or not analysis.measured.at(DIVERGENT, branch.offset), name


def test_every_trap_was_sprung():
    """Else the test above would show nothing. CUPTI counts no split at an EXIT, so there the lanes that stay tell."""
    traps = {name: analysis for name, analysis in analyses(LANES).items() if name.startswith("split_")}
    assert len(traps) == 29
    for name, analysis in traps.items():
        assert any(analysis.reconvergence.lanes(each).lost_issues for each in analysis.reconvergence.branches), name


def test_kernels_that_only_look_divergent_are_proven_uniform():
    whole = [analysis for name, analysis in analyses(LANES).items() if name.startswith("whole_")]
    assert len(whole) == 9
    assert {branch.verdict for analysis in whole for branch in analysis.reconvergence.branches} == {Verdict.UNIFORM}


@pytest.mark.parametrize("name", ["shape_warp_index", "shape_global_warp"])
def test_a_warp_index_is_likely_uniform_and_never_split(name):
    analysis = analyses(LANES)[name]
    assert {branch.level for branch in analysis.reconvergence.branches} == {Level.LIKELY}
    assert analysis.totals().get(DIVERGENT) == 0


@pytest.mark.parametrize("name", ["spill_hot", "local_array", "chase", "strided"])
def test_every_branch_of_the_uniform_zoo_kernels_is_proven(name):
    assert [branch.verdict for branch in zoo()[name].reconvergence.branches] == [Verdict.UNIFORM] * 2


def test_four_way_splits_four_ways_and_joins_at_its_post_dominator():
    reconvergence = zoo()["four_way"].reconvergence
    splitting = [branch for branch in reconvergence.branches if branch.verdict is not Verdict.UNIFORM]
    assert [(each.offset, each.verdict, each.post_dominator, each.joins_at) for each in splitting] == [
        (offset, Verdict.AT_POST_DOMINATOR, 0x3B0, 0x3B0) for offset in (0xB0, 0xD0, 0xF0)
    ]
    (region,) = reconvergence.regions
    lanes = reconvergence.lanes(region)
    assert (lanes.before, lanes.after, lanes.ways, lanes.splits) == (32, 32, 4, 3 * WARPS)
    assert lanes.inside == pytest.approx(8, abs=0.05)
    assert lanes.lost_issues == pytest.approx(0.75 * zoo()["four_way"].totals(region.offsets).get(EXECUTED), rel=0.01)
    assert reconvergence.lanes(splitting[0]).ways == 4


def test_a_ragged_loop_loses_the_slots_of_the_lanes_that_have_left():
    reconvergence = zoo()["ragged_loop"].reconvergence
    lanes = reconvergence.lanes(reconvergence.branch_at(0x120))
    assert (lanes.before, lanes.inside, lanes.after, lanes.ways) == (32, 16.5, 32, 32)
    assert lanes.lost_issues == WARPS * 512 * 4 * (32 - 16.5) / 32


def test_late_join_names_its_fragments_and_the_edge_that_forced_them():
    analysis = late_join()
    (branch,) = (each for each in analysis.reconvergence.branches if each.verdict is Verdict.LATE)
    assert (branch.offset, branch.post_dominator, branch.joins_at) == (0x210, 0x220, 0x2A0)
    assert branch.gap.offsets == tuple(range(0x220, 0x2A0, 16))
    assert branch.gap.forced_by == (0x160, 0x2A0)
    assert "continue" in analysis.sources.lines(analysis.user_line(0x160).file)[analysis.user_line(0x160).line - 1]
    # Joined lanes would run the gap's two blocks at most once for each of the 6,663 passes of the BSYNC.
    assert analysis.reconvergence.lanes(branch).late_issues == 2 * (15080 - 6663) + 6 * (10553 - 6663)


def test_the_late_join_is_a_finding_with_a_measured_cost():
    (finding,) = (each for each in late_join().findings if each.rule == "late-reconvergence")
    assert finding.offset == 0x210
    assert finding.cost.startswith("measured: 40.2k more issues")


def test_low_lane_use_is_found_at_the_branch_to_blame_and_not_in_clean_twins():
    lanes = analyses(LANES)
    assert rules(zoo()["four_way"]) == {("low-lane-use", 0xB0)}
    assert rules(zoo()["ragged_loop"]) == {("low-lane-use", 0x120)}
    assert rules(lanes["arms_by_lane"]) == {("low-lane-use", 0x130)}
    assert rules(lanes["one_lane_stays"]) == {("low-lane-use", 0x30)}
    clean = lanes["arms_by_warp"], lanes["shape_warp_index"], zoo()["chase"], *analyses(TWINS).values()
    assert not {rule for analysis in clean for rule, _ in rules(analysis)} & {"low-lane-use", "late-reconvergence"}


def test_without_counts_there_are_no_lane_figures():
    analysis = analyses(ZOO / "zoo.cubin")["four_way"]
    assert analysis.reconvergence.lanes(analysis.reconvergence.branches[0]) is None
    assert not rules(analysis)
