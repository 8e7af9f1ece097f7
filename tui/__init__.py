"""The Textual app: paint and keys, and no analysis."""

from collections.abc import Sequence

from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program


def run(program: Program, entries: Sequence[Entry], ascii_only: bool = False, preface: str = "") -> None:
    """Browse `entries` until the user quits: the only one at once, or else from a picker.

    A run's overview opens with the `preface`.
    """
    from ikp_wb.tui.app import WorkbenchApp

    WorkbenchApp(program, entries, ascii_only, preface).run_or_raise()
