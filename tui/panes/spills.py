"""The register pressure, each spilled value by cost, and the local-memory traffic that is no spill."""

from collections.abc import Callable, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation
from ikp_wb.tui.explain.spill import explain_pressure, explain_traffic, explain_value
from ikp_wb.tui.look.ink import Ink, Line, clip
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.analysis.code.spills import Cost, Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.spill_wording import describe_missing_origin
from ikp_wb.workbench.queries.instruction import line_or_offset
from ikp_wb.workbench.queries.spills import slot_name
from ikp_wb.workbench.support.figures import format_count, format_share

Item = SpilledValue | TrafficKind | None  # None is the row for the pressure.


class SpillsPane(TablePane[Item]):
    KEYS_HINT = "Enter to the SASS  v walk its history  i detail"

    def __init__(self, session: Session) -> None:
        self._others: dict[TrafficKind, Sequence[Site]] = {
            kind: sites for kind in TrafficKind if (sites := session.analysis.spills.of_kind(kind))
        }
        self._others.pop(TrafficKind.SPILL, None)
        self._costs = {kind: session.analysis.cost_of(sites) for kind, sites in self._others.items()}
        super().__init__(session)

    def reload(self) -> None:
        self._pressure = explain_pressure(self.session.analysis)
        super().reload()

    def make_rows(self) -> Sequence[Item]:
        return [None, *self.session.analysis.spills.values, *self._others]

    def _sites(self, item: SpilledValue | TrafficKind) -> Sequence[Site]:
        return item.sites if isinstance(item, SpilledValue) else self._others[item]

    def _cost(self, item: SpilledValue | TrafficKind) -> Cost:
        return item.cost if isinstance(item, SpilledValue) else self._costs[item]

    def make_columns(self) -> Sequence[Column[Item]]:
        analysis = self.session.analysis

        def sites(op: str) -> Callable[[Item], str]:
            return lambda item: format_count(sum(site.op == op for site in self._sites(item))) if item else ""

        def depth(item: Item) -> Line:
            deepest = max(analysis.nesting(site.offset) for site in self._sites(item)) if item else None
            return [("" if deepest is None else str(deepest), Ink.WARN if deepest else Ink.DIM)]

        def issues(item: Item) -> str:
            mark = "" if analysis.is_counted else "~"
            return "" if item is None else mark + format_count(self._cost(item).weight)

        def share(item: Item) -> str:
            return format_share(self._cost(item).share) if item else ""

        name = Column("value", 40, self._describe, stretches=True)
        if len(self.items) == 1:
            return [name]
        return [
            name,
            Column("stores", 6, sites("store"), right=True, spare=1),
            Column("loads", 5, sites("load"), right=True, spare=1),
            Column("loops", 5, depth, right=True),
            Column("issues", 7, issues, right=True),
            *([Column("share", 5, share, right=True)] if analysis.measured.values else []),
        ]

    def _describe(self, item: Item) -> Line:
        analysis = self.session.analysis
        if isinstance(item, TrafficKind):
            return [("no spill: ", Ink.DIM), (str(item), Ink.TEXT)]
        if item is None:
            pressure = analysis.pressure
            peak = pressure.peak_offset
            spilled = "" if analysis.spills.sites else ", no spills"
            wanted = f" ~{pressure.demand_at(peak)} wanted, cap {pressure.cap_at(peak).registers}{spilled}"
            return [("registers:", Ink.STRONG), (wanted, Ink.TEXT)]
        made = f"made {describe_missing_origin(analysis, item)}"
        if item.origins:
            made = f"{analysis.code.at(item.origins[-1]).opcode} at {line_or_offset(analysis, item.origins[-1])}"
        return [(f"{slot_name(item):<10} ", Ink.DIM), (clip(made, 200), Ink.TEXT)]

    def selection_of(self, item: Item) -> Selection | None:
        if item is None:
            return Selection("peak pressure", frozenset({self.session.analysis.pressure.peak_offset}))
        if isinstance(item, SpilledValue):
            return self.session.history_of(item)
        return Selection(str(item), frozenset(site.offset for site in self._sites(item)))

    def goal_of(self, item: Item, selection: Selection) -> Offset:
        return self.session.heat.hottest([site.offset for site in self._sites(item)] if item else selection.offsets)

    def item_at_cursor(self) -> Item:
        spills, offset = self.session.analysis.spills, self.session.offset
        site = spills.traffic_at(offset)
        return site.kind if site and site.kind in self._others else next(iter(spills.values_at(offset)), None)

    def explain_row(self, item: Item) -> Explanation:
        analysis = self.session.analysis
        if item is None:
            return self._pressure
        if isinstance(item, SpilledValue):
            return explain_value(analysis, item)
        return explain_traffic(analysis, item, self._sites(item))
