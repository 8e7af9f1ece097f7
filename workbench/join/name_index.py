"""Finding a target's functions by the name a profile gives them: mangled, demangled, or as Nsight Compute spells it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from ikp_wb.disasm.names.spelling import namesakes, symbols_named
from ikp_wb.workbench.model.entry import Entry


class NameIndex:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_symbol: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_symbol[entry.name].append(entry)
        self.named = cache(self._named)

    def _named(self, name: str) -> Sequence[Entry]:
        """Return the functions that the name means, by the most exact spelling that any of them has."""
        if name in self._by_symbol or name.startswith("_Z"):
            return self._by_symbol.get(name, ())
        symbols = symbols_named(name, self._by_symbol, any_parameters=True)
        return [entry for symbol in symbols for entry in self._by_symbol[symbol]]

    def namesakes(self, name: str) -> Sequence[Entry]:
        """Return the functions with the same bare name, whatever their scope and template arguments."""
        return [entry for symbol in namesakes(name, self._by_symbol) for entry in self._by_symbol[symbol]]
