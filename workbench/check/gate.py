"""Targets against a baseline and a configuration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.names.display import demangle_all
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.analysis.diff.selection import with_callees
from ikp_wb.workbench.analysis.findings.catalogue import LATEST_RULE_SET
from ikp_wb.workbench.check.baseline import Record
from ikp_wb.workbench.check.config import Config, Scope, Waiver
from ikp_wb.workbench.check.matching import match_records
from ikp_wb.workbench.check.regressions import Problem, fails_at, find_regressions, has_improved
from ikp_wb.workbench.check.rules import OVER_BUDGET
from ikp_wb.workbench.check.survey import Survey, as_seen_by, survey
from ikp_wb.workbench.errors import UsageError, WorkbenchError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.targets.entries import select

_NAMED = 3  # Findings in one warning.


@dataclass(frozen=True, slots=True)
class Surveyed:
    target: Path
    entry: Entry
    survey: Survey


@dataclass(frozen=True, slots=True)
class Violation:
    function: Surveyed
    problem: Problem
    waiver: Waiver | None


@dataclass(frozen=True, slots=True)
class Outcome:
    functions: int
    violations: tuple[Violation, ...]  # The waived ones too.
    added: tuple[Entry, ...]  # What the baseline does not have.
    improved: tuple[Entry, ...]
    absent: tuple[Record, ...]  # What only the baseline has.
    warnings: tuple[str, ...]

    @property
    def failures(self) -> list[Violation]:
        return [violation for violation in self.violations if violation.waiver is None]


def survey_programs(
    programs: Sequence[Program], pattern: str | None, known: Sequence[Record] = ()
) -> tuple[list[Surveyed], list[str]]:
    """Survey what `pattern` selects, and what that calls. One that fails is an error: left out, it would pass.

    The warnings of opening and analysing the programs come second.
    """
    every = [entry for program in programs for entry in program.entries]
    chosen = set(with_callees(every, select(every, pattern)))
    lines = frozenset(line for record in known for line in record.lines)
    found, warnings = [], []
    for program in programs:
        entries = [entry for entry in program.entries if entry in chosen]
        results = program.map(entries, partial(survey, known_lines=lines))
        surveys = list(results)
        warnings += results.warnings()
        for entry, failure in results.failures.items():
            raise WorkbenchError(f"cannot check {entry.display_name} ({entry.arch}): {failure.reason}", failure.hint)
        found += [Surveyed(program.path, *pair) for pair in zip(entries, surveys, strict=True)]
    return found, warnings


def split_records(
    programs: Sequence[Program], functions: Sequence[Surveyed], known: Sequence[Record]
) -> tuple[list[Record], list[Record]]:
    """Return the records that `functions` may answer to, and those of the targets' other functions."""
    surveyed = {function.entry for function in functions}
    others = [entry for program in programs for entry in program.entries if entry not in surveyed]
    demangle_all(entry.name for entry in others)
    elsewhere = {stable_name(entry.name) for entry in others} - {function.survey.record.name for function in functions}
    return [r for r in known if r.name not in elsewhere], [r for r in known if r.name in elsewhere]


def require_readable(unread: Sequence[str]) -> None:
    """Code that could not be read may hold anything, so no verdict is given without it."""
    if unread:
        more = f" (and {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        problem = f"part of the input is unreadable, so it cannot be checked: {unread[0]}{more}"
        raise WorkbenchError(problem, "Rebuild it, or name only the files to check.")


def judge(
    functions: Sequence[Surveyed], known: Sequence[Record] | None, config: Config, *, is_partial: bool = False
) -> Outcome:
    """With no baseline at all, only the budgets apply. Where only some functions are checked, none is missed."""
    records, absent = match_records([function.survey.record for function in functions], known or ())
    scopes = {rule.scope for rule in config.budgets} | {rule.scope for rule in config.waivers}
    members = {scope: _members(scope, functions) for scope in scopes}
    # A function that the baseline lacks answers to the rules that wrote the rest of it.
    oldest = min((record.rule_set for record in known or ()), default=LATEST_RULE_SET)
    violations, improved, unjudged = [], [], []
    for function, record in zip(functions, records, strict=True):
        seen, newer = as_seen_by(function.survey, record.rule_set if record else oldest)
        serious = [finding for finding in newer if fails_at(finding.severity, config.fail_on)]
        unjudged += [f"{finding.id} in {function.entry.display_name}" for finding in serious]
        if record and not serious and has_improved(seen.record, record):
            improved.append(function.entry)
        problems = [] if known is None else [*find_regressions(seen, record, config.fail_on, config.register_slack)]
        waivers = [waiver for waiver in config.waivers if function.entry in members[waiver.scope]]
        for problem in (*problems, *_over_budget(function, config, members)):
            waiver = next((waiver for waiver in waivers if waiver.covers(problem.rule)), None)
            violations.append(Violation(function, problem, waiver))
    pairs = list(zip(functions, records, strict=True))
    unused = sorted({scope.kernel for scope in scopes if scope.kernel and not members[scope] and not is_partial})
    warnings = [f"{config.path} names '{kernel}', which matches none of the functions checked" for kernel in unused]
    if unjudged:
        more = f", and {len(unjudged) - _NAMED} more" if len(unjudged) > _NAMED else ""
        warnings.append(
            f"rules that are newer than the baseline found {', '.join(unjudged[:_NAMED])}{more}. "
            "They fail no build until --update-baseline has accepted what is there now"
        )
    if absent and not any(records) and not is_partial:
        warnings.append("none of the functions is in the baseline, so no registers were compared")
    return Outcome(
        len(functions),
        tuple(violations),
        tuple(function.entry for function, record in pairs if record is None and known is not None),
        tuple(improved),
        () if is_partial else tuple(absent),
        tuple(warnings),
    )


def _members(scope: Scope, functions: Sequence[Surveyed]) -> frozenset[Entry]:
    entries = [f.entry for f in functions if scope.arch is None or scope.arch.includes(Arch.parse(f.entry.arch))]
    try:
        return frozenset(select(entries, scope.kernel))
    except UsageError:
        return frozenset()


def _over_budget(function: Surveyed, config: Config, members: Mapping[Scope, frozenset[Entry]]) -> Iterator[Problem]:
    """Where budgets overlap the later wins, so that one kernel can be given more than the rest."""
    limits: dict[str, int] = {}
    for budget in config.budgets:
        limits |= budget.limits if function.entry in members[budget.scope] else {}
    for name, limit in limits.items():
        if (figure := function.survey.figures[name]) is not None and figure > limit:
            message = f"{name.replace('-', ' ')}: {figure:,}, over the budget of {limit:,}"
            yield Problem(OVER_BUDGET, function.survey.start, message, name)
