"""`ikp-wb analyze` on an IKP trace alone, which has times and no code."""

from pathlib import Path

from ikp_wb.cli.output import warn, write
from ikp_wb.workbench.model.profile import Profile


def show_trace(trace: Profile, form: str, table: str | None, full: bool, output: Path | None, ascii_only: bool) -> None:
    from ikp_wb.workbench.analysis.measured.timing.launch import time_launch
    from ikp_wb.workbench.reports.trace import render_trace

    warnings = trace.warnings
    launch = time_launch(trace.functions[0].measurements.timelines[0])
    if form == "tui":
        from ikp_wb.tui.timeline.trace_app import TraceApp

        TraceApp(launch, ascii_only).run_or_raise()
    else:
        write(render_trace(Path(trace.origin).stem, launch, warnings, form, full=full, table=table or "timing"), output)
    warn(warnings)
