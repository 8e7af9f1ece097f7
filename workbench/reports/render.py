"""A report on some functions of a program, in any format, as pieces of text that can be written as they come."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import by_interest
from ikp_wb.workbench.queries.findings import found_in
from ikp_wb.workbench.queries.overview import narrowed, opens_on_overview, overview, worth_analysing
from ikp_wb.workbench.reports.text import function_list
from ikp_wb.workbench.reports.text import report as text
from ikp_wb.workbench.reports.topics.topic import Detail
from ikp_wb.workbench.reports.wrapping import within_width

_BUSIEST = 12


class Report(NamedTuple):
    pieces: Iterable[str]
    warnings: Callable[[], Sequence[str]]  # They are all known once the last piece has been taken.


def render(
    program: Program,
    entries: Sequence[Entry],
    form: str,
    *,
    full: bool = False,
    table: str = "instructions",
    keys: Iterable[str] | None = None,
) -> Report:
    match form:
        case "text":
            return _text(program, entries, full)
        case "json":
            return _json(program, entries, full, keys)
        case "csv":
            return _csv(program, entries, table)
        case "dot":
            return _dot(program, entries, full)
        case "html":
            return _html(program, entries, full)
        case "perfetto":
            return _perfetto(program, entries)
    raise UsageError(f"there is no format '{form}'")


def _worth_reporting(program: Program, entries: Sequence[Entry], full: bool) -> Sequence[Entry]:
    """Of very many functions, a report for people holds the busiest, or none where nothing was measured."""
    if full or len(entries) <= function_list.MANY:
        return entries
    return list(dict.fromkeys([*program.busiest(entries)[:_BUSIEST], *worth_analysing(program, entries)]))


def _text(program: Program, entries: Sequence[Entry], full: bool) -> Report:
    shown = _worth_reporting(program, entries, full)
    if entries and not shown:
        return Report(_as_text(function_list.render_ranked(entries)), lambda: program.warnings)
    detail = Detail.FULL if full else Detail.NORMAL if len(entries) == 1 else Detail.BRIEF
    functions = program.map(shown, lambda each: text.function_text(each, detail))
    lines: Iterable[str]
    if opens_on_overview(program, entries):
        texts = list(functions)
        run = overview(program, (each for function in texts for each in function.findings), entries)
        lines = text.report_lines(texts, detail, run)
    elif len(shown) > function_list.MANY:
        lines = text.streamed_lines(functions)
    else:
        lines = text.report_lines(functions, detail)
    if len(shown) < len(entries):
        note = f"Only the busiest {len(shown)} of {len(entries):,} functions were analysed; ikp-wb list names them all."
        lines = chain(lines, [note])
    return Report(_as_text(lines), functions.warnings)


def _as_text(lines: Iterable[str]) -> Iterable[str]:
    return (f"{line}\n" for line in within_width(lines))


def _json(program: Program, entries: Sequence[Entry], full: bool, keys: Iterable[str] | None) -> Report:
    from ikp_wb.workbench.reports.json import report as json_report
    from ikp_wb.workbench.reports.json.function import choose_keys

    chosen = None if keys is None else choose_keys(keys)
    functions = program.map(entries, lambda each: json_report.encoded_function(each, full=full, keys=chosen))
    run = partial(overview, program, only=entries)
    return Report(json_report.document(functions, functions.warnings, run, chosen), functions.warnings)


def _csv(program: Program, entries: Sequence[Entry], table: str) -> Report:
    from ikp_wb.workbench.reports import csv_report
    from ikp_wb.workbench.reports.run_tables import RUN_TABLES, run_table

    if table in RUN_TABLES:
        return Report([csv_report.table_csv(run_table(program, table, entries))], lambda: program.warnings)
    csv_report.check_table_name(table)
    tables = program.map(entries, lambda each: csv_report.function_csv(each, table))
    return Report(csv_report.document(tables), tables.warnings)


def _dot(program: Program, entries: Sequence[Entry], full: bool) -> Report:
    from ikp_wb.workbench.reports import dot

    graphs = program.map(entries, lambda each: dot.function_dot(each, full=full))
    return Report(dot.document(graphs), graphs.warnings)


def _html(program: Program, entries: Sequence[Entry], full: bool) -> Report:
    from ikp_wb.workbench.queries.stretch import run_tracks
    from ikp_wb.workbench.reports.html import render_html

    shown, is_run = _worth_reporting(program, entries, full), opens_on_overview(program, entries)
    if not shown and not is_run:
        raise UsageError(
            f"{len(entries):,} functions are too many for one page", "Choose some with -k, or pass --full."
        )
    results = program.analyze_all(by_interest(program, shown))
    analyses, warnings = list(results), results.warnings()
    if len(shown) < len(entries):
        warnings.append(f"the page holds the busiest {len(shown)} of {len(entries):,} functions")
    found = (each for analysis in analyses for each in found_in(analysis, analysis.entry))
    run = overview(program, found, entries) if is_run else None
    tracks = run_tracks(program, narrowed(program, entries)) if is_run else ()
    return Report([render_html(analyses, warnings, run, tracks)], lambda: warnings)


def _perfetto(program: Program, entries: Sequence[Entry]) -> Report:
    from ikp_wb.workbench.queries.stretch import run_tracks
    from ikp_wb.workbench.reports.json.perfetto import write_perfetto

    trace = io.StringIO()
    analyses = program.analyze_all(entry for entry in entries if program.is_timed(entry))
    write_perfetto(analyses, trace, run_tracks(program, narrowed(program, entries)))
    return Report([trace.getvalue()], analyses.warnings)
