"""Figures in words, as every view and message shows them."""

from collections.abc import Sequence

NOT_MEASURED = "-"


def format_count(count: float | None) -> str:
    """Return a count in a few characters: 9,999, 12.3k, 4.5M."""
    if count is None:
        return NOT_MEASURED
    for limit, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= max(limit * 0.99995, 10_000):
            return f"{count / limit:.1f}{unit}"
    return f"{count:,.0f}"


def format_share(share: float | None) -> str:
    if share is None:
        return NOT_MEASURED
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def plural(count: int, noun: str, several: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def format_duration(nanoseconds: float | None) -> str:
    """Return three digits and a unit: 394 ns, 1.23 us."""
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def format_amount(amount: float | None, unit: str) -> str:
    if amount is None:
        return f"unknown {unit}"
    return _scaled(amount, [prefix + unit for prefix in ("", "k", "M", "G", "T", "P")])


def format_rate(per_second: float | None, unit: str) -> str:
    return NOT_MEASURED if per_second is None else format_amount(per_second, f"{unit}/s")


def _scaled(value: float | None, units: Sequence[str]) -> str:
    if value is None:
        return NOT_MEASURED
    step = 0
    while value >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    decimals = 0 if step == 0 or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {units[step]}"


def format_size(size: float | None) -> str:
    """Return bytes of memory in powers of two: 512 B, 48 KiB, 1.5 MiB."""
    if size is None:
        return NOT_MEASURED
    step = min(max(int(size), 1).bit_length() - 1, 40) // 10
    amount = size / 1024**step
    digits = f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
    return f"{digits} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[step]}"
