"""Putting what a replay measured into a recording."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from ikp_wb.workbench.experiments.checks import Cache
from ikp_wb.workbench.experiments.replaying import Examined
from ikp_wb.workbench.recording.model import LaunchGroup, Process, RecordedFunction, Recording, Replay


def replayed_function(examined: Examined, sampled: Recording, cache: Cache) -> RecordedFunction | None:
    """Return the kernel as the collector saw it, with all that is known in its one launch group."""
    key = examined.subject.kernel, hashlib.sha256(examined.subject.cubin).hexdigest()
    for process in sampled.processes:
        for function in process.functions:
            if (function.name, function.cubin) == key and function.groups:
                group = function.groups[0]
                replay = Replay(
                    cache=cache,
                    sampled_launches=group.launches - group.counted_launches,
                    period_cycles=process.sampling[0].period_cycles if process.sampling else None,
                    durations=group.durations,
                    caveats=tuple(examined.caveats),
                )
                group = replace(group, stalls=function.stalls, counters=examined.counters, replay=replay, sites=())
                return replace(function, groups=(group,))
    return None


def alone(function: RecordedFunction, sampled: Recording) -> Recording:
    """Return a recording of the kernel and its callees, without the copies and pauses that a replay is made of."""
    processes = tuple(
        replace(process, functions=(function, *callees(function, sampled)), device_times=(), transfers=(), ranges=())
        for process in sampled.processes
        if process.functions
    )
    return replace(sampled, processes=processes, stretches=())


def callees(kernel: RecordedFunction, sampled: Recording) -> list[RecordedFunction]:
    functions = (function for process in sampled.processes for function in process.functions)
    return [function for function in functions if function.cubin == kernel.cubin and not function.launches]


def grafted(
    process: Process, group: LaunchGroup, replayed: RecordedFunction, called: Iterable[RecordedFunction]
) -> Process:
    """Give a run's launch group a replay's counts, samples and counters. Its launches and times stay the run's."""
    functions = {(function.name, function.cubin): function for function in process.functions}
    own, new = functions[replayed.name, replayed.cubin], replayed.groups[0]
    deepened = replace(group, stalls=new.stalls, counters=new.counters, replay=new.replay)
    if new.counts:
        deepened = replace(deepened, counts=new.counts, counted_launches=new.counted_launches)
    groups = tuple(deepened if each is group else each for each in own.groups)
    functions[own.name, own.cubin] = replace(_with_counts(own, replayed), groups=groups)
    for callee in called:
        known = functions.get((callee.name, callee.cubin), RecordedFunction(callee.name, callee.cubin))
        functions[callee.name, callee.cubin] = _with_counts(known, callee)
    return replace(process, functions=tuple(functions.values()))


def _with_counts(function: RecordedFunction, replayed: RecordedFunction) -> RecordedFunction:
    if function.counts:
        return function
    return replace(function, counts=replayed.counts, counted_launches=replayed.counted_launches)
