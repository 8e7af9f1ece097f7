"""The outcome of `check`, as text and as JSON."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ikp_wb.workbench.check.gate import Outcome, Violation
from ikp_wb.workbench.reports.json.report import SCHEMA, Json
from ikp_wb.workbench.reports.wrapping import within_width, wrapped
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.support.text import printable

_NAMED = 3


def check_text(outcome: Outcome) -> Iterator[str]:
    for entry, violations in groupby(outcome.failures, lambda violation: violation.function.entry):
        remark = ", not in the baseline" if entry in outcome.added else ""
        yield printable(f"== {entry.display_name}  {entry.arch}{remark}")
        advised = set()
        for violation in violations:
            problem = violation.problem
            source = problem.spot.source
            is_said = re.search(rf"(?<!\S){re.escape(str(source))}(?!\d)", problem.message)
            place = f" at {source}" if source and not is_said else ""
            yield from wrapped(f"{problem.rule}{place}: {problem.message}", "  ", " " * 6)
            if problem.advice and problem.advice not in advised:
                advised.add(problem.advice)
                yield from wrapped(f"try: {problem.advice}", "    ", " " * 6)
        yield ""
    for names, what in (
        ([(entry.display_name, entry.arch) for entry in outcome.added], "Not in the baseline"),
        ([(entry.display_name, entry.arch) for entry in outcome.improved], "Better than the baseline"),
        ([(record.name, record.arch) for record in outcome.absent], "Only in the baseline"),
    ):
        if names:
            yield from within_width([f"{what}: {_some(list(dict.fromkeys(names)))}."])
    yield _verdict(outcome)


def _verdict(outcome: Outcome) -> str:
    failures, checked = outcome.failures, plural(outcome.functions, "function")
    waived = len(outcome.violations) - len(failures)
    note = f", {waived:,} waived" if waived else ""
    if not failures:
        return f"Passed: no regression in {checked}{note}."
    failing = len({violation.function.entry for violation in failures})
    return f"Failed: {plural(len(failures), 'regression')} in {failing:,} of {checked}{note}."


def _some(names: Sequence[tuple[str, str]]) -> str:
    shown = ", ".join(f"{name if len(name) <= 80 else name[:77] + '...'} ({arch})" for name, arch in names[:_NAMED])
    return shown + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def check_json(outcome: Outcome, warnings: Sequence[str]) -> Json:
    return {
        "schema": SCHEMA,
        "passed": not outcome.failures,
        "functions": outcome.functions,
        "violations": list(map(_violation_json, outcome.violations)),
        "added": [{"name": entry.name, "arch": entry.arch} for entry in outcome.added],
        "improved": [{"name": entry.name, "arch": entry.arch} for entry in outcome.improved],
        "absent": [{"name": record.name, "arch": record.arch} for record in outcome.absent],
        "warnings": list(warnings),
    }


def _violation_json(violation: Violation) -> Json:
    entry, problem, source = violation.function.entry, violation.problem, violation.problem.spot.source
    return {
        "rule": problem.rule,
        "name": entry.name,
        "display_name": entry.display_name,
        "arch": entry.arch,
        "offset": problem.spot.offset,
        "file": source and source.file,
        "line": source and source.line,
        "message": problem.message,
        "advice": problem.advice,
        "waived": violation.waiver is not None,
        "reason": violation.waiver and violation.waiver.reason,
    }
