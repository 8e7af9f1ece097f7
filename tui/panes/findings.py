"""What limits the kernel; its findings, ranked; whatever was wrong with the input; and other kernels' findings."""

from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.catalog import Catalog, OpenFunction
from ikp_wb.tui.explain import Explanation, entries, entry
from ikp_wb.tui.explain.code import explain_function
from ikp_wb.tui.explain.limits import explain_limits
from ikp_wb.tui.look.ink import Ink, Line, clip, fit
from ikp_wb.tui.look.marks import name_beside
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.queries.findings import Found, finding_facts, saving_figure
from ikp_wb.workbench.queries.limits import limit_sentence
from ikp_wb.workbench.queries.overview import opens_on_overview
from ikp_wb.workbench.support.figures import format_share, plural

_INKS = {Severity.HIGH: Ink.BAD, Severity.MEDIUM: Ink.WARN, Severity.NOTE: Ink.DIM}

# A finding here, one in another function, a warning, or None for the row about the whole kernel.
Item = Finding | Found[Entry] | str | None


class FindingsPane(TablePane[Item]):
    KEYS_HINT = "Enter evidence  1-9 views  * mainloop  Tab next pane  i detail"

    def __init__(self, session: Session, catalog: Catalog, first: Finding | None) -> None:
        self._catalog = catalog
        super().__init__(session)
        own = [row for row, item in enumerate(self.items) if isinstance(item, Finding)]
        self.row = self.items.index(first) if first and first in self.items else min(own, default=0)

    def make_rows(self) -> Sequence[Item]:
        analysis = self.session.analysis
        has_limits = analysis.limiter or analysis.measured.counters
        whole = [None] if has_limits or not analysis.findings else []
        program = self._catalog.program
        general = program.warnings
        if len(general) > 1 and opens_on_overview(program, self._catalog.entries):
            general = (f"{len(general):,} warnings about the whole run: O goes to the overview, where ! lists them",)
        warnings = dict.fromkeys((*general, *analysis.warnings))
        return [*whole, *analysis.findings, *warnings, *self._catalog.elsewhere(analysis.entry)]

    def wanted_rows(self) -> int:
        return len(self.items) + self._catalog.unsurveyed

    def status(self) -> str:
        others = self._catalog.unsurveyed
        return f"looking at {plural(others, 'other kernel')}…" if others else super().status()

    def make_columns(self) -> Sequence[Column[Item]]:
        findings = list(filter(None, map(_finding_of, self.items)))

        def level(item: Item) -> Line:
            if finding := _finding_of(item):
                return [(str(finding.severity), _INKS[finding.severity])]
            return [("input" if item else "", Ink.WARN)]

        def saves(item: Item) -> str:
            return saving_figure(finding.saving) if (finding := _finding_of(item)) else ""

        def share(item: Item) -> str:
            return format_share(finding.share) if (finding := _finding_of(item)) else ""

        def where(item: Item) -> str:
            return str(finding.source or hex(finding.offset)) if (finding := _finding_of(item)) else ""

        columns: list[Column[Item]] = [Column("", 6, level)]
        if any(finding.saving for finding in findings):
            columns.append(Column("saves", 5, saves, right=True))
        elif findings and self.session.analysis.measured.values:
            columns.append(Column("share", 5, share, right=True))
        if findings:
            widest = max(len(where(finding)) for finding in findings)
            columns.append(Column("where", min(max(widest, 5), 22), where, keeps_end=True))
        return [*columns, Column("what", 30, self._message, stretches=True)]

    def row_line(self, row: int) -> Line:
        """The row about the whole kernel takes the whole width."""
        if self.items[row] is None:
            return fit([(clip(self._verdict(), 300), Ink.STRONG)], self.columns - 1)
        return super().row_line(row)

    def _verdict(self) -> str:
        analysis = self.session.analysis
        sentences = ("" if analysis.findings else "no findings", limit_sentence(analysis))
        return ". ".join(sentence[0].upper() + sentence[1:] for sentence in sentences if sentence)

    def _message(self, item: Item) -> Line | str:
        if isinstance(item, Found):
            name = name_beside(self._catalog.name_of(item.function), self.session.analysis.entry.display_name, 24)
            return [(f"in {name}: ", Ink.OPCODE), (clip(item.finding.message, 200), Ink.DIM)]
        return item.message if isinstance(item, Finding) else item or self._verdict()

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
            title = entry(None, self._verdict(), Ink.STRONG)
            return [title, *explain_limits(self.session.analysis), *explain_function(self.session)]
        if isinstance(item, Found):
            heading = entry(None, f"In {self._catalog.name_of(item.function)}, which Enter opens", Ink.OPCODE)
            return [heading, *self.explain_row(item.finding)]
        return [
            entry(None, item.message, Ink.STRONG),
            *entries(finding_facts(item)),
            entry("id", f"{item.id} ({item.severity})", Ink.DIM),
        ]


def _finding_of(item: Item) -> Finding | None:
    return item.finding if isinstance(item, Found) else item if isinstance(item, Finding) else None
