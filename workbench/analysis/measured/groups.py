"""Narrowing a kernel's measurements to the launches of one shape."""

from dataclasses import replace

from ikp_wb.workbench.analysis.measured.kernel_time import GroupTime, kernel_time
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.launches import LaunchGroup
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import SAMPLES

_MOST_OF_THE_TIME = 0.9
_LISTED = 5


def of_group(entry: Entry, measured: Measurements, number: int) -> Measurements:
    """Return what is known of the group with the Nth most time.

    A sample names no launch, so only a group that holds nearly all of the kernel's time keeps the samples.
    """
    time = kernel_time(entry.info, measured)
    if time is None or not 1 <= number <= len(time.groups):
        shapes = [f"{place}: {each.shape}" for place, each in enumerate(time.groups[:_LISTED] if time else (), start=1)]
        hint = f"Its groups are {'; '.join(shapes)}." if shapes else "The profile names no launch of it."
        raise UsageError(f"{entry.display_name} has no launch group {number}", hint)
    group = time.groups[number - 1]
    if len(time.groups) == 1:
        return measured
    key = group.shape.key
    own = measured.by_shape.get(key) or _by_provenance(measured, group)
    part = group.total_ns / time.total_ns if group.total_ns is not None and time.total_ns else None
    if not own.samples and measured.samples and part and part >= _MOST_OF_THE_TIME:
        values = {**own.values, SAMPLES: measured.values[SAMPLES]}
        own = replace(own, values=values, stalls=measured.stalls, samples=measured.samples)
    return replace(
        own,
        timelines=tuple(each for each in measured.timelines if (each.grid, each.block) == (key.grid, key.block)),
        run_share=None if part is None or measured.run_share is None else measured.run_share * part,
    )


def _by_provenance(measured: Measurements, group: GroupTime) -> Measurements:
    """Where counts were not kept by shape, they are the group's if no other shape was counted."""
    own = Measurements(
        shapes=(group.shape,), groups=(LaunchGroup(group.shape, group.durations, group.counted),), gpu=measured.gpu
    )
    if measured.counts and {shape.key for shape in measured.counts.shapes} == {group.shape.key}:
        values = {metric: column for metric, column in measured.values.items() if metric is not SAMPLES}
        return replace(own, values=values, region_hits=measured.region_hits, counts=measured.counts)
    return own
