"""Where a run's GPU time went, who launched that work, and what is worth fixing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.analysis.code.libraries import library_of
from ikp_wb.workbench.analysis.measured.kernel_time import GroupTime, TimeSource, achieved_warps
from ikp_wb.workbench.analysis.run.times import RunTimes, TimedKernel
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.times import RangeTime, SiteTime
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import WORTH_FIXING, Found, found_in, ranked
from ikp_wb.workbench.queries.run_summary import run_facts

_TOP_KERNELS = 10
_MORE_OF_THE_USERS = 3


class Warps(Struct, frozen=True):
    """On an SM while the kernel runs, as a mean over all SMs."""

    count: float
    basis: Literal["counters", "samples", "grid"]  # From the grid alone, it is the most that there can be.
    share: float  # Of what an SM can hold.


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    name: str  # For display.
    symbol: str
    entry: Entry | None  # None where the target does not hold its code.
    library: str | None  # None for the user's own.
    share: float | None  # Of all kernels' time. None, like the time, if every launch was instrumented.
    time_ns: float | None
    launches: int | None
    durations: Durations  # Of all its shapes together. Empty where times are estimated.
    groups: tuple[GroupTime, ...]  # Its launches by shape, the most time first.
    warps: Warps | None
    sites: tuple[SiteTime, ...]
    ranges: tuple[RangeTime, ...]
    findings: tuple[Found[Any], ...]  # Ranked. Empty if it was not analysed.

    @property
    def typical_ns(self) -> float | None:
        """The median launch, or the mean where times are estimated."""
        if self.durations:
            return self.durations.quantile_ns(0.5)
        return self.time_ns / self.launches if self.time_ns is not None and self.launches else None

    @property
    def spread_ns(self) -> tuple[int, int] | None:
        """The times between which the middle 80% of its launches lay."""
        low, high = self.durations.quantile_ns(0.1), self.durations.quantile_ns(0.9)
        return None if low is None or high is None or self.durations.count < 2 else (low, high)


class Overview(Struct, frozen=True):
    times: RunTimes
    facts: tuple[Fact, ...]  # What to say first: the GPU's time, how busy it was, and how that is known.
    kernels: tuple[Kernel, ...]  # By time.
    findings: tuple[Found[Any], ...]  # All that were found, by what a fix would save of the run.

    @property
    def is_estimated(self) -> bool:
        return self.times.source is TimeSource.SAMPLES

    def top_findings(self, most: int = 5, of_libraries: int = 2) -> list[Found[Any]]:
        """Return those for a first screen. The user's own come first: a library's code is not theirs to change."""
        large = [each for each in self.findings if not each.is_minor]
        theirs = [each for each in large if each.library]
        return [*[each for each in large if not each.library][:most], *theirs[:of_libraries]]

    @property
    def without_top_findings(self) -> str:
        """What to say in their place."""
        if not any(kernel.entry for kernel in self.kernels):
            return "Findings need the kernels' code."
        return "No finding would save 1% of the run." if self.findings else "No findings."

    @property
    def top_kernels(self) -> list[Kernel]:
        """Those for a first screen: the most time, then the user's own that libraries' would push off it."""
        top, rest = self.kernels[:_TOP_KERNELS], self.kernels[_TOP_KERNELS:]
        missing = _MORE_OF_THE_USERS - sum(kernel.library is None for kernel in top)
        return [*top, *[kernel for kernel in rest if kernel.library is None][: max(missing, 0)]]


def opens_on_overview(program: Program, entries: Sequence[Entry]) -> bool:
    """Whether a view of `entries` is about a run, and not about one kernel or a profiler's chosen launches."""
    if program.run is None or not program.run.run.is_whole:
        return False
    chosen = set(entries)
    several = sum(kernel.entry in chosen for kernel in program.run.kernels) > 1
    return several or narrowed(program, entries) is None


def narrowed(program: Program, entries: Sequence[Entry] | None) -> set[Entry] | None:
    """Return None if nothing was chosen. Then the kernels whose code is missing belong to the overview too."""
    if entries is None or (len(entries) == len(program.entries) and not program.options.wanted):
        return None
    return set(entries)


def worth_analysing(program: Program, only: Sequence[Entry] | None = None) -> list[Entry]:
    """Return the functions in which a fix could save enough of the run to reach the first screen, by time."""
    shares = program.run.shares if program.run else {}
    large = [entry for entry in (shares if only is None else only) if shares.get(entry, 0) >= WORTH_FIXING]
    return sorted(large, key=lambda entry: -shares[entry])


def analysed_overview(program: Program, only: Sequence[Entry] | None = None) -> Overview | None:
    """Return the overview with its findings, which takes a disassembly of the kernels that hold the time."""
    entries = worth_analysing(program, only)
    found = program.map(entries, lambda each: found_in(each, each.entry.display_name)) if entries else ()
    return overview(program, [one for function in found for one in function], only)


def overview(
    program: Program, found: Iterable[Found[Any]] = (), only: Sequence[Entry] | None = None
) -> Overview | None:
    """Return None without times or samples. `found` are the findings of whichever functions the caller analysed."""
    times = program.run
    if times is None:
        return None
    findings = ranked(found)
    by_function: dict[tuple[str, str], list[Found[Any]]] = {}
    for each in findings:
        by_function.setdefault((each.symbol, each.origin), []).append(each)
    chosen = narrowed(program, only)
    timed = [each for each in times.kernels if chosen is None or each.entry in chosen]
    names = short_names(each.kernel.name for each in timed if each.entry is None)
    kernels = tuple(
        _kernel(each, each.entry.display_name, by_function.get((each.entry.name, each.entry.origin), ()))
        if each.entry
        else _kernel(each, names[each.kernel.name], ())
        for each in timed
    )
    return Overview(times, tuple(run_facts(times)), kernels, tuple(findings))


def _kernel(timed: TimedKernel, name: str, findings: Iterable[Found[Any]]) -> Kernel:
    groups = timed.time.groups if timed.time else ()
    return Kernel(
        name=name,
        symbol=timed.entry.name if timed.entry else timed.kernel.name,
        entry=timed.entry,
        library=library_of(timed.kernel.name, timed.entry),
        share=timed.share,
        time_ns=timed.time_ns,
        launches=timed.time.launches if timed.time else None,
        durations=sum((group.durations for group in groups), Durations()),
        groups=groups,
        warps=_warps(timed),
        sites=timed.kernel.sites,
        ranges=timed.kernel.ranges,
        findings=tuple(findings),
    )


def _warps(timed: TimedKernel) -> Warps | None:
    """Return the figure of the shape with most time. Counters and counts tell it only if they are of that shape."""
    time, measured = timed.time, timed.kernel.measured
    if time is None or (fill := time.groups[0].fill) is None:
        return None
    busy = fill.busy_sms / fill.sm_count
    if time.main is time.groups[0]:
        if measured.counters and (occupancy := measured.counters.achieved_occupancy) is not None:
            return Warps(occupancy * busy * fill.max_warps, "counters", occupancy * busy)
        if (sampled := achieved_warps(time, measured)) is not None:
            count = min(sampled * busy, fill.warps_per_sm)
            return Warps(count, "samples", count / fill.max_warps)
    return Warps(fill.warps_per_sm, "grid", fill.share)
