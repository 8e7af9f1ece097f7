"""A warning that knows which functions it is about, so that `-k` can leave out those about the others."""

from collections.abc import Collection, Iterable, Mapping

from ikp_wb.disasm.names.display import short_names

_NAMED = 3
_NAMES_WIDTH = 100  # Columns. The first name is given even if it is longer.


class AboutFunctions(str):
    """`before`, then a few of the functions' names, then `after`. To whatever only passes it on, it is its text."""

    before: str
    after: str
    names: Mapping[str, str | None]  # By symbol; None for the symbol's short name.

    def __new__(cls, before: str, names: Mapping[str, str | None], after: str = "") -> "AboutFunctions":
        first = list(names)[:_NAMED]
        short = short_names(first)
        shown = [names[name] or short[name] for name in first]
        while len(shown) > 1 and len(", ".join(shown)) > _NAMES_WIDTH:
            shown.pop()
        more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        warning = super().__new__(cls, before + ", ".join(shown) + more + after)
        warning.before, warning.names, warning.after = before, names, after
        return warning

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def about(wording: str, symbols: Iterable[str]) -> AboutFunctions:
    """Return the warning with the functions' names in place of its `{}`."""
    before, _, after = wording.partition("{}")
    return AboutFunctions(before, dict.fromkeys(symbols), after)


def narrowed(warnings: Iterable[str], symbols: Collection[str]) -> tuple[str, ...]:
    """Drop what is said only of other functions than these."""
    kept = []
    for warning in warnings:
        if not isinstance(warning, AboutFunctions):
            kept.append(warning)
        elif names := {symbol: name for symbol, name in warning.names.items() if symbol in symbols}:
            kept.append(AboutFunctions(warning.before, names, warning.after))
    return tuple(kept)
