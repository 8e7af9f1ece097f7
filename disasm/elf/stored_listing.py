"""The listing that a cubin carries when it was made from one, and the source lines in it."""

import re
from functools import cached_property

from ikp_wb.disasm.elf.cubin import LISTING, TEXT
from ikp_wb.disasm.elf.lines import Chain, Frame, LineMap, SourceFile
from ikp_wb.disasm.elf.reader import Elf
from ikp_wb.disasm.elf.source_paths import source_path

_MARK = re.compile(rb'^(?://## File "(.*)", line (\d{1,9})| +/\*([0-9a-f]{4,16})\*/)', re.MULTILINE)


class ListedLines:
    """Stands in for a `LineTable`. A listing gives no file's size, and no inlined function's name."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf

    @cached_property
    def files(self) -> dict[str, SourceFile]:
        listings = (bytes(self._elf.read(each)) for each in self._elf.sections if each.name.startswith(LISTING))
        names = {name for listing in listings if b"//##" in listing for name, _, _ in _MARK.findall(listing) if name}
        return {path: SourceFile(path, 0, 0) for path in sorted(source_path(b"", name) for name in names)}

    def of_section(self, number: int) -> LineMap:
        listing = self._elf.read_named(LISTING + self._elf.sections[number].name.removeprefix(TEXT))
        rows: dict[int, Chain] = {}
        chain: list[Frame] = []
        for name, line, offset in _MARK.findall(listing):
            if not offset:
                chain.append(Frame(source_path(b"", name), int(line)))
            elif chain:
                rows[int(offset, 16)], chain = tuple(chain), []
        return LineMap(rows)
