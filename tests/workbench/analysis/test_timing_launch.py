import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.analysis.measured.timing.launch import time_launch
from ikp_wb.workbench.analysis.measured.timing.rates import Work, peak_of
from ikp_wb.workbench.analysis.measured.timing.rows import cells, innermost
from ikp_wb.workbench.analysis.measured.timing.statistics import Distribution
from ikp_wb.workbench.model.timeline.model import DRAM_READ, DRAM_WRITE, CounterSample, CounterTrack, Span, TimedDevice
from tests.timed import timeline_of, warp

WORK = {"load": Work(global_bytes=8000, flops=None)}
SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12), st.sampled_from("abc")), max_size=6).map(
    lambda spans: [(start, start + length, region) for start, length, region in spans]
)


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=200))
def test_statistics_agree_with_numpy(durations):
    found = Distribution.of(durations)
    assert found.mean == pytest.approx(np.mean(durations))
    assert found.deviation == pytest.approx(statistics.stdev(durations))
    for percent in (25, 50, 75):
        assert found.percentile(percent) == np.percentile(durations, percent, method="inverted_cdf")
    if found.minimum < found.maximum:
        assert found.histogram(16) == list(np.histogram(durations, 16)[0])


def test_one_visit_has_no_deviation():
    assert Distribution.of([7]).deviation is None


def test_the_spread_names_the_slowest_warp_and_sm():
    region = time_launch(
        timeline_of(
            warp(0, 0, (0, 10, "a"), (20, 50, "a"), sm=4),
            warp(0, 1, (0, 50, "a"), sm=4),
            warp(1, 0, (0, 40, "a"), sm=9),
        )
    ).region("a")
    assert (region.over_warps.slowest, region.over_warps.fastest_mean, region.over_warps.median_mean) == (
        (0, 1),
        20,
        40,
    )
    assert (region.over_sms.slowest, region.over_sms.fastest_mean) == (9, 30)


@given(st.lists(st.lists(SPANS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_overlap_agrees_with_counting_every_nanosecond(blocks):
    warps = [warp(b, w, *spans) for b, block in enumerate(blocks) for w, spans in enumerate(block)]

    def moments(region):
        return {(t.block, ns) for t in warps for s in t.spans if s.region == region for ns in range(s.start, s.end)}

    launch = time_launch(timeline_of(*warps))
    for pair in launch.overlaps:
        assert launch.overlap(pair.region, pair.other) is pair
        mine, shared = moments(pair.region), moments(pair.region) & moments(pair.other)
        assert (pair.shared_ns, pair.fraction) == (len(shared), len(shared) / len(mine) if mine else None)


def test_nesting_is_told_from_concurrency():
    launch = time_launch(timeline_of(warp(0, 0, (0, 100, "total"), (10, 20, "load")), warp(0, 1, (0, 90, "compute"))))
    assert launch.overlap("load", "total").nested
    assert launch.overlap("total", "load").nested
    assert (launch.overlap("load", "compute").fraction, launch.overlap("load", "compute").nested) == (1, False)


def test_a_full_log_ends_its_blocks_record_and_leaves_no_rates():
    loader, computer = warp(0, 0, (0, 10, "load"), dropped=6), warp(0, 1, (0, 100, "compute"))
    launch = time_launch(timeline_of(loader, computer, grid=(1, 1, 1)), WORK)
    assert launch.overlap("compute", "load").fraction == 1
    assert launch.region("load").rates is None
    assert "6 events were dropped" in launch.notes[0]


def waves(blocks):
    """A grid of 100 whose blocks run one after another, each loading for a quarter of its time."""
    warps = (warp(n, 0, (n * 40, n * 40 + 10, "load"), (n * 40 + 10, n * 40 + 40, "compute")) for n in blocks)
    return time_launch(timeline_of(*warps, grid=(10, 10, 1)), WORK)


@pytest.mark.parametrize("step", [1, 3])
def test_a_rate_does_not_depend_on_how_many_blocks_were_timed(step):
    rate = waves(range(0, 100, step)).region("load").rates.device
    assert (rate.bytes_per_second, rate.flops_per_second) == (8000 / 1000e-9, None)


def test_the_first_few_blocks_give_no_rate_for_the_device():
    launch = waves(range(4))
    assert launch.region("load").rates.device is None
    assert launch.region("load").rates.block.bytes_per_second == pytest.approx(80 / 10e-9)
    assert "not spread" in launch.notes[0]


def test_peaks_are_those_of_the_a100s_data_sheet():
    peak = peak_of(TimedDevice("A100-SXM4-40GB", 80, 108, 1_410_000, 1_215_000, 5120))
    figures = peak.dram_bytes_per_second, peak.fp32_flops_per_second, peak.fp16_tensor_flops_per_second
    assert figures == pytest.approx((1555e9, 19.5e12, 312e12), rel=0.002)


@pytest.mark.parametrize(
    ("moved", "reason"), [(150, None), (400, "its blocks take turns"), (2400, "even over the whole launch: caches")]
)
def test_a_rate_above_the_peak_is_explained(moved, reason):
    device = TimedDevice("two bytes a nanosecond", 90, 1, 1_000_000, 1_000_000, 8)
    timeline = timeline_of(warp(0, 0, (0, 100, "load"), (100, 1000, "math")), grid=(1, 1, 1), device=device)
    notes = time_launch(timeline, {"load": Work(moved, 0)}).notes
    assert len(notes) == bool(reason)
    assert all(note.startswith("In load, bytes pass DRAM's peak") and reason in note for note in notes)


def test_an_unknown_architecture_has_no_arithmetic_peak():
    assert peak_of(TimedDevice("future", 150, 100, 1, 1, 8)).fp32_flops_per_second is None


def test_dram_samples_at_the_edges_count_in_proportion():
    samples = (CounterSample(-50, 50, 100), CounterSample(50, 150, 400), CounterSample(150, 250, 9))
    counters = tuple(CounterTrack(name, "bytes", samples) for name in (DRAM_READ, DRAM_WRITE))
    assert time_launch(timeline_of(warp(0, 0, (0, 100, "a")), counters=counters)).dram.read_bytes == 250


@given(SPANS)
def test_a_row_shows_the_region_entered_last(spans):
    track = warp(0, 0, *spans)
    expected = [next((s.region for s in reversed(track.spans) if s.start <= ns < s.end), None) for ns in range(52)]
    assert cells(innermost(track.spans), 0, 52, 52) == expected


def test_a_cell_goes_to_the_region_that_fills_most_of_it():
    assert cells([Span(0, 3, "a"), Span(3, 8, "b"), Span(8, 12, "a")], 0, 30, 3) == ["a", "a", None]
