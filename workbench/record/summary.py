"""What `record` says when it ends: the top kernels, what was lost, and the next command."""

import shlex
from collections.abc import Iterator, Sequence

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.record.run import Outcome
from ikp_wb.workbench.recording.losses import losses
from ikp_wb.workbench.recording.model import RecordedFunction, Recording
from ikp_wb.workbench.recording.sums import add_functions
from ikp_wb.workbench.recording.timelines import dropped_events
from ikp_wb.workbench.support.figures import plural

_TOP = 5


def summary(outcome: Outcome, overview: Sequence[str] = ()) -> Iterator[str]:
    """Without the lines of an `overview`, as where the run has counts alone, the kernels are ranked by those."""
    recording = outcome.recording
    functions = add_functions(function for process in recording.processes for function in process.functions)
    if outcome.path is None:
        yield f"ikp-wb: {_why_nothing(recording)}, so nothing was written"
    else:
        kernels = sorted((function for function in functions if function.launches), key=_weight, reverse=True)
        launches = sum(kernel.launch_count() for kernel in kernels)
        working = sum(bool(process.functions) for process in recording.processes)
        where = f" in {working} processes" if working > 1 else ""
        ran = f"{plural(len(kernels), 'kernel')}, {plural(launches, 'launch', 'launches')}"
        yield f"ikp-wb: wrote {outcome.path}: {ran}{where}"
        yield from overview or _table(kernels, sum(_samples(function) or 0 for function in functions))
        yield from timing_summary(recording)
    yield from (f"ikp-wb: warning: {warning}" for warning in (*losses(recording, functions), *outcome.warnings))
    if outcome.path:
        yield f"Next: ikp-wb analyze {shlex.quote(str(outcome.path))}"


def timing_summary(recording: Recording) -> Iterator[str]:
    dropped = dropped_events([each for process in recording.processes for each in process.attachments])
    if dropped:
        yield f"  timed the regions of {plural(len(dropped), 'launch', 'launches')}"
    if any(dropped):
        yield f"ikp-wb: warning: {sum(dropped):,} timed events were dropped; raise --timing-capacity"


def _why_nothing(recording: Recording) -> str:
    if any(process.problems for process in recording.processes):
        return "the collector saw no kernel"
    if recording.processes and recording.run and recording.run.range:
        return f"the command ran no kernel inside an NVTX range named '{recording.run.range}'"
    if any(process.observation and process.observation.limited_by for process in recording.processes):
        return "the command ran no kernel between cudaProfilerStart and cudaProfilerStop (--whole-run ignores them)"
    if recording.processes:
        return "the command ran no kernel"
    return "the command ran no kernel (none of its processes started CUDA, or they lost its environment)"


def _samples(function: RecordedFunction) -> int | None:
    return None if function.stalls is None else sum(sum(reasons.values()) for reasons in function.stalls.values())


def _executed(function: RecordedFunction) -> int | None:
    """Return the warp instructions of one launch."""
    column = function.counts.get(EXECUTED.key)
    return None if column is None else sum(column.values()) // function.counted_launches


def _weight(kernel: RecordedFunction) -> tuple[int, int, int]:
    return _samples(kernel) or 0, (_executed(kernel) or 0) * kernel.launch_count(), kernel.launch_count()


def _table(kernels: Sequence[RecordedFunction], all_samples: int) -> Iterator[str]:
    names = short_names(kernel.name for kernel in kernels[:_TOP])
    yield f"  {'samples':>7}  {'launches':>9}  {'instr/launch':>14}  kernel"
    for kernel in kernels[:_TOP]:
        samples, executed = _samples(kernel), _executed(kernel)
        share = f"{samples / all_samples:.1%}" if samples is not None and all_samples else "-"
        work = "-" if executed is None else f"{executed:,}"
        yield f"  {share:>7}  {kernel.launch_count():>9,}  {work:>14}  {names[kernel.name]}"
    if len(kernels) > _TOP:
        yield f"  and {len(kernels) - _TOP:,} more"
