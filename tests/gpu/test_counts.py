"""Both collectors against Nsight Compute, on the same executable and the same GPU."""

from functools import cache

import pytest

from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, GLOBAL_SECTORS, THREAD_EXECUTED
from tests.gpu.support import output_of
from tests.workbench.recording.support import assert_same_counts, samples_by_offset, total_variation


@cache
def nsight_csv(program):
    report, table = program.with_suffix(".ncu-rep"), program.with_suffix(".csv")
    output_of("ncu", "--section", "SourceCounters", "--clock-control", "none", "-f", "-o", report, program)
    table.write_text(output_of("ncu", "--import", report, "--page", "source", "--csv", "--print-source", "sass"))
    return table


@pytest.mark.parametrize("name", ["zoo", "phases", "late_join"])
def test_counts_equal_nsight_computes_at_every_offset(record, programs, name, counts):
    recorded = record("--counts", counts, "--", programs[name])
    compared = assert_same_counts(recorded.path, nsight_csv(programs[name]))
    assert {EXECUTED, THREAD_EXECUTED, DIVERGENT} <= compared
    assert (GLOBAL_SECTORS in compared) == (counts == "cupti")
    assert recorded.problems == []


def lanes_by_both(record, *arguments):
    return (
        {f.name: f.counts["thread_executed"] for f in record("--counts", counts, *arguments).functions if f.counts}
        for counts in ("cupti", "nvbit")
    )


def test_collectors_agree_on_cases_that_fall_through(record, programs):
    cupti, nvbit = lanes_by_both(record, "--", programs["hazards"], "branching")
    assert list(cupti) == ["branches"]
    assert nvbit == cupti


def test_collectors_agree_on_calls_breaks_and_recursion(record, programs):
    chosen = "split_(break|result|function_pointer|two_call|recursion|switch)|one_lane_stays"
    cupti, nvbit = lanes_by_both(record, "-k", chosen, "--", programs["lanes"])
    assert len(cupti) >= 7
    assert nvbit == cupti


def test_k_and_launches_choose_what_is_counted(record, programs, counts):
    recorded = record("--counts", counts, "-k", r"^(cha\w+|strided)$", "--launches", 3, "--", programs["zoo"], 5)
    assert {f.name: f.counted_launches for f in recorded.functions if f.counts} == {"chase": 3, "strided": 3}
    assert recorded.function("chase").counts["executed"][0] == 3 * 8448
    assert [function.launch_count() for function in recorded.functions] == [5] * 6


def test_a_counted_launch_leaves_no_samples(record, programs):
    recorded = record("--", programs["zoo"])
    assert [function.stalls for function in recorded.functions] == [None] * 6
    assert "no samples for" in recorded.stderr


def test_counting_does_not_change_the_other_launches_samples(record, programs):
    mixed = samples_by_offset(record("--launches", 20, "--", programs["zoo"], 70).functions)
    alone = samples_by_offset(record("--counts", "none", "--", programs["zoo"], 50).functions)
    assert total_variation(mixed, alone) < 0.05
    assert mixed.total() == pytest.approx(alone.total(), rel=0.1)
