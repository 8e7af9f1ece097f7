"""The base of every view: it paints the visible lines only, and repaints only those that changed."""

from abc import abstractmethod
from typing import Self, cast

from rich.style import Style
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ikp_wb.tui.look.ink import Line
from ikp_wb.tui.look.palette import strip_of
from ikp_wb.tui.runtime.base_app import BaseApp


class Canvas(ScrollView):
    DEFAULT_CSS = """
    Canvas {
        background: $background;
        overflow: hidden hidden;
        scrollbar-size: 1 1;
        scrollbar-background: $background;
        scrollbar-color: $border-blurred;
        scrollbar-corner-color: $background;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._ready: dict[int, Line] = {}  # Worked out by `repaint`, and not yet drawn.
        self._painted: dict[int, Line] = {}
        self._base_style = Style()

    @abstractmethod
    def line(self, y: int) -> Line:
        """Return what row `y` of the window shows; scrolling is the subclass's to apply."""

    @property
    def columns(self) -> int:
        return self.scrollable_content_region.width

    @property
    def rows(self) -> int:
        return self.scrollable_content_region.height

    def repaint(self) -> None:
        """Send the terminal the lines that differ from what it shows."""
        changed = {y: line for y in range(self.rows) if self._painted.get(y) != (line := self.line(y))}
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))
        self._ready = changed

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        self._ready = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base_style = self.rich_style  # Textual works it out afresh each time, from every ancestor.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        app = cast(BaseApp, self.app)
        line = self._painted[y] = self._ready.pop(y, []) or self.line(y)
        strip = strip_of(line, app.color_depth, app.current_theme.dark, self._base_style)
        return strip.adjust_cell_length(self.size.width, self._base_style)
