"""One kernel's launches: their time, their shapes, how much of the device they fill, and who made them."""

from collections.abc import Iterator, Sequence

from ikp_wb.workbench.analysis.code.libraries import library_of, why_chosen
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.analysis.measured.kernel_time import GroupTime, TimeSource
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.support.figures import format_duration, format_share, plural

_UNDERFILLED = 0.9  # Of the warps that would fit.


def launch_facts(analysis: FunctionAnalysis, most: int | None = 3) -> Iterator[Fact]:
    if (time := analysis.time) is None:
        return
    if time.total_ns == 0:
        yield Fact("time", f"too little for a sample to fall in its {plural(time.launches, 'launch', 'launches')}")
    elif time.total_ns is not None:
        share = analysis.measured.run_share
        text = f"{format_duration(time.total_ns)} in {plural(time.launches, 'launch', 'launches')}"
        text += "" if share is None else f", {format_share(share)} of the run"
        text += f"; {_one_launch(time.groups[0])}" if len(time.groups) == 1 and time.launches > 1 else ""
        yield Fact("time", text, "estimated from samples" if time.source is TimeSource.SAMPLES else "measured")
    yield from group_facts(time.groups, most)
    entry = analysis.entry
    # A finding has the same advice.
    if (advice := why_chosen(entry.name)) and library_of(entry.name, entry) and not analysis.findings:
        yield Fact("call", advice, tone=Tone.GOOD)


def group_facts(groups: Sequence[GroupTime], most: int | None) -> Iterator[Fact]:
    """Yield each launch shape. Of several, each has the number that --group takes."""
    for number, group in enumerate(groups[:most], start=1):
        parts = [f"other shapes, such as {group.shape}" if group.mixed else str(group.shape)]
        if len(groups) > 1:
            each = f" of {format_duration(group.launch_ns)}" if group.launch_ns else ""
            launches = plural(group.shape.launches, "launch", "launches")
            parts.append(launches + each + (", counted" if group.counted else ""))
        underfilled = group.fill and is_underfilled(group.fill)
        if group.fill and underfilled:
            parts.append(describe_fill(group.fill))
        label = f"group {number}" if len(groups) > 1 else "launch"
        yield Fact(label, "; ".join(parts), tone=Tone.WARN if underfilled and number == 1 else Tone.PLAIN)
    if hidden := len(groups) - len(groups[:most]):
        yield Fact("groups", f"and {hidden:,} more")


def is_underfilled(fill: GridFill) -> bool:
    return fill.waves < _UNDERFILLED


def describe_fill(fill: GridFill) -> str:
    text, warps = f"the grid fills {format_share(fill.share)} of the GPU", round(fill.warps_per_sm, 1)
    return f"{text}, {warps:g} of {fill.max_warps} warps an SM" if warps >= 1 else text


def _one_launch(group: GroupTime) -> str:
    if group.durations.count < 2:
        return f"{format_duration(group.launch_ns)} each"
    low, median, high = (format_duration(group.durations.quantile_ns(part)) for part in (0.1, 0.5, 0.9))
    return f"median {median}, and 80% between {low} and {high}"
