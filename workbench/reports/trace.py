"""The report on an IKP trace that is given by itself, with no code."""

import io
from collections.abc import Iterable, Sequence

from msgspec import to_builtins

from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.reports.csv_report import csv_text
from ikp_wb.workbench.reports.json import timing as json_timing
from ikp_wb.workbench.reports.json.perfetto import Timed, write_launches
from ikp_wb.workbench.reports.json.report import SCHEMA, encode
from ikp_wb.workbench.reports.topics.timing_tables import TABLES
from ikp_wb.workbench.reports.topics.timing_text import launch_text
from ikp_wb.workbench.support.text import printable

_NEEDS_CODE = "Open the kernel's binary, and pass the trace as --profile."


def render_trace(
    name: str, launch: LaunchTiming, warnings: Sequence[str], form: str, *, full: bool = False, table: str = "timing"
) -> Iterable[str]:
    match form:
        case "text":
            return [printable(line) + "\n" for line in launch_text(launch, full)]
        case "json":
            timing = [to_builtins(json_timing.launch(launch, full))]
            return [encode({"schema": SCHEMA, "functions": [], "timing": timing, "warnings": warnings}) + "\n"]
        case "csv":
            if table not in TABLES:
                raise UsageError(f"a trace has no table '{table}'", f"Its tables are: {', '.join(sorted(TABLES))}.")
            built = TABLES[table]([launch])
            return [csv_text([[column.key for column in built.columns], *built.rows])]
        case "perfetto":
            stream = io.StringIO()
            write_launches([Timed(name, launch)], stream)
            return [stream.getvalue()]
    raise UsageError(f"--format {form} needs code, and a trace holds none", _NEEDS_CODE)
