"""The base of every view: it paints the visible lines only, and repaints only those that changed."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self, cast

from textual.content import Content
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ikp_wb.tui.look.ink import Line
from ikp_wb.tui.look.palette import brush_for
from ikp_wb.tui.runtime.base_app import BaseApp
from ikp_wb.workbench.support.text import printable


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
        self._area: Region | None = None  # Only while painting.
        self._status: str | None = None

    @abstractmethod
    def line(self, y: int) -> Line:
        """Return what row `y` of the window shows; scrolling is the subclass's to apply."""

    @property
    def columns(self) -> int:
        return (self._area or self.scrollable_content_region).width

    @property
    def rows(self) -> int:
        return (self._area or self.scrollable_content_region).height

    def repaint(self) -> None:
        """Send the terminal the lines that differ from what it shows."""
        with self._painting():
            lines, width = {y: self.line(y) for y in range(self.rows)}, self.size.width
        if changed := [Region(0, y, width, 1) for y, line in lines.items() if self._painted.get(y) != line]:
            self.refresh(*changed)
        self._ready = lines if changed else {}

    def set_status(self, text: str) -> None:
        """Show it in the border. Textual then draws the whole pane again, from the lines that are ready."""
        if text != self._status:
            ready, self._status = self._ready, text
            self.border_subtitle = Content(printable(text)) or None
            self._ready = ready

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        self._ready = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_lines(self, crop: Region) -> list[Strip]:
        app = cast(BaseApp, self.app)
        brush = brush_for(app.color_depth, app.current_theme.dark, self.rich_style)
        self._strip_of = partial(brush.strip, width=self.size.width)
        with self._painting():
            strips = super().render_lines(crop)
        self._ready = {}
        return strips

    def render_line(self, y: int) -> Strip:
        line = self._painted[y] = self._ready.pop(y, []) or self.line(y)
        return self._strip_of(line)

    @contextmanager
    def _painting(self) -> Iterator[None]:
        """Textual works a widget's area out afresh each time, from its ancestors, and every line asks for it."""
        outer, self._area = self._area, self.scrollable_content_region
        try:
            yield
        finally:
            self._area = outer
