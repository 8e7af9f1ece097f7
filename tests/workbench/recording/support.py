"""The files that the real collectors wrote, and how they are compared with Nsight Compute's."""

from collections import Counter

import pytest

from ikp_wb.workbench.model.metrics import Kind
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.recording.files import open_recording
from tests.support import DATA

COLLECTED = DATA / "collected"


def counts_of(program):
    """Return every function's counts that are not 0, by name and metric."""
    return {
        analysis.entry.name: {
            metric: {offset: value for offset, value in column.items() if value}
            for metric, column in analysis.measured.values.items()
            if metric.kind is Kind.COUNTED
        }
        for analysis in program.analyze_all(program.entries)
    }


def assert_same_counts(recording, nsight):
    """Compare each function that ran, in every metric that both measured, and return those metrics."""
    cubin = nsight.with_name("recorded.cubin")
    (data,) = open_recording(recording).cubins.values()
    cubin.write_bytes(data)
    ours, theirs = counts_of(open_program(recording)), counts_of(open_program(cubin, Options(profiles=(nsight,))))
    assert ours.keys() == theirs.keys()
    compared = set()
    for name, columns in ours.items():
        shared = columns.keys() & theirs[name].keys()
        assert shared, name
        assert {metric: columns[metric] for metric in shared} == {metric: theirs[name][metric] for metric in shared}, (
            name
        )
        compared |= shared
    return compared


def samples_by_offset(functions):
    return Counter(
        {(f.name, offset): sum(reasons.values()) for f in functions for offset, reasons in (f.stalls or {}).items()}
    )


def total_variation(first, second):
    """Return the share of one distribution of samples that would have to move to make it the other."""
    first_total, second_total = first.total(), second.total()
    return sum(abs(first[key] / first_total - second[key] / second_total) for key in first | second) / 2


def kernels_of(recording):
    (process,) = recording.processes
    assert (process.problems, process.observation.lost, process.observation.share) == ((), 0, 1)
    return {function.name: function for function in process.functions}


def assert_shapes(recording):
    """What a recording of shapes.cu holds."""
    kernels = kernels_of(recording)
    large, tiny = kernels["gather"].groups
    assert (large.grid, large.launches, large.counted_launches, large.durations.count) == ((65536, 1, 1), 100, 1, 99)
    assert (tiny.grid, tiny.launches, tiny.counted_launches, tiny.durations.count) == ((1, 1, 1), 1, 1, 0)
    assert (large.counts["executed"][0], tiny.counts["executed"][0]) == (65536 * 8, 1)
    assert large.slowed.min_ns > 2 * large.durations.quantile_ns(0.5)
    (graphed,) = kernels["graphed"].groups
    assert (graphed.launches, graphed.durations.count, graphed.counts["executed"][0]) == (100, 99, 65536 * 8)
    assert kernels["graphed"].stalls
    (once,) = kernels["once"].groups
    assert (once.durations.count, once.slowed.count) == (0, 1)


def assert_pipeline(recording):
    """What a recording of tests/gpu/programs/pipeline.cu holds."""
    kernels, (process,) = kernels_of(recording), recording.processes
    (scale,), (shift,) = kernels["scale"].groups, kernels["shift"].groups
    assert [(time.path, time.launches) for time in scale.ranges] == [
        (("step", "backward"), 20),
        (("step", "forward"), 19),
    ]
    assert [(time.path, time.launches) for time in shift.ranges] == [(("step",), 38)]
    assert {each.path: each.durations.count for each in process.ranges}[("step",)] == 20

    assert [(time.site.line, time.site.file.endswith("/pipeline.cu")) for time in scale.sites] == [
        (33, True),
        (28, True),
    ]
    assert "backward" in scale.sites[0].site.function
    assert [(time.site.function, time.site.line) for time in shift.sites] == [("main", 56)]

    copies = {each.operation: (each.durations.count, each.bytes, each.pageable) for each in process.transfers}
    assert copies == {
        "host to device": (20, 20 << 22, False),
        "device to host": (20, 20 * 4096, True),
        "memset": (1, 1 << 24, False),
    }
    # Nothing overlaps, and the host sleeps for a millisecond between steps.
    works = [*process.transfers, *(group for kernel in kernels.values() for group in kernel.groups)]
    (device,) = process.device_times
    assert device.busy_ns == pytest.approx(sum(each.durations.total_ns for each in works), rel=0.01)
    assert 19e6 < device.idle_ns < 60e6

    stretch = recording.stretches[0].read()
    steps = [each for each in stretch.ranges if each.path == ("step",)]
    launches = [each for each in stretch.launches if each.function == "scale"]
    assert [each.ordinal for each in launches] == list(range(1, 41))
    for number, launch in enumerate(launches):
        assert steps[number // 2].start_ns < launch.start_ns < launch.end_ns < steps[number // 2].end_ns
