"""The page around the functions: its style, its script, and the policy that lets nothing else load or run."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import finding_facts, found_in, ranked
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.heat import Measure, heat_of, measures_of
from ikp_wb.workbench.queries.instruction import instruction_facts
from ikp_wb.workbench.reports.html.code import code_panes
from ikp_wb.workbench.reports.html.graph import graph
from ikp_wb.workbench.reports.html.links import Link, Links
from ikp_wb.workbench.reports.html.reconvergence import reconvergence
from ikp_wb.workbench.reports.html.regions import regions
from ikp_wb.workbench.reports.html.registers import registers
from ikp_wb.workbench.reports.html.tables import shown_table
from ikp_wb.workbench.reports.html.timeline import timed_launches
from ikp_wb.workbench.reports.layout.flow import Way
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.support.figures import format_count, format_share, plural
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

_OVERVIEW = (
    Column("function", Kind.TEXT),
    Column("arch", Kind.TEXT),
    Column("samples", Kind.SHARE),
    *map(Column, ("registers", "stack_bytes", "shared_bytes", "instructions", "spill_sites")),
)


def _spelled_out(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_spelled_out,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"figure": format_count, "share": format_share, "plural": plural, "hex": hex}
_TEMPLATES.globals |= {"version": __version__, "ways": Way, "finding_facts": finding_facts}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render_html(analyses: Sequence[FunctionAnalysis], warnings: Iterable[str] = ()) -> str:
    """Return one file that holds everything and asks the network for nothing. The most sampled function is first."""
    ordered = sorted(analyses, key=lambda analysis: -(analysis.measured.total(SAMPLES) or 0))
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("report.css", "report.js")
    )
    return _TEMPLATES.get_template("page.html").render(
        title=ordered[0].entry.display_name if len(ordered) == 1 else plural(len(ordered), "function"),
        overview=_overview(ordered) if len(ordered) != 1 else None,
        functions=map(_function, ordered),
        warnings=dict.fromkeys(warnings),
        style=Markup(style),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _overview(analyses: Sequence[FunctionAnalysis]) -> dict[str, object]:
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
    table = shown_table(Table(_OVERVIEW, rows), first=lambda row, name: Link(name, href=f"#f{row}"), most=len(rows))
    found = ranked(each for number, analysis in enumerate(analyses) for each in found_in(analysis, number))
    return {"analyses": analyses, "samples": whole, "found": found, "table": table}


def _function(analysis: FunctionAnalysis) -> dict[str, object]:
    links, heats = Links(analysis), _heats(analysis)
    return {
        "analysis": analysis,
        "links": links,
        "chips": [*resources(analysis), *(provenance(analysis.measured) or ["not measured"])],
        "caveats": caveats(analysis.measured),
        "panes": code_panes(analysis, links),
        "graph": graph(analysis, links),
        "regions": regions(analysis, links),
        "registers": registers(analysis, links),
        "reconvergence": reconvergence(analysis, links),
        "launches": timed_launches(analysis),
        "data": {"heats": heats, **_facts(analysis, links)},
    }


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


def _facts(analysis: FunctionAnalysis, links: Links) -> dict[str, object]:
    """Facts repeat from one instruction to the next, so each is written once and then goes by its number."""
    numbers: dict[Fact, int] = {}
    groups, instructions = (
        [[numbers.setdefault(fact, len(numbers)) for fact in facts] for facts in lists]
        for lists in (links.facts, (instruction_facts(analysis, offset) for offset in analysis.code.index_of))
    )
    facts = [(fact.label or "", printable(fact.body)) for fact in numbers]
    return {"facts": facts, "groups": groups, "instructions": instructions}
