"""Every conditional branch with its verdict, those that split warps first."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation, entry, listed
from ikp_wb.tui.look import marks
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.analysis.code.reconvergence import Branch
from ikp_wb.workbench.queries.branches import ranked_branches, splitting_summary
from ikp_wb.workbench.support.figures import format_count

_FRAGMENTS_SHOWN = 6


class BranchesPane(TablePane[Branch]):
    KEYS_HINT = "Enter to the SASS  d next divergent  i detail"

    @cached_property
    def _summary(self) -> str:
        return splitting_summary(self.session.analysis)

    def make_rows(self) -> Sequence[Branch]:
        return ranked_branches(self.session.analysis)

    def heading(self) -> list[Line]:
        return super().heading() if self.items else [[("This function has no conditional branch", Ink.DIM)]]

    def status(self) -> str:
        return self._summary if self.items else ""

    def make_columns(self) -> Sequence[Column[Branch]]:
        analysis = self.session.analysis

        def offset(of: Callable[[Branch], Offset | None]) -> Callable[[Branch], Line]:
            return lambda branch: [("-" if (at := of(branch)) is None else f"{at:04x}", Ink.DIM)]

        def lanes(when: str) -> Callable[[Branch], Line]:
            return lambda branch: marks.lanes_cell(getattr(analysis.reconvergence.lanes(branch), when, None))

        def lost(branch: Branch) -> str:
            figures = analysis.reconvergence.lanes(branch)
            return format_count(figures.lost_issues if figures else None)

        columns: list[Column[Branch]] = [
            Column("at", 5, offset(lambda branch: branch.offset)),
            Column(
                "where",
                12,
                lambda branch: str(analysis.user_line(branch.offset) or "-"),
                stretches=True,
                keeps_end=True,
            ),
            Column("verdict", 14, lambda branch: [marks.verdict_span(branch)]),
            Column("meet", 5, offset(lambda branch: branch.post_dominator), spare=2),
            Column("joins", 5, offset(lambda branch: branch.joins_at)),
        ]
        if analysis.is_counted:
            columns += [
                Column("lanes", 5, lanes("before"), right=True, spare=1),
                Column("inside", 6, lanes("inside"), right=True),
                Column("after", 5, lanes("after"), right=True, spare=1),
                Column("lost issues", 11, lost, right=True, spare=3),
            ]
        return columns

    def selection_of(self, item: Branch) -> Selection:
        ends = {item.offset, *([] if item.joins_at is None else [item.joins_at])}
        return Selection(f"branch at {item.offset:04x}", frozenset((*ends, *(item.gap.offsets if item.gap else ()))))

    def goal_of(self, item: Branch, selection: Selection) -> Offset:
        return item.offset

    def item_at_cursor(self) -> Branch | None:
        return self.session.analysis.reconvergence.branch_at(self.session.offset)

    def explain_row(self, item: Branch) -> Explanation:
        analysis = self.session.analysis
        line = partial(marks.instruction_line, analysis)
        return [
            (None, line(item.offset)),
            *(entry(None, sentence) for sentence in analysis.reconvergence.explain(item)),
            *listed("in fragments", item.gap.offsets if item.gap else (), line, _FRAGMENTS_SHOWN),
        ]
