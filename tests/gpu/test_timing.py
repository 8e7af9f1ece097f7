"""Timing builds under the real collector, held against CUDA events and against what their kernels must do."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.timed import analyses_of, assert_regions_lie_in_their_launch, launch_of
from tests.timing_samples import TIMING, build, record, run_alone

COPIED_BYTES = 2 << 30  # Read and written.


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timing")
    builds = {name: (name, folder, TIMING) for name in ("checks", "pipeline", "copy")}
    builds |= {"plain pipeline": ("pipeline", folder), "linked pipeline": ("pipeline", folder, TIMING, "-rdc=true")}
    builds["LTO pipeline"] = "pipeline", folder, TIMING, "-rdc=true", "-dlto"
    with ThreadPoolExecutor() as pool:
        return dict(zip(builds, pool.map(lambda arguments: build(*arguments), builds.values()), strict=True))


@pytest.fixture(scope="module")
def recorded(programs):
    """Record each program once for each set of options; return the recording and what the program printed."""
    done = {}

    def recording(name, *options):
        if (name, options) not in done:
            path = programs[name].with_name(f"{len(done)}.ikp")
            done[name, options] = path, record(programs[name], path, *options)
        return done[name, options]

    return recording


def checksums(printed):
    return {name: each.checksum for name, each in printed.items()}


def test_results_are_the_plain_builds_with_and_without_record(programs, recorded):
    plain = checksums(run_alone(programs["plain pipeline"]))
    assert checksums(run_alone(programs["pipeline"])) == plain
    assert checksums(recorded("pipeline")[1]) == plain


def test_a_spin_measures_within_5_percent(recorded):
    path, printed = recorded("checks")
    long, brief = (launch_of(path, kernel).region("spin").durations.mean for kernel in ("spin_cycles", "spin_briefly"))
    print(f"spins: {long:.0f} ns against {printed['spin_cycles'].event_ns:.0f} by events; {brief:.0f} against 10000")
    assert long == pytest.approx(printed["spin_cycles"].event_ns, rel=0.05)
    assert brief == pytest.approx(10_000, rel=0.05)


def test_the_timers_step_is_the_least_that_events_differ_by(recorded):
    timeline = launch_of(recorded("checks")[0], "split").timeline
    readings = sorted({span.start for track in timeline.warps for span in track.spans})
    assert min(later - earlier for earlier, later in pairwise(readings)) == timeline.resolution_ns


def test_every_visit_of_split_warps_in_a_3d_grid_is_there(recorded):
    timeline = launch_of(recorded("checks")[0], "split").timeline
    assert [(track.block, track.warp) for track in timeline.warps] == [(b, w) for b in range(60) for w in range(3)]
    assert (timeline.unmatched, timeline.dropped) == (0, 0)
    for track in timeline.warps:
        lanes = [lane for lane in range(8 if track.warp == 2 else 32) if lane != 5]
        seen = Counter()
        for span in track.spans:
            seen[span.region] += span.lanes
        odd, even = (sum(lane % 4 + 1 for lane in lanes if lane % 2 == side) for side in (1, 0))
        assert (seen["whole"], seen["odd"], seen["even"]) == (len(lanes), odd, even)
        # Trips that two fragments make at once are one visit of the warp.
        assert len(lanes) <= seen["trip"] <= odd + even


def test_fragments_that_interleave_lose_no_event(recorded):
    launch = launch_of(recorded("checks")[0], "interleaved")
    assert [launch.region(name).durations.count for name in ("odd", "even")] == [16 * 40, 16 * 60]
    assert launch.timeline.unmatched == 0


def test_flags_choose_blocks_launches_and_capacity(recorded):
    options = "--timing-blocks", "3,7-55:12", "--timing-capacity", "10", "--timing-skip", "4", "--timing-launches", "2"
    path, _ = recorded("pipeline", *options)
    launches = analyses_of(path)["serial"].timing.launches
    assert [launch.timeline.launch for launch in launches] == [5, 6]
    warps = launches[0].timeline.warps
    assert sorted({track.block for track in warps}) == [3, 7, 19, 31, 43, 55]
    assert {(len(track.spans), track.dropped) for track in warps} == {(5, 2 * 24 - 10)}


@pytest.mark.parametrize("program", ["pipeline", "linked pipeline", "LTO pipeline"])
def test_double_buffering_overlaps_and_its_serial_twin_does_not(recorded, program):
    path, _ = recorded(program)
    piped, serial = (launch_of(path, kernel).overlap("load", "compute").fraction for kernel in ("pipelined", "serial"))
    print(f"load overlaps compute: {piped:.1%} pipelined, {serial:.1%} serial")
    assert piped > 0.8
    assert serial == 0


def test_times_join_the_plain_builds_counts_by_name(recorded):
    plain, timed = recorded("plain pipeline")[0], recorded("pipeline")[0]
    joined, own = (launch_of(*paths).region("load").rates for paths in ((plain, "serial", timed), (timed, "serial")))
    assert joined.work.global_bytes == own.work.global_bytes == 128 * 24 * 1024 * 16
    assert joined.device.bytes_per_second == own.device.bytes_per_second


@pytest.mark.parametrize("kernel", ["copy_strided", "copy_once"])
def test_a_copys_bandwidth_is_within_10_percent_of_bytes_over_event_time(recorded, kernel):
    path, printed = recorded("copy")
    ours = launch_of(path, kernel).region("copy").rates.device.bytes_per_second
    by_events = COPIED_BYTES / printed[kernel].event_ns * 1e9
    print(f"{kernel}: {ours / 1e9:.0f} GB/s against {by_events / 1e9:.0f} by events")
    assert ours == pytest.approx(by_events, rel=0.10)


@pytest.mark.parametrize("kernel", ["copy_strided", "copy_once"])
def test_pm_samples_lie_on_the_launchs_axis(recorded, kernel):
    # Were the axes apart, the launch's stretch of the samples would miss a part of what it copied.
    dram = launch_of(recorded("copy", "--pm")[0], kernel).dram
    print(f"{kernel}: DRAM read {dram.read_bytes:.0f} and wrote {dram.written_bytes:.0f} bytes")
    assert dram.read_bytes == pytest.approx(COPIED_BYTES / 2, rel=0.05)
    assert dram.written_bytes == pytest.approx(COPIED_BYTES / 2, rel=0.10)


@pytest.mark.parametrize("kernel", ["pipelined", "serial"])
def test_perfetto_has_timed_regions_inside_their_own_launch(recorded, kernel):
    assert_regions_lie_in_their_launch(recorded("pipeline")[0], kernel)
