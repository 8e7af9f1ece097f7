"""What `record` shows of the file that it has just written."""

from pathlib import Path

from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.queries.findings import found_in
from ikp_wb.workbench.queries.overview import overview
from ikp_wb.workbench.reports.text.overview import kernel_lines, summary_lines

_TOP = 5
# Findings take a disassembly, which must not keep the user waiting: a library's cubin can take seconds.
_MOST_INSTRUCTIONS = 4000


def recorded_lines(path: Path) -> list[str]:
    """Return nothing if the run has neither times nor samples. If the file does not open, `analyze` will say why."""
    try:
        program = open_program(path)
        if (run := overview(program)) is None:
            return []
        own = [kernel.entry for kernel in run.kernels[:_TOP] if kernel.entry and not kernel.library]
        small = [entry for entry in own if (entry.instruction_count or 0) <= _MOST_INSTRUCTIONS]
        if small:
            found = program.map(small, lambda each: found_in(each, each.entry.name))
            run = overview(program, (one for function in found for one in function)) or run
    except USER_ERRORS:
        return []
    return [*summary_lines(run), *kernel_lines(run, run.kernels[:_TOP], more="analyze")]
