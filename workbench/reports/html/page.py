"""The page around the functions: its style, its script, and the policy that lets nothing else load or run."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import saving_figure
from ikp_wb.workbench.queries.group import describe_features
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.launches import launch_facts
from ikp_wb.workbench.queries.limits import limit_sentence
from ikp_wb.workbench.queries.overview import Overview
from ikp_wb.workbench.queries.stretch import ProcessTracks
from ikp_wb.workbench.queries.triton import fusion_facts
from ikp_wb.workbench.reports.html.code import code_panes, in_each_frame, lines_counted
from ikp_wb.workbench.reports.html.findings import cards
from ikp_wb.workbench.reports.html.graph import graph
from ikp_wb.workbench.reports.html.heats import heats
from ikp_wb.workbench.reports.html.launches import launch_timeline
from ikp_wb.workbench.reports.html.limits import limits
from ikp_wb.workbench.reports.html.memory import memory
from ikp_wb.workbench.reports.html.overview import front
from ikp_wb.workbench.reports.html.places import Places, address
from ikp_wb.workbench.reports.html.reconvergence import reconvergence
from ikp_wb.workbench.reports.html.regions import mainloop_link, regions
from ikp_wb.workbench.reports.html.registers import registers
from ikp_wb.workbench.reports.html.timeline import timed_launches
from ikp_wb.workbench.reports.layout.flow import Way
from ikp_wb.workbench.support.figures import format_count, format_duration, format_share, format_size, plural
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.version import __version__

_SCRIPTS = ("common.js", "code.js", "area.js", "detail.js", "function.js", "tables.js", "launches.js", "page.js")
_LONGEST_NAME = 60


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
_TEMPLATES.filters |= {
    "figure": format_count,
    "share": format_share,
    "size": format_size,
    "plural": plural,
    "hex": hex,
    "duration": format_duration,
}
_TEMPLATES.globals |= {"version": __version__, "ways": Way, "address": address, "saving_figure": saving_figure}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render_html(
    analyses: Sequence[FunctionAnalysis],
    warnings: Iterable[str] = (),
    run: Overview | None = None,
    tracks: Sequence[ProcessTracks] = (),
) -> str:
    """Return one file that holds everything and asks the network for nothing."""
    names = _view_names(analyses)
    views = {analysis.entry: name for analysis, name in zip(analyses, names, strict=True)}
    assets = files(__package__) / "assets"
    style = (assets / "report.css").read_text("utf-8")
    script = "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)
    return _TEMPLATES.get_template("page.html").render(
        title=_title(analyses, run),
        overview=front(analyses, views, run) if run or len(analyses) != 1 else None,
        timeline=launch_timeline(run, tracks, views) if run and tracks else None,
        functions=map(_function, analyses, names),
        warnings=dict.fromkeys(warnings),
        style=Markup(style),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _title(analyses: Sequence[FunctionAnalysis], run: Overview | None) -> str:
    if run:
        return plural(len(run.kernels), "kernel")
    return analyses[0].entry.display_name if len(analyses) == 1 else plural(len(analyses), "function")


def _function(analysis: FunctionAnalysis, view: str) -> dict[str, object]:
    places, frames = Places(analysis, view), in_each_frame(analysis)
    return {
        "id": view,
        "analysis": analysis,
        "chips": [*resources(analysis), *(provenance(analysis.measured) or ["not measured"])],
        "caveats": caveats(analysis.measured),
        "facts": [
            *launch_facts(analysis),
            *fusion_facts(analysis),
            *(Fact("uses", feature) for feature in describe_features(analysis)),
        ],
        "mainloop": mainloop_link(analysis, places),
        "limit": limit_sentence(analysis),
        "limits": limits(analysis),
        "cards": cards(analysis, places),
        "panes": code_panes(analysis, places),
        "graph": graph(analysis, frames, places),
        "regions": regions(analysis, frames, places),
        "registers": registers(analysis, places),
        "memory": memory(analysis, places),
        "reconvergence": reconvergence(analysis, places),
        "launches": timed_launches(analysis),
        "data": {
            "heats": list(heats(analysis)),
            "frames": [{"name": name, "lines": lines_counted(framed, places)} for name, framed in frames.items()],
            **places.data(),
        },
    }


def _view_names(analyses: Iterable[FunctionAnalysis]) -> list[str]:
    """Return what stands for each function in an address: its short name, as far as an address can hold it."""
    seen = Counter(["overview"])
    names = []
    for analysis in analyses:
        name = "-".join(re.findall(r"[A-Za-z0-9_]+", analysis.entry.display_name))[:_LONGEST_NAME] or "function"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}.{seen[name]}")
    return names
