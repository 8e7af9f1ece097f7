"""The function and line at an address of a host executable or library, from its symbols and DWARF."""

import io
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ikp_wb.workbench.model.times import Site

# pyelftools reads about 50,000 symbols, or 1 MB of a unit's DWARF, in a second; and the user is waiting.
_LARGEST_FILE = 512 << 20
_MOST_SYMBOLS = 200_000
_LARGEST_UNIT = 8 << 20
_SCOPES = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")


class HostCode:
    """Call it with a file and an address. It returns nothing where the file cannot be read."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def __call__(self, file: str, address: int) -> Sequence[Site]:
        code = self._files.setdefault(file, _File(file))
        function = None
        try:
            function = code.function_at(address)
            if sites := code.lines_at(address):
                return sites
        except Exception:  # pyelftools raises many types, and the recording must be written after any.
            pass
        return [Site("native", function, file)] if function else []


class _File:
    def __init__(self, path: str) -> None:
        self._path = Path(path)

    @cached_property
    def _elf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        is_small = self._path.is_file() and self._path.stat().st_size <= _LARGEST_FILE
        return ELFFile(io.BytesIO(self._path.read_bytes())) if is_small else None

    @cached_property
    def _functions(self) -> list[tuple[int, int, str]]:
        table = self._elf and (self._elf.get_section_by_name(".symtab") or self._elf.get_section_by_name(".dynsym"))
        symbols = table.iter_symbols() if table and table.num_symbols() <= _MOST_SYMBOLS else ()
        return sorted((s["st_value"], s["st_size"], s.name) for s in symbols if s["st_info"]["type"] == "STT_FUNC")

    @cached_property
    def _dwarf(self) -> Any:
        return self._elf.get_dwarf_info() if self._elf and self._elf.get_section_by_name(".debug_info") else None

    @cached_property
    def _units_by_address(self) -> Any:
        return self._dwarf and self._dwarf.get_aranges()

    def function_at(self, address: int) -> str | None:
        if after := bisect_right(self._functions, address, key=lambda function: function[0]):
            start, size, name = self._functions[after - 1]
            # GCC names the parts that it splits off "main.cold" and the like.
            return name.partition(".")[0] if address < start + size else None
        return None

    def lines_at(self, address: int) -> list[Site]:
        """Return the line of the innermost function at the address, then each call that was inlined around it."""
        unit = self._unit_at(address)
        if unit is None or unit.size > _LARGEST_UNIT:
            return []
        lines = self._dwarf.line_program_for_CU(unit)
        place, sites = _place_at(lines, address), []
        functions = [each for each in self._scopes(unit.get_top_DIE(), address) if each.tag != "DW_TAG_lexical_block"]
        for function in reversed(functions):
            if place:
                name = _name(function) if function is not functions[0] else self.function_at(address)
                sites.append(Site("native", name, _file_name(unit, lines, place[0]), place[1] or None))
            call = [function.attributes.get(key) for key in ("DW_AT_call_file", "DW_AT_call_line")]
            place = (call[0].value, call[1].value) if all(call) else None
        return sites

    def _unit_at(self, address: int) -> Any:
        if self._units_by_address:
            offset = self._units_by_address.cu_offset_at_addr(address)
            return None if offset is None else self._dwarf.get_CU_at(offset)
        units = self._dwarf.iter_CUs() if self._dwarf else ()
        return next((unit for unit in units if self._covers(unit.get_top_DIE(), address)), None)

    def _scopes(self, entry: Any, address: int) -> Iterator[Any]:
        """Yield the scopes that hold the address, the outermost first."""
        for child in entry.iter_children():
            if child.tag in _SCOPES and self._covers(child, address):
                yield child
                yield from self._scopes(child, address)
                return
            if child.tag == "DW_TAG_namespace" and (inner := list(self._scopes(child, address))):
                yield from inner
                return

    def _covers(self, entry: Any, address: int) -> bool:
        low, high, listed = (entry.attributes.get(f"DW_AT_{key}") for key in ("low_pc", "high_pc", "ranges"))
        if low and high:
            end = high.value if high.form.startswith("DW_FORM_addr") else low.value + high.value
            return bool(low.value <= address < end)
        if not listed:
            return False
        unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        for each in self._dwarf.range_lists().get_range_list_at_offset(listed.value, entry.cu):
            if hasattr(each, "base_address"):
                base = each.base_address
            elif each.begin_offset <= address - (0 if each.is_absolute else base) < each.end_offset:
                return True
        return False


def _place_at(lines: Any, address: int) -> tuple[int, int] | None:
    """Return the number of the file, and the line."""
    before = None
    for state in (entry.state for entry in lines.get_entries() if entry.state):
        if before and before.address <= address < state.address:
            return before.file, before.line
        before = None if state.end_sequence else state
    return None


def _file_name(unit: Any, lines: Any, number: int) -> str:
    # DWARF 5 counts files and folders from 0. Before it, they count from 1, and folder 0 is the compiler's.
    is_old = lines["version"] < 5
    file = lines["file_entry"][number - is_old]
    folder = ([b""] * is_old + list(lines["include_directory"]))[file.dir_index]
    compiled_in = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    parts = compiled_in.value if compiled_in else b"", folder, file.name
    return str(PurePosixPath(*(part.decode(errors="replace") for part in parts)))


def _name(function: Any) -> str | None:
    for key in "DW_AT_linkage_name", "DW_AT_name":
        if key in function.attributes:
            return str(function.attributes[key].value.decode(errors="replace"))
    for key in "DW_AT_abstract_origin", "DW_AT_specification":
        if key in function.attributes:
            return _name(function.get_DIE_from_attribute(key))
    return None
