"""Finding a target's functions by the name a profile gives them: mangled, demangled, or as Nsight Compute spells it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from ikp_wb.disasm.names.display import demangle_all
from ikp_wb.workbench.model.entry import Entry

_ANONYMOUS = re.compile(r"\(anonymous namespace\)::|<unnamed>::")
_CAST = re.compile(r"\([\w: ]+\)(?=-?\d)|(?<=\d)[uUlL]+\b")
_BASE = re.compile(r"([A-Za-z_$][\w$]*)\s*(?:[<(]|$)")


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
        signatures = self._signatures(name)
        for spelling in (_compact, _without_parameters):
            if symbols := [symbol for symbol, text in signatures.items() if spelling(text) == spelling(name)]:
                return [entry for symbol in symbols for entry in self._by_symbol[symbol]]
        return ()

    def namesakes(self, name: str) -> Sequence[Entry]:
        """Return the functions with the same bare name, whatever their scope and template arguments."""
        return [entry for symbol in self._signatures(name) for entry in self._by_symbol[symbol]]

    def _signatures(self, name: str) -> dict[str, str]:
        base = _base(name)
        # Few symbols spell the bare name, so few need demangling.
        likely = demangle_all(symbol for symbol in self._by_symbol if base and base in symbol)
        return {symbol: text for symbol, text in likely.items() if _base(text) == base}


def _base(name: str) -> str:
    match = _BASE.search(_ANONYMOUS.sub("", name))
    return match[1] if match else ""


def _compact(name: str) -> str:
    name = _CAST.sub("", _ANONYMOUS.sub("", name).removeprefix("void "))
    return re.sub(r"\bfalse\b", "0", re.sub(r"\btrue\b", "1", name)).replace(" ", "")


def _without_parameters(name: str) -> str:
    """Nsight Compute spells parameters its own way, as in `const T1 *`."""
    return _compact(name).partition("(")[0]
