"""The page around the functions: its style, its script, and the policy that lets nothing else load or run."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Severity
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.heat import Measure, heat_of, measures_of
from ikp_wb.workbench.reports.html import sections
from ikp_wb.workbench.reports.html.code import code_panes
from ikp_wb.workbench.reports.html.facts import instruction_facts
from ikp_wb.workbench.reports.html.graph import graph
from ikp_wb.workbench.reports.html.links import Links
from ikp_wb.workbench.reports.html.markup import Html, element, notes
from ikp_wb.workbench.reports.html.tables import table_html
from ikp_wb.workbench.reports.html.timeline import timeline
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.support.figures import format_count, plural
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

_OVERVIEW = (
    Column("function", Kind.TEXT),
    Column("arch", Kind.TEXT),
    Column("samples", Kind.SHARE),
    *map(Column, ("registers", "stack_bytes", "shared_bytes", "instructions", "spill_sites")),
)


def render_html(analyses: Sequence[FunctionAnalysis], warnings: Iterable[str] = ()) -> str:
    """Return one file that holds everything and asks the network for nothing. The most sampled function is first."""
    ordered = sorted(analyses, key=lambda analysis: -(analysis.measured.total(SAMPLES) or 0))
    title = ordered[0].entry.display_name if len(ordered) == 1 else plural(len(ordered), "function")
    views = [_function(analysis, number, alone=len(ordered) == 1) for number, analysis in enumerate(ordered)]
    said = [element("li", warning) for warning in dict.fromkeys(warnings)]
    style, script = (
        files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("report.css", "report.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    )
    body = (
        element("main", _overview(ordered) if len(ordered) != 1 else None, views),
        element("footer", said and element("ul.warnings", said), element("p.note", f"ikp-wb {__version__}")),
        element("script", Html(script)),
    )
    page = (
        element("head", head, element("title", f"{title} - ikp-wb"), element("style", Html(style))),
        element("body", body),
    )
    return f"<!DOCTYPE html>\n{element('html', page, lang='en')}\n"


def _overview(analyses: Sequence[FunctionAnalysis]) -> Html:
    samples = [analysis.measured.total(SAMPLES) for analysis in analyses]
    whole = sum(filter(None, samples))
    rows = [
        (
            each.entry.display_name,
            each.entry.arch,
            count / whole if whole and count is not None else None,
            each.entry.info.registers,
            each.entry.info.stack_bytes,
            each.entry.info.shared_bytes,
            len(each.code.instructions),
            len(each.spills.sites),
        )
        for each, count in zip(analyses, samples, strict=True)
    ]
    found = [(number, finding) for number, analysis in enumerate(analyses) for finding in analysis.findings]
    found.sort(
        key=lambda pair: (list(Severity).index(pair[1].severity), -(pair[1].share or 0) * (samples[pair[0]] or 0))
    )
    listed = [
        element(
            "li",
            sections.severity_badge(finding),
            element("a", analyses[number].entry.display_name, href=f"#f{number}"),
            element("span.message", finding.message),
            element("code.note", finding.rule),
            element("span.note", str(finding.source or hex(finding.offset))),
        )
        for number, finding in found
    ]
    table = table_html(
        Table(_OVERVIEW, rows), first=lambda row, name: element("a", name, href=f"#f{row}"), most=len(rows)
    )
    chips = [
        plural(len(analyses), "function"),
        plural(len(found), "finding"),
        *[f"{format_count(whole)} samples"] * bool(whole),
    ]
    return element(
        "div.view",
        element("div.top", element("h1", "ikp-wb report"), _chips(chips)),
        element(
            "section", element("h2", "Findings"), element("ol.ranked", listed) if listed else notes(["No findings."])
        ),
        element("section", element("h2", "Functions"), table),
        id="overview",
    )


def _function(analysis: FunctionAnalysis, number: int, *, alone: bool) -> Html:
    links = Links(analysis)
    parts = {
        "Findings": sections.findings(analysis, links),
        "Code": code_panes(analysis, links),
        "Graph": graph(analysis, links),
        "Regions": sections.regions(analysis, links),
        "Registers and spills": sections.spills(analysis, links),
        "Reconvergence": sections.reconvergence(analysis, links),
        "Timeline": timeline(analysis),
    }
    anchors = {title: f"f{number}-{title.split()[-1].lower()}" for title, part in parts.items() if part}
    heats = _heats(analysis)
    choice = element("label", "Heat ", element("select", (element("option", name) for name in heats)))
    back = None if alone else element("a", "← All functions", href="#overview")
    name, measured = analysis.entry.display_name, analysis.measured
    return element(
        "div.view.function",
        element(
            "nav", back, element("strong", name), (element("a", t, href=f"#{a}") for t, a in anchors.items()), choice
        ),
        element(
            "div.top",
            element("h1", name, title=analysis.entry.name),
            _chips([*resources(analysis), *(provenance(measured) or ["not measured"])]),
            notes(caveats(measured)),
        ),
        (element("section", element("h2", title), parts[title], id=anchor) for title, anchor in anchors.items()),
        _data(analysis, links, heats),
        id=f"f{number}",
    )


def _chips(texts: Iterable[str]) -> Html:
    return element("p.chips", (element("span", text) for text in texts))


def _heats(analysis: FunctionAnalysis) -> dict[str, dict[str, object]]:
    """Return each figure that can be painted, for every instruction, and how the script is to sum and show it."""
    heats: dict[str, dict[str, object]] = {}
    for measure in measures_of(analysis):
        views = {measure.value: False}
        if measure is Measure.SAMPLES:
            views = {"samples: what warps waited for": True, "samples: where warps waited": False}
        for name, blamed in views.items():
            heat = heat_of(analysis, measure, blamed=blamed)
            heats[name] = {
                "values": list(map(heat.at, analysis.code.index_of)),
                "total": heat.total if measure in (Measure.SAMPLES, Measure.ESTIMATED) else None,
                "isPeak": measure is Measure.REGISTERS,
                "isEstimate": measure is Measure.ESTIMATED,
            }
    return heats


def _data(analysis: FunctionAnalysis, links: Links, heats: dict[str, dict[str, object]]) -> Html:
    """Facts repeat from one instruction to the next, so each is written once and then goes by its number."""
    numbers: dict[tuple[str, str], int] = {}
    groups, instructions = (
        [[numbers.setdefault(fact, len(numbers)) for fact in facts] for facts in lists]
        for lists in (links.facts, (instruction_facts(analysis, offset) for offset in analysis.code.index_of))
    )
    facts = [(label, printable(text)) for label, text in numbers]
    data = encode({"heats": heats, "facts": facts, "groups": groups, "instructions": instructions})
    # With no `<`, nothing in it can end the element.
    return element("script", Html(data.replace("<", "\\u003c")), type="application/json")
