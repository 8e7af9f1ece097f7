"""The questions that only read, and how each is answered. They run in the worker."""

from collections.abc import Sequence
from functools import partial

from ikp_wb.mcp.diagnoses import diagnosis_answer, overview_answer
from ikp_wb.mcp.messages import Diagnose, Diff, Overview, Question, Show
from ikp_wb.mcp.sizing import answer, call, warning_lines
from ikp_wb.mcp.targets import Opened, Targets
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.queries.choice import function_with, only_one
from ikp_wb.workbench.queries.place_view import PlaceView, fitted, view_of
from ikp_wb.workbench.queries.places import find_place
from ikp_wb.workbench.reports.text.diff import diff_text
from ikp_wb.workbench.reports.text.place import place_text

_OVERVIEWS_KEPT = 32


def reply_to(question: Question, targets: Targets) -> str:
    if isinstance(question, Diff):
        return _diff(question, targets)
    subject = question.subject
    opened = targets.open(subject.path, subject.profiles, subject.arch, subject.rank)
    program = opened.program
    match question:
        case Overview():
            return _overview(opened, subject.kernel)
        case Diagnose():
            entry = only_one(program, program.select(subject.kernel))
            return opened.analyses.ask(entry, partial(diagnosis_answer, warnings=program.warnings_about([entry])))
        case Show():
            entry = function_with(program, opened.analyses, subject.kernel, question.at)
            return opened.analyses.ask(entry, partial(_show, question, program.warnings_about([entry])))


def _overview(opened: Opened, pattern: str | None) -> str:
    if pattern not in opened.overviews:
        if len(opened.overviews) == _OVERVIEWS_KEPT:
            opened.overviews.clear()
        opened.overviews[pattern] = overview_answer(opened.program, pattern)
    return opened.overviews[pattern]


def _show(question: Show, warnings: Sequence[str], analysis: FunctionAnalysis) -> str:
    view = view_of(analysis, find_place(analysis, question.at), ptx=question.ptx)
    ending = "\n".join([*warning_lines([*warnings, *analysis.warnings]), "", f"Next: {_after(view)}"])
    return fitted(view, lambda cut: place_text(analysis, cut, "a larger max_bytes") + ending, question.max_bytes)


def _after(view: PlaceView) -> str:
    fix = "edit the source and rebuild; then diff compares the builds, and try times them on a capture."
    loop = next((place for place in view.around if place.loop), None)
    if view.place.finding:
        return f"{call('show', at=loop.id)} gives the loop around it. Or {fix}" if loop else fix
    if view.findings:
        return f"{call('show', at=view.findings[0].id)} gives that finding's evidence and fix. Or {fix}"
    return f"{call('show', at=view.inside[0].id)} gives the loop inside it." if view.inside else fix


def _diff(question: Diff, targets: Targets) -> str:
    old, new = (targets.open(path, arch=question.arch).program for path in (question.old, question.new))
    diff = diff_programs(old, new, question.kernel)
    changed = next((function.new for function in diff.functions if function.changes and function.new), None)
    step = f"{call('diagnose', path=question.new, kernel=changed.display_name)} says what is left." if changed else ""
    return answer(list(diff_text(diff)), step, warnings=diff.warnings, rest="Pass kernel to compare one function.")
