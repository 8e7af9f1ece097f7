"""Each kernel's part of a run's GPU time. Nothing here needs disassembly."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from ikp_wb.workbench.analysis.measured.kernel_time import KernelTime, TimeSource, kernel_time
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.model.run import ProcessRun, Run, RunKernel

EntryOf = Callable[[RunKernel], Entry | None]


@dataclass(frozen=True, slots=True, eq=False)
class TimedKernel:
    kernel: RunKernel
    entry: Entry | None  # None where the target does not hold its code.
    time: KernelTime | None  # None where the profile names no launch.
    time_ns: float | None
    share: float | None  # Of all kernels' time. None if it has no time, as when its only launch was counted.


class RankTime(Struct, frozen=True):
    rank: int | None
    own_ns: float  # In kernels other than collectives, which spend their time waiting for the slowest rank.
    collective_ns: float


class RunTimes(Struct, frozen=True):
    run: Run
    process: ProcessRun  # The slowest, where there are several. The kernels are its own.
    ranks: tuple[RankTime, ...]  # The slowest first.
    source: TimeSource
    kernel_ns: float | None  # None where samples give shares but no times.
    kernels: tuple[TimedKernel, ...]  # The most time first.
    shares: Mapping[Entry, float]  # Of kernels, and of the functions that they call.


def time_run(run: Run, entry_of: EntryOf, callee_samples: Mapping[Entry, Mapping[Entry, int]]) -> RunTimes | None:
    """Return None if the run has neither times nor samples.

    `callee_samples` gives, for a kernel, the samples of the separately compiled functions that it may call.
    """
    timed = [_time_kernels(process, entry_of, callee_samples) for process in run.processes]
    ranks = [_rank_time(process, kernels) for process, (_, kernels) in zip(run.processes, timed, strict=True)]
    known = [index for index, (source, _) in enumerate(timed) if source]
    if not known:
        return None
    slowest = max(known, key=lambda index: ranks[index].own_ns)
    source, kernels = timed[slowest]
    assert source
    times = [kernel.time_ns for kernel in kernels if kernel.time_ns is not None]
    return RunTimes(
        run,
        run.processes[slowest],
        tuple(sorted(ranks, key=lambda rank: -rank.own_ns)),
        source,
        sum(times) if times else None,
        kernels,
        _function_shares(kernels, callee_samples),
    )


def _time_kernels(
    process: ProcessRun, entry_of: EntryOf, callee_samples: Mapping[Entry, Mapping[Entry, int]]
) -> tuple[TimeSource | None, tuple[TimedKernel, ...]]:
    entries = [entry_of(kernel) for kernel in process.kernels]
    times = [kernel_time(e.info if e else None, k.measured) for k, e in zip(process.kernels, entries, strict=True)]
    sources = {time.source for time in times if time}
    # An estimate is never added to a measurement.
    source = TimeSource.MEASURED if TimeSource.MEASURED in sources else TimeSource.SAMPLES
    totals = [time.total_ns if time and time.source is source else None for time in times]
    weights = totals
    if source is TimeSource.SAMPLES:
        samples = [kernel.measured.total(SAMPLES) for kernel in process.kernels]
        growth = _growth_with_callees(entries, samples, callee_samples)
        totals = [total and total * factor for total, factor in zip(totals, growth, strict=True)]
        weights = totals if any(totals) else [n and n * factor for n, factor in zip(samples, growth, strict=True)]
    whole = sum(filter(None, weights))
    kernels = [
        TimedKernel(kernel, entry, time, total, weight / whole if weight is not None and whole else None)
        for kernel, entry, time, total, weight in zip(process.kernels, entries, times, totals, weights, strict=True)
    ]
    kernels.sort(key=lambda each: (each.share is None, -(each.share or 0), -(each.time.launches if each.time else 0)))
    return source if whole else None, tuple(kernels)


def _growth_with_callees(
    entries: Sequence[Entry | None], samples: Sequence[int | None], callee_samples: Mapping[Entry, Mapping[Entry, int]]
) -> list[float]:
    """Return the factor by which each kernel's samples grow with its callees'. Callers split a callee by their own."""
    callers: Counter[Entry] = Counter()
    for entry, own in zip(entries, samples, strict=True):
        for callee in callee_samples.get(entry, ()) if entry else ():
            callers[callee] += own or 0
    return [
        1 + sum(n / callers[callee] for callee, n in callee_samples.get(entry, {}).items()) if entry and own else 1
        for entry, own in zip(entries, samples, strict=True)
    ]


def _function_shares(
    kernels: Sequence[TimedKernel], callee_samples: Mapping[Entry, Mapping[Entry, int]]
) -> dict[Entry, float]:
    """A kernel keeps its whole share. A callee gets the part of its callers' that its samples are of theirs."""
    entries, samples = [each.entry for each in kernels], [each.kernel.measured.total(SAMPLES) for each in kernels]
    shares: dict[Entry, float] = {}
    for each, growth in zip(kernels, _growth_with_callees(entries, samples, callee_samples), strict=True):
        if each.entry is None or each.share is None:
            continue
        shares[each.entry] = shares.get(each.entry, 0) + each.share
        callees = callee_samples.get(each.entry, {})
        for callee, seen in callees.items():
            in_callees = each.share * (1 - 1 / growth)
            shares[callee] = shares.get(callee, 0) + in_callees * seen / sum(callees.values())
    return shares


def _rank_time(process: ProcessRun, kernels: Sequence[TimedKernel]) -> RankTime:
    collective = sum(each.time_ns or 0 for each in kernels if each.kernel.collective)
    return RankTime(process.rank, sum(each.time_ns or 0 for each in kernels) - collective, collective)
