"""A roofline in plain characters, for the text report and the TUI. Both axes are logarithmic."""

from math import ceil, floor, log10

from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.support.figures import format_rate

_ROWS, _COLUMNS = 7, 40
_MARGIN = 13  # For the labels of the upright axis.


def roofline_chart(counters: Counters) -> list[str]:
    """Return the chart of the arithmetic that is nearest to its peak, or nothing if it has no place on one."""
    bandwidth = counters.dram_peak_bytes_per_second
    point = next(iter(counters.roofline), None)
    if not (bandwidth and point and point.intensity):
        return []
    peak, ridge = point.peak_flops_per_second, point.peak_flops_per_second / bandwidth
    # The axes end on powers of ten, and hold both the kernel and the ridge.
    left, right = floor(log10(min(point.intensity, ridge / 10))), ceil(log10(max(point.intensity, ridge * 3)))
    bottom, top = floor(log10(min(point.flops_per_second, bandwidth * 10.0**left))), log10(peak)

    def row_of(flops: float) -> int:
        return max(round((top - log10(flops)) / (top - bottom) * (_ROWS - 1)), 0)

    cells = [[" "] * _COLUMNS for _ in range(_ROWS)]
    for column in range(_COLUMNS):
        roof = bandwidth * 10 ** (left + (right - left) * column / (_COLUMNS - 1))
        cells[row_of(min(roof, peak))][column] = "-" if roof >= peak else "."
    column = round((log10(point.intensity) - left) / (right - left) * (_COLUMNS - 1))
    cells[row_of(point.flops_per_second)][column] = "*"

    labels = [format_rate(peak, "FLOP"), *[""] * (_ROWS - 2), format_rate(10.0**bottom, "FLOP")]
    low, high = f"{10.0**left:g}", f"{10.0**right:g}"
    caption = f"* {point.arithmetic}, by FLOP/DRAM byte".center(_COLUMNS - len(low) - len(high))
    return [
        *(f"{label:>{_MARGIN - 1}} |{''.join(row)}".rstrip() for label, row in zip(labels, cells, strict=True)),
        f"{'':{_MARGIN}}+{'-' * _COLUMNS}",
        f"{'':{_MARGIN}} {low}{caption}{high}",
    ]
