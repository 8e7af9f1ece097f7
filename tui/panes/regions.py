"""The tree of regions, warp roles, loops and inlined functions, with their metrics."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Entry, Explanation, entry
from ikp_wb.tui.explain.code import explain_function, explain_group
from ikp_wb.tui.look import marks
from ikp_wb.tui.look.ink import Ink, Line, clip
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection, Session, View
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.analysis.code.regions.region import Origin, Region
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.queries.outline import outline, way_in
from ikp_wb.workbench.support.figures import format_count, plural

_ORIGINS = {
    Origin.MARKER: "From IKP_WB_BEGIN and IKP_WB_END",
    Origin.COMMENT: "From ikp:begin and ikp:end comments",
    Origin.OPTION: "From --region",
    Origin.IKP_CALL: "From IKP's call markers",
    Origin.IKP_TRACE: "From IKP's trace markers",
    Origin.ROLE: "A warp role",
    Origin.LOOP: "A loop",
    Origin.INLINED: "An inlined function",
}


class TreeRow(NamedTuple):
    region: Region | None  # None for the whole function.
    guide: str  # The lines that lead to it.
    label: str
    is_mainloop: bool = False


class RegionsPane(TablePane[TreeRow]):
    KEYS_HINT = "Enter to the graph  * mainloop  a all/few  Space fold it there"
    EVIDENCE = View.GRAPH
    SHOWS_HEAT = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "fold"), Binding("a", "show_all")]
    _shows_all = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.row = next((row for row, item in enumerate(self.items) if item.is_mainloop), 0)

    def make_rows(self) -> Sequence[TreeRow]:
        rows: list[TreeRow] = []
        later: set[int] = set()  # The depths at which a later row hangs from the same parent.
        for item in reversed(outline(self.session.analysis, everything=self._shows_all)):
            guide = "".join("│ " if depth in later else "  " for depth in range(item.depth))
            guide += "├ " if item.depth in later else "└ "
            rows.append(TreeRow(item.region, guide, marks.region_name(item.label), item.is_mainloop))
            later = {depth for depth in later if depth < item.depth} | {item.depth}
        return [TreeRow(None, "", self.session.analysis.entry.display_name), *reversed(rows)]

    def selection_of(self, item: TreeRow) -> Selection | None:
        if item.region is None:
            return None
        return Selection(marks.region_name(item.region.name), item.region.offsets or item.region.possible)

    def goal_of(self, item: TreeRow, selection: Selection) -> Offset:
        start = way_in(self.session.analysis, item.region) if item.region else None
        return super().goal_of(item, selection) if start is None else start

    def status(self) -> str:
        hidden = sum(1 for _ in self.session.analysis.regions) + 1 - len(self.items)
        return f"a shows {hidden:,} more" if hidden else super().status()

    def item_at_cursor(self) -> TreeRow | None:
        around = (item for item in self.items if item.region and self.session.offset in item.region.offsets)
        return min(around, key=lambda item: len(item.region.offsets if item.region else ()), default=None)

    def make_columns(self) -> Sequence[Column[TreeRow]]:
        session, heat, analysis = self.session, self.session.heat, self.session.analysis
        whole = session.heatmap.of(session.index.everything)

        def offsets(item: TreeRow) -> frozenset[Offset]:
            return item.region.offsets if item.region else session.index.everything

        def name(item: TreeRow) -> Line:
            automatic = item.region and item.region.origin in (Origin.LOOP, Origin.INLINED)
            label = clip(item.label, 200), Ink.TEXT if automatic else Ink.STRONG
            return [(item.guide, Ink.FRAME), ("main" if item.is_mainloop else "", Ink.ACCENT), label]

        def part(of: Callable[[Region], frozenset[Offset]]) -> Callable[[TreeRow], str]:
            return lambda item: heat.show(session.heatmap.of(some)) if item.region and (some := of(item.region)) else ""

        def figures(item: TreeRow) -> RegionMetrics:
            return session.index.metrics_of(offsets(item))

        def stall(item: TreeRow) -> str:
            return next(iter((figures(item).blamed_stalls if session.blamed else figures(item).stalls) or "-"))

        def spills(item: TreeRow) -> Line:
            count = sum(session.index.spills_in(offsets(item)))
            return [(format_count(count), Ink.BAD if count else Ink.FRAME)]

        columns: list[Column[TreeRow]] = [
            Column("region", 56 if analysis.code.spin_waits else 26, name, stretches=True, keeps_ends=True),
            Column("  heat", 15, lambda item: marks.heat_cells(heat, session.heatmap.of(offsets(item)), whole, 15)),
            Column("own", 6, part(lambda region: region.own), right=True, spare=2),
        ]
        if any(region.possible for region in analysis.regions.user):
            columns.append(Column("perhaps", 7, part(lambda region: region.possible), right=True))
        columns.append(Column("instr", 6, lambda item: format_count(len(offsets(item))), right=True, spare=3))
        if analysis.spills.sites:
            columns.append(Column("spills", 6, spills, right=True, spare=1))
        if analysis.is_counted:
            columns.append(Column("lanes", 5, lambda item: marks.lanes_cell(figures(item).lanes), True, spare=1))
        if analysis.blame:
            columns.append(Column("top stall", 16, stall, spare=4))
        return columns

    def explain_row(self, item: TreeRow) -> Explanation:
        session, region = self.session, item.region
        if region is None:
            return [entry(None, session.analysis.entry.display_name, Ink.STRONG), *explain_function(session)]
        kind = "The mainloop" if item.is_mainloop else "A spin-wait" if region.wait else _ORIGINS[region.origin]
        title: Entry = None, [(item.label, Ink.STRONG), (f"  {kind}", Ink.DIM)]
        lines = [title, *self._notes(region), *explain_group(session, region.offsets or region.possible)]
        if region.origin is Origin.INLINED and item.label != region.name:
            lines.append(entry("name", region.name, Ink.DIM))
        return lines

    def _notes(self, region: Region) -> Iterator[Entry]:
        if region.possible:
            counted = "The figures leave them out" if region.offsets else "The figures are theirs"
            yield entry("perhaps", f"{plural(len(region.possible), 'instruction')} may be in it. {counted}", Ink.WARN)
        for role in self.session.analysis.roles if region.origin is Origin.ROLE else ():
            if role.name == region.name:
                budget = f", under a setmaxnreg of {role.budget}" if role.budget else ""
                yield entry("regs", f"At most {role.peak_registers} live{budget}")

    def action_show_all(self) -> None:
        region = self.items[self.row or 0].region
        self._shows_all = not self._shows_all
        self.reload()
        self.row = next((row for row, item in enumerate(self.items) if item.region is region), 0)
        self.session.on_change()

    def action_fold(self) -> None:
        region = self.items[self.row or 0].region
        if region and self.session.folding.toggle_region(region):
            self.session.on_change()
            self.session.say(f"Switched the fold of {marks.region_name(region.name)} in the graph")
        else:
            self.session.say("It has no block of its own to fold")
