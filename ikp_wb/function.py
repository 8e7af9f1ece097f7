"""One function of an open target."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ikp_wb.frames import Frames
from ikp_wb.notebook import Findings, Text, function_html
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.place_view import DEFAULT_BYTES
from ikp_wb.workbench.reports.csv_report import function_table
from ikp_wb.workbench.reports.json.function import choose_keys, function_json
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.place import show
from ikp_wb.workbench.reports.run_tables import run_table
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.text.report import function_text, report_lines
from ikp_wb.workbench.reports.topics.topic import Detail

if TYPE_CHECKING:
    from networkx import DiGraph


class Function(Frames):
    """Its names and resources come from the ELF. Anything else disassembles it, once."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self._program = program
        self._entry = entry
        self.name = entry.name
        self.display_name = entry.display_name
        self.kind = entry.info.kind
        self.arch = entry.arch
        self.registers = entry.info.registers
        self.stack_bytes = entry.info.stack_bytes
        self.shared_bytes = entry.info.known_shared_bytes

    def __repr__(self) -> str:
        return f"<ikp_wb.Function {self.display_name!r} {self.arch}>"

    def _repr_html_(self) -> str:
        return function_html(self.analysis)

    @cached_property
    def analysis(self) -> FunctionAnalysis:
        """The very object that the TUI and the reports read."""
        self._program.expect_more(self._entry)
        return self._program.analyze(self._entry)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those of its analysis; none before anything has asked for that."""
        return self.analysis.warnings if "analysis" in vars(self) else ()

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return Findings.of(self.analysis.findings)

    def to_dict(self, *, full: bool = False, keys: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the function as `--format json` has it. `keys` is as in `--keys`."""
        chosen = None if keys is None else choose_keys(keys)
        function: dict[str, Any] = json.loads(encode(function_json(self.analysis, full=full, keys=chosen)))
        return function

    def report(self, *, full: bool = False) -> str:
        detail = Detail.FULL if full else Detail.NORMAL
        return Text("\n".join(report_lines([function_text(self.analysis, detail)], detail)))

    def show(self, at: str = "function", *, ptx: bool = False, max_bytes: int | None = DEFAULT_BYTES) -> str:
        """Return what `ikp-wb show --at` prints. With `max_bytes=None`, nothing is cut."""
        return Text(show(self.analysis, at, ptx=ptx, most_bytes=max_bytes))

    def graph(self) -> "DiGraph[int]":
        """Return the control-flow graph for networkx. A node is a block's offset; an edge has a `kind` and `back`."""
        from networkx import DiGraph

        code = self.analysis.code
        graph: DiGraph[int] = DiGraph(name=self.name)
        for block in code.cfg.blocks:
            graph.add_node(block.start, end=block.end, **self.analysis.totals(block.offsets).as_json())
        for edge in code.cfg.edges:
            back = code.loops.is_back_edge(edge.source, edge.target)
            graph.add_edge(edge.source, edge.target, kind=edge.kind.value, back=back)
        return graph

    def group(self, number: int) -> "Function":
        """Return the kernel with the figures of one launch shape alone. Shape 1 is that with most time."""
        narrowed = Function(self._program, self._entry)
        narrowed.analysis = self._program.analyze(self._entry, number)
        return narrowed

    def _run_table(self, name: str) -> Table:
        return run_table(self._program, name, [self._entry])

    def _tables(self, name: str) -> Iterable[Table]:
        return [function_table(self.analysis, name)]
