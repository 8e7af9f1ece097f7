"""A timed launch's section of the text report."""

from collections.abc import Iterator
from typing import Any

from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.analysis.measured.timing.overlap import Overlap
from ikp_wb.workbench.analysis.measured.timing.rates import DEFINITION, Peak, Rates
from ikp_wb.workbench.analysis.measured.timing.statistics import Distribution, Spread
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.wrapping import wrapped
from ikp_wb.workbench.support.figures import format_amount, format_duration, format_rate, format_share, plural

_ROWS_SHOWN = 10
_BARS = "_.:-=+*#"
_HISTOGRAM_CELLS = 16
_REGION = Column("region", Kind.TEXT)
HISTOGRAM = Column("histogram, min to max", Kind.TEXT)


def launch_text(launch: LaunchTiming, full: bool) -> list[str]:
    lines = [f"Timing: {headline(launch)}"]
    for table in launch_tables(launch):
        lines += format_table(table, None if full else _ROWS_SHOWN)
    for remark in launch_remarks(launch):
        lines += wrapped(remark, "  ", "    ")
    return lines


def launch_tables(launch: LaunchTiming) -> list[Table]:
    """Return the durations, their spread, the rates and the overlaps, in words; but for a table with no rows."""
    return [table for build in (_durations, _spreads, _rates, _overlaps) if (table := build(launch)).rows]


def headline(launch: LaunchTiming) -> str:
    timeline = launch.timeline
    total = timeline.grid_blocks
    blocks = plural(total or launch.blocks, "block")
    if total not in (None, launch.blocks):
        blocks = f"{launch.blocks:,} of {blocks}"
    step = "unknown"
    if timeline.resolution_ns:
        known = "measured" if timeline.resolution_measured else "inferred"
        step = f"{format_duration(timeline.resolution_ns)} ({known})"
    dropped = f", {timeline.dropped:,} events dropped" if timeline.dropped else ""
    return f"{launch.title}, {blocks}, {format_duration(launch.length_ns)}{dropped}; timer step {step}"


def sparkline(durations: Distribution, step: int | None, bars: str = _BARS) -> str:
    heights = durations.step_histogram(step, _HISTOGRAM_CELLS)
    return "".join(bars[height * (len(bars) - 1) // max(heights)] if height else " " for height in heights)


def launch_brief(launch: LaunchTiming) -> list[str]:
    means = ", ".join(f"{region.name} {format_duration(region.durations.mean)}" for region in launch.regions)
    lines = [f"Timing: {headline(launch)}", f"  mean visit: {means or 'none'}"]
    if pairs := _concurrent(launch):
        most = pairs[0]
        lines.append(f"  overlap in a block: {format_share(most.fraction)} of {most.region} with {most.other}")
    elif len(launch.regions) > 1:
        lines.append(f"  {_no_overlap(launch)}")
    return lines


def _durations(launch: LaunchTiming) -> Table:
    headings = ("mean", "min", "p50", "p90", "p99", "max")
    columns = (_REGION, Column("visits"), *(Column(heading, Kind.DURATION) for heading in headings), HISTOGRAM)
    rows: list[tuple[Cell, ...]] = []
    for region in launch.regions:
        times = region.durations
        figures = (times.mean, times.minimum, *map(times.percentile, (50, 90, 99)), times.maximum)
        picture = sparkline(times, launch.timeline.resolution_ns)
        rows.append((region.name, times.count, *figures, picture))
    return Table(columns, rows)


def _spreads(launch: LaunchTiming) -> Table:
    columns = (_REGION, Column("share", Kind.SHARE), Column("mean by warp"), Column("mean by SM"))
    rows = [
        (each.name, each.share, spread_text(each.over_warps), spread_text(each.over_sms) if each.over_sms else None)
        for each in launch.regions
    ]
    return Table(columns, rows)


def spread_text(spread: Spread[Any]) -> str:
    return f"{format_duration(spread.fastest_mean)} to {format_duration(spread.slowest_mean)}"


def _rates(launch: LaunchTiming) -> Table:
    shares = Column("in region"), Column("of peak", Kind.SHARE), Column("over launch"), Column("in one block")
    rows = [(each.name, *row) for each in launch.regions if each.rates for row in _rate_rows(each.rates, launch.peak)]
    return Table((_REGION, Column("work"), *shares), rows)


def _rate_rows(rates: Rates, peak: Peak | None) -> Iterator[tuple[Cell, ...]]:
    """Yield a row for the bytes and one for the FLOPs, but for those that are nil."""
    work = rates.work.global_bytes, rates.work.flops
    scopes = [scope or (None, None) for scope in (rates.device, rates.launch, None if rates.device else rates.block)]
    for unit, amount, of_peak, *speeds in zip(("B", "FLOP"), work, rates.of_peak(peak), *scopes, strict=True):
        inside, overall, block = (None if speed is None else format_rate(speed, unit) for speed in speeds)
        if amount != 0:
            yield format_amount(amount, unit), inside, of_peak, overall, block


def _overlaps(launch: LaunchTiming) -> Table:
    names = Column("overlap in a block", Kind.TEXT), Column("with", Kind.TEXT)
    shares = Column("of the first", Kind.SHARE), Column("of the second", Kind.SHARE)
    rows = [(p.region, p.other, p.fraction, launch.overlap(p.other, p.region).fraction) for p in _concurrent(launch)]
    return Table((*names, *shares), rows)


def _concurrent(launch: LaunchTiming) -> list[Overlap]:
    """Return each pair that overlaps without nesting, once, led by the one that overlaps more; the largest first."""
    pairs: dict[frozenset[str], Overlap] = {}
    for pair in sorted(launch.overlaps, key=lambda pair: -(pair.fraction or 0)):
        if pair.shared_ns and not pair.nested:
            pairs.setdefault(frozenset((pair.region, pair.other)), pair)
    return list(pairs.values())


def _no_overlap(launch: LaunchTiming) -> str:
    return "overlap in a block: none" + (", but for nesting" if any(pair.nested for pair in launch.overlaps) else "")


def launch_remarks(launch: LaunchTiming) -> Iterator[str]:
    if len(launch.regions) > 1 and not _concurrent(launch):
        yield _no_overlap(launch)
    if dram := launch.dram:
        most = launch.peak and launch.peak.dram_bytes_per_second
        yield (
            f"DRAM, by PM sampling: {format_amount(dram.read_bytes, 'B')} read and "
            f"{format_amount(dram.written_bytes, 'B')} written, {format_rate(dram.bytes_per_second, 'B')}"
            + (f", {format_share(dram.bytes_per_second / most)} of the peak." if most else ".")
        )
    if any(region.rates for region in launch.regions):
        if (peak := launch.peak) and (device := launch.timeline.device):
            yield (
                f"Peaks of {device.name}: DRAM {format_rate(peak.dram_bytes_per_second, 'B')}, "
                f"FP32 {format_rate(peak.fp32_flops_per_second, 'FLOP')}, "
                f"FP16 tensor {format_rate(peak.fp16_tensor_flops_per_second, 'FLOP')}."
            )
        yield DEFINITION
    yield from launch.notes
