"""The findings, ranked; whatever was wrong with the input; and the findings in the other kernels."""

from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.catalog import Catalog, OpenFunction
from ikp_wb.tui.explain import Explanation, entries, entry
from ikp_wb.tui.explain.code import explain_function
from ikp_wb.tui.look.ink import Ink, Line, clip, clip_middle
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.queries.findings import Found, finding_facts
from ikp_wb.workbench.support.figures import format_share, plural

_INKS = {Severity.HIGH: Ink.BAD, Severity.MEDIUM: Ink.WARN, Severity.NOTE: Ink.DIM}
_NO_FINDINGS = "No findings. Enter goes to the graph, and 2 to the regions"

# A finding here, one in another function, a warning, or the row that says that there are no findings.
Item = Finding | Found[Entry] | str | None


class FindingsPane(TablePane[Item]):
    KEYS_HINT = "Enter evidence  1-9 views  Tab next pane  i detail"

    def __init__(self, session: Session, catalog: Catalog, first: Finding | None) -> None:
        self._catalog = catalog
        super().__init__(session)
        self.row = self.items.index(first) if first in self.items else 0

    def make_rows(self) -> Sequence[Item]:
        analysis = self.session.analysis
        own: Sequence[Item] = analysis.findings or [None]
        warnings = dict.fromkeys((*self._catalog.program.warnings, *analysis.warnings))
        return [*own, *warnings, *self._catalog.elsewhere(analysis.entry)]

    def wanted_rows(self) -> int:
        return len(self.items) + self._catalog.unsurveyed

    def status(self) -> str:
        others = self._catalog.unsurveyed
        return f"looking at {plural(others, 'other kernel')}…" if others else super().status()

    def make_columns(self) -> Sequence[Column[Item]]:
        def level(item: Item) -> Line:
            if finding := _finding_of(item):
                return [(str(finding.severity), _INKS[finding.severity])]
            return [("input", Ink.WARN) if item else ("clean", Ink.GOOD)]

        def share(item: Item) -> str:
            return format_share(finding.share) if (finding := _finding_of(item)) else ""

        def where(item: Item) -> str:
            return str(finding.source or hex(finding.offset)) if (finding := _finding_of(item)) else ""

        widest = min(max(len(where(item)) for item in self.items), 22)
        return [
            Column("", 6, level),
            *([Column("share", 5, share, right=True)] if self.session.analysis.measured.values and widest else []),
            *([Column("where", max(widest, 5), where, keeps_end=True)] if widest else []),
            Column("what", 30, self._message, stretches=True),
        ]

    def _message(self, item: Item) -> Line | str:
        if isinstance(item, Found):
            name = clip_middle(self._catalog.name_of(item.function), 24)
            return [(f"in {name}: ", Ink.OPCODE), (clip(item.finding.message, 200), Ink.DIM)]
        return item.message if isinstance(item, Finding) else item or _NO_FINDINGS

    def entered(self, row: int) -> None:
        if isinstance(item := self.items[row], Found):
            self.app.post_message(OpenFunction(item.function, over=True, finding=item.finding))
        else:
            super().entered(row)

    def selection_of(self, item: Item) -> Selection | None:
        return Selection(item.rule, item.offsets | {item.offset}) if isinstance(item, Finding) else None

    def goal_of(self, item: Item, selection: Selection) -> Offset:
        return item.offset if isinstance(item, Finding) else self.session.offset

    def item_at_cursor(self) -> Item:
        offset = self.session.offset
        return next((item for item in self.session.analysis.findings if offset in item.offsets), None)

    def explain_row(self, item: Item) -> Explanation:
        if isinstance(item, str):
            return [entry(None, item, Ink.WARN)]
        if item is None:
            return [
                entry(None, "No rule found anything to change in this function", Ink.STRONG),
                *explain_function(self.session),
            ]
        if isinstance(item, Found):
            heading = entry(None, f"In {self._catalog.name_of(item.function)}, which Enter opens", Ink.OPCODE)
            return [heading, *self.explain_row(item.finding)]
        return [
            entry(None, item.message, Ink.STRONG),
            *entries(finding_facts(item)),
            entry("rule", f"{item.rule} ({item.severity}) at {item.source or hex(item.offset)}", Ink.DIM),
        ]


def _finding_of(item: Item) -> Finding | None:
    return item.finding if isinstance(item, Found) else item if isinstance(item, Finding) else None
