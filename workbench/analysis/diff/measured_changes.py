"""What changed between two profiles of a function. Figures are for one launch, and noise is left out."""

from collections.abc import Collection, Iterator, Sequence
from math import sqrt
from statistics import median
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.diff.change import WHOLE, Aspect, Basis, Change, Place, Trend, growth, relative
from ikp_wb.workbench.analysis.diff.scopes import Scope
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.measurements import LaunchShape, Measurements
from ikp_wb.workbench.model.stalls import ISSUED, stall_meaning
from ikp_wb.workbench.support.figures import format_count, format_duration, format_share

_LEAST = 0.05  # Of the whole: a smaller move is not worth a line.
_DEVIATIONS = 4  # A sampled figure must move by this many standard errors too.
_MOST_REASONS = 2
_TYPICAL_SMS = 100  # Samples come from every SM at once.
_COUNTED = {
    metrics.EXECUTED: "warp instructions",
    metrics.GLOBAL_SECTORS: "global sectors",
    metrics.LOCAL_SECTORS: "local sectors",
    metrics.SHARED_WAVEFRONTS: "shared wavefronts",
}


def measured_changes(old: FunctionAnalysis, new: FunctionAnalysis, scopes: Sequence[Scope]) -> Iterator[Change]:
    yield from _durations(old, new)
    yield from _launches(old.measured, new.measured)
    yield from _region_times(old, new)
    if old.measured.total(metrics.SAMPLES) and new.measured.total(metrics.SAMPLES):
        yield from _Samples(old, new).changes(scopes)
    yield from _counts(old, new, scopes)
    yield from _lanes(old, new)


def rerun_changes(old: FunctionAnalysis, new: FunctionAnalysis, scopes: Sequence[Scope]) -> list[Change]:
    """Return what differs in two runs of the same code, which waits a little differently each time.

    Its time, or its launch, must differ for anything else to count. Where the time is unknown, exact counts decide.
    """
    changes = list(measured_changes(old, new, scopes))
    if any(change.aspect in (Aspect.TIME, Aspect.LAUNCH) for change in changes):
        return changes
    is_timed = _launch_times(old, new) or _samples_are_time(old.measured, new.measured)
    return changes if not is_timed and any(_counts(old, new, ())) else []


def time_lost(old: FunctionAnalysis, new: FunctionAnalysis) -> float:
    """Return the time that all the function's launches gained. It only ranks, so a cycle passes for a nanosecond."""
    launches = sum(shape.launches for shape in new.measured.shapes) or 1
    if times := _launch_times(old, new):
        return (times[1].median_ns - times[0].median_ns) * launches
    was, now = ((side.measured.total(metrics.SAMPLES) or 0) * _cycles_of_a_sample(side.measured) for side in (old, new))
    return (now - was) * launches / _TYPICAL_SMS


def _measured(aspect: Aspect, what: str, importance: float, place: Place, old: float, new: float) -> Change:
    return Change(aspect, what, importance, Trend.of_cost(old, new), place, Basis.MEASURED, old, new)


def _by(old: float, new: float) -> str:
    return f" ({growth(old, new)})" if old else ""


class _Typical(NamedTuple):
    median_ns: float
    launches: int


def _launch_times(old: FunctionAnalysis, new: FunctionAnalysis) -> tuple[_Typical, _Typical] | None:
    """Return both sides' launches by one clock: the profiler's, or else the markers', from the first to the last."""
    for clock in (_by_profiler, _by_markers):
        if (before := clock(old)) and (after := clock(new)):
            return before, after
    return None


def _by_profiler(side: FunctionAnalysis) -> _Typical | None:
    """Of a recording's launch shapes, take the one with most time."""
    if times := side.measured.durations_ns:
        return _Typical(median(times), len(times))
    longest = max((group.durations for group in side.measured.groups), key=lambda each: each.total_ns, default=None)
    return _Typical(longest.quantile_ns(0.5) or 0, longest.count) if longest else None


def _by_markers(side: FunctionAnalysis) -> _Typical | None:
    times = [launch.length_ns for launch in side.timing.launches if _is_whole(launch)] if side.timing else []
    return _Typical(median(times), len(times)) if times else None


def _is_whole(launch: LaunchTiming) -> bool:
    return any(region.launch_ns for region in launch.regions)


