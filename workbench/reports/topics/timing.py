"""Per-region times, overlap and rates."""

from collections.abc import Callable, Sequence

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.topics.timing_tables import TABLES
from ikp_wb.workbench.reports.topics.timing_text import launch_brief, launch_text
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import plural

_WHY_UNTIMED = "`ikp-wb record` times the kernels that -k selects, but not in a CUDA graph or with --counts nvbit."


def _launches(analysis: FunctionAnalysis) -> Sequence[LaunchTiming]:
    return analysis.timing.launches if analysis.measured.timelines and analysis.timing else ()


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    launches = _launches(analysis)
    if not launches and analysis.measured.timelines:
        return ["Timing: the trace is left out, since its regions are not this kernel's; --region can name them"]
    if not launches and analysis.marker_code:
        return ["Timing: this is a timing build, and no launch of it was timed", f"  {_WHY_UNTIMED}"]
    shown = launches if detail is Detail.FULL else launches[-1:]
    if detail is Detail.BRIEF:
        return [line for launch in shown for line in launch_brief(launch)]
    lines = [line for launch in shown for line in launch_text(launch, detail is Detail.FULL)]
    if hidden := len(launches) - len(shown):
        lines.append(f"  ... and {plural(hidden, 'more timed launch', 'more timed launches')} (--full)")
    return lines


def _of_function(build: Callable[[Sequence[LaunchTiming]], Table]) -> Callable[[FunctionAnalysis], Table]:
    return lambda analysis: build(_launches(analysis))


TOPIC = Topic(text=_text, tables={name: _of_function(build) for name, build in TABLES.items()})
