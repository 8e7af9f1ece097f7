"""Where the time went: times, shapes, graphs, ranges and sites, in runs from microseconds to seconds long."""

import sys

import pytest

from ikp_wb.native.toolkit import find_cupti
from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, Recorded, output_of
from tests.workbench.recording.support import assert_pipeline, assert_shapes

WARPS = 256


@pytest.fixture
def scenario(record, programs):
    def run(name, *options, program="runs", **env):
        recorded = record(*options, "--", programs[program], name, env=env)
        plain = env | {"RUN_SECONDS": "0"}  # What it prints does not depend on that.
        assert recorded.stdout == output_of("env", *(f"{k}={v}" for k, v in plain.items()), programs[program], name)
        assert not recorded.recording.partial
        return recorded

    return run


def tally(recorded):
    """Return each kernel's launches: all, counted and timed."""
    return {
        f.name: (f.launch_count(), f.counted_launches, sum(group.durations.count for group in f.groups))
        for f in recorded.functions
    }


def sampled_share(recorded, name):
    """Return a kernel's samples over those that its time on every SM should give."""
    (process,), kernel = recorded.recording.processes, recorded.function(name)
    (device,), (sampling,) = process.devices, process.sampling
    cycles = sum(group.durations.total_ns for group in kernel.groups) * device.clock_khz / 1e6
    # Warps that wait in CUPTI's timing code, at the end of their block, are sampled too.
    samples = sampling.elsewhere + sum(sum(reasons.values()) for reasons in kernel.stalls.values())
    return samples * sampling.period_cycles / (cycles * device.sm_count)


def test_the_shapes_that_hold_the_time_are_counted(record, programs):
    assert_shapes(record("--", programs["shapes"]).recording)


def test_ranges_copies_sites_and_idle_time(record, programs):
    assert_pipeline(record("--", programs["pipeline"]).recording)


def test_a_range_leaves_the_rest_out(record, programs, counts):
    recorded = record("--counts", counts, "--range", "backward", "--", programs["pipeline"])
    assert tally(recorded) == {"scale": (20, 1, 19 if counts == "cupti" else 0)}
    if counts == "cupti":
        assert recorded.recording.processes[0].transfers == ()
        assert sampled_share(recorded, "scale") == pytest.approx(1, abs=0.15)


def test_cuda_profiler_start_leaves_the_rest_out(scenario):
    recorded = scenario("profiler_calls")
    assert tally(recorded) == {"spin": (20, 1, 19)}
    assert sampled_share(recorded, "spin") == pytest.approx(1, abs=0.15)
    assert scenario("profiler_calls", "--whole-run").function("spin").launch_count() == 81


def test_the_profiler_starts_and_stops_beside_threads_that_launch(scenario):
    recorded = scenario("profiler_beside_threads", RUN_SECONDS="4")
    assert (recorded.problems, recorded.recording.processes[0].observation.limited_by) == ([], "cudaProfilerStart")
    assert recorded.function("tick").launch_count() > 1000


def test_a_graph_is_counted_as_the_program_has_changed_it(scenario):
    recorded = scenario("changed_graph")
    assert tally(recorded) == dict.fromkeys(("head", "swapped_in", "right", "other_inner", "inner"), (10, 1, 9))
    assert {function.counts["executed"][0] for function in recorded.functions} == {WARPS}


def test_an_updated_graph_keeps_its_kernels_attributes(scenario):
    assert tally(scenario("updated_graph")) == dict.fromkeys(("head", "together", "paired"), (10, 1, 9))


def test_the_body_of_a_conditional_node_is_timed(scenario):
    assert tally(scenario("looping_graph", program="looping")) == {"body": (30, 0, 30), "again": (30, 0, 30)}


def test_a_kernel_that_fixes_its_block_size_has_that_shape(scenario, counts):
    recorded = scenario("block_size", "--counts", counts)
    for name, blocks in ("sized", 4), ("sized_pairs", 8):
        (group,) = recorded.function(name).groups
        assert (group.grid, group.block, group.launches) == ((blocks, 1, 1), (64, 2, 1), 4)
        assert group.counts["executed"][0] == 4 * blocks * group.counted_launches


def test_a_launch_is_measured_in_its_streams_context(scenario):
    recorded = scenario("foreign_stream")
    assert (tally(recorded), recorded.problems) == ({"head": (10, 1, 9)}, [])
    assert recorded.function("head").counts["executed"][0] == WARPS


def test_five_short_launches_get_thousands_of_samples(scenario):
    recorded = scenario("brief")
    assert recorded.function("spin").groups[0].durations.max_ns < 20_000
    assert sum(sum(reasons.values()) for reasons in recorded.function("spin").stalls.values()) > 3000


