"""The tracker, the gate, the scope and the ledger, on a fake driver and under ThreadSanitizer."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ikp_wb.workbench.recording.gather import gather_folder
from tests.native.support import NEWEST, compile_against, run
from tests.support import ROOT

FAKE = Path(__file__).parent / "fake"
SOON_SKIMMED = {"STEADY_LAUNCHES": "400", "GLANCE_LAUNCHES": "1"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fake")
    sources = [*(ROOT / "native").glob("common/*.cpp"), *(ROOT / "native").glob("run/*.cpp"), FAKE / "scenarios.cpp"]
    whole = "".join(f'#include "{source}"\n' for source in sources)
    driver = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", FAKE / "driver.cpp", "-o", folder / "libcuda.so.1"
    with ThreadPoolExecutor() as pool:
        building = pool.submit(compile_against, NEWEST, "-fsanitize=thread", *driver)
        compile_against(NEWEST, "-fsanitize=thread", "-c", "-xc++", "-", "-o", folder / "all.o", input=whole)
        building.result()
    linked = folder / "all.o", folder / "libcuda.so.1", f"-Wl,-rpath,{folder}", "-ldl"
    compile_against(NEWEST, "-fsanitize=thread", *linked, "-o", folder / "scenarios")
    return folder / "scenarios"


@pytest.fixture
def scenario(program, tmp_path):
    def record(name, *, loses=False, **settings):
        environment = os.environ | {f"IKP_WB_{key}": value for key, value in settings.items()}
        printed = run(program, tmp_path, name, env=environment | {"TSAN_OPTIONS": "halt_on_error=1"}, timeout=120)
        recording = gather_folder(tmp_path)
        (process,) = recording.processes
        assert (process.problems, process.observation.lost > 0) == ((), loses)
        return recording, {function.name: function for function in process.functions}, printed

    return record


def counted(function):
    return sorted(group.grid[0] for group in function.groups if group.slowed.count)


def test_threads_lose_no_launch_and_none_runs_beside_a_counted_one(scenario):
    _, kernels, _ = scenario("threads", LAUNCHES="20")
    assert {name: kernel.launch_count() for name, kernel in kernels.items()} == {"shared": 1600, "graphed": 1600}
    assert kernels["graphed"].launch_count("counted") == 20
    (graphed,) = kernels["graphed"].groups
    assert graphed.durations.total_ns == 800 * graphed.durations.count
    assert [(time.path, time.launches) for time in graphed.ranges] == [(("round",), graphed.durations.count)]


def test_threads_while_the_collector_starts_and_stops(scenario):
    recording, _, _ = scenario("threads", BY_API="1")
    assert recording.processes[0].observation.limited_by == "api"


def test_threads_while_a_range_opens_and_closes(scenario):
    recording, kernels, _ = scenario("threads", RANGE="round")
    assert recording.processes[0].observation.limited_by == "range"
    assert 0 < kernels["graphed"].launch_count() <= 1600


def test_threads_while_a_long_run_backs_off(scenario):
    recording, kernels, _ = scenario("threads", LONG_RUN_MS="0")
    assert recording.processes[0].observation.share < 1
    assert sum(kernel.launch_count() for kernel in kernels.values()) < 3200


@pytest.mark.parametrize(
    ("settings", "detaches"),
    [
        ({}, True),
        ({"BLOCKS": "1000"}, False),
        ({"FIRST": "graph"}, False),
        ({"FIRST": "collective"}, False),
        ({"LAUNCHES": "0"}, False),
    ],
)
def test_only_a_host_bound_run_that_it_cannot_harm_is_detached_from(scenario, settings, detaches):
    recording, _, _ = scenario("long_run", LONG_RUN_MS="1", REST_MS="100", WINDOW_MS="50", **settings)
    observation = recording.processes[0].observation
    assert (observation.windows >= 3, observation.detached > 0) == (True, detaches)


def test_skimmed_launches_are_all_tallied_and_timed_and_what_is_new_is_still_seen(scenario):
    recording, kernels, printed = scenario("skimmed", **SOON_SKIMMED)
    assert recording.processes[0].observation.skimmed >= 600
    for name, launches in zip(("steady", "late"), map(int, printed.split()), strict=True):
        kernel = kernels[name]
        assert kernel.launch_count() == launches
        assert sum(group.durations.count for group in kernel.groups) == launches - kernel.launch_count("counted")
    assert counted(kernels["late"]) == [3]
    assert sum(time.launches for group in kernels["steady"].groups for time in group.ranges) == 100
    last = recording.stretches[0].read().launches[-1]
    assert (last.function, last.ordinal) == ("steady", kernels["steady"].launch_count())


def test_the_drivers_own_kernel_in_a_graph_is_not_taken_for_a_skimmed_launch(scenario):
    _, kernels, _ = scenario("graph_after_skimming", **SOON_SKIMMED)
    assert kernels.keys() == {"steady", "graphed"}


@pytest.mark.parametrize(
    ("then", "resumes"),
    [
        ("a short launch of a rare kernel", False),
        ("a long launch of a rare kernel", True),
        ("a new kernel", True),
        ("a graph", True),
        ("slower launches", True),
    ],
)
def test_a_skimmed_run_is_sampled_only_until_its_samples_speak_for_it(scenario, then, resumes):
    recording, kernels, printed = scenario("rationed", THEN=then, SAMPLER="1", **SOON_SKIMMED)
    unsampled = sum(each.count for kernel in kernels.values() for each in kernel.launches if each.unsampled)
    assert printed.split() == [str(int(resumes)), str(unsampled)]
    assert recording.processes[0].observation.unsampled == unsampled > 0
    assert sum(each.count for each in kernels["steady"].launches if not each.unsampled) > 1000  # Of 1 us each.


def test_sampling_ends_and_resumes_only_once_a_skimmed_launch_that_was_held_up_has_returned(scenario):
    recording, _, _ = scenario("enough_while_stalled", SAMPLER="1", **SOON_SKIMMED)
    assert recording.processes[0].observation.unsampled > 0


def test_sampling_ends_in_a_steady_run_that_cannot_be_skimmed(scenario):
    observation = scenario("rationed_in_a_range", SAMPLER="1", **SOON_SKIMMED)[0].processes[0].observation
    assert (observation.skimmed, observation.unsampled >= 100) == (0, True)


def test_callbacks_never_go_off_while_another_thread_is_in_a_launch_that_was_reported(scenario):
    assert scenario("switched", **SOON_SKIMMED)[0].processes[0].observation.skimmed >= 30


def test_a_call_that_a_detach_cut_short_does_not_keep_the_callbacks_on(scenario):
    assert scenario("switched_after_a_detach")[2] == "0"


def test_a_few_launches_are_followed_after_a_detach_so_that_their_thread_can_fill_its_heap(scenario):
    assert scenario("detached", LONG_RUN_MS="1")[2] == "1 0"


def test_the_time_after_the_collector_gives_up_is_no_part_of_the_run(scenario):
    recording, kernels, _ = scenario("given_up")
    assert {name: kernel.launch_count() for name, kernel in kernels.items()} == {"before": 10}
    assert recording.processes[0].observation.elapsed_ns < 500e6


def test_sampling_begins_again_when_no_times_come(scenario):
    assert scenario("rationed", loses=True, THEN="no more times", **SOON_SKIMMED)[2].startswith("1 ")


def test_skimming_ends_when_no_times_come(scenario):
    assert scenario("taken_over", loses=True, **SOON_SKIMMED)[2] == "0"


def test_a_range_that_ends_skimming_does_not_wait_for_the_gpu(scenario):
    assert scenario("range_beside_a_wait", **SOON_SKIMMED)[2] == "released"


def test_a_graph_runs_in_steps_as_the_program_has_changed_it(scenario):
    _, kernels, printed = scenario("graph")
    assert printed.split() == ["ae", *["aebdaeecaa"] * 3]
    tally = {name: (kernel.launch_count(), kernel.launch_count("counted")) for name, kernel in kernels.items()}
    assert tally == {"a": (13, 1), "e": (10, 1), "b": (3, 1), "c": (3, 1), "d": (3, 1)}


def test_the_shapes_that_hold_the_time_are_counted_within_a_budget(scenario):
    _, kernels, _ = scenario("shapes")
    assert counted(kernels["tiny_first"]) == [1, 4096]
    assert counted(kernels["negligible"]) == [1]
    assert counted(kernels["growing"]) == [1000]
    rest, *apart = kernels["growing"].groups
    assert (rest.mixed, rest.launches, len(apart)) == (True, 872, 128)
    assert (rest.durations.min_ns, rest.durations.max_ns) == (112_800, 199_900)
    assert rest.durations.quantile_ns(0.5) == pytest.approx(156_350, rel=0.01)


def test_a_handle_that_is_used_again_is_a_new_kernel(scenario):
    _, kernels, _ = scenario("reloaded")
    assert (kernels["same_handle"].launch_count(), kernels["same_handle"].launch_count("counted")) == (600, 2)


def test_launches_run_one_at_a_time_only_while_they_could_not_have_overlapped(scenario):
    _, _, printed = scenario("spells")
    assert printed.splitlines() == [
        "256 launches: serial",
        "a graph that is counted: serial",
        "a graph: overlapping",
        "512 launches: serial",
        "1,025 launches: overlapping",
        "another stream: overlapping",
        "a collective: overlapping",
        "a capture: overlapping",
    ]


def test_a_short_kernels_serial_times_count_only_if_it_has_no_others(scenario):
    _, kernels, _ = scenario("biased")
    early, short, long = (kernels[f"biased_{name}"].groups[0] for name in ("early", "short", "long"))
    assert (early.durations.count, early.durations.min_ns) == (56, 2600)
    assert (short.launches, short.durations.count, short.durations.max_ns) == (151, 50, 1000)
    assert [(time.launches, time.total_ns) for time in short.ranges] == [(50, 50_000)]
    assert long.durations.count == 150


def test_a_launch_that_a_running_kernel_waits_for_gets_past_a_change_of_attention(scenario):
    _, kernels, _ = scenario("resident", PATIENCE_MS="50")
    assert list(kernels) == ["ncclWaits"]


def test_a_queue_longer_than_the_collectors_patience_is_still_found_idle(scenario):
    assert list(scenario("long_queue", PATIENCE_MS="50")[1]) == ["ncclQueued"]


def test_the_collector_stops_in_a_program_that_is_never_idle(scenario):
    assert list(scenario("relay", PATIENCE_MS="50")[1]) == ["ncclRelays"]


@pytest.mark.parametrize("settings", [{}, {"IDLE": "1", "PATIENCE_MS": "1000"}])
def test_a_window_closes_only_once_a_skimmed_launch_that_was_held_up_has_returned(scenario, settings):
    recording, _, _ = scenario("stalled", LONG_RUN_MS="1000", **SOON_SKIMMED | settings)
    assert recording.processes[0].observation.skimmed > 0


@pytest.mark.parametrize("then", ["start", "stop", "exit"])
def test_no_sampler_is_ended_beside_another_threads_launch(scenario, then):
    assert scenario("ended_beside_launches", THEN=then)[2] == "1"


def test_a_collective_that_waited_for_a_count_does_not_run_serially(scenario):
    _, kernels, _ = scenario("latecomer")
    assert (kernels["counted"].launch_count("counted"), kernels["ncclLate"].launch_count()) == (1, 1)


def test_threads_that_always_launch_do_not_keep_a_count_waiting(scenario):
    _, kernels, _ = scenario("crowded")
    assert kernels["slow_to_launch"].launch_count() < 2000  # Of 16,000, if the count waits until they end.


def test_an_exit_handler_can_use_ranges(scenario):
    assert scenario("range_at_exit")[2] == "0"


def test_sites_are_sampled_and_ranges_and_single_events_are_bounded(scenario, tmp_path):
    recording, kernels, _ = scenario("sites")
    (group,) = kernels["twice"].groups
    assert 300 < sum(time.sampled for time in group.sites) < 600
    assert group.durations.count == 19_999
    assert sum(time.launches for time in group.sites) == pytest.approx(19_999, abs=2)  # Each estimate is rounded.
    assert (len(group.ranges), group.ranges[0].path, group.ranges[0].launches) == (65, ("step #",), 4 * (5000 - 64))
    stretch = recording.stretches[0].read()
    assert (len(stretch.launches), len(stretch.ranges), stretch.launches[-1].ordinal) == (20_000, 5000, 20_000)
