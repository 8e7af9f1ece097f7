"""What -lineinfo or -G left in one cubin, decoded once for all its functions."""

from functools import cached_property

from ikp_wb.disasm.elf.cubin import TEXT, Cubin, per_cubin
from ikp_wb.disasm.elf.embedded_ptx import embedded_ptx
from ikp_wb.disasm.elf.lines import PTX_TABLE, SOURCE_TABLE, LineMap, LineTable, SourceFile
from ikp_wb.disasm.elf.stored_listing import ListedLines
from ikp_wb.disasm.errors import BadInputError


class DebugInfo:
    """A damaged table counts as absent, and leaves its reason in `problem`."""

    def __init__(self, cubin: Cubin) -> None:
        self._elf = cubin.elf
        self._functions = cubin.function_names
        self._source_table = ListedLines(cubin.elf) if cubin.is_listing else LineTable(cubin.elf, SOURCE_TABLE)
        self._ptx_table = LineTable(cubin.elf, PTX_TABLE)
        self._ptx: dict[str, tuple[str, ...]] = {}
        self.problem: str | None = None

    @cached_property
    def files(self) -> dict[str, SourceFile]:
        try:
            return self._source_table.files
        except BadInputError as error:
            self.problem = str(error)
            return {}

    @cached_property
    def lines_with_code(self) -> frozenset[tuple[str, int]]:
        """Every (file, line) in any chain of any function."""
        chains = {chain for function in self._functions for chain in self.source_lines(function).chains}
        return frozenset((frame.file, frame.line) for chain in chains for frame in chain)

    def source_lines(self, function: str) -> LineMap:
        return self._lines(self._source_table, function)

    def ptx_lines(self, function: str) -> LineMap:
        return self._lines(self._ptx_table, function)

    def ptx(self, section_name: str) -> tuple[str, ...]:
        if section_name not in self._ptx:
            self._ptx[section_name] = embedded_ptx(self._elf, section_name)
        return self._ptx[section_name]

    def _lines(self, table: LineTable | ListedLines, function: str) -> LineMap:
        section = self._elf.section(TEXT + function)
        try:
            return table.of_section(section.number) if section else LineMap({})
        except BadInputError as error:
            self.problem = str(error)
            return LineMap({})


debug_info = per_cubin(DebugInfo)
