"""The Textual app: paint and keys, and no analysis."""

from collections.abc import Sequence

from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program


def run(program: Program, entries: Sequence[Entry], ascii_only: bool = False) -> None:
    """Browse `entries` until the user quits: the only one at once, or else from a picker."""
    from ikp_wb.tui.app import WorkbenchApp

    WorkbenchApp(program, entries, ascii_only).run_or_raise()
