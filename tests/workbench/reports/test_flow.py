"""The graph that is drawn: its edges' counts, its folds, and its heat."""

from itertools import combinations

import pytest

from benchmarks import synthetic
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.queries.heat import Measure, heat_of, measures_of
from ikp_wb.workbench.reports.layout.flow import Fold, Way, build_flow, fold_flow
from ikp_wb.workbench.reports.layout.stretches import stretches
from tests.support import RECORDINGS

WARPS = 8448


@pytest.fixture(scope="module")
def zoo():
    program = open_program(RECORDINGS / "zoo/zoo.cubin", Options(profiles=(RECORDINGS / "zoo/zoo.ncu-rep",)))
    return {analysis.entry.name: analysis for analysis in program.analyze_all()}


def back_counts(analysis):
    return [arc.count for arc in build_flow(analysis.code, analysis.measured).arcs.values() if arc.way is Way.BACK]


def test_a_loop_of_64_trips_goes_back_63_times(zoo):
    assert back_counts(zoo["spill_hot"]) == back_counts(zoo["chase"]) == [63 * WARPS]


def test_a_ragged_loop_is_counted_rightly_or_not_at_all(zoo):
    assert back_counts(zoo["ragged_loop"]) in ([511 * WARPS], [None])


def test_what_enters_a_block_that_joins_nothing_is_what_it_ran(zoo):
    checked = 0
    for analysis in zoo.values():
        arcs = build_flow(analysis.code, analysis.measured).arcs
        for block in analysis.code.cfg.blocks[1:]:
            counts = [arcs[source, block.start].count for source in block.predecessors]
            if None not in counts and block.instructions[0].opcode != "BSYNC":
                assert sum(counts) == analysis.measured.at(EXECUTED, block.start)
                checked += 1
    assert checked > 20


def test_a_fold_swallows_its_inner_edges_and_keeps_the_others(zoo):
    code, measured = zoo["spill_hot"].code, zoo["spill_hot"].measured
    entry, before, loop, after = code.cfg.by_start
    flow = fold_flow(build_flow(code, measured), [Fold("middle", frozenset({before, loop}))])
    counts = {link: arc.count for link, arc in flow.arcs.items()}
    assert counts == {(entry, before): WARPS, (entry, after): 0, (before, after): WARPS}


def test_stretches_nest_and_cut_no_loop(tmp_path):
    (tmp_path / "loops.ptx").write_text(synthetic.loops(80))
    program = open_program(tmp_path / "loops.ptx")
    code = program.analyze(program.entries[0]).code
    found = list(stretches(code))
    assert frozenset().union(*found) == set(code.cfg.by_start)
    for one, other in combinations([*found, *(frozenset(loop.blocks) for loop in code.loops)], 2):
        assert one <= other or other <= one or one.isdisjoint(other)


def test_blame_moves_heat_and_keeps_its_total(zoo):
    waited, blamed = (heat_of(zoo["chase"], Measure.SAMPLES, blamed=blamed) for blamed in (False, True))
    assert waited.total == blamed.total == zoo["chase"].measured.total(SAMPLES)
    assert waited.hottest(waited.values) != blamed.hottest(blamed.values) == 0x100


def test_waste_is_hottest_where_the_kernel_wastes(zoo):
    strided = zoo["strided"]
    assert {Measure.EXTRA_SECTORS, Measure.EXTRA_WAVEFRONTS} <= set(measures_of(strided))
    sectors = heat_of(strided, Measure.EXTRA_SECTORS)
    hottest = sectors.hottest(sectors.values)
    assert sectors.at(hottest) == (32 - 4) * strided.measured.at(EXECUTED, hottest)
    assert heat_of(strided, Measure.IDLE_LANES).total == 0
