"""What changed between two builds, in terms of functions, loops and regions, the most important first."""

from ikp_wb.workbench.analysis.diff.change import Aspect, Basis, Change, Place, Trend
from ikp_wb.workbench.analysis.diff.edits import Edit
from ikp_wb.workbench.analysis.diff.functions import Comparison, FunctionDiff, InstructionEdit, Status

__all__ = [
    "Aspect",
    "Basis",
    "Change",
    "Comparison",
    "Edit",
    "FunctionDiff",
    "InstructionEdit",
    "Place",
    "Status",
    "Trend",
]
