"""Whatever a program does, it computes the same under `record`, and its launches are all accounted for."""

import os
import signal
import subprocess
import sys
from functools import cache

import pytest

from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.recording import read_recording
from tests.gpu.support import SECONDS, Recorded, output_of
from tests.support import ROOT, ikp_wb

WARPS = 256
TO_RECORD = signal.SIGINT, signal.SIGTERM, signal.SIGHUP  # As a terminal or a scheduler sends them.
alone = cache(output_of)


@pytest.fixture
def scenario(record, programs, counts):
    def run(name):
        recorded = record("--counts", counts, "--", programs["hazards"], name)
        assert recorded.stdout == alone(programs["hazards"], name)
        assert not recorded.recording.partial
        for function in recorded.functions:
            assert function.cubin or "HANDLE_REUSED" in recorded.problems
            assert not function.counts or function.counts["executed"][0] == WARPS * function.counted_launches
        return recorded

    return run


def launches(recorded):
    return {f.name: (f.launch_count(), f.counted_launches) for f in recorded.functions}


def test_threads_and_streams(scenario):
    assert launches(scenario("threads")) == {"first": (200, 1), "second": (200, 1)}


def test_contexts_side_by_side_and_one_after_another(scenario, counts):
    recorded = scenario("contexts")
    if counts == "cupti":
        assert launches(recorded) == {"first": (200, 2)}
        assert recorded.problems == ["GPU_ALREADY_SAMPLED", "CONTEXT_DESTROYED"]
        assert [bool(sampling.taken) for sampling in recorded.recording.processes[0].sampling] == [True]
    else:
        assert (launches(recorded), recorded.problems) == ({"first": (200, 4)}, [])


def test_a_reset_at_the_end_loses_nothing(scenario, counts):
    recorded = scenario("resets")
    assert (launches(recorded), recorded.problems) == ({"first": (50, 1)}, [])
    assert bool(recorded.function("first").stalls) == (counts == "cupti")


def test_an_exit_with_a_kernel_still_running(scenario, counts):
    recorded = scenario("lingers")
    assert launches(recorded) == {"first": (50, 1), "ncclDevKernel_wait": (1, 0)}
    assert bool(recorded.function("first").stalls) == (counts == "cupti")


def test_capture_and_graph_replay(scenario, counts):
    recorded = scenario("graphs")
    # A graph names a kernel by another handle than a launch does, so it is counted once in each.
    stepped = 1 if counts == "cupti" else 0
    both_ways = {"first": (41, 1 + stepped), "second": (21, 1 + stepped)}
    assert launches(recorded) == both_ways | {"graph_only": (20, stepped), "during_capture": (1, 0)}
    assert bool(recorded.function("graph_only").stalls) == (counts == "cupti")


def test_cooperative_and_cluster_launches(scenario):
    assert launches(scenario("cooperative")) == {"whole_grid": (10, 1), "clustered": (10, 1)}


def test_forks_before_and_after_cuda_starts(scenario):
    recorded = scenario("forks")
    assert launches(recorded) == {"first": (150, 2)}
    assert len(recorded.recording.processes) == 2


