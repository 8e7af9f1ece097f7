"""How targets, functions and findings look in Jupyter. It is plain HTML, so it takes the notebook's theme."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from html import escape
from typing import Any

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import finding as model
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import by_interest
from ikp_wb.workbench.queries.findings import finding_facts
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.hot import hot_lines, share_basis, share_of
from ikp_wb.workbench.queries.limits import limit_sentence
from ikp_wb.workbench.queries.overview import Overview, analysed_overview
from ikp_wb.workbench.queries.overview_cells import cells, legend
from ikp_wb.workbench.queries.places import main_places
from ikp_wb.workbench.support.figures import NOT_MEASURED, format_count, format_share, plural
from ikp_wb.workbench.support.text import printable

_FUNCTIONS = 12
_ROWS = 5
# Jupyter would otherwise read what lies between two `$` as mathematics.
_WRAPPER = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


class Finding(model.Finding):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, model.Finding) and _values(self) == _values(other)

    __hash__ = model.Finding.__hash__

    def _repr_html_(self) -> str:
        return _WRAPPER.format(_finding(self))


class Findings(tuple[Finding, ...]):
    __slots__ = ()

    @classmethod
    def of(cls, findings: Iterable[model.Finding]) -> "Findings":
        return cls(Finding(**_values(finding)) for finding in findings)

    def _repr_html_(self) -> str:
        return _WRAPPER.format(_findings(self))


class Text(str):
    """A report, which a notebook shows as it is printed, and not as one quoted line."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return _WRAPPER.format(f"<pre>{escape(self)}</pre>")


def target_html(program: Program) -> str:
    """Show where a run's time went. Code with no times is only listed, which takes no disassembly."""
    heading = _paragraph(f"{program.path.name}: {plural(len(program.entries), 'function')}", "b")
    run = analysed_overview(program)
    warnings = "".join(_paragraph(f"warning: {warning}", "i") for warning in program.warnings[:_ROWS])
    return _WRAPPER.format(heading + (_run(run) if run else _functions(program)) + warnings)


def function_html(analysis: FunctionAnalysis) -> str:
    said = [", ".join(resources(analysis)), *provenance(analysis.measured), *caveats(analysis.measured)]
    lines = [
        (
            format_share(line.figures.blamed_share if analysis.blame else line.figures.issue_share),
            f"{line.file.rpartition('/')[2]}:{line.line}",
            (analysis.sources.text(line.file, line.line) or "").strip(),
        )
        for line in hot_lines(analysis)[:_ROWS]
    ]
    places = [(format_share(share_of(analysis, p.offsets)), p.id, p.title) for p in main_places(analysis, _ROWS)]
    parts = [
        _paragraph(analysis.entry.display_name, "b"),
        _paragraph("; ".join(said)),
        _findings(analysis.findings),
        _paragraph(limit_sentence(analysis) or ""),
        _table(("blamed" if analysis.blame else "issues", "line", "source"), lines),
        _table((share_basis(analysis), "show(at)", "loop or region"), places),
    ]
    return _WRAPPER.format("".join(parts))


def _run(run: Overview) -> str:
    shown = run.top_kernels
    rows = [cells(run, kernel) for kernel in shown]
    table = _table(
        ("share", "time", "launches", "median", "kernel", "library"),
        [(row.share, row.time, row.launches, row.typical, row.name, row.library or "") for row in rows],
    )
    notes = [legend(run, shown), _more(len(run.kernels) - len(shown), "kernel")]
    found = "".join(_finding(each.finding, each.function) for each in run.top_findings())
    return "".join(_paragraph(str(fact)) for fact in run.facts) + table + "".join(map(_paragraph, notes)) + found


def _functions(program: Program) -> str:
    shown = by_interest(program, program.entries)[:_FUNCTIONS]
    rows = [
        (
            e.display_name,
            e.arch,
            *map(format_count, (e.info.registers, e.shared_bytes, e.spill_sites, e.instruction_count)),
        )
        for e in shown
    ]
    table = _table(("function", "arch", "registers", "shared B", "spill sites", "instructions"), rows)
    return table + _paragraph(_more(len(program.entries) - len(shown), "function"))


def _findings(findings: Sequence[model.Finding]) -> str:
    return "".join(map(_finding, findings)) or _paragraph("No findings.")


def _finding(finding: model.Finding, function: str | None = None) -> str:
    where = f" in <code>{_text(function)}</code>" if function else ""
    heading = f"<b>{finding.severity}</b> <code>{_text(finding.id)}</code>{where}: {_text(finding.message)}"
    facts = "".join(f"<li><b>{fact.label}:</b> {_text(fact.body)}</li>" for fact in finding_facts(finding))
    return f"<p>{heading}</p><ul>{facts}</ul>"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    def row(tag: str, texts: Sequence[str | None]) -> str:
        shown = (_text(NOT_MEASURED if text is None else text) for text in texts)
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in shown) + "</tr>"

    body = "".join(row("td", each) for each in rows)
    return f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>" if rows else ""


def _more(count: int, noun: str) -> str:
    return f"... and {plural(count, f'more {noun}')}" if count else ""


def _paragraph(text: str, tag: str = "span") -> str:
    return f"<p><{tag}>{_text(text)}</{tag}></p>" if text else ""


def _text(text: str) -> str:
    return escape(printable(text))


def _values(finding: model.Finding) -> dict[str, Any]:
    return {field.name: getattr(finding, field.name) for field in fields(finding)}
