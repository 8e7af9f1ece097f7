"""Bringing samples that were taken at different periods to the longest, so that they can be added."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ikp_wb.workbench.recording.model import Process, Sampling

Stalls = Mapping[int, Mapping[str, int]]


def thinned(stalls: Stalls, ratio: int) -> Stalls:
    """Keep every Nth sample, in order of reason and then of offset: what a period N times as long would have seen."""
    kept: defaultdict[int, Counter[str]] = defaultdict(Counter)
    passed = ratio // 2
    for reason, offset in sorted((reason, offset) for offset, reasons in stalls.items() for reason in reasons):
        count, passed = divmod(passed + stalls[offset][reason], ratio)
        if count:
            kept[offset][reason] = count
    return {offset: dict(kept[offset]) for offset in sorted(kept)}


def thinned_totals(sampling: Sampling, period: int) -> Sampling:
    ratio = period // sampling.period_cycles
    taken, dropped, elsewhere = (count // ratio for count in (sampling.taken, sampling.dropped, sampling.elsewhere))
    return replace(sampling, period_cycles=period, taken=taken, dropped=dropped, elsewhere=elsewhere)


def at_one_period(processes: list[Process]) -> list[Process]:
    """Return the processes at the longest of their periods. Each has only one, unless it is of format 1."""
    adaptive = [process for process in processes if process.observation and process.sampling]
    period = max((process.sampling[0].period_cycles for process in adaptive), default=0)
    return [_at_period(each, period) if each.observation and each.sampling else each for each in processes]


def _at_period(process: Process, period: int) -> Process:
    ratio = period // process.sampling[0].period_cycles
    if ratio == 1:
        return process
    return replace(
        process,
        sampling=tuple(thinned_totals(each, period) for each in process.sampling),
        functions=tuple(replace(f, stalls=thinned(f.stalls, ratio)) if f.stalls else f for f in process.functions),
    )
