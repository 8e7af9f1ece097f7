"""A function's findings, regions, spills and reconvergence."""

from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.spills import occupancy_steps, register_facts
from ikp_wb.workbench.reports.html.facts import group_facts, spill_facts
from ikp_wb.workbench.reports.html.links import Links
from ikp_wb.workbench.reports.html.markup import Html, element, join, notes
from ikp_wb.workbench.reports.html.tables import legend, pick, stacked_bars, table_html
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.topics import TABLES
from ikp_wb.workbench.support.figures import plural

_CHARTED = 12
_HOT_LINES = 10
_SPILLED_VALUES = 15
_PLOT_WIDTH, _PLOT_HEIGHT, _PLOT_POINTS = 1000, 150, 500
_FIGURES = {
    "instruction_count": "instructions",
    "issue_share": "issues",
    "sample_share": "waited here",
    "blamed_share": "waited for it",
    "top_stall": None,
    "lanes": None,
    "coalescing": "sectors/ideal",
    "bank_conflicts": "bank ways",
}
_WORK = {"global_bytes": None, "shared_bytes": None, "local_bytes": None, "flops": "FLOPs", "flops_per_byte": "FLOP/B"}


def findings(analysis: FunctionAnalysis, links: Links) -> Html:
    return join(_finding(each, links) for each in analysis.findings) or notes(["No findings."])


def _finding(finding: Finding, links: Links) -> Html:
    place = links.to([finding.offset], f"{finding.source or ''} {finding.offset:#x}".strip())
    parts = ("Evidence", finding.evidence), ("Cost", finding.cost), ("Try", finding.advice)
    return element(
        f"article.finding.{finding.severity}",
        element("header", severity_badge(finding), element("code", finding.rule), place),
        element("h4", finding.message),
        element("dl", (join(element("dt", label), element("dd", text)) for label, text in parts)),
    )


def severity_badge(finding: Finding) -> Html:
    return element(f"span.badge.{finding.severity}", finding.severity)


def regions(analysis: FunctionAnalysis, links: Links) -> Html:
    found = list(analysis.regions)
    table = pick(TABLES["regions"](analysis), {"name": "region", "origin": "kind", **_FIGURES, **_WORK})
    doubtful = [f"{region.name} ({len(region.possible):,})" for region in found if region.possible]

    def label(region: Region) -> Html:
        facts = group_facts(analysis, region.name, region.offsets) if region.offsets else None
        return element(
            "span", links.to(region.offsets, region.name, facts=facts), style=f"padding-left:{region.depth}em"
        )

    charted = _heaviest(analysis, [*analysis.regions.user, *analysis.regions.roles, *analysis.regions.loops])
    bars = [
        ("whole function", analysis.measure()),
        *((label(region), analysis.measure(region.offsets)) for region in charted),
    ]
    mix_title = f"Instruction mix by pipe, in {'counted issues' if analysis.is_counted else 'instructions'}"
    return join(
        element(
            "div.charts",
            stacked_bars("Samples by stall reason", [(name, each.stalls or {}) for name, each in bars], stall_meaning),
            stacked_bars(mix_title, [(name, each.mix) for name, each in bars], lambda _pipe: ""),
        ),
        table_html(table, first=lambda row, _text: label(found[row])),
        notes([f"Instructions that may be another region's are not counted: {', '.join(doubtful)}."] * bool(doubtful)),
        _hot_lines(analysis, links),
    )


def _heaviest(analysis: FunctionAnalysis, found: Sequence[Region]) -> list[Region]:
    def weight(region: Region) -> tuple[int, int]:
        return analysis.totals(region.offsets).blamed_samples or 0, sum(map(analysis.weight, region.offsets))

    kept = set(sorted(found, key=weight, reverse=True)[:_CHARTED])
    return [region for region in found if region in kept]