def test_builds_of_one_name_stay_apart_across_unloads(scenario, counts):
    recorded = scenario("unloads")
    builds = sorted((build for build in recorded.functions if build.cubin), key=lambda build: build.launch_count())
    found = [(build.launch_count(), max(build.counts["executed"].values()) // WARPS) for build in builds]
    # In some runs the driver gives the third build the second's handle, and NVBit must then leave it alone.
    refused = counts == "nvbit" and recorded.problems == ["HANDLE_REUSED"]
    assert found == [(101, 1000), (200, 2000), (300, 3000)][: 2 if refused else 3]
    if counts == "cupti":
        samples = [sum(sum(reasons.values()) for reasons in build.stalls.values()) for build in builds]
        assert 0 < 2 * samples[0] < samples[1] < samples[2] / 1.5


@pytest.mark.parametrize("name", ["unloads", "graphs"])
def test_a_program_runs_while_another_has_the_sampler(tmp_path, record, programs, name):
    other, program = start_endless(tmp_path / "other.ikp", programs)
    try:
        recorded = record("--", programs["hazards"], name)
    finally:
        os.kill(program, signal.SIGTERM)
        other.wait(SECONDS)
    assert recorded.stdout == alone(programs["hazards"], name)
    assert recorded.problems == ["GPU_ALREADY_SAMPLED"]
    assert any(function.counts for function in recorded.functions)
    assert all(function.stalls is None for function in recorded.functions)


def test_a_collective_is_left_uncounted(scenario):
    assert launches(scenario("collective")) == {"ncclDevKernel_wait": (1, 0), "first": (2, 1)}


def test_a_refused_launch_and_a_fault_reach_the_program_unchanged(scenario):
    assert launches(scenario("refused"))["first"] == (3, 1)


def test_a_program_that_has_cupti_keeps_it(record, programs):
    env = {"OWN_CUPTI": str(find_cupti().library)}
    recorded = record("--", programs["hazards"], "profiled", env=env)
    assert recorded.stdout == alone(programs["hazards"], "plain")
    assert "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" in recorded.stderr


def start(path, programs, name, **pipes):
    command = [sys.executable, "-m", "ikp_wb", "record", "-o", path, "--", programs["hazards"], name]
    return subprocess.Popen(command, text=True, cwd=ROOT, start_new_session=True, **pipes)


def start_endless(path, programs):
    recorder = start(path, programs, "endless", stdout=subprocess.PIPE)
    return recorder, int(recorder.stdout.readline())


def test_an_exit_that_waits_says_so_and_ctrl_c_keeps_the_recording(tmp_path, programs):
    recorder = start(tmp_path / "run.ikp", programs, "stuck", stderr=subprocess.PIPE)
    assert any("Ctrl-C keeps the recording" in line for line in recorder.stderr)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(SECONDS) == 128 + signal.SIGINT
    recorded = Recorded(tmp_path / "run.ikp", "", "")
    assert recorded.recording.partial
    assert launches(recorded) == {"first": (50, 1), "ncclDevKernel_wait": (1, 0)}


@pytest.mark.parametrize("number", [*TO_RECORD, signal.SIGSEGV, signal.SIGKILL])
def test_a_signal_keeps_what_was_gathered(tmp_path, programs, number):
    recorder, program = start_endless(tmp_path / "run.ikp", programs)
    os.kill(recorder.pid if number in TO_RECORD else program, number)
    assert recorder.wait(SECONDS) == 128 + number
    recorded = Recorded(tmp_path / "run.ikp", "", "")
    assert recorded.recording.partial
    assert recorded.function("first").counts["executed"][0] == WARPS
    assert recorded.function("first").stalls


def test_the_spool_opens_when_record_itself_is_killed(tmp_path, programs):
    recorder, _ = start_endless(tmp_path / "run.ikp", programs)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait(SECONDS)
    (folder,) = tmp_path.iterdir()
    (function,) = read_recording(folder).functions
    assert function.measurements.counts.exact
    assert not function.measurements.samples.exact


def test_each_mpi_rank_writes_its_own_recording(tmp_path, programs):
    pattern = tmp_path / "run-%r.ikp"
    launcher = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2)
    output_of(*launcher, sys.executable, "-m", "ikp_wb", "record", "-o", pattern, "--", programs["hazards"], "plain")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run-0.ikp", "run-1.ikp"]
    assert [read_recording(pattern, rank).functions[0].measurements.counts.launches for rank in (0, 1, None)] == [
        1,
        1,
        2,
    ]


def test_a_hidden_gpu_is_no_gpu():
    done = ikp_wb("record", "--", "true", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert "CUDA_ERROR_NO_DEVICE" in done.stderr


def test_doctor_finds_everything():
    lines = ikp_wb("doctor").stdout.splitlines()
    assert [line.split()[0] for line in lines[:7]] == ["ok"] * 7, lines