def test_a_launch_far_longer_than_the_counted_one_keeps_its_samples(scenario):
    assert sampled_share(scenario("surprise"), "spin") == pytest.approx(1, abs=0.15)


def test_a_long_run_is_observed_in_windows(scenario):
    recorded = scenario("steady", RUN_SECONDS="13", IKP_WB_LONG_RUN_MS="1000")
    observation, (group,) = recorded.recording.processes[0].observation, recorded.function("spin").groups
    assert (recorded.problems, observation.windows, observation.lost) == ([], 2, 0)
    assert observation.share == pytest.approx(2 / 13, abs=0.05)
    assert group.durations.total_ns + group.unobserved_ns == pytest.approx(13e9, rel=0.2)
    assert sampled_share(recorded, "spin") == pytest.approx(1, abs=0.15)


def test_a_host_bound_run_is_skimmed_and_loses_no_launch(scenario):
    recorded = scenario("hurried_sites")
    observation, (group,) = recorded.recording.processes[0].observation, recorded.function("tick").groups
    assert (recorded.problems, observation.lost, observation.share) == ([], 0, 1)
    assert observation.skimmed > 200_000
    assert (group.launches, tally(recorded)["spin"]) == (400_000, (5, 1, 4))
    assert group.durations.count > 399_000  # Less those that were timed one at a time.
    assert [time.launches for time in group.sites] == pytest.approx([300_000, 100_000], abs=30_000)


def test_sampling_ends_once_it_has_enough_and_begins_again_for_a_new_kernel(scenario):
    def samples_a_launch(kernel):
        sampled = sum(each.count for each in kernel.launches if each.route == "direct" and not each.unsampled)
        return sum(sum(reasons.values()) for reasons in kernel.stalls.values()) / sampled

    whole = samples_a_launch(scenario("hurried_then_brief", "--whole-run", RUN_SECONDS="2").function("tick"))
    recorded = scenario("hurried_then_brief", RUN_SECONDS="3")
    observation = recorded.recording.processes[0].observation
    assert (recorded.problems, observation.lost) == ([], 0)
    assert observation.unsampled > 50_000
    assert samples_a_launch(recorded.function("tick")) == pytest.approx(whole, rel=0.2)
    assert (tally(recorded)["spin"], bool(recorded.function("spin").stalls)) == ((5, 1, 4), True)


def test_threads_launch_while_cupti_is_ended_and_started_again(scenario):
    often = {"IKP_WB_LONG_RUN_MS": "50", "IKP_WB_REST_MS": "200", "IKP_WB_WINDOW_MS": "300"}
    recorded = scenario("hurried_threads", RUN_SECONDS="8", MALLOC_PERTURB_="85", **often)
    observation = recorded.recording.processes[0].observation
    assert (recorded.problems, observation.lost) == ([], 0)
    assert observation.detached >= 6


def test_kernels_that_begin_while_cupti_is_detached_get_times_counts_and_samples(scenario):
    recorded = scenario("hurried_phases", IKP_WB_LONG_RUN_MS="50", IKP_WB_REST_MS="7000")
    observation = recorded.recording.processes[0].observation
    assert (recorded.problems, observation.windows, observation.detached, observation.lost) == ([], 2, 2, 0)
    assert all(function.cubin for function in recorded.functions)
    for kernel in map(recorded.function, ("spin", "late")):
        assert (kernel.counted_launches, bool(kernel.counts), bool(kernel.stalls)) == (1, True, True)
        assert kernel.groups[0].durations.count > 100


@pytest.mark.parametrize("name", ["activity_first", "activity_later"])
def test_a_program_that_uses_activity_records_itself_survives(scenario, name):
    recorded = scenario(name, OWN_CUPTI=str(find_cupti().library))
    assert recorded.function("spin").launch_count() == 2000
    # CUPTI 13.0 lets the collector switch the program's records off for a count, and 13.5 does not.
    assert bool(recorded.function("spin").counts) == ("ACTIVITY_IN_USE" not in recorded.problems)
    assert "program took CUPTI's activity records" in recorded.stderr


def test_a_process_records_stretches_of_itself(tmp_path):
    output_of(FRAMEWORKS_PYTHON, PROGRAMS / "notebook.py", tmp_path, *sys.path)
    for name, launches in ("first", 5), ("second", 8):
        (kernel,) = Recorded(tmp_path / f"{name}.ikp", "", "").functions
        assert (kernel.launch_count(), kernel.counted_launches, bool(kernel.stalls)) == (launches, 1, True)
        assert kernel.groups[0].durations.count == launches - 1