def _hot_lines(analysis: FunctionAnalysis, links: Links) -> Html:
    if not analysis.measured.values or not analysis.by_line:
        return join()
    table = pick(TABLES["lines"](analysis), {"file": "line", "source": None, **_FIGURES})
    places = list(analysis.by_line.values())

    def cost(row: int) -> tuple[int, int]:
        return analysis.totals(places[row]).blamed_samples or 0, sum(map(analysis.weight, places[row]))

    order = sorted(range(len(places)), key=cost, reverse=True)[:_HOT_LINES]

    def label(row: int, text: str) -> Html:
        return links.to(places[order[row]], text, facts=group_facts(analysis, text, places[order[row]]))

    hottest = Table(table.columns, [table.rows[row] for row in order])
    return join(element("h4", "Hottest lines"), table_html(hottest, first=label))


def spills(analysis: FunctionAnalysis, links: Links) -> Html:
    found = analysis.spills
    said = [*register_facts(analysis, 3), *(Fact(None, line) for line in occupancy_steps(analysis.occupancy))]

    def history(row: int, text: str) -> Html:
        return links.to(found.values[row].steps, f"#{text}", facts=spill_facts(analysis, row))

    values = table_html(TABLES["spilled_values"](analysis), first=history, most=_SPILLED_VALUES)
    return join(
        element("dl.plain", (join(element("dt", fact.label or ""), element("dd", fact.body)) for fact in said)),
        _pressure_plot(analysis, links),
        values and join(element("h4", "Spilled values, the costliest first"), values),
    )


def _pressure_plot(analysis: FunctionAnalysis, links: Links) -> Html:
    pressure, offsets = analysis.pressure, list(analysis.code.index_of)
    step = -(-len(offsets) // _PLOT_POINTS)
    runs = [offsets[first : first + step] for first in range(0, len(offsets), step)]
    live = [max(map(pressure.at, run)) for run in runs]
    wanted = [max(pressure.at(offset) + pressure.spilled_at(offset) for offset in run) for run in runs]
    top, width = max(*wanted, 1), _PLOT_WIDTH / len(runs)

    def area(colour: int, heights: list[int]) -> Html:
        steps = "".join(f"V{_PLOT_HEIGHT * (1 - height / top):.1f}h{width:.3f}" for height in heights)
        return element(f"path.s{colour}", d=f"M0 {_PLOT_HEIGHT}{steps}V{_PLOT_HEIGHT}z")

    def column(place: int, run: list[Offset]) -> Html:
        title = f"{run[0]:#x}: {live[place]} in registers, {wanted[place] - live[place]} more on the stack"
        return element(
            "rect.column",
            element("title", title),
            x=place * width,
            width=width,
            height=_PLOT_HEIGHT,
            data_code=links.runs(run),
        )

    shapes = area(1, wanted), area(0, live), (column(*each) for each in enumerate(runs))
    picture = element(
        "svg", shapes, viewBox=f"0 0 {_PLOT_WIDTH} {_PLOT_HEIGHT}", preserveAspectRatio="none", role="img"
    )
    keys = [(0, "in registers", ""), *[(1, "spilled", "")] * (wanted != live)]
    return element(
        "figure.plot",
        element("figcaption", "Live values along the code"),
        element("div.axes", element("div.up", element("span", str(top)), element("span", "0")), picture),
        element("div.across", element("span", "0x0"), legend(keys), element("span", hex(offsets[-1]))),
    )


def reconvergence(analysis: FunctionAnalysis, links: Links) -> Html:
    branches = analysis.reconvergence.branches
    if not branches:
        return join()
    table = TABLES["branches"](analysis)
    splitting = Table(
        table.columns, [row for row, branch in zip(table.rows, branches, strict=True) if branch.verdict != "uniform"]
    )
    uniform = len(branches) - len(splitting.rows)
    said = f"{plural(len(branches), 'branch', 'branches')}, of which {uniform:,} are proven never to split a warp."
    spans = table_html(_with_places(TABLES["convergence"](analysis)), links)
    return join(
        notes([said]),
        table_html(_with_places(splitting), links),
        spans and join(element("h4", "Convergence regions"), spans),
    )


def _with_places(table: Table) -> Table:
    return pick(
        table,
        {column.key: "line" if column.key == "file" else None for column in table.columns if column.key != "line"},
    )
