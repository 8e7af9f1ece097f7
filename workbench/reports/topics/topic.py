"""What one analysis adds to the text report and to the tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.table import Table


class Detail(IntEnum):
    BRIEF = 0  # One of several functions: a line or two, and only what is out of the ordinary.
    NORMAL = 1  # The only function: about a dozen lines.
    FULL = 2  # --full: everything.


@dataclass(frozen=True, slots=True)
class Topic:
    # Its section of the text report: a heading, then lines indented by two. No lines where there is nothing to say.
    text: Callable[[FunctionAnalysis, Detail], list[str]] = lambda _analysis, _detail: []
    # Its tables by name, for `--format csv --table NAME` and the API's frames.
    tables: Mapping[str, Callable[[FunctionAnalysis], Table]] = field(default_factory=dict)
