"""What to say first of a run: how much time its kernels took, and whether they are what holds the program up."""

from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.workbench.analysis.measured.kernel_time import TimeSource
from ikp_wb.workbench.analysis.run.times import RunTimes
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.run import ProcessRun
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.support.figures import format_amount, format_duration, format_share, plural

_MOSTLY = 0.5
LONG_GAP_NS = 10_000_000  # No launch loop leaves a gap this long: the host was compiling, loading or waiting.
_NOTABLE_TRANSFERS = 0.02  # Of the busy time.
_NAMED = 3
_PARTS = {"range": "--range", "cudaProfilerStart": "cudaProfilerStart and Stop", "api": "ikp_wb.record()"}


class Activity(Struct, frozen=True):
    """A process's GPUs from their first work to their last, summed."""

    busy_ns: int
    idle_ns: int
    long_gaps_ns: int  # The part of the idle time that came in long gaps.

    @property
    def idle_share(self) -> float:
        return self.idle_ns / (self.busy_ns + self.idle_ns)


def activity(process: ProcessRun) -> Activity | None:
    busy = sum(device.busy_ns for device in process.devices)
    gaps = sum((device.gaps for device in process.devices), Durations())
    long = sum(time * count for time, count in gaps.histogram.items() if time >= LONG_GAP_NS)
    return Activity(busy, gaps.total_ns, min(long, gaps.total_ns)) if busy else None


def run_facts(times: RunTimes) -> Iterator[Fact]:
    yield _kernel_time(times)
    yield from _ranks(times)
    if active := activity(times.process):
        yield _busy_or_idle(active)
        yield from _transfers(times.process, active)
    yield from _observed(times.process)
    if untimed := [each for each in times.kernels if each.share is None]:
        names = [each.entry.display_name for each in untimed[:_NAMED] if each.entry]
        which = f" ({', '.join(names)}{', ...' if len(untimed) > len(names) else ''})" if names else ""
        counted = all(each.time and each.time.launches <= sum(g.counted for g in each.time.groups) for each in untimed)
        why = "every launch was counted, which slows it" if counted else "no launch was timed"
        yield Fact("left out", f"{plural(len(untimed), 'kernel')}{which} with no time: {why}", tone=Tone.WARN)


def _kernel_time(times: RunTimes) -> Fact:
    launches = sum(each.time.launches for each in times.kernels if each.time)
    what = plural(len(times.kernels), "kernel") + (f", {plural(launches, 'launch', 'launches')}" if launches else "")
    gpus = {each.kernel.measured.gpu.name for each in times.kernels if each.kernel.measured.gpu}
    what += f", on {' and '.join(sorted(gpus))}" if gpus else ""
    if times.kernel_ns is None:
        return Fact("kernels", f"{what}; the profile has no times", "shares are of samples")
    basis = "estimated from samples" if times.source is TimeSource.SAMPLES else f"measured by {times.run.tool}"
    if not times.run.is_whole:
        basis += ", of the profiled launches only"
    return Fact("GPU time", f"{format_duration(times.kernel_ns)} in {what}", basis)


def _ranks(times: RunTimes) -> Iterator[Fact]:
    if len(times.ranks) > 1:
        slowest, fastest = times.ranks[0], times.ranks[-1]
        text = f"this is rank {slowest.rank}, the slowest of {len(times.ranks)}"
        if slowest.own_ns:
            aside = " outside collectives" if any(rank.collective_ns for rank in times.ranks) else ""
            text += (
                f": its kernels{aside} took {format_duration(slowest.own_ns)}, "
                f"and rank {fastest.rank}'s {format_duration(fastest.own_ns)}"
            )
        yield Fact("ranks", f"{text}. --rank N shows another")


def _busy_or_idle(active: Activity) -> Fact:
    span, idle = format_duration(active.busy_ns + active.idle_ns), format_share(active.idle_share)
    if active.idle_share < _MOSTLY:
        return Fact("busy", f"{format_share(1 - active.idle_share)} of the {span} from its first work to its last")
    steady = Activity(active.busy_ns, active.idle_ns - active.long_gaps_ns, 0)
    if steady.idle_share < _MOSTLY:
        text = (
            f"{idle} of {span}, mostly in long gaps such as start-up, compiling or I/O. Between those it is "
            f"{format_share(1 - steady.idle_share)} busy; record --range leaves a warm-up out"
        )
        return Fact("idle", text, tone=Tone.WARN)
    text = (
        f"the GPU is mostly idle, {idle} of {span}, so no kernel fix will help much: the host is the limit. "
        "Launch fewer and larger kernels, use CUDA graphs, or synchronize less"
    )
    return Fact("idle", text, tone=Tone.WARN)


def _transfers(process: ProcessRun, active: Activity) -> Iterator[Fact]:
    by_time = sorted(process.transfers, key=lambda each: -each.durations.total_ns)
    if sum(each.durations.total_ns for each in by_time) >= _NOTABLE_TRANSFERS * active.busy_ns:
        parts = [
            f"{each.operation} {format_duration(each.durations.total_ns)} for {format_amount(each.bytes, 'B')}"
            + (" of pageable memory" if each.pageable else "")
            for each in by_time[:_NAMED]
        ]
        yield Fact("copies", "; ".join(parts))


def _observed(process: ProcessRun) -> Iterator[Fact]:
    seen = process.observation
    if seen and seen.limited_by:
        yield Fact("recorded", f"only the part chosen by {_PARTS.get(seen.limited_by, seen.limited_by)}")
    if seen and seen.is_in_windows:
        text = f"{format_share(seen.share)} of {format_duration(seen.elapsed_ns)}, in {plural(seen.windows, 'window')}"
        yield Fact("observed", f"{text}; times and launches are of that part")
    if seen and seen.skimmed:
        timed = f"{plural(seen.skimmed, 'launch', 'launches')} had no callback, to spare the host"
        yield Fact("skimmed", f"{timed}: times are whole, but the sites' shares are rough")
    if seen and seen.unsampled:
        spared = f"{plural(seen.unsampled, 'launch', 'launches')} had no sampler, to spare the host"
        yield Fact("unsampled", f"{spared}: stalls are of the others (--whole-run samples all)")
