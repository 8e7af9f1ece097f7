"""A request's lanes and a miss curve in plain characters, for the text report and the TUI."""

from collections.abc import Sequence

from ikp_wb.workbench.queries.lanes import WORDS, WORDS_IN_SECTOR, LanePicture
from ikp_wb.workbench.queries.memory import CurvePoint
from ikp_wb.workbench.support.figures import format_size, plural

Piece = tuple[str, bool]  # Some characters, and whether they show waste.
_BAR_WIDTH = 10


def lane_rows(picture: LanePicture, most: int | None = None) -> list[list[Piece]]:
    shown = picture.rows[:most]
    width = max(len(hex(address)) for address, _ in shown)
    ruler = " ".join(f"{first * (1 if picture.is_shared else 4):<{WORDS_IN_SECTOR}}" for first in range(0, WORDS, 8))
    rows = [[(f"{'bank' if picture.is_shared else 'byte':>{max(width, 4)}} {ruler}".rstrip(), False)]]
    for address, words in shown:
        row = [(f"{address:>#{max(width, 4)}x}", False)]
        for column, word in enumerate(words):
            row += [("|", False)] * (column % WORDS_IN_SECTOR == 0) + [(word.symbol, word.is_waste)]
        rows.append([*row, ("|", False)])
    if hidden := len(picture.rows) - len(shown):
        rows.append([(f"... and {plural(hidden, 'more row')}", False)])
    return rows


def lane_lines(picture: LanePicture, most: int | None = None) -> list[str]:
    return [*("".join(text for text, _ in row) for row in lane_rows(picture, most)), picture.legend]


def curve_lines(points: Sequence[CurvePoint]) -> list[str]:
    """Sizes at which nothing changes are left out."""
    if not points:
        return []
    has_sm = points[0].on_each_sm is not None
    lines = [f"{'cache':>8}  " + f"{'on each SM':<{_BAR_WIDTH + 7}}" * has_sm + "for the grid"]
    last = None
    for point in points:
        bars = _bar(point.on_each_sm) * has_sm + _bar(point.for_the_grid)
        if bars != last or point.mark:
            lines.append(
                f"{format_size(point.cache_bytes):>8}  {bars}{f'<- {point.mark}' if point.mark else ''}".rstrip()
            )
        last = bars
    return lines


def _bar(share: float | None) -> str:
    return "" if share is None else f"{share:>4.0%} {'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}  "
