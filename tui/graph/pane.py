"""The graph view: a window on the scene, with the cursor, the folds and the minimap."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, cached_property, partial
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, clamp

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.drawing.scenes import Zoom
from ikp_wb.tui.explain import Explanation, entry
from ikp_wb.tui.explain.code import explain_group
from ikp_wb.tui.graph import minimap
from ikp_wb.tui.graph.boxes import Face
from ikp_wb.tui.graph.minimap import Minimap
from ikp_wb.tui.look.brackets import Brackets, convergence_brackets
from ikp_wb.tui.look.ink import Ink, Line, text_of
from ikp_wb.tui.panes.pane import Pane
from ikp_wb.tui.state.session import Session
from ikp_wb.tui.widgets.canvas import Canvas
from ikp_wb.tui.widgets.row_view import MOVEMENT
from ikp_wb.workbench.reports.layout import Size
from ikp_wb.workbench.support.figures import plural

_FULL_AT_FIRST = 40  # Instructions. A longer function opens on summaries.
_PAN = 10, 4
_CONTEXT = 4  # Rows kept in sight around the cursor.


class GraphPane(Pane, Canvas, can_focus=True):
    KEYS_HINT = "+/- zoom  F fill  Space fold  t/f edge  b back  x hot  s spill  d branch"
    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVEMENT,
        Binding("J,shift+down", "pan(0, 1)"),
        Binding("K,shift+up", "pan(0, -1)"),
        Binding("L,shift+right", "pan(1, 0)"),
        Binding("H,shift+left", "pan(-1, 0)"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.zoom = Zoom.FULL if len(session.analysis.code.instructions) <= _FULL_AT_FIRST else Zoom.SUMMARY
        self._wants_minimap = True
        self._window = Region()  # The part of the scene that is in view.
        self._has_minimap = False
        self._dragged = False
        self._heated: tuple[object, ...] = ()
        self._followed: tuple[object, ...] = ()

    @cached_property
    def _brackets(self) -> Brackets:
        return Brackets(convergence_brackets(self.session.analysis))

    def sync(self) -> None:
        session, folding = self.session, self.session.folding
        folding.unhide(session.analysis.code.cfg.block_at(session.offset).start)
        room = Size(self.columns - minimap.WIDTH - 2, self.rows)
        self.scene = session.scenes.get(self.zoom, folding.folded, folding.hidden, room)
        self._fit_window()
        if self._heated != (heated := (self.scene, session.heat)):
            self._heated = heated
            self._take_heat()
        if self._followed != (followed := (session.offset, self.scene, self.size, self._wants_minimap)):
            afresh, self._followed = followed[1:3] != self._followed[1:3], followed
            self._reveal(afresh)
        self._marked = self._cursor  # On the minimap.
        self.repaint()

    def _take_heat(self) -> None:
        heatmap, flow = self.session.heatmap, self.scene.flow
        by_block = heatmap.by_block
        self._heats = dict(by_block.values)
        self._heats |= {node.start: by_block.of(block.start for block in node.blocks) for node in self.scene.folds}
        self._peak = max(map(self._heats.__getitem__, flow.nodes))
        self._faces: dict[Offset, Face] = {}

        def warmth(starts: Iterable[Offset]) -> float:
            return heatmap.heat.warmth(max(map(self._heats.__getitem__, starts)), self._peak)

        self._minimap_of = cache(partial(Minimap, self.scene, warmth))

    @property
    def _minimap(self) -> Minimap:
        return self._minimap_of(self._window.height)

    def _face(self, start: Offset) -> Face:
        if start not in self._faces:
            node, heat = self.scene.flow.nodes[start], self._heats[start]
            self._faces[start] = Face(self.session, self.scene, node, self.zoom, self._brackets, heat, self._peak)
        return self._faces[start]

    @property
    def _current(self) -> Face:
        return self._face(self.scene.flow.node_of[self.session.analysis.code.cfg.block_at(self.session.offset).start])

    @property
    def _cursor(self) -> tuple[int, int]:
        face = self._current
        box = self.scene.boxes[face.node.start]
        row = face.first_row + bisect_left(face.shown(), self.session.offset) if face.has_rows else 0
        return box.x, box.y + row

    def _fit_window(self) -> None:
        columns, rows = self.columns, self.rows
        self._has_minimap = self._wants_minimap and (self.scene.width > columns or self.scene.height > rows)
        self._window = Region(*self._window.offset, max(columns - minimap.WIDTH * self._has_minimap, 1), rows)

    def _scroll(self, left: int, top: int) -> None:
        """A graph narrower than the window stands in its middle."""
        width, height = self._window.size
        spare = width - self.scene.width
        left = -(spare // 2) if spare >= 0 else clamp(left, -1, 1 - spare)
        self._window = Region(left, clamp(top, 0, max(self.scene.height - height, 0)), width, height)

    def _reveal(self, afresh: bool) -> None:
        """Bring the cursor's box into view, whole if it fits: by as little as will do, unless it is far away."""
        box, (_, y), (left, top, width, height) = self.scene.boxes[self._current.node.start], self._cursor, self._window
        first, last = (box.y - 1, box.bottom + 1) if box.height + 2 <= height else (y - _CONTEXT, y + _CONTEXT)
        if afresh or last < top - height // 2 or first > top + height * 3 // 2:
            # A loop that was asked for lies below its first block.
            top = first if self._current.begins_lit_loop else (first + last - height) // 2
        if afresh or box.x < left or box.right >= left + width:
            left = 0 if box.right < width else box.x - max((width - box.width) // 2, 0)
        self._scroll(left, min(max(top, last + 1 - height), max(first, y + 1 - height)))

    def line(self, y: int) -> Line:
        if not self._heated:
            return []
        window = self._window
        line = self.scene.line(window.y + y, window.x, window.right, self._box_line)
        return [*line, *self._minimap.line(y, window, self._marked)] if self._has_minimap else line

    def _box_line(self, start: Offset, row: int) -> Line:
        return self._face(start).line(row, Ink.CURSOR if self.has_focus else Ink.SHADOW)

    def status(self) -> str:
        folds, hidden = len(self.scene.folds), len(self.session.folding.hidden)
        words = [
            self.session.selection.label if self.session.selection else "",
            plural(folds, "fold") if folds else "",
            f"{plural(hidden, 'block')} that never ran hidden" if hidden else "",
            f"zoom: {self.zoom.name.lower()}",
        ]
        return " · ".join(filter(None, words))

    def explain(self) -> Explanation:
        face = self._current
        if face.has_rows:
            return super().explain()
        title = face.node.fold.label if face.node.fold else f"B{face.node.blocks[0].number}"
        return [entry(None, title, Ink.STRONG), *explain_group(self.session, face.offsets)]

    def whole_text(self) -> Iterable[str]:
        return (
            text_of(self.scene.line(y, 0, self.scene.width, self._box_line)).rstrip() for y in range(self.scene.height)
        )

    def _go(self, start: Offset, stop: int = 0) -> None:
        self.session.move(self._face(start).stops[stop])

    def action_step(self, direction: int) -> None:
        """Step through the box, then along the edge that leads most nearly straight on."""
        face, boxes, cursor = self._current, self.scene.boxes, self.session.offset
        further = [stop for stop in face.stops if (stop - cursor) * direction > 0] if face.has_rows else []
        if further:
            self.session.move(further[0 if direction > 0 else -1])
            return
        start, here = face.node.start, boxes[face.node.start]
        joined = self.scene.leaving[start] if direction > 0 else self.scene.entering[start]
        for choices in (joined, boxes):
            if beyond := [other for other in choices if (boxes[other].y - here.y) * direction > 0]:
                nearest = min(beyond, key=lambda other: (abs(boxes[other].y - here.y), abs(boxes[other].x - here.x)))
                self._go(nearest, 0 if direction > 0 else -1)
                return

    def action_sideways(self, direction: int) -> None:
        order = self.scene.reading_order
        self._go(order[clamp(order.index(self._current.node.start) + direction, 0, len(order) - 1)])

    def action_page(self, pages: float) -> None:
        (x, y), rows, before = self._cursor, int(pages * self.rows), self.session.offset
        self._scroll(self._window.x, self._window.y + rows)
        self._go_to_cell(self.scene.nearest(x, y + rows), y + rows)
        if self.session.offset == before:
            self.action_step(1 if pages > 0 else -1)

    def _go_to_cell(self, start: Offset, y: int) -> None:
        face = self._face(start)
        shown = face.shown() if face.has_rows else face.stops
        self.session.move(shown[clamp(y - self.scene.boxes[start].y - face.first_row, 0, len(shown) - 1)])

    def action_edge(self, end: int) -> None:
        self._go(self.scene.reading_order[end], end)

    def action_pan(self, across: int, down: int) -> None:
        self._pan(across * _PAN[0], down * _PAN[1])

    def _pan(self, columns: int, rows: int) -> None:
        self._scroll(self._window.x + columns, self._window.y + rows)
        self.repaint()

    def action_enter(self) -> None:
        if self._current.node.fold:
            self.action_toggle_fold()
        elif self.zoom is Zoom.LINE:
            self.action_zoom(1)
        else:
            self.session.follow()

    def action_zoom(self, direction: int) -> None:
        self.zoom = Zoom(clamp(self.zoom + direction, Zoom.LINE, Zoom.FULL))
        self.session.on_change()

    def action_toggle_fold(self) -> None:
        if fold := self._current.node.fold:
            self.session.folding.unfold(fold)
            self.session.on_change()
        else:
            self.action_fold()

    def action_fold(self) -> None:
        node = self._current.node
        if self.session.folding.fold_around(node):
            self.session.on_change()
        else:
            self.session.say("No loop or region lies around this")

    def action_toggle_folds(self) -> None:
        self.session.folding.toggle_all()
        self.session.on_change()

    def action_toggle_unrun(self) -> None:
        session, folding = self.session, self.session.folding
        hid = folding.hidden
        folding.toggle_unrun()
        if session.analysis.code.cfg.block_at(session.offset).start in folding.hidden:
            session.move(session.analysis.code.instructions[0].offset)
        session.on_change()
        if not hid and not folding.hidden:
            counts = session.analysis.measured.counts
            if not (counts and session.analysis.is_counted):
                session.say("Nothing was counted: use --profile")
            else:
                session.say(
                    "Every block ran" if counts.exact else "The counts are not exact, so any block may have run"
                )

    def action_toggle_minimap(self) -> None:
        self._wants_minimap = not self._wants_minimap
        self.sync()

    def on_resize(self) -> None:
        self.sync()

    def on_click(self, event: events.Click) -> None:
        inside, window = event.get_content_offset(self), self._window
        if inside is None or self._dragged:
            return
        if inside.x >= window.width:
            self._go(self._minimap.node_at(inside.x - window.width, inside.y))
        elif event.chain > 1:
            self.action_enter()
        elif (start := self.scene.node_at(window.x + inside.x, window.y + inside.y)) is not None:
            self._go_to_cell(start, window.y + inside.y)

    def on_mouse_down(self) -> None:
        self._dragged = False

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self._dragged = True
            self._pan(-event.delta_x, -event.delta_y)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_pan(*((1, 0) if event.shift or event.ctrl else (0, 1)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_pan(*((-1, 0) if event.shift or event.ctrl else (0, -1)))
