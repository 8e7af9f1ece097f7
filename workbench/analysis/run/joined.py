"""The times of the run that lies over a target."""

from collections.abc import Sequence

from ikp_wb.workbench.analysis.diff.selection import with_callees
from ikp_wb.workbench.analysis.run.times import RunTimes, time_run
from ikp_wb.workbench.join.overlay import Overlay
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.metrics import SAMPLES


def times_of(overlay: Overlay, entries: Sequence[Entry]) -> RunTimes | None:
    measured = [entry for entry in entries if overlay.covers(entry)]
    callees = {e: n for e in measured if e.info.kind == "device" and (n := overlay.unchecked(e).total(SAMPLES))}
    kernels = [entry for entry in measured if entry.info.kind == "kernel"] if callees else []
    called = {k: {each: callees[each] for each in with_callees(entries, [k]) if each in callees} for k in kernels}
    return time_run(overlay.run, lambda kernel: overlay.entry_of(kernel.name, kernel.cubin), called)
