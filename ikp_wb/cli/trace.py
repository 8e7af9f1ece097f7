"""`ikp-wb analyze` on an IKP trace alone, which has times and no code."""

from pathlib import Path

from ikp_wb.cli.output import warn, write


def show_trace(path: Path, form: str, table: str | None, full: bool, output: Path | None, ascii_only: bool) -> None:
    from ikp_wb.workbench.analysis.measured.timing.launch import time_launch
    from ikp_wb.workbench.importers.ikp.trace import read_trace_timeline
    from ikp_wb.workbench.reports.timing.trace import render_trace

    timeline, warnings = read_trace_timeline(path)
    launch = time_launch(timeline)
    if form == "tui":
        from ikp_wb.tui.timeline.trace_app import TraceApp

        TraceApp(launch, ascii_only).run_or_raise()
    else:
        write(render_trace(path.stem, launch, warnings, form, full=full, table=table or "timing"), output)
    warn(warnings)
