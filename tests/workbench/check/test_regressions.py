"""Which problems are old, when lines move, are edited, or are mended while others appear."""

import pytest

from ikp_wb.workbench.check.baseline import KnownFinding, LoopSpills, Record
from ikp_wb.workbench.check.regressions import find_regressions
from ikp_wb.workbench.check.survey import Spot, Survey
from ikp_wb.workbench.model.finding import Finding, Severity

SPOT = Spot(0, None, None)


def record(loops=(), findings=(), registers=32):
    known = tuple(KnownFinding("fp64-in-loop", Severity(severity), code) for severity, code in findings)
    return Record("k", "sm_90", None, registers, tuple(LoopSpills(*loop) for loop in loops), known)


def failing(known, now, surviving=(), fail_on=Severity.NOTE, slack=0):
    findings = tuple((Finding(each.rule, each.severity, 0, None, "", "", "", ""), SPOT) for each in now.findings)
    survey = Survey(now, SPOT, (SPOT,) * len(now.loop_spills), findings, None, {}, frozenset(surviving))
    return [(problem.rule, problem.code) for problem in find_regressions(survey, known, fail_on, slack)]


@pytest.mark.parametrize(
    ("known", "now", "surviving", "new"),
    [
        ([(1, 4, 4, "a")], [(1, 4, 4, "a"), (1, 2, 0, "b")], "a", ["b"]),
        ([(1, 4, 4, "a")], [(1, 5, 4, "a")], "a", ["a"]),
        ([(1, 4, 4, "a")], [(1, 3, 4, "a")], "a", []),
        ([(1, 4, 4, "a")], [(2, 4, 4, "a")], "a", ["a"]),
        ([(1, 4, 4, "a")], [(1, 4, 4, "edited")], "", []),
        ([(1, 4, 4, "a")], [(1, 2, 0, "b")], "a", ["b"]),  # Mending one loop excuses no other.
        ([(1, 9, 9, "a"), (1, 1, 1, "b")], [(1, 1, 1, "a"), (1, 9, 9, "b")], "ab", ["b"]),
        ([(1, 9, 9, "a"), (1, 1, 1, "b")], [(1, 1, 0, None), (1, 8, 9, None)], "", []),  # The source is not there.
        ([(1, 9, 9, None)], [(1, 9, 9, "a"), (1, 1, 0, "b")], "", ["b"]),
        ([(1, 8, 8, "a"), (1, 2, 2, "a")], [(1, 1, 2, "a"), (1, 7, 8, "a")], "a", []),  # Unrolled, with its remainder.
    ],
)
def test_spills_are_compared_loop_by_loop(known, now, surviving, new):
    assert failing(record(known), record(now), surviving) == [("spill-in-loop", code) for code in new]


@pytest.mark.parametrize(
    ("known", "now", "surviving", "new"),
    [
        ([("high", "a")], [("high", "b"), ("high", "a")], "a", ["b"]),
        ([("high", "a")], [("note", "a")], "a", []),
        ([("note", "a")], [("high", "a")], "a", ["a"]),
        ([("high", "a")], [("high", "edited")], "", []),
        ([("high", "a")], [("high", "b")], "a", ["b"]),
    ],
)
def test_findings_are_known_by_their_line_s_text(known, now, surviving, new):
    assert failing(record(findings=known), record(findings=now), surviving) == [("fp64-in-loop", code) for code in new]


def test_thresholds():
    noted = record(findings=[("note", "a")], registers=34)
    assert len(failing(record(), noted)) == 2
    assert failing(record(), noted, fail_on=Severity.MEDIUM, slack=2) == []


def test_a_new_function_s_problems_are_all_new():
    assert failing(None, record([(1, 1, 0, "a")], registers=255)) == [("spill-in-loop", "a")]
