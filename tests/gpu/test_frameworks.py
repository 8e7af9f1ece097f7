"""Real frameworks: a Transformers model trained eagerly, compiled with graphs, and decoding; JAX; and CuPy."""

import re
import subprocess

import pytest

from tests.gpu.support import PROGRAMS, Recorded, Workload

STEPS = {"train": 30, "decode": 120, "cupy": 30, "jax": 30, "compiled": 30}
SOURCE = PROGRAMS / "workloads.py"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    pairs = {
        name: (
            Workload(name, "--steps", steps, "--warm-first", "--profile"),
            Workload(name, "--steps", steps, path=folder / f"{name}.ikp"),
        )
        for name, steps in STEPS.items()
    }
    for pair in pairs.values():
        for workload in pair:
            workload.wait_until_ready()
    return pairs


@pytest.fixture(scope="module", params=list(STEPS))
def runs(request, started):
    """The workload's name, its run under torch.profiler, its run under `record`, and that recording's kernels."""
    profiled, recorded = started[request.param]
    theirs, ours = profiled.run(), recorded.run()
    recording = Recorded(recorded.path, "", ours["stderr"])
    return request.param, theirs, ours, [function for function in recording.functions if function.launches]


def total_ns(kernel):
    """A counted launch is taken to have lasted as long as the others of its shape."""
    return sum(g.durations.total_ns * g.launches / g.durations.count for g in kernel.groups if g.durations.count)


def by_plain_name(kernels):
    """torch.profiler demangles with libstdc++, as c++filt does."""
    mangled = "\n".join(kernel.name for kernel in kernels)
    plain = subprocess.run(["c++filt", "-i"], input=mangled, capture_output=True, text=True, check=True).stdout
    found = {}
    for name, kernel in zip(plain.splitlines(), kernels, strict=True):
        found.setdefault(re.sub(r"\s", "", name), []).append(kernel)
    return found


def test_outputs_are_unchanged(runs):
    _, theirs, ours, _ = runs
    assert ours["digest"] == theirs["digest"]
    assert not re.search("warning: (no time|.* stopped)", ours["stderr"])


def test_the_top_ten_kernels_have_torch_profilers_times_and_counts_and_samples(runs):
    _, theirs, _, kernels = runs
    ours, wrong = by_plain_name(kernels), []
    for name, figures in sorted(theirs["kernels"].items(), key=lambda pair: -pair[1]["total_ns"])[:10]:
        namesakes, launches = ours[re.sub(r"\s", "", name)], figures["launches"]
        assert sum(kernel.launch_count() for kernel in namesakes) == launches
        assert all(kernel.counts and kernel.stalls for kernel in namesakes), name
        our_ns, their_ns = sum(map(total_ns, namesakes)) / launches, figures["total_ns"] / launches
        print(f"{our_ns:10.0f} ns {their_ns:10.0f} ns {our_ns / their_ns:6.3f} {name[:70]}")
        if our_ns != pytest.approx(their_ns, rel=0.05, abs=1000):
            wrong.append(name)
    assert wrong == []


def test_launch_sites_are_the_programs_own_lines(runs):
    name, _, _, kernels = runs
    groups = [group for kernel in kernels for group in kernel.groups]
    own = [time for group in groups for time in group.sites if time.site.file == str(SOURCE)]
    assert sum(time.total_ns for time in own) > 0.95 * sum(group.durations.total_ns for group in groups)
    if name == "train":
        lines = SOURCE.read_text().splitlines()
        backward = sum(time.total_ns for time in own if "loss.backward()" in lines[time.site.line - 1])
        in_range = sum(time.total_ns for group in groups for time in group.ranges if time.path[0] == "backward")
        assert backward == pytest.approx(in_range, rel=0.1)
        assert any(time.via and time.via.file.endswith("modeling_llama.py") for time in own)
    if name == "compiled":
        assert any(
            kernel.counts and "triton" in kernel.name and not kernel.launch_count("direct") for kernel in kernels
        )


def test_every_window_of_a_long_run_has_its_times(tmp_path):
    """Between cuProfilerStart and Stop, CUPTI is not detached; so a mistake at a window's end would last."""
    often = {"IKP_WB_LONG_RUN_MS": "30", "IKP_WB_REST_MS": "60", "IKP_WB_WINDOW_MS": "100"}
    workload = Workload("decode", "--steps", 500, path=tmp_path / "windows.ikp", env=often)
    workload.run()
    recorded = Recorded(workload.path, "", "")
    (observation,) = (process.observation for process in recorded.recording.processes if process.functions)
    groups = [group for kernel in recorded.functions for group in kernel.groups]
    assert (recorded.problems, observation.lost, observation.detached) == ([], 0, 0)
    assert observation.windows >= 10
    assert sum(group.durations.count for group in groups) > 0.85 * sum(group.launches for group in groups)
