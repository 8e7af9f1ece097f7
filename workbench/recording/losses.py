"""What a recording lacks, in words: `record` and `analyze` print the same ones."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from ikp_wb.workbench.model.warning import AboutFunctions, about
from ikp_wb.workbench.recording.advice import explain, is_fault
from ikp_wb.workbench.recording.model import COUNTED, GRAPH, Process, RecordedFunction, Recording
from ikp_wb.workbench.support.figures import plural

_NEVER_SAMPLED = (
    "no samples for {}: every launch was counted, and a counted launch gives neither samples nor its true time; "
    "launch it again, or use --deep, which replays it"
)


def lost_samples(processes: Sequence[Process]) -> str | None:
    """Say how many samples were lost, if any were."""
    samplings = [sampling for process in processes for sampling in process.sampling]
    if overflows := sum(sampling.overflows for sampling in samplings):
        return f"a sample buffer filled {plural(overflows, 'time')}, losing an unknown number"
    if dropped := sum(sampling.dropped for sampling in samplings):
        return f"{dropped:,} of {sum(sampling.taken for sampling in samplings):,} samples were dropped"
    return None


def losses(recording: Recording, functions: Sequence[RecordedFunction]) -> Iterator[str]:
    """Yield a sentence for each kind of thing that is missing. `functions` are summed over the processes."""
    if recording.partial:
        yield f"the recording is partial: {_why_partial(recording)}; counts are exact, but the end may be missing"
    yield from _problems(recording.processes)
    if lost := lost_samples(recording.processes):
        yield f"{lost}; record again with a longer --period"
    if not any(is_fault(problem) for process in recording.processes for problem in process.problems):
        yield from _untimed(recording.processes)
        yield from _unmeasured(recording, functions)
    replays = (group.replay for function in functions for group in function.groups if group.replay)
    yield from (caveat for replay in replays for caveat in replay.caveats)


def _why_partial(recording: Recording) -> str:
    run = recording.run
    if run and run.signal:
        return f"signal {run.signal} ended the command"
    if run and run.interrupted:
        return "the command was interrupted"
    if unfinished := sum(not process.complete for process in recording.processes):
        return f"{unfinished} of {len(recording.processes)} processes did not run their exit handlers"
    return "`record` did not finish"


def _problems(processes: Sequence[Process]) -> Iterator[str]:
    ranks: defaultdict[str, list[int | None]] = defaultdict(list)
    for process in processes:
        for problem in process.problems:
            ranks[explain(problem)].append(process.rank)
    for text, affected in ranks.items():
        known = sorted({rank for rank in affected if rank is not None})
        yield f"in rank {', '.join(map(str, known))}, {text}" if known and len(affected) < len(processes) else text


def _untimed(processes: Sequence[Process]) -> Iterator[str]:
    if untimed := sum(process.observation.lost for process in processes if process.observation):
        cause = "they had not ended, or the program took CUPTI's activity records for itself"
        yield f"no time was measured for {plural(untimed, 'launch', 'launches')}: {cause}"


def _unmeasured(recording: Recording, functions: Sequence[RecordedFunction]) -> Iterator[str]:
    run, processes = recording.run, recording.processes
    launched = [function for function in functions if function.launches]
    counting = run.counts != "none" if run else any(function.launch_count(COUNTED) for function in launched)
    if counting and run and run.kernel and launched and not any(function.selected for function in launched):
        names = dict.fromkeys(function.name for function in launched)
        yield AboutFunctions(f"-k {run.kernel} selected none of the kernels that ran: ", names)
    # A counter that stopped has said why already.
    counting &= not any(problem.part == "counts" for process in processes for problem in process.problems)
    sampling = any(process.collector == "CUPTI" for process in processes)
    unsampled = any(problem.part == "samples" for process in processes for problem in process.problems)
    skimmed = any(process.observation and process.observation.skimmed for process in processes)
    timed = {attachment.function for process in processes for attachment in process.attachments}
    gaps: defaultdict[str, list[RecordedFunction]] = defaultdict(list)
    for function in functions:
        if function.cubin is None:
            gaps["left out {}: no cubin is known"].append(function)
        if function.cubin is None or not function.launches:
            continue
        if (
            sampling
            and not unsampled
            and function.stalls is None
            and function.launch_count(COUNTED) == function.launch_count()
        ):
            gaps[_NEVER_SAMPLED].append(function)
        if counting and function.selected and not function.counts:
            gaps[f"no counts for {{}}: {_why_uncounted(function, timed, unsampled, skimmed)}"].append(function)
    yield from (about(text, (function.name for function in affected)) for text, affected in gaps.items())


def _why_uncounted(kernel: RecordedFunction, timed: Container[str | None], unsampled: bool, skimmed: bool) -> str:
    if kernel.collective:
        return "a collective waits on other GPUs, and counting it could stall them all"
    if kernel.launch_count(COUNTED):
        if unsampled and kernel.stalls is None:
            return "in a context that it cannot sample, CUPTI counts only the code loaded before its first count"
        return "its counted launch faulted, or its code could not be patched"
    if kernel.launch_count(GRAPH) == kernel.launch_count():
        return "it ran only in graphs; launch it once outside capture"
    if kernel.name in timed:
        return "its launch was timed instead; launch it twice"
    if skimmed:
        return "a host-bound run is skimmed, and no glance met its launches; record with --whole-run"
    return "it ran only while a stream was capturing, or after a kernel had faulted"