def _durations(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    if (times := _launch_times(old, new)) is None:
        return
    was, now = times[0].median_ns, times[1].median_ns
    if relative(was, now) >= _LEAST:
        counts = times[0].launches, times[1].launches
        how = "one launch each" if counts == (1, 1) else f"medians of {counts[0]:,} and {counts[1]:,}"
        what = f"time a launch {format_duration(was)} to {format_duration(now)} ({growth(was, now)}; {how})"
        yield _measured(Aspect.TIME, what, 99 + relative(was, now), WHOLE, was, now)


def _launches(old: Measurements, new: Measurements) -> Iterator[Change]:
    """A kernel that is launched in several shapes may also have been counted, or sampled, in different ones."""
    comparisons = [("launched differently", old.shapes, new.shapes)]
    for kind, before, after in ("counted", old.counts, new.counts), ("sampled", old.samples, new.samples):
        if before and after:
            comparisons.append((f"the {kind} launches differ", before.shapes, after.shapes))
    for lead, *shapes in comparisons:
        if all(shapes) and (parts := _shape_changes(*(max(each, key=lambda shape: shape.launches) for each in shapes))):
            yield Change(Aspect.LAUNCH, f"{lead}: {', '.join(parts)}", 96, basis=Basis.MEASURED)
            return


def _shape_changes(old: LaunchShape, new: LaunchShape) -> list[str]:
    return [
        f"{name} {'x'.join(map(str, was))} to {'x'.join(map(str, now))}"
        for name, was, now in (
            ("grid", old.grid, new.grid),
            ("block", old.block, new.block),
            ("dynamic shared bytes", (old.dynamic_shared_bytes,), (new.dynamic_shared_bytes,)),
        )
        if was != now
    ]


def _region_times(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    before, after = _block_times(old), _block_times(new)
    longest = max([*before.values(), *after.values()], default=0)
    for name, now in after.items():
        if (was := before.get(name)) is not None and longest and abs(now - was) >= _LEAST * longest:
            old_start, new_start = (
                side.timing.code[name].start if side.timing and name in side.timing.code else None
                for side in (old, new)
            )
            what = f"a block spends {format_duration(was)} to {format_duration(now)} in it{_by(was, now)}"
            place = Place(f"region {name}", old_start, new_start)
            yield _measured(Aspect.TIME, what, 66 + 30 * abs(now - was) / longest, place, was, now)


def _block_times(analysis: FunctionAnalysis) -> dict[str, float]:
    """Warps whose logs filled up seem to leave their regions early, so such a launch is left out."""
    times: dict[str, list[float]] = {}
    for launch in analysis.timing.launches if analysis.timing else ():
        for region in () if launch.timeline.dropped else launch.regions:
            times.setdefault(region.name, []).append(region.block_ns)
    return {name: median(found) for name, found in times.items()}


class _Samples:
    """An SM is sampled at a fixed period while it is busy, whatever its occupancy, so samples a launch stand for time.

    That needs both periods and both numbers of launches, from one tool. Otherwise only shares compare. Nsight Compute
    times and samples a launch in different passes. Where the two disagree, the clock sets the scale.
    """

    def __init__(self, old: FunctionAnalysis, new: FunctionAnalysis) -> None:
        self._old, self._new = old, new
        self._totals = [side.measured.total(metrics.SAMPLES) or 1 for side in (old, new)]
        cycles = [_cycles_of_a_sample(side.measured) for side in (old, new)]
        self._are_time = _samples_are_time(old.measured, new.measured)
        self._scales = cycles if self._are_time else [1 / total for total in self._totals]
        clocked = [side.measured.durations_ns for side in (old, new) if len(side.measured.shapes) == 1]
        if self._are_time and len(clocked) == 2 and all(clocked):
            by_clock = [median(times) / total for times, total in zip(clocked, self._totals, strict=True)]
            if relative(cycles[1] / cycles[0], by_clock[1] / by_clock[0]) >= _LEAST:
                self._scales = by_clock

    def changes(self, scopes: Sequence[Scope]) -> Iterator[Change]:
        timed = _launch_times(self._old, self._new)
        if self._are_time and not timed and self._move(*self._totals):
            was, now = self._scaled(*self._totals)
            counts = " and ".join(map(format_count, self._totals))
            what = f"time a launch {growth(was, now)}, by {counts} samples"
            yield _measured(Aspect.TIME, what, 99 + relative(was, now), WHOLE, was, now)
        for scope in scopes:
            before, after = _blamed(self._old, scope.old), _blamed(self._new, scope.new)
            if move := self._move(before, after):
                yield self._change(scope.place, before, after, 62 + 14 * move)
        olds, news = self._old.totals().stalls or {}, self._new.totals().stalls or {}
        moves = {name: self._move(olds.get(name, 0), news.get(name, 0)) for name in {**olds, **news} if name != ISSUED}
        for reason in sorted(filter(moves.get, moves), key=lambda reason: -moves[reason])[:_MOST_REASONS]:
            place = Place(f"stall {reason} ({stall_meaning(reason)})")
            yield self._change(place, olds.get(reason, 0), news.get(reason, 0), 56 + 12 * moves[reason])

    def _scaled(self, before: int, after: int) -> tuple[float, float]:
        return before * self._scales[0], after * self._scales[1]

    def _move(self, before: int, after: int) -> float:
        """Return how much of the whole the move is, or 0 if it is small or could be chance."""
        was, now = self._scaled(before, after)
        error = sqrt(before * self._scales[0] ** 2 + after * self._scales[1] ** 2)
        move = abs(now - was) / max(self._scaled(*self._totals))
        return move if move >= _LEAST and abs(now - was) > _DEVIATIONS * error else 0

    def _change(self, place: Place, before: int, after: int, importance: float) -> Change:
        shares = before / self._totals[0], after / self._totals[1]
        what = f"{format_share(shares[0])} to {format_share(shares[1])} of the samples"
        if not self._are_time:  # A share also grows when the rest shrinks, so it has no trend.
            return Change(Aspect.COST, what, importance - 20, Trend.NEUTRAL, place, Basis.MEASURED, *shares)
        was, now = self._scaled(before, after)
        old_whole, new_whole = self._scaled(*self._totals)
        what = f"{'adds' if now > was else 'saves'} {abs(now - was) / old_whole:,.0%} of the old launch's time; {what}"
        against_the_tide = (now > was) != (new_whole > old_whole)
        return _measured(Aspect.COST, what, importance - 20 * against_the_tide, place, was, now)


def _samples_are_time(old: Measurements, new: Measurements) -> bool:
    same_tool = len({side.samples and side.samples.tool for side in (old, new)}) == 1
    return same_tool and all(_cycles_of_a_sample(side) and side.total(metrics.SAMPLES) for side in (old, new))


def _cycles_of_a_sample(measured: Measurements) -> float:
    source = measured.samples
    if source is None or not source.exact or not source.launches or not source.period_cycles:
        return 0
    return source.period_cycles / source.launches


def _blamed(analysis: FunctionAnalysis, offsets: Collection[Offset] | None) -> int:
    return analysis.totals(_with_callees(analysis, offsets)).blamed_samples or 0


def _with_callees(analysis: FunctionAnalysis, offsets: Collection[Offset] | None) -> set[Offset]:
    """Add the subroutines that are called from nowhere else, whose cost is these instructions' doing."""
    code, found = analysis.code, set(offsets or ())
    for routine, calls in code.calls_to.items():
        if calls and all(call.offset in found for call in calls):
            found.update(filter(code.index_of.__contains__, map(Offset, range(routine.start, routine.end, 8))))
    return found


def _counted_launches(measured: Measurements) -> int:
    return (measured.counts.launches or 0) if measured.counts and measured.counts.exact else 0


def _counts(old: FunctionAnalysis, new: FunctionAnalysis, scopes: Sequence[Scope]) -> Iterator[Change]:
    def a_launch(side: FunctionAnalysis, metric: metrics.Metric, offsets: Collection[Offset] | None = None) -> float:
        return (side.measured.total(metric, offsets) or 0) / _counted_launches(side.measured)

    if not (_counted_launches(old.measured) and _counted_launches(new.measured)):
        return
    for metric, noun in _COUNTED.items():
        if not (old.measured.has(metric) and new.measured.has(metric)):
            continue
        whole = a_launch(old, metric), a_launch(new, metric)
        parts = [(WHOLE, *whole)]
        for scope in scopes if metric is metrics.EXECUTED else ():
            before, after = _with_callees(old, scope.old), _with_callees(new, scope.new)
            parts.append((scope.place, a_launch(old, metric, before), a_launch(new, metric, after)))
        for place, was, now in parts:
            if any(whole) and (move := abs(now - was) / max(whole)) >= _LEAST:
                what = f"{noun} a launch {format_count(was)} to {format_count(now)}{_by(was, now)}"
                yield _measured(Aspect.COST, what, (52 if place is WHOLE else 44) + 12 * move, place, was, now)


def _lanes(old: FunctionAnalysis, new: FunctionAnalysis) -> Iterator[Change]:
    before, after = old.totals().lanes, new.totals().lanes
    if before and after and relative(before, after) >= _LEAST:
        what, importance = f"active lanes {before:.1f} to {after:.1f} of 32", 56 + 20 * relative(before, after)
        yield Change(Aspect.COST, what, importance, Trend.of_cost(after, before), WHOLE, Basis.MEASURED, before, after)
