"""The limiter, savings, hardware counters and the roofline, in the reports."""

from dataclasses import replace

import pytest

import ikp_wb
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.counters import Counters, RooflinePoint
from ikp_wb.workbench.model.finding import Saving
from ikp_wb.workbench.queries.findings import found_in, ranked, saving_figure
from ikp_wb.workbench.queries.limits import limit_sentence, roofs
from ikp_wb.workbench.reports.roofline import roofline_chart
from tests.profiled import ZOO, ZOO_CUBIN


@pytest.fixture(scope="module")
def zoo():
    return ikp_wb.open(ZOO_CUBIN, ZOO / "zoo.ncu-rep", jobs=1)


def at(intensity, flops):
    """A GPU whose ridge is at 10 FLOP a byte, with a kernel somewhere under its roof."""
    point = RooflinePoint("fp32", flops, 1e13, intensity)
    return Counters("CUPTI", dram_peak_bytes_per_second=1e12, roofline=(point,))


def test_text_json_and_frames_agree_on_the_limiter_and_the_saving(zoo):
    strided = zoo["strided"]
    limiter, finding = strided.analysis.limiter, strided.findings[0]
    lines = strided.report().splitlines()
    heading = next(number for number, line in enumerate(lines) if line.startswith("== strided"))
    assert lines[heading + 1].strip() == limiter.sentence
    assert lines[1].endswith(f"saves ~{finding.saving.share:.0%}")
    assert f"     id: {finding.id}" in lines
    keys, row = strided.to_dict(), strided.frame("findings").iloc[0]
    assert keys["limiter"]["unit"] == strided.frame("limiter").unit[0] == strided.frame("units").unit[0] == limiter.unit
    assert (keys["findings"][0]["id"], keys["findings"][0]["saving"]["low"]) == (row.id, row.saving_low)
    assert (row.id, row.saving_low) == (finding.id, finding.saving.low)
    assert keys["counters"]["duration_ns"] == strided.frame("counters").duration_ns[0] > 0


def test_with_no_profile_there_is_no_limiter_and_the_report_says_how_to_get_one():
    chase = ikp_wb.open(ZOO_CUBIN)["chase"]
    assert (chase.to_dict()["limiter"], chase.to_dict()["counters"]) == (None, None)
    assert "profile it with `ikp-wb record`" in chase.report()
    assert chase.frame("roofline").empty


def test_a_kernel_that_was_timed_and_not_counted_is_not_told_to_get_a_profile(zoo):
    chase = zoo["chase"].analysis
    timed = replace(chase.measured.without_counts(), counters=None)
    said = limit_sentence(FunctionAnalysis(chase.entry, chase.code, timed))
    assert said == "what limits it is unknown: it was not counted"


def test_findings_rank_by_the_time_that_they_save_and_keep_each_kernels_order(zoo):
    found = ranked(each for function in zoo for each in found_in(function.analysis, function))
    for function in zoo:
        assert tuple(each.finding for each in found if each.function is function) == function.findings
    firsts = [each for each in found if each.rank.place == 0 and each.finding.saving]
    saved = [each.finding.saving.share * each.function.analysis.time.total_ns for each in firsts]
    assert len(saved) > 2
    assert saved == sorted(saved, reverse=True)


def test_only_a_prediction_is_marked_as_one():
    savings = Saving(0.6, 0.4, 0.7), Saving(0.6, 0.6, 0.6, "tested"), Saving(0.001, 0, 0.1), None
    assert list(map(saving_figure, savings)) == ["~60%", "60%", "<1%", "-"]


@pytest.mark.parametrize(
    ("intensity", "roof", "is_dram"), [(2, 2e12, True), (100, 1e13, False), (None, 1e13, False)], ids=str
)
def test_the_roof_is_the_lesser_of_drams_and_the_arithmetics(intensity, roof, is_dram):
    (found,) = roofs(at(intensity, 1e12))
    assert (found.flops_per_second, found.is_dram, found.share) == (roof, is_dram, 1e12 / roof)


def test_the_chart_puts_a_kernel_at_its_peak_on_the_roof_and_a_slow_one_under_it():
    assert "--*" in roofline_chart(at(100, 1e13))[0]
    assert "*" in roofline_chart(at(100, 1e9))[-3]
    assert roofline_chart(at(None, 1e12)) == []


@pytest.mark.parametrize("intensity", [1e-9, 0.3, 1e9])
@pytest.mark.parametrize("flops", [1, 1e13, 2e13])
def test_the_chart_holds_any_kernel(intensity, flops):
    *plot, _axis, _caption = roofline_chart(at(intensity, flops))
    assert "".join(plot).count("*") == 1
