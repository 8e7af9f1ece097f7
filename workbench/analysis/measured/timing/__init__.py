"""Joins timed launches to a function's regions and counts.

Times come from a build with -DIKP_WB_TIMING or with IKP's markers, whose offsets need not be this function's. So the
join is by the region's name, and never by offset.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.regions.region import Region
from ikp_wb.workbench.analysis.code.work import Arithmetic
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming, time_launch
from ikp_wb.workbench.analysis.measured.timing.rates import Work
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.model.timeline.model import Timeline

_Measure = Callable[[Collection[Offset]], RegionMetrics]
_FLOATING = (Arithmetic.FP32, Arithmetic.FP16, Arithmetic.FP64, Arithmetic.TENSOR)


class Timing(Struct, frozen=True):
    launches: tuple[LaunchTiming, ...]
    code: Mapping[str, Region]  # By the timed region's name; one that this function does not have is absent.
    entries: Mapping[str, Offset]  # Where the code of each of those begins.


def analyze_timing(
    function: Function,
    measured: Measurements,
    user_regions: tuple[Region, ...],
    markers: Collection[Offset],
    measure: _Measure,
) -> Timing | None:
    launches = []
    code: dict[str, Region] = {}
    for timeline in measured.timelines:
        timeline = _labelled(timeline, user_regions)
        names = {span.region for track in timeline.warps for span in track.spans}
        regions = _regions_named(names, timeline, user_regions)
        if timeline.launch is None and not _may_be_traced(function, user_regions, len(regions), len(names)):
            continue
        obstacle = _obstacle_to_rates(measured, timeline)
        work = {} if obstacle else {name: _work(measured, measure, region) for name, region in regions.items()}
        launch = time_launch(timeline, work)
        notes = [f"No rates: {obstacle}."] if obstacle else []
        if missing := sorted(names - regions.keys()):
            notes.append(f"No code is known for {', '.join(missing)}: build with -lineinfo, or name it with --region.")
        launches.append(replace(launch, notes=(*launch.notes, *notes)))
        code |= regions
    entries = {name: _entry(markers, region) for name, region in code.items()}
    return Timing(tuple(launches), code, entries) if launches else None


def _entry(markers: Collection[Offset], region: Region) -> Offset:
    """Return the region's first instruction that is not a marker's."""
    for offset in sorted(region.own or region.offsets):
        if offset not in markers:
            return offset
    return region.start


def _may_be_traced(function: Function, user_regions: tuple[Region, ...], found: int, traced: int) -> bool:
    """A trace names no kernel. It goes to one that has most of its regions, or that has none and is alone."""
    if user_regions:
        return 2 * found > traced
    return sum(info.kind == "kernel" for info in function.cubin.functions.values()) == 1


def _labelled(timeline: Timeline, regions: tuple[Region, ...]) -> Timeline:
    """Give the regions that a trace knows only by number the names that --labels gave them."""
    labels = {str(region.number): region.name for region in regions if region.number is not None}
    if not any(span.region in labels for track in timeline.warps for span in track.spans):
        return timeline
    warps = (
        replace(track, spans=tuple(span._replace(region=labels.get(span.region, span.region)) for span in track.spans))
        for track in timeline.warps
    )
    return replace(timeline, warps=tuple(warps))


def _regions_named(names: set[str], timeline: Timeline, regions: tuple[Region, ...]) -> dict[str, Region]:
    """IKP's markers leave only a number in the code; its trace's summary says which name that is."""
    by_name = {region.name: region for region in regions}
    by_number = {region.number: region for region in regions if region.number is not None}
    found = {name: by_name.get(name) or by_number.get(timeline.region_ids.get(name, -1)) for name in names}
    return {name: region for name, region in found.items() if region is not None}


def _obstacle_to_rates(measured: Measurements, timeline: Timeline) -> str | None:
    """Return why the counts cannot stand for the timed launch, if they cannot."""
    counts = measured.counts
    if counts is None or not measured.has(EXECUTED):
        return "nothing was counted. Launch the kernel twice or more, or add counts with --profile"
    if not counts.exact or not counts.launches:
        return "the counts are incomplete, or do not say how many launches they cover"
    if timeline.grid is None:
        return "the trace's summary file, which gives the size of the grid, is missing"
    for shape in counts.shapes or measured.shapes:
        if timeline.block is None:
            same = shape.grid[0] * shape.grid[1] * shape.grid[2] == timeline.grid_blocks
        else:
            same = (shape.grid, shape.block) == (timeline.grid, timeline.block)
        if not same:
            return "the counts are of launches with another grid or block"
    return None


def _work(measured: Measurements, measure: _Measure, region: Region) -> Work:
    """Return the region's work in one launch. What may or may not be the region's, or global, leaves it unknown."""
    counts = measured.counts
    launches = (counts and counts.launches) or 1
    certain, doubtful = measure(region.offsets), measure(region.possible)
    unplaced = (doubtful.bytes_in(Space.GLOBAL), doubtful.bytes_in(Space.GENERIC), certain.bytes_in(Space.GENERIC))
    moved = certain.bytes_in(Space.GLOBAL) if unplaced == (0, 0, 0) else None
    flops = certain.flops if doubtful.flops == 0 else None
    done = certain.operations or {}
    return Work(
        None if moved is None else moved / launches,
        None if flops is None else flops / launches,
        max(_FLOATING, key=lambda unit: done.get(unit) or 0),
    )
