"""The files that the real collectors wrote, and how they are compared with Nsight Compute's."""

from collections import Counter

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
